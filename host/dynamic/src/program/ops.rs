//! Calls of ops, and the operators on numbers of any kind.

use super::numbers::common;
use super::{Builder, Number, Typed};
use crate::error::refuse;
use crate::tree::Tree;
use crate::{Binary, Builtin, Comparison, DType, Error, Op, Result, Unary, Value};

impl Builder {
    pub(crate) fn call(&mut self, op: &Op, arguments: &[Typed]) -> Result<Typed> {
        let (name, arity) = match op {
            Op::Builtin(builtin) => (builtin as &dyn std::fmt::Debug, builtin.arity()),
            Op::Function(function, _) => (&function.name as _, function.arity),
            Op::Convert(_) | Op::With(..) => (op as _, 1),
            Op::Composed(_) => (op as _, arguments.len()),
        };
        if arity != arguments.len() {
            refuse!(
                Type,
                "the op {name:?} takes {arity} arguments, and this job gives it {}",
                arguments.len()
            );
        }
        match op {
            Op::Builtin(builtin) => self.builtin(*builtin, &arguments[0], &arguments[arity - 1]),
            Op::With(op, second) => {
                self.call(op, &[arguments[0].clone(), Typed::known(*second, false)])
            }
            Op::Composed(composed) => composed.0(self, arguments),
            Op::Convert(dtype) => self.converted(&arguments[0], &dtype.tree(), false),
            Op::Function(function, captured) => {
                self.function(function, captured, arguments).map_err(|error| match error {
                    Error::Refused(kind, message) => {
                        Error::Refused(kind, format!("in {}: {message}", function.name))
                    }
                    other => other,
                })
            }
        }
    }

    pub(super) fn any_unary(&mut self, op: Unary, a: &Typed) -> Result<Typed> {
        match a.complex() {
            Some(parts) => self.complex_unary(op, parts),
            None => self.unary(op, a.number()?).map(Tree::Leaf),
        }
    }

    /// One of one argument gets that twice. Arithmetic on tuples and structs goes field by field.
    fn builtin(&mut self, op: Builtin, a: &Typed, b: &Typed) -> Result<Typed> {
        use Builtin::*;
        let comparison = match op {
            Identity => return Ok(a.clone()),
            EqualTo => Some((Comparison::Equal, a, b)),
            NotEqualTo => Some((Comparison::NotEqual, a, b)),
            Less => Some((Comparison::Less, a, b)),
            LessEqual => Some((Comparison::LessOrEqual, a, b)),
            Greater => Some((Comparison::Less, b, a)),
            GreaterEqual => Some((Comparison::LessOrEqual, b, a)),
            _ => None,
        };
        if let Some((comparison, a, b)) = comparison {
            return self.compare_all(comparison, a, b).map(Tree::Leaf);
        }
        if let (Tree::Group(tag, _), Tree::Group(..)) = (a, b)
            && let (Ok(own), Ok(others)) = (a.items(), b.items())
            && own.len() == others.len()
        {
            let parts = own.iter().zip(others).map(|(a, b)| self.builtin(op, a, b));
            return Ok(Tree::Group(*tag, parts.collect::<Result<_>>()?));
        }
        match (op, op.on(DType::F64).filter(|_| a.complex().or(b.complex()).is_some())) {
            (Negate, _) => return self.any_unary(Unary::Negate, a),
            (BitNot, _) => return self.any_unary(Unary::Invert, a),
            (_, Some(binary)) => return self.complex_binary(binary, a, b),
            _ => {}
        }
        let (mut a, mut b) = (a.number()?, b.number()?);
        if op.is_logical() {
            (a, b) = (self.cast(a, DType::Bool, false)?, self.cast(b, DType::Bool, false)?);
        }
        match op.on(common(a, b)) {
            Some(binary) => self.binary(binary, a, b),
            None => self.compare(Comparison::Equal, a, Number::literal(Value::Bool(false))),
        }
        .map(Tree::Leaf)
    }

    /// Python's operator. `Divide` is true division.
    pub(super) fn any_binary(&mut self, op: Binary, a: &Typed, b: &Typed) -> Result<Typed> {
        match op {
            _ if a.complex().or(b.complex()).is_some() => self.complex_binary(op, a, b),
            Binary::Divide => self.divide(a.number()?, b.number()?).map(Tree::Leaf),
            _ => self.binary(op, a.number()?, b.number()?).map(Tree::Leaf),
        }
    }
}

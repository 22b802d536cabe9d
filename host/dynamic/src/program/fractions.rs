//! Powers of integers whose exponent may be negative.
//!
//! Python gives an integer for `2 ** n` or else a float, as the sign of `n` decides, and a program's numbers have one type
//! each. So such a power, and what is computed from it, is kept both ways. Whatever takes it as a float gets the float,
//! and whatever takes it as an integer gets all 64 bits, or the float's whole part. Unused nodes cost nothing.

use super::Node;
use super::numbers::{Builder, Number};
use crate::{Binary, Comparison, DType, Result, Unary, Value};
use warpiter_device::dynamic::Scalar;

/// The other side of an integer node.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fraction {
    /// The node that says whether Python has a float here.
    is_float: usize,
    /// The value as a `float64`, either way.
    pub(super) value: Number,
}

impl Builder {
    pub(super) fn fraction(&self, number: Number) -> Option<Fraction> {
        let Number::Computed { node, .. } = number else { return None };
        self.fractions.iter().find(|(own, _)| *own == node).map(|(_, fraction)| *fraction)
    }

    /// The node that says whether any of these is a float or `more` holds, unless none can.
    fn any_float(&mut self, numbers: &[Number], more: Option<usize>) -> Option<usize> {
        let known = numbers.iter().filter_map(|&number| Some(self.fraction(number)?.is_float));
        let flags: Vec<_> = known.chain(more).collect();
        flags.into_iter().reduce(|a, b| self.push(Scalar::U8, Node::Binary(Binary::Or, a, b)))
    }

    /// `typed`, unless `is_float` holds. Then it is what `on_floats` makes of the operands as floats.
    fn or_as_floats<const N: usize>(
        &mut self,
        typed: Number,
        is_float: Option<usize>,
        operands: [Number; N],
        on_floats: impl FnOnce(&mut Self, [Number; N]) -> Result<Number>,
    ) -> Result<Number> {
        let (dtype, mut floats) = (typed.dtype(), operands);
        let Some(is_float) = is_float.filter(|_| dtype.is_integer() || dtype == DType::Bool) else {
            return Ok(typed);
        };
        for float in &mut floats {
            *float = self.cast(*float, DType::F64, false)?;
        }
        let float = on_floats(self, floats)?;
        let whole = self.cast(float, dtype, typed.is_weak())?;
        let node = Node::Select(is_float, self.node(whole, dtype)?, self.node(typed, dtype)?);
        let (node, is_weak) = (self.push(dtype.scalar(), node), typed.is_weak());
        if dtype.is_integer() {
            let other = self.cast(typed, DType::F64, false)?;
            let value = self.typed_select(is_float, float, other)?;
            self.fractions.push((node, Fraction { is_float, value }));
        }
        Ok(Number::Computed { node, dtype, is_weak })
    }

    pub(super) fn unary(&mut self, op: Unary, a: Number) -> Result<Number> {
        let (typed, is_float) = (self.typed_unary(op, a)?, self.any_float(&[a], None));
        let is_float = is_float.filter(|_| op != Unary::Invert);
        self.or_as_floats(typed, is_float, [a], |this, [a]| this.typed_unary(op, a))
    }

    /// `Divide` truncates integers.
    pub(crate) fn binary(&mut self, op: Binary, a: Number, b: Number) -> Result<Number> {
        use Binary::*;
        let (typed, mut is_negative) = (self.typed_binary(op, a, b)?, None);
        if op == Power && typed.dtype().is_integer() && b.may_be_negative() {
            let test = self.typed_compare(Comparison::Less, b, Number::literal(Value::Int(0)))?;
            is_negative = Some(self.node(test, DType::Bool)?);
        }
        let is_float = self.any_float(&[a, b], is_negative);
        let is_float = is_float.filter(|_| !matches!(op, And | Or | Xor | ShiftLeft | ShiftRight));
        self.or_as_floats(typed, is_float, [a, b], |this, [a, b]| this.typed_binary(op, a, b))
    }

    pub(crate) fn compare(&mut self, op: Comparison, a: Number, b: Number) -> Result<Number> {
        let (typed, is_float) = (self.typed_compare(op, a, b)?, self.any_float(&[a, b], None));
        self.or_as_floats(typed, is_float, [a, b], |this, [a, b]| this.typed_compare(op, a, b))
    }

    /// `condition` is the node of a truth value.
    pub(super) fn select(&mut self, condition: usize, a: Number, b: Number) -> Result<Number> {
        let typed = self.typed_select(condition, a, b)?;
        let flags = [a, b].map(|number| self.fraction(number).map(|own| own.is_float));
        let is_float = flags.iter().any(Option::is_some).then(|| {
            let [a, b] =
                flags.map(|flag| flag.unwrap_or_else(|| self.push(Scalar::U8, Node::Literal(0))));
            self.push(Scalar::U8, Node::Select(condition, a, b))
        });
        self.or_as_floats(typed, is_float, [a, b], |this, [a, b]| {
            this.typed_select(condition, a, b)
        })
    }
}

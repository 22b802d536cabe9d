//! From iterators and ops to programs.

use super::numbers::{Builder, Number, common};
use super::{Form, Node, Packing, Program};
use crate::error::refuse;
use crate::{
    Array, Binary, Builtin, CachePolicy, Comparison, Constant, DType, Error, Expression, Function,
    Op, Result, Sequence, Unary, Value,
};
use smallvec::SmallVec;
use std::sync::Arc;

/// What an iterator's item or an expression is.
#[derive(Clone, Debug)]
pub(crate) enum Typed {
    Number(Number),
    Tuple(Vec<Typed>),
}

impl Typed {
    fn number(&self) -> Result<Number> {
        match self {
            Self::Number(number) => Ok(*number),
            Self::Tuple(_) => refuse!(Type, "a tuple is used as a number"),
        }
    }

    fn items(&self) -> Result<&[Self]> {
        match self {
            Self::Tuple(items) => Ok(items),
            Self::Number(number) => {
                refuse!(Type, "a number ({}) is used as a tuple", number.dtype())
            }
        }
    }

    fn numbers(&self) -> Vec<Number> {
        match self {
            Self::Number(number) => vec![*number],
            Self::Tuple(items) => items.iter().flat_map(Self::numbers).collect(),
        }
    }

    /// The type of each of its numbers. A constant of Python's own has none.
    pub(crate) fn own_dtypes(&self) -> SmallVec<[Option<DType>; 4]> {
        match self {
            Self::Number(number) => {
                [number.exact().is_none().then(|| number.dtype())].into_iter().collect()
            }
            Self::Tuple(items) => items.iter().flat_map(Self::own_dtypes).collect(),
        }
    }

    /// The next numbers, in the tuples that an output's zips make.
    fn like(output: &Sequence, next: &mut dyn FnMut() -> Number) -> Self {
        match output {
            Sequence::Zip(parts) => {
                Self::Tuple(parts.iter().map(|part| Self::like(part, next)).collect())
            }
            _ => Self::Number(next()),
        }
    }
}

/// Where a field of an input's argument comes from.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "most are arrays")]
pub(crate) enum Source {
    Index,
    Array(Array, CachePolicy),
}

/// A program, and what it is run with.
#[derive(Clone, Debug)]
pub(crate) struct Lowered {
    pub(crate) program: Arc<Program>,
    pub(crate) values: Vec<u64>,
    pub(crate) sources: Vec<Source>,
    pub(crate) has_functions: bool,
}

impl Builder {
    fn source(&mut self, source: Source, dtype: DType) -> Number {
        self.sources.push(source);
        self.field(0, self.sources.len() - 1, dtype)
    }

    fn field(&mut self, argument: usize, field: usize, dtype: DType) -> Number {
        let mut node = self.push(dtype.scalar(), Node::Field(argument, field));
        // NumPy takes any byte but 0 for true.
        if dtype == DType::Bool {
            let zero = self.push(dtype.scalar(), Node::Literal(0));
            node = self.push(dtype.scalar(), Node::Compare(Comparison::NotEqual, node, zero));
        }
        Number::Computed { node, dtype, is_weak: false }
    }

    fn index(&mut self) -> Number {
        self.source(Source::Index, DType::U64)
    }

    /// The item of a sequence, of which `len` are read.
    pub(crate) fn item(&mut self, sequence: &Sequence, len: usize) -> Result<Typed> {
        let known = |constant| Number::Known { constant, is_literal: false };
        let mut items = |parts: &[Sequence]| {
            parts.iter().map(|part| self.item(part, len)).collect::<Result<Vec<_>>>()
        };
        Ok(Typed::Number(match sequence {
            Sequence::Zip(parts) => return items(parts).map(Typed::Tuple),
            Sequence::Map(parts, op) => {
                return items(parts).and_then(|arguments| self.call(op, &arguments));
            }
            Sequence::Constant(constant) => known(*constant),
            Sequence::Array(array, policy) => {
                self.source(Source::Array(array.clone(), *policy), array.dtype)
            }
            Sequence::Counting(start, step) => {
                let dtype = counter_dtype(*start, *step, len)?;
                let index = self.index();
                let mut distance = self.cast(index, dtype, false)?;
                if let Some(step) = step {
                    distance = self.binary(
                        Binary::Multiply,
                        distance,
                        known(Constant { dtype: Some(dtype), ..*step }),
                    )?;
                }
                self.binary(Binary::Add, known(*start), distance)?
            }
        }))
    }

    /// The item as an output has it. `is_forced` allows any conversion.
    pub(crate) fn converted(
        &mut self,
        item: &Typed,
        output: &Sequence,
        is_forced: bool,
    ) -> Result<Typed> {
        let (numbers, mut dtypes) = (item.numbers(), Vec::new());
        output.for_each_array(&mut |array| dtypes.push(array.dtype));
        if numbers.len() != dtypes.len() {
            refuse!(
                Type,
                "items of {} numbers were given for an output of {} arrays",
                numbers.len(),
                dtypes.len()
            );
        }
        let convert = |(number, dtype): (Number, DType)| {
            if !is_forced {
                number.dtype().check_fits(dtype)?;
            }
            self.cast(number, dtype, false)
        };
        let mut numbers =
            numbers.into_iter().zip(dtypes).map(convert).collect::<Result<Vec<_>>>()?.into_iter();
        Ok(Typed::like(output, &mut || {
            numbers.next().unwrap_or_else(|| unreachable!("there is one for each array"))
        }))
    }

    /// The same item, except that the first has `init` folded into it.
    pub(crate) fn starting_from(
        &mut self,
        init: &[Constant],
        item: Typed,
        op: &Op,
        output: &Sequence,
    ) -> Result<Typed> {
        let init = Typed::Tuple(
            init.iter()
                .map(|&constant| Typed::Number(Number::Known { constant, is_literal: false }))
                .collect(),
        );
        let (init, index) = (self.converted(&init, output, false)?, self.index());
        let (folded, is_later) =
            (self.call(op, &[init, item.clone()])?, self.node(index, DType::Bool)?);
        let folded = self.converted(&folded, output, false)?;
        self.choose(is_later, &item, &folded)
    }

    fn finish(
        mut self,
        arguments: SmallVec<[Form; 2]>,
        item: &Typed,
        result: Form,
    ) -> Result<Lowered> {
        let results = item
            .numbers()
            .into_iter()
            .map(|number| self.node(number, number.dtype()))
            .collect::<Result<_>>()?;
        let Self { nodes, values, sources, has_functions, .. } = self;
        Ok(Lowered {
            program: Arc::new(Program { arguments, nodes, results, result }),
            values,
            sources,
            has_functions,
        })
    }

    /// The input that gives `item`, which has been [converted](Self::converted).
    pub(crate) fn into_input(self, item: &Typed, result: Form) -> Result<Lowered> {
        let bytes = |source: &Source| {
            if let Source::Array(array, _) = source { array.dtype.bytes() as u8 } else { 0 }
        };
        let argument = Form::Nested(self.sources.iter().map(bytes).collect());
        self.finish([argument].into_iter().collect(), item, result)
    }

    /// An op of two packed words, whose first fields are the items of `output`. It folds them, or else compares them.
    pub(crate) fn pairwise(
        op: &Op,
        packing: &Packing,
        output: &Sequence,
        compares: bool,
    ) -> Result<Lowered> {
        let mut builder = Self::default();
        let arguments = [0, 1].map(|argument| {
            let mut field = 0;
            Typed::like(output, &mut || {
                let dtype = packing.fields[field].0;
                field += 1;
                builder.field(argument, field - 1, dtype)
            })
        });
        let (item, packed) = (builder.call(op, &arguments)?, Form::Packed(packing.clone()));
        let (item, result) = if compares {
            (Typed::Number(builder.cast(item.number()?, DType::Bool, false)?), Form::Truth)
        } else {
            (builder.converted(&item, output, false)?, packed.clone())
        };
        builder.finish([packed.clone(), packed].into(), &item, result)
    }

    fn call(&mut self, op: &Op, arguments: &[Typed]) -> Result<Typed> {
        let (name, arity) = match op {
            Op::Builtin(builtin) => (builtin as &dyn std::fmt::Debug, builtin.arity()),
            Op::Function(function, _) => (&function.name as _, function.arity),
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

    /// One of one argument gets that twice. Arithmetic on tuples goes field by field.
    fn builtin(&mut self, op: Builtin, a: &Typed, b: &Typed) -> Result<Typed> {
        use Builtin::*;
        if let (Typed::Tuple(a), Typed::Tuple(b), true) =
            (a, b, op.arity() == 1 || op.on(DType::Bool).is_some())
            && a.len() == b.len()
        {
            return a
                .iter()
                .zip(b)
                .map(|(a, b)| self.builtin(op, a, b))
                .collect::<Result<_>>()
                .map(Typed::Tuple);
        }
        let (mut a, mut b) = (a.number()?, b.number()?);
        if op.is_logical() {
            (a, b) = (self.cast(a, DType::Bool, false)?, self.cast(b, DType::Bool, false)?);
        }
        match (op, op.on(common(a, b))) {
            (_, Some(binary)) => self.binary(binary, a, b),
            (EqualTo, _) => self.compare(Comparison::Equal, a, b),
            (NotEqualTo, _) => self.compare(Comparison::NotEqual, a, b),
            (Less, _) => self.compare(Comparison::Less, a, b),
            (LessEqual, _) => self.compare(Comparison::LessOrEqual, a, b),
            (Greater, _) => self.compare(Comparison::Less, b, a),
            (GreaterEqual, _) => self.compare(Comparison::LessOrEqual, b, a),
            (LogicalNot, _) => {
                self.compare(Comparison::Equal, a, Number::literal(Value::Bool(false)))
            }
            (Negate, _) => self.unary(Unary::Negate, a),
            (BitNot, _) => self.unary(Unary::Invert, a),
            _ => Ok(a),
        }
        .map(Typed::Number)
    }

    fn choose(&mut self, condition: usize, a: &Typed, b: &Typed) -> Result<Typed> {
        match (a, b) {
            (Typed::Number(a), Typed::Number(b)) => {
                self.select(condition, *a, *b).map(Typed::Number)
            }
            (Typed::Tuple(a), Typed::Tuple(b)) if a.len() == b.len() => a
                .iter()
                .zip(b)
                .map(|(a, b)| self.choose(condition, a, b))
                .collect::<Result<_>>()
                .map(Typed::Tuple),
            _ => refuse!(Type, "the branches of a conditional give tuples of different sizes"),
        }
    }

    /// Tuples compare as in Python: the first items that differ decide.
    fn compare_all(&mut self, op: Comparison, a: &Typed, b: &Typed) -> Result<Number> {
        let (a, b) = (a.numbers(), b.numbers());
        let mut pairs = a.iter().zip(&b).rev();
        let (Some((&p, &q)), true) = (pairs.next(), a.len() == b.len()) else {
            refuse!(Type, "tuples of different sizes are compared")
        };
        let last = self.compare(op, p, q)?;
        pairs.try_fold(last, |later, (&p, &q)| {
            let (same, own) = (self.compare(Comparison::Equal, p, q)?, self.compare(op, p, q)?);
            let same = self.node(same, DType::Bool)?;
            self.select(same, later, own)
        })
    }

    fn function(
        &mut self,
        function: &Function,
        captured: &[Constant],
        arguments: &[Typed],
    ) -> Result<Typed> {
        let mut done = Vec::<Typed>::with_capacity(function.body.len());
        self.has_functions = true;
        for expression in &function.body {
            let typed = match *expression {
                Expression::Argument(number) => at(arguments, number)?.clone(),
                Expression::Tuple(ref items) => Typed::Tuple(
                    items.iter().map(|&item| at(&done, item).cloned()).collect::<Result<_>>()?,
                ),
                Expression::Item(tuple, index) => {
                    let items = at(&done, tuple)?.items()?;
                    match items.get(if index < 0 {
                        items.len().wrapping_add_signed(index)
                    } else {
                        index as usize
                    }) {
                        Some(item) => item.clone(),
                        None => refuse!(Type, "a tuple of {} has no item {index}", items.len()),
                    }
                }
                Expression::Sized(tuple, len) => match at(&done, tuple)?.items()? {
                    items if items.len() == len => Typed::Tuple(items.to_vec()),
                    items => refuse!(Type, "a tuple of {} is unpacked into {len}", items.len()),
                },
                Expression::Select(condition, a, b) => {
                    let condition = self.node(at(&done, condition)?.number()?, DType::Bool)?;
                    self.choose(condition, at(&done, a)?, at(&done, b)?)?
                }
                ref other => Typed::Number(self.arithmetic(other, captured, &done)?),
            };
            done.push(typed);
        }
        at(&done, done.len().wrapping_sub(1)).cloned()
    }

    fn arithmetic(
        &mut self,
        expression: &Expression,
        captured: &[Constant],
        done: &[Typed],
    ) -> Result<Number> {
        let number = |step| at(done, step)?.number();
        match *expression {
            Expression::Captured(which) => {
                Ok(Number::Known { constant: *at(captured, which)?, is_literal: false })
            }
            Expression::Literal(constant) => Ok(Number::Known { constant, is_literal: true }),
            Expression::Unary(op, a) => self.unary(op, number(a)?),
            Expression::Binary(Binary::Divide, a, b) => self.divide(number(a)?, number(b)?),
            Expression::Binary(op, a, b) => self.binary(op, number(a)?, number(b)?),
            Expression::Compare(op, a, b) => self.compare_all(op, at(done, a)?, at(done, b)?),
            Expression::Cast(a, dtype) => self.convert(number(a)?, dtype, false),
            Expression::Weaken(a, dtype) => self.convert(number(a)?, dtype, true),
            Expression::Real(a) => self.real(number(a)?),
            _ => unreachable!("the others can give tuples"),
        }
    }
}

fn at<T>(all: &[T], number: usize) -> Result<&T> {
    let Some(one) = all.get(number) else { refuse!(Value, "a step uses one that does not exist") };
    Ok(one)
}

/// The type of a counter, which stays in its range for `len` items.
fn counter_dtype(start: Constant, step: Option<Constant>, len: usize) -> Result<DType> {
    let step = step.unwrap_or(Value::Int(1).into());
    let dtype = start.dtype.unwrap_or(start.own_dtype().promoted(step.own_dtype()));
    step.own_dtype().check_fits(dtype)?;
    let nth = |index: usize| {
        step.value.whole().checked_mul(index as i128)?.checked_add(start.value.whole())
    };
    if dtype.is_integer() && len > 0 && !nth(len - 1).is_some_and(|last| dtype.has(last)) {
        refuse!(
            Overflow,
            "{len} items were asked of a counter that leaves the range of {dtype} before then"
        );
    }
    Ok(dtype)
}

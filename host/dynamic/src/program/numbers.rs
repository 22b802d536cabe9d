//! Arithmetic on numbers, with NumPy's rules for its types.
//!
//! Python's own numbers are *weak*: they take the type of what they meet. Arithmetic on those that the host knows is done
//! here, exactly. An integer of Python's that only the device knows may not fit what it meets, and so stays 64 bits wide.

use super::fractions::Fraction;
use super::{Node, Outcome, Table};
use crate::dtype::Class;
use crate::error::refuse;
use crate::{Array, Binary, CachePolicy, Comparison, Constant, DType, Result, Unary, Value};
use smallvec::SmallVec;
use warpiter_device::dynamic::{Number as _, Scalar};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Number {
    /// A literal becomes part of the code, and any other one of the job's values.
    Known {
        constant: Constant,
        is_literal: bool,
    },
    Computed {
        node: usize,
        dtype: DType,
        is_weak: bool,
    },
}

impl Number {
    pub(crate) fn literal(value: Value) -> Self {
        Self::Known { constant: value.into(), is_literal: true }
    }

    /// A count that is one of the job's values, so that another needs no new kernel.
    pub(crate) fn count(count: usize) -> Self {
        Self::Known { constant: Value::Int(count as i128).into(), is_literal: false }
    }

    pub(crate) fn dtype(self) -> DType {
        match self {
            Self::Known { constant, .. } => constant.own_dtype(),
            Self::Computed { dtype, .. } => dtype,
        }
    }

    pub(super) fn is_weak(self) -> bool {
        match self {
            Self::Known { constant, .. } => constant.dtype.is_none(),
            Self::Computed { is_weak, .. } => is_weak,
        }
    }

    /// Its value and whether that is a literal, if it is one of Python's own that the host knows.
    pub(crate) fn exact(self) -> Option<(Value, bool)> {
        match self {
            Self::Known { constant: Constant { value, dtype: None }, is_literal } => {
                Some((value, is_literal))
            }
            _ => None,
        }
    }

    /// Whether it is one of Python's own numbers, and only the device knows it.
    fn is_own_and_unknown(self) -> bool {
        self.is_weak() && self.exact().is_none() && self.dtype() != DType::Bool
    }

    /// Whether it is NumPy's, and so wraps below zero. One of Python's that is unsigned does not.
    fn is_uint64(&self) -> bool {
        self.dtype() == DType::U64 && !self.is_weak()
    }

    pub(super) fn may_be_negative(self) -> bool {
        self.exact().map_or(self.dtype().class() >= Class::Signed, |(value, _)| value.real() < 0.0)
    }
}

/// The type of arithmetic on the two.
pub(super) fn common(a: Number, b: Number) -> DType {
    if [a, b].iter().all(|number| number.dtype().class() < Class::Float)
        && [a, b].iter().any(|number| number.is_own_and_unknown())
    {
        let is_huge = |number: Number| {
            number
                .exact()
                .map_or(number.dtype() == DType::U64, |(value, _)| !DType::I64.has(value.whole()))
        };
        let is_unsigned =
            (is_huge(a) || is_huge(b)) && !a.may_be_negative() && !b.may_be_negative();
        return if is_unsigned { DType::U64 } else { DType::I64 };
    }
    let (strong, weak) = match (a.is_weak(), b.is_weak()) {
        (false, true) => (a.dtype(), b.dtype()),
        (true, false) => (b.dtype(), a.dtype()),
        _ => return a.dtype().promoted(b.dtype()),
    };
    if weak.class() <= strong.class() || weak.is_integer() && strong.is_integer() {
        strong
    } else {
        weak
    }
}

/// Python's integers never wrap.
fn exactly(op: Binary, a: i128, b: i128) -> Result<i128> {
    let power = |base: i128| base.checked_pow(u32::try_from(b).ok()?);
    let exact = match op {
        Binary::Add => a.checked_add(b),
        Binary::Subtract => a.checked_sub(b),
        Binary::Multiply => a.checked_mul(b),
        Binary::Power => power(a),
        Binary::ShiftLeft => power(2).and_then(|factor| a.checked_mul(factor)),
        _ => Some(i128::binary(op, a, b)),
    };
    let Some(exact) = exact else {
        refuse!(Overflow, "{op:?} of {a} and {b} does not fit in 128 bits")
    };
    Ok(exact)
}

/// A program, as it is made.
#[derive(Debug, Default)]
pub(crate) struct Builder {
    pub(super) nodes: Vec<(Scalar, Node)>,
    pub(super) values: Vec<u64>,
    pub(super) sources: Vec<(Array, CachePolicy)>,
    pub(super) targets: Vec<Array>,
    pub(super) tables: Vec<Table>,
    pub(super) outcomes: SmallVec<[Outcome; 4]>,
    pub(super) argument_bytes: usize,
    /// The node that says whether the code that is being lowered is reached, unless it always is.
    pub(super) guard: Option<usize>,
    /// The integer nodes that may stand for a fraction.
    pub(super) fractions: Vec<(usize, Fraction)>,
}

impl Builder {
    pub(super) fn push(&mut self, scalar: Scalar, node: Node) -> usize {
        self.nodes.push((scalar, node));
        self.nodes.len() - 1
    }

    /// The operator on two nodes of one type, with no conversions.
    pub(super) fn plain(&mut self, op: Binary, a: usize, b: usize) -> usize {
        self.push(self.nodes[a].0, Node::Binary(op, a, b))
    }

    /// A new one of the job's values, as a `U64`.
    pub(super) fn value(&mut self, word: u64) -> usize {
        self.values.push(word);
        self.push(Scalar::U64, Node::Value(self.values.len() - 1))
    }

    /// The node that has it as this type.
    pub(crate) fn node(&mut self, number: Number, to: DType) -> Result<usize> {
        let number =
            self.fraction(number).filter(|_| !to.is_integer()).map_or(number, |own| own.value);
        Ok(match number {
            Number::Known { constant, is_literal: true } => {
                self.push(to.scalar(), Node::Literal(constant.word(to)?))
            }
            Number::Known { constant, .. } => {
                self.values.push(constant.word(to)?);
                self.push(to.scalar(), Node::Value(self.values.len() - 1))
            }
            Number::Computed { node, dtype, .. }
                if dtype == to || (dtype, to) == (DType::Bool, DType::U8) =>
            {
                node
            }
            Number::Computed { .. } if to == DType::Bool => {
                let truth =
                    self.compare(Comparison::NotEqual, number, Number::literal(Value::Int(0)))?;
                self.node(truth, to)?
            }
            Number::Computed { node, .. } => self.push(to.scalar(), Node::Cast(node)),
        })
    }

    pub(crate) fn cast(&mut self, number: Number, dtype: DType, is_weak: bool) -> Result<Number> {
        Ok(Number::Computed { node: self.node(number, dtype)?, dtype, is_weak })
    }

    /// A conversion that the op asks for.
    pub(super) fn convert(
        &mut self,
        number: Number,
        dtype: DType,
        is_weak: bool,
    ) -> Result<Number> {
        let dtype = if is_weak && (number.dtype(), dtype) == (DType::U64, DType::I64) {
            DType::U64
        } else {
            dtype
        };
        if let (Some((value, is_literal)), true) = (number.exact(), is_weak) {
            let value = match dtype {
                DType::Bool => Value::Bool(value.real() != 0.0),
                DType::F64 => Value::Float(value.real()),
                _ => Value::Int(value.whole()),
            };
            return Ok(Number::Known { constant: value.into(), is_literal });
        }
        let mut node = self.node(number, dtype)?;
        if dtype.is_integer() && self.fraction(number).is_some() {
            node = self.push(dtype.scalar(), Node::Cast(node));
        }
        Ok(Number::Computed { node, dtype, is_weak })
    }

    /// See [`Expression::Real`](crate::Expression::Real).
    pub(super) fn real(&mut self, number: Number) -> Result<Number> {
        match number.dtype() {
            DType::F16 | DType::Bf16 => self.cast(number, DType::F32, false),
            dtype if dtype.class() < Class::Float => {
                self.convert(number, DType::F64, number.exact().is_some())
            }
            _ => Ok(number),
        }
    }

    /// The nodes of operands of this type, and the type that they are worked on in.
    pub(super) fn operands<const N: usize>(
        &mut self,
        numbers: [Number; N],
        dtype: DType,
    ) -> Result<([usize; N], DType)> {
        let (mut nodes, wide) =
            ([0; N], if matches!(dtype, DType::F16 | DType::Bf16) { DType::F32 } else { dtype });
        for (node, number) in nodes.iter_mut().zip(numbers) {
            let own = self.cast(number, dtype, false)?;
            *node = self.node(own, wide)?;
        }
        Ok((nodes, wide))
    }

    fn apply<const N: usize>(
        &mut self,
        numbers: [Number; N],
        dtype: DType,
        node: impl FnOnce([usize; N]) -> Node,
    ) -> Result<Number> {
        let (nodes, wide) = self.operands(numbers, dtype)?;
        let is_weak = numbers.iter().all(|number| number.is_weak())
            || dtype == DType::U64 && !numbers.iter().any(Number::is_uint64);
        let node = self.push(wide.scalar(), node(nodes));
        self.cast(Number::Computed { node, dtype: wide, is_weak }, dtype, is_weak)
    }

    /// As [`unary`](Self::unary), but an integer stays one.
    pub(super) fn typed_unary(&mut self, op: Unary, a: Number) -> Result<Number> {
        use Unary::*;
        let dtype = match (op, a.dtype().class()) {
            (Abs, Class::Bool) if !a.is_weak() => return Ok(a),
            (Invert | Negate, Class::Unsigned) if a.is_weak() => DType::I64,
            (Invert, Class::Bool) if !a.is_weak() => {
                return self.binary(Binary::Xor, a, Number::literal(Value::Bool(true)));
            }
            (Invert, Class::Float) => refuse!(Type, "a float has no bits to invert"),
            (_, Class::Float) => a.dtype(),
            (Invert | Negate | Abs | Floor | Ceil | Trunc | Round, class) => {
                if class == Class::Bool { DType::I64 } else { a.dtype() }
            }
            _ => DType::F64,
        };
        match a.exact() {
            Some((value, is_literal)) => {
                let value = if dtype == DType::F64 {
                    Value::Float(f64::unary(op, value.real()))
                } else {
                    Value::Int(i128::unary(op, value.whole()))
                };
                Ok(Number::Known { constant: value.into(), is_literal })
            }
            _ => self.apply([a], dtype, |[a]| Node::Unary(op, a)),
        }
    }

    /// As [`binary`](Self::binary), but integers stay integers.
    pub(super) fn typed_binary(&mut self, op: Binary, a: Number, b: Number) -> Result<Number> {
        use Binary::*;
        let dtype = match (op, common(a, b)) {
            (And | Or | Xor | ShiftLeft | ShiftRight, dtype) if dtype.class() >= Class::Float => {
                refuse!(
                    Type,
                    "bitwise operators need integers, and {} with {} makes {dtype}",
                    a.dtype(),
                    b.dtype()
                )
            }
            (Atan2 | Hypot | CopySign | NextAfter, dtype) if dtype.class() < Class::Float => {
                DType::F64
            }
            (And | Or | Xor | Min | Max, dtype) => dtype,
            (Power, dtype)
                if dtype.is_integer() && b.exact().is_some_and(|(power, _)| power.whole() < 0) =>
            {
                DType::F64
            }
            (Add | Multiply, DType::Bool) if !(a.is_weak() && b.is_weak()) => {
                return self.typed_binary(if op == Add { Or } else { And }, a, b);
            }
            (Subtract, DType::U64) if ![a, b].iter().any(Number::is_uint64) => DType::I64,
            (ShiftLeft, wide)
                if b.is_own_and_unknown() && !a.is_weak() && a.dtype().is_integer() =>
            {
                let shifted = self.apply([a, b], wide, |[a, b]| Node::Binary(op, a, b))?;
                return self.cast(shifted, a.dtype(), false);
            }
            // A negative count has no meaning, so it does not make a huge number negative.
            (ShiftRight, _) if a.dtype() == DType::U64 && b.is_own_and_unknown() => DType::U64,
            (_, DType::Bool) => DType::I64,
            (_, dtype) => dtype,
        };
        match (a.exact(), b.exact()) {
            (Some((a, first)), Some((b, second))) => {
                let value = match dtype {
                    DType::F64 => Value::Float(f64::binary(op, a.real(), b.real())),
                    DType::Bool => Value::Bool(i128::binary(op, a.whole(), b.whole()) != 0),
                    _ => Value::Int(exactly(op, a.whole(), b.whole())?),
                };
                Ok(Number::Known { constant: value.into(), is_literal: first && second })
            }
            // As in NumPy, a square is exact.
            (_, Some((power, true))) if op == Power && power.real() == 2.0 => {
                self.apply([a], dtype, |[a]| Node::Binary(Multiply, a, a))
            }
            _ => self.apply([a, b], dtype, |[a, b]| Node::Binary(op, a, b)),
        }
    }

    /// `a * b + c` of floats, with one rounding.
    pub(super) fn multiply_add(&mut self, [a, b, c]: [Number; 3]) -> Result<Number> {
        let strong = [a, b, c].into_iter().filter(|number| !number.is_weak()).map(Number::dtype);
        let dtype = strong.reduce(DType::promoted).unwrap_or(DType::F64);
        self.apply([a, b, c], dtype, |[a, b, c]| Node::MultiplyAdd(a, b, c))
    }

    /// Python's `/`.
    pub(super) fn divide(&mut self, a: Number, b: Number) -> Result<Number> {
        let dividend = match a.exact() {
            _ if common(a, b).class() >= Class::Float => a,
            Some((value, is_literal)) => {
                Number::Known { constant: Value::Float(value.real()).into(), is_literal }
            }
            None => self.cast(a, DType::F64, a.is_weak())?,
        };
        self.binary(Binary::Divide, dividend, b)
    }

    /// As [`select`](Self::select), but integers stay integers.
    pub(super) fn typed_select(
        &mut self,
        condition: usize,
        a: Number,
        b: Number,
    ) -> Result<Number> {
        let (mut dtype, is_weak) = (common(a, b), a.is_weak() && b.is_weak());
        // Python gives the chosen number as it is.
        for number in [a, b] {
            if number.is_own_and_unknown() && dtype.class() == Class::Float {
                dtype = DType::F64;
            } else if number
                .exact()
                .is_some_and(|(value, _)| dtype.is_integer() && !dtype.has(value.whole()))
            {
                dtype = DType::I64;
            }
        }
        let node = Node::Select(condition, self.node(a, dtype)?, self.node(b, dtype)?);
        Ok(Number::Computed { node: self.push(dtype.scalar(), node), dtype, is_weak })
    }
}

//! Ops: the built-in ones, and functions that a binding has translated.

use crate::program::{Builder, Typed};
use crate::tree::Type;
use crate::{Binary, Comparison, Constant, DType, Result, Sequence, Unary};
use std::sync::Arc;

/// The built-in operators, as cuda.compute has them. `Divides` and `Modulus` truncate, as in C++.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are named for what they do")]
pub enum Builtin {
    Plus,
    Minus,
    Multiplies,
    Divides,
    Modulus,
    Minimum,
    Maximum,
    BitAnd,
    BitOr,
    BitXor,
    LogicalAnd,
    LogicalOr,
    EqualTo,
    NotEqualTo,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    Identity,
    Negate,
    BitNot,
    LogicalNot,
}

impl Builtin {
    /// In the order in which the bindings number them, so new ones go at the end.
    pub const ALL: [Self; 22] = {
        use Builtin::*;
        [
            Plus,
            Minus,
            Multiplies,
            Divides,
            Modulus,
            Minimum,
            Maximum,
            BitAnd,
            BitOr,
            BitXor,
            LogicalAnd,
            LogicalOr,
            EqualTo,
            NotEqualTo,
            Less,
            LessEqual,
            Greater,
            GreaterEqual,
            Identity,
            Negate,
            BitNot,
            LogicalNot,
        ]
    };

    /// What it is on two numbers of this type, if it gives a third.
    pub(crate) fn on(self, dtype: DType) -> Option<Binary> {
        Some(match (self, dtype == DType::Bool) {
            (Self::Plus | Self::Maximum | Self::LogicalOr, true) | (Self::BitOr, _) => Binary::Or,
            (Self::Multiplies | Self::Minimum | Self::LogicalAnd, true) | (Self::BitAnd, _) => {
                Binary::And
            }
            (Self::BitXor, _) => Binary::Xor,
            (Self::Plus, _) => Binary::Add,
            (Self::Minus, _) => Binary::Subtract,
            (Self::Multiplies, _) => Binary::Multiply,
            (Self::Divides, _) => Binary::Divide,
            (Self::Modulus, _) => Binary::Remainder,
            (Self::Minimum, _) => Binary::Min,
            (Self::Maximum, _) => Binary::Max,
            _ => return None,
        })
    }

    pub(crate) fn is_logical(self) -> bool {
        matches!(self, Self::LogicalAnd | Self::LogicalOr)
    }

    pub(crate) fn arity(self) -> usize {
        if matches!(self, Self::Identity | Self::Negate | Self::BitNot | Self::LogicalNot) {
            1
        } else {
            2
        }
    }
}

/// One step of a [`Function`], with Python's meaning and NumPy's types. Operands are the numbers of earlier steps.
#[derive(Clone, Debug)]
pub enum Expression {
    /// One of the function's arguments.
    Argument(usize),
    /// One of the op's captured numbers or structs, which can change from job to job.
    Captured(usize),
    /// A number that is part of the code.
    Literal(Constant),
    /// A tuple.
    Tuple(Vec<usize>),
    /// A tuple's item, which counts from the end if it is negative.
    Item(usize, isize),
    /// A tuple, which must have so many items.
    Sized(usize, usize),
    /// The operator.
    Unary(Unary, usize),
    /// The operator. `Divide` is true division.
    Binary(Binary, usize, usize),
    /// The operator.
    Compare(Comparison, usize, usize),
    /// The second if the first is true, and else the third.
    Select(usize, usize, usize),
    /// The number as that type.
    Cast(usize, DType),
    /// The same, as one of Python's own numbers.
    Weaken(usize, DType),
    /// The number as `math`'s functions take it: an integer as a `float64`, and a 16-bit float as a `float32`.
    Real(usize),
    /// A struct of this type with these fields. A complex number of any type has two.
    Record(DType, Vec<usize>),
    /// A struct's field, or a number's `real` or `imag`.
    Attribute(usize, String),
    /// The conjugate of a complex number. Any other stays as it is.
    Conjugate(usize),
    /// An item of the captured array with this number. The first operand says whether the function gets here, and the others are
    /// an index for each axis.
    Element(usize, Vec<usize>),
    /// Sets such an item to the second, and gives nothing.
    Assign(usize, usize, Vec<usize>),
    /// The step of a range, which must not be 0 if the second says that the function gets here.
    Stride(usize, usize),
    /// The product of the first two plus the third, with one rounding.
    MultiplyAdd(usize, usize, usize),
    /// A tuple's item at an index that is computed. The last operand says whether the function gets here.
    Pick(usize, usize, usize),
    /// The number of a tuple's items.
    Len(usize),
    /// Starts a loop, and gives the tuple that it carries from turn to turn. That is the operand at first.
    Loop(usize),
    /// Ends the loop that the first operand starts. If the second is true, that goes round again with the third. Otherwise the
    /// steps in it keep the values of this turn.
    Repeat(usize, usize, usize),
}

/// A function without types. It gives its last step.
#[derive(Debug)]
pub struct Function {
    /// What errors call it.
    pub name: String,
    /// The number of its arguments.
    pub arity: usize,
    /// Its steps.
    pub body: Vec<Expression>,
}

impl Function {
    /// Whether it writes to the captured array with this number.
    pub fn writes(&self, captured: usize) -> bool {
        self.body.iter().any(|step| matches!(step, Expression::Assign(own, ..) if *own == captured))
    }
}

type Lower = dyn Fn(&mut Builder, &[Typed]) -> Result<Typed> + Send + Sync;

/// An op that this crate makes, of other ops or of none.
#[derive(Clone)]
pub struct Composed(pub(crate) Arc<Lower>);

impl std::fmt::Debug for Composed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Composed").finish_non_exhaustive()
    }
}

/// What a job applies.
#[derive(Clone, Debug)]
pub enum Op {
    /// One of ours.
    Builtin(Builtin),
    /// With what it has captured, which is constants and arrays.
    Function(Arc<Function>, Vec<Sequence>),
    /// A silent conversion to this type.
    Convert(DType),
    /// An op of two arguments, with this for its second.
    With(Box<Op>, Constant),
    /// One that takes as many arguments as its maker gives it.
    Composed(Composed),
}

impl Op {
    pub(crate) fn of(
        lower: impl Fn(&mut Builder, &[Typed]) -> Result<Typed> + Send + Sync + 'static,
    ) -> Self {
        Self::Composed(Composed(Arc::new(lower)))
    }

    /// Any conversion to this type.
    pub fn cast(dtype: DType) -> Self {
        Self::conversion(dtype.tree(), true)
    }

    /// A conversion to this type, which must be a silent one unless it is forced.
    pub(crate) fn conversion(to: Type, is_forced: bool) -> Self {
        Self::of(move |builder, items| builder.converted(&items[0], &to, is_forced))
    }

    /// The op that takes a tuple, and gives this one an argument for each of its items.
    pub fn spread(self) -> Self {
        Self::of(move |builder, items| builder.call(&self, items[0].items()?))
    }

    pub(crate) fn is_logical(&self) -> bool {
        matches!(self, Self::Builtin(builtin) if builtin.is_logical())
    }
}

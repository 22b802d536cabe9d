//! Numbers and operators that are chosen at run time, for the bindings.
//!
//! A GPU's snippets and the CPU's [`Interpreter`] come from the same functions, so an op means the same on both.

#[cfg(not(target_arch = "nvptx64"))]
mod batches;
mod interpreter;
mod marked;
mod number;
mod sigmoids;
mod slots;
mod snippets;

pub use interpreter::{Action, Base, Halving, Interpreter, REGISTERS, Step};
pub use marked::*;
pub use number::{Number, Packed};
pub use slots::*;
pub use snippets::*;

use crate::failure::Fault;
use crate::op::RawOp;
use num_traits::PrimInt;

/// The type of a number. A truth value is a `U8` that is 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
#[expect(missing_docs, reason = "they are Rust's")]
pub enum Scalar {
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
    F16,
    Bf16,
}

/// Evaluates `$body` with `$T` as the [`Packed`] that a [`Scalar`] names.
#[macro_export]
macro_rules! with_word {
    ($scalar:expr, $T:ident => $body:expr) => {
        $crate::with_number!($scalar, $T => $body, else match $scalar {
            $crate::dynamic::Scalar::F16 => { type $T = $crate::half::f16; $body }
            _ => { type $T = $crate::half::bf16; $body }
        })
    };
}

/// The same for a [`Number`], which the 16-bit floats are not.
#[macro_export]
macro_rules! with_number {
    ($scalar:expr, $T:ident => $body:expr, else $other:expr) => {
        $crate::with_number!(@ $scalar, $T, $body, $other, U8 u8 U16 u16 U32 u32 U64 u64 I8 i8 I16 i16 I32 i32 I64 i64 F32 f32 F64 f64)
    };
    (@ $scalar:expr, $T:ident, $body:expr, $other:expr, $($name:ident $type:ident)*) => {
        match $scalar {
            $($crate::dynamic::Scalar::$name => { type $T = $type; $body })*
            _ => $other,
        }
    };
}

impl Scalar {
    /// Its size.
    pub fn bytes(self) -> usize {
        with_word!(self, T => size_of::<T>())
    }
}

macro_rules! operators {
    ($($(#[$doc:meta])* $name:ident { $($variant:ident)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        #[expect(missing_docs, reason = "`Number` defines them")]
        pub enum $name { $($variant,)* }

        impl $name {
            /// In the order of their numbers.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The one with this name.
            pub fn named(name: &str) -> Option<Self> {
                [$((stringify!($variant), Self::$variant),)*].into_iter().find_map(|(own, op)| (own == name).then_some(op))
            }

            /// Calls `work` with a constant, so that a loop in it has no branch.
            #[cfg(not(target_arch = "nvptx64"))]
            #[inline(always)]
            fn fixed(self, work: impl Fn(Self)) {
                match self {
                    $(Self::$variant => work(Self::$variant),)*
                }
            }
        }
    )*};
}
operators! {
    /// An operator with one operand.
    Unary { Negate Invert Abs Floor Ceil Trunc Round Sqrt Exp Exp2 Expm1 Log Log2 Log10 Log1p Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Cbrt Erf Erfc Gamma LogGamma }
    /// An operator with two operands, which have the type of its result.
    Binary { Add Subtract Multiply Min Max And Or Xor Divide Remainder FloorDivide Modulo Power ShiftLeft ShiftRight Atan2 Hypot CopySign NextAfter }
    /// An operator that gives a truth value.
    Comparison { Equal NotEqual Less LessOrEqual }
}

impl Comparison {
    /// Applies it.
    #[inline(always)]
    pub fn of<T: PartialOrd>(self, a: T, b: T) -> u8 {
        u8::from(match self {
            Self::Equal => a == b,
            Self::NotEqual => a != b,
            Self::Less => a < b,
            Self::LessOrEqual => a <= b,
        })
    }
}

/// Fails the job for a check of a program's. An index is taken as signed.
#[inline(always)]
fn fail(fault: Fault, details: [u64; 2]) {
    let is_negative = fault == Fault::Index && details[0].cast_signed() < 0;
    crate::arch::raise(if is_negative { Fault::NegativeIndex } else { fault }, details);
}

/// Gives the bits of a number the order of that number, so that one sort serves every type of a size.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Ascending<K> {
    /// These bits count as zero.
    pub zero: K,
    /// Bits that are above the second of these once the first masks them count as the third, as every NaN does.
    pub beyond: [K; 3],
    /// What is flipped if the top bit is clear, and if it is set.
    pub flips: [K; 2],
}
describe!(dynamic::Ascending<K> as "<$0>");

impl<K: PrimInt> RawOp<(K,)> for Ascending<K> {
    type Out = K;
    type Precision = crate::op::Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, (bits,): (K,)) -> K {
        let [mask, largest, stand_in] = self.beyond;
        let bits = if bits == self.zero { K::zero() } else { bits };
        let bits = if bits & mask > largest { stand_in } else { bits };
        bits ^ if bits > K::max_value() >> 1 { self.flips[1] } else { self.flips[0] }
    }
}

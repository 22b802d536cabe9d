//! What each operator does to each type. None can panic.

use super::sigmoids::Sigmoids;
use super::{Binary, Unary};
use crate::op::Ordered;
use half::{bf16, f16};
#[cfg(not(target_arch = "nvptx64"))]
pub(super) use libm::Libm;
#[cfg(target_arch = "nvptx64")]
pub(super) use std::libm::Libm;

/// A number that can travel in the low bits of a `u64`.
pub trait Packed: Copy {
    /// The one in those bits.
    fn from_word(word: u64) -> Self;
    /// Its bits, with zeros above them.
    fn to_word(self) -> u64;
}

macro_rules! words {
    ($($type:ty: $bits:ty),*) => {$(
        impl Packed for $type {
            #[inline(always)]
            fn from_word(word: u64) -> Self {
                Self::from_ne_bytes((word as $bits).to_ne_bytes())
            }

            #[inline(always)]
            fn to_word(self) -> u64 {
                <$bits>::from_ne_bytes(self.to_ne_bytes()).into()
            }
        }
    )*};
}
words!(u8: u8, u16: u16, u32: u32, u64: u64, i8: u8, i16: u16, i32: u32, i64: u64, f16: u16, bf16: u16, f32: u32, f64: u64);

/// Arithmetic as NumPy has it: integers wrap, and give 0 when they are divided by 0. `Divide` and `Remainder` truncate as
/// in C, and `FloorDivide` and `Modulo` round down as in Python. An operator that a type lacks gives its first operand.
pub trait Number: Copy + PartialOrd {
    /// `op a`
    fn unary(op: Unary, a: Self) -> Self;
    /// `a op b`
    fn binary(op: Binary, a: Self, b: Self) -> Self;
}

macro_rules! integers {
    ($($int:ty)*) => {$(
        #[allow(unused_comparisons, clippy::absurd_extreme_comparisons, reason = "some of the types are signed")]
        impl Number for $int {
            #[inline(always)]
            fn unary(op: Unary, a: Self) -> Self {
                match op {
                    Unary::Negate => a.wrapping_neg(),
                    Unary::Invert => !a,
                    Unary::Abs if a < 0 => a.wrapping_neg(),
                    _ => a,
                }
            }

            #[inline(always)]
            fn binary(op: Binary, a: Self, b: Self) -> Self {
                let is_short_shift = b >= 0 && b < Self::BITS as Self;
                match op {
                    Binary::Add => a.wrapping_add(b),
                    Binary::Subtract => a.wrapping_sub(b),
                    Binary::Multiply => a.wrapping_mul(b),
                    Binary::Divide | Binary::Remainder | Binary::FloorDivide | Binary::Modulo => {
                        if b == 0 {
                            return 0;
                        }
                        let (quotient, rest) = (a.wrapping_div(b), a.wrapping_rem(b));
                        let is_rounded_up = rest != 0 && (rest < 0) != (b < 0);
                        match op {
                            Binary::Divide => quotient,
                            Binary::FloorDivide => quotient.wrapping_sub(is_rounded_up.into()),
                            Binary::Modulo if is_rounded_up => rest.wrapping_add(b),
                            _ => rest,
                        }
                    }
                    Binary::Min => a.min(b),
                    Binary::Max => a.max(b),
                    Binary::And => a & b,
                    Binary::Or => a | b,
                    Binary::Xor => a ^ b,
                    Binary::Power if b < 0 && a.abs_diff(0) != 1 => 0,
                    Binary::Power => {
                        let (mut power, mut square, mut bits): (Self, _, _) = (1, a, b.abs_diff(0));
                        while bits != 0 {
                            if bits & 1 == 1 {
                                power = power.wrapping_mul(square);
                            }
                            (square, bits) = (square.wrapping_mul(square), bits >> 1);
                        }
                        power
                    }
                    Binary::ShiftLeft => if is_short_shift { a.wrapping_shl(b as u32) } else { 0 },
                    Binary::ShiftRight => a.unbounded_shr(if is_short_shift { b as u32 } else { u32::MAX }),
                    Binary::Atan2 | Binary::Hypot | Binary::CopySign | Binary::NextAfter => a,
                }
            }
        }
    )*};
}
integers!(u8 u16 u32 u64 i8 i16 i32 i64 i128);

/// The exact remainder, by long division. A GPU's `%` is wrong for large quotients, and libm's has paths that panic.
#[inline(always)]
fn remainder<T: num_traits::float::FloatCore>(a: T, b: T) -> T {
    let (mut rest, divisor, two) = (a.abs(), b.abs(), T::one() + T::one());
    if rest < divisor {
        return a;
    } else if !(rest.is_finite() && divisor > T::zero()) {
        return T::nan();
    }
    let mut multiple = divisor;
    while multiple * two <= rest {
        multiple = multiple * two;
    }
    while multiple >= divisor {
        if rest >= multiple {
            rest = rest - multiple;
        }
        multiple = multiple / two;
    }
    if a.is_sign_negative() { -rest } else { rest }
}

macro_rules! floats {
    ($($float:ty)*) => {$(
        impl Number for $float {
            #[inline(always)]
            fn unary(op: Unary, a: Self) -> Self {
                match op {
                    Unary::Negate => -a,
                    Unary::Invert => a,
                    Unary::Abs => a.abs(),
                    Unary::Floor => a.floor(),
                    Unary::Ceil => a.ceil(),
                    Unary::Trunc => a.trunc(),
                    Unary::Round => a.round_ties_even(),
                    Unary::Sqrt => a.sqrt(),
                    Unary::Exp => a.exp(),
                    Unary::Exp2 => a.exp2(),
                    Unary::Expm1 => a.exp_m1(),
                    Unary::Log => a.ln(),
                    Unary::Log2 => a.log2(),
                    Unary::Log10 => a.log10(),
                    Unary::Log1p => a.ln_1p(),
                    Unary::Sin => a.sin(),
                    Unary::Cos => a.cos(),
                    Unary::Tan => a.tan(),
                    Unary::Asin => a.asin(),
                    Unary::Acos => a.acos(),
                    Unary::Atan => a.atan(),
                    Unary::Sinh => a.sinh(),
                    Unary::Cosh => a.cosh(),
                    Unary::Tanh => a.hyperbolic_tangent(),
                    Unary::Asinh => Libm::<Self>::asinh(a),
                    Unary::Acosh if a < 1.0 => Self::NAN,
                    Unary::Acosh => Libm::<Self>::acosh(a),
                    Unary::Atanh => Libm::<Self>::atanh(a),
                    Unary::Cbrt => a.cbrt(),
                    Unary::Erf => a.error_function(),
                    Unary::Erfc => Libm::<Self>::erfc(a),
                    Unary::Gamma => Libm::<Self>::tgamma(a),
                    Unary::LogGamma => Libm::<Self>::lgamma(a),
                }
            }

            #[inline(always)]
            fn binary(op: Binary, a: Self, b: Self) -> Self {
                match op {
                    Binary::Add => a + b,
                    Binary::Subtract => a - b,
                    Binary::Multiply => a * b,
                    Binary::Divide => a / b,
                    Binary::Remainder => remainder(a, b),
                    Binary::FloorDivide | Binary::Modulo => {
                        let rest = remainder(a, b);
                        let is_rounded_up = rest != 0.0 && (rest < 0.0) != (b < 0.0);
                        // It is within rounding of a whole number.
                        let quotient = ((a - rest) / b - if is_rounded_up { 1.0 } else { 0.0 }).round();
                        match op {
                            Binary::Modulo if is_rounded_up => rest + b,
                            Binary::Modulo => rest.copysign(b),
                            _ if b == 0.0 => a / b,
                            _ => quotient.copysign(a / b),
                        }
                    }
                    Binary::Min => Ordered::lesser(a, b),
                    Binary::Max => Ordered::greater(a, b),
                    Binary::Power => a.powf(b),
                    Binary::Atan2 => a.atan2(b),
                    Binary::Hypot => a.hypot(b),
                    Binary::CopySign => a.copysign(b),
                    Binary::NextAfter => Libm::<Self>::nextafter(a, b),
                    Binary::And | Binary::Or | Binary::Xor | Binary::ShiftLeft | Binary::ShiftRight => a,
                }
            }
        }
    )*};
}
floats!(f32 f64);

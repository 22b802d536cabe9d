//! The operators that are more than an instruction or two, as kernels for rustc to compile.

use super::{Binary, Number, Unary};
use crate::arch::{give, take};
use crate::failure::Fault;
use crate::op::CastTo;
use crate::tile::{Grid, Kernel};
use core::marker::PhantomData;

/// A kernel that is never launched. Its PTX is one operator on numbers of type `T`, between marks, for the host to paste.
#[derive(Clone, Copy, Debug)]
pub struct Snippet<T, const OPERATOR: usize>(PhantomData<T>);
describe!(dynamic::Snippet<T; const OPERATOR: usize> as "<$0, $1>");

/// The numbers of the snippets' operators: those of [`Unary`], then those of [`Binary`], then a rounding to `bf16`, and last a failure.
const FIRST_BINARY: usize = 64;
const TO_BF16: usize = 128;
const FAIL: usize = 129;

impl<T: Number + CastTo<half::bf16>, const OPERATOR: usize> Kernel for Snippet<T, OPERATOR> {
    const USES_TABLE: bool = false;

    fn plan(&mut self, _: &mut Grid<'_>) -> usize {
        0
    }

    #[inline(always)]
    unsafe fn run(&self) {
        // SAFETY: the host gives the marks numbers of this type, or a fault and its details.
        unsafe {
            if OPERATOR == FAIL {
                let [fault, first, second]: [u64; 3] = take();
                return super::fail(
                    core::mem::transmute::<u32, Fault>(fault as u32),
                    [first, second],
                );
            }
            let [a, b]: [T; 2] = take();
            match OPERATOR {
                TO_BF16 => give::<0, half::bf16>(&a.cast_to()),
                FIRST_BINARY.. => {
                    give::<0, T>(&T::binary(Binary::ALL[OPERATOR - FIRST_BINARY], a, b))
                }
                _ => give::<0, T>(&T::unary(Unary::ALL[OPERATOR], a)),
            }
        }
    }
}

#[cfg(not(target_arch = "nvptx64"))]
mod descriptions {
    use super::*;
    use crate::desc::Desc;
    use crate::dynamic::Scalar;
    use crate::kernel::Entry;

    /// Declares a function that gives the snippet for a type and an operator, if PTX has no instruction that does just that.
    macro_rules! snippets {
        ($name:ident, $kind:ident, $first:expr; $($scalar:ident $type:ident: $operators:tt;)*) => {
            /// The snippet for this operator, if it needs one. Narrow integers use those of 32 bits.
            pub fn $name(scalar: Scalar, operator: $kind) -> Option<&'static Desc> {
                match scalar {
                    $(Scalar::$scalar => snippets!(@ operator, $kind, $first, $type, $operators),)*
                    _ => None,
                }
            }
        };
        (@ $operator:ident, $kind:ident, $first:expr, $type:ident, [$($variant:ident)*]) => {
            match $operator {
                $($kind::$variant => Some(Entry::<Snippet<$type, { $first + $kind::$variant as usize }>>::DESC),)*
                _ => None,
            }
        };
    }
    snippets! {
        unary_snippet, Unary, 0;
        F32 f32: [Exp Exp2 Expm1 Log Log2 Log10 Log1p Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Cbrt Erf Erfc Gamma LogGamma];
        F64 f64: [Exp Exp2 Expm1 Log Log2 Log10 Log1p Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Cbrt Erf Erfc Gamma LogGamma];
    }
    snippets! {
        binary_snippet, Binary, FIRST_BINARY;
        U32 u32: [Divide Remainder FloorDivide Modulo Power];
        I32 i32: [Divide Remainder FloorDivide Modulo Power];
        U64 u64: [Divide Remainder FloorDivide Modulo Power];
        I64 i64: [Divide Remainder FloorDivide Modulo Power];
        F32 f32: [Min Max Remainder FloorDivide Modulo Power Atan2 Hypot NextAfter];
        F64 f64: [Min Max Remainder FloorDivide Modulo Power Atan2 Hypot NextAfter];
    }

    /// The snippet that rounds an `f32` to a `bf16`, for which only newer GPUs have an instruction.
    pub const BF16_SNIPPET: &Desc = Entry::<Snippet<f32, TO_BF16>>::DESC;
    /// The snippet that fails the job. It takes a fault and its two details, as 64 bits each.
    pub const FAIL_SNIPPET: &Desc = Entry::<Snippet<f32, FAIL>>::DESC;
}
#[cfg(not(target_arch = "nvptx64"))]
pub use descriptions::*;

//! Conversions between number types.

use super::op::RawOp;
use super::value::DeviceValue;

use core::marker::PhantomData;
use half::{bf16, f16};

/// A number that converts to `U` as `as` would. `f16` and `bf16` convert by way of `f32`.
pub trait CastTo<U>: DeviceValue {
    /// The converted value.
    fn cast_to(self) -> U;
}

macro_rules! cast {
    ($from:ty => $to:ty, |$value:ident| $body:expr) => {
        impl CastTo<$to> for $from {
            #[inline(always)]
            fn cast_to(self) -> $to {
                let $value = self;
                $body
            }
        }
    };
}

macro_rules! primitives {
    (@each $all:tt $($from:ty)*) => {$(
        primitives!(@to $from $all);
        cast!(bool => $from, |v| u8::from(v) as $from);
        cast!($from => f16, |v| f16::from_f32(v as f32));
        cast!($from => bf16, |v| bf16::from_f32(v as f32));
        cast!(f16 => $from, |v| v.to_f32() as $from);
        cast!(bf16 => $from, |v| f32::from_bits(u32::from(v.to_bits()) << 16) as $from);
    )*};
    (@to $from:ty [$($to:ty)*]) => {$(cast!($from => $to, |v| v as $to);)*};
    ($($number:ty)*) => { primitives!(@each [$($number)*] $($number)*); };
}
primitives!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize f32 f64);

/// `value as u128`, for which LLVM would call a library that a GPU does not have.
#[inline(always)]
fn saturate_to_u128(value: f64) -> u128 {
    const HALF_RANGE: f64 = (1u128 << 64) as f64;
    let high = (value / HALF_RANGE) as u64;
    if high == u64::MAX {
        u128::MAX
    } else {
        u128::from(high) << 64 | u128::from((value - high as f64 * HALF_RANGE) as u64)
    }
}

/// `value as i128`, likewise.
#[inline(always)]
fn saturate_to_i128(value: f64) -> i128 {
    let size = saturate_to_u128(value.abs());
    if value < 0.0 {
        0i128.saturating_sub_unsigned(size)
    } else {
        0i128.saturating_add_unsigned(size)
    }
}

macro_rules! wide_integers {
    ($($wide:ty: $saturate:ident;)*) => {$(
        primitives!(@to $wide [u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64]);
        cast!($wide => f16, |v| (v as f32).cast_to());
        cast!($wide => bf16, |v| (v as f32).cast_to());
        wide_integers!(@from $wide, $saturate, [bool u8 u16 u32 u64 usize i8 i16 i32 i64 isize] [f16 bf16 f32 f64]);
    )*};
    (@from $wide:ty, $saturate:ident, [$($integer:ty)*] [$($float:ty)*]) => {
        $(cast!($integer => $wide, |v| v as $wide);)*
        $(cast!($float => $wide, |v| $saturate(v.cast_to()));)*
    };
}
wide_integers! {
    u128: saturate_to_u128;
    i128: saturate_to_i128;
}
cast!(f16 => f16, |v| v);
cast!(bf16 => bf16, |v| v);
cast!(f16 => bf16, |v| CastTo::<f32>::cast_to(v).cast_to());
cast!(bf16 => f16, |v| CastTo::<f32>::cast_to(v).cast_to());

/// The op that converts to `U`.
#[derive(Clone, Copy, Debug)]
pub struct Cast<U>(pub PhantomData<U>);
describe!(op::Cast<U> as "<$0>");

impl<T: CastTo<U>, U: Copy> RawOp<(T,)> for Cast<U> {
    type Out = U;
    type Precision = super::precision::Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, (value,): (T,)) -> U {
        value.cast_to()
    }
}

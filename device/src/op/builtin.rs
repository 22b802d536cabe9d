//! The built-in operators. All commute, and none can panic.

use super::CastTo;
use super::{RawOp, Unchanged};
use crate::arch::{self, Class};
use crate::plumbing::fields::for_tuples;
use crate::plumbing::value::DeviceValue;
use crate::unroll::array;
use half::{bf16, f16};
use num_complex::Complex;

/// A type that `Sum` and `Product` work on. Integers wrap, and tuples and arrays go field by field.
pub trait Arithmetic: DeviceValue {
    /// The sum of no items.
    const ZERO: Self;
    /// The product of no items.
    const ONE: Self;
    /// `a + b`
    fn plus(a: Self, b: Self) -> Self;
    /// `a * b`
    fn times(a: Self, b: Self) -> Self;

    /// How the hardware adds such numbers in place, if it can.
    #[doc(hidden)]
    const ATOMIC: Option<Class> = None;
}

/// A type that `Min` and `Max` work on. Floats skip NaN, and put -0 before +0. Tuples and arrays go field by field,
/// and not by their order as a whole.
pub trait Ordered: DeviceValue {
    /// The lesser of the two.
    fn lesser(a: Self, b: Self) -> Self;
    /// The greater of the two.
    fn greater(a: Self, b: Self) -> Self;
}

/// A type that the bitwise operators work on: any integer, or `bool`.
pub trait Bits:
    DeviceValue
    + core::ops::BitAnd<Output = Self>
    + core::ops::BitOr<Output = Self>
    + core::ops::BitXor<Output = Self>
{
}

macro_rules! arithmetic {
    ($type:ty, $zero:expr, $one:expr, |$a:ident, $b:ident| $plus:expr, $times:expr $(, $class:ident)?) => {
        impl Arithmetic for $type {
            const ZERO: Self = $zero;
            const ONE: Self = $one;
            $(const ATOMIC: Option<Class> = if matches!(size_of::<Self>(), 4 | 8) { Some(Class::$class) } else { None };)?

            #[inline(always)]
            fn plus($a: Self, $b: Self) -> Self {
                $plus
            }

            #[inline(always)]
            fn times($a: Self, $b: Self) -> Self {
                $times
            }
        }
    };
}

macro_rules! ordered {
    ($type:ty, |$a:ident, $b:ident| $lesser:expr, $greater:expr) => {
        impl Ordered for $type {
            #[inline(always)]
            fn lesser($a: Self, $b: Self) -> Self {
                $lesser
            }

            #[inline(always)]
            fn greater($a: Self, $b: Self) -> Self {
                $greater
            }
        }
    };
}

macro_rules! integers {
    ($($int:ty)*) => {$(
        arithmetic!($int, 0, 1, |a, b| a.wrapping_add(b), a.wrapping_mul(b), Unsigned);
        ordered!($int, |a, b| a.min(b), a.max(b));
        impl Bits for $int {}
    )*};
}
integers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);
ordered!(bool, |a, b| a & b, a | b);
impl Bits for bool {}

/// A GPU's `min` and `max` order the two zeros. The host's need not, so equal operands are merged.
const ZEROS_ARE_ORDERED: bool = cfg!(target_arch = "nvptx64");

macro_rules! floats {
    ($($float:ty)*) => {$(
        arithmetic!($float, 0.0, 1.0, |a, b| a + b, a * b, Float);
        arithmetic!(Complex<$float>, Complex::new(0.0, 0.0), Complex::new(1.0, 0.0), |a, b| a + b, a * b);
        ordered!(
            $float,
            |a, b| if !ZEROS_ARE_ORDERED && a == b { Self::from_bits(a.to_bits() | b.to_bits()) } else { a.min(b) },
            if !ZEROS_ARE_ORDERED && a == b { Self::from_bits(a.to_bits() & b.to_bits()) } else { a.max(b) }
        );
    )*};
}
floats!(f32 f64);

/// Works in `f32`, which has enough bits that rounding twice gives the correctly rounded result.
#[inline(always)]
fn widened<T: CastTo<f32>>(a: T, b: T, op: impl Fn(f32, f32) -> f32) -> T
where
    f32: CastTo<T>,
{
    op(a.cast_to(), b.cast_to()).cast_to()
}

macro_rules! halves {
    ($($half:ty: $lesser:ident, $greater:ident;)*) => {$(
        arithmetic!($half, Self::ZERO, Self::ONE, |a, b| widened(a, b, f32::plus), widened(a, b, f32::times));
        #[cfg(target_arch = "nvptx64")]
        ordered!($half, |a, b| crate::arch::$lesser(a, b), crate::arch::$greater(a, b));
        #[cfg(not(target_arch = "nvptx64"))]
        ordered!($half, |a, b| widened(a, b, f32::lesser), widened(a, b, f32::greater));
    )*};
}
halves! {
    f16: lesser_f16, greater_f16;
    bf16: lesser_bf16, greater_bf16;
}

macro_rules! by_field {
    ($(($($name:ident $field:tt),*))*) => {$(
        impl<$($name: Arithmetic),*> Arithmetic for ($($name,)*) {
            const ZERO: Self = ($($name::ZERO,)*);
            const ONE: Self = ($($name::ONE,)*);
            by_field!(@plus $($name $field)*);
            by_field!(@times $($name $field)*);
        }

        impl<$($name: Ordered),*> Ordered for ($($name,)*) {
            by_field!(@lesser $($name $field)*);
            by_field!(@greater $($name $field)*);
        }
    )*};
    (@$function:ident $($name:ident $field:tt)*) => {
        #[inline(always)]
        fn $function(a: Self, b: Self) -> Self {
            ($($name::$function(a.$field, b.$field),)*)
        }
    };
}
for_tuples!(by_field);

impl<T: Arithmetic, const N: usize> Arithmetic for [T; N] {
    const ZERO: Self = [T::ZERO; N];
    const ONE: Self = [T::ONE; N];

    #[inline(always)]
    fn plus(a: Self, b: Self) -> Self {
        array!(|k| T::plus(a[k], b[k]))
    }

    #[inline(always)]
    fn times(a: Self, b: Self) -> Self {
        array!(|k| T::times(a[k], b[k]))
    }
}

impl<T: Ordered, const N: usize> Ordered for [T; N] {
    #[inline(always)]
    fn lesser(a: Self, b: Self) -> Self {
        array!(|k| T::lesser(a[k], b[k]))
    }

    #[inline(always)]
    fn greater(a: Self, b: Self) -> Self {
        array!(|k| T::greater(a[k], b[k]))
    }
}

macro_rules! operators {
    ($($name:ident: $bound:ident = $function:ident, $precision:ty $(, { $($more:tt)* })?;)*) => {$(
        #[doc = concat!("Calls `", stringify!($function), "`.")]
        #[derive(Clone, Copy, Debug, Default)]
        pub struct $name;
        describe!(op::$name);

        impl<T: $bound> RawOp<(T, T)> for $name {
            type Out = T;
            type Precision = $precision;
            const COMMUTES: bool = true;

            #[inline(always)]
            unsafe fn apply(&self, (a, b): (T, T)) -> T {
                T::$function(a, b)
            }

            $($($more)*)?
        }
    )*};
}
operators! {
    Sum: Arithmetic = plus, T::Precision<Self>, {
        const ATOMIC: Option<bool> = match T::ATOMIC {
            Some(class) => Some(!matches!(class, Class::Float)),
            None => None,
        };

        #[inline(always)]
        unsafe fn apply_atomically<const GLOBAL: bool>(&self, place: *mut T, value: T) {
            if let Some(class) = T::ATOMIC {
                // SAFETY: the caller gives a place that is alive, and `ATOMIC` says what the type's bits are.
                unsafe { arch::add_in_place::<GLOBAL>(place.cast(), (&raw const value).cast(), size_of::<T>(), class) }
            }
        }
    };
    Product: Arithmetic = times, T::Precision<Self>;
    Min: Ordered = lesser, Unchanged;
    Max: Ordered = greater, Unchanged;
    BitAnd: Bits = bitand, Unchanged;
    BitOr: Bits = bitor, Unchanged;
    BitXor: Bits = bitxor, Unchanged;
}

super::ops! {
    /// The sum of two counts, or the greatest if that is less.
    AddSaturating [] |_op, (a, b)| (usize, usize) => usize { a.saturating_add(b) }
}

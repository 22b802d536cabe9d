//! The types that can be items, captures and initial values.

use super::fields::ByField;
use super::precision::{Operator, Precision, Unchanged, Widened};
use crate::arch;
use crate::desc::Describe;
#[cfg(not(target_arch = "nvptx64"))]
use crate::desc::{Desc, TYPE};
use half::{bf16, f16};
use num_complex::Complex;

/// A plain value that means the same on the host and on a GPU.
///
/// Integers, `bool`, floats (`f16` and `bf16` too), and complex numbers, arrays, options and tuples
/// of device values have it. Derive it for structs and enums of your own.
///
/// # Safety
/// The type holds no reference, and its description names a type with the same layout.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be sent to a GPU",
    note = "items are numbers, `bool`, arrays and tuples of them, and types with `#[derive(DeviceValue)]`, whose fields can have a `no_std` crate's `Pod` types by their full paths"
)]
pub unsafe trait DeviceValue: Describe + Copy + Send + Sync + 'static {
    /// Whether zeroed memory holds a valid value.
    #[doc(hidden)]
    const ZEROABLE: bool;
    /// Whether any bits do. The host's answer is the one that is checked.
    #[doc(hidden)]
    const ANY_BITS: bool = false;
    /// The precision of a sum or a product of these. `S` is that operator.
    #[doc(hidden)]
    type Precision<S: Operator<f32>>: Precision<Self>;

    /// Replaces the floats that the two values have in one place, if either is NaN, by numbers that compare as sorts
    /// order those floats.
    #[doc(hidden)]
    #[inline(always)]
    fn replace_nans(_a: &mut Self, _b: &mut Self) {}

    /// Whether this is a number, a `bool` or a `char`.
    #[doc(hidden)]
    const IS_SCALAR: bool = false;

    /// The greater or the lesser of two scalars. Floats skip NaN.
    #[doc(hidden)]
    #[inline(always)]
    fn extreme(a: Self, b: Self, is_greater: bool) -> Self
    where
        Self: PartialOrd,
    {
        if (b > a) == is_greater { b } else { a }
    }

    /// `a < b`, except that every NaN is equal and greater than any number.
    #[doc(hidden)]
    #[inline(always)]
    fn ascends(mut a: Self, mut b: Self) -> bool
    where
        Self: PartialOrd,
    {
        Self::replace_nans(&mut a, &mut b);
        a < b
    }
}

/// Says, in an impl of [`DeviceValue`], that sums keep the type.
#[macro_export]
macro_rules! precision_unchanged {
    () => {
        type Precision<__S: $crate::op::Operator<::core::primitive::f32>> = $crate::op::Unchanged;
    };
}

/// A type that is not, and does not contain, a generic parameter of the code that names it.
///
/// A method call on a parameter goes to a trait. With the real type pasted in, it could go to an
/// inherent method instead. Ops that call methods therefore ask for this trait, which no
/// parameter has.
#[diagnostic::on_unimplemented(
    message = "this op uses the generic type `{Self}`",
    note = "declare its parameters and annotate its types: `op!(<T: Float> |v: T| -> T {{ .. }})`"
)]
pub trait Concrete {}

/// Closes a trait whose implementations unsafe code relies on. Other crates cannot name it.
pub trait Sealed {}

/// A float has its functions for the lesser and the greater of two in brackets.
macro_rules! scalars {
    ($($path:literal, $any_bits:literal, $precision:ty, $order:tt: $($name:ident)*;)*) => {$($(
        #[cfg(not(target_arch = "nvptx64"))]
        // SAFETY: the template names this type, and asserts its alignment.
        unsafe impl Describe for $name {
            const DESC: &'static Desc = list!(
                TYPE,
                text!($path, stringify!($name)),
                text!("size_of::<$T>() == $0 && align_of::<$T>() == $1"),
                number!(size_of::<Self>()),
                number!(align_of::<Self>()),
            );
        }
        // SAFETY: a number holds no reference.
        unsafe impl DeviceValue for $name {
            const ZEROABLE: bool = true;
            const ANY_BITS: bool = $any_bits;
            const IS_SCALAR: bool = true;
            type Precision<S: Operator<f32>> = $precision;
            scalars!(@$order);
        }
        impl Concrete for $name {}
        impl Sealed for $name {}
    )*)*};
    (@[]) => {};
    (@[$lesser:path, $greater:path]) => {
        #[inline(always)]
        fn extreme(a: Self, b: Self, is_greater: bool) -> Self {
            if is_greater { $greater(a, b) } else { $lesser(a, b) }
        }

        #[inline(always)]
        fn replace_nans(a: &mut Self, b: &mut Self) {
            if a.is_nan() | b.is_nan() {
                [*a, *b] = [Self::from(u8::from(a.is_nan())), Self::from(u8::from(b.is_nan()))];
            }
        }

        #[inline(always)]
        #[expect(clippy::neg_cmp_op_on_partial_ord, reason = "it holds if `b` is NaN")]
        fn ascends(a: Self, b: Self) -> bool {
            // For 16-bit floats, a comparison takes one instruction and `is_nan` more.
            !(a >= b) & a.eq(&a)
        }
    };
}
scalars! {
    "", false, Unchanged, []: bool char;
    "", true, Unchanged, []: u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize;
    "", true, Unchanged, [Self::min, Self::max]: f32 f64;
    "::half::", true, Widened<S>, [arch::lesser_f16, arch::greater_f16]: f16;
    "::half::", true, Widened<S>, [arch::lesser_bf16, arch::greater_bf16]: bf16;
}

macro_rules! wrappers {
    ($([$($extra:tt)*] $type:ty, $template:literal $(($argument:expr))?, $is_transparent:literal, $precision:ty, |$a:pat_param, $b:pat_param| $replace:expr;)*) => {$(
        #[cfg(not(target_arch = "nvptx64"))]
        // SAFETY: the template names this type, and asserts its size.
        unsafe impl<T: Describe, $($extra)*> Describe for $type {
            const DESC: &'static Desc = list!(
                TYPE,
                text!($template),
                text!("size_of::<$T>() == $1"),
                T::DESC,
                number!(size_of::<Self>()),
                $(number!($argument))?
            );
        }
        // SAFETY: the type holds nothing but device values.
        unsafe impl<T: DeviceValue, $($extra)*> DeviceValue for $type {
            const ZEROABLE: bool = $is_transparent && T::ZEROABLE;
            const ANY_BITS: bool = $is_transparent && T::ANY_BITS;
            type Precision<S: Operator<f32>> = $precision;

            #[inline(always)]
            fn replace_nans($a: &mut Self, $b: &mut Self) {
                $replace
            }
        }
        impl<T: Concrete, $($extra)*> Concrete for $type {}
    )*};
}
wrappers! {
    [] Complex<T>, "::num_complex::Complex<$0>", true, Unchanged, |_, _| ();
    [] Option<T>, "::core::option::Option<$0>", false, Unchanged, |a, b| if let (Some(a), Some(b)) = (a, b) { T::replace_nans(a, b) };
    [] core::num::Wrapping<T>, "::core::num::Wrapping<$0>", true, Unchanged, |a, b| T::replace_nans(&mut a.0, &mut b.0);
    [const N: usize] [T; N], "[$0; $2]" (N), true, ByField<S>, |a, b| a.iter_mut().zip(b).for_each(|(a, b)| T::replace_nans(a, b));
}

macro_rules! tuples {
    ($(($($name:ident $field:tt $type_at:literal $offset_at:literal),*))*) => {$(
        #[cfg(not(target_arch = "nvptx64"))]
        // SAFETY: the template names this type, and asserts its size and every offset.
        unsafe impl<$($name: Describe),*> Describe for ($($name,)*) {
            const DESC: &'static Desc = list!(
                TYPE,
                text!("(", $("$", $type_at, ", ",)* ")"),
                text!(
                    "size_of::<$T>() == $0"
                    $(, " && ::core::mem::offset_of!($T, ", $field, ") == $", $offset_at)*
                ),
                number!(size_of::<Self>())
                $(, $name::DESC, number!(core::mem::offset_of!(Self, $field)))*
            );
        }
        // SAFETY: the type holds nothing but device values.
        unsafe impl<$($name: DeviceValue),*> DeviceValue for ($($name,)*) {
            const ZEROABLE: bool = true $(&& $name::ZEROABLE)*;
            const ANY_BITS: bool = true $(&& $name::ANY_BITS)*;
            type Precision<S: Operator<f32>> = ByField<S>;

            #[inline(always)]
            fn replace_nans(_a: &mut Self, _b: &mut Self) {
                $($name::replace_nans(&mut _a.$field, &mut _b.$field);)*
            }
        }
        impl<$($name: Concrete),*> Concrete for ($($name,)*) {}
        impl<$($name),*> Sealed for ($($name,)*) {}
    )*};
}
tuples! {
    ()
    (A 0 1 2)
    (A 0 1 2, B 1 3 4)
    (A 0 1 2, B 1 3 4, C 2 5 6)
    (A 0 1 2, B 1 3 4, C 2 5 6, D 3 7 8)
    (A 0 1 2, B 1 3 4, C 2 5 6, D 3 7 8, E 4 9 10)
    (A 0 1 2, B 1 3 4, C 2 5 6, D 3 7 8, E 4 9 10, F 5 11 12)
    (A 0 1 2, B 1 3 4, C 2 5 6, D 3 7 8, E 4 9 10, F 5 11 12, G 6 13 14)
    (A 0 1 2, B 1 3 4, C 2 5 6, D 3 7 8, E 4 9 10, F 5 11 12, G 6 13 14, H 7 15 16)
}

#[cfg(not(target_arch = "nvptx64"))]
// SAFETY: the template names this type, which is one byte with fixed values.
unsafe impl Describe for core::cmp::Ordering {
    const DESC: &'static Desc = named!("::core::cmp::Ordering");
}
// SAFETY: an `Ordering` holds no reference, and zero is `Equal`.
unsafe impl DeviceValue for core::cmp::Ordering {
    const ZEROABLE: bool = true;
    crate::precision_unchanged!();
}
impl Concrete for core::cmp::Ordering {}

//! The types that can be items, captures and initial values.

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
    note = "items are numbers, `bool`, arrays and tuples of them, and types with `#[derive(DeviceValue)]`"
)]
pub unsafe trait DeviceValue: Describe + Copy + Send + Sync + 'static {
    /// Whether zeroed memory holds a valid value.
    #[doc(hidden)]
    const ZEROABLE: bool;
    /// Whether any bits do. The host's answer is the one that is checked.
    #[doc(hidden)]
    const ANY_BITS: bool = false;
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

macro_rules! scalars {
    ($($path:literal, $any_bits:literal: $($name:ident)*;)*) => {$($(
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
        }
        impl Concrete for $name {}
        impl Sealed for $name {}
    )*)*};
}
scalars! {
    "", false: bool char;
    "", true: u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64;
    "::half::", true: f16 bf16;
}

macro_rules! wrappers {
    ($([$($extra:tt)*] $type:ty, $template:literal $(($argument:expr))?, $is_transparent:literal;)*) => {$(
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
        // SAFETY: it holds nothing but device values.
        unsafe impl<T: DeviceValue, $($extra)*> DeviceValue for $type {
            const ZEROABLE: bool = $is_transparent && T::ZEROABLE;
            const ANY_BITS: bool = $is_transparent && T::ANY_BITS;
        }
        impl<T: Concrete, $($extra)*> Concrete for $type {}
    )*};
}
wrappers! {
    [] Complex<T>, "::num_complex::Complex<$0>", true;
    [] Option<T>, "::core::option::Option<$0>", false;
    [] core::num::Wrapping<T>, "::core::num::Wrapping<$0>", true;
    [const N: usize] [T; N], "[$0; $2]" (N), true;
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
        // SAFETY: it holds nothing but device values.
        unsafe impl<$($name: DeviceValue),*> DeviceValue for ($($name,)*) {
            const ZEROABLE: bool = true $(&& $name::ZEROABLE)*;
            const ANY_BITS: bool = true $(&& $name::ANY_BITS)*;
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
// SAFETY: it holds no reference, and zero is `Equal`.
unsafe impl DeviceValue for core::cmp::Ordering {
    const ZEROABLE: bool = true;
}
impl Concrete for core::cmp::Ordering {}

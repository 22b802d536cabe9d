//! The descriptions of constants whose values are part of a unit's text.

#![expect(missing_docs, reason = "only the macros name these items")]

use std::marker::PhantomData;
use warpiter_device::desc::{Desc, Describe};
use warpiter_device::half::{bf16, f16};
use warpiter_device::{DeviceValue, named, number};

/// # Safety
/// The type has at most 16 bytes, and no padding.
#[diagnostic::on_unimplemented(
    message = "device code cannot see a constant of type `{Self}` from outside",
    note = "it sees numbers, `bool` and `char`; put this constant in a `#[device] mod`"
)]
pub unsafe trait Scalar: DeviceValue {}

macro_rules! scalars {
    ($($type:ty)*) => {$(
        // SAFETY: the type is one number, with no padding.
        unsafe impl Scalar for $type {}
    )*};
}
scalars!(bool char u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f16 bf16 f32 f64);

pub const fn bits_of<T: Scalar>(value: T) -> u128 {
    let mut bits = 0u128;
    // SAFETY: a `Scalar` has at most 16 bytes and no padding, so every byte of `bits` stays set.
    unsafe { (&raw mut bits).cast::<T>().write(value) };
    bits
}

#[derive(Debug)]
pub struct Constant<T, const BITS: u128>(PhantomData<T>);

pub fn constant<T, const BITS: u128>(_: T) -> Constant<T, BITS> {
    Constant(PhantomData)
}

// SAFETY: the type is never sent to a device, and the template is the constant.
unsafe impl<T: Describe, const BITS: u128> Describe for Constant<T, BITS> {
    const DESC: &'static Desc = named!(
        "(const { unsafe { ::warpiter_device::user::glue::from_bits::<$0>($1) } })",
        T::DESC,
        number!(BITS)
    );
}

/// Constant generic arguments, by their type's name in capitals.
pub mod arguments {
    use super::*;

    macro_rules! arguments {
        ($($name:ident $type:ident)*) => {$(
            #[derive(Debug)]
            pub struct $name<const VALUE: $type>;
            // SAFETY: the type is never sent to a device, and the template spells the constant.
            unsafe impl<const VALUE: $type> Describe for $name<VALUE> {
                const DESC: &'static Desc = named!("{ unsafe { ::warpiter_device::user::glue::from_bits::<$0>($1) } }", <$type>::DESC, number!(bits_of(VALUE)));
            }
        )*};
    }
    arguments!(BOOL bool CHAR char U8 u8 U16 u16 U32 u32 U64 u64 USIZE usize I8 i8 I16 i16 I32 i32 I64 i64 ISIZE isize);
}

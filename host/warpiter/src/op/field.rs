//! The fields of a device value whose types are from a `no_std` crate.
//!
//! `Field::<T>::ZEROABLE` is the inherent constant if `T` is a device value, and otherwise that of [`PodField`].

#![expect(missing_docs, reason = "only the macros name these items")]

use warpiter_device::DeviceValue;

/// A kernel's parameter cannot be aligned to more.
const MOST_ALIGNMENT: usize = 16;

#[derive(Debug)]
pub struct Field<T>(T);

impl<T: DeviceValue> Field<T> {
    pub const ZEROABLE: bool = T::ZEROABLE;
    pub const ANY_BITS: bool = T::ANY_BITS;
}

pub trait PodField {
    const ZEROABLE: bool;
    const ANY_BITS: bool = true;
}

impl<T: bytemuck::Pod + Send + Sync> PodField for Field<T> {
    const ZEROABLE: bool = {
        assert!(
            align_of::<T>() <= MOST_ALIGNMENT,
            "a device value can be aligned to at most 16 bytes"
        );
        true
    };
}

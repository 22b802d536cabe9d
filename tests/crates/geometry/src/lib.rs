//! A crate that knows nothing of GPUs.

#![cfg_attr(not(feature = "std"), no_std)]

macro_rules! in_parts {
    ($length:expr) => {
        $length * units::PARTS
    };
}

pub mod shapes;

/// The square of the distance to the origin.
pub fn norm<T: num_traits::Num + Copy>([x, y]: [T; 2]) -> T {
    x * x + y * y
}

/// A name for a number, which a device value can have as a field.
pub type Length = u32;

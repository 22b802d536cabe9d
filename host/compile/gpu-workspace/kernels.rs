// The start of every crate of kernels.
#![no_std]
#![feature(abi_ptx, asm_experimental_arch)]
#![allow(warnings, arithmetic_overflow, unconditional_panic)]

extern crate std;

mod warpiter {
    pub use ::warpiter_device::prelude::{self, *};
    pub use ::warpiter_device::user::api as kernel;
    pub use ::warpiter_device::{half, num_complex, num_traits};
}

// These shadow the standard macros and drop their messages, so no `Debug` or `Display` is needed.
macro_rules! panic { ($($message:tt)*) => { ::core::panic!() }; }
macro_rules! unreachable { ($($message:tt)*) => { ::core::panic!() }; }
macro_rules! todo { ($($message:tt)*) => { ::core::panic!() }; }
macro_rules! unimplemented { ($($message:tt)*) => { ::core::panic!() }; }
macro_rules! assert { ($holds:expr $(, $($message:tt)*)?) => { if !$holds { ::core::panic!() } }; }
macro_rules! assert_eq { ($a:expr, $b:expr $(, $($message:tt)*)?) => { assert!($a == $b) }; }
macro_rules! assert_ne { ($a:expr, $b:expr $(, $($message:tt)*)?) => { assert!($a != $b) }; }
macro_rules! debug_assert { ($($all:tt)*) => { if cfg!(debug_assertions) { assert!($($all)*) } }; }
macro_rules! debug_assert_eq { ($($all:tt)*) => { if cfg!(debug_assertions) { assert_eq!($($all)*) } }; }
macro_rules! debug_assert_ne { ($($all:tt)*) => { if cfg!(debug_assertions) { assert_ne!($($all)*) } }; }

macro_rules! println {
    () => { println!("") };
    ($($line:tt)*) => { ::warpiter_device::runtime::print_line(::core::format_args!($($line)*)) };
}

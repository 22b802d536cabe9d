//! The half of warpiter that runs inside kernels.
//!
//! The same source is compiled for the host, where the CPU back end calls its iterators and operators, and for
//! `nvptx64-nvidia-cuda`. This crate knows nothing of the driver. Programs depend on the `warpiter` crate, not
//! on this one.

#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(asm_experimental_arch, stdarch_nvptx))]

// On the GPU this is the crate in `../std`: `core` and the float methods.
extern crate std;
// warpiter-compile builds this from its `gpu-workspace/spaces.rs`.
#[cfg(target_arch = "nvptx64")]
extern crate warpiter_spaces;

#[macro_use]
pub mod desc;

mod arch;
mod block;
pub mod cache;
pub mod dynamic;
pub mod failure;
pub mod group;
pub mod index;
pub mod iter;
pub mod kernel;
pub mod key;
pub mod memory;
pub mod op;
mod plumbing;
pub mod recursion;
mod shared;
mod thread;
mod tile;
pub mod tuning;
mod unroll;
pub mod user;
mod warp;

#[cfg(target_arch = "nvptx64")]
pub use arch::nvptx::runtime;
#[cfg(not(target_arch = "nvptx64"))]
pub use arch::{emulator, on_own_stack};
pub use plumbing::value::{Concrete, DeviceValue};
pub use {half, num_complex, num_traits};

#[cfg(test)]
#[path = "../std/math/mod.rs"]
mod math;

/// What `use warpiter::prelude::*` brings into device code.
pub mod prelude {
    pub use crate::DeviceValue;
    pub use crate::iter::Generator;
    pub use half::{bf16, f16};
    pub use num_complex::Complex;
    pub use num_traits::Float;
}

/// The traits that generic ops and lone `#[device]` functions can name without a path.
pub mod traits {
    pub use crate::DeviceValue;
    pub use crate::op::{Arithmetic, Bits};
    pub use crate::user::{AtomicValue, Sequence};
    pub use core::clone::Clone;
    pub use core::cmp::{Eq, Ord, PartialEq, PartialOrd};
    pub use core::convert::{From, Into, TryFrom, TryInto};
    pub use core::default::Default;
    pub use core::iter::{IntoIterator, Iterator};
    pub use core::marker::{Copy, Send, Sized, Sync};
    pub use core::ops::{
        Add, AddAssign, BitAnd, BitOr, BitXor, Div, DivAssign, Fn, FnMut, FnOnce, Mul, MulAssign,
        Neg, Not, Rem, RemAssign, Shl, Shr, Sub, SubAssign,
    };
    pub use num_traits::{AsPrimitive, Float, Num, One, PrimInt, Signed, Zero};
}

/// The path and text of each source file of this crate.
#[cfg(not(target_arch = "nvptx64"))]
pub static SOURCES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sources.rs"));

/// A hash of the crate's sources, in hexadecimal.
#[cfg(not(target_arch = "nvptx64"))]
pub const SOURCES_HASH: &str = env!("WARPITER_SOURCES_HASH");

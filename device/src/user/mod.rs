//! What users' own kernels are written with.
//!
//! All of it is safe. Indices are checked, and memory that threads share is read as fixed but arbitrary bits, so a race,
//! a missing barrier or a missing lane can only give wrong bits. The types that those can touch allow any bits.

mod atomic;
pub mod block;
mod entry;
mod nd;
mod sequence;
mod shared;
mod slot;
mod stage;
pub mod thread;
pub mod warp;

pub use atomic::{Atomic, AtomicValue};
pub use entry::{Called, Captures, UserKernel};
pub use nd::{NdSlice, NdTable};
pub use sequence::{Checked, Sequence};
pub use shared::{Carver, Shared};
pub use slot::Slot;
pub use stage::Stage;
pub use thread::Dim3;

/// The public names.
pub mod api {
    pub use super::{Atomic, Dim3, NdSlice, Sequence, Slot, Stage, block, thread, warp};
}

/// What the code that `#[kernel]` writes names on both sides.
pub mod glue {
    pub use super::Carver;
    pub use crate::op::{Captured, RawOp};

    /// The constant whose bytes are the first of these.
    ///
    /// # Safety
    /// `bits` are those of a valid `T`.
    pub const unsafe fn from_bits<T: Copy>(bits: u128) -> T {
        // SAFETY: the caller guarantees that the bits are those of a `T`, which has at most 16 bytes.
        unsafe { (&raw const bits).cast::<T>().read() }
    }
}

/// Refuses, when the host's code is built, a type that not all bits are valid for.
#[inline(always)]
fn require_any_bits<T: crate::plumbing::value::DeviceValue>() {
    const {
        assert!(
            cfg!(target_arch = "nvptx64") || T::ANY_BITS,
            "shared memory and shuffles take only numbers, and arrays, tuples and structs of numbers"
        )
    }
}

/// Lets the macros find the module that this is in, as they do a `#[device] mod`.
macro_rules! device_module {
    ($name:ident) => {
        #[doc(hidden)]
        #[derive(Clone, Copy, Debug)]
        pub struct __Module;
        #[doc(hidden)]
        #[expect(non_upper_case_globals, reason = "the macros look for this name")]
        pub const __probe: __Module = __Module;

        #[cfg(not(target_arch = "nvptx64"))]
        // SAFETY: the type is never sent to a device, and the template names its module.
        unsafe impl $crate::desc::Describe for __Module {
            const DESC: &'static $crate::desc::Desc =
                named!(concat!("::warpiter_device::user::", stringify!($name)));
        }
    };
}
use device_module;

//! The instructions that differ between a GPU and the host. Nothing else in the crate does.

#[cfg(target_arch = "nvptx64")]
pub(crate) mod nvptx;
#[cfg(target_arch = "nvptx64")]
pub(crate) use nvptx::*;

#[cfg(not(target_arch = "nvptx64"))]
mod coroutine;
#[cfg(not(target_arch = "nvptx64"))]
pub mod emulator;
#[cfg(not(target_arch = "nvptx64"))]
mod host;
#[cfg(not(target_arch = "nvptx64"))]
pub use host::on_own_stack;
#[cfg(not(target_arch = "nvptx64"))]
pub(crate) use host::*;

/// The widest access that a thread can make, in bytes.
pub const VECTOR: usize = 16;

/// The widest word that divides `bytes`.
pub const fn word(bytes: usize) -> usize {
    1 << (bytes | VECTOR).trailing_zeros()
}

/// A GPU's registers that have an x, a y and a z.
#[derive(Clone, Copy)]
pub(crate) enum Register {
    Thread,
    Block,
    BlockSize,
    GridSize,
}

/// What an atomic does to a number, if the hardware can.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Change {
    Swap,
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
}

/// What the hardware takes a number's bits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Unsigned,
    Signed,
    Float,
}

impl crate::failure::Fault {
    /// Fails the job unless `holds`. On the CPU it unwinds, and in a kernel it returns.
    #[inline(always)]
    pub fn unless(self, holds: bool) {
        if !holds {
            raise(self, [0; 2]);
        }
    }
}

//! The instructions that differ between a GPU and the host. Nothing else in the crate does.

#[cfg(target_arch = "nvptx64")]
pub(crate) mod nvptx;
#[cfg(target_arch = "nvptx64")]
pub(crate) use nvptx::*;

#[cfg(feature = "emulator")]
pub mod emulator;
#[cfg(not(target_arch = "nvptx64"))]
mod host;
#[cfg(not(target_arch = "nvptx64"))]
pub(crate) use host::*;

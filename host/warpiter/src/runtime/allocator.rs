//! Memory that users supply.

use std::ffi::c_void;
use std::fmt::Debug;
use std::ptr::NonNull;
use std::sync::Arc;

/// Supplies a stream's buffers and scratch: see [`Stream::with_device_allocator`](crate::Stream::with_device_allocator).
///
/// On a GPU the GPU's context is current during each call, and `stream` is a `CUstream`. On the CPU, `stream`
/// is null and the memory is the host's. Sizes are multiples of 16, and never 0.
///
/// # Safety
/// Memory that the allocator gives has the size that was asked for, can be used by work that is put on `stream`
/// from then on, and is given to no one else until the work that is ahead of its `free` has ended.
pub unsafe trait DeviceAllocator: Debug + Send + Sync {
    /// Memory that is aligned to 16 bytes, or `None` if there is not enough.
    fn allocate(&self, bytes: usize, stream: *mut c_void) -> Option<NonNull<u8>>;

    /// Takes memory back. Work that is now on `stream` may still be using it.
    ///
    /// # Safety
    /// `memory` came from [`allocate`](Self::allocate) with this size, and no other work uses it.
    unsafe fn free(&self, memory: NonNull<u8>, bytes: usize, stream: *mut c_void);
}

/// Supplies a stream's pinned buffers and staging: see [`Stream::with_host_allocator`](crate::Stream::with_host_allocator).
///
/// On a GPU the GPU's context is current during each call. Sizes are multiples of 16, and never 0.
///
/// # Safety
/// Memory that the allocator gives has the size that was asked for, is given to no one else until it is freed,
/// and can be used at the same address by the host and by the stream's device, as that of `cuMemHostAlloc` can.
pub unsafe trait HostAllocator: Debug + Send + Sync {
    /// Memory that is aligned to 16 bytes, or `None` if there is not enough.
    fn allocate(&self, bytes: usize) -> Option<NonNull<u8>>;

    /// Takes memory back.
    ///
    /// # Safety
    /// `memory` came from [`allocate`](Self::allocate) with this size, and nothing uses it any more.
    unsafe fn free(&self, memory: NonNull<u8>, bytes: usize);
}

/// The allocators that a stream was given.
#[derive(Clone, Debug, Default)]
pub(crate) struct Allocators {
    pub(crate) device: Option<Arc<dyn DeviceAllocator>>,
    pub(crate) host: Option<Arc<dyn HostAllocator>>,
}

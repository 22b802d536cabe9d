//! The block's shared memory, whose size the launch sets.

/// The start of shared memory, which is aligned to 16 bytes.
#[inline(always)]
pub(crate) fn dynamic<T>() -> *mut T {
    crate::arch::shared_memory().cast()
}

//! The host's versions of the instructions for users' kernels. The emulator has those about threads.

use crate::arch::{Change, Class};
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

pub(crate) fn begin_user_kernel() {}

pub(crate) fn own_shared_memory() -> *mut u8 {
    super::shared_memory()
}

pub(crate) fn fence() {
    core::sync::atomic::fence(SeqCst);
}

#[inline(always)]
pub(crate) unsafe fn load_anywhere(from: *const u8, to: *mut u8, bytes: usize, word: usize) {
    // SAFETY: the caller guarantees that `from` has `bytes` readable bytes, aligned to `word`.
    unsafe { super::load::<crate::cache::All>(from, to, bytes, word) }
}

#[inline(always)]
pub(crate) unsafe fn store_anywhere(from: *const u8, to: *mut u8, bytes: usize, word: usize) {
    // SAFETY: the caller guarantees that `to` has `bytes` writable bytes, aligned to `word`.
    unsafe { super::store::<crate::cache::WriteBack>(from, to, bytes, word) }
}

/// Evaluates `$body` with `$name` as the atomic of this size, and widens the result.
macro_rules! sized {
    ($place:ident, $bytes:ident, |$name:ident| $body:expr) => {
        sized!($place, $bytes, $name, $body, 1 AtomicU8, 2 AtomicU16, 4 AtomicU32, _ AtomicU64)
    };
    ($place:ident, $bytes:ident, $name:ident, $body:expr, $($size:tt $type:ident),*) => {
        match $bytes {
            $($size => {
                // SAFETY: the caller guarantees that the place is aligned and alive, and that only atomics use
                // it meanwhile.
                let $name = unsafe { $type::from_ptr($place.cast()) };
                $body
            })*
        }
    };
}

#[inline(always)]
pub(crate) unsafe fn atomic_load(place: *mut u8, bytes: usize) -> u64 {
    sized!(place, bytes, |atomic| atomic.load(Relaxed) as _)
}

#[inline(always)]
pub(crate) unsafe fn atomic_store(place: *mut u8, bytes: usize, bits: u64) {
    sized!(place, bytes, |atomic| atomic.store(bits as _, Relaxed))
}

#[inline(always)]
pub(crate) unsafe fn compare_swap(place: *mut u8, bytes: usize, [old, new]: [u64; 2]) -> u64 {
    sized!(place, bytes, |atomic| match atomic
        .compare_exchange(old as _, new as _, Relaxed, Relaxed)
    {
        Ok(found) | Err(found) => found as _,
    })
}

#[inline(always)]
pub(crate) unsafe fn try_change(
    place: *mut u8,
    bytes: usize,
    (change, class): (Change, Class),
    bits: u64,
) -> Option<u64> {
    let is_sum = change == Change::Add && class != Class::Float;
    is_sum.then(|| sized!(place, bytes, |atomic| atomic.fetch_add(bits as _, Relaxed) as _))
}

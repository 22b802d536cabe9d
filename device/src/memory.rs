//! Loads and stores of whole values, by the widest words that their alignment allows.

use crate::arch;
use crate::cache::{CacheModifier, StoreModifier, WriteBack};
use core::mem::MaybeUninit;

pub use arch::{VECTOR, word};

/// The word by which a `T` moves: one that divides its size if `WIDE`, else its alignment.
const fn word_of<T, const WIDE: bool>() -> usize {
    word(if WIDE { size_of::<T>() } else { align_of::<T>() })
}

/// Reads a value from global memory.
///
/// # Safety
/// `from` points to a valid `T`. If `WIDE`, it is aligned to `word(size_of::<T>())`.
#[inline(always)]
pub(crate) unsafe fn load<T, M: CacheModifier, const WIDE: bool>(from: *const T) -> T {
    let mut value = MaybeUninit::<T>::uninit();
    // SAFETY: the caller guarantees that `from` has a valid `T`, and all of `value` is filled from it.
    unsafe {
        let word = const { word_of::<T, WIDE>() };
        arch::load::<M>(from.cast(), value.as_mut_ptr().cast(), size_of::<T>(), word);
        value.assume_init()
    }
}

/// Writes a value to global memory.
///
/// # Safety
/// `to` is valid for writing a `T`. If `WIDE`, it is aligned to `word(size_of::<T>())`.
#[inline(always)]
pub(crate) unsafe fn store<T: Copy, const WIDE: bool>(to: *mut T, value: T) {
    // SAFETY: the caller guarantees that `to` is valid for a `T`, and aligned to a whole word if `WIDE`.
    unsafe { store_as::<T, WriteBack, WIDE>(to, value) }
}

/// As [`store`], with a cache policy.
#[inline(always)]
pub(crate) unsafe fn store_as<T: Copy, M: StoreModifier, const WIDE: bool>(to: *mut T, value: T) {
    let word = const { word_of::<T, WIDE>() };
    // SAFETY: the caller guarantees that `to` is valid for a `T`, and aligned to a whole word if `WIDE`.
    unsafe { arch::store::<M>((&raw const value).cast(), to.cast(), size_of::<T>(), word) }
}

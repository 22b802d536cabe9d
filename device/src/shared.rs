//! The block's shared memory, whose size the launch sets.

use crate::arch;
use crate::memory::word;
use core::mem::MaybeUninit;

/// The start of shared memory, which is aligned to 16 bytes.
#[inline(always)]
pub(crate) fn dynamic<T>() -> *mut T {
    arch::shared_memory().cast()
}

/// The address of a byte of shared memory, in the numbering that instructions use. The start's is
/// a multiple of 128.
#[inline(always)]
pub(crate) fn address(offset: u32) -> u32 {
    arch::shared_start() + offset
}

/// Reads a value by words of its alignment. `place` gives the address of the word at each offset in it.
///
/// # Safety
/// The words are aligned and inside shared memory, and together are a valid `T`.
#[inline(always)]
pub(crate) unsafe fn load_from<T>(place: impl Fn(u32) -> u32) -> T {
    // SAFETY: the caller guarantees that the words are aligned, are inside shared memory, and make a valid `T`.
    unsafe { load_words(const { word(align_of::<T>()) }, place) }
}

/// Loads a value by words of this size, which divides the value's.
#[inline(always)]
pub(crate) unsafe fn load_words<T>(word: usize, place: impl Fn(u32) -> u32) -> T {
    let mut value = MaybeUninit::<T>::uninit();
    let mut at = 0;
    // SAFETY: the caller guarantees aligned words inside shared memory, and they fill all of `value`.
    unsafe {
        while at < size_of::<T>() {
            arch::load_shared(place(at as u32), value.as_mut_ptr().cast::<u8>().add(at), word);
            at += word;
        }
        value.assume_init()
    }
}

/// Reads the value at an address.
///
/// # Safety
/// A valid, aligned `T` is there.
#[inline(always)]
pub(crate) unsafe fn load<T>(address: u32) -> T {
    // SAFETY: the caller guarantees that a valid, aligned `T` is at this address.
    unsafe {
        load_from(
            #[inline(always)]
            |at| address + at,
        )
    }
}

/// Takes one of the items at the `heads` of two runs, and moves that run's address and head to its next item.
///
/// # Safety
/// A valid `T` is after each address, aligned as for [`store`].
#[inline(always)]
pub(crate) unsafe fn take_head<T>(
    takes_second: bool,
    addresses: &mut [u32; 2],
    heads: &mut [T; 2],
) -> T {
    let (word, mut at, mut taken) = (const { word(size_of::<T>()) }, 0, MaybeUninit::<T>::uninit());
    // SAFETY: the caller guarantees a valid `T` after each address, and its words fill the item that is taken
    // and the new head.
    unsafe {
        while at < size_of::<T>() {
            let (heads, next) = (heads.as_mut_ptr(), (size_of::<T>() + at) as u32);
            let words = [heads.cast::<u8>().add(at), heads.add(1).cast::<u8>().add(at)];
            arch::take_head(
                takes_second,
                [addresses[0] + next, addresses[1] + next],
                words,
                taken.as_mut_ptr().cast::<u8>().add(at),
                word,
            );
            at += word;
        }
        *addresses = arch::add_to_one(takes_second, *addresses, size_of::<T>() as u32);
        taken.assume_init()
    }
}

/// Writes a value by the widest words that divide it. `place` is as for [`load_from`].
///
/// # Safety
/// The words are aligned and inside shared memory.
#[inline(always)]
pub(crate) unsafe fn store_to<T: Copy>(place: impl Fn(u32) -> u32, value: T) {
    let (word, mut at) = (const { word(size_of::<T>()) }, 0);
    while at < size_of::<T>() {
        // SAFETY: the caller guarantees aligned places inside shared memory, and each word is read from inside
        // `value`.
        unsafe {
            arch::store_shared((&raw const value).cast::<u8>().add(at), place(at as u32), word)
        };
        at += word;
    }
}

/// Writes a value at an address.
///
/// # Safety
/// The widest word that divides the size divides the address, and the value ends inside shared memory.
#[inline(always)]
pub(crate) unsafe fn store<T: Copy>(address: u32, value: T) {
    // SAFETY: the caller guarantees that the address is aligned and that the value ends inside shared memory.
    unsafe {
        store_to(
            #[inline(always)]
            |at| address + at,
            value,
        )
    }
}

//! Slots on the host, where a race between plain copies would be undefined.
//!
//! A number of one word is an atomic. Any other item can have padding, and so is copied under a lock.

use super::user::{atomic_load, atomic_store};
use std::sync::Mutex;

/// Each lock has a cache line to itself.
#[repr(align(64))]
struct Lock(Mutex<()>);

/// Items that start in one page share a lock, so a thread that goes through an array seldom meets another.
fn locked(place: *const u8, copy: impl FnOnce()) {
    static LOCKS: [Lock; 509] = [const { Lock(Mutex::new(())) }; 509];
    let _held = LOCKS[place.addr() / 4096 % LOCKS.len()].0.lock();
    copy();
}

#[inline(always)]
pub(crate) unsafe fn load_slot<T>(from: *mut T, to: *mut T, _word: usize, is_number: bool) {
    // SAFETY: the caller gives a live slot and a place of its own, and every access to the slot is of this kind.
    unsafe {
        if is_number && size_of::<T>() <= 8 {
            let bytes = atomic_load(from.cast(), size_of::<T>()).to_le_bytes();
            bytes.as_ptr().copy_to_nonoverlapping(to.cast(), size_of::<T>());
        } else {
            locked(from.cast(), || from.copy_to_nonoverlapping(to, 1));
        }
    }
}

#[inline(always)]
pub(crate) unsafe fn store_slot<T>(from: *const T, to: *mut T, _word: usize, is_number: bool) {
    // SAFETY: the caller gives a live slot and a place of its own, and every access to the slot is of this kind.
    unsafe {
        if is_number && size_of::<T>() <= 8 {
            let mut bytes = [0; 8];
            from.cast::<u8>().copy_to_nonoverlapping(bytes.as_mut_ptr(), size_of::<T>());
            atomic_store(to.cast(), size_of::<T>(), u64::from_le_bytes(bytes));
        } else {
            locked(to.cast(), || from.copy_to_nonoverlapping(to, 1));
        }
    }
}

#[inline(always)]
pub(crate) unsafe fn store_racing<T>(slots: *mut T, index: usize, item: T, is_number: bool) {
    // SAFETY: the caller gives a live slot, and every access to it is of this kind.
    unsafe { store_slot(&raw const item, slots.add(index), 0, is_number) }
}

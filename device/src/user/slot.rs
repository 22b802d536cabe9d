//! A value that all threads can write.

use super::{Atomic, AtomicValue};
use crate::arch;
use crate::memory::word;
use crate::plumbing::value::DeviceValue;
use core::cell::UnsafeCell;
use core::mem::MaybeUninit;

/// An item that any thread can read and write, much as a [`Cell`](core::cell::Cell) is.
///
/// A thread sees another's write after a barrier that both have passed. If they race, each word that is read is old
/// or new. So `T` is one word, or is made of numbers.
#[derive(Debug)]
#[repr(transparent)]
pub struct Slot<T>(UnsafeCell<T>);
describe!(cell user::Slot<T>);

impl<T: crate::plumbing::value::Concrete> crate::plumbing::value::Concrete for Slot<T> {}

impl<T: DeviceValue> Slot<T> {
    #[inline(always)]
    pub(super) fn require_no_tearing() {
        const {
            let is_word = size_of::<T>() == align_of::<T>() && size_of::<T>() <= 8;
            assert!(
                cfg!(target_arch = "nvptx64") || T::ANY_BITS || is_word,
                "a race could leave half of this type written: write numbers, or arrays, tuples and structs of numbers"
            )
        }
    }

    /// Reads the item.
    #[inline(always)]
    pub fn get(&self) -> T {
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: any mixture of words that were written is a `T`.
        unsafe {
            arch::load_slot(
                self.0.get(),
                value.as_mut_ptr(),
                const { word(align_of::<T>()) },
                T::IS_SCALAR,
            );
            value.assume_init()
        }
    }

    /// Writes the item.
    #[inline(always)]
    pub fn set(&self, value: T) {
        Self::require_no_tearing();
        // SAFETY: the item is in a cell, to which there are no references.
        unsafe {
            arch::store_slot(
                &raw const value,
                self.0.get(),
                const { word(align_of::<T>()) },
                T::IS_SCALAR,
            )
        }
    }

    /// Views the slot as an atomic, for changes that other threads may be making too.
    #[inline(always)]
    pub fn atomic(&self) -> &Atomic<T>
    where
        T: AtomicValue,
    {
        // SAFETY: `Slot` and `Atomic` are transparent wrappers of one cell, and on the CPU a slot of such a type is read
        // and written atomically too.
        unsafe { &*core::ptr::from_ref(self).cast() }
    }
}

//! An iterator as a kernel's code sees it.

use crate::arch;
use crate::iter::{Footprint, Raw, RawInput, RawOutput};
use crate::memory::word;
use crate::op::{Captured, Value};
use crate::plumbing::value::DeviceValue;
use core::mem::MaybeUninit;

/// Items that can be read in any order: a slice, or what a kernel gets for an iterator.
///
/// # Safety
/// The raw input has `len` items for as long as the sequence lives.
pub unsafe trait Sequence: Copy {
    /// What the sequence holds.
    type Item: DeviceValue;
    #[doc(hidden)]
    type Raw: RawInput<Item = Self::Item>;

    #[doc(hidden)]
    fn raw(self) -> Self::Raw;

    /// The number of items.
    fn len(self) -> usize;

    /// Whether there are none.
    #[inline(always)]
    fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// Computes the item with this index, if there is one.
    #[inline(always)]
    fn item(self, index: usize) -> Option<Self::Item> {
        // SAFETY: the index is in range.
        if index < self.len() { Some(unsafe { self.raw().get(index) }) } else { None }
    }
}

/// A raw input, and the most items that it can have.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Checked<I> {
    base: I,
    most: usize,
}
describe!(user::Checked<I> as "<$0>");

impl<I> Checked<I> {
    /// # Safety
    /// The input is valid for that many items whenever the result is held.
    pub unsafe fn new(input: I, most: usize) -> Self {
        Self { base: input, most }
    }
}

impl<I: Raw> Captured for Checked<I> {
    type Held<'a>
        = Value<&'a Self>
    where
        I: 'a;
    const USES_TABLE: bool = I::FOOTPRINT.has_views;

    #[inline(always)]
    unsafe fn hold(&self) -> Value<&Self> {
        Value(self)
    }
}

// SAFETY: `Checked::new` requires a valid input, and a kernel reaches the sequence only while it is held.
unsafe impl<I: RawInput<Item: DeviceValue>> Sequence for &Checked<I> {
    type Item = I::Item;
    type Raw = I;

    #[inline(always)]
    fn raw(self) -> I {
        self.base
    }

    #[inline(always)]
    fn len(self) -> usize {
        // SAFETY: `Checked::new` requires an input that is valid for `most` items while it is held.
        unsafe { self.base.len_within(self.most) }
    }
}

// SAFETY: the raw input is the slice itself.
unsafe impl<T: DeviceValue> Sequence for &[T] {
    type Item = T;
    type Raw = Anywhere<T>;

    #[inline(always)]
    fn raw(self) -> Anywhere<T> {
        Anywhere(self.as_ptr().cast_mut())
    }

    #[inline(always)]
    fn len(self) -> usize {
        <[T]>::len(self)
    }
}

/// An array in global, shared or local memory.
#[derive(Clone, Copy, Debug)]
pub struct Anywhere<T>(pub(super) *mut T);

impl<T: Copy> Anywhere<T> {
    #[inline(always)]
    unsafe fn read<U>(self, index: usize, word: usize) -> U {
        let mut value = MaybeUninit::<U>::uninit();
        // SAFETY: the caller keeps the items inside the slice, and gives a `word` that they are aligned to.
        unsafe {
            arch::load_anywhere(
                self.0.add(index).cast(),
                value.as_mut_ptr().cast(),
                size_of::<U>(),
                word,
            );
            value.assume_init()
        }
    }

    #[inline(always)]
    unsafe fn write<U>(self, index: usize, word: usize, value: U) {
        // SAFETY: the caller keeps `index` inside the slice, whose cells any thread may write.
        unsafe {
            arch::store_anywhere(
                (&raw const value).cast(),
                self.0.add(index).cast(),
                size_of::<U>(),
                word,
            )
        }
    }
}

impl<T: Copy> Raw for Anywhere<T> {
    const FOOTPRINT: Footprint = Footprint::array::<T>();

    #[inline(always)]
    fn is_aligned(&self, index: usize, run: usize) -> bool {
        crate::iter::Contiguous::<T>::new(self.0).is_aligned(index, run)
    }
}

impl<T: Copy> RawInput for Anywhere<T> {
    type Item = T;
    type Fetched = T;

    #[inline(always)]
    unsafe fn fetch(&self, index: usize) -> T {
        // SAFETY: the caller keeps `index` inside the slice, whose items are aligned to their type.
        unsafe { self.read(index, const { word(align_of::<T>()) }) }
    }

    #[inline(always)]
    unsafe fn fetch_vector<const N: usize>(&self, index: usize) -> [T; N] {
        // SAFETY: the caller keeps the `N` items inside the slice, and has checked `is_aligned`.
        unsafe { self.read(index, const { word(N * size_of::<T>()) }) }
    }

    #[inline(always)]
    unsafe fn finish(&self, item: T) -> T {
        item
    }
}

impl<T: Copy> RawOutput for Anywhere<T> {
    type Item = T;

    #[inline(always)]
    unsafe fn put(&self, index: usize, item: T) {
        // SAFETY: the caller keeps `index` inside the slice, whose items are aligned to their type.
        unsafe { self.write(index, const { word(align_of::<T>()) }, item) }
    }

    #[inline(always)]
    unsafe fn put_vector<const N: usize>(&self, index: usize, items: [T; N]) {
        // SAFETY: the caller keeps the `N` items inside the slice, and has checked `is_aligned`.
        unsafe { self.write(index, const { word(N * size_of::<T>()) }, items) }
    }
}

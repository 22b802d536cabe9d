//! The part of a sequence that its segments cover, as a sequence of its own.

use crate::iter::{Footprint, Raw, RawInput, RawOutput, RawUpdate};

/// An input or an output from the index `first` on. The caller keeps within its length.
#[derive(Clone, Copy, Debug)]
pub struct Shifted<S> {
    pub(super) whole: S,
    pub(super) first: usize,
}

impl<S: Raw> Raw for Shifted<S> {
    const FOOTPRINT: Footprint = Footprint { is_bounded: false, ..S::FOOTPRINT };

    #[inline(always)]
    fn is_aligned(&self, index: usize, width: usize) -> bool {
        self.whole.is_aligned(index.wrapping_add(self.first), width)
    }

    #[inline(always)]
    fn prefetch(&self, index: usize, count: usize) {
        self.whole.prefetch(index.wrapping_add(self.first), count);
    }
}

impl<I: RawInput> RawInput for Shifted<I> {
    type Item = I::Item;
    type Fetched = I::Fetched;
    const IS_ARRAY: bool = I::IS_ARRAY;
    const IS_PLAIN: bool = I::IS_PLAIN;

    #[inline(always)]
    fn is_array(&self) -> bool {
        self.whole.is_array()
    }

    #[inline(always)]
    fn array_at(&self, index: usize) -> *const u8 {
        self.whole.array_at(index.wrapping_add(self.first))
    }

    #[inline(always)]
    unsafe fn fetch(&self, index: usize) -> I::Fetched {
        // SAFETY: `Heads::covered` checked that the range from `first` is inside the input.
        unsafe { self.whole.fetch(index.wrapping_add(self.first)) }
    }

    #[inline(always)]
    unsafe fn fetch_vector<const N: usize>(&self, index: usize) -> [I::Fetched; N] {
        // SAFETY: `first + index` is inside the whole, and `is_aligned` asked about that same index.
        unsafe { self.whole.fetch_vector(index.wrapping_add(self.first)) }
    }

    #[inline(always)]
    unsafe fn finish(&self, fetched: I::Fetched) -> I::Item {
        // SAFETY: the caller keeps the input's memory alive.
        unsafe { self.whole.finish(fetched) }
    }
}

impl<O: RawOutput> RawOutput for Shifted<O> {
    type Item = O::Item;

    #[inline(always)]
    unsafe fn put(&self, index: usize, item: O::Item) {
        // SAFETY: `Heads::covered` checked that the range from `first` is inside the output.
        unsafe { self.whole.put(index.wrapping_add(self.first), item) }
    }

    #[inline(always)]
    unsafe fn put_vector<const N: usize>(&self, index: usize, items: [O::Item; N]) {
        // SAFETY: `first + index` is inside the whole, and `is_aligned` asked about that same index.
        unsafe { self.whole.put_vector(index.wrapping_add(self.first), items) }
    }
}

impl<O: RawUpdate> RawUpdate for Shifted<O> {
    type Current = Shifted<O::Current>;
    type Columns = O::Columns;

    #[inline(always)]
    fn current(&self) -> Self::Current {
        Shifted { whole: self.whole.current(), first: self.first }
    }

    fn columns(array: &mut dyn FnMut(usize) -> *mut u8) -> O::Columns {
        O::columns(array)
    }
}

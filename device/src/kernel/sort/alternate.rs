//! A sort's second copy of its items.

use crate::cache;
use crate::iter::{Columns, Contiguous, ContiguousOut, Footprint, Raw, RawInput, RawOutput};

/// Whole items side by side, which makes for longer vectors, unless that would take more memory than columns.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Alternate<C> {
    /// The start of the first column, aligned to 16 bytes. The others follow it.
    pub first: *mut u8,
    /// The columns.
    pub columns: C,
}

impl<C: Columns> Alternate<C> {
    /// Whether items have padding that columns do not.
    pub(super) const IS_SPLIT: bool = C::FOOTPRINT.bytes < size_of::<C::Item>();

    #[inline(always)]
    fn whole(&self) -> Contiguous<C::Item, cache::All> {
        Contiguous::new(self.first.cast())
    }
}

impl<C: Columns> Raw for Alternate<C> {
    const FOOTPRINT: Footprint =
        if Self::IS_SPLIT { C::FOOTPRINT } else { Footprint::array::<C::Item>() };

    #[inline(always)]
    fn is_aligned(&self, index: usize, width: usize) -> bool {
        index.is_multiple_of(width)
    }

    #[inline(always)]
    fn prefetch(&self, index: usize, count: usize) {
        if Self::IS_SPLIT {
            self.columns.current().prefetch(index, count)
        } else {
            self.whole().prefetch(index, count)
        }
    }
}

impl<C: Columns> RawInput for Alternate<C> {
    type Item = C::Item;
    type Fetched = C::Item;

    #[inline(always)]
    unsafe fn fetch(&self, index: usize) -> C::Item {
        // SAFETY: `index` is below the sort's length, and any one item is an aligned vector.
        unsafe { self.fetch_vector::<1>(index)[0] }
    }

    #[inline(always)]
    unsafe fn fetch_vector<const N: usize>(&self, index: usize) -> [C::Item; N] {
        let columns = self.columns.current();
        // SAFETY: the plan gave each column as many items as the sort has, and `is_aligned` asked about the
        // columns.
        unsafe {
            if const { Self::IS_SPLIT } {
                columns.finish_all(columns.fetch_vector(index))
            } else {
                self.whole().fetch_vector(index)
            }
        }
    }

    #[inline(always)]
    unsafe fn finish(&self, item: C::Item) -> C::Item {
        item
    }
}

impl<C: Columns> RawOutput for Alternate<C> {
    type Item = C::Item;

    #[inline(always)]
    unsafe fn put(&self, index: usize, item: C::Item) {
        // SAFETY: `index` is below the sort's length, and any one item is an aligned vector.
        unsafe { self.put_vector(index, [item]) }
    }

    #[inline(always)]
    unsafe fn put_streaming(&self, index: usize, item: C::Item) {
        let whole = ContiguousOut::<C::Item, cache::Streaming>::new(self.first.cast());
        // SAFETY: `index` is below the sort's length, and any one item is an aligned vector.
        unsafe {
            if const { Self::IS_SPLIT } {
                self.columns.put_streaming(index, item)
            } else {
                whole.put_vector(index, [item])
            }
        }
    }

    #[inline(always)]
    unsafe fn put_vector<const N: usize>(&self, index: usize, items: [C::Item; N]) {
        let whole = ContiguousOut::<C::Item>::new(self.first.cast());
        // SAFETY: the plan gave each column as many items as the sort has, and `is_aligned` asked about the
        // columns.
        unsafe {
            if const { Self::IS_SPLIT } {
                self.columns.put_vector(index, items)
            } else {
                whole.put_vector(index, items)
            }
        }
    }
}

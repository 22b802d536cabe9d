//! Items of a strided view, in C order.

use super::{Footprint, Raw, RawInput, RawOutput};
use crate::cache;
use crate::index::Indexer;
use crate::memory::{load, store};

/// A view to read or write.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Strided<T> {
    /// The item whose coordinates are all zero.
    pub origin: *mut T,
    /// The view's axes, with strides in items.
    pub indexer: Indexer<1>,
}
describe!(iter::Strided<T> as "<$0>");

impl<T: Copy> Raw for Strided<T> {
    const FOOTPRINT: Footprint = Footprint { widest: 0, bytes: size_of::<T>() };
}

impl<T: Copy> RawInput for Strided<T> {
    type Item = T;
    type Fetched = T;

    #[inline(always)]
    unsafe fn fetch(&self, index: usize) -> T {
        let [offset] = self.indexer.offsets(index);
        // SAFETY: the caller vouches for the index, and the view for every offset in its shape.
        unsafe { load::<T, cache::All, false>(self.origin.offset(offset)) }
    }

    #[inline(always)]
    unsafe fn finish(&self, item: T) -> T {
        item
    }
}

impl<T: Copy> RawOutput for Strided<T> {
    type Item = T;
    type Current = Self;

    fn current(&self) -> Self {
        *self
    }

    #[inline(always)]
    unsafe fn put(&self, index: usize, item: T) {
        let [offset] = self.indexer.offsets(index);
        // SAFETY: the caller vouches for the index, and the view for every offset in its shape.
        unsafe { store::<T, false>(self.origin.offset(offset), item) }
    }
}

//! Sequences whose length is on the device.

use super::{Contiguous, Footprint, Index, Raw, RawInput};

/// The input's items, up to the number in the array's first slot.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Bounded<I> {
    /// The input.
    pub base: I,
    /// The array whose first slot has the count.
    pub count: Contiguous<usize>,
}
describe!(iter::Bounded<I> as "<$0>");

impl<I: Raw> Raw for Bounded<I> {
    const FOOTPRINT: Footprint = Footprint { is_bounded: true, ..I::FOOTPRINT.by_index() };

    #[inline(always)]
    fn is_aligned(&self, index: usize, width: usize) -> bool {
        self.base.is_aligned(index, width)
    }

    #[inline(always)]
    unsafe fn limit(&self) -> usize {
        // SAFETY: the count is part of the memory behind this iterator.
        unsafe { self.base.len_within(self.count.get(0)) }
    }

    #[inline(always)]
    fn prefetch(&self, index: usize, count: usize) {
        self.base.prefetch(index, count);
    }
}

impl<I: RawInput> RawInput for Bounded<I> {
    type Item = I::Item;
    type Fetched = I::Fetched;

    #[inline(always)]
    unsafe fn fetch(&self, index: usize) -> Self::Fetched {
        // SAFETY: this adaptor has the indices and alignment of `base`, so the host's checks of those cover the
        // call.
        unsafe { self.base.fetch(index) }
    }

    #[inline(always)]
    unsafe fn fetch_vector<const N: usize>(&self, index: usize) -> [Self::Fetched; N] {
        // SAFETY: this adaptor has the indices and alignment of `base`, so the host's checks of those cover the
        // call.
        unsafe { self.base.fetch_vector(index) }
    }

    #[inline(always)]
    unsafe fn fetch_unaligned<const N: usize>(&self, index: usize) -> [Self::Fetched; N] {
        // SAFETY: this adaptor has the indices of `base`, which the host has checked.
        unsafe { self.base.fetch_unaligned(index) }
    }

    #[inline(always)]
    unsafe fn finish(&self, fetched: Self::Fetched) -> Self::Item {
        // SAFETY: `fetched` came from this iterator's own fetch, and the job keeps the memory behind it alive.
        unsafe { self.base.finish(fetched) }
    }
}

/// Every item is the length of the input, which is at most `most`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Length<I> {
    /// The input.
    pub base: I,
    /// The most items that the input can have.
    pub most: usize,
}
describe!(iter::Length<I> as "<$0>");

impl<I: Raw> Raw for Length<I> {
    const FOOTPRINT: Footprint = Footprint::NONE.by_index();
}

impl<I: Raw> RawInput for Length<I> {
    type Item = usize;
    type Fetched = usize;

    #[inline(always)]
    unsafe fn fetch(&self, _: usize) -> Self::Fetched {
        // SAFETY: `limit` reads only a count on the device, which the job keeps alive with the iterator's
        // memory.
        unsafe { self.base.len_within(self.most) }
    }

    #[inline(always)]
    unsafe fn finish(&self, fetched: Self::Fetched) -> Self::Item {
        fetched
    }
}

/// Every item is the first and the last of some offsets, or zeros if there are none.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Ends<S> {
    /// The offsets.
    pub offsets: S,
    /// The most offsets that there can be.
    pub most: usize,
}
describe!(iter::Ends<S> as "<$0>");

impl<S: Raw> Raw for Ends<S> {
    const FOOTPRINT: Footprint = S::FOOTPRINT.looked_up();
}

impl<S: RawInput<Item: Index>> RawInput for Ends<S> {
    type Item = [usize; 2];
    type Fetched = [usize; 2];

    #[inline(always)]
    unsafe fn fetch(&self, _: usize) -> [usize; 2] {
        // SAFETY: both indices are below the length, and the caller keeps the memory alive.
        unsafe {
            let Some(last) = self.offsets.len_within(self.most).checked_sub(1) else {
                return [0, 0];
            };
            let [first, last] = [self.offsets.fetch(0), self.offsets.fetch(last)];
            [self.offsets.finish(first).to_index(), self.offsets.finish(last).to_index()]
        }
    }

    #[inline(always)]
    unsafe fn finish(&self, ends: [usize; 2]) -> [usize; 2] {
        ends
    }
}

/// Stored items, which are as many as those of the sequence that they came from.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct AsLongAs<I, L> {
    /// The items.
    pub items: I,
    /// That sequence, of which only the limit is read.
    pub source: L,
}
describe!(iter::AsLongAs<I, L> as "<$0, $1>");

impl<I: Raw, L: Raw> Raw for AsLongAs<I, L> {
    const FOOTPRINT: Footprint = I::FOOTPRINT;

    #[inline(always)]
    fn is_aligned(&self, index: usize, width: usize) -> bool {
        self.items.is_aligned(index, width)
    }

    #[inline(always)]
    unsafe fn limit(&self) -> usize {
        // SAFETY: the job keeps the source's count alive.
        unsafe { self.source.limit() }
    }
}

impl<I: RawInput, L: Raw> RawInput for AsLongAs<I, L> {
    type Item = I::Item;
    type Fetched = I::Fetched;

    #[inline(always)]
    unsafe fn fetch(&self, index: usize) -> I::Fetched {
        // SAFETY: the caller keeps `index` below the length that the host has checked.
        unsafe { self.items.fetch(index) }
    }

    #[inline(always)]
    unsafe fn fetch_vector<const N: usize>(&self, index: usize) -> [I::Fetched; N] {
        // SAFETY: this adaptor has the indices and alignment of `items`.
        unsafe { self.items.fetch_vector(index) }
    }

    #[inline(always)]
    unsafe fn finish(&self, fetched: I::Fetched) -> I::Item {
        // SAFETY: `fetched` came from `items`.
        unsafe { self.items.finish(fetched) }
    }
}

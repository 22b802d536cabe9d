//! Sequences whose length is on the device.

use super::{Contiguous, Footprint, Index, Raw, RawInput};

/// The input's items, up to the number in the array's first slot.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Bounded<I>(pub I, pub Contiguous<usize>);
describe!(iter::Bounded<I> as "<$0>");

impl<I: Raw> Raw for Bounded<I> {
    const FOOTPRINT: Footprint = Footprint { is_bounded: true, ..I::FOOTPRINT.by_index() };

    #[inline(always)]
    fn is_aligned(&self, index: usize, run: usize) -> bool {
        self.0.is_aligned(index, run)
    }

    #[inline(always)]
    unsafe fn limit(&self) -> usize {
        // SAFETY: the count is part of the memory behind this iterator.
        unsafe { self.0.len_within(self.1.get(0)) }
    }

    #[inline(always)]
    fn prefetch(&self, index: usize, count: usize) {
        self.0.prefetch(index, count);
    }
}

impl<I: RawInput> RawInput for Bounded<I> {
    type Item = I::Item;
    type Fetched = I::Fetched;

    #[inline(always)]
    unsafe fn fetch(&self, index: usize) -> Self::Fetched {
        // SAFETY: the caller's promise is the input's.
        unsafe { self.0.fetch(index) }
    }

    #[inline(always)]
    unsafe fn fetch_run<const N: usize>(&self, index: usize) -> [Self::Fetched; N] {
        // SAFETY: the caller's promise is the input's.
        unsafe { self.0.fetch_run(index) }
    }

    #[inline(always)]
    unsafe fn finish(&self, fetched: Self::Fetched) -> Self::Item {
        // SAFETY: the caller's promise is the input's.
        unsafe { self.0.finish(fetched) }
    }
}

/// Every item is the length of the input, which is at most the second field.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Length<I>(pub I, pub usize);
describe!(iter::Length<I> as "<$0>");

impl<I: Raw> Raw for Length<I> {
    const FOOTPRINT: Footprint = Footprint::NONE.by_index();
}

impl<I: Raw> RawInput for Length<I> {
    type Item = usize;
    type Fetched = usize;

    #[inline(always)]
    unsafe fn fetch(&self, _: usize) -> Self::Fetched {
        // SAFETY: the caller's promise is the input's.
        unsafe { self.0.len_within(self.1) }
    }

    #[inline(always)]
    unsafe fn finish(&self, fetched: Self::Fetched) -> Self::Item {
        fetched
    }
}

/// Every item is the first and the last of some offsets, or zeros if there are none. The second field is the most
/// offsets that there can be.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Ends<S>(pub S, pub usize);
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
            let Some(last) = self.0.len_within(self.1).checked_sub(1) else { return [0, 0] };
            let [first, last] = [self.0.fetch(0), self.0.fetch(last)];
            [self.0.finish(first).to_index(), self.0.finish(last).to_index()]
        }
    }

    #[inline(always)]
    unsafe fn finish(&self, ends: [usize; 2]) -> [usize; 2] {
        ends
    }
}

//! A sequence backwards, from a later start, or in steps.

use super::{Footprint, Raw, RawInput, RawOutput, RawUpdate, Reader, Writer};
use crate::unroll::array;

/// The methods that are the base's own. A plan has applied the adaptor to the operands.
macro_rules! as_base {
    () => {
        #[inline(always)]
        unsafe fn fetch_from<const N: usize>(
            &self,
            first: usize,
            reader: &impl Reader<N>,
        ) -> [Self::Fetched; N] {
            // SAFETY: the operands are those of `base`.
            unsafe { self.base.fetch_from(first, reader) }
        }

        #[inline(always)]
        unsafe fn finish(&self, fetched: Self::Fetched) -> Self::Item {
            // SAFETY: `fetched` came from this iterator's own fetch, and the job keeps the memory behind it alive.
            unsafe { self.base.finish(fetched) }
        }
    };
}

/// The input or output from its end.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Reversed<I> {
    /// The input or the output.
    pub base: I,
    /// The length of `base`, or the host's bound on that length.
    pub len: usize,
}
describe!(iter::Reversed<I> as "<$0>");

impl<I: Raw> Reversed<I> {
    /// Where the `width` items from `index` start in the other direction.
    #[inline(always)]
    unsafe fn mirror(&self, index: usize, width: usize) -> usize {
        // SAFETY: `len_within` reads only a count on the device, which the job keeps alive.
        unsafe { self.base.len_within(self.len).saturating_sub(index + width) }
    }
}

#[inline(always)]
fn reversed<T: Copy, const N: usize>(items: [T; N]) -> [T; N] {
    array!(|k| items[N - 1 - k])
}

impl<I: Raw> Raw for Reversed<I> {
    // The host cannot tell where the vectors of a bounded input would be.
    const FOOTPRINT: Footprint =
        if I::FOOTPRINT.is_bounded { I::FOOTPRINT.singly() } else { I::FOOTPRINT.reindexed() };

    #[inline(always)]
    fn is_aligned(&self, index: usize, width: usize) -> bool {
        I::FOOTPRINT.is_bounded || self.base.is_aligned(self.len.wrapping_sub(index + width), width)
    }

    #[inline(always)]
    unsafe fn limit(&self) -> usize {
        // SAFETY: `limit` reads only a count on the device, which the job keeps alive with the iterator's
        // memory.
        unsafe { self.base.limit() }
    }
}

impl<I: RawInput> RawInput for Reversed<I> {
    type Item = I::Item;
    type Fetched = I::Fetched;

    #[inline(always)]
    unsafe fn fetch(&self, index: usize) -> Self::Fetched {
        // SAFETY: `index` is below the length, so `mirror` gives an index of `base`.
        unsafe { self.base.fetch(self.mirror(index, 1)) }
    }

    #[inline(always)]
    unsafe fn fetch_vector<const N: usize>(&self, index: usize) -> [Self::Fetched; N] {
        // SAFETY: `index` is below the length, so `mirror` gives an index of `base`.
        unsafe {
            if const { I::FOOTPRINT.is_bounded } {
                array!(|k| self.fetch(index + k))
            } else {
                reversed(self.base.fetch_vector(self.mirror(index, N)))
            }
        }
    }

    as_base!();
}

impl<O: RawOutput> RawOutput for Reversed<O> {
    type Item = O::Item;

    #[inline(always)]
    unsafe fn put(&self, index: usize, item: O::Item) {
        // SAFETY: `index` is below the length, so `mirror` gives a slot of `base`, and a different one for each
        // index.
        unsafe { self.base.put(self.mirror(index, 1), item) }
    }

    #[inline(always)]
    unsafe fn put_to<const N: usize>(
        &self,
        first: usize,
        writer: &impl Writer<N>,
        items: [O::Item; N],
    ) {
        // SAFETY: the operands are those of `base`.
        unsafe { self.base.put_to(first, writer, items) }
    }

    #[inline(always)]
    unsafe fn put_vector<const N: usize>(&self, index: usize, items: [O::Item; N]) {
        // SAFETY: `index` is below the length, so `mirror` gives a slot of `base`, and a different one for each
        // index.
        unsafe { self.base.put_vector(self.mirror(index, N), reversed(items)) }
    }
}

impl<O: RawUpdate> RawUpdate for Reversed<O> {
    type Current = Reversed<O::Current>;
    type Columns = O::Columns;

    fn columns(array: &mut dyn FnMut(usize) -> *mut u8) -> Self::Columns {
        O::columns(array)
    }

    fn current(&self) -> Self::Current {
        Reversed { base: self.base.current(), len: self.len }
    }
}

/// The input, less this many items at its start.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Skipped<I> {
    /// The input.
    pub base: I,
    /// The items that are left out.
    pub count: usize,
}
describe!(iter::Skipped<I> as "<$0>");

impl<I: Raw> Raw for Skipped<I> {
    const FOOTPRINT: Footprint = I::FOOTPRINT.reindexed();

    #[inline(always)]
    fn is_aligned(&self, index: usize, width: usize) -> bool {
        self.base.is_aligned(index.wrapping_add(self.count), width)
    }

    #[inline(always)]
    unsafe fn limit(&self) -> usize {
        if I::FOOTPRINT.is_bounded {
            // SAFETY: `limit` reads only a count on the device, which the job keeps alive with the iterator's
            // memory.
            unsafe { self.base.limit().saturating_sub(self.count) }
        } else {
            usize::MAX
        }
    }

    #[inline(always)]
    fn prefetch(&self, index: usize, count: usize) {
        self.base.prefetch(index + self.count, count);
    }
}

impl<I: RawInput> RawInput for Skipped<I> {
    type Item = I::Item;
    type Fetched = I::Fetched;

    #[inline(always)]
    unsafe fn fetch(&self, index: usize) -> Self::Fetched {
        // SAFETY: the host made this iterator `count` items shorter than `base`.
        unsafe { self.base.fetch(index + self.count) }
    }

    #[inline(always)]
    unsafe fn fetch_vector<const N: usize>(&self, index: usize) -> [Self::Fetched; N] {
        // SAFETY: the host made this iterator `count` items shorter than `base`.
        unsafe { self.base.fetch_vector(index + self.count) }
    }

    #[inline(always)]
    unsafe fn fetch_unaligned<const N: usize>(&self, index: usize) -> [Self::Fetched; N] {
        // SAFETY: the host made this iterator `count` items shorter than `base`.
        unsafe { self.base.fetch_unaligned(index + self.count) }
    }

    as_base!();
}

/// The input's items at the multiples of this step, which is not 0.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Stepped<I> {
    /// The input.
    pub base: I,
    /// The distance between the items that are taken.
    pub step: core::num::NonZeroUsize,
}
describe!(iter::Stepped<I> as "<$0>");

impl<I: Raw> Raw for Stepped<I> {
    const FOOTPRINT: Footprint = Footprint { widest: 0, ..I::FOOTPRINT.reindexed() };

    #[inline(always)]
    unsafe fn limit(&self) -> usize {
        if I::FOOTPRINT.is_bounded {
            // SAFETY: `limit` reads only a count on the device, which the job keeps alive with the iterator's
            // memory.
            unsafe { self.base.limit().div_ceil(self.step.get()) }
        } else {
            usize::MAX
        }
    }
}

impl<I: RawInput> RawInput for Stepped<I> {
    type Item = I::Item;
    type Fetched = I::Fetched;

    #[inline(always)]
    unsafe fn fetch(&self, index: usize) -> Self::Fetched {
        // SAFETY: the host gave this iterator the length of `base` over `step`, rounded up.
        unsafe { self.base.fetch(index * self.step.get()) }
    }

    as_base!();
}

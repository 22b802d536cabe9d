//! A sequence backwards, from a later start, or in steps.

use super::{Footprint, Raw, RawInput, RawOutput, RawUpdate};
use crate::unroll::array;

/// The input or output from its end. The second field is its length, or the host's bound on that.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Reversed<I>(pub I, pub usize);
describe!(iter::Reversed<I> as "<$0>");

impl<I: Raw> Reversed<I> {
    /// Where the `run` items from `index` start in the other direction.
    #[inline(always)]
    unsafe fn mirror(&self, index: usize, run: usize) -> usize {
        // SAFETY: passed on from the caller.
        unsafe { self.0.len_within(self.1).saturating_sub(index + run) }
    }
}

#[inline(always)]
fn reversed<T: Copy, const N: usize>(items: [T; N]) -> [T; N] {
    array(
        #[inline(always)]
        |k| items[N - 1 - k],
    )
}

impl<I: Raw> Raw for Reversed<I> {
    // The host cannot tell where the runs of a bounded input would be.
    const FOOTPRINT: Footprint =
        if I::FOOTPRINT.is_bounded { I::FOOTPRINT.singly() } else { I::FOOTPRINT.by_index() };

    #[inline(always)]
    fn is_aligned(&self, index: usize, run: usize) -> bool {
        I::FOOTPRINT.is_bounded || self.0.is_aligned(self.1.wrapping_sub(index + run), run)
    }

    #[inline(always)]
    unsafe fn limit(&self) -> usize {
        // SAFETY: passed on from the caller.
        unsafe { self.0.limit() }
    }
}

impl<I: RawInput> RawInput for Reversed<I> {
    type Item = I::Item;
    type Fetched = I::Fetched;

    #[inline(always)]
    unsafe fn fetch(&self, index: usize) -> Self::Fetched {
        // SAFETY: the caller's promise is the input's.
        unsafe { self.0.fetch(self.mirror(index, 1)) }
    }

    #[inline(always)]
    unsafe fn fetch_run<const N: usize>(&self, index: usize) -> [Self::Fetched; N] {
        // SAFETY: the caller's promise is the input's.
        unsafe {
            if const { I::FOOTPRINT.is_bounded } {
                array(
                    #[inline(always)]
                    |k| self.fetch(index + k),
                )
            } else {
                reversed(self.0.fetch_run(self.mirror(index, N)))
            }
        }
    }

    #[inline(always)]
    unsafe fn finish(&self, fetched: Self::Fetched) -> Self::Item {
        // SAFETY: the caller's promise is the input's.
        unsafe { self.0.finish(fetched) }
    }
}

impl<O: RawOutput> RawOutput for Reversed<O> {
    type Item = O::Item;

    #[inline(always)]
    unsafe fn put(&self, index: usize, item: O::Item) {
        // SAFETY: the caller's promise is the output's.
        unsafe { self.0.put(self.mirror(index, 1), item) }
    }

    #[inline(always)]
    unsafe fn put_run<const N: usize>(&self, index: usize, items: [O::Item; N]) {
        // SAFETY: the caller's promise is the output's.
        unsafe { self.0.put_run(self.mirror(index, N), reversed(items)) }
    }
}

impl<O: RawUpdate> RawUpdate for Reversed<O> {
    type Current = Reversed<O::Current>;
    type Columns = O::Columns;

    fn columns(array: &mut dyn FnMut(usize) -> *mut u8) -> Self::Columns {
        O::columns(array)
    }

    fn current(&self) -> Self::Current {
        Reversed(self.0.current(), self.1)
    }
}

/// The input, less this many items at its start.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Skipped<I>(pub I, pub usize);
describe!(iter::Skipped<I> as "<$0>");

impl<I: Raw> Raw for Skipped<I> {
    const FOOTPRINT: Footprint = I::FOOTPRINT.by_index();

    #[inline(always)]
    fn is_aligned(&self, index: usize, run: usize) -> bool {
        self.0.is_aligned(index.wrapping_add(self.1), run)
    }

    #[inline(always)]
    unsafe fn limit(&self) -> usize {
        if I::FOOTPRINT.is_bounded {
            // SAFETY: passed on from the caller.
            unsafe { self.0.limit().saturating_sub(self.1) }
        } else {
            usize::MAX
        }
    }

    #[inline(always)]
    fn prefetch(&self, index: usize, count: usize) {
        self.0.prefetch(index + self.1, count);
    }
}

impl<I: RawInput> RawInput for Skipped<I> {
    type Item = I::Item;
    type Fetched = I::Fetched;

    #[inline(always)]
    unsafe fn fetch(&self, index: usize) -> Self::Fetched {
        // SAFETY: the caller's promise is the input's.
        unsafe { self.0.fetch(index + self.1) }
    }

    #[inline(always)]
    unsafe fn fetch_run<const N: usize>(&self, index: usize) -> [Self::Fetched; N] {
        // SAFETY: the caller's promise is the input's.
        unsafe { self.0.fetch_run(index + self.1) }
    }

    #[inline(always)]
    unsafe fn finish(&self, fetched: Self::Fetched) -> Self::Item {
        // SAFETY: the caller's promise is the input's.
        unsafe { self.0.finish(fetched) }
    }
}

/// The input's items at the multiples of this step, which is not 0.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Stepped<I>(pub I, pub core::num::NonZeroUsize);
describe!(iter::Stepped<I> as "<$0>");

impl<I: Raw> Raw for Stepped<I> {
    const FOOTPRINT: Footprint = I::FOOTPRINT.singly();

    #[inline(always)]
    unsafe fn limit(&self) -> usize {
        if I::FOOTPRINT.is_bounded {
            // SAFETY: passed on from the caller.
            unsafe { self.0.limit().div_ceil(self.1.get()) }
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
        // SAFETY: the caller's promise is the input's.
        unsafe { self.0.fetch(index * self.1.get()) }
    }

    #[inline(always)]
    unsafe fn finish(&self, fetched: Self::Fetched) -> Self::Item {
        // SAFETY: the caller's promise is the input's.
        unsafe { self.0.finish(fetched) }
    }
}

//! Each item with the one before it.

use super::{Footprint, Raw, RawInput, alongside};
use crate::unroll::array;

/// Item `i` is the input's, and the one before it unless `i` is 0.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Neighbours<I>(pub I);
describe!(iter::Neighbours<I> as "<$0>");

impl<I: Raw> Raw for Neighbours<I> {
    const FOOTPRINT: Footprint = I::FOOTPRINT.by_index();

    alongside!(0);
}

impl<I: RawInput> RawInput for Neighbours<I> {
    type Item = (I::Item, Option<I::Item>);
    type Fetched = (I::Fetched, I::Fetched, bool);

    #[inline(always)]
    unsafe fn fetch(&self, index: usize) -> Self::Fetched {
        // SAFETY: the host has checked `index` against the input's length, and the index before it is smaller.
        unsafe { (self.0.fetch(index), self.0.fetch(index.saturating_sub(1)), index > 0) }
    }

    #[inline(always)]
    unsafe fn fetch_vector<const N: usize>(&self, index: usize) -> [Self::Fetched; N] {
        // SAFETY: the host has checked `index` against the input's length, and the index before it is smaller.
        let (vector, before) =
            unsafe { (self.0.fetch_vector::<N>(index), self.0.fetch(index.saturating_sub(1))) };
        array!(|k| if k == 0 {
            (vector[0], before, index > 0)
        } else {
            (vector[k], vector[k - 1], true)
        })
    }

    #[inline(always)]
    unsafe fn finish(&self, (item, before, has_before): Self::Fetched) -> Self::Item {
        // SAFETY: `fetched` came from this iterator's own fetch, and the job keeps the memory behind it alive.
        unsafe {
            (self.0.finish(item), if has_before { Some(self.0.finish(before)) } else { None })
        }
    }
}

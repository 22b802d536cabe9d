//! The fold of each few items.

use super::{Footprint, Raw, RawInput};
use crate::op::FoldOp;
use crate::unroll::{array, each};

/// Item `i` is the fold of `init` and the input's `size` items from `i * size`, by one thread.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Chunks<I: RawInput, F> {
    /// The items in each.
    pub size: u32,
    /// What each starts from.
    pub init: I::Item,
    /// The input, whose length the host knows.
    pub input: I,
    /// The fold.
    pub op: F,
}
describe!(iter::Chunks<I: RawInput, F> as "<$0, $1>");

impl<I: RawInput, F: Copy> Raw for Chunks<I, F> {
    const FOOTPRINT: Footprint =
        Footprint { bytes: 4 * I::FOOTPRINT.bytes, ..I::FOOTPRINT.looked_up() };
}

impl<T: Copy, I: RawInput<Item = T>, F: FoldOp<T>> RawInput for Chunks<I, F> {
    type Item = T;
    type Fetched = T;

    #[inline(always)]
    unsafe fn fetch(&self, index: usize) -> T {
        const AT_ONCE: usize = 4;
        let (mut total, mut next, mut left) = (self.init, index * self.size as usize, self.size);
        // SAFETY: the host has checked that the input has all the items of each chunk below this iterator's
        // length.
        unsafe {
            while left >= AT_ONCE as u32 {
                let fetched: [_; AT_ONCE] = array!(|k| self.input.fetch(next + k));
                each!(AT_ONCE, |k| total = self.op.apply((total, self.input.finish(fetched[k]))));
                (next, left) = (next + AT_ONCE, left - AT_ONCE as u32);
            }
            each!({ AT_ONCE - 1 }, |k| {
                if (k as u32) < left {
                    total = self.op.apply((total, self.input.get(next + k)));
                }
            });
        }
        total
    }

    #[inline(always)]
    unsafe fn finish(&self, total: T) -> T {
        total
    }
}

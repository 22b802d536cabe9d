//! Segments that have separate starts and ends, as the positions of their items one after another.

use super::searched::search;
use super::{Contiguous, Index, RawInput};
use crate::failure::Fault;
use crate::op::{RawOp, Unchanged};
use crate::unroll::inlined;

/// Turns a range's start and end into its start and length. One that is backwards or negative is a fault.
#[derive(Clone, Copy, Debug, Default)]
pub struct StartAndLength;
describe!(iter::StartAndLength);

impl<S: Index, E: Index> RawOp<((S, E),)> for StartAndLength {
    type Out = (usize, usize);
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, ((start, end),): ((S, E),)) -> (usize, usize) {
        let (start, end) = (start.to_index(), end.to_index());
        let is_good = start <= end && end <= isize::MAX as usize;
        Fault::Offsets.unless(is_good);
        if is_good { (start, end - start) } else { (0, 0) }
    }
}

/// Gives the position of the ranges' item with some number, which is below their total length.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct PositionInRanges {
    /// Each range's start.
    pub starts: Contiguous<usize>,
    /// The number of each range's first item, and then the total.
    pub offsets: Contiguous<usize>,
    /// The range that has each item whose number is a multiple of `2^shift`. The last is the number of ranges.
    pub landmarks: Contiguous<usize>,
    /// See `landmarks`.
    pub shift: u32,
}
describe!(iter::PositionInRanges);

impl RawOp<(usize,)> for PositionInRanges {
    type Out = usize;
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, (item,): (usize,)) -> usize {
        // SAFETY: the item is below the total, so it is between two landmarks, and the search ends at a range that exists.
        unsafe {
            let (low, high) = (
                self.landmarks.get(item >> self.shift),
                self.landmarks.get((item >> self.shift) + 1),
            );
            let range = search(low, high, inlined!(|range| self.offsets.get(range + 1) <= item));
            self.starts.get(range) + (item - self.offsets.get(range))
        }
    }
}

//! Gives an expansion's items a batch at a time, to a job that must sort them.

use super::{Cut, Ending, PARTS, Rows};
use crate::iter::{ContiguousOut, RawOutput};
use crate::op::{RawOp, Unchanged};

/// Which batch is next. It starts as zeros, and every field is a count.
#[derive(Debug)]
#[repr(C)]
pub struct Window {
    /// The slots at the start of the batch's array that the job keeps for itself.
    pub kept: usize,
    /// The slots that those and the batch take.
    pub len: usize,
    work: [usize; 2],
    /// An item's slot, less its position.
    shift: usize,
}

/// The op that one thread calls to move the window on.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Advance<R> {
    /// The window.
    pub window: *mut Window,
    /// Where it says whether another batch will follow.
    pub has_more: *mut usize,
    /// The most items in a batch, which are not 0.
    pub batch: usize,
    /// The most slots that can be kept. The array has so many more than a batch.
    pub most_kept: usize,
    /// The rows, which have been measured.
    pub rows: R,
}
describe!(kernel::expand::Advance<R> as "<$0>");

impl<R: Rows> RawOp<(usize,)> for Advance<R> {
    type Out = ();
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, _: (usize,)) {
        // SAFETY: the job keeps the memory alive, and only this thread uses the window.
        unsafe {
            let (mut cut, window) = (self.rows.cut(), &mut *self.window);
            cut.keeps_tiles = false;
            let work =
                [cut.work[1].min(window.work[1]), cut.work[1].min(window.work[1] + self.batch)];
            let (start, end) = (cut.edge::<false>(work[0]).1, cut.edge::<false>(work[1]).1);
            let kept = window.kept.min(self.most_kept);
            *window = Window {
                kept,
                len: kept + self.batch.min(end - start),
                work,
                shift: kept.wrapping_sub(start),
            };
            self.has_more.write(usize::from(work[1] < cut.work[1]));
        }
    }
}

/// Writes the items of a window, from adaptors that give one for every position.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Batch<T> {
    /// The window.
    pub window: *const Window,
    /// The array.
    pub items: ContiguousOut<T>,
}
describe!(kernel::expand::Batch<T> as "<$0>");

impl<T: Copy> Ending<T> for Batch<T> {
    /// The window's shift and its length.
    type State = (usize, usize);

    #[inline(always)]
    unsafe fn begin(&self, mut cut: Cut, _: bool) -> Option<Cut> {
        // SAFETY: the job keeps the window alive.
        let work = unsafe { (*self.window).work };
        (cut.keeps_tiles, cut.work) = (false, [work[0].min(cut.work[1]), work[1].min(cut.work[1])]);
        Some(cut.in_parts(PARTS))
    }

    #[inline(always)]
    unsafe fn start<const IN_WARP: bool>(&self, _: usize) -> Self::State {
        // SAFETY: the job keeps the window alive.
        unsafe { ((*self.window).shift, (*self.window).len) }
    }

    #[inline(always)]
    unsafe fn visit<const IN_WARP: bool>(
        &self,
        &mut (shift, len): &mut Self::State,
        position: usize,
        item: Option<T>,
    ) {
        let slot = position.wrapping_add(shift);
        if let Some(item) = item
            && slot < len
        {
            // SAFETY: the slot has just been checked against the window, and no other thread has this position.
            unsafe { self.items.put(slot, item) }
        }
    }
}

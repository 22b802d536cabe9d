//! Finding an item, and merging.
//!
//! Each function is safe to call if its kernel would be safe to launch, were its memory a GPU's.

use super::{for_each_block, panics};
use crate::Result;
use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use warpiter_device::iter::{RawInput, RawOutput};
use warpiter_device::kernel::find::Question;
use warpiter_device::kernel::{Find, Merge, candidates};
use warpiter_device::op::RawOp;

/// The first index for which `is_before` fails, or the range's end.
pub(super) fn partition_point(mut range: Range<usize>, is_before: impl Fn(usize) -> bool) -> usize {
    while !range.is_empty() {
        let probe = range.start.midpoint(range.end);
        if is_before(probe) { range.start = probe + 1 } else { range.end = probe }
    }
    range.start
}

pub(crate) unsafe fn find<T: Copy, I, O, F, Q>(kernel: &Find<I, O, F, Q>) -> Result<()>
where
    I: RawInput<Item = T>,
    O: RawOutput<Item = Q::Answer>,
    F: RawOp<(T,), Out = bool>,
    Q: Question<T>,
{
    /// Items are tested this many at a time, with no branch, so that the loop vectorises.
    const BATCH: usize = 256;

    let best = AtomicUsize::new(usize::MAX);
    // SAFETY: passed on from the caller.
    unsafe {
        for_each_block(kernel.input.len_within(kernel.len), &|range| {
            let kernel = *kernel;
            let is_sought = |index| kernel.op.apply((kernel.input.get(index),)) == Q::SOUGHT;
            let starts =
                range.clone().step_by(BATCH).take_while(|&start| start < best.load(Relaxed));
            let found = (starts.map(|start| start..range.end.min(start + BATCH)))
                .find(|batch| batch.clone().fold(false, |any, index| any | is_sought(index)))
                .and_then(|mut batch| batch.find(|&index| is_sought(index)));
            if let Some(index) = found {
                best.fetch_min(index, Relaxed);
            }
        })?;
        panics::catch(&mut || {
            kernel.put(Some(best.load(Relaxed)).filter(|&best| best != usize::MAX))
        })
    }
}

pub(crate) unsafe fn merge<T: Copy, A, B, O, F>(kernel: &Merge<A, B, O, F>) -> Result<()>
where
    A: RawInput<Item = T>,
    B: RawInput<Item = T>,
    O: RawOutput<Item = T>,
    F: RawOp<(T, T), Out = bool>,
{
    // SAFETY: passed on from the caller. `i + j` is the slot, so one of them is always in range.
    unsafe {
        let lens = kernel.items();
        for_each_block(lens[0] + lens[1], &|slots| {
            let (kernel, start) = (*kernel, slots.start);
            let mut i =
                partition_point(candidates(lens, start), |index| kernel.is_among(index, start));
            for slot in slots {
                let j = slot - i;
                let (takes_a, item) = if j == lens[1] {
                    (true, kernel.a.get(i))
                } else if i == lens[0] {
                    (false, kernel.b.get(j))
                } else {
                    let (a, b) = (kernel.a.get(i), kernel.b.get(j));
                    let takes_a = !kernel.less.apply((b, a));
                    (takes_a, select_unpredictable(takes_a, a, b))
                };
                kernel.output.put(slot, item);
                i += usize::from(takes_a);
            }
        })
    }
}

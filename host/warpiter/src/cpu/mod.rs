//! What the algorithms' CPU versions are written with: blocks of work on rayon's threads, and caught panics.

pub(crate) mod interrupt;
pub(crate) mod loops;
pub(crate) mod panics;
mod parallel_for;
pub(crate) mod reserve;

pub(crate) use parallel_for::for_each_block_of;

use crate::error::Result;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// Less than this is not worth handing to another thread.
pub(crate) const TASK_BYTES: usize = 64 << 10;
/// A smaller block is not worth handing to another thread.
pub(crate) const SMALLEST_BLOCK: usize = 1 << 14;
pub(crate) const MOST_BLOCKS: usize = 1 << 12;

/// Blocks depend on the length alone, so float results do not depend on the number of threads.
pub(crate) fn block_len(len: usize) -> usize {
    len.div_ceil(MOST_BLOCKS).next_multiple_of(16).max(SMALLEST_BLOCK)
}

/// Calls `work` on each block of `0..len`. The error is the panic of the first block that has one.
///
/// # Safety
/// `work` can be called on several threads at once, for ranges that do not overlap.
pub(crate) unsafe fn for_each_block(len: usize, work: &dyn Fn(Range<usize>)) -> Result<()> {
    // SAFETY: the caller guarantees that its closures can run on several threads at once, and the blocks do not
    // overlap.
    unsafe { for_each_block_of(block_len(len), len, work) }
}

/// What `work` gives for each block of this length.
///
/// # Safety
/// As for [`for_each_block`], and the results can move between threads.
pub(crate) unsafe fn map_blocks<S>(
    block: usize,
    len: usize,
    work: &dyn Fn(Range<usize>) -> S,
) -> Result<Vec<S>> {
    let mut results = reserve::with_capacity::<S>(len.div_ceil(block))?;
    let first = results.as_mut_ptr();
    let written = reserve::collect((0..len.div_ceil(block)).map(|_| AtomicBool::new(false)))?;
    // SAFETY: the caller guarantees that `work` can run on several threads at once. Each block writes a result
    // of its own, and only those are kept or dropped.
    unsafe {
        let outcome = for_each_block_of(block, len, &|range| {
            let number = range.start / block;
            first.add(number).write(work(range));
            written[number].store(true, Relaxed);
        });
        if outcome.is_ok() {
            results.set_len(written.len());
        } else {
            let numbers = (0..written.len()).filter(|&number| written[number].load(Relaxed));
            numbers.for_each(|number| first.add(number).drop_in_place());
        }
        outcome.map(|()| results)
    }
}

/// Calls `write` on each block with the summary of all before it, and unless it is the last, with that of it too.
///
/// An op that only runs on the CPU can have state, and answer differently for an item in the second pass. So `write` must not rely
/// on getting to the second summary.
pub(crate) unsafe fn in_two_passes<S: Copy>(
    len: usize,
    summarise: &dyn Fn(Range<usize>) -> S,
    then: impl Fn(S, S) -> S,
    write: &dyn Fn(Range<usize>, [Option<S>; 2]),
) -> Result<()> {
    let block = block_len(len);
    // SAFETY: the caller guarantees that its closures can run on several threads at once, and the blocks do not
    // overlap.
    unsafe {
        let mut through = map_blocks(block, len.saturating_sub(1) / block * block, summarise)?;
        panics::catch(&mut || {
            (1..through.len()).for_each(|k| through[k] = then(through[k - 1], through[k]))
        })?;
        for_each_block(len, &|range| {
            let before = (range.start / block).checked_sub(1).map(|k| through[k]);
            let after = through.get(range.start / block).copied();
            write(range, [before, after])
        })
    }
}

/// The first index for which `is_before` fails, or the range's end.
pub(crate) fn partition_point(mut range: Range<usize>, is_before: impl Fn(usize) -> bool) -> usize {
    while !range.is_empty() {
        let probe = range.start.midpoint(range.end);
        if is_before(probe) { range.start = probe + 1 } else { range.end = probe }
    }
    range.start
}

/// # Safety
/// `from` and `to` are valid for `bytes` bytes, and the ranges do not overlap.
pub(crate) unsafe fn memcpy(from: *const u8, to: *mut u8, bytes: usize) -> Result<()> {
    // SAFETY: each block copies its own part of the ranges.
    unsafe {
        for_each_block_of(TASK_BYTES, bytes, &|part| {
            from.add(part.start).copy_to_nonoverlapping(to.add(part.start), part.len())
        })
    }
}

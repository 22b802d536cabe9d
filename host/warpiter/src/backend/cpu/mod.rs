//! The CPU back end: the same raw iterators, in blocks on rayon's threads.

mod copy;
mod crew;
mod filter;
mod histogram;
mod loops;
mod prefix;
mod reserve;
mod search;
mod segments;
mod sort;
mod tiles;

pub(crate) use copy::{TASK_BYTES, copy};
pub(crate) use crew::for_each_block_of;
pub(crate) use filter::collect_present;
pub(crate) use histogram::histogram;
pub(crate) use prefix::{reduce_runs, scan, select};
pub(crate) use search::{find, merge};
pub(crate) use segments::reduce_segments;
pub(crate) use sort::{merge_sort, radix_sort, top_k};
pub(crate) use tiles::transform_tiles;

use super::panics;
use crate::{DeviceValue, Result};
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use warpiter_device::failure::Fault;
use warpiter_device::iter::{RawInput, RawOutput};
use warpiter_device::kernel::Axes;
use warpiter_device::op::RawOp;

/// A smaller block is not worth handing to another thread.
const SMALLEST_BLOCK: usize = 1 << 14;
const MOST_BLOCKS: usize = 1 << 12;
/// Independent totals in a commutative fold, which the compiler can keep in vector registers.
const LANES: usize = 16;
/// Totals that are larger than this fit in no register, and get no lanes.
const LANE_BYTES: usize = 256;

/// Blocks depend on the length alone, so float results do not depend on the number of threads.
fn block_len(len: usize) -> usize {
    len.div_ceil(MOST_BLOCKS).next_multiple_of(LANES).max(SMALLEST_BLOCK)
}

/// Calls `work` on each block of `0..len`. The error is the panic of the first block that has one.
///
/// # Safety
/// `work` can be called on several threads at once, for ranges that do not overlap.
pub(crate) unsafe fn for_each_block(len: usize, work: &dyn Fn(Range<usize>)) -> Result<()> {
    // SAFETY: passed on from the caller.
    unsafe { for_each_block_of(block_len(len), len, work) }
}

/// What `work` gives for each block of this length.
///
/// # Safety
/// As for [`for_each_block`], and the results can move between threads.
unsafe fn map_blocks<S>(
    block: usize,
    len: usize,
    work: &dyn Fn(Range<usize>) -> S,
) -> Result<Vec<S>> {
    let mut results = reserve::with_capacity::<S>(len.div_ceil(block))?;
    let first = results.as_mut_ptr();
    let written = reserve::collect((0..len.div_ceil(block)).map(|_| AtomicBool::new(false)))?;
    // SAFETY: the caller vouches for `work`. Each block writes a result of its own, and only those are kept or dropped.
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

/// # Safety
/// Both sides are valid for `len` items.
pub(crate) unsafe fn transform<I: RawInput, O: RawOutput<Item = I::Item>>(
    input: I,
    output: O,
    len: usize,
) -> Result<()> {
    // SAFETY: each index is below `len` and is written by one block.
    unsafe {
        for_each_block(input.len_within(len), &|range| {
            // Local copies cannot be changed by the stores, so the loop can be vectorised.
            let (input, output) = (input, output);
            range.for_each(|index| output.put(index, input.get(index)));
        })
    }
}

/// # Safety
/// The range is not empty and is inside the input, and the op's buffers are alive.
unsafe fn fold_block<T: Copy, I: RawInput<Item = T>, F: RawOp<(T, T), Out = T>>(
    input: I,
    op: F,
    mut range: Range<usize>,
) -> T {
    // SAFETY: passed on from the caller.
    unsafe {
        let mut total;
        if const { F::COMMUTES && size_of::<T>() <= LANE_BYTES } && range.len() >= LANES {
            let mut lanes: [T; LANES] = std::array::from_fn(|lane| input.get(range.start + lane));
            for step in 1..range.len() / LANES {
                // LLVM would otherwise vectorise across the steps, with a shuffle for each item.
                std::hint::black_box(());
                for (lane, total) in lanes.iter_mut().enumerate() {
                    *total = op.apply((*total, input.get(range.start + step * LANES + lane)));
                }
            }
            range.start = range.end - range.len() % LANES;
            // And it would keep the lanes in whatever order suits this last fold.
            let lanes = std::hint::black_box(lanes);
            total = lanes[1..].iter().fold(lanes[0], |total, &lane| op.apply((total, lane)));
        } else {
            total = input.get(range.start);
            range.start += 1;
        }
        range.for_each(|index| total = op.apply((total, input.get(index))));
        total
    }
}

/// # Safety
/// The input is valid for `len` items and the output for one, and the op's buffers are alive.
pub(crate) unsafe fn reduce<T, I, O, F>(
    input: I,
    len: usize,
    (output, op, init): (O, F, Option<T>),
) -> Result<()>
where
    T: DeviceValue,
    I: RawInput<Item = T>,
    O: RawOutput<Item = T>,
    F: RawOp<(T, T), Out = T>,
{
    // SAFETY: passed on from the caller.
    unsafe {
        let len = input.len_within(len);
        let partials = map_blocks(block_len(len), len, &|range| fold_block(input, op, range))?;
        panics::catch(&mut || {
            let values = init.iter().chain(&partials).copied();
            match values.reduce(|a, b| op.apply((a, b))) {
                Some(total) => output.put(0, total),
                None => Fault::Empty.unless(false),
            }
        })
    }
}

/// # Safety
/// The kernel would be safe to launch, if its memory were a GPU's. It takes single items.
pub(crate) unsafe fn reduce_axes<T, I, O, F, const RUNS: u8>(
    kernel: &Axes<I, O, F, RUNS>,
    is_kept_fastest: bool,
) -> Result<()>
where
    T: DeviceValue,
    I: RawInput<Item = T>,
    O: RawOutput<Item = T>,
    F: RawOp<(T, T), Out = T>,
{
    /// Outputs whose items are neighbours in memory are folded together..
    const NEIGHBOURS: usize = 256;
    /// ..a few items of each at a time, so that the cache lines that they share are still there.
    const AT_A_TIME: usize = 8;

    let (kept, folded) = (kernel.plan.kept, kernel.plan.folded);
    let (least, step) = if is_kept_fastest { (NEIGHBOURS, AT_A_TIME) } else { (1, usize::MAX) };
    let group = SMALLEST_BLOCK.div_ceil(folded.max(1)).max(least).min(kept);
    let groups = kept.div_ceil(group);
    let splits = (folded.saturating_mul(group) / SMALLEST_BLOCK).min(MOST_BLOCKS / groups).max(1);
    let share = folded.div_ceil(splits);
    let outputs = |number: usize| number * group..kept.min((number + 1) * group);
    // SAFETY: passed on from the caller. Each task has outputs, or partials, of its own.
    unsafe {
        let merge = |a: Option<T>, b: Option<T>| {
            a.into_iter().chain(b).reduce(|a, b| kernel.op.apply((a, b)))
        };
        let fold_task = |task: usize| -> Result<Vec<Option<T>>> {
            let (outputs, split) = (outputs(task / splits), task % splits);
            let end = folded.min((split + 1) * share);
            let mut totals = reserve::collect(outputs.clone().map(|_| None))?;
            for start in (split * share..end).step_by(step) {
                for (total, output) in totals.iter_mut().zip(outputs.clone()) {
                    let items = start..end.min(start.saturating_add(step));
                    *total = kernel.fold_on_host(output, *total, items);
                }
            }
            if splits > 1 {
                return Ok(totals);
            }
            outputs.zip(totals).for_each(|(output, total)| kernel.store_on_host(output, total));
            Ok(Vec::new())
        };
        let partials = map_blocks(1, groups * splits, &|task| fold_task(task.start))?;
        partials.iter().try_for_each(|part| part.as_ref().map(drop).map_err(Clone::clone))?;
        for_each_block_of(1, if splits > 1 { groups } else { 0 }, &|task| {
            let parts = partials[task.start * splits..][..splits].iter().flatten();
            for (k, output) in outputs(task.start).enumerate() {
                kernel
                    .store_on_host(output, parts.clone().map(|totals| totals[k]).fold(None, merge));
            }
        })
    }
}

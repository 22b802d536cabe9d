//! Scans, selections and keyed folds, in two passes: one sums up each block, and one writes it.
//!
//! Each function is safe to call if its kernel would be safe to launch, were its memory a GPU's.

use super::{block_len, for_each_block, map_blocks, panics};
use crate::Result;
use std::ops::Range;
use warpiter_device::failure::Fault;
use warpiter_device::iter::{Raw, RawInput, RawOutput};
use warpiter_device::kernel::heads::Heads;
use warpiter_device::kernel::{Flagged, Runs, Scan, Select, Tally};
use warpiter_device::op::{Judged, RawOp};

/// Calls `write` on each block with the summary of all before it, and unless it is the last, with that of it too.
///
/// An op that only runs on the CPU can have state, and judge an item differently in the second pass. So `write` must not rely
/// on getting to the second summary.
unsafe fn in_two_passes<S: Copy>(
    len: usize,
    summarise: &dyn Fn(Range<usize>) -> S,
    then: impl Fn(S, S) -> S,
    write: &dyn Fn(Range<usize>, [Option<S>; 2]),
) -> Result<()> {
    let block = block_len(len);
    // SAFETY: passed on from the caller.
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

pub(crate) unsafe fn scan<T: Copy, I, O, F, H, const EXCLUSIVE: bool>(
    kernel: &Scan<I, O, F, H, EXCLUSIVE>,
) -> Result<()>
where
    I: RawInput<Item = T>,
    O: RawOutput<Item = T>,
    F: RawOp<(T, T), Out = T>,
    H: Heads,
{
    // SAFETY: the caller vouches for the kernel, and `covered` keeps to its items.
    unsafe {
        if const { H::HAS_OFFSETS } {
            scan_all(&panics::value_of(|| kernel.covered())?)
        } else {
            scan_all(kernel)
        }
    }
}

unsafe fn scan_all<T: Copy, I, O, F, H, const EXCLUSIVE: bool>(
    kernel: &Scan<I, O, F, H, EXCLUSIVE>,
) -> Result<()>
where
    I: RawInput<Item = T>,
    O: RawOutput<Item = T>,
    F: RawOp<(T, T), Out = T>,
    H: Heads,
{
    // SAFETY: passed on from the caller. Each item is read before its slot is written.
    unsafe {
        let (len, parts) = (kernel.count(), panics::value_of(|| kernel.heads.parts())?);
        for_each_block(parts, &|parts| parts.for_each(|part| kernel.heads.check(part, len)))?;
        let summarise = |range: Range<usize>| {
            // A local copy cannot be changed by stores, and so stays in registers.
            let (kernel, start) = (*kernel, range.start);
            let (mut is_head, mut open) = (kernel.heads.walk(start), kernel.input.get(start));
            let mut has_head = is_head(start) || start == 0;
            if has_head {
                open = kernel.step(open, true, open).1;
            }
            for index in start + 1..range.end {
                let is_head = is_head(index);
                (has_head, open) =
                    (has_head | is_head, kernel.step(open, is_head, kernel.input.get(index)).1);
            }
            Flagged { heads: has_head, open }
        };
        let write = |range: Range<usize>, [before, _]: [Option<Flagged<bool, T>>; 2]| {
            let (kernel, start) = (*kernel, range.start);
            let (mut is_head, item) = (kernel.heads.walk(start), kernel.input.get(start));
            let (mut result, mut open) = kernel.step(
                before.map_or(item, |before| before.open),
                is_head(start) || start == 0,
                item,
            );
            kernel.output.put(start, result);
            for index in start + 1..range.end {
                (result, open) = kernel.step(open, is_head(index), kernel.input.get(index));
                kernel.output.put(index, result);
            }
        };
        in_two_passes(len, &summarise, |a, b| a.then(b, |a, b| kernel.op.apply((a, b))), &write)
    }
}

pub(crate) unsafe fn select<T: Copy, I, S, A, B, R, C>(
    kernel: &Select<I, S, A, B, R, C>,
) -> Result<()>
where
    I: RawInput<Item = Judged<T>>,
    S: Tally,
    A: RawOutput<Item = T>,
    B: RawOutput<Item = T>,
    R: RawOutput<Item = T>,
    C: RawOutput<Item = usize>,
{
    /// Items are judged this many at a time, so that no branch depends on one of them.
    const BATCH: usize = u64::BITS as usize;

    fn each_bit(mut mask: u64, mut visit: impl FnMut(usize)) {
        while mask != 0 {
            visit(mask.trailing_zeros() as usize);
            mask &= mask - 1;
        }
    }

    // SAFETY: passed on from the caller. Each block keeps to the slots that were counted for it, and fills them.
    unsafe {
        let len = kernel.input.len_within(kernel.len);
        if len == 0 {
            return panics::catch(&mut || kernel.put_counts([0, 0]));
        }
        let summarise = |range: Range<usize>| {
            let kernel = *kernel;
            range.fold([0, 0], |[firsts, seconds], index| {
                let [first, second] = kernel.input.get(index).1;
                [firsts + usize::from(first), seconds + usize::from(second)]
            })
        };
        let write = |range: Range<usize>, [before, after]: [Option<[usize; 2]>; 2]| {
            let (kernel, [mut firsts, mut seconds]) = (*kernel, before.unwrap_or_default());
            let mut others = range.start - firsts - seconds;
            let ends = after.map_or([usize::MAX; 3], |[a, b]| [a, b, range.end - a - b]);
            for start in range.clone().step_by(BATCH) {
                let count = BATCH.min(range.end - start);
                // An output can rely on an item's being what it was picked as.
                let item = |k, picked: [bool; 2]| {
                    let (item, picks) = kernel.input.get(start + k);
                    Fault::Index.unless(picks == picked);
                    item
                };
                let [first, second] = (0..count).fold([0, 0], |[first, second], k| {
                    let picks = kernel.input.get(start + k).1;
                    [first | u64::from(picks[0]) << k, second | u64::from(picks[1]) << k]
                });
                let [a, b] = [first, second].map(|picks| picks.count_ones() as usize);
                Fault::Index.unless(
                    firsts + a <= ends[0]
                        && seconds + b <= ends[1]
                        && others + (count - a - b) <= ends[2],
                );
                let next = |slot: &mut usize| std::mem::replace(slot, *slot + 1);
                each_bit(first, |k| kernel.first.put(next(&mut firsts), item(k, [true, false])));
                each_bit(second, |k| kernel.second.put(next(&mut seconds), item(k, [false, true])));
                if !R::IS_VOID {
                    let rest = !(first | second) & u64::MAX >> (BATCH - count);
                    each_bit(rest, |k| kernel.rest.put(next(&mut others), item(k, [false; 2])));
                } else {
                    others += count - a - b;
                }
            }
            if range.end == len {
                kernel.put_counts([firsts, seconds]);
            }
        };
        in_two_passes(len, &summarise, |a, b| [a[0] + b[0], a[1] + b[1]], &write)
    }
}

pub(crate) unsafe fn reduce_runs<T: Copy, Key: Copy, K, V, KO, VO, C, F>(
    kernel: &Runs<K, V, KO, VO, C, F>,
) -> Result<()>
where
    K: RawInput<Item = Judged<Key>>,
    V: RawInput<Item = T>,
    KO: RawOutput<Item = Key>,
    VO: RawOutput<Item = T>,
    C: RawOutput<Item = usize>,
    F: RawOp<(T, T), Out = T>,
{
    // SAFETY: passed on from the caller. Each block keeps to the slots that were counted for it, and fills them.
    unsafe {
        let (len, op) = (kernel.input.len_within(kernel.len), |a, b| kernel.op.apply((a, b)));
        if len == 0 {
            return panics::catch(&mut || kernel.count.put(0, 0));
        }
        let summarise = |range: Range<usize>| {
            let kernel = *kernel;
            let is_head = |index| kernel.input.0.get(index).1[0];
            let heads = range.clone().filter(|&index| is_head(index)).count();
            let last =
                range.clone().rfind(|&index| heads > 0 && is_head(index)).unwrap_or(range.start);
            let open = (last + 1..range.end)
                .fold(kernel.input.1.get(last), |open, index| op(open, kernel.input.1.get(index)));
            Flagged { heads, open }
        };
        let write = |range: Range<usize>, [before, after]: [Option<Flagged<usize, T>>; 2]| {
            let kernel = *kernel;
            let is_head = |index| kernel.input.0.get(index).1[0];
            let Flagged { heads: mut runs, mut open } =
                before.unwrap_or_else(|| Flagged { heads: 0, open: kernel.input.1.get(0) });
            let end = after.map_or(usize::MAX, |after| after.heads);
            for index in range.clone() {
                let value = kernel.input.1.get(index);
                if is_head(index) {
                    Fault::Index.unless(runs < end);
                    kernel.keys.put(runs, kernel.input.0.get(index).0);
                    if runs > 0 {
                        kernel.folds.put(runs - 1, open);
                    }
                    (runs, open) = (runs + 1, value);
                } else {
                    open = kernel.op.apply((open, value));
                }
            }
            Fault::Index.unless(after.is_none() || runs == end);
            if range.end == len {
                kernel.folds.put(runs - 1, open);
                kernel.count.put(0, runs);
            }
        };
        in_two_passes(len, &summarise, |a, b| a.then(b, op), &write)
    }
}

//! Top-k: each block keeps its own first `k` items, and the first `k` of those are sorted.

use crate::algorithm::dispatch::OnCpu;
use crate::cpu::{
    SMALLEST_BLOCK, block_len, for_each_block, for_each_block_of, map_blocks, reserve,
};
use crate::error::Result;
use warpiter_device::iter::OutputOf;
use warpiter_device::iter::RawInput;
use warpiter_device::kernel::sort::{Candidate, TopK};
use warpiter_device::key::{Ordinal, SortKey};
use warpiter_device::op::RawOp;

/// A block has at least this many times `k` items, so that most are turned away by one comparison.
const BLOCK_FACTOR: usize = 64;

/// Drops all but the first `k`. Returns the next, if there was one.
fn keep_first<C: Ord + Copy>(candidates: &mut Vec<C>, k: usize) -> Option<C> {
    let next = (k < candidates.len()).then(|| *candidates.select_nth_unstable(k).1);
    candidates.truncate(k);
    next
}

/// Each round halves every part at its median, until there are a few parts for each thread to sort.
fn sort<C: Ord + Send>(candidates: &mut [C]) -> Result<()> {
    let (first, len) = (candidates.as_mut_ptr(), candidates.len());
    let shortest = len.div_ceil(4 * rayon::current_num_threads()).max(SMALLEST_BLOCK);
    let mut part = shortest * len.div_ceil(shortest).next_power_of_two();
    loop {
        // SAFETY: the blocks are parts of `candidates` that do not overlap.
        unsafe {
            for_each_block_of(part, len, &|range| {
                let own = std::slice::from_raw_parts_mut(first.add(range.start), range.len());
                if part == shortest {
                    own.sort_unstable();
                } else if part / 2 < own.len() {
                    own.select_nth_unstable(part / 2);
                }
            })?;
        }
        if part == shortest {
            return Ok(());
        }
        part /= 2;
    }
}

impl<
    T: Copy,
    K: SortKey,
    I: RawInput<Item = T>,
    O: OutputOf<T>,
    F: RawOp<(T,), Out = K>,
    const SORTED: bool,
> OnCpu for TopK<I, O, F, SORTED>
{
    unsafe fn run_on_cpu(&self) -> Result<()> {
        let kernel = self;
        let TopK { input, output, k, .. } = *kernel;
        // SAFETY: `dispatch::run` requires iterators that are valid for their lengths, and blocks write slots
        // of their own.
        unsafe {
            let len = input.len_within(kernel.len);
            let kept =
                map_blocks(block_len(len).max(k.saturating_mul(BLOCK_FACTOR)), len, &|range| {
                    let (kernel, mut bound) = (*kernel, None::<Candidate<K>>);
                    let mut kept = reserve::with_capacity(range.len().min(2 * k + 1))?;
                    for index in range {
                        let key = kernel.ordinal(kernel.input.get(index));
                        if bound.is_none_or(|bound| key.is_below(bound.0)) {
                            kept.push((key, index as u64));
                            if kept.len() > 2 * k {
                                bound = keep_first(&mut kept, k);
                            }
                        }
                    }
                    keep_first(&mut kept, k);
                    Ok(kept)
                })?;
            let mut kept = reserve::concat(kept)?;
            keep_first(&mut kept, k);
            if SORTED {
                sort(&mut kept)?;
            }
            for_each_block(kept.len(), &|slots| {
                slots.for_each(|slot| output.put(slot, input.get(kept[slot].1 as usize)))
            })
        }
    }
}

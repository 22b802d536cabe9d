//! Top-k: each block keeps its own first `k` items, and the first `k` of those are sorted.

use super::super::{block_len, for_each_block, map_blocks};
use crate::Result;
use rayon::slice::ParallelSliceMut;
use warpiter_device::iter::{RawInput, RawOutput};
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

pub(crate) unsafe fn top_k<T: Copy, K: SortKey, I, O, F>(kernel: &TopK<I, O, F>) -> Result<()>
where
    I: RawInput<Item = T>,
    O: RawOutput<Item = T>,
    F: RawOp<(T,), Out = K>,
{
    let TopK { input, output, k, .. } = *kernel;
    // SAFETY: passed on from the caller. A candidate's index is an item's, and each slot is one block's.
    unsafe {
        let len = input.len_within(kernel.len);
        let kept = map_blocks(block_len(len).max(k.saturating_mul(BLOCK_FACTOR)), len, &|range| {
            let (kernel, mut kept, mut bound) = (*kernel, Vec::new(), None::<Candidate<K>>);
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
            kept
        })?;
        let mut kept = kept.concat();
        keep_first(&mut kept, k);
        kept.par_sort_unstable();
        for_each_block(kept.len(), &|slots| {
            slots.for_each(|slot| output.put(slot, input.get(kept[slot].1 as usize)))
        })
    }
}

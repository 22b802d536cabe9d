//! Sorts of rows that fit in a block, which need no scratch.

use super::grouping::Counts;
use crate::algorithm::dispatch::{self, OnCpu};
use crate::cpu::{SMALLEST_BLOCK, for_each_block_of};
use crate::error::Result;
use crate::runtime::{Binder, Stream};
use warpiter_device::desc::Describe;
use warpiter_device::index::SmallDivisor;
use warpiter_device::iter::{Contiguous, ContiguousOut, OutputOf, RawInput};
use warpiter_device::kernel::sort::SortRows;
use warpiter_device::key::SortKey;
use warpiter_device::op::RawOp;

/// The width of the groups, if they are rows that such a sort by the key op `K` can take.
pub(super) fn width<T: Copy, K: RawOp<(T,), Out: SortKey>>(counts: Counts) -> Option<usize> {
    let most = SortRows::<Contiguous<T>, K, ContiguousOut<(usize, T)>>::MOST;
    counts
        .shape
        .filter(|shape| shape.inner == 1 && counts.items > 0 && shape.len <= most)
        .map(|shape| shape.len)
}

/// Writes the first `k` items of each row in sorted order, each after its position.
///
/// # Safety
/// The counts have a [`width`], which is at least `k`, and `k` is not 0. The input has their items, the output has `k`
/// slots for each row, and `binder` lists all of the memory.
pub(super) unsafe fn sort<T: Copy, I, K, O>(
    (stream, binder): (&Stream, &mut Binder),
    (counts, k): (Counts, usize),
    (input, key, output): (I, K, O),
    is_descending: bool,
) -> Result<()>
where
    I: RawInput<Item = T> + Describe,
    K: RawOp<(T,), Out: SortKey> + Describe,
    O: OutputOf<(usize, T)> + Describe,
{
    let (rows, len, k) =
        (counts.groups, (counts.items / counts.groups) as u32, SmallDivisor::new(k as u32));
    // SAFETY: the caller has checked the iterators for these rows.
    unsafe {
        dispatch::run(
            stream,
            binder,
            None,
            SortRows { rows, len, k, is_descending, input, key, output },
        )
    }
}

impl<T: Copy, I: RawInput<Item = T>, K: RawOp<(T,), Out: SortKey>, O: OutputOf<(usize, T)>> OnCpu
    for SortRows<I, K, O>
{
    unsafe fn run_on_cpu(&self) -> Result<()> {
        let (len, k) = (self.len as usize, self.k.get() as usize);
        // SAFETY: each row is inside the input, and has `k` slots of its own.
        unsafe {
            for_each_block_of(SMALLEST_BLOCK.div_ceil(len), self.rows, &|rows| {
                let mut entries = Vec::with_capacity(len);
                for row in rows {
                    let item = |position| self.input.get(row * len + position);
                    let entry = |position| {
                        (self.key.apply((item(position),)).ordinal(self.is_descending), position)
                    };
                    entries.extend((0..len).map(entry));
                    if k < len {
                        entries.select_nth_unstable(k);
                    }
                    entries[..k].sort_unstable();
                    for (rank, (_, position)) in entries.drain(..).take(k).enumerate() {
                        self.output.put(row * k + rank, (position, item(position)));
                    }
                }
            })
        }
    }
}

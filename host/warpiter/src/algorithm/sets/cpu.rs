//! Walks over two sorted inputs on the CPU. Each block finds its own start.

use super::InTiles;
use crate::algorithm::dispatch::OnCpu;
use crate::cpu::{for_each_block, in_two_passes};
use crate::error::Result;
use std::ops::Range;
use warpiter_device::iter::{OutputOf, RawInput};
use warpiter_device::kernel::sets::{Combine, Sorted, SortedBounds, Ties, keeps};
use warpiter_device::op::CompareOp;

impl<T: Copy, A, B, F: CompareOp<T>, O: OutputOf<T>, C: OutputOf<usize>, const KINDS: usize> OnCpu
    for InTiles<A, B, F, Combine<A, B, F, O, C, KINDS>>
where
    A: RawInput<Item = T>,
    B: RawInput<Item = T>,
{
    unsafe fn run_on_cpu(&self) -> Result<()> {
        /// Gives `visit` each item that is kept in a range of the walk.
        #[inline(always)]
        unsafe fn steps<
            T: Copy,
            A: RawInput<Item = T>,
            B: RawInput<Item = T>,
            F: CompareOp<T>,
            const KINDS: usize,
        >(
            sorted: Sorted<A, B, F>,
            range: Range<usize>,
            mut visit: impl FnMut(T),
        ) {
            // SAFETY: the caller keeps the inputs alive, and a step that takes anything gives an item.
            unsafe {
                let walk = sorted.walk();
                let mut cursor = walk.cursor(
                    walk.start(range.start, Ties::Paired),
                    walk.start(range.end, Ties::Paired),
                );
                while let (takes @ ([true, _] | [_, true]), item) =
                    walk.step(&mut cursor, Ties::Paired)
                {
                    if keeps::<KINDS>(takes.map(u32::from)) != 0 {
                        visit(item.assume_init());
                    }
                }
            }
        }

        let kernel = &self.1;
        // SAFETY: `dispatch::run` requires iterators that are valid for their lengths. A block writes only the slots that
        // the first pass has given it, even if the comparison has state.
        unsafe {
            // One more step lets the last block write the count, though both inputs be empty.
            let len = kernel.sorted.walk().lens.iter().sum::<usize>() + 1;
            let count = |range| {
                let mut count = 0;
                steps::<T, A, B, F, KINDS>(kernel.sorted, range, |_| count += 1);
                count
            };
            in_two_passes(len, &count, |a, b| a + b, &|range, [before, after]| {
                let (mut slot, end, is_last) =
                    (before.unwrap_or(0), after.unwrap_or(usize::MAX), range.end == len);
                steps::<T, A, B, F, KINDS>(kernel.sorted, range, |item| {
                    if slot < end {
                        kernel.output.put(slot, item);
                        slot += 1;
                    }
                });
                if is_last {
                    kernel.count.put(0, slot);
                }
            })
        }
    }
}

impl<T: Copy, A, B, F: CompareOp<T>, O: OutputOf<usize>, const UPPER: bool> OnCpu
    for InTiles<A, B, F, SortedBounds<A, B, F, O, UPPER>>
where
    A: RawInput<Item = T>,
    B: RawInput<Item = T>,
{
    unsafe fn run_on_cpu(&self) -> Result<()> {
        // SAFETY: `dispatch::run` requires iterators that are valid for their lengths, and each block has values of its own.
        unsafe {
            for_each_block(self.1.sorted.walk().lens[0], &|values| {
                let (kernel, ties) = (self.1, SortedBounds::<A, B, F, O, UPPER>::TIES);
                let walk = kernel.sorted.walk();
                let mut bound = 0;
                for value in values {
                    bound = walk.bound_from(value, bound, ties);
                    kernel.output.put(value, bound);
                }
            })
        }
    }
}

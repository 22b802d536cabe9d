//! Merges on the CPU. Each block finds its start on the merge path.

use crate::algorithm::dispatch::OnCpu;
use crate::cpu::{for_each_block, partition_point};
use crate::error::Result;
use std::hint::select_unpredictable;
use warpiter_device::iter::OutputOf;
use warpiter_device::iter::RawInput;
use warpiter_device::kernel::{Merge, candidates};
use warpiter_device::op::CompareOp;

impl<T: Copy, A: RawInput<Item = T>, B: RawInput<Item = T>, O: OutputOf<T>, F: CompareOp<T>> OnCpu
    for Merge<A, B, O, F>
{
    unsafe fn run_on_cpu(&self) -> Result<()> {
        let kernel = self;
        // SAFETY: `dispatch::run` requires iterators that are valid for their lengths, and blocks write slots
        // of their own.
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
}

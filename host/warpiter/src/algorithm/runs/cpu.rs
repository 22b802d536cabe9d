//! Keyed folds on the CPU, in two passes: one sums up each block, and one writes the block.

use crate::algorithm::dispatch::OnCpu;
use crate::cpu::{in_two_passes, panics};
use crate::error::Result;
use std::ops::Range;
use warpiter_device::failure::Fault;
use warpiter_device::iter::OutputOf;
use warpiter_device::iter::{Constant, Raw, RawInput};
use warpiter_device::kernel::{Lengths, Runs, Segmented};
use warpiter_device::op::FoldOp;
use warpiter_device::op::{Flagged, Sum};

impl<T: Copy, Key: Copy, K, V, KO, VO, C, F> OnCpu for Runs<K, V, KO, VO, C, F>
where
    K: RawInput<Item = Flagged<Key>>,
    V: RawInput<Item = T>,
    KO: OutputOf<Key>,
    VO: OutputOf<T>,
    C: OutputOf<usize>,
    F: FoldOp<T>,
{
    unsafe fn run_on_cpu(&self) -> Result<()> {
        let kernel = self;
        // SAFETY: `dispatch::run` requires iterators that are valid for their lengths, and blocks write slots
        // of their own.
        unsafe {
            let (len, op) = (kernel.input.len_within(kernel.len), |a, b| kernel.op.apply((a, b)));
            if len == 0 {
                return panics::catch(&mut || kernel.count.put(0, 0));
            }
            let summarise = |range: Range<usize>| {
                let kernel = *kernel;
                let is_head = |index| kernel.input.0.get(index).1[0];
                let heads = range.clone().filter(|&index| is_head(index)).count();
                let last = range
                    .clone()
                    .rfind(|&index| heads > 0 && is_head(index))
                    .unwrap_or(range.start);
                let open = (last + 1..range.end).fold(kernel.input.1.get(last), |open, index| {
                    op(open, kernel.input.1.get(index))
                });
                Segmented { heads, open }
            };
            let write = |range: Range<usize>, [before, after]: [Option<Segmented<usize, T>>; 2]| {
                let kernel = *kernel;
                let is_head = |index| kernel.input.0.get(index).1[0];
                let Segmented { heads: mut runs, mut open } =
                    before.unwrap_or_else(|| Segmented { heads: 0, open: kernel.input.1.get(0) });
                let end = after.map_or(usize::MAX, |after| after.heads);
                for index in range.clone() {
                    let value = kernel.input.1.get(index);
                    if is_head(index) {
                        Fault::Inconsistent.unless(runs < end);
                        kernel.keys.put(runs, kernel.input.0.get(index).0);
                        if runs > 0 {
                            kernel.folds.put(runs - 1, open);
                        }
                        (runs, open) = (runs + 1, value);
                    } else {
                        open = kernel.op.apply((open, value));
                    }
                }
                Fault::Inconsistent.unless(after.is_none() || runs == end);
                if range.end == len {
                    kernel.folds.put(runs - 1, open);
                    kernel.count.put(0, runs);
                }
            };
            in_two_passes(len, &summarise, |a, b| a.then(b, op), &write)
        }
    }
}

impl<K: RawInput, KO, LO, C> OnCpu for Lengths<K, KO, LO, C>
where
    Runs<K, Constant<usize>, KO, LO, C, Sum>: OnCpu,
{
    unsafe fn run_on_cpu(&self) -> Result<()> {
        // SAFETY: the fold of ones has the same iterators and lengths.
        unsafe { self.0.run_on_cpu() }
    }
}

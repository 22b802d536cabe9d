//! Searches on the CPU. A block stops once an earlier one has found an item.

use crate::algorithm::dispatch::OnCpu;
use crate::cpu::{for_each_block, panics};
use crate::error::Result;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use warpiter_device::iter::OutputOf;
use warpiter_device::iter::RawInput;
use warpiter_device::kernel::Find;
use warpiter_device::kernel::find::Question;
use warpiter_device::op::RawOp;

impl<T: Copy, I, O, F, Q> OnCpu for Find<I, O, F, Q>
where
    I: RawInput<Item = T>,
    O: OutputOf<Q::Answer>,
    F: RawOp<(T,), Out = bool>,
    Q: Question<T>,
{
    unsafe fn run_on_cpu(&self) -> Result<()> {
        let kernel = self;
        /// Items are tested this many at a time, with no branch, so that the loop vectorises.
        const BATCH: usize = 256;

        let best = AtomicUsize::new(usize::MAX);
        // SAFETY: `dispatch::run` requires iterators that are valid for their lengths, and blocks write slots
        // of their own.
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
}

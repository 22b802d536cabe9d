//! Folds over axes on the CPU.

use crate::cpu::{MOST_BLOCKS, SMALLEST_BLOCK, for_each_block_of, map_blocks, reserve};
use crate::error::Result;
use warpiter_device::DeviceValue;
use warpiter_device::iter::OutputOf;
use warpiter_device::iter::RawInput;
use warpiter_device::kernel::Axes;
use warpiter_device::op::FoldOp;

/// # Safety
/// The kernel would be safe to launch, if its memory were a GPU's. It takes single items.
pub(in crate::algorithm) unsafe fn reduce_axes<T, I, O, F, const VECTORS: u8>(
    kernel: &Axes<I, O, F, VECTORS>,
    is_kept_fastest: bool,
) -> Result<()>
where
    T: DeviceValue,
    I: RawInput<Item = T>,
    O: OutputOf<T>,
    F: FoldOp<T>,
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
    // SAFETY: the plan was made for the kernel's operands in host memory, and each block folds outputs of its
    // own.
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

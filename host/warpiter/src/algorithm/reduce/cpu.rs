//! Folds on the CPU. Each block makes a partial result, and those are folded in order.

use super::Fold;
use crate::algorithm::dispatch::OnCpu;
use crate::cpu::{block_len, map_blocks, panics};
use crate::error::Result;
use std::ops::Range;
use warpiter_device::DeviceValue;
use warpiter_device::failure::Fault;
use warpiter_device::iter::{OutputOf, RawInput};
use warpiter_device::kernel::axes::SINGLES;
use warpiter_device::op::FoldOp;

/// Independent totals in a commutative fold, which the compiler can keep in vector registers.
const LANES: usize = 16;

/// Totals that are larger than this fit in no register, and get no lanes.
const LANE_BYTES: usize = 256;

/// # Safety
/// The range is not empty and is inside the input, and the op's buffers are alive.
pub(in crate::algorithm) unsafe fn fold_block<T: Copy, I: RawInput<Item = T>, F: FoldOp<T>>(
    input: I,
    op: F,
    mut range: Range<usize>,
) -> T {
    // SAFETY: the caller guarantees that the range is inside the input and not empty, and that the op's buffers
    // are alive.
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

impl<T: DeviceValue, I: RawInput<Item = T>, O: OutputOf<T>, F: FoldOp<T>, const KEEPS: bool> OnCpu
    for Fold<I, O, F, KEEPS>
{
    unsafe fn run_on_cpu(&self) -> Result<()> {
        let Self { input, output, op, init, len, .. } = *self;
        // SAFETY: the job checked that the input has `len` items and the output a slot, or made the plan for their shape.
        unsafe {
            if const { Self::IS_PLANNED }
                && let Some(plan) = &self.plan
            {
                return crate::algorithm::axes::cpu::reduce_axes(
                    &self.kernel_for::<SINGLES>(plan),
                    plan.is_kept_fastest,
                );
            }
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
}

//! Transforms on the CPU: by index, or over views a tile at a time.

use super::Moves;
use crate::algorithm::dispatch::OnCpu;
use crate::cpu::loops::{for_each_place, lengthen_innermost};
use crate::cpu::{SMALLEST_BLOCK, for_each_block, for_each_block_of};
use crate::error::Result;
use crate::plan::host::HostPlan;
use crate::plan::{Method, Values};
use warpiter_device::iter::{OutputOf, RawInput, Steps, Vector};

/// Calls `row` with the start, the strides and the length of each row of each tile.
///
/// # Safety
/// `row` can be called on several threads at once, for different rows.
unsafe fn for_each_row(
    plan: &HostPlan,
    origins: Values,
    row: &dyn Fn(&Values, &Values, usize),
) -> Result<()> {
    let move_tile = |number: usize| {
        let (at, mut loops) = plan.tile(number, origins);
        loops.retain(|axis| axis.extent > 1);
        lengthen_innermost(&mut loops);
        let Some((inner, outer)) = loops.split_first() else { return row(&at, &at, 1) };
        for_each_place(outer, at, |at| row(at, &inner.strides, inner.extent));
    };
    // SAFETY: the caller guarantees that `row` can run on several threads at once, and no two tiles share a
    // row.
    unsafe {
        for_each_block_of(SMALLEST_BLOCK.div_ceil(plan.tile_len()), plan.tiles(), &|tiles| {
            tiles.for_each(move_tile)
        })
    }
}

/// # Safety
/// The plan is for the operands of these two, which start at `origins` in the host's memory.
unsafe fn by_tiles<I: RawInput, O: OutputOf<I::Item>>(
    plan: &HostPlan,
    origins: Values,
    (input, output): (I, O),
) -> Result<()> {
    // SAFETY: the caller guarantees that the plan is for these operands, so each row is inside its array.
    unsafe {
        for_each_row(plan, origins, &|&start, &strides, len| {
            // Local copies cannot be changed by the stores, and so stay in registers.
            let (input, output, steps) = (input, output, &Steps::default());
            for k in 0..len as isize {
                let first: Values =
                    std::array::from_fn(|operand| start[operand] + k * strides[operand]);
                let item = input.finish_all::<1>(input.fetch_from(0, &Vector { first, steps }));
                output.put_to(I::FOOTPRINT.operands, &Vector { first, steps }, item);
            }
        })
    }
}

/// # Safety
/// The input and the output are valid for `len` items.
pub(crate) unsafe fn in_order<I: RawInput, O: OutputOf<I::Item>>(
    input: I,
    output: O,
    len: usize,
) -> Result<()> {
    // SAFETY: each index is below `len` and is written by one block.
    unsafe {
        for_each_block(input.len_within(len), &|range| {
            // Local copies cannot be changed by the stores, so the loop can be vectorised.
            let (input, output) = (input, output);
            range.for_each(|index| output.put(index, input.get(index)));
        })
    }
}

impl<I: RawInput, O: OutputOf<I::Item>> OnCpu for Moves<I, O> {
    unsafe fn run_on_cpu(&self) -> Result<()> {
        // SAFETY: the job checked both sides against `len`, and made the plan for their operands.
        unsafe {
            if const { Self::IS_PLANNED }
                && let Some(bound) = &self.plan
                && let Method::Host(host) = &bound.plan.method
            {
                return by_tiles(host, bound.rebased(host.origins), (self.input, self.output));
            }
            in_order(self.input, self.output, self.len)
        }
    }
}

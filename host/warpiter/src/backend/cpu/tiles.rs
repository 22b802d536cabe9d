//! Transforms over views on the host, a tile at a time.

use super::loops::{for_each_place, lengthen_innermost};
use super::{SMALLEST_BLOCK, for_each_block_of};
use crate::Result;
use crate::plan::Values;
use crate::plan::host::HostPlan;
use warpiter_device::iter::{RawInput, RawOutput, Run, Steps};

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
        loops.retain(|(extent, _)| *extent > 1);
        lengthen_innermost(&mut loops);
        let Some((&(len, strides), outer)) = loops.split_first() else { return row(&at, &at, 1) };
        for_each_place(outer, at, |at| row(at, strides, len));
    };
    // SAFETY: passed on from the caller.
    unsafe {
        for_each_block_of(SMALLEST_BLOCK.div_ceil(plan.tile_len()), plan.tiles(), &|tiles| {
            tiles.for_each(move_tile)
        })
    }
}

/// # Safety
/// The plan is for the operands of these two, which start at `origins` in the host's memory.
pub(crate) unsafe fn transform_tiles<I: RawInput, O: RawOutput<Item = I::Item>>(
    plan: &HostPlan,
    origins: Values,
    (input, output): (I, O),
) -> Result<()> {
    // SAFETY: passed on from the caller. Each item is in one row.
    unsafe {
        for_each_row(plan, origins, &|&start, &strides, len| {
            // Local copies cannot be changed by the stores, and so stay in registers.
            let (input, output, steps) = (input, output, &Steps::default());
            for k in 0..len as isize {
                let first: Values =
                    std::array::from_fn(|operand| start[operand] + k * strides[operand]);
                let item = input.finish_all::<1>(input.fetch_from(0, &Run { first, steps }));
                output.put_to(I::FOOTPRINT.operands, &Run { first, steps }, item);
            }
        })
    }
}

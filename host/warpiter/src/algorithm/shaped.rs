//! Launches the kernels that follow a plan over a shape.
//!
//! Each function is safe to call if its plan was made for these operands, they are those of the two
//! raw iterators, and `binder` lists their memory and has the plan's table.

use crate::bind::Binder;
use crate::plan::Operands;
use crate::{Result, Stream};
use warpiter_device::desc::Describe;
use warpiter_device::iter::{RawInput, RawOutput};
use warpiter_device::kernel::tiles::TilesPlan;
use warpiter_device::kernel::{Rows, RowsPlan, Tiles};

pub(super) unsafe fn rows<I: RawInput + Describe, O: RawOutput<Item = I::Item> + Describe>(
    stream: &Stream,
    binder: &Binder,
    plan: &RowsPlan,
    operands: &Operands<'_>,
    (input, output): (I, O),
) -> Result<()> {
    // SAFETY: passed on from the caller, and the kernel gets the grid of its plan.
    unsafe {
        stream.launch(binder, |_| {
            let mut kernel = Rows { plan: *plan, input, output };
            operands.rebase(&mut kernel.plan.origins);
            (kernel, plan.blocks())
        })
    }
}

pub(super) unsafe fn tiles<I: RawInput + Describe, O: RawOutput<Item = I::Item> + Describe>(
    stream: &Stream,
    binder: &Binder,
    plan: &TilesPlan,
    operands: &Operands<'_>,
    (input, output): (I, O),
) -> Result<()> {
    // SAFETY: passed on from the caller, and the kernel gets the grid of its plan.
    unsafe {
        stream.launch(binder, |_| {
            let mut kernel = Tiles { plan: *plan, input, output };
            operands.rebase(kernel.plan.operands.iter_mut().map(|operand| &mut operand.origin));
            (kernel, plan.order.blocks as usize)
        })
    }
}

//! A plan together with the addresses of one job.

use super::{Method, Operands, Plan, Target, Values, Work};
use std::rc::Rc;
use warpiter_device::iter::{RawInput, RawOutput};
use warpiter_device::kernel::transpose::Transpose;
use warpiter_device::kernel::{Rows, Tiles};

/// A cached plan, and what one job adds to each operand's origin. It borrows nothing.
pub(crate) struct BoundPlan {
    pub(crate) plan: Rc<Plan>,
    bases: Values,
}

impl BoundPlan {
    /// `shape` has items, and the operands are made for that shape.
    pub(crate) fn new(
        work: Work,
        target: Target,
        shape: &[usize],
        operands: &Operands<'_>,
    ) -> Self {
        let mut bases = Values::default();
        operands.rebase(&mut bases);
        Self { plan: Plan::cached(work, target, shape, operands), bases }
    }

    /// Turns the plan's origins into this job's.
    pub(crate) fn rebased<const N: usize>(&self, origins: [isize; N]) -> [isize; N] {
        std::array::from_fn(|operand| origins[operand] + self.bases[operand])
    }

    /// The kernel that moves rows, if the plan is for that kernel.
    pub(crate) fn rows<I: RawInput, O: RawOutput>(
        &self,
        input: I,
        output: O,
    ) -> Option<Rows<I, O>> {
        let Method::Rows(mut plan) = self.plan.method else { return None };
        plan.origins = self.rebased(plan.origins);
        Some(Rows { plan, input, output })
    }

    /// The kernel that transposes matrices, if the plan is for that kernel.
    pub(crate) fn transpose(&self) -> Option<Transpose> {
        let Method::Transpose(kernel) = self.plan.method else { return None };
        Some(Transpose { origins: self.rebased(kernel.origins), ..kernel })
    }

    /// The kernel that moves tiles through shared memory, if the plan is for that kernel.
    pub(crate) fn tiles<I: RawInput, O: RawOutput>(
        &self,
        input: I,
        output: O,
    ) -> Option<Tiles<I, O>> {
        let Method::Tiles(tiled) = &self.plan.method else { return None };
        let mut plan = tiled.plan;
        plan.operands.iter_mut().zip(self.bases).for_each(|(operand, base)| operand.origin += base);
        Some(Tiles { plan, input, output })
    }
}

//! The choice among the kernels of a transform.

use crate::algorithm::dispatch::{Choice, OnGpu};
use crate::plan::BoundPlan;
use crate::runtime::can_launch;
use warpiter_device::desc::Describe;
use warpiter_device::iter::{OutputOf, RawInput};
use warpiter_device::kernel::{Tiles, Transform};

/// Moves `len` items, of which there is at least one, from a raw input to a raw output.
pub(crate) struct Moves<I, O> {
    pub(super) input: I,
    pub(super) output: O,
    pub(super) len: usize,
    /// The plan over the views' shape. Without a plan, the items go by index.
    pub(super) plan: Option<BoundPlan>,
}

impl<I: RawInput, O: OutputOf<I::Item>> Moves<I, O> {
    /// Whether the kernels that follow a plan are of use, and can be built. A plan follows the order of some output.
    pub(super) const IS_PLANNED: bool = {
        let footprint = I::FOOTPRINT.and(O::FOOTPRINT);
        footprint.has_views
            && footprint.can_be_planned()
            && O::FOOTPRINT.operands > 0
            && can_launch::<Tiles<I, O>>()
    };

    pub(crate) fn in_order(input: I, output: O, len: usize) -> Self {
        Self { input, output, len, plan: None }
    }
}

impl<I: RawInput + Describe, O: OutputOf<I::Item> + Describe> OnGpu for Moves<I, O> {
    fn offer_kernels(choice: &mut impl Choice<Self>) {
        if const { Self::IS_PLANNED } {
            choice.offer(|job| job.plan.as_ref()?.rows(job.input, job.output));
            choice.offer(|job| job.plan.as_ref()?.tiles(job.input, job.output));
        } else {
            choice.offer(|job| Transform::<I, O, true>::new(job.input, job.output, job.len));
        }
        // Single items serve views that have no plan, and arrays that are misaligned with each other.
        if const { Self::IS_PLANNED || I::FOOTPRINT.and(O::FOOTPRINT).has_arrays() } {
            choice.offer(|job| Transform::<I, O, false>::new(job.input, job.output, job.len));
        }
    }
}

//! Plans a fold over some axes.

use super::operands::Operands;
use super::space::{Axis, Space, Values, volume};
use super::{Target, space};
use crate::error::{Error, Result};
use crate::layout::merge_axes;
use std::num::NonZeroU32;
use warpiter_device::index::Table;
use warpiter_device::iter::Steps;
use warpiter_device::kernel::THREADS;
use warpiter_device::kernel::axes::{
    Arrangement, AxesPlan, FOLDED_VECTORS, KEPT_VECTORS, SINGLES, SlidePlan,
};

const LANE_BITS: u32 = warpiter_device::kernel::LANES.ilog2();
const WARP_BITS: u32 = warpiter_device::kernel::WARPS.ilog2();
/// The batches of loads that a thread aims for, to outweigh what it does before and after them.
const BATCHES: usize = 32;
/// A job with fewer blocks than this gives its threads fewer batches.
const FEW_BLOCKS: usize = 2048;
/// What neighbouring lanes load together, if each then still has a batch.
const SPAN_BYTES: usize = 128;
/// The most vectors in a fold that one thread does whole, with one load of it in flight.
const MOST_WHOLE: usize = 16;
const MOST_SHARED_BYTES: usize = 32 << 10;

/// What one variant of the kernel moves.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sizes {
    /// The items in a vector.
    pub(crate) width: usize,
    /// The vectors in a batch of loads.
    pub(crate) batch: usize,
    /// The bytes of one thread's totals.
    pub(crate) totals: usize,
}

/// A fold's axes, in the order in which they lie in memory.
pub(crate) struct FoldAxes {
    space: Space,
    /// The input that decides that order: the first of those that move the most memory.
    lead: usize,
}

fn bits(count: usize) -> u32 {
    count.next_power_of_two().ilog2()
}

impl FoldAxes {
    /// `folded` has a bit for each axis to fold. Unless the op commutes, those keep their order.
    pub(crate) fn new(
        shape: &[usize],
        folded: u64,
        operands: &Operands<'_>,
        commutes: bool,
    ) -> Self {
        let mut space = Space::new(shape, folded, operands);
        let bytes = |number: usize, item_bytes: usize| {
            let moving =
                space.axes.iter().chain(&space.folded).filter(|axis| axis.strides[number] != 0);
            moving.fold(item_bytes, |bytes, axis| bytes.saturating_mul(axis.extent))
        };
        let largest =
            space.input_arrays().rev().max_by_key(|&(number, item)| bytes(number, item.bytes));
        let lead = largest.map_or(0, |array| array.0);
        space::order(&mut space.axes, &mut space.origins, lead);
        if commutes {
            space::order(&mut space.folded, &mut space.origins, lead);
        }
        merge_axes(&mut space.axes);
        merge_axes(&mut space.folded);
        Self { space, lead }
    }

    fn nearest(&self, axes: &[Axis]) -> usize {
        axes.first().map_or(usize::MAX, |axis| axis.distance(self.lead))
    }

    /// Whether neighbours in memory go to different outputs.
    pub(crate) fn is_kept_fastest(&self) -> bool {
        self.nearest(&self.space.axes) < self.nearest(&self.space.folded)
    }

    /// The axes that have the fastest, and the others.
    fn fast_and_slow(&self) -> (&[Axis], &[Axis]) {
        let (kept, folded) = (&self.space.axes, &self.space.folded);
        if self.is_kept_fastest() { (kept, folded) } else { (folded, kept) }
    }

    fn steps(&self, width: usize) -> Steps {
        let (fast, slow) = self.fast_and_slow();

        self.space.steps(
            fast.first().unwrap_or(&Axis::SINGLE),
            width,
            fast.iter().skip(1).chain(slow),
        )
    }

    /// The variant of the kernel to use, given the length of a vector along kept and folded axes.
    pub(crate) fn variant(&self, target: Target, kept_width: usize, folded_width: usize) -> u8 {
        if target == Target::Cpu {
            return SINGLES;
        }
        let (variant, width) = if self.is_kept_fastest() {
            (KEPT_VECTORS, kept_width)
        } else {
            (FOLDED_VECTORS, folded_width)
        };
        let is_whole =
            self.fast_and_slow().0.first().is_some_and(|axis| axis.extent.is_multiple_of(width));
        let vectors = self.steps(width).vectors;
        if width > 1
            && is_whole
            && self.space.input_arrays().all(|(number, _)| vectors & 1 << number != 0)
        {
            variant
        } else {
            SINGLES
        }
    }

    /// Spreads a block over `kept` outputs with `folded` vectors each. Also gives the number of warps
    /// that each output has work for.
    fn arrange(&self, sizes: Sizes, kept: usize, folded: usize) -> (Arrangement, usize) {
        let (fast, slow) = self.fast_and_slow();
        let near = fast.iter().take_while(|axis| axis.distance(self.lead) <= self.nearest(slow));
        let near =
            bits(near.map(|axis| axis.extent).product::<usize>() / sizes.width).min(LANE_BITS);
        let all_batches = kept.saturating_mul(folded) / sizes.batch;
        let batches = (all_batches / (THREADS * FEW_BLOCKS)).clamp(1, BATCHES);
        // With this many lanes for an output, each has that many batches.
        let lanes_for =
            |batches: usize| bits(folded.div_ceil(batches * sizes.batch)).min(LANE_BITS);
        let busy = lanes_for(batches);
        let (fast_parts, lane_outputs) = if self.is_kept_fastest() {
            (0, near.max(LANE_BITS - busy))
        } else {
            let span = bits(SPAN_BYTES / self.nearest(fast).saturating_mul(sizes.width));
            let fast_parts = near.min(busy.max(span.min(lanes_for(1))));
            (fast_parts, LANE_BITS - fast_parts)
        };
        let lane_outputs = lane_outputs.min(bits(kept));

        let warps = folded.div_ceil((batches * sizes.batch) << (LANE_BITS - lane_outputs));
        let warp_outputs = if sizes.totals << (lane_outputs + WARP_BITS) > MOST_SHARED_BYTES {
            WARP_BITS
        } else {
            WARP_BITS.saturating_sub(bits(warps)).min(bits(kept) - lane_outputs)
        };
        (Arrangement { fast_parts, lane_outputs, warp_outputs }, warps)
    }

    /// The plan for outputs that overlap along a kept axis, if they do and are enough to have a thread for each few.
    pub(crate) fn slide(&self, table: &Table) -> Option<SlidePlan> {
        let Space { axes, folded, inputs, origins, items, .. } = &self.space;
        let (window, row) = folded.split_last()?;
        let slides = |axis: &Axis| {
            axis.extent >= SlidePlan::OUTPUTS
                && axis.strides[..*inputs] == window.strides[..*inputs]
        };
        let (number, &along) = axes.iter().enumerate().find(|axis| slides(axis.1))?;
        if volume(folded) == 0
            || volume(folded) > (volume(axes) / SlidePlan::OUTPUTS).min(i32::MAX as usize)
        {
            return None;
        }
        // Neighbouring threads take neighbouring columns, so the axis that slides goes after the fastest other one.
        let mut columns = axes.clone();
        columns.remove(number);
        let (number, extent) =
            (number.max(1).min(columns.len()), along.extent.div_ceil(SlidePlan::OUTPUTS));
        columns.insert(number, Axis { extent, ..along.in_vectors_of(SlidePlan::OUTPUTS) });
        let calculator = |axes: &[Axis]| {
            table.calculator(items.len(), axes.iter().map(|axis| (axis.extent, axis.strides)))
        };
        let coordinates = columns.iter().enumerate().map(|(k, axis)| {
            (axis.extent, [isize::from(k == number) * SlidePlan::OUTPUTS as isize])
        });
        Some(SlidePlan {
            columns_calculator: calculator(&columns),
            coordinate_calculator: table.calculator(1, coordinates),
            row_calculator: calculator(row),
            columns: volume(&columns),
            extent: along.extent,
            window: [window.extent as u32, volume(row) as u32],
            origins: *origins,
            steps: Steps { strides: along.strides, vectors: 0 },
        })
    }

    /// The plan with one block for each group of outputs. The launch may split the groups further.
    pub(crate) fn plan(&self, sizes: Sizes, table: &Table) -> Result<AxesPlan> {
        let (mut kept, mut folded) = (self.space.axes.clone(), self.space.folded.clone());
        if let Some(fastest) =
            if self.is_kept_fastest() { &mut kept } else { &mut folded }.first_mut()
        {
            *fastest = fastest.in_vectors_of(sizes.width);
        }
        folded.retain(|axis| axis.extent != 1);
        let calculator = |axes: &[Axis]| {
            table.calculator(
                self.space.items.len(),
                axes.iter().map(|axis| (axis.extent, axis.strides)),
            )
        };
        let (arrangement, warps) = self.arrange(sizes, volume(&kept), volume(&folded));
        let is_whole =
            arrangement.group() == THREADS && warps <= 1 && volume(&folded) <= MOST_WHOLE;
        let group =
            arrangement.group() * if is_whole { AxesPlan::whole_folds(sizes.batch) } else { 1 };
        let groups = i32::try_from(volume(&kept).div_ceil(group)).ok();
        let mut steps = self.steps(sizes.width);
        if !self.is_kept_fastest() {
            // The outputs then come singly.
            steps.vectors &= (1 << self.space.inputs) - 1;
        }
        let mut plan = AxesPlan {
            kept_calculator: calculator(&kept),
            folded_calculator: calculator(&folded),
            kept: volume(&kept),
            folded: volume(&folded),
            is_whole,
            is_straight: match folded[..] {
                [] => false,
                [_] => true,
                [fastest, ..] => fastest.extent >= 2 * sizes.batch * arrangement.lane_parts(),
            },
            lane_strides: folded.first().map_or_else(Values::default, |axis| {
                axis.in_vectors_of(arrangement.lane_parts()).strides
            }),
            share: 0,
            groups: groups
                .and_then(|groups| NonZeroU32::new(groups as u32))
                .ok_or(Error::Overflow { what: "the number of blocks in a grid" })?,
            splits: 1,
            most_splits: warps.div_ceil(arrangement.warp_parts()),
            arrangement,
            origins: self.space.origins,
            steps,
        };
        plan.share_out(1, sizes.batch);
        Ok(plan)
    }
}

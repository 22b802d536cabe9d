//! Plans a fold over some axes.

use super::operands::Operands;
use super::space::{self, Axis, Space, Values, volume};
use crate::{Error, Result};
use std::num::NonZeroU32;
use warpiter_device::index::Table;
use warpiter_device::iter::Steps;
use warpiter_device::kernel::axes::{Arrangement, AxesPlan, FOLDED_RUNS, KEPT_RUNS, SINGLES};
use warpiter_device::kernel::{Scratch, THREADS};

const LANE_BITS: u32 = warpiter_device::kernel::LANES.ilog2();
const WARP_BITS: u32 = warpiter_device::kernel::WARPS.ilog2();
/// The batches of loads that a thread aims for, to outweigh what it does before and after them.
const BATCHES: usize = 32;
/// A job with fewer blocks than this gives its threads fewer batches.
const FEW_BLOCKS: usize = 2048;
/// With this many times as many blocks as run at once, a last wave that is nearly empty costs little.
const ENOUGH_WAVES: usize = 4;
/// What neighbouring lanes load together, if each then still has a batch.
const STRETCH_BYTES: usize = 128;
/// The most runs in a fold that one thread does whole, with one load of it in flight.
const MOST_WHOLE: usize = 16;
const MOST_SHARED_BYTES: usize = 32 << 10;

/// What one variant of the kernel moves.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sizes {
    /// The items in a run.
    pub(crate) run: usize,
    /// The runs in a batch of loads.
    pub(crate) batch: usize,
    /// The bytes of one thread's totals.
    pub(crate) totals: usize,
}

/// A fold's axes, in the order in which they lie in memory.
pub(crate) struct Fold {
    space: Space,
    /// The input that decides that order: the first of those that move the most memory.
    lead: usize,
}

fn bits(count: usize) -> u32 {
    count.next_power_of_two().ilog2()
}

impl Fold {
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
        space::merge(&mut space.axes);
        space::merge(&mut space.folded);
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

    fn steps(&self, run: usize) -> Steps {
        let (fast, slow) = self.fast_and_slow();
        let single = Axis { extent: 1, strides: Values::default() };
        self.space.steps(fast.first().unwrap_or(&single), run, fast.iter().skip(1).chain(slow))
    }

    /// The variant of the kernel to use, given the length of a run along kept and folded axes.
    pub(crate) fn variant(&self, kept_run: usize, folded_run: usize) -> u8 {
        let (variant, run) =
            if self.is_kept_fastest() { (KEPT_RUNS, kept_run) } else { (FOLDED_RUNS, folded_run) };
        let is_whole =
            self.fast_and_slow().0.first().is_some_and(|axis| axis.extent.is_multiple_of(run));
        let vectors = self.steps(run).vectors;
        if run > 1
            && is_whole
            && self.space.input_arrays().all(|(number, _)| vectors & 1 << number != 0)
        {
            variant
        } else {
            SINGLES
        }
    }

    /// Spreads a block over `kept` outputs with `folded` runs each. Also gives the number of warps
    /// that each output has work for.
    fn arrange(&self, sizes: Sizes, kept: usize, folded: usize) -> (Arrangement, usize) {
        let (fast, slow) = self.fast_and_slow();
        let near = fast.iter().take_while(|axis| axis.distance(self.lead) <= self.nearest(slow));
        let near = bits(near.map(|axis| axis.extent).product::<usize>() / sizes.run).min(LANE_BITS);
        let all_batches = kept.saturating_mul(folded) / sizes.batch;
        let batches = (all_batches / (THREADS * FEW_BLOCKS)).clamp(1, BATCHES);
        // With this many lanes for an output, each has that many batches.
        let lanes_for =
            |batches: usize| bits(folded.div_ceil(batches * sizes.batch)).min(LANE_BITS);
        let busy = lanes_for(batches);
        let (fast_parts, lane_outputs) = if self.is_kept_fastest() {
            (0, near.max(LANE_BITS - busy))
        } else {
            let stretch = bits(STRETCH_BYTES / self.nearest(fast).saturating_mul(sizes.run));
            let fast_parts = near.min(busy.max(stretch.min(lanes_for(1))));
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

    /// The plan with one block for each group, and the most splits that would have work to do.
    pub(crate) fn plan(&self, sizes: Sizes, table: &Table) -> Result<(AxesPlan, usize)> {
        let (mut kept, mut folded) = (self.space.axes.clone(), self.space.folded.clone());
        if let Some(fastest) =
            if self.is_kept_fastest() { &mut kept } else { &mut folded }.first_mut()
        {
            *fastest = fastest.in_runs(sizes.run);
        }
        folded.retain(|axis| axis.extent != 1);
        let walk = |axes: &[Axis]| {
            table.walk(self.space.items.len(), axes.iter().map(|axis| (axis.extent, axis.strides)))
        };
        let (arrangement, warps) = self.arrange(sizes, volume(&kept), volume(&folded));
        let is_whole =
            arrangement.group() == THREADS && warps <= 1 && volume(&folded) <= MOST_WHOLE;
        let group =
            arrangement.group() * if is_whole { AxesPlan::whole_folds(sizes.batch) } else { 1 };
        let groups = i32::try_from(volume(&kept).div_ceil(group)).ok();
        let mut steps = self.steps(sizes.run);
        if !self.is_kept_fastest() {
            // The outputs then come singly.
            steps.vectors &= (1 << self.space.inputs) - 1;
        }
        let mut plan = AxesPlan {
            kept_walk: walk(&kept),
            folded_walk: walk(&folded),
            kept: volume(&kept),
            folded: volume(&folded),
            is_whole,
            is_straight: match folded[..] {
                [] => false,
                [_] => true,
                [fastest, ..] => fastest.extent >= 2 * sizes.batch * arrangement.lane_parts(),
            },
            lane_strides: folded.first().map_or_else(Values::default, |axis| {
                axis.in_runs(arrangement.lane_parts()).strides
            }),
            share: 0,
            groups: groups
                .and_then(|groups| NonZeroU32::new(groups as u32))
                .ok_or(Error::Overflow { what: "the number of blocks in a grid" })?,
            splits: 1,
            arrangement,
            origins: self.space.origins,
            steps,
        };
        share_out(&mut plan, 1, sizes.batch);
        Ok((plan, warps.div_ceil(arrangement.warp_parts())))
    }
}

fn share_out(plan: &mut AxesPlan, splits: usize, batch: usize) {
    let share = plan.folded.div_ceil(splits * plan.arrangement.warp_parts());
    (plan.share, plan.splits) =
        (share.next_multiple_of(plan.arrangement.lane_parts() * batch), splits as u32);
}

/// The room that the blocks need for their partials.
pub(crate) fn partials_bytes(plan: &AxesPlan, sizes: Sizes) -> usize {
    plan.groups.get() as usize * plan.splits as usize * plan.arrangement.group() * sizes.totals
}

/// How many blocks should share each group, at most `most`, so that they come in nearly full waves
/// on a device that runs `resident` at once and has `room` bytes for partials.
pub(crate) fn split(plan: &mut AxesPlan, most: usize, sizes: Sizes, resident: usize, room: usize) {
    let groups = plan.groups.get() as usize;
    if groups > Scratch::GROUP_TICKETS.min(ENOUGH_WAVES * resident) {
        return;
    }
    let most = most.min(room / (groups * plan.arrangement.group() * sizes.totals));
    let waves = (1..ENOUGH_WAVES).find(|waves| (waves * resident) % groups * 8 <= waves * resident);
    share_out(
        plan,
        (waves.unwrap_or(ENOUGH_WAVES) * resident / groups).min(most).max(1),
        sizes.batch,
    );
}

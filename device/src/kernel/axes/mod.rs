//! Folds some axes of a shape, and keeps the others.
//!
//! A block has a *group* of outputs. The bits of a thread's number pick one of them, and a part of
//! the folded axes, in whichever arrangement keeps a warp's loads together. Lanes take neighbouring
//! items, and each warp has a range of its own. With few outputs, several blocks split a group's
//! folded axes, and the last to finish folds their partials, as in [`Reduce`](super::Reduce).
//! If there are many short folds, each thread does a few whole ones instead.

mod combine;
#[cfg(not(target_arch = "nvptx64"))]
mod host;
mod read;
mod slide;

pub use slide::{Slide, SlidePlan};

use crate::index::OffsetCalculator;
use crate::iter::OutputOf;
use crate::iter::{MAX_OPERANDS, RawInput, Steps, Vector};
use crate::op::FoldOp;
use crate::tile::{Grid, Kernel, Occupancy, Scratch, Tickets};
use crate::tuning::{LANES, Tuning, WARPS};
use crate::unroll::{array, instance};
use crate::{thread, warp};
use core::num::NonZeroU32;

/// A thread takes single items.
pub const SINGLES: u8 = 0;
/// A thread takes vectors along an axis that is kept.
pub const KEPT_VECTORS: u8 = 1;
/// A thread takes vectors along the fastest axis that is folded.
pub const FOLDED_VECTORS: u8 = 2;

/// Which bits of a thread's number pick its output. The others pick its part.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Arrangement {
    /// The lowest bits of the lane, which pick parts.
    pub fast_parts: u32,
    /// The next bits of the lane, which pick outputs.
    pub lane_outputs: u32,
    /// The lowest bits of the warp, which pick outputs.
    pub warp_outputs: u32,
}

impl Arrangement {
    /// The outputs, or vectors of outputs, in a group.
    #[inline(always)]
    pub fn group(self) -> usize {
        1 << (self.lane_outputs + self.warp_outputs)
    }

    #[inline(always)]
    fn lane_bits(self) -> u32 {
        LANES.ilog2() - self.lane_outputs
    }

    /// The lanes of a warp that share an output.
    #[inline(always)]
    pub fn lane_parts(self) -> usize {
        LANES >> self.lane_outputs
    }

    /// The warps that share an output.
    #[inline(always)]
    pub fn warp_parts(self) -> usize {
        WARPS >> self.warp_outputs
    }

    /// This thread's output in the group, and its ranks among the lanes and warps that share it.
    #[inline(always)]
    fn place(self) -> (usize, usize, usize) {
        let (lane, warp) = (warp::lane_id(), thread::thread_idx_x() / LANES);
        let low = |value: usize, bits: u32| value & ((1 << bits) - 1);
        let above = lane >> self.fast_parts;
        (
            low(above, self.lane_outputs) | low(warp, self.warp_outputs) << self.lane_outputs,
            low(lane, self.fast_parts) | above >> self.lane_outputs << self.fast_parts,
            warp >> self.warp_outputs,
        )
    }
}

/// What [`Axes`] does, whatever its types. Counts are of vectors along the axis that has them.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct AxesPlan {
    /// Over the kept axes, for all operands.
    pub kept_calculator: OffsetCalculator,
    /// Over the folded axes, likewise.
    pub folded_calculator: OffsetCalculator,
    /// The number of outputs, at least 1.
    pub kept: usize,
    /// The number of items in each output's fold.
    pub folded: usize,
    /// Whether each thread has [`AxesPlan::whole_folds`] outputs to itself. A group is then a block's.
    pub is_whole: bool,
    /// Whether to go along the fastest folded axis by additions, row by row. Otherwise each vector is found by
    /// an offset calculator, so that a batch can have several short rows.
    pub is_straight: bool,
    /// Along that axis, for as many vectors as an output has lanes.
    pub lane_strides: [isize; MAX_OPERANDS],
    /// The length of each warp's range. The ranges of all splits cover `folded`.
    pub share: usize,
    /// The number of groups.
    pub groups: NonZeroU32,
    /// The number of blocks for each. If above 1, the scratch has tickets and partials for all.
    pub splits: u32,
    /// The most splits that would each have work to do.
    pub most_splits: usize,
    /// See [`Arrangement`].
    pub arrangement: Arrangement,
    /// Each operand's value for the first item.
    pub origins: [isize; MAX_OPERANDS],
    /// Along a vector.
    pub steps: Steps,
}

impl AxesPlan {
    /// How many short folds a thread takes, given its [`batch`](Self::batch).
    pub const fn whole_folds(batch: usize) -> usize {
        if batch < 4 { batch } else { 4 }
    }

    /// How many loads a thread makes before it uses any, for vectors of `width` items that move `bytes` each.
    pub const fn batch(width: usize, bytes: usize) -> usize {
        let mut batch = 8;
        while batch > 1 && (batch * width * bytes > 64 || batch * width > 32) {
            batch /= 2;
        }
        batch
    }

    /// Shares each output's items among so many blocks, whose threads load `batch` vectors at a time.
    pub fn share_out(&mut self, splits: usize, batch: usize) {
        let share = self.folded.div_ceil(splits * self.arrangement.warp_parts());
        self.share = share.next_multiple_of(self.arrangement.lane_parts() * batch);
        self.splits = splits as u32;
    }
}

/// The kernel. `VARIANT` is [`SINGLES`], [`KEPT_VECTORS`] or [`FOLDED_VECTORS`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Axes<I: RawInput, O, F, const VARIANT: u8> {
    /// Where the items are.
    pub plan: AxesPlan,
    /// Has [`Scratch::GROUP_TICKETS`] tickets in each bank.
    pub scratch: Scratch,
    /// The left operand of each output's fold. There is one if `folded` is 0.
    pub init: Option<I::Item>,
    /// The input, which is read through its operands.
    pub input: I,
    /// The output, which is written through its operands.
    pub output: O,
    /// Associative.
    pub op: F,
}
describe!(kernel::Axes<I: RawInput, O, F; const VARIANT: u8> as "<$0, $1, $2, $3>");

/// The folds for a vector of `K` outputs, unless there have been no items yet.
type Totals<T, const K: usize> = Option<[T; K]>;

impl<T: Copy, I: RawInput<Item = T>, O: OutputOf<T>, F: FoldOp<T>, const VARIANT: u8>
    Axes<I, O, F, VARIANT>
{
    /// The items in a vector.
    pub const WIDTH: usize = match VARIANT {
        SINGLES => 1,
        KEPT_VECTORS => I::FOOTPRINT.and(O::FOOTPRINT).shaped_width(),
        _ => I::FOOTPRINT.shaped_width(),
    };
    /// The room that one thread's totals take, in shared memory or as partials.
    pub const TOTALS_BYTES: usize = {
        let outputs = if VARIANT == KEPT_VECTORS { Self::WIDTH } else { 1 };
        (outputs * size_of::<T>() + align_of::<T>()).next_multiple_of(align_of::<T>())
    };

    #[inline(always)]
    fn apply(&self, a: T, b: T) -> T {
        // SAFETY: only `run` leads here, and its caller keeps the op's buffers alive.
        unsafe { self.op.apply((a, b)) }
    }

    #[inline(always)]
    fn merge<const K: usize>(&self, a: Totals<T, K>, b: Totals<T, K>) -> Totals<T, K> {
        match (a, b) {
            (Some(a), Some(b)) => Some(array!(|k| self.apply(a[k], b[k]))),
            (a, None) => a,
            (None, b) => b,
        }
    }

    /// The operands' values for an output's first item.
    #[inline(always)]
    unsafe fn origins_of<const M: usize>(&self, output: usize) -> [isize; M] {
        let origins = array!(|m| self.plan.origins[m]);
        // SAFETY: the calculator has a stride for each operand.
        unsafe { self.plan.kept_calculator.offsets(M, origins, [output])[0] }
    }

    #[inline(always)]
    unsafe fn store<const M: usize, const K: usize>(
        &self,
        first: [isize; M],
        totals: Totals<T, K>,
    ) {
        if let Some(totals) = self.merge(self.init.map(|init| [init; K]), totals) {
            let to = Vector { first, steps: &self.plan.steps };
            // SAFETY: the plan gives each output to one thread, and the caller passes this thread's.
            unsafe { self.output.put_to(I::FOOTPRINT.operands, &to, totals) }
        }
    }

    #[inline(always)]
    unsafe fn fold<const M: usize, const N: usize, const K: usize>(&self) {
        const { assert!(size_of::<Totals<T, K>>() <= Self::TOTALS_BYTES) };
        let (plan, block) = (&self.plan, thread::block_idx_x() as u32);
        if plan.is_whole {
            let fold_whole = instance! {
                Self::fold_whole::<M, N, K, U>;
                U = AxesPlan::whole_folds(AxesPlan::batch(N, I::FOOTPRINT.bytes)), in [1, 2, 4];
            };
            // SAFETY: the launch follows the plan, which was made for these operands and has sized the scratch.
            return unsafe { fold_whole(self) };
        }
        let (split, group) = (block / plan.groups, block % plan.groups);
        let (output, lane_part, warp_part) = plan.arrangement.place();
        let number = group as usize * plan.arrangement.group() + output;
        // SAFETY: threads past the last output fold that one too, and store nothing. All threads of
        // a block take the same barriers, and all lanes of a warp the same shuffles.
        unsafe {
            let first = self.origins_of::<M>(number.min(plan.kept - 1));
            let range = split as usize * plan.arrangement.warp_parts() + warp_part;
            let fold_range = instance! {
                Self::fold_range::<M, N, K, BATCH>;
                BATCH = AxesPlan::batch(N, I::FOOTPRINT.bytes), in [1, 2, 4, 8];
            };
            let (mut totals, mut is_second) = (fold_range(self, first, range * plan.share), false);
            loop {
                if F::COMMUTES || is_second {
                    totals = self.across_lanes(totals);
                }
                totals = self.across_warps(totals);
                if plan.splits == 1 || is_second {
                    break;
                }
                let Some(share) = self.hand_in((group, split), totals) else { return };
                (totals, is_second) = (share, true);
            }
            if lane_part == 0 && warp_part == 0 && number < plan.kept {
                self.store(first, totals);
            }
        }
    }
}

impl<T: Copy, I: RawInput<Item = T>, O: OutputOf<T>, F: FoldOp<T>, const VARIANT: u8> Kernel
    for Axes<I, O, F, VARIANT>
{
    const USES_TABLE: bool = true;
    crate::tile::has_init!(T);

    fn shared_bytes(&self) -> usize {
        let (parts, group) = (self.plan.arrangement.warp_parts(), self.plan.arrangement.group());
        size_of::<u128>() + if parts > 1 { parts * group * Self::TOTALS_BYTES } else { 0 }
    }

    fn plan(&mut self, grid: &mut Grid<'_>) -> usize {
        // A few groups are split among blocks, so that the blocks come in nearly full waves.
        let Occupancy { resident, tuning: &Tuning { enough_waves, .. }, .. } = grid.occupancy;
        let groups = self.plan.groups.get() as usize;
        if groups > Scratch::GROUP_TICKETS.min(enough_waves * resident) {
            return groups;
        }
        let split_bytes = groups * self.plan.arrangement.group() * Self::TOTALS_BYTES;
        let most = self.plan.most_splits.min(Scratch::MOST_BYTES / split_bytes);
        let waves =
            (1..enough_waves).find(|waves| (waves * resident) % groups * 8 <= waves * resident);
        let splits = (waves.unwrap_or(enough_waves) * resident / groups).min(most).max(1);
        self.plan.share_out(splits, AxesPlan::batch(Self::WIDTH, I::FOOTPRINT.bytes));
        if splits > 1 {
            self.scratch = (grid.scratch)(Tickets::PerGroup, splits * split_bytes);
        }
        groups * splits
    }

    #[inline(always)]
    unsafe fn run(&self) {
        // SAFETY: the launch follows the plan, which was made for these operands and has sized the scratch.
        unsafe {
            if self.plan.splits > 1 && thread::block_idx_x() == 0 {
                self.scratch.clear_next_group_tickets();
            }
            let fold = instance! {
                if VARIANT == KEPT_VECTORS { Self::fold::<M, N, N> } else { Self::fold::<M, N, 1> };
                M = I::FOOTPRINT.and(O::FOOTPRINT).tracked(), in [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12];
                N = Self::WIDTH, in [1, 2, 4, 8, 16];
            };
            fold(self);
        }
    }
}

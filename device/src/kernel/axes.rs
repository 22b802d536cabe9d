//! Folds some axes of a shape, and keeps the others.
//!
//! A block has a *group* of outputs. The bits of a thread's number pick one of them, and a part of
//! the folded axes, in whichever arrangement keeps a warp's loads together. Lanes take neighbouring
//! items, and each warp has a range of its own. With few outputs, several blocks split a group's
//! folded axes, and the last to finish folds their partials, as in [`Reduce`](super::Reduce).

use super::{Kernel, Scratch, THREADS};
use crate::block::WARPS;
use crate::index::Walk;
use crate::iter::{MAX_OPERANDS, RawInput, RawOutput, Run, Steps, Vectors};
use crate::memory::{load, store};
use crate::op::RawOp;
use crate::unroll::{array, each, instance};
use crate::warp::{self, LANES};
use crate::{arch, cache, shared, thread};
use core::mem::MaybeUninit;
use core::num::NonZeroU32;

/// A thread takes single items.
pub const SINGLES: u8 = 0;
/// A thread takes runs along an axis that is kept.
pub const KEPT_RUNS: u8 = 1;
/// A thread takes runs along the fastest axis that is folded.
pub const FOLDED_RUNS: u8 = 2;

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
    /// The outputs, or runs of outputs, in a group.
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

/// What [`Axes`] does, whatever its types. Counts are of runs along the axis that has them.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct AxesPlan {
    /// Over the kept axes, for all operands.
    pub kept_walk: Walk,
    /// Over the folded axes, likewise.
    pub folded_walk: Walk,
    /// The number of outputs, at least 1.
    pub kept: usize,
    /// The number of items in each output's fold.
    pub folded: usize,
    /// Whether to go along the fastest folded axis by additions, row by row. Otherwise each run is
    /// found by a walk, so that a batch can have several short rows.
    pub is_straight: bool,
    /// Along that axis, for as many runs as an output has lanes.
    pub lane_strides: [isize; MAX_OPERANDS],
    /// The length of each warp's range. The ranges of all splits cover `folded`.
    pub share: usize,
    /// The number of groups.
    pub groups: NonZeroU32,
    /// The number of blocks for each. If above 1, the scratch has tickets and partials for all.
    pub splits: u32,
    /// See [`Arrangement`].
    pub arrangement: Arrangement,
    /// Each operand's value for the first item.
    pub origins: [isize; MAX_OPERANDS],
    /// Along a run.
    pub steps: Steps,
}

impl AxesPlan {
    /// How many loads a thread makes before it uses any, for runs of `run` items that move `bytes` each.
    pub const fn batch(run: usize, bytes: usize) -> usize {
        let mut batch = 8;
        while batch > 1 && (batch * run * bytes > 64 || batch * run > 32) {
            batch /= 2;
        }
        batch
    }
}

/// The kernel. `RUNS` is [`SINGLES`], [`KEPT_RUNS`] or [`FOLDED_RUNS`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Axes<I: RawInput, O, F, const RUNS: u8> {
    /// Where the items are.
    pub plan: AxesPlan,
    /// Has [`Scratch::GROUP_TICKETS`] tickets in each bank.
    pub scratch: Scratch,
    /// The left operand of each output's fold. There is one if `folded` is 0.
    pub init: Option<I::Item>,
    /// Read by its operands.
    pub input: I,
    /// Written by its operands.
    pub output: O,
    /// Associative.
    pub op: F,
}
describe!(kernel::Axes<I: RawInput, O, F; const RUNS: u8> as "<$0, $1, $2, $3>");

/// The folds for a run of `K` outputs, unless there have been no items yet.
type Totals<T, const K: usize> = Option<[T; K]>;

impl<T, I, O, F, const RUNS: u8> Axes<I, O, F, RUNS>
where
    T: Copy,
    I: RawInput<Item = T>,
    O: RawOutput<Item = T>,
    F: RawOp<(T, T), Out = T>,
{
    /// The items in a run.
    pub const RUN: usize = match RUNS {
        SINGLES => 1,
        KEPT_RUNS => I::FOOTPRINT.and(O::FOOTPRINT).shaped_run(),
        _ => I::FOOTPRINT.shaped_run(),
    };
    /// The room that one thread's totals take, in shared memory or as partials.
    pub const TOTALS_BYTES: usize = {
        let outputs = if RUNS == KEPT_RUNS { Self::RUN } else { 1 };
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
            (Some(a), Some(b)) => Some(array(
                #[inline(always)]
                |k| self.apply(a[k], b[k]),
            )),
            (a, None) => a,
            (None, b) => b,
        }
    }

    /// Folds, in order, the totals of the lanes that share an output.
    #[inline(always)]
    fn across_lanes<const K: usize>(&self, mut totals: Totals<T, K>) -> Totals<T, K> {
        let Arrangement { fast_parts, lane_outputs, .. } = self.plan.arrangement;
        let mut parts = (LANES as u32 - 1) & !(((1 << lane_outputs) - 1) << fast_parts);
        while parts != 0 {
            let bit = parts & parts.wrapping_neg();
            totals =
                warp::exchange::<_, true>(totals, totals, bit as usize, &|a, b| self.merge(a, b));
            parts -= bit;
        }
        totals
    }

    /// Folds, in order, the totals of the warps that share an output. The first of them gets the fold.
    #[inline(always)]
    unsafe fn across_warps<const K: usize>(&self, mut totals: Totals<T, K>) -> Totals<T, K> {
        let arrangement = self.plan.arrangement;
        let (output, lane_part, warp_part) = arrangement.place();
        if arrangement.warp_parts() > 1 {
            // SAFETY: `shared_bytes` has a slot for each warp and output, after the flag.
            unsafe {
                let slots = shared::dynamic::<u128>().add(1).cast::<Totals<T, K>>().add(output);
                if lane_part == 0 {
                    slots.add(warp_part * arrangement.group()).write(totals);
                }
                thread::sync_threads();
                let mut part = 1;
                while warp_part == 0 && part < arrangement.warp_parts() {
                    arch::keep_rolled();
                    totals = self.merge(totals, slots.add(part * arrangement.group()).read());
                    part += 1;
                }
            }
        }
        totals
    }

    #[inline(always)]
    unsafe fn fetch<const M: usize, const N: usize>(&self, first: [isize; M]) -> [I::Fetched; N] {
        let run = Run { first, steps: &self.plan.steps };
        // SAFETY: the caller vouches for the run. A plan has runs only if all of them are vectors.
        unsafe {
            if const { N > 1 } {
                self.input.fetch_from(0, &Vectors(run))
            } else {
                self.input.fetch_from(0, &run)
            }
        }
    }

    /// Folds the runs that `place` gives: this lane's first `count` runs of a batch. If the op
    /// commutes, each lane gets the fold of its own, and otherwise the warp's.
    #[inline(always)]
    unsafe fn fold_batch<const M: usize, const N: usize, const K: usize, const BATCH: usize>(
        &self,
        count: u32,
        mut place: impl FnMut(u32) -> [isize; M],
    ) -> Totals<T, K> {
        let (mut fetched, mut totals) = ([MaybeUninit::<[_; N]>::zeroed(); BATCH], None);
        // SAFETY: the caller vouches for the places, and just the runs that were fetched are used.
        unsafe {
            each::<BATCH>(
                #[inline(always)]
                |b| {
                    if (b as u32) < count {
                        fetched[b].write(self.fetch(place(b as u32)));
                    }
                },
            );
            each::<BATCH>(
                #[inline(always)]
                |b| {
                    let mut run = None;
                    if (b as u32) < count {
                        run = Some(self.fold_run(self.input.finish_all(fetched[b].assume_init())));
                    }
                    if const { !F::COMMUTES } {
                        run = self.across_lanes(run);
                    }
                    totals = self.merge(totals, run);
                },
            );
        }
        totals
    }

    /// Folds this warp's range, which starts at `start`, as [`Self::fold_batch`] does.
    #[inline(always)]
    unsafe fn fold_range<const M: usize, const N: usize, const K: usize, const BATCH: usize>(
        &self,
        origins: [isize; M],
        mut start: usize,
    ) -> Totals<T, K> {
        let (plan, walk) = (&self.plan, &self.plan.folded_walk);
        let (lane, lane_bits) = (plan.arrangement.place().1 as u32, plan.arrangement.lane_bits());
        let (end, batch) = (plan.folded.min(start + plan.share), (BATCH as u32) << lane_bits);
        // How many of the next `left` runs are this lane's.
        let mine = |left: u32| (left + (1 << lane_bits) - 1 - lane) >> lane_bits;
        let mut totals = None;
        // SAFETY: every run that is fetched is in the range.
        unsafe {
            while start < end && plan.is_straight {
                let mut left =
                    (end - start).min(walk.rest_of_first_axis(start)).min(1 << 30) as u32;
                let [mut next] = walk.offsets(M, origins, [start + lane.min(left - 1) as usize]);
                start += left as usize;
                macro_rules! fold {
                    ($count:expr) => {
                        let more = self.fold_batch::<M, N, K, BATCH>(
                            $count,
                            #[inline(always)]
                            |_| {
                                let place = next;
                                each::<M>(
                                    #[inline(always)]
                                    |m| next[m] += plan.lane_strides[m],
                                );
                                place
                            },
                        );
                        totals = self.merge(totals, more);
                    };
                }
                while left >= batch {
                    arch::keep_rolled();
                    fold!(BATCH as u32);
                    left -= batch;
                }
                if left > 0 {
                    fold!(mine(left));
                }
            }
            while start < end {
                let more = self.fold_batch::<M, N, K, BATCH>(
                    mine((end - start).min(batch as usize) as u32),
                    #[inline(always)]
                    |b| walk.offsets(M, origins, [start + (lane + (b << lane_bits)) as usize])[0],
                );
                totals = self.merge(totals, more);
                start += batch as usize;
            }
        }
        totals
    }

    /// The run itself if it is kept, or else its fold.
    #[inline(always)]
    fn fold_run<const N: usize, const K: usize>(&self, items: [T; N]) -> [T; K] {
        let mut totals: [T; K] = array(
            #[inline(always)]
            |k| items[k],
        );
        each::<N>(
            #[inline(always)]
            |k| {
                if k >= K {
                    totals[0] = self.apply(totals[0], items[k]);
                }
            },
        );
        totals
    }

    /// Stores the block's totals. The last block of the group gets each thread's share of them all.
    #[inline(always)]
    unsafe fn hand_in<const K: usize>(
        &self,
        (group, split): (u32, u32),
        totals: Totals<T, K>,
    ) -> Option<Totals<T, K>> {
        let (arrangement, splits) = (self.plan.arrangement, self.plan.splits);
        let (output, lane_part, warp_part) = arrangement.place();
        let part = warp_part * arrangement.lane_parts() + lane_part;
        // SAFETY: the scratch has a ticket for the group and a partial for each split and output.
        unsafe {
            let slot = |split: u32| {
                let number = (group * splits + split) as usize * arrangement.group() + output;
                self.scratch.partials.cast::<Totals<T, K>>().add(number)
            };
            if part == 0 {
                store::<_, false>(slot(split), totals);
            }
            thread::sync_threads();
            let is_last = shared::dynamic::<bool>();
            if thread::thread_idx_x() == 0 {
                let ticket = self.scratch.ticket.add(group as usize);
                is_last.write(arch::take_ticket(ticket, splits - 1) == splits - 1);
            }
            thread::sync_threads();
            if !is_last.read() {
                return None;
            }
            let share = (splits as usize * arrangement.group()).div_ceil(THREADS) as u32;
            let (mut totals, mut split) = (None, part as u32 * share);
            while split < splits.min((part as u32 + 1) * share) {
                totals = self.merge(totals, load::<_, cache::Global, false>(slot(split)));
                split += 1;
            }
            Some(totals)
        }
    }

    /// The operands' values for an output's first item.
    #[inline(always)]
    unsafe fn origins_of<const M: usize>(&self, output: usize) -> [isize; M] {
        let origins = array(
            #[inline(always)]
            |m| self.plan.origins[m],
        );
        // SAFETY: the walk has a stride for each operand.
        unsafe { self.plan.kept_walk.offsets(M, origins, [output])[0] }
    }

    #[inline(always)]
    unsafe fn store<const M: usize, const K: usize>(
        &self,
        first: [isize; M],
        totals: Totals<T, K>,
    ) {
        if let Some(totals) = self.merge(self.init.map(|init| [init; K]), totals) {
            let to = Run { first, steps: &self.plan.steps };
            // SAFETY: the caller vouches that these outputs are this thread's.
            unsafe { self.output.put_to(I::FOOTPRINT.operands, &to, totals) }
        }
    }

    #[inline(always)]
    unsafe fn fold<const M: usize, const N: usize, const K: usize>(&self) {
        const { assert!(size_of::<Totals<T, K>>() <= Self::TOTALS_BYTES) };
        let (plan, block) = (&self.plan, thread::block_idx_x() as u32);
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

/// For the CPU, with a plan for single items. These are safe to call as [`Kernel::run`] is, for
/// outputs and items that the plan has.
#[cfg(not(target_arch = "nvptx64"))]
#[expect(clippy::missing_safety_doc, reason = "stated once, above")]
impl<T, I, O, F, const RUNS: u8> Axes<I, O, F, RUNS>
where
    T: Copy,
    I: RawInput<Item = T>,
    O: RawOutput<Item = T>,
    F: RawOp<(T, T), Out = T>,
{
    /// Folds a range of an output's items onto `total`.
    pub unsafe fn fold_on_host(
        &self,
        output: usize,
        total: Option<T>,
        items: core::ops::Range<usize>,
    ) -> Option<T> {
        let fold = instance! {
            Self::fold_serially::<M>;
            M = I::FOOTPRINT.and(O::FOOTPRINT).operands, in [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12];
        };
        // SAFETY: passed on from the caller.
        unsafe { fold(self, output, total, items) }
    }

    unsafe fn fold_serially<const M: usize>(
        &self,
        output: usize,
        total: Option<T>,
        items: core::ops::Range<usize>,
    ) -> Option<T> {
        // SAFETY: passed on from the caller.
        unsafe {
            let origins = self.origins_of::<M>(output);
            let items = items.map(|number| {
                let [first] = self.plan.folded_walk.offsets(M, origins, [number]);
                let [fetched] = self.input.fetch_from(0, &Run { first, steps: &self.plan.steps });
                self.input.finish(fetched)
            });
            total.into_iter().chain(items).reduce(|a, b| self.apply(a, b))
        }
    }

    /// Writes an output, given the fold of its items.
    pub unsafe fn store_on_host(&self, output: usize, total: Option<T>) {
        let store = instance! {
            Self::store_one::<M>;
            M = I::FOOTPRINT.and(O::FOOTPRINT).operands, in [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12];
        };
        // SAFETY: passed on from the caller.
        unsafe { store(self, output, total) }
    }

    unsafe fn store_one<const M: usize>(&self, output: usize, total: Option<T>) {
        // SAFETY: passed on from the caller.
        unsafe { self.store(self.origins_of::<M>(output), total.map(|total| [total])) }
    }
}

impl<T, I, O, F, const RUNS: u8> Kernel for Axes<I, O, F, RUNS>
where
    T: Copy,
    I: RawInput<Item = T>,
    O: RawOutput<Item = T>,
    F: RawOp<(T, T), Out = T>,
{
    const USES_TABLE: bool = true;

    fn shared_bytes(&self) -> usize {
        let (parts, group) = (self.plan.arrangement.warp_parts(), self.plan.arrangement.group());
        size_of::<u128>() + if parts > 1 { parts * group * Self::TOTALS_BYTES } else { 0 }
    }

    #[inline(always)]
    unsafe fn run(&self) {
        // SAFETY: passed on from the caller.
        unsafe {
            if self.plan.splits > 1 && thread::block_idx_x() == 0 {
                self.scratch.clear_next_group_tickets();
            }
            let fold = instance! {
                if RUNS == KEPT_RUNS { Self::fold::<M, N, N> } else { Self::fold::<M, N, 1> };
                M = I::FOOTPRINT.and(O::FOOTPRINT).operands, in [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12];
                N = Self::RUN, in [1, 2, 4, 8, 16];
            };
            fold(self);
        }
    }
}

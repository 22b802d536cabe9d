//! Combines the totals of the lanes, warps and blocks that share an output.

use super::{Arrangement, Axes, Totals};
use crate::iter::OutputOf;
use crate::iter::RawInput;
use crate::memory::{load, store};
use crate::op::FoldOp;
use crate::tuning::{LANES, THREADS};
use crate::{arch, cache, shared, thread, warp};

impl<T: Copy, I: RawInput<Item = T>, O: OutputOf<T>, F: FoldOp<T>, const VARIANT: u8>
    Axes<I, O, F, VARIANT>
{
    /// Folds, in order, the totals of the lanes that share an output.
    #[inline(always)]
    pub(super) fn across_lanes<const K: usize>(&self, mut totals: Totals<T, K>) -> Totals<T, K> {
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
    pub(super) unsafe fn across_warps<const K: usize>(
        &self,
        mut totals: Totals<T, K>,
    ) -> Totals<T, K> {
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

    /// Stores the block's totals. The last block of the group gets each thread's share of them all.
    #[inline(always)]
    pub(super) unsafe fn hand_in<const K: usize>(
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
}

//! The segments that fit in a tile.
//!
//! A block sizes its teams by the mean length of its segments. Segments that are far longer than the mean wait for a
//! second round, which has larger teams.

use super::survey::{Directory, Edge};
use super::{TilePlan, runs_a_chain};
use crate::cache::All;
use crate::group::{Arrangement, Chain, Ending, InBlock, Region, Share, Work};
use crate::iter::{Index, RawInput};
use crate::kernel::heads::Offsets;
use crate::memory::load;
use crate::tile::{Grid, Kernel};
use crate::tuning::{LANES, THREADS};
use crate::unroll::inlined;
use crate::{arch, shared, thread};

/// The items that a member aims to have, to outweigh its team's exchanges.
const MEAN_ITEMS: u32 = 16;
/// The most items that a member takes in the first round.
const MOST_ITEMS: u32 = 64;

/// The kernel. After the plan's arrays, shared memory has the tile's offsets and the second round's list, as `u16`s.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct WholeSegments<S, C, E> {
    /// How a block keeps its tile. The kernel arranges its own teams.
    pub plan: TilePlan,
    /// What the survey has found. A tile's capacity is below 2^16.
    pub directory: Directory,
    /// The offsets that were surveyed.
    pub offsets: Offsets<S>,
    /// What is done with each segment.
    pub work: Work<C, E>,
}
describe!(kernel::groups::WholeSegments<S, C, E> as "<$0, $1, $2>");

/// The logarithm of the largest team size with which a block still has a team for each of so many groups.
#[inline(always)]
fn bits_for(groups: u32) -> u32 {
    THREADS.ilog2().saturating_sub(u32::BITS - (groups - 1).leading_zeros())
}

impl<S: RawInput<Item: Index>, C: Chain, E: Ending<C::Item>> WholeSegments<S, C, E> {
    /// Runs the work on `count` segments of `items` items in all, from the segment `first`.
    #[inline(always)]
    unsafe fn run_teams<const W: usize>(
        &self,
        lead: u32,
        first: usize,
        mut count: u32,
        items: u32,
    ) {
        let (offsets, deferred) = (shared::address(self.plan.end), shared::address(0));
        let list = offsets + 2 * (self.directory.most_segments() + 1);
        let by_mean = (items / (MEAN_ITEMS * count).max(1)).max(1).ilog2();
        let (mut rank_bits, mut is_second) =
            (by_mean.max(bits_for(count)).min(THREADS.ilog2()), false);
        // SAFETY: the block has stored an offset for each segment and one more. A deferred segment has over `MOST_ITEMS`
        // items, so the list has space for all. Every thread makes every round.
        unsafe {
            let read = inlined!(|array: u32, index: u32| u32::from(shared::load::<u16>(
                array + 2 * index
            )));
            loop {
                let (arrangement, mut next) = (Arrangement { column_bits: 0, rank_bits }, 0);
                while next < count {
                    arch::keep_rolled();
                    let number = next + arrangement.team();
                    let segment = if is_second {
                        read(list, number.min(count - 1))
                    } else {
                        number.min(count - 1)
                    };
                    let (start, end) = (read(offsets, segment), read(offsets, segment + 1));
                    let waits =
                        number < count && !is_second && end - start > MOST_ITEMS << rank_bits;
                    if waits && arrangement.rank() == 0 {
                        shared::store(
                            list + 2 * arch::fetch_increment_shared(deferred),
                            segment as u16,
                        );
                    }
                    let runs = number < count && !waits;
                    let share = Share {
                        arrangement,
                        ..self.plan.share::<W>(lead + start, 1, if runs { end - start } else { 0 })
                    };
                    self.work
                        .run(&InBlock { share, group: runs.then_some(first + segment as usize) });
                    next += arrangement.teams();
                }
                thread::sync_threads();
                count = shared::load(deferred);
                if is_second || count == 0 {
                    return;
                }
                (rank_bits, is_second) = (bits_for(count).max(LANES.ilog2()).max(rank_bits), true);
            }
        }
    }

    #[inline(always)]
    unsafe fn run_with<const V: usize, const W: usize>(&self) {
        // SAFETY: a good survey has written each tile's edges, between which the offsets ascend and fit the tile.
        unsafe {
            let [start, end]: [Edge; 2] =
                load::<_, All, true>(self.directory.edges(thread::block_idx_x()));
            if !self.directory.is_good(&self.work.chain.source()) || start.segment >= end.segment {
                return;
            }
            let (count, items) =
                ((end.segment - start.segment) as u32, (end.item - start.item) as u32);
            let mut segment = thread::thread_here();
            if segment == 0 {
                shared::store(shared::address(0), 0u32);
            }
            while segment <= count {
                let offset = self.offsets.get(start.segment + segment as usize) - start.item;
                shared::store(shared::address(self.plan.end) + 2 * segment, offset as u16);
                segment += THREADS as u32;
            }
            let region = Region::contiguous(start.item, items, self.plan.first_aligned, V);
            let run_teams = inlined!(|| {
                self.run_teams::<W>(region.lead, start.segment, count, items);
                true
            });
            self.plan.in_tile::<C, E, V>(&self.work, region, run_teams);
        }
    }
}

impl<S: RawInput<Item: Index>, C: Chain, E: Ending<C::Item>> Kernel for WholeSegments<S, C, E> {
    runs_a_chain!(false, S);
    const SHARERS: Option<usize> = Some(1);

    fn shared_bytes(&self) -> usize {
        (self.plan.end
            + 2 * (self.directory.most_segments() + 1 + self.directory.capacity / MOST_ITEMS))
            as usize
    }

    fn plan(&mut self, _: &mut Grid<'_>) -> usize {
        self.directory.tiles as usize
    }
}

//! The segments that fit in a tile.
//!
//! A block sizes its teams by the mean length of its segments. It sorts the segments into classes by length, so that the
//! teams in a warp finish together. Those that are far longer than the mean are the first class, which has larger teams.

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
use crate::{arch, shared, thread, warp};

/// The items that a member aims to have, to outweigh its team's exchanges.
const MEAN_ITEMS: u32 = 32;
/// A warp has a lane for each class.
const CLASSES: u32 = LANES as u32;

/// The kernel. After the plan's arrays, shared memory has a count for each class, and then as `u16`s the tile's offsets
/// and its segments in order of class.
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

/// The class of a segment whose members have so many items each. Short ones have a class for each length.
#[inline(always)]
fn class(items: u32) -> u32 {
    (CLASSES - 1).saturating_sub(items.min(14 + items / 8))
}

impl<S: RawInput<Item: Index>, C: Chain, E: Ending<C::Item>> WholeSegments<S, C, E> {
    #[inline(always)]
    fn counter(&self, class: u32) -> u32 {
        shared::address(self.plan.end) + 4 * class
    }

    #[inline(always)]
    fn offset(&self, segment: u32) -> u32 {
        self.counter(CLASSES) + 2 * segment
    }

    #[inline(always)]
    fn listed(&self, number: u32) -> u32 {
        self.offset(self.directory.most_segments() + 1 + number)
    }

    /// The place of a segment's first item, and its length.
    #[inline(always)]
    unsafe fn segment(&self, segment: u32) -> [u32; 2] {
        // SAFETY: the caller gives one of the tile's segments, after the block has stored their offsets.
        let [start, end] = unsafe { shared::load::<[u16; 2]>(self.offset(segment)) };
        [start.into(), u32::from(end) - u32::from(start)]
    }

    /// Lists the tile's `count` segments in order of class, and returns the number in the first.
    #[inline(always)]
    unsafe fn sort(&self, count: u32, rank_bits: u32) -> u32 {
        // SAFETY: the counts start as zeros, and there are as many places as they add up to. Barriers divide the steps.
        unsafe {
            let for_each = inlined!(|lists: bool| {
                let mut segment = thread::thread_here();
                while segment < count {
                    arch::keep_rolled();
                    let counter = self.counter(class(self.segment(segment)[1] >> rank_bits));
                    if lists {
                        shared::store(
                            self.listed(arch::fetch_add_shared(counter, 1)),
                            segment as u16,
                        );
                    } else {
                        arch::increment_shared(counter);
                    }
                    segment += THREADS as u32;
                }
                thread::sync_threads();
            });
            for_each(false);
            if thread::thread_here() < CLASSES {
                let own = shared::load::<u32>(self.counter(warp::lane()));
                shared::store(
                    self.counter(warp::lane()),
                    warp::scan(own, true, inlined!(|a, b| a + b)) - own,
                );
            }
            thread::sync_threads();
            for_each(true);
            shared::load(self.counter(0))
        }
    }

    /// Runs the work on `count` segments of `items` items in all, from the segment `first`.
    #[inline(always)]
    unsafe fn run_teams<const W: usize>(&self, lead: u32, first: usize, count: u32, items: u32) {
        let by_mean = (items | 1).ilog2().saturating_sub(((MEAN_ITEMS * count) | 1).ilog2());
        let usual_bits = by_mean.max(bits_for(count)).min(THREADS.ilog2());
        // SAFETY: the block has stored an offset for each segment and one more. Every thread makes each round that has
        // barriers, which are those whose teams span warps.
        unsafe {
            let long = self.sort(count, usual_bits);
            let (mut next, mut end) = (0, long);
            let mut rank_bits = bits_for(long.max(1)).max(LANES.ilog2()).max(usual_bits);
            while next < count {
                arch::keep_rolled();
                if next >= end {
                    (next, end, rank_bits) = (long, count, usual_bits);
                }
                let arrangement = Arrangement { column_bits: 0, rank_bits };
                let number = next + arrangement.team();
                let has_work = rank_bits > LANES.ilog2() || warp::ballot(number < end) != 0;
                if has_work {
                    let segment = shared::load::<u16>(self.listed(number.min(end - 1))).into();
                    let [start, len] = self.segment(segment);
                    let share =
                        self.plan.share::<W>(lead + start, 1, if number < end { len } else { 0 });
                    let group = (number < end).then_some(first + segment as usize);
                    self.work.run(&InBlock { share: Share { arrangement, ..share }, group });
                }
                next = end.min(next + arrangement.teams());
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
            if segment < CLASSES {
                shared::store(self.counter(segment), 0u32);
            }
            while segment <= count {
                let offset = self.offsets.get(start.segment + segment as usize) - start.item;
                shared::store(self.offset(segment), offset as u16);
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
    runs_a_chain!(false, blocks: 5, S);
    const SHARERS: Option<usize> = Some(1);

    fn shared_bytes(&self) -> usize {
        (self.plan.end + 4 * CLASSES + 2 * (2 * self.directory.most_segments() + 1)) as usize
    }

    fn plan(&mut self, _: &mut Grid<'_>) -> usize {
        self.directory.tiles as usize
    }
}

//! Expansions, in which each row of an input gives as many items as it asks for.
//!
//! [`Measure`] adds up the counts of each tile of rows, and a scan makes those into offsets. [`Walk`] then cuts the rows and
//! their items together into parts of equal work, and gives each part's items to an [`Ending`], in order.

mod endings;
mod fold;
mod walk;

pub use endings::{Compact, Each, Ending, Store, Tally};
pub use fold::{Finish, Fold, Partial};
pub use walk::Walk;

use crate::cache::All;
use crate::failure::Fault;
use crate::iter::{Footprint, Index, Raw, RawInput, search};
use crate::memory::load;
use crate::op::RawOp;
use crate::tile::{Grid, Kernel};
use crate::tuning::{LANES, THREADS, WARPS};
use crate::unroll::{array, inlined};
use crate::{arch, thread, warp};
use core::marker::PhantomData;
use core::ops::Range;

/// The neighbouring rows that a lane takes.
const ROWS: usize = 4;
/// The rows that a warp takes at once.
pub const TILE: usize = ROWS * LANES;
/// The most parts. It does not depend on the device, so neither does a part's work.
pub const PARTS: usize = 1 << 14;
/// A part has at least so many rows and items, which pay for the search for its start.
const LEAST_SHARE: usize = 1024;
/// An expansion has fewer items than this, so no tile's sum overflows.
const LIMIT: usize = 1 << 53;

/// The start of the adaptors that follow an expansion. It has no items of its own: a walk calls `finish` with a row's value
/// and the number of one of that row's items.
#[derive(Clone, Copy, Debug)]
pub struct Steps<V>(pub PhantomData<V>);
describe!(kernel::expand::Steps<V> as "<$0>");

impl<V: Copy> Raw for Steps<V> {
    const FOOTPRINT: Footprint = Footprint::NONE.by_index();
}

impl<V: Copy> RawInput for Steps<V> {
    type Item = Option<(V, usize)>;
    type Fetched = (V, usize);

    unsafe fn fetch(&self, _: usize) -> (V, usize) {
        unreachable!("steps have no indices")
    }

    #[inline(always)]
    unsafe fn finish(&self, step: (V, usize)) -> Self::Item {
        Some(step)
    }
}

/// The rows and their counts.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Counted<S, C> {
    /// The most rows that there can be.
    pub len: usize,
    /// The position of each tile's first item, and then the number of items. They start as zeros.
    pub offsets: *mut usize,
    /// The rows. One that is absent gives no items.
    pub source: S,
    /// The op that gives a row's count.
    pub count: C,
}
describe!(kernel::expand::Counted<S, C> as "<$0, $1>");

/// How the work is cut into parts.
#[derive(Clone, Copy, Debug)]
pub struct Shares {
    rows: usize,
    tiles: usize,
    /// The number of items.
    pub total: usize,
    /// The rows and items in a part.
    pub share: usize,
    /// The parts that have any work.
    pub parts: usize,
}

#[expect(
    clippy::missing_safety_doc,
    reason = "each needs the job's memory to be alive, and rows and tiles that exist"
)]
impl<V: Copy, S: RawInput<Item = Option<V>>, C: RawOp<(V,), Out: Index>> Counted<S, C> {
    /// The number of items that a row gives. A bad count is a fault, and stands for none.
    #[inline(always)]
    pub unsafe fn count_of(&self, row: Option<V>) -> usize {
        // SAFETY: the caller keeps the op's buffers alive.
        let count = row.map_or(0, inlined!(|row| unsafe { self.count.apply((row,)) }.to_index()));
        Fault::Count.unless(count < LIMIT);
        if count < LIMIT { count } else { 0 }
    }

    /// The last row of a tile that exists, counted from its first.
    #[inline(always)]
    fn last_in(tile: usize, rows: usize) -> u32 {
        (rows - tile * TILE).min(TILE) as u32 - 1
    }

    /// Loads this lane's rows of a tile. The last row stands in for any after it.
    #[inline(always)]
    unsafe fn fetch(&self, tile: usize, rows: usize) -> [S::Fetched; ROWS] {
        let (first, last) = (warp::lane() * ROWS as u32, Self::last_in(tile, rows));
        // SAFETY: the tile exists, and no index passes its last row.
        array!(|k| unsafe {
            self.source.fetch(tile * TILE + (first + k as u32).min(last) as usize)
        })
    }

    /// Computes those rows.
    #[inline(always)]
    unsafe fn finish(
        &self,
        tile: usize,
        rows: usize,
        fetched: [S::Fetched; ROWS],
    ) -> [Option<V>; ROWS] {
        let (first, last) = (warp::lane() * ROWS as u32, Self::last_in(tile, rows));
        array!(|k| if first + k as u32 <= last {
            // SAFETY: the caller gives what the source has fetched.
            unsafe { self.source.finish(fetched[k]) }
        } else {
            None
        })
    }

    #[inline(always)]
    unsafe fn offset(&self, tile: usize) -> usize {
        // SAFETY: the caller gives a tile that exists, or the number of tiles.
        unsafe { load::<_, All, false>(self.offsets.add(tile)) }
    }

    /// Cuts the work, once the offsets are known. Too many items are a fault, and leave no work.
    #[inline(always)]
    pub unsafe fn shares(&self) -> Shares {
        // SAFETY: there is an offset for the end of the last tile.
        let (rows, total) = unsafe {
            let rows = self.source.len_within(self.len);
            (rows, self.offset(rows.div_ceil(TILE)))
        };
        Fault::Count.unless(total < LIMIT);
        let (tiles, total) = if total < LIMIT { (rows.div_ceil(TILE), total) } else { (0, 0) };
        let work = tiles * TILE + total;
        let share = work.div_ceil(PARTS).max(LEAST_SHARE);
        Shares { rows, tiles, total, share, parts: work.div_ceil(share) }
    }

    /// The tile and the position at which a part starts. If `IN_WARP`, each half of the warp finds one together.
    #[inline(always)]
    unsafe fn edge<const IN_WARP: bool>(&self, shares: &Shares, part: usize) -> (usize, usize) {
        let work = part * shares.share;
        // SAFETY: the search tests only tiles that exist, and the last offset is that of the end.
        unsafe {
            let is_before =
                inlined!(|tile: usize| (tile + 1) * TILE + self.offset(tile + 1) <= work);
            let tile = if IN_WARP {
                warp::partition_point(0..shares.tiles, LANES / 2, is_before)
            } else {
                search(0, shares.tiles, is_before)
            };
            (tile, (work - tile * TILE).min(self.offset(shares.tiles.min(tile + 1))))
        }
    }

    /// The position of a tile's first item, and those of its items that are among `positions`, counted from that one.
    #[inline(always)]
    unsafe fn overlap(&self, tile: usize, positions: &Range<usize>) -> (usize, Range<usize>) {
        // SAFETY: the caller gives a tile that exists.
        let (first, end) = unsafe { (self.offset(tile), self.offset(tile + 1)) };
        (first, positions.start.saturating_sub(first)..end.min(positions.end).saturating_sub(first))
    }
}

/// The kernel that writes each tile's number of items to the offset after its own.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Measure<S, C>(pub Counted<S, C>);
describe!(kernel::expand::Measure<S, C> as "<$0, $1>");

impl<V: Copy, S: RawInput<Item = Option<V>>, C: RawOp<(V,), Out: Index>> Kernel for Measure<S, C> {
    crate::tile::uses_table!(S);

    fn plan(&mut self, grid: &mut Grid<'_>) -> usize {
        self.0.len.div_ceil(WARPS * TILE).clamp(1, grid.occupancy.resident)
    }

    #[inline(always)]
    unsafe fn run(&self) {
        let mut tile = own_warp();
        // SAFETY: the tile has been checked against the length, and only this warp writes its offset.
        unsafe {
            let rows = self.0.source.len_within(self.0.len);
            while tile * TILE < rows {
                arch::keep_rolled();
                let own = self.0.finish(tile, rows, self.0.fetch(tile, rows));
                let counts: [_; ROWS] = array!(|k| self.0.count_of(own[k]));
                let sum = sum_of_lanes(counts[0] + counts[1] + counts[2] + counts[3]);
                if warp::lane() == 0 {
                    self.0.offsets.add(tile + 1).write(sum);
                }
                tile += thread::grid_dim_x() * WARPS;
            }
        }
    }
}

/// This warp's number in the grid.
#[inline(always)]
fn own_warp() -> usize {
    (thread::block_idx_x() * THREADS + thread::thread_idx_x()) / LANES
}

#[inline(always)]
fn sum_of_lanes(value: usize) -> usize {
    warp::reduce::<_, false>(value, LANES, &inlined!(|a: usize, b| a.wrapping_add(b)))
}

//! Gives an expansion's items to an ending, a part at a time.
//!
//! A warp packs those rows of a tile that have any items into shared memory. For each window of positions it sets a bit
//! where a row starts, so that an item's row is a count of bits, however long or short the rows are.

use super::{Counted, Ending, PARTS, ROWS, Shares, TILE, own_warp};
use crate::failure::Fault;
use crate::iter::{Index, RawInput};
use crate::op::RawOp;
use crate::tile::{Grid, Kernel};
use crate::tuning::{LANES, WARPS};
use crate::unroll::{array, each, inlined};
use crate::{arch, shared, thread, warp};
use core::ops::Range;

/// The positions whose bits a warp holds, in a word for each lane.
const WINDOW: usize = 32 * LANES;
/// A row's value waits in shared memory if it is at most this large, and is otherwise read again for each item.
const HELD_BYTES: usize = 32;
/// A lane computes so many small items before it hands over the first, so that their loads overlap.
const ROUNDS: usize = 4;

/// The kernel.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Walk<S, C, I, E> {
    /// The rows, which have been measured.
    pub counted: Counted<S, C>,
    /// The adaptors, over [`Steps`](super::Steps).
    pub tail: I,
    /// What takes the items.
    pub ending: E,
}
describe!(kernel::expand::Walk<S, C, I, E> as "<$0, $1, $2, $3>");

impl<V: Copy, T: Copy, S, C, I, E> Walk<S, C, I, E>
where
    S: RawInput<Item = Option<V>>,
    C: RawOp<(V,), Out: Index>,
    I: RawInput<Fetched = (V, usize), Item = Option<T>>,
    E: Ending<T>,
{
    /// Whether a warp has the registers to load a tile's rows while it works on the tile before.
    const LOADS_AHEAD: bool = size_of::<S::Fetched>() <= 16;
    const IS_HELD: bool = size_of::<V>() <= HELD_BYTES;
    const SLOT_BYTES: u32 = if Self::IS_HELD { size_of::<V>() as u32 } else { 4 };
    /// A warp's shared memory has the bits, each packed row's start, and each one's value or its number in the tile.
    const STARTS: u32 = WINDOW as u32 / 8;
    const SLOTS: u32 = Self::STARTS + 8 * TILE as u32;
    const WARP_BYTES: u32 = Self::SLOTS + Self::SLOT_BYTES * TILE as u32;

    #[inline(always)]
    fn address(offset: u32) -> u32 {
        shared::address(thread::thread_here() / LANES as u32 * Self::WARP_BYTES + offset)
    }

    /// Packs a tile's rows. Gives the starts of this lane's, where one without items has `usize::MAX`, and the tile's number of items.
    #[inline(always)]
    unsafe fn pack(&self, own: [Option<V>; ROWS]) -> ([usize; ROWS], usize) {
        // SAFETY: the job keeps the op's buffers alive. A row with items is present, and has a slot of its own.
        unsafe {
            let counts: [_; ROWS] = array!(|k| self.counted.count_of(own[k]));
            let mut sums = (0, 0);
            each!(ROWS, |k| sums = (sums.0 + counts[k], sums.1 + u32::from(counts[k] > 0)));
            let add = inlined!(|a: (usize, u32), b: (usize, u32)| (a.0 + b.0, a.1 + b.1));
            let through = warp::scan(sums, true, add);
            let (mut start, mut slot) = (through.0 - sums.0, through.1 - sums.1);
            let mut starts = [usize::MAX; ROWS];
            warp::sync();
            each!(ROWS, |k| if counts[k] > 0 {
                let at = Self::address(Self::SLOTS + slot * Self::SLOT_BYTES);
                if Self::IS_HELD {
                    shared::store(at, own[k].unwrap_unchecked());
                } else {
                    shared::store(at, warp::lane() * ROWS as u32 + k as u32);
                }
                shared::store(Self::address(Self::STARTS + 8 * slot), start);
                (starts[k], start, slot) = (start, start + counts[k], slot + 1);
            });
            (starts, warp::shuffle(through.0, LANES as u32 - 1))
        }
    }

    /// Sets the bits of the rows that start after `first`, in its window. Gives the slot of the row that has `first`.
    #[inline(always)]
    unsafe fn mark(starts: [usize; ROWS], first: usize) -> u32 {
        let mut before = 0;
        // SAFETY: each bit has been checked against the window, and barriers part these writes from the reads.
        unsafe {
            warp::sync();
            shared::store(Self::address(4 * warp::lane()), 0u32);
            warp::sync();
            each!(ROWS, |k| {
                before += warp::ballot(starts[k] <= first).count_ones();
                if starts[k] > first && starts[k] < first + WINDOW {
                    let bit = (starts[k] - first) as u32;
                    arch::or_shared(Self::address(bit / 32 * 4), 1 << (bit % 32));
                }
            });
            warp::sync();
        }
        before.wrapping_sub(1)
    }

    /// The item at a position in a tile, which the row in this slot gives.
    #[inline(always)]
    unsafe fn item(&self, tile: usize, slot: u32, position: usize) -> Option<T> {
        // SAFETY: the caller gives a slot that `pack` has written for this tile.
        unsafe {
            let at = Self::address(Self::SLOTS + slot * Self::SLOT_BYTES);
            let value = if Self::IS_HELD {
                shared::load(at)
            } else {
                self.counted.source.get(tile * TILE + shared::load::<u32>(at) as usize)?
            };
            let start: usize = shared::load(Self::address(Self::STARTS + 8 * slot));
            self.tail.finish((value, position - start))
        }
    }

    /// Has the warp hand over those of a tile's items that are among `positions`.
    #[inline(always)]
    unsafe fn tile(
        &self,
        tile: usize,
        own: impl FnOnce() -> [Option<V>; ROWS],
        positions: &Range<usize>,
        state: &mut E::State,
    ) {
        let (rounds, lane) =
            ((32 / size_of::<T>().max(8)).clamp(1, ROUNDS).next_power_of_two(), warp::lane());
        // SAFETY: the caller gives a tile that exists, and each position is below the number of items that were packed.
        unsafe {
            let (offset, Range { start: mut first, end }) = self.counted.overlap(tile, positions);
            if first >= end {
                return;
            }
            let (starts, total) = self.pack(own());
            Fault::Count.unless(end <= total);
            while first < end.min(total) {
                arch::keep_rolled();
                let (mut slot, len) =
                    (Self::mark(starts, first), (end.min(total) - first).min(WINDOW) as u32);
                let mut done = 0;
                while done < len {
                    arch::keep_rolled();
                    let own = inlined!(|k: usize| done + (k * LANES) as u32 + lane);
                    let mut items = [None; ROUNDS];
                    each!(ROUNDS, |k| if k < rounds {
                        let bits: u32 = shared::load(Self::address(done / 8 + 4 * k as u32));
                        let row = slot + (bits << (31 - lane)).count_ones();
                        slot += bits.count_ones();
                        if own(k) < len {
                            items[k] = self.item(tile, row, first + own(k) as usize);
                        }
                    });
                    each!(ROUNDS, |k| if k < rounds {
                        self.ending.visit::<true>(
                            state,
                            offset + first + own(k) as usize,
                            items[k],
                        );
                    });
                    done += (rounds * LANES) as u32;
                }
                first += WINDOW;
            }
        }
    }

    /// For the CPU: does one part.
    ///
    /// # Safety
    /// The memory is alive, the ending has begun, and no other thread has this part.
    pub unsafe fn run_on_host(self, shares: &Shares, part: usize) {
        // SAFETY: the edges give only tiles that exist, and positions that no other part has.
        unsafe {
            let [start, end] =
                [part, part + 1].map(|part| self.counted.edge::<false>(shares, part));
            let mut state = self.ending.start(part);
            for tile in start.0..shares.tiles.min(end.0 + 1) {
                let ((offset, wanted), mut first) =
                    (self.counted.overlap(tile, &(start.1..end.1)), 0);
                if wanted.is_empty() {
                    continue;
                }
                for row in tile * TILE..shares.rows.min((tile + 1) * TILE) {
                    let Some(value) = self.counted.source.get(row) else { continue };
                    let next = first + self.counted.count_of(Some(value));
                    for position in first.max(wanted.start)..next.min(wanted.end) {
                        let item = self.tail.finish((value, position - first));
                        self.ending.visit::<false>(&mut state, offset + position, item);
                    }
                    first = next;
                }
                Fault::Count.unless(wanted.end <= first);
            }
            self.ending.end::<false>(part, state);
        }
    }
}

impl<V: Copy, T: Copy, S, C, I, E> Kernel for Walk<S, C, I, E>
where
    S: RawInput<Item = Option<V>>,
    C: RawOp<(V,), Out: Index>,
    I: RawInput<Fetched = (V, usize), Item = Option<T>>,
    E: Ending<T>,
{
    const USES_TABLE: bool = S::FOOTPRINT.has_views || E::USES_TABLE;
    const SHARED_BYTES: usize = WARPS * Self::WARP_BYTES as usize;

    fn plan(&mut self, grid: &mut Grid<'_>) -> usize {
        (PARTS / WARPS).min(4 * grid.occupancy.resident)
    }

    #[inline(always)]
    unsafe fn run(&self) {
        if const { Self::LOADS_AHEAD && size_of::<T>() <= 16 } {
            arch::expect_blocks::<3>();
        }
        // SAFETY: each part goes to one warp. The edges give only tiles that exist, and positions that no other part has.
        unsafe {
            let (shares, mut part) = (self.counted.shares(), own_warp());
            if !self.ending.begin(shares.total, part == 0 && warp::lane() == 0) {
                return;
            }
            while part < shares.parts {
                arch::keep_rolled();
                let edge = self.counted.edge::<true>(&shares, part + warp::lane_id() / (LANES / 2));
                let ((mut tile, start), (last, end)) =
                    (warp::shuffle(edge, 0), warp::shuffle(edge, LANES as u32 - 1));
                let mut state = self.ending.start(part);
                let (last, rows) = (last.min(shares.tiles - 1), shares.rows);
                let mut ahead = Self::LOADS_AHEAD.then(inlined!(|| self.counted.fetch(tile, rows)));
                while tile <= last {
                    arch::keep_rolled();
                    let fetched = ahead;
                    if Self::LOADS_AHEAD && tile < last {
                        ahead = Some(self.counted.fetch(tile + 1, rows));
                    }
                    let own = inlined!(|| {
                        let fetched =
                            fetched.unwrap_or_else(inlined!(|| self.counted.fetch(tile, rows)));
                        self.counted.finish(tile, rows, fetched)
                    });
                    self.tile(tile, own, &(start..end), &mut state);
                    tile += 1;
                }
                self.ending.end::<true>(part, state);
                part += thread::grid_dim_x() * WARPS;
            }
        }
    }
}

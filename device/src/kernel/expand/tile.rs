//! Has a warp walk one tile of an input's rows.
//!
//! The warp packs those rows that have any items into shared memory. For each window of positions it sets a bit where a row
//! starts, so that an item's row is a count of bits, however long or short the rows are.

use super::counted::ROWS;
use super::{Counted, Span, TILE, Tail, count_of};
use crate::failure::Fault;
use crate::iter::{Index, RawInput};
use crate::op::RawOp;
use crate::tuning::LANES;
use crate::unroll::{array, each, inlined};
use crate::{arch, shared, thread, warp};
use core::ops::Range;

/// The positions whose bits a warp holds, in a word for each lane.
const WINDOW: usize = 32 * LANES;
/// A row's value waits in shared memory if it is at most this large, and is otherwise read again for each item.
const HELD_BYTES: usize = 32;
/// A lane computes so many small items before it hands over the first, so that their loads overlap.
const ROUNDS: usize = 4;

impl<V: Copy, S: RawInput<Item = Option<V>>, C: RawOp<(V,), Out: Index>> Counted<S, C> {
    const IS_HELD: bool = size_of::<V>() <= HELD_BYTES;
    const SLOT_BYTES: u32 = if Self::IS_HELD { size_of::<V>() as u32 } else { 4 };
    /// A warp's shared memory has the bits, each packed row's start, and each one's value or its number in the tile.
    const STARTS: u32 = WINDOW as u32 / 8;
    const SLOTS: u32 = Self::STARTS + 8 * TILE as u32;
    pub(super) const PACKED_BYTES: u32 = Self::SLOTS + Self::SLOT_BYTES * TILE as u32;

    #[inline(always)]
    fn address(offset: u32) -> u32 {
        shared::address(thread::thread_here() / LANES as u32 * Self::PACKED_BYTES + offset)
    }

    /// Packs a tile's rows. Gives the starts of this lane's, where one without items has `usize::MAX`, and the tile's number of items.
    #[inline(always)]
    unsafe fn pack(&self, own: [Option<V>; ROWS]) -> ([usize; ROWS], usize) {
        // SAFETY: the job keeps the op's buffers alive. A row with items is present, and has a slot of its own.
        unsafe {
            let counts: [_; ROWS] = array!(|k| count_of(&self.count, own[k]));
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

    /// The step at a position in a tile, which the row in this slot gives.
    #[inline(always)]
    unsafe fn step(&self, tile: usize, slot: u32, position: usize) -> Option<(V, usize)> {
        // SAFETY: the caller gives a slot that `pack` has written for this tile.
        unsafe {
            let at = Self::address(Self::SLOTS + slot * Self::SLOT_BYTES);
            let value = if Self::IS_HELD {
                shared::load(at)
            } else {
                self.source.get(tile * TILE + shared::load::<u32>(at) as usize)?
            };
            let start: usize = shared::load(Self::address(Self::STARTS + 8 * slot));
            Some((value, position - start))
        }
    }

    /// Has the warp hand over those of a tile's items that are in the span.
    #[inline(always)]
    pub(super) unsafe fn walk_tile<T: Copy>(
        &self,
        (tile, own): (usize, impl FnOnce() -> [Option<V>; ROWS]),
        span: &Span,
        tail: &impl Tail<V, T>,
        visit: &mut impl FnMut(usize, Option<T>),
    ) {
        let (rounds, lane) =
            ((32 / size_of::<T>().max(8)).clamp(1, ROUNDS).next_power_of_two(), warp::lane());
        // SAFETY: the caller gives a tile that exists, and each position is below the number of items that were packed.
        unsafe {
            let (offset, Range { start: mut first, end }) = span.overlap(tile);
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
                            items[k] = self
                                .step(tile, row, first + own(k) as usize)
                                .and_then(inlined!(|step| tail.finish(step)));
                        }
                    });
                    each!(ROUNDS, |k| if k < rounds {
                        visit(offset + first + own(k) as usize, items[k]);
                    });
                    done += (rounds * LANES) as u32;
                }
                first += WINDOW;
            }
        }
    }
}

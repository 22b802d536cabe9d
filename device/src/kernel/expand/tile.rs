//! Has a warp walk one tile of an input's rows.
//!
//! The warp packs those rows that have any items into shared memory. For each window of positions it sets a bit where a row
//! starts, so that an item's row is a count of bits, however long or short the rows are.

use super::counted::ROWS;
use super::{Counted, Maybe, TILE, Tail, count_of};
use crate::failure::Fault;
use crate::iter::{Index, RawInput};
use crate::op::RawOp;
use crate::tuning::LANES;
use crate::unroll::{array, each, inlined};
use crate::{arch, shared, warp};
use core::ops::Range;

/// The positions whose bits a warp holds, in a word for each lane.
const WINDOW: usize = 32 * LANES;
/// A row's value waits in shared memory if it is at most this large, and is otherwise read again for each item.
const HELD_BYTES: usize = 32;
/// A lane computes so many small items before it hands over the first, so that their loads overlap.
const ROUNDS: usize = 4;

/// A word holds a number of packed items in so many bits, and then a number of rows.
const PACKED_BITS: u32 = 24;
/// The most items that are packed at once.
pub(super) const MOST_PACKED: usize = (1 << PACKED_BITS) - 1;
/// The start of a row that has no items.
const NOWHERE: u32 = u32::MAX;

/// One warp's shared memory has the bits, each packed row's start, and each one's value or its number in the tile.
const STARTS: u32 = WINDOW as u32 / 8;
const SLOTS: u32 = STARTS + 4 * TILE as u32;

/// Packed rows.
#[derive(Clone, Copy)]
struct Packed {
    /// The starts of this lane's rows, and the number of items in all.
    starts: [u32; ROWS],
    total: u32,
    /// The items of the first row that come before those.
    skipped: usize,
}

/// Cuts the counts of this lane's rows to the items that are among some positions. Also gives the number of items that the first
/// row with any has before those.
#[inline(always)]
fn clip(counts: [usize; ROWS], positions: Range<usize>) -> ([u32; ROWS], usize) {
    let own = counts[0] + counts[1] + counts[2] + counts[3];
    let (mut start, mut skipped) = (warp::scan(own, true, inlined!(|a: usize, b| a + b)) - own, 0);
    let clipped = array!(|k| {
        let row = start..start + counts[k];
        start = row.end;
        if row.contains(&positions.start) {
            skipped = positions.start - row.start;
        }
        row.end.min(positions.end).saturating_sub(row.start.max(positions.start)) as u32
    });
    (clipped, warp::shuffle(skipped, warp::ballot(skipped > 0).trailing_zeros()))
}

impl<V: Copy, S: RawInput<Item = Option<V>>, C: RawOp<(V,), Out: Index>> Counted<S, C> {
    const IS_HELD: bool = size_of::<V>() <= HELD_BYTES;
    const SLOT_BYTES: u32 = if Self::IS_HELD { size_of::<V>() as u32 } else { 4 };
    pub(super) const PACKED_BYTES: u32 = SLOTS + Self::SLOT_BYTES * TILE as u32;

    /// Packs the rows that have any items in the warp's memory.
    #[inline(always)]
    unsafe fn pack(
        memory: u32,
        own: [Maybe<V>; ROWS],
        (counts, skipped): ([u32; ROWS], usize),
    ) -> Packed {
        let words: [_; ROWS] = array!(|k| counts[k] + (counts[k].min(1) << PACKED_BITS));
        let sum = words[0] + words[1] + words[2] + words[3];
        let through = warp::scan(sum, true, inlined!(|a: u32, b| a + b));
        let mut before = through - sum;
        warp::sync();
        let starts = array!(|k| {
            let (slot, start) = (before >> PACKED_BITS, before % (1 << PACKED_BITS));
            before += words[k];
            if counts[k] == 0 {
                return NOWHERE;
            }
            // SAFETY: a row with items is present, and has a slot of its own.
            unsafe {
                let at = memory + SLOTS + slot * Self::SLOT_BYTES;
                if Self::IS_HELD {
                    shared::store(at, own[k].get().unwrap_unchecked());
                } else {
                    shared::store(at, warp::lane() * ROWS as u32 + k as u32);
                }
                shared::store(memory + STARTS + 4 * slot, start);
            }
            start
        });
        Packed {
            starts,
            total: warp::shuffle(through, LANES as u32 - 1) % (1 << PACKED_BITS),
            skipped,
        }
    }

    /// Sets the bits of the rows that start in the window from `first`.
    #[inline(always)]
    unsafe fn mark(memory: u32, starts: [u32; ROWS], first: u32) {
        // SAFETY: each bit has been checked against the window, and barriers part these writes from the reads.
        unsafe {
            warp::sync();
            shared::store(memory + 4 * warp::lane(), 0u32);
            warp::sync();
            each!(ROWS, |k| {
                let bit = starts[k].wrapping_sub(first);
                if bit < WINDOW as u32 {
                    arch::or_shared(memory + bit / 32 * 4, 1 << (bit % 32));
                }
            });
            warp::sync();
        }
    }

    /// The step at a position among packed rows, which the row in this slot gives.
    #[inline(always)]
    unsafe fn step(
        &self,
        (memory, tile): (u32, usize),
        (slot, skipped): (u32, usize),
        position: u32,
    ) -> Option<(V, usize)> {
        // SAFETY: the caller gives a slot that `pack` has written for this tile.
        unsafe {
            let at = memory + SLOTS + slot * Self::SLOT_BYTES;
            let value = if Self::IS_HELD {
                shared::load(at)
            } else {
                self.source.get(tile * TILE + shared::load::<u32>(at) as usize)?
            };
            let start: u32 = shared::load(memory + STARTS + 4 * slot);
            Some((value, (position - start) as usize + if slot == 0 { skipped } else { 0 }))
        }
    }

    /// Has the warp hand over some items of packed rows, of which item 0 has the position `offset`.
    #[inline(always)]
    unsafe fn walk_packed<T: Copy>(
        &self,
        (memory, tile): (u32, usize),
        (packed, offset, Range { start: mut first, end }): (Packed, usize, Range<u32>),
        tail: &impl Tail<V, T>,
        visit: &mut impl FnMut(usize, Option<T>),
    ) {
        let (rounds, lane) =
            ((32 / size_of::<T>().max(8)).clamp(1, ROUNDS).next_power_of_two(), warp::lane());
        // The slot of the last row that has started.
        let mut slot = u32::MAX;
        if first > 0 {
            each!(ROWS, |k| slot =
                slot.wrapping_add(warp::ballot(packed.starts[k] < first).count_ones()));
        }
        while first < end {
            arch::keep_rolled();
            // SAFETY: the caller gives only items that were packed.
            unsafe {
                Self::mark(memory, packed.starts, first);
                let (mut word, last) = (memory, end.min(first + WINDOW as u32));
                while first < last {
                    arch::keep_rolled();
                    let own = inlined!(|k: usize| first + (k * LANES) as u32 + lane);
                    let mut items = [Maybe::new(None); ROUNDS];
                    each!(ROUNDS, |k| if k < rounds {
                        let bits: u32 = shared::load(word + 4 * k as u32);
                        let row = slot.wrapping_add((bits << (31 - lane)).count_ones());
                        slot = slot.wrapping_add(bits.count_ones());
                        if own(k) < last {
                            items[k] = Maybe::new(
                                self.step((memory, tile), (row, packed.skipped), own(k))
                                    .and_then(inlined!(|step| tail.finish(step))),
                            );
                        }
                    });
                    let position = offset + own(0) as usize;
                    each!(ROUNDS, |k| if k < rounds {
                        visit(position + k * LANES, items[k].get());
                    });
                    (first, word) = (first + (rounds * LANES) as u32, word + 4 * rounds as u32);
                }
            }
        }
    }

    /// Has the warp hand over the wanted items of a tile, whose first item has the position `offset`.  They are at most [`MOST_PACKED`].
    #[inline(always)]
    pub(super) unsafe fn walk_tile<T: Copy>(
        &self,
        (memory, tile, own): (u32, usize, [Maybe<V>; ROWS]),
        (offset, wanted): (usize, Range<usize>),
        tail: &impl Tail<V, T>,
        visit: &mut impl FnMut(usize, Option<T>),
    ) {
        // SAFETY: the job keeps the op's buffers alive, and no item is walked that was not packed.
        unsafe {
            let counts: [_; ROWS] = array!(|k| count_of(&self.count, own[k].get()));
            let any = counts[0] | counts[1] | counts[2] | counts[3];
            let (base, counts) = if warp::ballot(any >= (1 << PACKED_BITS) / TILE) != 0 {
                (wanted.start, clip(counts, wanted.clone()))
            } else {
                (0, (array!(|k| counts[k] as u32), 0))
            };
            let packed = Self::pack(memory, own, counts);
            let exist = wanted.end - base <= packed.total as usize;
            Fault::Count.unless(exist);
            let items =
                (wanted.start - base) as u32..if exist { (wanted.end - base) as u32 } else { 0 };
            self.walk_packed((memory, tile), (packed, offset + base, items), tail, visit);
        }
    }
}

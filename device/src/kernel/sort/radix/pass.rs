//! Moves one tile by one digit.
//!
//! Each warp has a share of the tile, which it reads twice, the second time from cache: first to count its
//! bins, and then to put each item at its place in shared memory. That takes few registers, and lets the
//! plan choose the tile's size. The block then writes each bin's items side by side.
//!
//! Every place is checked, since a key op need not give the same answer twice.

use super::{BINS, Digit, DigitLookBack};
use crate::iter::{Columns, ContiguousOut, RawInput, RawOutput, RawUpdate};
use crate::kernel::sort::{Alternate, BufferId, DoubleBuffer};
use crate::key::SortKey;
use crate::op::RawOp;
use crate::tuning::{LANES, THREADS, WARPS};
use crate::unroll::{array, each};
use crate::{arch, block, shared, thread, warp, writing};

/// Shared memory has room for a scan,
pub(super) const SUMS: u32 = 64;
/// each warp's next place in the tile for each bin,
const CURSORS: u32 = 128;
const ROW_BYTES: u32 = 4 * BINS as u32;
/// the distance from each bin's places to its slots,
const SHIFTS: u32 = CURSORS + WARPS as u32 * ROW_BYTES;
/// and the items.
pub(super) const ITEMS: u32 = SHIFTS + 8 * BINS as u32;

/// Has the first tile's block say where each bin starts, given this thread's bin's size.
#[inline(always)]
pub(super) unsafe fn publish_starts(look_back: DigitLookBack, count: u64) {
    // SAFETY: the block calls this together, between tasks.
    unsafe { look_back.publish_start(0, block::sum_before(count, shared::address(SUMS))) }
}

/// Whether a tile is held in columns, so that more items fit. Small ones make a tile of whole rows.
pub(super) const fn is_split<O: RawUpdate>() -> bool {
    Alternate::<O::Columns>::IS_SPLIT && O::FOOTPRINT.bytes <= 16
}

/// Tells a tile where its items go. The block calls each method together, and each thread has one bin.
pub(super) trait Slots {
    /// Lets later tiles know how many items this one has in the bin.
    unsafe fn publish_count(&self, tile: u32, count: u32);

    /// The slot of the first of those.
    unsafe fn place(&self, tile: u32, count: u32) -> u64;
}

impl Slots for DigitLookBack {
    #[inline(always)]
    unsafe fn publish_count(&self, tile: u32, count: u32) {
        // SAFETY: the block calls this together, for a tile of the pass.
        unsafe { (*self).publish_count(tile, count) }
    }

    #[inline(always)]
    unsafe fn place(&self, tile: u32, count: u32) -> u64 {
        // SAFETY: the block calls this together, and every earlier tile is with a block that is running.
        unsafe { (*self).place(tile, count) }
    }
}

pub(super) struct Pass<'a, I, O: RawUpdate, F, S> {
    pub(super) buffers: &'a DoubleBuffer<I, O>,
    pub(super) key: &'a F,
    pub(super) digit: Digit,
    pub(super) from: BufferId,
    pub(super) to: BufferId,
    pub(super) len: usize,
    pub(super) slots: S,
    /// A warp's share of a tile.
    pub(super) share: u32,
}

impl<T: Copy, I: RawInput<Item = T>, O: RawUpdate<Item = T>, F: RawOp<(T,), Out: SortKey>, S: Slots>
    Pass<'_, I, O, F, S>
{
    #[inline(always)]
    unsafe fn bins<const B: usize>(&self, items: [T; B]) -> [u32; B] {
        // SAFETY: the caller keeps the op's memory alive.
        array!(|k| self.digit.of(unsafe { self.key.apply((items[k],)) }.ordinal(false)))
    }

    /// Puts an item at its place in shared memory.
    #[inline(always)]
    unsafe fn hold(&self, place: u32, item: T) {
        let hold =
            const { if is_split::<O>() { O::Columns::hold } else { ContiguousOut::<T>::hold } };
        // SAFETY: the caller keeps `place` below the tile's size, for which the plan has reserved shared
        // memory.
        unsafe { hold(shared::address(ITEMS), self.share * WARPS as u32, place, item) }
    }

    #[inline(always)]
    unsafe fn held(&self, place: u32) -> T {
        let held =
            const { if is_split::<O>() { O::Columns::held } else { ContiguousOut::<T>::held } };
        // SAFETY: the caller keeps `place` below the tile's size, for which the plan has reserved shared
        // memory.
        unsafe { held(shared::address(ITEMS), self.share * WARPS as u32, place) }
    }

    /// Gives `visit` each batch of the warp's `count` items from `start`, their bins, and how many of the
    /// warp's items are left. That is a constant for whole batches.
    #[inline(always)]
    unsafe fn batches<const B: usize>(
        &self,
        start: usize,
        count: u32,
        visit: impl Fn([T; B], [u32; B], u32),
    ) {
        let (batch, lane, mut first) =
            ((B * LANES) as u32, thread::thread_here() % LANES as u32, 0);
        // SAFETY: the caller keeps the range below the sort's length, and the range's last item stands in for
        // any after it.
        unsafe {
            while first + batch <= count {
                arch::keep_rolled();
                let own = start + (first + lane) as usize;
                let items = self.buffers.get(
                    self.from,
                    #[inline(always)]
                    |k| own + k * LANES,
                );
                visit(items, self.bins(items), batch);
                first += batch;
            }
            if first < count {
                let place = |k: usize| {
                    (first + thread::thread_here() % LANES as u32 + (k * LANES) as u32)
                        .min(count - 1)
                };
                let items = self.buffers.get(
                    self.from,
                    #[inline(always)]
                    |k| start + place(k) as usize,
                );
                visit(items, self.bins(items), count - first);
            }
        }
    }

    /// Turns the warps' counts of this thread's bin into places. Returns the bin's first place and its size.
    #[inline(always)]
    unsafe fn allot(&self, number: u32) -> [u32; 2] {
        let cursor = |warp: usize| {
            shared::address(CURSORS + warp as u32 * ROW_BYTES + 4 * thread::thread_here())
        };
        // SAFETY: the block calls this together, after the warps have counted.
        unsafe {
            let counts: [u32; WARPS] = array!(|warp| shared::load(cursor(warp)));
            let mut size = 0;
            each!(WARPS, |warp| size += counts[warp]);
            self.slots.publish_count(number, size);
            let first = block::sum_before(size, shared::address(SUMS));
            let mut place = first;
            each!(WARPS, |warp| {
                shared::store(cursor(warp), place);
                place += counts[warp];
            });
            [first, size]
        }
    }

    /// Writes `N` of the tile's items, a block's width apart, from this place. Plain stores would push out of L2 what other
    /// blocks are about to read again.
    #[inline(always)]
    unsafe fn write<const N: usize>(&self, to: &impl RawOutput<Item = T>, first: u32) {
        // SAFETY: the places are inside the tile, and each slot is checked against the length before it is
        // written.
        unsafe {
            let items: [T; N] = array!(|k| self.held(first + (k * THREADS) as u32));
            let bins = self.bins(items);
            let slots: [usize; N] = array!(|k| {
                let shift: usize = shared::load(shared::address(SHIFTS) + 8 * bins[k]);
                shift.wrapping_add(first as usize + k * THREADS)
            });
            each!(N, |k| {
                if slots[k] < self.len {
                    to.put_streaming(slots[k], items[k])
                }
            });
        }
    }

    /// Writes all `count` of them.
    #[inline(always)]
    unsafe fn write_all(&self, to: &impl RawOutput<Item = T>, count: u32) {
        const AT_ONCE: usize = 4;
        let mut place = thread::thread_here();
        // SAFETY: the loop keeps each place below `count`, the number of items that the tile holds.
        unsafe {
            while size_of::<T>() <= 16 && place + (((AT_ONCE - 1) * THREADS) as u32) < count {
                arch::keep_rolled();
                self.write::<AT_ONCE>(to, place);
                place += (AT_ONCE * THREADS) as u32;
            }
            while place < count {
                arch::keep_rolled();
                self.write::<1>(to, place);
                place += THREADS as u32;
            }
        }
    }

    /// Moves the tile with this number, which has `count` items from `start`.
    ///
    /// # Safety
    /// The block calls this together, and every earlier tile of the pass is with a block that is running.
    #[inline(always)]
    pub(super) unsafe fn sort_tile<const B: usize>(&self, number: u32, start: usize, count: u32) {
        let share = self.share;
        let (thread, lane) = (thread::thread_here(), thread::thread_here() % LANES as u32);
        let (cursors, before) = (
            shared::address(CURSORS) + thread / LANES as u32 * ROW_BYTES,
            thread / LANES as u32 * share,
        );
        let (own_start, own_count) =
            (start + before as usize, count.saturating_sub(before).min(share));
        let exists = |k: usize, left: u32| lane + ((k * LANES) as u32) < left;
        // SAFETY: the whole block calls `sort_tile`, and the plan has reserved each warp's cursors and the
        // tile's items.
        unsafe {
            each!(2, |half| shared::store(
                cursors + ROW_BYTES / 2 * half as u32 + 16 * lane,
                [0u32; 4]
            ));
            warp::sync();
            self.batches::<B>(
                own_start,
                own_count,
                #[inline(always)]
                |_, bins, left| {
                    each!(B, |k| {
                        if exists(k, left) {
                            arch::increment_shared(cursors + 4 * bins[k])
                        }
                    });
                },
            );
            // The count has read only the keys. Any sooner, the other arrays would push those out of L2.
            if const { O::FOOTPRINT.bytes > O::FOOTPRINT.largest } {
                self.buffers.prefetch(self.from, start, count as usize);
            }
            thread::sync_threads();
            let [first, size] = self.allot(number);
            thread::sync_threads();
            self.batches::<B>(
                own_start,
                own_count,
                #[inline(always)]
                |items, bins, left| {
                    arch::leave_if_a_lane_failed();
                    each!(B, |k| {
                        let (cursor, peers) =
                            (cursors + 4 * bins[k], arch::match_byte(bins[k], (1 << lane) - 1));
                        let place = shared::load::<u32>(cursor) + peers.count_ones();
                        arch::sync_warp();
                        if exists(k, left) {
                            arch::increment_shared(cursor);
                            self.hold(place.min(count - 1), items[k]);
                        }
                        arch::sync_warp();
                    });
                },
            );
            let shift = self.slots.place(number, size).wrapping_sub(u64::from(first));
            shared::store(shared::address(SHIFTS) + 8 * thread, shift);
            thread::sync_threads();
            writing!(self.buffers, self.to, |to| self.write_all(&to, count));
        }
    }
}

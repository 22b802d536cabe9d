//! Selects items that are much larger than what is read for them, such as positions in a text.
//!
//! Shared memory would hold too few of those for a tile to be worth its look-back. So a warp keeps a bit for each item, and
//! computes the selected ones again once it knows where they go.

use super::Select;
use crate::iter::{OutputOf, RawInput};
use crate::op::Flagged;
use crate::tile::{Batches, HeadCount, Tile, mask_of};
use crate::tuning::{LANES, WARPS};
use crate::unroll::each;
use crate::{arch, shared, warp};

/// A warp's memory starts with a list of so many places of 16 bits. A mask of 16 bits for each vector follows.
const LISTED: u32 = 32 * LANES as u32;

pub(super) const fn warp_bytes(batches: Batches) -> usize {
    (2 * (LISTED as usize + LANES * batches.rows * batches.count)).next_multiple_of(128)
}

#[inline(always)]
fn mask_at(tile: &Tile, vector: u32) -> u32 {
    tile.warp_memory + 2 * (LISTED + vector)
}

impl<T: Copy, In, S, A, B, R, C> Select<In, S, A, B, R, C>
where
    In: RawInput<Item = Flagged<T>>,
    S: HeadCount,
    A: OutputOf<T>,
    B: OutputOf<T>,
    R: OutputOf<T>,
    C: OutputOf<usize>,
{
    /// Fills this warp's masks, and counts their bits.
    #[inline(always)]
    unsafe fn mark<const N: usize, const ROWS: usize>(&self, tile: &Tile) -> u32 {
        let vectors = arch::opaque(const { (LANES * ROWS * Self::BATCHES.count) as u32 });
        let (mut count, mut first) = (0, 0);
        while first < vectors {
            arch::keep_rolled();
            // SAFETY: the tile's length is at most the input's, and `warp_bytes` has a mask for each vector.
            unsafe {
                let is_whole = tile.is_whole(&self.input, N);
                let (fetched, live) =
                    tile.batch::<In, N, ROWS>(&self.input, first * N as u32, is_whole);
                each!(ROWS, |r| {
                    let items = self.input.finish_all(fetched[r]);
                    let mask = live[r]
                        & mask_of::<N>(
                            #[inline(always)]
                            |k| items[k].1[0],
                        );
                    let vector = first + (r * LANES) as u32 + warp::lane();
                    shared::store(mask_at(tile, vector), mask as u16);
                    count += mask.count_ones();
                });
            }
            first += (ROWS * LANES) as u32;
        }
        warp::reduce::<_, false>(count, LANES, &|a, b| a + b)
    }

    /// Writes the marked items to the slots from `slot`. Each lane lists 32 neighbours at a time.
    #[inline(always)]
    unsafe fn put_marked<const N: usize>(&self, tile: &Tile, mut slot: usize) {
        let end = arch::opaque(const { (LANES * Self::BATCHES.share()) as u32 });
        let (mut first, mut listed) = (0, 0);
        // SAFETY: the masks were written before the look-back's barriers, and have bits only for items that exist. The list is
        // emptied before it would pass `LISTED`.
        unsafe {
            while first <= end {
                arch::keep_rolled();
                let (own, mut bits) = (first + 32 * warp::lane(), 0);
                if first < end {
                    for k in 0..(32 / N) as u32 {
                        let mask: u16 = shared::load(mask_at(tile, own / N as u32 + k));
                        bits |= u32::from(mask) << (k * N as u32);
                    }
                }
                let through = warp::scan(bits.count_ones(), true, |a, b| a + b);
                let more = warp::shuffle(through, LANES as u32 - 1);
                if first == end || listed + more > LISTED {
                    warp::sync();
                    self.first.put_all(
                        slot,
                        listed,
                        #[inline(always)]
                        |k| {
                            let place: u16 = shared::load(tile.warp_memory + 2 * k);
                            self.input.get(tile.warp_start() + usize::from(place)).0
                        },
                    );
                    (slot, listed) = (slot + listed as usize, 0);
                    warp::sync();
                }
                let mut at = tile.warp_memory + 2 * (listed + through);
                while bits != 0 {
                    arch::keep_rolled();
                    let last = 31 - bits.leading_zeros();
                    (at, bits) = (at - 2, bits ^ 1 << last);
                    shared::store(at, (own + last) as u16);
                }
                (first, listed) = (first + LISTED, listed + more);
            }
        }
    }

    /// # Safety
    /// The block calls this together, for a tile that starts at or before the end of an input that has items.
    #[inline(always)]
    pub(super) unsafe fn by_bitmap<const N: usize, const ROWS: usize>(&self, tile: &Tile) {
        // SAFETY: all threads reach the look-back, whose summary is the kernel's, and one thread has the end.
        unsafe {
            let count = self.mark::<N, ROWS>(tile) as usize;
            let before = tile.look_back.warp_prefix(
                (count, S::of(0)),
                WARPS as u32,
                #[inline(always)]
                |a, b| (a.0 + b.0, a.1),
            );
            let before = before.map_or(0, |before| before.0);
            if tile.has_end() && warp::lane() == 0 {
                self.put_counts([before + count, 0]);
            }
            if count > 0 {
                self.put_marked::<N>(tile, before);
            }
        }
    }
}

//! A warp's items as they are loaded: in rows of 32 vectors, a few rows to a batch.

use super::stage::{Clamp, width};
use super::{Tile, Tiling, items_per_thread, low_bits};
use crate::iter::{Footprint, RawInput};
use crate::tuning::{LANES, Loads, Tuning};
use crate::unroll::{array, each};
use crate::warp;

/// How a warp goes through its items.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Batches {
    pub(crate) width: usize,
    pub(crate) rows: usize,
    pub(crate) count: usize,
}

impl Batches {
    /// For a kernel that may keep `kept` bytes of each item. Only half of a thread's items are loaded at a
    /// time, which leaves the registers for as many blocks as shared memory does.
    pub(crate) const fn new(footprint: Footprint, kept: usize) -> Self {
        let Self { width, rows, .. } =
            Self::within(footprint, kept, Tuning::COMPILED.scan_bytes / 2);
        let Loads { bytes, most_items } = Tuning::COMPILED.select;
        let fit = bytes / super::most(kept, bytes / most_items);
        Self { width, rows, count: super::most(fit / (width * rows), 1) }
    }

    /// For a kernel that keeps no item. A thread's share is a multiple of 32.
    pub(crate) const fn keeping_nothing(footprint: Footprint) -> Self {
        let bytes = Tuning::COMPILED.scan_bytes;
        let Self { width, rows, .. } = Self::within(footprint, 1, bytes / 2);
        let share = super::most(bytes / footprint.bytes.next_power_of_two(), 32);
        Self { width, rows, count: share / (width * rows) }
    }

    /// The batches for a kernel that needs all of a thread's items in registers at once.
    pub(crate) const fn single(footprint: Footprint, kept: usize) -> Self {
        Self::within(footprint, kept, Tuning::COMPILED.scan_bytes * 5 / 4)
    }

    const fn within(footprint: Footprint, kept: usize, in_flight: usize) -> Self {
        let (most_items, width) =
            (items_per_thread(kept), width(footprint, items_per_thread(kept)));
        Self {
            width,
            rows: Tiling::new(width, footprint, Loads { bytes: in_flight, most_items }).vectors,
            count: 1,
        }
    }

    /// Doubles the length of the vectors if that is possible, for a kernel that pays for each row.
    pub(crate) const fn in_wide_vectors(self) -> Self {
        if self.rows > 1 && self.width < 16 {
            Self { width: 2 * self.width, rows: self.rows / 2, ..self }
        } else {
            self
        }
    }

    /// A thread's share of a tile.
    pub(crate) const fn share(self) -> usize {
        self.width * self.rows * self.count
    }
}

impl Tile {
    /// Whether all of this warp's items exist, and can be fetched in vectors of this length.
    #[inline(always)]
    pub(crate) fn is_whole(&self, input: &impl RawInput, width: usize) -> bool {
        self.warp_items() as usize == LANES * self.share
            && input.is_aligned(self.warp_start(), width)
    }

    /// This lane's vectors in the batch that starts at this place among the warp's items, and for each a bit
    /// for each item that exists. The last item stands in for the others.
    ///
    /// # Safety
    /// The input has `len` items, at least one. `is_whole` is at most what that method says.
    #[inline(always)]
    pub(crate) unsafe fn batch<In: RawInput, const N: usize, const ROWS: usize>(
        &self,
        input: &In,
        place: u32,
        is_whole: bool,
    ) -> ([[In::Fetched; N]; ROWS], [u32; ROWS]) {
        let (start, items, first) =
            (self.warp_start(), self.warp_items(), place + warp::lane() * N as u32);
        let row = |r: usize| first + (r * LANES * N) as u32;
        // SAFETY: only indices below `len` are used, and vectors only where they are aligned.
        unsafe {
            if is_whole {
                let vectors =
                    array!(|r| input.fetch_vector(start + first as usize + r * LANES * N));
                return (vectors, [low_bits(N as u32); ROWS]);
            }
            let clamp = Clamp::new(start, 0..self.len);
            (
                array!(|r| { array!(|k| input.fetch(clamp.index(row(r) + k as u32))) }),
                array!(|r| low_bits(items.saturating_sub(row(r)).min(N as u32))),
            )
        }
    }
}

/// For each of this lane's vectors in a batch, how many bits are set in the masks of all vectors before it,
/// and then how many in all. A mask has `N` bits. The counts of several rows are scanned as one word.
#[inline(always)]
pub(crate) fn ranks<const N: usize, const ROWS: usize>(masks: [u32; ROWS]) -> ([u32; ROWS], u32) {
    let bits = if LANES * N < 256 { 8 } else { 16 };
    let (together, mut total) = (32 / bits, 0);
    let (mut before, mut sums) = (0, 0);
    let ranks = array!(|r| {
        if r % together == 0 {
            let mut counts = 0;
            each!(4, |k| {
                if k < together && r + k < ROWS {
                    counts |= masks[r + k].count_ones() << (k * bits);
                }
            });
            let through = warp::scan(counts, true, |a, b| a + b);
            (before, sums) = (through - counts, warp::shuffle(through, LANES as u32 - 1));
        }
        let field = |word: u32| word >> (r % together * bits) & low_bits(bits as u32);
        let rank = total + field(before);
        total += field(sums);
        rank
    });
    (ranks, total)
}

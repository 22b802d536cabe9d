//! The kernels that run a chain over groups, and the folds of windows.
//!
//! [`WholeRows`] and [`WholeSegments`] take groups that fit in one block's shared memory. [`Split`] takes longer ones in
//! chunks, which stay on the chip if a cluster can hold them all. [`HeldRows`] keeps some rows in registers instead.

mod even;
mod registers;
mod segments;
mod split;
mod survey;
mod windows;

pub use even::{Even, Shape, WholeRows, form};
pub use registers::HeldRows;
pub use segments::WholeSegments;
pub use split::{Chunk, Chunking, Split};
pub use survey::{Directory, Survey};
pub use windows::{AfterSuffixes, Every, Windows, WindowsPlan};

use crate::group::{Arrangement, Chain, Ending, Region, Share, Sizes, Work};
use crate::tile::most;
use crate::{shared, thread};

/// How a block keeps a tile of groups, whatever their shape and type.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct TilePlan {
    /// How the block's threads form teams.
    pub arrangement: Arrangement,
    /// The offsets in shared memory of the array of fetched items and of the array of results, which can be the same.
    pub arrays: [u32; 2],
    /// The offset of the end of those arrays.
    pub end: u32,
    /// The first index from which vectors are aligned. It is 0 unless tiles are single runs that teams read singly.
    pub first_aligned: Option<u32>,
    /// How many items ahead of its own a block prefetches, and the index before which its tile must start for that.
    pub prefetch: [usize; 2],
}

impl TilePlan {
    /// The arrays start at multiples of this, so that a copy of a cache line fills one row of banks.
    pub const ALIGNMENT: usize = 128;

    /// The shared memory of a tile that aims to stay within `bytes`. It is more if not even one vector fits in that.
    const fn most_bytes(sizes: Sizes, bytes: usize) -> usize {
        let totals = Arrangement { column_bits: 0, rank_bits: 0 }.shared_bytes(sizes.total_bytes);
        most(
            bytes,
            totals
                + 2 * sizes.width * (sizes.input_bytes + sizes.output_bytes)
                + 3 * Self::ALIGNMENT,
        )
    }

    /// The share of `len` items from `place`, `step` places apart, which start a group.
    #[inline(always)]
    fn share<const W: usize>(&self, place: u32, step: u32, len: u32) -> Share<W> {
        let arrays = [shared::address(self.arrays[0]), shared::address(self.arrays[1])];
        Share { arrangement: self.arrangement, arrays, place, step, len, position: 0 }
    }

    /// Fetches a region, calls `run_teams`, and writes the region's results if that says that it has made them.
    ///
    /// # Safety
    /// The whole block calls this. The region is inside the work's sequences and fits the plan, and `V` is the work's
    /// vector width. If `run_teams` returns true, it has run the work to its end on every item of the region.
    #[inline(always)]
    unsafe fn in_tile<C: Chain, E: Ending<C::Item>, const V: usize>(
        &self,
        work: &Work<C, E>,
        region: Region,
        run_teams: impl FnOnce() -> bool,
    ) {
        // SAFETY: the caller guarantees the region, and a barrier follows each phase that writes shared memory.
        unsafe {
            region.prefetch(&work.chain.source(), self.prefetch);
            region.fill::<_, V>(&work.chain.source(), shared::address(self.arrays[0]));
            thread::sync_threads();
            if run_teams() && E::WRITES_ITEMS {
                thread::sync_threads();
                region.drain::<_, V>(work.ending.output(), shared::address(self.arrays[1]));
            }
        }
    }
}

/// Defines the parts of `Kernel` that the kernels of a chain share. `run_with` takes the width of a vector in global
/// memory, and that of one in shared memory, which is the same if `$wide` and else 1. Left to itself, `ptxas` saves registers
/// by waiting for an op's loads one after another, so kernels of small items say that 5 or 6 `$blocks` are to fit.
macro_rules! runs_a_chain {
    ($wide:expr, blocks: $blocks:expr $(, $other:ident)?) => {
        const USES_TABLE: bool = Work::<C, E>::FOOTPRINT.has_views $(|| $other::FOOTPRINT.has_views)?;


        #[inline(always)]
        unsafe fn run(&self) {
            if const { Work::<C, E>::IS_SMALL } {
                $crate::unroll::instance!($crate::arch::expect_blocks::<BLOCKS>; BLOCKS = $blocks, in [5, 6];)();
            }
            let run = $crate::unroll::instance! {
                if $wide { Self::run_with::<V, V> } else { Self::run_with::<V, 1> };
                V = Work::<C, E>::SIZES.width, in [1, 2, 4, 8, 16];
            };
            // SAFETY: the launch follows the plan, which was made for this work's sizes and alignment.
            unsafe { run(self) }
        }
    };
}
use runs_a_chain;

//! Moves item `i` of an input to slot `i` of an output.
//!
//! Each of the first blocks moves one whole tile, with no bounds checks. The items before the first
//! aligned run and after the last tile go to further blocks, one to a thread.

use super::{Kernel, THREADS, Tiling, fetch, first_aligned};
use crate::iter::{Footprint, RawInput, RawOutput};
use crate::thread;
use crate::unroll::{array, each, instance};

/// Bytes that each thread asks for before it uses any.
const IN_FLIGHT: usize = 16;
/// The most copies of the op in a tile's code.
const MOST_ITEMS: usize = 16;

/// The transform kernel. The `WIDE` variant moves aligned runs; the other takes any addresses.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Transform<I, O, const WIDE: bool> {
    len: usize,
    head: usize,
    tiles: usize,
    input: I,
    output: O,
}
describe!(kernel::Transform<I, O; const WIDE: bool> as "<$0, $1, { $2 != 0 }>");

impl<I: RawInput, O: RawOutput<Item = I::Item>, const WIDE: bool> Transform<I, O, WIDE> {
    const TILING: Tiling = Self::tiling(I::FOOTPRINT, O::FOOTPRINT);
    const TILE: usize = THREADS * Self::TILING.items();

    const fn tiling(input: Footprint, output: Footprint) -> Tiling {
        let run = if WIDE { input.and(output).run() } else { 1 };
        Tiling::new(run, if input.bytes == 0 { output } else { input }, IN_FLIGHT, MOST_ITEMS)
    }

    /// The index of the first aligned run. `None` if the arrays' alignments disagree.
    pub fn head(input: &I, output: &O) -> Option<usize> {
        let run = Self::tiling(input.footprint(), output.footprint()).run;
        first_aligned(run, |index| input.is_aligned(index, run) && output.is_aligned(index, run))
    }

    /// Plans the move of `len` items, whose runs start at `head`. Returns the size of the grid too.
    pub fn plan(input: I, output: O, head: usize, len: usize) -> (Self, usize) {
        let tile = THREADS * Self::tiling(input.footprint(), output.footprint()).items();
        let head = head.min(len);
        let tiles = (len - head) / tile;
        (Self { len, head, tiles, input, output }, tiles + (len - tiles * tile).div_ceil(THREADS))
    }

    #[inline(always)]
    unsafe fn move_tile<const N: usize, const RUNS: usize>(&self, start: usize) {
        let first = start + thread::thread_idx_x() * N;
        // SAFETY: the plan puts the whole tile inside `len`, and aligns its runs if `WIDE`.
        unsafe {
            let fetched: [_; RUNS] = array(
                #[inline(always)]
                |r| fetch::<I, N, WIDE>(&self.input, first + r * THREADS * N),
            );
            each::<RUNS>(
                #[inline(always)]
                |r| {
                    let items = self.input.finish_all(fetched[r]);
                    let index = first + r * THREADS * N;
                    if WIDE {
                        self.output.put_run(index, items)
                    } else {
                        self.output.put(index, items[0])
                    }
                },
            );
        }
    }
}

impl<I: RawInput, O: RawOutput<Item = I::Item>, const WIDE: bool> Kernel for Transform<I, O, WIDE> {
    const USES_TABLE: bool = I::FOOTPRINT.and(O::FOOTPRINT).has_views;

    #[inline(always)]
    unsafe fn run(&self) {
        // SAFETY: the caller keeps the memory alive.
        let (block, len) = (thread::block_idx_x(), unsafe { self.input.len_within(self.len) });
        if block < self.tiles {
            let start = self.head + block * Self::TILE;
            if I::FOOTPRINT.is_bounded && start + Self::TILE > len {
                for index in (start + thread::thread_idx_x()..len).step_by(THREADS) {
                    // SAFETY: the index is in range, and in this block's tile.
                    unsafe { self.output.put(index, self.input.get(index)) }
                }
                return;
            }
            let move_tile = instance! {
                Self::move_tile::<N, RUNS>;
                N = Self::TILING.run, in [1, 2, 4, 8, 16];
                RUNS = Self::TILING.runs, in [1, 2, 4, 8];
            };
            // SAFETY: this is one of the planned tiles.
            unsafe { move_tile(self, start) };
        } else {
            let ragged = (block - self.tiles) * THREADS + thread::thread_idx_x();
            let index = if ragged < self.head { ragged } else { ragged + self.tiles * Self::TILE };
            if index < len {
                // SAFETY: the index is in range, and no tile or other thread has it.
                unsafe { self.output.put(index, self.input.get(index)) }
            }
        }
    }
}

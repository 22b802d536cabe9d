//! Moves item `i` of an input to slot `i` of an output.
//!
//! Each of the first blocks moves one whole tile, with no bounds checks. The items before the first
//! aligned vector and after the last tile go to further blocks, one to a thread.

use crate::iter::OutputOf;
use crate::iter::RawInput;
use crate::thread;
use crate::tile::{Grid, Kernel, Tiling, fetch, first_aligned};
use crate::tuning::{THREADS, Tuning};
use crate::unroll::{array, each, instance};

/// The transform kernel. The `WIDE` variant moves aligned vectors; the other takes any addresses.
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

impl<I: RawInput, O: OutputOf<I::Item>, const WIDE: bool> Transform<I, O, WIDE> {
    const TILING: Tiling = {
        let (input, output) = (I::FOOTPRINT, O::FOOTPRINT);
        let width = if WIDE { input.and(output).width() } else { 1 };
        Tiling::new(
            width,
            if input.bytes == 0 { output } else { input },
            Tuning::COMPILED.transform,
        )
    };
    const TILE: usize = THREADS * Self::TILING.items();

    /// The move of `len` items. `None` if `WIDE` and the arrays' alignments disagree.
    pub fn new(input: I, output: O, len: usize) -> Option<Self> {
        let width = Self::TILING.width;
        let is_aligned = |index| input.is_aligned(index, width) && output.is_aligned(index, width);
        let head = if WIDE { first_aligned(width, is_aligned)?.min(len) } else { 0 };
        Some(Self { len, head, tiles: 0, input, output })
    }

    #[inline(always)]
    unsafe fn move_tile<const N: usize, const VECTORS: usize>(&self, start: usize) {
        let first = start + thread::thread_idx_x() * N;
        // SAFETY: the plan puts the whole tile inside `len`, and aligns its vectors if `WIDE`.
        unsafe {
            let fetched: [_; VECTORS] =
                array!(|r| fetch::<I, N, WIDE>(&self.input, first + r * THREADS * N));
            each!(VECTORS, |r| {
                let items = self.input.finish_all(fetched[r]);
                let index = first + r * THREADS * N;
                if WIDE {
                    self.output.put_vector(index, items)
                } else {
                    self.output.put(index, items[0])
                }
            });
        }
    }
}

impl<I: RawInput, O: OutputOf<I::Item>, const WIDE: bool> Kernel for Transform<I, O, WIDE> {
    crate::tile::uses_table!(I, O);

    fn plan(&mut self, _: &mut Grid<'_>) -> usize {
        let tile = Self::TILE;
        self.tiles = (self.len - self.head) / tile;
        self.tiles + (self.len - self.tiles * tile).div_ceil(THREADS)
    }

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
                Self::move_tile::<N, VECTORS>;
                N = Self::TILING.width, in [1, 2, 4, 8, 16];
                VECTORS = Self::TILING.vectors, in [1, 2, 4, 8];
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

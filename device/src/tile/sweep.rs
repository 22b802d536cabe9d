//! Has a grid go through an input from its start, a tile to a block at a time.

use super::{Tiling, fetch};
use crate::iter::{Footprint, RawInput};
use crate::tuning::{THREADS, Tuning};
use crate::unroll::{array, each, instance};
use crate::{arch, thread};

/// What a thread does with its items.
pub(crate) trait Visitor<T> {
    /// Takes `N` items, which start at `offset` in the tile.
    ///
    /// # Safety
    /// The memory behind the visitor is alive.
    unsafe fn visit<const N: usize>(&mut self, offset: u32, items: [T; N]);

    /// Learns that the next items are from the tile at `start`.
    #[inline(always)]
    fn start_tile(&mut self, _start: usize) {}

    /// Ends the tile at `start`, and says whether to go on. The block calls this together.
    ///
    /// # Safety
    /// As for [`visit`](Self::visit).
    #[inline(always)]
    unsafe fn end_tile(&mut self, _start: usize) -> bool {
        true
    }
}

const fn tiling(footprint: Footprint) -> Tiling {
    let width = if footprint.has_arrays() { footprint.width() } else { 1 };
    Tiling::new(width, footprint, Tuning::COMPILED.sweep)
}

/// The items in a tile.
pub(crate) const fn sweep_len(footprint: Footprint) -> usize {
    THREADS * tiling(footprint).width * tiling(footprint).vectors
}

#[inline(always)]
unsafe fn sweep_vectors<
    In: RawInput,
    V: Visitor<In::Item>,
    const N: usize,
    const VECTORS: usize,
>(
    input: &In,
    len: usize,
    [part, parts]: [usize; 2],
    visitor: &mut V,
) {
    let (tile, thread) = (THREADS * N * VECTORS, thread::thread_idx_x());
    // Tiles are shifted so that their vectors are aligned, and the first has only the items before those.
    let head = (0..N).find(|&index| input.is_aligned(index, N));
    let shift = head.filter(|&head| head > 0).map_or(0, |head| tile - head);
    let mut place = part * tile;
    // SAFETY: only indices below `len` are used, and vectors only where they are aligned.
    unsafe {
        while place < len + shift {
            let (start, end) = (place.saturating_sub(shift), len.min(place + tile - shift));
            visitor.start_tile(start);
            if head.is_some() && end - start == tile {
                let offset = |r: usize| (r * THREADS + thread) * N;
                let fetched: [_; VECTORS] =
                    array!(|r| fetch::<In, N, true>(input, start + offset(r)));
                each!(VECTORS, |r| visitor.visit(offset(r) as u32, input.finish_all(fetched[r])));
            } else {
                // A ragged tile takes vectors too, or the grid would wait for a load of each of its items in turn.
                let whole =
                    if const { N > 1 } && head.is_some() { (end - start) / N * N } else { 0 };
                let mut offset = thread * N;
                while const { N > 1 } && offset < whole {
                    arch::keep_rolled();
                    let fetched = fetch::<In, N, true>(input, start + offset);
                    visitor.visit(offset as u32, input.finish_all(fetched));
                    offset += THREADS * N;
                }
                for offset in (whole + thread..end - start).step_by(THREADS) {
                    arch::keep_rolled();
                    visitor.visit(offset as u32, [input.get(start + offset)]);
                }
            }
            if !visitor.end_tile(start) {
                return;
            }
            place += parts * tile;
        }
    }
}

/// Gives each of the `len` items to one thread's visitor.
///
/// # Safety
/// All threads of the grid call it, and the input has that many items.
#[inline(always)]
pub(crate) unsafe fn sweep<In: RawInput, V: Visitor<In::Item>>(
    input: &In,
    len: usize,
    visitor: &mut V,
) {
    // SAFETY: the caller guarantees that the input has `len` items, and each block takes a part of its own.
    unsafe { sweep_part(input, len, [thread::block_idx_x(), thread::grid_dim_x()], visitor) }
}

/// Sweeps one of so many parts of the input with one block.
#[inline(always)]
pub(crate) unsafe fn sweep_part<In: RawInput, V: Visitor<In::Item>>(
    input: &In,
    len: usize,
    part: [usize; 2],
    visitor: &mut V,
) {
    let sweep = instance! {
        sweep_vectors::<In, V, N, VECTORS>;
        N = tiling(In::FOOTPRINT).width, in [1, 2, 4, 8, 16];
        VECTORS = tiling(In::FOOTPRINT).vectors, in [1, 2, 4, 8];
    };
    // SAFETY: the caller guarantees that the input has `len` items, and each block takes a part of its own.
    unsafe { sweep(input, len, part, visitor) }
}

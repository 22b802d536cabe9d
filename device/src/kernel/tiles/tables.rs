//! The tables of tiles and of columns, which a block fills once.

use super::TilesPlan;
use crate::tuning::THREADS;
use crate::unroll::{array, each};
use crate::{shared, thread};

/// The operands' values for a tile's first item, and its marks.
#[derive(Clone, Copy)]
pub(super) struct Tile<const M: usize> {
    pub(super) values: [isize; M],
    pub(super) fields: u32,
    pub(super) column: u32,
    /// Whether the tile's rows start in the halo of the tile before.
    pub(super) follows: bool,
}

/// The bit of a tile's marks for [`Tile::follows`]. No field or column reaches it.
const FOLLOWS: u32 = 63;
/// The bits of a spacing that have the step.
const STEP_BITS: u32 = 16;

impl<const M: usize> Tile<M> {
    #[inline(always)]
    pub(super) fn place(table: u32, number: u32, word: usize) -> u32 {
        shared::address(table) + number * TilesPlan::tile_bytes(M) as u32 + 8 * word as u32
    }

    /// Whether the tile's rows can have ragged ends. They cannot if both ends are in halos.
    #[inline(always)]
    pub(super) fn has_ends(&self, plan: &TilesPlan) -> bool {
        !self.follows || self.column + plan.own_columns + plan.grain > plan.uncut_columns
    }

    #[inline(always)]
    pub(super) unsafe fn load(table: u32, number: u32) -> Self {
        // SAFETY: the caller gives one of the block's tiles, and the table has an entry for each.
        unsafe {
            let values = array!(|m| shared::load(Self::place(table, number, m)));
            let marks: u64 = shared::load(Self::place(table, number, M));
            Self {
                values,
                fields: marks as u32,
                column: (marks >> 32) as u16 as u32,
                follows: marks >> FOLLOWS != 0,
            }
        }
    }
}

impl TilesPlan {
    /// The size of a tile's entry.
    #[inline(always)]
    pub const fn tile_bytes(operands: usize) -> usize {
        8 * (operands + 1)
    }

    /// How far apart tiles are along an axis, and where the last one starts. `None` if too far.
    pub fn spacing(step: usize, last: usize) -> Option<isize> {
        let (step, last) = (u16::try_from(step).ok()?, isize::try_from(last).ok()?);
        Some(last.checked_mul(1 << STEP_BITS)? | step as isize)
    }

    /// The size of one operand's table of columns, for vectors of `width` items.
    ///
    /// The table of columns has a window for each vector, with every column that the vector can have at any
    /// head. So a thread's offsets are side by side, and the windows' odd length spreads them over the banks.
    pub const fn column_bytes(columns: usize, width: usize) -> usize {
        4 * columns.div_ceil(width) * (2 * width - 1)
    }

    #[inline(always)]
    fn column_place<const N: usize>(&self, operand: usize, window: u32, within: u32) -> u32 {
        shared::address(self.operands[operand].columns) + 4 * (window * (2 * N as u32 - 1) + within)
    }

    /// The first `operands` operands' offsets for `K` columns from `column`.
    #[inline(always)]
    pub(super) unsafe fn load_columns<const M: usize, const N: usize, const K: usize>(
        &self,
        column: u32,
        operands: usize,
    ) -> [[i32; K]; M] {
        array!(|m| {
            let first = self.column_place::<N>(m, column / N as u32, column % N as u32);
            // SAFETY: the caller keeps the columns inside the row, and the table has a window for each.
            unsafe { array!(|k| if m < operands { shared::load(first + 4 * k as u32) } else { 0 }) }
        })
    }

    /// Writes the entry of one of the block's tiles.
    #[inline(always)]
    unsafe fn fill_tile<const M: usize>(&self, turn: u32) {
        let (tile, along) = self.order.position(self.order.number(turn));
        let mut marks = isize::from(self.grain != 0 && along != 0) << FOLLOWS;
        let mut values: [isize; M] = array!(|m| self.operands[m].origin);
        // SAFETY: the calculator has these words, and the table room for the block's tiles.
        unsafe {
            self.tile_calculator.visit::<1, false>(
                M + 2,
                [tile as usize],
                #[inline(always)]
                |step, [number]| {
                    let spacing = step.word(M + 1);
                    let nominal = number as isize * (spacing & ((1 << STEP_BITS) - 1));
                    let first = nominal.min(spacing >> STEP_BITS);
                    each!(M, |m| values[m] += first * step.word(m));
                    marks += (nominal - first) * step.word(M);
                },
            );
            each!(M, |m| shared::store(Tile::<M>::place(self.tile_table, turn, m), values[m]));
            shared::store(Tile::<M>::place(self.tile_table, turn, M), marks);
        }
    }

    #[inline(always)]
    unsafe fn fill_column<const M: usize, const N: usize>(&self, column: u32, inputs: usize) {
        let (window, within) = (column / N as u32, column % N as u32);
        // SAFETY: the calculator has these words, and the tables have a window for every column.
        unsafe {
            let [offsets] =
                self.column_calculator.offsets_in::<M, 1, false>(M, [0; M], [column as usize]);
            each!(M, |m| {
                let place = self.column_place::<N>(m, window, within);
                if column < self.columns.value.next_multiple_of(N as u32)
                    && (m < inputs || self.items.rows > 0)
                {
                    shared::store(place, offsets[m] as i32);
                }
                if m < inputs && window > 0 && within + 1 < N as u32 {
                    shared::store(place - 4 * (N as u32 - 1), offsets[m] as i32);
                }
            });
        }
    }

    /// Fills this thread's share of the tables.
    #[inline(always)]
    pub(super) unsafe fn fill_tables<const M: usize, const N: usize>(&self, inputs: usize) {
        let thread = thread::thread_idx_x() as u32;
        // Short tables go to different warps, which then work at the same time.
        let from_last = THREADS as u32 - 1 - thread;
        // SAFETY: each number is below its count.
        unsafe {
            if self.order.has_turn(from_last) {
                self.fill_tile::<M>(from_last);
            }
            let mut column = thread;
            while column < self.columns.value + (N as u32 - 1) {
                self.fill_column::<M, N>(column, inputs);
                column += THREADS as u32;
            }
        }
    }
}

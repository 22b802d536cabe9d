//! The table of the current tile's rows.

use super::TilesPlan;
use super::tables::Tile;
use crate::tuning::THREADS;
use crate::unroll::{array, each};
use crate::{arch, shared, thread};

/// One row of a tile. Columns count from the start of this lap.
#[derive(Clone, Copy)]
pub(super) struct Row<const M: usize> {
    /// Each operand's value for column 0. For an input array it is an address in the shared tile.
    pub(super) values: [isize; M],
    /// This lap's vectors start from the first of these columns, and before the second.
    pub(super) vectors: [i32; 2],
    /// What the tile writes of the uncut row: the start, the first vector, and the end.
    pub(super) span: [i32; 3],
}

impl<const M: usize> Row<M> {
    #[inline(always)]
    fn address(plan: &TilesPlan, number: u32, word: usize) -> u32 {
        shared::address(plan.row_table) + number * TilesPlan::row_bytes(M) as u32 + 8 * word as u32
    }

    #[inline(always)]
    pub(super) unsafe fn load(plan: &TilesPlan, number: u32) -> Self {
        // SAFETY: the caller gives a row of the tile, and the plan has sized the table for every row.
        unsafe {
            let values = array!(|m| shared::load(Self::address(plan, number, m)));
            let [vectors, span]: [u64; 2] = [M, M + 1].map(
                #[inline(always)]
                |word| shared::load(Self::address(plan, number, word)),
            );
            let span = [span as i16 as i32, span as i32 >> 16, (span >> 32) as i32];
            Self { values, vectors: [vectors as i32, (vectors >> 32) as i32], span }
        }
    }

    #[inline(always)]
    unsafe fn store(&self, plan: &TilesPlan, number: u32) {
        let [start, first_vector, end] = self.span;
        // SAFETY: the caller gives a row of the tile, and the plan has sized the table for every row.
        unsafe {
            each!(M, |m| shared::store(Self::address(plan, number, m), self.values[m]));
            shared::store(Self::address(plan, number, M), self.vectors);
            shared::store(
                Self::address(plan, number, M + 1),
                [start & 0xffff | first_vector << 16, end],
            );
        }
    }
}

impl TilesPlan {
    /// The most columns of an uncut row.
    pub const MOST_COLUMNS: usize = i16::MAX as usize - 64;

    /// The size of a row's entry. With an odd number of words, rows are in different banks.
    #[inline(always)]
    pub const fn row_bytes(operands: usize) -> usize {
        8 * ((operands + 2) | 1)
    }

    /// `start` has the operands' values for the tile's first row, and `lead` is the first output.
    #[inline(always)]
    unsafe fn row<const M: usize, const N: usize>(
        &self,
        tile: &Tile<M>,
        start: [isize; M],
        lead: usize,
        number: u32,
    ) -> Row<M> {
        let (mut values, mut marks) = (start, 0);
        // SAFETY: the calculator has these words.
        unsafe {
            self.row_calculator.visit::<1, false>(
                M + 1,
                [number as usize],
                #[inline(always)]
                |step, [coordinate]| {
                    let coordinate = coordinate as isize;
                    each!(M, |m| values[m] += coordinate * step.word(m));
                    marks += coordinate * step.word(M);
                },
            );
        }
        let (fields, column, width) = (marks as u32, (marks >> 32) as i32, N as i32);
        let head = self.head.of(values[lead]) as i32;
        let round_up = |column: i32, mask: u32| column + ((head - column) & mask as i32);
        let nominal = tile.column as i32 - column;
        let first_vector = round_up(nominal, self.head.mask);
        let start = if tile.follows { first_vector } else { nominal };
        let end = round_up(nominal + self.own_columns as i32, self.grain)
            .min(self.uncut_columns as i32 - column);
        let is_ours = ((fields | self.guards) - tile.fields) & self.guards == self.guards;
        let end = if is_ours { end } else { nominal };
        let vectors = [
            first_vector.max(head & (width - 1)),
            (end - (width - 1)).min(self.columns.value as i32),
        ];
        Row { values, vectors, span: [start, first_vector, end] }
    }

    /// Fills this thread's share of the table. `start` is as for [`Self::row`].
    #[inline(always)]
    pub(super) unsafe fn fill_rows<const M: usize, const N: usize>(
        &self,
        tile: &Tile<M>,
        start: [isize; M],
        lead: usize,
    ) {
        // The first warps have the most vectors to load.
        let mut number = (THREADS - 1 - thread::thread_idx_x()) as u32;
        while number < self.rows {
            // SAFETY: the table has room for every row.
            unsafe {
                let row = self.row::<M, N>(tile, start, lead, number);
                row.store(self, number);
                if self.has_gaps && self.vectors.rows > 0 {
                    self.prefetch_ends(&row, lead);
                }
            }
            number += THREADS as u32;
        }
    }

    /// Has L2 fetch each sector in which this lap's row starts or ends.
    #[inline(always)]
    fn prefetch_ends<const M: usize>(&self, row: &Row<M>, lead: usize) {
        let [start, _, end] = row.span;
        let address = |column: i32| row.values[lead] + column as isize * self.lead_bytes as isize;
        let is_here = |column: i32| start < end && (column as u32) < self.columns.value;
        if is_here(start) && address(start) % Self::SECTOR as isize != 0 {
            arch::prefetch(address(start) as *const u8);
        }
        if is_here(end - 1) && address(end) % Self::SECTOR as isize != 0 {
            arch::prefetch(address(end) as *const u8);
        }
    }
}

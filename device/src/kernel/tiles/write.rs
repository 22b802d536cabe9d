//! Computes a tile's items from the images, and writes them.

use super::tables::Entry;
use super::{Tiles, TilesPlan};
use crate::cache::CacheModifier;
use crate::iter::{Dense, RawInput, RawOutput, Reader, Writer};
use crate::memory::store;
use crate::unroll::array;

/// Reads `N` items of one row.
struct Gather<'a, const M: usize, const N: usize> {
    plan: &'a TilesPlan,
    tile: &'a Entry<M>,
    row: &'a Entry<M>,
    columns: &'a [[i32; N]; M],
}

impl<const OPERANDS: usize, const N: usize> Reader<N> for Gather<'_, OPERANDS, N> {
    #[inline(always)]
    unsafe fn items<T: Copy, M: CacheModifier>(&self, operand: usize) -> [T; N] {
        let image = &self.plan.operands[operand].image;
        let start = image.start(self.tile.values[operand]) + self.row.values[operand] as i32;
        // SAFETY: the image has every item of the tile.
        array(
            #[inline(always)]
            |k| unsafe { image.item((start + self.columns[operand][k]) as u32) },
        )
    }

    #[inline(always)]
    fn indices(&self, operand: usize) -> [usize; N] {
        let start = self.tile.values[operand] + self.row.values[operand];
        array(
            #[inline(always)]
            |k| (start + self.columns[operand][k] as isize) as usize,
        )
    }
}

/// Writes from one column of a row whose outputs are dense: a vector if `WIDE`, else an item.
struct DenseRow<'a, const M: usize, const WIDE: bool> {
    tile: &'a Entry<M>,
    row: &'a Entry<M>,
    column: u32,
    fill: u32,
}

impl<const M: usize, const N: usize, const WIDE: bool> Writer<N> for DenseRow<'_, M, WIDE> {
    #[inline(always)]
    unsafe fn put<T: Copy>(&self, operand: usize, items: [T; N]) {
        let row = (self.tile.values[operand] + self.row.values[operand]) as *mut T;
        // SAFETY: the caller vouches for the array, and the plan for the alignment.
        unsafe {
            let to = row.add(self.column as usize);
            crate::arch::prefetch(to.cast(), self.fill);
            store::<_, WIDE>(to.cast(), items)
        }
    }
}

/// The columns that a tile writes in an uncut row, counted from the start of one of its laps.
struct Span {
    start: i32,
    first_vector: i32,
    end: i32,
}

impl<I: RawInput, O: RawOutput<Item = I::Item>> Tiles<I, O> {
    #[inline(always)]
    fn span<const M: usize>(&self, tile: &Entry<M>, row: &Entry<M>) -> Span {
        let plan = &self.plan;
        let head = plan.head.of(tile.values[Self::INPUTS] + row.values[Self::INPUTS]);
        let round_up = |column: i32, mask: u32| column + ((head as i32 - column) & mask as i32);
        let nominal = tile.column as i32 - row.column as i32;
        let first_vector = round_up(nominal, plan.head.mask);
        let end = round_up(nominal + plan.own_columns as i32, plan.grain);
        let is_ours = ((row.fields | plan.guards) - tile.fields) & plan.guards == plan.guards;
        Span {
            start: if tile.follows { first_vector } else { nominal },
            first_vector,
            end: if is_ours { end.min((plan.uncut_columns - row.column) as i32) } else { nominal },
        }
    }

    #[inline(always)]
    unsafe fn compute<const M: usize, const N: usize>(
        &self,
        from: &Gather<'_, M, N>,
    ) -> [I::Item; N] {
        // SAFETY: the caller vouches that the items are in the tile.
        unsafe { self.input.finish_all(self.input.fetch_from(0, from)) }
    }

    /// Each row has the vectors that start in it, even if they end in its next lap.
    #[inline(always)]
    pub(super) unsafe fn write_vectors<const M: usize, const N: usize>(&self, tile: &Entry<M>) {
        let (plan, run) = (&self.plan, N as i32);
        let (mut number, rank) = plan.vectors.place();
        let anchor = if plan.laps == 1 { -1 } else { run - 1 };
        // A thread's rows are often aligned alike, so it keeps its columns' offsets.
        let (mut columns, mut kept) = ([[0; N]; M], -1);
        while number < plan.rows {
            // SAFETY: the vector is inside the row, and the plan says that it is aligned.
            unsafe {
                let row = &Entry::<M>::load(plan.row_table, number);
                let Span { first_vector, end, .. } = self.span(tile, row);
                let column = (first_vector & anchor) + rank as i32 * run;
                if first_vector <= column
                    && column + run <= end
                    && column < plan.columns.value as i32
                {
                    if column != kept {
                        kept = column;
                        columns = plan.load_columns::<M, N, N>(column as u32, Self::INPUTS);
                    }
                    let items = self.compute(&Gather { plan, tile, row, columns: &columns });
                    let to = DenseRow::<M, true> { tile, row, column: column as u32, fill: 0 };
                    self.output.put_to(Self::INPUTS, &to, items);
                }
            }
            number += plan.vectors.rows;
        }
    }

    /// Writes what is before the first vector and after the last, in each uncut row.
    #[inline(always)]
    pub(super) unsafe fn write_ends<const M: usize, const N: usize>(&self, tile: &Entry<M>) {
        let plan = &self.plan;
        if tile.follows && tile.column + plan.own_columns + plan.grain <= plan.uncut_columns {
            return;
        }
        let (first, rank) = plan.ends.place();
        let mut number = first.saturating_mul(plan.laps);
        while number < plan.rows {
            // SAFETY: the item is inside the row, and no vector has it.
            unsafe {
                let Span { start, first_vector, end } =
                    self.span(tile, &Entry::load(plan.row_table, number));
                let in_vectors = (end - first_vector).max(0) & -(N as i32);
                let mut single = start + rank as i32;
                while single < end - in_vectors {
                    let uncut = single + if single < first_vector { 0 } else { in_vectors };
                    let (lap, column) = plan.columns.div_rem(uncut as u32);
                    let row = &Entry::<M>::load(plan.row_table, number + lap);
                    let columns = &plan.load_columns::<M, N, 1>(column, Self::INPUTS);
                    let items = self.compute(&Gather { plan, tile, row, columns });
                    self.output.put_to(
                        Self::INPUTS,
                        &DenseRow::<M, false> { tile, row, column, fill: plan.fill },
                        items,
                    );
                    single += plan.ends.size.value as i32;
                }
            }
            number += plan.ends.rows * plan.laps;
        }
    }

    /// Writes rows that have no vectors, with a thread for each column.
    #[inline(always)]
    pub(super) unsafe fn write_items<const M: usize, const N: usize>(&self, tile: &Entry<M>) {
        let plan = &self.plan;
        let (mut number, column) = plan.items.place();
        if number >= plan.rows {
            return;
        }
        // SAFETY: the item is inside the row.
        unsafe {
            let columns = &plan.load_columns::<M, N, 1>(column, M);
            while number < plan.rows {
                let row = &Entry::<M>::load(plan.row_table, number);
                let Span { start, end, .. } = self.span(tile, row);
                if (start..end).contains(&(column as i32)) {
                    let from = Gather { plan, tile, row, columns };
                    let to = Dense::<M, false>(array(
                        #[inline(always)]
                        |m| from.indices(m)[0] as isize,
                    ));
                    crate::arch::prefetch(to.0[Self::INPUTS] as *const u8, plan.fill);
                    self.output.put_to(Self::INPUTS, &to, self.compute(&from));
                }
                number += plan.items.rows;
            }
        }
    }
}

//! Computes a tile's items from the shared tiles, and writes them.

use super::rows::Row;
use super::{Tiles, TilesPlan};
use crate::arch;
use crate::cache::CacheModifier;
use crate::iter::OutputOf;
use crate::iter::{Dense, RawInput, Reader, Writer};
use crate::memory::store;
use crate::unroll::array;

/// Nothing is known about a vector's items.
pub(super) const ANY: u8 = 0;
/// A vector's items differ in no coordinate but the last.
pub(super) const STEADY: u8 = 1;
/// A vector's items are side by side in every shared tile.
pub(super) const NEIGHBOURS: u8 = 2;

/// Reads `N` items of one row.
pub(super) struct Gather<'a, const M: usize, const N: usize, const KNOWN: u8> {
    pub(super) plan: &'a TilesPlan,
    pub(super) row: &'a Row<M>,
    pub(super) columns: &'a [[i32; N]; M],
}

impl<const OPERANDS: usize, const N: usize, const KNOWN: u8> Reader<N>
    for Gather<'_, OPERANDS, N, KNOWN>
{
    #[inline(always)]
    unsafe fn items<T: Copy, M: CacheModifier>(&self, operand: usize) -> [T; N] {
        let (shared_tile, start) =
            (&self.plan.operands[operand].shared_tile, self.row.values[operand] as i32);
        if const { KNOWN == NEIGHBOURS && matches!(size_of::<[T; N]>(), 8 | 16) } {
            // SAFETY: the shared tile has every item of the tile.
            return unsafe { shared_tile.neighbours((start + self.columns[operand][0]) as u32) };
        }
        // SAFETY: the shared tile has every item of the tile, and the plan's columns are offsets within it.
        array!(|k| unsafe { shared_tile.item((start + self.columns[operand][k]) as u32) })
    }

    #[inline(always)]
    fn indices(&self, operand: usize) -> [usize; N] {
        array!(|k| (self.row.values[operand] + self.columns[operand][k] as isize) as usize)
    }

    #[inline(always)]
    fn slow_coordinates(&self, operand: usize) -> [usize; N] {
        if KNOWN == STEADY { [self.row.values[operand] as usize; N] } else { self.indices(operand) }
    }
}

/// Writes from one column of a row whose outputs are dense: a vector if `WIDE`, else an item.
pub(super) struct DenseRow<'a, const M: usize, const WIDE: bool>(
    pub(super) &'a Row<M>,
    pub(super) u32,
);

impl<const M: usize, const N: usize, const WIDE: bool> Writer<N> for DenseRow<'_, M, WIDE> {
    #[inline(always)]
    unsafe fn put<T: Copy>(&self, operand: usize, items: [T; N]) {
        let row = self.0.values[operand] as *mut T;
        // SAFETY: the address is that of a row of the output, and the plan uses vectors only where they are
        // aligned.
        unsafe { store::<_, WIDE>(row.add(self.1 as usize).cast(), items) }
    }
}

/// Writes items at these addresses. If the outputs have gaps, it has L2 fetch their sectors too.
struct Filling<'a, const M: usize>(&'a TilesPlan, [isize; M]);

impl<const M: usize, const N: usize> Writer<N> for Filling<'_, M> {
    #[inline(always)]
    unsafe fn put<T: Copy>(&self, operand: usize, items: [T; N]) {
        if self.0.has_gaps {
            arch::prefetch(self.1[operand] as *const u8);
        }
        // SAFETY: the caller names an array of this type, whose items here belong to this thread alone.
        unsafe { Dense::<M, false>(self.1).put(operand, items) }
    }
}

impl<I: RawInput, O: OutputOf<I::Item>> Tiles<I, O> {
    #[inline(always)]
    pub(super) unsafe fn compute<const N: usize>(&self, from: &impl Reader<N>) -> [I::Item; N] {
        // SAFETY: the caller keeps the items inside the tile, all of which is in shared memory.
        unsafe { self.input.finish_all(self.input.fetch_from(0, from)) }
    }

    /// Each row has the vectors that start in it, even if they end in its next lap.
    #[inline(always)]
    pub(super) unsafe fn write_vectors<const M: usize, const N: usize, const KNOWN: u8>(&self) {
        let plan = &self.plan;
        let (mut number, rank) = plan.vectors.place();
        // A thread's rows are often aligned alike, so it keeps its columns' offsets.
        let (mut columns, mut kept) = ([[0; N]; M], -1);
        while number < plan.rows {
            // SAFETY: the vector is inside the row, and the plan says that it is aligned.
            unsafe {
                let row = &Row::<M>::load(plan, number);
                let column = row.vectors[0] + (rank * N as u32) as i32;
                if column < row.vectors[1] {
                    if column != kept {
                        kept = column;
                        columns = plan.load_columns::<M, N, N>(column as u32, Self::INPUTS);
                    }
                    let items =
                        self.compute(&Gather::<M, N, KNOWN> { plan, row, columns: &columns });
                    self.output.put_to(
                        Self::INPUTS,
                        &DenseRow::<M, true>(row, column as u32),
                        items,
                    );
                }
            }
            number += plan.vectors.rows;
        }
    }

    /// Writes what is before the first vector and after the last, in each uncut row.
    #[inline(always)]
    pub(super) unsafe fn write_ends<const M: usize, const N: usize>(&self) {
        let plan = &self.plan;
        let (first, rank) = plan.ends.place();
        let mut number = first.saturating_mul(plan.laps);
        while number < plan.rows {
            // SAFETY: the item is inside the row, and no vector has it.
            unsafe {
                let Row::<M> { span: [start, first_vector, end], .. } = Row::load(plan, number);
                let in_vectors = (end - first_vector).max(0) & -(N as i32);
                let mut single = start + rank as i32;
                while single < end - in_vectors {
                    let uncut = single + if single < first_vector { 0 } else { in_vectors };
                    let (lap, column) = plan.columns.div_rem(uncut as u32);
                    let row = &Row::<M>::load(plan, number + lap);
                    let columns = &plan.load_columns::<M, N, 1>(column, Self::INPUTS);
                    let items = self.compute(&Gather::<M, 1, ANY> { plan, row, columns });
                    self.output.put_to(Self::INPUTS, &DenseRow::<M, false>(row, column), items);
                    single += plan.ends.size.value as i32;
                }
            }
            number += plan.ends.rows * plan.laps;
        }
    }

    /// Writes rows that have no vectors, with a thread for each column.
    #[inline(always)]
    pub(super) unsafe fn write_items<const M: usize, const N: usize>(&self) {
        let plan = &self.plan;
        let (mut number, column) = plan.items.place();
        if number >= plan.rows {
            return;
        }
        // SAFETY: the item is inside the row.
        unsafe {
            let columns = &plan.load_columns::<M, N, 1>(column, M);
            while number < plan.rows {
                let row = &Row::<M>::load(plan, number);
                if (row.span[0]..row.span[2]).contains(&(column as i32)) {
                    let from = Gather::<M, 1, ANY> { plan, row, columns };
                    let addresses = array!(|m| from.indices(m)[0] as isize);
                    self.output.put_to(
                        Self::INPUTS,
                        &Filling::<M>(plan, addresses),
                        self.compute(&from),
                    );
                }
                number += plan.items.rows;
            }
        }
    }
}

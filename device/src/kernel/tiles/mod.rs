//! A transform between any layouts, a tile at a time through shared memory.
//!
//! A tile is a box with several axes. Each input array's part of it is copied by aligned vectors to
//! an *image* in shared memory ([`image`]). The tile is then seen as rows and columns in the order
//! of the first output: a thread gathers the items of one aligned vector of a row from the images,
//! applies the ops, and stores the vector. The ragged ends of rows go singly.
//!
//! Nothing is divided for an item. A block first fills tables with each operand's offset for every
//! row, every column and each of its tiles ([`tables`]), and an item is at their sum.
//!
//! A tile that would reach past the end of an axis is moved back to end there, so all tiles have one
//! shape. It does not write the items that it then shares with its neighbour.

mod image;
mod tables;

pub use image::{Image, Swizzle};

use super::{Kernel, THREADS};
use crate::cache::CacheModifier;
use crate::index::{SmallDivisor, Walk};
use crate::iter::{Dense, MAX_OPERANDS, RawInput, RawOutput, Reader, Writer};
use crate::thread;
use crate::unroll::{array, instance};
use tables::Entry;

/// One operand of a [`TilesPlan`]. Places in shared memory are offsets in bytes.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct TileOperand {
    /// Its value for the first item. For an input array, the lowest address in that item's line.
    pub origin: isize,
    /// Where its offsets for the columns are, if any thread needs them.
    pub columns: u32,
    /// Used only for an input array, whose offsets for rows and columns are then those in the image.
    pub image: Image,
}

/// How a block's threads spread over rows.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Team {
    size: SmallDivisor,
    rows: u32,
}

impl Team {
    /// Gives each row `size` threads, which is at most a block. None means that nothing is done.
    pub fn new(size: usize) -> Self {
        let rows = THREADS.checked_div(size).unwrap_or(0) as u32;
        Self { size: SmallDivisor::new(size as u32), rows }
    }

    /// This thread's first row, or `u32::MAX` if it has none, and its rank in the row.
    #[inline(always)]
    fn place(self) -> (u32, u32) {
        let (row, rank) = self.size.div_rem(thread::thread_idx_x() as u32);
        (if row < self.rows { row } else { u32::MAX }, rank)
    }
}

/// Finds the first column of a row at which the outputs' vectors are aligned.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Head {
    /// The first output's item size is `2^shift` times an odd number..
    pub shift: u32,
    /// ..whose inverse, negated, is this.
    pub factor: u32,
    /// One less than the number of columns between aligned ones.
    pub mask: u32,
}

impl Head {
    /// For the row that starts at `address` in the first output.
    #[inline(always)]
    pub fn of(self, address: isize) -> u32 {
        crate::arch::shift_right(address as u32, self.shift).wrapping_mul(self.factor) & self.mask
    }
}

/// What [`Tiles`] does, whatever its types.
///
/// Besides the operands, rows and tiles have *marks*. The lower half of a row's marks has a field
/// with its coordinate along each axis on which tiles can move back, and the upper half its first
/// column if a long row was cut into several. A tile's marks are how far it moved, in the same form.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct TilesPlan {
    /// The number of tiles, below 2^31.
    pub tiles: u32,
    /// The size of the grid. No block has more than [`THREADS`] tiles.
    pub blocks: u32,
    /// What the images and tables take.
    pub shared_bytes: u32,
    /// Over the tiles. An axis has the operands' strides for one item, the marks' stride, and the
    /// tile's extent with, in the upper half, how far the last one moves back.
    pub tile_walk: Walk,
    /// Over a tile's rows, with strides for the operands and the marks.
    pub row_walk: Walk,
    /// Over a row's columns, with strides for the operands. All offsets fit in an `i32`.
    pub column_walk: Walk,
    /// The number of rows.
    pub rows: u32,
    /// The number of columns.
    pub columns: u32,
    /// The number of columns before long rows were cut.
    pub uncut_columns: u32,
    /// The bit above each field of the marks.
    pub guards: u32,
    /// Where the entries of the block's tiles are.
    pub tile_table: u32,
    /// Where the entries of the rows are.
    pub row_table: u32,
    /// A thread for each vector of a row. Empty unless the outputs' columns are dense and aligned alike.
    pub vectors: Team,
    /// The threads for a row's other items. Empty if there are none.
    pub singles: Team,
    /// See [`Head`].
    pub head: Head,
    /// Inputs, then outputs.
    pub operands: [TileOperand; MAX_OPERANDS],
}

/// The kernel. Its vectors have as many items as [`Footprint::shaped_run`](crate::iter::Footprint::shaped_run) says.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tiles<I, O> {
    /// Where the items are.
    pub plan: TilesPlan,
    /// Read by its operands.
    pub input: I,
    /// Written by its operands.
    pub output: O,
}
describe!(kernel::Tiles<I, O> as "<$0, $1>");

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

impl<I: RawInput, O: RawOutput<Item = I::Item>> Tiles<I, O> {
    const INPUTS: usize = I::FOOTPRINT.operands;

    /// The columns of a row that this tile writes, and the first that is aligned for vectors.
    #[inline(always)]
    fn span<const M: usize>(&self, tile: &Entry<M>, row: &Entry<M>) -> (i32, i32, i32) {
        let plan = &self.plan;
        let is_ours = ((row.fields | plan.guards) - tile.fields) & plan.guards == plan.guards;
        let end = if is_ours { plan.columns.min(plan.uncut_columns - row.column) } else { 0 };
        let head = plan.head.of(tile.values[Self::INPUTS] + row.values[Self::INPUTS]);
        (tile.column as i32 - row.column as i32, end as i32, head as i32)
    }

    #[inline(always)]
    unsafe fn write_vectors<const M: usize, const N: usize>(&self, tile: &Entry<M>) {
        let plan = &self.plan;
        let (mut number, rank) = plan.vectors.place();
        // A thread's rows are often aligned alike, so it keeps its columns' offsets.
        let (mut columns, mut their_head) = ([[0; N]; M], -1);
        while number < plan.rows {
            // SAFETY: the vector is inside the row, and the plan says that it is aligned.
            unsafe {
                let row = Entry::<M>::load(plan.row_table, number);
                let (start, end, head) = self.span(tile, &row);
                let column = head + (rank * N as u32) as i32;
                if start <= column && column + N as i32 <= end {
                    if head != their_head {
                        their_head = head;
                        columns = plan.load_columns::<M, N, N>(rank, head as u32, Self::INPUTS);
                    }
                    let from = Gather { plan, tile, row: &row, columns: &columns };
                    let items = self.input.finish_all(self.input.fetch_from(0, &from));
                    let to = Vectors { tile, row: &row, column };
                    self.output.put_to(Self::INPUTS, &to, items);
                }
            }
            number += plan.vectors.rows;
        }
    }

    #[inline(always)]
    unsafe fn write_singles<const M: usize, const N: usize>(&self, tile: &Entry<M>) {
        let (plan, run) = (&self.plan, N as i32);
        let (mut number, rank) = plan.singles.place();
        while number < plan.rows {
            // SAFETY: the item is inside the row, and no vector has it.
            unsafe {
                let row = Entry::<M>::load(plan.row_table, number);
                let (start, end, head) = self.span(tile, &row);
                let start = start.max(0);
                let first_vector = start + ((head - start) & (run - 1));
                let in_vectors =
                    if plan.vectors.rows == 0 { 0 } else { (end - first_vector).max(0) & -run };
                let mut single = start + rank as i32;
                while single < end - in_vectors {
                    let column =
                        (single + if single < first_vector { 0 } else { in_vectors }) as u32;
                    let columns =
                        plan.load_columns::<M, N, 1>(column / N as u32, column % N as u32, M);
                    let from = Gather { plan, tile, row: &row, columns: &columns };
                    let items = self.input.finish_all(self.input.fetch_from(0, &from));
                    let to = Dense::<M, false>(array(
                        #[inline(always)]
                        |m| from.indices(m)[0] as isize,
                    ));
                    self.output.put_to(Self::INPUTS, &to, items);
                    single += plan.singles.size.value as i32;
                }
            }
            number += plan.singles.rows;
        }
    }

    #[inline(always)]
    unsafe fn move_tiles<const M: usize, const N: usize>(&self) {
        let plan = &self.plan;
        // SAFETY: the plan sized shared memory, and all threads of a block have the same tiles.
        unsafe {
            plan.fill_tables::<M, N>(Self::INPUTS);
            self.input.fetch_from(0, &image::FillTables(plan));
            let (mut tile, mut turn) = (thread::block_idx_x() as u32, 0);
            while tile < plan.tiles {
                thread::sync_threads();
                self.input.fetch_from(0, &image::Stage::<M> { plan, turn });
                thread::sync_threads();
                let entry = Entry::<M>::load(plan.tile_table, turn);
                self.write_vectors::<M, N>(&entry);
                self.write_singles::<M, N>(&entry);
                (tile, turn) = (tile + plan.blocks, turn + 1);
            }
        }
    }
}

/// Writes one vector of a row.
struct Vectors<'a, const M: usize> {
    tile: &'a Entry<M>,
    row: &'a Entry<M>,
    column: i32,
}

impl<const M: usize, const N: usize> Writer<N> for Vectors<'_, M> {
    #[inline(always)]
    unsafe fn put<T: Copy>(&self, operand: usize, items: [T; N]) {
        let row = (self.tile.values[operand] + self.row.values[operand]) as *mut T;
        // SAFETY: the caller vouches for the array, and the plan for the alignment.
        unsafe {
            crate::memory::store::<_, true>(row.add(self.column as u32 as usize).cast(), items)
        }
    }
}

impl<I: RawInput, O: RawOutput<Item = I::Item>> Kernel for Tiles<I, O> {
    const USES_TABLE: bool = true;

    fn shared_bytes(&self) -> usize {
        self.plan.shared_bytes as usize
    }

    #[inline(always)]
    unsafe fn run(&self) {
        let move_tiles = instance! {
            Self::move_tiles::<M, N>;
            M = I::FOOTPRINT.and(O::FOOTPRINT).operands, in [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12];
            N = I::FOOTPRINT.and(O::FOOTPRINT).shaped_run(), in [1, 2, 4, 8, 16];
        };
        // SAFETY: passed on from the caller.
        unsafe { move_tiles(self) }
    }
}

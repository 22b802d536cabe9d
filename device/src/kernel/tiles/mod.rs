//! A transform between any layouts, a tile at a time through shared memory.
//!
//! A tile is a box with several axes. Each input array's part of it is copied by aligned vectors to a *shared
//! tile* (`shared_tile.rs`). The tile is then seen as rows and columns in the order of the first output: a
//! thread gathers the items of one aligned vector of a row from the shared tiles, applies the ops, and stores
//! the vector. The ragged ends of rows go singly.
//!
//! Nothing is divided for an item. Tables have each operand's offset for every column (`tables.rs`)
//! and its value for every row (`rows.rs`), and an item is at their sum. Long rows are cut into *laps*.
//!
//! A tile that would reach past the end of an axis is moved back to end there, so all tiles have one
//! shape. It does not write the items that it then shares with its neighbour.
//!
//! Memory is slow to take a sector that is written in two parts. So if a row goes on in the next tile, the
//! shared tiles can have a *halo* of extra columns, and the two tiles meet where a sector ends.

mod order;
mod realign;
mod rows;
mod shared_tile;
mod tables;
mod write;

pub use order::Order;
pub use shared_tile::{SharedTile, Swizzle};

use crate::index::{OffsetCalculator, SmallDivisor};
use crate::iter::OutputOf;
use crate::iter::{MAX_OPERANDS, RawInput};
use crate::tile::{Grid, Kernel};
use crate::tuning::THREADS;
use crate::unroll::instance;
use crate::{arch, thread};
use core::cell::Cell;
use tables::Tile;
use write::{ANY, NEIGHBOURS, STEADY};

/// One operand of a [`TilesPlan`]. Places in shared memory are offsets in bytes.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct TileOperand {
    /// The operand's value for the first item. For an input array, the lowest address in that item's line.
    pub origin: isize,
    /// Where the operand's offsets for the columns are, if any thread needs them.
    pub columns: u32,
    /// Used only for an input array, whose offsets for rows and columns are then those in the shared tile.
    pub shared_tile: SharedTile,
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
        Self::among(THREADS, size)
    }

    /// The same, of fewer threads.
    pub fn among(threads: usize, size: usize) -> Self {
        let rows = threads.checked_div(size).unwrap_or(0) as u32;
        Self { size: SmallDivisor::new(size as u32), rows }
    }

    /// The threads for each row.
    #[inline(always)]
    pub(crate) fn size(self) -> u32 {
        self.size.value
    }

    /// The rows that a block takes at a time.
    #[inline(always)]
    pub(crate) fn rows(self) -> u32 {
        self.rows
    }

    /// This thread's first row, or `u32::MAX` if it has none, and its rank in the row.
    #[inline(always)]
    pub(crate) fn place(self) -> (u32, u32) {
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
    /// One less than the number of columns between aligned ones: at least a vector's, and at most 64.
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
/// column in the uncut row. A tile's marks are how far it moved, in the same form.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct TilesPlan {
    /// See [`Order`].
    pub order: Order,
    /// What the shared tiles and tables take.
    pub shared_bytes: u32,
    /// Over the tiles. An axis has the operands' strides for one item, the marks' stride, and a
    /// [`TilesPlan::spacing`].
    pub tile_calculator: OffsetCalculator,
    /// Over a tile's rows, laps first, with strides for the operands and the marks.
    pub row_calculator: OffsetCalculator,
    /// Over the columns, with strides for the operands. All offsets fit in an `i32`.
    pub column_calculator: OffsetCalculator,
    /// The number of rows.
    pub rows: u32,
    /// How many laps each long row was cut into.
    pub laps: u32,
    /// The number of columns.
    pub columns: SmallDivisor,
    /// The number of columns before long rows were cut.
    pub uncut_columns: u32,
    /// How many of the columns are not in the halo.
    pub own_columns: u32,
    /// With a halo, the mask of the head, and otherwise 0.
    pub grain: u32,
    /// The bit above each field of the marks.
    pub guards: u32,
    /// Whether the outputs have gaps inside sectors. L2 is then asked for those sectors: if it has
    /// only a part of one when it writes it back, memory takes several times as long.
    pub has_gaps: bool,
    /// Whether all coordinates but the last stay the same along a row.
    pub is_steady: bool,
    /// Whether the columns are side by side in every shared tile.
    pub has_neighbours: bool,
    /// The size of the first output's items.
    pub lead_bytes: u32,
    /// Where the entries of the block's tiles are.
    pub tile_table: u32,
    /// Where the entries of the rows are.
    pub row_table: u32,
    /// A thread for each vector of a row, if the outputs' columns are dense and aligned alike.
    pub vectors: Team,
    /// In place of those, if the rows' vectors start at different columns and the kernel can (`realign.rs`).
    pub realigned: Team,
    /// The threads for the ragged ends of such a row, if there are any.
    pub ends: Team,
    /// Otherwise, a thread for each column.
    pub items: Team,
    /// See [`Head`].
    pub head: Head,
    /// Inputs, then outputs.
    pub operands: [TileOperand; MAX_OPERANDS],
}

impl TilesPlan {
    /// The unit in which a GPU reads and writes memory.
    pub const SECTOR: usize = 32;
    /// Vectors of this many items have a loop of their own for [`TilesPlan::has_neighbours`].
    pub const LEAST_NEIGHBOURS: usize = 8;
}

/// The kernel. Its vectors have as many items as [`Footprint::shaped_width`](crate::iter::Footprint::shaped_width) says.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tiles<I, O> {
    /// Where the items are.
    pub plan: TilesPlan,
    /// The input, which is read through its operands.
    pub input: I,
    /// The output, which is written through its operands.
    pub output: O,
}
describe!(kernel::Tiles<I, O> as "<$0, $1>");

impl<I: RawInput, O: OutputOf<I::Item>> Tiles<I, O> {
    const INPUTS: usize = I::FOOTPRINT.operands;

    /// Fills the shared tiles and the table of rows for one of the block's tiles.
    #[inline(always)]
    unsafe fn stage<const M: usize, const N: usize>(&self, turn: u32) {
        // SAFETY: the other tables are filled, and no thread still uses the last tile.
        unsafe {
            let tile = Tile::<M>::load(self.plan.tile_table, turn);
            let mut start = tile.values;
            let cells = Cell::from_mut(&mut start).as_array_of_cells();
            self.input.fetch_from(0, &shared_tile::Starts(&self.plan, cells));
            self.plan.fill_rows::<M, N>(&tile, start, Self::INPUTS);
            self.input.fetch_from(0, &shared_tile::Stage::<M> { plan: &self.plan, turn });
        }
    }

    #[inline(always)]
    unsafe fn move_tiles<const M: usize, const N: usize>(&self) {
        let plan = &self.plan;
        // SAFETY: the plan sized shared memory, and all threads of a block have the same tiles.
        unsafe {
            plan.fill_tables::<M, N>(Self::INPUTS);
            self.input.fetch_from(0, &shared_tile::FillTables(plan));
            let mut turn = 0;
            while plan.order.has_turn(turn) {
                thread::sync_threads();
                self.stage::<M, N>(turn);
                thread::sync_threads();
                if plan.order.has_turn(turn + 1) {
                    self.input.fetch_from(0, &shared_tile::Prefetch::<M> { plan, turn: turn + 1 });
                }
                if const { I::FOOTPRINT.has_slow_coordinates && N > 1 } && plan.is_steady {
                    self.write_vectors::<M, N, STEADY>();
                } else if const { I::FOOTPRINT.bytes > 0 && N >= TilesPlan::LEAST_NEIGHBOURS }
                    && plan.has_neighbours
                {
                    self.write_vectors::<M, N, NEIGHBOURS>();
                } else if const { Self::can_realign(N) } && plan.realigned.rows > 0 {
                    self.write_realigned::<M, N>();
                } else {
                    self.write_vectors::<M, N, ANY>();
                }
                if plan.ends.rows > 0 && Tile::<M>::load(plan.tile_table, turn).has_ends(plan) {
                    self.write_ends::<M, N>();
                }
                self.write_items::<M, N>();
                turn += 1;
            }
        }
    }
}

impl<I: RawInput, O: OutputOf<I::Item>> Kernel for Tiles<I, O> {
    const USES_TABLE: bool = true;

    fn shared_bytes(&self) -> usize {
        self.plan.shared_bytes as usize
    }

    fn plan(&mut self, _: &mut Grid<'_>) -> usize {
        self.plan.order.blocks as usize
    }

    #[inline(always)]
    unsafe fn run(&self) {
        if const { I::IS_PLAIN } {
            // A copy would take a few registers too many for a fifth block.
            arch::expect_blocks::<5>();
        }
        let move_tiles = instance! {
            Self::move_tiles::<M, N>;
            M = I::FOOTPRINT.and(O::FOOTPRINT).tracked(), in [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12];
            N = I::FOOTPRINT.and(O::FOOTPRINT).shaped_width(), in [1, 2, 4, 8, 16];
        };
        // SAFETY: the launch follows the plan, and the host has checked the iterators for the planned length.
        unsafe { move_tiles(self) }
    }
}

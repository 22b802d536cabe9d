//! Where a block's tiles are, and where each row and each column of a tile is.

use super::{IN_SECTOR, Transpose};
use crate::kernel::tiles::TilesPlan;
use crate::tuning::THREADS;
use crate::unroll::each;
use crate::{arch, shared, thread};

/// The entry of one of the block's tiles.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Tile {
    /// The address of the tile's first row in the source's column 0, and of its first column in the destination's row 0.
    origins: [isize; 2],
    /// Its first row and column.
    corner: [u32; 2],
}

/// The entry of one row of a tile.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub(super) struct Row {
    /// The address of the tile's first column in the destination.
    pub(super) target: isize,
    /// The same in shared memory.
    pub(super) address: u32,
    /// The tile writes from the first of these bytes up to the second.
    pub(super) span: [u16; 2],
}

/// The tables of one tile.
#[derive(Clone, Copy)]
pub(super) struct Tables {
    /// How many of the tile's rows are inside the matrix.
    pub(super) rows: u32,
    /// How many of its columns are.
    pub(super) columns: u32,
    /// The addresses of the three tables.
    row_entries: u32,
    sources: u32,
    starts: u32,
}

impl Tables {
    #[inline(always)]
    pub(super) unsafe fn row(self, row: u32) -> Row {
        // SAFETY: the caller gives one of the tile's rows, and the table is filled.
        unsafe { shared::load(self.row_entries + row * size_of::<Row>() as u32) }
    }

    /// Where a column's line starts in the source.
    #[inline(always)]
    pub(super) unsafe fn source(self, column: u32) -> isize {
        // SAFETY: the caller gives one of the tile's columns, and the table is filled.
        unsafe { shared::load(self.sources + column * size_of::<isize>() as u32) }
    }

    /// Where the lines of `N` columns start in shared memory. `N` is a power of two that divides `column`.
    #[inline(always)]
    pub(super) unsafe fn starts<const N: usize>(self, column: u32) -> [u32; N] {
        // SAFETY: the caller gives columns of the tile, and the table is filled and starts at a multiple of a vector.
        unsafe {
            shared::load_words(
                4 * N,
                #[inline(always)]
                |at| self.starts + 4 * column + at,
            )
        }
    }
}

impl Transpose {
    /// The size of a tile's entry.
    pub const TILE_BYTES: usize = size_of::<Tile>();

    /// The size of the tables of one tile, which start at a multiple of a vector.
    pub const fn table_bytes(rows: usize, columns: usize) -> usize {
        rows * size_of::<Row>()
            + columns.next_multiple_of(4) * (size_of::<isize>() + size_of::<u32>())
    }

    /// The address of the first sector that covers a line.
    #[inline(always)]
    pub(super) fn line_address(&self, column: u32) -> u32 {
        shared::address(self.columns.place) + column * self.columns.pitch
    }

    /// The address of a row. The word after each patch's rows puts neighbouring patches in different banks.
    #[inline(always)]
    pub(super) fn row_address(&self, row: u32, side: u32) -> u32 {
        let skew = if side > 1 { row >> side.trailing_zeros() << 2 } else { 0 };
        shared::address(self.rows.place) + row * self.rows.pitch + skew
    }

    #[inline(always)]
    fn tile_address(&self, turn: u32) -> u32 {
        shared::address(self.tile_table) + turn * Self::TILE_BYTES as u32
    }

    /// Fills this thread's share of the table of tiles.
    #[inline(always)]
    pub(super) unsafe fn fill_tiles(&self) {
        let turn = thread::thread_here();
        if self.order.has_turn(turn) {
            let position = self.order.position(self.order.number(turn)).0 as usize;
            let start = [self.origins[0], self.origins[1], 0, 0];
            // SAFETY: the calculator has four strides, and the table room for the block's tiles.
            unsafe {
                let [[source, target, row, column]] =
                    self.tile_calculator.offsets_in::<4, 1, false>(4, start, [position]);
                let tile = Tile { origins: [source, target], corner: [row as u32, column as u32] };
                shared::store(self.tile_address(turn), tile);
            }
        }
    }

    /// The entry of a row of the tile, which has `columns` that are inside the matrix.
    #[inline(always)]
    unsafe fn row(&self, tile: &Tile, row: u32, columns: u32) -> Row {
        let position = (tile.corner[0] + row) as usize;
        // SAFETY: the calculator has one stride.
        let [[target]] = unsafe {
            self.rows.calculator.offsets_in::<1, 1, false>(1, [tile.origins[1]], [position])
        };
        let (bytes, item_bytes) = (columns * self.item_bytes.value, self.item_bytes.value);
        let meeting = |at: u32| {
            (at + ((target as u32).wrapping_add(at).wrapping_neg() & self.grain)).min(bytes)
        };
        let span = [
            if tile.corner[1] == 0 { 0 } else { meeting(0) },
            meeting(self.own_columns * item_bytes),
        ];
        // L2 is asked for each sector that the row only partly fills. Memory is slow to take one of which L2 has only a part.
        if span[0] < span[1] {
            each!(2, |end| {
                let edge = (target + span[end] as isize) as *const u8;
                if !edge.addr().is_multiple_of(TilesPlan::SECTOR) {
                    arch::prefetch(edge);
                }
            });
        }
        let address = self.row_address(row, Self::patch_side(item_bytes as usize) as u32);
        Row { target, address, span: [span[0] as u16, span[1] as u16] }
    }

    /// Fills this thread's share of the tables of one of the block's tiles.
    #[inline(always)]
    pub(super) unsafe fn fill_tables(&self, turn: u32) -> Tables {
        let (thread, side) =
            (thread::thread_here(), Self::patch_side(self.item_bytes.value as usize) as u32);
        let row_entries =
            shared::address(if turn & 1 == 0 { self.tables[0] } else { self.tables[1] });
        let sources = row_entries + self.rows.in_tile * size_of::<Row>() as u32;
        let starts = sources + self.columns.in_tile.next_multiple_of(4) * size_of::<isize>() as u32;
        // SAFETY: the table of tiles is filled, the calculator has one stride, and `table_bytes` sized the tables.
        unsafe {
            let tile: Tile = shared::load(self.tile_address(turn));
            let rows = self.rows.in_tile.min(self.rows.len - tile.corner[0]);
            let columns = self.columns.in_tile.min(self.columns.len - tile.corner[1]);
            let tables = Tables { rows, columns, row_entries, sources, starts };
            let mut column = thread;
            // The last line fills up its patch.
            while column < (columns + side - 1) & !(side - 1) {
                let line = column.min(columns - 1);
                let position = (tile.corner[1] + line) as usize;
                let [[source]] = self.columns.calculator.offsets_in::<1, 1, false>(
                    1,
                    [tile.origins[0]],
                    [position],
                );
                shared::store(sources + column * size_of::<isize>() as u32, source);
                shared::store(
                    starts + 4 * column,
                    self.line_address(line) + (source as u32 & IN_SECTOR),
                );
                column += THREADS as u32;
            }
            // The rows start with the last warp, so that both tables are filled at the same time.
            let mut row = THREADS as u32 - 1 - thread;
            while row < rows {
                shared::store(
                    row_entries + row * size_of::<Row>() as u32,
                    self.row(&tile, row, columns),
                );
                row += THREADS as u32;
            }
            tables
        }
    }
}

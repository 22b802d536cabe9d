//! A copy whose sides are contiguous along different axes, as a transpose of matrices.
//!
//! Some axes along which the source is contiguous count as one, the *rows*, and some along which the destination is contiguous are the
//! *columns*. So a tile has the same shape however short or odd those axes are. Its part of a column is a *line* of the source.
//!
//! A block copies a tile's lines to shared memory by the aligned vectors that cover them. It transposes them into rows there
//! (`patches.rs`), and writes each row by aligned vectors while the next tile's lines arrive. All three steps move whole words, at any
//! alignment and for any size of item.
//!
//! Memory is slow to take a sector that is written in two parts. So a tile can have a *halo* of extra columns, and then meets the next
//! one where a sector ends.

mod patches;
mod tables;

use super::tiles::{Order, Team, TilesPlan};
use crate::index::{OffsetCalculator, SmallDivisor};
use crate::memory::{VECTOR, store};
use crate::tile::{Grid, Kernel};
use crate::tuning::THREADS;
use crate::unroll::array;
use crate::{arch, shared, thread};
use core::mem::MaybeUninit;
use tables::{Row, Tables};

type Word = MaybeUninit<u32>;
const LOW_BITS: u32 = VECTOR as u32 - 1;
const IN_SECTOR: u32 = TilesPlan::SECTOR as u32 - 1;

/// The rows or the columns of a [`Transpose`].
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Side {
    /// How many there are in the matrix, which is below 2^31.
    pub len: u32,
    /// How many there are in a tile, with any halo. Without that, it is a multiple of a patch's side.
    pub in_tile: u32,
    /// Gives a row's offset in the destination, or a column's in the source.
    pub calculator: OffsetCalculator,
    /// Where a tile's first one is kept, as an offset into shared memory.
    pub place: u32,
    /// The bytes from each to the next in shared memory.
    pub pitch: u32,
}

/// The kernel.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Transpose {
    /// The addresses of the first item in the source and in the destination.
    pub origins: [isize; 2],
    /// The size of an item.
    pub item_bytes: SmallDivisor,
    /// See [`Order`].
    pub order: Order,
    /// Over the tiles, with strides for the source, the destination, the first row and the first column.
    pub tile_calculator: OffsetCalculator,
    /// The rows. Their pitch is a multiple of a word, and each patch's rows are followed by one more word.
    pub rows: Side,
    /// The columns. Their place and pitch are multiples of a sector.
    pub columns: Side,
    /// How many of a tile's columns are not in the halo.
    pub own_columns: u32,
    /// With a halo, one less than the size of a sector, and otherwise 0.
    pub grain: u32,
    /// The vectors in the pitch of the columns.
    pub vectors: SmallDivisor,
    /// The threads that transpose the lines of one column of patches.
    pub transposers: Team,
    /// The threads that write one row.
    pub writers: Team,
    /// The words in one row of a patch.
    pub patch_words: SmallDivisor,
    /// Where the tables of even and of odd turns are.
    pub tables: [u32; 2],
    /// Where the entries of the block's tiles are.
    pub tile_table: u32,
    /// What the lines, the rows and the tables take.
    pub shared_bytes: u32,
}
describe!(kernel::transpose::Transpose);

/// The `N` words that start at any byte of shared memory. It reads one word more.
#[inline(always)]
unsafe fn words_at<const N: usize>(address: u32) -> [Word; N] {
    // SAFETY: the caller gives bytes of a line or a row, and each of those has a word to spare at its end.
    unsafe {
        let mut low = shared::load(address & !3);
        array!(|k| {
            let high = shared::load((address & !3) + 4 + 4 * k as u32);
            arch::bytes_from([core::mem::replace(&mut low, high), high], address)
        })
    }
}

impl Transpose {
    /// Starts this thread's share of the copies of a tile's lines.
    ///
    /// A line keeps its place within a sector. Otherwise the two vectors of each sector would be fetched from L2 one by one.
    #[inline(always)]
    unsafe fn start_lines(&self, tables: Tables) {
        let mut slot = thread::thread_here();
        // SAFETY: the tables are filled. Each vector is aligned and has a byte of its line, so it cannot fault, and the plan's pitch has
        // room for all of a line's vectors.
        unsafe {
            let line_bytes = tables.rows * self.item_bytes.value;
            while slot < tables.columns * self.vectors.value {
                let (column, vector) = self.vectors.div_rem(slot);
                let (source, offset) = (tables.source(column), vector * VECTOR as u32);
                let before = source as u32 & IN_SECTOR;
                if offset + LOW_BITS >= before && offset < before + line_bytes {
                    arch::start_copy(
                        ((source as usize & !(IN_SECTOR as usize)) + offset as usize) as *const u8,
                        self.line_address(column) + offset,
                    );
                }
                slot += THREADS as u32;
            }
        }
    }

    /// Writes this thread's share of a row.
    #[inline(always)]
    unsafe fn write_row(&self, Row { target, address, span }: Row, rank: u32) {
        let (team, [start, end]) = (self.writers.size(), span.map(u32::from));
        let first =
            (start + ((target as u32).wrapping_add(start).wrapping_neg() & LOW_BITS)).min(end);
        let in_vectors = (end - first) & !LOW_BITS;
        let to = |at: u32| (target + at as isize) as *mut u8;
        // SAFETY: the span is this tile's part of the row, all of which is in shared memory, and `first` is where its vectors are aligned.
        unsafe {
            let mut at = first + rank * VECTOR as u32;
            while at < first + in_vectors {
                arch::keep_rolled();
                store::<[Word; 4], true>(to(at).cast(), words_at(address + at));
                at += team * VECTOR as u32;
            }
            let mut single = start + rank;
            while single < end - in_vectors {
                arch::keep_rolled();
                let at = single + if single < first { 0 } else { in_vectors };
                store::<MaybeUninit<u8>, false>(to(at).cast(), shared::load(address + at));
                single += team;
            }
        }
    }
}

impl Kernel for Transpose {
    const USES_TABLE: bool = true;
    const SHARERS: Option<usize> = Some(1);

    fn shared_bytes(&self) -> usize {
        self.shared_bytes as usize
    }

    fn plan(&mut self, _: &mut Grid<'_>) -> usize {
        self.order.blocks as usize
    }

    #[inline(always)]
    unsafe fn run(&self) {
        arch::expect_blocks::<5>();
        // SAFETY: the plan sized shared memory, and all threads of a block have the same tiles. A barrier parts each write of the tables,
        // the lines or the rows from the reads before and after it.
        unsafe {
            self.fill_tiles();
            thread::sync_threads();
            let mut tables = self.fill_tables(0);
            thread::sync_threads();
            self.start_lines(tables);
            let mut turn = 1;
            loop {
                arch::finish_copies();
                thread::sync_threads();
                let has_next = self.order.has_turn(turn);
                let next = if has_next { self.fill_tables(turn) } else { tables };
                self.transpose(tables);
                thread::sync_threads();
                if has_next {
                    self.start_lines(next);
                }
                let (mut row, rank) = self.writers.place();
                while row < tables.rows {
                    self.write_row(tables.row(row), rank);
                    row += self.writers.rows();
                }
                if !has_next {
                    return;
                }
                (tables, turn) = (next, turn + 1);
            }
        }
    }
}

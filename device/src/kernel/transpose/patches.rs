//! Transposes a tile's lines into its rows, in shared memory.
//!
//! A *patch* is the smallest square of items whose sides are whole words. A thread transposes a patch of short items in its registers.
//! Longer items go a word of a row at a time, which has bytes of at most two of them.

use super::tables::Tables;
use super::{Transpose, Word, words_at};
use crate::unroll::{array, each};
use crate::{arch, shared};

/// The selector of the bytes of one word from `first` on, which go on at byte `at` with those of a second word from `second` on.
#[inline(always)]
const fn splice(first: u32, at: u32, second: u32) -> u32 {
    let (low, high) = (0x3210 + 0x1111 * first, (0x7654 + 0x1111 * second) << (4 * at));
    (low & ((1 << (4 * at)) - 1) | high) & 0x7777
}

/// One word of a row of a patch of `BYTES`-byte items. All of the choices here are constants.
#[inline(always)]
fn gather<const BYTES: usize, const SIDE: usize, const WORDS: usize>(
    lines: &[[Word; WORDS]; SIDE],
    row: usize,
    word: usize,
) -> Word {
    // A byte comes from this line, this word of it, and this byte of that.
    let origin = |byte: usize| {
        let (line, at) = ((4 * word + byte) / BYTES, row * BYTES + (4 * word + byte) % BYTES);
        (line, at / 4, at as u32 % 4)
    };
    let (line, index, mut first) = origin(0);
    let mut gathered = lines[line][index];
    each!(3, |before| {
        let (line, index, second) = origin(before + 1);
        if line != origin(before).0 || index != origin(before).1 {
            let selector = splice(core::mem::take(&mut first), before as u32 + 1, second);
            gathered = arch::permute_bytes([gathered, lines[line][index]], selector);
        }
    });
    gathered
}

impl Transpose {
    /// The items along a side of a patch.
    #[inline(always)]
    pub const fn patch_side(item_bytes: usize) -> usize {
        4 >> (item_bytes | 4).trailing_zeros()
    }

    /// Whether a thread takes whole patches of such items.
    pub const fn takes_patches(item_bytes: usize) -> bool {
        matches!(item_bytes, 1 | 2 | 3 | 6)
    }

    #[inline(always)]
    unsafe fn by_patches<const BYTES: usize, const SIDE: usize, const WORDS: usize>(
        &self,
        tables: Tables,
    ) {
        let ((team, rank), side) = (self.transposers.place(), SIDE as u32);
        if rank * side >= tables.rows {
            return;
        }
        let (mut column, rows) = (team.saturating_mul(side), self.row_address(rank * side, side));
        while column < tables.columns {
            // SAFETY: the patch starts inside the tile, and the lines, the rows and the table have room for whole patches.
            unsafe {
                let starts = tables.starts::<SIDE>(column);
                let lines = array!(|k| words_at(starts[k] + rank * 4 * WORDS as u32));
                each!(SIDE, |row| {
                    let first = rows + row as u32 * self.rows.pitch + column * BYTES as u32;
                    each!(WORDS, |word| shared::store(
                        first + 4 * word as u32,
                        gather::<BYTES, SIDE, WORDS>(&lines, row, word)
                    ));
                });
            }
            column += self.transposers.rows() * side;
        }
    }

    /// Each thread takes the same word of the same row in one patch after another.
    #[inline(always)]
    unsafe fn by_words(&self, tables: Tables) {
        let (bytes, (team, mut cell)) = (self.item_bytes.value, self.transposers.place());
        let side = Self::patch_side(bytes as usize) as u32;
        while cell < tables.rows * self.patch_words.value {
            let (row, word) = self.patch_words.div_rem(cell);
            let (line, within) = self.item_bytes.div_rem(4 * word);
            let (first, left) = (self.row_address(row, side) + 4 * word, bytes - within);
            let selector = splice(0, left.min(4), 0);
            let mut column = team.saturating_mul(side);
            while column.saturating_add(line) < tables.columns {
                // SAFETY: the word starts inside a row of the tile, and the table has both of its lines, which are in one patch.
                unsafe {
                    let [start] = tables.starts(column + line);
                    let [mut gathered] = words_at(start + row * bytes + within);
                    if left < 4 {
                        let [start] = tables.starts(column + line + 1);
                        let [next] = words_at(start + row * bytes);
                        gathered = arch::permute_bytes([gathered, next], selector);
                    }
                    shared::store(first + column * bytes, gathered);
                }
                column += self.transposers.rows() * side;
            }
            cell += self.transposers.size();
        }
    }

    /// Does this thread's share.
    ///
    /// # Safety
    /// The tile's tables are filled and its lines have arrived, and no thread still reads the last tile's rows.
    #[inline(always)]
    pub(super) unsafe fn transpose(&self, tables: Tables) {
        // SAFETY: the caller's guarantees hold, and the plan made the teams for `takes_patches`.
        unsafe {
            match self.item_bytes.value {
                1 => self.by_patches::<1, 4, 1>(tables),
                2 => self.by_patches::<2, 2, 1>(tables),
                3 => self.by_patches::<3, 4, 3>(tables),
                6 => self.by_patches::<6, 2, 3>(tables),
                _ => self.by_words(tables),
            }
        }
    }
}

//! How a tile learns where its items of each bin go: by decoupled look-back, a thread to a bin.
//!
//! A tile publishes its own count, and later its prefix, in one word. So that 32 bits will do, prefixes start
//! afresh at each *portion* of tiles, whose last tile publishes where the next one's bins start. Words carry
//! a tag that changes with each pass, and every pass writes all of them, so they are cleared only once.

use super::BINS;
use crate::unroll::{array, each};
use crate::{arch, thread};

/// The tiles that a thread looks at together. More only add to the traffic in L2.
const WINDOW: usize = 4;
/// Marks a prefix. The count is below it, and the tag above.
const IS_PREFIX: u32 = 1 << 29;
const TAG_SHIFT: u32 = 30;
const START_TAG_SHIFT: u32 = 62;
const PAUSE_NS: u32 = 40;
/// The emulator's portions are short, so that tests meet several. The host sizes memory for those.
const PORTION: u32 = if cfg!(target_arch = "nvptx64") { 1 << 12 } else { 16 };
/// The most items in a tile.
pub(super) const MOST_TILE: usize = 1 << 16;

/// One thread's column of the words, in one pass.
#[derive(Clone, Copy)]
pub(super) struct DigitLookBack {
    /// A row for each tile.
    words: *mut u32,
    /// A row for each portion, just before those.
    starts: *mut u64,
    tag: u32,
}

impl DigitLookBack {
    /// Roughly how many bytes the look-back takes for each tile.
    pub(super) const TILE_BYTES: usize = BINS * 4 + BINS * 8 / PORTION as usize;

    /// The rows of starts. A window can reach back into them, and ignores what it finds there.
    const fn rows_before(tiles: usize) -> usize {
        tiles / PORTION as usize + WINDOW / 2
    }

    pub(super) const fn bytes(tiles: usize) -> usize {
        BINS * (8 * Self::rows_before(tiles) + 4 * tiles)
    }

    /// `memory` was zero before the first pass, and passes are numbered in order.
    #[inline(always)]
    pub(super) fn new(memory: *mut u8, tiles: u32, pass: u32) -> Self {
        let (starts, bin) = (memory.cast::<u64>(), thread::thread_here() as usize);
        let words = starts.wrapping_add(BINS * Self::rows_before(tiles as usize)).cast::<u32>();
        Self { words: words.wrapping_add(bin), starts: starts.wrapping_add(bin), tag: 1 + pass % 2 }
    }

    /// Says where this bin's items from a portion go.
    #[inline(always)]
    pub(super) unsafe fn publish_start(self, portion: u32, start: u64) {
        let word = u64::from(self.tag) << START_TAG_SHIFT | start;
        // SAFETY: the plan gave the look-back a row of starts for each portion, and the caller names one that
        // exists.
        unsafe { arch::store_atomic(self.starts.add(portion as usize * BINS), word) }
    }

    #[inline(always)]
    unsafe fn publish(self, tile: u32, word: u32) {
        // SAFETY: the plan gave the look-back an entry for each tile, and the caller names one that exists.
        unsafe {
            arch::store_atomic_u32(
                self.words.add(tile as usize * BINS),
                self.tag << TAG_SHIFT | word,
            )
        }
    }

    /// Says how many items a tile has in this bin.
    #[inline(always)]
    pub(super) unsafe fn publish_count(self, tile: u32, count: u32) {
        // SAFETY: the plan gave the look-back an entry for each tile, and only this tile publishes to its own.
        unsafe {
            self.publish(tile, if tile.is_multiple_of(PORTION) { IS_PREFIX | count } else { count })
        }
    }

    /// The sum of the counts of a portion's tiles before this one, of which there are some.
    #[inline(always)]
    unsafe fn look_back(self, tile: u32) -> u32 {
        let (mut row, mut sum) = (self.words.wrapping_add(tile as usize * BINS), 0);
        loop {
            arch::keep_rolled();
            // SAFETY: the search ends at the portion's first tile, and a window has rows before any tile.
            let words: [u32; WINDOW] = array!(|k| unsafe {
                arch::load_atomic_u32(row.sub((k + 1) * BINS)) ^ self.tag << TAG_SHIFT
            });
            let (mut last, mut counted) = (0, 0);
            each!(WINDOW, |k| {
                last = if last < IS_PREFIX { words[k] } else { last };
                if last < IS_PREFIX {
                    sum += last;
                    counted += 1;
                }
            });
            if last >> TAG_SHIFT != 0 {
                arch::pause(PAUSE_NS);
            } else if last >= IS_PREFIX {
                return sum + last - IS_PREFIX;
            }
            row = row.wrapping_sub(counted * BINS);
        }
    }

    /// Where a tile's items of this bin go. It has published their count.
    #[inline(always)]
    pub(super) unsafe fn place(self, tile: u32, count: u32) -> u64 {
        // SAFETY: the caller names a tile that exists, and there is a row for the portion after any whole one.
        unsafe {
            let row = self.starts.add((tile / PORTION) as usize * BINS);
            let (mut word, mut before) = (arch::load_atomic(row), 0);
            if !tile.is_multiple_of(PORTION) {
                before = self.look_back(tile);
                self.publish(tile, IS_PREFIX | (before + count));
            }
            while word >> START_TAG_SHIFT != u64::from(self.tag) {
                arch::pause(PAUSE_NS);
                word = arch::load_atomic(row);
            }
            let place = word % (1 << START_TAG_SHIFT) + u64::from(before);
            if (tile + 1).is_multiple_of(PORTION) {
                self.publish_start(tile / PORTION + 1, place + u64::from(count));
            }
            place
        }
    }
}

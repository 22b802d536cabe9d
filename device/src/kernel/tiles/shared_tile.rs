//! An input array's part of a tile, in shared memory.
//!
//! The part is a set of *lines*, each a contiguous range of global memory that is copied as it lies, by the
//! aligned vectors that cover it. Lines are as far apart in the shared tile as in global memory, modulo 16
//! bytes. So the shared tile is a strided array too, however each line is aligned.

use super::TilesPlan;
use super::tables::Tile;
use crate::cache::CacheModifier;
use crate::index::{OffsetCalculator, SmallDivisor};
use crate::iter::Reader;
use crate::memory::{VECTOR, load};
use crate::tuning::{THREADS, Tuning};
use crate::unroll::{array, each};
use crate::{arch, shared, thread};
use core::cell::Cell;
use core::mem::MaybeUninit;

/// Vectors that each thread loads before it stores any.
const IN_FLIGHT: usize = Tuning::COMPILED.tiles.stages;
const LOW_BITS: u32 = VECTOR as u32 - 1;

type Words = [MaybeUninit<u32>; 4];

/// Reorders the words of each 128 bytes of a shared tile, so that a warp's reads go to different banks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Swizzle {
    /// How far down the address bits move. Only those from bit 7 up reach the mask.
    pub shift: u32,
    /// The bits that they flip: among bits 2 to 6, and none inside an item's alignment.
    pub mask: u32,
}

impl Swizzle {
    /// Where the word at `offset` really is.
    #[inline(always)]
    pub fn apply(self, offset: u32) -> u32 {
        offset ^ (arch::shift_right(offset, self.shift) & self.mask)
    }
}

/// Where a shared tile is, and what goes into it. Places in shared memory are offsets in bytes.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct SharedTile {
    /// Over the lines, with their strides in global and in shared memory.
    pub line_calculator: OffsetCalculator,
    /// The number of lines.
    pub lines: u32,
    /// The length of each.
    pub line_bytes: u32,
    /// The most vectors that cover one.
    pub vectors: SmallDivisor,
    /// Where the table of lines is, which has [`SharedTile::ENTRY_BYTES`] for each.
    pub line_table: u32,
    /// Where the shared tile is, which is a multiple of 128.
    pub place: u32,
    /// From the start of a line to its item with the lowest coordinates.
    pub lead: u32,
    /// See [`Swizzle`].
    pub swizzle: Swizzle,
}

/// An entry of the table of lines.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Line {
    global: isize,
    shared: isize,
}

impl SharedTile {
    /// The size of an entry in the table of lines.
    pub const ENTRY_BYTES: usize = size_of::<Line>();

    #[inline(always)]
    pub(super) unsafe fn item<T>(&self, address: u32) -> T {
        // SAFETY: the caller gives the address of an item in the shared tile, and the swizzle keeps its words
        // whole.
        unsafe {
            shared::load_from(
                #[inline(always)]
                |at| self.swizzle.apply(address + at),
            )
        }
    }

    /// Reads items that are side by side, by the words that cover them. They fill 1 to 4 words.
    #[inline(always)]
    pub(super) unsafe fn neighbours<T, const N: usize>(&self, address: u32) -> [T; N] {
        let (mut words, count) = ([MaybeUninit::<u32>::zeroed(); 5], size_of::<[T; N]>() / 4);
        // SAFETY: the caller gives the address of items in the shared tile, and a shared tile has a word to
        // spare at its end.
        unsafe {
            each!(5, |k| {
                if k <= count {
                    words[k] = self.item((address & !3) + 4 * k as u32);
                }
            });
            let shifted: Words = array!(|k| arch::bytes_from([words[k], words[k + 1]], address));
            shifted.as_ptr().cast::<[T; N]>().read_unaligned()
        }
    }

    #[inline(always)]
    fn entry(&self, line: u32) -> u32 {
        shared::address(self.line_table) + line * Self::ENTRY_BYTES as u32
    }

    /// Loads one of the vectors that cover the lines, and gives its address in the shared tile too. A line that
    /// needs one vector less has its last twice, which is cheaper than a branch.
    #[inline(always)]
    unsafe fn load<M: CacheModifier>(&self, origin: isize, slot: u32) -> (u32, Words) {
        let (number, vector) = self.vectors.div_rem(slot);
        // SAFETY: the caller gives a slot of the tile's lines. The vector has a byte of the line and is
        // aligned, so it cannot fault; bytes that are not the line's are never used.
        unsafe {
            let line: Line = shared::load(self.entry(number));
            let start = origin + line.global;
            let before = start as u32 & LOW_BITS;
            let offset = (vector * VECTOR as u32).min((before + self.line_bytes - 1) & !LOW_BITS);
            let place = (origin as u32 & LOW_BITS) + line.shared as u32 - before + offset;
            let from = (start as usize & !(VECTOR - 1)) + offset as usize;
            (place, load::<_, M, true>(from as *const _))
        }
    }

    #[inline(always)]
    unsafe fn store<T>(&self, place: u32, mut words: Words) {
        let swizzled = self.swizzle.apply(place);
        if const { align_of::<T>() <= 4 } {
            let [a, b, c, d] = words;
            let ([a, b], [c, d]) =
                (arch::swap_if(swizzled & 4, [a, b]), arch::swap_if(swizzled & 4, [c, d]));
            words = [a, b, c, d];
        }
        if const { align_of::<T>() <= 8 } {
            let [a, b, c, d] = words;
            let ([a, c], [b, d]) =
                (arch::swap_if(swizzled & 8, [a, c]), arch::swap_if(swizzled & 8, [b, d]));
            words = [a, b, c, d];
        }
        // SAFETY: the caller gives a place inside the shared tile, and the swizzle stays within that place's
        // 128 bytes.
        unsafe { shared::store(swizzled & !LOW_BITS, words) }
    }
}

/// Fills this thread's share of the table of lines of each array that it is asked to read.
pub(super) struct FillTables<'a>(pub(super) &'a TilesPlan);

impl Reader<0> for FillTables<'_> {
    #[inline(always)]
    unsafe fn items<T: Copy, M: CacheModifier>(&self, operand: usize) -> [T; 0] {
        let shared_tile = &self.0.operands[operand].shared_tile;
        let mut number = thread::thread_idx_x() as u32 ^ (THREADS as u32 / 2);
        while number < shared_tile.lines {
            // SAFETY: the calculator has two strides, and the table room for every line.
            unsafe {
                let [[global, shared]] = shared_tile.line_calculator.offsets_in::<2, 1, false>(
                    2,
                    [0, shared::address(shared_tile.place) as isize],
                    [number as usize],
                );
                shared::store(shared_tile.entry(number), Line { global, shared });
            }
            number += THREADS as u32;
        }
        []
    }

    #[inline(always)]
    fn indices(&self, _: usize) -> [usize; 0] {
        []
    }
}

/// Notes where a tile starts in the shared tile of each array that it is asked to read.
pub(super) struct Starts<'a, const OPERANDS: usize>(
    pub(super) &'a TilesPlan,
    pub(super) &'a [Cell<isize>; OPERANDS],
);

impl<const OPERANDS: usize> Reader<0> for Starts<'_, OPERANDS> {
    #[inline(always)]
    unsafe fn items<T: Copy, M: CacheModifier>(&self, operand: usize) -> [T; 0] {
        let (shared_tile, value) = (&self.0.operands[operand].shared_tile, &self.1[operand]);
        value.set(
            (shared::address(shared_tile.place)
                + shared_tile.lead
                + (value.get() as u32 & LOW_BITS)) as isize,
        );
        []
    }

    #[inline(always)]
    fn indices(&self, _: usize) -> [usize; 0] {
        []
    }
}

/// Copies this thread's share of each array that it is asked to read, for the block's tile `turn`.
pub(super) struct Stage<'a, const OPERANDS: usize> {
    pub(super) plan: &'a TilesPlan,
    pub(super) turn: u32,
}

impl<const OPERANDS: usize> Reader<0> for Stage<'_, OPERANDS> {
    #[inline(always)]
    unsafe fn items<T: Copy, M: CacheModifier>(&self, operand: usize) -> [T; 0] {
        let shared_tile = &self.plan.operands[operand].shared_tile;
        let (thread, slots) =
            (thread::thread_idx_x() as u32, shared_tile.lines * shared_tile.vectors.value);
        // SAFETY: the tables are filled, and the plan leaves room for every line's vectors.
        unsafe {
            let origin =
                shared::load(Tile::<OPERANDS>::place(self.plan.tile_table, self.turn, operand));
            let mut first = 0;
            while first < slots {
                let slot = |k: usize| first + (k * THREADS) as u32 + thread;
                // Registers that were left unset would be kept for the whole kernel.
                let none = (0, [MaybeUninit::zeroed(); 4]);
                let loaded: [_; IN_FLIGHT] = array!(|k| if slot(k) < slots {
                    shared_tile.load::<M>(origin, slot(k))
                } else {
                    none
                });
                each!(IN_FLIGHT, |k| {
                    if slot(k) < slots {
                        shared_tile.store::<T>(loaded[k].0, loaded[k].1);
                    }
                });
                first += (IN_FLIGHT * THREADS) as u32;
            }
        }
        []
    }

    #[inline(always)]
    fn indices(&self, _: usize) -> [usize; 0] {
        []
    }
}

/// Has L2 fetch each array that it is asked to read, for the block's tile `turn`.
pub(super) struct Prefetch<'a, const OPERANDS: usize> {
    pub(super) plan: &'a TilesPlan,
    pub(super) turn: u32,
}

impl<const OPERANDS: usize> Reader<0> for Prefetch<'_, OPERANDS> {
    #[inline(always)]
    unsafe fn items<T: Copy, M: CacheModifier>(&self, operand: usize) -> [T; 0] {
        /// A prefetch brings at least so many vectors.
        const STEP: u32 = 4;
        let shared_tile = &self.plan.operands[operand].shared_tile;
        let mut slot = STEP * thread::thread_here();
        // SAFETY: the tables are filled, and each slot is one of the tile's lines.
        unsafe {
            let origin: isize =
                shared::load(Tile::<OPERANDS>::place(self.plan.tile_table, self.turn, operand));
            while slot < shared_tile.lines * shared_tile.vectors.value {
                arch::keep_rolled();
                let (number, vector) = shared_tile.vectors.div_rem(slot);
                let line: isize = shared::load(shared_tile.entry(number));
                let offset = (vector * VECTOR as u32).min(shared_tile.line_bytes - 1);
                arch::prefetch((origin + line + offset as isize) as *const u8);
                slot += STEP * THREADS as u32;
            }
        }
        []
    }

    #[inline(always)]
    fn indices(&self, _: usize) -> [usize; 0] {
        []
    }
}

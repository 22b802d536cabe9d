//! Radix sort of many long rows in place, a block for each.
//!
//! A block moves its row's tiles in turn, so it knows where each bin has got to and needs no look-back.

use super::pass::{self, Pass, Slots};
use super::{BINS, Digits, RadixSort};
use crate::iter::{RawInput, RawUpdate};
use crate::kernel::sort::{BufferId, DoubleBuffer};
use crate::key::{Ordinal, SortKey};
use crate::op::RawOp;
use crate::tile::{Grid, Kernel};
use crate::tuning::{THREADS, WARPS};
use crate::unroll::each;
use crate::{arch, block, shared, thread};
use core::cell::Cell;

/// The most digits in a key. With more, a merge sort moves the items fewer times.
const MOST_DIGITS: usize = 4;
/// The counts of each digit come after the tile in shared memory.
const COUNTS_BYTES: usize = MOST_DIGITS * BINS * 4;
/// The items that a thread loads at once.
const BATCH: usize = 8;
const BLOCKS: usize = 3;

/// The next slot of a thread's bin.
impl Slots for &Cell<u64> {
    #[inline(always)]
    unsafe fn publish_count(&self, _: u32, _: u32) {}

    #[inline(always)]
    unsafe fn place(&self, _: u32, count: u32) -> u64 {
        self.replace(self.get() + u64::from(count))
    }
}

/// The kernel.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct RowRadixSort<I, O: RawUpdate, F> {
    /// The items, which are whole rows. The input is the output.
    pub buffers: DoubleBuffer<I, O>,
    /// The items in a row, from 1 to `2^31`.
    pub width: u32,
    /// The items in a tile, which the plan sets.
    pub tile: u32,
    /// Whether the greatest key comes first.
    pub is_descending: bool,
    /// Takes each item's key.
    pub key: F,
}
describe!(kernel::sort::RowRadixSort<I, O: RawUpdate, F> as "<$0, $1, $2>");

impl<T: Copy, I: RawInput<Item = T>, O: RawUpdate<Item = T>, F: RawOp<(T,), Out: SortKey>>
    RowRadixSort<I, O, F>
{
    const BITS: u32 = <F::Out as SortKey>::Ordinal::BITS;
    /// Whether the kernel can sort such items by such keys.
    pub const IS_POSSIBLE: bool = Self::BITS as usize <= 8 * MOST_DIGITS && size_of::<T>() <= 16;

    #[inline(always)]
    fn tile_end(&self) -> u32 {
        pass::ITEMS + self.tile * RadixSort::<I, O, F>::ITEM_BYTES as u32
    }

    #[inline(always)]
    fn counter(&self, digit: u32, bin: u32) -> u32 {
        shared::address(self.tile_end()) + 4 * (digit * BINS as u32 + bin)
    }

    /// Counts every digit of the row's keys.
    #[inline(always)]
    unsafe fn count(&self, first: usize, digits: Digits) {
        // SAFETY: the last item stands in for any after it, and shared memory has each digit's counts.
        unsafe {
            each!(MOST_DIGITS, |digit| shared::store(
                self.counter(digit as u32, thread::thread_here()),
                0u32
            ));
            thread::sync_threads();
            let mut start = thread::thread_here();
            while start < self.width {
                arch::keep_rolled();
                let ahead = start - thread::thread_here() + (2 * BATCH * THREADS) as u32;
                if ahead < self.width {
                    let count = (self.width - ahead).min((BATCH * THREADS) as u32);
                    self.buffers.prefetch(BufferId::Output, first + ahead as usize, count as usize);
                }
                let item = |k: usize| start + (k * THREADS) as u32;
                let items = self.buffers.get::<BATCH>(BufferId::Output, |k| {
                    first + item(k).min(self.width - 1) as usize
                });
                each!(BATCH, |k| {
                    let key = self.key.apply((items[k],)).ordinal(false);
                    each!(MOST_DIGITS, |digit| {
                        if (digit as u32) < digits.count() && item(k) < self.width {
                            arch::increment_shared(
                                self.counter(digit as u32, digits.get(digit as u32).of(key)),
                            );
                        }
                    });
                });
                start += (BATCH * THREADS) as u32;
            }
            thread::sync_threads();
        }
    }

    #[inline(always)]
    unsafe fn sort_row(&self) {
        let digits = Digits { begin: 0, end: Self::BITS, is_descending: self.is_descending };
        let (first, width, tile) =
            (thread::block_idx_x() * self.width as usize, self.width, self.tile);
        // SAFETY: the grid has a block for each row. A barrier follows each tile, and so each pass. An even number of passes
        // ends in the output, and a second pass by the last digit changes nothing.
        unsafe {
            self.count(first, digits);
            for pass in 0..digits.count().next_multiple_of(2) {
                arch::keep_rolled();
                let number = pass.min(digits.count() - 1);
                let size = shared::load::<u32>(self.counter(number, thread::thread_here()));
                let next = Cell::new(
                    first as u64 + u64::from(block::sum_before(size, shared::address(pass::SUMS))),
                );
                let pass = Pass {
                    buffers: &self.buffers,
                    key: &self.key,
                    digit: digits.get(number),
                    from: BufferId::with_moves_left(pass),
                    to: BufferId::with_moves_left(pass + 1),
                    len: first + width as usize,
                    slots: &next,
                    share: tile / WARPS as u32,
                };
                let mut done = 0;
                while done < width {
                    arch::keep_rolled();
                    let count = tile.min(width - done);
                    self.buffers.prefetch(pass.from, first + done as usize, count as usize);
                    pass.sort_tile::<BATCH>(0, first + done as usize, count);
                    thread::sync_threads();
                    done += count;
                }
            }
        }
    }
}

impl<T: Copy, I: RawInput<Item = T>, O: RawUpdate<Item = T>, F: RawOp<(T,), Out: SortKey>> Kernel
    for RowRadixSort<I, O, F>
{
    const USES_TABLE: bool = DoubleBuffer::<I, O>::USES_TABLE;
    const SHARED_BYTES: usize = pass::ITEMS as usize + super::TILE_BYTES + COUNTS_BYTES;
    const SHARERS: Option<usize> = Some(BLOCKS);

    fn shared_bytes(&self) -> usize {
        self.tile_end() as usize + COUNTS_BYTES
    }

    fn plan(&mut self, grid: &mut Grid<'_>) -> usize {
        let (bytes, width) = (
            grid.occupancy.shared_bytes - pass::ITEMS as usize - COUNTS_BYTES,
            self.width as usize,
        );
        let most = bytes / RadixSort::<I, O, F>::ITEM_BYTES / (BATCH * THREADS) * BATCH * THREADS;
        self.tile = width.div_ceil(width.div_ceil(most)).next_multiple_of(BATCH * THREADS) as u32;
        self.buffers.len / self.width as usize
    }

    #[inline(always)]
    unsafe fn run(&self) {
        arch::expect_blocks::<BLOCKS>();
        // SAFETY: the launch follows the plan, and the host has checked the iterators for the planned length.
        unsafe { self.sort_row() }
    }
}

//! Radix sort, from the lowest digit: one read of the keys counts every digit, and then one move of the items
//! sorts by each (onesweep).
//!
//! The passes are those of Adinets and Merrill, "Onesweep: A Faster Least Significant Digit Radix Sort for
//! GPUs" (2022, arXiv:2206.01784).

mod digits;
mod look_back;
mod pass;
mod rows;

pub use digits::{BINS, Digit, Digits, Schedule};
pub use rows::RowRadixSort;

use super::{BufferId, DoubleBuffer};
use crate::iter::{RawInput, RawOutput, RawUpdate};
use crate::key::{Ordinal, SortKey};
use crate::memory::{VECTOR, store};
use crate::op::RawOp;
use crate::tile::{
    self, Grid, Kernel, Occupancy, Phases, Visitor, WorkQueue, Workspace, sweep_len, sweep_part,
};
use crate::tuning::{LANES, THREADS, Tuning, WARPS};
use crate::unroll::{each, instance};
use crate::{arch, shared, thread, writing};
use look_back::DigitLookBack;
use pass::Pass;

/// The shared memory that any GPU has for a tile's items.
const TILE_BYTES: usize = 32 << 10;
/// The digit look-back takes at most one part in this many of the memory that the items take.
const LOOK_BACK_SHARE: usize = 11;
/// A sort with no more tiles than this is exempt from `LOOK_BACK_SHARE`.
const FEW_TILES: usize = 64;
/// The most digits in a key. Their counts must fit in shared memory.
const MOST_DIGITS: usize = 48;
/// In shared memory, after the phases' word: how many items the block has counted, and then the counts.
const SEEN: u32 = Phases::SHARED_BYTES;
const COUNTS: u32 = 128;

/// The start of the workspace. Each digit's counts follow, and then the digit look-back.
#[repr(C, align(128))]
struct Control {
    queue: WorkQueue,
    /// A bit for each digit that is the same in all keys.
    uniform: u64,
}

/// The radix sort kernel.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct RadixSort<I, O: RawUpdate, F> {
    /// See [`Self::workspace`].
    pub workspace: *mut u8,
    /// The items.
    pub buffers: DoubleBuffer<I, O>,
    /// A warp's share of a tile, which the plan sets.
    pub share: u32,
    /// What to sort by.
    pub digits: Digits,
    /// Whether the input is the output.
    pub is_in_place: bool,
    /// Takes each item's key.
    pub key: F,
}
describe!(kernel::sort::RadixSort<I, O: RawUpdate, F> as "<$0, $1, $2>");

impl<T: Copy, I: RawInput<Item = T>, O: RawUpdate<Item = T>, F: RawOp<(T,), Out: SortKey>>
    RadixSort<I, O, F>
{
    /// The width of a key.
    pub const KEY_BITS: u32 = {
        let bits = <F::Out as SortKey>::Ordinal::BITS;
        assert!(bits as usize <= 8 * MOST_DIGITS, "keys of more than 384 bits need `merge_sort`");
        bits
    };
    /// The size of an item in shared memory.
    const ITEM_BYTES: usize =
        if pass::is_split::<O>() { O::FOOTPRINT.bytes } else { DoubleBuffer::<I, O>::ITEM_BYTES };
    /// The rows of 32 items that a warp loads at a time.
    const BATCH: usize = match DoubleBuffer::<I, O>::ITEM_BYTES {
        ..=8 => 8,
        // Where the length is on the device, the share is in registers too, and eight such rows can spill.
        9..=16 if !I::FOOTPRINT.is_bounded => 8,
        9..=32 => 4,
        33..=64 => 2,
        _ => 1,
    };

    const fn tile(share: usize) -> usize {
        share * WARPS
    }

    /// The share that makes a tile of about `items`, if that fits in so many bytes. Whole batches are quickest.
    fn share_for(items: usize, bytes: usize) -> usize {
        let (batch, fit) =
            (LANES * Self::BATCH, (bytes / Self::ITEM_BYTES).min(look_back::MOST_TILE) / WARPS);
        let most = [batch, LANES, 1]
            .map(|unit| fit / unit * unit)
            .into_iter()
            .find(|&share| share >= fit - fit / 8);
        items.div_ceil(WARPS).max(1).next_multiple_of(batch).min(most.unwrap_or(fit))
    }

    /// The least share that keeps the digit look-back small beside the items.
    fn least_share(len: usize) -> usize {
        let items =
            (LOOK_BACK_SHARE * DigitLookBack::TILE_BYTES).div_ceil(O::FOOTPRINT.bytes.max(1));
        Self::share_for(items.min(len.div_ceil(FEW_TILES)), TILE_BYTES)
    }

    const fn shared_bytes_for(tile_bytes: usize) -> usize {
        tile::most(
            COUNTS as usize + Self::KEY_BITS as usize / 8 * BINS * 4,
            pass::ITEMS as usize + tile_bytes,
        )
    }

    const fn counts_bytes() -> usize {
        size_of::<Control>() + Self::KEY_BITS as usize * BINS
    }

    /// The workspace that a sort of at most `len` items needs.
    pub fn workspace(len: usize) -> Workspace {
        let (zeroed, tiles) =
            (Self::counts_bytes(), len.div_ceil(Self::tile(Self::least_share(len))));
        Workspace { zeroed, bytes: zeroed + DigitLookBack::bytes(tiles) }
    }

    #[inline(always)]
    fn control(&self) -> *mut Control {
        self.workspace.cast()
    }

    /// This thread's bin of a digit.
    #[inline(always)]
    fn count_of(&self, digit: u32) -> *mut u64 {
        self.control()
            .wrapping_add(1)
            .cast::<u64>()
            .wrapping_add(digit as usize * BINS + thread::thread_here() as usize)
    }

    #[inline(always)]
    fn look_back_memory(&self) -> *mut u8 {
        self.workspace.wrapping_add(Self::counts_bytes())
    }

    /// Counts every digit of one part of the keys, and clears that part of the digit look-back.
    #[inline(always)]
    unsafe fn count(&self, len: usize, tiles: u32, [part, parts]: [usize; 2]) {
        let thread = thread::thread_here() as usize;
        let own = |digit: u32| shared::address(COUNTS + 4 * (digit * BINS as u32 + thread as u32));
        // SAFETY: shared memory has each digit's counts, and the workspace has those and the digit look-back.
        unsafe {
            (0..self.digits.count()).for_each(
                #[inline(always)]
                |digit| shared::store(own(digit), 0u32),
            );
            if thread == 0 {
                shared::store(shared::address(SEEN), 0u32);
            }
            thread::sync_threads();
            let mut counter = Counter { key: &self.key, digits: self.digits, seen: 0 };
            sweep_part(&self.buffers.input, len, [part, parts], &mut counter);
            arch::add_shared(shared::address(SEEN), counter.seen);
            let mut vector = part * THREADS + thread;
            while vector < DigitLookBack::bytes(tiles as usize) / VECTOR {
                arch::keep_rolled();
                store::<_, true>(self.look_back_memory().cast::<[u32; 4]>().add(vector), [0; 4]);
                vector += parts * THREADS;
            }
            thread::sync_threads();
            let seen: u32 = shared::load(shared::address(SEEN));
            for digit in 0..self.digits.count() {
                arch::keep_rolled();
                let (count, total) =
                    (u64::from(shared::load::<u32>(own(digit))), self.count_of(digit));
                // A bin can come to hold all keys only if it holds all of each part's.
                if count == 0 {
                } else if count < u64::from(seen) {
                    arch::add_u64(total, count);
                } else if arch::fetch_add(total, count) + count == len as u64 {
                    arch::set_bits(&raw mut (*self.control()).uniform, 1 << digit);
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn run_batches<const B: usize>(&self) {
        // SAFETY: the workspace is the plan's, and each phase reads only what earlier ones wrote.
        unsafe {
            let (len, mut share) = (self.buffers.items(), self.share.max(1));
            if const { I::FOOTPRINT.is_bounded } {
                // The plan is for the most items. Far fewer still give each block a tile.
                let even = len
                    .div_ceil(Self::tile(thread::grid_dim_x()).max(1))
                    .max(1)
                    .next_multiple_of(B * LANES);
                share = even.min(share as usize) as u32;
            }
            let tile = Self::tile(share as usize);
            if len == 0 {
                return;
            }
            let (mut phases, tiles) =
                (Phases::join(&raw mut (*self.control()).queue), len.div_ceil(tile) as u32);
            // A part's counts fit in 32 bits.
            let parts = len
                .div_ceil(sweep_len(I::FOOTPRINT))
                .min(thread::grid_dim_x())
                .max((len >> 31) + 1);
            phases.phase(
                parts as u32,
                #[inline(always)]
                |part| self.count(len, tiles, [part as usize, parts]),
            );
            let uniform = phases.wait_for(&raw mut (*self.control()).uniform);
            let mut schedule = Schedule::new(self.digits, uniform, self.is_in_place);
            while let Some((from, to, digit)) = schedule.next() {
                arch::keep_rolled();
                let look_back = DigitLookBack::new(self.look_back_memory(), tiles, schedule.left);
                phases.phase(
                    tiles,
                    #[inline(always)]
                    |number| {
                        let start = number as usize * tile;
                        let count = (len - start).min(tile) as u32;
                        let Some(digit) = digit else { return self.copy([from, to], start, count) };
                        if number == 0 {
                            pass::publish_starts(
                                look_back,
                                arch::load_atomic(self.count_of(digit)),
                            );
                        }
                        let (buffers, key, digit) =
                            (&self.buffers, &self.key, self.digits.get(digit));
                        Pass { buffers, key, digit, from, to, len, slots: look_back, share }
                            .sort_tile::<B>(number, start, count);
                    },
                );
                if schedule.left > 0 {
                    phases.wait();
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn copy(&self, [from, to]: [BufferId; 2], start: usize, count: u32) {
        const AT_ONCE: usize = 2;
        let mut first = thread::thread_here();
        self.buffers.prefetch(from, start, count as usize);
        while first < count {
            arch::keep_rolled();
            let place = |k: usize| first + (k * THREADS) as u32;
            // SAFETY: the caller keeps the range below the sort's length, which both buffers have.
            unsafe {
                let items = self.buffers.get::<AT_ONCE>(
                    from,
                    #[inline(always)]
                    |k| start + place(k).min(count - 1) as usize,
                );
                writing!(self.buffers, to, |to| each!(AT_ONCE, |k| if place(k) < count {
                    to.put(start + place(k) as usize, items[k])
                }));
            }
            first += (AT_ONCE * THREADS) as u32;
        }
    }
}

/// Counts keys' digits in shared memory.
struct Counter<'a, F> {
    key: &'a F,
    digits: Digits,
    seen: u32,
}

impl<T: Copy, F: RawOp<(T,), Out: SortKey>> Visitor<T> for Counter<'_, F> {
    #[inline(always)]
    unsafe fn visit<const N: usize>(&mut self, _: u32, items: [T; N]) {
        // SAFETY: the job keeps the key op's buffers alive, and shared memory has the bins of each digit.
        unsafe {
            let keys: [_; N] =
                crate::unroll::array!(|k| self.key.apply((items[k],)).ordinal(false));
            for number in 0..self.digits.count() {
                arch::keep_rolled();
                let (digit, bins) =
                    (self.digits.get(number), shared::address(COUNTS + 4 * BINS as u32 * number));
                each!(N, |k| arch::increment_shared(bins + 4 * digit.of(keys[k])));
            }
        }
        self.seen += N as u32;
    }
}

impl<T: Copy, I: RawInput<Item = T>, O: RawUpdate<Item = T>, F: RawOp<(T,), Out: SortKey>> Kernel
    for RadixSort<I, O, F>
{
    const USES_TABLE: bool = DoubleBuffer::<I, O>::USES_TABLE;
    const SHARED_BYTES: usize = Self::shared_bytes_for(TILE_BYTES);
    const SHARERS: Option<usize> =
        Some(Tuning::COMPILED.radix_blocks[(O::FOOTPRINT.bytes > O::FOOTPRINT.largest) as usize]);

    fn shared_bytes(&self) -> usize {
        Self::shared_bytes_for(Self::tile(self.share as usize) * Self::ITEM_BYTES)
    }

    fn plan(&mut self, grid: &mut Grid<'_>) -> usize {
        let (len, Occupancy { resident, shared_bytes, .. }) = (self.buffers.len, grid.occupancy);
        let share = Self::share_for(len.div_ceil(resident), shared_bytes - pass::ITEMS as usize);
        self.share = share.max(Self::least_share(len)) as u32;
        len.div_ceil(Self::tile(self.share as usize)).clamp(1, resident)
    }

    #[inline(always)]
    unsafe fn run(&self) {
        // SAFETY: the launch follows the plan, and the host has checked the iterators for the planned length.
        unsafe { instance!(Self::run_batches::<B>; B = Self::BATCH, in [1, 2, 4, 8];)(self) }
    }
}

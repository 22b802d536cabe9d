//! Counts samples into bins, which start as zeros.
//!
//! Each block counts in shared memory, and adds its counts to the bins at the end. With few bins,
//! lanes have copies of their own, so that no two meet in a bank. With too many to hold, shared memory
//! keeps those that a block meets first, which are the busy ones, and the others are counted in place.
//! Samples of one byte are counted by value, and binned at the end.

mod even;
mod floats;
mod ops;

pub use even::{Even, Sample};
pub use ops::{Narrow, OneInBin};

use crate::failure::Fault;
use crate::iter::{Footprint, Raw, RawInput, partition_points};
use crate::plumbing::value::DeviceValue;
use crate::tile::{Grid, Kernel, Visitor, sweep, sweep_len};
use crate::tuning::{LANES, THREADS};
use crate::unroll::{array, each};
use crate::{arch, shared, thread};

/// The bin of a sample that is in none.
pub const OUTSIDE: u32 = u32::MAX;
/// Words of shared memory.
const WORDS: u32 = 8192;
/// A block's counts stay below this.
const MOST_PER_BLOCK: usize = 1 << 31;

/// A type that a histogram's bins can have: `u32`, `u64` or `usize`.
pub trait Counter: crate::plumbing::value::Sealed + DeviceValue + Default {
    /// The most samples that it can count.
    #[doc(hidden)]
    const MOST: usize;

    #[doc(hidden)]
    fn of(count: usize) -> Self;
}

macro_rules! counters {
    ($($int:ty)*) => {$(
        impl Counter for $int {
            const MOST: usize = Self::MAX as usize;

            #[inline(always)]
            fn of(count: usize) -> Self {
                count as Self
            }
        }
    )*};
}
counters!(u32 u64 usize);

/// Puts samples into bins. The methods are safe to call while the memory behind it is alive.
#[expect(clippy::missing_safety_doc, reason = "stated once, above")]
pub trait Binning<T>: Raw {
    /// Each sample's bin, or [`OUTSIDE`].
    unsafe fn bins<const N: usize>(&self, samples: [T; N]) -> [u32; N];

    /// Raises a fault if this bin is badly defined.
    #[inline(always)]
    unsafe fn check(&self, _bin: usize) {}
}

/// Bin `i` is from edge `i` up to edge `i + 1`. There are this many bins.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Edges<E> {
    /// One more edge than there are bins.
    pub edges: E,
    /// The number of bins.
    pub bins: usize,
}
describe!(kernel::histogram::Edges<E> as "<$0>");

impl<E: Raw> Raw for Edges<E> {
    const FOOTPRINT: Footprint = E::FOOTPRINT.looked_up();
}

impl<T: Sample, E: RawInput<Item = T>> Binning<T> for Edges<E> {
    #[inline(always)]
    unsafe fn bins<const N: usize>(&self, samples: [T; N]) -> [u32; N] {
        // SAFETY: there is one more edge than there are bins.
        let passed: [_; N] = unsafe {
            partition_points(
                &self.edges,
                self.edges.len_within(self.bins + 1) as u32,
                #[inline(always)]
                |k, edge| edge <= samples[k],
            )
        };
        array!(|k| if passed[k].wrapping_sub(1) < self.bins as u32 {
            passed[k] - 1
        } else {
            OUTSIDE
        })
    }

    #[inline(always)]
    unsafe fn check(&self, bin: usize) {
        // SAFETY: the host has checked that there is an edge for each bin and one more, and `limit` is tested
        // first.
        Fault::Edges.unless(unsafe {
            bin + 1 < self.edges.limit() && self.edges.get(bin) <= self.edges.get(bin + 1)
        });
    }
}

/// The histogram kernel.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Histogram<In, B, C> {
    /// The most samples that there can be.
    pub len: usize,
    /// The bins.
    pub counts: *mut C,
    /// The number of bins, which is not 0.
    pub bins: u32,
    /// The samples, which may be absent.
    pub input: In,
    /// Where each goes.
    pub binning: B,
}
describe!(kernel::Histogram<In, B, C> as "<$0, $1, $2>");

/// The samples, with a zero for each that is absent.
#[inline(always)]
pub fn or_zeros<T: Sample, const N: usize>(items: [Option<T>; N]) -> [T; N] {
    // SAFETY: every sample type is a number.
    array!(|k| items[k].unwrap_or(unsafe { core::mem::zeroed() }))
}

/// Counts into shared memory, where each slot has `1 << copy_bits` words.
struct Private<'a, B> {
    binning: &'a B,
    copy_bits: u32,
    /// The address of this lane's copy of slot 0.
    own: u32,
}

impl<T: Sample, B: Binning<T>> Visitor<Option<T>> for Private<'_, B> {
    #[inline(always)]
    unsafe fn visit<const N: usize>(&mut self, _: u32, items: [Option<T>; N]) {
        let samples = or_zeros(items);
        // SAFETY: there is a slot for each bin, or for each value of a byte.
        unsafe {
            let slots = if size_of::<T>() == 1 {
                array!(|k| u32::from(core::mem::transmute_copy::<T, u8>(&samples[k])))
            } else {
                self.binning.bins(samples)
            };
            each!(N, |k| {
                if items[k].is_some() && slots[k] != OUTSIDE {
                    arch::increment_shared(self.own + slots[k] * (4 << self.copy_bits));
                }
            });
        }
    }
}

/// Counts through a cache, in which each slot is one more than its bin, or 0, and then a count.
struct Cached<'a, K>(&'a K);

impl<T: Sample, In: RawInput<Item = Option<T>>, B: Binning<T>, C: Counter> Visitor<Option<T>>
    for Cached<'_, Histogram<In, B, C>>
{
    #[inline(always)]
    unsafe fn visit<const N: usize>(&mut self, _: u32, items: [Option<T>; N]) {
        let samples = or_zeros(items);
        // SAFETY: the hash is below the number of slots, and the bins exist.
        unsafe {
            let bins = self.0.binning.bins(samples);
            each!(N, |k| {
                if items[k].is_some() && bins[k] != OUTSIDE {
                    let slot = shared::address(
                        bins[k].wrapping_mul(0x9e37_79b1) >> (32 - (WORDS / 2).ilog2()) << 3,
                    );
                    let held = match arch::load_shared_atomic(slot) {
                        0 => arch::claim_shared(slot, bins[k] + 1),
                        held => held,
                    };
                    if held == 0 || held == bins[k] + 1 {
                        arch::increment_shared(slot + 4);
                    } else {
                        self.0.add(bins[k], 1);
                    }
                }
            });
        }
    }
}

impl<T: Sample, In: RawInput<Item = Option<T>>, B: Binning<T>, C: Counter> Histogram<In, B, C> {
    #[inline(always)]
    unsafe fn add(&self, bin: u32, count: u32) {
        if count == 0 {
            return;
        }
        // SAFETY: the caller counts only bins that exist, and counters are of these two sizes.
        unsafe {
            let counter = self.counts.add(bin as usize);
            if size_of::<C>() == 4 {
                arch::add_u32(counter.cast(), count)
            } else {
                arch::add_u64(counter.cast(), count.into())
            }
        }
    }

    #[inline(always)]
    unsafe fn clear(words: u32) {
        for vector in (thread::thread_idx_x() as u32..words.div_ceil(4)).step_by(THREADS) {
            // SAFETY: the caller gives at most `WORDS`.
            unsafe { shared::store(shared::address(16 * vector), [0u32; 4]) };
        }
        thread::sync_threads();
    }

    #[inline(always)]
    unsafe fn count_privately(&self, len: usize, slots: u32) {
        let copy_bits =
            (WORDS.ilog2() - slots.next_power_of_two().trailing_zeros()).min(LANES.ilog2());
        let (thread, copies) = (thread::thread_idx_x() as u32, 1 << copy_bits);
        // SAFETY: the slots' copies fit in shared memory.
        unsafe {
            Self::clear(slots << copy_bits);
            let own = shared::address(4 * (thread % copies));
            sweep(&self.input, len, &mut Private { binning: &self.binning, copy_bits, own });
            thread::sync_threads();
            let total = |slot: u32| {
                let copy =
                    |k: u32| shared::address(4 * ((slot << copy_bits) + (k + thread) % copies));
                (0..copies).fold(0, |count, k| count + shared::load::<u32>(copy(k)))
            };
            if size_of::<T>() == 1 {
                return self.add_byte(total(thread));
            }
            for slot in (thread..slots).step_by(THREADS) {
                self.add(slot, total(slot));
            }
        }
    }

    /// Adds the count of the byte that is this thread's number. Bytes that share a bin are added up
    /// first, or all blocks would queue for a few bins.
    #[inline(always)]
    unsafe fn add_byte(&self, count: u32) {
        let thread = thread::thread_idx_x() as u32;
        // SAFETY: samples of one byte are integers, and shared memory has a word for each thread.
        unsafe {
            let [bin] = self.binning.bins([(&raw const thread).cast::<T>().read()]);
            let count = if bin == OUTSIDE { 0 } else { count };
            if self.bins >= THREADS as u32 {
                return self.add(bin, count);
            }
            thread::sync_threads();
            Self::clear(THREADS as u32);
            if count > 0 {
                arch::add_shared(shared::address(4 * bin), count);
            }
            thread::sync_threads();
            self.add(thread, shared::load(shared::address(4 * thread)));
        }
    }

    #[inline(always)]
    unsafe fn count_through_cache(&self, len: usize) {
        // SAFETY: the slots fill shared memory, and those that are claimed hold bins.
        unsafe {
            Self::clear(WORDS);
            sweep(&self.input, len, &mut Cached(self));
            thread::sync_threads();
            for slot in (thread::thread_idx_x() as u32..WORDS / 2).step_by(THREADS) {
                let [held, count]: [u32; 2] = shared::load(shared::address(8 * slot));
                if held > 0 {
                    self.add(held - 1, count);
                }
            }
        }
    }
}

impl<T: Sample, In: RawInput<Item = Option<T>>, B: Binning<T>, C: Counter> Kernel
    for Histogram<In, B, C>
{
    crate::tile::uses_table!(In, B);
    const SHARED_BYTES: usize = 4 * WORDS as usize;

    fn plan(&mut self, grid: &mut Grid<'_>) -> usize {
        let tiles = self.len.div_ceil(2 * sweep_len(In::FOOTPRINT));
        tiles.min(grid.occupancy.resident).max(self.len / MOST_PER_BLOCK + 1)
    }

    #[inline(always)]
    unsafe fn run(&self) {
        // SAFETY: the launch follows the plan, and all threads take the same branches.
        unsafe {
            let mut bin = thread::block_idx_x() * THREADS + thread::thread_idx_x();
            while const { B::FOOTPRINT.is_by_index } && bin < self.bins as usize {
                self.binning.check(bin);
                bin += thread::grid_dim_x() * THREADS;
            }
            let len = self.input.len_within(self.len);
            if size_of::<T>() == 1 {
                self.count_privately(len, 256);
            } else if self.bins <= WORDS {
                self.count_privately(len, self.bins);
            } else {
                self.count_through_cache(len);
            }
        }
    }
}

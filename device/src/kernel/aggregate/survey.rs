//! Estimates the number of keys, and chooses the route by that.
//!
//! The estimate is a HyperLogLog sketch (Flajolet, Fusy, Gandouet and Meunier, 2007). Each block first sketches a sample at the
//! start of its range. If a table can hold that sample's keys, the block votes against a sort and reads no more.

use super::hash_of;
use crate::iter::{RawInput, Skipped};
use crate::key::SortKey;
use crate::tile::{Grid, Kernel, Visitor, sweep_part};
use crate::tuning::{THREADS, WARPS};
use crate::unroll::{array, each};
use crate::{arch, block, shared, thread};

/// The registers of a sketch, which then errs by about 3%.
pub const REGISTERS: usize = 1024;
const RANK_BITS: u32 = 32 - REGISTERS.ilog2();
/// A thread's registers. In shared memory they come after a sum for each warp.
const OWN: usize = REGISTERS / THREADS;
const SKETCH: u32 = 8 * WARPS as u32;
const MOST_BLOCKS: usize = 512;
/// A block's range is at least so many times its sample.
const SAMPLES: usize = 16;
/// No window has more bits than three passes sort.
const MOST_BITS: u32 = 24;
/// More bits than are needed make tables emptier, as long as a window has so many entries.
const WINDOW_ENTRIES: usize = 512;

/// What the steps of one job tell each other. It starts as zeros, and every field is a count.
#[derive(Debug)]
#[repr(C)]
pub struct Route {
    /// The number of entries.
    pub len: usize,
    /// That number for the number of passes that they are to be sorted in, and else 0.
    pub in_passes: [usize; 4],
    /// That number if they are to be sorted, and else 0.
    pub sorted: usize,
    /// The bits of a window's number.
    pub bits: usize,
    /// The number of leftovers.
    pub leftovers: usize,
    /// The number of groups that those make.
    pub folded: usize,
    /// The blocks that have voted against a sort.
    pub votes: usize,
    /// The sketch of all that the other blocks have read.
    pub registers: [usize; REGISTERS],
}

/// The *weight* of a sketch is the sum of its registers', and falls as keys are added. These are the weights that decide.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Limits {
    /// The entries in a sample.
    pub sample: usize,
    /// That of as many keys as should fill a table.
    pub one_table: u64,
    /// That of 256 times as many. Each further doubling halves it.
    pub one_pass: u64,
}

impl Limits {
    /// The weight of a register that has this rank.
    #[inline(always)]
    pub fn weight(rank: usize) -> u64 {
        2 << RANK_BITS >> rank
    }

    /// The limits for tables that should have so many keys.
    #[cfg(not(target_arch = "nvptx64"))]
    pub fn new(keys: usize) -> Self {
        let expected = |keys: usize| {
            let load = keys as f64 / REGISTERS as f64;
            let at_most = |rank: usize| num_traits::Float::exp(-load / (1u64 << rank) as f64);
            let terms =
                (0..=RANK_BITS as usize).map(|rank| at_most(rank) * Self::weight(rank + 1) as f64);
            (terms.sum::<f64>() * REGISTERS as f64) as u64
        };
        let sample = (6 * keys).next_power_of_two();
        Self { sample, one_table: expected(keys), one_pass: expected(256 * keys) }
    }

    /// The number of blocks for so many entries, and each one's share. Neither depends on the device.
    #[inline(always)]
    pub fn blocks(&self, len: usize) -> (usize, usize) {
        let share =
            len.div_ceil(MOST_BLOCKS).next_multiple_of(self.sample).max(SAMPLES * self.sample);
        (len.div_ceil(share), share)
    }

    /// A key's register, and the rank that this has at least.
    #[inline(always)]
    pub fn rank(key: impl SortKey) -> (u32, u32) {
        let hash = hash_of(key);
        (hash >> RANK_BITS, ((hash << 1 | 1) << (31 - RANK_BITS)).leading_zeros() + 1)
    }
}

/// The kernel that sketches the keys.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Survey<I> {
    /// The most entries that there can be.
    pub len: usize,
    /// Where the sketch, the votes and the number of entries go.
    pub route: *mut Route,
    /// See [`Limits`].
    pub limits: Limits,
    /// The entries, which may be absent.
    pub input: I,
}
describe!(kernel::aggregate::Survey<I> as "<$0>");

struct Sketch;

impl<K: SortKey, V: Copy> Visitor<Option<(K, V)>> for Sketch {
    #[inline(always)]
    unsafe fn visit<const N: usize>(&mut self, _: u32, entries: [Option<(K, V)>; N]) {
        each!(N, |k| if let Some((key, _)) = entries[k] {
            let (register, rank) = Limits::rank(key);
            let address = shared::address(SKETCH) + 4 * register;
            // SAFETY: the register's number has only as many bits as the sketch has.
            unsafe {
                if arch::load_shared_atomic(address) < rank {
                    arch::raise_shared(address, rank);
                }
            }
        });
    }
}

/// The block's sum of its threads' weights, which only the last thread gets.
#[inline(always)]
unsafe fn weigh(ranks: [usize; OWN]) -> u64 {
    let mut own = 0;
    each!(OWN, |k| own += Limits::weight(ranks[k]));
    // SAFETY: the whole block calls this, and shared memory starts with a sum for each warp.
    own + unsafe { block::sum_before(own, shared::address(0)) }
}

#[inline(always)]
fn is_last_thread() -> bool {
    thread::thread_idx_x() + 1 == THREADS
}

impl<K: SortKey, V: Copy, I: RawInput<Item = Option<(K, V)>>> Kernel for Survey<I> {
    crate::tile::uses_table!(I);
    const SHARED_BYTES: usize = SKETCH as usize + 4 * REGISTERS;

    fn plan(&mut self, _: &mut Grid<'_>) -> usize {
        // Fewer entries than the most can make more blocks, as a share is rounded up.
        self.len.div_ceil(SAMPLES * self.limits.sample).clamp(1, MOST_BLOCKS)
    }

    #[inline(always)]
    unsafe fn run(&self) {
        let own = |k: usize| k * THREADS + thread::thread_idx_x();
        let address = |k: usize| shared::address(SKETCH + 4 * own(k) as u32);
        // SAFETY: the block's range ends at the length, and all of its threads take the same branches.
        unsafe {
            let len = self.input.len_within(self.len);
            let share = self.limits.blocks(len).1;
            let mut first = thread::block_idx_x() * share;
            if first >= len {
                return;
            }
            if first == 0 && is_last_thread() {
                (*self.route).len = len;
            }
            each!(OWN, |k| shared::store(address(k), 0u32));
            let (end, mut is_sample) = (len.min(first + share), true);
            let ranks = loop {
                arch::keep_rolled();
                let count =
                    if is_sample { self.limits.sample.min(end - first) } else { end - first };
                thread::sync_threads();
                sweep_part(&Skipped { base: self.input, count: first }, count, [0, 1], &mut Sketch);
                thread::sync_threads();
                let ranks = array!(|k| shared::load::<u32>(address(k)) as usize);
                if !is_sample {
                    break ranks;
                }
                if arch::any_in_block((weigh(ranks) >= self.limits.one_table) & is_last_thread()) {
                    if is_last_thread() {
                        arch::add_u64((&raw mut (*self.route).votes).cast(), 1);
                    }
                    return;
                }
                (first, is_sample) = (first + count, false);
            };
            each!(OWN, |k| {
                let register = (&raw mut (*self.route).registers).cast::<u64>().add(own(k));
                if arch::load_atomic(register) < ranks[k] as u64 {
                    arch::raise_to(register, ranks[k] as u64);
                }
            });
        }
    }
}

/// The kernel of one block that fills in the route.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Choose {
    /// The route, after a survey.
    pub route: *mut Route,
    /// The survey's limits.
    pub limits: Limits,
    /// The most passes that the job has.
    pub most_passes: u32,
    /// Whether every group is to be sorted by key in the end.
    pub is_sorted: bool,
    /// Whether it has chosen already, and a filter has since changed the number of entries that are to be sorted.
    pub is_again: bool,
}
describe!(kernel::aggregate::Choose);

impl Choose {
    /// Chooses by the sketch's weight.
    ///
    /// # Safety
    /// The route is alive, and no other thread writes it.
    #[inline(always)]
    pub unsafe fn decide(&self, weight: u64) {
        // SAFETY: the caller has the route, and no more passes are chosen than it has places for.
        unsafe {
            let (route, mut bits) = (self.route, 8);
            let len = (*route).len;
            if !self.is_again {
                while bits < MOST_BITS && weight < self.limits.one_pass >> (bits - 8) {
                    bits += 1;
                }
                // Tables that leave a quarter of the entries do not pay for their passes, if a sort of all is to follow.
                let is_wasted = self.is_sorted && (self.limits.sample / 8) << bits > len / 2;
                if is_wasted || 8 * (*route).votes >= 7 * self.limits.blocks(len).0 {
                    bits = 0;
                }
                let passes = bits.div_ceil(8).min(self.most_passes);
                (*route).bits =
                    bits.max((len / WINDOW_ENTRIES).max(1).ilog2()).min(8 * passes) as usize;
            }
            let passes = (*route).bits.div_ceil(8);
            if passes > 0 || !self.is_again {
                (&raw mut (*route).in_passes).cast::<usize>().add(passes).write(len);
            }
            (*route).sorted = if passes > 0 { len } else { 0 };
        }
    }
}

impl Kernel for Choose {
    const USES_TABLE: bool = false;
    const SHARED_BYTES: usize = SKETCH as usize;

    fn plan(&mut self, _: &mut Grid<'_>) -> usize {
        1
    }

    #[inline(always)]
    unsafe fn run(&self) {
        // SAFETY: each thread reads registers that exist, and only one decides.
        unsafe {
            let registers = (&raw const (*self.route).registers).cast::<usize>();
            let weight =
                weigh(array!(|k| registers.add(k * THREADS + thread::thread_idx_x()).read()));
            if is_last_thread() {
                self.decide(weight);
            }
        }
    }
}

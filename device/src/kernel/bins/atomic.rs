//! Adds values to their bins in place, in any order.
//!
//! Atomics on one address take turns. So each block keeps the bins that it meets first, which are the busy ones, in shared
//! memory.

use super::Entry;
use crate::iter::RawInput;
use crate::op::FoldOp;
use crate::tile::{Grid, Kernel, Visitor, sweep, sweep_len};
use crate::tuning::THREADS;
use crate::unroll::each;
use crate::{arch, shared, thread};

/// The bins that a block keeps. Shared memory has one more than each one's number, or 0, and then their sums.
const SLOTS: u32 = 2048;

/// The kernel, for an op that [is atomic](crate::op::RawOp::ATOMIC).
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct AddAtomically<I, T, F> {
    /// The most entries that there can be.
    pub len: usize,
    /// The table.
    pub table: *mut T,
    /// The number of bins.
    pub bins: u32,
    /// The entries.
    pub input: I,
    /// The op.
    pub op: F,
}
describe!(kernel::bins::AddAtomically<I, T, F> as "<$0, $1, $2>");

#[inline(always)]
fn sum<T>(slot: u32) -> *mut T {
    shared::dynamic::<u32>().wrapping_add(SLOTS as usize).cast::<T>().wrapping_add(slot as usize)
}

impl<T: Copy, I, F: FoldOp<T>> AddAtomically<I, T, F> {
    #[inline(always)]
    unsafe fn add(&self, (bin, value): (u32, T)) {
        let slot = bin.wrapping_mul(0x9e37_79b1) >> (32 - SLOTS.ilog2());
        // SAFETY: the hash is below the number of slots, and the caller gives a bin of the table.
        unsafe {
            let held = match arch::load_shared_atomic(shared::address(4 * slot)) {
                0 => arch::claim_shared(shared::address(4 * slot), bin + 1),
                held => held,
            };
            if held == 0 || held == bin + 1 {
                self.op.apply_atomically::<false>(sum(slot), value)
            } else {
                self.op.apply_atomically::<true>(self.table.add(bin as usize), value)
            }
        }
    }
}

impl<T: Copy, I, F: FoldOp<T>> Visitor<Entry<T>> for &AddAtomically<I, T, F> {
    /// Neighbours that have one bin, as sorted indices do, share an atomic.
    #[inline(always)]
    unsafe fn visit<const N: usize>(&mut self, _: u32, entries: [Entry<T>; N]) {
        let mut run = None;
        // SAFETY: `within` gives only bins of the table.
        unsafe {
            each!(N, |k| match (run, entries[k].within(self.bins)) {
                (Some((bin, sum)), Some((next, value))) if bin == next => {
                    run = Some((bin, self.op.apply((sum, value))))
                }
                (last, next) => {
                    if let Some(last) = last {
                        self.add(last);
                    }
                    run = next;
                }
            });
            if let Some(last) = run {
                self.add(last);
            }
        }
    }
}

impl<T: Copy, I: RawInput<Item = Entry<T>>, F: FoldOp<T>> Kernel for AddAtomically<I, T, F> {
    crate::tile::uses_table!(I);
    const SHARED_BYTES: usize = SLOTS as usize * (4 + size_of::<T>());

    fn plan(&mut self, grid: &mut Grid<'_>) -> usize {
        self.len.div_ceil(2 * sweep_len(I::FOOTPRINT)).clamp(1, grid.occupancy.resident)
    }

    #[inline(always)]
    unsafe fn run(&self) {
        // SAFETY: the launch follows the plan. Zero bits are a sum of nothing, and a slot that was claimed holds a bin.
        unsafe {
            for word in (thread::thread_here()..Self::SHARED_BYTES as u32 / 4).step_by(THREADS) {
                shared::store(shared::address(4 * word), 0u32);
            }
            thread::sync_threads();
            sweep(&self.input, self.input.len_within(self.len), &mut { self });
            thread::sync_threads();
            for slot in (thread::thread_here()..SLOTS).step_by(THREADS) {
                if let Some(bin) = shared::load::<u32>(shared::address(4 * slot)).checked_sub(1) {
                    self.op.apply_atomically::<true>(
                        self.table.add(bin as usize),
                        sum::<T>(slot).read(),
                    );
                }
            }
        }
    }
}

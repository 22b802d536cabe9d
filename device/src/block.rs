//! Folds across the threads of a block.

use crate::warp::{self, LANES};
use crate::{shared, thread};

/// Threads in each block of this crate's kernels.
pub const THREADS: usize = 256;
/// Warps in a block.
pub const WARPS: usize = THREADS / LANES;

/// The shared memory that [`reduce_warps`] needs.
pub(crate) const fn reduce_bytes<T>() -> usize {
    WARPS * size_of::<T>()
}

/// Folds one value from each warp, in order. Only thread 0's result is the fold.
///
/// # Safety
/// All threads call it together, with [`reduce_bytes`] of shared memory that nothing else uses
/// until the next barrier.
#[inline(always)]
pub(crate) unsafe fn reduce_warps<T: Copy>(value: T, op: &impl Fn(T, T) -> T) -> T {
    let slots = shared::dynamic::<T>();
    let thread = thread::thread_idx_x();
    if warp::lane_id() == 0 {
        // SAFETY: each warp has a slot of its own.
        unsafe { slots.add(thread / LANES).write(value) };
    }
    thread::sync_threads();
    if thread >= LANES {
        return value;
    }
    // SAFETY: every slot was written before the barrier.
    warp::reduce::<T, true>(unsafe { slots.add(thread % WARPS).read() }, warp::rolled(WARPS), op)
}

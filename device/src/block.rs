//! Folds and scans across the threads of a block.

use crate::memory::VECTOR;
use crate::op::Arithmetic;
use crate::tuning::{LANES, WARPS};
use crate::unroll::each;
use crate::{shared, thread, warp};

/// The shared memory that [`reduce_warps`] needs.
pub(crate) const fn reduce_bytes<T>() -> usize {
    WARPS * size_of::<T>()
}

/// Folds one value from each warp, in order. Only thread 0's result is the fold.
///
/// # Safety
/// All threads call this together, with [`reduce_bytes`] of shared memory that nothing else uses until the next
/// barrier.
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

/// The sum of the values of the threads before this one.
///
/// # Safety
/// All threads call this together. The aligned address `totals_at` has space for a value for each warp, which
/// nothing else uses from the last barrier until the next.
#[inline(always)]
pub(crate) unsafe fn sum_before<T: Arithmetic>(value: T, totals_at: u32) -> T {
    let (warp, size) = (thread::thread_idx_x() as u32 / LANES as u32, size_of::<T>() as u32);
    let through = warp::scan(value, true, T::plus);
    let in_warp = warp::previous(through);
    let mut sum = if warp::lane() == 0 { T::ZERO } else { in_warp };
    // SAFETY: each warp has a slot of its own, which is written before the barrier.
    unsafe {
        if warp::lane_id() == LANES - 1 {
            shared::store(totals_at + warp * size, through);
        }
        thread::sync_threads();
        let totals: [T; WARPS] = shared::load_words(
            VECTOR,
            #[inline(always)]
            |at| totals_at + at,
        );
        each!(WARPS, |k| {
            if (k as u32) < warp {
                sum = T::plus(sum, totals[k])
            }
        });
    }
    sum
}

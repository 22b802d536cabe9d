//! Votes, folds and scans across a block of any shape, in the order of [`thread::rank`].
//!
//! All threads call each of these together, and each has barriers. Ops are associative, and their operands keep
//! their order. Values are as for a [`warp`], and have at most 32 bytes.

use super::shared::BLOCK_BYTES;
use super::{Slot, thread, warp};
use crate::arch;
use crate::plumbing::value::DeviceValue;

super::device_module!(block);

/// Whether `holds` does for any thread.
#[inline(always)]
pub fn any(holds: bool) -> bool {
    arch::only_in_own_kernels();
    arch::any_in_block(holds)
}

/// Whether `holds` is true in every thread of the block.
#[inline(always)]
pub fn all(holds: bool) -> bool {
    !any(!holds)
}

/// Given each warp's scan, the fold of the warps before this thread's, if there are any, and that of all.
#[inline(always)]
fn across_warps<T: DeviceValue>(through: T, op: &impl Fn(T, T) -> T) -> (Option<T>, T) {
    const {
        assert!(
            warp::SIZE * size_of::<T>() <= BLOCK_BYTES,
            "a block folds values of at most 32 bytes"
        )
    };
    // SAFETY: shared memory starts with this room, and the warp's scan has required that any bits are a `T`.
    let totals = unsafe { &*arch::own_shared_memory().cast::<[Slot<T>; warp::SIZE]>() };
    let (size, own) = (thread::block_dim(), thread::rank() / warp::SIZE);
    if warp::lane_id() == warp::last_lane() {
        totals[own % warp::SIZE].set(through);
    }
    thread::sync_threads();
    let (mut before, mut total) = (None, totals[0].get());
    for other in 1..(size.x * size.y * size.z).div_ceil(warp::SIZE) {
        if other == own {
            before = Some(total);
        }
        total = op(total, totals[other % warp::SIZE].get());
    }
    thread::sync_threads();
    (before, total)
}

/// The fold of all threads' values. Every thread gets it.
#[inline(always)]
pub fn reduce<T: DeviceValue>(value: T, op: impl Fn(T, T) -> T) -> T {
    across_warps(warp::inclusive_scan(value, &op), &op).1
}

/// The fold of the values up to and with this thread's.
#[inline(always)]
pub fn inclusive_scan<T: DeviceValue>(value: T, op: impl Fn(T, T) -> T) -> T {
    let through = warp::inclusive_scan(value, &op);
    across_warps(through, &op).0.map_or(
        through,
        #[inline(always)]
        |before| op(before, through),
    )
}

/// The fold of `init` and the values before this thread's, and that of `init` and all of them.
#[inline(always)]
pub fn exclusive_scan<T: DeviceValue>(value: T, init: T, op: impl Fn(T, T) -> T) -> (T, T) {
    let through = warp::inclusive_scan(value, &op);
    let (in_warp, (warps, total)) = (warp::shuffle_up(through, 1), across_warps(through, &op));
    let start = warps.map_or(
        init,
        #[inline(always)]
        |warps| op(init, warps),
    );
    (if warp::lane_id() == 0 { start } else { op(start, in_warp) }, op(init, total))
}

//! Shuffles, votes, folds and scans across a warp.
//!
//! All lanes that have not returned call each of these together. A value from a lane that has is arbitrary, so a
//! fold needs them all. Values are numbers, or arrays, tuples and structs of numbers.

use super::{require_any_bits, thread};
use crate::arch;
use crate::plumbing::value::DeviceValue;
use crate::tuning::LANES;
use crate::warp::{by_any_words, scan_lanes};

super::device_module!(warp);

/// The lanes in a warp. A block's last warp can have fewer.
pub const SIZE: usize = LANES;

/// This thread's number in its warp.
#[inline(always)]
pub fn lane_id() -> usize {
    arch::only_in_own_kernels();
    arch::lane_register() as usize
}

/// The last lane that this warp has.
#[inline(always)]
pub(super) fn last_lane() -> usize {
    let size = thread::block_dim();
    (size.x * size.y * size.z - 1 - (thread::rank() - lane_id())).min(SIZE - 1)
}

/// Waits for the warp, and then sees what its lanes have written.
#[inline(always)]
pub fn sync_warp() {
    arch::only_in_own_kernels();
    arch::sync_warp();
}

/// A bit for each lane for which `holds` does.
#[inline(always)]
pub fn ballot(holds: bool) -> u32 {
    arch::only_in_own_kernels();
    arch::ballot(holds)
}

/// Whether `holds` does for any lane.
#[inline(always)]
pub fn any(holds: bool) -> bool {
    ballot(holds) != 0
}

/// Whether `holds` is true in every lane.
#[inline(always)]
pub fn all(holds: bool) -> bool {
    !any(!holds)
}

/// The `value` of this lane, counted modulo 32.
#[inline(always)]
pub fn shuffle<T: DeviceValue>(value: T, lane: usize) -> T {
    require_any_bits::<T>();
    arch::only_in_own_kernels();
    by_any_words(
        value,
        #[inline(always)]
        |word| arch::shuffle_from(word, lane as u32),
    )
}

/// Returns the value of the lane `distance` before this one, or this lane's own if there is none.
#[inline(always)]
pub fn shuffle_up<T: DeviceValue>(value: T, distance: usize) -> T {
    shuffle(value, lane_id().checked_sub(distance).unwrap_or(lane_id()))
}

/// Returns the value of the lane `distance` after this one, or this lane's own if there is none.
#[inline(always)]
pub fn shuffle_down<T: DeviceValue>(value: T, distance: usize) -> T {
    shuffle(
        value,
        if distance <= last_lane() - lane_id() { lane_id() + distance } else { lane_id() },
    )
}

/// Returns the value of the lane whose number differs from this one's in `bits`.
#[inline(always)]
pub fn shuffle_xor<T: DeviceValue>(value: T, bits: usize) -> T {
    shuffle(value, lane_id() ^ bits)
}

/// The fold of the values up to and with this lane's. `op` is associative, and its operands keep their order.
#[inline(always)]
pub fn inclusive_scan<T: DeviceValue>(value: T, op: impl Fn(T, T) -> T) -> T {
    require_any_bits::<T>();
    scan_lanes::<T, false>(value, lane_id() as u32, op)
}

/// The fold of `init` and the values before this lane's.
#[inline(always)]
pub fn exclusive_scan<T: DeviceValue>(value: T, init: T, op: impl Fn(T, T) -> T) -> T {
    let before = shuffle_up(inclusive_scan(value, &op), 1);
    if lane_id() == 0 { init } else { op(init, before) }
}

/// The fold of all lanes' values. Every lane gets it.
#[inline(always)]
pub fn reduce<T: DeviceValue>(value: T, op: impl Fn(T, T) -> T) -> T {
    shuffle(inclusive_scan(value, op), last_lane())
}

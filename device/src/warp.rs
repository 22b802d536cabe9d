//! Folds across the 32 lanes of a warp.
//!
//! Every lane must call these together. Each op is applied to the folds of two neighbouring
//! ranges, never to a value twice or to one that is not from the input.

use crate::unroll::each;
use crate::{arch, thread};
use core::mem::MaybeUninit;

/// Lanes in a warp.
pub(crate) const LANES: usize = 32;

/// This thread's lane.
#[inline(always)]
pub(crate) fn lane_id() -> usize {
    thread::thread_idx_x() % LANES
}

/// The `value` of the lane whose number differs from ours in `bit`.
#[inline(always)]
fn shuffle_xor<T: Copy>(value: T, bit: usize) -> T {
    let mut result = value;
    let bytes = (&raw mut result).cast::<u8>();
    arch::leave_if_a_lane_failed();
    let mut at = 0;
    while at < size_of::<T>() {
        let len = (size_of::<T>() - at).min(4);
        let mut word = MaybeUninit::<u32>::zeroed();
        // SAFETY: `at + len` is inside the `T`. All of it is replaced by the other lane's `T`.
        unsafe {
            bytes.add(at).copy_to_nonoverlapping(word.as_mut_ptr().cast(), len);
            word = arch::shuffle_xor(word, bit as u32);
            bytes.add(at).copy_from_nonoverlapping(word.as_ptr().cast(), len);
        }
        at += 4;
    }
    result
}

/// Combines `keep` with what the lane across `bit` gives. If `ORDERED`, the lower lane's goes first.
#[inline(always)]
pub(crate) fn exchange<T: Copy, const ORDERED: bool>(
    keep: T,
    give: T,
    bit: usize,
    op: &impl Fn(T, T) -> T,
) -> T {
    let got = shuffle_xor(give, bit);
    let (left, right) = if ORDERED && lane_id() & bit != 0 { (got, keep) } else { (keep, got) };
    op(left, right)
}

/// A number of lanes for which [`reduce`] stays a loop. Unrolling a fold that runs once for each
/// block only costs compile time.
#[inline(always)]
pub(crate) fn rolled(lanes: usize) -> usize {
    arch::opaque(lanes as u32) as usize
}

/// Folds the values of each aligned group of `lanes` lanes, a power of two.
#[inline(always)]
pub(crate) fn reduce<T: Copy, const ORDERED: bool>(
    mut value: T,
    lanes: usize,
    op: &impl Fn(T, T) -> T,
) -> T {
    let mut bit = 1;
    while bit < lanes {
        value = exchange::<T, ORDERED>(value, value, bit, op);
        bit *= 2;
    }
    value
}

/// Folds `ROWS` rows of 32 values in row-major order, where each lane holds one column.
///
/// While more than one row is left, a step hands half of a lane's rows to its neighbour and takes
/// the neighbour's share of the others. Four rows then cost 8 shuffles instead of 20.
#[inline(always)]
pub(crate) fn reduce_rows<T: Copy, const ROWS: usize>(
    mut rows: [T; ROWS],
    op: &impl Fn(T, T) -> T,
) -> T {
    each::<5>(
        #[inline(always)]
        |step| {
            let bit = 1 << step;
            if bit >= ROWS {
                rows[0] = exchange::<T, true>(rows[0], rows[0], bit, op);
            }
            each::<ROWS>(
                #[inline(always)]
                |row| {
                    if 2 * row + 1 < ROWS / bit {
                        let (even, odd) = (rows[2 * row], rows[2 * row + 1]);
                        let (keep, give) =
                            if lane_id() & bit == 0 { (even, odd) } else { (odd, even) };
                        rows[row] = exchange::<T, true>(keep, give, bit, op);
                    }
                },
            );
        },
    );
    // The low bits of the lane number now say which row's total it holds.
    reduce::<T, true>(rows[0], ROWS, op)
}

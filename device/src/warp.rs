//! Folds, scans and searches across the 32 lanes of a warp.
//!
//! Every lane must call these together. Each op is applied to the folds of two neighbouring
//! ranges, never to a value twice or to one that is not from the input.

use crate::tuning::LANES;
use crate::unroll::each;
use crate::{arch, thread};
use core::mem::MaybeUninit;

/// This thread's lane.
#[inline(always)]
pub(crate) fn lane_id() -> usize {
    thread::thread_idx_x() % LANES
}

/// This thread's lane, in 32 bits. LLVM does not narrow arithmetic on a `usize`, which takes twice the
/// instructions.
#[inline(always)]
pub(crate) fn lane() -> u32 {
    thread::thread_idx_x() as u32 % LANES as u32
}

/// This warp's number in its block. It comes by a shuffle, so that ptxas knows that all lanes have the same, and does not test
/// for divergence in loops that depend on it.
#[inline(always)]
pub(crate) fn own_number() -> u32 {
    shuffle(thread::thread_here() / LANES as u32, 0)
}

/// Replaces each word of `value` by what `shuffle` gives for it, which is one other lane's.
#[inline(always)]
fn by_words<T: Copy>(value: T, shuffle: impl Fn(MaybeUninit<u32>) -> MaybeUninit<u32>) -> T {
    arch::leave_if_a_lane_failed();
    by_any_words(value, shuffle)
}

/// Shuffles a value word by word, for a type whose words can come from lanes that have ended.
#[inline(always)]
pub(crate) fn by_any_words<T: Copy>(
    value: T,
    shuffle: impl Fn(MaybeUninit<u32>) -> MaybeUninit<u32>,
) -> T {
    let mut result = value;
    let bytes = (&raw mut result).cast::<u8>();
    let mut at = 0;
    while at < size_of::<T>() {
        let len = (size_of::<T>() - at).min(4);
        let mut word = MaybeUninit::<u32>::zeroed();
        // SAFETY: `at + len` is inside the `T`. All of it is replaced by the other lane's `T`.
        unsafe {
            bytes.add(at).copy_to_nonoverlapping(word.as_mut_ptr().cast(), len);
            word = shuffle(word);
            bytes.add(at).copy_from_nonoverlapping(word.as_ptr().cast(), len);
        }
        at += 4;
    }
    result
}

/// The `value` of this lane, counted modulo 32.
#[inline(always)]
pub(crate) fn shuffle<T: Copy>(value: T, lane: u32) -> T {
    by_words(
        value,
        #[inline(always)]
        |word| arch::shuffle_from(word, lane),
    )
}

/// The `value` from so many lanes later. A lane that has none there keeps its own.
#[inline(always)]
pub(crate) fn shuffle_down<T: Copy>(value: T, distance: u32) -> T {
    by_words(
        value,
        #[inline(always)]
        |word| arch::shuffle_down(word, distance),
    )
}

/// The `value` of the lane before this one. Lane 0 gets the last one's.
#[inline(always)]
pub(crate) fn previous<T: Copy>(value: T) -> T {
    shuffle(value, lane().wrapping_sub(1))
}

/// A bit for each lane for which `holds` does.
#[inline(always)]
pub(crate) fn ballot(holds: bool) -> u32 {
    arch::leave_if_a_lane_failed();
    arch::ballot(holds)
}

/// Lets each lane see what the others have written to shared memory.
#[inline(always)]
pub(crate) fn sync() {
    arch::sync_warp();
    arch::leave_if_a_lane_failed();
}

/// The fold of the values up to and with this lane's. The lanes that are live come first, and the
/// others keep their own value.
#[inline(always)]
pub(crate) fn scan<T: Copy>(value: T, is_live: bool, op: impl Fn(T, T) -> T) -> T {
    scan_within(value, if is_live { lane() } else { 0 }, op)
}

/// The fold of this lane's value and those of `reach` lanes before it, which all reach to the same lane.
#[inline(always)]
pub(crate) fn scan_within<T: Copy>(value: T, reach: u32, op: impl Fn(T, T) -> T) -> T {
    scan_lanes::<T, true>(value, reach, op)
}

/// Scans the lanes' values. Unless `CHECKED`, the values move as in [`by_any_words`].
#[inline(always)]
pub(crate) fn scan_lanes<T: Copy, const CHECKED: bool>(
    mut value: T,
    reach: u32,
    op: impl Fn(T, T) -> T,
) -> T {
    let mut distance = 1;
    while distance < LANES as u32 {
        if CHECKED {
            arch::leave_if_a_lane_failed();
        }
        let earlier = by_any_words(
            value,
            #[inline(always)]
            |word| arch::shuffle_up(word, distance),
        );
        if distance <= reach {
            value = op(earlier, value);
        }
        distance *= 2;
    }
    value
}

/// The fold of the values of the first `count` lanes, of which there are some. All lanes get it.
#[inline(always)]
pub(crate) fn fold_first<T: Copy>(mut value: T, count: u32, op: &impl Fn(T, T) -> T) -> T {
    let mut distance = 1;
    while distance < count {
        arch::keep_rolled();
        let later = shuffle_down(value, distance);
        if lane() + distance < count {
            value = op(value, later);
        }
        distance *= 2;
    }
    shuffle(value, 0)
}

/// The first index in `range` for which `is_before` fails, or its end. Each aligned group of `lanes`
/// lanes, a power of two from 2, does one search together.
///
/// Whatever `is_before` answers, the result is in the range, and fewer failures never make it less.
#[inline(always)]
pub(crate) fn partition_point(
    range: core::ops::Range<usize>,
    lanes: usize,
    is_before: impl Fn(usize) -> bool,
) -> usize {
    let (mut low, mut high, rank) = (range.start, range.end, lane_id() & (lanes - 1));
    while ballot(low < high) != 0 {
        // A group's probes cut what is left into equal parts, or take all of it.
        let step = ((high - low) >> lanes.trailing_zeros()) + 1;
        let probe = |rank: usize| low + (rank + 1) * step - 1;
        let votes = ballot(probe(rank) < high && is_before(probe(rank))) >> (lane_id() - rank);
        let before = (votes.trailing_ones() as usize).min(lanes);
        (low, high) = (low + before * step, high.min(probe(before)));
    }
    low
}

/// Combines `keep` with what the lane across `bit` gives. If `ORDERED`, the lower lane's goes first.
#[inline(always)]
pub(crate) fn exchange<T: Copy, const ORDERED: bool>(
    keep: T,
    give: T,
    bit: usize,
    op: &impl Fn(T, T) -> T,
) -> T {
    let got = by_words(
        give,
        #[inline(always)]
        |word| arch::shuffle_xor(word, bit as u32),
    );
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
    each!(5, |step| {
        let bit = 1 << step;
        if bit >= ROWS {
            rows[0] = exchange::<T, true>(rows[0], rows[0], bit, op);
        }
        each!(ROWS, |row| {
            if 2 * row + 1 < ROWS / bit {
                let (even, odd) = (rows[2 * row], rows[2 * row + 1]);
                let (keep, give) = if lane_id() & bit == 0 { (even, odd) } else { (odd, even) };
                rows[row] = exchange::<T, true>(keep, give, bit, op);
            }
        });
    });
    // The low bits of the lane number now say which row's total it holds.
    reduce::<T, true>(rows[0], ROWS, op)
}

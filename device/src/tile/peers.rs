//! Folds the values of the lanes that have the same slot of a table, which are *peers*.

use crate::tuning::LANES;
use crate::unroll::{each, inlined};
use crate::{arch, warp};
use core::mem::MaybeUninit;

/// Says whether this lane is the first of its peers. If so, it also gets the fold of their values, in order.
///
/// A slot's number is below 256, unless `is_long`, when it has `HIGH_BITS` more bits.
///
/// # Safety
/// The whole warp calls this, and the lanes in `live` have values. No other lane is a peer.
#[inline(always)]
pub(crate) unsafe fn fold_peers<T: Copy, const HIGH_BITS: usize>(
    live: u32,
    (slot, is_long): (u32, bool),
    mut total: MaybeUninit<T>,
    merge: &impl Fn(T, T) -> T,
) -> (bool, MaybeUninit<T>) {
    let lane = warp::lane();
    // SAFETY: only peers are joined, and those have values.
    let join = inlined!(|a: MaybeUninit<T>, b: MaybeUninit<T>| unsafe {
        MaybeUninit::new(merge(a.assume_init(), b.assume_init()))
    });
    if warp::ballot(slot == warp::shuffle(slot, 0)) & live == u32::MAX {
        // Sorted items give such rows, which would take the most steps below.
        return (lane == 0, warp::reduce::<_, true>(total, LANES, &join));
    }
    let mut peers = arch::match_byte(slot, live);
    if is_long {
        each!(HIGH_BITS, |bit| {
            let is_set = slot & 256 << bit != 0;
            peers &= warp::ballot(is_set) ^ if is_set { 0 } else { u32::MAX };
        });
    }
    // Each lane's total covers the peers from it to the first in `later`, and that span doubles at each step.
    let mut later = if live >> lane & 1 != 0 { peers & u32::MAX << 1 << lane } else { 0 };
    while size_of::<T>() > 0 && warp::ballot(later != 0) != 0 {
        arch::keep_rolled();
        let next = later.trailing_zeros();
        let (theirs, after) = (warp::shuffle(total, next), warp::shuffle(later, next));
        if later != 0 {
            (total, later) = (join(total, theirs), after);
        }
    }
    (peers & !(u32::MAX << 1 << lane) == 1 << lane, total)
}

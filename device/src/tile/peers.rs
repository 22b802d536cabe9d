//! Folds the values of the lanes that have the same slot of a table, which are *peers*.

use crate::tuning::LANES;
use crate::unroll::inlined;
use crate::{arch, warp};
use core::mem::MaybeUninit;

/// Gives a bit for each of this lane's peers. The last of them also gets the fold of their values, in order.
///
/// # Safety
/// The whole warp calls this. The lanes in `live` have values, and slots below `slots`, which is at most 4,096. No other lane is a peer.
#[inline(always)]
pub(crate) unsafe fn fold_peers<T: Copy>(
    live: u32,
    (slot, slots): (u32, u32),
    mut total: MaybeUninit<T>,
    merge: &impl Fn(T, T) -> T,
) -> (u32, MaybeUninit<T>) {
    // SAFETY: only peers are joined, and those have values.
    let join = inlined!(|a: MaybeUninit<T>, b: MaybeUninit<T>| unsafe {
        MaybeUninit::new(merge(a.assume_init(), b.assume_init()))
    });
    if warp::ballot(slot == warp::shuffle(slot, 0)) & live == u32::MAX {
        // Sorted items give such rows, which would take the most steps below.
        return (live, warp::scan(total, true, join));
    }
    let mut peers = arch::match_byte(slot, live);
    if slots > 1 << 8 {
        peers = arch::match_pair::<8>(slot, peers);
        if slots > 1 << 10 {
            peers = arch::match_pair::<10>(slot, peers);
        }
    }
    let own = 1 << warp::lane();
    let peers = if live & own != 0 { peers } else { 0 };
    // Each lane's total covers the peers from the last in `earlier` to it, and that span doubles at each step.
    let mut earlier = peers & (own - 1);
    while size_of::<T>() > 0 && warp::ballot(earlier != 0) != 0 {
        arch::keep_rolled();
        let last = (LANES as u32 - 1).wrapping_sub(earlier.leading_zeros());
        let (theirs, before) = (warp::shuffle(total, last), warp::shuffle(earlier, last));
        if earlier != 0 {
            (total, earlier) = (join(theirs, total), before);
        }
    }
    (peers, total)
}

/// Whether this lane is the last of its peers.
#[inline(always)]
pub(crate) fn is_last(peers: u32) -> bool {
    arch::shift_right(peers, warp::lane()) == 1
}

//! A block's splitters in shared memory, and its counts of the candidates between them.
//!
//! Each thread has one bucket. A bucket has the candidates up to its splitter, and the last has all the others.

use super::{BUCKETS, Candidate};
use crate::key::{Ordinal, SortKey};
use crate::tile::Stage;
use crate::tuning::{LANES, THREADS, WARPS};
use crate::unroll::each;
use crate::{arch, shared, thread, warp};
use core::marker::PhantomData;

/// The buckets for keys of the type `K`. The plan reserves shared memory up to their `END`.
pub(super) struct Buckets<K>(PhantomData<K>);

impl<K: SortKey> Buckets<K> {
    const COUNTS: usize = BUCKETS as usize + THREADS * size_of::<Candidate<K>>();
    pub(super) const END: usize = Self::COUNTS + 4 * THREADS;

    #[inline(always)]
    fn splitters() -> Stage<false> {
        Stage(shared::address(BUCKETS))
    }

    #[inline(always)]
    unsafe fn splitter(place: u32) -> Candidate<K> {
        // SAFETY: the caller gives a place that was written before a sync.
        unsafe { Self::splitters().read::<_, 1>(place)[0] }
    }

    #[inline(always)]
    fn count_at(bucket: u32) -> u32 {
        shared::address(Self::COUNTS as u32) + 4 * bucket
    }

    /// The place of this thread's candidate among the block's. Of equal ones, that of the earlier thread comes first. Each
    /// warp sorts its own where the splitters go, and each thread then searches those of every warp.
    ///
    /// # Safety
    /// The block calls this together, and has a barrier before it next writes a splitter.
    #[inline(always)]
    pub(super) unsafe fn place_in_block(own: Candidate<K>) -> u32 {
        let (thread, lanes) = (thread::thread_here(), LANES as u32);
        let (first, mut in_warp) = (thread / lanes * lanes, 0);
        // SAFETY: each thread has a place, and syncs part the writes from the reads.
        unsafe {
            Self::splitters().write(thread, [own]);
            warp::sync();
            for other in first..first + lanes {
                in_warp += u32::from((Self::splitter(other), other).is_below((own, thread)));
            }
            warp::sync();
            Self::splitters().write(first + in_warp, [own]);
            thread::sync_threads();
            let (mut before, mut left) = ([0; WARPS], arch::opaque(lanes));
            while left > 0 {
                arch::keep_rolled();
                let step = left.div_ceil(2);
                each!(WARPS, |warp| {
                    let place = warp as u32 * lanes + before[warp] + step - 1;
                    let is_before = (Self::splitter(place), place).is_below((own, first + in_warp));
                    before[warp] += step * u32::from(is_before);
                });
                left -= step;
            }
            let mut place = 0;
            each!(WARPS, |warp| place += before[warp]);
            place
        }
    }

    /// Puts this thread's splitter at its place in their order, and starts to count.
    ///
    /// # Safety
    /// The block calls this together, with a different place in each thread.
    #[inline(always)]
    pub(super) unsafe fn start(place: u32, splitter: Candidate<K>) {
        // SAFETY: each thread has a splitter and a count.
        unsafe {
            Self::splitters().write(place, [splitter]);
            shared::store(Self::count_at(place), 0u32);
        }
        thread::sync_threads();
    }

    /// Counts those of some candidates that exist.
    ///
    /// # Safety
    /// The block has started to count.
    #[inline(always)]
    pub(super) unsafe fn count<const N: usize>(candidates: [(Candidate<K>, bool); N]) {
        let (mut buckets, mut step) = ([0; N], arch::opaque(THREADS as u32 / 2));
        // SAFETY: the steps add up to less than the number of buckets.
        unsafe {
            while step > 0 {
                arch::keep_rolled();
                each!(N, |k| {
                    let is_before = Self::splitter(buckets[k] + step - 1).is_below(candidates[k].0);
                    buckets[k] += step * u32::from(is_before);
                });
                step /= 2;
            }
            each!(N, |k| if candidates[k].1 {
                arch::increment_shared(Self::count_at(buckets[k]));
            });
        }
    }

    /// Adds this thread's bucket's count to that of the whole grid.
    ///
    /// # Safety
    /// The block calls this together, once it has started to count, and `total` is alive.
    #[inline(always)]
    pub(super) unsafe fn finish(total: *mut u64) {
        thread::sync_threads();
        // SAFETY: the barrier follows all of the block's counting.
        unsafe {
            let count: u32 = shared::load(Self::count_at(thread::thread_here()));
            if count > 0 {
                arch::add_u64(total, count.into());
            }
        }
    }
}

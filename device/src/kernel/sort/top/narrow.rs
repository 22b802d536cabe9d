//! Narrows the candidates down to a few around the last that is wanted, and writes those before them in any order.
//!
//! Random candidates split the others into buckets. One phase counts each bucket. The next writes the buckets that are wanted
//! whole, and keeps the one that is wanted in part. If there was a sample, it is the first level's splitters, and the sweep has
//! counted those buckets.

use super::{Buckets, Candidate, Left, MOST_COUNTED, TopK, sampling};
use crate::iter::{OutputOf, RawInput, RawOutput, RawUpdate};
use crate::key::{Ordinal, SortKey};
use crate::op::RawOp;
use crate::tile::Phases;
use crate::tuning::THREADS;
use crate::unroll::{array, each};
use crate::{arch, block, shared, thread};

/// Each level leaves about one candidate in 128, so these are enough for any input. Counting ranks whatever is left.
const LEVELS: usize = 6;
pub(super) const BYTES: usize = LEVELS * size_of::<Level>();
/// The candidates that a thread takes at a time.
const AT_ONCE: usize = 4;
const BATCH: usize = AT_ONCE * THREADS;
/// Shared memory has up to three words for the whole block here, and then a total for each warp.
const COMMON: u32 = 32;
const TOTALS: u32 = 64;

/// What one level counts. A block that comes late needs the counts of every level.
#[repr(C)]
struct Level {
    buckets: [u64; THREADS],
    /// The candidates that have been written, and those that have been kept.
    moved: [u64; 2],
}

/// A [`Level`] in the workspace.
#[derive(Clone, Copy)]
pub(super) struct LevelAt(*mut Level);

impl LevelAt {
    /// The count of this thread's bucket.
    #[inline(always)]
    pub(super) fn bucket(self) -> *mut u64 {
        self.0.cast::<u64>().wrapping_add(thread::thread_here() as usize)
    }
}

impl<T: Copy, K: SortKey, I, O, F, const SORTED: bool> TopK<I, O, F, SORTED>
where
    I: RawInput<Item = T>,
    O: OutputOf<T>,
    F: RawOp<(T,), Out = K>,
{
    /// This thread's candidates of the batch from `first`. The last stands in for those past the end.
    #[inline(always)]
    unsafe fn batch(&self, left: Left, first: usize) -> [(Candidate<K>, bool); AT_ONCE] {
        let list = self.entries(self.list(left.list)).current();
        array!(|k| {
            let place = first + k * THREADS + thread::thread_here() as usize;
            // SAFETY: an earlier phase has written so many candidates.
            (unsafe { list.get(place.min(left.len - 1)) }, place < left.len)
        })
    }

    #[inline(always)]
    pub(super) fn level(&self, number: usize) -> LevelAt {
        let first = self.workspace.wrapping_add(Self::zeroed() - BYTES);
        LevelAt(first.cast::<Level>().wrapping_add(number))
    }

    /// Draws a level's splitters, and counts one of `tasks` shares of the candidates.
    #[inline(always)]
    unsafe fn count(&self, number: usize, left: Left, [task, tasks]: [usize; 2]) {
        let drawn = sampling::random_index(number as u32, thread::thread_here() as usize, left.len);
        // SAFETY: the block calls this together, and the workspace has an entry and a count for each thread.
        unsafe {
            let own = self.entries(self.list(left.list)).current().get(drawn);
            let place = Buckets::<K>::place_in_block(own);
            thread::sync_threads();
            Buckets::<K>::start(place, own);
            if task == 0 {
                self.entries(0).put(place as usize, own);
            }
            let mut first = task * BATCH;
            while first < left.len {
                arch::keep_rolled();
                Buckets::<K>::count(self.batch(left, first));
                first += tasks * BATCH;
            }
            Buckets::<K>::finish(self.level(number).bucket());
        }
    }

    /// The bucket of the last candidate that is wanted, the number of candidates before it, and the number in it.
    #[inline(always)]
    unsafe fn last_bucket(level: LevelAt, wanted: u64) -> [usize; 3] {
        let thread = thread::thread_here() as usize;
        // SAFETY: the counts are final, and their sum is at least `wanted`, so one thread writes before the barrier.
        unsafe {
            let count = arch::load_atomic(level.bucket());
            let before = block::sum_before(count, shared::address(TOTALS));
            if before < wanted && wanted <= before + count {
                shared::store(shared::address(COMMON), [thread, before as usize, count as usize]);
            }
            thread::sync_threads();
            let found = shared::load(shared::address(COMMON));
            thread::sync_threads();
            found
        }
    }

    /// Of one of `tasks` shares of the candidates, writes those before a bucket, and puts those in it in the other list.
    #[inline(always)]
    unsafe fn split(&self, level: LevelAt, left: Left, bucket: usize, [task, tasks]: [usize; 2]) {
        let (thread, splitters) = (thread::thread_here(), self.entries(0).current());
        // SAFETY: the atomics give each candidate a place of its own, below the counts of the phase before.
        unsafe {
            let (low, high) = (splitters.get(bucket.max(1) - 1), splitters.get(bucket));
            let mut first = task * BATCH;
            while first < left.len {
                arch::keep_rolled();
                // The lower half of a word counts those that are written, and the upper half those that are kept.
                let (batch, mut own) = (self.batch(left, first), 0);
                let kinds: [u32; AT_ONCE] = array!(|k| match batch[k] {
                    (_, false) => 0,
                    (candidate, _) if bucket > 0 && !low.is_below(candidate) => 1,
                    (candidate, _) =>
                        u32::from(bucket == THREADS - 1 || !high.is_below(candidate)) << 16,
                });
                each!(AT_ONCE, |k| own += kinds[k]);
                let mut before = block::sum_before(own, shared::address(TOTALS));
                if thread == THREADS as u32 - 1 {
                    let starts: [u64; 2] = array!(|half| {
                        let count = (before + own) >> (16 * half) & 0xffff;
                        arch::fetch_add(
                            (&raw mut (*level.0).moved).cast::<u64>().add(half),
                            count.into(),
                        )
                    });
                    shared::store(shared::address(COMMON), starts);
                }
                thread::sync_threads();
                let [written, kept]: [usize; 2] = shared::load(shared::address(COMMON));
                let fetched: [_; AT_ONCE] = array!(|k| {
                    self.input.fetch(if kinds[k] == 1 { batch[k].0.1 as usize } else { 0 })
                });
                each!(AT_ONCE, |k| {
                    if kinds[k] == 1 {
                        let slot = left.done + written + (before & 0xffff) as usize;
                        self.output.put(slot, self.input.finish(fetched[k]));
                    } else if kinds[k] > 0 {
                        let other = self.entries(self.list(1 - left.list));
                        other.put(kept + (before >> 16) as usize, batch[k].0);
                    }
                    before += kinds[k];
                });
                first += tasks * BATCH;
            }
        }
    }

    /// Runs levels, as the grid's next phases, until few candidates are left. The first may have been counted.
    #[inline(always)]
    pub(super) unsafe fn narrow(
        &self,
        phases: &mut Phases,
        mut left: Left,
        is_counted: bool,
    ) -> Left {
        let mut number = 0;
        // A level that has been counted takes one phase, and so pays for fewer candidates.
        while number < LEVELS && left.len > MOST_COUNTED >> u32::from(is_counted && number == 0) {
            arch::keep_rolled();
            let level = self.level(number);
            let tasks = left.len.div_ceil(BATCH).min(thread::grid_dim_x());
            // SAFETY: the workspace has these levels, which start as zeros, and a wait follows each phase.
            unsafe {
                if number > 0 || !is_counted {
                    phases.phase(
                        tasks as u32,
                        #[inline(always)]
                        |task| self.count(number, left, [task as usize, tasks]),
                    );
                    phases.wait();
                }
                let [bucket, before, len] = Self::last_bucket(level, left.wanted as u64);
                phases.phase(
                    tasks as u32,
                    #[inline(always)]
                    |task| self.split(level, left, bucket, [task as usize, tasks]),
                );
                phases.wait();
                let (wanted, done) = (left.wanted - before, left.done + before);
                left = Left { list: 1 - left.list, len, wanted, done };
            }
            number += 1;
        }
        left
    }
}

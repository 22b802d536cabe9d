//! Sorts the segments of a short input by counting the items that come before each.
//!
//! A block has an item for each thread, and sorts those among themselves. The other items of its first and last segments then
//! each search for their place among them. No block waits for another, and so the output cannot be the input.

use crate::failure::Fault;
use crate::iter::{Index, OutputOf, RawInput, partition_points};
use crate::kernel::heads::{FEW_OFFSETS, Heads, Offsets};
use crate::key::{Ordinal, SortKey};
use crate::op::RawOp;
use crate::tile::{Grid, Kernel, Stage};
use crate::tuning::{THREADS, WARPS};
use crate::unroll::{array, each, inlined};
use crate::{arch, block, shared, thread};
use core::hint::select_unpredictable as select;
use core::ops::Range;

/// The work grows as the square of a segment's length. One of so many items takes about as long as its merge sort.
const FEW_ITEMS: usize = 100_000;
/// So many items take about as long as their merge sort, if their segments are short on average.
const MOST_ITEMS: usize = 250_000;
const SHORT_SEGMENT: usize = 4096;
/// The items that a thread searches for at a time.
const AT_ONCE: usize = 4;
/// Shared memory has a total for each warp, the block's first and last segments, a count for each thread, and the keys.
const SEGMENTS: u32 = 4 * WARPS as u32;
const COUNTS: u32 = SEGMENTS + 16;
const KEYS: u32 = COUNTS + 4 * THREADS as u32;

/// The kernel.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct RankSort<I, O, S, F> {
    /// The most items that there can be, which the kernel [`suits`](Self::suits).
    pub len: usize,
    /// The items.
    pub input: I,
    /// The output, which has a slot for each item.
    pub output: O,
    /// The segments, of which there are few.
    pub offsets: Offsets<S>,
    /// Whether the greatest key comes first.
    pub is_descending: bool,
    /// Takes each item's key.
    pub key: F,
}
describe!(kernel::sort::RankSort<I, O, S, F> as "<$0, $1, $2, $3>");

#[inline(always)]
fn keys() -> Stage<false> {
    Stage(shared::address(KEYS))
}

#[inline(always)]
fn count_at(place: u32) -> u32 {
    shared::address(COUNTS) + 4 * place
}

#[inline(always)]
fn comes_first<K: Ordinal, const EARLIER: bool>(theirs: K, own: K) -> bool {
    if EARLIER { !own.is_below(theirs) } else { theirs.is_below(own) }
}

/// How many of the keys at these places come before `own`.
#[inline(always)]
unsafe fn count_before<K: Ordinal, const EARLIER: bool>(own: K, mut places: Range<u32>) -> u32 {
    const GROUP: usize = 8;
    let mut count = 0;
    // SAFETY: the caller gives places that have keys.
    let mut add = inlined!(|place: u32| unsafe {
        count += u32::from(comes_first::<_, EARLIER>(keys().read::<K, 1>(place)[0], own))
    });
    while places.start + GROUP as u32 <= places.end {
        arch::keep_rolled();
        each!(GROUP, |k| add(places.start + k as u32));
        places.start += GROUP as u32;
    }
    each!(GROUP, |k| {
        if places.start + (k as u32) < places.end {
            add(places.start + k as u32);
        }
    });
    count
}

impl<T: Copy, K: SortKey, I, O, S, F> RankSort<I, O, S, F>
where
    I: RawInput<Item = T>,
    O: OutputOf<T>,
    S: RawInput<Item: Index>,
    F: RawOp<(T,), Out = K>,
{
    /// Whether the kernel suits so many items and offsets.
    pub fn suits(len: usize, offsets: usize) -> bool {
        offsets <= FEW_OFFSETS && len <= (offsets * SHORT_SEGMENT).clamp(FEW_ITEMS, MOST_ITEMS)
    }

    #[inline(always)]
    unsafe fn ordinal(&self, item: T) -> K::Ordinal {
        // SAFETY: the job keeps the buffers that the op has captured alive and unwritten.
        unsafe { self.key.apply((item,)) }.ordinal(self.is_descending)
    }

    /// Counts each of these items of other blocks at the first of the sorted `places` that it comes before. Of equal keys,
    /// those of `EARLIER` items come first.
    #[inline(always)]
    unsafe fn count_others<const EARLIER: bool>(&self, others: Range<u32>, places: Range<u32>) {
        let mut first = others.start + thread::thread_idx_x() as u32;
        while first < others.end {
            arch::keep_rolled();
            let index = |k: usize| first + (k * THREADS) as u32;
            // SAFETY: each index is in a segment, and each place has a key and a count.
            unsafe {
                let fetched = array!(|k| self.input.fetch(index(k).min(others.end - 1) as usize));
                let items: [T; AT_ONCE] = self.input.finish_all(fetched);
                let theirs: [_; AT_ONCE] = array!(|k| self.ordinal(items[k]));
                // Each answer is one of so many `choices` from the place that has been found.
                let (mut found, mut choices) =
                    ([places.start; AT_ONCE], places.end - places.start + 1);
                while choices > 1 {
                    arch::keep_rolled();
                    // Exact halves would put the lanes' probes in the same banks.
                    let step = choices / 2 - choices / 16;
                    each!(AT_ONCE, |k| {
                        let probe = found[k] + step;
                        let [key] = keys().read::<K::Ordinal, 1>(probe - 1);
                        found[k] =
                            select(comes_first::<_, EARLIER>(theirs[k], key), found[k], probe);
                    });
                    choices -= step;
                }
                each!(AT_ONCE, |k| {
                    if index(k) < others.end && found[k] < places.end {
                        arch::increment_shared(count_at(found[k]));
                    }
                });
            }
            first += (AT_ONCE * THREADS) as u32;
        }
    }
}

impl<T: Copy, K: SortKey, I, O, S, F> Kernel for RankSort<I, O, S, F>
where
    I: RawInput<Item = T>,
    O: OutputOf<T>,
    S: RawInput<Item: Index>,
    F: RawOp<(T,), Out = K>,
{
    crate::tile::uses_table!(I, O, S);
    const SHARED_BYTES: usize = KEYS as usize + THREADS * size_of::<K::Ordinal>();

    fn plan(&mut self, _: &mut Grid<'_>) -> usize {
        self.len.div_ceil(THREADS).max(1)
    }

    #[inline(always)]
    unsafe fn run(&self) {
        arch::expect_blocks::<3>();
        let thread = thread::thread_idx_x() as u32;
        // SAFETY: `all_fit` has checked the offsets. Keys are in a total order, so each item of a segment has a slot of its own
        // in that segment. Barriers lie between the writes to shared memory and its reads.
        unsafe {
            let (len, parts) = (self.input.len_within(self.len), self.offsets.parts());
            if !self.offsets.all_fit(parts, len, len) {
                return Fault::Offsets.unless(false);
            }
            let offset = |part: usize| self.offsets.get(part) as u32;
            let first = offset(0) + (thread::block_idx_x() * THREADS) as u32;
            let own = first..offset(parts - 1).min(first + THREADS as u32);
            if own.is_empty() {
                return;
            }
            let index = (first + thread).min(own.end - 1);
            let (fetched, is_live) = (self.input.fetch(index as usize), index == first + thread);
            let [part] = partition_points(&self.offsets.offsets, parts, |_, offset| {
                offset.to_index() <= index as usize
            });
            let segment = [offset(part - 1), offset(part)];
            let places = segment[0].max(first) - first..segment[1].min(own.end) - first;
            let item = self.input.finish(fetched);
            let key = self.ordinal(item);
            keys().write(thread, [key]);
            shared::store(count_at(thread), 0u32);
            if thread == 0 || thread == THREADS as u32 - 1 {
                shared::store(shared::address(SEGMENTS) + 8 * u32::from(thread > 0), segment);
            }
            thread::sync_threads();

            let rank = count_before::<_, true>(key, places.start..thread)
                + count_before::<_, false>(key, thread + 1..places.end);
            thread::sync_threads();
            if is_live {
                keys().write(places.start + rank, [key]);
            }
            thread::sync_threads();

            let [head, tail]: [[u32; 2]; 2] = shared::load(shared::address(SEGMENTS));
            self.count_others::<true>(head[0]..first, 0..head[1].min(own.end) - first);
            self.count_others::<false>(
                own.end..tail[1],
                tail[0].max(first) - first..own.end - first,
            );
            thread::sync_threads();
            let count: u32 = shared::load(count_at(thread));
            let through = block::sum_before(count, shared::address(0)) + count;
            shared::store(count_at(thread), through);
            thread::sync_threads();
            if is_live {
                let until = |place: u32| shared::load::<u32>(count_at(place));
                let others =
                    until(places.start + rank) - places.start.checked_sub(1).map_or(0, until);
                self.output.put((segment[0] + rank + others) as usize, item);
            }
        }
    }
}

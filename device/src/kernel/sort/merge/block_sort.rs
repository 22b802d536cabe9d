//! A tile's items in shared memory, and how a block sorts and merges them there.
//!
//! Whatever the comparison answers, the items are only ever rearranged. Each thread merges its share, and
//! checks that it stops where the next one started. If any does not, the merge is left undone.

use super::heads::Heads;
use super::{ITEMS, MEETINGS};
use crate::op::CompareOp;
use crate::tile::{Stage, has};
use crate::tuning::{LANES, THREADS};
use crate::unroll::{array, each};
use crate::{arch, shared, thread, warp};
use core::hint::select_unpredictable as select;
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ops::Range;

/// The steps of a merge between two checks for the end of a short share.
pub(super) const CHECK: usize = 4;

/// Each thread has `I` neighbouring items. The block calls each method together, and each is safe to call for
/// places that hold items.
pub(super) struct BlockMergeSort<'a, T, F, const I: usize> {
    less: &'a F,
    item: PhantomData<T>,
}

impl<'a, T: Copy, F: CompareOp<T>, const I: usize> BlockMergeSort<'a, T, F, I> {
    const STEP: u32 = size_of::<T>() as u32;

    #[inline(always)]
    pub(super) unsafe fn new(less: &'a F) -> Self {
        if warp::lane() == 0 {
            // SAFETY: each warp has a word, and a barrier comes before any merge.
            unsafe { shared::store(shared::address(MEETINGS) + thread::thread_here() / 8, 0u32) };
        }
        Self { less, item: PhantomData }
    }

    #[inline(always)]
    fn address(place: u32) -> u32 {
        shared::address(ITEMS) + place * Self::STEP
    }

    #[inline(always)]
    unsafe fn read(address: u32) -> T {
        // SAFETY: the caller gives the address of an item that the block has put in shared memory.
        unsafe { Stage::<false>(address).read::<_, 1>(0)[0] }
    }

    #[inline(always)]
    unsafe fn is_less(&self, a: T, b: T) -> bool {
        // SAFETY: the op's memory is alive.
        unsafe { self.less.apply((a, b)) }
    }

    /// Does so many sweeps of odd-even transposition over this thread's items, and if `is_across`, from one
    /// thread of the warp to the next. No item moves past a head.
    #[inline(always)]
    unsafe fn transpose(&self, first: u32, heads: u32, sweeps: u32, is_across: bool) {
        let (own, lane) = (Self::address(first + thread::thread_here() * I as u32), warp::lane());
        // SAFETY: each place after the last item is a head, and so is never compared.
        unsafe {
            let mut items: [MaybeUninit<T>; I] =
                array!(|k| Stage::<false>(own).read::<_, 1>(k as u32)[0]);
            for _ in 0..sweeps {
                arch::keep_rolled();
                // The pairs that end at an odd place come first, and then the others.
                each!(I, |pair| if pair + 1 < I {
                    let k = if pair < I / 2 { 2 * pair + 1 } else { 2 * (pair - I / 2) + 2 };
                    let (a, b) = (items[k - 1], items[k]);
                    let swaps = !has(heads, k) && self.is_less(b.assume_init(), a.assume_init());
                    (items[k - 1], items[k]) = (select(swaps, b, a), select(swaps, a, b));
                });
                if is_across {
                    let (before, after) =
                        (warp::previous(items[I - 1]), warp::shuffle(items[0], lane + 1));
                    let swaps = warp::ballot(
                        lane > 0
                            && !has(heads, 0)
                            && self.is_less(items[0].assume_init(), before.assume_init()),
                    ) >> lane;
                    items[0] = select(has(swaps, 0), before, items[0]);
                    items[I - 1] = select(has(swaps, 1), after, items[I - 1]);
                }
            }
            each!(I, |k| Stage::<false>(own).write(k as u32, [items[k]]));
        }
    }

    /// Whether the thread before this one stops where this one starts, and the next starts where this one
    /// stops, as far as this thread is the one to tell. Each is `None` if there is no such thread.
    #[inline(always)]
    unsafe fn fits(start: Option<u32>, stop: Option<u32>) -> bool {
        let (lane, before) = (warp::lane(), warp::previous(stop.unwrap_or(0)));
        let fits = lane == 0 || start.is_none_or(|start| start == before);
        let Some(own) = (if lane == 0 { start } else { stop.filter(|_| lane == LANES as u32 - 1) })
        else {
            return fits;
        };
        // Two warps meet at a word. The second to come compares, and clears it. No address is 0.
        let word = shared::address(MEETINGS) + 4 * ((thread::thread_here() + 1) / LANES as u32);
        // SAFETY: there is a word for each warp.
        unsafe {
            let theirs = arch::claim_shared(word, own);
            if theirs != 0 {
                shared::store(word, 0u32);
            }
            fits & (theirs == 0 || theirs == own)
        }
    }

    /// How many of the first `done` items of a merge are from its first run. Runs are an address and a length.
    #[inline(always)]
    unsafe fn split(&self, [(a, a_len), (b, b_len)]: [(u32, u32); 2], done: u32) -> u32 {
        let (mut low, mut high) = (done.saturating_sub(b_len), done.min(a_len));
        while low < high {
            arch::keep_rolled();
            let probe = (low + high) / 2;
            // SAFETY: both places are inside their runs.
            if unsafe {
                self.is_less(
                    Self::read(b + (done - 1 - probe) * Self::STEP),
                    Self::read(a + probe * Self::STEP),
                )
            } {
                high = probe
            } else {
                low = probe + 1
            }
        }
        low
    }

    /// The next `count` items of a merge of two ranges of addresses, and where the first then starts. That is
    /// exact only if `count` is a thread's whole share. Unless `NEAR_END`, either range alone has that many
    /// items.
    #[inline(always)]
    unsafe fn take<const NEAR_END: bool>(
        &self,
        [a, b]: [Range<u32>; 2],
        count: u32,
    ) -> ([MaybeUninit<T>; I], u32) {
        // Registers that are set on only some paths would be held from the kernel's start.
        let mut taken = [MaybeUninit::zeroed(); I];
        // SAFETY: no run goes more than `CHECK` places past its end.
        unsafe {
            let (mut at, mut heads) =
                ([a.start, b.start], [Self::read(a.start), Self::read(b.start)]);
            each!(I, |k| if !NEAR_END || ((k / CHECK * CHECK) as u32) < count {
                let is_less = self.is_less(heads[1], heads[0]);
                let takes_b =
                    if NEAR_END { (at[1] < b.end) & ((at[0] >= a.end) | is_less) } else { is_less };
                taken[k] = MaybeUninit::new(shared::take_head(takes_b, &mut at, &mut heads));
            });
            (taken, at[0])
        }
    }

    /// Merges two sorted ranges of places to the places from `to`, unless they are in order already. The threads
    /// from number `leader` share the work, and give the same arguments. Returns whether it did. A barrier must follow.
    #[inline(always)]
    pub(super) unsafe fn merge(&self, [a, b]: [Range<u32>; 2], to: u32, leader: u32) -> bool {
        let (done, whole) = (
            thread::thread_here().wrapping_sub(leader).wrapping_mul(I as u32),
            I as u32 * Self::STEP,
        );
        let (a_len, b_len) = (a.end.saturating_sub(a.start), b.end.saturating_sub(b.start));
        let ([a, a_end, b, b_end], len) = (
            [
                Self::address(a.start),
                Self::address(a.end),
                Self::address(b.start),
                Self::address(b.end),
            ],
            a_len + b_len,
        );
        // SAFETY: each range holds items, and so do a few places after it.
        unsafe {
            let is_mixed = a_len > 0
                && b_len > 0
                && self.is_less(Self::read(b), Self::read(a_end - Self::STEP));
            let is_needed = is_mixed && done < len;
            let (count, done) = if is_needed { ((len - done).min(I as u32), done) } else { (0, 0) };
            let from_a = self.split([(a, a_len), (b, b_len)], done);
            let (i, j) = (a + from_a * Self::STEP, b + (done - from_a) * Self::STEP);
            let is_near_end =
                warp::ballot(is_needed && (a_end - i < whole || b_end - j < whole)) != 0;
            let (taken, stop) = match is_needed {
                false => ([MaybeUninit::zeroed(); I], 0),
                true if is_near_end => self.take::<true>([i..a_end, j..b_end], count),
                true => self.take::<false>([i..a_end, j..b_end], count),
            };
            let fits = Self::fits(
                (done > 0).then_some(i),
                (is_needed && done + count < len).then_some(stop),
            );
            let is_undone = arch::any_in_block(!fits);
            let (count, to) =
                (if is_undone { 0 } else { count }, Stage::<false>(Self::address(to + done)));
            if warp::ballot(count < I as u32) == 0 {
                each!(I, |k| to.write(k as u32, [taken[k]]));
            } else if count > 0 {
                each!(I, |k| {
                    if (k as u32) < count {
                        to.write(k as u32, [taken[k]])
                    }
                });
            }
            is_mixed && !is_undone
        }
    }

    /// Sorts each segment of the `count` places from `first`. It ends with a barrier.
    #[inline(always)]
    pub(super) unsafe fn sort(&self, heads: impl Heads, first: u32, count: u32) {
        let (thread, per_thread) = (thread::thread_here(), I as u32);
        let live = count.saturating_sub(thread * per_thread).min(per_thread);
        let own = heads.own() | crate::tile::low_bits(per_thread) & u32::MAX << live;
        let longest = heads.longest().filter(|_| I > 1);
        // SAFETY: the whole block calls `sort`, and each range is inside the items in shared memory.
        unsafe {
            // A sweep is two steps. A segment takes one for each item, and one for each thread that it reaches.
            let steps =
                longest.map_or(per_thread, |longest| longest + longest.div_ceil(per_thread) + 1);
            if I == 1 {
            } else if longest.is_none() && warp::ballot(own >> 1 != 0) == 0 {
                self.transpose(first, 0, per_thread.div_ceil(2), false);
            } else {
                self.transpose(first, own, steps.div_ceil(2), longest.is_some());
            }
            // Of each two groups of threads, only the segment that is in both is not yet sorted. If all are
            // short, there is one round, whose groups are the half warps on either side of each warp's start.
            let (mut span, shift) =
                if longest.is_some() { (LANES as u32 / 2, LANES as u32 / 2) } else { (1, 0) };
            while span * per_thread < count {
                arch::keep_rolled();
                thread::sync_threads();
                let second = (((thread + shift) & !(span - 1) | span) - shift) % THREADS as u32;
                let (Range { start, end }, middle) = (heads.around(second), second * per_thread);
                let end = end.min(middle + span * per_thread).min(count);
                let start = start.max(middle.saturating_sub(span * per_thread));
                self.merge(
                    [first + start..first + middle, first + middle..first + end],
                    first + start,
                    start / per_thread,
                );
                span = if longest.is_some() { THREADS as u32 } else { 2 * span };
            }
        }
        thread::sync_threads();
    }
}

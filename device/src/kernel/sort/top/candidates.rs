//! Adds the items up to a bound to the candidates.
//!
//! Each warp gathers some in shared memory first, since atomics on one address take a nanosecond each.

use super::{Buckets, COUNT_BITS, Candidate, TopK};
use crate::iter::OutputOf;
use crate::iter::{RawInput, RawOutput};
use crate::key::{Ordinal, SortKey};
use crate::op::RawOp;
use crate::tile::{Stage, Visitor, mask_of, most};
use crate::tuning::{LANES, WARPS};
use crate::unroll::{array, each, inlined};
use crate::{arch, shared, thread, warp};
use core::hint::select_unpredictable as select;

/// In shared memory, how many candidates each warp has found since it last wrote any.
const FOUND: u32 = 64;

/// The shared memory that the buckets and the warps' candidates aim to stay within.
const BYTES: usize = 38 << 10;

/// The candidates that a warp can hold.
pub(super) const fn capacity<K: SortKey>() -> usize {
    most(BYTES.saturating_sub(Buckets::<K>::END) / WARPS / size_of::<Candidate<K>>(), 2)
}

pub(super) struct CandidateBuffer<'a, I, O, F, C, const SORTED: bool> {
    kernel: &'a TopK<I, O, F, SORTED>,
    /// The bound on candidates. Without one, the buffer keeps every item.
    bound: Option<C>,
    start: usize,
}

impl<
    'a,
    T: Copy,
    K: SortKey,
    I: RawInput<Item = T>,
    O: OutputOf<T>,
    F: RawOp<(T,), Out = K>,
    const SORTED: bool,
> CandidateBuffer<'a, I, O, F, Candidate<K>, SORTED>
{
    /// This warp's count and its candidates.
    #[inline(always)]
    fn memory() -> (u32, Stage<false>) {
        let (warp, bytes) =
            (thread::thread_here() / LANES as u32, capacity::<K>() * size_of::<Candidate<K>>());
        let held = shared::address(Buckets::<K>::END as u32) + warp * bytes as u32;
        (shared::address(FOUND) + 4 * warp, Stage(held))
    }

    #[inline(always)]
    unsafe fn clear() {
        warp::sync();
        if warp::lane() == 0 {
            // SAFETY: each warp has a word.
            unsafe { shared::store(Self::memory().0, 0u32) };
        }
        warp::sync();
    }

    /// The warp calls this together.
    #[inline(always)]
    pub(super) unsafe fn new(
        kernel: &'a TopK<I, O, F, SORTED>,
        bound: Option<Candidate<K>>,
    ) -> Self {
        // SAFETY: the whole warp makes its buffer, in shared memory that the plan has reserved for it.
        unsafe { Self::clear() };
        Self { kernel, bound, start: 0 }
    }

    /// The first of so many new places in the list.
    #[inline(always)]
    unsafe fn reserve(&self, count: u32) -> usize {
        // SAFETY: the workspace is alive.
        unsafe {
            (arch::fetch_add(&raw mut (*self.kernel.control()).count, count.into())
                % (1 << COUNT_BITS)) as usize
        }
    }

    #[inline(always)]
    unsafe fn put(&self, place: usize, candidate: Candidate<K>) {
        if place < self.kernel.capacity {
            // SAFETY: the place is inside the list, and was reserved.
            unsafe { self.kernel.candidates().put(place, candidate) }
        }
        if !SORTED && self.bound.is_some() {
            // SAFETY: the block counts in such a sweep.
            unsafe { Buckets::<K>::count([(candidate, true)]) }
        }
    }

    /// Has the warp write its candidates, if it has at least so many.
    #[inline(always)]
    pub(super) unsafe fn flush(&self, least: u32) {
        let ((found, held), lane) = (Self::memory(), warp::lane());
        warp::sync();
        // SAFETY: the warp has written that many.
        unsafe {
            let count = shared::load::<u32>(found).min(capacity::<K>() as u32);
            if warp::ballot(count >= least) != 0 {
                let first = warp::shuffle(if lane == 0 { self.reserve(count) } else { 0 }, 0);
                let mut place = lane;
                while place < count {
                    arch::keep_rolled();
                    self.put(first + place as usize, held.read::<_, 1>(place)[0]);
                    place += LANES as u32;
                }
                Self::clear();
            }
        }
    }
}

impl<
    T: Copy,
    K: SortKey,
    I: RawInput<Item = T>,
    O: OutputOf<T>,
    F: RawOp<(T,), Out = K>,
    const SORTED: bool,
> Visitor<T> for CandidateBuffer<'_, I, O, F, Candidate<K>, SORTED>
{
    #[inline(always)]
    fn start_tile(&mut self, start: usize) {
        self.start = start;
    }

    #[inline(always)]
    unsafe fn visit<const N: usize>(&mut self, offset: u32, items: [T; N]) {
        // SAFETY: the job keeps the key op's buffers alive, and each place in the buffer is taken once.
        unsafe {
            let (keys, mut is_near): ([_; N], _) =
                (array!(|k| self.kernel.ordinal(items[k])), false);
            each!(N, |k| is_near |= self.bound.is_none_or(|bound| !bound.0.is_below(keys[k])));
            if !is_near {
                return;
            }
            let first = self.start as u64 + u64::from(offset);
            let mut kept = mask_of::<N>(inlined!(|k| {
                self.bound.is_none_or(|bound| !bound.is_below((keys[k], first + k as u64)))
            }));
            // Those that the warp has no space for go straight to the list.
            let ((found, held), capacity) = (Self::memory(), capacity::<K>() as u32);
            let mut place = arch::fetch_add_shared(found, kept.count_ones());
            let spilled = (place + kept.count_ones()).saturating_sub(place.max(capacity));
            let mut listed = match spilled {
                0 => 0,
                // `ptxas` makes one atomic of a warp's if they add a constant. Most do in a sorted input.
                _ if spilled == N as u32 => self.reserve(N as u32),
                _ => self.reserve(spilled),
            };
            while kept != 0 {
                arch::keep_rolled();
                let (own, mut key) = (kept.trailing_zeros(), keys[0]);
                each!(N, |k| key = select(own == k as u32, keys[k], key));
                let candidate = (key, first + u64::from(own));
                if place < capacity {
                    held.write(place, [candidate]);
                } else {
                    self.put(listed, candidate);
                    listed += 1;
                }
                (kept, place) = (kept & (kept - 1), place + 1);
            }
        }
    }

    #[inline(always)]
    unsafe fn end_tile(&mut self, _: usize) -> bool {
        // SAFETY: the block calls this together.
        unsafe { self.flush(capacity::<K>() as u32 / 2) };
        true
    }
}

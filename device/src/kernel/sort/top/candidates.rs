//! Adds the items up to a bound to the candidates.
//!
//! Each warp gathers some in shared memory first, since atomics on one address take a nanosecond each.

use super::{COUNT_BITS, Candidate, FIRSTS, TopK};
use crate::iter::OutputOf;
use crate::iter::{RawInput, RawOutput};
use crate::key::{Ordinal, SortKey};
use crate::op::RawOp;
use crate::tile::{Stage, Visitor};
use crate::tuning::LANES;
use crate::unroll::{array, each};
use crate::{arch, shared, thread, warp};

/// In shared memory, how many candidates each warp has found since it last wrote any.
const FOUND: u32 = 64;

/// The candidates that a warp can hold.
pub(super) const fn capacity<K: SortKey>() -> usize {
    crate::tile::most(4096 / size_of::<Candidate<K>>(), LANES)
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
        (shared::address(FOUND) + 4 * warp, Stage(shared::address(FIRSTS) + warp * bytes as u32))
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
            each!(N, |k| {
                let candidate = (keys[k], self.start as u64 + u64::from(offset) + k as u64);
                if self.bound.is_none_or(|bound| !bound.is_below(candidate)) {
                    let (found, held) = Self::memory();
                    match arch::fetch_increment_shared(found) {
                        place if place < capacity::<K>() as u32 => held.write(place, [candidate]),
                        _ => self.put(self.reserve(1), candidate),
                    }
                }
            });
        }
    }

    #[inline(always)]
    unsafe fn end_tile(&mut self, _: usize) -> bool {
        // SAFETY: the block calls this together.
        unsafe { self.flush(capacity::<K>() as u32 / 2) };
        true
    }
}

//! Batcher's bitonic network, over places in shared memory.
//!
//! It makes more comparisons than a merge sort, but each is an instruction or a few, with no search and no branch. Each
//! thread has `N` neighbouring places in registers, and meets other threads by shuffles, or through shared memory if they
//! are in other warps.

use crate::group::read;
use crate::key::Ordinal;
use crate::memory::VECTOR;
use crate::tuning::{LANES, THREADS};
use crate::unroll::{array, each, inlined};
use crate::{arch, shared, thread, warp};
use core::hint::select_unpredictable as select;
use core::marker::PhantomData;

/// The places that a thread has, for values of this size.
pub(super) const fn per_thread(bytes: usize) -> usize {
    match bytes {
        ..=8 => 16,
        9..=16 => 8,
        17..=32 => 4,
        _ => 1,
    }
}

/// An array of `THREADS * N` places. The whole block calls each method together but `read` and `write`.
#[derive(Clone, Copy)]
pub(super) struct Network<T, const N: usize> {
    start: u32,
    value: PhantomData<T>,
}

/// The size of a network's array. A vector's space after each thread's places keeps neighbouring threads in different banks.
pub(super) const fn bytes<T>() -> usize {
    let own = per_thread(size_of::<T>()) * size_of::<T>();
    THREADS * if own.is_multiple_of(2 * VECTOR) { own + VECTOR } else { own }
}

/// The power of two of places that so many values need, from 1 to 2^31.
#[inline(always)]
pub(super) fn places_for(count: u32) -> u32 {
    1 << ((2 * count - 1) | 1).ilog2()
}

#[inline(always)]
fn least<T: Ordinal>(a: T, b: T) -> T {
    select(b.is_below(a), b, a)
}

impl<T: Ordinal, const N: usize> Network<T, N> {
    const PITCH: u32 = (bytes::<T>() / THREADS) as u32;
    /// The places that are stored without a gap.
    const DENSE: u32 = per_thread(size_of::<T>()) as u32;

    /// The array at this offset in shared memory, a multiple of 16.
    #[inline(always)]
    pub(super) fn new(offset: u32) -> Self {
        Self { start: shared::address(offset), value: PhantomData }
    }

    #[inline(always)]
    fn address(self, place: u32) -> u32 {
        let size = size_of::<T>() as u32;
        self.start + place * size + place / Self::DENSE * (Self::PITCH - Self::DENSE * size)
    }

    /// The value at a place that was written before the last barrier.
    #[inline(always)]
    pub(super) unsafe fn read(self, place: u32) -> T {
        // SAFETY: the caller gives such a place.
        unsafe { read::<T, 1>(self.address(place))[0] }
    }

    /// Writes to a place that no other thread uses between the barriers.
    #[inline(always)]
    pub(super) unsafe fn write(self, place: u32, value: T) {
        // SAFETY: the caller gives such a place.
        unsafe { shared::store(self.address(place), value) }
    }

    #[inline(always)]
    unsafe fn read_all(self, thread: u32) -> [T; N] {
        // SAFETY: the caller gives a thread whose places were written before the last barrier.
        unsafe { read(self.address(thread * N as u32)) }
    }

    #[inline(always)]
    unsafe fn write_own(self, values: [T; N]) {
        // SAFETY: the caller lets no other thread use these places between the barriers.
        unsafe { shared::store(self.address(thread::thread_here() * N as u32), values) }
    }

    /// Orders each two of a thread's places that differ in these bits.
    #[inline(always)]
    fn order(values: &mut [T; N], bits: usize) {
        each!(N, |k| {
            if k < k ^ bits && k ^ bits < N {
                let (a, b) = (values[k], values[k ^ bits]);
                let swaps = b.is_below(a);
                (values[k], values[k ^ bits]) = (select(swaps, b, a), select(swaps, a, b));
            }
        });
    }

    /// Sorts each `size` of a thread's places, which are bitonic.
    #[inline(always)]
    fn merge_own(values: &mut [T; N], size: usize) {
        each!(4, |step| {
            if size >> step > 1 {
                Self::order(values, size >> (step + 1));
            }
        });
    }

    /// Keeps the lesser of each of this thread's values and the other's, or the greater if the other thread comes first.
    /// `theirs` takes the number of one of the other's places, and this thread's value there. Two go at a time, as a thread
    /// has no registers for all.
    #[inline(always)]
    fn keep<const MIRRORS: bool>(
        values: &mut [T; N],
        theirs: impl Fn(usize, T) -> T,
        is_first: bool,
    ) {
        let keep = inlined!(|own: T, other: T| select(other.is_below(own) == is_first, other, own));
        each!(N, |k| {
            let last = N - 1 - k;
            if k == last {
                values[k] = keep(values[k], theirs(k, values[k]));
            } else if k < last {
                let (a, b) = (theirs(k, values[k]), theirs(last, values[last]));
                let (a, b) = if MIRRORS { (b, a) } else { (a, b) };
                (values[k], values[last]) = (keep(values[k], a), keep(values[last], b));
            }
        })
    }

    /// Orders this thread's places with those of the lane that differs in these bits, in reverse if `MIRRORS`.
    #[inline(always)]
    fn meet_in_warp<const MIRRORS: bool>(values: &mut [T; N], bits: u32) {
        let (lane, shuffle) = (warp::lane(), inlined!(|word| arch::shuffle_xor(word, bits)));
        arch::leave_if_a_lane_failed();
        let theirs = inlined!(|_, own| warp::by_any_words(own, shuffle));
        Self::keep::<MIRRORS>(values, theirs, lane < lane ^ bits);
    }

    /// The same with a thread of another warp. A warp that is not live only keeps the barriers.
    #[inline(always)]
    unsafe fn meet<const MIRRORS: bool>(self, values: &mut [T; N], bits: u32, is_live: bool) {
        let thread = thread::thread_here();
        // SAFETY: runs are aligned, so the other thread is live if this one is. Barriers lie on both sides of the writes.
        unsafe {
            thread::sync_threads();
            if is_live {
                self.write_own(*values);
            }
            thread::sync_threads();
            if is_live {
                let theirs = self.read_all(thread ^ bits);
                Self::keep::<MIRRORS>(values, inlined!(|k, _| theirs[k]), thread < thread ^ bits);
            }
        }
    }

    /// Sorts the places of each `threads` threads, which are bitonic.
    #[inline(always)]
    unsafe fn merge(self, values: &mut [T; N], mut threads: u32, is_live: bool) {
        while threads > LANES as u32 {
            arch::keep_rolled();
            threads /= 2;
            // SAFETY: the whole block takes the same steps.
            unsafe { self.meet::<false>(values, threads, is_live) };
        }
        if is_live {
            while threads > 1 {
                arch::keep_rolled();
                threads /= 2;
                Self::meet_in_warp::<false>(values, threads);
            }
            Self::merge_own(values, N);
        }
    }

    /// Takes `count` places in aligned runs of `size`, and leaves the least `kept` of each run in order, run after run.
    /// Both are powers of two, and `kept` is at least `N` unless it is `size`. There is a barrier at each end.
    ///
    /// Once runs of `kept` are sorted, each two make one of their least. Half as many threads then have work.
    ///
    /// # Safety
    /// The first `count` places have been written, and `count` is a multiple of `size`.
    #[inline(always)]
    pub(super) unsafe fn sort(self, mut count: u32, mut size: u32, kept: u32) {
        let (first, len) = (thread::thread_here() * N as u32, N as u32);
        let warp_start = first & !(LANES as u32 * len - 1);
        // SAFETY: any bits are a valid value, and those from past `count` meet only each other. A barrier lies between each
        // read of other threads' places and the next write.
        unsafe {
            thread::sync_threads();
            let mut values = self.read_all(thread::thread_here());
            if warp_start < count {
                each!(4, |level| {
                    if 2 << level <= N && 2 << level <= kept {
                        Self::order(&mut values, (2 << level) - 1);
                        Self::merge_own(&mut values, 1 << level);
                    }
                });
            }
            let mut sorted = len;
            while sorted < size {
                arch::keep_rolled();
                let threads = sorted / len;
                if sorted < kept {
                    if threads >= LANES as u32 {
                        self.meet::<true>(&mut values, 2 * threads - 1, warp_start < count);
                    } else if warp_start < count {
                        Self::meet_in_warp::<true>(&mut values, 2 * threads - 1);
                    }
                    sorted *= 2;
                } else {
                    thread::sync_threads();
                    if warp_start < count {
                        self.write_own(values);
                    }
                    thread::sync_threads();
                    (count, size) = (count / 2, size / 2);
                    if first < count {
                        let own = thread::thread_here() + (thread::thread_here() & !(threads - 1));
                        let (left, right) =
                            (self.read_all(own), self.read_all(own ^ (2 * threads - 1)));
                        values = array!(|k| least(left[k], right[N - 1 - k]));
                    }
                }
                self.merge(&mut values, threads, warp_start < count);
            }
            thread::sync_threads();
            if first < count {
                self.write_own(values);
            }
            thread::sync_threads();
        }
    }
}

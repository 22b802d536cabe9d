//! Moves ranges of items between a side and shared memory, by whole vectors where it can.
//!
//! An item's place in shared memory is its index, modulo a few vectors. The block calls each function together,
//! and each is safe to call for ranges that the side has and that fit in shared memory.

use super::ITEMS;
use crate::iter::{RawInput, RawOutput};
use crate::tile::{self, Stage, fetch};
use crate::tuning::THREADS;
use crate::unroll::{each, instance};
use crate::{arch, shared, thread};
use core::hint::select_unpredictable as select;
use core::mem::MaybeUninit;

/// The most vectors that a thread has in flight.
const MOST_AT_ONCE: usize = 8;
/// The threads that take the items outside a range's whole vectors.
const EDGE_THREADS: u32 = 64;

/// The modulus to which places are congruent to indices, in a tile with this many items per thread.
const fn modulus(per_thread: usize) -> usize {
    if per_thread < 16 { 1 << per_thread.ilog2() } else { 16 }
}

/// The places after a range that a merge can read. They get copies of its last item, so that comparisons
/// need no guard.
const fn padding(per_thread: usize) -> usize {
    if per_thread < super::block_sort::CHECK { per_thread + 1 } else { super::block_sort::CHECK }
}

/// The places that two ranges can take beyond their items.
pub(super) const fn overhead(per_thread: usize) -> usize {
    2 * (modulus(per_thread) - 1 + padding(per_thread))
}

/// Neighbouring items, in both memories.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) index: usize,
    pub(super) place: u32,
    pub(super) len: u32,
}

impl Span {
    /// At the first place that suits it, from this one.
    #[inline(always)]
    fn from<const I: usize>(place: u32, index: usize, len: u32) -> Self {
        Self { index, place: place + (index as u32).wrapping_sub(place) % modulus(I) as u32, len }
    }

    #[inline(always)]
    pub(super) fn first<const I: usize>(index: usize, len: u32) -> Self {
        Self::from::<I>(0, index, len)
    }

    #[inline(always)]
    pub(super) fn followed_by<const I: usize>(self, index: usize, len: u32) -> Self {
        Self::from::<I>(self.place + self.len + padding(I) as u32, index, len)
    }

    /// The items before its first whole vector of `N`, and the number of those vectors.
    #[inline(always)]
    fn vectors<const N: usize>(self) -> (u32, u32) {
        let lead = ((self.index as u32).wrapping_neg() % N as u32).min(self.len);
        (lead, (self.len - lead) / N as u32)
    }

    /// Which of the span's items outside its whole vectors this thread takes. The index can be past the end.
    #[inline(always)]
    fn edge<const N: usize>(self, thread: u32) -> u32 {
        let (lead, vectors) = self.vectors::<N>();
        if thread < lead { thread } else { thread + vectors * N as u32 }
    }
}

#[inline(always)]
fn stage() -> Stage<false> {
    Stage(shared::address(ITEMS))
}

/// The vectors of `width` that a thread has in flight.
const fn at_once(per_thread: usize, width: usize) -> usize {
    let vectors = per_thread.div_ceil(width);
    if vectors < MOST_AT_ONCE { vectors } else { MOST_AT_ONCE }
}

#[inline(always)]
unsafe fn load_vectors<
    In: RawInput,
    const I: usize,
    const N: usize,
    const AT_ONCE: usize,
    const WIDE: bool,
>(
    from: &In,
    [a, b]: [Span; 2],
) {
    let (thread, (a_lead, a_runs), (b_lead, b_runs)) =
        (thread::thread_here(), a.vectors::<N>(), b.vectors::<N>());
    let (vectors, before_b) = (a_runs + b_runs, b_lead.wrapping_sub(a_runs * N as u32));
    let starts =
        [a.index + a_lead as usize, (b.index + b_lead as usize).wrapping_sub(a_runs as usize * N)];
    let places = [a.place + a_lead, b.place.wrapping_add(before_b)];
    // SAFETY: the caller has checked the alignment, and its spans are inside both the buffer and the tile.
    unsafe {
        let takes_b = a.len == 0 || thread >= EDGE_THREADS && b.len > 0;
        let own = if takes_b { b } else { a };
        let edge = own.edge::<N>(thread % EDGE_THREADS);
        let is_taken =
            thread / EDGE_THREADS == u32::from(takes_b) && edge < own.len + padding(I) as u32;
        let (single, mut first) =
            (from.fetch(own.index + select(is_taken, edge.min(own.len - 1), 0) as usize), 0);
        loop {
            arch::keep_rolled();
            let (vector, mut fetched) = (
                |k: usize| first + thread + (k * THREADS) as u32,
                [MaybeUninit::zeroed(); AT_ONCE],
            );
            if vectors > 0 {
                each!(AT_ONCE, |k| {
                    let vector = vector(k).min(vectors - 1);
                    let index = select(vector < a_runs, starts[0], starts[1])
                        .wrapping_add(vector as usize * N);
                    fetched[k] = MaybeUninit::new(fetch::<In, N, WIDE>(from, index));
                });
            }
            if first == 0 {
                // The block may still be writing out the last tile.
                thread::sync_threads();
            }
            each!(AT_ONCE, |k| {
                if vector(k) < vectors {
                    let place = select(vector(k) < a_runs, places[0], places[1])
                        .wrapping_add(vector(k) * N as u32);
                    stage().write(place, from.finish_all(fetched[k].assume_init()));
                }
            });
            first += (AT_ONCE * THREADS) as u32;
            if AT_ONCE * N >= I || first >= vectors {
                break;
            }
        }
        if is_taken {
            stage().write(own.place + edge, [from.finish(single)]);
        }
    }
}

/// Brings in two spans, which are not both empty. It has a barrier before it writes, and none after.
#[inline(always)]
pub(super) unsafe fn load<In: RawInput, const I: usize>(from: &In, spans: [Span; 2]) {
    let width = const { tile::width(In::FOOTPRINT, I) };
    // SAFETY: the spans are inside both the buffer and the tile, and the condition below keeps vectors aligned.
    unsafe {
        if width > 1 && from.is_aligned(0, width) {
            let load = instance! {
                load_vectors::<In, I, N, AT_ONCE, true>;
                N = tile::width(In::FOOTPRINT, I), in [1, 2, 4, 8, 16];
                AT_ONCE = at_once(I, tile::width(In::FOOTPRINT, I)), in [1, 2, 3, 4, 5, 6, 7, 8];
            };
            load(from, spans)
        } else {
            let load = instance! {
                load_vectors::<In, I, 1, AT_ONCE, false>;
                AT_ONCE = at_once(I, 1), in [1, 3, 5, 7, 8];
            };
            load(from, spans)
        }
    }
}

#[inline(always)]
unsafe fn store_vectors<O: RawOutput, const N: usize, const WIDE: bool>(to: &O, span: Span) {
    let (thread, (lead, vectors)) = (thread::thread_here(), span.vectors::<N>());
    let (edge, mut at) = (span.edge::<N>(thread), lead + thread * N as u32);
    // SAFETY: the caller has checked the alignment, and its spans are inside both the buffer and the tile.
    unsafe {
        while at < lead + vectors * N as u32 {
            arch::keep_rolled();
            let (index, items) = (span.index + at as usize, stage().read::<_, N>(span.place + at));
            if WIDE {
                to.put_vector(index, items)
            } else {
                to.put(index, items[0])
            }
            at += (THREADS * N) as u32;
        }
        if N > 1 && edge < span.len {
            to.put(span.index + edge as usize, stage().read::<_, 1>(span.place + edge)[0]);
        }
    }
}

/// Writes out a span, whose place need not suit its index.
#[inline(always)]
pub(super) unsafe fn store<O: RawOutput, const I: usize>(to: &O, span: Span) {
    let width = const { tile::width(O::FOOTPRINT, I) };
    // SAFETY: the spans are inside both the buffer and the tile, and the condition below keeps vectors aligned.
    unsafe {
        if width > 1
            && to.is_aligned(0, width)
            && (span.index as u32 ^ span.place).is_multiple_of(width as u32)
        {
            instance!(store_vectors::<O, N, true>; N = tile::width(O::FOOTPRINT, I), in [1, 2, 4, 8, 16];)(
                to, span,
            )
        } else {
            store_vectors::<O, 1, false>(to, span)
        }
    }
}

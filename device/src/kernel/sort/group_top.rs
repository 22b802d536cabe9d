//! The first `k` items of each group in sorted order, in one read of the group.
//!
//! A block takes a bound on the `k`th key from a sample, keeps the items within that bound as candidates in shared
//! memory, and sorts those. If the candidates fill their buffer, the block sorts them early and so tightens the bound. If
//! they are too few, the sample has misled it, and it reads the group again with no bound.
//!
//! A few long groups are cut into *parts*, a block for each. A second launch then chooses among the parts' winners.

use super::merge::{BlockMergeSort, ITEMS, overhead};
use crate::cache::All;
use crate::failure::Fault;
use crate::group::read;
use crate::iter::{Footprint, Index, OutputOf, Raw, RawInput};
use crate::kernel::groups::Shape;
use crate::kernel::heads::{Heads, Offsets, Unbroken};
use crate::key::{Ordinal, SortKey};
use crate::memory::{load, store};
use crate::op::{Below, RawOp};
use crate::tile::{Grid, Kernel, first_aligned, low_bits};
use crate::tuning::{LANES, THREADS, WARPS};
use crate::unroll::{array, each, inlined, instance};
use crate::{arch, shared, thread, warp};

/// What a thread loads between two barriers, in at most 32 items.
const BATCH_BYTES: usize = 128;
/// A sample has at most this share of its group, this many items for each thread, and about this many of the winners.
const SAMPLE_SHARE: u32 = 8;
const SAMPLE_ITEMS: u32 = 64;
const SAMPLE_WINNERS: u32 = 64;

/// Where one group's items are, and its slots in an output that has as many for each group.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    /// The index of the first item.
    pub first: usize,
    /// The number of items.
    pub len: usize,
    /// From one item or slot to the next.
    pub step: usize,
    /// The index of the first slot.
    pub slot: usize,
}

/// Groups that can be found by their numbers.
pub trait Spans: Raw {
    /// The span of a group that has `slots` slots, in an input of `len` items. It is `None` after a fault, and for a
    /// group past a count on the device.
    ///
    /// # Safety
    /// The number is below the host's count of groups, and the memory behind the groups is alive.
    unsafe fn span(&self, group: usize, slots: usize, len: usize) -> Option<Span>;
}

impl Raw for Shape {
    const FOOTPRINT: Footprint = Footprint::NONE;
}
describe!(kernel::groups::Shape);

impl Spans for Shape {
    #[inline(always)]
    unsafe fn span(&self, group: usize, slots: usize, _: usize) -> Option<Span> {
        let (slab, column) =
            if self.inner > 1 { (group / self.inner, group % self.inner) } else { (group, 0) };
        let start = inlined!(|len: usize| slab * len * self.inner + column);
        Some(Span { first: start(self.len), len: self.len, step: self.inner, slot: start(slots) })
    }
}

impl<S: RawInput<Item: Index>> Spans for Offsets<S> {
    #[inline(always)]
    unsafe fn span(&self, group: usize, slots: usize, len: usize) -> Option<Span> {
        // SAFETY: both offsets are below the count that `parts` gives.
        let (first, end) = unsafe {
            (group + 1 < self.parts()).then(inlined!(|| (self.get(group), self.get(group + 1))))?
        };
        let fault = if first <= end && end <= len { Fault::Short } else { Fault::Offsets };
        let is_good = fault == Fault::Short && end - first >= slots;
        fault.unless(is_good);
        is_good.then(inlined!(|| Span { first, len: end - first, step: 1, slot: group * slots }))
    }
}

/// The kernel. The greatest keys win if `DESCENDING`. Its output gets each winner with its position in its group.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct GroupTopK<G, I, K, O, const DESCENDING: bool> {
    /// If `parts` is above 1, the positions of each part's winners.
    pub winners: *mut usize,
    /// The most groups that there can be, and the most items.
    pub counts: [usize; 2],
    /// The winners of each group. A launch allows up to [`Self::MOST`].
    pub k: usize,
    /// The most parts in a group. Each part has under 2^31 items.
    pub parts: u32,
    /// Whether this launch chooses among the parts' winners.
    pub is_second: bool,
    /// The first index from which the input's vectors are aligned. The launch sets it.
    pub first_aligned: Option<u32>,
    /// The groups.
    pub groups: G,
    /// The items.
    pub input: I,
    /// Takes the key from an item.
    pub key: K,
    /// The output.
    pub output: O,
}
describe!(kernel::sort::GroupTopK<G, I, K, O; const DESCENDING: bool> as "<$0, $1, $2, $3, { $4 != 0 }>");

/// The items among which one block chooses.
#[derive(Clone, Copy)]
struct Contest {
    span: Span,
    /// The position of the first item, unless the items are listed.
    start: usize,
    /// The items' positions, or null if they are neighbours.
    list: *const usize,
    len: u32,
}

impl Contest {
    #[inline(always)]
    unsafe fn position(&self, item: u32) -> usize {
        if self.list.is_null() {
            self.start + item as usize
        } else {
            // SAFETY: the caller gives an item below `len`, and the first launch has listed that many.

            unsafe { load::<_, All, false>(self.list.add(item as usize)) }
        }
    }

    #[inline(always)]
    unsafe fn index(&self, item: u32) -> usize {
        // SAFETY: the caller gives an item below `len`.
        self.span.first + unsafe { self.position(item) } * self.span.step
    }
}

/// An item's key and its number in a contest. Candidates that are less win, and no two are equal.
type Candidate<K, T> = (<<K as RawOp<(T,)>>::Out as SortKey>::Ordinal, u32);

impl<
    T: Copy,
    G: Spans,
    I: RawInput<Item = T>,
    K: RawOp<(T,), Out: SortKey>,
    O: OutputOf<(usize, T)>,
    const DESCENDING: bool,
> GroupTopK<G, I, K, O, DESCENDING>
{
    const BYTES: usize = size_of::<Candidate<K, T>>();
    const PER_THREAD: usize = match Self::BYTES {
        ..=16 => 11,
        17..=32 => 5,
        _ => 1,
    };
    const CAPACITY: usize = THREADS * Self::PER_THREAD;
    /// The largest `k` that leaves a block enough space for new candidates.
    pub const MOST: usize = Self::CAPACITY / 2;
    const VECTOR: usize = if size_of::<I::Fetched>() <= 16 { I::FOOTPRINT.width() } else { 1 };
    const VECTORS: usize = {
        let mut vectors = 1;
        while vectors < 8
            && 2 * vectors * Self::VECTOR <= 32
            && 2 * vectors * Self::VECTOR * size_of::<I::Fetched>() <= BATCH_BYTES
        {
            vectors *= 2;
        }
        vectors
    };

    #[inline(always)]
    unsafe fn key_of(&self, fetched: I::Fetched) -> K::Out {
        // SAFETY: the caller keeps the memory behind the input and the op alive.
        unsafe { self.key.apply((self.input.finish(fetched),)) }
    }

    /// The ordinal of a fetched item's key.
    ///
    /// # Safety
    /// The memory behind the input and the op is alive.
    #[inline(always)]
    pub unsafe fn ordinal(&self, fetched: I::Fetched) -> <K::Out as SortKey>::Ordinal {
        // SAFETY: the caller keeps the memory alive.
        unsafe { self.key_of(fetched).ordinal(DESCENDING) }
    }

    #[inline(always)]
    fn place(number: u32) -> u32 {
        shared::address(ITEMS) + number * Self::BYTES as u32
    }

    /// Puts the best item of each `1 << shared_bits` threads' sample in the buffer. A thread has `each` items, and a
    /// warp's items are neighbours.
    #[inline(always)]
    unsafe fn sample(&self, contest: &Contest, each: u32, shared_bits: u32) {
        const AT_ONCE: usize = 4;
        let (stride, warp) =
            (contest.len / (each * WARPS as u32).max(1), thread::thread_here() / LANES as u32);
        let item =
            inlined!(|k: u32| (k.min(each - 1) * WARPS as u32 + warp) * stride + warp::lane());
        let (mut best, mut done) = (None::<Candidate<K, T>>, 0);
        // SAFETY: the contest has at least `each` items for each thread, and the buffer has a place for each thread.
        unsafe {
            while done < each {
                arch::keep_rolled();
                let fetched: [_; AT_ONCE] =
                    array!(|k| self.input.fetch(contest.index(item(done + k as u32))));
                each!(AT_ONCE, |k| {
                    let candidate = (self.ordinal(fetched[k]), item(done + k as u32));
                    best = best.filter(|best| !candidate.is_below(*best)).or(Some(candidate));
                });
                done += AT_ONCE as u32;
            }
            let better = &inlined!(|a: Candidate<K, T>, b: Candidate<K, T>| if b.is_below(a) {
                b
            } else {
                a
            });
            let best = warp::reduce::<_, false>(best.unwrap_unchecked(), 1 << shared_bits, better);
            if thread::thread_here() & ((1 << shared_bits) - 1) == 0 {
                shared::store(Self::place(thread::thread_here() >> shared_bits), best);
            }
        }
    }

    /// A bit for each of this thread's items, from `first`, that exists and whose key is not beyond `bound`. The items are
    /// `U` vectors of `V`, a block's width apart. `first` wraps around if it is before the contest's start.
    #[inline(always)]
    unsafe fn screen<const V: usize, const U: usize>(
        &self,
        contest: &Contest,
        first: u32,
        are_aligned: bool,
        bound: Option<K::Out>,
    ) -> u32 {
        let item = inlined!(|u: usize, v: usize| first.wrapping_add((u * THREADS * V + v) as u32));
        let are_whole = first < contest.len && item(U - 1, V - 1) < contest.len;
        let mut mask = low_bits((U * V) as u32);
        if !are_whole {
            each!(U, |u| each!(V, |v| mask &=
                !(u32::from(item(u, v) >= contest.len) << (u * V + v))));
        }
        let Some(bound) = bound else { return mask };
        // SAFETY: whole vectors exist and are aligned, and single items are clamped to the last.
        unsafe {
            let is_beyond = inlined!(|fetched| {
                let key = self.key_of(fetched);
                if DESCENDING { key.precedes(bound) } else { bound.precedes(key) }
            });
            if are_whole && are_aligned {
                let index = contest.span.first + contest.start + first as usize;
                let fetched: [[_; V]; U] =
                    array!(|u| self.input.fetch_vector(index + u * THREADS * V));
                each!(U, |u| each!(V, |v| mask &=
                    !(u32::from(is_beyond(fetched[u][v])) << (u * V + v))));
                return mask;
            }
            let mut v = 0;
            while v < V {
                arch::keep_rolled();
                let fetched: [_; U] =
                    array!(|u| self.input.fetch(contest.index(item(u, v).min(contest.len - 1))));
                each!(U, |u| mask &= !(u32::from(is_beyond(fetched[u])) << (u * V + v)));
                v += 1;
            }
        }
        mask
    }

    /// Sorts up to a candidate for each thread, by counting those below each. For so few, a merge sort mostly waits.
    #[inline(always)]
    unsafe fn sort_few(count: u32) {
        const AT_ONCE: usize = 4;
        let (thread, mut rank) = (thread::thread_here(), 0);
        // SAFETY: the buffer has `count` candidates, no two of which are equal. A barrier lies before the writes.
        unsafe {
            let own = (thread < count)
                .then(inlined!(|| read::<Candidate<K, T>, 1>(Self::place(thread))[0]));
            if let Some(own) = own {
                for first in (0..count - count % AT_ONCE as u32).step_by(AT_ONCE) {
                    let others = read::<Candidate<K, T>, AT_ONCE>(Self::place(first));
                    each!(AT_ONCE, |k| rank += u32::from(others[k].is_below(own)));
                }
                for other in count - count % AT_ONCE as u32..count {
                    arch::keep_rolled();
                    rank +=
                        u32::from(read::<Candidate<K, T>, 1>(Self::place(other))[0].is_below(own));
                }
            }
            thread::sync_threads();
            if let Some(own) = own {
                shared::store(Self::place(rank), own);
            }
            thread::sync_threads();
        }
    }

    /// Leaves the contest's winners at the start of the buffer, in order.
    #[inline(always)]
    unsafe fn choose<const N: usize, const V: usize, const U: usize>(&self, contest: &Contest) {
        let (k, counter, capacity) = (self.k as u32, shared::address(0), Self::CAPACITY as u32);
        let aligned =
            self.first_aligned.filter(|_| contest.list.is_null() && contest.span.step == 1);
        let lead = aligned.map_or(0, |index| {
            ((contest.span.first + contest.start) as u32).wrapping_sub(index) % V as u32
        });
        let each = (contest.len / SAMPLE_SHARE.max(k / SAMPLE_WINNERS) / THREADS as u32)
            .clamp(1, SAMPLE_ITEMS);
        // The bound's rank is three standard deviations above the number of winners that a sample has on average.
        let mean = (k * each * THREADS as u32).div_ceil(contest.len.max(1));
        let rank = mean + 3 * (mean as f32).sqrt() as u32 + 3;
        let mut is_sample = contest.len >= 2 * THREADS as u32 && rank <= THREADS as u32 / 2;
        // The fewer bests there are beside that rank, the quicker they are sorted, and the looser is the bound.
        let shared_bits = ((THREADS as u32 / (3 * rank).max(1)) | 1).ilog2().min(3);
        let (mut bound, mut kept) = (None::<(Candidate<K, T>, K::Out)>, 0);
        let (mut next, mut first, mut pending) = (0, 0u32, 0u32);
        // SAFETY: the whole block takes the same branches. A pending item exists, and it is stored only within the
        // buffer. A barrier lies between each read of the counter or the bound and the next write.
        unsafe {
            let sorter = BlockMergeSort::<Candidate<K, T>, Below, N>::new(&Below);
            loop {
                arch::keep_rolled();
                thread::sync_threads();
                if thread::thread_here() == 0 {
                    shared::store(counter, kept);
                }
                if is_sample {
                    self.sample(contest, each, shared_bits);
                }
                thread::sync_threads();
                let mut is_full;
                loop {
                    arch::keep_rolled();
                    while pending != 0 {
                        arch::keep_rolled();
                        let bit = pending.trailing_zeros();
                        let item = first
                            .wrapping_add(bit / V as u32 * (THREADS * V) as u32 + bit % V as u32);
                        let candidate = (self.ordinal(self.input.fetch(contest.index(item))), item);
                        if bound.is_none_or(|bound| !bound.0.is_below(candidate)) {
                            let place = arch::fetch_increment_shared(counter);
                            if place >= capacity {
                                break;
                            }
                            shared::store(Self::place(place), candidate);
                        }
                        pending &= pending - 1;
                    }
                    is_full = arch::any_in_block(pending != 0);
                    if is_sample || is_full || next >= contest.len + lead {
                        break;
                    }
                    first = (next + thread::thread_here() * V as u32).wrapping_sub(lead);
                    pending = self.screen::<V, U>(
                        contest,
                        first,
                        aligned.is_some(),
                        bound.map(|bound| bound.1),
                    );
                    next += (THREADS * U * V) as u32;
                }
                // This barrier ends the block if one of its threads has panicked.
                thread::sync_threads();
                let count = if is_sample {
                    THREADS as u32 >> shared_bits
                } else {
                    shared::load::<u32>(counter).min(capacity)
                };
                if count <= THREADS as u32 {
                    Self::sort_few(count)
                } else {
                    sorter.sort(Unbroken, 0, count)
                }
                if is_sample || is_full {
                    // Keys are quicker to compare than to make into ordinals, so the bound keeps its key too.
                    let [last] = read::<Candidate<K, T>, 1>(Self::place(
                        if is_sample { rank } else { k } - 1,
                    ));
                    bound = Some((last, self.key_of(self.input.fetch(contest.index(last.1)))));
                    (kept, is_sample) = (if is_sample { 0 } else { k }, false);
                } else if count < k {
                    (bound, kept, next) = (None, 0, 0);
                } else {
                    return;
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn run_with<const N: usize, const V: usize, const U: usize>(&self) {
        let (block, blocks) =
            (thread::block_idx_x() as u32, if self.is_second { 1 } else { self.parts.max(1) });
        let (group, part, k) =
            ((block / blocks) as usize, (block % blocks) as usize, self.k.max(1));
        // SAFETY: the grid has blocks only for the host's groups, and a span has at least `k` items, as each part does.
        unsafe {
            let Some(span) = self.groups.span(group, k, self.input.len_within(self.counts[1]))
            else {
                return;
            };
            let parts =
                if self.parts > 1 { (span.len / k).clamp(1, self.parts as usize) } else { 1 };
            if part >= parts || self.is_second && parts == 1 {
                return;
            }
            let (share, winners) = (
                span.len / parts.max(1),
                self.winners.wrapping_add((group * self.parts as usize + part) * k),
            );
            let contest = if self.is_second {
                Contest { span, start: 0, list: winners, len: (parts * k) as u32 }
            } else {
                let len = if part + 1 == parts { span.len - part * share } else { share };
                Contest { span, start: part * share, list: core::ptr::null(), len: len as u32 }
            };
            self.choose::<N, V, U>(&contest);
            let mut rank = thread::thread_idx_x();
            while rank < k {
                arch::keep_rolled();
                let position =
                    contest.position(read::<Candidate<K, T>, 1>(Self::place(rank as u32))[0].1);
                if parts > 1 && !self.is_second {
                    store::<_, false>(winners.add(rank), position);
                } else {
                    self.output.put(
                        span.slot + rank * span.step,
                        (position, self.input.get(span.first + position * span.step)),
                    );
                }
                rank += THREADS;
            }
        }
    }
}

impl<
    T: Copy,
    G: Spans,
    I: RawInput<Item = T>,
    K: RawOp<(T,), Out: SortKey>,
    O: OutputOf<(usize, T)>,
    const DESCENDING: bool,
> Kernel for GroupTopK<G, I, K, O, DESCENDING>
{
    crate::tile::uses_table!(G, I, O);
    const SHARED_BYTES: usize =
        ITEMS as usize + (Self::CAPACITY + overhead(Self::PER_THREAD)) * Self::BYTES;

    fn plan(&mut self, _: &mut Grid<'_>) -> usize {
        let found = first_aligned(Self::VECTOR, |index| self.input.is_aligned(index, Self::VECTOR));
        self.first_aligned = found.map(|index| index as u32);
        self.counts[0].saturating_mul(if self.is_second { 1 } else { self.parts as usize })
    }

    #[inline(always)]
    unsafe fn run(&self) {
        let run = instance! {
            Self::run_with::<N, V, U>;
            N = Self::PER_THREAD, in [1, 5, 11];
            V = Self::VECTOR, in [1, 2, 4, 8, 16];
            U = Self::VECTORS, in [1, 2, 4, 8];
        };
        // SAFETY: the launch follows the plan, and the host has checked the iterators for its groups.
        unsafe { run(self) }
    }
}

/// Writes the first `k` of each group's sorted items, which were stored with their positions.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct FirstOfEach<G, I, O> {
    /// The most groups that there can be, and the most items.
    pub counts: [usize; 2],
    /// The slots for each group, at least 1.
    pub k: usize,
    /// The groups.
    pub groups: G,
    /// The sorted items, each before its position.
    pub sorted: I,
    /// The output.
    pub output: O,
}
describe!(kernel::sort::FirstOfEach<G, I, O> as "<$0, $1, $2>");

impl<T: Copy, G: Spans, I: RawInput<Item = (T, u32)>, O: OutputOf<(usize, T)>>
    FirstOfEach<G, I, O>
{
    /// Writes one of the `k` results of one group.
    ///
    /// # Safety
    /// The number is below `k` times the count of groups, and the host has checked the iterators for those.
    #[inline(always)]
    pub unsafe fn write(&self, number: usize) {
        let (group, rank) = (number / self.k.max(1), number % self.k.max(1));
        // SAFETY: a span has at least `k` items, and as many slots.
        unsafe {
            if let Some(span) = self.groups.span(group, self.k, self.counts[1]) {
                let (item, position) = self.sorted.get(span.first + rank * span.step);
                self.output.put(span.slot + rank * span.step, (position as usize, item));
            }
        }
    }
}

impl<T: Copy, G: Spans, I: RawInput<Item = (T, u32)>, O: OutputOf<(usize, T)>> Kernel
    for FirstOfEach<G, I, O>
{
    crate::tile::uses_table!(G, I, O);

    fn plan(&mut self, _: &mut Grid<'_>) -> usize {
        (self.counts[0] * self.k).div_ceil(THREADS)
    }

    #[inline(always)]
    unsafe fn run(&self) {
        let number = thread::block_idx_x() * THREADS + thread::thread_idx_x();
        if number < self.counts[0] * self.k {
            // SAFETY: the number has just been checked, and the host has checked the iterators.
            unsafe { self.write(number) }
        }
    }
}

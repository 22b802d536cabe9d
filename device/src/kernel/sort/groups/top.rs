//! The first `k` items of each group in sorted order, in one read of the group.
//!
//! A block takes a bound on the `k`th key from a sample, keeps the items within that bound as candidates in shared
//! memory, and sorts those. If the candidates fill their buffer, the block sorts them early and so tightens the bound. If
//! they are too few, the sample has misled it, and it reads the group again with no bound.
//!
//! A few long groups are cut into *parts*, a block for each. A second launch then chooses among the parts' winners.

use super::OrdinalOf;
use super::network::{self, Network};
use super::spans::{Span, Spans};
use crate::cache::All;
use crate::iter::{OutputOf, RawInput};
use crate::key::{Ordinal, Placed, SortKey};
use crate::memory::{VECTOR, load, store};
use crate::op::RawOp;
use crate::tile::{Grid, Kernel, first_aligned, has, low_bits};
use crate::tuning::{LANES, THREADS, WARPS};
use crate::unroll::{array, each, inlined, instance};
use crate::{arch, shared, thread, warp};
use core::marker::PhantomData;

/// What a thread loads at once, in at most 32 items.
const BATCH_BYTES: usize = 128;
/// A sample has at most this share of its group, this many items for each thread, and about this many of the winners.
const SAMPLE_SHARE: u32 = 8;
const SAMPLE_ITEMS: u32 = 64;
const SAMPLE_WINNERS: u32 = 64;

/// How many items a block can number. Candidates with shorter numbers are quicker to sort.
pub trait Reach: Copy {
    /// A candidate: an ordinal, before its item's number. Those that are less win.
    type Candidate<O: Ordinal>: Placed<O>;
}

macro_rules! reaches {
    ($($(#[$doc:meta])* $name:ident: $candidate:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name;
        describe!(kernel::sort::$name);

        impl Reach for $name {
            type Candidate<O: Ordinal> = O::$candidate;
        }
    )*};
}
reaches! {
    /// At least 2^16.
    Shorter: Short;
    /// Any part.
    Longer: Long;
}

/// The kernel. The greatest keys win if `DESCENDING`. Its output gets each winner with its position in its group.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct GroupTopK<G, I, K, O, R, const DESCENDING: bool> {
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
    /// It must reach the length of each part, and all the parts' winners.
    pub reach: PhantomData<R>,
}
describe!(kernel::sort::GroupTopK<G, I, K, O, R; const DESCENDING: bool> as "<$0, $1, $2, $3, $4, { $5 != 0 }>");

impl<G, I, K, O, R, const DESCENDING: bool> GroupTopK<G, I, K, O, R, DESCENDING> {
    /// The same job, for a kernel with another reach.
    pub fn with_reach<Q>(self) -> GroupTopK<G, I, K, O, Q, DESCENDING> {
        let Self {
            winners,
            counts,
            k,
            parts,
            is_second,
            first_aligned,
            groups,
            input,
            key,
            output,
            ..
        } = self;
        GroupTopK {
            winners,
            counts,
            k,
            parts,
            is_second,
            first_aligned,
            groups,
            input,
            key,
            output,
            reach: PhantomData,
        }
    }
}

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

type Candidate<R, K, T> = <R as Reach>::Candidate<OrdinalOf<K, T>>;

/// Shared memory has the number of candidates, and then the network.
const NETWORK: u32 = VECTOR as u32;

impl<
    T: Copy,
    G: Spans,
    I: RawInput<Item = T>,
    K: RawOp<(T,), Out: SortKey>,
    O: OutputOf<(usize, T)>,
    R: Reach,
    const DESCENDING: bool,
> GroupTopK<G, I, K, O, R, DESCENDING>
{
    const PER_THREAD: usize = network::per_thread(size_of::<Candidate<R, K, T>>());
    /// After the network, shared memory has the key of the bound.
    const BOUND: u32 = NETWORK + network::bytes::<Candidate<R, K, T>>() as u32;
    /// The most items that a block can choose among.
    pub const REACH: usize = <Candidate<R, K, T>>::MOST as usize + 1;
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

    /// Whether a key is sure to lose to another.
    #[inline(always)]
    fn loses(key: K::Out, other: K::Out) -> bool {
        if DESCENDING { key.surely_precedes(other) } else { other.surely_precedes(key) }
    }

    /// About the best key of this thread's sample, which is `each` vectors of `V` from the item `first`. A warp's vectors
    /// are neighbours.
    #[inline(always)]
    unsafe fn sample<const V: usize>(&self, contest: &Contest, first: u32, each: u32) -> K::Out {
        let (at_once, warp) =
            (if Self::VECTORS >= 4 { 4 } else { 1 }, thread::thread_here() / LANES as u32);
        let stride = (contest.len - first) / V as u32 / (each * WARPS as u32).max(1);
        // SAFETY: the contest has `each` vectors for each thread from `first`, which are aligned if they have several items.
        unsafe {
            let fetch = inlined!(|k: u32| -> [I::Fetched; V] {
                let vector = (k.min(each - 1) * WARPS as u32 + warp) * stride + warp::lane();
                if V == 1 {
                    array!(|_| self.input.fetch(contest.index(vector)))
                } else {
                    self.input.fetch_vector(
                        contest.span.first + contest.start + (first + vector * V as u32) as usize,
                    )
                }
            });
            let (mut best, mut done) = (None, 0);
            while done < each {
                arch::keep_rolled();
                let vectors: [_; 4] =
                    array!(|k| (k < at_once).then(inlined!(|| fetch(done + k as u32))));
                each!(4, |k| {
                    if let Some(vector) = vectors[k] {
                        each!(V, |v| {
                            let key = self.key_of(vector[v]);
                            best = Some(
                                best.filter(inlined!(|&best: &_| !Self::loses(best, key)))
                                    .unwrap_or(key),
                            );
                        });
                    }
                });
                done += at_once as u32;
            }
            best.unwrap_unchecked()
        }
    }

    /// A key that a little over `k` items are likely to be within, unless the contest is too small for a sample.
    ///
    /// Each thread finds the best of some items, and the block sorts those. Few sort more quickly, so if the bound has a
    /// low rank among them, neighbouring threads first keep the best of theirs.
    #[inline(always)]
    unsafe fn guess<const V: usize>(&self, contest: &Contest, lead: Option<u32>) -> Option<K::Out> {
        let (k, threads, thread) = (self.k as u32, THREADS as u32, thread::thread_here());
        let each =
            (contest.len / SAMPLE_SHARE.max(k / SAMPLE_WINNERS) / threads).clamp(1, SAMPLE_ITEMS);
        let first =
            lead.filter(|_| V > 1 && each >= V as u32).map(|lead| lead.wrapping_neg() % V as u32);
        let each = if first.is_some() { each / V as u32 * V as u32 } else { each };
        // The bound is three standard deviations beyond the number of winners that a sample has on average.
        let mean = (k * each * threads).div_ceil(contest.len.max(1));
        let within = mean + 3 * (mean as f32).sqrt() as u32 + 3;
        if contest.len < 2 * threads || within > threads * 3 / 4 {
            return None;
        }
        // Some of those items are one thread's, unless each has one.
        let rank = if each > 1 { within - within * within / (3 * threads) } else { within };
        let shared_bits = ((threads / (3 * rank).max(1)) | 1).ilog2().min(3);
        // SAFETY: a sample is at most an eighth of the contest, or an item for each thread. The whole block comes here, and
        // a barrier follows the one write of the bound.
        unsafe {
            let key = match first {
                Some(first) => self.sample::<V>(contest, first, each / V as u32),
                None => self.sample::<1>(contest, 0, each),
            };
            let (network, count) =
                (Network::<Candidate<R, K, T>, 1>::new(NETWORK), threads >> shared_bits);
            let least =
                &inlined!(|a: Candidate<R, K, T>, b: Candidate<R, K, T>| if b.is_below(a) {
                    b
                } else {
                    a
                });
            let best = warp::reduce::<_, false>(
                Placed::new(key.ordinal(DESCENDING), thread),
                1 << shared_bits,
                least,
            );
            if thread & ((1 << shared_bits) - 1) == 0 {
                network.write(thread >> shared_bits, best);
            }
            network.sort(count, count, count);
            if network.read(rank - 1).position() == thread {
                shared::store(shared::address(Self::BOUND), key);
            }
            thread::sync_threads();
            Some(shared::load(shared::address(Self::BOUND)))
        }
    }

    /// A bit for each of this thread's items, from `first`, that exists and whose key may be within `bound`. The items are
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
        let (mut mask, mut in_vectors) = (low_bits((U * V) as u32), u32::MAX);
        let are_whole = first < contest.len && item(U - 1, V - 1) < contest.len;
        if !are_whole {
            (mask, in_vectors) = (0, 0);
            each!(U, |u| {
                // Only the first vector can start before the contest, by less than its length.
                let before =
                    if u == 0 && first > u32::MAX - V as u32 { first.wrapping_neg() } else { 0 };
                let start = item(u, 0).wrapping_add(before);
                let own =
                    low_bits(contest.len.saturating_sub(start).min(V as u32 - before)) << before;
                mask |= own << (u * V);
                in_vectors |= if own == low_bits(V as u32) { own << (u * V) } else { 0 };
            });
        }
        let Some(bound) = bound.filter(|_| mask != 0) else { return mask };
        // SAFETY: a whole vector exists and is aligned, and the first stands in for those that are not whole. Single items
        // are clamped to the last.
        unsafe {
            let is_beyond = inlined!(|fetched| Self::loses(self.key_of(fetched), bound));
            if are_aligned {
                if in_vectors == 0 {
                    return mask;
                }
                let index =
                    (contest.span.first + contest.start).wrapping_add_signed(first as i32 as isize);
                let fetch = inlined!(|u: usize| self
                    .input
                    .fetch_vector::<V>(index.wrapping_add(u * THREADS * V)));
                let fetched: [_; U] = if are_whole {
                    crate::unroll::array(fetch)
                } else {
                    let whole = in_vectors.trailing_zeros() as usize / V;
                    array!(|u| fetch(if has(in_vectors, u * V) { u } else { whole }))
                };
                let mut beyond = 0;
                each!(U, |u| each!(V, |v| beyond |=
                    u32::from(is_beyond(fetched[u][v])) << (u * V + v)));
                return mask & !(beyond & in_vectors);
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

    /// Puts the best `k` of so many candidates first, in order.
    #[inline(always)]
    unsafe fn sort<const N: usize>(&self, count: u32) {
        let (network, size) =
            (Network::<Candidate<R, K, T>, N>::new(NETWORK), network::places_for(count));
        // SAFETY: the capacity is a power of two, and the places after the candidates are filled here.
        unsafe {
            let mut place = count + thread::thread_here();
            while place < size {
                arch::keep_rolled();
                network.write(place, Ordinal::LAST);
                place += THREADS as u32;
            }
            if N > 1 && size <= THREADS as u32 {
                Network::<Candidate<R, K, T>, 1>::new(NETWORK).sort(size, size, size)
            } else {
                network.sort(size, size, network::places_for(self.k.max(N) as u32))
            }
        }
    }

    /// Leaves the contest's winners at the start of the network, in order.
    #[inline(always)]
    unsafe fn choose<const N: usize, const V: usize, const U: usize>(&self, contest: &Contest) {
        let (k, counter, batch) = (self.k as u32, shared::address(0), (THREADS * U * V) as u32);
        let network = Network::<Candidate<R, K, T>, N>::new(NETWORK);
        let (start, is_dense) =
            (contest.span.first + contest.start, contest.list.is_null() && contest.span.step == 1);
        let aligned = self
            .first_aligned
            .filter(|_| is_dense)
            .map(|index| (start as u32).wrapping_sub(index) % V as u32);
        let lead = aligned.unwrap_or(0);
        let (mut kept, mut next, mut first, mut pending) = (0, 0, 0u32, 0u32);
        // SAFETY: a pending item exists, and it is stored only within the network. The whole block takes the same branches
        // outside the screening. A barrier lies between each read of the counter or the bound and the next write.
        unsafe {
            // Keys are quicker to compare than to make into ordinals, so the bound has both forms.
            let mut bound = self.guess::<V>(contest, aligned);
            let after_ties = inlined!(|key: K::Out| Placed::new(
                key.ordinal(DESCENDING),
                (Self::REACH - 1) as u32
            ));
            let mut last: Candidate<R, K, T> = bound.map_or(Ordinal::LAST, after_ties);
            loop {
                arch::keep_rolled();
                if thread::thread_here() == 0 {
                    shared::store(counter, kept);
                }
                thread::sync_threads();
                // Each warp goes on until it is done, or until it has a candidate for which there is no space.
                loop {
                    arch::keep_rolled();
                    while pending != 0 {
                        arch::keep_rolled();
                        let bit = pending.trailing_zeros();
                        let item = first
                            .wrapping_add(bit / V as u32 * (THREADS * V) as u32 + bit % V as u32);
                        let candidate =
                            Placed::new(self.ordinal(self.input.fetch(contest.index(item))), item);
                        if !last.is_below(candidate) {
                            let place = arch::fetch_add_shared(counter, 1);
                            if place >= Self::CAPACITY as u32 {
                                break;
                            }
                            network.write(place, candidate);
                        }
                        pending &= pending - 1;
                    }
                    if warp::ballot(pending != 0) != 0 || next >= contest.len + lead {
                        break;
                    }
                    first = (next + thread::thread_here() * V as u32).wrapping_sub(lead);
                    next += batch;
                    pending = self.screen::<V, U>(contest, first, aligned.is_some(), bound);
                }
                let is_full = arch::any_in_block(pending != 0);
                // This barrier ends the block if one of its threads has panicked.
                thread::sync_threads();
                let count = shared::load::<u32>(counter).min(Self::CAPACITY as u32);
                if count < k {
                    (bound, last, kept, next) = (None, Ordinal::LAST, 0, 0);
                    thread::sync_threads();
                    continue;
                }
                self.sort::<N>(count);
                if !is_full {
                    return;
                }
                (last, kept) = (network.read(k - 1), k);
                bound = Some(self.key_of(self.input.fetch(contest.index(last.position()))));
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
            let (network, mut rank) =
                (Network::<Candidate<R, K, T>, N>::new(NETWORK), thread::thread_idx_x());
            while rank < k {
                arch::keep_rolled();
                let position = contest.position(network.read(rank as u32).position());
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
    R: Reach,
    const DESCENDING: bool,
> Kernel for GroupTopK<G, I, K, O, R, DESCENDING>
{
    crate::tile::uses_table!(G, I, O);
    const SHARED_BYTES: usize = Self::BOUND as usize + size_of::<K::Out>();

    fn plan(&mut self, _: &mut Grid<'_>) -> usize {
        let found = first_aligned(Self::VECTOR, |index| self.input.is_aligned(index, Self::VECTOR));
        self.first_aligned = found.map(|index| index as u32);
        self.counts[0].saturating_mul(if self.is_second { 1 } else { self.parts as usize })
    }

    #[inline(always)]
    unsafe fn run(&self) {
        if const { size_of::<I::Fetched>() <= 8 && size_of::<Candidate<R, K, T>>() <= 4 } {
            arch::expect_blocks::<4>();
        } else if const { size_of::<I::Fetched>() <= 8 && size_of::<Candidate<R, K, T>>() <= 8 } {
            arch::expect_blocks::<3>();
        }
        let run = instance! {
            Self::run_with::<N, V, U>;
            N = Self::PER_THREAD, in [1, 4, 8, 16];
            V = Self::VECTOR, in [1, 2, 4, 8, 16];
            U = Self::VECTORS, in [1, 2, 4, 8];
        };
        // SAFETY: the launch follows the plan, and the host has checked the iterators for its groups.
        unsafe { run(self) }
    }
}

//! Finds groups by their numbers.

use crate::failure::Fault;
use crate::iter::{Footprint, Index, OutputOf, Raw, RawInput};
use crate::kernel::groups::Shape;
use crate::kernel::heads::{Heads, Offsets};
use crate::thread;
use crate::tile::{Grid, Kernel};
use crate::tuning::THREADS;
use crate::unroll::{array, each, inlined};

/// The results that a thread of [`FirstOfEach`] writes.
const AT_ONCE: usize = 4;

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
    /// Writes `N` of the results, `step` apart from the one with this number, as far as there are any.
    ///
    /// # Safety
    /// The host has checked the iterators for its groups.
    #[inline(always)]
    pub unsafe fn write<const N: usize>(&self, number: usize, step: usize) {
        let (mut group, mut rank, k) =
            (number / self.k.max(1), number % self.k.max(1), self.k.max(1));
        // SAFETY: a span has at least `k` items, and as many slots.
        unsafe {
            let find = inlined!(|group| (group < self.counts[0])
                .then(inlined!(|| self.groups.span(group, k, self.counts[1])))?);
            let mut span = find(group);
            let results: [_; N] = array!(|next| {
                if next > 0 {
                    rank += step;
                    if rank >= k {
                        (group, rank) = (group + rank / k, rank % k);
                        span = find(group);
                    }
                }
                span.map(inlined!(|span: Span| (
                    span.slot + rank * span.step,
                    self.sorted.fetch(span.first + rank * span.step)
                )))
            });
            each!(N, |next| {
                if let Some((slot, fetched)) = results[next] {
                    let (item, position) = self.sorted.finish(fetched);
                    self.output.put(slot, (position as usize, item));
                }
            });
        }
    }
}

impl<T: Copy, G: Spans, I: RawInput<Item = (T, u32)>, O: OutputOf<(usize, T)>> Kernel
    for FirstOfEach<G, I, O>
{
    crate::tile::uses_table!(G, I, O);

    fn plan(&mut self, _: &mut Grid<'_>) -> usize {
        (self.counts[0] * self.k).div_ceil(AT_ONCE * THREADS)
    }

    #[inline(always)]
    unsafe fn run(&self) {
        let number = thread::block_idx_x() * AT_ONCE * THREADS + thread::thread_idx_x();
        // SAFETY: the host has checked the iterators.
        unsafe { self.write::<AT_ONCE>(number, THREADS) }
    }
}

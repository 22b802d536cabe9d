//! What takes an expansion's items: stores, counts and calls.

use super::{Cut, PARTS, count_of};
use crate::failure::Fault;
use crate::iter::{Index, OutputOf, RawOutput};
use crate::op::{RawOp, Unchanged};
use crate::tile::Sink;
use crate::tuning::LANES;
use crate::warp;

/// What takes the items of each part. If `IN_WARP` all lanes of a warp call a method together, and else one thread does.
///
/// The methods are safe to call only while the job's memory is alive, for a part that no other thread or warp has.
#[expect(clippy::missing_safety_doc, reason = "stated once, above")]
pub trait Ending<T>: Copy {
    /// What is carried through a part.
    type State;
    /// Whether an output is a view.
    const USES_TABLE: bool = false;

    /// Whether it uses shared memory, after that of the rows.
    const HAS_SHARED_MEMORY: bool = false;

    /// How much a block uses.
    fn shared_bytes(&self) -> usize {
        0
    }

    /// The work that is wanted, given all. One thread of the job is the first.
    #[inline(always)]
    unsafe fn begin(&self, cut: Cut, _is_first: bool) -> Option<Cut> {
        Some(cut)
    }

    /// Starts a part.
    unsafe fn start<const IN_WARP: bool>(&self, part: usize) -> Self::State;

    /// Takes the item at a position, if there is one. A later lane has a later position.
    unsafe fn visit<const IN_WARP: bool>(
        &self,
        state: &mut Self::State,
        position: usize,
        item: Option<T>,
    );

    /// Ends a part.
    #[inline(always)]
    unsafe fn end<const IN_WARP: bool>(&self, _part: usize, _state: Self::State) {}
}

/// Writes each item at its position, for an expansion without a filter.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Store<O, C> {
    /// Where the items go.
    pub items: Sink<O>,
    /// Where their number goes.
    pub count: C,
}
describe!(kernel::expand::Store<O, C> as "<$0, $1>");

impl<O: RawOutput, C: OutputOf<usize>> Store<O, C> {
    /// Says whether so many items are to be written. The first thread writes their number.
    #[inline(always)]
    unsafe fn admit(&self, total: usize, is_first: bool) -> bool {
        let fits = total <= self.items.capacity;
        if is_first {
            Fault::Capacity.unless(fits || O::IS_VOID);
            // SAFETY: the host has checked that the count has a slot.
            unsafe { self.count.put(0, total) }
        }
        fits && !O::IS_VOID
    }
}

impl<O: RawOutput, C: OutputOf<usize>> Ending<O::Item> for Store<O, C> {
    type State = ();
    crate::tile::uses_table!(O, C);

    #[inline(always)]
    unsafe fn begin(&self, cut: Cut, is_first: bool) -> Option<Cut> {
        // SAFETY: the job keeps the count alive.
        unsafe { self.admit(cut.total, is_first) }.then_some(cut)
    }

    #[inline(always)]
    unsafe fn start<const IN_WARP: bool>(&self, _: usize) {}

    #[inline(always)]
    unsafe fn visit<const IN_WARP: bool>(
        &self,
        (): &mut (),
        position: usize,
        item: Option<O::Item>,
    ) {
        if let Some(item) = item {
            // SAFETY: `begin` has checked that every position has a slot, and no other thread has this one.
            unsafe { self.items.output.put(position, item) }
        }
    }
}

/// The op that gives 1.
#[derive(Clone, Copy, Debug)]
pub struct One;
describe!(kernel::expand::One);

impl<T> RawOp<(T,)> for One {
    type Out = u32;
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, _: (T,)) -> u32 {
        1
    }
}

/// Writes the sum of the counts that an op gives each part's items to the slot after the part's own.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tally<C>(pub *mut usize, pub C);
describe!(kernel::expand::Tally<C> as "<$0>");

impl<T, C: RawOp<(T,), Out: Index>> Ending<T> for Tally<C> {
    type State = usize;

    #[inline(always)]
    unsafe fn start<const IN_WARP: bool>(&self, _: usize) -> usize {
        0
    }

    #[inline(always)]
    unsafe fn visit<const IN_WARP: bool>(&self, kept: &mut usize, _: usize, item: Option<T>) {
        // SAFETY: the job keeps the op's buffers alive.
        *kept = kept.saturating_add(unsafe { count_of(&self.1, item) });
    }

    #[inline(always)]
    unsafe fn end<const IN_WARP: bool>(&self, part: usize, kept: usize) {
        let kept = if IN_WARP {
            warp::reduce::<_, false>(kept, LANES, &usize::saturating_add)
        } else {
            kept
        };
        if !IN_WARP || warp::lane() == 0 {
            // SAFETY: there is one more slot than there are parts.
            unsafe { self.0.add(part + 1).write(kept) }
        }
    }
}

/// Writes the items that are kept side by side.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Compact<O, C> {
    /// The scan of a [`Tally`]: each part's first slot, and then the number of items.
    pub slots: *const usize,
    /// Where the items and their number go.
    pub store: Store<O, C>,
}
describe!(kernel::expand::Compact<O, C> as "<$0, $1>");

impl<O: RawOutput, C: OutputOf<usize>> Ending<O::Item> for Compact<O, C> {
    /// The part's next slot, and its end.
    type State = (usize, usize);
    crate::tile::uses_table!(O, C);

    #[inline(always)]
    unsafe fn begin(&self, cut: Cut, is_first: bool) -> Option<Cut> {
        // SAFETY: there is one more slot than there are parts.
        unsafe { self.store.admit(self.slots.add(PARTS).read(), is_first) }.then_some(cut)
    }

    #[inline(always)]
    unsafe fn start<const IN_WARP: bool>(&self, part: usize) -> (usize, usize) {
        // SAFETY: there is one more slot than there are parts.
        unsafe { (self.slots.add(part).read(), self.slots.add(part + 1).read()) }
    }

    #[inline(always)]
    unsafe fn visit<const IN_WARP: bool>(
        &self,
        (next, end): &mut (usize, usize),
        _: usize,
        item: Option<O::Item>,
    ) {
        let (kept, lane) = if IN_WARP {
            (warp::ballot(item.is_some()), warp::lane())
        } else {
            (item.is_some().into(), 0)
        };
        let slot = *next + (kept & !(u32::MAX << lane)).count_ones() as usize;
        *next += kept.count_ones() as usize;
        if slot < *end {
            // SAFETY: the slot is this part's own, and `begin` has checked the end of the last part.
            unsafe { self.store.visit::<IN_WARP>(&mut (), slot, item) }
        }
    }

    #[inline(always)]
    unsafe fn end<const IN_WARP: bool>(&self, _: usize, (next, end): (usize, usize)) {
        // An op with state can keep fewer items than it did for the tally, which would leave slots unwritten.
        Fault::Count.unless(next >= end);
    }
}

/// Calls an op with each item.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Each<F>(pub F);
describe!(kernel::expand::Each<F> as "<$0>");

impl<T, F: RawOp<(T,)>> Ending<T> for Each<F> {
    type State = ();

    #[inline(always)]
    unsafe fn start<const IN_WARP: bool>(&self, _: usize) {}

    #[inline(always)]
    unsafe fn visit<const IN_WARP: bool>(&self, (): &mut (), _: usize, item: Option<T>) {
        if let Some(item) = item {
            // SAFETY: the job keeps the op's buffers alive, and the op writes only through atomics.
            unsafe { self.0.apply((item,)) };
        }
    }
}

//! What a chain asks of the threads that share a group.

use super::Chain;
use crate::desc::Describe;
use crate::iter::{OutputOf, RawInput};
use crate::op::{FoldOp, Precision, RawOp};
use crate::plumbing::value::DeviceValue;
use crate::unroll::inlined;

/// The place of a fold or a scan in its chain.
#[derive(Clone, Copy, Debug)]
pub struct Stage {
    /// The folds and scans before this one.
    pub number: usize,
    /// How many of those are folds.
    pub folds: usize,
}

/// One member's view of the threads that share a group. `F` is what the chain's source fetches.
///
/// All members call each method together, and while the memory behind the chain is alive. A team that goes over a
/// long group in several passes answers `None` at the first stage that it cannot finish yet, and the chain stops there.
#[expect(clippy::missing_safety_doc, reason = "stated once, above")]
pub trait Team<F> {
    /// Folds this member's items. `item` takes a position in the group. If `in_order`, each member has the same
    /// neighbouring items in every pass, and takes them in order.
    unsafe fn fold_own<T: Copy>(
        &self,
        in_order: bool,
        item: impl FnMut(usize, F) -> T,
        merge: &impl Fn(T, T) -> T,
    ) -> Option<T>;

    /// As [`fold_own`](Self::fold_own) in order, for an op that [picks](RawOp::PICKS) and an `item` that has no state.
    #[inline(always)]
    unsafe fn pick_own<T: Copy>(
        &self,
        item: impl FnMut(usize, F) -> T,
        op: &impl FoldOp<T>,
    ) -> Option<T> {
        // SAFETY: the caller keeps the memory behind the chain and the op alive.
        unsafe { self.fold_own(true, item, &inlined!(|a, b| op.apply((a, b)))) }
    }

    /// The fold of what `own` gives in each member, which is `None` for an empty group.
    unsafe fn total<T: Copy>(
        &self,
        stage: Stage,
        own: impl FnOnce() -> Option<T>,
        merge: &impl Fn(T, T) -> T,
    ) -> Option<Option<T>>;

    /// The fold of what `own` gives in the members before this one.
    unsafe fn prefix<T: Copy>(
        &self,
        stage: Stage,
        own: impl FnOnce() -> Option<T>,
        merge: &impl Fn(T, T) -> T,
    ) -> Option<Option<T>>;

    /// As [`total`](Self::total), for a chain's last fold. Only one member gets the total, with the group's number.
    unsafe fn result<T: Copy>(
        &self,
        stage: Stage,
        own: impl FnOnce() -> Option<T>,
        merge: &impl Fn(T, T) -> T,
    ) -> Option<(usize, Option<T>)>;

    /// Writes the chain's result for each of this member's items, to `output` or to a place on the way there.
    unsafe fn write<C: Chain<Source: RawInput<Fetched = F>>>(
        &self,
        chain: &C,
        state: C::State,
        output: &impl OutputOf<C::Item>,
    );
}

/// Folds two values, either of which can be absent.
#[inline(always)]
pub fn merge_options<T>(a: Option<T>, b: Option<T>, merge: &impl Fn(T, T) -> T) -> Option<T> {
    match (a, b) {
        (Some(a), Some(b)) => Some(merge(a, b)),
        (a, None) => a,
        (None, b) => b,
    }
}

/// An op that folds items of type `T`, in the [`Precision`] that it keeps its totals in.
pub trait Folding<T>: FoldOp<T> {
    /// The type of the totals.
    type Total: Copy;

    /// The item as a total.
    fn widen(item: T) -> Self::Total;

    /// The total as an item.
    fn round(total: Self::Total) -> T;

    /// Folds two totals.
    ///
    /// # Safety
    /// The buffers that the op captured are alive and not being written.
    unsafe fn merge(&self, a: Self::Total, b: Self::Total) -> Self::Total;
}

impl<T: DeviceValue, F: RawOp<(T, T), Out = T, Precision: Precision<T>> + Describe> Folding<T>
    for F
{
    type Total = <F::Precision as Precision<T>>::Total;

    #[inline(always)]
    fn widen(item: T) -> Self::Total {
        F::Precision::total(item)
    }

    #[inline(always)]
    fn round(total: Self::Total) -> T {
        F::Precision::item(total)
    }

    #[inline(always)]
    unsafe fn merge(&self, a: Self::Total, b: Self::Total) -> Self::Total {
        // SAFETY: the caller keeps the op's buffers alive.
        unsafe { F::Precision::op(*self).apply((a, b)) }
    }
}

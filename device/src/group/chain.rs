//! The adaptors of a chain.

use super::{Folding, Stage, Team, merge_options};
use crate::iter::{RawInput, Zip2};
use crate::op::RawOp;
use crate::tile::most;
use crate::unroll::{array, inlined};

/// What the source of the chain `C` loads for each item.
pub type Fetched<C> = <<C as Chain>::Source as RawInput>::Fetched;

/// Maps, folds and scans over the items of one group.
///
/// The methods are safe to call while the memory behind the chain's inputs and ops is alive and not being written.
#[expect(clippy::missing_safety_doc, reason = "stated once, above")]
pub trait Chain: Copy {
    /// All of the chain's inputs, side by side.
    type Source: RawInput;
    /// What the chain gives for each item.
    type Item: Copy;
    /// The totals of the chain's folds, and the running totals of its scans.
    type State: Copy;
    /// The place that a further fold or scan would have.
    const NEXT: Stage;
    /// The size of the largest total.
    const TOTAL_BYTES: usize;
    /// Whether no step depends on the items' positions or on their order.
    const IS_SYMMETRIC: bool = false;
    /// Whether a member must take its items in order.
    const HAS_SCAN: bool = Self::NEXT.number > Self::NEXT.folds;

    /// The chain's inputs.
    fn source(&self) -> Self::Source;

    /// Makes a pass for each fold and scan. Returns the state before this member's first item, unless the team stops.
    /// `part` takes this chain's share of what the whole chain fetches.
    unsafe fn start<W>(
        &self,
        team: &impl Team<W>,
        part: &impl Fn(W) -> Fetched<Self>,
    ) -> Option<Self::State>;

    /// The items at some positions of a group that [`start`](Self::start) has gone over. Each step takes all of them
    /// before the next step starts, so that an op that branches holds up only its own step.
    unsafe fn next_all<const N: usize>(
        &self,
        state: &mut Self::State,
        positions: [usize; N],
        fetched: [Fetched<Self>; N],
    ) -> [Self::Item; N];

    /// The item at one position.
    #[inline(always)]
    unsafe fn next(
        &self,
        state: &mut Self::State,
        position: usize,
        fetched: Fetched<Self>,
    ) -> Self::Item {
        // SAFETY: the caller has started the state, and keeps the chain's memory alive.
        unsafe { self.next_all(state, [position], [fetched])[0] }
    }
}

/// The items of an input.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Items<I>(pub I);
describe!(group::Items<I> as "<$0>");

impl<I: RawInput> Chain for Items<I> {
    type Source = I;
    type Item = I::Item;
    type State = ();
    const NEXT: Stage = Stage { number: 0, folds: 0 };
    const TOTAL_BYTES: usize = 0;
    const IS_SYMMETRIC: bool = true;

    #[inline(always)]
    fn source(&self) -> I {
        self.0
    }

    #[inline(always)]
    unsafe fn start<W>(&self, _: &impl Team<W>, _: &impl Fn(W) -> I::Fetched) -> Option<()> {
        Some(())
    }

    #[inline(always)]
    unsafe fn next_all<const N: usize>(
        &self,
        (): &mut (),
        _: [usize; N],
        fetched: [Fetched<Self>; N],
    ) -> [Self::Item; N] {
        // SAFETY: `fetched` came from this input, and the caller keeps its memory alive.
        unsafe { self.0.finish_all(fetched) }
    }
}

/// Defines the parts of [`Chain`] for an adaptor of `C` that adds no input and no pass.
macro_rules! same_passes {
    () => {
        type Source = C::Source;
        type State = C::State;
        const NEXT: Stage = C::NEXT;
        const TOTAL_BYTES: usize = C::TOTAL_BYTES;

        #[inline(always)]
        fn source(&self) -> C::Source {
            self.base.source()
        }

        #[inline(always)]
        unsafe fn start<W>(
            &self,
            team: &impl Team<W>,
            part: &impl Fn(W) -> Fetched<C>,
        ) -> Option<C::State> {
            // SAFETY: the whole team calls this together, and the caller keeps the chain's memory alive.
            unsafe { self.base.start(team, part) }
        }
    };
}

/// An op applied to each item.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Mapped<C, F> {
    /// The chain so far.
    pub base: C,
    /// The op.
    pub op: F,
}
describe!(group::Mapped<C, F> as "<$0, $1>");

impl<C: Chain, F: RawOp<(C::Item,)>> Chain for Mapped<C, F> {
    type Item = F::Out;
    const IS_SYMMETRIC: bool = C::IS_SYMMETRIC;
    same_passes!();

    #[inline(always)]
    unsafe fn next_all<const N: usize>(
        &self,
        state: &mut Self::State,
        positions: [usize; N],
        fetched: [Fetched<Self>; N],
    ) -> [Self::Item; N] {
        // SAFETY: the memory that the caller keeps alive includes the op's.
        unsafe {
            let items = self.base.next_all(state, positions, fetched);
            self.op.apply_all(inlined!(|k| (items[k],)))
        }
    }
}

/// Each item after its position in its group.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Numbered<C> {
    /// The chain so far.
    pub base: C,
}
describe!(group::Numbered<C> as "<$0>");

impl<C: Chain> Chain for Numbered<C> {
    type Item = (usize, C::Item);
    same_passes!();

    #[inline(always)]
    unsafe fn next_all<const N: usize>(
        &self,
        state: &mut Self::State,
        positions: [usize; N],
        fetched: [Fetched<Self>; N],
    ) -> [Self::Item; N] {
        // SAFETY: the state is that of `base`, and the caller keeps the chain's memory alive.
        let items = unsafe { self.base.next_all(state, positions, fetched) };
        array!(|k| (positions[k], items[k]))
    }
}

/// Each item beside that of another input.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Zipped<C, I> {
    /// The chain so far.
    pub base: C,
    /// The other input, which has the indices of the chain's source.
    pub other: I,
}
describe!(group::Zipped<C, I> as "<$0, $1>");

impl<C: Chain, I: RawInput> Chain for Zipped<C, I> {
    type Source = Zip2<C::Source, I>;
    type Item = (C::Item, I::Item);
    type State = C::State;
    const NEXT: Stage = C::NEXT;
    const TOTAL_BYTES: usize = C::TOTAL_BYTES;

    #[inline(always)]
    fn source(&self) -> Self::Source {
        Zip2(self.base.source(), self.other)
    }

    #[inline(always)]
    unsafe fn start<W>(
        &self,
        team: &impl Team<W>,
        part: &impl Fn(W) -> Fetched<Self>,
    ) -> Option<C::State> {
        // SAFETY: the whole team calls this together, and the caller keeps the chain's memory alive.
        unsafe { self.base.start(team, &inlined!(|whole| part(whole).0)) }
    }

    #[inline(always)]
    unsafe fn next_all<const N: usize>(
        &self,
        state: &mut Self::State,
        positions: [usize; N],
        fetched: [Fetched<Self>; N],
    ) -> [Self::Item; N] {
        // SAFETY: each part of `fetched` came from its own input, and the caller keeps their memory alive.
        unsafe {
            let items = self.base.next_all(state, positions, array!(|k| fetched[k].0));
            let others: [_; N] = self.other.finish_all(array!(|k| fetched[k].1));
            array!(|k| (items[k], others[k]))
        }
    }
}

/// Each item beside the fold of a function of its group's items.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct WithFold<C, G, F> {
    /// The chain so far.
    pub base: C,
    /// Gives what is folded for each item.
    pub of: G,
    /// The op, which is associative.
    pub op: F,
}
describe!(group::WithFold<C, G, F> as "<$0, $1, $2>");

impl<C: Chain, G: RawOp<(C::Item,)>, F: Folding<G::Out>> Chain for WithFold<C, G, F> {
    type Source = C::Source;
    type Item = (C::Item, G::Out);
    type State = (C::State, Option<G::Out>);
    const NEXT: Stage = Stage { number: C::NEXT.number + 1, folds: C::NEXT.folds + 1 };
    const IS_SYMMETRIC: bool = C::IS_SYMMETRIC && F::COMMUTES;
    const TOTAL_BYTES: usize = most(C::TOTAL_BYTES, size_of::<Option<F::Total>>());

    #[inline(always)]
    fn source(&self) -> C::Source {
        self.base.source()
    }

    #[inline(always)]
    unsafe fn start<W>(
        &self,
        team: &impl Team<W>,
        part: &impl Fn(W) -> Fetched<C>,
    ) -> Option<Self::State> {
        // SAFETY: the whole team calls this together, and the memory that the caller keeps alive includes the ops'.
        unsafe {
            let first = self.base.start(team, part)?;
            let (mut state, merge) = (first, &inlined!(|a, b| self.op.merge(a, b)));
            let item = inlined!(|position, whole| {
                F::widen(self.of.apply((self.base.next(&mut state, position, part(whole)),)))
            });
            let own = inlined!(|| team.fold_own(C::HAS_SCAN || !F::COMMUTES, item, merge));
            Some((first, team.total(C::NEXT, own, merge)?.map(F::round)))
        }
    }

    #[inline(always)]
    unsafe fn next_all<const N: usize>(
        &self,
        state: &mut Self::State,
        positions: [usize; N],
        fetched: [Fetched<Self>; N],
    ) -> [Self::Item; N] {
        // SAFETY: the group has these items, so `start` found a total. The caller keeps the chain's memory alive.
        unsafe {
            let items = self.base.next_all(&mut state.0, positions, fetched);
            array!(|k| (items[k], state.1.unwrap_unchecked()))
        }
    }
}

/// The fold of each group's items up to each one, or if `EXCLUSIVE`, of those before it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Scanned<C: Chain, F, const EXCLUSIVE: bool> {
    /// What each group starts from. There is one if `EXCLUSIVE`.
    pub init: Option<C::Item>,
    /// The chain so far.
    pub base: C,
    /// The op, which is associative.
    pub op: F,
}
describe!(group::Scanned<C: Chain, F; const EXCLUSIVE: bool> as "<$0, $1, { $2 != 0 }>");

impl<C: Chain, F: Folding<C::Item>, const EXCLUSIVE: bool> Chain for Scanned<C, F, EXCLUSIVE> {
    type Source = C::Source;
    type Item = C::Item;
    type State = (C::State, Option<F::Total>);
    const NEXT: Stage = Stage { number: C::NEXT.number + 1, ..C::NEXT };
    const TOTAL_BYTES: usize = most(C::TOTAL_BYTES, size_of::<Option<F::Total>>());

    #[inline(always)]
    fn source(&self) -> C::Source {
        self.base.source()
    }

    #[inline(always)]
    unsafe fn start<W>(
        &self,
        team: &impl Team<W>,
        part: &impl Fn(W) -> Fetched<C>,
    ) -> Option<Self::State> {
        // SAFETY: the whole team calls this together, and the memory that the caller keeps alive includes the op's.
        unsafe {
            let first = self.base.start(team, part)?;
            let (mut state, merge) = (first, &inlined!(|a, b| self.op.merge(a, b)));
            let item = inlined!(|position, whole| {
                F::widen(self.base.next(&mut state, position, part(whole)))
            });
            let before =
                team.prefix(C::NEXT, inlined!(|| team.fold_own(true, item, merge)), merge)?;
            let init = self.init.filter(|_| EXCLUSIVE).map(F::widen);
            Some((first, merge_options(init, before, merge)))
        }
    }

    #[inline(always)]
    unsafe fn next_all<const N: usize>(
        &self,
        state: &mut Self::State,
        positions: [usize; N],
        fetched: [Fetched<Self>; N],
    ) -> [Self::Item; N] {
        // SAFETY: an exclusive scan is always made with an `init`, and the caller keeps the chain's memory alive.
        unsafe {
            let items = self.base.next_all(&mut state.0, positions, fetched);
            array!(|k| {
                let item = F::widen(items[k]);
                let before = if EXCLUSIVE { Some(state.1.unwrap_unchecked()) } else { state.1 };
                let through = before.map_or(item, inlined!(|before| self.op.merge(before, item)));
                state.1 = Some(through);
                F::round(before.filter(|_| EXCLUSIVE).unwrap_or(through))
            })
        }
    }
}

//! How a chain ends: in a slot for each item, or in a fold for each group.

use super::{Chain, Fetched, Folding, Team, merge_options};
use crate::failure::Fault;
use crate::iter::{Footprint, OutputOf, Raw, RawOutput};
use crate::memory::VECTOR;
use crate::tile::{first_aligned, most};
use crate::unroll::inlined;

/// What takes the items of a chain, which are of type `T`.
pub trait Ending<T>: Copy {
    /// Where the results go.
    type Output: RawOutput;
    /// Whether the output has a slot for each item, and not for each group.
    const WRITES_ITEMS: bool;
    /// The size of the ending's own total.
    const TOTAL_BYTES: usize;

    /// The output.
    fn output(&self) -> &Self::Output;

    /// Makes the last pass over a group, from the state that the chain has started with.
    ///
    /// # Safety
    /// The whole team calls this together, while the memory behind the chain and the output is alive.
    unsafe fn finish<C: Chain<Item = T>>(
        &self,
        chain: &C,
        state: C::State,
        team: &impl Team<Fetched<C>>,
    );
}

/// Writes each item to the slot that has its index.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct StoreInto<O>(pub O);
describe!(group::StoreInto<O> as "<$0>");

impl<O: RawOutput> Ending<O::Item> for StoreInto<O> {
    type Output = O;
    const WRITES_ITEMS: bool = true;
    const TOTAL_BYTES: usize = 0;

    #[inline(always)]
    fn output(&self) -> &O {
        &self.0
    }

    #[inline(always)]
    unsafe fn finish<C: Chain<Item = O::Item>>(
        &self,
        chain: &C,
        state: C::State,
        team: &impl Team<Fetched<C>>,
    ) {
        // SAFETY: the whole team calls `finish` together, and the host has found a slot for each item.
        unsafe { team.write(chain, state, &self.0) }
    }
}

/// Writes the fold of each group to the slot that has its number.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct FoldInto<O: RawOutput, F> {
    /// What each fold starts from. Without it, an empty group is a fault.
    pub init: Option<O::Item>,
    /// The output.
    pub output: O,
    /// The op, which is associative.
    pub op: F,
}
describe!(group::FoldInto<O: RawOutput, F> as "<$0, $1>");

impl<T: Copy, O: OutputOf<T>, F: Folding<T>> Ending<T> for FoldInto<O, F> {
    type Output = O;
    const WRITES_ITEMS: bool = false;
    const TOTAL_BYTES: usize = size_of::<Option<F::Total>>();

    #[inline(always)]
    fn output(&self) -> &O {
        &self.output
    }

    #[inline(always)]
    unsafe fn finish<C: Chain<Item = T>>(
        &self,
        chain: &C,
        mut state: C::State,
        team: &impl Team<Fetched<C>>,
    ) {
        // SAFETY: the whole team calls `finish` together, and the host has found a slot for each group.
        unsafe {
            let merge = &inlined!(|a, b| self.op.merge(a, b));
            let mut item = inlined!(|position, fetched| chain.next(&mut state, position, fetched));
            let own = inlined!(|| if const { F::PICKS && !C::HAS_SCAN } {
                team.pick_own(item, &self.op).map(F::widen)
            } else {
                let item = inlined!(|position, fetched| F::widen(item(position, fetched)));
                team.fold_own(C::HAS_SCAN || !F::COMMUTES, item, merge)
            });
            if let Some((group, total)) = team.result(C::NEXT, own, merge) {
                match merge_options(self.init.map(F::widen), total, merge) {
                    Some(total) => self.output.put(group, F::round(total)),
                    None => Fault::Short.unless(false),
                }
            }
        }
    }
}

/// What a planner must know of a chain and its ending.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    /// The neighbouring items that a thread moves at once.
    pub width: usize,
    /// The bytes that are fetched for each item.
    pub input_bytes: usize,
    /// The further bytes that each item needs in shared memory. They are none if its result can replace it.
    pub output_bytes: usize,
    /// The size of the largest total, as a multiple of 8.
    pub total_bytes: usize,
    /// The folds and scans, with the ending's own.
    pub stages: usize,
    /// The passes over a group that does not stay on the chip.
    pub passes: usize,
}

/// A chain and its ending.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Work<C, E> {
    /// The chain.
    pub chain: C,
    /// What takes the chain's items.
    pub ending: E,
}

impl<C: Chain, E: Ending<C::Item>> Work<C, E> {
    pub(crate) const FOOTPRINT: Footprint = C::Source::FOOTPRINT.and(E::Output::FOOTPRINT);

    /// Whether the items and the totals need few registers.
    pub(crate) const IS_SMALL: bool =
        size_of::<Fetched<C>>() <= 4 && size_of::<C::Item>() <= 4 && Self::SIZES.total_bytes <= 16;

    /// See [`Sizes`].
    pub const SIZES: Sizes = {
        let input_bytes = size_of::<Fetched<C>>();
        let (moved, item_bytes) = if E::WRITES_ITEMS {
            (Self::FOOTPRINT, size_of::<C::Item>())
        } else {
            (C::Source::FOOTPRINT, input_bytes)
        };
        let fits = moved.width() * most(input_bytes, item_bytes) <= 8 * VECTOR;
        Sizes {
            width: if fits { moved.width() } else { 1 },
            input_bytes,
            output_bytes: if item_bytes == input_bytes { 0 } else { item_bytes },
            total_bytes: most(C::TOTAL_BYTES, E::TOTAL_BYTES).next_multiple_of(8),
            stages: C::NEXT.number + !E::WRITES_ITEMS as usize,
            passes: C::NEXT.folds + 1,
        }
    };

    /// The first index from which the vectors of all arrays are aligned, if there is one.
    pub fn first_aligned(&self) -> Option<usize> {
        let (width, source) = (Self::SIZES.width, self.chain.source());
        first_aligned(width, |index| {
            source.is_aligned(index, width)
                && (!E::WRITES_ITEMS || self.ending.output().is_aligned(index, width))
        })
    }

    /// Makes all the passes over one group that the team can. Returns whether it has made the last.
    ///
    /// # Safety
    /// The whole team calls this together, while the memory behind the chain and the output is alive.
    #[inline(always)]
    pub unsafe fn run(&self, team: &impl Team<Fetched<C>>) -> bool {
        // SAFETY: the caller brings the whole team, and `finish` gets the state that this team has started.
        unsafe {
            let Some(state) = self.chain.start(team, &inlined!(|fetched| fetched)) else {
                return false;
            };
            self.ending.finish(&self.chain, state, team);
        }
        true
    }
}

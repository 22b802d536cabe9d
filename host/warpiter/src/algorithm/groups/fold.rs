//! A fold for each group.

use super::grouping::{Counts, Grouping};
use crate::algorithm::Job;
use crate::algorithm::storage::TempStorage;
use crate::cpu::panics::with_stack_for;
use crate::error::Result;
use crate::iter::DeviceIterator;
use crate::iter::groups::{Chain, GroupFold, Groups};
use crate::op::Op;
use crate::output::Output;
use crate::runtime::{Binder, Stream};
use crate::util::opaque_debug;
use warpiter_device::DeviceValue;
use warpiter_device::desc::Desc;
use warpiter_device::group::{FoldInto, Work};
use warpiter_device::iter::Raw;

/// The job of [`GroupFold::store`].
#[must_use = "a job does nothing until it is run"]
pub struct FoldGroups<G: Grouping, C: Chain, O, F, const HAS_INIT: bool>
where
    O: Output<Item = C::Item>,
    F: Op<(C::Item, C::Item), Out = C::Item>,
{
    counts: Result<Counts>,
    route: Route<G, C, O, F, HAS_INIT>,
}

/// The way in which groups are folded.
enum Route<G: Grouping, C: Chain, O, F, const HAS_INIT: bool>
where
    O: Output<Item = C::Item>,
    F: Op<(C::Item, C::Item), Out = C::Item>,
{
    /// By a job on plain iterators.
    Plain(G::Fold<C::Flat, O, F>),
    /// By the kernels for chains, into an output.
    Chained(GroupFold<G, C, F, HAS_INIT>, O),
}

opaque_debug! {
    FoldGroups
        [G: Grouping, C: Chain, O: Output<Item = C::Item>, F: Op<(C::Item, C::Item), Out = C::Item>, const I: bool]
        [G, C, O, F, I];
}

impl<
    T: DeviceValue,
    G: Grouping,
    C: Chain<Item = T>,
    O: Output<Item = T>,
    F: Op<(T, T), Out = T>,
    const HAS_INIT: bool,
> FoldGroups<G, C, O, F, HAS_INIT>
{
    /// Whether the work can go to an algorithm on plain iterators, and whether it can stay here.
    const CAN_BE_CHAINED: bool = !(Self::CAN_BE_PLAIN && G::ALWAYS_PLAIN);
    const CAN_BE_PLAIN: bool = HAS_INIT
        && C::IS_FLAT
        && (!G::FOLDS_BY_OPERANDS
            || <C::Flat as DeviceIterator>::Raw::FOOTPRINT.and(O::Raw::FOOTPRINT).has_operands());
}

impl<T: DeviceValue, G: Grouping, C: Chain<Item = T>, F: Op<(T, T), Out = T>, const HAS_INIT: bool>
    GroupFold<G, C, F, HAS_INIT>
{
    /// The job that writes each group's value to the slot that has the group's number.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut at, mut best) = (stream.upload(&[1, 5, 4, 3])?, stream.zeros(2)?, stream.zeros(2)?);
    /// x.iter().rows(2).argmax().store((&mut at, &mut best)).run(&stream)?;
    /// assert_eq!((at.to_vec(&stream)?, best.to_vec(&stream)?), (vec![1, 0], vec![5, 4]));
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`Groups::store`], for an output with a slot for each group.
    /// [`ShortGroup`](crate::Error::ShortGroup) if a group is empty and the fold has no initial value. For segments, that
    /// comes at the next wait.
    pub fn store<O: Output<Item = T>>(self, output: O) -> FoldGroups<G, C, O, F, HAS_INIT> {
        let Groups { grouping, chain } = &self.groups;
        let counts = chain.extent().and_then(|items| {
            let counts = grouping.counts(items)?;
            grouping.check_slots(items, counts, 1, output.extent()?)?;
            counts.require_each(usize::from(!HAS_INIT)).map(|()| counts)
        });
        let route = if const { FoldGroups::<G, C, O, F, HAS_INIT>::CAN_BE_PLAIN }
            && counts.as_ref().is_ok_and(|&counts| G::prefers_plain(counts))
            && let Some(init) = self.init
        {
            let Groups { grouping, chain } = self.groups;
            Route::Plain(grouping.fold(chain.into_flat(), output, self.op, init))
        } else {
            Route::Chained(self, output)
        };
        FoldGroups { counts, route }
    }
}

impl<
    T: DeviceValue,
    G: Grouping,
    C: Chain<Item = T>,
    O: Output<Item = T>,
    F: Op<(T, T), Out = T>,
    const HAS_INIT: bool,
> Job for FoldGroups<G, C, O, F, HAS_INIT>
{
    type Output = ();

    fn run_with(self, stream: &Stream, storage: TempStorage<'_>) -> Result<()> {
        let counts = self.counts?;
        if const { Self::CAN_BE_PLAIN }
            && let Route::Plain(plain) = self.route
        {
            plain.run_with(stream, storage)
        } else if const { Self::CAN_BE_CHAINED }
            && let Route::Chained(GroupFold { groups, op, init }, output) = &self.route
        {
            with_stack_for::<T>(|| {
                let (usage, binder) =
                    (groups.grouping.usage_of_groups(stream, output, 1), &mut Binder::default());
                let chain = groups.chain.bind(binder);
                let ending = FoldInto {
                    init: *init,
                    output: output.bind(binder, usage),
                    op: binder.bind_op(op),
                };
                // SAFETY: `store` found a slot for each group that `counts` has, and `binder` lists all of the memory.
                unsafe {
                    groups.grouping.run(stream, binder, storage, counts, Work { chain, ending })
                }
            })
        } else {
            unreachable!("`store` takes only a route that the types allow")
        }
    }

    fn scratch_bytes(&self) -> Result<usize> {
        let counts = self.counts.clone()?;
        match &self.route {
            Route::Plain(plain) => plain.scratch_bytes(),
            Route::Chained(..) => {
                G::scratch_bytes(counts, Work::<C::Raw, FoldInto<O::Raw, F::Raw>>::SIZES)
            }
        }
    }

    fn kernels() -> Vec<&'static Desc> {
        let mut all = if const { Self::CAN_BE_PLAIN } {
            G::Fold::<C::Flat, O, F>::kernels()
        } else {
            Vec::new()
        };
        if const { Self::CAN_BE_CHAINED } {
            all.extend(G::kernels::<C::Raw, FoldInto<O::Raw, F::Raw>>());
        }
        all
    }
}

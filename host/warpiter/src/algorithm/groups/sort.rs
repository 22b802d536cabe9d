//! Sorts of groups. The chain's items are stored, and then go through the segmented sort in place.

use super::StoreGroups;
use super::between::{Between, lend};
use super::grouping::{Counts, Grouping};
use crate::algorithm::Job;
use crate::algorithm::feed::Itself;
use crate::algorithm::sort::{Direction, SegmentedSort};
use crate::algorithm::storage::TempStorage;
use crate::error::Result;
use crate::iter::groups::{Chain, SortedGroups};
use crate::iter::{ConstantIterator, CountingIterator, DeviceIterator};
use crate::layout::Extent;
use crate::memory::SliceMut;
use crate::op::{Builtin, Op};
use crate::output::{InPlace, Output};
use crate::runtime::{Binder, Stream};
use crate::util::opaque_debug;
use std::marker::PhantomData;

use warpiter_device::desc::Desc;
use warpiter_device::group::{self as raw, KeyAndPosition};
use warpiter_device::iter::Index;
use warpiter_device::key::SortKey;
use warpiter_device::op::{Identity, OfKey};

/// The job of [`SortedGroups::store`].
#[must_use = "a job does nothing until it is run"]
pub struct SortGroups<G, C, K, D, O, const POSITIONS: bool> {
    sorted: SortedGroups<G, C, K, D, POSITIONS>,
    output: O,
}

opaque_debug!(SortGroups [G, C, K, D, O, const P: bool] [G, C, K, D, O, P];);

impl<G: Grouping, C: Chain, K, D> SortedGroups<G, C, K, D, false> {
    /// The job that writes each group's sorted items over the slots that have the group's indices.
    ///
    /// # Errors
    /// Those of [`Groups::store`](crate::groups::Groups::store).
    pub fn store<O: InPlace<Item = C::Item>>(self, output: O) -> SortGroups<G, C, K, D, O, false> {
        SortGroups { sorted: self, output }
    }
}

impl<G: Grouping, C: Chain, K, D> SortedGroups<G, C, K, D, true> {
    /// The job that writes each group's positions, as any integer type, to the slots that have the group's indices.
    ///
    /// # Errors
    /// Those of [`Groups::store`](crate::groups::Groups::store). If the type cannot count a group's items, rows and lanes give
    /// [`CounterOverflow`](crate::Error::CounterOverflow), and segments [`BadIndex`](crate::Error::BadIndex) at the next wait.
    pub fn store<O: InPlace<Item: Index>>(self, output: O) -> SortGroups<G, C, K, D, O, true> {
        SortGroups { sorted: self, output }
    }
}

/// The sort in place of groups that are stored in `O`.
pub(super) type Sort<'a, G, O, K, D> =
    SegmentedSort<Itself, <G as Grouping>::Offsets<'a>, <G as Grouping>::InOrder<O>, K, D>;

pub(super) fn sort<G: Grouping, O: InPlace, K: Op<(O::Item,), Out: SortKey>, D: Direction>(
    (grouping, counts): (&G, Counts),
    items: O,
    key: K,
    direction: D,
) -> Sort<'_, G, O, K, D> {
    SegmentedSort::in_place(G::in_order(counts, items), grouping.offsets(counts), key, direction)
}

impl<
    G: Grouping,
    C: Chain,
    K: Op<(C::Item,), Out: SortKey>,
    D: Direction,
    O: InPlace<Item = C::Item>,
> Job for SortGroups<G, C, K, D, O, false>
{
    type Output = ();

    fn run_with(self, stream: &Stream, mut storage: TempStorage<'_>) -> Result<()> {
        let SortedGroups { groups, key, direction } = self.sorted;
        let sizes = (&groups.grouping, groups.counts_filling(&self.output)?);
        StoreGroups::write(stream, lend(&mut storage), sizes, &groups.chain, &self.output)?;
        sort(sizes, self.output, key, direction).run_with(stream, storage)
    }

    fn scratch_bytes(&self) -> Result<usize> {
        let counts = self.sorted.groups.counts_filling(&self.output)?;
        let len = self.output.extent()?.len()?;
        Ok(StoreGroups::<G, C, O>::scratch_bytes_for(counts)?
            .max(Sort::<G, O, K, D>::scratch_bytes_for(len)))
    }

    fn kernels() -> Vec<&'static Desc> {
        [StoreGroups::<G, C, O>::kernels(), Sort::<G, O, K, D>::kernels()].concat()
    }
}

/// The key of each of a chain's items, before the item's position as a `J`.
pub(super) struct Positioned<'a, C, K, J> {
    pub(super) chain: &'a C,
    pub(super) key: &'a K,
    pub(super) position: PhantomData<J>,
}

// SAFETY: the chain has the source of the one that it borrows, and `bind` lists the key's memory too.
unsafe impl<C: Chain, K: Op<(C::Item,)>, J: Index> Chain for Positioned<'_, C, K, J> {
    type Item = (K::Out, J);
    type Raw = raw::Mapped<raw::Numbered<C::Raw>, KeyAndPosition<K::Raw, J>>;
    type Flat = ConstantIterator<Self::Item>;

    fn extent(&self) -> Result<Extent<'_>> {
        self.chain.extent()
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        let base = raw::Numbered { base: self.chain.bind(binder) };
        raw::Mapped { base, op: KeyAndPosition(binder.bind_op(self.key), PhantomData) }
    }
}

/// Keys of type `K`, beside the positions in `O`.
type Pairs<'a, K, O> = (SliceMut<'a, K>, O);
/// The op that takes the key from such a pair.
type First<K, J> = Builtin<((K, J),), OfKey<Identity>>;
type StorePairs<'a, G, C, K, O> = StoreGroups<
    G,
    Positioned<'a, C, K, <O as Output>::Item>,
    Pairs<'a, <K as Op<(<C as Chain>::Item,)>>::Out, O>,
>;

impl<G: Grouping, C: Chain, K: Op<(C::Item,), Out: SortKey>, D: Direction, O: InPlace<Item: Index>>
    Job for SortGroups<G, C, K, D, O, true>
{
    type Output = ();

    fn run_with(self, stream: &Stream, mut storage: TempStorage<'_>) -> Result<()> {
        let (SortedGroups { groups, key, direction }, mut output) = (self.sorted, self.output);
        let sizes = (&groups.grouping, groups.counts_filling(&output)?);
        CountingIterator::new(O::Item::default())
            .extent()?
            .require(sizes.1.shape.map_or(0, |shape| shape.len))?;
        let mut keys = Between::new(stream, &mut storage, output.extent()?.len()?)?;
        let chain = Positioned { chain: &groups.chain, key: &key, position: PhantomData };
        StoreGroups::write(
            stream,
            lend(&mut storage),
            sizes,
            &chain,
            &(keys.slots(), &mut output),
        )?;
        let first: First<K::Out, O::Item> = |request| request.answer(OfKey(Identity));
        sort(sizes, (keys.written(stream)?, output), first, direction).run_with(stream, storage)
    }

    fn scratch_bytes(&self) -> Result<usize> {
        let (counts, len) =
            (self.sorted.groups.counts_filling(&self.output)?, self.output.extent()?.len()?);
        let sort = Sort::<G, Pairs<K::Out, O>, First<K::Out, O::Item>, D>::scratch_bytes_for(len);
        Ok(StorePairs::<G, C, K, O>::scratch_bytes_for(counts)?
            .max(sort)
            .saturating_add(Between::<K::Out>::scratch_bytes(len)?))
    }

    fn kernels() -> Vec<&'static Desc> {
        [
            StorePairs::<G, C, K, O>::kernels(),
            Sort::<G, Pairs<K::Out, O>, First<K::Out, O::Item>, D>::kernels(),
        ]
        .concat()
    }
}

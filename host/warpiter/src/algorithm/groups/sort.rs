//! Sorts of groups. Unless the groups are short rows of a plain iterator, the chain's items are stored and then sorted in
//! place.

use super::grouping::{Counts, Grouping};
use super::{StoreGroups, short};
use crate::algorithm::between::{Between, lend};
use crate::algorithm::feed::Itself;
use crate::algorithm::sort::{Direction, SegmentedSort};
use crate::algorithm::storage::TempStorage;
use crate::algorithm::{Job, dispatch};
use crate::cpu::panics::with_stack_for;
use crate::error::Result;
use crate::iter::groups::{Chain, SortedGroups};
use crate::iter::{ConstantIterator, CountingIterator, DeviceIterator};
use crate::layout::Extent;
use crate::memory::SliceMut;
use crate::op::{Builtin, Op};
use crate::output::{InPlace, Output, Usage};
use crate::runtime::{Binder, Stream};
use crate::util::opaque_debug;
use std::marker::PhantomData;
use warpiter_device::desc::Desc;
use warpiter_device::group::{self as raw, Half, KeyAndPosition};
use warpiter_device::iter::{Index, MapOut};
use warpiter_device::kernel::sort::SortRows;
use warpiter_device::key::SortKey;
use warpiter_device::op::{Identity, OfKey, RawOp};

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
    /// [`CounterOverflow`](crate::Error::CounterOverflow), and segments [`TooNarrow`](crate::Error::TooNarrow) at the next wait.
    pub fn store<O: InPlace<Item: Index>>(self, output: O) -> SortGroups<G, C, K, D, O, true> {
        SortGroups { sorted: self, output }
    }
}

/// The sort in place of groups that are stored in `O`.
pub(super) type Sort<'a, G, O, K, D> =
    SegmentedSort<Itself, <G as Grouping>::Offsets<'a>, <G as Grouping>::InOrder<O>, K, D>;

pub(super) fn sort<G: Grouping, O: InPlace, K: Op<(O::Item,), Out: SortKey>, D: Direction>(
    (stream, storage): (&Stream, TempStorage<'_>),
    (grouping, counts): (&G, Counts),
    items: O,
    key: K,
    direction: D,
) -> Result<()> {
    let sort: Sort<G, O, K, D> = SegmentedSort::in_place(
        G::in_order(counts, items),
        grouping.offsets(counts),
        key,
        direction,
    );
    if const { G::IS_EVEN } {
        sort.run_on_rows(stream, storage, counts.shape.map_or(0, |shape| shape.len))
    } else {
        sort.run_with(stream, storage)
    }
}

/// The kernels that [`sort`] can launch.
pub(super) fn kernels<G: Grouping, O: InPlace, K: Op<(O::Item,), Out: SortKey>, D: Direction>()
-> Vec<&'static Desc> {
    if const { G::IS_EVEN } {
        Sort::<G, O, K, D>::kernels_on_rows()
    } else {
        Sort::<G, O, K, D>::kernels()
    }
}

/// The output of a sort of short rows, which takes one half of each item with its position.
type Halved<C, O, const POSITIONS: bool> =
    MapOut<<O as Output>::Raw, Half<<O as Output>::Item, POSITIONS>, (usize, <C as Chain>::Item)>;

impl<
    G: Grouping,
    C: Chain,
    K: Op<(C::Item,), Out: SortKey>,
    D: Direction,
    O: Output,
    const POSITIONS: bool,
> SortGroups<G, C, K, D, O, POSITIONS>
where
    Half<O::Item, POSITIONS>: RawOp<((usize, C::Item),), Out = O::Item>,
{
    const CAN_BE_SHORT: bool = G::IS_EVEN && C::IS_FLAT;

    fn is_short(counts: Counts) -> bool {
        Self::CAN_BE_SHORT && short::width::<C::Item, K::Raw>(counts).is_some()
    }

    /// Runs a job that [is short](Self::is_short), for these counts of its input and its output.
    fn run_short(self, stream: &Stream, counts: Counts) -> Result<()> {
        let (SortedGroups { groups, key, .. }, binder) = (self.sorted, &mut Binder::default());
        let input = groups.chain.into_flat();
        let output: Halved<C, O, POSITIONS> =
            MapOut::new(self.output.bind(binder, Usage::All), Half(PhantomData));
        let (ends, width) =
            ((input.bind(binder), binder.bind_op(&key), output), counts.items / counts.groups);
        // SAFETY: the caller has found a slot for each item, and `binder` lists all of the memory.
        with_stack_for::<C::Item>(|| unsafe {
            short::sort((stream, binder), (counts, width), ends, D::IS_DESCENDING)
        })
    }

    fn short_kernels() -> Vec<&'static Desc> {
        if const { Self::CAN_BE_SHORT } {
            dispatch::kernels::<
                SortRows<<C::Flat as DeviceIterator>::Raw, K::Raw, Halved<C, O, POSITIONS>>,
            >()
        } else {
            Vec::new()
        }
    }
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
        let counts = self.sorted.groups.counts_filling(&self.output)?;
        if const { Self::CAN_BE_SHORT } && Self::is_short(counts) {
            return self.run_short(stream, counts);
        }
        let SortedGroups { groups, key, direction } = self.sorted;
        let sizes = (&groups.grouping, counts);
        StoreGroups::write(stream, lend(&mut storage), sizes, &groups.chain, &self.output)?;
        sort((stream, storage), sizes, self.output, key, direction)
    }

    fn scratch_bytes(&self) -> Result<usize> {
        let counts = self.sorted.groups.counts_filling(&self.output)?;
        if Self::is_short(counts) {
            return Ok(0);
        }
        let len = self.output.extent()?.len()?;
        Ok(StoreGroups::<G, C, O>::scratch_bytes_for(counts)?
            .max(Sort::<G, O, K, D>::scratch_bytes_for(len)))
    }

    fn kernels() -> Vec<&'static Desc> {
        [Self::short_kernels(), StoreGroups::<G, C, O>::kernels(), kernels::<G, O, K, D>()].concat()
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
        let counts = self.sorted.groups.counts_filling(&self.output)?;
        CountingIterator::new(O::Item::default())
            .extent()?
            .require(counts.shape.map_or(0, |shape| shape.len))?;
        if const { Self::CAN_BE_SHORT } && Self::is_short(counts) {
            return self.run_short(stream, counts);
        }
        let (SortedGroups { groups, key, direction }, mut output) = (self.sorted, self.output);
        let sizes = (&groups.grouping, counts);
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
        sort((stream, storage), sizes, (keys.written(stream)?, output), first, direction)
    }

    fn scratch_bytes(&self) -> Result<usize> {
        let (counts, len) =
            (self.sorted.groups.counts_filling(&self.output)?, self.output.extent()?.len()?);
        if Self::is_short(counts) {
            return Ok(0);
        }
        let sort = Sort::<G, Pairs<K::Out, O>, First<K::Out, O::Item>, D>::scratch_bytes_for(len);
        Ok(StorePairs::<G, C, K, O>::scratch_bytes_for(counts)?
            .max(sort)
            .saturating_add(Between::<K::Out>::scratch_bytes(len)?))
    }

    fn kernels() -> Vec<&'static Desc> {
        [
            Self::short_kernels(),
            StorePairs::<G, C, K, O>::kernels(),
            kernels::<G, Pairs<K::Out, O>, First<K::Out, O::Item>, D>(),
        ]
        .concat()
    }
}

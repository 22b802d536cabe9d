//! `group_reduce` and `distinct` over ranks. Each rank folds its own entries, sends each group to the rank that its key's hash
//! names, and folds what it gets in rank order.

use super::counts::{CountsAlone, KINDS, store_first};
use super::lookup::ranges;
use super::{Collective, as_alone, id};
use crate::algorithm::Job;
use crate::algorithm::aggregate::{Aggregate, CollectAggregation, StoreAggregation};
use crate::algorithm::collect::IntoBuffer;
use crate::algorithm::search::lower_bound;
use crate::algorithm::sort::radix_sort_in_place;
use crate::algorithm::storage::TempStorage;
use crate::error::{Error, Result};
use crate::iter::aggregate::Unfiltered;
use crate::iter::{
    Aggregation, CountAggregation, CountingIterator, DeviceIterator, FilterIterator, all_of,
};
use crate::memory::{Buffer, fetch};
use crate::op::{Builtin, Op, Request, builtin, identity};
use crate::output::Output;
use crate::runtime::Stream;
use crate::world::Call;
use warpiter_device::DeviceValue;
use warpiter_device::desc::Desc;
use warpiter_device::group::Folding;
use warpiter_device::kernel::ranks::Owner;
use warpiter_device::key::SortKey;
use warpiter_device::op::{Identity, OfKey};

/// An aggregation whose groups can be spread over ranks.
pub trait Regroup: Aggregate {
    /// The groups that this rank gets.
    fn regroup(self, call: &mut Call<'_>) -> Result<Buffer<Self::Item>>;
}

/// The groups of an aggregation, for which it waits.
fn groups<A: Aggregate>(aggregation: &A, stream: &Stream) -> Result<Buffer<A::Item>> {
    // SAFETY: a store that succeeds has written its count and so many items, and the others are cut off.
    unsafe {
        let mut items = Buffer::uninit(stream, aggregation.room(stream)?)?;
        let count =
            fetch(stream, |count| aggregation.store(stream, None, (items.as_slice_mut(), count)))?;
        items.truncate(count);
        Ok(items)
    }
}

impl<K: SortKey, V: DeviceValue, I, S, T: DeviceValue, F, E> Regroup for Aggregation<I, S, T, F, E>
where
    I: DeviceIterator<Item = Option<(K, V)>>,
    F: Op<(T, T), Out = T, Raw: Folding<T, Total = V>>,
    E: Op<((K, V),)>,
    Self: Aggregate<Item = E::Out>,
    Aggregation<I, S, T, F, Builtin<((K, V),), Identity>>: Aggregate<Item = (K, V)>,
{
    fn regroup(self, call: &mut Call<'_>) -> Result<Buffer<E::Out>> {
        let Self { entries, op, finish, is_sorted, is_any_order, .. } = self;
        let (stream, ranks) = (call.stream, call.world.size());
        call.identify("groups", &[id::<(K, V)>(), id::<F::Raw>(), is_sorted.into()]);
        let local = Aggregation {
            is_any_order,
            ..Aggregation::<_, _, T, _, _>::new(entries, op, identity())
        };
        let received = {
            let (mut own, mut cuts) = (groups(&local, stream)?, stream.zeros(ranks + 1)?);
            let owner = move |request: Request<'_, ((K, V),)>| request.answer(Owner(ranks as u32));
            radix_sort_in_place(own.as_slice_mut()).by_key(owner).run(stream)?;
            lower_bound(own.iter().map(owner), CountingIterator::new(0), &mut cuts).run(stream)?;
            call.deal(own.as_slice(), &ranges(&cuts.to_vec(stream)?))?.0
        };
        let entries = FilterIterator(all_of(received.iter()).0, Unfiltered);
        let mut own = groups(
            &Aggregation {
                is_any_order,
                ..Aggregation::<_, _, T, _, _>::new(entries, local.op, identity())
            },
            stream,
        )?;
        drop(received);
        if is_sorted {
            radix_sort_in_place(own.as_slice_mut())
                .by_key(builtin::<_, OfKey<Identity>>())
                .together(call, None)?;
        }
        own.iter().map(finish).to_buffer().run(stream)
    }
}

impl<A: Regroup> Collective for IntoBuffer<CollectAggregation<A>> {
    as_alone!();

    fn together(self, call: &mut Call<'_>, _: TempStorage<'_>) -> Result<Buffer<A::Item>> {
        self.0.0.regroup(call)
    }
}

impl<A: Regroup> Collective for CollectAggregation<A> {
    as_alone!();

    fn together(self, call: &mut Call<'_>, _: TempStorage<'_>) -> Result<Vec<A::Item>> {
        self.0.regroup(call)?.to_vec(call.stream)
    }
}

impl<A: Regroup> Collective for CountAggregation<A> {
    as_alone!();

    fn together(self, call: &mut Call<'_>, _: TempStorage<'_>) -> Result<usize> {
        let own = self.0.regroup(call.identify("count", &[]))?.len();
        Ok(call.offsets(own)?[call.world.size()])
    }
}

impl<A: Regroup, O: Output<Item = A::Item>, C: Output<Item = usize>> Collective
    for StoreAggregation<A, O, C>
{
    type Outcome = ();

    fn alone(self, stream: &Stream, _: TempStorage<'_>) -> Result<()> {
        self.groups.store(stream, None, (self.output, CountsAlone(self.count, 1)))
    }

    fn together(self, call: &mut Call<'_>, _: TempStorage<'_>) -> Result<()> {
        self.count.extent()?.require(KINDS)?;
        let (own, stream) = (self.groups.regroup(call)?, call.stream);
        if own.len() > self.output.extent()?.addressable()? {
            return Err(Error::OutputTooShort);
        }
        let offsets = call.offsets(own.len())?;
        let counts =
            stream.upload(&[own.len(), offsets[call.world.rank()], offsets[call.world.size()]])?;
        store_first(stream, own.as_slice(), &self.output)?;
        store_first(stream, counts.as_slice(), &self.count)
    }

    fn local_kernels() -> Vec<&'static Desc> {
        A::store_kernels::<O, CountsAlone<C>>()
    }
}

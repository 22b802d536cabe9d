//! Sorts over ranks. Each rank sorts its items, the ranks find exact cuts, and each merges the runs that it then gets.

use super::cuts::{Pivots, Shares};
use super::table::{Described, Rows, Table};
use super::{Collective, as_alone, id};
use crate::algorithm::Job;
use crate::algorithm::collect::length;
use crate::algorithm::feed::{Fed, Feed};
use crate::algorithm::merge::merge;
use crate::algorithm::search::{lower_bound, upper_bound};
use crate::algorithm::sort::{Argsort, Ends, MergeSort, Pairs, RadixSort, merge_sort};
use crate::algorithm::storage::TempStorage;
use crate::algorithm::transform::transform;
use crate::error::Result;
use crate::iter::{DeviceIterator, Positions, TakeIterator};
use crate::memory::Buffer;
use crate::op::{Op, Request, builtin};
use crate::output::{InPlace, Output};
use crate::runtime::{Binder, Stream};
use crate::world::{Call, Route, starts};
use std::ops::Range;
use warpiter_device::DeviceValue;
use warpiter_device::iter::{Index, Raw, RawUpdate};
use warpiter_device::kernel::ranks::ByDigits;
use warpiter_device::key::{Ordinal, SortKey};
use warpiter_device::op::{Identity, OfKey};

/// The columns of an output.
type Of<O> = <<O as Output>::Raw as RawUpdate>::Columns;

/// For each of all ranks' pivots but its own, the number of this rank's items that come before it.
fn count_before<C: Described>(
    call: &mut Call<'_>,
    sorted: &Table<C>,
    Pivots { drawn, places, own: Range { start, end } }: Pivots<'_>,
    less: &impl Op<(C::Item, C::Item), Out = bool>,
) -> Result<Vec<usize>> {
    let (stream, each) = (call.stream, drawn.len());
    // SAFETY: the columns are replaced by zeros, which an empty rank sends and no rank reads.
    let own = unsafe { Table::<C>::uninit(stream, each)? }
        .with_columns(each, |column| stream.zeros(column.len()))?;
    if sorted.len > 0 {
        transform(sorted.all().gather(&stream.upload(drawn)?), own.all()).run(stream)?;
    }
    let all = own.with_columns(each * call.world.size(), |column| call.gather_items(column))?;
    let (mut counts, places) = (stream.zeros(places.len())?, stream.upload(places)?);
    // Of equal keys, those of earlier ranks come first.
    lower_bound(sorted.all(), all.all().gather(places.slice(..start)?), counts.slice_mut(..start)?)
        .by(less)
        .run(stream)?;
    upper_bound(sorted.all(), all.all().gather(places.slice(end..)?), counts.slice_mut(end..)?)
        .by(less)
        .run(stream)?;
    counts.to_vec(stream)
}

/// Brings each rank the items that belong in its output. Returns those, and where the sorted run from each rank starts.
fn spread<I: Feed<O>, O: InPlace<Raw: RawUpdate<Columns: Described>>>(
    call: &mut Call<'_>,
    Ends { input, output }: &mut Ends<I, O>,
    less: &impl Op<(O::Item, O::Item), Out = bool>,
    sort: impl FnOnce(TakeIterator<Fed<'_, I, O>>, Rows<'_, Of<O>>) -> Result<()>,
) -> Result<(Table<Of<O>>, Vec<usize>)> {
    let (stream, rank, ranks) = (call.stream, call.world.rank(), call.world.size());
    let lens = [length(&Fed(&*input, &*output), stream)?, output.extent()?.len()?];
    let shares = Shares::of(call.identify("sort", &[id::<Of<O>>()]), lens)?;
    input.start_items_at(shares.items[rank]);
    // SAFETY: the sorted items are read only once the wait has found them good, and the others only after the swap. Each rank
    // receives as many as the others have told it.
    unsafe {
        let (sorted, binder) = (Table::uninit(stream, lens[0])?, &mut Binder::default());
        sort(Fed(&*input, &*output).take(lens[0]), sorted.all())?;
        DeviceIterator::bind(&sorted.all(), binder);
        call.wait_for(binder)?;
        let cuts = shares.cuts(call, Of::<O>::FOOTPRINT.bytes, |call, pivots| {
            count_before(call, &sorted, pivots, less)
        })?;
        let runs =
            starts(call.tell(&cuts.windows(2).map(|pair| pair[1] - pair[0]).collect::<Vec<_>>())?)?;
        let (received, mut route) = (Table::uninit(stream, runs[ranks])?, Route::default());
        for peer in 0..ranks {
            sorted
                .rows(cuts[peer]..cuts[peer + 1])
                .bytes()
                .for_each(|column| route.send(peer, column));
            received
                .rows(runs[peer]..runs[peer + 1])
                .bytes()
                .for_each(|column| route.receive(peer, column));
        }
        call.swap(route).map(|()| (received, runs))
    }
}

/// Merges sorted runs two by two. Of equal items, those of earlier runs come first.
fn merge_runs<C: Described>(
    stream: &Stream,
    (mut from, mut runs): (Table<C>, Vec<usize>),
    output: impl Output<Item = C::Item>,
    less: &impl Op<(C::Item, C::Item), Out = bool>,
) -> Result<()> {
    let (len, mut spare) = (from.len, None);
    let edge = |runs: &[usize], number: usize| runs.get(number).copied().unwrap_or(len);
    runs.dedup();
    while runs.len() > 3 {
        // SAFETY: the round writes every item. Unless any bits are valid, the next reads them only if it has succeeded.
        let to = spare.take().map_or_else(|| unsafe { Table::<C>::uninit(stream, len) }, Ok)?;
        for first in (0..runs.len() - 1).step_by(2) {
            let [start, middle, end] = [0, 1, 2].map(|k| edge(&runs, first + k));
            merge(from.rows(start..middle), from.rows(middle..end), to.rows(start..end))
                .by(less)
                .run(stream)?;
        }
        if !C::Item::ANY_BITS {
            stream.synchronize()?;
        }
        runs = runs.into_iter().step_by(2).chain([len]).collect();
        runs.dedup();
        spare = Some(std::mem::replace(&mut from, to));
    }
    let middle = edge(&runs, 1);
    merge(from.rows(0..middle), from.rows(middle..len), output).by(less).run(stream)
}

impl<I: Feed<O>, O, K: SortKey, F> Collective for RadixSort<I, O, F>
where
    O: InPlace<Raw: RawUpdate<Columns: Described>>,
    F: Op<(O::Item,), Out = K>,
{
    as_alone!();

    fn together(self, call: &mut Call<'_>, _: TempStorage<'_>) -> Result<()> {
        let (Self { mut ends, order, ref key }, stream) = (self, call.stream);
        let digits = order.digits(K::Ordinal::BITS)?;
        call.identify(
            "radix",
            &[id::<F::Raw>(), digits.begin.into(), digits.end.into(), digits.is_descending.into()],
        );
        let less = &|request: Request<'_, (O::Item, O::Item)>| {
            request.answer_with(|binder| ByDigits(binder.bind_op(key), digits))
        };
        let runs = spread(call, &mut ends, less, |input, output| {
            RadixSort { ends: Ends { input, output }, order, key }.run(stream)
        })?;
        merge_runs(stream, runs, ends.output, less)
    }
}

impl<I: Feed<O>, O, F> Collective for MergeSort<I, O, F>
where
    O: InPlace<Raw: RawUpdate<Columns: Described>>,
    F: Op<(O::Item, O::Item), Out = bool>,
{
    as_alone!();

    fn together(self, call: &mut Call<'_>, _: TempStorage<'_>) -> Result<()> {
        let (Self { mut ends, ref less }, stream) = (self, call.stream);
        call.identify("merge", &[id::<F::Raw>()]);
        let (received, _) = spread(call, &mut ends, less, |input, output| {
            merge_sort(input, output, less).run(stream)
        })?;
        // Unlike a merge, a sort keeps every item whatever the comparison answers.
        merge_sort(received.all(), ends.output, less).run(stream)
    }
}

impl<I: DeviceIterator<Item: SortKey>, O> Collective for Argsort<I, O>
where
    O: InPlace<Item: Index, Raw: RawUpdate<Columns: Described>>,
{
    as_alone!();

    fn together(self, call: &mut Call<'_>, _: TempStorage<'_>) -> Result<()> {
        // SAFETY: the sort only writes these.
        let mut keys = unsafe { Buffer::uninit(call.stream, self.output.extent()?.len()?)? };
        let input = Pairs { keys: self.keys, values: Positions::<O::Item>::default() };
        let (ends, key) =
            (Ends { input, output: (&mut keys, self.output) }, builtin::<_, OfKey<Identity>>());
        RadixSort { ends, order: self.order, key }.together(call, None)
    }
}

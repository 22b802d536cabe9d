//! The steps of an aggregation of an input that has indices. `kernel::aggregate` explains them.
//!
//! Only the device knows the route, so every step that it might take is enqueued, with a length on the device that is 0 if
//! the step is not taken.

use super::scratch::{Columns, Ledger, Slots};
use crate::algorithm::between::lend;
use crate::algorithm::dispatch::{self, tuning_of};
use crate::algorithm::expand::{RunningSum, running_sum};
use crate::algorithm::feed::FirstOfItself;
use crate::algorithm::runs::{ReduceByKey, reduce_by_key};
use crate::algorithm::select::{Stored, sink};
use crate::algorithm::sort::{RadixSort, radix_sort};
use crate::algorithm::storage::TempStorage;
use crate::algorithm::{Job, partial};
use crate::error::Result;
use crate::iter::{
    BufferIterator, DeviceIterator, FilterIterator, Lent, TakeIterator, Through, TransformIterator,
    ZipIterator, all_of,
};
use crate::memory::{Buffer, Slice, SliceMut};
use crate::op::{Builtin, Op, builtin, wrapped};
use crate::output::{Output, Usage};
use crate::plan::aggregate::AggregatePlan;
use crate::runtime::{Binder, Stream};
use std::marker::PhantomData;
use std::mem::offset_of;
use warpiter_device::DeviceValue;
use warpiter_device::desc::Desc;
use warpiter_device::group::Folding;
use warpiter_device::kernel::Sink;
use warpiter_device::kernel::aggregate::{
    Append, Choose, Collect, FoldInTables, HashOfKey, MOST_ENTRY_BYTES, Merge, Route, Survey,
};
use warpiter_device::key::SortKey;
use warpiter_device::op::{Identity, Level, OfKey, Present, RawOp, Unwrap};

/// The start of an input, as far as a field of the route says.
type Bounded<'a, I> = TakeIterator<I, Slice<'a, usize>>;
type Input<'a, I> = Bounded<'a, Lent<'a, I>>;
type Unwrapped<'a, I, K, V> = TransformIterator<Builtin<(Option<(K, V)>,), Unwrap>, Input<'a, I>>;
type Stores<'a, I, K, V> = Stored<I, (K, V), Slots<'a, K, V>, SliceMut<'a, usize>>;
type Sorted<'a, K, V> =
    Through<Bounded<'a, ZipIterator<(BufferIterator<'a, K>, BufferIterator<'a, V>)>>, Present>;

type ByHash<K, V> = Builtin<((K, V),), HashOfKey>;
type ByKey<K, V> = Builtin<((K, V),), OfKey<Identity>>;
type Sort<'a, I, K, V> = RadixSort<Unwrapped<'a, I, K, V>, Slots<'a, K, V>, ByHash<K, V>>;
type SortInPlace<'a, K, V, By> = RadixSort<FirstOfItself<'a>, Slots<'a, K, V>, By>;
type Fold<'a, K, V, R> = ReduceByKey<
    Bounded<'a, BufferIterator<'a, K>>,
    Builtin<(K, K), Level>,
    Bounded<'a, BufferIterator<'a, V>>,
    SliceMut<'a, K>,
    SliceMut<'a, V>,
    SliceMut<'a, usize>,
    Builtin<(V, V), R>,
>;

/// An aggregation of entries `(K, V)`, whose values are totals of a fold of `T`. Unless `FILTERS`, every entry is present.
pub(super) struct Steps<'a, K, V, T, F, const FILTERS: bool> {
    pub(super) op: &'a F,
    pub(super) is_sorted: bool,
    pub(super) is_any_order: bool,
    pub(super) entry: PhantomData<(K, V, T)>,
}

impl<K: SortKey, V: DeviceValue, T: DeviceValue, F, const FILTERS: bool>
    Steps<'_, K, V, T, F, FILTERS>
where
    F: Op<(T, T), Out = T, Raw: Folding<T, Total = V>>,
{
    const ENTRY_BYTES: usize = size_of::<K>() + size_of::<V>();
    /// Whether entries are small enough for tables. If not, they are all leftovers.
    const HAS_TABLES: bool = Self::ENTRY_BYTES <= MOST_ENTRY_BYTES;

    /// The storage for at most `len` entries, on any device.
    pub(super) fn scratch_bytes<I: DeviceIterator<Item = Option<(K, V)>>>(
        len: usize,
    ) -> Result<usize> {
        let (ranges, columns) =
            (AggregatePlan::most_ranges(len), Columns::<K, V>::scratch_bytes(len)?);
        let beside_groups =
            RunningSum::scratch_bytes_for(2 * ranges + 1)
                .max(Fold::<K, V, Merge<T, F::Raw>>::scratch_bytes_for(len));
        let steps = SortInPlace::<K, V, ByKey<K, V>>::scratch_bytes_for(len)
            .max(SortInPlace::<K, V, ByHash<K, V>>::scratch_bytes_for(len))
            .max(Stores::<Input<'_, I>, K, V>::storage_bytes(len))
            .max(columns.saturating_add(beside_groups));
        Ok(Ledger::scratch_bytes(ranges)?.saturating_add(columns).saturating_add(steps))
    }

    pub(super) fn kernels<
        I: DeviceIterator<Item = Option<(K, V)>>,
        O: Output<Item = (K, V)>,
        C: Output<Item = usize>,
    >() -> Vec<&'static Desc> {
        let mut all = Vec::new();
        if const { !Self::HAS_TABLES } {
            all.extend(Stores::<I, K, V>::kernels());
        } else {
            if const { FILTERS } {
                all.extend(Stores::<Input<'_, I>, K, V>::kernels());
            }
            all.extend(dispatch::kernels::<Survey<I::Raw>>());
            all.extend(dispatch::kernels::<Choose>());
            all.extend(if const { FILTERS } {
                SortInPlace::<K, V, ByHash<K, V>>::kernels()
            } else {
                Sort::<I, K, V>::kernels()
            });
            all.extend(dispatch::kernels::<
                FoldInTables<K, V, <Input<'_, I> as DeviceIterator>::Raw, Merge<T, F::Raw>, false>,
            >());
            all.extend(dispatch::kernels::<
                FoldInTables<
                    K,
                    V,
                    <Sorted<'_, K, V> as DeviceIterator>::Raw,
                    Merge<T, F::Raw>,
                    true,
                >,
            >());
            all.extend(RunningSum::kernels());
            all.extend(dispatch::kernels::<Collect<K, V, O::Raw>>());
        }
        let append = dispatch::kernels::<Append<K, V, O::Raw, C::Raw>>();
        [
            all,
            SortInPlace::<K, V, ByKey<K, V>>::kernels(),
            Fold::<K, V, Merge<T, F::Raw>>::kernels(),
            append,
        ]
        .concat()
    }

    /// Writes the groups and their number. It has read all of the input before it writes either.
    pub(super) fn run<
        I: DeviceIterator<Item = Option<(K, V)>>,
        O: Output<Item = (K, V)>,
        C: Output<Item = usize>,
    >(
        &self,
        (stream, storage): (&Stream, TempStorage<'_>),
        input: &I,
        (output, count): (&O, &C),
    ) -> Result<()> {
        let (len, last) = (input.extent()?.len()?, &mut Binder::default());
        count.extent()?.require(1)?;
        let outputs = (sink(output, last)?, count.bind(last, Usage::First));
        stream.admit(last)?;
        let had_failures = last.may_leave_failures();
        // Steps that are not taken would each allocate, and a graph would keep all of that.
        let mut own;
        let mut storage = match storage {
            None if stream.device().is_cuda() => {
                // SAFETY: the steps write their scratch before they read it.
                own = unsafe { Buffer::uninit(stream, Self::scratch_bytes::<I>(len)?)? };
                Some(own.as_slice_mut())
            }
            storage => storage.map(|storage| SliceMut(storage.0)),
        };
        let plan =
            AggregatePlan::new(len, Self::ENTRY_BYTES.min(MOST_ENTRY_BYTES), tuning_of(stream));
        let ledger = Ledger::new(stream, &mut storage, plan.ranges)?;
        let mut entries = Columns::new(stream, &mut storage, len)?;
        let leftovers = ledger.field(offset_of!(Route, leftovers))?;
        if const { Self::HAS_TABLES } {
            self.sort_by_window(
                (stream, lend(&mut storage)),
                (input, plan),
                (&ledger, &mut entries),
            )?;
            self.fold_in_tables(
                (stream, lend(&mut storage)),
                (input, plan),
                (&ledger, &mut entries),
                output,
            )?;
        } else {
            FilterIterator(Lent(input), ())
                .store(entries.slots(), SliceMut(leftovers))
                .run_with(stream, lend(&mut storage))?;
        }
        let by_key: ByKey<K, V> = builtin();
        RadixSort::new(FirstOfItself(leftovers), entries.slots())
            .by_key(by_key)
            .run_with(stream, lend(&mut storage))?;
        entries.await_values(stream)?;
        let (mut groups, same): (_, Builtin<(K, K), Level>) =
            (Columns::new(stream, &mut storage, len)?, builtin());
        let (keys, values) =
            (entries.0.slice().iter().take(leftovers), entries.1.slice().iter().take(leftovers));
        let op = wrapped(self.op, |op| Merge::<T, _>(op, PhantomData));
        let folded = SliceMut(ledger.field(offset_of!(Route, folded))?);
        reduce_by_key(keys, values, groups.0.slots(), groups.1.slots(), folded, op)
            .by(same)
            .run_with(stream, storage)?;
        groups.await_values(stream)?;
        let (route, finals, groups) = (ledger.route(last), ledger.finals(last), groups.bind(last));
        let append = Append { len, route, finals, groups, output: outputs.0, count: outputs.1 };
        // SAFETY: the sink has its capacity, the count has a slot, and `last` lists all of the memory.
        unsafe { dispatch::run(stream, last, None, append)? };
        partial::clear_counted(stream, had_failures, output, count);
        Ok(())
    }

    /// Chooses the route, and sorts the entries if that has any passes.
    fn sort_by_window<I: DeviceIterator<Item = Option<(K, V)>>>(
        &self,
        (stream, mut storage): (&Stream, TempStorage<'_>),
        (input, AggregatePlan { limits, most_passes, .. }): (&I, AggregatePlan),
        (ledger, entries): (&Ledger<'_>, &mut Columns<'_, K, V>),
    ) -> Result<()> {
        let (len, binder) = (entries.0.slice().len(), &mut Binder::default());
        let survey = Survey { len, route: ledger.route(binder), limits, input: input.bind(binder) };
        // SAFETY: the length is the input's own, and `binder` lists all of the memory.
        unsafe { dispatch::run(stream, binder, None, survey)? };
        let choose = |is_again| {
            let binder = &mut Binder::default();
            let choose = Choose {
                route: ledger.route(binder),
                limits,
                most_passes,
                is_sorted: self.is_sorted,
                is_again,
            };
            // SAFETY: `binder` lists the route.
            unsafe { dispatch::run(stream, binder, None, choose) }
        };
        choose(false)?;
        if const { FILTERS } && most_passes > 0 {
            let (sorted, kept) =
                (ledger.field(offset_of!(Route, sorted))?, ledger.field(offset_of!(Route, len))?);
            FilterIterator(Lent(input).take(sorted), ())
                .store(entries.slots(), SliceMut(kept))
                .run_with(stream, lend(&mut storage))?;
            choose(true)?;
        }
        for passes in 1..=most_passes {
            let count = ledger
                .field(offset_of!(Route, in_passes) + passes as usize * size_of::<usize>())?;
            let (key, bits, storage): (ByHash<K, V>, _, _) =
                (builtin(), 32 - 8 * passes.., lend(&mut storage));
            if const { FILTERS } {
                RadixSort::new(FirstOfItself(count), entries.slots())
                    .by_key(key)
                    .bits(bits)
                    .run_with(stream, storage)?;
            } else {
                let all: Unwrapped<'_, I, K, V> = Lent(input).take(count).map(builtin());
                radix_sort(all, entries.slots())
                    .by_key(key)
                    .bits(bits)
                    .run_with(stream, storage)?;
            }
        }
        entries.await_values(stream)
    }

    /// Folds the input or the sorted entries. The final groups go to the output, and the leftovers take the entries' place.
    fn fold_in_tables<I: DeviceIterator<Item = Option<(K, V)>>, O: Output<Item = (K, V)>>(
        &self,
        (stream, mut storage): (&Stream, TempStorage<'_>),
        (input, plan): (&I, AggregatePlan),
        (ledger, entries): (&Ledger<'_>, &mut Columns<'_, K, V>),
        output: &O,
    ) -> Result<()> {
        let (len, binder) = (entries.0.slice().len(), &mut Binder::default());
        let mut groups = Columns::new(stream, &mut storage, len)?;
        let unsorted = Lent(input).take(ledger.field(offset_of!(Route, in_passes))?);
        self.fold::<_, false>(stream, (&unsorted, plan), (ledger, &mut groups))?;
        if plan.most_passes > 0 {
            let sorted = entries
                .0
                .slice()
                .iter()
                .zip(entries.1.slice())
                .take(ledger.field(offset_of!(Route, sorted))?);
            self.fold::<_, true>(stream, (&all_of(sorted).0, plan), (ledger, &mut groups))?;
        }
        running_sum(ledger.counts()?).run_with(stream, storage)?;
        let collect = Collect {
            route: ledger.route(binder),
            pieces: ledger.pieces(groups.bind(binder), binder),
            leftovers: Sink { output: entries.bind(binder), capacity: len },
            output: sink(output, binder)?,
        };
        // SAFETY: the counts have been scanned, each sink has its capacity, and `binder` lists all of the memory.
        unsafe { dispatch::run(stream, binder, None, collect) }
    }

    fn fold<I: DeviceIterator<Item = Option<(K, V)>>, const SORTED: bool>(
        &self,
        stream: &Stream,
        (input, plan): (&I, AggregatePlan),
        (ledger, groups): (&Ledger<'_>, &mut Columns<'_, K, V>),
    ) -> Result<()> {
        let binder = &mut Binder::default();
        let kernel = FoldInTables::<K, V, _, _, SORTED> {
            len: groups.0.slice().len(),
            route: ledger.route(binder),
            pieces: ledger.pieces(groups.bind(binder), binder),
            size: plan.size,
            commutes: self.is_any_order || <F::Raw as RawOp<(T, T)>>::COMMUTES,
            has_finals: !self.is_sorted,
            input: input.bind(binder),
            op: Merge::<T, _>(binder.bind_op(self.op), PhantomData),
        };
        // SAFETY: there is a place for a group for each entry, the ledger has the plan's ranges, and `binder` lists all of the memory.
        unsafe { dispatch::run(stream, binder, None, kernel) }
    }
}

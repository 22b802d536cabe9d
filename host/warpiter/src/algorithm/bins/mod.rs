//! `reduce_by_index`.

mod cpu;
mod expanded;

use super::Job;
use super::between::{Between, lend};
use super::dispatch::{self, Choice, OnGpu, tuning_of};
use super::sort::{RadixSort, radix_sort};
use super::storage::{self, TempStorage};
use crate::cpu::panics::with_stack_for;
use crate::error::{Error, Result};
use crate::iter::{
    DeviceIterator, FilterIterator, Lent, ReduceByIndex, SkipIterator, TakeIterator,
    TransformIterator,
};
use crate::memory::SliceMut;
use crate::op::{Builtin, Op, builtin};
use crate::output::{InPlace, Usage};
use crate::plan::bins::BinsPlan;
use crate::runtime::{Binder, Stream};
use warpiter_device::DeviceValue;
use warpiter_device::desc::{Desc, Describe};
use warpiter_device::group::Folding;
use warpiter_device::iter::{AsLongAs, Contiguous, Index, Map, RawInput, RawUpdate, Skipped};
use warpiter_device::kernel::bins::{
    AddAtomically, BinOf, Entry, FoldPrivately, Gather, Tables, ToEntry, mode,
};
use warpiter_device::op::RawOp;
use warpiter_device::tuning::Tuning;

/// Atomics at random are slower than a sort once a table is too large for L2.
const CACHED_BYTES: usize = 32 << 20;
/// The largest value. Each warp's table must have a slot, and the sort a place.
const MOST_VALUE_BYTES: usize = 2048;

fn entries<J: Index, T: DeviceValue, I: DeviceIterator<Item = Option<(J, T)>>>(
    input: I,
) -> Entries<I> {
    input.map(builtin::<_, ToEntry>())
}

/// The kernel that folds entries into private tables, and then the one that gathers those.
/// The flag says whether each lane can have a table.
struct InTables<I, O, F, const SORTED: bool>(FoldPrivately<I, O, F, { mode::WARPS }>, bool);

impl<I: Copy, O: Copy, F: Copy, const SORTED: bool> InTables<I, O, F, SORTED> {
    fn in_mode<const MODE: usize>(&self) -> FoldPrivately<I, O, F, MODE> {
        let FoldPrivately { len, tables, input } = self.0;
        FoldPrivately { len, tables, input }
    }
}

impl<T: Copy, I, O, F, const SORTED: bool> OnGpu for InTables<I, O, F, SORTED>
where
    I: RawInput<Item = Entry<T>> + Describe,
    O: RawUpdate<Item = T> + Describe,
    F: Folding<T> + Describe,
{
    fn offer_kernels(choice: &mut impl Choice<Self>) {
        if const { SORTED } {
            choice.offer(|job| Some(job.in_mode::<{ mode::SORTED }>()));
        } else {
            choice.offer(|job| job.1.then(|| job.in_mode::<{ mode::LANES }>()));
            choice.offer(|job| Some(job.0));
        }
        choice.then();
        choice.offer(|Self(kernel, _)| Some(Gather(kernel.tables)));
    }
}

type Key<T> = Builtin<(Entry<T>,), BinOf>;
/// The items that are sorted at once.
type Round<'a, I> = TakeIterator<SkipIterator<Lent<'a, I>>>;
type Entries<I> = TransformIterator<Builtin<(<I as DeviceIterator>::Item,), ToEntry>, I>;
type Sort<'a, I, T> = RadixSort<Entries<Round<'a, I>>, SliceMut<'a, Entry<T>>, Key<T>>;
type Sorted<I, T> = AsLongAs<Contiguous<Entry<T>>, Skipped<<I as DeviceIterator>::Raw>>;

impl<I, O, F, S> ReduceByIndex<I, O, F, S> {
    /// Lets each bin take its values in any order, which is quicker for a sum into many bins. Floats can then differ from run
    /// to run, and on a GPU such a sum of `f32` takes subnormal numbers for zero.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (pairs, mut table) = (stream.upload(&[(1u32, 0.5f32), (1, 2.0)])?, stream.zeros(2)?);
    /// pairs.iter().reduce_by_index(&mut table, Sum).any_order().run(&stream)?;
    /// assert_eq!(table.to_vec(&stream)?, [0.0, 2.5]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn any_order(self) -> Self {
        Self { is_any_order: true, ..self }
    }
}

/// A table, and how values are folded into it.
struct Bins<O, F> {
    table: O,
    op: F,
    is_any_order: bool,
}

impl<I, O, F, S> ReduceByIndex<I, O, F, S> {
    fn split(self) -> (FilterIterator<I, S>, Bins<O, F>) {
        (self.items, Bins { table: self.table, op: self.op, is_any_order: self.is_any_order })
    }
}

impl<T: DeviceValue, O: InPlace<Item = T>, F: Op<(T, T), Out = T>> Bins<O, F> {
    const TOTAL_BYTES: usize = size_of::<<F::Raw as Folding<T>>::Total>();
    const SLOT_BYTES: usize = size_of::<Option<<F::Raw as Folding<T>>::Total>>();
    const CAN_BE_ATOMIC: bool = <F::Raw as RawOp<(T, T)>>::ATOMIC.is_some() && O::IS_PLAIN;

    /// The number of bins in a table.
    fn count(table: &O) -> Result<u32> {
        const {
            assert!(
                Self::SLOT_BYTES <= MOST_VALUE_BYTES + 16,
                "values of more than 2 KiB cannot be reduced by index"
            )
        };
        let bins = u32::try_from(table.extent()?.len()?).ok().filter(|&bins| bins < u32::MAX);
        bins.ok_or(Error::BadBins { reason: "it can have at most 2^32 - 2 bins" })
    }

    fn plan(len: usize, bins: u32, tuning: Option<&Tuning>) -> BinsPlan {
        BinsPlan::new(len, bins.max(1) as usize, Self::TOTAL_BYTES, tuning)
    }

    /// The items of type `(J, T)` that are sorted at once. Two copies of their entries and a look-back then take at most twice
    /// the size of all `len`.
    fn round_len<J>(len: usize) -> usize {
        let rounds = (9 * size_of::<Entry<T>>()).div_ceil(8 * (size_of::<J>() + size_of::<T>()));
        len.div_ceil(rounds).next_multiple_of(1 << 16).min(len)
    }

    /// Whether each lane has a table.
    fn has_copies(&self, plan: BinsPlan) -> bool {
        plan.fits_copies && (self.is_any_order || <F::Raw as RawOp<(T, T)>>::COMMUTES)
    }

    /// The private tables of a plan.
    fn tables(
        &self,
        (stream, storage): (&Stream, TempStorage<'_>),
        plan: BinsPlan,
        binder: &mut Binder,
    ) -> Result<Tables<O::Raw, F::Raw>> {
        let (output, op) = (self.table.bind(binder, Usage::Update), binder.bind_op(&self.op));
        let (workspace, offset) = plan.workspace(Self::SLOT_BYTES);
        let memory = storage::workspace(stream, binder, storage, workspace)?;
        Ok(Tables {
            owners: memory.cast(),
            totals: memory.wrapping_add(offset),
            count: plan.tables as u32,
            bins: Self::count(&self.table)?,
            window: plan.window as u32,
            output,
            op,
        })
    }

    /// Folds entries by a plan. `bind` gives the `len` of them, which are in order of window if `SORTED`.
    fn in_tables<R: RawInput<Item = Entry<T>> + Describe, const SORTED: bool>(
        &self,
        (stream, storage): (&Stream, TempStorage<'_>),
        (len, plan): (usize, BinsPlan),
        bind: impl FnOnce(&mut Binder) -> R,
    ) -> Result<()> {
        let binder = &mut Binder::default();
        let (input, tables) = (bind(binder), self.tables((stream, storage), plan, binder)?);
        let has_copies = self.has_copies(plan);
        let kernels = InTables::<_, _, _, SORTED>(FoldPrivately { len, tables, input }, has_copies);
        // SAFETY: the callers have checked both lengths, the workspace is the plan's, and `binder` lists all of the memory.
        unsafe { dispatch::run(stream, binder, None, kernels) }
    }

    /// Folds `len` entries by atomics, if they can be and that is the quickest way.
    fn atomically(
        &self,
        stream: &Stream,
        input: &impl DeviceIterator<Item = Entry<T>>,
        (len, bins): (usize, u32),
    ) -> Option<Result<()>> {
        let is_exact = <F::Raw as RawOp<(T, T)>>::ATOMIC?;
        let suits = (self.is_any_order
            || is_exact && bins as usize * size_of::<T>() <= CACHED_BYTES)
            && !stream.is_cpu();
        let (table, binder) =
            (self.table.as_dense().filter(|_| suits)?.first(), &mut Binder::default());
        self.table.bind(binder, Usage::Update);
        let (input, op) = (input.bind(binder), binder.bind_op(&self.op));
        // SAFETY: the table is dense and borrowed mutably, and `binder` lists all of the memory.
        Some(unsafe {
            dispatch::run(stream, binder, None, AddAtomically { len, table, bins, input, op })
        })
    }

    /// Folds the items of an input that are present.
    fn fold<J: Index, I: DeviceIterator<Item = Option<(J, T)>>>(
        &self,
        (stream, mut storage): (&Stream, TempStorage<'_>),
        input: &I,
    ) -> Result<()> {
        let (len, bins, tuning) =
            (input.extent()?.len()?, Self::count(&self.table)?, tuning_of(stream));
        let (plan, all) = (Self::plan(len, bins, tuning), entries(Lent(input)));
        if plan.window >= bins as usize {
            return self
                .in_tables::<_, false>((stream, storage), (len, plan), |binder| all.bind(binder));
        }
        if const { Self::CAN_BE_ATOMIC }
            && let Some(outcome) = self.atomically(stream, &all, (len, bins))
        {
            return outcome;
        }
        let most = Self::round_len::<J>(len);
        let (mut sorted, plan) =
            (Between::new(stream, &mut storage, most)?, Self::plan(most, bins, tuning));
        for first in (0..len.max(1)).step_by(most.max(1)) {
            let (len, key): (_, Key<T>) = (most.min(len - first), builtin());
            let round = Lent(input).skip(first).take(len);
            radix_sort(entries(Lent(&round)), sorted.slots().slice(..len)?)
                .by_key(key)
                .bits(plan.window.ilog2()..(bins - 1).ilog2() + 1)
                .run_with(stream, lend(&mut storage))?;
            let items = sorted.slice().slice(..len)?.iter();
            self.in_tables::<Sorted<I, T>, true>(
                (stream, lend(&mut storage)),
                (len, plan),
                |binder| AsLongAs { items: items.bind(binder), source: round.bind(binder) },
            )?;
        }
        Ok(())
    }

    /// The storage for that, on any device.
    fn scratch_bytes<J: Index, I: DeviceIterator<Item = Option<(J, T)>>>(
        len: usize,
        bins: u32,
    ) -> Result<usize> {
        Tuning::all().map(Some).chain([None]).try_fold(0, |most: usize, tuning| {
            let tables =
                |len| Self::plan(len, bins, tuning).workspace(Self::SLOT_BYTES).0.storage_bytes();
            if Self::plan(len, bins, tuning).window >= bins as usize {
                return Ok(most.max(tables(len)));
            }
            let len = Self::round_len::<J>(len);
            let steps = tables(len).max(Sort::<I, T>::scratch_bytes_for(len));
            Ok(most.max(Between::<Entry<T>>::scratch_bytes(len)?.saturating_add(steps)))
        })
    }

    fn kernels<J: Index, I: DeviceIterator<Item = Option<(J, T)>>>() -> Vec<&'static Desc> {
        let mut all = dispatch::kernels::<InTables<Map<I::Raw, ToEntry>, O::Raw, F::Raw, false>>();
        if const { Self::CAN_BE_ATOMIC } {
            all.extend(dispatch::kernels::<AddAtomically<Map<I::Raw, ToEntry>, T, F::Raw>>());
        }
        [
            all,
            Sort::<I, T>::kernels(),
            dispatch::kernels::<InTables<Sorted<I, T>, O::Raw, F::Raw, true>>(),
        ]
        .concat()
    }
}

impl<J: Index, T: DeviceValue, I, O, F> Job for ReduceByIndex<I, O, F>
where
    I: DeviceIterator<Item = Option<(J, T)>>,
    O: InPlace<Item = T>,
    F: Op<(T, T), Out = T>,
{
    type Output = ();

    fn run_with(self, stream: &Stream, storage: TempStorage<'_>) -> Result<()> {
        let (items, bins) = self.split();
        with_stack_for::<T>(|| bins.fold((stream, storage), &items.0))
    }

    fn scratch_bytes(&self) -> Result<usize> {
        Bins::<O, F>::scratch_bytes::<J, I>(
            self.items.0.extent()?.len()?,
            Bins::<O, F>::count(&self.table)?,
        )
    }

    fn kernels() -> Vec<&'static Desc> {
        Bins::<O, F>::kernels::<J, I>()
    }
}

//! `reduce_by_index`.

mod cpu;

use super::Job;
use super::between::{Between, lend};
use super::dispatch::{self, Choice, OnGpu};
use super::sort::{RadixSort, radix_sort};
use super::storage::{self, TempStorage};
use crate::cpu::panics::with_stack_for;
use crate::error::{Error, Result};
use crate::iter::{DeviceIterator, IntoDeviceIterator, ReduceByIndex};
use crate::layout::Extent;
use crate::memory::SliceMut;
use crate::op::{Builtin, Op};
use crate::output::{InPlace, Usage};
use crate::plan::bins::BinsPlan;
use crate::runtime::{Binder, Stream};
use warpiter_device::DeviceValue;
use warpiter_device::desc::{Desc, Describe};
use warpiter_device::group::Folding;
use warpiter_device::iter::{AsLongAs, Contiguous, Index, Map, RawInput, RawUpdate};
use warpiter_device::kernel::bins::{
    AddAtomically, BinOf, Entry, FoldPrivately, Gather, Tables, ToEntry, mode,
};
use warpiter_device::op::RawOp;
use warpiter_device::tuning::Tuning;

/// Atomics at random are slower than a sort once a table is too large for L2.
const CACHED_BYTES: usize = 32 << 20;
/// The largest value. Each warp's table must have a slot, and the sort a place.
const MOST_VALUE_BYTES: usize = 2048;

/// The entries of an input, for a table of so many bins.
struct Entries<'a, I>(&'a I, u32);

// SAFETY: the iterator is as long as its input, and lists that input's memory.
unsafe impl<J: Index, T: DeviceValue, I: DeviceIterator<Item = Option<(J, T)>>> DeviceIterator
    for Entries<'_, I>
{
    type Item = Entry<T>;
    type Raw = Map<I::Raw, ToEntry>;

    fn extent(&self) -> Result<Extent<'_>> {
        self.0.extent()
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        Map { base: self.0.bind(binder), op: ToEntry(self.1) }
    }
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
type Sort<'a, I, T> = RadixSort<Entries<'a, I>, SliceMut<'a, Entry<T>>, Key<T>>;
type Sorted<I, T> = AsLongAs<Contiguous<Entry<T>>, <I as DeviceIterator>::Raw>;

impl<I, O, F> ReduceByIndex<I, O, F> {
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

impl<J: Index, T: DeviceValue, I, O, F> ReduceByIndex<I, O, F>
where
    I: DeviceIterator<Item = Option<(J, T)>>,
    O: InPlace<Item = T>,
    F: Op<(T, T), Out = T>,
{
    const SLOT_BYTES: usize = size_of::<Option<<F::Raw as Folding<T>>::Total>>();

    /// The most entries, and the number of bins.
    fn counts(&self) -> Result<(usize, u32)> {
        const {
            assert!(
                Self::SLOT_BYTES <= MOST_VALUE_BYTES + 16,
                "values of more than 2 KiB cannot be reduced by index"
            )
        };
        let bins = u32::try_from(self.table.extent()?.len()?).ok().filter(|&bins| bins < u32::MAX);
        Ok((
            self.input.extent()?.len()?,
            bins.ok_or(Error::BadBins { reason: "it can have at most 2^32 - 2 bins" })?,
        ))
    }

    fn plan((len, bins): (usize, u32), tuning: Option<&Tuning>) -> BinsPlan {
        BinsPlan::new(len, bins.max(1) as usize, size_of::<<F::Raw as Folding<T>>::Total>(), tuning)
    }

    /// Folds entries by a plan. `bind` gives the `len` of them, which are in order of window if `SORTED`.
    fn in_tables<R: RawInput<Item = Entry<T>> + Describe, const SORTED: bool>(
        &self,
        (stream, storage): (&Stream, TempStorage<'_>),
        (len, bins, plan): (usize, u32, BinsPlan),
        bind: impl FnOnce(&mut Binder) -> R,
    ) -> Result<()> {
        let binder = &mut Binder::default();
        let (input, output, op) =
            (bind(binder), self.table.bind(binder, Usage::Update), binder.bind_op(&self.op));
        let (workspace, offset) = plan.workspace(Self::SLOT_BYTES);
        let memory = storage::workspace(stream, binder, storage, workspace)?;
        let (owners, totals) = (memory.cast(), memory.wrapping_add(offset));
        let tables = Tables {
            owners,
            totals,
            count: plan.tables as u32,
            bins,
            window: plan.window as u32,
            output,
            op,
        };
        let has_copies =
            plan.fits_copies && (self.is_any_order || <F::Raw as RawOp<(T, T)>>::COMMUTES);
        // SAFETY: `counts` has checked both lengths, the workspace is the plan's, and `binder` lists all of the memory.
        unsafe {
            dispatch::run(
                stream,
                binder,
                None,
                InTables::<_, _, _, SORTED>(FoldPrivately { len, tables, input }, has_copies),
            )
        }
    }

    /// Runs the job by atomics, if it can be and that is the quickest way.
    fn atomically(&self, stream: &Stream, (len, bins): (usize, u32)) -> Option<Result<()>> {
        let is_exact = <F::Raw as RawOp<(T, T)>>::ATOMIC?;
        let suits = (self.is_any_order
            || is_exact && bins as usize * size_of::<T>() <= CACHED_BYTES)
            && !stream.is_cpu();
        let (table, binder) =
            (self.table.as_dense().filter(|_| suits)?.first(), &mut Binder::default());
        self.table.bind(binder, Usage::Update);
        let (input, op) = (Entries(&self.input, bins).bind(binder), binder.bind_op(&self.op));
        // SAFETY: the table is dense and borrowed mutably, and `binder` lists all of the memory.
        Some(unsafe {
            dispatch::run(stream, binder, None, AddAtomically { len, table, bins, input, op })
        })
    }
}

impl<J: Index, T: DeviceValue, I, O, F> Job for ReduceByIndex<I, O, F>
where
    I: DeviceIterator<Item = Option<(J, T)>>,
    O: InPlace<Item = T>,
    F: Op<(T, T), Out = T>,
{
    type Output = ();

    fn run_with(self, stream: &Stream, mut storage: TempStorage<'_>) -> Result<()> {
        let counts @ (len, bins) = self.counts()?;
        let (plan, entries) = (
            Self::plan(counts, (!stream.is_cpu()).then(|| stream.tuning())),
            Entries(&self.input, bins),
        );
        with_stack_for::<T>(|| {
            if plan.window >= bins as usize {
                return self.in_tables::<_, false>(
                    (stream, storage),
                    (len, bins, plan),
                    |binder| entries.bind(binder),
                );
            }
            if const { <F::Raw as RawOp<(T, T)>>::ATOMIC.is_some() && O::IS_PLAIN }
                && let Some(outcome) = self.atomically(stream, counts)
            {
                return outcome;
            }
            let (mut sorted, key): (_, Key<T>) =
                (Between::new(stream, &mut storage, len)?, |request| request.answer(BinOf));
            let bits = plan.window.ilog2()..(bins - 1).ilog2() + 1;
            radix_sort(entries, sorted.slots())
                .by_key(key)
                .bits(bits)
                .run_with(stream, lend(&mut storage))?;
            let items = sorted.written(stream)?.0.into_device_iter();
            self.in_tables::<Sorted<I, T>, true>((stream, storage), (len, bins, plan), |binder| {
                AsLongAs { items: items.bind(binder), source: self.input.bind(binder) }
            })
        })
    }

    fn scratch_bytes(&self) -> Result<usize> {
        let counts @ (len, bins) = self.counts()?;
        Tuning::all().map(Some).chain([None]).try_fold(0, |most: usize, tuning| {
            let plan = Self::plan(counts, tuning);
            let tables = plan.workspace(Self::SLOT_BYTES).0.storage_bytes();
            if plan.window >= bins as usize {
                return Ok(most.max(tables));
            }
            let steps = tables.max(Sort::<I, T>::scratch_bytes_for(len));
            Ok(most.max(Between::<Entry<T>>::scratch_bytes(len)?.saturating_add(steps)))
        })
    }

    fn kernels() -> Vec<&'static Desc> {
        let mut all = dispatch::kernels::<InTables<Map<I::Raw, ToEntry>, O::Raw, F::Raw, false>>();
        if const { <F::Raw as RawOp<(T, T)>>::ATOMIC.is_some() && O::IS_PLAIN } {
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

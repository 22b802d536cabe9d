//! `reduce_by_index`, after an expansion or a join.

use super::Bins;
use crate::algorithm::Job;
use crate::algorithm::between::lend;
use crate::algorithm::dispatch::{self, Then, tuning_of};
use crate::algorithm::expand::{Batch, Batches, Measured, Rows, WalkOf};
use crate::algorithm::storage::TempStorage;
use crate::cpu::panics::with_stack_for;
use crate::error::Result;
use crate::iter::ReduceByIndex;
use crate::iter::expand::{Expanded, Tail};
use crate::op::Op;
use crate::output::InPlace;
use crate::plan::bins::BinsPlan;
use crate::runtime::{Binder, Stream};
use warpiter_device::DeviceValue;
use warpiter_device::desc::Desc;
use warpiter_device::iter::Index;
use warpiter_device::kernel::bins::{Gather, IntoTables};
use warpiter_device::kernel::{WARPS, expand};
use warpiter_device::tuning::Tuning;

impl<T: DeviceValue, O: InPlace<Item = T>, F: Op<(T, T), Out = T>> Bins<O, F> {
    /// The plan by which a walk of some rows folds into private tables, if those can have all bins.
    fn plan_walk<S: Rows>(bins: u32, tuning: Option<&Tuning>) -> Option<BinsPlan> {
        BinsPlan::beside_walk(
            bins.max(1) as usize,
            Self::TOTAL_BYTES,
            <S::Raw as expand::Rows>::WARP_BYTES,
            tuning,
        )
    }
}

impl<J: Index, T: DeviceValue, S: Rows, I, O, F> ReduceByIndex<I, O, F, Expanded<S>>
where
    I: Tail<S::Value, Item = Option<(J, T)>>,
    O: InPlace<Item = T>,
    F: Op<(T, T), Out = T>,
{
    /// The storage for these rows and so many bins, on any device.
    pub(in crate::algorithm) fn scratch_bytes_for(rows: &S, bins: u32) -> Result<usize> {
        Tuning::all().map(Some).chain([None]).try_fold(0, |most: usize, tuning| {
            let bytes = if let Some(plan) = Bins::<O, F>::plan_walk::<S>(bins, tuning) {
                Measured::scratch_bytes(
                    rows,
                    plan.workspace(Bins::<O, F>::SLOT_BYTES).0.storage_bytes(),
                )
            } else {
                let len = Batches::<_, I, _>::batch_len(rows, bins as usize)?;
                let steps = Bins::<O, F>::scratch_bytes::<J, Batch<'_, (J, T)>>(len, bins)?;
                Batches::<_, I, _>::scratch_bytes(rows, len, steps)
            };
            Ok(most.max(bytes?))
        })
    }
}

impl<J: Index, T: DeviceValue, S: Rows, I, O, F> Job for ReduceByIndex<I, O, F, Expanded<S>>
where
    I: Tail<S::Value, Item = Option<(J, T)>>,
    O: InPlace<Item = T>,
    F: Op<(T, T), Out = T>,
{
    type Output = ();

    fn run_with(self, stream: &Stream, mut storage: TempStorage<'_>) -> Result<()> {
        let (count, (items, bins)) = (Bins::<O, F>::count(&self.table)?, self.split());
        with_stack_for::<(T, S::Value)>(|| {
            let Some(plan) = Bins::<O, F>::plan_walk::<S>(count, tuning_of(stream)) else {
                let len = Batches::<_, I, _>::batch_len(&items.1.0, count as usize)?;
                let batches = Batches::new(&items, (stream, &mut storage), [0, len])?;
                return batches.for_each(stream, false, |stream, batch| {
                    bins.fold((stream, lend(&mut storage)), &batch)
                });
            };
            let (rows, binder) =
                (Measured::new(&items.1.0, stream, &mut storage)?, &mut Binder::default());
            let tables = bins.tables((stream, storage), plan, binder)?;
            let offset = (WARPS * <S::Raw as expand::Rows>::WARP_BYTES) as u32;
            let kernels = Then(
                rows.walk(
                    &items.0,
                    IntoTables { offset, has_copies: bins.has_copies(plan), tables },
                    binder,
                ),
                Gather(tables),
            );
            // SAFETY: the rows have been measured, the workspace is the plan's, and `binder` lists all of the memory.
            unsafe { dispatch::run(stream, binder, None, kernels) }
        })
    }

    fn scratch_bytes(&self) -> Result<usize> {
        Self::scratch_bytes_for(&self.items.1.0, Bins::<O, F>::count(&self.table)?)
    }

    fn kernels() -> Vec<&'static Desc> {
        let few = dispatch::kernels::<
            Then<WalkOf<S, I, IntoTables<O::Raw, F::Raw>>, Gather<O::Raw, F::Raw>>,
        >();
        [Batches::<(J, T), I, S>::kernels(), Bins::<O, F>::kernels::<J, Batch<'_, (J, T)>>(), few]
            .concat()
    }
}

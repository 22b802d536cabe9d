//! Aggregations after an expansion or a join. Each batch is folded together with the groups so far.

use super::Aggregate;
use super::steps::Steps;
use crate::algorithm::Job;
use crate::algorithm::between::lend;
use crate::algorithm::expand::{Batch, Batches, Rows};
use crate::algorithm::select::Stored;
use crate::algorithm::storage::TempStorage;
use crate::cpu::panics::with_stack_for;
use crate::error::Result;
use crate::iter::expand::{Expanded, Tail};
use crate::iter::{Aggregation, FilterIterator, OnPresent};
use crate::memory::SliceMut;
use crate::op::{Builtin, Op, builtin};
use crate::output::{Output, TransformOutputIterator};
use crate::runtime::Stream;
use warpiter_device::DeviceValue;
use warpiter_device::desc::Desc;
use warpiter_device::group::Folding;
use warpiter_device::iter::RawOutput;
use warpiter_device::kernel::expand::{Convert, Maybe};
use warpiter_device::key::SortKey;
use warpiter_device::op::Present;

/// Takes groups for the start of a batch's array.
type Kept<'a, T> = TransformOutputIterator<
    Builtin<(T,), Present>,
    TransformOutputIterator<Builtin<(Option<T>,), Convert>, SliceMut<'a, Maybe<T>>, Option<T>>,
    T,
>;
/// The job that moves those to the outputs in the end.
type Finish<'a, T, E, O, C> = Stored<
    OnPresent<Batch<'a, T>, Builtin<(T,), <E as Op<(T,)>>::Raw>, false>,
    <E as Op<(T,)>>::Out,
    O,
    C,
>;

fn kept<T: DeviceValue>(slots: SliceMut<'_, Maybe<T>>) -> Kept<'_, T> {
    TransformOutputIterator::new(builtin(), TransformOutputIterator::new(builtin(), slots))
}

impl<K: SortKey, V: DeviceValue, S: Rows, I, T: DeviceValue, F, E> Aggregate
    for Aggregation<I, Expanded<S>, T, F, E>
where
    I: Tail<S::Value, Item = Option<(K, V)>>,
    F: Op<(T, T), Out = T, Raw: Folding<T, Total = V>>,
    E: Op<((K, V),)>,
{
    type Item = E::Out;

    fn store<O: Output<Item = E::Out>, C: Output<Item = usize>>(
        &self,
        stream: &Stream,
        storage: TempStorage<'_>,
        (output, count): (O, C),
    ) -> Result<()> {
        count.extent()?.require(1)?;
        let (room, mut storage) = if const { O::Raw::IS_VOID } {
            (self.room(stream)?, None)
        } else {
            (output.extent()?.len()?, storage)
        };
        with_stack_for::<((K, V), S::Value)>(|| {
            let batch = Batches::<_, I, _>::batch_len(&self.entries.1.0, room)?;
            let batches = Batches::new(&self.entries, (stream, &mut storage), [room, batch])?;
            batches.for_each(stream, !V::ZEROABLE, |stream, batch| {
                let (slots, count) = batches.outputs()?;
                self.steps::<K, V, true>().run(
                    (stream, lend(&mut storage)),
                    &batch,
                    (&kept(slots.slice(..room)?), &count),
                )
            })?;
            FilterIterator(batches.kept()?, ())
                .map(&self.finish)
                .store(output, count)
                .run_with(stream, storage)
        })
    }

    fn store_bytes(&self, room: impl FnOnce() -> Result<usize>) -> Result<usize> {
        let (rows, Ok(room)) = (&self.entries.1.0, room()) else { return Ok(0) };
        let len = room.saturating_add(Batches::<_, I, _>::batch_len(rows, room)?);
        Batches::<_, I, _>::scratch_bytes(
            rows,
            len,
            Steps::<K, V, T, F, true>::scratch_bytes::<Batch<'_, (K, V)>>(len)?,
        )
    }

    fn store_kernels<O: Output<Item = E::Out>, C: Output<Item = usize>>() -> Vec<&'static Desc> {
        [Self::count_kernels(), Finish::<(K, V), E, O, C>::kernels()].concat()
    }

    fn count(&self, stream: &Stream, _: TempStorage<'_>) -> Result<usize> {
        stream.refuse_wait()?;
        let mut found = None;
        with_stack_for::<((K, V), S::Value)>(|| {
            let batch = Batches::<_, I, _>::batch_len(&self.entries.1.0, 0)?;
            let mut batches = Batches::new(&self.entries, (stream, &mut None), [0, batch])?;
            while found.is_none() {
                let (batch, (slots, count)) = (batches.next(stream)?, batches.outputs()?);
                self.steps::<K, V, true>().run((stream, None), &batch, (&kept(slots), &count))?;
                found = batches.finish_or_grow(stream)?;
            }
            Ok(())
        })?;
        Ok(found.unwrap_or(0))
    }

    fn count_bytes(&self) -> Result<usize> {
        Ok(0)
    }

    fn count_kernels() -> Vec<&'static Desc> {
        let steps = Steps::<K, V, T, F, true>::kernels::<
            Batch<'_, (K, V)>,
            Kept<'_, (K, V)>,
            SliceMut<'_, usize>,
        >();
        [Batches::<(K, V), I, S>::kernels(), steps, Batches::<(K, V), I, S>::growth_kernels()]
            .concat()
    }

    fn room(&self, stream: &Stream) -> Result<usize> {
        Aggregate::count(self, stream, None)
    }
}

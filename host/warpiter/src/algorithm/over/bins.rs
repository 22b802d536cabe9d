//! `reduce_by_index` over ranks. Each rank fills a table of partial results, and then folds all ranks' for its share of the bins.

use super::lookup::ranges;
use super::totals::{Partial, Required, from_total, on_totals, present, to_total};
use super::{Collective, as_alone, id};
use crate::algorithm::Job;
use crate::algorithm::axes::reduce_axes;
use crate::algorithm::expand::Rows;
use crate::algorithm::feed::{Fed, Itself};
use crate::algorithm::storage::TempStorage;
use crate::algorithm::transform::transform;
use crate::error::Result;
use crate::iter::expand::{Expanded, Tail};
use crate::iter::{DeviceIterator, ReduceByIndex, strided_iter};
use crate::memory::SliceMut;
use crate::op::{Op, builtin};
use crate::output::InPlace;
use crate::world::Call;
use warpiter_device::DeviceValue;
use warpiter_device::iter::Index;
use warpiter_device::kernel::ranks::ToPartial;
use warpiter_device::op::{Lifted, OnTotals};

/// Has `local` fold this rank's values into partial results, which start from the first rank's table. Every table gets the outcome.
fn fold_tables<T: DeviceValue, F: Op<(T, T), Out = T>>(
    call: &mut Call<'_>,
    (table, op): (impl InPlace<Item = T>, &F),
    local: impl FnOnce(SliceMut<'_, Partial<F, T>>) -> Result<()>,
) -> Result<()> {
    let (stream, ranks, bins) = (call.stream, call.world.size(), table.extent()?.len()?);
    call.identify("by index", &[id::<T>(), id::<F::Raw>(), bins as u128]);
    let mut own = stream.full(bins, None)?;
    if call.world.rank() == 0 {
        let totals = Fed(&Itself, &table).take(bins).map(to_total::<T, F>());
        transform(totals, present(own.as_slice_mut())).run(stream)?;
    }
    local(own.as_slice_mut())?;
    let cuts: Vec<_> = (0..=ranks).map(|rank| bins * rank / ranks).collect();
    let (theirs, _) = call.deal(own.as_slice(), &ranges(&cuts))?;
    drop(own);
    let mut folded = stream.full(theirs.len() / ranks, None)?;
    let (columns, lifted) =
        (theirs.shaped(&[ranks, folded.len()])?, on_totals(op, |op| Lifted(OnTotals(op))));
    reduce_axes(strided_iter(columns), &[0], folded.as_slice_mut(), lifted, None).run(stream)?;
    drop(theirs);
    let (all, _) = call.deal(folded.as_slice(), &vec![0..folded.len(); ranks])?;
    transform(all.iter().enumerate().map(from_total::<T, F>(None)), Required(table)).run(stream)
}

macro_rules! by_index {
    ($([$($more:tt)*] $source:ty, $input:path;)*) => {$(
        impl<J: Index, T: DeviceValue, I: $input, O: InPlace<Item = T>, F: Op<(T, T), Out = T>, $($more)*> Collective
            for ReduceByIndex<I, O, F, $source>
        {
            as_alone!();

            fn together(self, call: &mut Call<'_>, _: TempStorage<'_>) -> Result<()> {
                let (Self { items, table, ref op, is_any_order }, stream) = (self, call.stream);
                fold_tables(call, (table, op), |table| {
                    let items = items.map(builtin::<_, ToPartial<F::Raw>>());
                    let op = on_totals(op, |op| Lifted(OnTotals(op)));
                    ReduceByIndex { items, table, op, is_any_order }.run(stream)
                })
            }
        }
    )*};
}
by_index! {
    [] (), DeviceIterator<Item = Option<(J, T)>>;
    [S: Rows] Expanded<S>, Tail<S::Value, Item = Option<(J, T)>>;
}

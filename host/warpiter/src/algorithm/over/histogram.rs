//! Histograms over ranks, which add up the ranks' own.

use super::{Collective, as_alone, id};
use crate::algorithm::Job;
use crate::algorithm::histogram::{Bounds, Histogram};
use crate::algorithm::storage::TempStorage;
use crate::algorithm::transform::transform;
use crate::error::Result;
use crate::iter::DeviceIterator;
use crate::memory::SliceMut;
use crate::op::builtin;
use crate::output::Output;
use crate::world::Call;
use warpiter_device::desc::hash_text;
use warpiter_device::kernel::histogram::{Counter, Narrow, Sample};

impl<T: Sample, I, B, O, S> Collective for Histogram<I, B, O, S>
where
    I: DeviceIterator<Item = Option<T>>,
    B: Bounds<T>,
    O: Output<Item: Counter>,
    Self: Job<Output = ()>,
    for<'a> Histogram<I, B, SliceMut<'a, usize>, S>: Job<Output = ()>,
{
    as_alone!();

    fn together(self, call: &mut Call<'_>, _: TempStorage<'_>) -> Result<()> {
        let (Self { samples, bounds, bins }, stream) = (self, call.stream);
        let len = bins.extent()?.len()?;
        // Ranks that have each chosen bounds for their own samples would add up different bins.
        let (kind, values) = bounds.values(stream, len)?;
        // SAFETY: samples are numbers, which have no padding.
        let values =
            unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(&values[..])) };
        call.identify(kind, &[id::<T>(), len as u128, hash_text(values)]);
        let mut counts = stream.zeros(len)?;
        Histogram { samples, bounds, bins: counts.as_slice_mut() }.run(stream)?;
        let counts = call.add_up(&counts)?;
        transform(counts.iter().map(builtin::<_, Narrow<O::Item>>()), bins).run(stream)
    }
}

//! Histograms after an expansion or a join, which are sums of ones by index.

use super::{Bounds, Histogram, count};
use crate::algorithm::between::Between;
use crate::algorithm::expand::Rows;
use crate::algorithm::storage::TempStorage;
use crate::algorithm::transform::{Transform, transform};
use crate::algorithm::{Job, dispatch};
use crate::error::Result;
use crate::iter::expand::{Expanded, Tail};
use crate::iter::{
    BufferIterator, ConstantIterator, DeviceIterator, OnPresent, ReduceByIndex, TransformIterator,
};
use crate::memory::SliceMut;
use crate::op::{Builtin, Request, Sum, builtin};
use crate::output::Output;
use crate::runtime::Stream;
use warpiter_device::desc::Desc;
use warpiter_device::iter::Constant;
use warpiter_device::kernel::histogram::{Counter, Narrow, OneInBin, Sample};
use warpiter_device::{kernel, op as raw};

type Ones<I, T, B> = OnPresent<I, Builtin<(T,), OneInBin<<B as Bounds<T>>::Raw>>, false>;
type Sums<'a, I, S, T, B> = ReduceByIndex<
    Ones<I, T, B>,
    SliceMut<'a, usize>,
    Builtin<(usize, usize), raw::Sum>,
    Expanded<S>,
>;
type Narrowed<'a, C> = TransformIterator<Builtin<(usize,), Narrow<C>>, BufferIterator<'a, usize>>;

impl<T: Sample, S: Rows, I, B: Bounds<T>, O> Job for Histogram<I, B, O, Expanded<S>>
where
    I: Tail<S::Value, Item = Option<T>>,
    O: Output<Item: Counter>,
{
    type Output = ();

    fn run_with(self, stream: &Stream, mut storage: TempStorage<'_>) -> Result<()> {
        let (bounds, bins) = (&self.bounds, self.bins.extent()?.len()?);
        let mut counts = Between::new(stream, &mut storage, bins)?;
        // A histogram of no samples checks the bounds, and leaves zeros.
        count(stream, (&ConstantIterator::new(None).take(0), bounds), counts.slots())?;
        let one = |request: Request<'_, (T,)>| {
            request.answer_with(|binder| OneInBin(bounds.bind(binder, bins as u32)))
        };
        self.samples.map(one).reduce_by_index(counts.slots(), Sum).run_with(stream, storage)?;
        let narrowed: Narrowed<'_, O::Item> = counts.slice().iter().map(builtin());
        transform(narrowed, self.bins).run(stream)
    }

    fn scratch_bytes(&self) -> Result<usize> {
        let bins = self.bins.extent()?.len()?;
        let sums = Sums::<I, S, T, B>::scratch_bytes_for(
            &self.samples.1.0,
            u32::try_from(bins).unwrap_or(u32::MAX),
        )?;
        Ok(Between::<usize>::scratch_bytes(bins)?.saturating_add(sums))
    }

    fn kernels() -> Vec<&'static Desc> {
        let check = dispatch::kernels::<kernel::Histogram<Constant<Option<T>>, B::Raw, usize>>();
        [check, Sums::<I, S, T, B>::kernels(), Transform::<Narrowed<'_, O::Item>, O>::kernels()]
            .concat()
    }
}

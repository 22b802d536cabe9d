//! Histograms with even bins, or with edges that are given.

mod cpu;
mod expanded;

use super::storage::TempStorage;
use super::transform::{Transform, transform};
use super::{Job, dispatch};
use crate::error::{Error, Result};
use crate::iter::{
    BufferIterator, DeviceIterator, FilterIterator, IntoDeviceIterator, Lent, Through, all_of,
};
use crate::layout::Extent;
use crate::memory::{Buffer, SliceMut};
use crate::output::{Output, Usage};
use crate::runtime::{Binder, Stream};
use crate::util::opaque_debug;
use std::ops::{Bound, RangeBounds};
use warpiter_device::desc::{Desc, Describe};
use warpiter_device::failure::Fault;
use warpiter_device::kernel;
use warpiter_device::kernel::histogram::{self as raw, Binning, Counter, OUTSIDE, Sample};
use warpiter_device::op::Present;

/// Sets each of `bins` to the number of samples in its equal share of `range`.
///
/// The range is `lower..upper`, or `lower..=upper` to count `upper` too. Samples outside it, and NaN,
/// are dropped. A sample is in bin `(sample - lower) * bins / width`, worked out exactly and rounded down, so
/// one that is on an edge falls in the bin that starts there.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (x, mut bins) = (stream.upload(&[0u8, 100, 200, 255])?, stream.zeros::<u32>(2)?);
/// histogram_even(&x, &mut bins, 0..=255).run(&stream)?;
/// assert_eq!(bins.to_vec(&stream)?, [2, 2]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`BadBins`](crate::Error::BadBins) if there are no bins, if a bin cannot count all of the samples, or if the range is empty or not finite.
#[doc(alias("DeviceHistogram", "HistogramEven"))]
pub fn histogram_even<I, O>(
    samples: I,
    bins: O,
    range: impl RangeBounds<I::Item>,
) -> Histogram<Through<I::Iterator, Present>, Even<I::Item>, O>
where
    I: IntoDeviceIterator<Item: Sample>,
    O: Output<Item: Counter>,
{
    all_of(samples.into_device_iter()).histogram_even(bins, range)
}

/// Sets `bins[i]` to the number of samples in `edges[i]..edges[i + 1]`.
///
/// There is one more edge than there are bins. If they decrease, the job fails with [`Error::BadEdges`].
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (x, edges) = (stream.upload(&[0.5f32, 1.0, 7.0, 10.0])?, stream.upload(&[0.0, 1.0, 10.0])?);
/// let mut bins = stream.zeros::<u64>(2)?;
/// histogram_range(&x, &edges, &mut bins).run(&stream)?;
/// assert_eq!(bins.to_vec(&stream)?, [1, 2]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`LengthMismatch`](crate::Error::LengthMismatch) unless there is one more edge than there are bins, and
/// [`BadEdges`](crate::Error::BadEdges) at the next wait if the edges decrease or one is NaN.
#[doc(alias = "HistogramRange")]
pub fn histogram_range<I, E, O>(
    samples: I,
    edges: E,
    bins: O,
) -> Histogram<Through<I::Iterator, Present>, Edges<E::Iterator>, O>
where
    I: IntoDeviceIterator<Item: Sample>,
    E: IntoDeviceIterator<Item = I::Item>,
    O: Output<Item: Counter>,
{
    all_of(samples.into_device_iter()).histogram_range(edges, bins)
}

impl<T: Sample, I: DeviceIterator<Item = Option<T>>, S> FilterIterator<I, S> {
    /// Counts the items as [`histogram_even`] does.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut bins) = (stream.upload(&[1, 2, 7, 9])?, stream.zeros::<u32>(2)?);
    /// x.iter().filter(op!(|v| v % 2 == 1)).histogram_even(&mut bins, 0..10).run(&stream)?;
    /// assert_eq!(bins.to_vec(&stream)?, [1, 2]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn histogram_even<O: Output<Item: Counter>>(
        self,
        bins: O,
        range: impl RangeBounds<T>,
    ) -> Histogram<I, Even<T>, O, S> {
        let bounds =
            Even { lower: range.start_bound().cloned(), upper: range.end_bound().cloned() };
        Histogram { samples: self, bounds, bins }
    }

    /// Counts the items as [`histogram_range`] does.
    pub fn histogram_range<E: IntoDeviceIterator<Item = T>, O: Output<Item: Counter>>(
        self,
        edges: E,
        bins: O,
    ) -> Histogram<I, Edges<E::Iterator>, O, S> {
        Histogram { samples: self, bounds: Edges(edges.into_device_iter()), bins }
    }
}

/// The job of [`histogram_even`] and [`histogram_range`]. Bins are `u32`, `u64` or `usize`, and must be
/// able to count all of the samples.
#[must_use = "a job does nothing until it is run"]
pub struct Histogram<I, B, O, S = ()> {
    pub(super) samples: FilterIterator<I, S>,
    pub(super) bounds: B,
    pub(super) bins: O,
}

opaque_debug!(Histogram [I, B, O, S] [I, B, O, S];);

/// What says where bins start and end.
pub trait Bounds<T>: Send + Sync {
    type Raw: Binning<T> + Describe;

    /// Checks that they suit so many bins.
    fn check(&self, bins: u32) -> Result<()>;

    /// A name for the kind of bounds, and their values, for which it can wait.
    fn values(&self, stream: &Stream, bins: usize) -> Result<(&'static str, Vec<T>)>;

    /// The raw form, once that check has passed.
    fn bind(&self, binder: &mut Binder, bins: u32) -> Self::Raw;
}

#[derive(Debug)]
pub struct Even<T> {
    lower: Bound<T>,
    upper: Bound<T>,
}

impl<T: Sample> Even<T> {
    fn raw(&self, bins: u32) -> Result<raw::Even<T>> {
        let even = match *self {
            Self { lower: Bound::Included(lower), upper: Bound::Excluded(upper) } => {
                T::even(lower, upper, false, bins)
            }
            Self { lower: Bound::Included(lower), upper: Bound::Included(upper) } => {
                T::even(lower, upper, true, bins)
            }
            _ => None,
        };
        even.ok_or(Error::BadBins { reason: "its range is empty, or lacks a finite end" })
    }
}

impl<T: Sample> Bounds<T> for Even<T> {
    type Raw = raw::Even<T>;

    fn check(&self, bins: u32) -> Result<()> {
        self.raw(bins).map(drop)
    }

    fn values(&self, _: &Stream, _: usize) -> Result<(&'static str, Vec<T>)> {
        Ok(match (self.lower, self.upper) {
            (Bound::Included(lower), Bound::Included(upper)) => ("closed", vec![lower, upper]),
            (Bound::Included(lower), Bound::Excluded(upper)) => ("open", vec![lower, upper]),
            _ => ("unbounded", Vec::new()),
        })
    }

    fn bind(&self, _: &mut Binder, bins: u32) -> Self::Raw {
        self.raw(bins).expect("the range has been checked")
    }
}

#[derive(Debug)]
pub struct Edges<E>(E);

impl<E: DeviceIterator<Item: Sample>> Bounds<E::Item> for Edges<E> {
    type Raw = raw::Edges<E::Raw>;

    fn check(&self, bins: u32) -> Result<()> {
        let wanted = bins as usize + 1;
        Extent::flat(wanted).matching(self.0.extent()?)?.require(wanted)
    }

    fn values(&self, stream: &Stream, bins: usize) -> Result<(&'static str, Vec<E::Item>)> {
        Ok(("edges", Lent(&self.0).take(bins + 1).to_vec().run(stream)?))
    }

    fn bind(&self, binder: &mut Binder, bins: u32) -> Self::Raw {
        raw::Edges { edges: self.0.bind(binder), bins: bins as usize }
    }
}

/// Counts the samples that are present into `bins`.
fn count<T: Sample, C: Counter, B: Bounds<T>>(
    stream: &Stream,
    (samples, bounds): (&impl DeviceIterator<Item = Option<T>>, &B),
    bins: SliceMut<'_, C>,
) -> Result<()> {
    let (len, binder) = (samples.extent()?.len()?, &mut Binder::default());
    let count = u32::try_from(bins.len()).ok().filter(|count| (1..OUTSIDE).contains(count));
    let count = count.ok_or(Error::BadBins { reason: "it needs from 1 to 2^32 - 2 bins" })?;
    if len > C::MOST {
        return Err(Error::of_fault(Fault::Bins, [0; 2]));
    }
    bounds.check(count)?;
    let (input, binning) = (samples.bind(binder), bounds.bind(binder, count));
    bins.bind(binder, Usage::All);
    let kernel = kernel::Histogram { len, counts: bins.0.first(), bins: count, input, binning };
    stream.admit(binder)?;
    // SAFETY: the bins are borrowed mutably, and zero is a count.
    unsafe { stream.zero(bins.0.memory, bins.len() * size_of::<C>())? };
    // SAFETY: `len` and `count` are the two sides' lengths, the bins are zeros, and `binder` lists all of the memory.
    unsafe { dispatch::run(stream, binder, None, kernel) }
}

/// Whether bins can be counted where they are. Others are counted apart, and then moved.
const fn is_direct<O: Output>() -> bool {
    O::IS_PLAIN && !<O::Raw as warpiter_device::iter::Raw>::FOOTPRINT.has_views
}

impl<T: Sample, I: DeviceIterator<Item = Option<T>>, B: Bounds<T>, O: Output<Item: Counter>> Job
    for Histogram<I, B, O>
{
    type Output = ();

    fn run_with(self, stream: &Stream, _: TempStorage<'_>) -> Result<()> {
        let inputs = (&self.samples.0, &self.bounds);
        if const { is_direct::<O>() } {
            count(
                stream,
                inputs,
                SliceMut(self.bins.as_dense().expect("a plain output is a view or dense")),
            )
        } else {
            // SAFETY: a histogram that succeeds writes every bin.
            let mut apart = unsafe { Buffer::uninit(stream, self.bins.extent()?.len()?)? };
            count(stream, inputs, apart.as_slice_mut())?;
            transform(&apart, self.bins).run(stream)
        }
    }

    fn kernels() -> Vec<&'static Desc> {
        let mut all = dispatch::kernels::<kernel::Histogram<I::Raw, B::Raw, O::Item>>();
        if const { !is_direct::<O>() } {
            all.extend(Transform::<BufferIterator<'_, O::Item>, O>::kernels());
        }
        all
    }
}

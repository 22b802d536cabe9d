//! Histograms with even bins, or with edges that are given.

mod cpu;

use super::storage::TempStorage;
use super::{Job, dispatch};
use crate::error::{Error, Result};
use crate::iter::{DeviceIterator, IntoDeviceIterator};
use crate::layout::Extent;
use crate::memory::{Buffer, SliceMut};
use crate::output::{Output, Usage};
use crate::runtime::{Binder, Stream};
use crate::util::opaque_debug;
use std::ops::{Bound, RangeBounds};
use warpiter_device::desc::{Desc, Describe};
use warpiter_device::kernel::histogram::{self as raw, Binning, Counter, OUTSIDE, Sample};
use warpiter_device::kernel::{self};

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
) -> Histogram<I::Iterator, Even<I::Item>, O>
where
    I: IntoDeviceIterator<Item: Sample>,
    O: Output<Item: Counter>,
{
    Histogram {
        samples: samples.into_device_iter(),
        bounds: Even { lower: range.start_bound().cloned(), upper: range.end_bound().cloned() },
        bins,
    }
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
) -> Histogram<I::Iterator, Edges<E::Iterator>, O>
where
    I: IntoDeviceIterator<Item: Sample>,
    E: IntoDeviceIterator<Item = I::Item>,
    O: Output<Item: Counter>,
{
    Histogram { samples: samples.into_device_iter(), bounds: Edges(edges.into_device_iter()), bins }
}

/// The job of [`histogram_even`] and [`histogram_range`]. Bins are `u32`, `u64` or `usize`, and must be
/// able to count all of the samples.
#[must_use = "a job does nothing until it is run"]
pub struct Histogram<I, B, O> {
    samples: I,
    bounds: B,
    bins: O,
}

opaque_debug!(Histogram [I, B, O] [I, B, O];);

/// What says where bins start and end.
pub trait Bounds<T>: Send + Sync {
    type Raw: Binning<T> + Describe;

    fn bind(&self, binder: &mut Binder, bins: u32) -> Result<Self::Raw>;
}

#[derive(Debug)]
pub struct Even<T> {
    lower: Bound<T>,
    upper: Bound<T>,
}

impl<T: Sample> Bounds<T> for Even<T> {
    type Raw = raw::Even<T>;

    fn bind(&self, _: &mut Binder, bins: u32) -> Result<Self::Raw> {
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

#[derive(Debug)]
pub struct Edges<E>(E);

impl<E: DeviceIterator<Item: Sample>> Bounds<E::Item> for Edges<E> {
    type Raw = raw::Edges<E::Raw>;

    fn bind(&self, binder: &mut Binder, bins: u32) -> Result<Self::Raw> {
        let wanted = bins as usize + 1;
        Extent::flat(wanted)
            .matching(self.0.extent()?)?
            .require(wanted)
            .map(|()| raw::Edges { edges: self.0.bind(binder), bins: bins as usize })
    }
}

impl<I: DeviceIterator<Item: Sample>, B: Bounds<I::Item>, O: Output<Item: Counter>>
    Histogram<I, B, O>
{
    /// Whether the bins can be counted where they are. Others are counted apart, and then moved.
    const IS_DIRECT: bool =
        O::IS_PLAIN && !<O::Raw as warpiter_device::iter::Raw>::FOOTPRINT.has_views;

    /// Counts into `bins`.
    fn count(&self, stream: &Stream, bins: SliceMut<'_, O::Item>) -> Result<()> {
        let (len, binder) = (self.samples.extent()?.len()?, &mut Binder::default());
        let count = u32::try_from(bins.len()).ok().filter(|count| (1..OUTSIDE).contains(count));
        let count = count.ok_or(Error::BadBins { reason: "it needs from 1 to 2^32 - 2 bins" })?;
        if len > O::Item::MOST {
            return Err(Error::BadBins { reason: "there are more samples than a bin can count" });
        }
        let (input, binning) = (self.samples.bind(binder), self.bounds.bind(binder, count)?);
        bins.bind(binder, Usage::All);
        let kernel = kernel::Histogram { len, counts: bins.0.first(), bins: count, input, binning };
        stream.admit(binder)?;
        // SAFETY: the bins are borrowed mutably, and zero is a count.
        unsafe { stream.zero(bins.0.memory, bins.len() * size_of::<O::Item>())? };
        // SAFETY: `len` and `count` are the two sides' lengths, the bins are zeros, and `binder` lists all of the memory.
        unsafe { dispatch::run(stream, binder, None, kernel) }
    }
}

impl<I: DeviceIterator<Item: Sample>, B: Bounds<I::Item>, O: Output<Item: Counter>> Job
    for Histogram<I, B, O>
{
    type Output = ();

    fn run_with(self, stream: &Stream, _: TempStorage<'_>) -> Result<()> {
        if const { Self::IS_DIRECT } {
            self.count(
                stream,
                SliceMut(self.bins.as_dense().expect("a plain output is a view or dense")),
            )
        } else {
            // SAFETY: a histogram that succeeds writes every bin.
            let mut apart = unsafe { Buffer::uninit(stream, self.bins.extent()?.len()?)? };
            self.count(stream, apart.as_slice_mut())?;
            super::transform::transform(&apart, self.bins).run(stream)
        }
    }

    fn kernels() -> Vec<&'static Desc> {
        let mut all = dispatch::kernels::<kernel::Histogram<I::Raw, B::Raw, O::Item>>();
        if const { !Self::IS_DIRECT } {
            all.extend(
                super::transform::Transform::<crate::iter::BufferIterator<'_, O::Item>, O>::kernels(
                ),
            );
        }
        all
    }
}

//! `lower_bound`, `upper_bound` and `equal_range`, by binary searches.

use super::Job;
use super::storage::TempStorage;
use super::transform::{Transform, transform};
use crate::error::Result;
use crate::iter::{DeviceIterator, IntoDeviceIterator};
use crate::layout::Extent;
use crate::op::{Builtin, Op, ascending};
use crate::output::Output;
use crate::runtime::{Binder, Stream};
use crate::util::opaque_debug;
use warpiter_device::desc::Desc;
use warpiter_device::iter::{Ranges, Searched};

pub(super) type Ascending<T> = Builtin<(T, T), warpiter_device::op::Ascending>;

/// Sets `output[i]` to the number of items of `sorted` that are less than `values[i]`.
///
/// Floats are in the order of [`radix_sort`](crate::radix_sort), also in tuples, arrays and options.
/// The values can be in any order. If `sorted` is not sorted, the results are some of its indices, or its length.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (sorted, values) = (stream.upload(&[1, 3, 3, 5])?, stream.upload(&[3, 9, 0])?);
/// let mut places = stream.zeros(3)?;
/// lower_bound(&sorted, &values, &mut places).run(&stream)?;
/// assert_eq!(places.to_vec(&stream)?, [1, 4, 0]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`LengthMismatch`](crate::Error::LengthMismatch) if the output is not as long as `values`.
#[doc(alias("LowerBound", "searchsorted"))]
pub fn lower_bound<S, V, O>(
    sorted: S,
    values: V,
    output: O,
) -> Search<S::Iterator, V::Iterator, O, Ascending<S::Item>, false>
where
    S: IntoDeviceIterator,
    V: IntoDeviceIterator<Item = S::Item>,
    O: Output<Item = usize>,
{
    Search::new(sorted.into_device_iter(), values.into_device_iter(), output, ascending())
}

/// Sets `output[i]` to the number of items of `sorted` that are less than or equal to `values[i]`. The order is
/// that of [`lower_bound`].
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let sorted = stream.upload(&[1, 3, 3, 7])?;
/// let (x, mut y) = (stream.upload(&[3, 0])?, stream.zeros(2)?);
/// upper_bound(&sorted, &x, &mut y).run(&stream)?;
/// assert_eq!(y.to_vec(&stream)?, [3, 0]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`LengthMismatch`](crate::Error::LengthMismatch) if the output is not as long as `values`.
#[doc(alias = "UpperBound")]
pub fn upper_bound<S, V, O>(
    sorted: S,
    values: V,
    output: O,
) -> Search<S::Iterator, V::Iterator, O, Ascending<S::Item>, true>
where
    S: IntoDeviceIterator,
    V: IntoDeviceIterator<Item = S::Item>,
    O: Output<Item = usize>,
{
    Search::new(sorted.into_device_iter(), values.into_device_iter(), output, ascending())
}

/// Sets `output[i]` to the [`lower_bound`] and the [`upper_bound`] of `values[i]`, between which are the items that equal it.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (sorted, values) = (stream.upload(&[1, 3, 3, 7])?, stream.upload(&[3, 5])?);
/// let (mut starts, mut ends) = (stream.zeros(2)?, stream.zeros(2)?);
/// equal_range(&sorted, &values, (&mut starts, &mut ends)).run(&stream)?;
/// assert_eq!((starts.to_vec(&stream)?, ends.to_vec(&stream)?), (vec![1, 3], vec![3, 3]));
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`LengthMismatch`](crate::Error::LengthMismatch) if the output is not as long as `values`.
pub fn equal_range<S, V, O>(
    sorted: S,
    values: V,
    output: O,
) -> EqualRange<S::Iterator, V::Iterator, O, Ascending<S::Item>>
where
    S: IntoDeviceIterator,
    V: IntoDeviceIterator<Item = S::Item>,
    O: Output<Item = (usize, usize)>,
{
    EqualRange(Search::new(
        sorted.into_device_iter(),
        values.into_device_iter(),
        output,
        ascending(),
    ))
}

pub(super) struct Places<S, V, F, const UPPER: bool> {
    pub(super) sorted: S,
    pub(super) values: V,
    pub(super) less: F,
}

// SAFETY: the iterator is as long as its values, and searches only within the sorted input's length.
unsafe impl<S, V, F, const UPPER: bool> DeviceIterator for Places<S, V, F, UPPER>
where
    S: DeviceIterator,
    V: DeviceIterator<Item = S::Item>,
    F: Op<(S::Item, S::Item), Out = bool>,
{
    type Item = usize;
    type Raw = Searched<S::Raw, V::Raw, F::Raw, UPPER>;

    fn extent(&self) -> Result<Extent<'_>> {
        self.sorted.extent()?.most()?;
        self.values.extent()
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        let len = self.sorted.extent().and_then(Extent::most).unwrap_or(0);
        Searched {
            sorted: self.sorted.bind(binder),
            len,
            values: self.values.bind(binder),
            less: binder.bind_op(&self.less),
        }
    }
}

/// The job of [`lower_bound`] and [`upper_bound`].
#[must_use = "a job does nothing until it is run"]
pub struct Search<S, V, O, F, const UPPER: bool> {
    pub(super) places: Places<S, V, F, UPPER>,
    pub(super) output: O,
}

opaque_debug!(Search [S, V, O, F, const U: bool] [S, V, O, F, U];);

impl<S: DeviceIterator, V, O, F, const UPPER: bool> Search<S, V, O, F, UPPER> {
    fn new(sorted: S, values: V, output: O, less: F) -> Self {
        Self { places: Places { sorted, values, less }, output }
    }

    /// Has `less`, in place of `<` and the sorts' order of floats, say whether one item comes before another.
    pub fn by<G: Op<(S::Item, S::Item), Out = bool>>(self, less: G) -> Search<S, V, O, G, UPPER> {
        Search::new(self.places.sorted, self.places.values, self.output, less)
    }
}

impl<S, V, O, F, const UPPER: bool> Job for Search<S, V, O, F, UPPER>
where
    S: DeviceIterator,
    V: DeviceIterator<Item = S::Item>,
    O: Output<Item = usize>,
    F: Op<(S::Item, S::Item), Out = bool>,
{
    type Output = ();

    fn run_with(self, stream: &Stream, _: TempStorage<'_>) -> Result<()> {
        transform(self.places, self.output).run(stream)
    }

    fn kernels() -> Vec<&'static Desc> {
        Transform::<Places<S, V, F, UPPER>, O>::kernels()
    }
}

/// Both bounds of each value.
struct BothPlaces<S, V, F>(Places<S, V, F, false>);

// SAFETY: the iterator searches as the one that it wraps does.
unsafe impl<S, V, F> DeviceIterator for BothPlaces<S, V, F>
where
    S: DeviceIterator,
    V: DeviceIterator<Item = S::Item>,
    F: Op<(S::Item, S::Item), Out = bool>,
{
    type Item = (usize, usize);
    type Raw = Ranges<S::Raw, V::Raw, F::Raw>;

    fn extent(&self) -> Result<Extent<'_>> {
        self.0.extent()
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        Ranges(self.0.bind(binder))
    }
}

/// The job of [`equal_range`].
#[must_use = "a job does nothing until it is run"]
pub struct EqualRange<S, V, O, F>(Search<S, V, O, F, false>);

opaque_debug!(EqualRange [S, V, O, F] [S, V, O, F];);

impl<S: DeviceIterator, V, O, F> EqualRange<S, V, O, F> {
    /// See [`Search::by`].
    pub fn by<G: Op<(S::Item, S::Item), Out = bool>>(self, less: G) -> EqualRange<S, V, O, G> {
        EqualRange(self.0.by(less))
    }
}

impl<S, V, O, F> Job for EqualRange<S, V, O, F>
where
    S: DeviceIterator,
    V: DeviceIterator<Item = S::Item>,
    O: Output<Item = (usize, usize)>,
    F: Op<(S::Item, S::Item), Out = bool>,
{
    type Output = ();

    fn run_with(self, stream: &Stream, _: TempStorage<'_>) -> Result<()> {
        transform(BothPlaces(self.0.places), self.0.output).run(stream)
    }

    fn kernels() -> Vec<&'static Desc> {
        Transform::<BothPlaces<S, V, F>, O>::kernels()
    }
}

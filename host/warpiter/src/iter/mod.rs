//! Lazy iterators, and the adaptors that they share.
//!
//! A host iterator adds lifetime, length and placement to a raw iterator of `warpiter_device`.
//!
//! # The protocol
//!
//! An iterator has two forms. The host's form, a [`DeviceIterator`], holds borrows and can be checked. The raw form, a
//! `RawInput` of the device crate, is plain data that goes to the kernel as its parameter. A job uses them in three steps:
//!
//! 1. `extent` gives the iterator's length and shape, or the error that makes it unusable. The job checks all of its
//!    extents against each other before anything runs, and the raw form relies on those checks.
//! 2. `operands` lists the arrays, counters and coordinates behind the iterator. Only a job over views asks for them, so
//!    that its plan can visit the items in the order of memory.
//! 3. `bind` makes the raw form, and tells the `Binder` which memory that reads. The stream orders the job by that list.
//!
//! An adaptor implements each step by calling the same step of its input. Outputs follow the same protocol, and
//! `transform.rs` is the shortest example.

pub(crate) mod aggregate;
mod buffer;
mod cache_modified;
mod chain;
mod constant;
mod counting;
mod enumerate;
pub(crate) mod expand;
mod filter;
mod generator;
pub(crate) mod groups;
mod indexed;
pub(crate) mod into;
mod lent;
mod permutation;
mod random;
mod reindexed;
mod shuffle;
mod strided;
mod take;
mod terminal;
mod transform;
mod tuple;
mod zip;

pub use aggregate::{Aggregation, CountAggregation};
pub use buffer::BufferIterator;
pub use cache_modified::CacheModifiedInputIterator;
pub use chain::ChainIterator;
pub use constant::ConstantIterator;
pub use counting::{CountingIterator, Positions};
pub use enumerate::EnumerateIterator;
pub use filter::{FilterIterator, OnPresent};
pub(crate) use filter::{Through, all_of};
pub use generator::GeneratorIterator;
pub use indexed::IndexedIterator;
pub use into::IntoDeviceIterator;
pub(crate) use lent::Lent;
pub use permutation::PermutationIterator;
pub use random::RandomIterator;
pub use reindexed::{ReverseIterator, SkipIterator, StepByIterator};
pub use shuffle::ShuffleIterator;
pub use strided::{Sliceable, StridedIterator, strided_iter};
pub use take::{Count, TakeIterator};
pub use terminal::{Collect, Find, Length, Reduce, ReduceByIndex, ToBuffer, Total};
pub use transform::TransformIterator;
pub use tuple::Zip;
pub use zip::ZipIterator;

use crate::error::Result;
use crate::layout::Extent;
use crate::op::{Builtin, Op, builtin};
use crate::plan::Operands;
use crate::runtime::Binder;
use groups::{Groups, Items, Rows, Segments, Windows};
use into::inputs;
use std::marker::PhantomData;
use warpiter_device::DeviceValue;
use warpiter_device::desc::Describe;
use warpiter_device::iter::{Index, RawInput};
use warpiter_device::kernel::find;
use warpiter_device::key::SortKey;
use warpiter_device::op::{self as raw, Arithmetic, Cast, CastTo, Ordered};

type Fold<I, R> = Builtin<(<I as DeviceIterator>::Item, <I as DeviceIterator>::Item), R>;
type Extremes<I, T> = Reduce<Through<I, raw::Twice>, Builtin<((T, T), (T, T)), raw::MinMax>>;
type Extreme<I, R> = Reduce<EnumerateIterator<I>, Fold<EnumerateIterator<I>, raw::Extreme<R>>>;

/// A lazy sequence on a device. Adaptors only describe work; a whole chain runs as one kernel.
///
/// Methods that end a chain return a [`Job`](crate::Job). An adaptor cannot fail by itself, so its errors come when that
/// job is run. To make an iterator of your own, implement [`Generator`](crate::Generator).
///
/// # Safety
/// The raw iterator must be valid for every index below the extent, `bind` must list all the
/// memory that it reads, and `operands` must describe the raw iterator's operands.
pub unsafe trait DeviceIterator: Sized + Send + Sync {
    /// What the sequence holds.
    type Item: DeviceValue;
    #[doc(hidden)]
    type Raw: RawInput<Item = Self::Item> + Describe;
    /// Whether the iterator is one array, whose items are just what it holds.
    #[doc(hidden)]
    const IS_PLAIN: bool = false;
    /// Whether the items come from views and constants alone, so that `broadcast_to` repeats them.
    #[doc(hidden)]
    const BROADCASTS: bool = false;

    #[doc(hidden)]
    fn extent(&self) -> Result<Extent<'_>>;

    #[doc(hidden)]
    fn bind(&self, binder: &mut Binder) -> Self::Raw;

    /// An iterator that goes only by index has no operands.
    #[doc(hidden)]
    fn operands<'a>(&'a self, _: &mut Operands<'a>) {}

    /// A view that cannot have the shape keeps its own, and the job's check of extents reports that.
    #[doc(hidden)]
    fn broadcast_to(&mut self, _shape: &[usize]) {}

    /// Has the positions that a job has added to its input count from here.
    #[doc(hidden)]
    fn start_at(&mut self, _position: usize) {}

    /// Applies `op` to each item.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let roots = CountingIterator::new(0.0f32).map(op!(|v| (v * v * 4.0).sqrt())).take(3);
    /// assert_eq!(roots.to_vec().run(&stream)?, [0.0, 2.0, 4.0]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    #[doc(alias = "transform_iterator")]
    fn map<F: Op<(Self::Item,)>>(self, op: F) -> TransformIterator<F, Self> {
        TransformIterator::new(op, self)
    }

    /// Converts each number as `as` would.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let bytes = stream.upload(&[200u8, 100])?;
    /// assert_eq!(bytes.iter().cast::<u32>().sum().run(&stream)?, 300);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    fn cast<U: DeviceValue>(self) -> TransformIterator<Builtin<(Self::Item,), Cast<U>>, Self>
    where
        Self::Item: CastTo<U>,
    {
        let op: Builtin<(Self::Item,), Cast<U>> = |request| request.answer(Cast(PhantomData));
        self.map(op)
    }

    /// Pairs each item with `other`'s, up to the end of the shorter. Views broadcast to one shape.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, y) = (stream.upload(&[1, 2])?, stream.upload(&[3, 4])?);
    /// assert_eq!(x.iter().zip(&y).map(op!(|(a, b)| a * b)).sum().run(&stream)?, 11);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`ShapeMismatch`](crate::Error::ShapeMismatch) when the job is run, if both inputs are views whose shapes
    /// do not broadcast.
    #[doc(alias = "zip_iterator")]
    fn zip<B: IntoDeviceIterator>(self, other: B) -> ZipIterator<(Self, B::Iterator)> {
        ZipIterator::new(self, other)
    }

    /// Gives `other`'s items after these.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let x = stream.upload(&[1, 2])?;
    /// assert_eq!(x.iter().chain(x.iter().rev()).to_vec().run(&stream)?, [1, 2, 2, 1]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Unbounded`](crate::Error::Unbounded) when the job is run, if the first input has no end that the host knows.
    #[doc(alias = "concatenate")]
    fn chain<B: IntoDeviceIterator<Item = Self::Item>>(
        self,
        other: B,
    ) -> ChainIterator<Self, B::Iterator> {
        ChainIterator(self, other.into_device_iter())
    }

    /// Pairs each item with its coordinates in the shape of the input's views. Without views there is one axis.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (pixels, mean) = (stream.upload(&[11u8, 22, 13, 24])?, &stream.upload(&[10.0, 20.0])?);
    /// let planes = pixels.view(Layout::row_major(&[2, 2])?)?.permute(&[1, 0])?;
    /// let centred = strided_iter(planes).indexed().map(op!(|([c, _], v)| v as f32 - mean[c]));
    /// assert_eq!(centred.to_vec().run(&stream)?, [1.0, 3.0, 2.0, 4.0]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`WrongRank`](crate::Error::WrongRank) when the job is run, if the shape does not have `RANK` axes.
    fn indexed<const RANK: usize>(self) -> IndexedIterator<Self, RANK> {
        IndexedIterator(self)
    }

    /// Keeps the first `count` items, or all of them if there are fewer.
    ///
    /// A `&Buffer<usize>` gives a count that is read on the device, when the job runs. An output must
    /// then have room for as many items as there could be, and only its first slots are written.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut odd, mut count) = (stream.upload(&[1, 2, 3])?, stream.zeros(3)?, stream.zeros(1)?);
    /// select(&x, &mut odd, &mut count, op!(|v| v % 2 == 1)).run(&stream)?;
    /// assert_eq!(odd.iter().take(&count).min().run(&stream)?, Some(1));
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`CounterOverflow`](crate::Error::CounterOverflow) when the job is run, if a counter would pass the end of
    /// its type.
    fn take<C: Count>(self, count: C) -> TakeIterator<Self, C> {
        TakeIterator { input: self, count }
    }

    /// Leaves out the first `count` items, or all of them if there are fewer.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let x = stream.upload(&[1, 2, 3])?;
    /// assert_eq!(x.iter().skip(1).to_vec().run(&stream)?, [2, 3]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    fn skip(self, count: usize) -> SkipIterator<Self> {
        SkipIterator { base: self, count }
    }

    /// Keeps the first item, and every `step`th item after it.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let x = stream.upload(&[1, 2, 3])?;
    /// assert_eq!(x.iter().step_by(2).to_vec().run(&stream)?, [1, 3]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`ZeroStep`](crate::Error::ZeroStep) when the job is run, if `step` is 0.
    #[doc(alias = "strided_iterator")]
    fn step_by(self, step: usize) -> StepByIterator<Self> {
        StepByIterator { base: self, step }
    }

    /// Gives the items from the last to the first.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let countdown = CountingIterator::new(0).take(9).rev().skip(1).step_by(3);
    /// assert_eq!(countdown.to_vec().run(&stream)?, [7, 4, 1]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Unbounded`](crate::Error::Unbounded) when the job is run, if the input has no end.
    #[doc(alias = "reverse_iterator")]
    fn rev(self) -> ReverseIterator<Self> {
        ReverseIterator::new(self)
    }

    /// Pairs each item with its index.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let x = stream.upload(&[7, 8])?;
    /// assert_eq!(x.iter().enumerate().to_vec().run(&stream)?, [(0, 7), (1, 8)]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    #[doc(alias = "ArgIndexInputIterator")]
    fn enumerate(self) -> EnumerateIterator<Self> {
        EnumerateIterator(self)
    }

    /// Gives the items at `indices`. See [`PermutationIterator`].
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, picks) = (stream.upload(&[10, 20, 30])?, stream.upload(&[2u32, 2, 0])?);
    /// assert_eq!(x.iter().gather(&picks).to_vec().run(&stream)?, [30, 30, 10]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`BadIndex`](crate::Error::BadIndex) at the next wait if an index is out of range.
    #[doc(alias = "permutation_iterator")]
    fn gather<I: IntoDeviceIterator<Item: Index>>(
        self,
        indices: I,
    ) -> PermutationIterator<Self, I::Iterator> {
        PermutationIterator::new(self, indices)
    }

    /// Keeps the items for which `predicate` holds.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let even = CountingIterator::new(1).take(6).filter(op!(|v| v % 2 == 0));
    /// assert_eq!(even.map(op!(|v| v * v)).sum().run(&stream)?, 56);
    /// assert_eq!(even.to_vec().run(&stream)?, [2, 4, 6]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    #[doc(alias = "count_if")]
    fn filter<F: Op<(Self::Item,), Out = bool>>(
        self,
        predicate: F,
    ) -> FilterIterator<filter::OnPresent<filter::Through<Self, raw::Present>, F, true>> {
        filter::all_of(self).filter(predicate)
    }

    /// Applies `op` to each item, and keeps what it gives in a `Some`.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let text = stream.upload(&['4', 'x', '2'])?;
    /// assert_eq!(text.iter().filter_map(op!(|c| c.to_digit(10))).to_vec().run(&stream)?, [4, 2]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    fn filter_map<U: DeviceValue, F: Op<(Self::Item,), Out = Option<U>>>(
        self,
        op: F,
    ) -> FilterIterator<TransformIterator<F, Self>> {
        FilterIterator(self.map(op), ())
    }

    /// Has each item `v` give the pairs `(v, 0)`, `(v, 1)` and so on, as many as `count` says.
    ///
    /// The work is shared evenly whatever the counts are, and nothing waits for their sum.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (letters, lengths) = (stream.upload(&['a', 'b', 'c'])?, stream.upload(&[2u32, 0, 1])?);
    /// let decoded = letters.iter().zip(&lengths).expand(op!(|(_, length)| length)).map(op!(|((letter, _), _)| letter));
    /// assert_eq!(decoded.to_vec().run(&stream)?, ['a', 'a', 'c']);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`BadCount`](crate::Error::BadCount) at the next wait if a count is negative, or if they add up to 2^53 or more.
    #[doc(alias("flat_map", "repeat_interleave", "BlockRunLengthDecode"))]
    fn expand<F: Op<(Self::Item,), Out: Index>>(
        self,
        count: F,
    ) -> expand::Expansion<Self::Item, expand::ByCount<filter::Through<Self, raw::Present>, F>>
    {
        filter::all_of(self).expand(count)
    }

    /// Folds the value of each `(index, value)` into `table[index]`, as if for each item in turn, up to rounding.
    ///
    /// The op must be associative. A bin's operands keep their order unless the op is known to commute, and floats have the
    /// same bits on every run on one device. The table is a buffer, a slice, a view or a tuple of those.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (owners, amounts) = (stream.upload(&[2u32, 0, 2])?, stream.upload(&[5, 7, 9])?);
    /// let mut totals = stream.upload(&[100, 0, 0])?;
    /// owners.iter().zip(&amounts).reduce_by_index(&mut totals, Sum).run(&stream)?;
    /// assert_eq!(totals.to_vec(&stream)?, [107, 0, 14]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`BadIndex`](crate::Error::BadIndex) at the next wait if an index is out of range, and
    /// [`BadBins`](crate::Error::BadBins) for a table of more than 2^32 - 2 bins.
    #[doc(alias("index_add", "scatter_reduce", "bincount"))]
    fn reduce_by_index<J: Index, T: DeviceValue, O, F: Op<(T, T), Out = T>>(
        self,
        table: O,
        op: F,
    ) -> ReduceByIndex<filter::Through<Self, raw::Present>, O, F>
    where
        Self: DeviceIterator<Item = (J, T)>,
    {
        filter::all_of(self).reduce_by_index(table, op)
    }

    /// Folds the values of each key, for items `(key, value)` in any order. Each group is a pair of its first key and the fold.
    ///
    /// The op must be associative, and a group's operands keep their order unless the op is known to commute. Keys are equal as
    /// the sorts have them. On one device, the order of the groups and the bits of floats are the same on every run.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (owners, amounts) = (stream.upload(&[70u64, 5, 70])?, stream.upload(&[1, 2, 3])?);
    /// let (mut keys, mut totals, mut count) = (stream.zeros(2)?, stream.zeros(2)?, stream.zeros(1)?);
    /// owners.iter().zip(&amounts).group_reduce(Sum).sorted().store((&mut keys, &mut totals), &mut count).run(&stream)?;
    /// assert_eq!((keys.to_vec(&stream)?, totals.to_vec(&stream)?), (vec![5, 70], vec![2, 4]));
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    #[doc(alias("group_by", "aggregate"))]
    fn group_reduce<K: SortKey, T: DeviceValue, F: Op<(T, T), Out = T>>(
        self,
        op: F,
    ) -> aggregate::Reduced<filter::Through<Self, raw::Present>, aggregate::Unfiltered, K, T, F>
    where
        Self: DeviceIterator<Item = (K, T)>,
    {
        FilterIterator(filter::all_of(self).0, aggregate::Unfiltered).group_reduce(op)
    }

    /// The first of each set of items that are equal, as the sorts have them. They come in an order that is the same on every run.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let x = stream.upload(&[9, 4, 9, 4, 7])?;
    /// assert_eq!(x.iter().distinct().sorted().to_vec().run(&stream)?, [4, 7, 9]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    #[doc(alias("dedup", "drop_duplicates"))]
    fn distinct(
        self,
    ) -> aggregate::Distinct<filter::Through<Self, raw::Present>, aggregate::Unfiltered, Self::Item>
    where
        Self::Item: SortKey,
    {
        FilterIterator(filter::all_of(self).0, aggregate::Unfiltered).distinct()
    }

    /// The exact number of [distinct](Self::distinct) items.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// assert_eq!(stream.upload(&[9, 4, 9])?.iter().count_distinct().run(&stream)?, 2);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    #[doc(alias = "nunique")]
    fn count_distinct(
        self,
    ) -> CountAggregation<
        aggregate::Distinct<filter::Through<Self, raw::Present>, aggregate::Unfiltered, Self::Item>,
    >
    where
        Self::Item: SortKey,
    {
        self.distinct().count()
    }

    /// Groups each `width` neighbouring items. The width must not be zero, and must divide the length.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut y) = (stream.upload(&[1, 2, 3, 4])?, stream.zeros(2)?);
    /// x.iter().rows(2).sum().store(&mut y).run(&stream)?;
    /// assert_eq!(y.to_vec(&stream)?, [3, 7]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    #[doc(alias = "chunks_exact")]
    fn rows(self, width: usize) -> Groups<Rows, Items<Self>> {
        Groups { grouping: Rows { width }, chain: Items(self) }
    }

    /// Groups the items from each offset to the next, so there is one more offset than there are groups.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, offsets) = (stream.upload(&[1, 2, 3])?, stream.upload(&[0u32, 2, 2, 3])?);
    /// let mut sums = stream.zeros(3)?;
    /// x.iter().segments(&offsets).sum().store(&mut sums).run(&stream)?;
    /// assert_eq!(sums.to_vec(&stream)?, [3, 0, 3]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    fn segments<S: IntoDeviceIterator<Item: Index>>(
        self,
        offsets: S,
    ) -> Groups<Segments<S::Iterator>, Items<Self>> {
        Groups { grouping: Segments { offsets: offsets.into_device_iter() }, chain: Items(self) }
    }

    /// Groups the `width` items from each index, as on slices. A fold of these windows costs the same at any width.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut y) = (stream.upload(&[1, 2, 3, 4])?, stream.zeros(2)?);
    /// x.iter().windows(3).sum().store(&mut y).run(&stream)?;
    /// assert_eq!(y.to_vec(&stream)?, [6, 9]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    #[doc(alias = "rolling")]
    fn windows(self, width: usize) -> Windows<Self> {
        Windows { input: self, width }
    }

    /// Adds up the items. Integers wrap, and no items give zero.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let x = stream.upload(&[1, 2, 3])?;
    /// assert_eq!(x.iter().sum().run(&stream)?, 6);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Unbounded`](crate::Error::Unbounded) if the input has no end, as a constant has none.
    fn sum(self) -> Total<Self, Fold<Self, raw::Sum>>
    where
        Self::Item: Arithmetic,
    {
        Total::new(self, crate::op::Sum, Arithmetic::ZERO)
    }

    /// Multiplies the items. Integers wrap, and no items give one.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let x = stream.upload(&[2, 3, 4])?;
    /// assert_eq!(x.iter().product().run(&stream)?, 24);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Unbounded`](crate::Error::Unbounded) if the input has no end, as a constant has none.
    fn product(self) -> Total<Self, Fold<Self, raw::Product>>
    where
        Self::Item: Arithmetic,
    {
        Total::new(self, crate::op::Product, Arithmetic::ONE)
    }

    /// The least item, or `None` if there are none. NaN is skipped unless all are NaN.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let x = stream.upload(&[2.0f32, f32::NAN, 1.0])?;
    /// assert_eq!(x.iter().min().run(&stream)?, Some(1.0));
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Unbounded`](crate::Error::Unbounded) if the input has no end, as a constant has none.
    fn min(self) -> Reduce<Self, Fold<Self, raw::Min>>
    where
        Self::Item: Ordered,
    {
        self.reduce(crate::op::Min as Fold<Self, raw::Min>)
    }

    /// The greatest item, or `None` if there are none. NaN is skipped unless all are NaN.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let x = stream.upload(&[2, 9, 4])?;
    /// assert_eq!(x.iter().max().run(&stream)?, Some(9));
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Unbounded`](crate::Error::Unbounded) if the input has no end, as a constant has none.
    fn max(self) -> Reduce<Self, Fold<Self, raw::Max>>
    where
        Self::Item: Ordered,
    {
        self.reduce(crate::op::Max as Fold<Self, raw::Max>)
    }

    /// The [least](Self::min) and the [greatest](Self::max) item, in one pass, or `None` if there are none.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let x = stream.upload(&[2, 9, 4])?;
    /// assert_eq!(x.iter().minmax().run(&stream)?, Some((2, 9)));
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Unbounded`](crate::Error::Unbounded) if the input has no end, as a constant has none.
    #[doc(alias("minmax_element", "aminmax"))]
    fn minmax(self) -> Extremes<Self, Self::Item>
    where
        Self::Item: Ordered,
    {
        Reduce { input: self.map(builtin::<_, raw::Twice>()), op: builtin() }
    }

    /// Folds the items with an associative `op`, keeping their order. No items give `None`.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let x = stream.upload(&[3, 0, 5, 0])?;
    /// let last_nonzero = x.iter().reduce(op!(|a, b| if b != 0 { b } else { a }));
    /// assert_eq!(last_nonzero.run(&stream)?, Some(5));
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Unbounded`](crate::Error::Unbounded) if the input has no end, as a constant has none.
    fn reduce<F: Op<(Self::Item, Self::Item), Out = Self::Item>>(self, op: F) -> Reduce<Self, F> {
        Reduce { input: self, op }
    }

    /// The first of the least items and its index, or `None` if there are none. NaN is skipped unless
    /// all are NaN.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let x = stream.upload(&[f32::NAN, 2.0, 1.0, 1.0])?;
    /// assert_eq!(x.iter().argmin().run(&stream)?, Some((2, 1.0)));
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Unbounded`](crate::Error::Unbounded) if the input has no end, as a constant has none.
    #[doc(alias("ArgMin", "min_element"))]
    fn argmin(self) -> Extreme<Self, raw::Less>
    where
        Self::Item: PartialOrd,
    {
        Reduce { input: self.enumerate(), op: |request| request.answer(raw::Extreme(raw::Less)) }
    }

    /// The first of the greatest items and its index, or `None` if there are none. NaN is skipped unless all are
    /// NaN.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let x = stream.upload(&[2, 9, 9])?;
    /// assert_eq!(x.iter().argmax().run(&stream)?, Some((1, 9)));
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Unbounded`](crate::Error::Unbounded) if the input has no end, as a constant has none.
    #[doc(alias("ArgMax", "max_element"))]
    fn argmax(self) -> Extreme<Self, raw::Greater>
    where
        Self::Item: PartialOrd,
    {
        Reduce { input: self.enumerate(), op: |request| request.answer(raw::Extreme(raw::Greater)) }
    }

    /// The index of the first item for which `predicate` holds. The search stops soon after that item,
    /// but the predicate may be given later ones.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let x = stream.upload(&[1, 8, 3, 9])?;
    /// assert_eq!(x.iter().position(op!(|v| v > 5)).run(&stream)?, Some(1));
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    #[doc(alias("FindIf", "find_if"))]
    fn position<F: Op<(Self::Item,), Out = bool>>(
        self,
        predicate: F,
    ) -> Find<Self, F, find::Position> {
        Find { input: self, predicate, question: find::Position }
    }

    /// The first item for which `predicate` holds. The search stops as that of [`position`](Self::position) does.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let x = stream.upload(&[1, 4, 6])?;
    /// assert_eq!(x.iter().find(op!(|v| v % 2 == 0)).run(&stream)?, Some(4));
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    fn find<F: Op<(Self::Item,), Out = bool>>(self, predicate: F) -> Find<Self, F, find::First> {
        Find { input: self, predicate, question: find::First }
    }

    /// Whether `predicate` holds for any item. It stops as [`position`](Self::position) does.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let x = stream.upload(&[1, 4])?;
    /// assert!(x.iter().any(op!(|v| v > 3)).run(&stream)?);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    #[doc(alias = "any_of")]
    fn any<F: Op<(Self::Item,), Out = bool>>(self, predicate: F) -> Find<Self, F, find::Any> {
        Find { input: self, predicate, question: find::Any }
    }

    /// Whether `predicate` holds for every item. It stops soon after one for which it does not.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let x = stream.upload(&[1, 4])?;
    /// assert!(!x.iter().all(op!(|v| v > 3)).run(&stream)?);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    #[doc(alias = "all_of")]
    fn all<F: Op<(Self::Item,), Out = bool>>(self, predicate: F) -> Find<Self, F, find::All> {
        Find { input: self, predicate, question: find::All }
    }

    /// The number of items. None of them is computed.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let x = stream.upload(&[1, 2, 3])?;
    /// assert_eq!(x.iter().step_by(2).count().run(&stream)?, 2);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Unbounded`](crate::Error::Unbounded) if the input has no end, as a constant has none.
    fn count(self) -> Length<Self> {
        Length(self)
    }

    /// Computes the items and copies them to the host.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let x = stream.upload(&[1, 2])?;
    /// assert_eq!(x.iter().map(op!(|v| v * 10)).to_vec().run(&stream)?, [10, 20]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Unbounded`](crate::Error::Unbounded) if the input has no end, as a constant has none.
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if the items do not fit in memory.
    fn to_vec(self) -> Collect<Self> {
        Collect(self)
    }

    /// Computes the items into a new buffer. They must have an all-zero value, as for [`Stream::zeros`](crate::Stream::zeros).
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let squares = CountingIterator::new(1u32).take(3).map(op!(|k| k * k)).to_buffer().run(&stream)?;
    /// assert_eq!(squares.to_vec(&stream)?, [1, 4, 9]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Unbounded`](crate::Error::Unbounded) if the input has no end, as a constant has none.
    /// [`NotZeroable`](crate::Error::NotZeroable) if the items have no all-zero value.
    fn to_buffer(self) -> ToBuffer<Self> {
        ToBuffer(self)
    }
}

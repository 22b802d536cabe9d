//! Lazy iterators, and the adaptors that they share.
//!
//! A host iterator adds lifetime, length and placement to a raw iterator of `warpiter_device`.

mod buffer;
mod cache_modified;
mod constant;
mod counting;
mod enumerate;

mod filter;
mod generator;
mod indexed;
mod permutation;
mod reindexed;
mod shuffle;
mod strided;
mod take;
mod terminal;
mod transform;
mod zip;

pub use buffer::BufferIterator;
pub use cache_modified::CacheModifiedInputIterator;
pub use constant::ConstantIterator;
pub use counting::CountingIterator;
pub use enumerate::EnumerateIterator;
pub use filter::FilterIterator;
pub use generator::GeneratorIterator;
pub use indexed::IndexedIterator;
pub use permutation::PermutationIterator;
pub use reindexed::{ReverseIterator, SkipIterator, StepByIterator};
pub use shuffle::ShuffleIterator;
pub use strided::{StridedIterator, strided_iter};
pub use take::{Count, TakeIterator};
pub use terminal::{Collect, Find, Length, Reduce, ToBuffer, Total};
pub use transform::TransformIterator;
pub use zip::ZipIterator;

use crate::error::Result;
use crate::layout::Extent;
use crate::op::{Builtin, Op};
use crate::plan::Operands;
use crate::runtime::Binder;
use std::marker::PhantomData;
use warpiter_device::DeviceValue;
use warpiter_device::desc::Describe;
use warpiter_device::iter::{Index, RawInput};
use warpiter_device::kernel::find;
use warpiter_device::op::{self as raw, Arithmetic, Cast, CastTo, Ordered};

type Fold<I, R> = Builtin<(<I as DeviceIterator>::Item, <I as DeviceIterator>::Item), R>;
type Extreme<I, R> = Reduce<EnumerateIterator<I>, Fold<EnumerateIterator<I>, raw::Extreme<R>>>;

/// A lazy sequence on a device. Adaptors only describe work; a whole chain runs as one kernel.
///
/// Methods that end a chain return a [`Job`](crate::Job).
///
/// # Safety
/// The raw iterator must be valid for every index below the extent, `bind` must list all the
/// memory that it reads, and `operands` must describe the raw iterator's operands.
pub unsafe trait DeviceIterator: Sized + Send + Sync {
    /// What the sequence holds.
    type Item: DeviceValue;
    #[doc(hidden)]
    type Raw: RawInput<Item = Self::Item> + Describe;
    /// Whether it is one array, whose items are just what it holds.
    #[doc(hidden)]
    const IS_PLAIN: bool = false;

    #[doc(hidden)]
    fn extent(&self) -> Result<Extent<'_>>;

    #[doc(hidden)]
    fn bind(&self, binder: &mut Binder) -> Self::Raw;

    /// One that goes only by index has none.
    #[doc(hidden)]
    fn operands<'a>(&'a self, _: &mut Operands<'a>) {}

    /// Applies `op` to each item.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let roots = CountingIterator::new(0.0f32).map(op!(|v| (v * v * 4.0).sqrt())).take(3);
    /// assert_eq!(roots.to_vec().run(&stream)?, [0.0, 2.0, 4.0]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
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

    /// Pairs each item with `other`'s, up to the end of the shorter. Views must have one shape.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, y) = (stream.upload(&[1, 2])?, stream.upload(&[3, 4])?);
    /// assert_eq!(x.iter().zip(&y).map(op!(|(a, b)| a * b)).sum().run(&stream)?, 11);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    fn zip<B: IntoDeviceIterator>(self, other: B) -> ZipIterator<(Self, B::Iterator)> {
        ZipIterator::new(self, other)
    }

    /// Pairs each item with its coordinates in the shape of the input's views. Without views there
    /// is one axis. It is an error if the shape does not have `RANK` axes.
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
    fn indexed<const RANK: usize>(self) -> IndexedIterator<Self, RANK> {
        IndexedIterator(self)
    }

    /// Keeps the first `count` items, or all if there are fewer. It is an error if a counter would
    /// have to pass the end of its type.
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
    fn take<C: Count>(self, count: C) -> TakeIterator<Self, C> {
        TakeIterator { input: self, count }
    }

    /// Leaves out the first `count` items.
    fn skip(self, count: usize) -> SkipIterator<Self> {
        SkipIterator { base: self, count }
    }

    /// Keeps the first item, and every `step`th after it. A step of 0 is an error.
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
    fn rev(self) -> ReverseIterator<Self> {
        ReverseIterator::new(self)
    }

    /// Pairs each item with its index.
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
    fn filter<F: Op<(Self::Item,), Out = bool>>(
        self,
        predicate: F,
    ) -> FilterIterator<filter::OnPresent<filter::Through<Self, raw::Present>, F, true>> {
        filter::all_of(self).filter(predicate)
    }

    /// Adds up the items. Integers wrap, and no items give zero.
    fn sum(self) -> Total<Self, Fold<Self, raw::Sum>>
    where
        Self::Item: Arithmetic,
    {
        Total::new(self, crate::op::Sum, Arithmetic::ZERO)
    }

    /// Multiplies the items. Integers wrap, and no items give one.
    fn product(self) -> Total<Self, Fold<Self, raw::Product>>
    where
        Self::Item: Arithmetic,
    {
        Total::new(self, crate::op::Product, Arithmetic::ONE)
    }

    /// The least item, or `None` if there are none. NaN is skipped unless all are NaN.
    fn min(self) -> Reduce<Self, Fold<Self, raw::Min>>
    where
        Self::Item: Ordered,
    {
        self.reduce(crate::op::Min as Fold<Self, raw::Min>)
    }

    /// The greatest item, or `None` if there are none. NaN is skipped unless all are NaN.
    fn max(self) -> Reduce<Self, Fold<Self, raw::Max>>
    where
        Self::Item: Ordered,
    {
        self.reduce(crate::op::Max as Fold<Self, raw::Max>)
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
    fn argmin(self) -> Extreme<Self, raw::Less>
    where
        Self::Item: PartialOrd,
    {
        Reduce { input: self.enumerate(), op: |request| request.answer(raw::Extreme(raw::Less)) }
    }

    /// As [`argmin`](Self::argmin), for the greatest.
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
    fn position<F: Op<(Self::Item,), Out = bool>>(
        self,
        predicate: F,
    ) -> Find<Self, F, find::Position> {
        Find { input: self, predicate, question: find::Position }
    }

    /// As [`position`](Self::position), but gives the item.
    fn find<F: Op<(Self::Item,), Out = bool>>(self, predicate: F) -> Find<Self, F, find::First> {
        Find { input: self, predicate, question: find::First }
    }

    /// Whether `predicate` holds for any item. It stops as [`position`](Self::position) does.
    fn any<F: Op<(Self::Item,), Out = bool>>(self, predicate: F) -> Find<Self, F, find::Any> {
        Find { input: self, predicate, question: find::Any }
    }

    /// Whether `predicate` holds for every item. It stops soon after one for which it does not.
    fn all<F: Op<(Self::Item,), Out = bool>>(self, predicate: F) -> Find<Self, F, find::All> {
        Find { input: self, predicate, question: find::All }
    }

    /// The number of items. None of them is computed.
    fn count(self) -> Length<Self> {
        Length(self)
    }

    /// Computes the items and copies them to the host.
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
    fn to_buffer(self) -> ToBuffer<Self> {
        ToBuffer(self)
    }
}

/// Anything that can be an input: an iterator, a `&Buffer`, a slice, a view, or a tuple of up to
/// four of these, which are zipped.
pub trait IntoDeviceIterator {
    /// What the sequence holds.
    type Item: DeviceValue;
    /// The iterator.
    type Iterator: DeviceIterator<Item = Self::Item>;

    /// Makes the iterator.
    fn into_device_iter(self) -> Self::Iterator;
}

impl<I: DeviceIterator> IntoDeviceIterator for I {
    type Item = I::Item;
    type Iterator = I;

    fn into_device_iter(self) -> I {
        self
    }
}

/// Implements [`IntoDeviceIterator`] for ways to borrow items of type `T` for `'a`.
macro_rules! inputs {
    ($iterator:ident: $(|$this:ident: $type:ty| $body:expr;)*) => {$(
        impl<'a, T: DeviceValue> crate::iter::IntoDeviceIterator for $type {
            type Item = T;
            type Iterator = $iterator<'a, T>;

            fn into_device_iter(self) -> Self::Iterator {
                let $this = self;
                $body
            }
        }
    )*};
}
use inputs;

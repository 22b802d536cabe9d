//! Groups of items: rows, segments and lanes, with the adaptors that work within each group.
//!
//! These types only describe work. `algorithm::groups` gives them their `store` methods and runs them.

mod chain;
mod ends;
mod windows;

pub use chain::{Chain, Items, Mapped, Numbered, Scanned, Viewed, WithFold, Zipped};
pub use ends::{Ascending, Descending, GroupFold, SortedGroups, TopOfGroups};
pub use windows::{WindowFold, Windows};

use super::IntoDeviceIterator;
use crate::error::{Error, Result};
use crate::memory::View;
use crate::op::{Builtin, Op, identity};
use crate::util::opaque_debug;
use std::marker::PhantomData;
use warpiter_device::DeviceValue;
use warpiter_device::op::{Cast, CastTo, Identity};

/// Groups of `width` neighbouring items.
#[derive(Clone, Copy, Debug)]
pub struct Rows {
    pub(crate) width: usize,
}

/// Groups that start at offsets.
#[derive(Clone, Copy, Debug)]
pub struct Segments<S> {
    pub(crate) offsets: S,
}

/// The groups along one axis of a view.
#[derive(Clone, Copy, Debug)]
pub struct Lanes {
    pub(crate) axis: usize,
}

/// A sequence in groups, from [`rows`](super::DeviceIterator::rows), [`segments`](super::DeviceIterator::segments) or
/// [`View::lanes`].
///
/// The adaptors here give an item for each item, and keep the groups. Any chain of them runs as one kernel, which reads
/// its input once as long as a group fits on the chip. An op can be called several times for an item.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (x, mut y) = (stream.upload(&[0.0f32, 0.0, 5.0, 5.0])?, stream.zeros(4)?);
/// let softmax = x.iter().rows(2)
///     .with_fold(Max)
///     .map(op!(|(v, top)| (v - top).exp()))
///     .with_fold(Sum)
///     .map(op!(|(e, total)| e / total));
/// softmax.store(&mut y).run(&stream)?;
/// assert_eq!(y.to_vec(&stream)?, [0.5; 4]);
/// # Ok::<(), warpiter::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use = "groups are lazy"]
pub struct Groups<G, C> {
    pub(crate) grouping: G,
    pub(crate) chain: C,
}

opaque_debug!(Groups [G, C] [G, C];);

/// The op that gives a chain's items as they are.
type Itself<C> = Builtin<(<C as Chain>::Item,), Identity>;

impl<'a, T: DeviceValue> View<'a, T> {
    /// Groups the items that differ only in their coordinate along `axis`.
    ///
    /// Results for each item have the view's shape, in C order. Results for each group have that shape without the axis.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut y) = (stream.upload(&[1, 2, 3, 4])?, stream.zeros(4)?);
    /// x.shaped(&[2, 2])?.lanes(0)?.scan(Sum).store(&mut y).run(&stream)?;
    /// assert_eq!(y.to_vec(&stream)?, [1, 2, 4, 6]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`BadAxis`](Error::BadAxis) if the view has no such axis.
    pub fn lanes(&self, axis: usize) -> Result<Groups<Lanes, Viewed<'a, T>>> {
        match self.layout().rank() {
            rank if axis >= rank => Err(Error::BadAxis { axis, rank }),
            _ => Ok(Groups { grouping: Lanes { axis }, chain: Viewed(self.clone()) }),
        }
    }
}

impl<G, C: Chain> Groups<G, C> {
    fn then<D>(self, step: impl FnOnce(C) -> D) -> Groups<G, D> {
        Groups { grouping: self.grouping, chain: step(self.chain) }
    }

    /// Applies `op` to each item.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut y) = (stream.upload(&[1, 2, 3, 4])?, stream.zeros(2)?);
    /// x.iter().rows(2).map(op!(|v| v * v)).sum().store(&mut y).run(&stream)?;
    /// assert_eq!(y.to_vec(&stream)?, [5, 25]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn map<F: Op<(C::Item,)>>(self, op: F) -> Groups<G, Mapped<C, F>> {
        self.then(|base| Mapped { base, op })
    }

    /// Converts each item to `U`, as [`DeviceIterator::cast`](super::DeviceIterator::cast) does.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut y) = (stream.upload(&[200u8, 200, 3, 4])?, stream.zeros(2)?);
    /// x.iter().rows(2).cast::<u32>().sum().store(&mut y).run(&stream)?;
    /// assert_eq!(y.to_vec(&stream)?, [400, 7]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    #[expect(clippy::type_complexity, reason = "it is a map by a built-in op")]
    pub fn cast<U: DeviceValue>(self) -> Groups<G, Mapped<C, Builtin<(C::Item,), Cast<U>>>>
    where
        C::Item: CastTo<U>,
    {
        let op: Builtin<(C::Item,), Cast<U>> = |request| request.answer(Cast(PhantomData));
        self.map(op)
    }

    /// Pairs each item with the item of `other` that has its index in the whole input. For lanes, that is in C order.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut y) = (stream.upload(&[1, 2, 3, 4])?, stream.zeros(2)?);
    /// x.iter().rows(2).zip(x.iter().rev()).map(op!(|(a, b)| a * b)).sum().store(&mut y).run(&stream)?;
    /// assert_eq!(y.to_vec(&stream)?, [10, 10]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// The job gives [`LengthMismatch`](Error::LengthMismatch) if `other` is the shorter.
    pub fn zip<I: IntoDeviceIterator>(self, other: I) -> Groups<G, Zipped<C, I::Iterator>> {
        self.then(|base| Zipped { base, other: other.into_device_iter() })
    }

    /// Puts each item's position in its group before it.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut y) = (stream.upload(&[5, 6, 7, 8])?, stream.zeros(4)?);
    /// x.iter().rows(2).enumerate().store(&mut y).run(&stream)?;
    /// assert_eq!(y.to_vec(&stream)?, [(0, 5), (1, 6), (0, 7), (1, 8)]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn enumerate(self) -> Groups<G, Numbered<C>> {
        self.then(Numbered)
    }

    /// Pairs each item with the fold of its group by `op`, which must be associative.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut y) = (stream.upload(&[1, 2, 3, 4])?, stream.zeros(4)?);
    /// x.iter().rows(2).with_fold(Sum).store(&mut y).run(&stream)?;
    /// assert_eq!(y.to_vec(&stream)?, [(1, 3), (2, 3), (3, 7), (4, 7)]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn with_fold<F>(self, op: F) -> Groups<G, WithFold<C, Itself<C>, F>>
    where
        F: Op<(C::Item, C::Item), Out = C::Item>,
    {
        self.with_fold_of(identity(), op)
    }

    /// Pairs each item with the fold by `op` of what `of` gives for the items of its group.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut y) = (stream.upload(&[1, -2, 3, 4])?, stream.zeros(4)?);
    /// x.iter().rows(2).with_fold_of(op!(|v: i32| v.abs()), Max).store(&mut y).run(&stream)?;
    /// assert_eq!(y.to_vec(&stream)?, [(1, 2), (-2, 2), (3, 4), (4, 4)]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn with_fold_of<H, F>(self, of: H, op: F) -> Groups<G, WithFold<C, H, F>>
    where
        H: Op<(C::Item,)>,
        F: Op<(H::Out, H::Out), Out = H::Out>,
    {
        self.then(|base| WithFold { base, of, op })
    }

    /// Replaces each item by the fold of its group's items up to and with it. `op` must be associative.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut y) = (stream.upload(&[1, 2, 3, 4])?, stream.zeros(4)?);
    /// x.iter().rows(2).scan(Sum).store(&mut y).run(&stream)?;
    /// assert_eq!(y.to_vec(&stream)?, [1, 3, 3, 7]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    #[doc(alias("inclusive_scan", "cumsum"))]
    pub fn scan<F>(self, op: F) -> Groups<G, Scanned<C, F, C::Item, false>>
    where
        F: Op<(C::Item, C::Item), Out = C::Item>,
    {
        self.then(|base| Scanned { base, op, init: None })
    }

    /// Replaces each item by the fold of `init` and its group's items before it.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut y) = (stream.upload(&[1, 2, 3, 4])?, stream.zeros(4)?);
    /// x.iter().rows(2).exclusive_scan(Sum, 0).store(&mut y).run(&stream)?;
    /// assert_eq!(y.to_vec(&stream)?, [0, 1, 0, 3]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn exclusive_scan<F>(self, op: F, init: C::Item) -> Groups<G, Scanned<C, F, C::Item, true>>
    where
        F: Op<(C::Item, C::Item), Out = C::Item>,
    {
        self.then(|base| Scanned { base, op, init: Some(init) })
    }
}

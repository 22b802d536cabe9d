//! Overlapping groups, which can only be folded.

use super::ends::{ArgFold, Fold};
use crate::iter::{DeviceIterator, EnumerateIterator};
use crate::op::{Max, Min, Op, Sum};
use crate::util::opaque_debug;
use warpiter_device::op::{self as raw, Arithmetic, Ordered};

/// The overlapping groups of [`windows`](DeviceIterator::windows).
#[derive(Clone, Copy, Debug)]
#[must_use = "groups are lazy"]
pub struct Windows<I> {
    pub(crate) input: I,
    pub(crate) width: usize,
}

/// A value for each window. If `POSITIONS`, each starts with an index, which is made to count from its window's start.
#[must_use = "groups are lazy"]
pub struct WindowFold<I: DeviceIterator, F, const POSITIONS: bool> {
    pub(crate) windows: Windows<I>,
    pub(crate) op: F,
    pub(crate) init: Option<I::Item>,
}

opaque_debug!(WindowFold [I: DeviceIterator, F, const P: bool] [I, F, P];);

impl<I: DeviceIterator, F, const POSITIONS: bool> WindowFold<I, F, POSITIONS> {
    fn new(windows: Windows<I>, op: F, init: Option<I::Item>) -> Self {
        Self { windows, op, init }
    }
}

impl<I: DeviceIterator> Windows<I> {
    fn enumerate(self) -> Windows<EnumerateIterator<I>> {
        Windows { input: self.input.enumerate(), width: self.width }
    }

    /// The sum of each window, in the precision of [`Sum`].
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut y) = (stream.upload(&[1, 2, 4, 3])?, stream.zeros(3)?);
    /// x.iter().windows(2).sum().store(&mut y).run(&stream)?;
    /// assert_eq!(y.to_vec(&stream)?, [3, 6, 7]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn sum(self) -> WindowFold<I, Fold<I::Item, raw::Sum>, false>
    where
        I::Item: Arithmetic,
    {
        self.reduce(Sum as Fold<I::Item, raw::Sum>, Arithmetic::ZERO)
    }

    /// The least item of each window, as [`Min`] finds it.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut y) = (stream.upload(&[1, 2, 4, 3])?, stream.zeros(3)?);
    /// x.iter().windows(2).min().store(&mut y).run(&stream)?;
    /// assert_eq!(y.to_vec(&stream)?, [1, 2, 3]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn min(self) -> WindowFold<I, Fold<I::Item, raw::Min>, false>
    where
        I::Item: Ordered,
    {
        WindowFold::new(self, Min as Fold<I::Item, raw::Min>, None)
    }

    /// The greatest item of each window, as [`Max`] finds it.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut y) = (stream.upload(&[1, 2, 4, 3])?, stream.zeros(3)?);
    /// x.iter().windows(2).max().store(&mut y).run(&stream)?;
    /// assert_eq!(y.to_vec(&stream)?, [2, 4, 4]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn max(self) -> WindowFold<I, Fold<I::Item, raw::Max>, false>
    where
        I::Item: Ordered,
    {
        WindowFold::new(self, Max as Fold<I::Item, raw::Max>, None)
    }

    /// The position and the value of the first least item of each window. NaN is skipped.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut y) = (stream.upload(&[1, 2, 4, 3])?, stream.zeros(3)?);
    /// x.iter().windows(2).argmin().store(&mut y).run(&stream)?;
    /// assert_eq!(y.to_vec(&stream)?, [(0, 1), (0, 2), (1, 3)]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn argmin(self) -> WindowFold<EnumerateIterator<I>, ArgFold<I::Item, raw::Less>, true>
    where
        I::Item: PartialOrd,
    {
        WindowFold::new(self.enumerate(), |request| request.answer(raw::Extreme(raw::Less)), None)
    }

    /// The position and the value of the first greatest item of each window. NaN is skipped.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut y) = (stream.upload(&[1, 2, 4, 3])?, stream.zeros(3)?);
    /// x.iter().windows(2).argmax().store(&mut y).run(&stream)?;
    /// assert_eq!(y.to_vec(&stream)?, [(1, 2), (1, 4), (0, 4)]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn argmax(self) -> WindowFold<EnumerateIterator<I>, ArgFold<I::Item, raw::Greater>, true>
    where
        I::Item: PartialOrd,
    {
        WindowFold::new(
            self.enumerate(),
            |request| request.answer(raw::Extreme(raw::Greater)),
            None,
        )
    }

    /// The fold of `init` and each window's items by `op`, which must be associative. The operands keep their order.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut y) = (stream.upload(&[1, 2, 4, 3])?, stream.zeros(3)?);
    /// x.iter().windows(2).reduce(op!(|a, b| a * b), 10).store(&mut y).run(&stream)?;
    /// assert_eq!(y.to_vec(&stream)?, [20, 80, 120]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn reduce<F>(self, op: F, init: I::Item) -> WindowFold<I, F, false>
    where
        F: Op<(I::Item, I::Item), Out = I::Item>,
    {
        WindowFold::new(self, op, Some(init))
    }
}

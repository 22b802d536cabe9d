//! A sequence backwards, from a later start, or in steps.

use super::{DeviceIterator, IntoDeviceIterator};
use crate::error::{Error, Result};
use crate::layout::Extent;
use crate::plan::{Indices, Operands};
use crate::runtime::Binder;
use std::num::NonZeroUsize;
use warpiter_device::iter::{Reversed, Skipped, Stepped};

/// Gives an input's items from the last to the first. [`DeviceIterator::rev`] makes the same thing.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let x = stream.upload(&[1, 2])?;
/// assert_eq!(ReverseIterator::new(&x).to_vec().run(&stream)?, [2, 1]);
/// # Ok::<(), warpiter::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "iterators are lazy"]
pub struct ReverseIterator<I>(I);

impl<I: DeviceIterator> ReverseIterator<I> {
    /// Reverses `input`, which must have an end.
    pub fn new(input: impl IntoDeviceIterator<Iterator = I>) -> Self {
        Self(input.into_device_iter())
    }
}

// SAFETY: the iterator is as long as its input, all of which can be read.
unsafe impl<I: DeviceIterator> DeviceIterator for ReverseIterator<I> {
    type Item = I::Item;
    type Raw = Reversed<I::Raw>;

    fn extent(&self) -> Result<Extent<'_>> {
        let extent = self.0.extent()?;
        let len = extent.most()?;
        Ok(if extent.is_bounded() { extent } else { Extent::flat(len) })
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        Reversed {
            base: self.0.bind(binder),
            len: self.0.extent().and_then(Extent::most).unwrap_or(0),
        }
    }

    fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
        let len = self.0.extent().and_then(Extent::most).unwrap_or(0);
        operands.reindexed(Indices::backwards(len), |to| self.0.operands(to));
    }
}

/// The iterator of [`DeviceIterator::skip`].
#[derive(Clone, Copy, Debug)]
#[must_use = "iterators are lazy"]
pub struct SkipIterator<I> {
    pub(super) base: I,
    pub(super) count: usize,
}

// SAFETY: the extent is cut so that the last index falls inside the input.
unsafe impl<I: DeviceIterator> DeviceIterator for SkipIterator<I> {
    type Item = I::Item;
    type Raw = Skipped<I::Raw>;

    fn extent(&self) -> Result<Extent<'_>> {
        Ok(self.base.extent()?.limited().resized(|len| len.saturating_sub(self.count)))
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        Skipped { base: self.base.bind(binder), count: self.count }
    }

    fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
        operands.reindexed(Indices { first: self.count as isize, step: 1 }, |to| {
            self.base.operands(to)
        });
    }
}

/// The iterator of [`DeviceIterator::step_by`].
#[derive(Clone, Copy, Debug)]
#[must_use = "iterators are lazy"]
pub struct StepByIterator<I> {
    pub(super) base: I,
    pub(super) step: usize,
}

// SAFETY: the extent is cut so that the last index falls inside the input.
unsafe impl<I: DeviceIterator> DeviceIterator for StepByIterator<I> {
    type Item = I::Item;
    type Raw = Stepped<I::Raw>;

    fn extent(&self) -> Result<Extent<'_>> {
        let step = NonZeroUsize::new(self.step).ok_or(Error::ZeroStep)?;
        Ok(self.base.extent()?.limited().resized(|len| len.div_ceil(step.get())))
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        Stepped {
            base: self.base.bind(binder),
            step: NonZeroUsize::new(self.step).unwrap_or(NonZeroUsize::MIN),
        }
    }

    fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
        operands
            .reindexed(Indices { first: 0, step: self.step as isize }, |to| self.base.operands(to));
    }
}

//! The items of a view.

use super::{DeviceIterator, TransformIterator, inputs};
use crate::error::Result;
use crate::layout::Extent;
use crate::memory::{View, ViewMut};
use crate::op::Op;
use crate::plan::Operands;
use crate::runtime::{Binder, Mode};
use std::ops::Range;
use warpiter_device::DeviceValue;
use warpiter_device::iter::Strided;

/// The iterator of [`strided_iter`].
#[derive(Clone, Debug)]
#[must_use = "iterators are lazy"]
pub struct StridedIterator<'a, T>(View<'a, T>);

/// Reads a view in C order.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let x = stream.upload(&[1, 2, 3, 4, 5, 6])?;
/// let transposed = x.view(Layout::row_major(&[2, 3])?)?.permute(&[1, 0])?;
/// assert_eq!(strided_iter(transposed).to_vec().run(&stream)?, [1, 4, 2, 5, 3, 6]);
/// # Ok::<(), warpiter::Error>(())
/// ```
pub fn strided_iter<T: DeviceValue>(view: View<'_, T>) -> StridedIterator<'_, T> {
    StridedIterator(view)
}

// SAFETY: a view's items are all inside its buffer.
unsafe impl<T: DeviceValue> DeviceIterator for StridedIterator<'_, T> {
    type Item = T;
    type Raw = Strided<T>;
    const IS_PLAIN: bool = true;
    const BROADCASTS: bool = true;

    fn extent(&self) -> Result<Extent<'_>> {
        Ok(Extent::shaped(self.0.layout()))
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        self.0.bind_all(binder, Mode::Read);
        self.0.raw(binder)
    }

    fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
        self.0.list(operands);
    }

    fn broadcast_to(&mut self, shape: &[usize]) {
        if let Ok(view) = self.0.clone().broadcast(shape) {
            self.0 = view;
        }
    }
}

inputs! {
    StridedIterator:
    |view: View<'a, T>| strided_iter(view);
    |view: &'a View<'_, T>| strided_iter(view.clone());
    |view: &'a ViewMut<'_, T>| strided_iter(view.as_view());
}

/// An input that can be cut along its axes: a view's items, with any number of `map`s and `cast`s.
pub trait Sliceable: DeviceIterator {
    /// The items in this range of each axis.
    #[doc(hidden)]
    fn block(&self, ranges: &[Range<usize>]) -> Result<impl DeviceIterator<Item = Self::Item>>;
}

impl<T: DeviceValue> Sliceable for StridedIterator<'_, T> {
    fn block(&self, ranges: &[Range<usize>]) -> Result<impl DeviceIterator<Item = T>> {
        self.0.block(ranges).map(strided_iter)
    }
}

impl<F: Op<(I::Item,)>, I: Sliceable> Sliceable for TransformIterator<F, I> {
    fn block(&self, ranges: &[Range<usize>]) -> Result<impl DeviceIterator<Item = F::Out>> {
        Ok(self.input.block(ranges)?.map(&self.op))
    }
}

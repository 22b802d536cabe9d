//! An op applied to each item.

use super::{DeviceIterator, IntoDeviceIterator};
use crate::error::Result;
use crate::layout::Extent;
use crate::op::Op;
use crate::plan::Operands;
use crate::runtime::Binder;
use warpiter_device::iter::Map;

/// Applies an op to each item of an input. [`DeviceIterator::map`] makes the same thing.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let x = stream.upload(&[1, 2])?;
/// assert_eq!(TransformIterator::new(op!(|v: i32| -v), &x).to_vec().run(&stream)?, [-1, -2]);
/// # Ok::<(), warpiter::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use = "iterators are lazy"]
pub struct TransformIterator<F, I> {
    pub(super) op: F,
    pub(super) input: I,
}

impl<F: Op<(I::Item,)>, I: DeviceIterator> TransformIterator<F, I> {
    /// Applies `op` to each item of `input`.
    pub fn new(op: F, input: impl IntoDeviceIterator<Iterator = I, Item = I::Item>) -> Self {
        Self { op, input: input.into_device_iter() }
    }
}

// SAFETY: the iterator is as long as its input, and `bind` lists the memory of the input and the op.
unsafe impl<F: Op<(I::Item,)>, I: DeviceIterator> DeviceIterator for TransformIterator<F, I> {
    type Item = F::Out;
    type Raw = Map<I::Raw, F::Raw>;
    const BROADCASTS: bool = I::BROADCASTS;

    fn extent(&self) -> Result<Extent<'_>> {
        self.input.extent()
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        Map { base: self.input.bind(binder), op: binder.bind_op(&self.op) }
    }

    fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
        self.input.operands(operands);
    }

    fn broadcast_to(&mut self, shape: &[usize]) {
        self.input.broadcast_to(shape);
    }
}

impl<F, I: std::fmt::Debug> std::fmt::Debug for TransformIterator<F, I> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TransformIterator").field("input", &self.input).finish_non_exhaustive()
    }
}

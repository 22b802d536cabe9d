//! `adjacent_difference`.

use super::{Transform, opaque_debug, transform};
use crate::bind::Binder;
use crate::iter::Extent;
use crate::{DeviceIterator, IntoDeviceIterator, Op, Output, Result};
use warpiter_device::iter::{Map, Neighbours};
use warpiter_device::op::Difference;

/// Sets `output[i]` to `op(input[i], input[i - 1])`, and `output[0]` to `input[0]`.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (x, mut y) = (stream.upload(&[1, 4, 9])?, stream.zeros(3)?);
/// adjacent_difference(&x, &mut y, op!(|item, before| item - before)).run(&stream)?;
/// assert_eq!(y.to_vec(&stream)?, [1, 3, 5]);
/// # Ok::<(), warpiter::Error>(())
/// ```
pub fn adjacent_difference<I, O, F>(
    input: I,
    output: O,
    op: F,
) -> Transform<Differences<I::Iterator, F>, O>
where
    I: IntoDeviceIterator,
    O: Output<Item = I::Item>,
    F: Op<(I::Item, I::Item), Out = I::Item>,
{
    transform(Differences(input.into_device_iter(), op), output)
}

pub struct Differences<I, F>(I, F);

opaque_debug!(Differences [I, F] [I, F];);

// SAFETY: it is as long as its input, and lists the input's memory and the op's.
unsafe impl<I: DeviceIterator, F: Op<(I::Item, I::Item), Out = I::Item>> DeviceIterator
    for Differences<I, F>
{
    type Item = I::Item;
    type Raw = Map<Neighbours<I::Raw>, Difference<F::Raw>>;

    fn extent(&self) -> Result<Extent<'_>> {
        self.0.extent()
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        Map(Neighbours(self.0.bind(binder)), Difference(binder.bind_op(&self.1)))
    }
}

//! `adjacent_difference` and `is_sorted`, which compare each item with the one before it.

use super::transform::{Transform, transform};
use crate::error::Result;
use crate::iter::{DeviceIterator, Find, IntoDeviceIterator};
use crate::layout::Extent;
use crate::op::{Builtin, Op, identity};
use crate::output::Output;
use crate::runtime::Binder;
use crate::util::opaque_debug;
use warpiter_device::iter::{Map, Neighbours};
use warpiter_device::kernel::find::All;
use warpiter_device::op::{Difference, Identity, InOrder};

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
///
/// # Errors
/// [`LengthMismatch`](crate::Error::LengthMismatch) if the output is not as long as the input.
#[doc(alias("DeviceAdjacentDifference", "SubtractLeftCopy"))]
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
    transform(Differences { base: input.into_device_iter(), op }, output)
}

pub struct Differences<I, F> {
    base: I,
    op: F,
}

opaque_debug!(Differences [I, F] [I, F];);

// SAFETY: the iterator is as long as its input, and `bind` lists the memory of the input and the op.
unsafe impl<I: DeviceIterator, F: Op<(I::Item, I::Item), Out = I::Item>> DeviceIterator
    for Differences<I, F>
{
    type Item = I::Item;
    type Raw = Map<Neighbours<I::Raw>, Difference<F::Raw>>;

    fn extent(&self) -> Result<Extent<'_>> {
        self.base.extent()
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        Map { base: Neighbours(self.base.bind(binder)), op: Difference(binder.bind_op(&self.op)) }
    }
}

/// Whether each item is in order with the one before it.
pub struct AreInOrder<I, F> {
    base: I,
    less: F,
}

opaque_debug!(AreInOrder [I, F] [I, F];);

// SAFETY: the iterator is as long as its input, and `bind` lists the memory of the input and the op.
unsafe impl<I: DeviceIterator, F: Op<(I::Item, I::Item), Out = bool>> DeviceIterator
    for AreInOrder<I, F>
{
    type Item = bool;
    type Raw = Map<Neighbours<I::Raw>, InOrder<F::Raw>>;

    fn extent(&self) -> Result<Extent<'_>> {
        self.base.extent()
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        Map { base: Neighbours(self.base.bind(binder)), op: InOrder(binder.bind_op(&self.less)) }
    }
}

pub(super) type IsSorted<I, F> = Find<AreInOrder<I, F>, Builtin<(bool,), Identity>, All>;

pub(super) fn is_sorted<I, F>(base: I, less: F) -> IsSorted<I, F> {
    Find { input: AreInOrder { base, less }, predicate: identity(), question: All }
}

impl<I: DeviceIterator, F> IsSorted<I, F> {
    /// Has `less`, in place of `<`, say whether an item belongs before another.
    pub fn by<G: Op<(I::Item, I::Item), Out = bool>>(self, less: G) -> IsSorted<I, G> {
        is_sorted(self.input.base, less)
    }
}

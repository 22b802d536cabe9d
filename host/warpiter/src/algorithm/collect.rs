//! `to_vec` and `count`.

use super::{Job, Transform, opaque_debug, transform};
use crate::{ConstantIterator, DeviceIterator, Output, Result, SliceMut, Stream, TakeIterator};
use warpiter_device::desc::Desc;

/// The job of [`to_vec`](DeviceIterator::to_vec). It waits for its result.
#[must_use = "a job does nothing until it is run"]
pub struct Collect<I>(pub(crate) I);

opaque_debug!(Collect [I] [I];);

impl<I: DeviceIterator> Collect<I> {
    /// Leaves the items in `output` instead, and does not wait. This is [`transform`].
    pub fn store<O: Output<Item = I::Item>>(self, output: O) -> Transform<I, O> {
        transform(self.0, output)
    }
}

impl<I: DeviceIterator> Job for Collect<I> {
    type Output = Vec<I::Item>;

    fn run(self, stream: &Stream) -> Result<Self::Output> {
        // SAFETY: the transform writes every item, and if it fails none is read.
        let mut items = unsafe { stream.uninitialised(self.0.extent()?.len()?)? };
        self.store(items.as_slice_mut()).run(stream)?;
        items.to_vec(stream)
    }

    fn kernels() -> Vec<&'static Desc> {
        Transform::<I, SliceMut<'_, I::Item>>::kernels()
    }
}

/// The job of [`count`](DeviceIterator::count).
#[derive(Debug)]
#[must_use = "a job does nothing until it is run"]
pub struct Count(pub(crate) Result<usize>);

impl Count {
    /// Leaves the count in `output`, which has one slot.
    pub fn store<O: Output<Item = usize>>(
        self,
        output: O,
    ) -> Transform<TakeIterator<ConstantIterator<usize>>, O> {
        Transform { input: self.0.map(|count| ConstantIterator::new(count).take(1)), output }
    }
}

impl Job for Count {
    type Output = usize;

    fn run(self, _: &Stream) -> Result<usize> {
        self.0
    }

    fn kernels() -> Vec<&'static Desc> {
        Vec::new()
    }
}

//! Host memory that a GPU can copy to and from while the host goes on.

use super::{Buffer, Slice, SliceMut, View, ViewMut};
use crate::error::Result;
use crate::layout::Layout;
use crate::runtime::{Mode, Region};
use warpiter_device::DeviceValue;

/// An array in page-locked host memory, made by [`Stream::pinned_zeros`](crate::Stream::pinned_zeros) or
/// [`Stream::pin`](crate::Stream::pin).
///
/// A copy between a pinned buffer and its GPU does not wait, unless its view has gaps. Reading, writing or
/// dropping the buffer waits for the jobs that use it, so none is ever seen half done. Its slices and views can
/// also be inputs and outputs of any job on that GPU, which then works over PCIe.
///
/// Making and dropping one is slow, and dropping can wait for the whole GPU, so reuse them.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (x, mut host) = (stream.full(3, 7u32)?, stream.pinned_zeros(3)?);
/// x.copy_to(&mut host).run(&stream)?; // does not wait
/// assert_eq!(host.read()?, [7, 7, 7]); // waits
/// # Ok::<(), warpiter::Error>(())
/// ```
#[derive(Debug)]
pub struct PinnedBuffer<T>(pub(crate) Buffer<T>);

impl<T: DeviceValue> PinnedBuffer<T> {
    /// The number of items.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn settle(&self, mode: Mode) -> Result<*mut T> {
        let memory = self.0.as_slice().memory;
        memory.wait(mode)?;
        memory.check(Region::dense(self.len() * size_of::<T>()))?;
        Ok(memory.first.cast())
    }

    /// Waits for the jobs that write the buffer, and lends its items.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let mut x = stream.pinned_zeros(2)?;
    /// fill(x.as_slice_mut(), 7).run(&stream)?;
    /// assert_eq!(x.read()?, [7, 7]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Panic`](crate::Error::Panic), or a fault in the data, if a job that the items depend on has failed.
    pub fn read(&self) -> Result<&[T]> {
        // SAFETY: no job is writing the items, and none can start while they are borrowed.
        Ok(unsafe { std::slice::from_raw_parts(self.settle(Mode::Read)?, self.len()) })
    }

    /// Waits for all jobs that use the buffer, and lends its items for writing.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let mut x = stream.pinned_zeros::<i32>(2)?;
    /// x.write()?[1] = 5;
    /// assert_eq!(x.as_slice().iter().sum().run(&stream)?, 5);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Panic`](crate::Error::Panic), or a fault in the data, if a job that the items depend on has failed.
    pub fn write(&mut self) -> Result<&mut [T]> {
        // SAFETY: no job is using the items, and none can start while they are borrowed.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.settle(Mode::Write)?, self.len()) })
    }

    /// Borrows all of the items, for a job.
    pub fn as_slice(&self) -> Slice<'_, T> {
        self.0.as_slice()
    }

    /// Borrows all of the items, for a job to write.
    pub fn as_slice_mut(&mut self) -> SliceMut<'_, T> {
        self.0.as_slice_mut()
    }

    /// Borrows all of the items as a dense array of this shape, in C order.
    pub fn shaped(&self, shape: &[usize]) -> Result<View<'_, T>> {
        self.as_slice().shaped(shape)
    }

    /// As [`shaped`](Self::shaped), for writing.
    pub fn shaped_mut(&mut self, shape: &[usize]) -> Result<ViewMut<'_, T>> {
        self.as_slice_mut().shaped(shape)
    }

    /// See [`Buffer::view`].
    pub fn view(&self, layout: Layout) -> Result<View<'_, T>> {
        self.0.view(layout)
    }

    /// See [`Buffer::view_mut`].
    pub fn view_mut(&mut self, layout: Layout) -> Result<ViewMut<'_, T>> {
        self.0.view_mut(layout)
    }
}

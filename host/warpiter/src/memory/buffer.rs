//! An owned array on a device.

use super::{Slice, SliceMut, View, ViewMut};
use crate::error::Result;
use crate::layout::Layout;
use crate::runtime::{Allocation, Device, Memory, Purpose, Stream};
use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use warpiter_device::DeviceValue;

/// An array on a device, made by [`Stream::upload`], [`Stream::zeros`] or [`Stream::full`].
///
/// `&Buffer` is an input and `&mut Buffer` an output. It can be used on any stream of its device:
/// jobs that conflict run in the order of their calls. Dropping it does not wait, and the memory is
/// reused only after those jobs.
pub struct Buffer<T> {
    allocation: Arc<Allocation>,
    len: usize,
    item: PhantomData<T>,
}

impl<T: DeviceValue> Buffer<T> {
    /// # Safety
    /// The allocation has room for `len` items, and they are written before any is read.
    pub(crate) unsafe fn new(allocation: Arc<Allocation>, len: usize) -> Self {
        allocation.is_held.store(true, Ordering::Relaxed);
        Self { allocation, len, item: PhantomData }
    }

    /// Lets any graph read it.
    ///
    /// # Safety
    /// The buffer is never written again.
    pub(crate) unsafe fn into_constant(self) -> Self {
        self.allocation.is_constant.store(true, Ordering::Relaxed);
        self
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        &self.allocation.device
    }

    /// The address of the first item on its device. Work that uses it is not ordered for you.
    pub fn as_device_ptr(&self) -> *mut T {
        self.allocation.first().cast()
    }

    /// Borrows all of the items.
    pub fn as_slice(&self) -> Slice<'_, T> {
        Slice::new(Memory::of(&self.allocation), self.len)
    }

    /// Borrows all of the items for writing.
    pub fn as_slice_mut(&mut self) -> SliceMut<'_, T> {
        SliceMut(self.as_slice())
    }

    /// Borrows a range of the items.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let x = stream.upload(&[1, 2, 3, 4])?;
    /// assert_eq!(x.slice(1..3)?.to_vec(&stream)?, [2, 3]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`BadRange`](crate::Error::BadRange) if the range does not lie within the items.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Slice<'_, T>> {
        self.as_slice().slice(range)
    }

    /// Borrows a range of the items for writing.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let mut x = stream.upload(&[1, 2, 3])?;
    /// fill(x.slice_mut(1..)?, 0).run(&stream)?;
    /// assert_eq!(x.to_vec(&stream)?, [1, 0, 0]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`BadRange`](crate::Error::BadRange) if the range does not lie within the items.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<SliceMut<'_, T>> {
        self.as_slice_mut().slice(range)
    }

    /// Borrows the items as an N-dimensional array.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let x = stream.upload(&[1, 2, 3, 4])?;
    /// let columns = x.view(Layout::row_major(&[2, 2])?.permute(&[1, 0])?)?;
    /// assert_eq!(strided_iter(columns).to_vec().run(&stream)?, [1, 3, 2, 4]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`OutOfBounds`](crate::Error::OutOfBounds) if the layout reaches outside the buffer.
    pub fn view(&self, layout: Layout) -> Result<View<'_, T>> {
        self.as_slice().view(layout)
    }

    /// Borrows the items as an N-dimensional array, for writing.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let mut x = stream.upload(&[1, 2, 3, 4])?;
    /// fill(x.view_mut(Layout::new(&[2], &[3], 0)?)?, 0).run(&stream)?;
    /// assert_eq!(x.to_vec(&stream)?, [0, 2, 3, 0]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`OutOfBounds`](crate::Error::OutOfBounds) if the layout reaches outside the buffer, and
    /// [`Overlap`](crate::Error::Overlap) or [`OverlapUndecided`](crate::Error::OverlapUndecided) unless it can be
    /// shown to name each item once.
    pub fn view_mut(&mut self, layout: Layout) -> Result<ViewMut<'_, T>> {
        self.as_slice_mut().view(layout)
    }

    /// Borrows all of the items as a dense array of this shape, in C order.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let x = stream.upload(&[1, 2, 3, 4])?;
    /// let second_row = x.shaped(&[2, 2])?.index_axis(0, 1)?;
    /// assert_eq!(strided_iter(second_row).to_vec().run(&stream)?, [3, 4]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`ShapeMismatch`](crate::Error::ShapeMismatch) if the shape has another number of items.
    pub fn shaped(&self, shape: &[usize]) -> Result<View<'_, T>> {
        self.as_slice().shaped(shape)
    }

    /// Borrows all of the items as a dense array of this shape, for writing.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let mut x = stream.upload(&[1, 2, 3, 4])?;
    /// fill(x.shaped_mut(&[2, 2])?.index_axis(1, 0)?, 0).run(&stream)?;
    /// assert_eq!(x.to_vec(&stream)?, [0, 2, 0, 4]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`ShapeMismatch`](crate::Error::ShapeMismatch) if the shape has another number of items.
    pub fn shaped_mut(&mut self, shape: &[usize]) -> Result<ViewMut<'_, T>> {
        self.as_slice_mut().shaped(shape)
    }

    pub(crate) fn allocation(&self) -> &Arc<Allocation> {
        &self.allocation
    }

    /// Keeps the first `len` items. The memory of the others is held until the buffer is dropped.
    pub(crate) fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// A buffer whose items can hold anything.
    ///
    /// # Safety
    /// Each item is written before it is read.
    pub(crate) unsafe fn uninit(stream: &Stream, len: usize) -> Result<Self> {
        let allocation = stream.allocate(super::bytes_of::<T>(len)?, Purpose::Plain)?;
        // SAFETY: the allocation has the size of `len` items, and the caller writes each item first.
        Ok(unsafe { Self::new(allocation, len) })
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        self.allocation.is_held.store(false, Ordering::Release);
    }
}

impl<T> std::fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "Buffer<{}>({} on {})",
            std::any::type_name::<T>(),
            self.len,
            self.allocation.device
        )
    }
}

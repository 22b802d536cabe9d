//! Borrowed runs of items.

use super::{View, ViewMut, bytes_of};
use crate::error::{Error, Result};
use crate::layout::{Layout, resolve_range};
use crate::runtime::{Binder, Memory, Mode, Region};
use std::marker::PhantomData;
use std::ops::RangeBounds;
use warpiter_device::DeviceValue;
use warpiter_device::memory::VECTOR;
use warpiter_device::op::Table;

/// Items that lie side by side on a device, borrowed for reading.
#[derive(Clone, Copy, Debug)]
pub struct Slice<'a, T> {
    pub(crate) memory: Memory<'a>,
    len: usize,
    item: PhantomData<T>,
}

/// Items that lie side by side on a device, borrowed for writing.
#[derive(Debug)]
pub struct SliceMut<'a, T>(pub(crate) Slice<'a, T>);

impl<'a, T: DeviceValue> Slice<'a, T> {
    pub(crate) fn new(memory: Memory<'a>, len: usize) -> Self {
        Self { memory, len, item: PhantomData }
    }

    /// Borrows memory that this crate did not allocate.
    ///
    /// # Safety
    /// `first` points to `len` valid items that the device of every stream that it is used with can
    /// read. They stay allocated, and nothing else writes them, until those jobs have finished:
    /// jobs on raw memory are ordered only by their own stream.
    pub unsafe fn from_raw_parts(first: *const T, len: usize) -> Result<Self> {
        if first.is_null() || !first.is_aligned() {
            return Err(Error::BadPointer { address: first.addr(), alignment: align_of::<T>() });
        }
        bytes_of::<T>(len)?;
        Ok(Self::new(
            Memory { allocation: None, first: first.cast_mut().cast(), is_host: false },
            len,
        ))
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The address of the first item on its device. Work that uses it is not ordered for you, except within a task.
    pub fn as_device_ptr(&self) -> *const T {
        self.first()
    }

    /// Narrows the slice to a range of its items.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let range = resolve_range(range, self.len)?;
        let first = self.first().wrapping_add(range.start).cast();
        Ok(Self::new(Memory { first, ..self.memory }, range.len()))
    }

    /// Sees the items as an N-dimensional array. The layout must stay inside the slice.
    pub fn view(self, layout: Layout) -> Result<View<'a, T>> {
        View::new(self, layout)
    }

    /// Sees all of the items as a dense array of this shape, in C order.
    pub fn shaped(self, shape: &[usize]) -> Result<View<'a, T>> {
        self.view(Layout::row_major(&[self.len])?.reshape(shape)?)
    }

    /// Lets macros treat a slice as they do a buffer.
    pub(crate) fn as_slice(&self) -> Self {
        *self
    }

    pub(crate) fn first(&self) -> *mut T {
        self.memory.first.cast()
    }

    /// Lists the first `len` items as accessed, and returns their address.
    pub(crate) fn bind_prefix(&self, binder: &mut Binder, len: usize, mode: Mode) -> *mut T {
        binder.largest_item = binder.largest_item.max(size_of::<T>());
        binder.add(self.memory, Region::dense(len.min(self.len) * size_of::<T>()), mode);
        self.first()
    }

    pub(crate) fn bind(&self, binder: &mut Binder, mode: Mode) -> *mut T {
        self.bind_prefix(binder, self.len, mode)
    }

    /// Lists the slice as read, for an iterator that takes the items in order.
    pub(crate) fn bind_array(&self, binder: &mut Binder) -> *mut T {
        binder.add_array(self.memory, self.len, size_of::<T>());
        self.first()
    }

    /// Lists all of the items, as device code's slice of `U`, which is `T` or a cell of it.
    pub(crate) fn table<U>(&self, binder: &mut Binder, mode: Mode) -> Table<U> {
        Table { first: self.bind(binder, mode).cast(), len: self.len }
    }
}

impl<'a, T: DeviceValue> SliceMut<'a, T> {
    /// Borrows memory that this crate did not allocate.
    ///
    /// # Safety
    /// As for [`Slice::from_raw_parts`]. The device can also write the items, and nothing else
    /// reads them until the jobs have finished.
    pub unsafe fn from_raw_parts(first: *mut T, len: usize) -> Result<Self> {
        // SAFETY: the caller's guarantees for writing include those that `Slice::from_raw_parts` needs for
        // reading.
        unsafe { Slice::from_raw_parts(first, len).map(Self) }
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.0.len
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// See [`Slice::as_device_ptr`].
    pub fn as_device_ptr(&self) -> *mut T {
        self.0.first()
    }

    /// Borrows the items for reading.
    pub fn as_slice(&self) -> Slice<'_, T> {
        self.0
    }

    /// Lends the items for a shorter time.
    pub fn reborrow(&mut self) -> SliceMut<'_, T> {
        SliceMut(self.0)
    }

    /// Narrows the slice to a range of its items.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.0.slice(range).map(Self)
    }

    /// Splits the slice into the items before `middle` and the rest.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let mut x = stream.upload(&[1, 2, 3, 4])?;
    /// let (left, right) = x.as_slice_mut().split_at(2)?;
    /// transform(left.as_slice(), right).run(&stream)?;
    /// assert_eq!(x.to_vec(&stream)?, [1, 2, 1, 2]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`BadRange`](crate::Error::BadRange) if `middle` is past the end.
    pub fn split_at(self, middle: usize) -> Result<(Self, Self)> {
        Ok((Self(self.0.slice(..middle)?), Self(self.0.slice(middle..)?)))
    }

    /// Sees the items as an N-dimensional array. The layout must stay inside the slice, and must
    /// not name an item twice.
    pub fn view(self, layout: Layout) -> Result<ViewMut<'a, T>> {
        ViewMut::new(self.0.view(layout)?)
    }

    /// Sees all of the items as a dense array of this shape, in C order.
    pub fn shaped(self, shape: &[usize]) -> Result<ViewMut<'a, T>> {
        self.0.shaped(shape).map(ViewMut)
    }
}

impl<'a> SliceMut<'a, u8> {
    /// Room for `len` items, from the first place that is aligned for any, and the bytes after it.
    ///
    /// # Safety
    /// Each item is written before it is read.
    pub(crate) unsafe fn split_off<T: DeviceValue>(
        self,
        len: usize,
    ) -> Result<(SliceMut<'a, T>, Self)> {
        let skipped = self.0.first().align_offset(VECTOR);
        let (items, rest) = self.slice(skipped..)?.split_at(bytes_of::<T>(len)?)?;
        Ok((SliceMut(Slice::new(items.0.memory, len)), rest))
    }
}

impl<'a, T: DeviceValue> From<&'a crate::memory::Buffer<T>> for Slice<'a, T> {
    fn from(buffer: &'a crate::memory::Buffer<T>) -> Self {
        buffer.as_slice()
    }
}

impl<'a, T: DeviceValue> From<&'a mut crate::memory::Buffer<T>> for SliceMut<'a, T> {
    fn from(buffer: &'a mut crate::memory::Buffer<T>) -> Self {
        buffer.as_slice_mut()
    }
}

//! The items of a buffer or a slice.

use super::{DeviceIterator, inputs};
use crate::error::Result;
use crate::layout::Extent;
use crate::memory::{Buffer, Slice, SliceMut};
use crate::plan::Operands;
use crate::runtime::Binder;
use warpiter_device::DeviceValue;
use warpiter_device::iter::Contiguous;

/// The iterator of [`Buffer::iter`] and [`Slice::iter`].
#[derive(Clone, Copy, Debug)]
#[must_use = "iterators are lazy"]
pub struct BufferIterator<'a, T>(pub(crate) Slice<'a, T>);

impl<T: DeviceValue> Buffer<T> {
    /// An iterator over the items.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let x = stream.upload(&[1, 2, 3])?;
    /// assert_eq!(x.iter().sum().run(&stream)?, 6);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn iter(&self) -> BufferIterator<'_, T> {
        self.as_slice().iter()
    }
}

impl<'a, T: DeviceValue> Slice<'a, T> {
    /// An iterator over the items.
    pub fn iter(self) -> BufferIterator<'a, T> {
        BufferIterator(self)
    }
}

// SAFETY: the extent is the slice's length, and `bind` lists the slice.
unsafe impl<T: DeviceValue> DeviceIterator for BufferIterator<'_, T> {
    type Item = T;
    type Raw = Contiguous<T>;
    const IS_PLAIN: bool = true;

    fn extent(&self) -> Result<Extent<'_>> {
        Ok(Extent::flat(self.0.len()))
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        Contiguous::new(self.0.bind_array(binder))
    }

    fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
        operands.array(self.0.first(), None);
    }
}

inputs! {
    BufferIterator:
    |buffer: &'a Buffer<T>| buffer.iter();
    |slice: Slice<'a, T>| slice.iter();
    |slice: &Slice<'a, T>| slice.iter();
    |slice: &'a SliceMut<'_, T>| slice.as_slice().iter();
}

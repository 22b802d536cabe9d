//! The items of a buffer or a slice.

use super::{DeviceIterator, Extent, inputs};
use crate::bind::Binder;
use crate::plan::Operands;
use crate::{Buffer, DeviceValue, Result, Slice, SliceMut};
use warpiter_device::iter::Contiguous;

/// The iterator of [`Buffer::iter`] and [`Slice::iter`].
#[derive(Clone, Copy, Debug)]
#[must_use = "iterators are lazy"]
pub struct BufferIterator<'a, T>(pub(crate) Slice<'a, T>);

// SAFETY: it reads just the slice.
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
    |slice: &'a Slice<'_, T>| slice.iter();
    |slice: &'a SliceMut<'_, T>| slice.as_slice().iter();
}

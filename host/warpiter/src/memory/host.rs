//! Slices and views of the host's pageable memory.

use super::{Slice, SliceMut};
use crate::runtime::Memory;
use warpiter_device::DeviceValue;

impl<'a, T: DeviceValue> Slice<'a, T> {
    /// Borrows pageable memory. It can be a side of a copy on any stream, and an input on the CPU.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (items, mut x) = ([1, 2], stream.zeros(2)?);
    /// x.copy_from(Slice::from_host(&items)).run(&stream)?;
    /// assert_eq!(x.to_vec(&stream)?, items);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn from_host(items: &'a [T]) -> Self {
        Self::new(Memory::on_host(items.as_ptr().cast_mut().cast()), items.len())
    }
}

impl<'a, T: DeviceValue> SliceMut<'a, T> {
    /// Borrows pageable memory. It can be a side of a copy on any stream, and an output on the CPU.
    pub fn from_host(items: &'a mut [T]) -> Self {
        Self(Slice::new(Memory::on_host(items.as_mut_ptr().cast()), items.len()))
    }
}

#[cfg(feature = "ndarray")]
mod arrays {
    use super::*;
    use crate::error::{Error, Result};
    use crate::layout::Layout;
    use crate::memory::{View, ViewMut};
    use ndarray::{ArrayView, ArrayViewMut, Dimension};

    /// The slice spans the array's gaps too, but never leaves the view, which touches only its items.
    fn view<'a, T: DeviceValue>(
        first: *mut T,
        shape: &[usize],
        strides: &[isize],
    ) -> Result<View<'a, T>> {
        let layout = Layout::from_origin(shape, strides)?;
        Slice::new(
            Memory::on_host(first.wrapping_offset(-layout.offset()).cast()),
            layout.span().end,
        )
        .view(layout)
    }

    /// The conversion fails only if the array has more than [`Layout::MAX_RANK`] axes.
    impl<'a, T: DeviceValue, D: Dimension> TryFrom<ArrayView<'a, T, D>> for View<'a, T> {
        type Error = Error;

        fn try_from(array: ArrayView<'a, T, D>) -> Result<Self> {
            view(array.as_ptr().cast_mut(), array.shape(), array.strides())
        }
    }

    /// The conversion fails only if the array has more than [`Layout::MAX_RANK`] axes.
    impl<'a, T: DeviceValue, D: Dimension> TryFrom<ArrayViewMut<'a, T, D>> for ViewMut<'a, T> {
        type Error = Error;

        fn try_from(mut array: ArrayViewMut<'a, T, D>) -> Result<Self> {
            // The items of a mutable array are distinct already.
            view(array.as_mut_ptr(), array.shape(), array.strides()).map(Self)
        }
    }
}

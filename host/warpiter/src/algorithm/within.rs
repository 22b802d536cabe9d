//! `copy_within`.

use super::Job;
use super::storage::TempStorage;
use super::transform::{Transform, transform};
use crate::error::Result;
use crate::iter::StridedIterator;
use crate::layout::Layout;
use crate::memory::{Buffer, SliceMut, ViewMut};
use crate::runtime::Stream;
use warpiter_device::DeviceValue;
use warpiter_device::desc::Desc;

/// The job of [`Buffer::copy_within`] and [`SliceMut::copy_within`].
#[derive(Debug)]
#[must_use = "a job does nothing until it is run"]
pub struct CopyWithin<'a, T> {
    items: SliceMut<'a, T>,
    from: Layout,
    to: Layout,
}

impl<T: DeviceValue> Buffer<T> {
    /// Copies the items under one layout to those under another of the same shape. The two can
    /// overlap: the result is that of reading all before writing any.
    ///
    /// Unless one lies wholly before the other, the items go through a temporary buffer.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let mut x = stream.upload(&[1, 2, 3, 4])?;
    /// let square = Layout::row_major(&[2, 2])?;
    /// x.copy_within(square.permute(&[1, 0])?, square).run(&stream)?;
    /// assert_eq!(x.to_vec(&stream)?, [1, 3, 2, 4]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`OutOfBounds`](crate::Error::OutOfBounds) if a layout leaves the buffer,
    /// [`ShapeMismatch`](crate::Error::ShapeMismatch) if the shapes differ, and [`Overlap`](crate::Error::Overlap)
    /// if `to` names an item twice.
    pub fn copy_within(&mut self, from: Layout, to: Layout) -> CopyWithin<'_, T> {
        CopyWithin { items: self.as_slice_mut(), from, to }
    }
}

impl<T: DeviceValue> SliceMut<'_, T> {
    /// See [`Buffer::copy_within`].
    pub fn copy_within(&mut self, from: Layout, to: Layout) -> CopyWithin<'_, T> {
        CopyWithin { items: self.reborrow(), from, to }
    }
}

impl<T: DeviceValue> Job for CopyWithin<'_, T> {
    type Output = ();

    fn run_with(self, stream: &Stream, _: TempStorage<'_>) -> Result<()> {
        // The two views borrow the same items. No single job below reads and writes the same ones.
        let (from, to) = (self.items.0.view(self.from)?, self.items.view(self.to)?);
        let [read, written] = [from.layout(), to.layout()].map(Layout::span);
        let is_apart = read.end <= written.start || written.end <= read.start;
        if is_apart || from.layout().shape() != to.layout().shape() {
            return transform(from, to).run(stream);
        }
        // The temporary is in the source's order, so that only the second copy rearranges.
        let mut order: Vec<_> = (0..from.layout().rank()).collect();
        order.sort_by_key(|&axis| std::cmp::Reverse(from.layout().strides()[axis].unsigned_abs()));
        // SAFETY: the first copy writes every item, and the second runs only if that one did.
        let mut temporary = unsafe { Buffer::uninit(stream, from.layout().len())? };
        transform(from.permute(&order)?, &mut temporary).run(stream)?;
        transform(&temporary, to.permute(&order)?).run(stream)
    }

    fn kernels() -> Vec<&'static Desc> {
        Transform::<StridedIterator<'_, T>, ViewMut<'_, T>>::kernels()
    }
}

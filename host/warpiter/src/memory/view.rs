//! Borrowed N-dimensional arrays. A view is checked once, when it is made.

use super::Slice;
use crate::error::Result;
use crate::layout::Layout;
use crate::plan::Operands;
use crate::runtime::{Binder, Mode, Region};
use std::ops::RangeBounds;
use warpiter_device::DeviceValue;
use warpiter_device::iter::Strided;

/// A buffer's items under a [`Layout`], borrowed for reading. All of them are inside the buffer.
#[derive(Clone, Debug)]
pub struct View<'a, T> {
    pub(crate) base: Slice<'a, T>,
    layout: Layout,
}

/// A buffer's items under a [`Layout`], borrowed for writing. No two of them share an address.
#[derive(Debug)]
pub struct ViewMut<'a, T>(pub(crate) View<'a, T>);

impl<'a, T: DeviceValue> View<'a, T> {
    pub(super) fn new(base: Slice<'a, T>, layout: Layout) -> Result<Self> {
        layout.check_within(base.len())?;
        Ok(Self { base, layout })
    }

    /// # Safety
    /// The layout stays inside the slice.
    pub(crate) unsafe fn unchecked(base: Slice<'a, T>, layout: Layout) -> Self {
        Self { base, layout }
    }

    /// The view's layout.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// See [`Layout::broadcast`].
    pub fn broadcast(self, shape: &[usize]) -> Result<Self> {
        self.with(|layout| layout.broadcast(shape))
    }

    pub(crate) fn whole(&self) -> &Self {
        self
    }

    /// The items in this range of each axis.
    pub(crate) fn block(&self, ranges: &[std::ops::Range<usize>]) -> Result<Self> {
        let cut = |view: Self, (axis, range)| view.slice(axis, range, 1);
        ranges.iter().cloned().enumerate().try_fold(self.clone(), cut)
    }

    fn with(self, change: impl FnOnce(&Layout) -> Result<Layout>) -> Result<Self> {
        Self::new(self.base, change(&self.layout)?)
    }

    /// Lists the view as accessed.
    pub(crate) fn bind_all(&self, binder: &mut Binder, mode: Mode) {
        binder.largest_item = binder.largest_item.max(size_of::<T>());
        binder.add(self.base.memory, Region::of(&self.layout, size_of::<T>()), mode);
    }

    /// Lists the item whose coordinates are all zero as written.
    pub(crate) fn bind_first(&self, binder: &mut Binder) {
        let bytes = size_of::<T>();
        binder.add(
            self.base.memory,
            Region::dense(bytes).shifted(self.layout.offset() as usize * bytes),
            Mode::Write,
        );
    }

    /// Lists the view as written in part. The items in `surely` are, as far as they can be named as one region.
    pub(crate) fn bind_some(&self, binder: &mut Binder, surely: std::ops::Range<usize>) {
        self.bind_all(binder, Mode::WriteSome);
        let (bytes, end) = (size_of::<T>(), surely.end.min(self.layout.len()));
        if surely.start >= end {
            return;
        }
        if end - surely.start == self.layout.len() {
            self.bind_all(binder, Mode::Write);
        } else if matches!(self.layout.merged_axes()[..], [(_, 1)]) {
            let start = self.layout.offset() as usize + surely.start;
            let region = Region::dense((end - surely.start) * bytes).shifted(start * bytes);
            binder.add(self.base.memory, region, Mode::Write);
        }
    }

    pub(crate) fn raw(&self, binder: &Binder) -> Strided<T> {
        let origin = self.base.first().wrapping_offset(self.layout.offset());
        Strided::new(origin, binder.calculator(&self.layout))
    }

    pub(crate) fn list<'b>(&'b self, operands: &mut Operands<'b>) {
        operands.array(self.base.first(), Some(&self.layout));
    }
}

impl<'a, T: DeviceValue> ViewMut<'a, T> {
    pub(super) fn new(view: View<'a, T>) -> Result<Self> {
        view.layout.check_distinct()?;
        Ok(Self(view))
    }

    /// The view's layout.
    pub fn layout(&self) -> &Layout {
        &self.0.layout
    }

    /// Borrows the items for reading.
    pub fn as_view(&self) -> View<'_, T> {
        self.0.clone()
    }

    pub(crate) fn whole(&self) -> &View<'a, T> {
        &self.0
    }

    /// Lends the items for a shorter time.
    pub fn reborrow(&mut self) -> ViewMut<'_, T> {
        ViewMut(self.0.clone())
    }

    /// The changes that are offered keep or drop items, so those that are left stay distinct.
    fn with(self, change: impl FnOnce(&Layout) -> Result<Layout>) -> Result<Self> {
        self.0.with(change).map(Self)
    }
}

macro_rules! rearrangements {
    ($($view:ident)*) => {$(
        impl<T: DeviceValue> $view<'_, T> {
            /// See [`Layout::permute`].
            pub fn permute(self, axes: &[usize]) -> Result<Self> {
                self.with(|layout| layout.permute(axes))
            }

            /// See [`Layout::slice`].
            pub fn slice(self, axis: usize, range: impl RangeBounds<usize>, step: isize) -> Result<Self> {
                self.with(|layout| layout.slice(axis, range, step))
            }

            /// See [`Layout::index_axis`].
            pub fn index_axis(self, axis: usize, index: usize) -> Result<Self> {
                self.with(|layout| layout.index_axis(axis, index))
            }

            /// See [`Layout::flip`].
            pub fn flip(self, axis: usize) -> Result<Self> {
                self.with(|layout| layout.flip(axis))
            }

            /// See [`Layout::reshape`].
            pub fn reshape(self, shape: &[usize]) -> Result<Self> {
                self.with(|layout| layout.reshape(shape))
            }
        }
    )*};
}
rearrangements!(View ViewMut);

//! New layouts over the same memory.

use super::{Axes, Layout, POSITION_OVERFLOW, resolve_range};
use crate::error::{Error, Result};
use std::ops::RangeBounds;

impl Layout {
    fn mismatch(&self, to: &[usize]) -> Error {
        Error::ShapeMismatch { from: self.shape.to_vec(), to: to.to_vec() }
    }

    /// Reorders the axes: axis `i` of the result is axis `axes[i]` of this layout.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// let layout = Layout::row_major(&[2, 3])?.permute(&[1, 0])?;
    /// assert_eq!((layout.shape(), layout.strides()), (&[3, 2][..], &[1, 3][..]));
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`BadPermutation`](crate::Error::BadPermutation) unless `axes` names each axis once.
    pub fn permute(&self, axes: &[usize]) -> Result<Self> {
        if axes.len() != self.rank() || !(0..self.rank()).all(|axis| axes.contains(&axis)) {
            return Err(Error::BadPermutation { axes: axes.to_vec(), rank: self.rank() });
        }
        let (shape, strides) =
            axes.iter().map(|&axis| (self.shape[axis], self.strides[axis])).unzip();
        Self::checked(shape, strides, self.offset)
    }

    /// Keeps every `step`th item of `range` along `axis`. A negative step starts at the range's
    /// last item and goes back.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// let layout = Layout::row_major(&[2, 3])?.slice(1, .., 2)?;
    /// assert_eq!((layout.shape(), layout.strides()), (&[2, 2][..], &[3, 2][..]));
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`BadAxis`](crate::Error::BadAxis) if the layout has no such axis, [`BadRange`](crate::Error::BadRange) if
    /// the range leaves the axis, and [`ZeroStep`](crate::Error::ZeroStep) if `step` is 0.
    pub fn slice(&self, axis: usize, range: impl RangeBounds<usize>, step: isize) -> Result<Self> {
        let &extent = self.shape.get(axis).ok_or(Error::BadAxis { axis, rank: self.rank() })?;
        let range = resolve_range(range, extent)?;
        if step == 0 {
            return Err(Error::ZeroStep);
        }
        let (mut shape, mut strides, mut offset) =
            (self.shape.clone(), self.strides.clone(), self.offset);
        shape[axis] = range.len().div_ceil(step.unsigned_abs());
        if !range.is_empty() {
            offset += strides[axis] * if step > 0 { range.start } else { range.end - 1 } as isize;
        }
        if shape[axis] > 1 {
            strides[axis] = strides[axis].checked_mul(step).ok_or(POSITION_OVERFLOW)?;
        }
        Self::checked(shape, strides, offset)
    }

    /// Keeps just this index along `axis`, and leaves that axis out.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// let layout = Layout::row_major(&[2, 3])?.index_axis(1, 2)?;
    /// assert_eq!((layout.shape(), layout.strides()), (&[2][..], &[3][..]));
    /// assert_eq!(layout.offset(), 2);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`BadAxis`](crate::Error::BadAxis) if the layout has no such axis, and [`BadRange`](crate::Error::BadRange)
    /// if the index is outside the axis.
    pub fn index_axis(&self, axis: usize, index: usize) -> Result<Self> {
        let Self { mut shape, mut strides, offset, .. } = self.slice(axis, index..=index, 1)?;
        shape.remove(axis);
        strides.remove(axis);
        Self::checked(shape, strides, offset)
    }

    /// Reverses `axis`.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// let layout = Layout::row_major(&[2, 3])?.flip(0)?;
    /// assert_eq!((layout.shape(), layout.strides()), (&[2, 3][..], &[-3, 1][..]));
    /// assert_eq!(layout.offset(), 3);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`BadAxis`](crate::Error::BadAxis) if the layout has no such axis.
    pub fn flip(&self, axis: usize) -> Result<Self> {
        self.slice(axis, .., -1)
    }

    /// Repeats the items to fill `shape`, by NumPy's rule: axes are matched from the last, and
    /// missing axes and axes of one item stretch.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// let layout = Layout::row_major(&[2, 3])?.broadcast(&[4, 2, 3])?;
    /// assert_eq!((layout.shape(), layout.strides()), (&[4, 2, 3][..], &[0, 3, 1][..]));
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`ShapeMismatch`](crate::Error::ShapeMismatch) if the rule does not allow the shape.
    pub fn broadcast(&self, shape: &[usize]) -> Result<Self> {
        let added = shape.len().checked_sub(self.rank()).ok_or_else(|| self.mismatch(shape))?;
        let mut strides: Axes<isize> = smallvec::smallvec![0; added];
        for ((extent, stride), &wanted) in self.axes().zip(&shape[added..]) {
            strides.push(match extent {
                _ if extent == wanted => stride,
                1 => 0,
                _ => return Err(self.mismatch(shape)),
            });
        }
        Self::checked(shape.into(), strides, self.offset)
    }

    /// The number of items, not counting repeats along axes of stride 0.
    pub(crate) fn packed_len(&self) -> usize {
        self.axes()
            .filter(|&(extent, stride)| stride != 0 || extent == 0)
            .map(|axis| axis.0)
            .product()
    }

    /// The layout of the same items without their repeats.
    pub(crate) fn distinct(&self) -> Result<Self> {
        let shape =
            self.axes().map(|(extent, stride)| if stride == 0 { extent.min(1) } else { extent });
        Self::checked(shape.collect(), self.strides.clone(), self.offset)
    }

    /// The dense layout of those items in C order, with the same repeats.
    pub(crate) fn packed(&self) -> Result<Self> {
        Self::row_major(self.distinct()?.shape())?.broadcast(&self.shape)
    }

    /// Whether the distinct items fill one block, with the axes in any order.
    pub(crate) fn is_dense(&self) -> bool {
        let mut moving = self.sorted_axes().into_iter().filter(|&(stride, _)| stride != 0);
        moving
            .try_fold(1, |size, (stride, extent)| (stride == size).then(|| size * extent))
            .is_some()
    }

    /// Returns a layout of the same items in the same order, in another shape.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// let layout = Layout::row_major(&[2, 3])?.reshape(&[3, 2])?;
    /// assert_eq!((layout.shape(), layout.strides()), (&[3, 2][..], &[2, 1][..]));
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`ShapeMismatch`](crate::Error::ShapeMismatch) if the shape has another number of items, and
    /// [`ReshapeNeedsCopy`](crate::Error::ReshapeNeedsCopy) if no strides give it.
    pub fn reshape(&self, shape: &[usize]) -> Result<Self> {
        let dense = Self::row_major(shape)?;
        if dense.len != self.len {
            return Err(self.mismatch(shape));
        }
        let mut strides = dense.strides;
        // From the fastest end, each new axis must cut a whole piece off one straight run.
        let mut runs = self.merged_axes();
        for (&extent, stride) in
            shape.iter().zip(&mut strides).rev().filter(|(extent, _)| **extent > 1 && self.len > 0)
        {
            match runs.pop() {
                Some((run, step)) if run.is_multiple_of(extent) => {
                    *stride = step;
                    runs.extend((run > extent).then(|| (run / extent, step * extent as isize)));
                }
                _ => return Err(Error::ReshapeNeedsCopy { to: shape.to_vec() }),
            }
        }
        Self::checked(shape.into(), strides, self.offset)
    }
}

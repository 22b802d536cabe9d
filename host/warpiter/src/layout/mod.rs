//! Shapes and strides. All of the arithmetic is checked once, when a layout is made.

mod axis;
mod derive;
mod extent;
mod overlap;
#[cfg(test)]
mod tests;

pub(crate) use axis::{Axis, merge_axes};
pub use extent::Extent;

use crate::error::{Error, Result};
use smallvec::SmallVec;
use std::ops::{Bound, Range, RangeBounds};

pub(crate) type Axes<T> = SmallVec<[T; 6]>;

/// Where the items of an N-dimensional view are in a buffer.
///
/// The item at coordinates `c` is at `offset + c[0] * strides[0] + c[1] * strides[1] + ..`. All of
/// these count items, not bytes. Strides can be negative or zero. Views are read in C order: the
/// last coordinate changes fastest.
///
/// ```
/// # use warpiter::Layout;
/// let upside_down = Layout::row_major(&[4, 3])?.flip(0)?;
/// assert_eq!(upside_down, Layout::new(&[4, 3], &[-3, 1], 9)?);
/// # Ok::<(), warpiter::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    shape: Axes<usize>,
    strides: Axes<isize>,
    offset: isize,
    len: usize,
    /// The lowest and the highest position of any item, unless there are none.
    reach: (isize, isize),
}

/// The number of items in a shape.
fn count(shape: &[usize]) -> Result<usize> {
    let mut nonzero = shape.iter().filter(|&&extent| extent != 0);
    let product =
        nonzero.try_fold(1isize, |product, &extent| product.checked_mul(extent.try_into().ok()?));
    let product = product.ok_or(Error::Overflow { what: "the number of items in a shape" })?;
    Ok(if shape.contains(&0) { 0 } else { product as usize })
}

const POSITION_OVERFLOW: Error = Error::Overflow { what: "an item's position in a layout" };

impl Layout {
    /// The most axes that a layout can have.
    pub const MAX_RANK: usize = warpiter_device::index::MAX_RANK;

    /// The layout with these extents and strides, whose first item is at `offset`.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let x = stream.upload(&[1, 2, 3, 4])?;
    /// let diagonal = x.view(Layout::new(&[2], &[3], 0)?)?;
    /// assert_eq!(strided_iter(diagonal).to_vec().run(&stream)?, [1, 4]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`RankMismatch`](crate::Error::RankMismatch) unless each axis has a stride.
    /// [`RankTooLarge`](crate::Error::RankTooLarge) for more than 32 axes, and [`Overflow`](crate::Error::Overflow)
    /// if a size or a position does not fit in an `isize`.
    pub fn new(shape: &[usize], strides: &[isize], offset: usize) -> Result<Self> {
        Self::checked(
            shape.into(),
            strides.into(),
            offset.try_into().map_err(|_| POSITION_OVERFLOW)?,
        )
    }

    /// The layout with these extents and strides, whose lowest item is at 0.
    pub(crate) fn from_origin(shape: &[usize], strides: &[isize]) -> Result<Self> {
        let (lowest, _) = Self::checked(shape.into(), strides.into(), 0)?.reach;
        Self::new(shape, strides, lowest.unsigned_abs())
    }

    /// The dense layout in which the last axis changes fastest.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// let layout = Layout::row_major(&[2, 3])?;
    /// assert_eq!((layout.shape(), layout.strides()), (&[2, 3][..], &[3, 1][..]));
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`RankTooLarge`](crate::Error::RankTooLarge) for more than 32 axes, and [`Overflow`](crate::Error::Overflow)
    /// if a size or a position does not fit in an `isize`.
    pub fn row_major(shape: &[usize]) -> Result<Self> {
        count(shape)?;
        let mut strides: Axes<isize> = smallvec::smallvec![1; shape.len()];
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] = strides[axis] * shape[axis].max(1) as isize;
        }
        Self::checked(shape.into(), strides, 0)
    }

    /// The layout of one item, with no axes.
    pub(crate) fn scalar() -> Self {
        Self { shape: Axes::new(), strides: Axes::new(), offset: 0, len: 1, reach: (0, 0) }
    }

    fn checked(shape: Axes<usize>, strides: Axes<isize>, offset: isize) -> Result<Self> {
        if shape.len() > Self::MAX_RANK {
            return Err(Error::RankTooLarge { rank: shape.len() });
        }
        if shape.len() != strides.len() {
            return Err(Error::RankMismatch { axes: shape.len(), strides: strides.len() });
        }
        let len = count(&shape)?;
        let extend = |(lowest, highest): (isize, isize), (&extent, &stride): (&usize, &isize)| {
            let span = stride.checked_mul(extent.saturating_sub(1) as isize)?;
            Some((lowest.checked_add(span.min(0))?, highest.checked_add(span.max(0))?))
        };
        let reach = shape.iter().zip(&strides).try_fold((offset, offset), extend);
        let reach = reach
            .filter(|(lowest, highest)| highest.checked_sub(*lowest).is_some())
            .ok_or(POSITION_OVERFLOW)?;
        Ok(Self { shape, strides, offset, len, reach })
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The distance between neighbours along each axis.
    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    /// The position of the item whose coordinates are all zero.
    pub fn offset(&self) -> isize {
        self.offset
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Checks that every item is inside a buffer of `len` items.
    pub(crate) fn check_within(&self, len: usize) -> Result<()> {
        let (lowest, highest) = self.reach;
        if self.is_empty() || (lowest >= 0 && (highest as usize) < len) {
            return Ok(());
        }
        Err(Error::OutOfBounds { lowest, highest, len })
    }

    /// The positions that a layout inside a buffer spans.
    pub(crate) fn span(&self) -> Range<usize> {
        if self.is_empty() { 0..0 } else { self.reach.0 as usize..self.reach.1 as usize + 1 }
    }

    /// The bytes from its lowest item to past its highest, if that many could exist twice over.
    pub(crate) fn bytes_spanned(&self, item_bytes: usize) -> Option<usize> {
        let items = (self.reach.1.abs_diff(self.reach.0) + 1).max(self.len);
        items.checked_mul(item_bytes).filter(|&bytes| bytes <= isize::MAX as usize / 2)
    }

    /// Each axis's extent and stride.
    pub(crate) fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }

    /// The same order of visits to memory, with as few axes as possible.
    pub(crate) fn merged_axes(&self) -> Axes<(usize, isize)> {
        let moving = self.axes().rev().filter(|&(extent, _)| extent != 1);
        let mut axes = moving.map(|(extent, stride)| Axis { extent, strides: [stride] }).collect();
        merge_axes(&mut axes);
        axes.iter().rev().map(|axis| (axis.extent, axis.strides[0])).collect()
    }

    /// The axes that move, as `(stride, extent)` without signs, shortest stride first.
    pub(crate) fn sorted_axes(&self) -> Axes<(usize, usize)> {
        let moving = self.axes().filter(|&(extent, _)| extent > 1);
        let mut axes: Axes<_> =
            moving.map(|(extent, stride)| (stride.unsigned_abs(), extent)).collect();
        axes.sort_unstable();
        axes
    }
}

/// Checks a range against `0..len`.
pub(crate) fn resolve_range(range: impl RangeBounds<usize>, len: usize) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&start) => start.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&end) => end.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => len,
    };
    if start <= end && end <= len {
        Ok(start..end)
    } else {
        Err(Error::BadRange { start, end, len })
    }
}

//! Chooses a tile's extent along each axis.
//!
//! Memory is fast when every array is touched in long contiguous ranges. So the tile grows, again and again,
//! along the next axis of whichever array has the shortest.

use super::SECTOR;
use crate::layout::Axes;
use crate::plan::space::Space;
use smallvec::SmallVec;

/// A tile that cannot double may go over its budget by this many sixteenths, rather than stay small.
const SPARE_SIXTEENTHS: usize = 3;

/// An array, with the axes along which it moves from its fastest.
struct Array {
    number: usize,
    /// Twice the size of an item, or once if its ranges are to be twice as long as others.
    weight: usize,
    axes: Axes<usize>,
}

impl Array {
    /// The weight of one of the tile's contiguous ranges, and the axis along which that would grow.
    fn frontier(&self, space: &Space, extents: &[usize]) -> Option<(usize, usize)> {
        let mut weight = self.weight;
        for &axis in &self.axes {
            weight *= extents[axis];
            if extents[axis] < space.axes[axis].extent {
                return Some((weight, axis));
            }
        }
        None
    }
}

/// Cuts an axis into equal pieces of about `limit` items at most, in multiples of `unit` if it can.
fn cut(extent: usize, limit: usize, unit: usize) -> usize {
    if extent <= limit + limit / 4 {
        return extent;
    }
    let unit = (1 << (limit / 8).max(1).ilog2()).max(if unit <= limit / 2 { unit } else { 1 });
    extent.div_ceil(extent.div_ceil(limit / unit * unit)).next_multiple_of(unit)
}

/// The extents of a tile of about `budget` items.
pub(crate) fn choose(space: &Space, budget: usize) -> Axes<usize> {
    // Outputs come first, and so win ties.
    let arrays = space.arrays().rev().map(|(number, item)| {
        let moving = (0..space.axes.len()).filter(|&axis| space.axes[axis].strides[number] != 0);
        let mut axes: Axes<_> = moving.collect();
        axes.sort_by_key(|&axis| space.axes[axis].distance(number));
        // Ragged ends cost the most where they are written, and in short items.
        let starts = space
            .axes
            .iter()
            .map(|axis| axis.strides[number])
            .filter(|stride| stride.unsigned_abs() > SECTOR);
        let is_ragged =
            starts.fold(space.origins[number], |bits, stride| bits | stride) % SECTOR as isize != 0;
        let is_favoured = number >= space.inputs && item.bytes <= 2 && is_ragged;
        Array { number, weight: item.bytes * if is_favoured { 1 } else { 2 }, axes }
    });
    let arrays: SmallVec<[_; 4]> = arrays.collect();
    let mut extents: Axes<usize> = smallvec::smallvec![1; space.axes.len()];
    let mut volume = 1;
    let last = loop {
        let frontiers = arrays.iter().filter_map(|array| array.frontier(space, &extents));
        let Some((_, axis)) = frontiers.min_by_key(|frontier| frontier.0) else { return extents };
        let grown = (2 * extents[axis]).min(space.axes[axis].extent);
        if volume / extents[axis] * grown > budget {
            break axis;
        }
        volume = volume / extents[axis] * grown;
        extents[axis] = grown;
    };

    let budget = if volume == budget { budget } else { budget + budget * SPARE_SIXTEENTHS / 16 };
    // Even out the pieces of each axis that is cut. The one that could not double gets what is left.
    for axis in (0..extents.len()).filter(|&axis| axis != last).chain([last]) {
        let others = volume / extents[axis];
        let limit = if axis == last { (budget / others).max(1) } else { extents[axis] };
        if limit > 1 {
            let strides = arrays.iter().map(|array| space.axes[axis].strides[array.number]);
            let zeros =
                strides.fold(SECTOR as isize, |bits, stride| bits | stride).trailing_zeros();
            extents[axis] = cut(space.axes[axis].extent, limit, SECTOR >> zeros);
            volume = others * extents[axis];
        }
    }
    extents
}

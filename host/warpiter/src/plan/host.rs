//! Plans a copy or a transform on the CPU. It has the GPU's tiles, with the cache in place of shared memory.

use super::space::{Axis, Space, Values};
use super::tiles;
use crate::layout::Axes;

/// What a tile holds if it is rearranged, which leaves half of an L1 cache for the two sides.
pub(crate) const STAGED_BYTES: usize = 16 << 10;
/// What a tile holds if it does not pass through a buffer.
const DIRECT_BYTES: usize = 64 << 10;
/// Rows of a few cache lines can be taken in any order.
const LONG_ROW_BYTES: usize = 256;

#[derive(Clone, Debug)]
pub(crate) struct HostPlan {
    pub(crate) origins: Values,
    /// In the destination's order, fastest first.
    axes: Axes<Axis>,
    /// A tile's extent along each axis.
    tile: Axes<usize>,
    /// The axes in the source's order, if tiles go through a buffer. Rows that are a large power of
    /// two apart would otherwise evict each other before they are used up.
    pub(crate) staged: Option<Axes<usize>>,
}

impl HostPlan {
    /// The space is simplified, and no array has empty items. Only a plain copy can be staged.
    pub(super) fn new(space: &Space, is_copy: bool) -> Self {
        let bytes = space.arrays().map(|array| array.1.bytes).max().unwrap_or(1);
        let order_of = |number: usize| {
            let mut order: Axes<_> = (0..space.axes.len()).collect();
            order.sort_by_key(|&axis| space.axes[axis].distance(number));
            order
        };
        let is_direct = space.input_arrays().all(|(number, _)| {
            let order = order_of(number);
            order.is_sorted() || order[0] == 0 && space.axes[0].extent * bytes >= LONG_ROW_BYTES
        });
        let mut budget = (if is_direct { DIRECT_BYTES } else { STAGED_BYTES } / bytes).max(1);
        let extents = loop {
            // Tiles may be a little over their budget, but must fit the buffer.
            let extents = tiles::extents(space, budget);
            if is_direct
                || !is_copy
                || extents.iter().product::<usize>() * bytes <= 2 * STAGED_BYTES
            {
                break extents;
            }
            budget /= 2;
        };
        let staged = (is_copy && !is_direct).then(|| order_of(0));
        Self { origins: space.origins, axes: space.axes.clone(), tile: extents, staged }
    }

    pub(crate) fn tiles(&self) -> usize {
        self.axes.iter().zip(&self.tile).map(|(axis, &tile)| axis.extent.div_ceil(tile)).product()
    }

    /// The items in a whole tile.
    pub(crate) fn tile_len(&self) -> usize {
        self.tile.iter().product()
    }

    /// The operands' values for a tile's first item, and its extent and strides along each axis.
    pub(crate) fn tile(&self, mut number: usize, mut starts: Values) -> (Values, Axes<Axis>) {
        let loops = self.axes.iter().zip(&self.tile).map(|(axis, &tile)| {
            let count = axis.extent.div_ceil(tile);
            let first = number % count * tile;
            number /= count;
            starts
                .iter_mut()
                .zip(axis.strides)
                .for_each(|(start, stride)| *start += first as isize * stride);
            Axis { extent: tile.min(axis.extent - first), ..*axis }
        });
        let loops = loops.collect();
        (starts, loops)
    }
}

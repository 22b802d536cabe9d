//! Plans a copy on the CPU. It has the GPU's tiles, with the cache in place of shared memory.

use super::space::Space;
use super::tiles;
use crate::layout::Axes;

/// What a tile holds if it is rearranged, which leaves half of an L1 cache for the two sides.
pub(crate) const STAGED_BYTES: usize = 16 << 10;
/// What it holds otherwise.
const DIRECT_BYTES: usize = 64 << 10;
/// Rows of a few cache lines can be taken in any order.
const LONG_ROW_BYTES: usize = 256;

/// Strides are in bytes, as `[source, destination]`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct HostAxis {
    pub(crate) extent: usize,
    /// A tile's extent.
    pub(crate) tile: usize,
    pub(crate) strides: [isize; 2],
}

#[derive(Debug)]
pub(crate) struct HostPlan {
    pub(crate) origins: [isize; 2],
    /// In the destination's order, fastest first.
    pub(crate) axes: Axes<HostAxis>,
    /// The axes in the source's order, if tiles go through a buffer. Rows that are a large power of
    /// two apart would otherwise evict each other before they are used up.
    pub(crate) staged: Option<Axes<usize>>,
}

impl HostPlan {
    /// The space is simplified, and its items are words of this size.
    pub(super) fn new(space: &Space, word: usize) -> Self {
        let mut order: Axes<_> = (0..space.axes.len()).collect();
        order.sort_by_key(|&axis| space.axes[axis].distance(0));
        let has_long_rows =
            order.first() == Some(&0) && space.axes[0].extent * word >= LONG_ROW_BYTES;
        let is_direct = has_long_rows || order.is_sorted();
        let mut budget = if is_direct { DIRECT_BYTES } else { STAGED_BYTES } / word;
        let extents = loop {
            // Tiles may be a little over their budget, but must fit the buffer.
            let extents = tiles::extents(space, budget);
            if is_direct || extents.iter().product::<usize>() * word <= 2 * STAGED_BYTES {
                break extents;
            }
            budget /= 2;
        };
        let axes = space.axes.iter().zip(extents).map(|(axis, tile)| HostAxis {
            extent: axis.extent,
            tile,
            strides: [axis.strides[0], axis.strides[1]],
        });
        let origins = [space.origins[0], space.origins[1]];
        Self { origins, axes: axes.collect(), staged: (!is_direct).then_some(order) }
    }

    pub(crate) fn tiles(&self) -> usize {
        self.axes.iter().map(|axis| axis.extent.div_ceil(axis.tile)).product()
    }
}

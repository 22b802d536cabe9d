//! Plans the kernel that goes through shared memory. Its own module explains the terms.

mod banks;
mod build;
mod columns;
mod extents;
mod order;
mod shared_tile;

pub(super) use extents::choose as extents;

use super::space::Space;
use crate::layout::Axes;
use warpiter_device::index::Table;
use warpiter_device::kernel::THREADS;
use warpiter_device::kernel::tiles::TilesPlan;
use warpiter_device::tuning;

const SECTOR: usize = TilesPlan::SECTOR;

/// A plan, and what there is to say about it.
#[derive(Debug)]
pub(crate) struct Tiled {
    pub(crate) plan: TilesPlan,
    /// Along the space's axes.
    pub(super) extents: Axes<usize>,
    pub(super) columns: usize,
    pub(super) has_vectors: bool,
    /// The most turns that the banks need for one read, in a sample of the first warp's.
    pub(super) bank_turns: usize,
}

/// A space, cut into boxes.
struct Tile<'a> {
    space: &'a Space,
    extents: Axes<usize>,
    /// From each tile to the next: its extents, less any halo.
    steps: Axes<usize>,
    /// The items in an output's vector.
    width: usize,
}

impl Tile<'_> {
    /// The number of tiles along an axis.
    fn count(&self, axis: usize) -> usize {
        self.space.axes[axis].extent.div_ceil(self.steps[axis])
    }

    /// Where the last of them starts.
    fn last_start(&self, axis: usize) -> usize {
        self.space.axes[axis].extent - self.extents[axis]
    }
}

/// Plans for vectors of `width` items, with `table` as its own. `None` if even one item is too large
/// a tile, or if the axes of so many operands do not fit in the table.
pub(super) fn plan(
    space: &Space,
    width: usize,
    tuning: &tuning::Tiles,
    table: &Table,
) -> Option<Tiled> {
    let (_, largest) =
        space.input_arrays().max_by_key(|array| array.1.bytes).or(space.outputs().next())?;
    let mut budget = (tuning.tile_bytes / largest.bytes)
        .min((space.len() / tuning.few_tiles).max(THREADS * width));
    while budget > 0 {
        table.clear();
        let extents = extents::choose(space, budget);
        if let Some(tiled) =
            build::plan(Tile { space, steps: extents.clone(), extents, width }, table)
        {
            return Some(tiled);
        }
        budget = budget * 3 / 4;
    }
    None
}

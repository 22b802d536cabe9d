//! Plans the kernel that goes through shared memory. Its own module explains the terms.

mod banks;
mod build;
mod columns;
mod extents;
mod order;
mod shared_tile;

pub(super) use extents::choose as extents;
pub(super) use order::in_bands;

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

#[cfg(test)]
mod tests {
    use crate::layout::Layout;
    use crate::plan::operands::{Item, Operand, Operands};
    use crate::plan::{Method, Plan, Target, Work};
    use warpiter_device::tuning::Tuning;

    /// A plain copy of these goes by transposes, so only a fused map reaches the tiles.
    #[test]
    fn fused_transposes_of_bytes_are_free_of_bank_conflicts() -> crate::Result<()> {
        for (shape, order) in [(&[4096, 8192][..], &[1, 0][..]), (&[256, 256, 256], &[2, 1, 0])] {
            let from = Layout::row_major(shape)?.permute(order)?;
            let (to, item) = (Layout::row_major(from.shape())?, Item { bytes: 1, align: 1 });
            let list =
                [&from, &to].map(|layout| Operand::Array { first: 0, item, layout: Some(layout) });
            let operands =
                Operands { list: list.into_iter().collect(), inputs: 1, ..Operands::default() };
            let plan = Plan::new(Work::Fused, Target::Gpu(Tuning::COMPILED), to.shape(), &operands);
            assert!(
                matches!(&plan.method, Method::Tiles(tiled) if tiled.has_vectors && tiled.bank_turns == 1),
                "{plan:?}"
            );
        }
        Ok(())
    }
}

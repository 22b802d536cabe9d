//! Plans a copy as a transpose of matrices. The kernel's own module explains the terms.

mod matrices;

use super::space::{Space, volume};
use super::tiles::in_bands;
use matrices::{Matrices, SOURCE, TARGET};
use std::ops::Range;
use warpiter_device::index::{SmallDivisor, Table};
use warpiter_device::kernel::tiles::{Team, TilesPlan};
use warpiter_device::kernel::transpose::{Side, Transpose};
use warpiter_device::kernel::{LANES, THREADS};
use warpiter_device::memory::VECTOR;
use warpiter_device::tuning;

const SECTOR: usize = TilesPlan::SECTOR;
const WORD: usize = size_of::<u32>();

/// The sizes of a first axis that ends the general tiles' rows, and leaves them no room for a halo.
const SHORT_AXIS_BYTES: Range<usize> = 64..384;
/// The general tiles are as quick with longer items.
const MOST_ITEM_BYTES: usize = 192;
/// The width of a band, in tiles.
const BAND: usize = 4;
/// A block takes two tiles, and loads one while it writes the other, if there are this many. With more, neighbours drift apart.
const PAIRED_TILES: usize = 4096;
/// The fewest threads for a row. Their vectors fill a cache line.
const LEAST_WRITERS: usize = 8;

/// Whether a transpose is quicker than the general tiles, which gather units of `unit` bytes one by one. That is slow for bytes, and for
/// half words in rows that start inside sectors. With wider units, those tiles are slow only if such rows are short.
fn pays(matrices: &Matrices, unit: usize) -> bool {
    let (item_bytes, is_ragged) = (matrices.item_bytes, matrices.alignment(TARGET, 0) < SECTOR);
    let first_bytes = matrices.sides[TARGET].first().map_or(0, |axis| axis.extent * item_bytes);
    // The general tiles cut rows at whole steps of their first axis, and so can make aligned rows ragged.
    let is_cut_badly =
        !is_ragged && first_bytes < SHORT_AXIS_BYTES.end && !first_bytes.is_multiple_of(SECTOR);
    let is_short = is_ragged && SHORT_AXIS_BYTES.contains(&first_bytes);
    // They cut a first axis that divides a sector at whole sectors, which is all that wider units need.
    let is_torn = is_short || (is_cut_badly && !SECTOR.is_multiple_of(first_bytes));
    let least_bytes = match unit {
        1 if item_bytes <= MOST_ITEM_BYTES => [48, 192],
        2 if (is_ragged || is_cut_badly) && Transpose::takes_patches(item_bytes) => [96, 384],
        WORD.. if is_torn && item_bytes <= VECTOR => [192, 384],
        _ => return false,
    };
    [SOURCE, TARGET]
        .into_iter()
        .all(|side| matrices.len(side) > 1 && matrices.len(side) * item_bytes >= least_bytes[side])
}

/// The shape of the tiles, and how they lie in shared memory.
struct Tile {
    rows: usize,
    own_columns: usize,
    halo: usize,
    line_pitch: usize,
    /// The pitch of rows is an odd multiple of this, so that a warp's words go to different banks.
    row_unit: usize,
}

impl Tile {
    /// A tile is about square. Its rows are at most a power of two, which suits a warp's lanes, and its columns take the rest of
    /// `shared_bytes`.
    fn new(matrices: &Matrices, shared_bytes: usize) -> Self {
        let (item_bytes, side) = (matrices.item_bytes, Transpose::patch_side(matrices.item_bytes));
        let rows = matrices.piece(SOURCE, 1 << (shared_bytes * 2 / 3 / item_bytes).isqrt().ilog2());
        let slack = SECTOR - matrices.alignment(SOURCE, rows);
        let line_pitch = (rows * item_bytes + slack).next_multiple_of(SECTOR);
        let row_unit = 1 << ((side * item_bytes) | (LANES * WORD)).trailing_zeros();
        let fixed = rows * (2 * row_unit + 3 * WORD)
            + 2 * Transpose::table_bytes(rows, 4)
            + 4 * Transpose::TILE_BYTES;
        let column_bytes = line_pitch + rows * item_bytes + 2 * Transpose::table_bytes(0, 4) / 4;
        let room = (shared_bytes - fixed) / column_bytes;
        let mut tile =
            Self { rows, own_columns: matrices.piece(TARGET, room), halo: 0, line_pitch, row_unit };
        if tile.own_columns < matrices.len(TARGET)
            && matrices.alignment(TARGET, tile.own_columns) < SECTOR
        {
            tile.halo = (SECTOR - 1).div_ceil(item_bytes);
            tile.own_columns = matrices.piece(TARGET, room - tile.halo);
        }
        tile
    }
}

/// Plans a copy of `unit`-byte units, with `table` as its own. `None` if the general tiles are as quick, or there are too many tiles.
pub(super) fn plan(
    space: &Space,
    unit: usize,
    tuning: &tuning::Transposes,
    table: &Table,
) -> Option<Transpose> {
    let matrices = Some(Matrices::new(space, unit)).filter(|matrices| pays(matrices, unit))?;
    let (item_bytes, side) = (matrices.item_bytes, Transpose::patch_side(matrices.item_bytes));
    let shared_bytes =
        (space.len() / tuning.few_tiles * unit * 3).clamp(tuning.least_bytes, tuning.most_bytes);
    let Tile { rows, own_columns, halo, line_pitch, row_unit } = Tile::new(&matrices, shared_bytes);
    let (columns, patch_words) = (own_columns + halo, side * item_bytes / WORD);
    let whole =
        if Transpose::takes_patches(item_bytes) { columns.next_multiple_of(side) } else { columns };
    let row_pitch = (whole * item_bytes).next_multiple_of(row_unit) | row_unit;

    let plane = [matrices.len(TARGET).div_ceil(own_columns), matrices.len(SOURCE).div_ceil(rows)];
    let tiles = plane[0] * plane[1] * volume(&matrices.others);
    let order = in_bands(tiles, if tiles >= PAIRED_TILES { 2 } else { 1 }, plane, BAND)?;
    let steps = [[0, own_columns * item_bytes, 0, own_columns], [rows * item_bytes, 0, rows, 0]];
    let within = plane.into_iter().zip(steps.map(|words| words.map(usize::cast_signed)));
    let beyond = matrices
        .others
        .iter()
        .map(|axis| (axis.extent, [axis.strides[SOURCE], axis.strides[TARGET], 0, 0]));

    let mut used = 0;
    let mut take = |bytes: usize| {
        let place = used;
        used += bytes.next_multiple_of(VECTOR) as u32;
        place
    };
    let mut place_side = |number: usize, in_tile: usize, pitch: usize, spare: usize| {
        let axes =
            matrices.sides[number].iter().map(|axis| (axis.extent, [axis.strides[1 - number]]));
        Side {
            len: matrices.len(number) as u32,
            in_tile: in_tile as u32,
            calculator: table.calculator(1, axes),
            place: take(in_tile * pitch + spare),
            pitch: pitch as u32,
        }
    };
    let cells = if Transpose::takes_patches(item_bytes) {
        (rows / side).next_power_of_two()
    } else {
        rows * patch_words
    };
    Some(Transpose {
        origins: matrices.origins,
        item_bytes: SmallDivisor::new(item_bytes as u32),
        order,
        tile_calculator: table.calculator(4, within.chain(beyond)),
        columns: place_side(TARGET, columns, line_pitch, WORD),
        rows: place_side(SOURCE, rows, row_pitch, (rows / side + 1) * WORD),
        own_columns: own_columns as u32,
        grain: if halo > 0 { SECTOR as u32 - 1 } else { 0 },
        vectors: SmallDivisor::new((line_pitch / VECTOR) as u32),
        transposers: Team::new(cells.div_ceil(cells.div_ceil(THREADS))),
        writers: Team::new(LEAST_WRITERS.max(THREADS / rows.next_power_of_two())),
        patch_words: SmallDivisor::new(patch_words as u32),
        tables: [(); 2].map(|()| take(Transpose::table_bytes(rows, columns))),
        tile_table: take(order.turns as usize * Transpose::TILE_BYTES),
        shared_bytes: used,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout::Layout;
    use crate::plan::operands::{Item, Operand, Operands};
    use warpiter_device::tuning::Tuning;

    #[test]
    fn every_tile_fits_the_shared_memory_of_its_tuning() -> crate::Result<()> {
        let lens = [2usize, 7, 48, 65, 128, 193, 700, 1024, 3001, 1 << 20];
        let mut planned = 0;
        for (bytes, rows, columns) in (1..=MOST_ITEM_BYTES).flat_map(|bytes| {
            lens.into_iter().flat_map(move |rows| lens.map(|columns| (bytes, rows, columns)))
        }) {
            let shape = [rows, columns, bytes];
            let layouts = [
                Layout::row_major(&[columns, rows, bytes])?.permute(&[1, 0, 2])?,
                Layout::row_major(&shape)?,
            ];
            let item = Item { bytes: 1, align: 1 };
            let list = layouts
                .iter()
                .map(|layout| Operand::Array { first: bytes % 2, item, layout: Some(layout) })
                .collect();
            let space = Space::new(&shape, 0, &Operands { list, inputs: 1, ..Operands::default() })
                .simplified();
            for tuning in Tuning::all().map(|tuning| &tuning.transposes) {
                if let Some(plan) = plan(&space, 1, tuning, &Table::default()) {
                    assert!(plan.shared_bytes as usize <= tuning.most_bytes, "{plan:?}");
                    planned += 1;
                }
            }
        }
        assert!(planned > 20_000, "{planned}");
        Ok(())
    }
}

//! Plans the kernel that goes through shared memory. Its own module explains the terms.

mod banks;
mod columns;
mod extents;
mod image;

use super::space::{Axis, Space};
use super::tune;
use crate::layout::Axes;
use columns::Columns;
use smallvec::SmallVec;
use warpiter_device::index::Table;
use warpiter_device::kernel::THREADS;
use warpiter_device::kernel::tiles::{Image, Team, TilesPlan};
use warpiter_device::memory::word;

/// The input that a tile aims to hold.
const TILE_BYTES: usize = 16 << 10;
/// A block that needs more shared memory leaves room for too few others, so its tile shrinks.
const MOST_SHARED_BYTES: usize = 32 << 10;
/// A job with fewer tiles than this gets smaller ones, to keep a large GPU busy.
const FEW_TILES: usize = 512;
/// Blocks take several tiles each, which share their tables, as long as there are this many blocks.
const ENOUGH_BLOCKS: usize = 4096;
const MOST_TILES_IN_A_BLOCK: usize = 4;

/// A plan, and what there is to say about it.
#[derive(Debug)]
pub(crate) struct Tiled {
    pub(crate) plan: TilesPlan,
    /// Along the space's axes.
    pub(super) extents: Axes<usize>,
    pub(super) has_vectors: bool,
    /// The most turns that the banks need for one read, in a sample of the first warp's.
    pub(super) bank_turns: usize,
}

/// A space, cut into boxes.
struct Tile<'a> {
    space: &'a Space,
    extents: Axes<usize>,
    /// The items in an output's vector.
    run: usize,
}

impl Tile<'_> {
    /// The number of tiles along an axis.
    fn count(&self, axis: usize) -> usize {
        self.space.axes[axis].extent.div_ceil(self.extents[axis])
    }

    /// How far the last of them moves back.
    fn back(&self, axis: usize) -> usize {
        self.count(axis) * self.extents[axis] - self.space.axes[axis].extent
    }

    /// Each axis's stride for the marks, and the guard bits. `None` if the fields do not fit.
    fn marks(&self, columns: &Columns) -> Option<(Axes<isize>, u32)> {
        let (mut strides, mut guards, mut used) = (Axes::new(), 0, 0);
        for (axis, extent) in self.extents.iter().enumerate() {
            strides.push(match columns.last() {
                Some((last, inner)) if axis == last => (inner as isize) << 32,
                _ if self.back(axis) == 0 => 0,
                _ => {
                    let field = used;
                    used += extent.next_power_of_two().ilog2() + 1;
                    guards |= 1u32.checked_shl(used - 1)?;
                    1 << field
                }
            });
        }
        Some((strides, guards))
    }
}

/// Hands out shared memory.
#[derive(Default)]
struct Shared(usize);

impl Shared {
    fn take(&mut self, bytes: usize, alignment: usize) -> u32 {
        let place = self.0.next_multiple_of(alignment);
        self.0 = place + bytes.next_multiple_of(alignment);
        place as u32
    }
}

/// The value of one operand at a position of a walk.
fn offset(axes: &[(Axis, isize)], operand: usize, mut position: usize) -> isize {
    let coordinates = axes.iter().map(|(axis, _)| {
        let coordinate = position % axis.extent;
        position /= axis.extent;
        coordinate as isize * axis.strides[operand]
    });
    coordinates.sum()
}

/// `None` if this tile is too large.
fn attempt(tile: Tile<'_>, table: &Table) -> Option<Tiled> {
    let (space, run, operands) = (tile.space, tile.run, tile.space.items.len());
    let columns = Columns::new(&tile);
    let (marks, guards) = tile.marks(&columns)?;
    let (mut plan, mut shared) = (TilesPlan { guards, ..TilesPlan::default() }, Shared::default());
    plan.operands
        .iter_mut()
        .zip(space.origins)
        .for_each(|(operand, origin)| operand.origin = origin);

    // Inside a tile, input arrays move as their images do.
    let mut inside: Axes<_> = (space.axes.iter().zip(&tile.extents).zip(&marks))
        .map(|((axis, &extent), &marks)| (Axis { extent, ..*axis }, marks))
        .collect();
    for array in space.input_arrays() {
        let (placed, operand) = (image::place(&tile, array, table), &mut plan.operands[array.0]);
        inside
            .iter_mut()
            .zip(placed.strides)
            .for_each(|(axis, stride)| axis.0.strides[array.0] = stride);
        operand.origin -= placed.image.lead as isize;
        operand.image = Image {
            place: shared.take(placed.bytes, banks::BANKS_BYTES),
            line_table: shared
                .take(placed.image.lines as usize * Image::ENTRY_BYTES, Image::ENTRY_BYTES),
            ..placed.image
        };
    }

    let (across, down) = inside.split_at_mut(columns.extents.len());
    let uncut_columns = across.iter().map(|axis| axis.0.extent).product::<usize>();
    let laps = across.last_mut().zip(columns.extents.last()).map(|((axis, marks), &piece)| {
        axis.extent = piece;
        (Axis { extent: columns.laps, ..axis.in_runs(piece) }, *marks * piece as isize)
    });
    let down: Axes<_> =
        laps.into_iter().chain(down.iter().copied()).filter(|axis| axis.0.extent > 1).collect();
    let rows = down.iter().map(|axis| axis.0.extent).product::<usize>();
    let with_marks = |(axis, marks): &(Axis, isize)| {
        (axis.extent, axis.strides.into_iter().take(operands).chain([*marks]))
    };
    plan.column_walk = table.walk(operands, across.iter().map(with_marks));
    plan.row_walk = table.walk(operands + 1, down.iter().map(with_marks));
    (plan.rows, plan.columns, plan.uncut_columns) =
        (rows as u32, columns.len() as u32, uncut_columns as u32);

    let (vectors, singles) = match columns.head {
        Some(_) if run == 1 || columns.are_whole_vectors(&tile) => (columns.len() / run, 0),
        Some(_) => (columns.len() / run, run),
        None => (0, columns.len()),
    };
    (plan.vectors, plan.singles) = (Team::new(vectors), Team::new(singles));
    plan.head = columns.head.unwrap_or_default();
    for operand in &mut plan.operands[..if singles > 0 { operands } else { space.inputs }] {
        operand.columns = shared.take(TilesPlan::column_bytes(columns.len(), run), 4);
    }

    let mut order: Axes<usize> = (0..space.axes.len()).collect();
    if tune("SRC_ORDER", 0) == 1 {
        order.sort_by_key(|&axis| space.axes[axis].distance(0));
    }
    let tiles = order.iter().map(|&axis| {
        let sizes = (tile.extents[axis] | tile.back(axis) << 32) as isize;
        let strides = space.axes[axis].strides.into_iter().take(operands);
        (tile.count(axis), strides.chain([marks[axis], sizes]))
    });
    let count = tiles.clone().map(|axis| axis.0).product::<usize>();
    let turns = (count / ENOUGH_BLOCKS).clamp(1, tune("TURNS", MOST_TILES_IN_A_BLOCK));
    plan.tile_walk = table.walk(operands + 2, tiles);
    (plan.tiles, plan.blocks) = (i32::try_from(count).ok()? as u32, count.div_ceil(turns) as u32);
    plan.tile_table = shared.take(turns * TilesPlan::entry_bytes(operands), 8);
    plan.row_table = shared.take(rows * TilesPlan::entry_bytes(operands), 8);
    if shared.0 > tune("SHARED", MOST_SHARED_BYTES) || table.words().is_err() {
        return None;
    }
    plan.shared_bytes = shared.0 as u32;

    // What the first warp reads for two of its items stands for all reads.
    let (team, step) = if vectors > 0 { (vectors, run) } else { (singles, 1) };
    let mut bank_turns = 1;
    for (number, item) in space.input_arrays() {
        let image = &mut plan.operands[number].image;
        let read = |k: usize| -> SmallVec<[u32; 32]> {
            let at = |lane: usize| {
                offset(across, number, lane % team * step + k) + offset(&down, number, lane / team)
            };
            (0..banks::lanes(word(item.align)))
                .map(|lane| (at(lane) + (image.place + image.lead) as isize) as u32)
                .collect()
        };
        let (swizzle, turns) = banks::choose([&read(0), &read(step - 1)], word(item.align));
        (image.swizzle, bank_turns) = (swizzle, bank_turns.max(turns));
    }
    Some(Tiled { plan, extents: tile.extents, has_vectors: vectors > 0, bank_turns })
}

/// Plans for vectors of `run` items, with `table` as its own. `None` if even one item is too large
/// a tile, or if the axes of so many operands do not fit in the table.
pub(super) fn plan(space: &Space, run: usize, table: &Table) -> Option<Tiled> {
    let bytes_of = |arrays: &mut dyn Iterator<Item = (usize, super::operands::Item)>| {
        arrays.map(|array| array.1.bytes).sum::<usize>()
    };
    let (read, written) = (bytes_of(&mut space.input_arrays()), bytes_of(&mut space.outputs()));
    let full = tune("TILE", TILE_BYTES) / if read > 0 { read } else { written };
    let mut budget = full.min((space.len() / FEW_TILES).max(THREADS * run));
    while budget > 0 {
        table.clear();
        if let Some(tiled) =
            attempt(Tile { space, extents: extents::choose(space, budget), run }, table)
        {
            return Some(tiled);
        }
        budget = budget * 3 / 4;
    }
    None
}

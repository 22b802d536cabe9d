//! Plans the kernel that goes through shared memory. Its own module explains the terms.

mod banks;
mod columns;
mod extents;
mod image;
mod order;

use super::space::{Axis, Space};
use super::tune;
use crate::layout::Axes;
use columns::Columns;
use smallvec::SmallVec;
use warpiter_device::index::{SmallDivisor, Table};
use warpiter_device::kernel::THREADS;
use warpiter_device::kernel::tiles::{Image, Order, Team, TilesPlan};
use warpiter_device::memory::word;

/// The input that a tile aims to hold.
const TILE_BYTES: usize = 16 << 10;
/// A block that needs more shared memory leaves room for too few others, so its tile shrinks.
const MOST_SHARED_BYTES: usize = 40 << 10;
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
    run: usize,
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

    /// Each axis's stride for the marks, and the guard bits. `None` if the fields do not fit.
    fn marks(&self, columns: &Columns) -> Option<(Axes<isize>, u32)> {
        let (mut strides, mut guards, mut used) = (Axes::new(), 0, 0);
        for (axis, extent) in self.extents.iter().enumerate() {
            strides.push(match columns.last() {
                Some((last, inner)) if axis == last => (inner as isize) << 32,
                _ if self.last_start(axis).is_multiple_of(*extent) => 0,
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
fn attempt(mut tile: Tile<'_>, table: &Table) -> Option<Tiled> {
    let (space, run, operands) = (tile.space, tile.run, tile.space.items.len());
    let mut columns = Columns::new(&tile);
    let grain = columns.add_halo(&mut tile);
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
    plan.has_neighbours = run >= TilesPlan::LEAST_NEIGHBOURS
        && space.input_arrays().all(|(number, item)| {
            let dense = |bytes: isize, (axis, _): &(Axis, isize)| {
                (axis.extent == 1 || axis.strides[number] == bytes)
                    .then(|| bytes * axis.extent as isize)
            };
            across.iter().try_fold(item.bytes as isize, dense).is_some()
        });
    let laps = across.last_mut().zip(columns.extents.last()).map(|((axis, marks), &piece)| {
        // The table of columns goes a little past the end, so this axis must be in the walk.
        axis.extent = piece + 1;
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
    let own_columns = columns.last().map_or(1, |(last, inner)| tile.steps[last] * inner);
    (plan.rows, plan.laps) = (rows as u32, columns.laps as u32);
    plan.columns = SmallDivisor::new(columns.len() as u32);
    (plan.uncut_columns, plan.own_columns) = (uncut_columns as u32, own_columns as u32);
    plan.grain = grain.map_or(0, |grain| grain as u32 - 1);
    plan.has_gaps = tune("FILL", 1) == 1 && columns.has_gaps(&tile);
    plan.lead_bytes = space.outputs().next()?.1.bytes as u32;
    plan.is_steady = space
        .slow_coordinates
        .iter()
        .all(|&number| across.iter().all(|axis| axis.0.strides[number] == 0));

    let vectors = match (columns.head, grain) {
        (None, _) => 0,
        _ if columns.laps > 1 => columns.len().div_ceil(run),
        (_, Some(grain)) => own_columns.next_multiple_of(grain) / run,
        (_, None) => columns.len() / run,
    };
    let has_ends = grain.is_some() || !columns.is_aligned(&tile, run);
    plan.vectors = Team::new(vectors);
    plan.ends = Team::new(if vectors > 0 && has_ends { run } else { 0 });
    plan.items = Team::new(if vectors > 0 { 0 } else { columns.len() });
    plan.head = columns.head.unwrap_or_default();
    for operand in &mut plan.operands[..if vectors > 0 { space.inputs } else { operands }] {
        operand.columns = shared.take(TilesPlan::column_bytes(columns.len(), run), 4);
    }

    let order = order::axes(&tile);
    let tiles = order.iter().map(|&axis| {
        let spacing = TilesPlan::spacing(tile.steps[axis], tile.last_start(axis))?;
        let strides = space.axes[axis].strides.into_iter().take(operands);
        Some((tile.count(axis), strides.chain([marks[axis], spacing])))
    });
    let count = tiles.clone().map(|axis| Some(axis?.0)).product::<Option<usize>>()?;
    let turns = (count / ENOUGH_BLOCKS).clamp(1, tune("TURNS", MOST_TILES_IN_A_BLOCK));
    plan.tile_walk = table.walk(operands + 2, tiles.flatten());
    let plane = [0, 1].map(|place| order.get(place).map_or(1, |&axis| tile.count(axis) as u32));
    let is_crossed = order.len() > 1
        && space.input_arrays().any(|(number, _)| {
            space.axes[order[1]].distance(number) < space.axes[order[0]].distance(number)
        });
    plan.order = Order {
        tiles: i32::try_from(count).ok()? as u32,
        turns: turns as u32,
        blocks: count.div_ceil(turns) as u32,
        plane,
        band: if is_crossed { (tune("BAND", 8) as u32).min(plane[1]) } else { 1 },
    };
    plan.tile_table = shared.take(turns * TilesPlan::tile_bytes(operands), 8);
    plan.row_table = shared.take(rows * TilesPlan::row_bytes(operands), 8);
    if shared.0 > tune("SHARED", MOST_SHARED_BYTES)
        || uncut_columns > TilesPlan::MOST_COLUMNS
        || table.words().is_err()
    {
        return None;
    }
    plan.shared_bytes = shared.0 as u32;

    // What the first warp reads for two of its items stands for all reads.
    let (team, step) = if vectors > 0 { (vectors, run) } else { (columns.len(), 1) };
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
    Some(Tiled {
        plan,
        extents: tile.extents,
        columns: columns.len(),
        has_vectors: vectors > 0,
        bank_turns,
    })
}

/// Plans for vectors of `run` items, with `table` as its own. `None` if even one item is too large
/// a tile, or if the axes of so many operands do not fit in the table.
pub(super) fn plan(space: &Space, run: usize, table: &Table) -> Option<Tiled> {
    let (_, largest) =
        space.input_arrays().max_by_key(|array| array.1.bytes).or(space.outputs().next())?;
    let full = tune("TILE", TILE_BYTES) / largest.bytes;
    let mut budget = full.min((space.len() / FEW_TILES).max(THREADS * run));
    while budget > 0 {
        table.clear();
        let extents = extents::choose(space, budget);
        if let Some(tiled) = attempt(Tile { space, steps: extents.clone(), extents, run }, table) {
            return Some(tiled);
        }
        budget = budget * 3 / 4;
    }
    None
}

//! From a tile's extents to the kernel's parameters.

use super::columns::Columns;
use super::{Tile, Tiled, banks, order, shared_tile};
use crate::layout::Axes;
use crate::plan::space::Axis;
use smallvec::SmallVec;
use warpiter_device::index::{SmallDivisor, Table};
use warpiter_device::kernel::tiles::{SharedTile, Team, TilesPlan};
use warpiter_device::memory::{VECTOR, word};

/// A block that needs more shared memory leaves room for too few others.
const MOST_SHARED_BYTES: usize = 40 << 10;

/// An axis inside a tile, and its stride for the marks. Input arrays move as their shared tiles do.
type Inside = (Axis, isize);

struct Builder<'a> {
    tile: Tile<'a>,
    columns: Columns,
    table: &'a Table,
    plan: TilesPlan,
    /// The shared memory that has been handed out.
    shared: usize,
}

/// The value of one operand at a position of an offset calculator.
fn offset(axes: &[Inside], operand: usize, mut position: usize) -> isize {
    let coordinates = axes.iter().map(|(axis, _)| {
        let coordinate = position % axis.extent;
        position /= axis.extent;
        coordinate as isize * axis.strides[operand]
    });
    coordinates.sum()
}

fn volume(axes: &[Inside]) -> usize {
    axes.iter().map(|axis| axis.0.extent).product()
}

impl Builder<'_> {
    fn take_shared(&mut self, bytes: usize, alignment: usize) -> u32 {
        let place = self.shared.next_multiple_of(alignment);
        self.shared = place + bytes.next_multiple_of(alignment);
        place as u32
    }

    /// Each axis's stride for the marks. `None` if the fields do not fit.
    fn marks(&mut self) -> Option<Axes<isize>> {
        let (mut strides, mut used) = (Axes::new(), 0);
        for (axis, extent) in self.tile.extents.iter().enumerate() {
            strides.push(match self.columns.last() {
                Some((last, inner)) if axis == last => (inner as isize) << 32,
                _ if self.tile.last_start(axis).is_multiple_of(*extent) => 0,
                _ => {
                    let field = used;
                    used += extent.next_power_of_two().ilog2() + 1;
                    self.plan.guards |= 1u32.checked_shl(used - 1)?;
                    1 << field
                }
            });
        }
        Some(strides)
    }

    /// Places the shared tiles, and returns the tile's axes.
    fn shared_tiles(&mut self, marks: &[isize]) -> Axes<Inside> {
        let space = self.tile.space;
        let axes = space
            .axes
            .iter()
            .zip(&self.tile.extents)
            .map(|(axis, &extent)| Axis { extent, ..*axis });
        let mut inside: Axes<_> = axes.zip(marks.iter().copied()).collect();
        for (operand, origin) in self.plan.operands.iter_mut().zip(space.origins) {
            operand.origin = origin;
        }
        for (number, item) in space.input_arrays() {
            let placed = shared_tile::place(&self.tile, (number, item), self.table);
            inside
                .iter_mut()
                .zip(placed.strides)
                .for_each(|(axis, stride)| axis.0.strides[number] = stride);
            let table_bytes = placed.shared_tile.lines as usize * SharedTile::ENTRY_BYTES;
            self.plan.operands[number].origin -= placed.shared_tile.lead as isize;
            self.plan.operands[number].shared_tile = SharedTile {
                place: self.take_shared(placed.bytes, banks::BANKS_BYTES),
                line_table: self.take_shared(table_bytes, SharedTile::ENTRY_BYTES),
                ..placed.shared_tile
            };
        }
        inside
    }

    /// Notes what the kernel can take for granted along these axes of the columns.
    fn shortcuts(&mut self, across: &[Inside]) {
        let (space, moving) = (self.tile.space, || across.iter().filter(|axis| axis.0.extent > 1));
        self.plan.is_steady = moving().all(|(axis, _)| {
            space.slow_coordinates.iter().all(|&number| axis.strides[number] == 0)
        });
        self.plan.has_neighbours = self.tile.width >= TilesPlan::LEAST_NEIGHBOURS
            && space.input_arrays().all(|(number, item)| {
                let dense = |bytes: isize, (axis, _): &Inside| {
                    (axis.strides[number] == bytes).then(|| bytes * axis.extent as isize)
                };
                moving().try_fold(item.bytes as isize, dense).is_some()
            });
    }

    /// Cuts long rows into laps, and returns the axes of the rows. `None` if they are too long.
    fn rows(&mut self, across: &mut [Inside], others: &[Inside]) -> Option<Axes<Inside>> {
        let (columns, operands) = (&self.columns, self.tile.space.items.len());
        self.plan.uncut_columns =
            Some(volume(across)).filter(|&len| len <= TilesPlan::MOST_COLUMNS)? as u32;
        self.plan.own_columns =
            columns.last().map_or(1, |(last, inner)| self.tile.steps[last] * inner) as u32;
        let laps = across.last_mut().zip(columns.extents.last()).map(|((axis, marks), &piece)| {
            // The table of columns goes a little past the end, so this axis must be in the calculator.
            axis.extent = piece + 1;
            (Axis { extent: columns.laps, ..axis.in_vectors_of(piece) }, *marks * piece as isize)
        });
        let down: Axes<_> = laps
            .into_iter()
            .chain(others.iter().copied())
            .filter(|axis| axis.0.extent > 1)
            .collect();
        let words = |(axis, marks): &Inside| {
            (axis.extent, axis.strides.into_iter().take(operands).chain([*marks]))
        };
        self.plan.column_calculator = self.table.calculator(operands, across.iter().map(words));
        self.plan.row_calculator = self.table.calculator(operands + 1, down.iter().map(words));
        self.plan.columns = SmallDivisor::new(columns.len() as u32);
        (self.plan.rows, self.plan.laps) = (volume(&down) as u32, columns.laps as u32);
        self.plan.row_table = self.take_shared(volume(&down) * TilesPlan::row_bytes(operands), 8);
        Some(down)
    }

    /// Shares the rows out among threads, and returns how many take a vector of each.
    fn teams(&mut self, grain: Option<usize>) -> usize {
        let (space, width, len) = (self.tile.space, self.tile.width, self.columns.len());
        let vectors = match (self.columns.head, grain) {
            (None, _) => 0,
            _ if self.columns.laps > 1 => len.div_ceil(width),
            (_, Some(grain)) => (self.plan.own_columns as usize).next_multiple_of(grain) / width,
            (_, None) => len / width,
        };
        let has_ends = grain.is_some() || !self.columns.is_aligned(&self.tile, width);
        self.plan.vectors = Team::new(vectors);
        self.plan.ends = Team::new(if vectors > 0 && has_ends { width } else { 0 });
        self.plan.items = Team::new(if vectors > 0 { 0 } else { len });
        self.plan.head = self.columns.head.unwrap_or_default();
        self.plan.grain = grain.map_or(0, |grain| grain as u32 - 1);
        for number in 0..if vectors > 0 { space.inputs } else { space.items.len() } {
            self.plan.operands[number].columns =
                self.take_shared(TilesPlan::column_bytes(len, width), 4);
        }
        if vectors > 0
            && width == VECTOR
            && space.items.len() == 2
            && self.columns.laps == 1
            && !self.plan.has_neighbours
            && !self.columns.is_aligned(&self.tile, width)
        {
            self.plan.realigned = Team::among(TilesPlan::REALIGNERS, len.div_ceil(width));
            return len.div_ceil(width);
        }
        vectors
    }

    /// Picks each shared tile's swizzle, and returns the most turns that the banks then need. What the first
    /// warp reads for two of its items stands for all reads.
    fn swizzles(&mut self, across: &[Inside], down: &[Inside], vectors: usize) -> usize {
        let (team, step) =
            if vectors > 0 { (vectors, self.tile.width) } else { (self.columns.len(), 1) };
        let turns = self.tile.space.input_arrays().map(|(number, item)| {
            let shared_tile = &mut self.plan.operands[number].shared_tile;
            let start = (shared_tile.place + shared_tile.lead) as isize;
            let read = |k: usize| -> SmallVec<[u32; 32]> {
                let at = |lane: usize| {
                    offset(across, number, lane % team * step + k)
                        + offset(down, number, lane / team)
                };
                (0..banks::lanes(word(item.align))).map(|lane| (start + at(lane)) as u32).collect()
            };
            let (swizzle, turns) = banks::choose([&read(0), &read(step - 1)], word(item.align));
            shared_tile.swizzle = swizzle;
            turns
        });
        turns.fold(1, usize::max)
    }
}

/// `None` if this tile is too large.
pub(super) fn plan<'a>(mut tile: Tile<'a>, table: &'a Table) -> Option<Tiled> {
    let mut columns = Columns::new(&tile);
    let grain = columns.add_halo(&mut tile);
    let (lead, item) = tile.space.outputs().next()?;
    let plan = TilesPlan {
        has_gaps: tile.space.has_gaps(lead),
        lead_bytes: item.bytes as u32,
        ..TilesPlan::default()
    };
    let mut builder = Builder { tile, columns, table, plan, shared: 0 };

    let marks = builder.marks()?;
    let mut inside = builder.shared_tiles(&marks);
    let (across, others) = inside.split_at_mut(builder.columns.extents.len());
    builder.shortcuts(across);
    let down = builder.rows(across, others)?;
    let vectors = builder.teams(grain);
    (builder.plan.order, builder.plan.tile_calculator) = order::plan(&builder.tile, &marks, table)?;
    let tile_bytes = TilesPlan::tile_bytes(builder.tile.space.items.len());
    builder.plan.tile_table =
        builder.take_shared(builder.plan.order.turns as usize * tile_bytes, 8);
    if builder.shared > MOST_SHARED_BYTES || table.words().is_err() {
        return None;
    }
    let bank_turns = builder.swizzles(across, &down, vectors);
    Some(Tiled {
        plan: TilesPlan { shared_bytes: builder.shared as u32, ..builder.plan },
        extents: builder.tile.extents,
        columns: builder.columns.len(),
        has_vectors: vectors > 0,
        bank_turns,
    })
}

//! The order in which blocks take the tiles.
//!
//! Neighbouring tiles share sectors and pages of memory, which costs little only if they are at work
//! at the same time. So the order starts with the axis along which the first output goes on past a
//! tile, and then the one along which an input does. The kernel interleaves those two.

use super::Tile;
use crate::layout::Axes;
use warpiter_device::index::{OffsetCalculator, Table};
use warpiter_device::kernel::tiles::{Order, TilesPlan};

/// The width of a band, in tiles.
const BAND: usize = 8;
/// Blocks take several tiles each, which share their tables, as long as there are this many blocks.
const ENOUGH_BLOCKS: usize = 4096;

/// More tiles to a block save instructions, which only short items lack, but neighbours drift apart.
fn most_turns(width: usize) -> usize {
    if width > 8 { 4 } else { 2 }
}

/// The order in which each block takes up to `turns` tiles, from bands that are at most `band` wide. `None` if there are too many tiles.
pub(crate) fn in_bands(
    tiles: usize,
    turns: usize,
    plane: [usize; 2],
    band: usize,
) -> Option<Order> {
    Some(Order {
        tiles: i32::try_from(tiles).ok()? as u32,
        turns: turns as u32,
        blocks: tiles.div_ceil(turns) as u32,
        plane: plane.map(|count| count as u32),
        band: band.min(plane[1]) as u32,
    })
}

/// `None` if there are too many tiles.
pub(super) fn plan(
    tile: &Tile<'_>,
    marks: &[isize],
    table: &Table,
) -> Option<(Order, OffsetCalculator)> {
    let space = tile.space;
    let mut axes: Axes<_> = (0..tile.steps.len()).filter(|&axis| tile.count(axis) > 1).collect();
    let crossing = space.input_arrays().find_map(|(number, _)| {
        let distance = |&place: &usize| space.axes[axes[place]].distance(number);
        (0..axes.len()).min_by_key(distance).filter(|&place| place > 0)
    });
    if let Some(place) = crossing {
        axes[1..=place].rotate_right(1);
    }

    let operands = space.items.len();
    let words = axes.iter().map(|&axis| {
        let spacing = TilesPlan::spacing(tile.steps[axis], tile.last_start(axis))?;
        let strides = space.axes[axis].strides.into_iter().take(operands);
        Some((tile.count(axis), strides.chain([marks[axis], spacing])))
    });
    let tiles = words.clone().map(|axis| Some(axis?.0)).product::<Option<usize>>()?;
    let turns = (tiles / ENOUGH_BLOCKS).clamp(1, most_turns(tile.width));
    let plane = [0, 1].map(|place| axes.get(place).map_or(1, |&axis| tile.count(axis)));
    let order = in_bands(tiles, turns, plane, crossing.map_or(1, |_| BAND))?;
    Some((order, table.calculator(operands + 2, words.flatten())))
}

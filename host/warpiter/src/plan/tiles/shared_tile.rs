//! Lays out an input array's part of a tile in shared memory.

use super::Tile;
use crate::layout::Axes;
use crate::plan::operands::Item;
use warpiter_device::index::{SmallDivisor, Table};
use warpiter_device::kernel::tiles::SharedTile;
use warpiter_device::memory::VECTOR;

pub(super) struct Placed {
    /// The shared tile, whose places in shared memory and swizzle are not yet set.
    pub(super) shared_tile: SharedTile,
    pub(super) bytes: usize,
    /// In the shared tile, along each axis of the tile.
    pub(super) strides: Axes<isize>,
}

pub(super) fn place(tile: &Tile<'_>, (number, item): (usize, Item), table: &Table) -> Placed {
    let stride = |axis: usize| tile.space.axes[axis].strides[number];
    let moving =
        (0..tile.extents.len()).filter(|&axis| tile.extents[axis] > 1 && stride(axis) != 0);
    let mut across: Axes<_> = moving.collect();
    let mut strides: Axes<isize> = smallvec::smallvec![0; tile.extents.len()];

    // A line takes the fastest axes for as long as its gaps are shorter than a vector.
    across.sort_by_key(|&axis| std::cmp::Reverse(stride(axis).unsigned_abs()));
    let (mut line_bytes, mut lead) = (item.bytes, 0);
    while let Some(&axis) =
        across.last().filter(|&&axis| stride(axis).unsigned_abs() < line_bytes + VECTOR)
    {
        let reach = stride(axis).unsigned_abs() * (tile.extents[axis] - 1);
        line_bytes += reach;
        lead += if stride(axis) < 0 { reach } else { 0 };
        strides[axis] = stride(axis);
        across.pop();
    }

    // Each line of each tile starts at most `slack` bytes into a vector.
    let cut = (0..tile.extents.len()).filter(|&axis| tile.count(axis) > 1);
    let starts = cut
        .flat_map(|axis| {
            [tile.steps[axis], tile.last_start(axis)].map(|steps| steps as isize * stride(axis))
        })
        .chain(across.iter().map(|&axis| stride(axis)))
        .fold(tile.space.origins[number] - lead as isize, |bits, offset| bits | offset);
    let slack = VECTOR - (1 << (starts | VECTOR as isize).trailing_zeros());

    // Lines are in the output's order, and far enough apart that no vector is in two.
    across.sort_unstable();
    let mut reach = line_bytes;
    for &axis in &across {
        let least = (reach + slack) as isize;
        strides[axis] = least + (stride(axis) - least).rem_euclid(VECTOR as isize);
        reach += strides[axis] as usize * (tile.extents[axis] - 1);
    }

    let lines = across.iter().map(|&axis| (tile.extents[axis], [stride(axis), strides[axis]]));
    let shared_tile = SharedTile {
        line_calculator: table.calculator(2, lines.clone()),
        lines: lines.map(|axis| axis.0 as u32).product(),
        line_bytes: line_bytes as u32,
        vectors: SmallDivisor::new((line_bytes + slack).div_ceil(VECTOR) as u32),
        lead: lead as u32,
        ..SharedTile::default()
    };
    Placed { shared_tile, bytes: reach + slack + size_of::<u32>(), strides }
}

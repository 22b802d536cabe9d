//! The order in which blocks take the tiles.
//!
//! Neighbouring tiles share sectors and pages of memory, which costs little only if they are at work
//! at the same time. So the order starts with the axis along which the first output goes on past a
//! tile, and then the one along which an input does. The kernel interleaves those two.

use super::Tile;
use crate::layout::Axes;

/// The axes along which there are several tiles, fastest first.
pub(super) fn axes(tile: &Tile<'_>) -> Axes<usize> {
    let mut order: Axes<_> = (0..tile.steps.len()).filter(|&axis| tile.count(axis) > 1).collect();
    let nearest = |(number, _)| {
        let distance = |&place: &usize| tile.space.axes[order[place]].distance(number);
        (0..order.len()).min_by_key(distance).filter(|&place| place > 0)
    };
    if let Some(place) = tile.space.input_arrays().find_map(nearest) {
        order[1..=place].rotate_right(1);
    }
    order
}

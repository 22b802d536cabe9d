//! Which tiles each block takes.

use crate::thread;

/// The order of the tiles. Their calculator's first two axes make a plane, which is taken in bands along the
/// first axis, across each band first. So a tile's neighbours on both are soon before or after it.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Order {
    /// The number of tiles, below 2^31.
    pub tiles: u32,
    /// The most that a block takes, at most one for each thread.
    pub turns: u32,
    /// The size of the grid.
    pub blocks: u32,
    /// The number of tiles along each axis of the plane, at least 1.
    pub plane: [u32; 2],
    /// The width of a band, at least 1 and at most the plane's.
    pub band: u32,
}

/// The quotient and remainder, without a path that panics.
#[inline(always)]
fn divide(n: u32, by: u32) -> (u32, u32) {
    let quotient = n.checked_div(by).unwrap_or(0);
    (quotient, n - quotient * by)
}

impl Order {
    /// The place in the order of one of this block's tiles.
    #[inline(always)]
    pub(crate) fn number(&self, turn: u32) -> u32 {
        thread::block_idx_x() as u32 + turn * self.blocks
    }

    /// Whether this block takes a tile in this turn.
    #[inline(always)]
    pub(crate) fn has_turn(&self, turn: u32) -> bool {
        turn < self.turns && self.number(turn) < self.tiles
    }

    /// The position of tile `number` among the calculator's positions, and its coordinate along the first axis.
    #[inline(always)]
    pub(crate) fn position(&self, number: u32) -> (u32, u32) {
        let [length, width] = self.plane;
        let in_plane = divide(number, length * width).1;
        let (band, in_band) = divide(in_plane, length * self.band);
        let (along, across) = divide(in_band, self.band.min(width - band * self.band));
        (number - in_band + across * length + along, along)
    }
}

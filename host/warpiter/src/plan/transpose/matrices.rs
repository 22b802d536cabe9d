//! Sees a copy as matrices whose columns are contiguous in the source, and whose rows are in the destination.

use crate::layout::Axes;
use crate::plan::space::{Axis, Space, volume};
use warpiter_device::kernel::tiles::TilesPlan;
use warpiter_device::kernel::transpose::Transpose;

const SECTOR: usize = TilesPlan::SECTOR;

/// The source, and the side of a matrix along which it is contiguous: that which counts the rows.
pub(super) const SOURCE: usize = 0;
/// The destination, and the side that counts the columns.
pub(super) const TARGET: usize = 1;

/// A short row costs more than a short line, as its ends are written singly. So rows are to be this many times as long.
const ROWS_OVER_LINES: usize = 8;

pub(super) struct Matrices {
    /// An item is all that is contiguous in both the source and the destination.
    pub(super) item_bytes: usize,
    /// The axes of each side, fastest first.
    pub(super) sides: [Axes<Axis>; 2],
    /// The axes that lead from one matrix to another.
    pub(super) others: Axes<Axis>,
    pub(super) origins: [isize; 2],
}

impl Matrices {
    /// The side that is too short takes the next axis along which it is contiguous, until neither has one left.
    pub(super) fn new(space: &Space, word: usize) -> Self {
        let (mut others, mut item_bytes) = (space.axes.clone(), word);
        if others.first().is_some_and(|axis| axis.strides[..2] == [word as isize; 2]) {
            item_bytes *= others.remove(0).extent;
        }
        let mut sides = [Axes::new(), Axes::new()];
        loop {
            let next = [(TARGET, 1), (SOURCE, ROWS_OVER_LINES)].into_iter().filter_map(
                |(side, weight)| {
                    let len = volume(&sides[side]);
                    let goes_on = |axis: &Axis| {
                        axis.strides[side] == (len * item_bytes) as isize
                            && len * axis.extent <= i32::MAX as usize
                    };
                    Some((len * weight, side, others.iter().position(goes_on)?))
                },
            );
            let Some((_, side, place)) = next.min_by_key(|next| next.0) else {
                let origins = [space.origins[SOURCE], space.origins[TARGET]];
                return Self { item_bytes, sides, others, origins };
            };
            sides[side].push(others.remove(place));
        }
    }

    pub(super) fn len(&self, side: usize) -> usize {
        volume(&self.sides[side])
    }

    /// The power of two, at most a sector, that divides the start of every line or row of tiles that are `step` items apart.
    pub(super) fn alignment(&self, side: usize, step: usize) -> usize {
        let strides =
            self.sides[1 - side].iter().chain(&self.others).map(|axis| axis.strides[side]);
        let starts = strides.fold(self.origins[side], |bits, stride| bits | stride) as usize;
        1 << (starts | (step * self.item_bytes) | SECTOR).trailing_zeros()
    }

    /// The length of equal pieces of a side, in whole patches, and at most `limit` unless a patch is longer. They are whole sectors if
    /// that aligns them.
    pub(super) fn piece(&self, side: usize, limit: usize) -> usize {
        let patch = Transpose::patch_side(self.item_bytes);
        let sectors = SECTOR >> (self.item_bytes | SECTOR).trailing_zeros();
        let unit =
            if self.alignment(side, 0) == SECTOR && sectors <= limit { sectors } else { patch };
        let pieces = self.len(side).div_ceil((limit / unit).max(1) * unit);
        self.len(side).div_ceil(pieces).next_multiple_of(if pieces > 1 { unit } else { patch })
    }
}

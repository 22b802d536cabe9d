//! Each item's place in a shape.

use super::{Footprint, Raw, RawInput, Reader};
use crate::index::Divisor;
use crate::unroll::array;

/// Item `i` is the coordinates of position `i` in C order. Each axis is an operand.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Coordinates<const RANK: usize>([Divisor; RANK], u64);
describe!(iter::Coordinates<; const RANK: usize> as "<$0>");

impl<const RANK: usize> Coordinates<RANK> {
    /// The coordinates in this shape.
    pub fn new(shape: [usize; RANK]) -> Self {
        let moving = shape.iter().rev().fold(0, |bits, &extent| bits << 1 | u64::from(extent > 1));
        Self(shape.map(|extent| Divisor::new(extent.max(2) as u64)), moving)
    }
}

impl<const RANK: usize> Raw for Coordinates<RANK> {
    const FOOTPRINT: Footprint =
        Footprint { operands: RANK, has_slow_coordinates: RANK > 1, ..Footprint::NONE };
}

impl<const RANK: usize> RawInput for Coordinates<RANK> {
    type Item = [usize; RANK];
    type Fetched = [usize; RANK];

    #[inline(always)]
    unsafe fn fetch(&self, index: usize) -> [usize; RANK] {
        let (mut coordinates, mut rest) = ([0; RANK], index as u64);
        for axis in (0..RANK).rev() {
            if axis == 0 {
                coordinates[0] = rest as usize;
            } else if self.1 >> axis & 1 != 0 {
                let (quotient, remainder) = self.0[axis].div_rem(rest);
                (rest, coordinates[axis]) = (quotient, remainder as usize);
            }
        }
        coordinates
    }

    #[inline(always)]
    unsafe fn fetch_from<const N: usize>(
        &self,
        first: usize,
        reader: &impl Reader<N>,
    ) -> [[usize; RANK]; N] {
        let axes: [_; RANK] = array!(|axis| {
            if axis + 1 < RANK {
                reader.slow_coordinates(first + axis)
            } else {
                reader.indices(first + axis)
            }
        });
        array!(|k| { array!(|axis| axes[axis][k]) })
    }

    #[inline(always)]
    unsafe fn finish(&self, coordinates: [usize; RANK]) -> [usize; RANK] {
        coordinates
    }
}

//! Calls an op for each place in a box of coordinates.

use crate::index::Divisor;
use crate::op::{Point, RawOp};
use crate::tile::{Grid, Kernel, Occupancy};
use crate::tuning::THREADS;
use crate::unroll::each;
use crate::{arch, thread};

/// The for-each kernel. Neighbouring threads take neighbours along the last axis.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ForEach<P, F, const RANK: usize> {
    /// The number of places.
    pub len: usize,
    steps: usize,
    starts: [usize; RANK],
    extents: [usize; RANK],
    divisors: [Divisor; RANK],
    op: F,
    place: core::marker::PhantomData<P>,
}
describe!(kernel::ForEach<P, F; const RANK: usize> as "<$0, $1, $2>");

impl<P: Point<RANK>, F: RawOp<(P,)>, const RANK: usize> ForEach<P, F, RANK> {
    /// The product of the extents is `len`, and fits in an `isize`.
    pub fn new(starts: [usize; RANK], extents: [usize; RANK], len: usize, op: F) -> Self {
        let divisors = extents.map(|extent| Divisor::new(extent.clamp(2, len.max(2)) as u64));
        Self { len, steps: 1, starts, extents, divisors, op, place: core::marker::PhantomData }
    }

    /// The coordinates of the place with this index, in C order.
    #[inline(always)]
    fn coordinates(&self, index: usize) -> [usize; RANK] {
        let (mut coordinates, mut rest) = (self.starts, index as u64);
        each!(RANK, |k| {
            let axis = RANK - 1 - k;
            if axis == 0 {
                coordinates[0] += rest as usize;
            } else if self.extents[axis] > 1 {
                let (quotient, remainder) = self.divisors[axis].div_rem(rest);
                (rest, coordinates[axis]) = (quotient, coordinates[axis] + remainder as usize);
            }
        });
        coordinates
    }

    /// For the CPU: does the places with these indices, a row at a time.
    ///
    /// # Safety
    /// The op's memory is alive.
    pub unsafe fn run_on_host(self, mut indices: core::ops::Range<usize>) {
        while !indices.is_empty() {
            let first = self.coordinates(indices.start);
            let left = RANK
                .checked_sub(1)
                .map_or(1, |last| self.starts[last] + self.extents[last] - first[last]);
            let row = left.min(indices.len());
            for step in 0..row {
                let place = core::array::from_fn(|axis| {
                    first[axis] + if axis + 1 == RANK { step } else { 0 }
                });
                // SAFETY: the job keeps the buffers that the op has captured alive and unwritten.
                unsafe { self.op.apply((P::at(place),)) };
            }
            indices.start += row;
        }
    }
}

impl<P: Point<RANK>, F: RawOp<(P,)>, const RANK: usize> Kernel for ForEach<P, F, RANK> {
    const USES_TABLE: bool = false;

    fn plan(&mut self, grid: &mut Grid<'_>) -> usize {
        let (rows, Occupancy { resident, tuning, .. }) =
            (self.len.div_ceil(THREADS), grid.occupancy);
        let steps = (rows / (8 * resident)).clamp(1, tuning.for_each_items);
        self.steps = steps.max(rows.div_ceil(i32::MAX as usize));
        rows.div_ceil(self.steps)
    }

    #[inline(always)]
    unsafe fn run(&self) {
        let start = thread::block_idx_x() * self.steps * THREADS;
        let (mut index, end) =
            (start + thread::thread_idx_x(), self.len.min(start + self.steps * THREADS));
        while index < end {
            arch::keep_rolled();
            // SAFETY: the caller keeps the op's memory alive.
            unsafe { self.op.apply((P::at(self.coordinates(index)),)) };
            index += THREADS;
        }
    }
}

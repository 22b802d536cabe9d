//! Calls an op for each place in a box of coordinates.

use crate::index::Divisor;
use crate::op::{Point, RawOp};
use crate::tile::{Grid, Kernel, Occupancy};
use crate::tuning::THREADS;
use crate::unroll::each;
use crate::{arch, thread};

/// The for-each kernel. Neighbouring threads take neighbours along the last axis.
///
/// A thread takes a *run* of places that differ along just one axis. Its coordinates then take one division, and the compiler
/// works out only once whatever the op makes of the other coordinates.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ForEach<P, F, const RANK: usize> {
    /// The number of places, or of runs once there is a plan.
    pub len: usize,
    /// The runs that each thread takes.
    turns: usize,
    /// The most places in a run.
    steps: u32,
    /// A run's places are `2^gap` apart, and the runs that start between them go to neighbouring threads.
    gap: u32,
    /// The extent of the axis that runs go along. A plan puts the number of runs in `extents`.
    along: usize,
    starts: [usize; RANK],
    extents: [usize; RANK],
    divisors: [Divisor; RANK],
    op: F,
    place: core::marker::PhantomData<P>,
}
describe!(kernel::ForEach<P, F; const RANK: usize> as "<$0, $1, $2>");

fn divisor(extent: usize) -> Divisor {
    Divisor::new(extent.max(2) as u64)
}

impl<P: Point<RANK>, F: RawOp<(P,)>, const RANK: usize> ForEach<P, F, RANK> {
    /// The axis that runs go along.
    const AXIS: usize = RANK.saturating_sub(2);

    /// The product of the extents is `len`, which is not 0 and fits in an `isize`.
    pub fn new(starts: [usize; RANK], extents: [usize; RANK], len: usize, op: F) -> Self {
        Self {
            len,
            turns: 1,
            steps: 1,
            gap: 0,
            along: extents.get(Self::AXIS).map_or(1, |&extent| extent),
            starts,
            extents,
            divisors: extents.map(divisor),
            op,
            place: core::marker::PhantomData,
        }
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
        let Occupancy { resident, tuning, .. } = grid.occupancy;
        let wanted = (self.len / (4 * resident * THREADS)).clamp(1, tuning.for_each_items);
        let inner: usize = self.extents.iter().skip(Self::AXIS + 1).product();
        let gap = (THREADS / inner).max(1).ilog2();
        let steps = wanted.min(self.along >> gap);
        if steps > 1 {
            let runs = self.along.div_ceil(steps << gap) << gap;
            self.len = self.len / self.along * runs;
            (self.steps, self.gap) = (self.along.div_ceil(runs) as u32, gap);
            (self.extents[Self::AXIS], self.divisors[Self::AXIS]) = (runs, divisor(runs));
        }
        let rows = self.len.div_ceil(THREADS);
        self.turns = (wanted / self.steps as usize).max(rows.div_ceil(i32::MAX as usize));
        rows.div_ceil(self.turns)
    }

    #[inline(always)]
    unsafe fn run(&self) {
        let start = thread::block_idx_x() * self.turns * THREADS;
        let (mut run, end) =
            (start + thread::thread_idx_x(), self.len.min(start + self.turns * THREADS));
        while run < end {
            arch::keep_rolled();
            let mut place = self.coordinates(run);
            let (origin, number) = match RANK {
                0 => (0, 0),
                _ => (self.starts[Self::AXIS], place[Self::AXIS] - self.starts[Self::AXIS]),
            };
            let (gap, steps) = (1usize << self.gap, self.steps as usize);
            let first = (number & !(gap - 1)) * steps + (number & (gap - 1));
            let left = self.along.saturating_sub(first).min(steps * gap) as u32;
            let mut at = origin.wrapping_add(first);
            for _ in 0..(left + gap as u32 - 1) >> self.gap {
                arch::keep_rolled();
                if RANK > 0 {
                    place[Self::AXIS] = at;
                }
                // SAFETY: the caller keeps the op's memory alive.
                unsafe { self.op.apply((P::at(place),)) };
                at = at.wrapping_add(gap);
            }
            run += THREADS;
        }
    }
}

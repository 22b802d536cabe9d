//! From a place in one part of a partitioned array to the same place in the whole.

use super::RawOp;
use crate::index::Divisor;
use crate::memory::load;
use crate::unroll::each;
use core::marker::PhantomData;

/// The indices that a part has along one axis, which ascend.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Along {
    /// The indices, or null if they are evenly spaced blocks.
    table: *const usize,
    start: usize,
    block: usize,
    stride: usize,
    divisor: Divisor,
}

impl Along {
    /// Blocks of `block` indices, `stride` apart from `start` on.
    pub fn blocks(start: usize, block: usize, stride: usize) -> Self {
        let divisor = Divisor::new(block.max(2) as u64);
        Self { table: core::ptr::null(), start, block, stride, divisor }
    }

    /// The indices that `table` lists.
    pub fn listed(table: *const usize) -> Self {
        Self { table, ..Self::blocks(0, 1, 1) }
    }

    /// # Safety
    /// The part has more than `local` indices, and their table is alive.
    #[inline(always)]
    unsafe fn global(&self, local: usize) -> usize {
        if !self.table.is_null() {
            // SAFETY: the caller guarantees that the part has more than `local` indices, and that their table
            // is alive.
            return unsafe { load::<_, crate::cache::All, true>(self.table.add(local)) };
        }
        let (block, within) = match self.block {
            1 => (local as u64, 0),
            block if local < block => (0, local as u64),
            _ => self.divisor.div_rem(local as u64),
        };
        self.start + block as usize * self.stride + within as usize
    }
}

/// The coordinates in the whole of a part's item, from its index in the part.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Locate<const RANK: usize> {
    axes: [Along; RANK],
    extents: [usize; RANK],
    divisors: [Divisor; RANK],
}
describe!(op::Locate<; const RANK: usize> as "<$0>");

impl<const RANK: usize> Locate<RANK> {
    /// The op must be applied only to the indices of a part with these extents.
    pub fn new(axes: [Along; RANK], extents: [usize; RANK]) -> Self {
        Self { axes, extents, divisors: extents.map(|extent| Divisor::new(extent.max(2) as u64)) }
    }
}

impl<const RANK: usize> RawOp<(usize,)> for Locate<RANK> {
    type Out = [usize; RANK];
    type Precision = crate::op::Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, (index,): (usize,)) -> [usize; RANK] {
        let (mut coordinates, mut rest) = ([0; RANK], index as u64);
        each!(RANK, |k| {
            let axis = RANK - 1 - k;
            let local;
            (rest, local) = match self.extents[axis] {
                _ if axis == 0 => (0, rest),
                1 => (rest, 0),
                _ => self.divisors[axis].div_rem(rest),
            };
            // SAFETY: the index is in the part, and the caller keeps the tables alive.
            coordinates[axis] = unsafe { self.axes[axis].global(local as usize) };
        });
        coordinates
    }
}

/// Calls an op with a place in the whole, and then the same place in the part.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Located<P, F, const RANK: usize> {
    axes: [Along; RANK],
    op: F,
    place: PhantomData<P>,
}
describe!(op::Located<P, F; const RANK: usize> as "<$0, $1, $2>");

impl<P, F, const RANK: usize> Located<P, F, RANK> {
    /// The op must be applied only to coordinates in the part.
    pub fn new(axes: [Along; RANK], op: F) -> Self {
        Self { axes, op, place: PhantomData }
    }
}

impl<P: Point<RANK>, F: RawOp<(P, P)>, const RANK: usize> RawOp<([usize; RANK],)>
    for Located<P, F, RANK>
{
    type Out = F::Out;
    type Precision = crate::op::Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, (local,): ([usize; RANK],)) -> F::Out {
        let mut global = local;
        // SAFETY: the coordinates are in the part, and the caller keeps the tables and the op's memory alive.
        unsafe {
            each!(RANK, |axis| global[axis] = self.axes[axis].global(local[axis]));
            self.op.apply((P::at(global), P::at(local)))
        }
    }
}

/// What an op gets for a place with `RANK` coordinates.
pub trait Point<const RANK: usize>: Copy {
    /// Makes the point with these coordinates.
    fn at(coordinates: [usize; RANK]) -> Self;
}

impl Point<1> for usize {
    #[inline(always)]
    fn at([index]: [usize; 1]) -> Self {
        index
    }
}

impl<const RANK: usize> Point<RANK> for [usize; RANK] {
    #[inline(always)]
    fn at(coordinates: Self) -> Self {
        coordinates
    }
}

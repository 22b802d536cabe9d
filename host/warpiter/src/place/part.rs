//! One place's share of a partitioned array.

use super::Partition;
use crate::algorithm::functions::for_each;
use crate::algorithm::{Domain, Job};
use crate::error::{Error, Result};
use crate::iter::{CountingIterator, DeviceIterator};
use crate::layout::{Axes, Extent, Layout, resolve_range};
use crate::op::{Op, Request};
use crate::plan::Operands;
use crate::runtime::{Binder, Mode, Place};
use std::ops::Range;
use warpiter_device::iter::{Counting, Map};
use warpiter_device::op::{Along, Locate, Located};

/// The items that one place owns: along each axis some of the indices, and every combination of those.
///
/// A task gets a part's items side by side, in the order that they have in the whole.
#[derive(Clone, Copy, Debug)]
pub struct Part<'a> {
    pub(super) partition: &'a Partition,
    pub(super) index: usize,
}

impl<'a> Part<'a> {
    /// The number of its place in the grid.
    pub fn index(self) -> usize {
        self.index
    }

    /// The place that owns this part.
    pub fn place(self) -> &'a Place {
        &self.partition.grid().places()[self.index]
    }

    /// How many indices the part has along each axis.
    pub fn shape(self) -> Vec<usize> {
        self.axes().map(|indices| indices.len()).collect()
    }

    /// The number of its items.
    pub fn len(self) -> usize {
        self.axes().map(|indices| indices.len()).product()
    }

    /// Whether the part has no items.
    pub fn is_empty(self) -> bool {
        self.axes().any(|indices| indices.0.is_empty())
    }

    /// The part's indices along one axis, in ascending order.
    pub fn indices(self, axis: usize) -> Result<impl Iterator<Item = usize> + Clone + use<'a>> {
        self.axes()
            .nth(axis)
            .map(|indices| indices.iter())
            .ok_or(Error::BadAxis { axis, rank: self.rank() })
    }

    /// An iterator that gives each of the part's items its coordinates in the whole array.
    pub fn coordinates<const RANK: usize>(self) -> Result<Coordinates<'a, RANK>> {
        if RANK != self.rank() {
            return Err(Error::WrongRank { asked: RANK, rank: self.rank() });
        }
        // Tables are uploaded here, where that can fail.
        for axis in
            (0..RANK).filter(|&axis| self.partition.indices(self.index, axis).as_run().is_none())
        {
            self.partition.with_table(self.index, axis, |_| ())?;
        }
        Ok(Coordinates(self))
    }

    /// As [`for_each`], over those of the part's items that are in `domain`, which is a box of the whole array.
    /// The op gets an item's place in the whole, and then its place in the part.
    pub fn for_each<D, F, const RANK: usize>(
        self,
        domain: D,
        op: F,
    ) -> Result<impl Job<Output = ()> + use<'a, D, F, RANK>>
    where
        D: Domain<RANK>,
        F: Op<(D::Place, D::Place)>,
    {
        let (coordinates, mut ranges) = (self.coordinates::<RANK>()?, domain.ranges());
        for ((range, indices), &extent) in
            ranges.iter_mut().zip(self.axes()).zip(self.partition.shape())
        {
            let Range { start, end } =
                resolve_range(range.start.min(range.end)..range.end, extent)?;
            *range = indices.below(start)..indices.below(end);
        }
        let located = move |request: Request<'_, ([usize; RANK],)>| {
            request.answer_with(|binder| {
                Located::<D::Place, _, RANK>::new(coordinates.axes(binder), binder.bind_writer(&op))
            })
        };
        Ok(for_each(ranges, located))
    }

    pub(crate) fn partition(self) -> &'a Partition {
        self.partition
    }

    fn rank(self) -> usize {
        self.partition.shape().len()
    }

    fn axes(self) -> impl Iterator<Item = &'a super::indices::Indices> {
        (0..self.rank()).map(move |axis| self.partition.indices(self.index, axis))
    }

    /// Where the part is in the whole in C order, if it has no gaps there.
    pub(crate) fn range(self) -> Option<Range<usize>> {
        let (mut first, mut last) = (0, 0);
        for (indices, &stride) in
            self.axes().zip(self.partition.layout().strides()).filter(|_| !self.is_empty())
        {
            let range = indices.as_range()?;
            (first, last) =
                (first + range.start * stride as usize, last + (range.end - 1) * stride as usize);
        }
        (self.is_empty() || last + 1 - first == self.len()).then(|| first..first + self.len())
    }

    /// Gives `copy` pairs of layouts with the same items, in `whole` and in the part's own array, until all are covered.
    pub(crate) fn for_each_block(
        self,
        whole: &Layout,
        copy: &mut dyn FnMut([Layout; 2]) -> Result<()>,
    ) -> Result<()> {
        let own = Layout::row_major(&self.shape())?;
        let blocks: usize = self.axes().map(|indices| indices.0.len()).product();
        // For each axis, a run and the number of the indices before it.
        let mut at: Axes<(usize, usize)> = self.axes().map(|_| (0, 0)).collect();
        for _ in 0..blocks {
            let (mut shape, mut strides, mut offsets) =
                (Axes::new(), [Axes::new(), Axes::new()], [whole.offset(), 0]);
            let mut carries = true;
            for (axis, indices) in self.axes().enumerate() {
                let ((number, before), steps) =
                    (at[axis], [whole.strides()[axis], own.strides()[axis]]);
                let run = indices.0[number];
                offsets = [
                    offsets[0] + run.start as isize * steps[0],
                    offsets[1] + before as isize * steps[1],
                ];
                for (extent, apart) in [(run.count, [run.stride, run.block]), (run.block, [1, 1])] {
                    if extent > 1 {
                        shape.push(extent);
                        (0..2).for_each(|side| {
                            strides[side].push(apart[side] as isize * steps[side])
                        });
                    }
                }
                if carries {
                    carries = number + 1 == indices.0.len();
                    at[axis] = if carries { (0, 0) } else { (number + 1, before + run.len()) };
                }
            }
            let side = |side: usize| Layout::new(&shape, &strides[side], offsets[side] as usize);
            copy([side(0)?, side(1)?])?;
        }
        Ok(())
    }
}

/// The iterator of [`Part::coordinates`].
#[derive(Clone, Copy, Debug)]
#[must_use = "iterators are lazy"]
pub struct Coordinates<'a, const RANK: usize>(Part<'a>);

impl<const RANK: usize> Coordinates<'_, RANK> {
    fn axes(self, binder: &mut Binder) -> [Along; RANK] {
        let Part { partition, index } = self.0;
        std::array::from_fn(|axis| match partition.indices(index, axis).as_run() {
            Some(run) => Along::blocks(run.start, run.block, run.stride),
            None => {
                let table = partition
                    .with_table(index, axis, |table| table.as_slice().bind(binder, Mode::Read));
                Along::listed(
                    table.unwrap_or_else(|_| unreachable!("it was uploaded when this was made")),
                )
            }
        })
    }
}

// SAFETY: the iterator is as long as the part, and lists the tables that it reads.
unsafe impl<const RANK: usize> DeviceIterator for Coordinates<'_, RANK> {
    type Item = [usize; RANK];
    type Raw = Map<Counting<usize>, Locate<RANK>>;

    fn extent(&self) -> Result<Extent<'_>> {
        Ok(Extent::flat(self.0.len()))
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        let extents =
            std::array::from_fn(|axis| self.0.partition.indices(self.0.index, axis).len());
        Map {
            base: CountingIterator::new(0).bind(binder),
            op: Locate::new(self.axes(binder), extents),
        }
    }

    fn operands<'b>(&'b self, operands: &mut Operands<'b>) {
        operands.list.push(crate::plan::Operand::Index);
    }
}

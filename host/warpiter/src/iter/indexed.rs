//! Items with their coordinates.

use super::DeviceIterator;
use crate::error::{Error, Result};
use crate::layout::Extent;
use crate::plan::{Operand, Operands};
use crate::runtime::Binder;
use warpiter_device::iter::{Coordinates, Zip2};

/// The iterator of [`DeviceIterator::indexed`].
#[derive(Clone, Copy, Debug)]
#[must_use = "iterators are lazy"]
pub struct IndexedIterator<I, const RANK: usize>(pub(super) I);

// SAFETY: the iterator is as long as its input, and coordinates read no memory.
unsafe impl<I: DeviceIterator, const RANK: usize> DeviceIterator for IndexedIterator<I, RANK> {
    type Item = ([usize; RANK], I::Item);
    type Raw = Zip2<Coordinates<RANK>, I::Raw>;

    fn extent(&self) -> Result<Extent<'_>> {
        let extent = self.0.extent()?;
        match extent.view_shape().map_or(1, <[_]>::len) {
            rank if rank == RANK => Ok(extent),
            rank => Err(Error::WrongRank { asked: RANK, rank }),
        }
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        // The slowest extent is never used, so a flat input needs none.
        let shape = self.0.extent().ok().and_then(|extent| extent.view_shape()?.try_into().ok());
        Zip2(Coordinates::new(shape.unwrap_or([1; RANK])), self.0.bind(binder))
    }

    fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
        // A flat input can stand beside views of any shape.
        let shape = self.0.extent().ok().and_then(Extent::view_shape).unwrap_or_default();
        let coordinate =
            |axis| if RANK == 1 { Operand::Index } else { Operand::Coordinate { axis, shape } };
        operands.list.extend((0..RANK).map(coordinate));
        self.0.operands(operands);
    }
}

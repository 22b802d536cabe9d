//! Items with their indices.

use super::DeviceIterator;
use crate::error::Result;
use crate::layout::Extent;
use crate::plan::{Operand, Operands};
use crate::runtime::Binder;
use warpiter_device::iter::{Indices, Zip2};

/// The iterator of [`DeviceIterator::enumerate`].
#[derive(Clone, Copy, Debug)]
#[must_use = "iterators are lazy"]
pub struct EnumerateIterator<I>(pub(super) I);

// SAFETY: the iterator is as long as its input, and indices read no memory.
unsafe impl<I: DeviceIterator> DeviceIterator for EnumerateIterator<I> {
    type Item = (usize, I::Item);
    type Raw = Zip2<Indices, I::Raw>;

    fn extent(&self) -> Result<Extent<'_>> {
        self.0.extent()
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        Zip2(Indices, self.0.bind(binder))
    }

    fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
        operands.list.push(Operand::Index);
        self.0.operands(operands);
    }
}

//! The start of a sequence.

use super::{DeviceIterator, Extent};
use crate::Result;
use crate::bind::Binder;
use crate::plan::Operands;

/// The iterator of [`DeviceIterator::take`].
#[derive(Clone, Copy, Debug)]
#[must_use = "iterators are lazy"]
pub struct TakeIterator<I> {
    pub(super) input: I,
    pub(super) len: usize,
}

// SAFETY: it is no longer than its input.
unsafe impl<I: DeviceIterator> DeviceIterator for TakeIterator<I> {
    type Item = I::Item;
    type Raw = I::Raw;

    fn extent(&self) -> Result<Extent<'_>> {
        self.input.extent()?.zip(Extent::flat(self.len))
    }

    fn bind(&self, binder: &mut Binder) -> I::Raw {
        self.input.bind(binder)
    }

    fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
        self.input.operands(operands);
    }
}

//! An input that several steps of one job read.

use super::DeviceIterator;
use crate::error::Result;
use crate::layout::Extent;
use crate::plan::Operands;
use crate::runtime::Binder;

/// Stands for the input.
#[derive(Debug)]
pub struct Lent<'a, I>(pub(crate) &'a I);

// SAFETY: the extent, the operands and the raw iterator are the input's own.
unsafe impl<I: DeviceIterator> DeviceIterator for Lent<'_, I> {
    type Item = I::Item;
    type Raw = I::Raw;

    fn extent(&self) -> Result<Extent<'_>> {
        self.0.extent()
    }

    fn bind(&self, binder: &mut Binder) -> I::Raw {
        self.0.bind(binder)
    }

    fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
        self.0.operands(operands);
    }
}

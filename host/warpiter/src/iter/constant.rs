//! One value, repeated.

use super::DeviceIterator;
use crate::error::Result;
use crate::layout::Extent;
use crate::plan::Operands;
use crate::runtime::Binder;
use warpiter_device::DeviceValue;
use warpiter_device::iter::Constant;

/// Repeats one value without end.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// assert_eq!(ConstantIterator::new(7).take(2).to_vec().run(&stream)?, [7, 7]);
/// # Ok::<(), warpiter::Error>(())
/// ```
#[doc(alias = "constant_iterator")]
#[derive(Clone, Copy, Debug)]
#[must_use = "iterators are lazy"]
pub struct ConstantIterator<T>(T);

impl<T: DeviceValue> ConstantIterator<T> {
    /// Repeats `value`.
    pub fn new(value: T) -> Self {
        Self(value)
    }
}

// SAFETY: the iterator reads no memory.
unsafe impl<T: DeviceValue> DeviceIterator for ConstantIterator<T> {
    type Item = T;
    const BROADCASTS: bool = true;
    type Raw = Constant<T>;

    fn extent(&self) -> Result<Extent<'_>> {
        Ok(Extent::open(None))
    }

    fn bind(&self, _: &mut Binder) -> Self::Raw {
        Constant(self.0)
    }

    fn operands<'a>(&'a self, _: &mut Operands<'a>) {}
}

//! The items of a buffer, loaded with a chosen cache policy.

use super::DeviceIterator;
use crate::error::Result;
use crate::layout::Extent;
use crate::memory::Slice;
use crate::plan::Operands;
use crate::runtime::Binder;
use std::marker::PhantomData;
use warpiter_device::DeviceValue;
use warpiter_device::cache::CacheModifier;
use warpiter_device::iter::Contiguous;

/// Reads a buffer or a slice with one of the policies in [`cache`](crate::cache).
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let x = stream.upload(&[1, 2, 3])?;
/// let read_once = CacheModifiedInputIterator::new(&x, cache::Streaming);
/// assert_eq!(read_once.sum().run(&stream)?, 6);
/// # Ok::<(), warpiter::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "iterators are lazy"]
pub struct CacheModifiedInputIterator<'a, T, M>(Slice<'a, T>, PhantomData<M>);

impl<'a, T: DeviceValue, M: CacheModifier> CacheModifiedInputIterator<'a, T, M> {
    /// Reads `items` with `policy`.
    pub fn new(items: impl Into<Slice<'a, T>>, policy: M) -> Self {
        let _ = policy;
        Self(items.into(), PhantomData)
    }
}

// SAFETY: the extent is the slice's length, and `bind` lists the slice.
unsafe impl<T: DeviceValue, M: CacheModifier> DeviceIterator
    for CacheModifiedInputIterator<'_, T, M>
{
    type Item = T;
    type Raw = Contiguous<T, M>;

    fn extent(&self) -> Result<Extent<'_>> {
        Ok(Extent::flat(self.0.len()))
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        Contiguous::new(self.0.bind_array(binder))
    }

    fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
        operands.array(self.0.first(), None);
    }
}

//! A buffer, written with a chosen cache policy.

use super::{Output, Usage};
use crate::error::Result;
use crate::layout::Extent;
use crate::memory::SliceMut;
use crate::plan::Operands;
use crate::runtime::Binder;
use std::marker::PhantomData;
use warpiter_device::DeviceValue;
use warpiter_device::cache::StoreModifier;
use warpiter_device::iter::ContiguousOut;

/// Writes a buffer or a slice with one of the store policies in [`cache`](crate::cache).
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let mut y = stream.zeros(2)?;
/// fill(CacheModifiedOutputIterator::new(&mut y, cache::Streaming), 7).run(&stream)?;
/// assert_eq!(y.to_vec(&stream)?, [7, 7]);
/// # Ok::<(), warpiter::Error>(())
/// ```
#[derive(Debug)]
pub struct CacheModifiedOutputIterator<'a, T, M>(SliceMut<'a, T>, PhantomData<M>);

impl<'a, T: DeviceValue, M: StoreModifier> CacheModifiedOutputIterator<'a, T, M> {
    /// Writes `slots` with `policy`.
    pub fn new(slots: impl Into<SliceMut<'a, T>>, policy: M) -> Self {
        let _ = policy;
        Self(slots.into(), PhantomData)
    }
}

// SAFETY: the extent is the slice's length, and `bind` lists the slice as written.
unsafe impl<T: DeviceValue, M: StoreModifier> Output for CacheModifiedOutputIterator<'_, T, M> {
    type Item = T;
    type Raw = ContiguousOut<T, M>;

    fn extent(&self) -> Result<Extent<'_>> {
        self.0.extent()
    }

    fn bind(&self, binder: &mut Binder, usage: Usage) -> Self::Raw {
        ContiguousOut::new(usage.bind(self.0.as_slice(), binder))
    }

    fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
        self.0.operands(operands);
    }
}

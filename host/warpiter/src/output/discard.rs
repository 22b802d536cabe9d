//! An output that keeps nothing.

use super::{Output, Usage};
use crate::error::Result;
use crate::layout::Extent;
use crate::runtime::Binder;
use std::marker::PhantomData;
use warpiter_device::DeviceValue;
use warpiter_device::iter::Discard;

/// Takes any number of items, and drops them.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (x, mut count) = (stream.upload(&[1, 1, 2])?, stream.zeros(1)?);
/// unique(&x, DiscardIterator::new(), &mut count).run(&stream)?;
/// assert_eq!(count.to_vec(&stream)?, [2]);
/// # Ok::<(), warpiter::Error>(())
/// ```
#[doc(alias = "discard_iterator")]
#[derive(Clone, Copy, Debug)]
pub struct DiscardIterator<T>(PhantomData<T>);

impl<T> DiscardIterator<T> {
    /// Drops items of any type.
    pub fn new() -> Self {
        Self(PhantomData)
    }
}

impl<T> Default for DiscardIterator<T> {
    fn default() -> Self {
        Self::new()
    }
}

// SAFETY: the output writes no memory.
unsafe impl<T: DeviceValue> Output for DiscardIterator<T> {
    type Item = T;
    type Raw = Discard<T>;

    fn extent(&self) -> Result<Extent<'_>> {
        Ok(Extent::open(None))
    }

    fn bind(&self, _: &mut Binder, _: Usage) -> Self::Raw {
        Discard(PhantomData)
    }
}

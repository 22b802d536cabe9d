//! An output whose slots are picked by index.

use super::{CacheModifiedOutputIterator, Output, Usage};
use crate::error::Result;
use crate::iter::{DeviceIterator, IntoDeviceIterator};
use crate::layout::Extent;
use crate::memory::SliceMut;
use crate::runtime::Binder;
use std::marker::PhantomData;
use warpiter_device::DeviceValue;
use warpiter_device::cache::Racing;
use warpiter_device::half::{bf16, f16};
use warpiter_device::iter::{Index, Scatter};

/// An item that one store writes whole: a number of up to 64 bits, a `bool` or a `char`.
///
/// # Safety
/// The type has 1, 2, 4 or 8 bytes, is aligned to as many, and has no padding.
pub unsafe trait Word: DeviceValue {}

macro_rules! words {
    ($($type:ty)*) => {$(
        // SAFETY: the type is one aligned word, with no padding.
        unsafe impl Word for $type {}
    )*};
}
words!(bool char u8 u16 u32 u64 usize i8 i16 i32 i64 isize f16 bf16 f32 f64);

/// A scatter: item `i` goes to `slots[indices[i]]`, and other slots stay as they are.
///
/// An index that is out of range writes nothing, and fails the job with
/// [`Error::BadIndex`](crate::Error::BadIndex).
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (x, places, mut y) = (stream.upload(&[7, 8])?, stream.upload(&[2u32, 0])?, stream.zeros(3)?);
/// transform(&x, PermutationOutputIterator::new(&mut y, &places)).run(&stream)?;
/// assert_eq!(y.to_vec(&stream)?, [8, 0, 7]);
/// # Ok::<(), warpiter::Error>(())
/// ```
#[doc(alias = "scatter")]
#[derive(Debug)]
pub struct PermutationOutputIterator<O, I> {
    slots: O,
    indices: I,
}

impl<'a, T: Word, I: DeviceIterator<Item: Index>>
    PermutationOutputIterator<CacheModifiedOutputIterator<'a, T, Racing>, I>
{
    /// Scatters to a buffer or a slice. Where an index repeats, one of its items wins.
    pub fn new(
        slots: impl Into<SliceMut<'a, T>>,
        indices: impl IntoDeviceIterator<Iterator = I>,
    ) -> Self {
        Self {
            slots: CacheModifiedOutputIterator(slots.into(), PhantomData),
            indices: indices.into_device_iter(),
        }
    }
}

impl<O: Output, I: DeviceIterator<Item: Index>> PermutationOutputIterator<O, I> {
    /// Scatters items of any size, to any output.
    ///
    /// # Safety
    /// No index repeats.
    pub unsafe fn distinct(slots: O, indices: impl IntoDeviceIterator<Iterator = I>) -> Self {
        Self { slots, indices: indices.into_device_iter() }
    }
}

// SAFETY: indices are checked, and are distinct unless the stores can race.
unsafe impl<O: Output, I: DeviceIterator<Item: Index>> Output for PermutationOutputIterator<O, I> {
    type Item = O::Item;
    type Raw = Scatter<O::Raw, I::Raw>;

    fn extent(&self) -> Result<Extent<'_>> {
        self.slots.extent()?.addressable()?;
        Ok(self.indices.extent()?.as_output())
    }

    fn bind(&self, binder: &mut Binder, _: Usage) -> Self::Raw {
        let len = self.slots.extent().and_then(Extent::addressable).unwrap_or(0);
        Scatter {
            slots: self.slots.bind(binder, Usage::Update),
            len,
            indices: self.indices.bind(binder),
        }
    }
}

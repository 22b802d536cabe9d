//! An output whose slots are picked by index.

use super::{Output, Usage};
use crate::error::Result;
use crate::iter::{DeviceIterator, IntoDeviceIterator};
use crate::layout::Extent;
use crate::memory::SliceMut;
use crate::runtime::Binder;

use warpiter_device::DeviceValue;

use warpiter_device::iter::{Index, Racing, Scatter};

/// The slots of [`PermutationOutputIterator::new`].
#[derive(Debug)]
pub struct RacingSlots<'a, T>(SliceMut<'a, T>);

// SAFETY: the extent is the slice's length, and `bind` lists the slice as written.
unsafe impl<T: DeviceValue> Output for RacingSlots<'_, T> {
    type Item = T;
    type Raw = Racing<T>;

    fn extent(&self) -> Result<Extent<'_>> {
        self.0.extent()
    }

    fn bind(&self, binder: &mut Binder, usage: Usage) -> Self::Raw {
        Racing(usage.bind(self.0.as_slice(), binder))
    }
}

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

impl<'a, T: DeviceValue, I: DeviceIterator<Item: Index>>
    PermutationOutputIterator<RacingSlots<'a, T>, I>
{
    /// Scatters to a buffer or a slice. Where an index repeats, one of its items wins, and is written whole.
    ///
    /// An item of 1, 2, 4, 8 or 16 bytes takes one store on a GPU. Any other takes a lock, which [`distinct`](Self::distinct) avoids.
    pub fn new(
        slots: impl Into<SliceMut<'a, T>>,
        indices: impl IntoDeviceIterator<Iterator = I>,
    ) -> Self {
        Self { slots: RacingSlots(slots.into()), indices: indices.into_device_iter() }
    }
}

impl<O: Output, I: DeviceIterator<Item: Index>> PermutationOutputIterator<O, I> {
    /// Scatters to any output.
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

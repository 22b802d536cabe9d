//! One sequence after another.

use super::DeviceIterator;
use crate::error::Result;
use crate::layout::Extent;
use crate::runtime::Binder;
use warpiter_device::iter::Chained;

/// The iterator of [`DeviceIterator::chain`].
#[derive(Clone, Copy, Debug)]
#[must_use = "iterators are lazy"]
pub struct ChainIterator<A, B>(pub(super) A, pub(super) B);

// SAFETY: the iterator is no longer than both inputs together, and lists the memory of both.
unsafe impl<A: DeviceIterator, B: DeviceIterator<Item = A::Item>> DeviceIterator
    for ChainIterator<A, B>
{
    type Item = A::Item;
    type Raw = Chained<A::Raw, B::Raw>;

    fn extent(&self) -> Result<Extent<'_>> {
        let (first, second) = (self.0.extent()?, self.1.extent()?);
        second.addressable()?;
        let len = first.len()?;
        let both = second.resized(|own| own.saturating_add(len));
        // A count on the device gives an end only to a sequence whose second part has one.
        Ok(if first.is_bounded() && second.len().is_ok() { both.bounded() } else { both })
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        let lens =
            [self.0.extent().and_then(Extent::len), self.1.extent().and_then(Extent::addressable)];
        Chained {
            first: self.0.bind(binder),
            second: self.1.bind(binder),
            lens: lens.map(|len| len.unwrap_or(0)),
        }
    }
}

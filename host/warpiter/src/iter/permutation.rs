//! Items that are picked by index.

use super::{DeviceIterator, IntoDeviceIterator};
use crate::error::{Error, Result};
use crate::layout::Extent;
use crate::runtime::Binder;
use crate::site::Site;
use warpiter_device::iter::{Gather, Index};

/// Gives `values[indices[i]]`. [`DeviceIterator::gather`] makes the same thing.
///
/// Indices can repeat. One that is out of range fails the job with [`Error::BadIndex`].
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (x, picks) = (stream.upload(&[10, 20, 30])?, stream.upload(&[2u32, 0])?);
/// assert_eq!(PermutationIterator::new(&x, &picks).to_vec().run(&stream)?, [30, 10]);
/// # Ok::<(), warpiter::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "iterators are lazy"]
pub struct PermutationIterator<V, I> {
    pub(crate) values: V,
    pub(crate) indices: I,
}

impl<V: DeviceIterator, I: DeviceIterator<Item: Index>> PermutationIterator<V, I> {
    /// Picks the `values` at `indices`.
    pub fn new(
        values: impl IntoDeviceIterator<Iterator = V>,
        indices: impl IntoDeviceIterator<Iterator = I>,
    ) -> Self {
        Self { values: values.into_device_iter(), indices: indices.into_device_iter() }
    }
}

// SAFETY: the iterator is as long as its indices, which are checked, and has items only if there is a value.
unsafe impl<V: DeviceIterator, I: DeviceIterator<Item: Index>> DeviceIterator
    for PermutationIterator<V, I>
{
    type Item = V::Item;
    type Raw = Gather<V::Raw, I::Raw>;

    fn extent(&self) -> Result<Extent<'_>> {
        let extent = self.indices.extent()?;
        let is_good = self.values.extent()?.addressable()? > 0 || extent.addressable()? == 0;
        is_good.then_some(extent).ok_or_else(|| {
            Site::current().locate(Error::BadIndex { location: None, index: None, len: 0 })
        })
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        let len = self.values.extent().and_then(Extent::addressable).unwrap_or(0);
        Gather { values: self.values.bind(binder), len, indices: self.indices.bind(binder) }
    }
}

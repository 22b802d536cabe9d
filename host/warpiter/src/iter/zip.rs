//! Several sequences side by side.

use super::{DeviceIterator, IntoDeviceIterator};
use crate::error::Result;
use crate::layout::Extent;
use crate::plan::Operands;
use crate::runtime::Binder;
use warpiter_device::iter::{Zip2, Zip3, Zip4};

/// Gives tuples of its inputs' items, up to the end of the shortest.
///
/// A tuple of two to four inputs becomes one wherever an input is expected.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let x = stream.upload(&[1.5f32, 2.5])?;
/// let triples = (&x, CountingIterator::new(0u8), ConstantIterator::new(true)).into_device_iter();
/// assert_eq!(triples.to_vec().run(&stream)?, [(1.5, 0, true), (2.5, 1, true)]);
/// # Ok::<(), warpiter::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "iterators are lazy"]
pub struct ZipIterator<Parts>(Parts);

impl<A: DeviceIterator, B: DeviceIterator> ZipIterator<(A, B)> {
    /// Pairs the items of `a` and `b`.
    pub fn new(
        a: impl IntoDeviceIterator<Iterator = A>,
        b: impl IntoDeviceIterator<Iterator = B>,
    ) -> Self {
        Self((a.into_device_iter(), b.into_device_iter()))
    }
}

macro_rules! zips {
    ($($raw:ident($($part:ident $field:tt),*))*) => {$(
        // SAFETY: the iterator is no longer than any part, and lists the memory of all.
        unsafe impl<$($part: DeviceIterator),*> DeviceIterator for ZipIterator<($($part,)*)> {
            type Item = ($($part::Item,)*);
            type Raw = $raw<$($part::Raw),*>;

            fn extent(&self) -> Result<Extent<'_>> {
                [$(self.0.$field.extent()?),*].into_iter().try_fold(Extent::open(None), Extent::zip)
            }

            fn bind(&self, binder: &mut Binder) -> Self::Raw {
                $raw($(self.0.$field.bind(binder)),*)
            }

            fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
                $(self.0.$field.operands(operands);)*
            }
        }

        impl<$($part: IntoDeviceIterator),*> IntoDeviceIterator for ($($part,)*) {
            type Item = ($($part::Item,)*);
            type Iterator = ZipIterator<($($part::Iterator,)*)>;

            fn into_device_iter(self) -> Self::Iterator {
                ZipIterator(($(self.$field.into_device_iter(),)*))
            }
        }
    )*};
}
zips!(Zip2(A 0, B 1) Zip3(A 0, B 1, C 2) Zip4(A 0, B 1, C 2, D 3));

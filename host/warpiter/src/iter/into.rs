//! What can be made into an iterator.

use super::DeviceIterator;
use warpiter_device::DeviceValue;

/// Anything that can be an input: an iterator, a `&Buffer`, a slice, a view, or a tuple of up to
/// four of these, which are zipped.
pub trait IntoDeviceIterator {
    /// What the sequence holds.
    type Item: DeviceValue;
    /// The iterator.
    type Iterator: DeviceIterator<Item = Self::Item>;

    /// Makes the iterator.
    fn into_device_iter(self) -> Self::Iterator;
}

impl<I: DeviceIterator> IntoDeviceIterator for I {
    type Item = I::Item;
    type Iterator = I;

    fn into_device_iter(self) -> I {
        self
    }
}

/// Implements [`IntoDeviceIterator`] for ways to borrow items of type `T` for `'a`.
macro_rules! inputs {
    ($iterator:ident: $(|$this:ident: $type:ty| $body:expr;)*) => {$(
        impl<'a, T: DeviceValue> crate::iter::IntoDeviceIterator for $type {
            type Item = T;
            type Iterator = $iterator<'a, T>;

            fn into_device_iter(self) -> Self::Iterator {
                let $this = self;
                $body
            }
        }
    )*};
}
pub(super) use inputs;

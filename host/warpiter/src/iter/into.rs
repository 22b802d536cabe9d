//! What can be made into an iterator.

use super::DeviceIterator;
use warpiter_device::DeviceValue;

/// Anything that can be an input: an iterator, a `&Buffer`, a slice, a view, or a tuple of up to
/// eight of these, which are zipped.
#[diagnostic::on_unimplemented(
    message = "this is not an input whose items have indices",
    note = "an input is a `&Buffer`, a slice, a view, an iterator or a tuple of those",
    note = "store a filter, an expansion or a join first, by `.to_buffer()`, and `stream.upload(..)` host data"
)]
pub trait IntoDeviceIterator {
    /// What the sequence holds.
    type Item: DeviceValue;
    /// The iterator.
    type Iterator: DeviceIterator<Item = Self::Item>;

    /// Makes the iterator.
    fn into_device_iter(self) -> Self::Iterator;
}

#[diagnostic::do_not_recommend]
impl<I: DeviceIterator> IntoDeviceIterator for I {
    type Item = I::Item;
    type Iterator = I;

    fn into_device_iter(self) -> I {
        self
    }
}

/// Any input of `T`. This is the bound for a function that takes or returns one.
///
/// ```
/// # use warpiter::prelude::*;
/// fn squares(input: impl Items<f32>) -> impl Items<f32> {
///     input.iter().map(op!(|v| v * v))
/// }
/// # let stream = Device::best()?.stream()?;
/// let x = stream.upload(&[1.0, 2.0])?;
/// assert_eq!(squares(squares(&x)).iter().sum().run(&stream)?, 17.0);
/// # Ok::<(), warpiter::Error>(())
/// ```
pub trait Items<T>: IntoDeviceIterator<Item = T> + Sized {
    /// An iterator over the items.
    fn iter(self) -> Self::Iterator {
        self.into_device_iter()
    }
}

impl<I: IntoDeviceIterator> Items<I::Item> for I {}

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

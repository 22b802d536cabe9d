//! Lazy sequences over logical data.

use super::Data;
use super::dependency::{Need, Needs};
use super::views::Cursor;
use crate::iter::{
    BufferIterator, DeviceIterator, IntoDeviceIterator, TransformIterator, ZipIterator,
};
use crate::op::Op;
use crate::runtime::Mode;
use crate::util::opaque_debug;
use warpiter_device::DeviceValue;

/// Data that is read item by item: a `&Data`, a tuple of up to four inputs side by side, or an op applied to an input.
///
/// # Safety
/// Only this crate can implement it.
pub unsafe trait Input: Sized {
    /// What the sequence holds.
    type Item: DeviceValue;
    #[doc(hidden)]
    type Iterator<'t>: DeviceIterator<Item = Self::Item>
    where
        Self: 't;

    #[doc(hidden)]
    fn list_reads<'d>(&'d self, needs: &mut Needs<'d>);

    #[doc(hidden)]
    fn iterator<'t>(&'t self, cursor: &mut Cursor<'t>) -> Self::Iterator<'t>;

    /// Applies `op` to each item, in the kernel that reads it.
    fn map<F: Op<(Self::Item,)>>(self, op: F) -> Mapped<Self, F> {
        Mapped { base: self, op }
    }
}

/// The input of [`Input::map`].
#[must_use = "inputs are lazy"]
pub struct Mapped<I, F> {
    base: I,
    op: F,
}

opaque_debug!(Mapped [I, F] [I, F];);

// SAFETY: the implementation lists one datum of that type, and only reads it.
unsafe impl<T: DeviceValue> Input for &Data<T> {
    type Item = T;
    type Iterator<'t>
        = BufferIterator<'t, T>
    where
        Self: 't;

    fn list_reads<'d>(&'d self, needs: &mut Needs<'d>) {
        needs.list.push(Need::new(&self.key, Mode::Read));
    }

    fn iterator<'t>(&'t self, cursor: &mut Cursor<'t>) -> Self::Iterator<'t> {
        cursor.slice().iter()
    }
}

// SAFETY: the mapped input reads only what its base does.
unsafe impl<I: Input, F: Op<(I::Item,)>> Input for Mapped<I, F> {
    type Item = F::Out;
    type Iterator<'t>
        = TransformIterator<&'t F, I::Iterator<'t>>
    where
        Self: 't;

    fn list_reads<'d>(&'d self, needs: &mut Needs<'d>) {
        self.base.list_reads(needs);
    }

    fn iterator<'t>(&'t self, cursor: &mut Cursor<'t>) -> Self::Iterator<'t> {
        self.base.iterator(cursor).map(&self.op)
    }
}

macro_rules! zips {
    ($(($($part:ident $field:tt),*))*) => {$(
        // SAFETY: the implementation lists its members in the order in which their iterators are made.
        unsafe impl<$($part: Input),*> Input for ($($part,)*) {
            type Item = ($($part::Item,)*);
            type Iterator<'t> = ZipIterator<($($part::Iterator<'t>,)*)> where Self: 't;

            fn list_reads<'d>(&'d self, needs: &mut Needs<'d>) {
                $(self.$field.list_reads(needs);)*
            }

            fn iterator<'t>(&'t self, cursor: &mut Cursor<'t>) -> Self::Iterator<'t> {
                ($(self.$field.iterator(cursor),)*).into_device_iter()
            }
        }
    )*};
}
zips!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));

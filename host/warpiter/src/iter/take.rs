//! The start of a sequence.

use super::{DeviceIterator, Extent};
use crate::bind::{Binder, Mode};
use crate::plan::Operands;
use crate::{Buffer, Result, Slice};
use warpiter_device::desc::Describe;
use warpiter_device::iter::{Bounded, Contiguous, RawInput};

/// What [`take`](DeviceIterator::take) takes: a `usize`, or a buffer or a slice whose first item is one.
///
/// # Safety
/// The raw iterator has the input's items, as far as the extent and its own limit go.
pub unsafe trait Count: Send + Sync {
    #[doc(hidden)]
    type Raw<I: RawInput + Describe>: RawInput<Item = I::Item> + Describe;

    #[doc(hidden)]
    fn cut<'a>(&self, extent: Extent<'a>) -> Result<Extent<'a>>;

    #[doc(hidden)]
    fn bind<I: RawInput + Describe>(&self, binder: &mut Binder, input: I) -> Self::Raw<I>;
}

// SAFETY: it is the input.
unsafe impl Count for usize {
    type Raw<I: RawInput + Describe> = I;

    fn cut<'a>(&self, extent: Extent<'a>) -> Result<Extent<'a>> {
        extent.zip(Extent::flat(*self))
    }

    fn bind<I: RawInput + Describe>(&self, _: &mut Binder, input: I) -> I {
        input
    }
}

macro_rules! on_device {
    ($($type:ty),*) => {$(
        // SAFETY: the count is checked to exist, and is listed.
        unsafe impl Count for $type {
            type Raw<I: RawInput + Describe> = Bounded<I>;

            fn cut<'a>(&self, extent: Extent<'a>) -> Result<Extent<'a>> {
                Extent::flat(self.len()).require(1).map(|()| extent.bounded())
            }

            fn bind<I: RawInput + Describe>(&self, binder: &mut Binder, input: I) -> Bounded<I> {
                Bounded(input, Contiguous::new(Slice::from(*self).bind_prefix(binder, 1, Mode::Read)))
            }
        }
    )*};
}
on_device!(&Buffer<usize>, Slice<'_, usize>);

/// The iterator of [`DeviceIterator::take`].
#[derive(Clone, Copy, Debug)]
#[must_use = "iterators are lazy"]
pub struct TakeIterator<I, C = usize> {
    pub(super) input: I,
    pub(super) count: C,
}

// SAFETY: it is no longer than its input.
unsafe impl<I: DeviceIterator, C: Count> DeviceIterator for TakeIterator<I, C> {
    type Item = I::Item;
    type Raw = C::Raw<I::Raw>;

    fn extent(&self) -> Result<Extent<'_>> {
        self.count.cut(self.input.extent()?)
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        let input = self.input.bind(binder);
        self.count.bind(binder, input)
    }

    fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
        self.input.operands(operands);
    }
}

//! The start of a sequence.

use super::DeviceIterator;
use crate::error::Result;
use crate::layout::Extent;
use crate::memory::{Buffer, Slice};
use crate::plan::Operands;
use crate::runtime::{Binder, Mode, Prefix};
use std::sync::Arc;
use warpiter_device::desc::Describe;
use warpiter_device::iter::{Bounded, Contiguous, Raw, RawInput};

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
    fn bind<I: DeviceIterator>(&self, binder: &mut Binder, input: &I) -> Self::Raw<I::Raw>;
}

/// Binds an input of which the job takes only a prefix. Its arrays then carry only the failures of that.
fn bind_prefix<I: DeviceIterator>(
    binder: &mut Binder,
    input: &I,
    prefix: Option<Prefix>,
) -> I::Raw {
    let outer = binder.prefix;
    if !I::Raw::FOOTPRINT.is_by_index {
        binder.prefix = outer.or(prefix);
    }
    let raw = input.bind(binder);
    binder.prefix = outer;
    raw
}

// SAFETY: the raw iterator is the input's own.
unsafe impl Count for usize {
    type Raw<I: RawInput + Describe> = I;

    fn cut<'a>(&self, extent: Extent<'a>) -> Result<Extent<'a>> {
        extent.zip(Extent::flat(*self))
    }

    fn bind<I: DeviceIterator>(&self, binder: &mut Binder, input: &I) -> I::Raw {
        bind_prefix(binder, input, Some(Prefix::Known(*self)))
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

            fn bind<I: DeviceIterator>(&self, binder: &mut Binder, input: &I) -> Bounded<I::Raw> {
                let (count, index) = (Slice::from(*self), binder.accesses.len());
                let mut address = count.bind_prefix(binder, 1, Mode::Read).cast_const();
                if let Some(copies) = &mut binder.counts_on_host {
                    address = Arc::as_ptr(copies.push_mut(Arc::new(count.memory.read_count().unwrap_or(0))));
                }
                let prefix = count.memory.allocation.map(|_| Prefix::OnDevice(index, count.memory.first));
                Bounded { base: bind_prefix(binder, input, prefix), count: Contiguous::new(address) }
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

// SAFETY: the iterator is no longer than its input.
unsafe impl<I: DeviceIterator, C: Count> DeviceIterator for TakeIterator<I, C> {
    type Item = I::Item;
    type Raw = C::Raw<I::Raw>;

    fn extent(&self) -> Result<Extent<'_>> {
        self.count.cut(self.input.extent()?)
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        self.count.bind(binder, &self.input)
    }

    fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
        self.input.operands(operands);
    }
}

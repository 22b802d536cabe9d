//! An optional item that can wait in scratch or in registers.

use crate::op::{RawOp, Unchanged};
use crate::plumbing::value::DeviceValue;
use core::mem::MaybeUninit;

/// An item or nothing. Unlike an `Option`, zeros are sure to be nothing, and nothing leaves no registers unset. Those
/// would be held from the kernel's start.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Maybe<T: Copy> {
    is_there: u8,
    item: MaybeUninit<T>,
}
describe!(kernel::expand::Maybe<T: Copy> as "<$0>");

// SAFETY: it holds only a number and a device value, and one of zeros has no value.
unsafe impl<T: DeviceValue> DeviceValue for Maybe<T> {
    const ZEROABLE: bool = true;
    const ANY_BITS: bool = T::ANY_BITS;
    crate::precision_unchanged!();
}

impl<T: Copy> Maybe<T> {
    #[inline(always)]
    pub(super) fn new(item: Option<T>) -> Self {
        Self {
            is_there: item.is_some().into(),
            item: item.map_or(MaybeUninit::zeroed(), MaybeUninit::new),
        }
    }

    #[inline(always)]
    pub(super) fn get(self) -> Option<T> {
        // SAFETY: only `new` says that an item is there.
        if self.is_there != 0 { Some(unsafe { self.item.assume_init() }) } else { None }
    }
}

/// The op that makes a [`Maybe`] of an `Option`, and the other way.
#[derive(Clone, Copy, Debug, Default)]
pub struct Convert;
describe!(kernel::expand::Convert);

impl<T: Copy> RawOp<(Option<T>,)> for Convert {
    type Out = Maybe<T>;
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, (item,): (Option<T>,)) -> Maybe<T> {
        Maybe::new(item)
    }
}

impl<T: Copy> RawOp<(Maybe<T>,)> for Convert {
    type Out = Option<T>;
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, (item,): (Maybe<T>,)) -> Option<T> {
        item.get()
    }
}

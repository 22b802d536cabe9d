//! The ops by which groups are sorted with their positions.

use crate::failure::Fault;
use crate::iter::Index;
use crate::op::{RawOp, Unchanged};
use core::marker::PhantomData;

/// Turns an item after its position into the item's key before that position, as a `J`. A position that does not fit is
/// a fault.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct KeyAndPosition<F, J>(pub F, pub PhantomData<J>);
describe!(group::KeyAndPosition<F, J> as "<$0, $1>");

impl<T, F: RawOp<(T,)>, J: Index> RawOp<((usize, T),)> for KeyAndPosition<F, J> {
    type Out = (F::Out, J);
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, ((position, item),): ((usize, T),)) -> (F::Out, J) {
        let narrow = J::from_index(position);
        Fault::Narrow.unless(narrow.to_index() == position);
        // SAFETY: the job keeps the buffers that the op has captured alive and unwritten.
        (unsafe { self.0.apply((item,)) }, narrow)
    }
}

/// Takes the position from an item after its position, as a `J`, or if not `POSITION`, the item, which is then a `J`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Half<J, const POSITION: bool>(pub PhantomData<J>);
describe!(group::Half<J; const POSITION: bool> as "<$0, { $1 != 0 }>");

impl<T, J: Index> RawOp<((usize, T),)> for Half<J, true> {
    type Out = J;
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, ((position, _),): ((usize, T),)) -> J {
        J::from_index(position)
    }
}

impl<T: Copy> RawOp<((usize, T),)> for Half<T, false> {
    type Out = T;
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, ((_, item),): ((usize, T),)) -> T {
        item
    }
}

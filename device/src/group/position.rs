//! The op by which groups are sorted with their positions.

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
        Fault::Index.unless(narrow.to_index() == position);
        // SAFETY: the job keeps the buffers that the op has captured alive and unwritten.
        (unsafe { self.0.apply((item,)) }, narrow)
    }
}

//! A checked conversion of a position or a count.

use super::Index;
use crate::failure::Fault;
use crate::op::{RawOp, Unchanged};
use core::marker::PhantomData;

/// Converts a `usize` to `J`. One that does not fit is a fault.
#[derive(Clone, Copy, Debug, Default)]
pub struct Narrow<J>(PhantomData<J>);
describe!(iter::Narrow<J> as "<$0>");

impl<J: Index> RawOp<(usize,)> for Narrow<J> {
    type Out = J;
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, (value,): (usize,)) -> J {
        Fault::Narrow.unless(value <= J::GREATEST);
        J::from_index(value)
    }
}

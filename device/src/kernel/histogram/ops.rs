//! The ops that make a histogram of a fold by index.

use super::{Binning, Counter, OUTSIDE, Sample};
use crate::failure::Fault;
use crate::op::{RawOp, Unchanged};
use core::marker::PhantomData;

/// The op that gives a sample's bin and a count of one. A sample that is in no bin counts nothing in the first.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct OneInBin<B>(pub B);
describe!(kernel::histogram::OneInBin<B> as "<$0>");

impl<T: Sample, B: Binning<T>> RawOp<(T,)> for OneInBin<B> {
    type Out = (u32, usize);
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, (sample,): (T,)) -> (u32, usize) {
        // SAFETY: the job keeps the edges alive.
        let [bin] = unsafe { self.0.bins([sample]) };
        if bin == OUTSIDE { (0, 0) } else { (bin, 1) }
    }
}

/// The op that makes a count a `C`. It is a fault if that is too narrow.
#[derive(Clone, Copy, Debug)]
pub struct Narrow<C>(pub PhantomData<C>);
describe!(kernel::histogram::Narrow<C> as "<$0>");

impl<C> Default for Narrow<C> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<C: Counter> RawOp<(usize,)> for Narrow<C> {
    type Out = C;
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, (count,): (usize,)) -> C {
        Fault::Bins.unless(count <= C::MOST);
        C::of(count)
    }
}

//! The outputs that jobs over ranks wrap their users' in.

use crate::failure::Fault;
use crate::iter::{Footprint, Raw, RawOutput};

/// Takes the result of a fold, and raises a fault if there is none.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Required<O>(pub O);
describe!(kernel::ranks::Required<O> as "<$0>");

impl<O: Raw> Raw for Required<O> {
    const FOOTPRINT: Footprint = O::FOOTPRINT.singly();
}

impl<O: RawOutput> RawOutput for Required<O> {
    type Item = Option<O::Item>;

    #[inline(always)]
    unsafe fn put(&self, index: usize, item: Self::Item) {
        match item {
            // SAFETY: the host has checked that the output has this slot.
            Some(item) => unsafe { self.0.put(index, item) },
            None => Fault::Empty.unless(false),
        }
    }
}

/// Takes so many counts of the only rank, which are also the totals, and before which there is nothing.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct CountsAlone<O>(pub O, pub usize);
describe!(kernel::ranks::CountsAlone<O> as "<$0>");

impl<O: Raw> Raw for CountsAlone<O> {
    const FOOTPRINT: Footprint = O::FOOTPRINT.singly();
}

impl<O: RawOutput<Item = usize>> RawOutput for CountsAlone<O> {
    type Item = usize;

    #[inline(always)]
    unsafe fn put(&self, index: usize, count: usize) {
        // SAFETY: the host has checked that the output has three slots for each count.
        unsafe {
            self.0.put(index, count);
            self.0.put(self.1 + index, 0);
            self.0.put(2 * self.1 + index, count);
        }
    }
}

//! Keeps writers away from a buffer that an op has captured, until the op's job is done with it.
//!
//! A borrow does that for every capture whose type has a lifetime. A `Buffer` itself has none, and a closure can pose as an
//! op by passing its request to an op that it makes on the spot, whose borrow of the buffer then ends too early.

use super::{Allocation, Mode};
use crate::error::{Error, Result};
use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

thread_local! {
    /// The loans that this thread holds.
    static HELD: Cell<usize> = const { Cell::new(0) };
}

/// A loan stays on the thread that took it.
#[derive(Debug)]
pub(crate) struct Loan(Arc<Allocation>, PhantomData<*const ()>);

impl Loan {
    /// The caller has borrowed the buffer, so any later writer sees the loan.
    pub(crate) fn new(allocation: &Arc<Allocation>) -> Self {
        allocation.loans.fetch_add(1, Relaxed);
        HELD.set(HELD.get() + 1);
        Self(allocation.clone(), PhantomData)
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        HELD.set(HELD.get() - 1);
        self.0.loans.fetch_sub(1, Release);
    }
}

impl Allocation {
    /// Holds a writer back until no loan is left. A thread that has loans itself could wait for ever, and is refused.
    #[inline]
    pub(crate) fn wait_for_loans(&self, mode: Mode) -> Result<()> {
        while mode != Mode::Read && self.loans.load(Acquire) > 0 {
            if HELD.get() > 0 {
                return Err(Error::StaleOp);
            }
            std::thread::sleep(Duration::from_micros(100));
        }
        Ok(())
    }
}

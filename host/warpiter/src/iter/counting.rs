//! Evenly spaced numbers.

use super::DeviceIterator;
use crate::error::Result;
use crate::layout::Extent;
use crate::plan::{Operand, Operands};
use crate::runtime::Binder;
use warpiter_device::iter::{Countable, Counting, Index};

/// Counts from a start: item `i` is `start + i * step`.
///
/// A counter gives as many items as a job asks for. An integer counter ends with its type's range, and asking
/// for more is an error.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let down = CountingIterator::with_step(10, -3).take(4);
/// assert_eq!(down.to_vec().run(&stream)?, [10, 7, 4, 1]);
/// # Ok::<(), warpiter::Error>(())
/// ```
#[doc(alias = "counting_iterator")]
#[derive(Clone, Copy, Debug)]
#[must_use = "iterators are lazy"]
pub struct CountingIterator<T>(Counting<T>);

impl<T: Countable> CountingIterator<T> {
    /// Counts up from `start` by one.
    pub fn new(start: T) -> Self {
        Self::with_step(start, T::ONE)
    }

    /// Counts from `start` by `step`.
    pub fn with_step(start: T, step: T) -> Self {
        Self(Counting { start, step })
    }
}

// SAFETY: the iterator reads no memory.
unsafe impl<T: Countable> DeviceIterator for CountingIterator<T> {
    type Item = T;
    type Raw = Counting<T>;

    fn extent(&self) -> Result<Extent<'_>> {
        Ok(Extent::open(T::limit(self.0.start, self.0.step)))
    }

    fn bind(&self, _: &mut Binder) -> Self::Raw {
        self.0
    }

    fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
        operands.list.push(Operand::Index);
    }
}

/// The positions of a job's items, which go on from one rank to the next.
#[derive(Debug)]
pub struct Positions<T> {
    first: usize,
    item: std::marker::PhantomData<T>,
}

impl<T> Default for Positions<T> {
    fn default() -> Self {
        Self { first: 0, item: std::marker::PhantomData }
    }
}

// SAFETY: the iterator reads no memory.
unsafe impl<T: Index> DeviceIterator for Positions<T> {
    type Item = T;
    type Raw = Counting<T>;

    fn extent(&self) -> Result<Extent<'_>> {
        Ok(Extent::open(
            T::limit(T::default(), T::ONE).map(|limit| limit.saturating_sub(self.first)),
        ))
    }

    fn bind(&self, _: &mut Binder) -> Self::Raw {
        Counting { start: T::from_index(self.first), step: T::ONE }
    }

    fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
        operands.list.push(Operand::Index);
    }

    fn start_at(&mut self, position: usize) {
        self.first = position;
    }
}

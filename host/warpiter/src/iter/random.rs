//! Random numbers.

use super::DeviceIterator;
use crate::error::Result;
use crate::layout::Extent;
use crate::plan::{Operand, Operands};
use crate::runtime::Binder;
use std::marker::PhantomData;
use warpiter_device::iter::{Draw, Random};

/// An endless sequence of random numbers, each of which depends only on the seed and its index.
///
/// The draws have the same bits on every device. Different seeds give independent sequences, and
/// [`skip`](DeviceIterator::skip) goes on with one at no cost. The generator, Philox4x32-10, is not for secrets.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let points = (RandomIterator::<f32>::uniform(1), RandomIterator::<f32>::uniform(2)).take(100_000);
/// let inside = points.filter(op!(|(x, y)| x * x + y * y < 1.0)).count().run(&stream)?;
/// assert!((78_000..79_000).contains(&inside));
/// # Ok::<(), warpiter::Error>(())
/// ```
#[doc(alias("rand", "randn", "curand"))]
#[derive(Clone, Copy, Debug)]
#[must_use = "iterators are lazy"]
pub struct RandomIterator<T, const NORMAL: bool = false>(Random<T, NORMAL>);

impl<T: Draw> RandomIterator<T> {
    /// Floats in `0.0..1.0`, or integers over the whole range of their type.
    pub fn uniform(seed: u64) -> Self {
        Self(Random(seed, PhantomData))
    }

    /// Normal floats with mean 0 and variance 1. An `f32` is at most 6.7 from zero, and an `f64` 9.5.
    pub fn normal(seed: u64) -> RandomIterator<T, true>
    where
        T: Draw<true>,
    {
        RandomIterator(Random(seed, PhantomData))
    }
}

// SAFETY: the iterator reads no memory, and its one operand is the index.
unsafe impl<T: Draw<NORMAL>, const NORMAL: bool> DeviceIterator for RandomIterator<T, NORMAL> {
    type Item = T;
    type Raw = Random<T, NORMAL>;

    fn extent(&self) -> Result<Extent<'_>> {
        Ok(Extent::open(None))
    }

    fn bind(&self, _: &mut Binder) -> Self::Raw {
        self.0
    }

    fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
        operands.list.push(Operand::Index);
    }
}

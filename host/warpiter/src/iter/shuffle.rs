//! The numbers below a length, in a seeded order.

use super::DeviceIterator;
use crate::error::Result;
use crate::layout::Extent;
use crate::plan::{Operand, Operands};
use crate::runtime::Binder;
use warpiter_device::iter::Shuffle;

/// Gives each of `0..len` once, in an order that the seed fixes. It reads no memory, and gives the
/// same order on every device. It is not for cryptography.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let x = stream.upload(&[10, 20, 30, 40])?;
/// let mut shuffled = x.iter().gather(ShuffleIterator::new(4, 7)).to_vec().run(&stream)?;
/// shuffled.sort();
/// assert_eq!(shuffled, [10, 20, 30, 40]);
/// # Ok::<(), warpiter::Error>(())
/// ```
#[doc(alias = "shuffle_iterator")]
#[derive(Clone, Copy, Debug)]
#[must_use = "iterators are lazy"]
pub struct ShuffleIterator(Shuffle);

impl ShuffleIterator {
    /// Shuffles `0..len`.
    pub fn new(len: usize, seed: u64) -> Self {
        Self(Shuffle::new(len, seed))
    }
}

// SAFETY: the iterator reads no memory.
unsafe impl DeviceIterator for ShuffleIterator {
    type Item = usize;
    type Raw = Shuffle;

    fn extent(&self) -> Result<Extent<'_>> {
        Ok(Extent::flat(self.0.len))
    }

    fn bind(&self, _: &mut Binder) -> Self::Raw {
        self.0
    }

    fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
        operands.list.push(Operand::Index);
    }
}

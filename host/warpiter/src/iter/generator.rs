//! Sequences that users write.

use super::DeviceIterator;
use crate::error::Result;
use crate::layout::Extent;
use crate::plan::{Operand, Operands};
use crate::runtime::Binder;
use warpiter_device::iter::{Generated, Generator};

/// Makes a [`Generator`] of your own into an iterator. `examples/own_iterator.rs` has one.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// #[device]
/// mod squares {
///     use warpiter::prelude::*;
///     #[derive(Clone, Copy, DeviceValue)]
///     pub struct Squares(pub u64);
///     impl Generator for Squares {
///         type Item = u64;
///         fn count(&self) -> Option<usize> { None }
///         fn item(&self, index: usize) -> u64 { self.0 * (index * index) as u64 }
///     }
/// }
/// assert_eq!(GeneratorIterator::new(squares::Squares(2)).take(3).to_vec().run(&stream)?, [0, 2, 8]);
/// # Ok::<(), warpiter::Error>(())
/// ```
#[doc(alias = "iterator_facade")]
#[derive(Clone, Copy, Debug)]
#[must_use = "iterators are lazy"]
pub struct GeneratorIterator<G> {
    generator: G,
    len: Option<usize>,
}

impl<G: Generator> GeneratorIterator<G> {
    /// Gives the items of `generator`.
    pub fn new(generator: G) -> Self {
        Self { len: generator.count(), generator }
    }
}

// SAFETY: a generator is safe code, and its length is asked once.
unsafe impl<G: Generator> DeviceIterator for GeneratorIterator<G> {
    type Item = G::Item;
    type Raw = Generated<G>;

    fn extent(&self) -> Result<Extent<'_>> {
        Ok(self.len.map_or(Extent::open(None), Extent::flat))
    }

    fn bind(&self, _: &mut Binder) -> Self::Raw {
        Generated(self.generator)
    }

    fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
        operands.list.push(Operand::Index);
    }
}

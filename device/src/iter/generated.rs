//! Sequences that users write.

use super::{Footprint, Indices, Raw, RawInput};
use crate::plumbing::value::DeviceValue;

/// A sequence whose items are computed from their index. Implement it in a `#[device] mod`, and
/// wrap it in a `GeneratorIterator`.
pub trait Generator: DeviceValue {
    /// What the sequence holds.
    type Item: DeviceValue;

    /// The number of items, or `None` if there is no end. It is called on the host.
    fn count(&self) -> Option<usize>;

    /// The item at `index`, which is below the count. It can be called more than once, in any order.
    fn item(&self, index: usize) -> Self::Item;
}

/// A generator's items.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Generated<G>(pub G);
describe!(iter::Generated<G> as "<$0>");

impl<G: Generator> Raw for Generated<G> {
    const FOOTPRINT: Footprint = Indices::FOOTPRINT;
}

impl<G: Generator> RawInput for Generated<G> {
    type Item = G::Item;
    type Fetched = usize;

    #[inline(always)]
    unsafe fn fetch(&self, index: usize) -> Self::Fetched {
        index
    }

    #[inline(always)]
    unsafe fn finish(&self, index: Self::Fetched) -> Self::Item {
        self.0.item(index)
    }
}

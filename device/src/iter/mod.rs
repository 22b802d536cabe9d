//! Iterators as kernels see them: small `Copy` structs with random access and no length.

mod bounded;
mod chained;
mod chunks;
mod columns;
mod constant;
mod contiguous;
mod coordinates;
mod counting;
mod deposits;
mod discard;
mod generated;

mod narrow;
mod neighbours;

mod permutation;
mod racing;
mod random;
mod ranges;
mod reindexed;
mod searched;
mod shuffle;
mod strided;
mod zip;

pub use bounded::{AsLongAs, Bounded, Ends, Length};
pub use chained::Chained;
pub use chunks::Chunks;
pub use columns::Columns;
pub use constant::Constant;
pub use contiguous::{Contiguous, ContiguousOut};
pub use coordinates::Coordinates;
pub use counting::{Countable, Counting, Indices};
pub use deposits::Deposits;
pub use discard::Discard;
pub use generated::{Generated, Generator};

pub use narrow::Narrow;
pub use neighbours::Neighbours;

pub use crate::plumbing::{map::*, operand::*, sequence::*};
pub use permutation::{Gather, Index, Scatter};
pub use racing::Racing;
pub use random::{Draw, Random};
pub use ranges::{PositionInRanges, StartAndLength};
pub use reindexed::{Reversed, Skipped, Stepped};
pub use searched::{Ranges, Searched};
pub(crate) use searched::{gallop, partition_points, search};
pub use shuffle::Shuffle;
pub use strided::{DenseOrStrided, Strided};
pub use zip::{Zip2, Zip3, Zip4, Zip5, Zip6, Zip7, Zip8};

/// An output that can be read too.
pub trait RawUpdate: RawOutput {
    /// Reads the items that are about to be overwritten.
    type Current: RawInput<Item = Self::Item>;

    /// Holds as many items, in a plain array for each of its own arrays and views.
    type Columns: Columns<Item = Self::Item>;

    /// An input over the same memory.
    fn current(&self) -> Self::Current;

    /// Makes that of the memory that `array` gives for each size of item in turn.
    fn columns(array: &mut dyn FnMut(usize) -> *mut u8) -> Self::Columns;
}

//! Sorts and top-k within groups, which give each item with its position in its group.

mod network;
mod rows;
mod spans;
mod top;

pub use rows::SortRows;
pub use spans::{FirstOfEach, Span, Spans};
pub use top::{GroupTopK, Longer, Reach, Shorter};

use crate::key::SortKey;
use crate::op::RawOp;

/// The ordinal of the key that the op `K` takes from a `T`.
type OrdinalOf<K, T> = <<K as RawOp<(T,)>>::Out as SortKey>::Ordinal;

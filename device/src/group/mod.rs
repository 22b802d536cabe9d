//! Groups of items, such as rows or segments, and the chains of maps, folds and scans that run over each group.
//!
//! A [`Chain`] computes an item from what its source has fetched and from a small state, which holds the group's totals.
//! The state takes one pass over the group for each fold or scan in the chain. A [`Team`] makes those passes: some
//! lanes of a warp, a block, several blocks, or the CPU's threads. Only fetched items are kept between the passes, in a
//! `Region` of shared memory, so each pass applies the chain's earlier maps again.

mod arrangement;
mod chain;
mod ending;
mod outputs;
mod partials;
mod position;
mod region;
mod share;
mod team;

pub use arrangement::Arrangement;
pub use chain::{Chain, Fetched, Items, Mapped, Numbered, Scanned, WithFold, Zipped};
pub use ending::{Ending, FoldInto, Sizes, StoreInto, Work};
pub use outputs::{ByLanes, FromSlot};
pub(crate) use partials::{InChunks, Partials};
pub use position::{Half, KeyAndPosition};
pub(crate) use region::{Region, read};

pub(crate) use share::{InBlock, Share};
pub use team::{Folding, Stage, Team, merge_options};

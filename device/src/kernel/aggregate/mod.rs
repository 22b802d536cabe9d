//! Folds the values of each key, when the keys come in any order.
//!
//! A [`Survey`] estimates how many keys there are. If a warp's table cannot hold them, the entries are sorted by *window*: so
//! many leading bits of their keys' hashes that it can hold those of one. [`FoldInTables`] then gives each warp a range of the
//! entries. A window that lies whole in a range, and fits in the table, gives *final* groups. Any other gives *leftovers*,
//! which go on to a sort by key and a keyed fold. So a bad estimate or a bad hash costs time, but no more than that sort.

mod collect;
mod ops;
mod pieces;
mod survey;
mod table;
mod tables;

pub use collect::{Append, Collect};
pub use ops::{HashOfKey, Merge, RoundValue, WidenValue};
pub use pieces::{Piece, Pieces, Progress};
pub use survey::{Choose, Limits, REGISTERS, Route, Survey};
pub use table::{MOST_ENTRY_BYTES, Size};
pub use tables::{Cuts, FoldInTables, LEAST_SHARE};

use crate::iter::{ContiguousOut, Zip2};
use crate::key::{Ordinal, SortKey};

/// An array of keys, and one of their values.
pub type Entries<K, V> = Zip2<ContiguousOut<K>, ContiguousOut<V>>;

/// A key's hash, whose leading bits are the best. It has no seed, so that groups come in the same order on every run.
#[inline(always)]
pub fn hash_of<K: SortKey>(key: K) -> u32 {
    let (ordinal, mut hash, mut shift) = (key.ordinal(false), 0x7f4a_7c15, 0);
    while shift < K::Ordinal::BITS {
        let product = u64::from(hash ^ ordinal.bits_from(shift)) * 0x9e37_79b1;
        hash = (product >> 32) as u32 ^ product as u32;
        shift += 32;
    }
    hash.wrapping_mul(0x85eb_ca6b)
}

//! The algorithms.
//!
//! Arrays are read and written in C order, and can overlap: the result is that of reading all before writing any. A job
//! takes `len` items if that is given, and else its inputs and outputs must be equally long.

mod along;
mod bundled;
mod carrier;
mod chain;
mod copy;
mod expand;
mod fold;
mod fold_on_cpu;
mod fused;
mod fusion;
mod histogram;
mod index;
mod keyed;
mod launch;
mod radix;
mod ranks;
mod segments;
mod select;
mod sort;
mod sorted;
mod tables;
mod templates;
mod totals;
mod transform;

pub use along::{merge_sort_along, reduce_along, scan_along, sort_along, top_k_along};
pub use chain::{Ending, Grouping, Link, chain};
pub use copy::copy;
pub(crate) use copy::duplicate;
pub use expand::{expand, expand_rows};
pub use fold::{exclusive_scan, inclusive_scan, reduce, reduce_in_pairs};
pub use histogram::histogram_even;
pub use index::HashIndex;
pub use keyed::{reduce_by_key, scan_by_key};
pub use radix::{Order, radix_sort};
pub use ranks::{Ranks, SortBy, exchange_halos, redistribute};
pub use segments::{Segments, segmented_reduce, segmented_sort};
pub use select::{select, three_way_partition, unique_by_key};
pub use sort::{merge_sort, top_k};
pub use sorted::{Bound, merge, search, set_operation};
pub use tables::{group_reduce, reduce_by_index};
pub use templates::Set;
pub use transform::{fill, transform};

use crate::{Result, Sequence, Stream};

/// An input, and the output that its items go to.
pub type Pair<'a> = [&'a Sequence; 2];

/// Keys and any values as one sequence, whose items have the key first.
fn keyed(keys: &Sequence, values: Option<&Sequence>) -> Sequence {
    Sequence::Zip(None, [keys].into_iter().chain(values).cloned().collect())
}

/// The same for an input and its output.
fn zipped(keys: Pair<'_>, values: Option<Pair<'_>>) -> [Sequence; 2] {
    [0, 1].map(|side| keyed(keys[side], values.map(|values| values[side])))
}

/// How many items a job takes of these sequences, which are on its stream's device.
fn common_len(stream: &Stream, sequences: &[&Sequence], asked: Option<usize>) -> Result<usize> {
    let mut checked = stream.get().map(drop);
    for sequence in sequences {
        sequence.for_each_array(&mut |array| {
            checked = checked.clone().and_then(|()| array.check_device(stream))
        });
    }
    checked?;
    let lens = || sequences.iter().filter_map(|sequence| sequence.len());
    let len = asked.or(lens().next()).ok_or(warpiter::Error::Unbounded)?;
    let error = match lens().find(|&own| own < len || own > len && asked.is_none()) {
        Some(own) if asked.is_some() => warpiter::Error::TooShort { asked: len, len: own },
        Some(own) => warpiter::Error::LengthMismatch { expected: own, found: len },
        None if isize::try_from(len).is_err() => {
            warpiter::Error::Overflow { what: "the number of items" }
        }
        None => return Ok(len),
    };
    Err(error.into())
}

/// The same for keys and any values.
fn common_len_of(
    stream: &Stream,
    keys: Pair<'_>,
    values: Option<Pair<'_>>,
    asked: Option<usize>,
) -> Result<usize> {
    common_len(
        stream,
        &keys.into_iter().chain(values.into_iter().flatten()).collect::<Vec<_>>(),
        asked,
    )
}

/// How many slots a job that writes at most `most` items can use of an output.
fn slots(stream: &Stream, output: &Sequence, most: usize) -> Result<usize> {
    common_len(stream, &[output], Some(output.len().map_or(most, |len| len.min(most))))
}

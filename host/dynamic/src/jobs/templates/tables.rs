//! The templates of folds by index, groups by key, expansions and joins.

use super::{Bytes, Visitor, Word};
use warpiter::bindings::{Hole, Span, raw_op};
use warpiter::prelude::*;
use warpiter::{HashIndex, Result};
use warpiter_device::dynamic::{InHalves, InSlots, Scalar};

/// The holes for the values, the op and the signed indices, a plain table of words, and whether any order will do.
pub(crate) type Binned<'a> = ([Hole<'a>; 3], &'a Span, bool);

/// A fold by indices of 4 or 8 bytes. If the op is a sum of numbers of the type `sum`, the typed `Sum` takes its place, since that can use atomics.
pub(crate) fn bins<'a>(
    visitor: impl Visitor<Binned<'a>>,
    [index_bytes, bytes]: [usize; 2],
    sum: Option<Scalar>,
) -> Result<()> {
    macro_rules! by {
        ($T:ty, |$hole:pat_param| $op:expr) => {
            if index_bytes == 4 { by!(i32, $T, |$hole| $op) } else { by!(i64, $T, |$hole| $op) }
        };
        ($J:ty, $T:ty, |$hole:pat_param| $op:expr) => {
            job!(visitor, |([values, $hole, indices], table, is_any_order)| {
                let pairs = indices.items::<$J, 2>().zip(values.items::<$T, 0>());
                let job = pairs.reduce_by_index(table.slice_mut::<$T>(), $op);
                if is_any_order { job.any_order() } else { job }
            })
        };
    }
    match sum {
        Some(Scalar::U32 | Scalar::I32) => by!(u32, |_| Sum),
        Some(Scalar::U64 | Scalar::I64) => by!(u64, |_| Sum),
        Some(Scalar::F32) => by!(f32, |_| Sum),
        Some(Scalar::F64) => by!(f64, |_| Sum),
        _ => with_word!(bytes: 4 8 16 32, T => by!(T, |op| op.op::<_, T, 1>())),
    }
}

/// The sizes that the key and the total of a group can have, from the least.
pub(crate) const GROUP_SIZES: [[usize; 2]; 4] = [[4, 4], [4, 8], [8, 8], [8, 16]];

/// The groups of unsigned keys. The flags say whether they are sorted, and whether any order will do for the op.
pub(crate) fn groups<'a>(
    visitor: impl Visitor<([Hole<'a>; 6], [bool; 2])>,
    sizes: [usize; 2],
) -> Result<()> {
    macro_rules! groups {
        ($K:ty, $T:ty) => {
            job!(visitor, |(
                [values, op, totals, keys, firsts, count],
                [is_sorted, is_any_order],
            )| {
                let pairs = keys.items::<$K, 3>().zip(values.items::<$T, 0>());
                let groups = pairs.group_reduce(op.op::<_, $T, 1>());
                let groups = if is_sorted { groups.sorted() } else { groups };
                let groups = if is_any_order { groups.any_order() } else { groups };
                groups.store(
                    (firsts.items::<$K, 4>(), totals.items::<$T, 2>()),
                    count.items::<usize, 5>(),
                )
            })
        };
    }
    match sizes {
        [4, 4] => groups!(u32, u32),
        [4, _] => groups!(u32, u64),
        [_, 8] => groups!(u64, u64),
        _ => groups!(u64, [u64; 2]),
    }
}

/// Expands words by an op that gives a signed count. The output takes the word and the item's number, in 4 bytes each if
/// `is_narrow`, and else in 8.
pub(crate) fn expansion<'a>(
    visitor: impl Visitor<[Hole<'a>; 4]>,
    bytes: usize,
    is_narrow: bool,
) -> Result<()> {
    if is_narrow {
        return job!(visitor, |[input, counter, output, count]| {
            let pairs = input.items::<u32, 0>().expand(counter.op::<_, i64, 1>());
            pairs
                .map(raw_op(InHalves))
                .store(output.items::<[u32; 2], 2>(), count.items::<usize, 3>())
        });
    }
    with_word!(bytes: 4 8, T => job!(visitor, |[input, counter, output, count]| {
        let pairs = input.items::<T, 0>().expand(counter.op::<_, i64, 1>());
        pairs.map(raw_op(InSlots::<2>)).store(output.items::<[u64; 2], 2>(), count.items::<usize, 3>())
    }))
}

/// What an index is asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Probe {
    /// The output takes each key's first row, or -1.
    Find,
    /// The output takes pairs of a key's place and a row.
    Join,
    /// The same, with the row -1 for a key that has none.
    LeftJoin,
}

macro_rules! probes {
    ($($name:ident $K:ty, |$keys:ident| $items:expr;)*) => {$(
        /// The holes are for the keys, the output and the count.
        pub(crate) fn $name<'a>(
            visitor: impl Visitor<([Hole<'a>; 3], &'a HashIndex<$K>)>,
            probe: Probe,
        ) -> Result<()> {
            match probe {
                Probe::Find => job!(visitor, |([$keys, output, _], index)| {
                    transform(index.find($items).map(raw_op(InSlots::<1>)), output.items::<[u64; 1], 1>())
                }),
                Probe::Join => job!(visitor, |([$keys, output, count], index)| {
                    let pairs = index.join($items).map(raw_op(InSlots::<2>));
                    pairs.store(output.items::<[u64; 2], 1>(), count.items::<usize, 2>())
                }),
                Probe::LeftJoin => job!(visitor, |([$keys, output, count], index)| {
                    let pairs = index.left_join($items).map(raw_op(InSlots::<2>));
                    pairs.store(output.items::<[u64; 2], 1>(), count.items::<usize, 2>())
                }),
            }
        }
    )*};
}
probes! {
    probe_narrow u64, |keys| keys.items::<u64, 0>();
    probe_wide u128, |keys| keys.items::<u128, 0>();
}

/// The job that builds the index of a plain array of keys.
pub(crate) type Build<'a, K> = warpiter::job::BuildIndex<warpiter::BufferIterator<'a, K>>;

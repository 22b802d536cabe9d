//! Folds by index, groups by key, expansions and joins.

use crate::jobs::{items, op_of, warpiter_op};
use crate::status::*;
use crate::{warpiter_array, warpiter_stream};
use warpiter_dynamic::{self as jobs, HashIndex, Sequence};

/// The rows that have each key of a column.
#[derive(Debug)]
pub struct warpiter_index(HashIndex);

fn pairs(first: &warpiter_array, second: &warpiter_array) -> Sequence {
    Sequence::Zip(None, vec![items(first), items(second)])
}

/// Sets `table[indices[i]]` to `table[indices[i]] op values[i]`, for each `i`. With `is_any_order`, a sum of floats into a large
/// table is quicker, and can differ from run to run.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_reduce_by_index(
    stream: Option<&warpiter_stream>,
    indices: Option<&warpiter_array>,
    values: Option<&warpiter_array>,
    table: Option<&warpiter_array>,
    op: warpiter_op,
    is_any_order: bool,
) -> warpiter_status {
    call(|| {
        let arrays = [given!(indices), given!(values), given!(table)].map(items);
        jobs::reduce_by_index(&given!(stream).0, arrays.each_ref(), &op_of(op)?, is_any_order, None)
    })
}

/// Writes each distinct key and the fold of its values, and their number to `count[0]`. They come in an order that repeats on one
/// device, or else by key.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_group_reduce(
    stream: Option<&warpiter_stream>,
    keys: Option<&warpiter_array>,
    values: Option<&warpiter_array>,
    distinct_keys: Option<&warpiter_array>,
    output: Option<&warpiter_array>,
    count: Option<&warpiter_array>,
    op: warpiter_op,
    is_sorted: bool,
) -> warpiter_status {
    call(|| {
        jobs::group_reduce(
            &given!(stream).0,
            [&items(given!(keys)), &items(given!(distinct_keys))],
            [&items(given!(values)), &items(given!(output))],
            (&items(given!(count)), &op_of(op)?),
            is_sorted,
            None,
        )
    })
}

/// For each row `i`, writes `i` and each position below `counts[i]`. `count[0]` gets the number of those pairs.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_expand(
    stream: Option<&warpiter_stream>,
    counts: Option<&warpiter_array>,
    rows: Option<&warpiter_array>,
    positions: Option<&warpiter_array>,
    count: Option<&warpiter_array>,
) -> warpiter_status {
    call(|| {
        let outputs = [&pairs(given!(rows), given!(positions)), &items(given!(count))];
        jobs::expand_rows(&given!(stream).0, &items(given!(counts)), outputs)
    })
}

/// Makes the index of fewer than 2^32 keys, on the stream's device. It has its own copy of them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_index_build(
    stream: Option<&warpiter_stream>,
    keys: Option<&warpiter_array>,
    index: *mut *mut warpiter_index,
) -> warpiter_status {
    // SAFETY: the header requires `index` to be writable, and `make` refuses null.
    unsafe {
        make(index, || {
            HashIndex::build(&given!(stream).0, &items(given!(keys)), None).map(warpiter_index)
        })
    }
}

/// Writes the first row that has each key, or -1.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_index_find(
    stream: Option<&warpiter_stream>,
    index: Option<&warpiter_index>,
    keys: Option<&warpiter_array>,
    rows: Option<&warpiter_array>,
) -> warpiter_status {
    call(|| {
        given!(index).0.find(&given!(stream).0, [&items(given!(keys)), &items(given!(rows))], None)
    })
}

/// Writes each pair of a place in `keys` and a row that has that key, by place and then by row, and their number to `count[0]`.
/// With `is_left_join`, a key that no row has makes a pair with -1. If `places` and `rows` are both null, it only counts.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_index_join(
    stream: Option<&warpiter_stream>,
    index: Option<&warpiter_index>,
    keys: Option<&warpiter_array>,
    places: Option<&warpiter_array>,
    rows: Option<&warpiter_array>,
    count: Option<&warpiter_array>,
    is_left_join: bool,
) -> warpiter_status {
    call(|| {
        let output = if places.or(rows).is_none() {
            Sequence::Discard
        } else {
            pairs(given!(places), given!(rows))
        };
        given!(index).0.join(
            &given!(stream).0,
            [&items(given!(keys)), &output, &items(given!(count))],
            is_left_join,
            None,
        )
    })
}

/// Frees it, once the jobs that use it have ended.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_index_free(index: Option<Box<warpiter_index>>) {
    free(index);
}

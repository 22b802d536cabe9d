//! The jobs on each segment, each run of equal keys, and each line along an axis.

use crate::jobs::{initial, items, op_of, optional_pair, warpiter_op};
use crate::status::*;
use crate::{warpiter_array, warpiter_stream};
use std::ffi::c_void;
use warpiter_dynamic::{self as jobs, Builtin, Grouping, Link, Op, Segments};

const EQUAL: Op = Op::Builtin(Builtin::EqualTo);

/// Sets `output[i]` to the fold of `init` and the items from `starts[i]` up to `ends[i]`. Unless `ends` begins at `starts[1]`, it waits.
/// If `init` is null, an empty segment has no minimum or maximum, and is an error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_segmented_reduce(
    stream: Option<&warpiter_stream>,
    input: Option<&warpiter_array>,
    starts: Option<&warpiter_array>,
    ends: Option<&warpiter_array>,
    output: Option<&warpiter_array>,
    op: warpiter_op,
    init: *const c_void,
) -> warpiter_status {
    call(|| {
        // SAFETY: the header requires `init` to be null or one item of the output's type.
        let init = unsafe { initial(init, given!(output)) }?;
        let (starts, ends) = (&items(given!(starts)), &items(given!(ends)));
        let segments = Segments { starts, ends, count: None };
        jobs::segmented_reduce(
            &given!(stream).0,
            [&items(given!(input)), &items(given!(output))],
            segments,
            &op_of(op)?,
            init.as_ref(),
        )
    })
}

/// Sorts each such segment. In this and later jobs, the values and their output can both be null.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_segmented_sort(
    stream: Option<&warpiter_stream>,
    keys: Option<&warpiter_array>,
    starts: Option<&warpiter_array>,
    ends: Option<&warpiter_array>,
    sorted_keys: Option<&warpiter_array>,
    values: Option<&warpiter_array>,
    moved_values: Option<&warpiter_array>,
    is_descending: bool,
) -> warpiter_status {
    call(|| {
        let values = optional_pair(values, moved_values)?;
        let values = values.as_ref().map(<[_; 2]>::each_ref);
        let (starts, ends) = (&items(given!(starts)), &items(given!(ends)));
        let segments = Segments { starts, ends, count: None };
        jobs::segmented_sort(
            &given!(stream).0,
            [&items(given!(keys)), &items(given!(sorted_keys))],
            values,
            segments,
            is_descending,
            None,
        )
    })
}

/// Writes the first key and the fold of the values of each run of equal keys, and their number to `count[0]`.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_reduce_by_key(
    stream: Option<&warpiter_stream>,
    keys: Option<&warpiter_array>,
    values: Option<&warpiter_array>,
    first_keys: Option<&warpiter_array>,
    output: Option<&warpiter_array>,
    count: Option<&warpiter_array>,
    op: warpiter_op,
) -> warpiter_status {
    call(|| {
        jobs::reduce_by_key(
            &given!(stream).0,
            [&items(given!(keys)), &items(given!(first_keys))],
            [&items(given!(values)), &items(given!(output))],
            &items(given!(count)),
            [&op_of(op)?, &EQUAL],
            None,
        )
    })
}

/// Scans the values afresh in each run of equal keys. It is inclusive if `init` is null, and else exclusive.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_scan_by_key(
    stream: Option<&warpiter_stream>,
    keys: Option<&warpiter_array>,
    values: Option<&warpiter_array>,
    output: Option<&warpiter_array>,
    op: warpiter_op,
    init: *const c_void,
) -> warpiter_status {
    call(|| {
        // SAFETY: the header requires `init` to be null or one item of the output's type.
        let init = unsafe { initial(init, given!(output)) }?;
        jobs::scan_by_key(
            &given!(stream).0,
            &items(given!(keys)),
            [&items(given!(values)), &items(given!(output))],
            [&op_of(op)?, &EQUAL],
            None,
            init.as_ref(),
        )
    })
}

/// Keeps the first key and value of each run of equal keys, and writes their number to `count[0]`.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_unique_by_key(
    stream: Option<&warpiter_stream>,
    keys: Option<&warpiter_array>,
    first_keys: Option<&warpiter_array>,
    values: Option<&warpiter_array>,
    moved_values: Option<&warpiter_array>,
    count: Option<&warpiter_array>,
) -> warpiter_status {
    call(|| {
        let values = optional_pair(values, moved_values)?;
        let values = values.as_ref().map(<[_; 2]>::each_ref);
        jobs::unique_by_key(
            &given!(stream).0,
            [&items(given!(keys)), &items(given!(first_keys))],
            values,
            &items(given!(count)),
            &EQUAL,
            None,
        )
    })
}

/// Folds `init`, which can be null, and each line along an axis into its own slot. A negative axis counts from the last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_reduce_along(
    stream: Option<&warpiter_stream>,
    input: Option<&warpiter_array>,
    output: Option<&warpiter_array>,
    axis: isize,
    op: warpiter_op,
    init: *const c_void,
) -> warpiter_status {
    call(|| {
        // SAFETY: the header requires `init` to be null or one item of the output's type.
        let init = unsafe { initial(init, given!(output)) }?;
        jobs::reduce_along(
            &given!(stream).0,
            [&items(given!(input)), &items(given!(output))],
            &op_of(op)?,
            axis,
            init.as_ref(),
        )
    })
}

/// Scans each line along an axis. It is inclusive if `init` is null, and else exclusive.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_scan_along(
    stream: Option<&warpiter_stream>,
    input: Option<&warpiter_array>,
    output: Option<&warpiter_array>,
    axis: isize,
    op: warpiter_op,
    init: *const c_void,
) -> warpiter_status {
    call(|| {
        // SAFETY: the header requires `init` to be null or one item of the output's type.
        let init = unsafe { initial(init, given!(output)) }?;
        jobs::scan_along(
            &given!(stream).0,
            [&items(given!(input)), &items(given!(output))],
            &op_of(op)?,
            axis,
            init.as_ref(),
            init.is_some(),
        )
    })
}

/// Sorts each line along an axis.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_sort_along(
    stream: Option<&warpiter_stream>,
    keys: Option<&warpiter_array>,
    sorted_keys: Option<&warpiter_array>,
    values: Option<&warpiter_array>,
    moved_values: Option<&warpiter_array>,
    axis: isize,
    is_descending: bool,
) -> warpiter_status {
    call(|| {
        let values = optional_pair(values, moved_values)?;
        let values = values.as_ref().map(<[_; 2]>::each_ref);
        jobs::sort_along(
            &given!(stream).0,
            [&items(given!(keys)), &items(given!(sorted_keys))],
            values,
            is_descending,
            axis,
        )
    })
}

/// Writes the greatest keys of each line along an axis in order, or else the least. The lines of `best_keys` say how many.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_top_k_along(
    stream: Option<&warpiter_stream>,
    keys: Option<&warpiter_array>,
    best_keys: Option<&warpiter_array>,
    values: Option<&warpiter_array>,
    moved_values: Option<&warpiter_array>,
    axis: isize,
    takes_least: bool,
) -> warpiter_status {
    call(|| {
        let values = optional_pair(values, moved_values)?;
        let (keys, values) = (
            [&items(given!(keys)), &items(given!(best_keys))],
            values.as_ref().map(<[_; 2]>::each_ref),
        );
        jobs::top_k_along(&given!(stream).0, keys, values, takes_least, (axis, None))
    })
}

/// Sets `output[i]` to `input[i] combine total`, where the total is the fold of that item's group. The groups are the segments from
/// each of `offsets` to the next, or if that is null, the lines along an axis. Slots that are in no segment stay as they are.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_with_fold(
    stream: Option<&warpiter_stream>,
    input: Option<&warpiter_array>,
    output: Option<&warpiter_array>,
    offsets: Option<&warpiter_array>,
    axis: isize,
    fold: warpiter_op,
    combine: warpiter_op,
) -> warpiter_status {
    call(|| {
        let grouping =
            offsets.map_or(Grouping::Lanes(axis), |offsets| Grouping::Segments(items(offsets)));
        let links = [
            Link::WithFold(Op::Builtin(Builtin::Identity), op_of(fold)?),
            Link::Map(op_of(combine)?.spread()),
        ];
        jobs::chain(
            &given!(stream).0,
            [&items(given!(input)), &items(given!(output))],
            &grouping,
            &links,
            None,
        )
    })
}

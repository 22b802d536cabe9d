//! The jobs that pick items, count them, or find their places.

use crate::array::constant;
use crate::jobs::{items, op_of, optional_pair, warpiter_op};
use crate::status::*;
use crate::{warpiter_array, warpiter_stream};
use std::ffi::c_void;
use warpiter_dynamic::{self as jobs, Bound, Op, Order, Result, Sequence, Set, Value};

/// Which items of two sorted arrays are kept.
pub type warpiter_set = u32;
/// Those that either has.
pub const WARPITER_UNION: warpiter_set = 0;
/// Those that both have.
pub const WARPITER_INTERSECTION: warpiter_set = 1;
/// Those that only the first has.
pub const WARPITER_DIFFERENCE: warpiter_set = 2;
/// Those that only one has.
pub const WARPITER_SYMMETRIC_DIFFERENCE: warpiter_set = 3;

/// The test `item op *value`. `value` is null, or one item of the input's type.
unsafe fn test_of(input: &warpiter_array, op: warpiter_op, value: *const c_void) -> Result<Op> {
    // SAFETY: the caller vouches for the item, and a null pointer is refused.
    let value = unsafe { constant("value", value, input.0.dtype()) }?;
    Ok(Op::With(op_of(op)?.into(), value))
}

/// Keeps the items for which `item op *value` is not 0, and writes their number to `count[0]`. `value` is on the host, and has the
/// input's type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_select(
    stream: Option<&warpiter_stream>,
    input: Option<&warpiter_array>,
    output: Option<&warpiter_array>,
    count: Option<&warpiter_array>,
    op: warpiter_op,
    value: *const c_void,
) -> warpiter_status {
    call(|| {
        // SAFETY: the header requires `value` to be one item of the input's type.
        let test = unsafe { test_of(given!(input), op, value) }?;
        jobs::select(
            &given!(stream).0,
            [&items(given!(input)), &items(given!(output))],
            &items(given!(count)),
            &test,
            None,
        )
    })
}

/// Sends each item to the output of the first such test that holds, or else to `rest`. `counts` gets the first two's numbers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_three_way_partition(
    stream: Option<&warpiter_stream>,
    input: Option<&warpiter_array>,
    first: Option<&warpiter_array>,
    second: Option<&warpiter_array>,
    rest: Option<&warpiter_array>,
    counts: Option<&warpiter_array>,
    first_op: warpiter_op,
    first_value: *const c_void,
    second_op: warpiter_op,
    second_value: *const c_void,
) -> warpiter_status {
    call(|| {
        // SAFETY: the header requires each value to be one item of the input's type.
        let tests = unsafe {
            [
                test_of(given!(input), first_op, first_value)?,
                test_of(given!(input), second_op, second_value)?,
            ]
        };
        jobs::three_way_partition(
            &given!(stream).0,
            &items(given!(input)),
            [&items(given!(first)), &items(given!(second)), &items(given!(rest))],
            &items(given!(counts)),
            tests.each_ref(),
            None,
        )
    })
}

/// Counts the samples in equal parts of the range from `lower` up to `upper`, one for each item of `bins`.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_histogram_even(
    stream: Option<&warpiter_stream>,
    samples: Option<&warpiter_array>,
    bins: Option<&warpiter_array>,
    lower: f64,
    upper: f64,
) -> warpiter_status {
    call(|| {
        jobs::histogram_even(
            &given!(stream).0,
            &items(given!(samples)),
            &items(given!(bins)),
            [lower, upper].map(|level| Value::Float(level).into()),
            [None; 2],
        )
    })
}

/// Writes the indices of the keys in sorted order.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_argsort(
    stream: Option<&warpiter_stream>,
    keys: Option<&warpiter_array>,
    indices: Option<&warpiter_array>,
    is_descending: bool,
) -> warpiter_status {
    call(|| {
        let order = Order { is_descending, ..Order::default() };
        jobs::radix_sort(
            &given!(stream).0,
            [&items(given!(keys)), &Sequence::Discard],
            Some([&Sequence::indices(), &items(given!(indices))]),
            order,
            None,
        )
    })
}

/// Fills `best_keys` with the greatest keys in order, or else with the least. Of equal keys the first win.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_top_k(
    stream: Option<&warpiter_stream>,
    keys: Option<&warpiter_array>,
    best_keys: Option<&warpiter_array>,
    values: Option<&warpiter_array>,
    moved_values: Option<&warpiter_array>,
    takes_least: bool,
) -> warpiter_status {
    call(|| {
        let values = optional_pair(values, moved_values)?;
        let values = values.as_ref().map(<[_; 2]>::each_ref);
        jobs::top_k(
            &given!(stream).0,
            [&items(given!(keys)), &items(given!(best_keys))],
            values,
            takes_least,
            [None; 2],
        )
    })
}

/// Writes the first index in `sorted` at which each value could go, or else the last.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_search(
    stream: Option<&warpiter_stream>,
    sorted: Option<&warpiter_array>,
    values: Option<&warpiter_array>,
    output: Option<&warpiter_array>,
    is_upper: bool,
) -> warpiter_status {
    call(|| {
        let bound = if is_upper { Bound::Upper } else { Bound::Lower };
        jobs::search(
            &given!(stream).0,
            &items(given!(sorted)),
            [&items(given!(values)), &items(given!(output))],
            None,
            bound,
            [None; 2],
        )
    })
}

/// Writes the items of two sorted arrays in order.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_merge(
    stream: Option<&warpiter_stream>,
    left: Option<&warpiter_array>,
    right: Option<&warpiter_array>,
    output: Option<&warpiter_array>,
) -> warpiter_status {
    call(|| {
        jobs::merge(
            &given!(stream).0,
            [&items(given!(left)), &items(given!(right)), &items(given!(output))],
            None,
            None,
        )
    })
}

/// Writes some items of two sorted arrays in order, and their number to `count[0]`.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_set_operation(
    stream: Option<&warpiter_stream>,
    left: Option<&warpiter_array>,
    right: Option<&warpiter_array>,
    output: Option<&warpiter_array>,
    count: Option<&warpiter_array>,
    set: warpiter_set,
) -> warpiter_status {
    call(|| {
        jobs::set_operation(
            &given!(stream).0,
            pick("set", &Set::ALL, set)?,
            [&items(given!(left)), &items(given!(right)), &items(given!(output))],
            &items(given!(count)),
            None,
        )
    })
}

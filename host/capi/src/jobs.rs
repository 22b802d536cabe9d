//! The algorithms.

use crate::array::constant;
use crate::status::*;
use crate::{warpiter_array, warpiter_stream};
use std::ffi::c_void;
use warpiter_dynamic::{self as jobs, Builtin, Op, Order, Result, Sequence, Stream};

/// A built-in operator.
pub type warpiter_op = u32;
/// `a + b`. Integers wrap.
pub const WARPITER_PLUS: warpiter_op = 0;
/// `a - b`
pub const WARPITER_MINUS: warpiter_op = 1;
/// `a * b`
pub const WARPITER_MULTIPLIES: warpiter_op = 2;
/// `a / b`. An integer divided by 0 is 0.
pub const WARPITER_DIVIDES: warpiter_op = 3;
/// `a % b`, or `fmod`.
pub const WARPITER_MODULUS: warpiter_op = 4;
/// The lesser. It skips NaN.
pub const WARPITER_MINIMUM: warpiter_op = 5;
/// The greater. It skips NaN.
pub const WARPITER_MAXIMUM: warpiter_op = 6;
/// `a & b`
pub const WARPITER_BIT_AND: warpiter_op = 7;
/// `a | b`
pub const WARPITER_BIT_OR: warpiter_op = 8;
/// `a ^ b`
pub const WARPITER_BIT_XOR: warpiter_op = 9;
/// `a && b`
pub const WARPITER_LOGICAL_AND: warpiter_op = 10;
/// `a || b`
pub const WARPITER_LOGICAL_OR: warpiter_op = 11;
/// `a == b`
pub const WARPITER_EQUAL_TO: warpiter_op = 12;
/// `a != b`
pub const WARPITER_NOT_EQUAL_TO: warpiter_op = 13;
/// `a < b`
pub const WARPITER_LESS: warpiter_op = 14;
/// `a <= b`
pub const WARPITER_LESS_EQUAL: warpiter_op = 15;
/// `a > b`
pub const WARPITER_GREATER: warpiter_op = 16;
/// `a >= b`
pub const WARPITER_GREATER_EQUAL: warpiter_op = 17;
/// `a`
pub const WARPITER_IDENTITY: warpiter_op = 18;
/// `-a`
pub const WARPITER_NEGATE: warpiter_op = 19;
/// `~a`
pub const WARPITER_BIT_NOT: warpiter_op = 20;
/// `!a`
pub const WARPITER_LOGICAL_NOT: warpiter_op = 21;

pub(crate) fn op_of(number: warpiter_op) -> Result<Op> {
    pick("operator", &Builtin::ALL, number).map(Op::Builtin)
}

pub(crate) fn items(array: &warpiter_array) -> Sequence {
    array.0.clone().into()
}

/// `init` is null, or one item of the output's type. The caller has not chosen that type, so it does not choose the fold's.
pub(crate) unsafe fn initial(
    init: *const c_void,
    output: &warpiter_array,
) -> Result<Option<Sequence>> {
    // SAFETY: `init` is not null there, and the caller vouches for its item.
    (!init.is_null())
        .then(|| unsafe { constant("init", init, output.0.dtype()) }.map(|init| init.value.into()))
        .transpose()
}

type Fold = fn(&Stream, &Sequence, &Sequence, &Op, Option<usize>, Option<&Sequence>) -> Result<()>;

unsafe fn fold(
    job: Fold,
    stream: Option<&warpiter_stream>,
    input: Option<&warpiter_array>,
    output: Option<&warpiter_array>,
    op: warpiter_op,
    init: *const c_void,
) -> warpiter_status {
    call(|| {
        let (stream, input, output) = (given!(stream), given!(input), given!(output));
        // SAFETY: the header requires `init` to be null or one item of the output's type.
        let init = unsafe { initial(init, output) }?;
        job(&stream.0, &items(input), &items(output), &op_of(op)?, None, init.as_ref())
    })
}

/// Copies between two arrays of one type and shape, with any strides. They can overlap. One is on the stream's device,
/// unless both are on the host. It has finished with the host's memory when it returns.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_copy(
    stream: Option<&warpiter_stream>,
    from: Option<&warpiter_array>,
    to: Option<&warpiter_array>,
) -> warpiter_status {
    call(|| jobs::copy(&given!(stream).0, &given!(from).0, &given!(to).0))
}

/// Sets every item to the one at `value`, which is on the host.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_fill(
    stream: Option<&warpiter_stream>,
    output: Option<&warpiter_array>,
    value: *const c_void,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and each is tested for null before it is
    // used.
    unsafe {
        call(|| {
            let output = &given!(output).0;
            jobs::fill(
                &given!(stream).0,
                output,
                &Sequence::Constant(constant("value", value, output.dtype())?),
            )
        })
    }
}

/// Sets `output[i]` to `op input[i]`, in C order. In this and the jobs below, all arrays are on the stream's device and can
/// overlap. Items are converted to the output's type, unless that would take a float to an integer or a number to a bool.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_unary_transform(
    stream: Option<&warpiter_stream>,
    input: Option<&warpiter_array>,
    output: Option<&warpiter_array>,
    op: warpiter_op,
) -> warpiter_status {
    call(|| {
        jobs::transform(
            &given!(stream).0,
            &Sequence::Map(vec![items(given!(input))], op_of(op)?),
            &items(given!(output)),
            None,
        )
    })
}

/// Sets `output[i]` to `left[i] op right[i]`.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_binary_transform(
    stream: Option<&warpiter_stream>,
    left: Option<&warpiter_array>,
    right: Option<&warpiter_array>,
    output: Option<&warpiter_array>,
    op: warpiter_op,
) -> warpiter_status {
    call(|| {
        let input = Sequence::Map(vec![items(given!(left)), items(given!(right))], op_of(op)?);
        jobs::transform(&given!(stream).0, &input, &items(given!(output)), None)
    })
}

/// Folds `init` and all of `input` into the first item of `output`. `init` is on the host and has the output's type, or is
/// null if there is none. `op` is associative. It works in the common type of the input and the output, as scans do.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_reduce(
    stream: Option<&warpiter_stream>,
    input: Option<&warpiter_array>,
    output: Option<&warpiter_array>,
    op: warpiter_op,
    init: *const c_void,
) -> warpiter_status {
    // SAFETY: the header requires `init` to be null or one item of the output's type, as `fold` does.
    unsafe { fold(jobs::reduce, stream, input, output, op, init) }
}

/// Sets `output[i]` to the fold of `init`, which can be null, and the items up to and with `input[i]`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_inclusive_scan(
    stream: Option<&warpiter_stream>,
    input: Option<&warpiter_array>,
    output: Option<&warpiter_array>,
    op: warpiter_op,
    init: *const c_void,
) -> warpiter_status {
    // SAFETY: the header requires `init` to be null or one item of the output's type, as `fold` does.
    unsafe { fold(jobs::inclusive_scan, stream, input, output, op, init) }
}

/// Sets `output[i]` to the fold of `init` and the items before `input[i]`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_exclusive_scan(
    stream: Option<&warpiter_stream>,
    input: Option<&warpiter_array>,
    output: Option<&warpiter_array>,
    op: warpiter_op,
    init: *const c_void,
) -> warpiter_status {
    let scan: Fold = |stream, input, output, op, len, init| {
        jobs::exclusive_scan(stream, input, output, op, len, given!(init))
    };
    // SAFETY: the header requires `init` to be null or one item of the output's type, as `fold` does.
    unsafe { fold(scan, stream, input, output, op, init) }
}

/// A stable radix sort. -0 equals +0, and every NaN is equal and greatest.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_sort(
    stream: Option<&warpiter_stream>,
    input: Option<&warpiter_array>,
    output: Option<&warpiter_array>,
    is_descending: bool,
) -> warpiter_status {
    call(|| {
        let keys = [items(given!(input)), items(given!(output))];
        let order = Order { is_descending, ..Order::default() };
        jobs::radix_sort(&given!(stream).0, keys.each_ref(), None, order, None)
    })
}

/// Sorts the keys, and moves a value with each key.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_sort_pairs(
    stream: Option<&warpiter_stream>,
    keys: Option<&warpiter_array>,
    sorted_keys: Option<&warpiter_array>,
    values: Option<&warpiter_array>,
    sorted_values: Option<&warpiter_array>,
    is_descending: bool,
) -> warpiter_status {
    call(|| {
        let (keys, values) = (
            [given!(keys), given!(sorted_keys)].map(items),
            [given!(values), given!(sorted_values)].map(items),
        );
        let order = Order { is_descending, ..Order::default() };
        jobs::radix_sort(&given!(stream).0, keys.each_ref(), Some(values.each_ref()), order, None)
    })
}

/// Values and their output, of which both or neither are null.
pub(crate) fn optional_pair(
    values: Option<&warpiter_array>,
    moved_values: Option<&warpiter_array>,
) -> Result<Option<[Sequence; 2]>> {
    Ok(if values.or(moved_values).is_some() {
        Some([given!(values), given!(moved_values)].map(items))
    } else {
        None
    })
}

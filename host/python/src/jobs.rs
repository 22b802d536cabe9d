//! The algorithms, under cuda.compute's names.

#![expect(clippy::too_many_arguments, reason = "they are keywords")]

use crate::arrays::LEGACY;
use crate::call::{Call, wait_for};
use crate::constant::constants;
use crate::convert::Size;
use crate::device::{Given, or_best};
use crate::error::{Raise, not_a};
use crate::keep::take_finished;
use crate::sequence::{self, sequence};
use ::warpiter_dynamic as dynamic;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use warpiter_dynamic::{Constant, Op, Order, Result, Sequence, Stream};

type Object<'a, 'py> = &'a Bound<'py, PyAny>;

fn count(num_items: Option<Size>) -> Option<usize> {
    num_items.map(|size| size.0)
}

fn transform(
    inputs: &[Object],
    d_out: Object,
    op: Object,
    num_items: Option<Size>,
    stream: Option<Object>,
) -> PyResult<()> {
    let call = &mut Call::new(d_out.py(), stream)?;
    let output = call.outputs(|call| sequence(call, d_out))?;
    let input = Sequence::Map(
        inputs.iter().map(|input| sequence(call, input)).collect::<PyResult<_>>()?,
        sequence::op(op, inputs.len())?,
    );
    call.run(|stream| dynamic::transform(stream, &input, &output, count(num_items)))
}

#[pyfunction]
#[pyo3(signature = (d_in, d_out, op, num_items = None, stream = None))]
pub(crate) fn unary_transform(
    d_in: Object,
    d_out: Object,
    op: Object,
    num_items: Option<Size>,
    stream: Option<Object>,
) -> PyResult<()> {
    transform(&[d_in], d_out, op, num_items, stream)
}

#[pyfunction]
#[pyo3(signature = (d_in1, d_in2, d_out, op, num_items = None, stream = None))]
pub(crate) fn binary_transform(
    d_in1: Object,
    d_in2: Object,
    d_out: Object,
    op: Object,
    num_items: Option<Size>,
    stream: Option<Object>,
) -> PyResult<()> {
    transform(&[d_in1, d_in2], d_out, op, num_items, stream)
}

type Fold =
    fn(&Stream, &Sequence, &Sequence, &Op, Option<usize>, Option<&[Constant]>) -> Result<()>;

fn fold(
    job: Fold,
    [d_in, d_out, op]: [Object; 3],
    num_items: Option<Size>,
    init: Option<Object>,
    stream: Option<Object>,
) -> PyResult<()> {
    let call = &mut Call::new(d_out.py(), stream)?;
    let (output, input) = (call.outputs(|call| sequence(call, d_out))?, sequence(call, d_in)?);
    let (op, init) = (sequence::op(op, 2)?, init.map(constants).transpose()?);
    call.run(|stream| job(stream, &input, &output, &op, count(num_items), init.as_deref()))
}

#[pyfunction]
#[pyo3(signature = (d_in, d_out, op, num_items = None, h_init = None, stream = None))]
pub(crate) fn reduce_into<'py>(
    d_in: Object<'_, 'py>,
    d_out: Object<'_, 'py>,
    op: Object<'_, 'py>,
    num_items: Option<Size>,
    h_init: Option<Object>,
    stream: Option<Object>,
) -> PyResult<()> {
    fold(dynamic::reduce, [d_in, d_out, op], num_items, h_init, stream)
}

#[pyfunction]
#[pyo3(signature = (d_in, d_out, op, init_value = None, num_items = None, stream = None))]
pub(crate) fn inclusive_scan<'py>(
    d_in: Object<'_, 'py>,
    d_out: Object<'_, 'py>,
    op: Object<'_, 'py>,
    init_value: Option<Object>,
    num_items: Option<Size>,
    stream: Option<Object>,
) -> PyResult<()> {
    fold(dynamic::inclusive_scan, [d_in, d_out, op], num_items, init_value, stream)
}

#[pyfunction]
#[pyo3(signature = (d_in, d_out, op, init_value, num_items = None, stream = None))]
pub(crate) fn exclusive_scan<'py>(
    d_in: Object<'_, 'py>,
    d_out: Object<'_, 'py>,
    op: Object<'_, 'py>,
    init_value: Object,
    num_items: Option<Size>,
    stream: Option<Object>,
) -> PyResult<()> {
    let scan: Fold = |stream, input, output, op, len, init| {
        dynamic::exclusive_scan(stream, input, output, op, len, init.unwrap_or_default())
    };
    fold(scan, [d_in, d_out, op], num_items, Some(init_value), stream)
}

type Pair = [Sequence; 2];

/// The keys' input and output, and the values' if there are any.
fn pairs<'py>(
    call: &mut Call<'py>,
    keys: (Object<'_, 'py>, Object<'_, 'py>),
    values: (Option<Object<'_, 'py>>, Option<Object<'_, 'py>>),
) -> PyResult<(Pair, Option<Pair>)> {
    let mut pair = |input: Object<'_, 'py>, output: Object<'_, 'py>| {
        let output = call.outputs(|call| sequence(call, output))?;
        sequence(call, input).map(|input| [input, output])
    };
    let keys = pair(keys.0, keys.1)?;
    match values {
        (Some(input), Some(output)) => Ok((keys, Some(pair(input, output)?))),
        (None, None) => Ok((keys, None)),
        _ => Err(PyTypeError::new_err("d_in_values and d_out_values must be given together")),
    }
}

#[pyfunction]
#[pyo3(signature = (d_in_keys, d_out_keys, *, d_in_values = None, d_out_values = None, order = None, num_items = None, begin_bit = None, end_bit = None, stream = None))]
pub(crate) fn radix_sort(
    d_in_keys: Object,
    d_out_keys: Object,
    d_in_values: Option<Object>,
    d_out_values: Option<Object>,
    order: Option<Object>,
    num_items: Option<Size>,
    begin_bit: Option<Size>,
    end_bit: Option<Size>,
    stream: Option<Object>,
) -> PyResult<()> {
    static ORDERS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let is_descending = match order {
        Some(order)
            if !order.is_instance(ORDERS.import(order.py(), "warpiter", "SortOrder")?)? =>
        {
            return Err(not_a("a SortOrder", order));
        }
        order => order.map_or(Ok(false), |order| order.is_truthy())?,
    };
    let bit = |bit: Option<Size>| bit.map(|bit| u32::try_from(bit.0).unwrap_or(u32::MAX));
    let (order, call) = (
        Order { is_descending, bits: (bit(begin_bit), bit(end_bit)) },
        &mut Call::new(d_in_keys.py(), stream)?,
    );
    let (keys, values) = pairs(call, (d_in_keys, d_out_keys), (d_in_values, d_out_values))?;
    let (keys, values) = (keys.each_ref(), values.as_ref().map(Pair::each_ref));
    call.run(|stream| dynamic::radix_sort(stream, keys, values, order, count(num_items)))
}

#[pyfunction]
#[pyo3(signature = (d_in_keys, d_out_keys, op, *, d_in_values = None, d_out_values = None, num_items = None, stream = None))]
pub(crate) fn merge_sort(
    d_in_keys: Object,
    d_out_keys: Object,
    op: Object,
    d_in_values: Option<Object>,
    d_out_values: Option<Object>,
    num_items: Option<Size>,
    stream: Option<Object>,
) -> PyResult<()> {
    let (less, call) = (sequence::op(op, 2)?, &mut Call::new(d_in_keys.py(), stream)?);
    let (keys, values) = pairs(call, (d_in_keys, d_out_keys), (d_in_values, d_out_values))?;
    let (keys, values) = (keys.each_ref(), values.as_ref().map(Pair::each_ref));
    call.run(|stream| dynamic::merge_sort(stream, keys, values, &less, count(num_items)))
}

#[pyfunction]
#[pyo3(signature = (stream = None))]
pub(crate) fn synchronize(py: Python<'_>, stream: Option<Object>) -> PyResult<()> {
    let given = stream.map(Given::of).transpose()?;
    let device = given.as_ref().map_or_else(|| or_best(py, None), |given| given.device(py))?;
    let waited = py.detach(|| match &given {
        Some(Given::Ours(stream)) => stream.synchronize(),
        Some(Given::Foreign(handle, _)) => wait_for(&device, *handle),
        None => wait_for(&device, LEGACY),
    });
    drop(py.detach(take_finished));
    waited.raise()
}

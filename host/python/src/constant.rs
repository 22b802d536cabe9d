//! Constants, from Python's numbers and from arrays of one item.

use crate::arrays;
use crate::convert::own_number;
use crate::error::not_a;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use warpiter_dynamic::{Array, Constant, DType, Sequence};

type Object<'a, 'py> = &'a Bound<'py, PyAny>;

/// The deepest that tuples can be nested.
const MOST_DEPTH: usize = 32;

/// The bytes of an array's one item, if the host can read them now.
fn bytes_of(array: &Array) -> Option<&[u8]> {
    let is_ready =
        array.len() == 1 && array.device() == warpiter::Device::cpu() && array.home().is_none();
    // SAFETY: the array has an item, and keeps it alive.
    is_ready.then(|| unsafe { std::slice::from_raw_parts(array.origin(), array.dtype().bytes()) })
}

/// The array's one item without end, if the host can read that now, and otherwise the array.
pub(crate) fn read_if_ready(array: Array) -> Sequence {
    bytes_of(&array)
        .map(|bytes| Sequence::of_bytes(bytes, array.dtype()))
        .unwrap_or_else(|| array.into())
}

/// A number of Python's, NumPy's or ctypes', or an array of one on the host.
pub(crate) fn constant(object: Object) -> PyResult<Constant> {
    if let Some(value) = own_number(object)? {
        return Ok(value.into());
    }
    let array = arrays::try_import(object, None)?
        .map(|imported| imported.array)
        .filter(|array| !matches!(array.dtype(), DType::Other(_)));
    let constant =
        array.and_then(|array| Some(Constant::from_bytes(bytes_of(&array)?, array.dtype())));
    constant.ok_or_else(|| not_a("a number, or an array of one on the host", object))
}

/// A number, or a tuple of such values. `other` says what any other object is.
pub(crate) fn nested<'py>(
    object: Object<'_, 'py>,
    depth: usize,
    other: &mut dyn FnMut(Object<'_, 'py>) -> PyResult<Sequence>,
) -> PyResult<Sequence> {
    match (own_number(object)?, object.cast::<PyTuple>()) {
        (Some(value), _) => Ok(value.into()),
        _ if depth == MOST_DEPTH => {
            Err(PyValueError::new_err("a value's tuples are nested too deeply"))
        }
        (_, Ok(items)) => Ok(Sequence::Zip(
            None,
            items.iter().map(|item| nested(&item, depth + 1, other)).collect::<PyResult<_>>()?,
        )),
        _ => other(object),
    }
}

/// One item without end: a number, a struct, an array of one on the host, or a tuple of those.
pub(crate) fn item(object: Object) -> PyResult<Sequence> {
    nested(object, 0, &mut |object| match arrays::try_import(object, None)?
        .map(|imported| read_if_ready(imported.array))
    {
        Some(Sequence::Array(..)) | None => {
            Err(not_a("a number, or an array of one on the host", object))
        }
        Some(item) => Ok(item),
    })
}

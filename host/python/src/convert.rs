//! Numbers and shapes, from Python's objects.

use pyo3::exceptions::{PyOverflowError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyInt, PyList, PyTuple};
use warpiter_dynamic::Value;

type Object<'a, 'py> = &'a Bound<'py, PyAny>;

/// One of Python's own numbers. NumPy's `float64` and `complex128` derive from those, and are not.
pub(crate) fn own_number(object: Object) -> PyResult<Option<Value>> {
    Ok(Some(if let Ok(value) = object.cast_exact::<PyFloat>() {
        Value::Float(value.value())
    } else if let Ok(value) = object.cast::<PyBool>() {
        Value::Bool(value.is_true())
    } else if object.is_instance_of::<PyInt>() {
        Value::Int(object.extract::<i64>().map(i128::from).or_else(|_| object.extract())?)
    } else if let Ok(value) = object.cast_exact::<PyComplex>() {
        Value::Complex(value.real(), value.imag())
    } else {
        return Ok(None);
    }))
}

/// A count, an extent or an index. One that is negative or too large is a `ValueError`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Size(pub(crate) usize);

impl<'py> FromPyObject<'_, 'py> for Size {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        object.extract().map(Self).map_err(|error| {
            match error.is_instance_of::<PyOverflowError>(object.py()) {
                true => PyValueError::new_err(format!("{} is negative or too large", *object)),
                false => error,
            }
        })
    }
}

/// A tuple or a list of sizes, or one size.
#[derive(Debug)]
pub(crate) struct Shape(pub(crate) Vec<usize>);

impl<'py> FromPyObject<'_, 'py> for Shape {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if !object.is_instance_of::<PyTuple>() && !object.is_instance_of::<PyList>() {
            return Ok(Self(vec![object.extract::<Size>()?.0]));
        }
        object
            .try_iter()?
            .map(|extent| Ok(extent?.extract::<Size>()?.0))
            .collect::<PyResult<_>>()
            .map(Self)
    }
}

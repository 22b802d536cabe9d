//! Numbers, shapes and types, from Python's objects.

use crate::arrays;
use crate::error::not_a;
use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyInt, PyList, PyTuple};
use warpiter_dynamic::{Constant, DType, Value};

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

/// A number of Python's, NumPy's or ctypes', or an array of one on the host.
pub(crate) fn constant(object: Object) -> PyResult<Constant> {
    if let Some(value) = own_number(object)? {
        return Ok(value.into());
    }
    match arrays::try_import(object, None)?.map(|imported| imported.array) {
        Some(array)
            if array.len() == 1
                && array.device() == warpiter::Device::cpu()
                && array.home().is_none() =>
        {
            // SAFETY: it has an item, which it keeps alive.
            Ok(Constant::from_bytes(
                unsafe { std::slice::from_raw_parts(array.origin(), array.dtype().bytes()) },
                array.dtype(),
            ))
        }
        _ => Err(not_a("a number, or an array of one on the host", object)),
    }
}

/// The numbers in a number, or in tuples of them.
pub(crate) fn constants(object: Object) -> PyResult<Vec<Constant>> {
    let (mut all, mut left) = (Vec::new(), vec![object.clone()]);
    while let Some(next) = left.pop() {
        match next.cast::<PyTuple>() {
            Ok(items) => left.extend(items.iter().rev()),
            Err(_) => all.push(constant(&next)?),
        }
    }
    Ok(all)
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

/// A name such as "float32", or a type of Python's, NumPy's or PyTorch's.
pub(crate) fn dtype(object: Object) -> PyResult<DType> {
    let text = object.getattr_opt("__name__")?.as_ref().unwrap_or(object).str()?.to_string();
    let name = match text.trim_start_matches("torch.") {
        "int" => "int64",
        "float" => "float64",
        "complex" => "complex128",
        name => name.trim_end_matches('_'),
    };
    DType::ALL.iter().copied().find(|dtype| dtype.name() == name).ok_or_else(|| unknown_type(&text))
}

pub(crate) fn unknown_type(name: &dyn std::fmt::Display) -> PyErr {
    PyTypeError::new_err(format!("items of type {name} are not supported"))
}

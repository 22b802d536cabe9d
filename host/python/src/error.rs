//! Errors as exceptions.

use pyo3::exceptions::{
    PyIndexError, PyMemoryError, PyOverflowError, PyRuntimeError, PyTypeError, PyValueError,
};
use pyo3::prelude::*;
use warpiter_dynamic::Kind;

pyo3::create_exception!(
    warpiter,
    Error,
    PyRuntimeError,
    "A device, a flow or a task cannot do what was asked."
);
pyo3::create_exception!(
    warpiter,
    CompileError,
    Error,
    "A kernel cannot be compiled, found or loaded."
);

/// The exception that a task has failed with, with a note that names the task.
fn raised_in_task(error: &warpiter_dynamic::Error) -> Option<PyErr> {
    let warpiter_dynamic::Error::Core(warpiter::Error::Task { number, name, source }) = error
    else {
        return None;
    };
    let warpiter::Error::Other(source) = &**source else { return None };
    let raised = source.downcast_ref::<PyErr>()?;
    Python::attach(|py| {
        let (value, note) = (raised.value(py), format!("raised in task {number} ({name})"));
        if !value.getattr("__notes__").and_then(|notes| notes.contains(&note)).unwrap_or(false) {
            let _ = value.call_method1("add_note", (note,));
        }
        Some(raised.clone_ref(py))
    })
}

/// Raises the library's errors.
pub(crate) trait Raise<T> {
    fn raise(self) -> PyResult<T>;
}

impl<T, E: Into<warpiter_dynamic::Error>> Raise<T> for Result<T, E> {
    fn raise(self) -> PyResult<T> {
        self.map_err(Into::into).map_err(|error| {
            if let warpiter_dynamic::Error::Core(warpiter::Error::BadIndex { .. }) = error {
                return PyIndexError::new_err(error.to_string());
            }
            let new = match error.kind() {
                Kind::Type => PyTypeError::new_err,
                Kind::Value => PyValueError::new_err,
                Kind::Overflow => PyOverflowError::new_err,
                Kind::OutOfMemory => PyMemoryError::new_err,
                Kind::Compile => CompileError::new_err,
                _ => Error::new_err,
            };
            raised_in_task(&error).unwrap_or_else(|| new(error.to_string()))
        })
    }
}

/// The `TypeError` that says what `object` is not.
pub(crate) fn not_a(what: &str, object: &Bound<'_, PyAny>) -> PyErr {
    let name = object.get_type().name().map_or_else(|_| "object".into(), |name| name.to_string());
    PyTypeError::new_err(format!("expected {what}, not {name}"))
}

pub(crate) fn unknown_type(name: &dyn std::fmt::Display) -> PyErr {
    PyTypeError::new_err(format!("items of type {name} are not supported"))
}

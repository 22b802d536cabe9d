//! The CUDA array interface, and NumPy's own for the types that its buffers lack.

use super::Imported;
use crate::convert::Shape;
use crate::drops::Release;
use crate::dtypes;
use crate::error::{Raise, unknown_type};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyTuple};
use std::sync::Arc;
use warpiter::Device;
use warpiter::bindings::Streams;
use warpiter_dynamic::{Array, Strides};

/// The stream that an object's interface names, whatever its type of item.
pub(super) fn stream_of(object: &Bound<'_, PyAny>) -> PyResult<Option<usize>> {
    let interface = object.getattr_opt(intern!(object.py(), "__cuda_array_interface__"))?;
    interface.map_or(Ok(None), |interface| interface.call_method1("get", ("stream",))?.extract())
}

pub(super) fn import<'py>(
    object: &Bound<'py, PyAny>,
    is_cuda: bool,
) -> PyResult<Option<Imported<'py>>> {
    let py = object.py();
    let name = if is_cuda {
        intern!(py, "__cuda_array_interface__")
    } else {
        intern!(py, "__array_interface__")
    };
    let Some(interface) = object.getattr_opt(name)? else {
        return Ok(None);
    };
    let interface = interface.cast::<PyDict>()?;
    macro_rules! entry {
        ($name:literal) => {
            interface.get_item(intern!(py, $name))?.filter(|value| !value.is_none())
        };
        ($name:literal, $type:ty) => {
            entry!($name)
                .ok_or_else(|| PyValueError::new_err(concat!("an array interface has no ", $name)))?
                .extract::<$type>()?
        };
    }
    if entry!("mask").is_some() {
        return Err(PyTypeError::new_err("masked arrays are not supported"));
    }
    let (Shape(shape), text, (address, is_read_only)) =
        (entry!("shape", Shape), entry!("typestr", String), entry!("data", (usize, bool)));
    let dtype = dtypes::described(&text, entry!("descr"), || {
        Some(object.getattr("dtype").ok()?.to_string())
    })?;
    let strides: Option<Vec<isize>> =
        entry!("strides").map(|strides| strides.extract()).transpose()?;
    let producer = entry!("stream").map(|stream| stream.extract()).transpose()?;
    // An array with no items need not have an address.
    let device = match address {
        _ if !is_cuda => Ok(Device::cpu()),
        0 => Device::cuda(
            object
                .call_method0("__dlpack_device__")
                .map_or(Ok((0, 0)), |device| device.extract::<(i32, usize)>())?
                .1,
        ),
        _ => Streams::device_of(address),
    };
    // The interface of one of NumPy's scalars has an array of its own.
    let mut kept = Some((object.clone().unbind(), (!is_cuda).then(|| interface.clone().unbind())));
    let (place, strides) = (
        (&device.raise()?, std::ptr::with_exposed_provenance_mut(address)),
        strides.as_deref().map_or(Strides::Dense, Strides::Bytes),
    );
    // SAFETY: the interface promises that for as long as the object lives.
    let array = unsafe {
        let owner = Arc::new(Release(move || drop(kept.take())));
        Array::foreign(place, dtype, (&shape, strides), !is_read_only, Some(owner))
    };
    Ok(Some(Imported::new(array.raise()?, producer)))
}

/// The interface of an array on a GPU, whose items are ready behind `stream`.
pub(crate) fn export<'py>(
    py: Python<'py>,
    array: &Array,
    stream: usize,
) -> PyResult<Bound<'py, PyDict>> {
    let text = dtypes::text_of(array.dtype()).ok_or_else(|| unknown_type(&array.dtype()))?;
    let interface = [("version", 3), ("stream", stream)].into_py_dict(py)?;
    interface.set_item("shape", PyTuple::new(py, array.shape())?)?;
    interface.set_item(
        "strides",
        (!array.is_flat()).then(|| PyTuple::new(py, array.byte_strides())).transpose()?,
    )?;
    interface.set_item("typestr", text)?;
    if !array.dtype().fields().is_empty() {
        interface.set_item("descr", dtypes::description_of(py, array.dtype())?)?;
    }
    interface.set_item(
        "data",
        (
            if array.is_empty() { 0 } else { array.origin().expose_provenance() },
            !array.is_writable(),
        ),
    )?;
    Ok(interface)
}

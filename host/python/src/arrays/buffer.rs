//! The buffer protocol.

use crate::drops::Release;
use crate::error::{Raise, unknown_type};
use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;
use std::ffi::{CStr, c_int, c_long};
use std::ptr::null_mut;
use std::sync::Arc;
use warpiter::Device;
use warpiter_dynamic::{Array, DType, Owner, Strides};

/// On Windows a `long` has 4 bytes. Elsewhere it is what NumPy's `int64` is.
const HAS_WIDE_LONG: bool = size_of::<c_long>() == 8;

const FORMATS: [(&CStr, char, usize); 14] = [
    (c"?", 'b', 1),
    (c"B", 'u', 1),
    (c"H", 'u', 2),
    (c"I", 'u', 4),
    (if HAS_WIDE_LONG { c"L" } else { c"Q" }, 'u', 8),
    (c"b", 'i', 1),
    (c"h", 'i', 2),
    (c"i", 'i', 4),
    (if HAS_WIDE_LONG { c"l" } else { c"q" }, 'i', 8),
    (c"e", 'f', 2),
    (c"f", 'f', 4),
    (c"d", 'f', 8),
    (c"Zf", 'c', 8),
    (c"Zd", 'c', 16),
];

/// An object's buffer, if it has one. The fields are valid for as long as the owner lives.
pub(crate) fn get(object: &Bound<'_, PyAny>) -> PyResult<Option<(ffi::Py_buffer, Owner)>> {
    // SAFETY: the GIL is held. The exporter can point into the buffer, so that stays in its box until it is released.
    unsafe {
        if ffi::PyObject_CheckBuffer(object.as_ptr()) == 0 {
            return Ok(None);
        }
        let mut buffer = Box::new(ffi::Py_buffer::new());
        if ffi::PyObject_GetBuffer(object.as_ptr(), &raw mut *buffer, ffi::PyBUF_RECORDS_RO) != 0 {
            return Err(PyErr::fetch(object.py()));
        }
        let buffer = Box::into_raw(buffer);
        Ok(Some((
            buffer.read(),
            Arc::new(Release(move || ffi::PyBuffer_Release(&raw mut *Box::from_raw(buffer)))),
        )))
    }
}

fn dtype_of(format: &str, bytes: usize) -> Option<DType> {
    let code = format.trim_start_matches(if bytes == 1 {
        &['@', '=', '<', '>', '!'][..]
    } else {
        &['@', '=', '<']
    });
    let letter = match code {
        "l" | "q" | "n" => 'i',
        "L" | "Q" | "N" | "c" => 'u',
        _ => FORMATS.iter().find(|format| format.0.to_bytes() == code.as_bytes())?.1,
    };
    DType::of(letter, bytes)
}

pub(super) fn import(object: &Bound<'_, PyAny>) -> PyResult<Option<Array>> {
    let Some((buffer, owner)) = get(object)? else { return Ok(None) };
    // SAFETY: the fields are as the protocol has them, and the owner keeps the memory.
    unsafe {
        let format = if buffer.format.is_null() { c"B" } else { CStr::from_ptr(buffer.format) }
            .to_string_lossy();
        let dtype = dtype_of(&format, buffer.itemsize as usize)
            .ok_or_else(|| unknown_type(&format!("{format:?}")))?;
        let axes = |first: *mut isize| {
            (!first.is_null()).then(|| std::slice::from_raw_parts(first, buffer.ndim as usize))
        };
        let shape: Vec<_> =
            axes(buffer.shape).unwrap_or_default().iter().map(|&extent| extent as usize).collect();
        let strides = axes(buffer.strides).map_or(Strides::Dense, Strides::Bytes);
        let place = (&Device::cpu(), buffer.buf.cast());
        Array::foreign(place, dtype, (&shape, strides), buffer.readonly == 0, Some(owner))
            .map(Some)
            .raise()
    }
}

/// Fills `buffer` for an array on the host, which `exporter` keeps.
///
/// # Safety
/// `buffer` is writable, and is later given to [`release`].
pub(crate) unsafe fn export(
    exporter: Bound<'_, PyAny>,
    array: &Array,
    buffer: *mut ffi::Py_buffer,
    flags: c_int,
) -> PyResult<()> {
    let (dtype, rank, asks) = (array.dtype(), array.shape().len(), |what| flags & what == what);
    let format = FORMATS.iter().find(|format| DType::of(format.1, format.2) == Some(dtype));
    let is_fortran = array.permuted(&(0..rank).rev().collect::<Vec<_>>()).raise()?.is_flat();
    let is_in_order = if asks(ffi::PyBUF_ANY_CONTIGUOUS) {
        array.is_flat() || is_fortran
    } else if asks(ffi::PyBUF_F_CONTIGUOUS) {
        is_fortran
    } else {
        array.is_flat() || asks(ffi::PyBUF_STRIDES) && !asks(ffi::PyBUF_C_CONTIGUOUS)
    };
    let format = match format {
        None => Err("has a type that buffers do not"),
        _ if asks(ffi::PyBUF_WRITABLE) && !array.is_writable() => Err("is read-only"),
        _ if !is_in_order => Err("is not contiguous"),
        Some(format) => Ok(format.0),
    };
    let format = format.map_err(|fault| PyBufferError::new_err(format!("this view {fault}")))?;
    let mut axes = Box::new(
        array
            .shape()
            .iter()
            .map(|&extent| extent as isize)
            .chain(array.byte_strides())
            .collect::<Vec<_>>(),
    );
    let (shape, if_asked) =
        (
            axes.as_mut_ptr(),
            |what, first: *mut isize| if asks(what) && rank > 0 { first } else { null_mut() },
        );
    let filled = ffi::Py_buffer {
        buf: array.origin().cast(),
        obj: exporter.into_ptr(),
        len: (array.len() * dtype.bytes()) as isize,
        itemsize: dtype.bytes() as isize,
        readonly: (!array.is_writable()).into(),
        ndim: if asks(ffi::PyBUF_ND) { rank as c_int } else { 1 },
        format: if asks(ffi::PyBUF_FORMAT) { format.as_ptr().cast_mut() } else { null_mut() },
        shape: if_asked(ffi::PyBUF_ND, shape),
        strides: if_asked(ffi::PyBUF_STRIDES, shape.wrapping_add(rank)),
        suboffsets: null_mut(),
        internal: Box::into_raw(axes).cast(),
    };
    // SAFETY: the caller guarantees that `buffer` is writable.
    unsafe { buffer.write(filled) };
    Ok(())
}

/// # Safety
/// [`export`] has filled `buffer`.
pub(crate) unsafe fn release(buffer: *mut ffi::Py_buffer) {
    // SAFETY: `export` made `internal` from a box of this type, and Python releases a buffer once.
    drop(unsafe { Box::from_raw((*buffer).internal.cast::<Vec<isize>>()) });
}

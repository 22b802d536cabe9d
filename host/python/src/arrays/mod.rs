//! Other libraries' arrays, in and out, without a copy.

pub(crate) mod buffer;
pub(crate) mod dlpack;
pub(crate) mod interface;

use crate::error::not_a;
use crate::view::StridedView;
use pyo3::intern;
use pyo3::prelude::*;
use warpiter_dynamic::Array;

/// `CU_STREAM_LEGACY`
pub(crate) const LEGACY: usize = 1;

/// A `CUstream` of another library's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Foreign {
    pub(crate) handle: usize,
    /// Whether it is known to outlive the call.
    pub(crate) is_lasting: bool,
}

impl Foreign {
    pub(crate) fn new(handle: usize, is_lasting: bool) -> Self {
        Self { handle: handle.max(LEGACY), is_lasting: is_lasting || handle <= LEGACY }
    }
}

pub(crate) struct Imported {
    pub(crate) array: Array,
    /// The stream behind which its items are ready.
    pub(crate) producer: Option<Foreign>,
}

/// The array that an object is, if it is one. `consumer` is the stream that will use it, if that is known yet.
pub(crate) fn try_import(
    object: &Bound<'_, PyAny>,
    consumer: Option<Foreign>,
) -> PyResult<Option<Imported>> {
    if let Ok(view) = object.cast::<StridedView>() {
        return view.get().imported(object.py(), consumer).map(Some);
    }
    if let Some(imported) = dlpack::exchange(object)? {
        return Ok(Some(imported));
    }
    if object.hasattr(intern!(object.py(), "_mask"))? {
        let message = "a masked array cannot be used, as its mask would be ignored: pass `.filled(..)` or `.compressed()`";
        return Err(pyo3::exceptions::PyTypeError::new_err(message));
    }
    let has_dlpack = || object.hasattr(intern!(object.py(), "__dlpack__"));
    // Only version 3 names a stream, and none has every type that DLPack has.
    let described = match interface::import(object) {
        Ok(Some(imported)) if imported.producer.is_some() => return Ok(Some(imported)),
        Ok(None) => buffer::import(object)
            .map(|array| array.map(|array| Imported { array, producer: None })),
        other => other,
    };
    match described {
        Ok(Some(imported)) if !imported.array.device().is_cuda() => Ok(Some(imported)),
        _ if has_dlpack()? => dlpack::import(object, consumer)
            .map(Some)
            .map_err(|error| described.err().unwrap_or(error)),
        described => described,
    }
}

pub(crate) fn import(object: &Bound<'_, PyAny>, consumer: Option<Foreign>) -> PyResult<Imported> {
    try_import(object, consumer)?.ok_or_else(|| {
        not_a("an array with DLPack, the CUDA array interface or the buffer protocol", object)
    })
}

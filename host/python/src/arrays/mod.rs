//! Other libraries' arrays, in and out, without a copy.

pub(crate) mod buffer;
pub(crate) mod dlpack;
pub(crate) mod interface;
mod library;
pub(crate) mod torch;
mod view;

pub(crate) use library::Library;
pub(crate) use view::StridedView;

use crate::error::not_a;
use library::Class;
use pyo3::intern;
use pyo3::prelude::*;
use warpiter_dynamic::Array;

type Object<'a, 'py> = &'a Bound<'py, PyAny>;

/// `CU_STREAM_LEGACY`. A null handle is taken for this.
pub(crate) const LEGACY: usize = 1;

/// The object of another library's that an array is.
pub(crate) struct Source<'py> {
    pub(crate) object: Bound<'py, PyAny>,
    pub(crate) library: Library,
    /// How many references to the object the array's owner has.
    pub(crate) owned_references: isize,
}

pub(crate) struct Imported<'py> {
    pub(crate) array: Array,
    /// The `CUstream` behind which its items are ready. It may be destroyed once the call returns.
    pub(crate) producer: Option<usize>,
    pub(crate) source: Option<Source<'py>>,
}

impl<'py> Imported<'py> {
    fn new(array: Array, producer: Option<usize>) -> Self {
        Self { array, producer: producer.map(|handle| handle.max(LEGACY)), source: None }
    }

    pub(crate) fn tensor(&self) -> Option<&Bound<'py, PyAny>> {
        self.source
            .as_ref()
            .filter(|source| source.library == Library::Torch)
            .map(|source| &source.object)
    }
}

/// The current stream of the object's library, if it can be had without importing the array.
fn current_stream(object: Object, library: Library) -> PyResult<Option<usize>> {
    if library != Library::CuPy {
        return Ok(interface::stream_of(object).ok().flatten());
    }
    let gpu = object.getattr("data")?.getattr("device_id")?;
    let stream = object.py().import("cupy.cuda")?.call_method1("get_current_stream", (gpu,))?;
    stream.getattr("ptr")?.extract().map(Some)
}

fn by_any_protocol<'py>(
    object: Object<'_, 'py>,
    class: Class,
    consumer: Option<usize>,
) -> PyResult<Option<Imported<'py>>> {
    if let Some(table) = class.table {
        return table.import(object).map(Some);
    } else if class.library == Library::Torch {
        return torch::import(object).map(Some);
    } else if class.library == Library::Other && object.hasattr(intern!(object.py(), "_mask"))? {
        let message = "a masked array cannot be used, as its mask would be ignored: pass `.filled(..)` or `.compressed()`";
        return Err(pyo3::exceptions::PyTypeError::new_err(message));
    }
    let has_dlpack = || object.hasattr(intern!(object.py(), "__dlpack__"));
    // Only version 3 names a stream, and none has every type that DLPack has.
    let described = match interface::import(object, true) {
        Ok(Some(imported)) if imported.producer.is_some() => return Ok(Some(imported)),
        Ok(None) => match buffer::import(object) {
            Ok(Some(array)) => Ok(Some(Imported::new(array, None))),
            // Any other library would copy its array to the host to describe it so.
            refused if has_dlpack()? && refused.is_ok() => Ok(None),
            refused => {
                interface::import(object, false)?.map_or(refused.map(|_| None), |own| Ok(Some(own)))
            }
        },
        other => other,
    };
    match described {
        Ok(Some(imported)) if !imported.array.device().is_cuda() => Ok(Some(imported)),
        _ if has_dlpack()? => {
            let is_read_only = matches!(&described, Ok(Some(own)) if !own.array.is_writable());
            let stream = current_stream(object, class.library)?.or(consumer);
            let mut imported =
                dlpack::import(object, stream).map_err(|error| described.err().unwrap_or(error))?;
            if is_read_only {
                imported.array = imported.array.read_only();
            }
            Ok(Some(imported))
        }
        described => described,
    }
}

/// The array of a known library whose `__dlpack__` a wrapper has taken for its own.
fn wrapped<'py>(object: Object<'_, 'py>) -> Option<(Bound<'py, PyAny>, Library)> {
    let py = object.py();
    let method = object.getattr_opt(intern!(py, "__dlpack__")).ok()??;
    let inner = method.getattr_opt(intern!(py, "__self__")).ok()??;
    let library = Class::of(&inner).ok()?.library;
    (library != Library::Other).then_some((inner, library))
}

/// The array that an object is, if it is one. `consumer` is the stream that will use it, if that is known yet.
pub(crate) fn try_import<'py>(
    object: Object<'_, 'py>,
    consumer: Option<usize>,
) -> PyResult<Option<Imported<'py>>> {
    if let Ok(view) = object.cast::<StridedView>() {
        return view.get().imported(object.py(), consumer).map(Some);
    }
    let class = Class::of(object)?;
    let inner = (class.library == Library::Other).then(|| wrapped(object)).flatten();
    let (source, library) = inner.unwrap_or_else(|| (object.clone(), class.library));
    let before = references(&source);
    let Some(mut imported) = by_any_protocol(object, class, consumer)? else { return Ok(None) };
    match library {
        Library::Torch => torch::check_resolved(&source, &imported.array)?,
        // JAX's arrays are immutable, and its DLPack capsules do not say so.
        Library::Jax => imported.array = imported.array.read_only(),
        Library::CuPy | Library::Other => {}
    }
    let owned_references = references(&source) - before;
    Ok(Some(Imported {
        source: Some(Source { object: source, library, owned_references }),
        ..imported
    }))
}

pub(crate) fn import<'py>(
    object: Object<'_, 'py>,
    consumer: Option<usize>,
) -> PyResult<Imported<'py>> {
    try_import(object, consumer)?.ok_or_else(|| {
        not_a("an array with DLPack, the CUDA array interface or the buffer protocol", object)
    })
}

pub(crate) fn references(object: &Bound<'_, PyAny>) -> isize {
    // SAFETY: the object is alive, and the GIL is held.
    unsafe { pyo3::ffi::Py_REFCNT(object.as_ptr()) }
}

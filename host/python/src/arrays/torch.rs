//! What PyTorch's tensors need beyond DLPack: lazy signs, autograd, and the caching allocator.

use super::{Imported, LEGACY, dlpack};
use pyo3::exceptions::{PyBufferError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use std::sync::Mutex;
use warpiter::bindings::Streams;
use warpiter_dynamic::{Array, lock};

type Object<'a, 'py> = &'a Bound<'py, PyAny>;

/// One of PyTorch's functions, which is looked up once.
macro_rules! function {
    ($py:expr, $module:literal, $name:literal) => {{
        static FUNCTION: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        FUNCTION.import($py, $module, $name)?
    }};
}

/// The current stream of a GPU, and its handle.
fn current_stream(py: Python<'_>, gpu: usize) -> PyResult<(Bound<'_, PyAny>, usize)> {
    let stream = function!(py, "torch.cuda", "current_stream").call1((gpu,))?;
    let handle: usize = stream.getattr(intern!(py, "cuda_stream"))?.extract()?;
    Ok((stream, handle.max(LEGACY)))
}

/// For PyTorch before 2.10, which has no exchange table. Its `__dlpack__` would not name the current stream.
pub(super) fn import<'py>(tensor: Object<'_, 'py>) -> PyResult<Imported<'py>> {
    let py = tensor.py();
    let array =
        dlpack::take_capsule(&function!(py, "torch.utils.dlpack", "to_dlpack").call1((tensor,))?)?;
    let stream =
        Streams::ordinal(&array.device()).map(|gpu| current_stream(py, gpu)).transpose()?;
    Ok(Imported::new(array, stream.map(|(_, handle)| handle)))
}

/// PyTorch can negate or conjugate lazily, which no protocol can say.
pub(super) fn check_resolved(tensor: Object, array: &Array) -> PyResult<()> {
    let (py, is_complex) = (tensor.py(), array.dtype().letter() == Some('c'));
    if tensor.call_method0(intern!(py, "is_neg"))?.is_truthy()?
        || is_complex && tensor.call_method0(intern!(py, "is_conj"))?.is_truthy()?
    {
        return Err(PyBufferError::new_err(
            "this tensor is lazily negated or conjugated: call resolve_neg() or resolve_conj()",
        ));
    }
    Ok(())
}

/// Whether autograd would have to record a write to the tensor, which it cannot do for ours.
fn is_tracked(tensor: Object) -> PyResult<bool> {
    Ok(tensor.getattr(intern!(tensor.py(), "requires_grad"))?.is_truthy()?
        && function!(tensor.py(), "torch", "is_grad_enabled").call0()?.is_truthy()?)
}

pub(crate) fn check_output(tensor: Object) -> PyResult<()> {
    if is_tracked(tensor)? {
        return Err(PyValueError::new_err(
            "a tensor that requires grad cannot be an output, except under torch.no_grad()",
        ));
    }
    Ok(())
}

/// Bumps the tensor's version, so that autograd refuses a gradient that needs the old values.
pub(crate) fn note_written(tensor: Object) -> PyResult<()> {
    let py = tensor.py();
    if !tensor.call_method0(intern!(py, "is_inference"))?.is_truthy()? {
        function!(py, "torch.autograd.graph", "increment_version").call1((tensor,))?;
    }
    Ok(())
}

/// The stream with this handle, if it is current and is one of those that PyTorch's own allocator can be told of. PyTorch
/// never destroys these, but it would use an external stream when the tensor is freed.
fn own_stream(py: Python<'_>, gpu: usize, handle: usize) -> PyResult<Option<Bound<'_, PyAny>>> {
    static KNOWN: Mutex<Vec<([usize; 2], Py<PyAny>)>> = Mutex::new(Vec::new());
    static IS_NATIVE: PyOnceLock<bool> = PyOnceLock::new();
    if let Some((_, stream)) = lock(&KNOWN).iter().find(|(own, _)| *own == [gpu, handle]) {
        return Ok(Some(stream.bind(py).clone()));
    }
    let is_native = || function!(py, "torch.cuda", "get_allocator_backend").call0()?.eq("native");
    let (stream, current) = current_stream(py, gpu)?;
    // An external stream's number is its handle.
    let is_external = handle != LEGACY && stream.getattr(intern!(py, "stream_id"))?.eq(handle)?;
    if current != handle || is_external || !*IS_NATIVE.get_or_try_init(py, is_native)? {
        return Ok(None);
    }
    lock(&KNOWN).push(([gpu, handle], stream.clone().unbind()));
    Ok(Some(stream))
}

/// Has PyTorch's allocator keep the tensor's memory for the work that is now on a stream, and says whether it could. On the
/// stream that the tensor was made on, the memory is then free for the next tensor as soon as this one is deleted.
pub(crate) fn hand_over(tensor: Object, gpu: usize, handle: usize) -> PyResult<bool> {
    let py = tensor.py();
    let Some(stream) = own_stream(py, gpu, handle)? else { return Ok(false) };
    // Another library's memory cannot be resized.
    let storage = tensor.call_method0(intern!(py, "untyped_storage"))?;
    if !storage.call_method0(intern!(py, "resizable"))?.is_truthy()? {
        return Ok(false);
    }
    tensor.call_method1(intern!(py, "record_stream"), (stream,)).map(|_| true)
}

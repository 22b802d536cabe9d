//! Devices and streams, ours and those of other libraries.

use crate::arrays::LEGACY;
use crate::convert::Size;
use crate::drops::Detached;
use crate::error::{Raise, not_a};
use ::warpiter_dynamic as dynamic;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyInt;
use warpiter::bindings::Streams;
use warpiter::place;
use warpiter_dynamic::Result;

/// A GPU, or the CPU.
#[pyclass(module = "warpiter", frozen, eq, hash, str = "{0}")]
#[derive(Clone, Debug, PartialEq, Hash)]
pub(crate) struct Device(pub(crate) warpiter::Device);

#[pymethods]
impl Device {
    /// GPU 0, or the CPU if there is none. WARPITER_DEVICE overrides the choice.
    #[staticmethod]
    pub(crate) fn best(py: Python<'_>) -> PyResult<Self> {
        py.detach(warpiter::Device::best).map(Self).raise()
    }

    /// The CPU, whose memory is the host's.
    #[staticmethod]
    fn cpu() -> Self {
        Self(warpiter::Device::cpu())
    }

    /// The GPU with this number.
    #[staticmethod]
    #[pyo3(signature = (ordinal = Size(0)), text_signature = "(ordinal=0)")]
    fn cuda(py: Python<'_>, ordinal: Size) -> PyResult<Self> {
        py.detach(|| warpiter::Device::cuda(ordinal.0)).map(Self).raise()
    }

    /// Whether it is a GPU.
    #[getter]
    fn is_cuda(&self) -> bool {
        self.0.is_cuda()
    }

    /// A new stream.
    fn stream(&self, py: Python<'_>) -> PyResult<Stream> {
        py.detach(|| dynamic::Stream::new(&self.0)).map(Stream::from).raise()
    }

    /// Equal shares of a GPU's multiprocessors. On the CPU they take turns.
    fn split(&self, py: Python<'_>, count: Size) -> PyResult<Vec<Place>> {
        Ok(py.detach(|| self.0.split(count.0)).raise()?.into_iter().map(Place::from).collect())
    }

    /// Gives back the memory that is kept for reuse.
    fn trim(&self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.0.trim()).raise()
    }

    fn __repr__(&self) -> String {
        format!("<warpiter.Device {}>", self.0)
    }
}

/// The one that was given, or else the best.
pub(crate) fn or_best(py: Python<'_>, device: Option<&Device>) -> PyResult<warpiter::Device> {
    device.cloned().map_or_else(|| Device::best(py), Ok).map(|device| device.0)
}

/// A queue of jobs on one device.
#[pyclass(module = "warpiter", frozen)]
#[derive(Debug)]
pub(crate) struct Stream(pub(crate) Detached<dynamic::Stream>);

impl From<dynamic::Stream> for Stream {
    fn from(stream: dynamic::Stream) -> Self {
        Self(stream.into())
    }
}

/// The stream's `CUstream`. In a recorded task, asking for that starts a capture.
pub(crate) fn handle_of(stream: &dynamic::Stream) -> Result<Option<usize>> {
    Ok(stream.get()?.cuda_handle().map(|handle| handle.expose_provenance().max(LEGACY)))
}

#[pymethods]
impl Stream {
    /// The device that it runs on.
    #[getter]
    fn device(&self) -> Device {
        Device(self.0.device().clone())
    }

    /// Its `CUstream`, as for `torch.cuda.ExternalStream`. One on the CPU has none.
    #[getter]
    fn handle(&self, py: Python<'_>) -> PyResult<Option<usize>> {
        py.detach(|| handle_of(&self.0)).raise()
    }

    /// Waits for its jobs.
    fn synchronize(&self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.0.synchronize()).raise()
    }

    fn __cuda_stream__(&self, py: Python<'_>) -> PyResult<(u32, usize)> {
        Ok((
            0,
            self.handle(py)?.ok_or_else(|| {
                crate::error::Error::new_err("a stream on the CPU has no CUDA handle")
            })?,
        ))
    }
}

/// What `stream=` was.
pub(crate) enum Given {
    Ours(dynamic::Stream),
    /// A `CUstream`, with the object that was given for it.
    Foreign(usize, Option<Py<PyAny>>),
}

impl Given {
    pub(crate) fn of(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        let py = object.py();
        if let Ok(stream) = object.cast::<Stream>() {
            return Ok(Self::Ours(dynamic::Stream::clone(&stream.get().0)));
        } else if object.is_instance_of::<PyInt>() {
            return Ok(Self::Foreign(object.extract::<Size>()?.0.max(LEGACY), None));
        }
        let handle = if let Some(handle) = object.getattr_opt(intern!(py, "cuda_stream"))? {
            handle.extract()?
        } else if let Some(protocol) = object.getattr_opt(intern!(py, "__cuda_stream__"))? {
            protocol.call0()?.extract::<(u32, usize)>()?.1
        } else if let (Some(handle), true) =
            (object.getattr_opt("ptr")?, object.hasattr("synchronize")?)
        {
            handle.extract()?
        } else {
            return Err(not_a("a stream", object));
        };
        Ok(Self::Foreign(LEGACY.max(handle), Some(object.clone().unbind())))
    }

    /// The stream's device if it names one, and otherwise the best device.
    pub(crate) fn device(&self, py: Python<'_>) -> PyResult<warpiter::Device> {
        let ordinal = |object: &Py<PyAny>| {
            ["device_index", "device_id"]
                .into_iter()
                .find_map(|name| object.getattr(py, name).ok()?.extract(py).ok())
        };
        match self {
            Self::Ours(stream) => Ok(stream.device().clone()),
            Self::Foreign(_, object) => object.as_ref().and_then(ordinal).map_or_else(
                || or_best(py, None),
                |ordinal| warpiter::Device::cuda(ordinal).raise(),
            ),
        }
    }

    /// One of ours that is exactly this stream, for a flow or a place. The caller keeps a bare handle alive.
    pub(crate) fn exactly(self, py: Python<'_>) -> PyResult<dynamic::Stream> {
        let device = self.device(py)?;
        match self {
            Self::Ours(stream) => Ok(stream),
            Self::Foreign(handle, object) => {
                dynamic::Stream::check_shareable(std::ptr::with_exposed_provenance_mut(handle))
                    .raise()?;
                py.detach(|| borrow(&device, handle, object)).raise()
            }
        }
    }
}

/// Our stream for a handle. It is dropped before the call returns, unless the caller has vouched for the handle for longer.
pub(crate) fn borrow(
    device: &warpiter::Device,
    handle: usize,
    object: Option<Py<PyAny>>,
) -> Result<dynamic::Stream> {
    let handle = std::ptr::with_exposed_provenance_mut(handle);
    // SAFETY: the handle's owner has just given it, and only `exactly` lets the result outlive the call.
    Ok(unsafe { Streams::borrow(device, handle, Box::new(object))? }.into())
}

/// Where a task runs: a device, a share of one, or a stream.
#[pyclass(module = "warpiter", frozen)]
#[derive(Debug)]
pub(crate) struct Place(pub(crate) Detached<place::Place>);

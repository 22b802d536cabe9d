//! `StridedView`.

use crate::arrays::{self, Imported, LEGACY, StridedView, buffer, dlpack, interface};
use crate::call::{Call, order};
use crate::constant::item;
use crate::convert::Shape;
use crate::device::{Device, borrow, handle_of};
use crate::dtypes;
use crate::error::Raise;
use ::warpiter_dynamic as dynamic;
use pyo3::exceptions::{PyAttributeError, PyBufferError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use std::ffi::c_int;
use warpiter::bindings::Streams;
use warpiter_dynamic::{Array, DType, Result};

type Object<'a, 'py> = &'a Bound<'py, PyAny>;

/// Copies between two arrays of one type and shape, wherever they are and however they lie.
///
/// It has finished with the host's memory when it returns.
#[pyfunction]
#[pyo3(signature = (source, target, stream = None))]
pub(crate) fn copy(source: Object, target: Object, stream: Option<Object>) -> PyResult<()> {
    let mut call = Call::new(source.py(), stream)?;
    let (to, from) = (call.outputs(|call| call.array(target))?, call.array(source)?);
    call.run(|stream| dynamic::copy(stream, &from, &to))
}

impl StridedView {
    fn derived(&self, py: Python<'_>, array: Result<Array>) -> PyResult<Self> {
        Ok(Self {
            source: self.source.as_ref().map(|source| source.clone_ref(py)),
            ..array.raise()?.into()
        })
    }

    fn allocate(
        py: Python<'_>,
        (shape, dtype): (Shape, DType),
        device: Option<&Device>,
        stream: Option<Object>,
        is_zeroed: bool,
    ) -> PyResult<Self> {
        let mut call = Call::new(py, stream)?;
        call.insist_on_device(device.map(|device| device.0.clone()))?;
        call.run(|stream| Array::new(stream, &shape.0, dtype, is_zeroed)).map(Self::from)
    }

    /// Checks that another library can use it, and gives the stream behind which its items are ready if it is on a GPU. That
    /// is the consumer's, unless a task has lent it. A recorded task's is one that is being captured.
    fn ready_behind(&self, py: Python<'_>, consumer: usize) -> PyResult<Option<usize>> {
        let Imported { array, producer, .. } = self.imported(py, Some(consumer))?;
        let device = array.device();
        match array.home() {
            Some(home) if !device.is_cuda() && Streams::is_recording(home.get().raise()?) => {
                Err(PyBufferError::new_err(
                    "a recorded task on the CPU runs later, and so other libraries need a host task",
                ))
            }
            Some(home) => py.detach(|| handle_of(home)).raise(),
            None if !device.is_cuda() => Ok(None),
            None => {
                array.export();
                let ordered = py.detach(|| {
                    producer.map_or(Ok(()), |producer| order(&device, [consumer, producer]))?;
                    array.order_with(&borrow(&device, consumer, None)?, array.is_writable())
                });
                ordered.map(|()| Some(consumer)).raise()
            }
        }
    }
}

#[pymethods]
impl StridedView {
    #[new]
    fn new(array: Object) -> PyResult<Self> {
        if let Ok(view) = array.cast::<Self>() {
            return view.get().derived(array.py(), Ok(view.get().array().clone()));
        }
        let imported = arrays::import(array, None)?;
        let has_state = imported.array.device().is_cuda() || imported.tensor().is_some();
        Ok(Self { source: has_state.then(|| array.clone().unbind()), ..imported.array.into() })
    }

    /// New memory in C order, on the device, or else on the stream's, or else on the best.
    #[staticmethod]
    #[pyo3(signature = (shape, dtype, device = None, stream = None))]
    fn empty(
        py: Python<'_>,
        shape: Shape,
        dtype: Object,
        device: Option<&Device>,
        stream: Option<Object>,
    ) -> PyResult<Self> {
        Self::allocate(py, (shape, dtypes::dtype(dtype)?), device, stream, false)
    }

    /// The same, with zeros.
    #[staticmethod]
    #[pyo3(signature = (shape, dtype, device = None, stream = None))]
    fn zeros(
        py: Python<'_>,
        shape: Shape,
        dtype: Object,
        device: Option<&Device>,
        stream: Option<Object>,
    ) -> PyResult<Self> {
        Self::allocate(py, (shape, dtypes::dtype(dtype)?), device, stream, true)
    }

    /// The extent of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.array().shape())
    }

    /// The distance in bytes between neighbours along each axis.
    #[getter]
    fn strides<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.array().byte_strides())
    }

    /// The number of items.
    #[getter]
    fn size(&self) -> usize {
        self.array().len()
    }

    /// NumPy's name for the type of its items, or "bfloat16".
    #[getter]
    fn dtype(&self) -> &'static str {
        self.array().dtype().name()
    }

    /// Where it is.
    #[getter]
    fn device(&self) -> Device {
        Device(self.array().device())
    }

    /// Whether it is refused as an output.
    #[getter]
    fn readonly(&self) -> bool {
        !self.array().is_writable()
    }

    /// The address of the item whose coordinates are all zero.
    #[getter]
    fn ptr(&self) -> usize {
        self.array().export();
        self.array().origin().expose_provenance()
    }

    /// The same memory with its axes in this order.
    fn permute(&self, py: Python<'_>, axes: Shape) -> PyResult<Self> {
        self.derived(py, self.array().permuted(&axes.0))
    }

    /// The same memory with this shape. It is a ValueError if that needs a copy.
    fn reshape(&self, py: Python<'_>, shape: Shape) -> PyResult<Self> {
        self.derived(py, self.array().reshaped(&shape.0))
    }

    /// `copy(source, self)`
    #[pyo3(signature = (source, stream = None))]
    fn copy_from(slf: &Bound<'_, Self>, source: Object, stream: Option<Object>) -> PyResult<()> {
        copy(source, slf, stream)
    }

    /// `copy(self, target)`
    #[pyo3(signature = (target, stream = None))]
    fn copy_to(slf: &Bound<'_, Self>, target: Object, stream: Option<Object>) -> PyResult<()> {
        copy(slf, target, stream)
    }

    /// Sets every item.
    #[pyo3(signature = (value, stream = None))]
    fn fill(slf: &Bound<'_, Self>, value: Object, stream: Option<Object>) -> PyResult<()> {
        let (value, mut call) = (item(value)?, Call::new(slf.py(), stream)?);
        let array = call.outputs(|call| call.array(slf))?;
        call.run(|stream| dynamic::fill(stream, &array, &value))
    }

    fn __dlpack_device__(&self) -> (i32, i32) {
        dlpack::device_of(self.array())
    }

    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        slf: &Bound<'py, Self>,
        stream: Option<isize>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, mut view) = (slf.py(), slf.clone());
        let (array, own) = (slf.get().array(), slf.get().__dlpack_device__());
        let is_moved = dl_device.is_some_and(|asked| asked != own);
        if is_moved && (copy == Some(false) || dl_device != Some((1, 0))) {
            return Err(PyBufferError::new_err(
                "a view can be exported only on its own device, or as a copy on the CPU",
            ));
        }
        let is_copied = is_moved || copy == Some(true);
        if is_copied {
            let device = Device(if is_moved { warpiter::Device::cpu() } else { array.device() });
            let layout = (Shape(array.shape().to_vec()), array.dtype());
            view = Bound::new(py, Self::allocate(py, layout, Some(&device), None, false)?)?;
            self::copy(slf, &view, None)?;
        }
        let array = view.get().array();
        let is_recorded =
            array.home().is_some_and(|home| home.get().is_ok_and(Streams::is_recording));
        // A consumer that gives -1 orders its own work.
        let consumer = usize::try_from(stream.unwrap_or(0)).ok().map(|handle| handle.max(LEGACY));
        let ready = view.get().ready_behind(py, consumer.unwrap_or(LEGACY))?;
        if let (Some(ready), Some(consumer), false) = (ready, consumer, is_recorded) {
            py.detach(|| order(&array.device(), [consumer, ready])).raise()?;
        }
        dlpack::export(&view, array, max_version.is_some_and(|(major, _)| major >= 1), is_copied)
    }

    #[getter]
    fn __cuda_array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let stream =
            if self.array().device().is_cuda() { self.ready_behind(py, LEGACY)? } else { None };
        interface::export(
            py,
            self.array(),
            stream.ok_or_else(|| PyAttributeError::new_err("this view is not on a GPU"))?,
        )
    }

    /// NumPy would hide why there is no buffer, and make an array of one object.
    #[pyo3(signature = (dtype = None, copy = None))]
    fn __array__<'py>(
        slf: &Bound<'py, Self>,
        dtype: Option<Object<'_, 'py>>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (buffer, numpy) = (pyo3::types::PyMemoryView::from(slf)?, slf.py().import("numpy")?);
        numpy.call_method1(if copy == Some(true) { "array" } else { "asarray" }, (buffer, dtype))
    }

    unsafe fn __getbuffer__(
        slf: Bound<'_, Self>,
        view: *mut ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        if slf.get().array().device().is_cuda() {
            return Err(PyBufferError::new_err("this view is on a GPU: copy it to the host first"));
        }
        slf.get().ready_behind(slf.py(), LEGACY)?;
        // SAFETY: Python gives a writable `view`, and releases it once.
        unsafe { buffer::export(slf.clone().into_any(), slf.get().array(), view, flags) }
    }

    unsafe fn __releasebuffer__(&self, view: *mut ffi::Py_buffer) {
        // SAFETY: `__getbuffer__` filled the view.
        unsafe { buffer::release(view) }
    }

    fn __repr__(&self) -> String {
        format!(
            "<warpiter.StridedView of {} {:?} on {}>",
            self.dtype(),
            self.array().shape(),
            self.array().device()
        )
    }
}

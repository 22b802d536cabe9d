//! Foreign kernels.

use crate::arrays::buffer;
use crate::call::Call;
use crate::convert::{Shape, Size, own_number};
use crate::device::Device;
use crate::drops::Detached;
use crate::error::Raise;
use ::warpiter_dynamic as dynamic;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};
use warpiter::Launch;
use warpiter_dynamic::Argument;

type Object<'a, 'py> = &'a Bound<'py, PyAny>;

/// The bytes of a buffer that is dense. The object is held meanwhile.
fn bytes_of(object: Object) -> PyResult<Vec<u8>> {
    pyo3::types::PyMemoryView::from(object)?.call_method0("tobytes")?.extract()
}

/// PTX, a cubin or a fatbin.
#[pyclass(module = "warpiter", frozen)]
#[derive(Debug)]
pub(crate) struct Module(Detached<dynamic::Module>, Option<warpiter::Device>);

#[pymethods]
impl Module {
    #[new]
    #[pyo3(signature = (image, device = None))]
    fn new(py: Python<'_>, image: Object, device: Option<&Device>) -> PyResult<Self> {
        let image = if let Ok(text) = image.cast::<PyString>() {
            text.to_cow()?.as_bytes().to_vec()
        } else {
            bytes_of(image)?
        };
        let (module, device) = (dynamic::Module::new(image), device.map(|device| device.0.clone()));
        py.detach(|| device.as_ref().map_or(Ok(()), |device| module.load(device).map(drop)))
            .raise()?;
        Ok(Self(module.into(), device))
    }

    /// The kernel with this name, which for C++ is mangled unless it is `extern "C"`.
    fn kernel(&self, py: Python<'_>, name: &str) -> PyResult<Kernel> {
        let kernel = self.0.kernel(name);
        py.detach(|| self.1.as_ref().map_or(Ok(()), |device| kernel.load(device).map(drop)))
            .raise()?;
        Ok(Kernel(kernel.into(), self.1.clone()))
    }
}

/// A kernel of a `Module`.
#[pyclass(module = "warpiter", frozen)]
#[derive(Debug)]
pub(crate) struct Kernel(Detached<dynamic::Kernel>, Option<warpiter::Device>);

fn is_named(object: Object, names: &[&str]) -> PyResult<bool> {
    let is_one = |class: Bound<'_, PyAny>| {
        class
            .getattr("__name__")
            .and_then(|name| name.extract::<String>())
            .is_ok_and(|name| names.contains(&&*name))
    };
    Ok(object.get_type().mro().iter().any(is_one))
}

fn argument<'py>(call: &mut Call<'py>, object: Object<'_, 'py>) -> PyResult<Option<Argument>> {
    if let Some(value) = own_number(object)? {
        return Ok(Some(Argument::Number(value)));
    }
    // Scalars and structs of NumPy's and ctypes' are buffers without axes.
    if let Ok(Some((scalar, _owner))) = buffer::get(object) {
        if is_named(
            object,
            &["bytes", "bytearray", "str", "datetime64", "timedelta64", "py_object"],
        )? {
            return Ok(None);
        } else if scalar.ndim == 0 && !is_named(object, &["ndarray", "StridedView"])? {
            // SAFETY: the owner keeps its one item.
            return Ok(Some(Argument::Bytes(
                unsafe { std::slice::from_raw_parts(scalar.buf.cast::<u8>(), scalar.len as usize) }
                    .to_vec(),
            )));
        }
    }
    Ok(call.try_array(object)?.map(Argument::Array))
}

fn size(Shape(size): Shape) -> PyResult<(usize, usize, usize)> {
    match size[..] {
        [x] => Ok((x, 1, 1)),
        [x, y] => Ok((x, y, 1)),
        [x, y, z] => Ok((x, y, z)),
        _ => Err(PyValueError::new_err("a grid, a block or a cluster has 1 to 3 axes")),
    }
}

#[pymethods]
impl Kernel {
    /// Launches it. The number and the sizes of `args` are checked, and their types cannot be.
    #[pyo3(signature = (grid, block, *args, shared_bytes = Size(0), cluster = None, cooperative = false, stream = None))]
    #[pyo3(
        text_signature = "($self, grid, block, *args, shared_bytes=0, cluster=None, cooperative=False, stream=None)"
    )]
    #[expect(clippy::too_many_arguments, reason = "they are keywords")]
    fn launch<'py>(
        &self,
        grid: Shape,
        block: Shape,
        args: &Bound<'py, PyTuple>,
        shared_bytes: Size,
        cluster: Option<Shape>,
        cooperative: bool,
        stream: Option<Object<'_, 'py>>,
    ) -> PyResult<()> {
        let launch = Launch::new(size(grid)?, size(block)?).shared_bytes(shared_bytes.0);
        let launch =
            cluster.map(size).transpose()?.map_or(launch, |cluster| launch.cluster(cluster));
        let (py, launch) = (args.py(), if cooperative { launch.cooperative() } else { launch });
        let call = &mut Call::new(py, stream)?;
        let read = |(index, object): (usize, Bound<'py, PyAny>)| match argument(call, &object) {
            Ok(Some(argument)) => Ok(argument),
            Ok(None) => Err(PyTypeError::new_err(format!(
                "argument {index} must be a scalar or an array, not {}",
                object.get_type().name()?
            ))),
            Err(error) if error.is_instance_of::<pyo3::exceptions::PyOverflowError>(py) => {
                Err(pyo3::exceptions::PyOverflowError::new_err(format!(
                    "argument {index} is too large"
                )))
            }
            Err(error) if error.is_instance_of::<crate::error::Error>(py) => Err(error),
            Err(error) => {
                Err(PyTypeError::new_err(format!("argument {index}: {}", error.value(py))))
            }
        };
        let arguments = args.iter().enumerate().map(read).collect::<PyResult<Vec<_>>>()?;
        call.insist_on_device(self.1.clone().filter(|_| stream.is_none()))?;
        // SAFETY: nothing can check a foreign kernel's code, so the Python caller answers for it, as with `ctypes`.
        call.run(|stream| unsafe { self.0.launch(stream, launch, &arguments) })
    }
}

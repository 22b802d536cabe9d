//! Communicators, and the jobs that only make sense over one.

use crate::call::Call;
use crate::convert::Size;
use crate::device::{Device, or_best};
use crate::drops::Detached;
use crate::error::Raise;
use ::warpiter_dynamic as dynamic;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use std::time::Duration;
use warpiter::NcclId;
use warpiter::bindings::{Exchange, HostEngine, Message, through_host_engine};

type Object<'a, 'py> = &'a Bound<'py, PyAny>;

/// One rank's handle to a group of ranks. An algorithm takes it as `over`.
#[pyclass(module = "warpiter", frozen)]
#[derive(Debug)]
pub(crate) struct Communicator(Detached<warpiter::Communicator>);

/// An object of `_ranks` that exchanges the bytes at some addresses.
struct Engine(Py<PyAny>);

impl HostEngine for Engine {
    fn exchange(&self, exchange: &Exchange, limit: Duration) -> Result<(), String> {
        let list = |all: &[Message]| {
            all.iter()
                .map(|own| (own.peer, own.first.expose_provenance(), own.bytes))
                .collect::<Vec<_>>()
        };
        let call = |py: Python<'_>| {
            let (engine, seconds) = (self.0.bind(py), limit.as_secs_f64());
            let outcome = match *exchange {
                Exchange::Gather { from, to, bytes } => engine.call_method1(
                    "gather",
                    (from.expose_provenance(), to.expose_provenance(), bytes, seconds),
                ),
                Exchange::Sum { from, to, len } => engine.call_method1(
                    "sum",
                    (from.expose_provenance(), to.expose_provenance(), len, seconds),
                ),
                Exchange::Pairs { ref sends, ref receives } => {
                    engine.call_method1("pairs", (list(sends), list(receives), seconds))
                }
            };
            outcome.map(drop).map_err(|error| error.to_string())
        };
        crate::exit::attach(call).unwrap_or_else(|| Err("Python is ending".into()))
    }
}

impl Communicator {
    fn made(
        py: Python<'_>,
        make: impl FnOnce() -> warpiter::Result<warpiter::Communicator> + Send,
    ) -> PyResult<Self> {
        py.detach(make).map(|world| Self(world.into())).raise()
    }

    /// Runs a job on this rank's device, with what `import` has made of its arguments. If it cannot start, the others are told.
    pub(crate) fn run<'py, A: Sync>(
        &self,
        (py, stream): (Python<'py>, Option<Object<'_, 'py>>),
        import: impl FnOnce(&mut Call<'py>) -> PyResult<A>,
        job: impl FnOnce(&A, &warpiter::Communicator, &dynamic::Stream) -> dynamic::Result<()> + Send,
    ) -> PyResult<()> {
        let (world, mut has_started) = (&*self.0, false);
        let outcome = Call::new(py, stream).and_then(|mut call| {
            let arguments = import(&mut call)?;
            call.insist_on_device(Some(world.device().clone()))?;
            call.run(|stream| {
                has_started = true;
                job(&arguments, world, stream)
            })
        });
        if let Err(error) = &outcome
            && !has_started
            && world.size() > 1
        {
            let refusal = dynamic::Error::Refused(dynamic::Kind::Value, error.to_string());
            _ = py.detach(|| {
                dynamic::Ranks::run(world, &dynamic::Stream::new(world.device())?, |_| Err(refusal))
            });
        }
        outcome
    }
}

#[pymethods]
impl Communicator {
    /// A world of one, on this device or else on the best.
    #[staticmethod]
    #[pyo3(signature = (device = None))]
    fn alone(py: Python<'_>, device: Option<&Device>) -> PyResult<Self> {
        let device = or_best(py, device)?;
        Self::made(py, || warpiter::Communicator::alone(device))
    }

    /// The ranks of a `torch.distributed` group, or of the default one. All of them make this call.
    ///
    /// The device is PyTorch's current GPU if the group has NCCL, and otherwise the CPU.
    #[staticmethod]
    #[pyo3(signature = (group = None, device = None))]
    fn from_torch<'py>(
        py: Python<'py>,
        group: Option<Object<'_, 'py>>,
        device: Option<Object<'_, 'py>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        py.import("warpiter._ranks")?.call_method1("from_torch", (group, device))
    }

    /// A new id for `from_nccl_id`. One rank makes it, and the program brings it to the others.
    #[staticmethod]
    fn nccl_id(py: Python<'_>) -> PyResult<Vec<u8>> {
        py.detach(NcclId::new).map(|id| id.0.into()).raise()
    }

    /// One rank of `size`, on a GPU. It waits until all have made this call with the same id.
    #[staticmethod]
    fn from_nccl_id(
        py: Python<'_>,
        id: &[u8],
        rank: Size,
        size: Size,
        device: &Device,
    ) -> PyResult<Self> {
        let id =
            NcclId(id.try_into().map_err(|_| PyValueError::new_err("an NCCL id has 128 bytes"))?);
        Self::made(py, || warpiter::Communicator::from_nccl_id(&id, rank.0, size.0, &device.0))
    }

    /// A rank for each of this process's GPUs that are listed. Each needs a thread of its own.
    #[staticmethod]
    fn from_devices(py: Python<'_>, devices: Vec<PyRef<'_, Device>>) -> PyResult<Vec<Self>> {
        let devices: Vec<_> = devices.iter().map(|device| device.0.clone()).collect();
        let all = py.detach(|| warpiter::Communicator::from_devices(&devices)).raise()?;
        Ok(all.into_iter().map(|world| Self(world.into())).collect())
    }

    #[staticmethod]
    fn _through(py: Python<'_>, engine: Py<PyAny>, rank: Size, size: Size) -> PyResult<Self> {
        // SAFETY: the method is private to the package, whose engines do what they are asked.
        Self::made(py, || unsafe { through_host_engine(Engine(engine), rank.0, size.0) })
    }

    /// This rank's number, from 0.
    #[getter]
    fn rank(&self) -> usize {
        self.0.rank()
    }

    /// The number of ranks.
    #[getter]
    fn size(&self) -> usize {
        self.0.size()
    }

    /// The device that this rank's jobs run on.
    #[getter]
    fn device(&self) -> Device {
        Device(self.0.device().clone())
    }

    /// Sets how long this rank waits for the others in one exchange, before it gives them up.
    fn set_timeout(&self, seconds: f64) -> PyResult<()> {
        if seconds.is_nan() || seconds <= 0.0 {
            return Err(PyValueError::new_err("a timeout is a positive number of seconds"));
        }
        self.0.set_timeout(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
        Ok(())
    }

    fn __repr__(&self) -> String {
        format!(
            "<warpiter.Communicator rank {} of {} on {}>",
            self.rank(),
            self.size(),
            self.0.device()
        )
    }
}

/// Moves an array that the ranks share along one axis to their targets, which share it along another.
///
/// Both can have any strides, so a transposed target also transposes.
#[pyfunction]
#[pyo3(signature = (source, from_axis, target, to_axis, over, stream = None))]
pub(crate) fn redistribute<'py>(
    source: Object<'_, 'py>,
    from_axis: isize,
    target: Object<'_, 'py>,
    to_axis: isize,
    over: &Communicator,
    stream: Option<Object<'_, 'py>>,
) -> PyResult<()> {
    over.run(
        (source.py(), stream),
        |call| Ok((call.outputs(|call| call.array(target))?, call.array(source)?)),
        |(to, from), world, stream| {
            dynamic::redistribute(stream, world, (from, from_axis), (to, to_axis))
        },
    )
}

/// Fills the `width` layers at each end of an axis with the layers that the other ranks have there.
#[pyfunction]
#[pyo3(signature = (array, axis, width, over, *, periodic = false, stream = None))]
pub(crate) fn exchange_halos<'py>(
    array: Object<'_, 'py>,
    axis: isize,
    width: Size,
    over: &Communicator,
    periodic: bool,
    stream: Option<Object<'_, 'py>>,
) -> PyResult<()> {
    over.run(
        (array.py(), stream),
        |call| call.outputs(|call| call.array(array)),
        |array, world, stream| {
            dynamic::exchange_halos(stream, world, (array, axis), width.0, periodic)
        },
    )
}

//! The calls under the flows of `_flow.py`.

use crate::arrays::{self, StridedView, torch};
use crate::call::Call;
use crate::constant::constant;
use crate::convert::Shape;
use crate::device::{Device, Given, Stream, or_best};
use crate::drops::Detached;
use crate::dtypes;
use crate::error::{Error, Raise};
use crate::place::{Partition, place_of};
use ::warpiter_dynamic as dynamic;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use std::sync::Mutex;
use warpiter::bindings::Runner;
use warpiter::flow::Backend;
use warpiter::place::DataPlace;
use warpiter_dynamic::{Access, Array, Dependency, Result, Scope, SharedFlow, lock};

type Object<'a, 'py> = &'a Bound<'py, PyAny>;
/// Data, an access and a place.
type Named<'py> = (Bound<'py, Data>, String, Option<String>);

#[pyclass(module = "warpiter._native", frozen)]
#[derive(Debug)]
pub(crate) struct Data {
    own: dynamic::Data,
    /// The tensor that it is written back to, if there is one.
    tensor: Option<Py<PyAny>>,
}

impl From<dynamic::Data> for Data {
    fn from(own: dynamic::Data) -> Self {
        Self { own, tensor: None }
    }
}

#[pymethods]
impl Data {
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.own.shape())
    }

    #[getter]
    fn dtype(&self) -> Option<&'static str> {
        self.own.dtype().map(dynamic::DType::name)
    }
}

#[pyclass(module = "warpiter._native", frozen)]
#[derive(Debug)]
pub(crate) struct Graph(Detached<warpiter::flow::Graph>);

fn parse(named: Vec<Named<'_>>) -> PyResult<Vec<Dependency>> {
    let dependency = |(data, access, place): Named<'_>| {
        let access = match &*access {
            "read" => Access::Read,
            "whole" => Access::ReadWhole,
            "write" => Access::Write,
            _ => Access::Update,
        };
        let place = match place.as_deref() {
            None => DataPlace::Affine,
            Some("host") => DataPlace::Host,
            Some("managed") => DataPlace::Managed,
            Some(other) => {
                return Err(PyValueError::new_err(format!(
                    "a data place is \"host\" or \"managed\", and not {other:?}"
                )));
            }
        };
        Ok(Dependency { data: data.get().own.clone(), access, place })
    };
    named.into_iter().map(dependency).collect()
}

fn views(arrays: impl IntoIterator<Item = Array>) -> Vec<StridedView> {
    arrays.into_iter().map(StridedView::from).collect()
}

/// Calls a body or a host task, whose exception becomes the task's error.
fn call_back(work: impl FnOnce(Python<'_>) -> PyResult<Py<PyAny>>) -> warpiter::Result<()> {
    let outcome = crate::exit::attach(|py| {
        work(py).map(drop).map_err(|error| {
            warpiter::Error::other(PyErr::from_value(
                error.into_value(py).into_bound(py).into_any(),
            ))
        })
    });
    outcome.unwrap_or_else(|| Err(warpiter::Error::other("Python has ended")))
}

#[pyclass(module = "warpiter._native", frozen)]
#[derive(Debug)]
pub(crate) struct Flow {
    own: Detached<SharedFlow>,
    /// The imported tensors that tasks write.
    written: Mutex<Vec<Py<PyAny>>>,
}

impl Flow {
    /// A tensor changes when a task writes it where it is, and when the flow writes it back.
    fn dependencies(&self, named: Vec<Named<'_>>) -> PyResult<Vec<Dependency>> {
        for (data, ..) in named.iter().filter(|(_, access, _)| access.ends_with("write")) {
            let Some(tensor) = &data.get().tensor else { continue };
            torch::check_output(tensor.bind(data.py()))?;
            torch::note_written(tensor.bind(data.py()))?;
            let mut written = lock(&self.written);
            if !written.iter().any(|known| known.is(tensor)) {
                written.push(tensor.clone_ref(data.py()));
            }
        }
        parse(named)
    }

    fn with<R: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut dynamic::Flow) -> Result<R> + Send,
    ) -> PyResult<R> {
        py.detach(|| work(&mut *self.own.take()?)).raise()
    }

    /// Runs a call that submits a task or begins a scope, and gives that its name.
    fn named<R: Send>(
        &self,
        py: Python<'_>,
        name: &str,
        work: impl FnOnce(&mut dynamic::Flow) -> Result<R> + Send,
    ) -> PyResult<R> {
        self.with(py, |flow| {
            flow.get()?.named(name);
            work(flow)
        })
    }
}

#[pymethods]
impl Flow {
    #[new]
    fn new(
        py: Python<'_>,
        device: Option<&Device>,
        stream: Option<Object>,
        is_recorded: bool,
        is_traced: bool,
    ) -> PyResult<Self> {
        let stream = stream.map(|stream| Given::of(stream)?.exactly(py)).transpose()?;
        let device = match (&stream, device) {
            (Some(stream), Some(device)) if *stream.device() != device.0 => {
                return Err(PyValueError::new_err("the stream is on another device"));
            }
            (Some(stream), _) => stream.device().clone(),
            (None, device) => or_best(py, device)?,
        };
        let builder = warpiter::flow::Flow::builder().backend(if is_recorded {
            Backend::Graph
        } else {
            Backend::Streams
        });
        let flow = py
            .detach(|| {
                dynamic::Flow::new(
                    if is_traced { builder.traced() } else { builder },
                    &device,
                    stream.as_ref(),
                )
            })
            .raise()?;
        Ok(Self { own: SharedFlow(flow.into()).into(), written: Mutex::default() })
    }

    fn logical_data(&self, py: Python<'_>, array: Object, is_read_only: bool) -> PyResult<Data> {
        let caller = self.with(py, |flow| Ok(flow.caller().cloned()))?;
        let caller = caller.map(|stream| Bound::new(py, Stream::from(stream))).transpose()?;
        let (mut call, imported) =
            (Call::new(py, caller.as_deref())?, arrays::import(array, None)?);
        let tensor = imported.tensor().map(|tensor| tensor.clone().unbind());
        let array = call.note(imported)?;
        if array.device().is_cuda() && array.home().is_none() {
            // The flow's tasks then come after the producer's work, as they would after a job's.
            call.run(|stream| array.order_with(stream, true))?;
        }
        let is_mutable = array.is_writable() && !is_read_only;
        let own = self.with(py, |flow| flow.import(&array, is_mutable))?;
        Ok(Data { own, tensor: tensor.filter(|_| is_mutable) })
    }

    fn empty(&self, py: Python<'_>, shape: Shape, dtype: Object) -> PyResult<Data> {
        let dtype = dtypes::dtype(dtype)?;
        self.with(py, |flow| flow.empty(&shape.0, dtype)).map(Data::from)
    }

    fn full(
        &self,
        py: Python<'_>,
        name: &str,
        shape: Shape,
        value: Object,
        dtype: Object,
    ) -> PyResult<Data> {
        let (dtype, value) = (dtypes::dtype(dtype)?, constant(value)?);
        self.named(py, name, |flow| flow.full(&shape.0, dtype, value)).map(Data::from)
    }

    fn token(&self, py: Python<'_>) -> PyResult<Data> {
        self.with(py, dynamic::Flow::token).map(Data::from)
    }

    fn begin_task(
        &self,
        py: Python<'_>,
        name: &str,
        place: Option<Object>,
        named: Vec<Named<'_>>,
    ) -> PyResult<(Stream, Vec<StridedView>)> {
        let (place, dependencies) = (place.map(place_of).transpose()?, self.dependencies(named)?);
        let (stream, arrays) =
            self.named(py, name, |flow| flow.begin_task(place.as_ref(), &dependencies))?;
        Ok((stream.into(), views(arrays)))
    }

    fn end_task(&self, py: Python<'_>, raised: Option<Bound<'_, PyAny>>) -> PyResult<()> {
        let outcome =
            raised.map_or(Ok(()), |raised| Err(warpiter::Error::other(PyErr::from_value(raised))));
        self.with(py, |flow| flow.end_task(outcome))
    }

    fn across(
        &self,
        py: Python<'_>,
        name: &str,
        partition: &Partition,
        body: Py<PyAny>,
        named: Vec<Named<'_>>,
    ) -> PyResult<()> {
        let dependencies = self.dependencies(named)?;
        self.named(py, name, |flow| {
            flow.across(&partition.0, &dependencies, |stream, part, arrays| {
                call_back(|py| {
                    body.call1(py, (part.index(), Stream::from(stream.clone()), views(arrays)))
                })
            })
        })
    }

    fn host_task(
        &self,
        py: Python<'_>,
        name: &str,
        work: Py<PyAny>,
        named: Vec<Named<'_>>,
    ) -> PyResult<()> {
        let dependencies = self.dependencies(named)?;
        let work = move |arrays: &[Array]| {
            call_back(|py| work.call1(py, PyTuple::new(py, views(arrays.to_vec()))?))
        };
        self.named(py, name, |flow| flow.host_task(&dependencies, Runner::Submitter, work))
    }

    fn begin_scope(
        &self,
        py: Python<'_>,
        name: &str,
        is_stored: bool,
        most: Option<crate::convert::Size>,
        condition: Option<&Data>,
    ) -> PyResult<()> {
        let scope = match most {
            Some(most) => Scope::Loop(most.0 as u64, condition.map(|data| data.own.clone())),
            None if is_stored => Scope::Stored,
            None => Scope::Once,
        };
        self.named(py, name, |flow| flow.begin_scope(scope))
    }

    fn end_scope(&self, py: Python<'_>, is_abandoned: bool) -> PyResult<Option<Graph>> {
        Ok(self.with(py, |flow| flow.end_scope(is_abandoned))?.map(|graph| Graph(graph.into())))
    }

    fn launch(&self, py: Python<'_>, name: &str, graph: &Graph) -> PyResult<()> {
        self.named(py, name, |flow| Ok(flow.get()?.launch(&graph.0)?))
    }

    fn fence(&self, py: Python<'_>) -> PyResult<Stream> {
        self.with(py, dynamic::Flow::fence).map(Stream::from)
    }

    fn synchronize(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, |flow| Ok(flow.get()?.synchronize()?))
    }

    fn wait(&self, py: Python<'_>, data: &Data) -> PyResult<StridedView> {
        self.with(py, |flow| flow.wait(&data.own)).map(StridedView::from)
    }

    fn finalize(&self, py: Python<'_>) -> PyResult<()> {
        let (ended, written) =
            (self.with(py, dynamic::Flow::finalize), std::mem::take(&mut *lock(&self.written)));
        ended.and(written.iter().try_for_each(|tensor| torch::note_written(tensor.bind(py))))
    }

    fn trace(&self, py: Python<'_>) -> PyResult<(Vec<(u64, u64)>, String)> {
        let trace = self.with(py, |flow| {
            Ok(flow.get()?.trace().map(|trace| (trace.edges().collect(), trace.to_graphviz())))
        })?;
        trace.ok_or_else(|| Error::new_err("this flow is not traced"))
    }
}

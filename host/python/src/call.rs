//! One call's arrays, and the choice of its stream.

use crate::arrays::{self, Imported, LEGACY, torch};
use crate::device::{Given, borrow, handle_of};
use crate::error::Raise;
use crate::exit;
use crate::keep::keep;
use pyo3::prelude::*;
use std::cell::{Cell, RefCell};

use warpiter::Device;
use warpiter::bindings::{JobEvent, Streams, interruptible};
use warpiter_dynamic::{Array, Result, Stream};

pub(crate) struct Call<'py> {
    py: Python<'py>,
    given: Option<Given>,
    /// The device of the first array on a GPU, and the stream of the first that is a task's.
    gpu: Option<Device>,
    home: Option<Stream>,
    producers: Vec<(Device, usize)>,
    /// Other libraries' arrays on GPUs.
    borrowed: Vec<Imported<'py>>,
    /// Whether the arrays that are being imported are outputs, and the tensors among those so far.
    takes_outputs: bool,
    written: Vec<Bound<'py, PyAny>>,
}

/// Makes later work on the first stream wait for what is now on the second.
pub(crate) fn order(device: &Device, handles: [usize; 2]) -> Result<()> {
    if handles[0] == handles[1] {
        return Ok(());
    }
    // SAFETY: the handles are our own, or have just been given by their owners.
    Ok(unsafe { Streams::order(device, handles.map(std::ptr::with_exposed_provenance_mut)) }?)
}

/// Waits for what is now on a stream that its owner has just given.
pub(crate) fn wait_for(device: &Device, handle: usize) -> Result<()> {
    // SAFETY: the handle is our own, or its owner has just given it and is still alive.
    Ok(unsafe { Streams::synchronize(device, std::ptr::with_exposed_provenance_mut(handle)) }?)
}

impl<'py> Call<'py> {
    pub(crate) fn new(py: Python<'py>, stream: Option<&Bound<'py, PyAny>>) -> PyResult<Self> {
        Ok(Self {
            py,
            given: stream.map(Given::of).transpose()?,
            gpu: None,
            home: None,
            producers: Vec::new(),
            borrowed: Vec::new(),
            takes_outputs: false,
            written: Vec::new(),
        })
    }

    fn consumer(&self) -> Option<usize> {
        if let Some(Given::Foreign(handle, _)) = self.given { Some(handle) } else { None }
    }

    /// Has the arrays that `import` takes count as written. They come first, so that the call runs on the stream of one.
    pub(crate) fn outputs<R>(&mut self, import: impl FnOnce(&mut Self) -> R) -> R {
        self.taking(true, import)
    }

    /// Has those that `import` takes count as read, as the indices of an output do.
    pub(crate) fn inputs<R>(&mut self, import: impl FnOnce(&mut Self) -> R) -> R {
        self.taking(false, import)
    }

    fn taking<R>(&mut self, outputs: bool, import: impl FnOnce(&mut Self) -> R) -> R {
        let outer = std::mem::replace(&mut self.takes_outputs, outputs);
        let result = import(self);
        self.takes_outputs = outer;
        result
    }

    pub(crate) fn array(&mut self, object: &Bound<'py, PyAny>) -> PyResult<Array> {
        self.note(arrays::import(object, self.consumer())?)
    }

    pub(crate) fn try_array(&mut self, object: &Bound<'py, PyAny>) -> PyResult<Option<Array>> {
        arrays::try_import(object, self.consumer())?.map(|imported| self.note(imported)).transpose()
    }

    pub(crate) fn note(&mut self, imported: Imported<'py>) -> PyResult<Array> {
        if let Some(tensor) = imported.tensor().filter(|_| self.takes_outputs) {
            torch::check_output(tensor)?;
            self.written.push(tensor.clone());
        }
        let (array, device) = (imported.array.clone(), imported.array.device());
        self.home = self.home.take().or_else(|| array.home().cloned());
        if device.is_cuda() {
            let producer = imported.producer.map(|handle| (device.clone(), handle));
            self.producers.extend(producer.filter(|new| !self.producers.contains(new)));
            self.borrowed.extend(imported.source.is_some().then_some(imported));
            self.gpu.get_or_insert(device);
        }
        Ok(array)
    }

    /// Makes the call run on this device, or else on that of its stream or on the best, even if no array is
    /// there.
    pub(crate) fn insist_on_device(&mut self, device: Option<Device>) -> PyResult<()> {
        if self.gpu.is_none() {
            let found = || {
                self.given.as_ref().map_or_else(
                    || crate::device::or_best(self.py, None),
                    |given| given.device(self.py),
                )
            };
            self.gpu = Some(device.map_or_else(found, Ok)?).filter(Device::is_cuda);
        }
        Ok(())
    }

    /// Runs a job without the GIL, behind its arrays' producers, and keeps the arrays until it has ended.
    pub(crate) fn run<R: Send>(
        &mut self,
        job: impl FnOnce(&Stream) -> Result<R> + Send,
    ) -> PyResult<R> {
        let (py, given) = (self.py, self.given.take().or(self.home.take().map(Given::Ours)));
        let outcome = match (&self.gpu, given) {
            (Some(device), given) => {
                let (producers, has_borrowed) = (&self.producers, !self.borrowed.is_empty());
                let (outcome, end) = py
                    .detach(|| run_on_gpu(device, given, producers, has_borrowed, job))
                    .raise()?;
                if let Some((device, handle, event)) = end {
                    keep(py, &self.borrowed, (&device, handle), &event)?;
                }
                outcome
            }
            (None, Some(Given::Ours(stream))) if !stream.device().is_cuda() => {
                until_interrupted(py, || job(&stream))?
            }
            (None, _) => until_interrupted(py, || run_on_cpu(job))?,
        };
        let result = outcome.raise()?;
        self.written.iter().try_for_each(torch::note_written).map(|()| result)
    }
}

/// Runs a job on this thread's own stream, so that its failure is this call's error.
fn run_on_cpu<R>(job: impl FnOnce(&Stream) -> Result<R>) -> Result<R> {
    thread_local!(static OWN: Result<Stream> = Stream::new(&Device::cpu()));
    let stream = OWN.with(Clone::clone)?;
    let outcome = job(&stream);
    Streams::report_failure(stream.get()?)?;
    outcome
}

/// Runs a job on the CPU without the GIL. The error is what a signal's handler has raised meanwhile, which stops the job.
fn until_interrupted<R: Send>(py: Python<'_>, job: impl FnOnce() -> R + Send) -> PyResult<R> {
    thread_local!(static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) });
    let has_raised = || {
        exit::attach(|py| py.check_signals().map_err(|error| RAISED.set(Some(error))).is_err())
            .unwrap_or(false)
    };
    let outcome = py.detach(|| interruptible(has_raised, job));
    RAISED.take().map_or(Ok(outcome), Err)
}

/// Has this thread wait for its per-thread stream on a GPU before it ends. The driver destroys that stream then, and can deadlock
/// if the stream still has work, also another library's.
fn wait_at_exit(device: &Device) {
    struct Waits(RefCell<Vec<Device>>);
    impl Drop for Waits {
        fn drop(&mut self) {
            self.0
                .get_mut()
                .iter()
                .for_each(|device| drop(wait_for(device, Streams::PER_THREAD.addr())));
        }
    }
    thread_local!(static WAITS: Waits = const { Waits(RefCell::new(Vec::new())) });
    let _ = WAITS.try_with(|waits| {
        let mut devices = waits.0.borrow_mut();
        if !devices.contains(device) {
            devices.push(device.clone());
        }
    });
}

fn is_captured(device: &Device, handle: usize) -> bool {
    // SAFETY: the handle is our own, or its owner has just given it and is still alive.
    unsafe { Streams::is_captured(device, std::ptr::with_exposed_provenance_mut(handle)) }
}

/// A stream's device and handle, and the end of its jobs.
type End = (Device, usize, JobEvent);

/// Gives the job's outcome, and its end if that is wanted and the job is running. Part of a job that fails can be on its way.
fn run_on_gpu<R>(
    device: &Device,
    given: Option<Given>,
    producers: &[(Device, usize)],
    wants_end: bool,
    job: impl FnOnce(&Stream) -> Result<R>,
) -> Result<(Result<R>, Option<End>)> {
    wait_at_exit(device);
    // Without `stream=`, the job runs on a producer's stream, and the other producers' later work comes after it.
    let own_producers = producers.iter().filter(|(own, _)| given.is_none() && own == device);
    let mut followers: Vec<_> = own_producers.map(|(_, handle)| *handle).collect();
    if followers.len() > 1 && followers.iter().any(|&handle| is_captured(device, handle)) {
        followers.retain(|&handle| is_captured(device, handle));
    }
    let is_foreign = !matches!(given, Some(Given::Ours(_)));
    let stream = match given {
        Some(Given::Ours(stream)) => stream,
        Some(Given::Foreign(handle, _)) => borrow(device, handle, None)?,
        None => borrow(device, followers.first().copied().unwrap_or(LEGACY), None)?,
    };
    // A recorded task refuses other libraries' arrays.
    if Streams::is_recording(stream.get()?) {
        return Ok((job(&stream), None));
    }
    if is_foreign {
        Streams::report_failure(stream.get()?)?;
    }
    let handle = handle_of(&stream)?;

    for (theirs, producer) in producers {
        match handle {
            Some(handle) if theirs == stream.device() => order(theirs, [handle, *producer])?,
            _ => wait_for(theirs, *producer)?,
        }
    }
    let outcome = job(&stream);
    let Some(handle) = handle else { return Ok((outcome, None)) };
    let event = if wants_end { JobEvent::new(stream.get()?)? } else { None };
    followers.iter().try_for_each(|&follower| order(device, [follower, handle]))?;
    Ok((outcome, event.map(|event| (stream.device().clone(), handle, event))))
}

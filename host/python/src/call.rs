//! One call's arrays, and the choice of its stream.

use crate::arrays::{self, Foreign, Imported, LEGACY};
use crate::device::{Given, handle_of, kept};
use crate::error::Raise;
use crate::keep::{Borrowed, keep};
use pyo3::prelude::*;
use warpiter::Device;
use warpiter::bindings::Streams;
use warpiter_dynamic::{Array, Result, Stream};

pub(crate) struct Call<'py> {
    py: Python<'py>,
    given: Option<Given>,
    /// That of the first array on a GPU, and the stream of the first that is a task's.
    gpu: Option<Device>,
    home: Option<Stream>,
    producers: Vec<(Device, Foreign)>,
    borrowed: Borrowed,
}

/// Makes later work on the first stream wait for what is now on the second.
pub(crate) fn order(device: &Device, handles: [usize; 2]) -> Result<()> {
    if handles[0] == handles[1] {
        return Ok(());
    }
    // SAFETY: they are ours, or have just been given by their owners.
    Ok(unsafe { Streams::order(device, handles.map(std::ptr::with_exposed_provenance_mut)) }?)
}

/// Waits for what is now on a stream that its owner has just given.
pub(crate) fn wait_for(device: &Device, handle: usize) -> Result<()> {
    // SAFETY: as for `order`.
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
            borrowed: Borrowed::default(),
        })
    }

    fn consumer(&self) -> Option<Foreign> {
        if let Some(Given::Foreign(foreign, _)) = self.given { Some(foreign) } else { None }
    }

    /// Outputs come first, so that the call runs on the stream of one.
    pub(crate) fn array(&mut self, object: &Bound<'_, PyAny>) -> PyResult<Array> {
        Ok(self.note(arrays::import(object, self.consumer())?))
    }

    pub(crate) fn try_array(&mut self, object: &Bound<'_, PyAny>) -> PyResult<Option<Array>> {
        Ok(arrays::try_import(object, self.consumer())?.map(|imported| self.note(imported)))
    }

    fn note(&mut self, Imported { array, producer }: Imported) -> Array {
        let device = array.device();
        self.home = self.home.take().or_else(|| array.home().cloned());
        if device.is_cuda() {
            let is_new = |new: &Foreign| {
                !self.producers.iter().any(|(own, old)| *own == device && old.handle == new.handle)
            };
            self.producers
                .extend(producer.filter(is_new).map(|producer| (device.clone(), producer)));
            self.borrowed.add(&array);
            self.gpu.get_or_insert(device);
        }
        array
    }

    /// Has it run on this device, or else on that of its stream or on the best, even if no array is there.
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
        let Self { py, given, gpu, home, mut producers, mut borrowed } =
            std::mem::replace(self, Self::new(self.py, None)?);
        let given = given.or(home.map(Given::Ours));
        let Some(device) = gpu else {
            let stream = if let Some(Given::Ours(stream)) = given {
                Some(stream).filter(|stream| !stream.device().is_cuda())
            } else {
                None
            };
            return py
                .detach(|| job(&stream.map_or_else(|| kept(&Device::cpu(), None, None), Ok)?))
                .raise();
        };
        // Without `stream=`, the producers' later work comes after the job.
        let mut followers: Vec<_> = producers
            .iter()
            .filter(|(own, _)| given.is_none() && *own == device)
            .map(|(_, own)| own.handle)
            .collect();
        let first = producers
            .iter()
            .find(|(own, _)| *own == device)
            .map_or(Foreign::new(LEGACY, true), |(_, first)| *first);
        py.detach(|| {
            let stream = match given.unwrap_or(Given::Foreign(first, None)) {
                Given::Ours(stream) => stream,
                Given::Foreign(foreign, object) if foreign.is_lasting => {
                    kept(&device, Some(foreign.handle), object)?
                }
                // It could be destroyed while we still knew it, so one of ours stands in.
                Given::Foreign(foreign, _) => {
                    if !followers.contains(&foreign.handle) {
                        followers.push(foreign.handle);
                        producers.push((device.clone(), foreign));
                    }
                    kept(&device, None, None)?
                }
            };
            // A recorded task refuses other libraries' arrays.
            let is_live = *stream.device() == device && !Streams::is_recording(stream.get()?);
            let own = if is_live { handle_of(&stream)? } else { None };
            for (theirs, Foreign { handle, .. }) in &producers {
                match own {
                    Some(own) if *theirs == device => order(&device, [own, *handle])?,
                    _ if Streams::is_recording(stream.get()?) => {}
                    _ => wait_for(theirs, *handle)?,
                }
            }
            // Part of a job that fails can be on its way.
            let outcome = job(&stream);
            keep(stream.get()?, &mut borrowed)?;
            own.into_iter().try_for_each(|own| {
                followers.iter().try_for_each(|&follower| order(&device, [follower, own]))
            })?;
            outcome
        })
        .raise()
    }
}

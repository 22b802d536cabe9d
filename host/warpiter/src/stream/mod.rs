//! Streams: the untyped core under every job.

mod failures;
mod history;
mod launch;
mod queue;
mod transfer;

pub(crate) use history::History;
pub(crate) use launch::can_launch;
pub(crate) use queue::Queue;

use crate::backend::lock;
use crate::bind::Binder;
use crate::place::Place;
use crate::{Device, Error, Result};
use std::sync::Arc;
use warpiter_device::index::TABLE_WORDS;

/// A queue of jobs on one device.
///
/// Jobs on one stream run in order. Jobs on different streams can overlap, except that those which
/// share a buffer, and of which one writes it, run in the order of their calls. Dropping a stream
/// does not wait, and its jobs still finish.
#[derive(Debug)]
pub struct Stream {
    device: Device,
    queue: Arc<Queue>,
}

impl Stream {
    pub(crate) fn new(device: Device) -> Result<Self> {
        Ok(Self { queue: Queue::new(&device)?, device })
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Waits for every job that has been run on this stream.
    ///
    /// If an op has panicked since the last wait, that is the error. The stream stays usable.
    pub fn synchronize(&self) -> Result<()> {
        self.queue.wait()
    }

    /// The driver's `CUstream`, for other libraries to enqueue work on, or `None` on the CPU.
    pub fn cuda_handle(&self) -> Option<*mut std::ffi::c_void> {
        self.queue.cuda().map(|cuda| cuda.stream.0)
    }

    pub(crate) fn is_cpu(&self) -> bool {
        self.device.0 == Place::Cpu
    }

    /// Checks that a job's memory can be used here.
    fn admit(&self, binder: &Binder) -> Result<()> {
        if let Some(foreign) =
            binder.accesses.iter().find(|access| access.allocation.device != self.device)
        {
            return Err(Error::WrongDevice {
                buffer: foreign.allocation.device.to_string(),
                stream: self.device.to_string(),
            });
        }
        if let Some(words) = binder.excess_words() {
            return Err(Error::TooManyAxes { words, limit: TABLE_WORDS });
        }
        if binder.has_stale_op { Err(Error::StaleOp) } else { Ok(()) }
    }

    /// Does a job's work now. If an op panics, the next wait says so, as it would on a GPU.
    pub(crate) fn run_on_host(
        &self,
        binder: &Binder,
        work: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        self.admit(binder)?;
        let failed = work().err().map(|panic| lock(&self.queue.failures).add_on_host(panic));
        history::spread_failures(binder, failed.map(|job| (&self.queue, job)));
        Ok(())
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if let Place::Cuda(gpu) = self.device.0 {
            lock(&gpu.spare_queues).push(self.queue.clone());
        }
    }
}

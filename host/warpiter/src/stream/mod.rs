//! Streams: the untyped core under every job.

mod chain;
mod event;
mod failures;
mod history;
mod launch;
mod queue;
mod scratch;
mod transfer;

pub(crate) use chain::chain_bytes;
pub use event::Event;
pub(crate) use history::{History, spread_failures, wait_for_uses};
pub(crate) use launch::can_launch;
pub(crate) use queue::Queue;
pub(crate) use scratch::Lent;
pub(crate) use transfer::Purpose;

use crate::backend::cuda::{Gpu, RawStream};
use crate::backend::lock;
use crate::bind::Binder;
use crate::memory::Allocators;
use crate::place::Place;
use crate::{Device, DeviceAllocator, Error, HostAllocator, Result};
use std::sync::{Arc, OnceLock};
use warpiter_device::index::TABLE_WORDS;

/// What keeps another library's stream alive.
type Keeper = Box<dyn std::any::Any + Send + Sync>;

/// A queue of jobs on one device.
///
/// Jobs on one stream run in order. Jobs on different streams can overlap, except that those which
/// share a buffer, and of which one writes it, run in the order of their calls. Dropping a stream
/// does not wait, and its jobs still finish.
#[derive(Debug)]
pub struct Stream {
    device: Device,
    queue: Arc<Queue>,
    pub(crate) allocators: Allocators,
    /// A second stream, for the parts of a job that can overlap.
    helper: OnceLock<Box<Stream>>,
}

impl Stream {
    pub(crate) fn new(device: Device) -> Result<Self> {
        Ok(Self::with(Queue::new(&device)?, device))
    }

    fn with(queue: Arc<Queue>, device: Device) -> Self {
        Self { device, queue, allocators: Allocators::default(), helper: OnceLock::new() }
    }

    /// Uses another library's stream, which `keeper` keeps alive.
    pub(crate) fn adopt(gpu: &'static Gpu, stream: RawStream, keeper: Keeper) -> Result<Self> {
        let device = Device(Place::Cuda(gpu));
        Ok(Self::with(Queue::on_gpu(&device, gpu, stream, Some(keeper))?, device))
    }

    pub(crate) fn adopted(&self) -> Option<&Keeper> {
        self.queue.cuda()?.keeper.as_ref()
    }

    #[inline]
    pub(crate) fn on_gpu(&self) -> Result<(&'static Gpu, RawStream)> {
        let reason = || format!("this needs a GPU, and the stream is on {}", self.device);
        self.queue
            .cuda()
            .map(|cuda| (cuda.gpu, cuda.stream))
            .ok_or_else(|| Error::UnsupportedDevice { reason: reason() })
    }

    /// Takes this stream's new buffers and scratch from `allocator`, instead of from the driver's
    /// stream-ordered pool or, on the CPU, the heap.
    #[must_use]
    pub fn with_device_allocator(mut self, allocator: Arc<dyn DeviceAllocator>) -> Self {
        self.allocators.device = Some(allocator);
        self
    }

    /// Takes this stream's new pinned buffers and staging from `allocator`. A staged copy then asks
    /// for up to four blocks of 16 MiB, and waits for the bus to give them back.
    #[must_use]
    pub fn with_host_allocator(mut self, allocator: Arc<dyn HostAllocator>) -> Self {
        self.allocators.host = Some(allocator);
        self
    }

    pub(crate) fn helper(&self) -> Result<&Self> {
        if let Some(helper) = self.helper.get() {
            return Ok(helper);
        }
        let helper = Box::new(self.device.stream()?);
        Ok(self.helper.get_or_init(|| helper))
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
    #[inline]
    pub(crate) fn admit(&self, binder: &Binder) -> Result<()> {
        if let Some(foreign) =
            binder.accesses.iter().find(|access| access.allocation.device != self.device)
        {
            return Err(self.wrong_device(&foreign.allocation.device));
        }
        if binder.has_host_memory && !self.is_cpu() {
            return Err(self.wrong_device(&"the host"));
        }
        if let Some(words) = binder.excess_words() {
            return Err(Error::TooManyAxes { words, limit: TABLE_WORDS });
        }
        if binder.has_atomics {
            return Err(Error::StrayAtomic);
        }
        if binder.has_stale_op { Err(Error::StaleOp) } else { Ok(()) }
    }

    #[cold]
    fn wrong_device(&self, buffer: &dyn std::fmt::Display) -> Error {
        Error::WrongDevice { buffer: buffer.to_string(), stream: self.device.to_string() }
    }

    /// Makes later jobs come after those that conflict with these accesses.
    pub(crate) fn follow(&self, binder: &Binder) -> Result<()> {
        self.queue.enqueue(binder, &mut |_| Ok(None))
    }

    /// Does a job's work now. If an op panics, the next wait says so, as it would on a GPU.
    pub(crate) fn run_on_host(
        &self,
        binder: &Binder,
        work: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        debug_assert!(self.is_cpu(), "even a job with no items can read a count from the device");
        self.finish_now(binder, work)
    }

    /// Stands for a job that has nothing to do, on any device.
    pub(crate) fn run_empty(&self, binder: &Binder) -> Result<()> {
        self.finish_now(binder, &mut || Ok(()))
    }

    fn finish_now(&self, binder: &Binder, work: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        self.admit(binder)?;
        let failed = work().err().map(|panic| lock(&self.queue.failures).add_on_host(panic));
        history::spread_failures(binder, failed.map(|job| (&self.queue, job)));
        Ok(())
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if let (Place::Cuda(gpu), None) = (self.device.0, self.adopted()) {
            lock(&gpu.spare_queues).push(self.queue.clone());
        }
    }
}

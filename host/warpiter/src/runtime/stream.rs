//! The stream: a handle to a queue, and the checks and the bookkeeping around every job.

use super::event::Point;
use super::external::Hold;
use super::poison::spread_failures;
use super::queue::SPARE_QUEUES;
use super::record::{Command, Recorder, not_in_a_recording};
use super::{Access, Allocators, Binder, Event, Kind, Place, Queue};
use super::{Device, DeviceAllocator, HostAllocator};
use crate::cpu::panics;
use crate::cuda::{Gpu, OwnedEvent, OwnedStream, RawStream, refuse_in_callback};
use crate::error::{Error, Result};
use crate::plan::Target;
use crate::site::Site;
use crate::util::lock;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;
use warpiter_device::index::TABLE_WORDS;
use warpiter_device::tuning::Tuning;

/// What keeps another library's stream alive.
pub(super) type KeepAlive = Box<dyn std::any::Any + Send + Sync>;

/// A queue of jobs on one device.
///
/// Jobs on one stream run in order. Jobs on different streams can overlap, except that those which
/// share a buffer, and of which one writes it, run in the order of their calls. Dropping a stream
/// does not wait, and its jobs still finish.
#[derive(Debug)]
pub struct Stream {
    pub(super) device: Device,
    pub(crate) queue: Arc<Queue>,
    pub(crate) allocators: Allocators,
    /// A second stream, for the parts of a job that can overlap.
    helper: OnceLock<Box<Stream>>,
    /// The graphs of its last jobs that had loops.
    pub(super) graphs: Mutex<Vec<super::Executable>>,
    /// If the stream runs on a share of its GPU, the number of multiprocessors in that share.
    pub(super) multiprocessors: Option<usize>,
    /// If the stream has a recorder, its jobs go there and not to the queue.
    pub(super) recorder: Option<Arc<Mutex<Recorder>>>,
    /// Another stream owns the queue.
    is_twin: bool,
    /// If the driver's stream is a caller's, what vouches for it.
    pub(super) hold: Option<Arc<Hold>>,
}

impl Stream {
    pub(crate) fn new(device: Device) -> Result<Self> {
        Ok(Self::with(Queue::new(&device)?, device))
    }

    pub(super) fn with(queue: Arc<Queue>, device: Device) -> Self {
        Self {
            device,
            queue,
            allocators: Allocators::default(),
            helper: OnceLock::new(),
            graphs: Mutex::default(),
            multiprocessors: None,
            recorder: None,
            is_twin: false,
            hold: None,
        }
    }

    /// Makes a stream that runs at a place. The driver's stream is destroyed once nothing needs it.
    pub(crate) fn at(place: &Place) -> Result<Self> {
        let Some(gpu) = place.device().gpu() else { return Self::new(place.device().clone()) };
        let owned = OwnedStream::new(gpu, place.share())?;
        let mut stream = Self::adopt(gpu, owned.raw, Box::new(owned))?;
        stream.multiprocessors = place.share().map(|share| share.multiprocessors);
        Ok(stream)
    }

    /// A second handle to the same queue, which does not record.
    pub(crate) fn twin(&self) -> Self {
        let mut twin = Self::with(self.queue.clone(), self.device.clone());
        (twin.allocators, twin.multiprocessors, twin.is_twin) =
            (self.allocators.clone(), self.multiprocessors, true);
        twin.hold.clone_from(&self.hold);
        twin
    }

    /// Returns a second handle to this stream, which records wherever this one does.
    pub(crate) fn share(&self) -> Self {
        let mut twin = self.twin();
        twin.recorder.clone_from(&self.recorder);
        twin
    }

    /// Runs jobs on a caller's `CUstream`, which is never destroyed.
    ///
    /// Dropping the result puts an event on the stream, unless its jobs have been waited for, and nothing uses the handle
    /// afterwards. Once every buffer that it has used is dropped too, the last drop waits for its jobs.
    ///
    /// # Safety
    /// The stream is in the device's context, is not the per-thread one, and outlives the result and the flows on it.
    pub unsafe fn from_cuda_handle(device: &Device, handle: *mut std::ffi::c_void) -> Result<Self> {
        super::external::wrap_stream(device.gpu_for_handles()?, RawStream(handle))
    }

    /// A number that only its twins share.
    pub(crate) fn identity(&self) -> usize {
        Arc::as_ptr(&self.queue).addr()
    }

    /// Keeps the driver's stream for the life of the process, if it would otherwise be ours to destroy.
    pub(crate) fn keep_for_ever(&self) {
        if self.adopted().is_some_and(|keep_alive| keep_alive.is::<OwnedStream>()) {
            std::mem::forget(self.queue.clone());
        }
    }

    /// Uses another library's stream, which `keep_alive` keeps alive.
    pub(crate) fn adopt(
        gpu: &'static Gpu,
        stream: RawStream,
        keep_alive: KeepAlive,
    ) -> Result<Self> {
        let device = Device(Kind::Cuda(gpu));
        Ok(Self::with(Queue::on_gpu(&device, gpu, stream, Some(keep_alive))?, device))
    }

    pub(crate) fn adopted(&self) -> Option<&KeepAlive> {
        self.queue.cuda()?.keep_alive.as_ref()
    }

    pub(crate) fn on_gpu(&self) -> Result<(&'static Gpu, RawStream)> {
        self.refuse_if_recording("work with cudarc's objects")?;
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

    /// Takes this stream's new pinned buffers and staging from `allocator`. A staged copy then asks for up to
    /// four blocks of 16 MiB, and waits for the transfers to end before it gives them back.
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
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut y) = (stream.upload(&[1, 0])?, stream.zeros::<i32>(2)?);
    /// let outcome = transform(x.iter().map(op!(|v| 6 / v)), &mut y).run(&stream).and(stream.synchronize());
    /// assert!(matches!(outcome, Err(warpiter::Error::Panic { .. })));
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Panic`](crate::Error::Panic), or a fault in the data, if a job has failed since the last wait.
    /// [`NotRecordable`](crate::Error::NotRecordable) if the stream is being captured or recorded.
    pub fn synchronize(&self) -> Result<()> {
        self.refuse_if_recording("a wait")?;
        self.queue.wait()
    }

    /// Reports a failure that has been logged so far, without waiting.
    pub(crate) fn report_failure(&self) -> Result<()> {
        lock(&self.queue.failures).report_ended()
    }

    /// The driver's `CUstream`, for other libraries to enqueue work on, or `None` on the CPU.
    ///
    /// In a [recorded task](crate::flow#recorded-tasks), it is a stream that is being captured, and lasts until the body returns.
    pub fn cuda_handle(&self) -> Option<*mut std::ffi::c_void> {
        let cuda = self.queue.cuda()?;
        self.recorder
            .as_ref()
            .map_or(Some(cuda.stream), |recorder| lock(recorder).foreign_stream(cuda.gpu))
            .map(|stream| stream.0)
    }

    /// What this stream's jobs are planned for. The emulator has the tuning of the oldest GPU.
    pub(crate) fn target(&self) -> Target {
        if self.is_cpu() { Target::Cpu } else { Target::Gpu(self.tuning()) }
    }

    /// The tuning of this stream's GPU. An emulated one counts as the newest.
    pub(crate) fn tuning(&self) -> &'static Tuning {
        Tuning::of(self.device.gpu().map_or(usize::MAX, |gpu| gpu.capability))
    }

    pub(crate) fn is_cpu(&self) -> bool {
        self.device.0 == Kind::Cpu
    }

    /// Checks that a job's memory can be used here.
    #[inline]
    pub(crate) fn admit(&self, binder: &Binder) -> Result<()> {
        if let Some(foreign) =
            binder.accesses.iter().find(|access| access.allocation.device != self.device)
        {
            return Err(self.wrong_device(&foreign.allocation.device));
        }
        if !self.is_cpu() {
            refuse_in_callback()?;
            if binder.has_host_memory {
                return Err(self.wrong_device(&"the host"));
            }
        }
        if let Some(words) = binder.excess_words() {
            return Err(Error::TooManyAxes { words, limit: TABLE_WORDS });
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

    /// Gives a job to the recorder, if there is one.
    #[inline]
    pub(super) fn recorded(
        &self,
        binder: &Binder,
        command: impl FnOnce() -> Option<Command>,
    ) -> Option<Result<()>> {
        let recorder = self.recorder.as_ref()?;
        Some(self.admit(binder).and_then(|()| lock(recorder).push(binder, command())))
    }

    /// Does a job's work now, or records it. If an op panics, the next wait says so, as it would on a GPU.
    ///
    /// # Safety
    /// `work` borrows nothing. It reaches only the memory and the table that `binder` lists.
    pub(crate) unsafe fn run_on_host(
        &self,
        binder: &Binder,
        work: impl Fn() -> Result<()>,
    ) -> Result<()> {
        debug_assert!(self.is_cpu(), "even a job with no items can read a count from the device");
        let (largest_item, site) = (binder.largest_item, Site::current());
        let work =
            move || panics::with_items_of(largest_item, &work).map_err(|error| site.locate(error));
        if self.is_recording() {
            // SAFETY: the caller guarantees that `work` borrows nothing and reaches only what `binder` lists.
            unsafe { self.record_on_host(binder, Box::new(work)) }
        } else {
            self.finish_now(binder, &work)
        }
    }

    pub(super) unsafe fn record_on_host(
        &self,
        binder: &Binder,
        work: Box<dyn Fn() -> Result<()> + '_>,
    ) -> Result<()> {
        // SAFETY: `work` borrows nothing, and the recording keeps what it reaches.
        let work = unsafe {
            std::mem::transmute::<Box<dyn Fn() -> Result<()> + '_>, Box<dyn Fn() -> Result<()>>>(
                work,
            )
        };
        self.recorded(binder, || Some(Command::Run { work, _table: binder.shared_table() }))
            .unwrap_or(Ok(()))
    }

    /// Stands for a job that has nothing to do, on any device.
    pub(crate) fn run_empty(&self, binder: &Binder) -> Result<()> {
        self.recorded(binder, || None).unwrap_or_else(|| self.finish_now(binder, &|| Ok(())))
    }

    pub(super) fn finish_now(&self, binder: &Binder, work: &dyn Fn() -> Result<()>) -> Result<()> {
        self.admit(binder)?;
        let failed = work().err().map(|panic| lock(&self.queue.failures).add_on_host(panic));
        spread_failures(binder, failed.map(|job| (&self.queue, job)));
        Ok(())
    }

    /// Marks the end of the jobs that have been run on this stream so far. It does not wait.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let mut x = stream.zeros(8)?;
    /// fill(&mut x, 1.0f32).run(&stream)?;
    /// let filled = stream.record()?;
    /// filled.synchronize()?;
    /// assert!(filled.is_done()?);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`NotRecordable`](crate::Error::NotRecordable) in a recorded task.
    pub fn record(&self) -> Result<Event> {
        self.refuse_if_recording("an event")?;
        let point = match self.queue.cuda() {
            Some(cuda) => Point::Gpu(Arc::new(OwnedEvent::timed(cuda.gpu)?.recorded(cuda.stream)?)),
            None => Point::Host(Instant::now()),
        };
        Ok(Event { device: self.device.clone(), point })
    }

    /// Makes this stream's later jobs start after `event`. Only a stream on the CPU waits for it now.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let mut x = stream.zeros(8)?;
    /// fill(&mut x, 1.0f32).run(&stream)?;
    /// let other = stream.device().stream()?;
    /// other.wait_for_event(&stream.record()?)?;
    /// assert_eq!(x.iter().sum().run(&other)?, 8.0);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`NotRecordable`](crate::Error::NotRecordable) in a recorded task.
    pub fn wait_for_event(&self, event: &Event) -> Result<()> {
        self.refuse_if_recording("an event")?;
        match (self.queue.cuda(), &event.point) {
            (Some(cuda), Point::Gpu(raw)) => raw.make_stream_wait(cuda.gpu, cuda.stream),
            _ => event.synchronize(),
        }
    }

    /// As [`synchronize`](Self::synchronize), for any async runtime. It covers the jobs that have
    /// been run when it is called.
    pub fn finished(&self) -> impl Future<Output = Result<()>> + Send + use<> {
        let (queue, progress) = (self.queue.clone(), self.queue.progress());
        let event = self.refuse_wait().and_then(|()| self.record());
        async move {
            event?.await?;
            queue.settle(progress)
        }
    }

    /// Whether the stream's jobs become part of a caller's graph.
    pub(crate) fn is_captured(&self) -> Result<bool> {
        let cuda = self.queue.cuda().filter(|_| !self.is_recording());
        cuda.map_or(Ok(false), |cuda| Ok(cuda.gpu.driver.capture_id(cuda.stream)?.is_some()))
    }

    pub(crate) fn is_recording(&self) -> bool {
        self.recorder.is_some()
    }

    pub(crate) fn refuse_if_recording(&self, what: &'static str) -> Result<()> {
        if self.is_recording() { Err(not_in_a_recording(what)) } else { Ok(()) }
    }

    /// Jobs that are recorded or captured have not run, and cannot be waited for.
    pub(crate) fn refuse_wait(&self) -> Result<()> {
        self.refuse_if_recording("a wait")?;
        self.queue.cuda().map_or(Ok(()), |cuda| cuda.gpu.refuse_wait(cuda.stream))
    }

    /// Checks that a recording stream's task may make this access.
    pub(crate) fn permit(&self, access: &Access) -> Result<()> {
        self.recorder.as_ref().map_or(Ok(()), |recorder| lock(recorder).permit(access))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if let (Kind::Cuda(gpu), None, false) = (self.device.0, self.adopted(), self.is_twin) {
            SPARE_QUEUES.lock(gpu).push(self.queue.clone());
        }
    }
}

//! Jobs on a stream that the caller is capturing.
//!
//! The graph can be replayed on any stream, beside other graphs, and long after this stream is gone. So its jobs use nothing
//! of the queue's. The graph owns their scratch and their failure word, and keeps their buffers and modules alive.

use super::queue::{Control, Queue};
use super::replays::Replays;
use super::{Access, Allocation, Memory, Purpose, Stream};
use crate::cuda::{Gpu, Kept};
use crate::error::{Error, Result};
use crate::util::lock;
use rustc_hash::FxHashMap;
use std::ffi::c_void;
use std::sync::{Arc, Mutex};
use warpiter_device::failure::Reporter;
use warpiter_device::kernel::{Scratch, Tickets};

/// What one stream's jobs in one capture share. They run in turn, as on the stream.
pub(super) struct Capture {
    pub(super) id: u64,
    gpu: &'static Gpu,
    /// A launch holds this lock from its plan until the kernel is on the stream.
    pub(super) kernels: Mutex<Kernels>,
    /// By the address of each.
    kept: Mutex<FxHashMap<usize, Kept>>,
    /// Scratch that nothing else has is free for the next job.
    scratch: Mutex<Vec<Arc<Allocation>>>,
}

/// The tickets and the failure word, which are made when a kernel first needs them.
#[derive(Default)]
pub(super) struct Kernels {
    control: Option<Arc<Allocation>>,
    banks: [usize; 2],
    pub(super) replays: Option<Arc<Replays>>,
    fallible: u64,
}

unsafe extern "system" fn release(capture: *const c_void) {
    // SAFETY: the driver calls this once, with the pointer that `Queue::capture` gave up.
    let capture = unsafe { Arc::from_raw(capture.cast::<Capture>()) };
    capture.gpu.drop_later(Box::new(capture));
}

impl Queue {
    /// The capture that its stream, which the caller holds, is in.
    #[inline]
    pub(super) fn capture(&self) -> Result<Option<Arc<Capture>>> {
        let Some(cuda) = self.cuda() else { return Ok(None) };
        cuda.gpu.driver.capture_id(cuda.stream)?.map(|id| self.join_capture(id)).transpose()
    }

    #[cold]
    fn join_capture(&self, id: u64) -> Result<Arc<Capture>> {
        let Some(cuda) = self.cuda() else { unreachable!("only a GPU has captures") };
        cuda.gpu.drop_unused();
        let mut last = lock(&cuda.capture);
        if let Some(capture) = last.1.upgrade().filter(|_| last.0 == id) {
            return Ok(capture);
        }
        let (kernels, kept, scratch) = Default::default();
        let capture = Arc::new(Capture { id, gpu: cuda.gpu, kernels, kept, scratch });
        let current = cuda.gpu.enter()?;
        let (graph, _) = current.capture_of(cuda.stream)?.ok_or(FAILED)?;
        // SAFETY: the graph has this reference until it, its copies and their launches are all gone.
        unsafe { current.attach(graph, release, Arc::into_raw(capture.clone()).cast())? };
        *last = (id, Arc::downgrade(&capture));
        Ok(capture)
    }
}

pub(super) const FAILED: Error =
    Error::NotRecordable { what: "a job", whole: "a capture that has failed" };

impl Capture {
    /// Has the graph keep something, unless it has what is at this address.
    pub(super) fn keep(&self, address: usize, kept: impl FnOnce() -> Kept) {
        lock(&self.kept).entry(address).or_insert_with(kept);
    }

    pub(super) fn keep_memory(&self, accesses: &[Access]) {
        for Access { allocation, .. } in accesses {
            let is_scratch = || lock(&self.scratch).iter().any(|own| Arc::ptr_eq(own, allocation));
            if allocation.is_owned() && !is_scratch() {
                self.keep(Arc::as_ptr(allocation).addr(), || Box::new(allocation.clone()));
            }
        }
    }

    /// At least so many bytes, for one job.
    pub(super) fn scratch(&self, stream: &Stream, bytes: usize) -> Result<Arc<Allocation>> {
        let all = lock(&self.scratch);
        let free = all.iter().filter(|own| own.bytes >= bytes && Arc::strong_count(own) == 1);
        if let Some(least) = free.min_by_key(|own| own.bytes) {
            return Ok(least.clone());
        }
        drop(all);
        let new = Arc::new(stream.allocate_apart(bytes)?);
        Ok(lock(&self.scratch).push_mut(new).clone())
    }
}

impl Kernels {
    /// Returns the control memory. Each replay clears that first, as a panic in the last one can have left it
    /// set.
    fn control(&mut self, stream: &Stream) -> Result<&Arc<Allocation>> {
        let control = match self.control.take() {
            Some(control) => control,
            None => {
                let control = Arc::new(stream.allocate_apart(size_of::<Control>())?);
                // SAFETY: the allocation has that size.
                unsafe {
                    stream.zero(
                        Memory { allocation: None, ..Memory::of(&control) },
                        size_of::<Control>(),
                    )?
                };
                control
            }
        };
        Ok(self.control.insert(control))
    }

    /// For the next kernel, as the queue's own scratch is.
    pub(super) fn scratch(
        &mut self,
        stream: &Stream,
        kind: Tickets,
        bytes: usize,
    ) -> Result<Scratch> {
        let partials = stream.allocate(bytes, Purpose::Scratch)?.first();
        let control = self.control(stream)?.first().cast();
        self.banks[kind as usize] ^= 1;
        Ok(Scratch {
            partials,
            bytes,
            ..Control::tickets(control, kind, self.banks[kind as usize])
        })
    }

    /// For the next kernel that can fail.
    pub(super) fn reporter(
        &mut self,
        stream: &Stream,
        capture: &Arc<Capture>,
        kernel: u64,
    ) -> Result<Reporter> {
        let replays = match self.replays.take() {
            Some(replays) => replays,
            None => {
                let replays = Replays::new(
                    capture.gpu,
                    self.control(stream)?.clone(),
                    Arc::downgrade(capture),
                )?;
                lock(&stream.queue.failures).watch_replays(replays.clone());
                replays
            }
        };
        self.fallible += 1;
        Ok(self.replays.insert(replays).reporter(self.fallible, kernel))
    }
}

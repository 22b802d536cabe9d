//! Queues on other libraries' streams. A stream's handle is used only while a [`Hold`] vouches for it.

use super::{Keeper, Queue, Stream};
use crate::backend::cuda::{Gpu, RawStream, refuse_in_callback};
use crate::backend::lock;
use crate::place::Kind;
use crate::{Device, Result};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::{self, ThreadId};

/// The idle queues that a GPU keeps for use again. Each has 4 MiB of its memory.
const MOST_IDLE: usize = 32;

/// Dropping it leaves an event behind the queue's jobs, which stands for the stream from then on.
#[derive(Debug)]
pub(super) struct Hold {
    queue: Arc<Queue>,
    _keeper: Keeper,
}

impl Drop for Hold {
    fn drop(&mut self) {
        let Some(cuda) = self.queue.cuda() else { return };
        // A host task can run under the turn.
        let turn = refuse_in_callback().ok().map(|()| lock(&self.queue.turn));
        let (mut milestones, jobs) =
            (lock(&cuda.milestones), self.queue.enqueued.load(Ordering::Acquire));
        if turn.is_some() && !self.queue.has_ended(jobs) {
            // Without the event, waiters wait for the whole GPU.
            let _ = milestones.add(cuda, jobs);
        }
        milestones.holders -= 1;
    }
}

struct Guest {
    queue: Arc<Queue>,
    /// The handle, and its thread if it is the per-thread one.
    name: (RawStream, Option<ThreadId>),
    /// A new stream can get a destroyed one's handle while that one's work still runs. This is unknown during a capture.
    id: Option<u64>,
}

/// One GPU's queues for streams that are known only by their handles. The one that was used last is at the end.
#[derive(Default)]
pub(crate) struct Guests(Vec<Guest>);

impl Guests {
    /// Removes the oldest queues that no longer have anything to do or to report.
    fn evict(&mut self) -> Vec<Guest> {
        let old = ..self.0.len().saturating_sub(MOST_IDLE);
        let is_idle = |Guest { queue, .. }: &mut Guest| {
            queue.cuda().is_some_and(|cuda| lock(&cuda.milestones).holders == 0)
                && queue.has_reached(queue.enqueued.load(Ordering::Acquire))
                && !lock(&queue.failures).has_replays()
        };
        self.0.extract_if(old, is_idle).collect()
    }
}

fn new_queue(gpu: &'static Gpu, stream: RawStream, thread: Option<ThreadId>) -> Result<Arc<Queue>> {
    let queue = Queue::on_gpu(&Device(Kind::Cuda(gpu)), gpu, stream, Some(Box::new(())))?;
    if let Some(cuda) = queue.cuda().filter(|_| !stream.is_legacy()) {
        let mut milestones = lock(&cuda.milestones);
        (milestones.holders, milestones.thread) = (0, thread);
    }
    Ok(queue)
}

impl Stream {
    fn holding(gpu: &'static Gpu, queue: Arc<Queue>, keeper: Keeper) -> Self {
        let mut stream = Self::with(queue.clone(), Device(Kind::Cuda(gpu)));
        if let Some(cuda) = queue.cuda().filter(|cuda| !cuda.stream.is_legacy()) {
            lock(&cuda.milestones).holders += 1;
            stream.hold = Some(Arc::new(Hold { queue, _keeper: keeper }));
        }
        stream
    }

    /// One with a queue of its own, on a stream that is alive until the result and its twins are dropped.
    pub(crate) fn on_callers(gpu: &'static Gpu, stream: RawStream) -> Result<Self> {
        Ok(Self::holding(gpu, new_queue(gpu, stream, None)?, Box::new(())))
    }

    /// The same, with the queue that this stream has had before, so that it is cheap enough for each call.
    pub(crate) fn borrow(gpu: &'static Gpu, stream: RawStream, keeper: Keeper) -> Result<Self> {
        let name = (stream, (stream == RawStream::PER_THREAD).then(|| thread::current().id()));
        let is_known = !stream.is_legacy() && gpu.driver.capture_id(stream)?.is_none();
        let id = is_known.then(|| gpu.driver.stream_id(stream)).transpose()?;
        let is_same =
            |guest: &Guest| guest.name == name && guest.id.zip(id).is_none_or(|(a, b)| a == b);
        let mut guests = lock(&gpu.guests);
        if let Some(index) = guests.0.iter().rposition(is_same) {
            let guest = guests.0.remove(index);
            let guest = guests.0.push_mut(Guest { id: guest.id.or(id), ..guest });
            return Ok(Self::holding(gpu, guest.queue.clone(), keeper));
        }
        let evicted = guests.evict();
        // Making a queue and dropping one can run other libraries' code.
        drop((guests, evicted));
        let queue = new_queue(gpu, stream, name.1)?;
        lock(&gpu.guests).0.push(Guest { queue: queue.clone(), name, id });
        Ok(Self::holding(gpu, queue, keeper))
    }
}

/// The end of the jobs that a stream had. It stays valid after the stream is destroyed.
#[derive(Clone, Debug)]
pub struct Mark {
    queue: Arc<Queue>,
    job: u64,
}

impl Mark {
    /// That of a stream's jobs so far, unless they are on the CPU, recorded or captured.
    pub fn new(stream: &Stream) -> Result<Option<Self>> {
        if !stream.device.is_cuda() || stream.is_recording() || stream.is_captured()? {
            return Ok(None);
        }
        let job = stream.queue.enqueued.load(Ordering::Acquire);
        stream.add_milestone().map(|()| Some(Self { queue: stream.queue.clone(), job }))
    }

    /// Whether the jobs are known to have ended.
    pub fn is_reached(&self) -> bool {
        self.queue.has_reached(self.job)
    }

    /// Waits for the jobs.
    pub fn wait(&self) -> Result<()> {
        self.queue.wait_for(self.job)
    }

    /// Makes it the later of itself and another on its stream.
    pub fn advance_to(&mut self, other: &Self) {
        self.job = self.job.max(other.job);
    }

    /// Whether the two are on one stream.
    pub fn is_in_line_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.queue, &other.queue)
    }
}

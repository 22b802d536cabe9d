//! Queues on other libraries' streams. A stream's handle is used only while a [`Hold`] vouches for it.

use super::stream::KeepAlive;
use super::{Device, Kind, Queue, Stream};
use crate::cuda::{Gpu, PerGpu, RawStream, refuse_in_callback};
use crate::error::{Error, Result};
use crate::util::lock;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::{self, ThreadId};

/// The idle queues that a GPU keeps for use again. Each has 4 MiB of its memory.
const MOST_IDLE: usize = 32;

/// Dropping a hold leaves an event behind the queue's jobs, which stands for the stream from then on.
#[derive(Debug)]
pub(super) struct Hold {
    queue: Arc<Queue>,
    _keep_alive: KeepAlive,
}

impl Drop for Hold {
    fn drop(&mut self) {
        let Some(cuda) = self.queue.cuda() else { return };
        // A host task can run under the turn.
        let turn = refuse_in_callback().ok().map(|()| lock(&self.queue.turn));
        let (mut events, jobs) = (lock(&cuda.events), self.queue.enqueued.load(Ordering::Acquire));
        if turn.is_some() && !self.queue.has_ended(jobs) {
            // Without the event, waiters wait for the whole GPU.
            let _ = events.add(cuda, jobs);
        }
        events.holders -= 1;
    }
}

struct External {
    queue: Arc<Queue>,
    /// The handle, and its thread if it is the per-thread one.
    name: (RawStream, Option<ThreadId>),
    /// A new stream can get a destroyed one's handle while that one's work still runs. This is unknown during a capture.
    id: Option<u64>,
}

/// One GPU's queues for streams that are known only by their handles. The one that was used last is at the end.
#[derive(Default)]
struct Externals(Vec<External>);

static EXTERNALS: PerGpu<Externals> = PerGpu::new();

impl Externals {
    /// Removes the oldest queues that no longer have anything to do or to report.
    fn evict(&mut self) -> Vec<External> {
        let old = ..self.0.len().saturating_sub(MOST_IDLE);
        let is_idle = |External { queue, .. }: &mut External| {
            queue.cuda().is_some_and(|cuda| lock(&cuda.events).holders == 0)
                && queue.has_reached(queue.enqueued.load(Ordering::Acquire))
                && !lock(&queue.failures).has_news()
        };
        self.0.extract_if(old, is_idle).collect()
    }
}

fn new_queue(gpu: &'static Gpu, stream: RawStream, thread: Option<ThreadId>) -> Result<Arc<Queue>> {
    let queue = Queue::on_gpu(&Device(Kind::Cuda(gpu)), gpu, stream, Some(Box::new(())))?;
    if let Some(cuda) = queue.cuda().filter(|_| !stream.is_legacy()) {
        let mut events = lock(&cuda.events);
        (events.holders, events.thread) = (0, thread);
    }
    Ok(queue)
}

fn holding(gpu: &'static Gpu, queue: Arc<Queue>, keep_alive: KeepAlive) -> Stream {
    let mut stream = Stream::with(queue.clone(), Device(Kind::Cuda(gpu)));
    if let Some(cuda) = queue.cuda().filter(|cuda| !cuda.stream.is_legacy()) {
        lock(&cuda.events).holders += 1;
        stream.hold = Some(Arc::new(Hold { queue, _keep_alive: keep_alive }));
    }
    stream
}

/// One with a queue of its own, on a stream that is alive until the result and its twins are dropped.
pub(super) fn wrap_stream(gpu: &'static Gpu, stream: RawStream) -> Result<Stream> {
    Ok(holding(gpu, new_queue(gpu, stream, None)?, Box::new(())))
}

/// Wraps another library's stream in the queue that it has had before, which is cheap enough for each call.
pub(crate) fn borrow_stream(
    gpu: &'static Gpu,
    stream: RawStream,
    keep_alive: KeepAlive,
) -> Result<Stream> {
    let name = (stream, (stream == RawStream::PER_THREAD).then(|| thread::current().id()));
    let is_known = !stream.is_legacy() && gpu.driver.capture_id(stream)?.is_none();
    let id = is_known.then(|| gpu.driver.stream_id(stream)).transpose()?;
    let is_same = |external: &External| {
        external.name == name && external.id.zip(id).is_none_or(|(a, b)| a == b)
    };
    let mut externals = EXTERNALS.lock(gpu);
    if let Some(index) = externals.0.iter().rposition(is_same) {
        let external = externals.0.remove(index);
        let external = externals.0.push_mut(External { id: external.id.or(id), ..external });
        return Ok(holding(gpu, external.queue.clone(), keep_alive));
    }
    let evicted = externals.evict();
    // Making a queue and dropping one can run other libraries' code.
    drop((externals, evicted));
    let queue = new_queue(gpu, stream, name.1)?;
    EXTERNALS.lock(gpu).0.push(External { queue: queue.clone(), name, id });
    Ok(holding(gpu, queue, keep_alive))
}

/// Takes the first failure that no wait has reported, from each borrowed stream. It does not wait.
pub(crate) fn unreported_on_borrowed() -> Vec<Error> {
    let queues =
        |gpu| EXTERNALS.lock(gpu).0.iter().map(|own| own.queue.clone()).collect::<Vec<_>>();
    EXTERNALS
        .gpus()
        .into_iter()
        .flat_map(queues)
        .filter_map(|queue| lock(&queue.failures).report_ended().err())
        .collect()
}

/// The end of the jobs that a stream had. It stays valid after the stream is destroyed.
#[derive(Clone, Debug)]
pub struct JobEvent {
    queue: Arc<Queue>,
    job: u64,
}

impl JobEvent {
    /// Makes an event for a stream's jobs so far, unless they are on the CPU, recorded or captured.
    pub fn new(stream: &Stream) -> Result<Option<Self>> {
        if !stream.device.is_cuda() || stream.is_recording() || stream.is_captured()? {
            return Ok(None);
        }
        let job = stream.queue.enqueued.load(Ordering::Acquire);
        stream.queue.record_event().map(|()| Some(Self { queue: stream.queue.clone(), job }))
    }

    /// Whether the jobs are known to have ended.
    pub fn is_reached(&self) -> bool {
        self.queue.has_reached(self.job)
    }

    /// Waits for the jobs.
    pub fn wait(&self) -> Result<()> {
        self.queue.wait_for(self.job)
    }

    /// Moves the event forward to `other`, which is on the same stream, if that is later.
    pub fn advance_to(&mut self, other: &Self) {
        self.job = self.job.max(other.job);
    }

    /// Whether the two are on one stream.
    pub fn is_in_line_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.queue, &other.queue)
    }
}

//! How others wait for a queue's jobs, without waiting for later ones and without a stream that they must not touch.
//!
//! A queue's stream cannot take an event while it is being captured, nor once its owner may have destroyed it.

use super::queue::{Cuda, Queue};
use crate::cuda::{Gpu, OwnedEvent};
use crate::error::Result;
use crate::util::lock;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::{self, ThreadId};

/// A job that is older than all of these is waited for with the oldest.
const MOST: usize = 16;

#[derive(Debug)]
pub(super) struct EventRing {
    /// Each with the number of the jobs before it, which ascends.
    ring: VecDeque<(u64, Arc<OwnedEvent>)>,
    /// For a job that has none after it.
    end: Arc<OwnedEvent>,
    /// The end of the jobs in the capture with this number, when the stream was last let go.
    captured: Option<(u64, Arc<OwnedEvent>)>,
    /// How many handles vouch that the stream is alive. It falls only under the queue's turn too, so either lock pins it.
    pub(super) holders: usize,
    /// The only thread on which the handle means this stream, if it is the per-thread one.
    pub(super) thread: Option<ThreadId>,
}

/// An event at or after the end of a job.
pub(super) enum End {
    /// With the number of the jobs that are before it.
    Live(Arc<OwnedEvent>, u64),
    /// An event in the waiter's own capture.
    Captured(Arc<OwnedEvent>),
}

impl EventRing {
    pub(super) fn new(gpu: &'static Gpu) -> Result<Self> {
        let end = Arc::new(OwnedEvent::new(gpu)?);
        Ok(Self { ring: VecDeque::new(), end, captured: None, holders: 1, thread: None })
    }

    /// Whether this thread can name the stream.
    pub(super) fn is_held(&self) -> bool {
        self.holders > 0 && self.thread.is_none_or(|own| own == thread::current().id())
    }

    /// The first one after a job.
    pub(super) fn after(&self, job: u64) -> Option<&(u64, Arc<OwnedEvent>)> {
        self.ring.iter().find(|(before, _)| *before >= job)
    }

    /// Adds one at the end of a held stream that has had so many jobs.
    pub(super) fn add(&mut self, cuda: &Cuda, jobs: u64) -> Result<()> {
        if self.ring.back().is_some_and(|(last, _)| *last >= jobs) {
            return Ok(());
        }
        if let Some(capture) = cuda.gpu.driver.capture_id(cuda.stream)? {
            self.captured =
                Some((capture, Arc::new(OwnedEvent::new(cuda.gpu)?.recorded(cuda.stream)?)));
            return Ok(());
        }
        let oldest = (self.ring.len() == MOST).then(|| self.ring.pop_front()).flatten();
        let event =
            oldest.map_or_else(|| OwnedEvent::new(cuda.gpu).map(Arc::new), |old| Ok(old.1))?;
        event.record(cuda.stream).map(|()| self.ring.push_back((jobs, event)))
    }

    /// The end of the stream's work in this capture, if it is in that.
    fn end_in(&self, cuda: &Cuda, capture: u64) -> Result<Option<Arc<OwnedEvent>>> {
        if !self.is_held() {
            return Ok(self
                .captured
                .clone()
                .filter(|(own, _)| *own == capture)
                .map(|(_, end)| end));
        }
        let is_in = cuda.gpu.driver.capture_id(cuda.stream).is_ok_and(|own| own == Some(capture));
        is_in.then(|| OwnedEvent::new(cuda.gpu)?.recorded(cuda.stream).map(Arc::new)).transpose()
    }
}

impl Queue {
    /// What a waiter, which may be in a capture, must come after to be behind a job. With nothing, the job has ended.
    ///
    /// Most jobs record no event, which keeps work on one stream cheap. This gives the next recorded event, or
    /// else the end of all that the stream has now. If there can be neither, it waits for the whole GPU.
    pub(super) fn end_of(&self, job: u64, capture: Option<u64>) -> Result<Option<End>> {
        let Some(cuda) = self.cuda().filter(|_| !self.has_ended(job)) else { return Ok(None) };
        let events = lock(&cuda.events);
        if let Some(end) =
            capture.map(|capture| events.end_in(cuda, capture)).transpose()?.flatten()
        {
            return Ok(Some(End::Captured(end)));
        }
        let live = |(upto, event): &(u64, Arc<OwnedEvent>)| Some(End::Live(event.clone(), *upto));
        if let Some(found) = events.after(job) {
            return Ok(live(found));
        }
        if events.is_held() && cuda.gpu.driver.is_live(cuda.stream)? {
            let now = self.enqueued.load(Ordering::Acquire);
            events.end.record(cuda.stream)?;
            return Ok(Some(End::Live(events.end.clone(), now)));
        }
        // A captured job is not running, so only those before it count.
        let launched = self.launched.load(Ordering::Acquire);
        if self.has_ended(job.min(launched)) {
            return Ok(None);
        } else if let Some(found) = events.after(job.min(launched)) {
            return Ok(live(found));
        }
        drop(events);
        cuda.gpu.enter()?.wait_for_all()?;
        self.note_ended(launched);
        Ok(None)
    }

    /// Waits for a job, from any thread and at any time.
    pub(super) fn wait_for(&self, job: u64) -> Result<()> {
        match self.end_of(job, None)? {
            Some(End::Live(event, _)) => event.wait(),
            _ => Ok(()),
        }
    }

    /// Whether the jobs up to this one are known, or found by a recorded event, to have ended.
    pub(super) fn has_reached(&self, job: u64) -> bool {
        let job = job.min(self.launched.load(Ordering::Acquire));
        let Some(cuda) = self.cuda().filter(|_| !self.has_ended(job)) else { return true };
        let found = lock(&cuda.events).after(job).cloned();
        // If the context is lost, nothing runs any more.
        let reached = found.filter(|(_, event)| event.is_done().unwrap_or(true));
        reached.map(|(upto, _)| self.note_ended(upto)).is_some()
    }
}

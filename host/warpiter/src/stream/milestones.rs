//! Events between a queue's jobs, by which another queue can wait for those before and not for those after.

use super::queue::Cuda;
use crate::Result;
use crate::backend::cuda::{Gpu, Marker};
use std::collections::VecDeque;

/// A job that is older than all of these is waited for with the oldest.
const MOST: usize = 16;

#[derive(Debug)]
pub(super) struct Milestones {
    /// Each with the number of the jobs before it, which ascends.
    ring: VecDeque<(u64, Marker)>,
    /// For a job that has none after it. It is not kept, as the stream may be being captured.
    end: Marker,
}

impl Milestones {
    pub(super) fn new(gpu: &'static Gpu) -> Result<Self> {
        Ok(Self { ring: VecDeque::new(), end: Marker::new(gpu)? })
    }

    /// Adds one at the end of their queue, which has had so many jobs.
    pub(super) fn add(&mut self, queue: &Cuda, jobs: u64) -> Result<()> {
        if self.ring.back().is_none_or(|(last, _)| *last < jobs) {
            let oldest = (self.ring.len() == MOST).then(|| self.ring.pop_front()).flatten();
            let marker = oldest.map_or_else(|| Marker::new(queue.gpu), |(_, marker)| Ok(marker))?;
            self.ring.push_back((jobs, marker.recorded(queue.stream)?));
        }
        Ok(())
    }

    /// Makes `waiter` wait for a job of their queue, which has had so many. Says how many it then waits for.
    pub(super) fn hold_back(
        &self,
        waiter: &Cuda,
        job: u64,
        (queue, jobs): (&Cuda, u64),
    ) -> Result<u64> {
        let (upto, marker) = match self.ring.iter().find(|(before, _)| *before >= job) {
            Some((before, marker)) => (*before, marker),
            None => self.end.record(queue.stream).map(|()| (jobs, &self.end))?,
        };
        marker.hold_back(waiter.gpu, waiter.stream).map(|()| upto)
    }
}

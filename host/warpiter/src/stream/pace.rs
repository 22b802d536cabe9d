//! What a queue keeps alive for work in flight, and the limit on how much of that there is.

use super::{Queue, Stream};
use crate::Result;
use crate::backend::cuda::{Kept, Marker};
use crate::backend::lock;
use std::collections::VecDeque;
use std::sync::atomic::Ordering;

/// The tasks between two checkpoints, and the checkpoints that the host can be ahead by.
const STRIDE: usize = 256;
const AHEAD: usize = 3;

#[derive(Debug, Default)]
pub(super) struct Pace {
    /// Each with the job after which it can go.
    kept: VecDeque<(u64, Kept)>,
    tasks: usize,
    checkpoints: VecDeque<(Marker, (u64, u64))>,
}

impl Pace {
    /// What was kept for jobs up to this one.
    pub(super) fn release(&mut self, job: u64) -> Vec<(u64, Kept)> {
        self.kept.drain(..self.kept.partition_point(|(last, _)| *last <= job)).collect()
    }
}

impl Queue {
    /// Keeps something until the last job that has been noted has ended.
    pub(super) fn keep(&self, kept: Kept) {
        let mut pace = lock(&self.pace);
        pace.kept.push_back((self.enqueued.load(Ordering::Acquire), kept));
    }
}

impl Stream {
    /// Keeps something until all that is now on the stream has ended. Holding it costs as much as a long run of tasks.
    pub(crate) fn keep(&self, kept: Kept) -> Result<()> {
        self.queue.note(&lock(&self.queue.turn), &[], None);
        self.queue.keep(kept);
        self.pace(STRIDE / 8)
    }

    /// Counts so many tasks, and waits if the GPU is about a thousand behind.
    pub(crate) fn pace(&self, tasks: usize) -> Result<()> {
        let mut pace = lock(&self.queue.pace);
        pace.tasks += tasks;
        if pace.tasks < STRIDE {
            return Ok(());
        }
        pace.tasks = 0;
        drop(pace);
        let progress = self.queue.progress();
        let Some(cuda) = self.queue.cuda() else {
            self.queue.observe(progress);
            return Ok(());
        };
        let marker = Marker::new(cuda.gpu)?.recorded(cuda.stream)?;
        let mut pace = lock(&self.queue.pace);
        pace.checkpoints.push_back((marker, progress));
        let oldest =
            (pace.checkpoints.len() > AHEAD).then(|| pace.checkpoints.pop_front()).flatten();
        drop(pace);
        oldest.map_or(Ok(()), |(marker, progress)| {
            marker.wait().map(|()| self.queue.observe(progress))
        })
    }
}

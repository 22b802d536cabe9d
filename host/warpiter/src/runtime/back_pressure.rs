//! What a queue keeps alive for work in flight, and the limit on how much of that there is.

use super::Queue;
use crate::cuda::{Kept, OwnedEvent};
use crate::error::Result;
use crate::util::lock;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// The tasks between two checkpoints, and the checkpoints that the host can be ahead by.
const STRIDE: usize = 256;
const AHEAD: usize = 3;

#[derive(Debug, Default)]
pub(super) struct BackPressure {
    /// Each with the job after which it can go.
    kept: VecDeque<(u64, Kept)>,
    tasks: usize,
    checkpoints: VecDeque<(OwnedEvent, (u64, u64))>,
}

impl BackPressure {
    /// What was kept for jobs up to this one.
    pub(super) fn release(&mut self, job: u64) -> Vec<(u64, Kept)> {
        self.kept.drain(..self.kept.partition_point(|(last, _)| *last <= job)).collect()
    }
}

impl Queue {
    /// Keeps something until the last job that has been noted has ended.
    pub(super) fn keep(&self, kept: Kept) {
        let mut back_pressure = lock(&self.back_pressure);
        back_pressure.kept.push_back((self.enqueued.load(Ordering::Acquire), kept));
    }

    /// Keeps something until all that is now on the stream has ended. Holding it costs as much as a long run of tasks.
    pub(crate) fn hold(self: &Arc<Self>, kept: Kept) -> Result<()> {
        self.note(&lock(&self.turn), &[], None);
        self.keep(kept);
        self.apply_back_pressure(STRIDE / 8)
    }

    /// Counts so many tasks, and waits if the GPU is about a thousand behind.
    pub(crate) fn apply_back_pressure(&self, tasks: usize) -> Result<()> {
        let mut back_pressure = lock(&self.back_pressure);
        back_pressure.tasks += tasks;
        if back_pressure.tasks < STRIDE {
            return Ok(());
        }
        back_pressure.tasks = 0;
        drop(back_pressure);
        let progress = self.progress();
        let Some(cuda) = self.cuda() else {
            self.observe(progress);
            return Ok(());
        };
        let event = OwnedEvent::new(cuda.gpu)?.recorded(cuda.stream)?;
        let mut back_pressure = lock(&self.back_pressure);
        back_pressure.checkpoints.push_back((event, progress));
        let oldest = (back_pressure.checkpoints.len() > AHEAD)
            .then(|| back_pressure.checkpoints.pop_front())
            .flatten();
        drop(back_pressure);
        oldest.map_or(Ok(()), |(event, progress)| event.wait().map(|()| self.observe(progress)))
    }
}

//! What an allocation remembers: which queues use it, and which jobs may have poisoned it.

use super::event_ring::End;
use super::poison::Poison;
use super::queue::Turn;
use super::{Mode, Queue};
use crate::cuda::{Gpu, OwnedEvent, RawStream};
use crate::error::Result;
use crate::util::lock;
use smallvec::SmallVec;
use std::sync::{Arc, Mutex};

/// One queue's last jobs on the allocation. Job numbers start at 1.
#[derive(Debug)]
struct Use {
    queue: Arc<Queue>,
    last: u64,
    last_write: u64,
    /// In an allocation that is marked, an event after the last job.
    event: Option<Arc<OwnedEvent>>,
}

/// A job that an access must come after.
pub(super) struct Conflict<'a> {
    pub(super) queue: &'a Arc<Queue>,
    pub(super) job: u64,
    /// An event at or after its end.
    pub(super) event: Option<&'a Arc<OwnedEvent>>,
}

impl Conflict<'_> {
    /// As [`Queue::end_of`].
    pub(super) fn end(&self, capture: Option<u64>) -> Result<Option<End>> {
        match self.event.filter(|_| !self.queue.has_ended(self.job)) {
            Some(event) => Ok(Some(End::Live(event.clone(), self.job))),
            None => self.queue.end_of(self.job, capture),
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct History {
    uses: SmallVec<[Use; 1]>,
    pub(crate) poison: Poison,
}

impl History {
    /// The jobs that an access must come after.
    pub(super) fn conflicts(&self, mode: Mode) -> impl Iterator<Item = Conflict<'_>> {
        self.uses.iter().map(move |used| Conflict {
            queue: &used.queue,
            job: if mode == Mode::Read { used.last_write } else { used.last },
            event: used.event.as_ref(),
        })
    }

    #[inline]
    pub(super) fn note(
        &mut self,
        queue: &Arc<Queue>,
        job: u64,
        mode: Mode,
        event: Option<Arc<OwnedEvent>>,
    ) {
        let index = self
            .uses
            .iter()
            .position(|used| Arc::ptr_eq(&used.queue, queue))
            .unwrap_or_else(|| {
                self.uses.retain(|used| !used.queue.has_ended(used.last));
                self.uses.push(Use { queue: queue.clone(), last: 0, last_write: 0, event: None });
                self.uses.len() - 1
            });
        self.uses[index].last = job;
        self.uses[index].event = event;
        if mode != Mode::Read {
            self.uses[index].last_write = job;
        }
    }

    /// Forgets the uses that a write on `queue` has been put behind, as whatever follows that follows them.
    pub(super) fn forget_followed(&mut self, queue: &Arc<Queue>, turn: &Turn) {
        self.uses.retain(|used| {
            Arc::ptr_eq(&used.queue, queue) || !turn.is_behind(&used.queue, used.last)
        });
    }

    pub(super) fn has_one_queue(&self) -> bool {
        self.uses.len() == 1
    }

    /// Gives `work` a stream that is behind every job that may still use the allocation.
    pub(crate) fn join(&self, gpu: &Gpu, work: impl FnOnce(RawStream) -> Result<()>) -> Result<()> {
        match self.uses.iter().rfind(|used| !used.queue.has_ended(used.last)) {
            Some(last) => last.queue.behind(self.conflicts(Mode::Write), work),
            None => work(gpu.transfers),
        }
    }
}

/// Waits for the jobs that an access from the host must come after. It reports none of their panics.
pub(crate) fn wait_for_uses(history: &Mutex<History>, mode: Mode) -> Result<()> {
    let pending: SmallVec<[_; 2]> = (lock(history).conflicts(mode))
        .filter(|conflict| !conflict.queue.has_ended(conflict.job))
        .map(|conflict| (conflict.queue.clone(), conflict.job, conflict.event.cloned()))
        .collect();
    pending.into_iter().try_for_each(|(queue, job, event)| {
        event.map_or_else(|| queue.wait_for(job), |event| event.wait())
    })
}

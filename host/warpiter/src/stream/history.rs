//! What an allocation remembers: which queues use it, and which jobs may have spoiled it.

use super::Queue;
use super::queue::Turn;
use crate::Result;
use crate::backend::cuda::{Marker, RawStream};
use crate::backend::lock;
use crate::bind::{Access, Binder, Mode};
use crate::memory::Region;
use smallvec::SmallVec;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};

/// Beyond this many doubts, an allocation merges some. A merged doubt can blame it for a panic in
/// an unrelated job on the same stream, but never hides one.
const MOST_DOUBTS: usize = 32;

/// One queue's last jobs on the allocation. Job numbers start at 1.
#[derive(Debug)]
struct Use {
    queue: Arc<Queue>,
    last: u64,
    last_write: u64,
    /// In an allocation that is marked, an event after the last job.
    marker: Option<Arc<Marker>>,
}

/// A job that an access must come after.
pub(super) struct Conflict<'a> {
    pub(super) queue: &'a Arc<Queue>,
    pub(super) job: u64,
    /// An event at or after its end.
    pub(super) marker: Option<&'a Arc<Marker>>,
}

/// These bytes are good only if none of these jobs panics.
#[derive(Debug)]
struct Doubt {
    queue: Arc<Queue>,
    jobs: RangeInclusive<u64>,
    region: Region,
}

fn touch(a: &RangeInclusive<u64>, b: &RangeInclusive<u64>) -> bool {
    *a.start() <= b.end() + 1 && *b.start() <= a.end() + 1
}

fn hull(a: &RangeInclusive<u64>, b: &RangeInclusive<u64>) -> RangeInclusive<u64> {
    *a.start().min(b.start())..=*a.end().max(b.end())
}

#[derive(Debug, Default)]
pub(crate) struct History {
    uses: SmallVec<[Use; 1]>,
    doubts: SmallVec<[Doubt; 2]>,
}

impl History {
    /// The jobs that an access must come after.
    pub(super) fn conflicts(&self, mode: Mode) -> impl Iterator<Item = Conflict<'_>> {
        self.uses.iter().map(move |used| Conflict {
            queue: &used.queue,
            job: if mode == Mode::Read { used.last_write } else { used.last },
            marker: used.marker.as_ref(),
        })
    }

    #[inline]
    pub(super) fn note(
        &mut self,
        queue: &Arc<Queue>,
        job: u64,
        mode: Mode,
        marker: Option<Arc<Marker>>,
    ) {
        let index = self
            .uses
            .iter()
            .position(|used| Arc::ptr_eq(&used.queue, queue))
            .unwrap_or_else(|| {
                self.uses.retain(|used| !used.queue.has_ended(used.last));
                self.uses.push(Use { queue: queue.clone(), last: 0, last_write: 0, marker: None });
                self.uses.len() - 1
            });
        self.uses[index].last = job;
        self.uses[index].marker = marker;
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

    pub(super) fn has_doubts(&self) -> bool {
        !self.doubts.is_empty()
    }

    /// A stream that is behind every job that may still use the allocation, if any may.
    pub(crate) fn join(&self) -> Result<Option<RawStream>> {
        let Some(Use { queue, .. }) =
            self.uses.iter().rfind(|used| !used.queue.has_ended(used.last))
        else {
            return Ok(None);
        };
        let mut turn = lock(&queue.turn);
        self.conflicts(Mode::Write).try_for_each(|conflict| queue.follow(&mut turn, conflict))?;
        Ok(queue.cuda().map(|cuda| cuda.stream))
    }

    /// The panic that spoiled `region`, once the jobs that wrote it have ended.
    pub(crate) fn check(&self, region: Region) -> Result<()> {
        let mut doubts = self.doubts.iter().filter(|doubt| doubt.region.may_overlap(region));
        doubts
            .find_map(|doubt| lock(&doubt.queue.failures).among(&doubt.jobs).cloned())
            .map_or(Ok(()), Err)
    }

    pub(crate) fn forget_doubts(&mut self) {
        self.doubts.clear();
    }

    fn forget_cleared_doubts(&mut self) {
        self.doubts.retain(|doubt| !doubt.queue.has_succeeded(&doubt.jobs));
    }

    fn add(&mut self, queue: &Arc<Queue>, jobs: &RangeInclusive<u64>, region: Region) {
        let is_full = self.doubts.len() >= MOST_DOUBTS;
        let merges = |old: &&mut Doubt| {
            Arc::ptr_eq(&old.queue, queue)
                && (is_full || old.region == region && touch(&old.jobs, jobs))
        };
        match self.doubts.iter_mut().rfind(merges) {
            Some(old) => (old.jobs, old.region) = (hull(&old.jobs, jobs), old.region.hull(region)),
            None => self.doubts.push(Doubt { queue: queue.clone(), jobs: jobs.clone(), region }),
        }
    }

    fn overwrite(&mut self, written: Region) {
        self.doubts.retain(|doubt| doubt.region != written);
        if self.doubts.is_empty() {
            return;
        }
        self.forget_cleared_doubts();
        for doubt in std::mem::take(&mut self.doubts) {
            doubt
                .region
                .without(written)
                .for_each(|region| self.add(&doubt.queue, &doubt.jobs, region));
        }
    }
}

/// Waits for the jobs that an access from the host must come after. It reports none of their panics.
pub(crate) fn wait_for_uses(history: &Mutex<History>, mode: Mode) -> Result<()> {
    wait_for_others(history, mode, None)
}

/// The same, except for the jobs of one queue.
pub(super) fn wait_for_others(
    history: &Mutex<History>,
    mode: Mode,
    own: Option<&Arc<Queue>>,
) -> Result<()> {
    let pending: SmallVec<[_; 2]> = (lock(history).conflicts(mode))
        .filter(|conflict| own.is_none_or(|own| !Arc::ptr_eq(own, conflict.queue)))
        .filter(|conflict| !conflict.queue.has_ended(conflict.job))
        .map(|conflict| (conflict.queue.clone(), conflict.marker.cloned()))
        .collect();
    pending.into_iter().try_for_each(|(queue, marker)| {
        marker.map_or_else(|| queue.drain(), |marker| marker.wait())
    })
}

/// The jobs that some bytes are good only if none fails.
#[derive(Clone, Debug, Default)]
pub(super) struct Causes(SmallVec<[(Arc<Queue>, RangeInclusive<u64>); 8]>);

impl Causes {
    /// Those of what is read.
    pub(super) fn of(accesses: &[Access]) -> Self {
        let mut causes = Self::default();
        for read in accesses.iter().filter(|access| access.mode != Mode::Write) {
            let mut history = lock(&read.allocation.history);
            history.forget_cleared_doubts();
            for doubt in history.doubts.iter().filter(|doubt| doubt.region.may_overlap(read.region))
            {
                causes.add(&doubt.queue, doubt.jobs.clone());
            }
        }
        causes
    }

    pub(super) fn add(&mut self, queue: &Arc<Queue>, jobs: RangeInclusive<u64>) {
        match self.0.iter_mut().find(|old| Arc::ptr_eq(&old.0, queue) && touch(&old.1, &jobs)) {
            Some((_, old)) => *old = hull(old, &jobs),
            None => self.0.push((queue.clone(), jobs)),
        }
    }

    /// The failure of one of them, all of which have ended.
    pub(super) fn check(&self) -> Result<()> {
        self.0
            .iter()
            .find_map(|(queue, jobs)| lock(&queue.failures).among(jobs).cloned())
            .map_or(Ok(()), Err)
    }

    /// Makes what is written depend on these too.
    pub(super) fn add_to(&self, accesses: &[Access]) {
        if !self.0.is_empty() {
            self.spread(accesses, false);
        }
    }

    /// Makes what is written depend on these alone.
    pub(super) fn replace_in(&self, accesses: &[Access]) {
        self.spread(accesses, true);
    }

    fn spread(&self, accesses: &[Access], overwrites: bool) {
        for write in accesses.iter().filter(|access| access.mode != Mode::Read) {
            let mut history = lock(&write.allocation.history);
            if overwrites {
                history.overwrite(write.region);
            }
            for (queue, jobs) in &self.0 {
                history.add(queue, jobs, write.region);
            }
        }
    }
}

/// Makes a job's outputs depend on whatever its inputs did, and on the job itself if it can panic.
pub(crate) fn spread_failures(binder: &Binder, fallible: Option<(&Arc<Queue>, u64)>) {
    let mut causes = Causes::of(&binder.accesses);
    if let Some((queue, job)) = fallible {
        causes.add(queue, job..=job);
    }
    causes.replace_in(&binder.accesses);
}

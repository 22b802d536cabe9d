//! Which jobs may have poisoned which bytes of an allocation, and how that spreads from a job's inputs to its
//! outputs.

use super::failures::Jobs;
use super::replays::Replays;
use super::{Access, Binder, Mode, Queue, Region};
use crate::error::{Error, Result};
use crate::util::lock;
use smallvec::SmallVec;
use std::sync::Arc;
use warpiter_device::kernel::ranks::{Alarm, Alarms};

/// Beyond this many suspects, an allocation merges some. A merged suspect can blame it for a panic in an
/// unrelated job on the same stream, but never hides one.
const MOST_SUSPECTS: usize = 32;

/// Why some bytes may be bad.
#[derive(Clone, Debug)]
enum Cause {
    /// The bytes are good only if none of these jobs fails.
    Pending(Arc<Queue>, Jobs),
    Failed(Arc<Error>),
    /// The bytes are good only if the last replay of a caller's graph has not failed.
    Replayed(Arc<Replays>),
}

impl Cause {
    /// Takes in the other, if one cause can stand for both. Unless `loosely`, that blames no further job.
    fn absorb(&mut self, other: &Self, loosely: bool) -> bool {
        match (self, other) {
            (Self::Pending(_, own), Self::Pending(_, others)) => own.absorb(others, loosely),
            (Self::Failed(_), Self::Failed(_)) => true,
            (Self::Replayed(own), Self::Replayed(others)) => Arc::ptr_eq(own, others),
            _ => false,
        }
    }

    /// Brings the cause up to date with what is known without asking the device. Returns whether it is still a
    /// cause.
    fn update(&mut self) -> bool {
        let (queue, jobs) = match self {
            Self::Pending(queue, jobs) => (queue, jobs),
            Self::Failed(_) => return true,
            Self::Replayed(replays) => return replays.can_run() || replays.has_ever_failed(),
        };
        let is_settled = queue.has_settled(jobs.last()) || jobs.are_complete();
        jobs.known_failure().map(|error| *self = Self::Failed(error)).is_some() || !is_settled
    }

    /// Returns the failure, if there is one, once the jobs have ended.
    fn check(&self) -> Result<()> {
        let failure = match self {
            Self::Pending(queue, jobs) => lock(&queue.failures).among(jobs),
            Self::Failed(error) => Some(error.clone()),
            Self::Replayed(replays) => return replays.check(),
        };
        failure.map_or(Ok(()), |error| Err(Error::clone(&error)))
    }
}

#[derive(Debug)]
struct Suspect {
    cause: Cause,
    region: Region,
}

/// The suspects of one allocation.
#[derive(Debug, Default)]
pub(crate) struct Poison(SmallVec<[Suspect; 2]>);

impl Poison {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn about(&self, region: Region) -> impl Iterator<Item = &Cause> {
        let poison = self.0.iter().filter(move |suspect| suspect.region.may_overlap(region));
        poison.map(|suspect| &suspect.cause)
    }

    /// The failure that poisoned `region`, once the jobs that wrote it have ended.
    pub(crate) fn check(&self, region: Region) -> Result<()> {
        self.about(region).try_for_each(Cause::check)
    }

    /// Whether `region` is already known to be poisoned.
    pub(crate) fn is_poisoned(&mut self, region: Region) -> bool {
        self.update();
        self.about(region).any(|cause| matches!(cause, Cause::Failed(_)))
    }

    /// Whether no job can have poisoned `region`.
    pub(crate) fn is_good(&mut self, region: Region) -> bool {
        self.update();
        self.about(region).next().is_none()
    }

    fn update(&mut self) {
        self.0.retain(|suspect| suspect.cause.update());
    }

    fn add(&mut self, cause: &Cause, region: Region) {
        let (is_full, mut cause) = (self.0.len() >= MOST_SUSPECTS, cause.clone());
        if !cause.update() {
            return;
        }
        for old in self.0.iter_mut().rev().filter(|old| is_full || old.region == region) {
            if old.cause.absorb(&cause, is_full) {
                old.region = old.region.hull(region);
                return;
            }
        }
        self.0.push(Suspect { cause, region });
    }

    fn overwrite(&mut self, written: Region) {
        self.0.retain(|suspect| suspect.region != written);
        for suspect in std::mem::take(&mut self.0) {
            suspect.region.without(written).for_each(|region| self.add(&suspect.cause, region));
        }
    }
}

/// Why what a job computes may be bad. The first failure that is known stands for all later causes.
#[derive(Clone, Debug, Default)]
pub(super) struct Causes(SmallVec<[Cause; 8]>);

impl Causes {
    /// The causes behind all that `accesses` read.
    pub(super) fn of<'a>(accesses: impl IntoIterator<Item = &'a Access>) -> Self {
        let mut causes = Self::default();
        for read in accesses.into_iter().filter(|access| access.mode.reads()) {
            let poison = &mut lock(&read.allocation.history).poison;
            poison.update();
            poison.about(read.region).for_each(|cause| causes.push(cause.clone()));
        }
        causes
    }

    pub(super) fn add(&mut self, queue: &Arc<Queue>, jobs: Jobs) {
        self.push(Cause::Pending(queue.clone(), jobs));
    }

    pub(super) fn of_replays(replays: &Arc<Replays>) -> Self {
        Self(smallvec::smallvec![Cause::Replayed(replays.clone())])
    }

    pub(super) fn of_error(error: &Error) -> Self {
        Self(smallvec::smallvec![Cause::Failed(Arc::new(error.clone()))])
    }

    /// The flags that show a GPU whether one of them has failed, or `None` if one is known to have. A flag has only the last
    /// job that failed, so a later failure on the same stream raises it too.
    pub(super) fn alarms(&self) -> Option<SmallVec<[Alarm; Alarms::MOST]>> {
        let mut alarms = SmallVec::<[Alarm; Alarms::MOST]>::new();
        for cause in &self.0 {
            let (flag, job) = match cause {
                Cause::Pending(queue, jobs) => (queue.failure_flag(), *jobs.numbers.start()),
                Cause::Replayed(replays) => (replays.flag(), 1),
                Cause::Failed(_) => return None,
            };
            match alarms.iter_mut().find(|known| std::ptr::eq(known.flag, flag)) {
                Some(known) => known.job = known.job.min(job),
                None => alarms.push(Alarm { flag, job }),
            }
        }
        Some(alarms)
    }

    fn push(&mut self, cause: Cause) {
        let has_failed = matches!(self.0.last(), Some(Cause::Failed(_)));
        if !has_failed && !self.0.iter_mut().any(|old| old.absorb(&cause, false)) {
            self.0.push(cause);
        }
    }

    /// The failure of one of them, all of which have ended.
    pub(super) fn check(&self) -> Result<()> {
        self.0.iter().try_for_each(Cause::check)
    }

    /// Makes what is written depend on these too.
    pub(super) fn add_to(&self, accesses: &[Access]) {
        if !self.0.is_empty() {
            self.spread(accesses, false);
        }
    }

    /// Makes what is surely written depend on these alone, and what may be written on these too.
    pub(super) fn replace_in(&self, accesses: &[Access]) {
        self.spread(accesses, true);
    }

    fn spread(&self, accesses: &[Access], overwrites: bool) {
        for write in accesses.iter().filter(|access| access.mode != Mode::Read) {
            let poison = &mut lock(&write.allocation.history).poison;
            if overwrites && write.mode != Mode::WriteSome {
                poison.overwrite(write.region);
            } else {
                poison.update();
            }
            self.0.iter().for_each(|cause| poison.add(cause, write.region));
        }
    }
}

/// Makes a job's outputs depend on whatever its inputs did, and on the job itself if it can panic.
pub(crate) fn spread_failures(binder: &Binder, fallible: Option<(&Arc<Queue>, Jobs)>) {
    let mut causes = Causes::of(binder.suspect_accesses());
    if let Some((queue, job)) = fallible {
        causes.add(queue, job);
    }
    causes.replace_in(&binder.accesses);
}

/// Forgets the earlier failures of what `binder` lists as surely written, by a job that has succeeded.
pub(crate) fn clear_failures(binder: &Binder) {
    for write in binder.accesses.iter().filter(|access| access.mode == Mode::Write) {
        lock(&write.allocation.history).poison.overwrite(write.region);
    }
}

//! A run of jobs that is ordered, and fails, as one.

use super::history::wait_for_uses;
use super::poison::Causes;
use super::{Access, Mode, Queue};
use crate::error::{Error, Result};
use crate::util::lock;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// What errors and drawings call a task.
#[derive(Clone, Debug)]
pub(crate) struct Task {
    pub(crate) number: u64,
    pub(crate) name: Name,
}

#[derive(Clone, Debug)]
pub(crate) enum Name {
    Line(&'static Location<'static>),
    Given(Arc<str>),
    /// The steps of one job. Their failures are those of the task that runs the job, if there is one.
    Job,
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Line(at) => write!(f, "{}:{}", at.file(), at.line()),
            Self::Given(name) => f.write_str(name),
            Self::Job => f.write_str("a job"),
        }
    }
}

impl Task {
    /// The error as this task's, unless it is another's already.
    pub(crate) fn blame(&self, error: Error) -> Error {
        match error {
            Error::Task { .. } => error,
            _ if matches!(self.name, Name::Job) => error,
            _ => Error::Task {
                number: self.number,
                name: self.name.to_string(),
                source: Box::new(error),
            },
        }
    }
}

/// A task whose jobs are being enqueued.
#[must_use = "a task must be ended"]
pub(crate) struct Begun(pub(super) Causes);

impl Queue {
    /// Makes later work come after whatever conflicts with these accesses, on any device.
    pub(crate) fn come_after(self: &Arc<Self>, accesses: &[Access]) -> Result<()> {
        match self.cuda() {
            Some(_) => self.follow_all(&mut lock(&self.turn), accesses, None),
            None => accesses
                .iter()
                .try_for_each(|access| wait_for_uses(&access.allocation.history, access.mode)),
        }
    }

    /// Starts a task that has [come after](Self::come_after) its conflicts. What it overwrites is no longer
    /// poisoned.
    pub(crate) fn begin_task(self: &Arc<Self>, task: &Task, accesses: &[Access]) -> Begun {
        let causes = Causes::of(accesses);
        for overwritten in accesses.chunks(1).filter(|access| access[0].mode == Mode::Write) {
            causes.replace_in(overwritten);
        }
        lock(&self.failures).open_task(task);
        Begun(causes)
    }

    /// Makes all that is now on the stream count as a use of these. What is written is poisoned if any of the
    /// task's inputs is, if any of its jobs fails, or by `failure`.
    pub(crate) fn end_task(
        self: &Arc<Self>,
        Begun(mut causes): Begun,
        accesses: &[Access],
        failure: Option<Error>,
    ) -> Result<()> {
        let mut turn = lock(&self.turn);
        let mut failures = lock(&self.failures);
        if let Some(error) = failure {
            failures.add_on_host(error);
        }
        if let Some(jobs) = failures.close_task() {
            causes.add(self, jobs);
        }
        drop(failures);
        causes.add_to(accesses);
        // Only another member of the same grid task can have come between.
        let followed = self.follow_all(&mut turn, accesses, None);
        self.note(&turn, accesses, None);
        followed
    }

    /// Lets other streams wait for the jobs so far, without waiting for later ones.
    pub(crate) fn record_event(&self) -> Result<()> {
        let jobs = self.enqueued.load(Ordering::Acquire);
        self.cuda().map_or(Ok(()), |cuda| lock(&cuda.events).add(cuda, jobs))
    }

    /// Keeps the failures of the jobs so far out of later waits. They stay with the jobs' outputs.
    pub(crate) fn disown_failures(&self) {
        lock(&self.failures).disown();
    }
}

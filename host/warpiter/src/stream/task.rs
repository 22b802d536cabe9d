//! A run of jobs that is ordered, and fails, as one.

use super::Stream;
use super::doubts::Causes;
use super::history::wait_for_uses;
use crate::backend::lock;
use crate::bind::{Access, Mode};
use crate::{Error, Result};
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
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Line(at) => write!(f, "{}:{}", at.file(), at.line()),
            Self::Given(name) => f.write_str(name),
        }
    }
}

impl Task {
    /// The error as this task's, unless it is another's already.
    pub(crate) fn blame(&self, error: Error) -> Error {
        match error {
            Error::Task { .. } => error,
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

impl Stream {
    /// Makes later work come after whatever conflicts with these accesses, on any device.
    pub(crate) fn come_after(&self, accesses: &[Access]) -> Result<()> {
        match self.queue.cuda() {
            Some(_) => self.queue.follow_all(&mut lock(&self.queue.turn), accesses, None),
            None => accesses
                .iter()
                .try_for_each(|access| wait_for_uses(&access.allocation.history, access.mode)),
        }
    }

    /// Starts a task that has [come after](Self::come_after) its conflicts. What it overwrites is no longer spoiled.
    pub(crate) fn begin_task(&self, task: &Task, accesses: &[Access]) -> Begun {
        let causes = Causes::of(accesses);
        for overwritten in accesses.chunks(1).filter(|access| access[0].mode == Mode::Write) {
            causes.replace_in(overwritten);
        }
        lock(&self.queue.failures).open_task(task);
        Begun(causes)
    }

    /// Makes all that is now on the stream count as a use of these. What is written is spoiled if any of
    /// the task's inputs is, if any of its jobs fails, or by `failure`.
    pub(crate) fn end_task(
        &self,
        Begun(mut causes): Begun,
        accesses: &[Access],
        failure: Option<Error>,
    ) -> Result<()> {
        let mut turn = lock(&self.queue.turn);
        let mut failures = lock(&self.queue.failures);
        if let Some(error) = failure {
            failures.add_on_host(error);
        }
        if let Some(jobs) = failures.close_task() {
            causes.add(&self.queue, jobs);
        }
        drop(failures);
        causes.add_to(accesses);
        // Only another member of the same grid task can have come between.
        let followed = self.queue.follow_all(&mut turn, accesses, None);
        self.queue.note(&turn, accesses, None);
        followed
    }

    /// Lets other streams wait for the jobs so far, without waiting for later ones.
    pub(crate) fn add_milestone(&self) -> Result<()> {
        let jobs = self.queue.enqueued.load(Ordering::Acquire);
        self.queue.cuda().map_or(Ok(()), |cuda| lock(&cuda.milestones).add(cuda, jobs))
    }

    /// Keeps the failures of the jobs so far out of later waits. They stay with the jobs' outputs.
    pub(crate) fn disown_failures(&self) {
        lock(&self.queue.failures).disown();
    }
}

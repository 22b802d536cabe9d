//! Sends recorded tasks on their way.

use super::pool::{Hint, Role};
use super::{Flow, Target};
use crate::error::{Error, Result};
use crate::runtime::{Executable, GraphBuilder, Stream, TaskGraph, Unit, not_in_a_recording};
use std::sync::Arc;

/// The graph back end launches what it has once that is so many tasks, or holds so many bytes of temporaries.
const MOST_TASKS: usize = 256;
const MOST_BYTES: usize = 256 << 20;

impl Flow<'_> {
    pub(super) fn is_recording(&self) -> bool {
        self.is_recorded || !self.scopes.is_empty()
    }

    /// The builder that tasks go into now, and one of the pool's streams.
    pub(super) fn open_graph(&mut self, pooled: usize) -> (&Stream, &mut GraphBuilder) {
        let new = || GraphBuilder::new(self.streams.resources.arena(self.home.device()), false);
        (
            &self.streams[pooled],
            self.scopes
                .last_mut()
                .map_or_else(|| self.pending.get_or_insert_with(new), |scope| &mut scope.builder),
        )
    }

    /// Lets go of the data whose handles are gone.
    pub(super) fn collect(&mut self) {
        let bytes = self.store.collect();
        self.pending.iter_mut().for_each(|builder| builder.hold(bytes));
    }

    /// Launches the tasks so far, so that `what` can be done at once.
    pub(super) fn leave_recording(&mut self, what: &'static str) -> Result<()> {
        match self.target {
            _ if !self.scopes.is_empty() => Err(Error::NotRecordable { what, whole: "a scope" }),
            Target::Streams => self.flush(),
            Target::Capture => Err(Error::NotRecordable { what, whole: "a capture" }),
            Target::Recording => Err(not_in_a_recording(what)),
        }
    }

    pub(super) fn launch_if_full(&mut self) -> Result<()> {
        let is_full = self.pending.as_ref().is_some_and(|builder| {
            builder.tasks() >= MOST_TASKS || builder.bytes_held() >= MOST_BYTES
        });
        if is_full && self.target == Target::Streams { self.flush() } else { Ok(()) }
    }

    /// Launches the tasks that have been recorded outside any scope.
    pub(super) fn flush(&mut self) -> Result<()> {
        let Some(builder) = self.pending.take().filter(|builder| builder.tasks() > 0) else {
            return Ok(());
        };
        let (tasks, resources) = (Arc::new(builder.into_graph()), self.streams.resources.clone());
        resources.with_graphs(|cache| self.deliver(&tasks, Unit::Task, cache, &[]).map(drop))
    }

    /// The flow counts on what a task graph writes, so it fails as a whole if that cannot be launched.
    pub(super) fn deliver(
        &mut self,
        tasks: &Arc<TaskGraph>,
        unit: Unit<'_>,
        cache: &mut Vec<Executable>,
        hints: &[Hint],
    ) -> Result<Option<Hint>> {
        let mut deliver = || match (self.target, self.caller) {
            (Target::Capture, Some(caller)) => {
                let side = self.streams.side(caller.device())?;
                self.logs.push(tasks.add_to_capture(caller, unit, &self.streams[side])?);
                Ok(None)
            }
            (Target::Recording, Some(caller)) => tasks.launch(caller, unit, cache).map(|()| None),
            _ => {
                let pooled = match self.streams.caller() {
                    _ if !self.is_recorded => {
                        self.streams.pick(&self.home, Role::Compute, hints.iter().copied())?
                    }
                    Some(caller) => caller,
                    None => self.streams.side(self.home.device())?,
                };
                // The graph back end has one stream, so no other needs an event there.
                let hint = self.streams.enter(pooled, tasks.uses(), !self.is_recorded)?;
                tasks.launch(&self.streams[pooled], unit, cache).map(|()| Some(hint))
            }
        };
        deliver().inspect_err(|error| self.note_error(error.clone()))
    }
}

//! Sends recorded tasks on their way.

use super::lanes::{Hint, Role};
use super::{Flow, Target};
use crate::stream::{Draft, Executable, Script, Unit, not_in_a_recording};
use crate::{Error, Result, Stream};
use std::sync::Arc;

/// The graph back end launches what it has once that is so many tasks, or holds so many bytes of temporaries.
const MOST_TASKS: usize = 256;
const MOST_BYTES: usize = 256 << 20;

impl Flow<'_> {
    pub(super) fn is_recording(&self) -> bool {
        self.is_recorded || !self.scopes.is_empty()
    }

    /// The draft that tasks go into now, and a lane's stream.
    pub(super) fn draft(&mut self, lane: usize) -> (&Stream, &mut Draft) {
        let new = || Draft::new(self.lanes.resources.arena(self.home.device()), false);
        (
            &self.lanes[lane],
            self.scopes
                .last_mut()
                .map_or_else(|| self.pending.get_or_insert_with(new), |scope| &mut scope.draft),
        )
    }

    /// Lets go of the data whose handles are gone.
    pub(super) fn collect(&mut self) {
        let bytes = self.store.collect();
        self.pending.iter_mut().for_each(|draft| draft.hold(bytes));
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
        let is_full = self
            .pending
            .as_ref()
            .is_some_and(|draft| draft.tasks() >= MOST_TASKS || draft.bytes_held() >= MOST_BYTES);
        if is_full && self.target == Target::Streams { self.flush() } else { Ok(()) }
    }

    /// Launches the tasks that have been recorded outside any scope.
    pub(super) fn flush(&mut self) -> Result<()> {
        let Some(draft) = self.pending.take().filter(|draft| draft.tasks() > 0) else {
            return Ok(());
        };
        let (script, resources) = (Arc::new(draft.into_script()), self.lanes.resources.clone());
        resources.with_graphs(|cache| self.deliver(&script, Unit::Task, cache, &[]).map(drop))
    }

    /// The flow counts on what a script writes, so it fails as a whole if that cannot be launched.
    pub(super) fn deliver(
        &mut self,
        script: &Arc<Script>,
        unit: Unit<'_>,
        cache: &mut Vec<Executable>,
        hints: &[Hint],
    ) -> Result<Option<Hint>> {
        let mut deliver = || match (self.target, self.caller) {
            (Target::Capture, Some(caller)) => {
                let side = self.lanes.side(caller.device())?;
                self.logs.push(caller.add_to_capture(script, unit, &self.lanes[side])?);
                Ok(None)
            }
            (Target::Recording, Some(caller)) => {
                caller.launch_script(script, unit, cache).map(|()| None)
            }
            _ => {
                let lane = match self.lanes.caller() {
                    _ if !self.is_recorded => {
                        self.lanes.pick(&self.home, Role::Compute, hints.iter().copied())?
                    }
                    Some(caller) => caller,
                    None => self.lanes.side(self.home.device())?,
                };
                // The graph back end has one lane, so no other needs a milestone there.
                let hint = self.lanes.enter(lane, script.uses(), !self.is_recorded)?;
                self.lanes[lane].launch_script(script, unit, cache).map(|()| Some(hint))
            }
        };
        deliver().inspect_err(|error| self.note_error(error.clone()))
    }
}

//! Adds a script to the graph that a caller is capturing.

use super::build::{Builder, State};
use super::draft::Script;
use super::program::{Program, last_steps};
use super::{Logs, Unit};
use crate::backend::cuda::Spot;
use crate::backend::lock;
use crate::stream::history::wait_for_others;
use crate::stream::pace::Kept;
use crate::{Error, Result, Stream};
use std::ffi::c_void;
use std::sync::{Arc, Mutex};

/// What callers' graphs no longer need. The driver says so on a thread that must not free it.
static RELEASED: Mutex<Vec<Kept>> = Mutex::new(Vec::new());

unsafe extern "system" fn release(kept: *const c_void) {
    // SAFETY: the driver calls this once, with the box that `add_to_capture` gave up.
    lock(&RELEASED).push(*unsafe { Box::from_raw(kept.cast_mut().cast::<Kept>()) });
}

/// Frees the memory of callers' graphs that have been destroyed.
pub(crate) fn drop_released() {
    let released = std::mem::take(&mut *lock(&RELEASED));
    drop(released);
}

impl Stream {
    pub(crate) fn is_captured(&self) -> Result<bool> {
        let cuda = self.queue.cuda().filter(|_| !self.is_recording());
        cuda.map_or(Ok(false), |cuda| cuda.gpu.enter()?.is_capturing(cuda.stream))
    }

    /// The graph keeps the script and its memory. `side` is a stream that is not being captured.
    pub(crate) fn add_to_capture(
        &self,
        script: &Arc<Script>,
        unit: Unit<'_>,
        side: &Stream,
    ) -> Result<Arc<Logs>> {
        let (gpu, stream) = self.on_gpu()?;
        let (current, program) = (gpu.enter()?, Program::new(script, true));
        let ended = Error::NotRecordable { what: "a task", whole: "a capture that has ended" };
        let (graph, after) = current.capture_of(stream)?.ok_or(ended)?;
        let (state, logs) = (State::new(side, &program)?, Logs::new(gpu, &program.guards)?);
        // A capture cannot wait for work outside it, so the host does.
        for access in script.uses().iter().chain([&state.memory]) {
            wait_for_others(&access.allocation.history, access.mode, Some(&self.queue))?;
        }
        let kept: Box<Kept> = Box::new(Box::new((script.clone(), state.clone(), logs.clone())));
        // SAFETY: the graph has the box until nothing can run its nodes.
        let built = unsafe {
            current.attach(graph, release, Box::into_raw(kept).cast())?;
            Builder { gpu, state: &state, logs: &logs }
                .build(&program.steps, Spot { graph, after: &after })?
        };
        self.account(script, &program, unit, Some(&logs));
        let last: Vec<_> =
            last_steps(&program.steps).iter().map(|&step| built.nodes[step]).collect();
        if !last.is_empty() {
            current.resume_capture(stream, &last)?;
        }
        Ok(logs)
    }
}

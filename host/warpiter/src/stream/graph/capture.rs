//! Adds a script to the graph that a caller is capturing.

use super::build::{Builder, State};
use super::draft::Script;
use super::program::{Program, last_steps};
use super::{Logs, Unit};
use crate::backend::cuda::Spot;
use crate::backend::lock;
use crate::stream::capture::FAILED;
use crate::{Result, Stream};
use std::sync::Arc;

impl Stream {
    /// The graph keeps the script and its memory. `side` is a stream that is not being captured.
    pub(crate) fn add_to_capture(
        &self,
        script: &Arc<Script>,
        unit: Unit<'_>,
        side: &Stream,
    ) -> Result<Arc<Logs>> {
        let (gpu, stream) = self.on_gpu()?;
        let (current, program) = (gpu.enter()?, Program::new(script, true));
        let capture = self.queue.capture()?.ok_or(FAILED)?;
        let (state, logs) = (State::new(side, &program)?, Logs::new(gpu, &program.guards)?);
        let uses = [script.uses(), std::slice::from_ref(&state.memory)].concat();
        let mut turn = lock(&self.queue.turn);
        self.queue.follow_all(&mut turn, &uses, Some(&capture))?;
        let (graph, after) = current.capture_of(stream)?.ok_or(FAILED)?;
        capture.keep(Arc::as_ptr(&logs).addr(), || Box::new((script.clone(), logs.clone())));
        self.queue.note(&turn, &uses, Some(&capture));
        // SAFETY: the graph now keeps the script, its memory, the state and the logs.
        let built = unsafe {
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

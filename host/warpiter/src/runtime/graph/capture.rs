//! Adds a task graph to the graph that a caller is capturing.

use super::builder::TaskGraph;
use super::nodes::{NodeBuilder, State};
use super::program::{Program, last_steps};
use super::{Logs, Unit};
use crate::cuda::Spot;
use crate::error::{Error, Result};
use crate::runtime::Stream;
use crate::runtime::capture::FAILED;
use crate::util::lock;
use std::sync::Arc;

impl TaskGraph {
    /// The graph keeps the task graph and its memory. `side` is a stream that is not being captured.
    pub(crate) fn add_to_capture(
        self: &Arc<Self>,
        stream: &Stream,
        unit: Unit<'_>,
        side: &Stream,
    ) -> Result<Arc<Logs>> {
        if self.has_peers_in_loop() {
            return Err(Error::NotRecordable {
                what: "a loop with jobs over ranks",
                whole: "a capture",
            });
        }
        let (gpu, raw) = stream.on_gpu()?;
        let (current, program) = (gpu.enter()?, Program::new(self, true));
        let capture = stream.queue.capture()?.ok_or(FAILED)?;
        let (state, logs) = (State::new(side, &program)?, Logs::new(gpu, &program.guards)?);
        self.relay_failures(stream, &state)?;
        let uses = [self.uses(), std::slice::from_ref(&state.memory)].concat();
        let mut turn = lock(&stream.queue.turn);
        stream.queue.follow_all(&mut turn, &uses, Some(&capture))?;
        let (graph, after) = current.capture_of(raw)?.ok_or(FAILED)?;
        capture.keep(Arc::as_ptr(&logs).addr(), || Box::new((self.clone(), logs.clone())));
        stream.queue.note(&turn, &uses, Some(&capture));
        // SAFETY: the graph now keeps the task graph, its memory, the state and the logs.
        let built = unsafe {
            NodeBuilder { gpu, state: &state, logs: &logs }
                .build(&program.steps, Spot { graph, after: &after })?
        };
        self.account(stream, &program, unit, Some(&logs));
        let last: Vec<_> =
            last_steps(&program.steps).iter().map(|&step| built.nodes[step]).collect();
        if !last.is_empty() {
            current.resume_capture(raw, &last)?;
        }
        Ok(logs)
    }
}

//! Runs a task graph on a stream, and accounts for its failures.

use super::builder::TaskGraph;
use super::nodes::{NodeBuilder, State};
use super::program::Program;
use super::{Executable, Logs, stepwise};
use crate::error::{Error, Result};
use crate::runtime::callback::Run;
use crate::runtime::failures::Watch;
use crate::runtime::poison::Causes;
use crate::runtime::{Access, Mode, Stream, Task};
use crate::util::lock;
use std::sync::Arc;

/// What a failure poisons the outputs of.
#[derive(Clone, Copy)]
pub(crate) enum Unit<'a> {
    /// The task graph's task that failed, and those that depend on it.
    Task,
    /// The whole task graph, which is this task.
    Whole(&'a Task),
}

impl TaskGraph {
    /// Enqueues a task graph that was recorded for this device. On a GPU, `cache` has the graphs that it may
    /// take over, and gets the one that it used at its end.
    pub(crate) fn launch(
        self: &Arc<Self>,
        stream: &Stream,
        unit: Unit<'_>,
        cache: &mut Vec<Executable>,
    ) -> Result<()> {
        if let Some(recorder) = &stream.recorder {
            return self
                .failure()
                .cloned()
                .map_or_else(|| lock(recorder).push_graph(self.clone()), Err);
        }
        let Some(cuda) = stream.queue.cuda() else { return self.interpret(stream, unit) };
        let program = self.program.get_or_init(|| Arc::new(Program::new(self, false)));
        let current = cuda.gpu.enter().inspect_err(|error| self.poison(stream, error))?;
        let mut prepare = || {
            let (executable, state, logs) = if stepwise::is_wanted(self, program) {
                (None, State::new(stream, program)?, Logs::new(cuda.gpu, &program.guards)?)
            } else {
                // SAFETY: the launch is noted in the history of all of its memory, and the queue keeps the rest until it has ended.
                let (executable, logs) =
                    unsafe { Executable::of(program, (cuda.gpu, stream), cache)? };
                let state = executable.state.clone();
                (Some(executable), state, logs)
            };
            self.relay_failures(stream, &state).map(|()| (executable, state, logs))
        };
        let ready = (!program.steps.is_empty()).then(&mut prepare);
        let ready = ready.transpose().inspect_err(|error| self.poison(stream, error))?;
        let mut uses = self.uses().to_vec();
        uses.extend(ready.as_ref().map(|(_, state, _)| state.memory.clone()));

        let mut turn = lock(&stream.queue.turn);
        stream
            .queue
            .follow_all(&mut turn, &uses, None)
            .inspect_err(|error| self.poison(stream, error))?;
        self.account(stream, program, unit, ready.as_ref().map(|(.., logs)| logs));
        if let Some((executable, state, logs)) = ready {
            // SAFETY: the task graph keeps its memory, and the launch keeps the state and the logs until it has
            // ended.
            let launched = unsafe {
                match &executable {
                    Some(executable) => current.launch_graph(executable.exec.raw, cuda.stream),
                    None => NodeBuilder { gpu: cuda.gpu, state: &state, logs: &logs }
                        .run_stepwise(program, cuda.stream),
                }
            };
            if let Err(error) = launched {
                program.calls.iter().for_each(|(_, call)| call.cancel());
                self.poison(stream, &error);
                return Err(error);
            }
            cache.extend(executable);
        }
        stream.queue.note(&turn, &uses, None);
        stream.queue.keep(Box::new(program.clone()));
        drop(turn);
        stream.queue.apply_back_pressure(self.nodes.len().max(1))
    }

    /// Has the next launch tell other ranks if one of the task graph's inputs has failed.
    pub(super) fn relay_failures(&self, stream: &Stream, state: &State) -> Result<()> {
        if !self.has_peers() {
            return Ok(());
        }
        let reads = self.dependencies().iter().filter(|access| access.mode != Mode::Write);
        stream.relay_failures(reads, &state.memory)
    }

    /// Poisons what the task graph would have written, since its flow counts on that and the launch has failed.
    pub(super) fn poison(&self, stream: &Stream, error: &Error) {
        let (mut causes, job) =
            (Causes::default(), lock(&stream.queue.failures).add_on_host(error.clone()));
        causes.add(&stream.queue, job);
        causes.add_to(self.dependencies());
    }

    /// Spreads failures as the task graph's tasks would one by one. It comes before the launch, as host tasks
    /// ask for it.
    pub(super) fn account(
        &self,
        stream: &Stream,
        program: &Program,
        unit: Unit<'_>,
        logs: Option<&Arc<Logs>>,
    ) {
        let has_poison = |access: &Access| !lock(&access.allocation.history).poison.is_empty();
        if !self.can_fail() && !self.dependencies().iter().any(has_poison) {
            return;
        }
        let units = match unit {
            Unit::Whole(_) => vec![(self.dependencies(), self.can_fail(), self.failure())],
            Unit::Task => self
                .nodes
                .iter()
                .map(|node| (&node.accesses[..], node.can_fail, node.failure.as_ref()))
                .collect(),
        };
        let jobs = lock(&stream.queue.failures).start_many(units.len());
        let (mut calls, last) = (program.calls.iter().peekable(), units.len() - 1);
        for ((number, (accesses, can_fail, failure)), job) in
            units.into_iter().enumerate().zip(jobs.numbers.clone())
        {
            let mut causes = Causes::of(accesses);
            if can_fail {
                causes.add(&stream.queue, jobs.only(job));
            }
            if let Some(error) = failure {
                lock(&stream.queue.failures).add(job..=job, error.clone());
            }
            while let Some((_, call)) = calls.next_if(|(node, _)| number == last || *node == number)
            {
                call.expect(Run { causes: causes.clone(), queue: stream.queue.clone(), job });
            }
            causes.replace_in(accesses);
        }
        if let Some(logs) = logs.filter(|_| !program.guards.is_empty()) {
            lock(&stream.queue.failures).watch(Watch { jobs: jobs.numbers, logs: logs.clone() });
        }
    }
}

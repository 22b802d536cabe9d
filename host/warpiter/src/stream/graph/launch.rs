//! Runs a script on a stream, and accounts for its failures.

use super::build::Builder;
use super::draft::Script;
use super::program::Program;
use super::{Executable, Logs, stepwise};
use crate::backend::lock;
use crate::bind::Access;
use crate::stream::Task;
use crate::stream::callback::Run;
use crate::stream::doubts::Causes;
use crate::stream::failures::Watch;
use crate::{Error, Result, Stream};
use std::sync::Arc;

/// What a failure spoils the outputs of.
#[derive(Clone, Copy)]
pub(crate) enum Unit<'a> {
    /// The script's task that failed, and those that depend on it.
    Task,
    /// The whole script, which is this task.
    Whole(&'a Task),
}

impl Stream {
    /// Enqueues a script that was recorded for this device. On a GPU, `cache` has the graphs that it may take over,
    /// and gets the one that it used at its end.
    pub(crate) fn launch_script(
        &self,
        script: &Arc<Script>,
        unit: Unit<'_>,
        cache: &mut Vec<Executable>,
    ) -> Result<()> {
        if let Some(recorder) = &self.recorder {
            return script
                .failure()
                .cloned()
                .map_or_else(|| lock(recorder).push_script(script.clone()), Err);
        }
        let Some(cuda) = self.queue.cuda() else { return self.interpret(script, unit) };
        let program = script.program.get_or_init(|| Arc::new(Program::new(script, false)));
        let current = cuda.gpu.enter().inspect_err(|error| self.spoil(script, error))?;
        // SAFETY: the launch is noted in the history of all of its memory, and the queue keeps the rest until it has ended.
        let ready = (!program.steps.is_empty())
            .then(|| unsafe { Executable::of(program, (cuda.gpu, self), cache) });
        let ready = ready.transpose().inspect_err(|error| self.spoil(script, error))?;
        let mut uses = script.uses().to_vec();
        uses.extend(ready.as_ref().map(|(executable, _)| executable.state.memory.clone()));

        let mut turn = lock(&self.queue.turn);
        self.queue
            .follow_all(&mut turn, &uses, None)
            .inspect_err(|error| self.spoil(script, error))?;
        self.account(script, program, unit, ready.as_ref().map(|(_, logs)| logs));
        if let Some((executable, logs)) = ready {
            // SAFETY: as above.
            let launched = unsafe {
                if stepwise::is_wanted(program) {
                    Builder { gpu: cuda.gpu, state: &executable.state, logs: &logs }
                        .run_stepwise(program, cuda.stream)
                } else {
                    current.launch_graph(executable.exec.raw, cuda.stream)
                }
            };
            if let Err(error) = launched {
                program.calls.iter().for_each(|(_, call)| call.cancel());
                self.spoil(script, &error);
                return Err(error);
            }
            cache.push(executable);
        }
        self.queue.note(&turn, &uses, None);
        self.queue.keep(Box::new(program.clone()));
        drop(turn);
        self.pace(script.nodes.len().max(1))
    }

    /// Its flow counts on what a script writes, so one that cannot be launched spoils that.
    pub(super) fn spoil(&self, script: &Script, error: &Error) {
        let (mut causes, job) =
            (Causes::default(), lock(&self.queue.failures).add_on_host(error.clone()));
        causes.add(&self.queue, job);
        causes.add_to(script.dependencies());
    }

    /// Spreads failures as the script's tasks would one by one. It comes before the launch, as host tasks ask for it.
    pub(super) fn account(
        &self,
        script: &Script,
        program: &Program,
        unit: Unit<'_>,
        logs: Option<&Arc<Logs>>,
    ) {
        let has_doubts = |access: &Access| !lock(&access.allocation.history).doubts.is_empty();
        if !script.can_fail() && !script.dependencies().iter().any(has_doubts) {
            return;
        }
        let units = match unit {
            Unit::Whole(_) => vec![(script.dependencies(), script.can_fail(), script.failure())],
            Unit::Task => script
                .nodes
                .iter()
                .map(|node| (&node.accesses[..], node.can_fail, node.failure.as_ref()))
                .collect(),
        };
        let jobs = lock(&self.queue.failures).start_many(units.len());
        let (mut calls, last) = (program.calls.iter().peekable(), units.len() - 1);
        for ((number, (accesses, can_fail, failure)), job) in
            units.into_iter().enumerate().zip(jobs.numbers.clone())
        {
            let mut causes = Causes::of(accesses);
            if can_fail {
                causes.add(&self.queue, jobs.only(job));
            }
            if let Some(error) = failure {
                lock(&self.queue.failures).add(job..=job, error.clone());
            }
            while let Some((_, call)) = calls.next_if(|(node, _)| number == last || *node == number)
            {
                call.expect(Run { causes: causes.clone(), queue: self.queue.clone(), job });
            }
            causes.replace_in(accesses);
        }
        if let Some(logs) = logs.filter(|_| !program.guards.is_empty()) {
            lock(&self.queue.failures).watch(Watch { jobs: jobs.numbers, logs: logs.clone() });
        }
    }
}

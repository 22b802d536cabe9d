//! Runs a task graph on the host, one task after another.

use super::Unit;
use super::builder::{Node, TaskGraph};
use crate::cpu;
use crate::error::Result;
use crate::runtime::poison::Causes;
use crate::runtime::record::Command;
use crate::runtime::{Access, Stream, Task};

impl TaskGraph {
    /// Host tasks are skipped if one of `causes` has failed.
    fn run(&self, causes: &Causes) -> Result<()> {
        for _ in 0..self.passes.as_ref().map_or(1, |passes| passes.most) {
            let mut nodes = self.nodes.iter();
            let outcome = nodes.try_for_each(|node| node.run(causes));
            outcome.inspect_err(|_| nodes.flat_map(Node::commands).for_each(skip))?;
            let flag = self.passes.as_ref().and_then(|passes| passes.flag.as_ref());
            // SAFETY: the task graph keeps the flag, which this pass has written.
            if flag.is_some_and(|flag| unsafe { flag.allocation.first().read() } == 0) {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn interpret(&self, stream: &Stream, unit: Unit<'_>) -> Result<()> {
        let run_as = |task: &Task, accesses: &[Access], run: &dyn Fn(&Causes) -> Result<()>| {
            let begun = stream.queue.begin_task(task, accesses);
            let failure = run(&begun.0).err();
            for &(first, bytes) in self.stale_tickets.iter().filter(|_| failure.is_some()) {
                // SAFETY: the task graph keeps its tickets, and none is in use.
                unsafe { std::ptr::with_exposed_provenance_mut::<u8>(first).write_bytes(0, bytes) };
            }
            stream.queue.end_task(begun, accesses, failure)
        };
        stream.queue.come_after(self.uses())?;
        match unit {
            Unit::Whole(task) => run_as(task, self.dependencies(), &|causes| self.run(causes)),
            Unit::Task => self.nodes.iter().try_for_each(|node| {
                run_as(&node.task, &node.accesses, &|causes| node.run(causes))
            }),
        }
    }
}

/// Passes over a command after a failure. Other ranks wait for each exchange, and so are told.
fn skip(command: &Command) {
    match command {
        Command::Exchange(work) => _ = work(false),
        Command::TaskGraph(tasks) => tasks.nodes.iter().flat_map(Node::commands).for_each(skip),
        _ => {}
    }
}

impl Node {
    fn commands(&self) -> impl Iterator<Item = &Command> {
        self.branches.iter().flat_map(|branch| &branch.commands)
    }

    fn run(&self, causes: &Causes) -> Result<()> {
        // SAFETY: the task graph keeps all of the commands' memory, which only its flow can reach.
        let run = |command: &Command| unsafe {
            match *command {
                Command::Zero { first, bytes } => first.write_bytes(0, bytes),
                Command::Copy { from, to, bytes } => cpu::memcpy(from, to, bytes)?,
                Command::Run { ref work, .. } => work()?,
                Command::Exchange(ref work) => work(causes.check().is_ok())?,
                Command::Host(ref call) => causes.check().and_then(|()| call.run())?,
                Command::TaskGraph(ref tasks) => tasks.run(causes)?,
                Command::Gate => {}
                Command::Kernel(_) | Command::Captured(_) => {
                    unreachable!("a script runs on the device that recorded it")
                }
            }
            Ok(())
        };
        let mut commands = self.commands();
        self.failure
            .clone()
            .map_or_else(|| commands.try_for_each(run), Err)
            .inspect_err(|_| commands.for_each(skip))
            .map_err(|error| self.task.blame(error))
    }
}

//! Runs a script on the host, one task after another.

use super::Unit;
use super::draft::{Node, Script};
use crate::bind::Access;
use crate::stream::Task;
use crate::stream::doubts::Causes;
use crate::stream::record::Command;
use crate::stream::transfer::copy_on_host;
use crate::{Result, Stream};

impl Script {
    /// Host tasks are skipped if one of `causes` has failed.
    fn run(&self, causes: &Causes) -> Result<()> {
        for _ in 0..self.passes.as_ref().map_or(1, |passes| passes.most) {
            self.nodes.iter().try_for_each(|node| node.run(causes))?;
            let flag = self.passes.as_ref().and_then(|passes| passes.flag.as_ref());
            // SAFETY: the script keeps the flag, which this pass has written.
            if flag.is_some_and(|flag| unsafe { flag.allocation.first().read() } == 0) {
                break;
            }
        }
        Ok(())
    }
}

impl Node {
    fn run(&self, causes: &Causes) -> Result<()> {
        // SAFETY: the script keeps all of the commands' memory, which only its flow can reach.
        let run = |command: &Command| unsafe {
            match *command {
                Command::Zero { first, bytes } => first.write_bytes(0, bytes),
                Command::Copy { from, to, bytes } => copy_on_host(from, to, bytes)?,
                Command::Run { ref work, .. } => work()?,
                Command::Host(ref call) => causes.check().and_then(|()| call.run())?,
                Command::Script(ref script) => script.run(causes)?,
                Command::Gate => {}
                Command::Kernel(_) | Command::Captured(_) => {
                    unreachable!("a script runs on the device that recorded it")
                }
            }
            Ok(())
        };
        let mut commands = self.branches.iter().flat_map(|branch| &branch.commands);
        self.failure
            .clone()
            .map_or_else(|| commands.try_for_each(run), Err)
            .map_err(|error| self.task.blame(error))
    }
}

impl Stream {
    pub(super) fn interpret(&self, script: &Script, unit: Unit<'_>) -> Result<()> {
        let run_as = |task: &Task, accesses: &[Access], run: &dyn Fn(&Causes) -> Result<()>| {
            let begun = self.begin_task(task, accesses);
            let failure = run(&begun.0).err();
            for &(first, bytes) in script.spoiled.iter().filter(|_| failure.is_some()) {
                // SAFETY: the script keeps its tickets, and none is in use.
                unsafe { std::ptr::with_exposed_provenance_mut::<u8>(first).write_bytes(0, bytes) };
            }
            self.end_task(begun, accesses, failure)
        };
        self.come_after(script.uses())?;
        match unit {
            Unit::Whole(task) => run_as(task, script.dependencies(), &|causes| script.run(causes)),
            Unit::Task => script.nodes.iter().try_for_each(|node| {
                run_as(&node.task, &node.accesses, &|causes| node.run(causes))
            }),
        }
    }
}

//! Runs a program a step at a time, with the host as its loops' gate.
//!
//! compute-sanitizer cannot follow conditional nodes, so `WARPITER_HOST_LOOPS` asks for this. So does a host task that
//! must run on the thread that launches it, and so does a loop that has exchanges with other ranks.

use super::TaskGraph;
use super::nodes::NodeBuilder;
use super::program::{Action, Program, Step};
use crate::cuda::{Current, OwnedExec, OwnedGraph, RawStream};
use crate::error::Result;
use crate::runtime::callback::{HostCall, Runner};
use std::collections::hash_map::{Entry, HashMap};
use std::sync::LazyLock;

pub(super) fn is_wanted(tasks: &TaskGraph, program: &Program) -> bool {
    static IS_ASKED: LazyLock<bool> = LazyLock::new(|| {
        std::env::var_os("WARPITER_HOST_LOOPS").is_some_and(|value| !value.is_empty())
    });
    program.loops > 0 && *IS_ASKED
        || tasks.has_peers_in_loop()
        || program.calls.iter().any(|(_, call)| call.runner == Runner::Submitter)
}

/// Whether the bytes at an address are all zero, once the stream's work has ended.
unsafe fn is_zero<const BYTES: usize>(
    current: &Current,
    stream: RawStream,
    address: usize,
) -> Result<bool> {
    let mut bytes = [0u8; BYTES];
    // SAFETY: the caller guarantees that the address has that many bytes, and the copy has ended before `bytes`
    // is dropped.
    unsafe {
        current.copy(
            std::ptr::with_exposed_provenance(address),
            bytes.as_mut_ptr(),
            BYTES,
            stream,
        )?
    };
    current.synchronize(stream).map(|()| bytes == [0; BYTES])
}

impl NodeBuilder<'_> {
    /// # Safety
    /// As for [`NodeBuilder::build`].
    unsafe fn graph_of(self, step: &Step) -> Result<OwnedExec> {
        let (gpu, current) = (self.gpu, self.gpu.enter()?);
        let graph = OwnedGraph { gpu, raw: current.new_graph()? };
        // SAFETY: the caller keeps the steps' memory, the state and the logs alive whenever the graph runs.
        unsafe { self.build_alone(step, graph.raw)? };
        Ok(OwnedExec { gpu, raw: current.instantiate(graph.raw)? })
    }

    /// Each step is after those that it follows, and a loop's body runs from its step to its gate.
    ///
    /// # Safety
    /// As for [`NodeBuilder::build`].
    pub(super) unsafe fn run_stepwise(self, program: &Program, stream: RawStream) -> Result<()> {
        let (current, mut graphs) = (self.gpu.enter()?, HashMap::new());
        // The first step of each open loop's body, and its passes so far.
        let (mut open, mut next) = (Vec::<(usize, u64)>::new(), 0);
        while let Some(step) = program.steps.get(next) {
            next += 1;
            match step.action {
                Action::Enter(_) => {}
                Action::Host { call } => {
                    current.synchronize(stream)?;
                    // SAFETY: the program keeps the call at that address.
                    unsafe { HostCall::ENTRY(std::ptr::with_exposed_provenance(call)) }
                }
                Action::Loop(_) => open.push((next, 0)),
                Action::Gate { most, flag, ref guards } => {
                    let Some((first, passes)) = open.pop() else {
                        unreachable!("a gate is in a loop")
                    };
                    let mut goes_on = passes + 1 < most;
                    // SAFETY: the flag is the task graph's, and each word starts with the number of a job that
                    // has failed.
                    unsafe {
                        goes_on = goes_on && (flag == 0 || !is_zero::<1>(&current, stream, flag)?);
                        for guard in guards.clone() {
                            goes_on =
                                goes_on && is_zero::<8>(&current, stream, self.state.flag(guard))?;
                        }
                    }
                    if goes_on {
                        open.push((first, passes + 1));
                        next = first;
                    }
                }
                // SAFETY: the caller keeps the steps' memory, the state and the logs alive whenever the graph
                // runs.
                _ => unsafe {
                    let graph = match graphs.entry(next) {
                        Entry::Occupied(entry) => entry.into_mut(),
                        Entry::Vacant(entry) => entry.insert(self.graph_of(step)?),
                    };
                    current.launch_graph(graph.raw, stream)?;
                },
            }
        }
        Ok(())
    }
}

//! An instantiated graph, which later programs of the same form can take over.

use super::Logs;
use super::nodes::{Built, NodeBuilder, State};
use super::program::{Action, Program, Step};
use crate::cuda::{Gpu, KernelNode, OwnedExec, OwnedGraph, Spot};
use crate::error::Result;
use crate::runtime::Stream;
use std::sync::Arc;

pub(crate) struct Executable {
    pub(super) exec: OwnedExec,
    /// The graph that the nodes' handles belong to.
    _graph: OwnedGraph,
    built: Built,
    /// What the next launch would do.
    steps: Arc<[Step]>,
    pub(super) state: State,
    /// The logs of the steps that can fail, and the addresses that they have.
    logs: Option<Arc<Logs>>,
    addresses: Vec<usize>,
}

crate::util::opaque_debug!(Executable [] [];);

/// # Safety
/// As for [`NodeBuilder::build`].
unsafe fn new_graph(builder: NodeBuilder<'_>, steps: &[Step]) -> Result<(OwnedGraph, Built)> {
    let graph = OwnedGraph { gpu: builder.gpu, raw: builder.gpu.enter()?.new_graph()? };
    // SAFETY: the caller keeps the steps' memory, the state and the logs alive whenever the graph runs.
    let built = unsafe { builder.build(steps, Spot { graph: graph.raw, after: &[] })? };
    Ok((graph, built))
}

impl Executable {
    fn fits(&self, gpu: &Gpu, Program { steps, guards, .. }: &Program) -> bool {
        Arc::ptr_eq(&self.steps, steps)
            || self.exec.gpu == gpu
                && (self.steps.len(), self.state.guards) == (steps.len(), guards.len())
                && self.steps.iter().zip(&**steps).all(|(a, b)| a.has_form_of(b))
    }

    /// Returns an executable that is ready to run the program, and its logs. The executable is taken from the
    /// end of `cache` if one there will do.
    ///
    /// # Safety
    /// The executable is launched only while the program's memory and those logs are alive.
    pub(super) unsafe fn of(
        program: &Program,
        (gpu, stream): (&'static Gpu, &Stream),
        cache: &mut Vec<Self>,
    ) -> Result<(Self, Arc<Logs>)> {
        let mut old =
            cache.iter().rposition(|old| old.fits(gpu, program)).map(|index| cache.remove(index));
        // Logs that are dropped first can come back as the new ones.
        let logs = old
            .as_mut()
            .and_then(|old| old.logs.take().filter(|_| Arc::ptr_eq(&old.steps, &program.steps)));
        let logs = logs
            .filter(|logs| logs.failures().next().is_none())
            .map_or_else(|| Logs::new(gpu, &program.guards), Ok)?;
        // SAFETY: the caller keeps the steps' memory, the state and the logs alive whenever the graph runs.
        unsafe {
            // The driver may refuse an update.
            let ready = match old.and_then(|old| old.update(program, &logs).ok()) {
                Some(updated) => updated,
                None => {
                    let state = State::new(stream, program)?;
                    let (graph, built) =
                        new_graph(NodeBuilder { gpu, state: &state, logs: &logs }, &program.steps)?;
                    let exec = OwnedExec { gpu, raw: gpu.enter()?.instantiate(graph.raw)? };
                    Self {
                        exec,
                        _graph: graph,
                        built,
                        steps: program.steps.clone(),
                        state,
                        logs: None,
                        addresses: Vec::new(),
                    }
                }
            };
            Ok((
                Self {
                    steps: program.steps.clone(),
                    addresses: logs.addresses(),
                    logs: Some(logs.clone()),
                    ..ready
                },
                logs,
            ))
        }
    }

    /// Launches that are under way keep their parameters.
    unsafe fn update(self, program: &Program, logs: &Logs) -> Result<Self, ()> {
        let has_moved = self.addresses != logs.addresses();
        if Arc::ptr_eq(&self.steps, &program.steps) && !has_moved {
            return Ok(self);
        }
        let builder = NodeBuilder { gpu: self.exec.gpu, state: &self.state, logs };
        let pairs = self.steps.iter().zip(&*program.steps).zip(&self.built.nodes);
        let mut changed = pairs
            .filter(|((old, new), _)| {
                !old.is_same_as(new)
                    || has_moved && matches!(new.action, Action::Kernel(_, Some(_)))
            })
            .map(|((_, new), &node)| (new, node));
        let current = builder.gpu.enter().map_err(drop)?;
        // SAFETY: the caller keeps the steps' memory, the state and the logs alive whenever the graph runs.
        unsafe {
            let is_done = changed.all(|(step, node)| {
                let set = |kernel: KernelNode<'_>| {
                    builder.gpu.within(step.share.as_deref(), |current| {
                        current.update_kernel(self.exec.raw, node, kernel)
                    })
                };
                matches!(builder.with_kernel(step, &self.built.handles, set), Ok(Some(())))
            });
            match (is_done, program.loops) {
                (true, _) => {}
                // Another graph's loops would have other handles.
                (false, 0) => new_graph(builder, &program.steps)
                    .and_then(|(graph, _)| current.update(self.exec.raw, graph.raw))
                    .map_err(drop)?,
                (false, _) => return Err(()),
            }
        }
        Ok(self)
    }
}

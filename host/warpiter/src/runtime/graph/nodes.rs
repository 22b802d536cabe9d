//! Adds a program's steps to a CUDA graph.

use super::Logs;
use super::program::{Action, Program, Step};
use crate::cuda::{Current, Function, Gpu, Graph, KernelNode, Node, Spot};
use crate::error::Result;
use crate::launch::Launch;
use crate::runtime::callback::HostCall;
use crate::runtime::{Access, Mode, Purpose, Region, Stream};
use std::mem::offset_of;
use std::ptr::with_exposed_provenance_mut as at;
use warpiter_device::failure::{FailureFlag, Reporter};
use warpiter_device::kernel::{LANES, THREADS};

/// A graph's own device memory: a word for each kernel that can fail, and then a count of passes for each loop. It is
/// all zero between launches.
#[derive(Clone)]
pub(super) struct State {
    pub(super) memory: Access,
    pub(super) guards: usize,
}

impl State {
    pub(super) fn new(stream: &Stream, program: &Program) -> Result<Self> {
        const { assert!(size_of::<FailureFlag>() == 16, "gates.ptx steps by this") };
        let guards = program.guards.len();
        let bytes = guards * size_of::<FailureFlag>() + program.loops * size_of::<u64>();
        let allocation = stream.allocate(bytes, Purpose::Zeroed)?;
        Ok(Self {
            memory: Access { allocation, region: Region::dense(bytes), mode: Mode::Update },
            guards,
        })
    }

    pub(super) fn flag(&self, guard: usize) -> usize {
        self.memory.allocation.first().expose_provenance() + guard * size_of::<FailureFlag>()
    }

    fn count(&self, number: usize) -> usize {
        self.flag(self.guards) + number * size_of::<u64>()
    }
}

/// The kernels `enter`, `gate` and `move`.
fn gates(gpu: &Gpu) -> Result<[Function; 3]> {
    if let Some(gates) = gpu.gates.get() {
        return Ok(*gates);
    }
    let current = gpu.enter()?;
    let module = current.load_module(include_bytes!("gates.ptx"))?;
    let function = |name| current.function(module, name);
    let gates = [function(c"enter")?, function(c"gate")?, function(c"move")?];
    Ok(*gpu.gates.get_or_init(|| gates))
}

/// What steps need to become nodes.
#[derive(Clone, Copy)]
pub(super) struct NodeBuilder<'a> {
    pub(super) gpu: &'static Gpu,
    pub(super) state: &'a State,
    pub(super) logs: &'a Logs,
}

/// A node for each step, and the handle of each loop.
#[derive(Default)]
pub(super) struct Built {
    pub(super) nodes: Vec<Node>,
    pub(super) handles: Vec<u64>,
}

impl NodeBuilder<'_> {
    /// The arguments of `move`, if the step is in a loop and copies or clears managed memory.
    fn managed_move(self, step: &Step) -> Result<Option<[usize; 3]>> {
        let words @ [to, from, _] = match step.action {
            Action::Copy { from, to, bytes } if step.within.is_some() => [to, from, bytes],
            Action::Zero { first, bytes } if step.within.is_some() => [first, 0, bytes],
            _ => return Ok(None),
        };
        let current = self.gpu.enter()?;
        Ok((current.is_managed(to) || from != 0 && current.is_managed(from)).then_some(words))
    }

    /// Gives `work` the step's launch, if it is one.
    pub(super) fn with_kernel<R>(
        self,
        step: &Step,
        handles: &[u64],
        work: impl FnOnce(KernelNode<'_>) -> Result<R>,
    ) -> Result<Option<R>> {
        let bytes =
            |words: &[u64]| words.iter().flat_map(|word| word.to_ne_bytes()).collect::<Vec<u8>>();
        let (function, launch, parameters) = match step.action {
            Action::Kernel(ref call, None) => {
                return work(KernelNode {
                    function: call.function,
                    launch: &call.launch,
                    parameters: &call.parameters,
                })
                .map(Some);
            }
            Action::Kernel(ref call, Some(guard)) => {
                let mut parameters = call.parameters.to_vec();
                let fields = [
                    (offset_of!(Reporter, flag), self.state.flag(guard)),
                    (offset_of!(Reporter, job), guard + 1),
                    (offset_of!(Reporter, log), self.logs.log(guard).addr()),
                ];
                for (offset, address) in fields {
                    parameters[offset..][..size_of::<usize>()]
                        .copy_from_slice(&address.to_ne_bytes());
                }
                (call.function, call.launch, parameters)
            }
            Action::Enter(number) => {
                (gates(self.gpu)?[0], Launch::new(1, 1), bytes(&[handles[number]]))
            }
            Action::Gate { most, flag, ref guards } => {
                let (number, state) = (step.within.unwrap_or(0), self.state);
                let [count, flag, first, end] =
                    [state.count(number), flag, state.flag(guards.start), state.flag(guards.end)]
                        .map(|address| address as u64);
                (
                    gates(self.gpu)?[1],
                    Launch::new(1, LANES),
                    bytes(&[handles[number], count, most, flag, first, end]),
                )
            }
            _ => {
                let Some(words @ [.., len]) = self.managed_move(step)? else { return Ok(None) };
                let blocks = len.div_ceil(16 * THREADS).min(8 * self.gpu.multiprocessors);
                (
                    gates(self.gpu)?[2],
                    Launch::new(blocks, THREADS),
                    bytes(&words.map(|word| word as u64)),
                )
            }
        };
        work(KernelNode { function, launch: &launch, parameters: &parameters }).map(Some)
    }

    /// # Safety
    /// The steps' memory, the state and the logs are alive whenever the graph runs.
    pub(super) unsafe fn build(self, steps: &[Step], root: Spot<'_>) -> Result<Built> {
        let (mut built, mut bodies) = (Built::default(), Vec::<Graph>::new());
        let _current = self.gpu.enter()?;
        for step in steps {
            let after: Vec<_> = step.after.iter().map(|&earlier| built.nodes[earlier]).collect();
            let spot = match step.within {
                Some(number) => Spot { graph: bodies[number], after: &after },
                None if after.is_empty() => root,
                None => Spot { after: &after, ..root },
            };
            // SAFETY: the caller keeps the steps' memory, the state and the logs alive whenever the graph runs.
            let add = |current: &Current| unsafe {
                self.add(current, step, spot, (&mut built.handles, &mut bodies))
            };
            let node = self.gpu.within(step.share.as_deref(), add)?;
            built.nodes.push(node);
        }
        Ok(built)
    }

    /// Makes a step that does not steer a loop the only node of a graph.
    ///
    /// # Safety
    /// As for [`Self::build`].
    pub(super) unsafe fn build_alone(self, step: &Step, graph: Graph) -> Result<Node> {
        // SAFETY: the caller keeps the steps' memory, the state and the logs alive whenever the graph runs.
        self.gpu.within(step.share.as_deref(), |current| unsafe {
            self.add(current, step, Spot { graph, after: &[] }, (&mut Vec::new(), &mut Vec::new()))
        })
    }

    unsafe fn add(
        self,
        current: &Current,
        step: &Step,
        spot: Spot<'_>,
        (handles, bodies): (&mut Vec<u64>, &mut Vec<Graph>),
    ) -> Result<Node> {
        if matches!(step.action, Action::Enter(number) | Action::Loop(number) if number == handles.len())
        {
            handles.push(current.new_condition(spot.graph)?);
        }
        // SAFETY: the caller keeps the steps' memory, the state and the logs alive whenever the graph runs.
        unsafe {
            if let Some(node) =
                self.with_kernel(step, handles, |kernel| current.add_kernel(spot, kernel))?
            {
                return Ok(node);
            }
            match step.action {
                Action::Zero { first, bytes } => current.add_zero(spot, at(first), bytes),
                Action::ClearFlags => current.add_zero(
                    spot,
                    at(self.state.flag(0)),
                    self.state.guards * size_of::<FailureFlag>(),
                ),
                Action::Copy { from, to, bytes } => current.add_copy(spot, at(from), at(to), bytes),
                Action::Host { call } => current.add_callback(spot, HostCall::ENTRY, at(call)),
                Action::Child(ref graph) => current.add_child(spot, graph.raw),
                Action::Loop(number) => {
                    current.add_loop(spot, handles[number]).map(|(node, body)| {
                        bodies.push(body);
                        node
                    })
                }
                Action::Kernel(..) | Action::Enter(_) | Action::Gate { .. } => {
                    unreachable!("these are launches")
                }
            }
        }
    }
}

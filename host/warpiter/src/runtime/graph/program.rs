//! Flattens a task graph to the nodes of a CUDA graph. This makes no call to the driver.

use super::builder::TaskGraph;
use crate::cuda::{GreenContext, OwnedGraph};
use crate::runtime::callback::HostCall;
use crate::runtime::record::{Command, KernelCall};
use crate::runtime::{Name, Place, Task};
use smallvec::{SmallVec, smallvec};
use std::ops::Range;
use std::sync::Arc;

type Steps = SmallVec<[usize; 4]>;

/// Addresses are numbers here: a step can outlive its memory, in a graph that waits to be updated.
pub(super) enum Action {
    /// With the number of its word and its log, if it can fail.
    Kernel(KernelCall, Option<usize>),
    Zero {
        first: usize,
        bytes: usize,
    },
    Copy {
        from: usize,
        to: usize,
        bytes: usize,
    },
    Host {
        call: usize,
    },
    Child(Arc<OwnedGraph>),
    /// Sets the condition of the loop with this number, which the driver does only once for each launch.
    Enter(usize),
    Loop(usize),
    /// Ends its loop after so many passes, if the flag is false, or if one of those words is set.
    Gate {
        most: u64,
        flag: usize,
        guards: Range<usize>,
    },
    ClearFlags,
}

pub(super) struct Step {
    /// The loop whose body it is in.
    pub(super) within: Option<usize>,
    pub(super) after: Steps,
    pub(super) share: Option<Arc<GreenContext>>,
    pub(super) action: Action,
}

impl Step {
    /// Whether a graph with the one can be updated to have the other.
    pub(super) fn has_form_of(&self, other: &Self) -> bool {
        let form =
            |call: &KernelCall| (call.function, call.launch.cluster, call.launch.is_cooperative);
        (self.within, &self.after, &self.share) == (other.within, &other.after, &other.share)
            && match (&self.action, &other.action) {
                (Action::Kernel(a, _), Action::Kernel(b, _)) => form(a) == form(b),
                (a, b) => std::mem::discriminant(a) == std::mem::discriminant(b),
            }
    }

    /// Whether two of one form do the same.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        match (&self.action, &other.action) {
            (Action::Kernel(a, _), Action::Kernel(b, _)) => {
                (a.launch, &a.parameters) == (b.launch, &b.parameters)
            }
            (Action::Zero { first, bytes }, Action::Zero { first: f, bytes: b }) => {
                (first, bytes) == (f, b)
            }
            (Action::Copy { from, to, bytes }, Action::Copy { from: f, to: t, bytes: b }) => {
                (from, to, bytes) == (f, t, b)
            }
            (Action::Host { call }, Action::Host { call: c }) => call == c,
            (Action::Child(a), Action::Child(b)) => Arc::ptr_eq(a, b),
            (Action::Gate { most, flag, guards }, Action::Gate { most: m, flag: f, guards: g }) => {
                (most, flag, guards) == (m, f, g)
            }
            _ => true,
        }
    }
}

pub(super) struct Program {
    pub(super) steps: Arc<[Step]>,
    pub(super) loops: usize,
    /// For each kernel that can fail, the number of the task graph's node that it is in, and its own task.
    pub(super) guards: Arc<[(usize, Task)]>,
    /// The host tasks, with those numbers.
    pub(super) calls: Vec<(usize, Arc<HostCall>)>,
}

/// The steps outside any loop that no other follows.
pub(super) fn last_steps(steps: &[Step]) -> Steps {
    let mut is_last: Vec<_> = steps.iter().map(|step| step.within.is_none()).collect();
    steps.iter().flat_map(|step| &step.after).for_each(|&earlier| is_last[earlier] = false);
    (0..steps.len()).filter(|&step| is_last[step]).collect()
}

#[derive(Clone, Copy, Default)]
struct Setting<'a> {
    within: Option<usize>,
    /// In a loop, all steps have the loop's.
    share: Option<&'a Arc<GreenContext>>,
    /// The outermost task graph's node.
    node: Option<usize>,
    /// The innermost task that is not just the steps of a job.
    task: Option<&'a Task>,
}

#[derive(Default)]
struct Flattener {
    steps: Vec<Step>,
    loops: usize,
    guards: Vec<(usize, Task)>,
    calls: Vec<(usize, Arc<HostCall>)>,
    enters_every_loop: bool,
}

fn merged(steps: impl Iterator<Item = usize>) -> Steps {
    let mut steps: Steps = steps.collect();
    steps.sort_unstable();
    steps.dedup();
    steps
}

impl Flattener {
    fn push(&mut self, setting: Setting<'_>, after: Steps, action: Action) -> Steps {
        self.steps.push(Step {
            within: setting.within,
            after,
            share: setting.share.cloned(),
            action,
        });
        smallvec![self.steps.len() - 1]
    }

    /// Each of these gives the steps that whatever comes next must follow.
    fn tasks<'a>(
        &mut self,
        tasks: &'a TaskGraph,
        mut setting: Setting<'a>,
        mut after: Steps,
    ) -> Steps {
        if tasks.passes.is_none() {
            return self.nodes(tasks, setting, after);
        }
        let number = self.loops;
        self.loops += 1;
        setting.share = tasks.place().map_or(setting.share, Place::share);
        if setting.within.is_some() || self.enters_every_loop {
            after = self.push(setting, after, Action::Enter(number));
        }
        let end = self.push(setting, after, Action::Loop(number));
        self.nodes(tasks, Setting { within: Some(number), ..setting }, Steps::new());
        end
    }

    fn nodes<'a>(&mut self, tasks: &'a TaskGraph, setting: Setting<'a>, start: Steps) -> Steps {
        let (mut ends, mut is_last) = (Vec::<Steps>::new(), vec![true; tasks.nodes.len()]);
        let first_guard = self.guards.len();
        for (number, node) in tasks.nodes.iter().enumerate() {
            node.after.iter().for_each(|&earlier| is_last[earlier] = false);
            let after = if node.after.is_empty() {
                start.clone()
            } else {
                merged(node.after.iter().flat_map(|&earlier| ends[earlier].clone()))
            };
            let mut end = if node.branches.is_empty() { after.clone() } else { Steps::new() };
            for branch in &node.branches {
                let own = branch.place.as_ref().filter(|_| setting.within.is_none());
                let setting = Setting {
                    share: own.map_or(setting.share, Place::share),
                    node: setting.node.or(Some(number)),
                    task: setting
                        .task
                        .filter(|_| matches!(node.task.name, Name::Job))
                        .or(Some(&node.task)),
                    ..setting
                };
                let add = |after, command| {
                    self.command(
                        command,
                        (tasks, setting.task.unwrap_or(&node.task), first_guard),
                        setting,
                        after,
                    )
                };
                end.extend(branch.commands.iter().fold(after.clone(), add));
            }
            ends.push(end);
        }
        if ends.is_empty() {
            start
        } else {
            merged(ends.into_iter().zip(is_last).filter(|end| end.1).flat_map(|end| end.0))
        }
    }

    fn command<'a>(
        &mut self,
        command: &'a Command,
        (tasks, task, first_guard): (&TaskGraph, &Task, usize),
        setting: Setting<'a>,
        after: Steps,
    ) -> Steps {
        let node = setting.node.unwrap_or(0);
        let action = match *command {
            Command::TaskGraph(ref inner) => return self.tasks(inner, setting, after),
            Command::Kernel(ref call) => Action::Kernel(
                call.clone(),
                call.can_fail.then(|| {
                    self.guards.push((node, task.clone()));
                    self.guards.len() - 1
                }),
            ),
            Command::Zero { first, bytes } => {
                Action::Zero { first: first.expose_provenance(), bytes }
            }
            Command::Copy { from, to, bytes } => {
                Action::Copy { from: from.expose_provenance(), to: to.expose_provenance(), bytes }
            }
            Command::Host(ref call) => {
                self.calls.push((node, call.clone()));
                Action::Host { call: Arc::as_ptr(call).expose_provenance() }
            }
            Command::Captured(ref graph) => Action::Child(graph.clone()),
            Command::Gate => {
                let passes = tasks.passes.as_ref();
                let flag = passes
                    .and_then(|passes| passes.flag.as_ref())
                    .map_or(0, |flag| flag.allocation.first().addr());
                Action::Gate {
                    most: passes.map_or(1, |passes| passes.most),
                    flag,
                    guards: first_guard..self.guards.len(),
                }
            }
            Command::Run { .. } | Command::Exchange(_) => {
                unreachable!("a script runs on the device that recorded it")
            }
        };
        self.push(setting, after, action)
    }
}

impl Program {
    /// A caller's graph may be a loop's body itself, and then every loop must be entered.
    pub(super) fn new(tasks: &TaskGraph, enters_every_loop: bool) -> Self {
        let mut flat = Flattener { enters_every_loop, ..Flattener::default() };
        // The first word then stands for all that has come before the graph.
        flat.guards.extend(
            tasks.nodes.first().filter(|_| tasks.has_peers()).map(|node| (0, node.task.clone())),
        );
        flat.tasks(tasks, Setting::default(), Steps::new());
        // A failure leaves words and tickets set, and the next launch needs them clear.
        if !flat.guards.is_empty() {
            let last = last_steps(&flat.steps);
            let tickets =
                tasks.stale_tickets.iter().map(|&(first, bytes)| Action::Zero { first, bytes });
            for action in tickets.chain([Action::ClearFlags]) {
                flat.push(Setting::default(), last.clone(), action);
            }
        }
        Self {
            steps: flat.steps.into(),
            loops: flat.loops,
            guards: flat.guards.into(),
            calls: flat.calls,
        }
    }
}

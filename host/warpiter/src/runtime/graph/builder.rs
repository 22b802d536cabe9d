//! Gathers recorded tasks, and finds the edges between them.

use super::Order;
use super::program::Program;
use crate::error::{Error, Result};
use crate::runtime::record::{Branch, Command, finish_branch, start_branch};
use crate::runtime::{Access, Accesses, Arena, Mode, Peers, Place, Region, Stream, Task};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use std::collections::hash_map::Entry;
use std::sync::{Arc, OnceLock};

pub(super) struct Node {
    pub(super) task: Task,
    pub(super) after: SmallVec<[usize; 4]>,
    /// Bit `k` is set if it comes after the node that is `k + 1` before it.
    ancestors: u128,
    pub(super) accesses: Accesses,
    /// The task's branches, which can overlap.
    pub(super) branches: SmallVec<[Branch; 1]>,
    /// Why the task's body could not be recorded.
    pub(super) failure: Option<Error>,
    pub(super) can_fail: bool,
}

/// How often a loop's body runs: at least once, and at most so many times.
pub(crate) struct Passes {
    pub(crate) most: u64,
    /// A `bool` that each pass writes, at the start of an allocation. The loop ends when it is false.
    pub(crate) flag: Option<Access>,
}

/// What decides whether some tasks can be a loop's body, and how that runs.
#[derive(Clone, Default)]
struct Needs {
    place: Option<Place>,
    has_more_places: bool,
    has_host_tasks: bool,
    /// One for each communicator.
    peers: Vec<Peers>,
    has_peers_in_loop: bool,
}

impl Needs {
    fn add(&mut self, other: &Self) {
        let differ = self.place.as_ref().zip(other.place.as_ref()).is_some_and(|(a, b)| a != b);
        self.has_more_places |= other.has_more_places || differ;
        self.has_host_tasks |= other.has_host_tasks;
        self.place = self.place.take().or_else(|| other.place.clone());
        self.has_peers_in_loop |= other.has_peers_in_loop;
        for peers in &other.peers {
            if self.peers.iter().all(|known| known.id != peers.id) {
                self.peers.push(peers.clone());
            }
        }
    }

    fn check_in_loop(&self) -> Result<()> {
        let refuse = |what| Err(Error::NotRecordable { what, whole: "a loop" });
        match (self.has_host_tasks, self.has_more_places) {
            (true, _) => refuse("a host task"),
            (_, true) => refuse("a second place"),
            _ => Ok(()),
        }
    }
}

/// One access for each allocation, which stands for all of those to it.
#[derive(Default)]
struct Union {
    accesses: Vec<Access>,
    indices: FxHashMap<usize, usize>,
}

fn address(access: &Access) -> usize {
    Arc::as_ptr(&access.allocation).addr()
}

impl Union {
    fn add(&mut self, new: &Access) {
        match self.indices.entry(address(new)) {
            Entry::Vacant(entry) => {
                entry.insert(self.accesses.len());
                self.accesses.push(new.clone());
            }
            Entry::Occupied(entry) => {
                let old = &mut self.accesses[*entry.get()];
                let is_overwritten = old.mode == Mode::Write && old.region == new.region;
                if !is_overwritten && (old.mode != Mode::Read || new.mode != Mode::Read) {
                    old.mode = Mode::Update;
                }
                old.region = old.region.hull(new.region);
            }
        }
    }
}

/// Tasks that are ready to be run.
pub(crate) struct TaskGraph {
    pub(super) nodes: Vec<Node>,
    pub(super) passes: Option<Passes>,
    /// First the tasks' dependencies, of which there are `declared`, and then their private memory.
    uses: Vec<Access>,
    declared: usize,
    /// Tickets that must be cleared after a run.
    pub(super) stale_tickets: Vec<(usize, usize)>,
    needs: Needs,
    pub(super) program: OnceLock<Arc<Program>>,
}

impl TaskGraph {
    pub(crate) fn uses(&self) -> &[Access] {
        &self.uses
    }

    /// The accesses of the task that carry failures.
    pub(super) fn dependencies(&self) -> &[Access] {
        &self.uses[..self.declared]
    }

    pub(super) fn place(&self) -> Option<&Place> {
        self.needs.place.as_ref()
    }

    pub(super) fn has_peers(&self) -> bool {
        !self.needs.peers.is_empty()
    }

    /// NCCL's exchanges have nodes that the driver does not take in a loop's body.
    pub(super) fn has_peers_in_loop(&self) -> bool {
        self.needs.has_peers_in_loop
    }

    pub(super) fn can_fail(&self) -> bool {
        self.nodes.iter().any(|node| node.can_fail)
    }

    pub(super) fn failure(&self) -> Option<&Error> {
        first_failure(&self.nodes)
    }
}

fn first_failure(nodes: &[Node]) -> Option<&Error> {
    nodes.iter().find_map(|node| node.failure.as_ref())
}

pub(crate) struct GraphBuilder {
    nodes: Vec<Node>,
    order: Order,
    declared: Union,
    private: Union,
    stale_tickets: Vec<(usize, usize)>,
    needs: Needs,
    is_in_loop: bool,
    pub(crate) arena: Arena,
    bytes: usize,
}

impl GraphBuilder {
    pub(crate) fn new(arena: Arena, is_in_loop: bool) -> Self {
        let (nodes, order, declared, private, stale_tickets, needs) = Default::default();
        Self { nodes, order, declared, private, stale_tickets, needs, is_in_loop, arena, bytes: 0 }
    }

    pub(crate) fn is_in_loop(&self) -> bool {
        self.is_in_loop
    }

    /// Why one of its tasks could not be recorded.
    pub(crate) fn failure(&self) -> Option<&Error> {
        first_failure(&self.nodes)
    }

    pub(crate) fn tasks(&self) -> usize {
        self.nodes.len()
    }

    /// Takes note of memory that only this builder still needs.
    pub(crate) fn hold(&mut self, bytes: usize) {
        self.bytes = self.bytes.saturating_add(bytes);
    }

    /// The memory that would be free if its tasks had run one by one.
    pub(crate) fn bytes_held(&self) -> usize {
        self.bytes
    }

    /// Adds a task, or changes nothing.
    pub(crate) fn push(
        &mut self,
        task: Task,
        accesses: Accesses,
        mut branches: SmallVec<[Branch; 1]>,
    ) -> Result<()> {
        let (mut needs, mut can_fail, mut stale_tickets) = (self.needs.clone(), false, Vec::new());
        for branch in &branches {
            needs.add(&Needs {
                place: branch.place.clone(),
                peers: branch.peers.clone(),
                ..Needs::default()
            });
            for command in &branch.commands {
                match command {
                    Command::Kernel(call) => can_fail |= call.can_fail,
                    Command::Host(_) => (needs.has_host_tasks, can_fail) = (true, true),
                    Command::TaskGraph(tasks) => {
                        needs.add(&tasks.needs);
                        can_fail |= tasks.can_fail();
                        stale_tickets.extend(&tasks.stale_tickets);
                    }
                    _ => {}
                }
            }
        }
        if self.is_in_loop {
            needs.check_in_loop()?;
        }
        self.needs = needs;
        stale_tickets.retain(|tickets| !self.stale_tickets.contains(tickets));
        self.stale_tickets.extend(stale_tickets);
        let private: Vec<_> =
            branches.iter_mut().flat_map(|branch| std::mem::take(&mut branch.private)).collect();
        let uses = accesses.iter().chain(&private).map(|access| (address(access), access.mode));
        let after = self.order.add(self.nodes.len(), uses);
        accesses.iter().for_each(|access| self.declared.add(access));
        for access in &private {
            self.private.add(access);
            self.hold(access.allocation.bytes);
        }
        self.link(Node { task, after, ancestors: 0, accesses, branches, failure: None, can_fail });
        Ok(())
    }

    /// Adds a task that fails, and poisons what it would have written.
    pub(crate) fn push_failed(
        &mut self,
        task: Task,
        accesses: Accesses,
        error: Error,
    ) -> Result<()> {
        self.push(task, accesses, SmallVec::new())?;
        if let Some(node) = self.nodes.last_mut() {
            (node.failure, node.can_fail) = (Some(error), true);
        }
        Ok(())
    }

    /// Adds a task graph as one task.
    pub(crate) fn push_graph(&mut self, task: Task, tasks: &Arc<TaskGraph>) -> Result<()> {
        let (commands, private) =
            (smallvec![Command::TaskGraph(tasks.clone())], tasks.uses[tasks.declared..].to_vec());
        self.push(
            task,
            tasks.dependencies().iter().cloned().collect(),
            smallvec![Branch { commands, private, ..Branch::default() }],
        )
    }

    /// Leaves out the edges that others imply, as the driver runs a plain chain fastest.
    fn link(&mut self, mut node: Node) {
        let (own, mut kept) = (self.nodes.len(), SmallVec::new());
        for &earlier in node.after.iter().rev() {
            let distance = u32::try_from(own - earlier).unwrap_or(u32::MAX);
            let bit = 1u128.unbounded_shl(distance - 1);
            if node.ancestors & bit == 0 {
                node.ancestors |= bit | self.nodes[earlier].ancestors.unbounded_shl(distance);
                kept.insert(0, earlier);
            }
        }
        self.nodes.push(Node { after: kept, ..node });
    }

    /// Ends a loop's body with an exchange in each of its communicators, so that a failure ends the loop on all ranks.
    pub(crate) fn agree_with_peers(&mut self, task: &Task, stream: &Stream) -> Result<()> {
        for Peers { agree, .. } in self.needs.peers.clone() {
            let branch = start_branch(stream, None, &[], &mut self.arena);
            let outcome = agree(&branch);
            let branch = finish_branch(branch, &mut self.arena, outcome)?;
            self.push(task.clone(), Accesses::new(), smallvec![branch])?;
            if let Some(node) = self.nodes.pop() {
                self.link(Node { after: (0..self.nodes.len()).collect(), ancestors: 0, ..node });
            }
            self.needs.has_peers_in_loop = true;
        }
        Ok(())
    }

    /// `task` is the scope's own.
    pub(crate) fn into_loop(mut self, task: Task, passes: Passes) -> TaskGraph {
        // The gate ends the loop if anything in this pass has failed.
        let writer = passes.flag.as_ref().and_then(|flag| self.order.writer(address(flag)));
        let after = (0..self.nodes.len())
            .filter(|&k| self.nodes[k].can_fail || Some(k) == writer)
            .collect();
        let branches =
            smallvec![Branch { commands: smallvec![Command::Gate], ..Branch::default() }];
        self.link(Node {
            task,
            after,
            ancestors: 0,
            accesses: Accesses::new(),
            branches,
            failure: None,
            can_fail: false,
        });
        TaskGraph { passes: Some(passes), ..self.into_graph() }
    }

    pub(crate) fn into_graph(mut self) -> TaskGraph {
        self.stale_tickets.extend(
            self.arena.stale_tickets().map(|(first, bytes)| (first.expose_provenance(), bytes)),
        );
        let (mut uses, declared) = (self.declared.accesses, self.declared.indices.len());
        uses.extend(self.private.accesses);
        let chunks = self.arena.chunks.into_iter();
        uses.extend(chunks.map(|(allocation, bytes)| Access {
            allocation,
            region: Region::dense(bytes),
            mode: Mode::Update,
        }));
        TaskGraph {
            nodes: self.nodes,
            passes: None,
            uses,
            declared,
            stale_tickets: self.stale_tickets,
            needs: self.needs,
            program: OnceLock::new(),
        }
    }
}

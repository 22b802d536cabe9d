//! Scopes: tasks that are recorded together, and then run once, in a loop, or on demand.

use super::store::{Key, Replicas, Store};
use super::submit::Where;
use super::{Data, Flow, Input};
use crate::error::{Error, Result};
use crate::runtime::{Executable, GraphBuilder, Mode, Passes, Task, TaskGraph, Unit};
use crate::util::{lock, opaque_debug};
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex};

/// What a scope does with one datum.
#[derive(Default)]
pub(super) struct Touch {
    _key: Option<Arc<Key>>,
    /// The replicas that must be valid when it starts.
    pub(super) needed: Replicas,
    /// If the scope writes the datum, the replicas that are valid from there on.
    pub(super) written: Option<Replicas>,
}

impl Touch {
    fn mode(&self) -> Mode {
        match (&self.written, self.needed.is_empty()) {
            (None, _) => Mode::Read,
            (_, true) => Mode::Write,
            (_, false) => Mode::Update,
        }
    }
}

type Touches = BTreeMap<usize, Touch>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Once,
    Loop,
    /// The graph is launched later, and its data need not be written until then.
    Stored,
}

pub(super) struct Scope {
    pub(super) task: Task,
    pub(super) builder: GraphBuilder,
    touches: Touches,
    purpose: Purpose,
}

impl Scope {
    /// The one that has been closed, unless a body in it has failed.
    pub(super) fn checked(scope: Option<Self>) -> Result<Self> {
        let scope = scope.ok_or(Error::WrongOwner { what: "scope", owner: "flow" })?;
        scope.builder.failure().cloned().map_or(Ok(scope), Err)
    }

    pub(super) fn touch(&mut self, slot: usize, store: &Store) -> &mut Touch {
        self.touches
            .entry(slot)
            .or_insert_with(|| Touch { _key: store[slot].key.upgrade(), ..Touch::default() })
    }

    pub(super) fn may_have(&self, slot: usize) -> bool {
        self.purpose == Purpose::Stored
            || self.touches.get(&slot).is_some_and(|touch| touch.written.is_some())
    }
}

/// Whether a loop goes round again. It is made by [`Flow::continue_if`].
#[derive(Debug)]
#[must_use = "a loop's body must return it"]
pub struct Condition(Data<bool>);

struct Stored {
    /// At most one. It goes before the task graph, whose places it uses.
    executables: Mutex<Vec<Executable>>,
    flow: Arc<Mutex<Vec<usize>>>,
    tasks: Arc<TaskGraph>,
    touches: Touches,
}

/// Tasks that their flow can [`launch`](Flow::launch) any number of times. It is made by [`Flow::record`].
///
/// Clones share the graph, and keep its data alive. The values that its ops captured are fixed, so those that
/// must change belong in data.
#[derive(Clone)]
pub struct Graph(Arc<Stored>);

opaque_debug!(Graph [] [];);

impl Flow<'_> {
    /// [Records](super#recorded-tasks) the tasks that `body` submits, and launches them as one graph. To the tasks around it,
    /// that is one task, which reads and writes what they do.
    ///
    /// Scopes nest. Their tasks are on the flow's device or on shares of it, and they cannot fence or wait. If `body` or any
    /// of its tasks' bodies fails, nothing is launched.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// let mut flow = Flow::new(&Device::best()?);
    /// let mut x = flow.full(&[1], 1u32)?;
    /// flow.scope(|flow| flow.task(&mut x, |stream, x| update(x, ConstantIterator::new(2), Product).run(stream)))?;
    /// assert_eq!(flow.wait(&x)?, [2]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`NotRecordable`](crate::Error::NotRecordable) for a task or a call that a graph cannot hold, and any error
    /// of `body`.
    #[track_caller]
    pub fn scope<R>(&mut self, body: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        let (scope, result) = self.within(Purpose::Once, body)?;
        self.launch_scope(scope).map(|()| result)
    }

    /// As [`scope`](Self::scope), but the graph runs `count` times on the device, perhaps none.
    ///
    /// A loop's tasks are all at one place, and none is a host task. A failure ends it.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// let mut flow = Flow::new(&Device::best()?);
    /// let mut x = flow.full(&[1], 1u32)?;
    /// flow.repeat(10, |flow| flow.task(&mut x, |stream, x| update(x, ConstantIterator::new(2), Product).run(stream)))?;
    /// assert_eq!(flow.wait(&x)?, [1024]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`NotRecordable`](crate::Error::NotRecordable) for a task or a call that a graph cannot hold, and any error
    /// of `body`.
    #[track_caller]
    pub fn repeat(&mut self, count: u64, body: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.run_loop(count, |flow| body(flow).map(|()| None))
    }

    /// As [`repeat`](Self::repeat), until a pass has made the condition false or there have been `most` passes. The host takes
    /// no part.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// let mut flow = Flow::new(&Device::best()?);
    /// let mut x = flow.full(&[1], 1u32)?;
    /// flow.repeat_while(100, |flow| {
    ///     flow.task(&mut x, |stream, x| update(x, ConstantIterator::new(3), Product).run(stream))?;
    ///     flow.continue_if(x.map(op!(|x| x < 1000)))
    /// })?;
    /// assert_eq!(flow.wait(&x)?, [2187]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`NotRecordable`](crate::Error::NotRecordable) for a task or a call that a graph cannot hold, and any error
    /// of `body`. [`WrongOwner`](crate::Error::WrongOwner) for a condition of another loop.
    #[track_caller]
    pub fn repeat_while(
        &mut self,
        most: u64,
        body: impl FnOnce(&mut Self) -> Result<Condition>,
    ) -> Result<()> {
        self.run_loop(most, |flow| body(flow).map(Some))
    }

    /// Submits a task that works out a loop's condition from data of one item. Later tasks still run in the same pass.
    #[track_caller]
    pub fn continue_if(&mut self, input: impl Input<Item = bool>) -> Result<Condition> {
        let mut flag = self.empty(&[1])?;
        self.transform(Where::Anywhere, input, &mut flag)?;
        Ok(Condition(flag))
    }

    /// As [`scope`](Self::scope), but launches nothing and gives the graph.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// let mut flow = Flow::new(&Device::best()?);
    /// let mut x = flow.full(&[1], 1u32)?;
    /// let double = flow.record(|flow| flow.task(&mut x, |stream, x| update(x, ConstantIterator::new(2), Product).run(stream)))?;
    /// flow.launch(&double)?;
    /// flow.launch(&double)?;
    /// assert_eq!(flow.wait(&x)?, [4]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`NotRecordable`](crate::Error::NotRecordable) for a task or a call that a graph cannot hold, and any error
    /// of `body`.
    #[track_caller]
    pub fn record(&mut self, body: impl FnOnce(&mut Self) -> Result<()>) -> Result<Graph> {
        let (scope, ()) = self.within(Purpose::Stored, body)?;
        Ok(self.store_scope(scope))
    }

    pub(super) fn store_scope(&self, Scope { builder, touches, .. }: Scope) -> Graph {
        let (tasks, flow) = (Arc::new(builder.into_graph()), self.store.identity());
        Graph(Arc::new(Stored { executables: Mutex::default(), flow, tasks, touches }))
    }

    pub(super) fn launch_scope(&mut self, scope: Scope) -> Result<()> {
        self.launch_once(&scope.task, scope.builder.into_graph(), &scope.touches)
    }

    /// Submits a graph of this flow's as one task, which sees its data as the tasks before it have left that. It is
    /// instantiated at its first launch outside a scope.
    ///
    /// # Errors
    /// [`WrongOwner`](crate::Error::WrongOwner) for a graph of another flow.
    #[track_caller]
    pub fn launch(&mut self, graph: &Graph) -> Result<()> {
        let (name, Stored { executables, flow, tasks, touches }) = (self.next.1.take(), &*graph.0);
        if !self.store.is(flow) {
            return Err(Error::WrongOwner { what: "graph", owner: "flow" });
        }
        self.prepare(touches)?;
        let task = self.new_task(Location::caller(), name);
        self.launch_as(
            &task,
            tasks,
            touches,
            self.scopes.is_empty().then_some(&mut *lock(executables)),
        )
    }

    /// Later tasks go into a new scope, until that is taken off the list.
    #[track_caller]
    pub(super) fn open_scope(&mut self, purpose: Purpose) {
        let name = self.next.1.take();
        let task = self.new_task(Location::caller(), name);
        self.trace_task(&task, || "scope".into(), std::iter::empty());
        let is_in_loop = purpose == Purpose::Loop
            || purpose == Purpose::Once
                && self.scopes.last().is_some_and(|outer| outer.builder.is_in_loop());
        let builder = GraphBuilder::new(self.streams.resources.arena(self.device()), is_in_loop);
        self.scopes.push(Scope { task, builder, touches: Touches::new(), purpose });
    }

    /// Runs `body` in a new scope, which is closed however that ends.
    #[track_caller]
    fn within<R>(
        &mut self,
        purpose: Purpose,
        body: impl FnOnce(&mut Self) -> Result<R>,
    ) -> Result<(Scope, R)> {
        let (identity, depth) = (self.store.identity(), self.scopes.len());
        self.open_scope(purpose);
        let outcome = catch_unwind(AssertUnwindSafe(|| body(self)));
        // The body can have put another flow in this one's place.
        let scope = (self.store.is(&identity) && self.scopes.len() == depth + 1)
            .then(|| self.scopes.pop())
            .flatten();
        let result = outcome.unwrap_or_else(|payload| resume_unwind(payload))?;
        Ok((Scope::checked(scope)?, result))
    }

    #[track_caller]
    fn run_loop(
        &mut self,
        most: u64,
        body: impl FnOnce(&mut Self) -> Result<Option<Condition>>,
    ) -> Result<()> {
        let (scope, flag) = self.within(Purpose::Loop, |flow| {
            body(flow).and_then(|condition| flow.end_pass(condition))
        })?;
        self.launch_loop(scope, Passes { most, flag })
    }

    pub(super) fn launch_loop(&mut self, scope: Scope, passes: Passes) -> Result<()> {
        if passes.most == 0 {
            return Ok(());
        }
        let tasks = scope.builder.into_loop(scope.task.clone(), passes);
        self.launch_once(&scope.task, tasks, &scope.touches)
    }

    /// Brings up to date what the next pass starts from, and finds the condition's flag.
    pub(super) fn end_pass(
        &mut self,
        condition: Option<Condition>,
    ) -> Result<Option<crate::runtime::Access>> {
        let touches = || self.scopes.last().into_iter().flat_map(|scope| &scope.touches);
        let flag = condition.map(|Condition(flag)| {
            let slot = self.store.slot_of(&flag.key).ok().filter(|slot| {
                touches().any(|(own, touch)| own == slot && touch.written.is_some())
            });
            slot.and_then(|slot| self.store[slot].replicas[0].pieces[0].access(Mode::Read))
                .ok_or(Error::WrongOwner { what: "condition", owner: "loop" })
        });
        let needed: Vec<_> = touches()
            .flat_map(|(&slot, touch)| touch.needed.iter().map(move |&replica| (slot, replica)))
            .collect();
        needed.into_iter().try_for_each(|(slot, replica)| self.ensure(slot, replica))?;
        let side = self.streams.side(self.home.device())?;
        if let Some(Scope { task, builder, .. }) = self.scopes.last_mut() {
            builder.agree_with_peers(task, &self.streams[side])?;
        }
        flag.transpose()
    }

    /// Fetches what a scope starts from.
    fn prepare(&mut self, touches: &Touches) -> Result<()> {
        let needed = || {
            touches
                .iter()
                .flat_map(|(&slot, touch)| touch.needed.iter().map(move |&replica| (slot, replica)))
        };
        needed().try_for_each(|(slot, _)| self.check_written(slot))?;
        needed().try_for_each(|(slot, replica)| self.ensure(slot, replica))
    }

    fn launch_once(&mut self, task: &Task, tasks: TaskGraph, touches: &Touches) -> Result<()> {
        let (tasks, resources) = (Arc::new(tasks), self.streams.resources.clone());
        self.prepare(touches)?;
        if self.is_recording() {
            self.launch_as(task, &tasks, touches, None)
        } else {
            resources.with_graphs(|cache| self.launch_as(task, &tasks, touches, Some(cache)))
        }
    }

    /// Launches a task graph as a graph of its own if there is a cache, and else makes it part of the graph
    /// builder.
    fn launch_as(
        &mut self,
        task: &Task,
        tasks: &Arc<TaskGraph>,
        touches: &Touches,
        cache: Option<&mut Vec<Executable>>,
    ) -> Result<()> {
        let uses = || touches.iter().map(|(&slot, touch)| (slot, touch.mode()));
        if let Some(cache) = cache {
            self.flush()?;
            let hints: Vec<_> =
                uses().filter_map(|(slot, mode)| self.store[slot].hint(mode)).collect();
            if let Some(hint) = self.deliver(tasks, Unit::Whole(task), cache, &hints)? {
                uses().for_each(|(slot, mode)| self.store[slot].note(mode, hint));
            }
        } else {
            let side = self.streams.side(self.home.device())?;
            self.open_graph(side).1.push_graph(task.clone(), tasks)?;
        }
        for (&slot, touch) in touches {
            touch.written.iter().for_each(|valid| self.note_written(slot, valid.clone()));
        }
        self.trace_task(task, || "graph".into(), uses());
        self.launch_if_full()
    }
}

//! The streams that one flow has, and the choice among them.

use crate::error::Result;
use crate::place::{Resources, STREAMS};
use crate::runtime::{Access, Device, Event, Mode, Place, Stream};
use smallvec::SmallVec;
use std::ops::Index;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Compute,
    Transfer,
    /// The stream that allocates. It does not wait for the caller's stream, which may be being captured.
    Side,
    Fence,
    /// The stream that the flow is on.
    Caller,
}

/// A pooled stream, and a task that was put on it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Hint {
    pooled: usize,
    when: u64,
}

struct PooledStream {
    stream: Stream,
    place: Place,
    role: Role,
    /// When the stream's last task was put on it, by the pool's clock, and the allocations that the task wrote.
    last: u64,
    written: SmallVec<[usize; 4]>,
}

pub(super) struct StreamPool {
    pub(super) resources: Resources,
    /// The caller's is the first, if there is one.
    all: Vec<PooledStream>,
    clock: u64,
    /// The end of the caller's own work.
    start: Option<Event>,
}

impl Index<usize> for StreamPool {
    type Output = Stream;

    fn index(&self, pooled: usize) -> &Stream {
        &self.all[pooled].stream
    }
}

impl PooledStream {
    fn new(stream: Stream, place: Place, role: Role) -> Self {
        Self { stream, place, role, last: 0, written: SmallVec::new() }
    }
}

impl StreamPool {
    pub(super) fn new(resources: Resources, caller: Option<&Stream>) -> Self {
        let all = caller
            .map(|stream| PooledStream::new(stream.twin(), stream.device().into(), Role::Caller));
        Self { resources, all: all.into_iter().collect(), clock: 0, start: None }
    }

    pub(super) fn caller(&self) -> Option<usize> {
        self.all.first().filter(|pooled| pooled.role == Role::Caller).map(|_| 0)
    }

    /// The pooled stream of a predecessor that nothing follows yet, else a new one, else the one that has
    /// rested longest. A chain thus needs no events, and a fan-out spreads.
    pub(super) fn pick(
        &mut self,
        place: &Place,
        role: Role,
        hints: impl IntoIterator<Item = Hint>,
    ) -> Result<usize> {
        let fits = |pooled: &PooledStream| pooled.role == role && pooled.place == *place;
        if let Some(Hint { pooled, when: _ }) = hints
            .into_iter()
            .find(|&Hint { pooled, when }| self.all[pooled].last == when && fits(&self.all[pooled]))
        {
            return Ok(pooled);
        }
        let most = if matches!(role, Role::Compute | Role::Transfer) && place.stream().is_none() {
            STREAMS
        } else {
            1
        };
        let own = (0..self.all.len()).filter(|&pooled| fits(&self.all[pooled]));
        match own.clone().min_by_key(|&pooled| self.all[pooled].last) {
            Some(pooled) if own.count() == most => Ok(pooled),
            _ => self.add(place, role),
        }
    }

    pub(super) fn side(&mut self, device: &Device) -> Result<usize> {
        self.pick(&device.into(), Role::Side, None)
    }

    fn add(&mut self, place: &Place, role: Role) -> Result<usize> {
        let stream =
            place.stream().map_or_else(|| self.resources.lease(place), |own| Ok(own.twin()))?;
        if let Some(caller) = self.caller().filter(|_| role != Role::Side) {
            let start = self.start.take().map_or_else(|| self[caller].record(), Ok)?;
            stream.wait_for_event(self.start.insert(start))?;
        }
        self.all.push(PooledStream::new(stream, place.clone(), role));
        Ok(self.all.len() - 1)
    }

    /// Takes note that a task goes on a pooled stream next. Unless this overwrites all that the last one wrote,
    /// other pooled streams may still want to wait for that one alone.
    pub(super) fn enter(
        &mut self,
        pooled: usize,
        accesses: &[Access],
        has_peers: bool,
    ) -> Result<Hint> {
        let (own, writes) =
            (&mut self.all[pooled], accesses.iter().filter(|access| access.mode != Mode::Read));
        let written: SmallVec<_> =
            writes.map(|access| Arc::as_ptr(&access.allocation).addr()).collect();
        if has_peers
            && own.last > 0
            && (own.written.is_empty()
                || !own.written.iter().all(|address| written.contains(address)))
        {
            own.stream.queue.record_event()?;
        }
        self.clock += 1;
        (own.last, own.written) = (self.clock, written);
        Ok(Hint { pooled, when: self.clock })
    }

    /// The streams that have had tasks or transfers.
    pub(super) fn used(&self) -> impl Iterator<Item = usize> {
        (0..self.all.len()).filter(|&pooled| self.all[pooled].last > 0)
    }

    /// Makes one pooled stream wait for all the others.
    pub(super) fn join_into(&self, into: usize) -> Result<()> {
        self.used()
            .filter(|&pooled| pooled != into)
            .try_for_each(|pooled| self[into].wait_for_event(&self[pooled].record()?))
    }
}

impl Drop for StreamPool {
    /// The next flow gets the same streams in the same order.
    fn drop(&mut self) {
        for PooledStream { stream, place, role, .. } in self.all.drain(..).rev() {
            if role != Role::Caller && place.stream().is_none() {
                self.resources.give_back(place, stream);
            }
        }
    }
}

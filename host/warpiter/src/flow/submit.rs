//! The untyped core under every task.

use super::Flow;
use super::dependency::{Cut, Need, Needs};
use super::pool::Role;
use super::store::{Origin, Piece, Site};
use crate::cpu::panics;
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::place::{DataPlace, Part, Partition};
use crate::runtime::{
    Access, Accesses, Branch, Device, Memory, Mode, Name, Place, Stream, Task, finish_branch,
    start_branch,
};
use smallvec::{SmallVec, smallvec};
use std::panic::Location;
use std::sync::Arc;

#[derive(Clone, Copy)]
pub(super) enum Where<'a> {
    /// On the flow's device. In a loop, at whatever place the loop has.
    Anywhere,
    /// A task that runs with its data on the host.
    Host,
    At(&'a Place),
    Across(&'a Partition),
}

/// What a task does at one place.
pub(super) struct Member<'a> {
    place: &'a Place,
    pub(super) part: Option<Part<'a>>,
    pub(super) pooled: Option<usize>,
    pub(super) accesses: Accesses,
    /// One for each dependency but tokens.
    pub(super) pieces: SmallVec<[Piece; 4]>,
    /// Second names for arrays that several members write.
    aliases: Vec<Access>,
}

/// Each datum that a task writes, and the replica that then has it.
pub(super) type Written = SmallVec<[(usize, usize); 4]>;

type Branches = SmallVec<[Branch; 1]>;

/// A task whose body can run.
pub(super) struct Admitted {
    pub(super) task: Task,
    pub(super) written: Written,
    pub(super) is_recorded: bool,
}

/// A task's body, which can unwind.
pub(super) type Body<'b> = &'b mut dyn FnMut(&Stream, &Task, &Member<'_>) -> Result<()>;

fn call(body: Body<'_>, stream: &Stream, task: &Task, member: &Member<'_>) -> Result<()> {
    let mut outcome = Ok(());
    panics::catch_in_task(&mut || outcome = body(stream, task, member))
        .and(outcome)
        .map_err(|error| task.blame(error))
}

impl<'a> Member<'a> {
    fn new(place: &'a Place, part: Option<Part<'a>>) -> Self {
        Self {
            place,
            part,
            pooled: None,
            accesses: SmallVec::new(),
            pieces: SmallVec::new(),
            aliases: Vec::new(),
        }
    }
}

/// Which items of a datum a member gets, if not all. `rank` counts the members.
fn part_of<'a>(need: &Need<'a>, member: &Member<'a>, rank: usize) -> Option<Part<'a>> {
    match need.cut {
        Cut::Part if need.place == DataPlace::Affine => member.part,
        Cut::Partials(partials) => partials.parts().nth(rank),
        _ => None,
    }
}

impl Flow<'_> {
    /// Takes the next number and name.
    pub(super) fn new_task(
        &mut self,
        line: &'static Location<'static>,
        name: Option<Name>,
    ) -> Task {
        self.next.0 += 1;
        Task { number: self.next.0 - 1, name: name.unwrap_or(Name::Line(line)) }
    }

    /// Where a member's copy of a datum is.
    fn site(
        &self,
        need: &Need<'_>,
        member: &Member<'_>,
        part: Option<Part<'_>>,
        is_host: bool,
    ) -> Result<Site> {
        let (own, device) = (&self.store[need.key.slot], member.place.device());
        let unreachable = || {
            let task = if is_host { "the host".into() } else { member.place.to_string() };
            Err(Error::Unreachable { task, data: format!("{:?}", need.place) })
        };
        match (part.map(Part::partition), &need.place) {
            _ if own.origin == Origin::Token => Ok(Site::Caller),
            (Some(partition), _) if partition.shape() != own.layout.shape() => {
                Err(Error::ShapeMismatch {
                    from: own.layout.shape().to_vec(),
                    to: partition.shape().to_vec(),
                })
            }
            (Some(partition), _) => Ok(partition.shared_device().map_or_else(
                || Site::Parts(partition.clone()),
                |device| Site::Device(device.clone()),
            )),
            _ if member.part.is_some() && need.mode != Mode::Read => unreachable(),
            (_, DataPlace::Device(other)) if other != device => unreachable(),
            _ if *device == Device::cpu() => Ok(Site::Device(Device::cpu())),
            (_, DataPlace::Affine | DataPlace::Device(_)) if !is_host => {
                Ok(Site::Device(device.clone()))
            }
            (_, DataPlace::Affine | DataPlace::Host) if device == self.device() => Ok(Site::Host),
            (_, DataPlace::Managed) if device == self.device() => Ok(Site::Managed),
            _ => unreachable(),
        }
    }

    pub(super) fn check(&self, need: &Need<'_>) -> Result<()> {
        let slot = self.store.slot_of(need.key)?;
        match need.mode {
            Mode::Write | Mode::WriteSome | Mode::Update
                if self.store[slot].origin == Origin::ReadOnly =>
            {
                Err(Error::ReadOnly)
            }
            Mode::Read | Mode::WriteSome | Mode::Update => self.check_written(slot),
            Mode::Write => Ok(()),
        }
    }

    /// Checks a task, fetches its data, and has `body` enqueue or record each member's work.
    #[track_caller]
    pub(super) fn submit_task(
        &mut self,
        at: Where<'_>,
        needs: &Needs<'_>,
        body: Body<'_>,
    ) -> Result<()> {
        let (home, needs) = (self.home.clone(), &needs.list[..]);
        let mut members = SmallVec::new();
        let Admitted { task, written, is_recorded } = self.admit(at, &home, needs, &mut members)?;
        let outcome = if is_recorded {
            self.record_members(
                &task,
                &members,
                matches!(at, Where::At(_) | Where::Across(_)),
                body,
            )?
        } else {
            self.enqueue_members(&task, &members, needs, body)?
        };
        if outcome.is_err() {
            self.refused.get_or_insert(task.number);
        }
        let place = || match at {
            Where::Host => "host".into(),
            Where::Across(partition) => format!("grid {:?}", partition.grid().shape()),
            _ => members[0].place.to_string(),
        };
        outcome.and(self.conclude(
            &task,
            written,
            place,
            needs.iter().map(|need| (need.key.slot, need.mode)),
        ))
    }

    /// Takes note of a task whose body has run.
    pub(super) fn conclude(
        &mut self,
        task: &Task,
        written: Written,
        place: impl FnOnce() -> String,
        uses: impl Iterator<Item = (usize, Mode)>,
    ) -> Result<()> {
        written.into_iter().for_each(|(slot, replica)| self.note_written(slot, smallvec![replica]));
        self.trace_task(task, place, uses);
        self.launch_if_full()
    }

    /// Checks a task, lists its members and fetches their data. Nothing that a task can see changes until the checks have
    /// passed.
    #[track_caller]
    pub(super) fn admit<'m>(
        &mut self,
        at: Where<'m>,
        home: &'m Place,
        needs: &[Need<'m>],
        members: &mut SmallVec<[Member<'m>; 1]>,
    ) -> Result<Admitted> {
        let name = self.next.1.take();
        self.collect();
        needs.iter().try_for_each(|need| self.check(need))?;
        *members = match at {
            Where::Anywhere | Where::Host => smallvec![Member::new(home, None)],
            Where::At(place) => smallvec![Member::new(place, None)],
            Where::Across(partition) => {
                // An array with no items still has a task, which orders tokens and runs no body.
                let parts = partition.parts().filter(|part| {
                    !part.is_empty() || part.index() == 0 && partition.shape().contains(&0)
                });
                parts.map(|part| Member::new(part.place(), Some(part))).collect()
            }
        };
        let mut sites = SmallVec::<[_; 8]>::new();
        for (rank, member) in members.iter().enumerate() {
            for need in needs {
                sites.push(self.site(
                    need,
                    member,
                    part_of(need, member, rank),
                    matches!(at, Where::Host),
                )?);
            }
        }
        let can_record = members.iter().all(|member| {
            member.place.device() == self.device() && member.place.stream().is_none()
        });
        let is_recorded = can_record && self.is_recording();
        if !is_recorded {
            self.leave_recording("a task on another device or on a caller's stream")?;
            for member in members.iter_mut() {
                let hints =
                    needs.iter().filter_map(|need| self.store[need.key.slot].hint(need.mode));
                member.pooled = Some(self.streams.pick(member.place, Role::Compute, hints)?);
            }
        }

        let (mut sites, mut written) = (sites.into_iter(), SmallVec::<[_; 4]>::new());
        let is_shared = members.len() > 1 && !is_recorded;
        for (rank, member) in members.iter_mut().enumerate() {
            for (need, site) in needs.iter().zip(&mut sites) {
                let replica = self.lend(need, site, (member, rank), is_shared)?;
                written.extend(
                    (rank == 0 && need.mode != Mode::Read).then_some((need.key.slot, replica)),
                );
            }
        }
        let task = self.new_task(Location::caller(), name);
        if !is_recorded {
            self.leave_recording("a task")?;
        }
        Ok(Admitted { task, written, is_recorded })
    }

    /// Gives a member its array of a datum, and gives the number of the replica that this is in.
    fn lend<'m>(
        &mut self,
        need: &Need<'m>,
        site: Site,
        (member, rank): (&mut Member<'m>, usize),
        is_shared: bool,
    ) -> Result<usize> {
        let slot = need.key.slot;
        // A fetch must not wait for the pooled stream's earlier tasks, as it would behind an allocation there.
        let replica = self.replica(
            slot,
            site,
            member.pooled.filter(|_| need.mode == Mode::Write && !is_shared),
        )?;
        if need.mode != Mode::Write {
            self.ensure(slot, replica)?;
        }
        let own = &self.store[slot];
        let (pieces, part) = (&own.replicas[replica].pieces, part_of(need, member, rank));
        if own.origin == Origin::Token {
            member.accesses.extend(pieces[0].access(need.mode));
            return Ok(replica);
        }
        let (mut piece, is_range) = match (part, &own.replicas[replica].site) {
            (Some(part), Site::Parts(_)) => (pieces[part.index()].clone(), false),
            (Some(part), _) => {
                let first = pieces[0]
                    .first
                    .wrapping_add(part.range().map_or(0, |range| range.start) * own.item_bytes);
                (
                    Piece::new(
                        Memory { first, ..pieces[0].memory() },
                        Layout::row_major(&part.shape())?,
                        own.item_bytes,
                    ),
                    true,
                )
            }
            (None, _) => (pieces[0].clone(), false),
        };
        member.accesses.extend(piece.access(need.mode));
        // An allocation's history would put the members' jobs one after another.
        if is_range && is_shared && need.mode != Mode::Read {
            piece.allocation = piece.allocation.map(|allocation| Arc::new(allocation.alias()));
            member.aliases.extend(piece.access(need.mode));
        }
        member.pieces.push(piece);
        Ok(replica)
    }

    /// Puts a pooled stream behind what a member's accesses conflict with.
    pub(super) fn enter_stream(
        &mut self,
        pooled: usize,
        accesses: &[Access],
        needs: &[Need<'_>],
    ) -> Result<()> {
        let hint = self.streams.enter(pooled, accesses, true)?;
        needs.iter().for_each(|need| self.store[need.key.slot].note(need.mode, hint));
        self.streams[pooled].queue.come_after(accesses)
    }

    /// The inner result is the body's. A body that fails poisons all that the task writes.
    fn enqueue_members(
        &mut self,
        task: &Task,
        members: &[Member<'_>],
        needs: &[Need<'_>],
        body: Body<'_>,
    ) -> Result<Result<()>> {
        let streams = || members.iter().filter_map(|member| Some((member, member.pooled?)));
        streams()
            .try_for_each(|(member, pooled)| self.enter_stream(pooled, &member.accesses, needs))?;
        let (mut outcome, mut ended) = (Ok(()), Ok(()));
        for (member, pooled) in streams() {
            let stream = &self.streams[pooled];
            let begun = stream.queue.begin_task(task, &member.accesses);
            outcome = outcome.and_then(|()| call(body, stream, task, member));
            let joined = if member.aliases.is_empty() {
                Ok(())
            } else {
                stream.queue.come_after(&member.aliases)
            };
            ended = ended
                .and(joined)
                .and(stream.queue.end_task(begun, &member.accesses, outcome.clone().err()))
                .and(stream.queue.apply_back_pressure(1));
        }
        Ok(outcome.and(ended))
    }

    /// Records a task's members in the graph builder. If the builder refuses the task, nothing has changed.
    fn record_members(
        &mut self,
        task: &Task,
        members: &[Member<'_>],
        has_place: bool,
        body: Body<'_>,
    ) -> Result<Result<()>> {
        let side = self.streams.side(self.home.device())?;
        let (stream, builder) = self.open_graph(side);
        let record = |member: &Member<'_>| {
            let branch = start_branch(
                stream,
                has_place.then_some(member.place),
                &member.accesses,
                &mut builder.arena,
            );
            let outcome = call(body, &branch, task, member);
            finish_branch(branch, &mut builder.arena, outcome)
        };
        let branches = members.iter().map(record).collect();
        self.push_branches(
            task,
            members.iter().flat_map(|member| &member.accesses).cloned().collect(),
            branches,
        )
    }

    /// Adds a task to the graph builder. The inner result is its body's.
    pub(super) fn push_branches(
        &mut self,
        task: &Task,
        accesses: Accesses,
        branches: Result<Branches>,
    ) -> Result<Result<()>> {
        let side = self.streams.side(self.home.device())?;
        let builder = self.open_graph(side).1;
        match branches.map_err(|error| task.blame(error)) {
            Ok(branches) => builder.push(task.clone(), accesses, branches).map(Ok),
            Err(error) => {
                builder.push_failed(task.clone(), accesses, error.clone()).map(|()| Err(error))
            }
        }
    }
}

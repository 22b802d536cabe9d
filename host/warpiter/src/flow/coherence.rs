//! Makes a datum's replicas, and brings them up to date.

use super::pool::Role;
use super::store::{Blank, Origin, Piece, Replica, Replicas, Site};
use super::{Flow, Target};
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::runtime::{
    Access, Accesses, Allocation, Allocators, Device, Memory, Mode, Name, Purpose, Stream, Task,
    finish_branch, start_branch,
};
use crate::transfer::copy_items;
use smallvec::smallvec;
use std::sync::Arc;

/// Two arrays with the same items, or an array and the part of another that has them.
struct Move<'a> {
    sides: [&'a Piece; 2],
    /// With the side that is the whole.
    part: Option<(crate::place::Part<'a>, usize)>,
}

impl Move<'_> {
    fn accesses(&self) -> impl Iterator<Item = Access> {
        self.sides[0].access(Mode::Read).into_iter().chain(self.sides[1].access(Mode::Write))
    }

    /// The device whose stream can do it.
    fn device<'d>(&'d self, home: &'d Device) -> &'d Device {
        let allocations = self.sides.iter().rev().filter_map(|side| side.allocation.as_ref());
        let mut devices = allocations
            .filter(|allocation| !allocation.is_pinned())
            .map(|allocation| &allocation.device);
        devices.find(|device| **device != Device::cpu()).unwrap_or(home)
    }

    /// # Safety
    /// The source and the target are alive, and nothing else uses the target.
    unsafe fn run(&self, stream: &Stream, item_bytes: usize) -> Result<()> {
        let [from, to] = self.sides;
        // SAFETY: the caller keeps both arrays alive and the second unused, and the layouts have one shape.
        let copy = |[a, b]: [Layout; 2]| unsafe {
            copy_items(stream, [(from.memory(), a), (to.memory(), b)], item_bytes)
        };
        match self.part {
            None => copy([from, to].map(|side| Layout::clone(&side.layout))),
            Some((part, whole)) => {
                part.for_each_block(&self.sides[whole].layout, &mut |mut layouts| {
                    layouts.swap(0, whole);
                    copy(layouts)
                })
            }
        }
    }
}

/// At most one of them is in parts.
fn moves<'a>(from: &'a Replica, to: &'a Replica) -> Vec<Move<'a>> {
    let (partition, whole) = match (&from.site, &to.site) {
        (_, Site::Parts(partition)) => (partition, 0),
        (Site::Parts(partition), _) => (partition, 1),
        _ => return vec![Move { sides: [&from.pieces[0], &to.pieces[0]], part: None }],
    };
    let piece =
        |replica: &'a Replica, index: usize| &replica.pieces[index.min(replica.pieces.len() - 1)];
    let parts = partition.parts().filter(|part| !part.is_empty());
    parts
        .map(|part| Move {
            sides: [piece(from, part.index()), piece(to, part.index())],
            part: Some((part, whole)),
        })
        .collect()
}

impl Flow<'_> {
    /// The number of a datum's replica at a site. A new one is allocated on `pooled`, if that is given and is on its device.
    pub(super) fn replica(
        &mut self,
        slot: usize,
        site: Site,
        pooled: Option<usize>,
    ) -> Result<usize> {
        let own = &self.store[slot];
        if let Some(known) = own
            .replicas
            .iter()
            .position(|replica| replica.site == site || own.origin == Origin::Token)
        {
            return Ok(known);
        }
        let (layout, home) = (own.layout.clone(), self.device().clone());
        let pieces = match &site {
            Site::Parts(partition) => partition
                .parts()
                .map(|part| {
                    self.allocate(
                        slot,
                        (&site, part.place().device()),
                        Layout::row_major(&part.shape())?.into(),
                        None,
                    )
                })
                .collect::<Result<_>>()?,
            Site::Device(device) => {
                smallvec![self.allocate(slot, (&site, device), layout, pooled)?]
            }
            _ => smallvec![self.allocate(slot, (&site, &home), layout, None)?],
        };
        self.store[slot].replicas.push(Replica { site, pieces });
        Ok(self.store[slot].replicas.len() - 1)
    }

    fn allocate(
        &mut self,
        slot: usize,
        (site, device): (&Site, &Device),
        layout: Arc<Layout>,
        pooled: Option<usize>,
    ) -> Result<Piece> {
        let pooled = pooled
            .filter(|&pooled| self.streams[pooled].device() == device)
            .map_or_else(|| self.streams.side(device), Ok)?;
        let (stream, own) = (&self.streams[pooled], &self.store[slot]);
        let (bytes, is_zeroed) = (layout.len() * own.item_bytes, matches!(own.blank, Blank::Zeros));
        let allocation = match site {
            Site::Host => Arc::new(Allocation::pinned(bytes, device, &Allocators::default())?),
            Site::Managed => Arc::new(Allocation::managed(bytes, device)?),
            _ => {
                stream.allocate(bytes, if is_zeroed { Purpose::Zeroed } else { Purpose::Plain })?
            }
        };
        let piece = Piece::new(Memory::of(&allocation), layout, own.item_bytes);
        // SAFETY: the allocation is new and has room for the layout, and a datum with items has a first one.
        unsafe {
            match &own.blank {
                Blank::Zeros if allocation.is_pinned() => piece.first.write_bytes(0, bytes),
                Blank::Like(sample) if bytes > 0 => {
                    let shape = piece.layout.shape();
                    let layout =
                        Layout::new(shape, &vec![0; shape.len()], sample.layout.offset() as usize)?;
                    let (sample, item_bytes) =
                        (Piece { layout: layout.into(), ..sample.clone() }, own.item_bytes);
                    let fill = Move { sides: [&sample, &piece], part: None };
                    let pooled = self.streams.side(fill.device(device))?;
                    fill.run(&self.streams[pooled], item_bytes)?;
                }
                _ => {}
            }
        }
        Ok(piece)
    }

    /// The replicas that are valid here. A scope knows that only of what it has written.
    fn valid(&mut self, slot: usize) -> Option<&mut Replicas> {
        match self.scopes.last_mut() {
            Some(scope) => scope.touch(slot, &self.store).written.as_mut(),
            None => Some(&mut self.store[slot].valid),
        }
    }

    /// Whether any task has written it, or could have by the time that the open scopes are launched.
    pub(super) fn check_written(&self, slot: usize) -> Result<()> {
        let is_known = !self.store[slot].valid.is_empty()
            || self.scopes.iter().any(|scope| scope.may_have(slot));
        if is_known { Ok(()) } else { Err(Error::Unwritten) }
    }

    /// Makes these the only valid replicas.
    pub(super) fn note_written(&mut self, slot: usize, replicas: Replicas) {
        match self.scopes.last_mut() {
            Some(scope) => scope.touch(slot, &self.store).written = Some(replicas),
            None => (self.store[slot].valid, self.store[slot].was_written) = (replicas, true),
        }
    }

    /// Makes a replica valid. A scope leaves that to whoever launches it, unless it has written the datum itself.
    pub(super) fn ensure(&mut self, slot: usize, replica: usize) -> Result<()> {
        let valid = match self.valid(slot) {
            Some(valid) if valid.contains(&replica) => return Ok(()),
            Some(valid) => valid.clone(),
            None => {
                let needed =
                    self.scopes.last_mut().map(|scope| &mut scope.touch(slot, &self.store).needed);
                needed
                    .into_iter()
                    .filter(|needed| !needed.contains(&replica))
                    .for_each(|needed| needed.push(replica));
                return Ok(());
            }
        };
        let replicas = &self.store[slot].replicas;
        let is_parts = |replica: usize| matches!(replicas[replica].site, Site::Parts(_));
        let cost =
            |&from: &usize| (is_parts(from), !matches!(replicas[from].site, Site::Device(_)));
        let mut from = valid.into_iter().min_by_key(cost).ok_or(Error::Unwritten)?;
        if is_parts(from) && is_parts(replica) {
            from = self.ensure_whole(slot)?;
        }
        self.fetch(slot, from, replica)?;
        self.valid(slot).into_iter().for_each(|valid| valid.push(replica));
        Ok(())
    }

    /// Makes the replica on the flow's device valid, and gives its number.
    pub(super) fn ensure_whole(&mut self, slot: usize) -> Result<usize> {
        let whole = self.replica(slot, Site::Device(self.device().clone()), None)?;
        self.ensure(slot, whole).map(|()| whole)
    }

    fn fetch(&mut self, slot: usize, from: usize, to: usize) -> Result<()> {
        let own = &self.store[slot];
        let (was_written, item_bytes) = (own.was_written, own.item_bytes);
        let [from, to] = [from, to].map(|replica| own.replicas[replica].clone());
        let moves = moves(&from, &to);
        if self.is_recording()
            && moves.iter().flat_map(|one| one.sides).all(|piece| piece.is_on(self.device()))
        {
            let accesses: Accesses = moves.iter().flat_map(Move::accesses).collect();
            let (side, task) = (
                self.streams.side(self.home.device())?,
                Task { number: self.next.0, name: Name::Given("a transfer".into()) },
            );
            let (stream, builder) = self.open_graph(side);
            let branch = start_branch(stream, None, &accesses, &mut builder.arena);
            // SAFETY: the graph builder keeps both replicas, and orders their uses.
            let moved = moves.iter().try_for_each(|one| unsafe { one.run(&branch, item_bytes) });
            let branch = finish_branch(branch, &mut builder.arena, moved)?;
            return builder.push(task, accesses, smallvec![branch]);
        }
        // Data that no task has written can be fetched ahead of those that are recorded.
        if was_written {
            self.leave_recording("a transfer to pageable host memory or to another device")?;
        }
        self.run_moves(&moves, item_bytes)
    }

    fn run_moves(&mut self, moves: &[Move<'_>], item_bytes: usize) -> Result<()> {
        let role = if self.target == Target::Streams { Role::Transfer } else { Role::Side };
        for one in moves {
            let pooled = self.streams.pick(&one.device(self.home.device()).into(), role, None)?;
            self.streams.enter(pooled, &one.accesses().collect::<Accesses>(), true)?;
            // SAFETY: the flow has both arrays, and their histories order their uses.
            unsafe { one.run(&self.streams[pooled], item_bytes)? };
        }
        Ok(())
    }

    /// Copies a datum to dense host memory, and waits for that.
    ///
    /// # Safety
    /// `first` has space for the datum, and nothing is recorded but not launched.
    pub(super) unsafe fn download(&mut self, slot: usize, first: *mut u8) -> Result<()> {
        let own = &self.store[slot];
        let from = own.replicas[*own.valid.first().ok_or(Error::Unwritten)?].clone();
        let to = Replica {
            site: Site::Caller,
            pieces: smallvec![Piece::new(
                Memory::on_host(first),
                own.layout.clone(),
                own.item_bytes
            )],
        };
        self.run_moves(&moves(&from, &to), self.store[slot].item_bytes)
    }
}

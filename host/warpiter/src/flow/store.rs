//! What a flow knows of each datum: its copies, and which of them are valid.

use super::pool::Hint;
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::place::Partition;
use crate::runtime::{Access, Allocation, Device, Memory, Mode, Region};
use crate::util::lock;
use smallvec::SmallVec;
use std::ops::{Index, IndexMut};
use std::sync::{Arc, Mutex, Weak};
use warpiter_device::DeviceValue;

/// Freeing pinned memory waits for the GPU, so it is put off until the end or until there is this much.
const MOST_DISCARDED_BYTES: usize = 256 << 20;
/// The least that the driver pins.
const PAGE_BYTES: usize = 4096;

/// The numbers of some of a datum's replicas.
pub(super) type Replicas = SmallVec<[usize; 2]>;

/// Keeps a datum's slot. Handles, scopes and graphs have one.
#[derive(Debug)]
pub(super) struct Key {
    pub(super) slot: usize,
    dropped: Arc<Mutex<Vec<usize>>>,
}

impl Drop for Key {
    fn drop(&mut self) {
        lock(&self.dropped).push(self.slot);
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Site {
    /// The caller's memory, if tasks cannot use it as it lies.
    Caller,
    Host,
    Managed,
    Device(Device),
    Parts(Partition),
}

/// An array in one block of memory.
#[derive(Clone)]
pub(super) struct Piece {
    /// Pageable host memory has none.
    pub(super) allocation: Option<Arc<Allocation>>,
    pub(super) first: *mut u8,
    pub(super) layout: Arc<Layout>,
    pub(super) region: Region,
}

// SAFETY: a `Piece` is only an address. The flow has the borrow, if it is one.
unsafe impl Send for Piece {}

impl Piece {
    pub(super) fn new(
        memory: Memory<'_>,
        layout: impl Into<Arc<Layout>>,
        item_bytes: usize,
    ) -> Self {
        let layout = layout.into();
        Self {
            allocation: memory.allocation.cloned(),
            first: memory.first,
            region: Region::of(&layout, item_bytes),
            layout,
        }
    }

    pub(super) fn memory(&self) -> Memory<'_> {
        Memory {
            allocation: self.allocation.as_ref(),
            first: self.first,
            is_host: self.allocation.is_none(),
        }
    }

    pub(super) fn access(&self, mode: Mode) -> Option<Access> {
        Access::to(self.memory(), self.region, mode)
    }

    pub(super) fn is_on(&self, device: &Device) -> bool {
        self.allocation.as_ref().is_some_and(|allocation| allocation.device == *device)
    }
}

/// One copy of a datum.
#[derive(Clone)]
pub(super) struct Replica {
    pub(super) site: Site,
    /// One, or one for each part. All but the caller's are dense and in C order.
    pub(super) pieces: SmallVec<[Piece; 1]>,
}

/// What a new replica holds. A task that skips items must still leave valid ones.
pub(super) enum Blank {
    AnyBits,
    Zeros,
    /// Copies of the first item here.
    Like(Piece),
}

impl Blank {
    pub(super) fn of<T: DeviceValue>(sample: impl FnOnce() -> Result<Piece>) -> Result<Self> {
        match (T::ANY_BITS, T::ZEROABLE) {
            (true, _) => Ok(Self::AnyBits),
            (_, true) => Ok(Self::Zeros),
            _ => sample().map(Self::Like),
        }
    }
}

/// How a datum stands to the caller's memory, which is its first replica.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Own,
    Token,
    ReadOnly,
    Mutable { writes_back: bool },
}

pub(super) struct Slot {
    pub(super) key: Weak<Key>,
    /// No other datum of the flow has had it.
    pub(super) serial: usize,
    pub(super) layout: Arc<Layout>,
    pub(super) item_bytes: usize,
    pub(super) blank: Blank,
    pub(super) origin: Origin,
    pub(super) replicas: SmallVec<[Replica; 1]>,
    /// Outside any scope.
    pub(super) valid: Replicas,
    pub(super) was_written: bool,
    /// Where the last writer and the last user ran.
    pub(super) hints: [Option<Hint>; 2],
}

impl Slot {
    pub(super) fn new(
        layout: Arc<Layout>,
        item_bytes: usize,
        blank: Blank,
        origin: Origin,
        first: Option<Replica>,
    ) -> Self {
        let (valid, replicas) = (first.iter().map(|_| 0).collect(), first.into_iter().collect());
        Self {
            key: Weak::new(),
            serial: 0,
            layout,
            item_bytes,
            blank,
            origin,
            replicas,
            valid,
            was_written: false,
            hints: [None; 2],
        }
    }

    pub(super) fn writes_back(&self) -> bool {
        self.origin == Origin::Mutable { writes_back: true }
    }

    /// The failure that has poisoned it, once its tasks have ended.
    pub(super) fn check(&self) -> Result<()> {
        let mut pieces = self.valid.iter().flat_map(|&replica| &self.replicas[replica].pieces);
        pieces.try_for_each(|piece| piece.memory().check(piece.region))
    }

    /// The predecessor whose pooled stream a use would like.
    pub(super) fn hint(&self, mode: Mode) -> Option<Hint> {
        self.hints[usize::from(mode != Mode::Read)]
    }

    pub(super) fn note(&mut self, mode: Mode, hint: Hint) {
        self.hints = [if mode == Mode::Read { self.hints[0] } else { Some(hint) }, Some(hint)];
    }
}

#[derive(Default)]
pub(super) struct Store {
    slots: Vec<Option<Slot>>,
    free: Vec<usize>,
    /// The slots whose keys are gone. Its address also tells this flow from others.
    dropped: Arc<Mutex<Vec<usize>>>,
    serials: usize,
    discarded: (Vec<Arc<Allocation>>, usize),
}

impl Store {
    pub(super) fn insert(&mut self, slot: Slot) -> Arc<Key> {
        let index = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        let key = Arc::new(Key { slot: index, dropped: self.dropped.clone() });
        self.serials += 1;
        self.slots[index] = Some(Slot { key: Arc::downgrade(&key), serial: self.serials, ..slot });
        key
    }

    pub(super) fn identity(&self) -> Arc<Mutex<Vec<usize>>> {
        self.dropped.clone()
    }

    pub(super) fn is(&self, identity: &Arc<Mutex<Vec<usize>>>) -> bool {
        Arc::ptr_eq(&self.dropped, identity)
    }

    pub(super) fn slot_of(&self, key: &Key) -> Result<usize> {
        if self.is(&key.dropped) {
            Ok(key.slot)
        } else {
            Err(Error::WrongOwner { what: "data", owner: "flow" })
        }
    }

    pub(super) fn written_back(&self) -> Vec<usize> {
        (0..self.slots.len())
            .filter(|&slot| self.slots[slot].as_ref().is_some_and(Slot::writes_back))
            .collect()
    }

    /// All of the pinned memory, for someone else to keep.
    pub(super) fn take_pinned(&mut self) -> Vec<Arc<Allocation>> {
        let pieces = self
            .slots
            .iter()
            .flatten()
            .flat_map(|slot| &slot.replicas)
            .flat_map(|replica| &replica.pieces);
        let live = pieces
            .filter_map(|piece| piece.allocation.clone())
            .filter(|allocation| allocation.is_pinned());
        live.chain(std::mem::take(&mut self.discarded).0).collect()
    }

    /// Lets go of the data whose keys are gone, unless it is still to be written back. Gives the bytes that it had.
    pub(super) fn collect(&mut self) -> usize {
        let (dropped, mut bytes) = (std::mem::take(&mut *lock(&self.dropped)), 0);
        for index in dropped {
            let Some(slot) = self.slots[index].take_if(|slot| !slot.writes_back()) else {
                continue;
            };
            self.free.push(index);
            for allocation in slot
                .replicas
                .into_iter()
                .flat_map(|replica| replica.pieces)
                .filter_map(|piece| piece.allocation)
            {
                bytes += allocation.bytes;
                if allocation.is_pinned() {
                    self.discarded.1 += allocation.bytes.max(PAGE_BYTES);
                    self.discarded.0.push(allocation);
                }
            }
        }
        if self.discarded.1 > MOST_DISCARDED_BYTES {
            self.discarded = Default::default();
        }
        bytes
    }
}

impl Index<usize> for Store {
    type Output = Slot;

    fn index(&self, slot: usize) -> &Slot {
        self.slots[slot].as_ref().unwrap_or_else(|| unreachable!("a key keeps its slot"))
    }
}

impl IndexMut<usize> for Store {
    fn index_mut(&mut self, slot: usize) -> &mut Slot {
        self.slots[slot].as_mut().unwrap_or_else(|| unreachable!("a key keeps its slot"))
    }
}

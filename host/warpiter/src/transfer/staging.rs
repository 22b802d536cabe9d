//! Copies through a pool of pinned slots, for host memory that is ordinary or has gaps.
//!
//! The CPU packs or unpacks one chunk while PCIe carries others.
//!
//! Each function is safe to call for sides of one shape that do not overlap, if the device's is on
//! the stream's device and the destination is borrowed mutably.

use super::side::Side;
use super::{chunks, pcie, side};
use crate::error::Result;
use crate::runtime::{Allocation, Allocators, Device, Mode, Stream};
use crate::util::lock;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

const SLOTS: usize = 4;
const SLOT_BYTES: usize = 16 << 20;
/// The rings that the pool keeps, over all devices. With their slots, that is 256 MiB.
const MOST_RINGS: usize = 4;
/// A smaller chunk would cost more in calls than its overlap saves.
const LEAST_CHUNK_BYTES: usize = 2 << 20;

/// The slots of one copy, which grow on demand.
type Slots = [Option<Arc<Allocation>>; SLOTS];

struct Pool {
    idle: Vec<Slots>,
    /// Rings that are in use.
    lent: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { idle: Vec::new(), lent: 0 });
static RETURNED: std::sync::Condvar = std::sync::Condvar::new();

/// A thread of rayon's must not wait for a ring: the copies that have them need it to finish.
fn may_block() -> bool {
    rayon::current_thread_index().is_none()
}

struct Ring {
    slots: Slots,
    device: Device,
    /// With a user's host allocator, the slots are not the pool's.
    allocators: Allocators,
}

impl Ring {
    /// Waits if all rings are in use.
    fn take(stream: &Stream) -> Self {
        let (device, allocators) = (stream.device(), stream.allocators.clone());
        if allocators.host.is_some() {
            return Self { slots: Slots::default(), device: device.clone(), allocators };
        }
        let mut pool = lock(&POOL);
        while pool.lent >= MOST_RINGS && may_block() {
            pool = RETURNED.wait(pool).unwrap_or_else(std::sync::PoisonError::into_inner);
        }
        pool.lent += 1;
        let is_ours = |slots: &Slots| slots.iter().flatten().all(|slot| slot.device == *device);
        let index = pool
            .idle
            .iter()
            .rposition(is_ours)
            .or((pool.idle.len() + pool.lent > MOST_RINGS && !pool.idle.is_empty()).then_some(0));
        Self {
            slots: index.map(|index| pool.idle.remove(index)).unwrap_or_default(),
            device: device.clone(),
            allocators,
        }
    }

    /// The slot that was used longest ago, with room for this many bytes.
    fn next(&mut self, bytes: usize) -> Result<Arc<Allocation>> {
        self.slots.rotate_left(1);
        let slot = self.slots[SLOTS - 1]
            .take()
            .filter(|slot| slot.device == self.device && slot.bytes >= bytes);
        let slot = match slot {
            Some(slot) => slot,
            None => Arc::new(Allocation::pinned(
                bytes
                    .checked_next_power_of_two()
                    .filter(|&room| room <= SLOT_BYTES)
                    .unwrap_or(bytes),
                &self.device,
                &self.allocators,
            )?),
        };
        // What an earlier copy left here is not this one's concern.
        lock(&slot.history).poison = Default::default();
        Ok(self.slots[SLOTS - 1].insert(slot).clone())
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        if self.allocators.host.is_some() {
            return;
        }
        let slots = std::mem::take(&mut self.slots)
            .map(|slot| slot.filter(|slot| slot.bytes <= SLOT_BYTES));
        let mut pool = lock(&POOL);
        pool.lent -= 1;
        if pool.idle.len() + pool.lent < MOST_RINGS {
            pool.idle.push(slots);
        }
        RETURNED.notify_one();
    }
}

fn chunk_bytes(host: &Side<'_>) -> usize {
    (host.bytes() / (2 * SLOTS)).clamp(LEAST_CHUNK_BYTES, SLOT_BYTES)
}

/// Whether a kernel moves the slot's items, which after the CPU's work is quicker than a memcpy.
/// Dense memory is left to the driver, so that it needs no kernel.
fn goes_by_kernel(host: &Side<'_>) -> bool {
    host.bytes() <= pcie::DIRECT_BYTES && !host.is_dense()
}

/// Returns once the last chunk is in a slot.
pub(super) unsafe fn upload(stream: &Stream, from: Side<'_>, to: Side<'_>) -> Result<()> {
    // SAFETY: the caller guarantees sides of one shape, one in host memory and one on the stream's device.
    unsafe { upload_through(&mut Ring::take(stream), stream, from, to) }
}

unsafe fn upload_through(
    ring: &mut Ring,
    stream: &Stream,
    from: Side<'_>,
    to: Side<'_>,
) -> Result<()> {
    let (from, to) = chunks::in_order(from, to)?;
    let cross = if goes_by_kernel(&from) { pcie::by_kernel } else { pcie::upload };
    chunks::each(&from, &to, chunk_bytes(&from), &mut |from, to| {
        let slot = ring.next(from.bytes())?;
        let packed = from.packed_in(&slot)?;
        let distinct = |side: &Side<'_>| side.layout.distinct();
        // SAFETY: the chunk is a part of the caller's sides, and `Ring::next` gave a slot of at least its size.
        unsafe {
            side::copy_on_host(&from.with(distinct(&from)?), &packed.with(distinct(&packed)?))?;
            cross(stream, packed, to)
        }
    })
}

/// Returns once every chunk is in `to`.
pub(super) unsafe fn download(stream: &Stream, from: Side<'_>, to: Side<'_>) -> Result<()> {
    // SAFETY: the caller guarantees sides of one shape, one in host memory and one on the stream's device.
    unsafe {
        download_through(&mut Ring::take(stream), stream, from, to, &mut |slot, to| {
            side::copy_on_host(slot, to)
        })
    }
}

/// Has `unpack` move each chunk from its slot to `to`, once it is there.
unsafe fn download_through<'a>(
    ring: &mut Ring,
    stream: &Stream,
    from: Side<'_>,
    to: Side<'a>,
    unpack: &mut dyn FnMut(&Side<'_>, &Side<'a>) -> Result<()>,
) -> Result<()> {
    let (to, from) = chunks::in_order(to, from)?;
    let cross = if goes_by_kernel(&to) { pcie::by_kernel } else { pcie::download };
    let mut on_their_way = VecDeque::new();
    let mut receive = |(slot, to): (Arc<Allocation>, Side<'a>)| unpack(&to.packed_in(&slot)?, &to);
    chunks::each(&to, &from, chunk_bytes(&to), &mut |to, from| {
        if on_their_way.len() == SLOTS {
            on_their_way.pop_front().map_or(Ok(()), &mut receive)?;
        }
        let slot = ring.next(to.bytes())?;
        // SAFETY: the chunk is a part of the caller's sides, and `Ring::next` gave a slot of at least its size.
        unsafe { cross(stream, from, to.packed_in(&slot)?)? };
        on_their_way.push_back((slot, to));
        Ok(())
    })?;
    on_their_way.into_iter().try_for_each(receive)
}

/// From the first stream's device to the second's, through the host. It waits for the first.
pub(super) unsafe fn relay(
    [source, target]: [&Stream; 2],
    from: Side<'_>,
    to: Side<'_>,
) -> Result<()> {
    // One relay at a time, so that no two each hold one ring and wait for another.
    static TURN: Mutex<()> = Mutex::new(());
    let turn = may_block().then(|| lock(&TURN));
    let (mut down, mut up) = (Ring::take(source), Ring::take(target));
    drop(turn);
    // SAFETY: the caller guarantees sides of one shape on the two streams' devices, and each slot is pinned.
    unsafe {
        download_through(&mut down, source, from, to, &mut |slot, to| {
            slot.settle(Mode::Read)?;
            upload_through(&mut up, target, slot.untracked(), to.clone())
        })
    }
}

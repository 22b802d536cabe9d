//! A GPU's stream-ordered memory: the driver's pool, or else a cache of plain allocations that acts as one.

use super::driver::Pool;
use super::{Gpu, OwnedEvent, RawStream, reclaim};
use crate::error::{Error, Result};
use crate::util::lock;
use rustc_hash::FxHashMap;
use std::sync::Mutex;

/// A smaller free gets no event of its own, and is trimmed after the next wait for its stream.
const LEAST_TRACKED_BYTES: usize = 1 << 20;

/// A plain allocation that has been freed.
struct Block {
    address: usize,
    /// The stream that freed it, and the end of its uses there.
    stream: RawStream,
    freed: OwnedEvent,
    /// Whether the block was already free at the last trim.
    is_stale: bool,
}

pub(super) struct Memory {
    /// All of the GPU's contexts share it.
    pub(super) pool: Option<Pool>,
    /// Each GPU that has asked to use the pool's memory, and whether it can.
    peers: Mutex<Vec<(usize, bool)>>,
    /// An event after each stream's last large free. The driver trims only what the host has waited for.
    frees: Mutex<Vec<(RawStream, OwnedEvent)>>,
    /// Without a pool, the free blocks of each size.
    blocks: Mutex<FxHashMap<usize, Vec<Block>>>,
}

impl Memory {
    pub(super) fn new(pool: Option<Pool>) -> Self {
        Self { pool, peers: Mutex::default(), frees: Mutex::default(), blocks: Mutex::default() }
    }
}

/// Blocks come in eight sizes for each power of two, so that requests of about one size share them.
fn block_bytes(bytes: usize) -> usize {
    bytes.next_multiple_of((1 << bytes.max(1).ilog2() >> 3).max(512))
}

impl Gpu {
    /// Memory that work on `stream`, which is not being captured, can use from now on.
    pub(crate) fn allocate(&self, bytes: usize, stream: RawStream) -> Result<*mut u8> {
        let current = self.enter()?;
        if let Some(pool) = self.memory.pool {
            return current.allocate(bytes, pool, stream);
        }
        let is_ready =
            |block: &Block| block.stream == stream || block.freed.is_done().unwrap_or(false);
        let block = (lock(&self.memory.blocks).get_mut(&block_bytes(bytes)))
            .and_then(|blocks| Some(blocks.remove(blocks.iter().rposition(is_ready)?)));
        let Some(Block { address, freed, .. }) = block else {
            return current.allocate_plain(block_bytes(bytes)).map_err(|error| match error {
                Error::OutOfMemory { .. } => Error::OutOfMemory { bytes },
                other => other,
            });
        };
        // A new stream can have the handle of one that has been destroyed.
        freed
            .make_stream_wait(self, stream)
            .map(|()| std::ptr::with_exposed_provenance_mut(address))
    }

    /// Frees memory behind what is now on `stream`, which is not being captured.
    ///
    /// # Safety
    /// [`allocate`](Self::allocate) gave the memory for this size, and no other work uses it.
    pub(crate) unsafe fn free(
        &'static self,
        first: *mut u8,
        bytes: usize,
        stream: RawStream,
    ) -> Result<()> {
        reclaim::wake();
        if self.memory.pool.is_none() {
            let (address, freed) =
                (first.expose_provenance(), OwnedEvent::new(self)?.recorded(stream)?);
            let block = Block { address, stream, freed, is_stale: false };
            lock(&self.memory.blocks).entry(block_bytes(bytes)).or_default().push(block);
            return Ok(());
        }
        // SAFETY: the caller gives up the memory.
        unsafe { self.enter()?.free(first, stream)? };
        if bytes >= LEAST_TRACKED_BYTES && self.context.is_none() {
            let mut frees = lock(&self.memory.frees);
            match frees.iter().find(|(own, _)| *own == stream) {
                Some((_, event)) => event.record(stream)?,
                None => frees.push((stream, OwnedEvent::new(self)?.recorded(stream)?)),
            }
        }
        Ok(())
    }

    /// Lets kernels on `peer` use the pool's memory, and says whether they can.
    pub(crate) fn opens_to(&self, peer: &Self) -> bool {
        if self.ordinal == peer.ordinal {
            return true;
        }
        let Some(pool) = self.memory.pool else { return false };
        let mut peers = lock(&self.memory.peers);
        let known = peers.iter().find(|known| known.0 == peer.ordinal).map(|known| known.1);
        known.unwrap_or_else(|| {
            let opened = self.enter().and_then(|current| current.open_pool(pool, peer.driver));
            peers.push((peer.ordinal, opened.unwrap_or(false)));
            peers[peers.len() - 1].1
        })
    }

    /// Gives back the free memory: all of it, or only what has not been needed since the last call. Says whether a later call
    /// could give back more.
    pub(super) fn trim_pool(&self, is_all: bool) -> Result<bool> {
        let current = self.enter()?;
        let Some(pool) = self.memory.pool else { return self.trim_blocks(is_all) };
        let has_ended = |(_, event): &mut (_, OwnedEvent)| event.is_done().unwrap_or(true);
        let mut frees = lock(&self.memory.frees);
        let (ended, is_pending): (Vec<_>, _) =
            (frees.extract_if(.., has_ended).collect(), !frees.is_empty());
        drop(frees);
        ended.iter().try_for_each(|(_, event)| event.wait())?;
        current.synchronize(self.transfers)?;
        let (in_use, peak) = current.take_usage(pool)?;
        current.trim(pool, if is_all { 0 } else { peak })?;
        Ok(is_pending || peak > in_use)
    }

    fn trim_blocks(&self, is_all: bool) -> Result<bool> {
        let (mut blocks, mut unwanted) = (lock(&self.memory.blocks), Vec::new());
        blocks.retain(|_, blocks| {
            let is_unwanted =
                |block: &mut Block| is_all || std::mem::replace(&mut block.is_stale, true);
            unwanted.extend(blocks.extract_if(.., is_unwanted));
            !blocks.is_empty()
        });
        let has_more = !blocks.is_empty();
        drop(blocks);
        for Block { address, freed, .. } in unwanted {
            freed.wait()?;
            // SAFETY: the block has left the cache, and its uses have ended.
            unsafe { self.enter()?.free_now(std::ptr::with_exposed_provenance_mut(address))? };
        }
        Ok(has_more)
    }
}

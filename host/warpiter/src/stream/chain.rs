//! Finds the memory through which a kernel's blocks look back.

use super::queue::CHAIN_BYTES;
use super::{Purpose, Stream};
use crate::bind::{Binder, Mode};
use crate::memory::{Memory, Region};
use crate::{Result, SliceMut};
use std::sync::atomic::Ordering;
use warpiter_device::desc::Describe;
use warpiter_device::kernel::{Chain, Chained};
use warpiter_device::memory::VECTOR;

/// Scratch that the user has supplied, if any.
pub(crate) type Lent<'a> = Option<SliceMut<'a, u8>>;

/// The scratch that a grid of `K` needs, wherever that starts.
pub(crate) fn chain_bytes<K: Chained>(tiles: usize) -> usize {
    Chain::bytes::<K>(tiles).saturating_add(VECTOR)
}

impl Stream {
    /// Memory of this size for a chain: the user's, else the stream's own, else new.
    fn chain(&self, binder: &mut Binder, lent: Lent<'_>, needed: usize) -> Result<Chain> {
        let first = if let Some(lent) = lent {
            let aligned = lent.0.slice(lent.0.first().align_offset(VECTOR)..needed)?;
            // SAFETY: the bytes are borrowed mutably, and zeros are valid ones.
            unsafe { self.zero(aligned.memory, aligned.len())? };
            aligned.bind(binder, Mode::Write)
        } else if needed <= CHAIN_BYTES {
            let own = Memory { allocation: None, first: self.queue.chain(), is_host: false };
            if self.queue.chained.fetch_add(1, Ordering::Relaxed) % Chain::LAUNCHES
                == Chain::LAUNCHES - 1
            {
                // SAFETY: only this stream's kernels use it, in turn.
                unsafe { self.zero(own, CHAIN_BYTES)? };
            }
            own.first
        } else {
            let new = self.allocate(needed, Purpose::Zeroed)?;
            binder.add(Memory::of(&new), Region::dense(needed), Mode::Write);
            new.first()
        };
        Ok(Chain { memory: first.cast() })
    }

    /// Launches a kernel with a block for each tile, or if it is persistent, for at most that many.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch).
    pub(crate) unsafe fn launch_chained<K: Chained + Describe>(
        &self,
        binder: &mut Binder,
        lent: Lent<'_>,
        kernel: K,
        tiles: usize,
    ) -> Result<()> {
        self.admit(binder)?;
        let kernel = kernel.with(self.chain(binder, lent, chain_bytes::<K>(tiles))?);
        // SAFETY: passed on from the caller, and the chain has room for the grid.
        unsafe {
            self.launch(binder, |grid| {
                (kernel, if K::IS_PERSISTENT { tiles.min(grid.resident) } else { tiles })
            })
        }
    }
}

//! Finds the memory through which a kernel's blocks look back.

use super::queue::CHAIN_BYTES;
use super::{Lent, Stream};
use crate::Result;
use crate::bind::Binder;
use crate::memory::Memory;
use std::sync::atomic::Ordering;
use warpiter_device::desc::Describe;
use warpiter_device::kernel::{Chain, Chained};
use warpiter_device::memory::VECTOR;

/// The scratch that a grid of `K` needs, wherever that starts.
pub(crate) fn chain_bytes<K: Chained>(tiles: usize) -> usize {
    Chain::bytes::<K>(tiles).saturating_add(VECTOR)
}

impl Stream {
    /// Memory of this size for a chain: the user's, else the stream's own, else new. A graph's jobs can run beside the stream's, and never use that.
    fn chain(&self, binder: &mut Binder, lent: Lent<'_>, needed: usize) -> Result<Chain> {
        if lent.is_some() || needed > CHAIN_BYTES || self.is_recording() || self.is_captured()? {
            let memory = self.scratch(binder, lent, needed, [VECTOR, needed - VECTOR])?;
            return Ok(Chain { memory: memory.cast() });
        }
        let own = Memory { allocation: None, first: self.queue.chain(), is_host: false };
        if self.queue.chained.fetch_add(1, Ordering::Relaxed) % Chain::LAUNCHES
            == Chain::LAUNCHES - 1
        {
            // SAFETY: only this stream's kernels use it, in turn.
            unsafe { self.zero(own, CHAIN_BYTES)? };
        }
        Ok(Chain { memory: own.first.cast() })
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

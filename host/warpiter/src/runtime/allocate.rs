//! Allocating, clearing and copying bytes in a stream's order.

use super::launch::MOST_PARAMETER_BYTES;
use super::queue::TILE_STATE_BYTES;
use super::record::Command;
use super::{Allocation, Binder, History, Memory, Mode, Region, Stream};
use crate::cpu;
use crate::cuda::PerGpu;
use crate::error::{Error, Result};
use crate::util::lock;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use warpiter_device::kernel::TileState;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Plain,
    /// Only the job that is being run uses it. It can be larger than was asked.
    Scratch,
    Zeroed,
    /// See [`Allocation::has_events`].
    WithEvents,
}

impl Stream {
    /// Memory that work on this stream can use from now on.
    pub(crate) fn allocate(&self, bytes: usize, purpose: Purpose) -> Result<Arc<Allocation>> {
        let zeroed = purpose == Purpose::Zeroed;
        if let Some(recorder) = &self.recorder {
            let allocation = self.twin().allocate(bytes, purpose)?;
            lock(recorder).own(allocation.clone());
            if zeroed && bytes > 0 {
                // SAFETY: the allocation has that many bytes.
                unsafe { self.zero(Memory::of(&allocation), bytes)? };
            }
            return Ok(allocation);
        }
        let cuda = self.queue.cuda().filter(|_| bytes > 0);
        // A job on the host that fails leaves its temporaries unwritten, and the next job still reads them.
        let zeroed = zeroed || cuda.is_none();
        let mut allocation = match cuda.map(|_| self.queue.capture()).transpose()?.flatten() {
            Some(capture) if purpose == Purpose::Scratch => return capture.scratch(self, bytes),
            Some(_) => self.allocate_apart(bytes)?,
            None => {
                self.queue.follow_stand_in()?;
                let stream = cuda.map(|cuda| cuda.stream);
                Allocation::on_device(bytes, &self.device, &self.allocators, stream)?
            }
        };
        allocation.has_events = purpose == Purpose::WithEvents;
        let allocation = Arc::new(allocation);
        if zeroed && bytes > 0 && !allocation.is_zeroed() {
            // SAFETY: the allocation has that many bytes.
            unsafe { self.zero(Memory::of(&allocation), bytes)? };
        } else if cuda.is_some() {
            // Other streams must come after the allocation, so it counts as a write.
            let mut binder = Binder::default();
            binder.add(Memory::of(&allocation), Region::dense(bytes), Mode::Write);
            self.follow(&binder)?;
        }
        Ok(allocation)
    }

    /// Sets these bytes to zero, as a job.
    ///
    /// # Safety
    /// The bytes can be written, and zeros are valid there.
    pub(crate) unsafe fn zero(&self, memory: Memory<'_>, bytes: usize) -> Result<()> {
        let mut binder = Binder::default();
        binder.add(memory, Region::dense(bytes), Mode::Write);
        if let Some(recorded) = self.recorded(&binder, || {
            (bytes > 0).then_some(Command::Zero { first: memory.first, bytes })
        }) {
            return recorded;
        }
        self.admit(&binder)?;
        // SAFETY: the caller guarantees that the bytes can be written and that zeros are valid there.
        self.queue.enqueue(&binder, &mut |_| unsafe {
            match self.queue.cuda() {
                Some(cuda) => cuda.gpu.enter()?.zero(memory.first, bytes, cuda.stream)?,
                None => memory.first.write_bytes(0, bytes),
            }
            Ok(None)
        })
    }

    /// # Safety
    /// `from` and `to` are valid for `bytes` bytes until the copy ends, and `binder` lists them.
    pub(crate) unsafe fn memcpy(
        &self,
        binder: &Binder,
        from: *const u8,
        to: *mut u8,
        bytes: usize,
    ) -> Result<()> {
        if let Some(recorded) =
            self.recorded(binder, || (bytes > 0).then_some(Command::Copy { from, to, bytes }))
        {
            return recorded;
        }
        // SAFETY: the caller keeps both ranges valid until the copy ends, and `binder` lists them.
        unsafe {
            match self.queue.cuda() {
                Some(cuda) if bytes > 0 => {
                    self.admit(binder)?;
                    self.queue.enqueue(binder, &mut |_| {
                        cuda.gpu.enter()?.copy(from, to, bytes, cuda.stream).map(|()| None)
                    })
                }
                _ => self.finish_now(binder, &|| cpu::memcpy(from, to, bytes)),
            }
        }
    }

    /// Waits, and gives the panic that poisoned what `binder` lists or else any other that is new.
    pub(crate) fn wait_for(&self, binder: &Binder) -> Result<()> {
        let waited = self.queue.wait();
        binder
            .accesses
            .iter()
            .try_for_each(|access| lock(&access.allocation.history).poison.check(access.region))?;
        waited
    }

    /// Memory that any stream can use at once. The driver would make an allocation on a captured stream a node of the graph.
    pub(super) fn allocate_apart(&self, bytes: usize) -> Result<Allocation> {
        let (gpu, _) = self.on_gpu()?;
        let allocation =
            Allocation::on_device(bytes, &self.device, &self.allocators, Some(gpu.transfers))?;
        gpu.enter()?.synchronize(gpu.transfers).map(|()| allocation)
    }

    /// Makes an allocation the private memory of this stream's recording, if there is one.
    pub(crate) fn adopt_in_recording(&self, allocation: &Arc<Allocation>) {
        self.recorder.iter().for_each(|recorder| lock(recorder).own(allocation.clone()));
    }

    /// The queue's own memory for a look-back of this size, if it is large enough and can be used.
    ///
    /// A graph's jobs can run beside the stream's, so recorded and captured jobs never get it.
    pub(crate) fn own_tile_state(&self, bytes: usize) -> Result<Option<*mut u8>> {
        if bytes > TILE_STATE_BYTES || self.is_recording() || self.is_captured()? {
            return Ok(None);
        }
        let (first, uses) =
            (self.queue.tile_state(), self.queue.look_backs.fetch_add(1, Ordering::Relaxed));
        if uses % TileState::LAUNCHES == TileState::LAUNCHES - 1 {
            // SAFETY: the workspace has that many bytes, and only this stream's kernels use them, in turn.
            unsafe {
                self.zero(Memory { allocation: None, first, is_host: false }, TILE_STATE_BYTES)?
            };
        }
        Ok(Some(first))
    }

    /// Lends `work` memory that kernels can write and the host can read. On a GPU it is a pinned slot, which is reused.
    pub(crate) fn with_result_slot<R>(
        &self,
        bytes: usize,
        work: impl FnOnce(&Arc<Allocation>) -> Result<R>,
    ) -> Result<R> {
        static SPARE_SLOTS: PerGpu<Vec<Arc<Allocation>>> = PerGpu::new();
        let Some(gpu) = self.device.gpu() else {
            return work(&self.allocate(bytes, Purpose::Plain)?);
        };
        if bytes > MOST_PARAMETER_BYTES {
            return Err(Error::ParametersTooLarge { bytes, limit: MOST_PARAMETER_BYTES });
        }
        let new = || gpu.enter()?.allocate_pinned(MOST_PARAMETER_BYTES);
        let spare = SPARE_SLOTS.lock(gpu).pop();
        let slot = match spare {
            Some(slot) => slot,
            None => Arc::new(Allocation::permanent(new()?, &self.device)),
        };
        let result = work(&slot);
        *lock(&slot.history) = History::default();
        SPARE_SLOTS.lock(gpu).push(slot);
        result
    }
}

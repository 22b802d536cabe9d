//! Making buffers, and moving bytes to, from and within a device.

use super::launch::MOST_PARAMETER_BYTES;
use super::queue::Cuda;
use super::record::Command;
use super::{History, Stream};
use crate::backend::{cpu, lock};
use crate::bind::{Binder, Mode};
use crate::memory::{Allocation, Memory, Region, bytes_of};
use crate::transfer::{LEAST_STAGED_BYTES, copy_bytes};
use crate::{Buffer, DeviceValue, Error, Job, Result, SliceMut, fill};
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Plain,
    /// Only the job that is being run uses it. It can be larger than was asked.
    Scratch,
    Zeroed,
    /// See [`Allocation::is_marked`].
    Marked,
}

impl Stream {
    /// A buffer with a copy of `items`. It waits for the copy, but not for this stream's jobs.
    pub fn upload<T: DeviceValue>(&self, items: &[T]) -> Result<Buffer<T>> {
        if self.is_recording() {
            // SAFETY: no job but this copy ever has it.
            let original = unsafe { self.twin().upload(items)?.into_constant() };
            let mut buffer = self.own(self.twin().upload(items)?);
            return buffer.copy_from(&original).run(self).map(|()| buffer);
        }
        let (from, bytes) = (items.as_ptr().cast(), bytes_of::<T>(items.len())?);
        let cuda = self.queue.cuda().filter(|_| bytes > 0);
        let apart = cuda.map(|cuda| cuda.gpu.transfers);
        let allocation = Allocation::on_device(bytes, &self.device, &self.allocators, apart)?;
        let allocation = Arc::new(allocation);
        // SAFETY: both sides have that many bytes, and all of them are copied before this returns.
        unsafe {
            match cuda {
                Some(Cuda { gpu, .. }) if bytes < LEAST_STAGED_BYTES => {
                    let current = gpu.enter()?;
                    current
                        .copy(from, allocation.first(), bytes, gpu.transfers)
                        .and(current.synchronize(gpu.transfers))?;
                }
                Some(Cuda { gpu, .. }) => {
                    gpu.enter()?.synchronize(gpu.transfers)?;
                    let mut apart = self.device.stream()?;
                    apart.allocators = self.allocators.clone();
                    let sides = [Memory::on_host(from.cast_mut()), Memory::of(&allocation)];
                    copy_bytes(&apart, sides, bytes).and(apart.synchronize())?;
                }
                None => copy_on_host(from, allocation.first(), bytes)?,
            }
            Ok(Buffer::new(allocation, items.len()))
        }
    }

    /// A buffer of `len` items whose bytes are all zero. It does not wait.
    pub fn zeros<T: DeviceValue>(&self, len: usize) -> Result<Buffer<T>> {
        if !T::ZEROABLE {
            return Err(Error::NotZeroable { item: std::any::type_name::<T>() });
        }
        // SAFETY: zeros are valid items.
        Ok(unsafe { Buffer::new(self.allocate(bytes_of::<T>(len)?, Purpose::Zeroed)?, len) })
    }

    /// A buffer of `len` copies of `value`. It does not wait.
    pub fn full<T: DeviceValue>(&self, len: usize, value: T) -> Result<Buffer<T>> {
        let mut buffer = if self.is_recording() && !T::ANY_BITS {
            self.own(self.twin().full(len, value)?)
        } else {
            // SAFETY: the fill writes every item, and if it fails the buffer is dropped.
            unsafe { self.uninitialised(len)? }
        };
        fill(&mut buffer, value).run(self)?;
        Ok(buffer)
    }

    /// Makes a buffer part of a recording. Its items are valid already, as another stream could read them at once.
    fn own<T: DeviceValue>(&self, buffer: Buffer<T>) -> Buffer<T> {
        if let (Some(recorder), Some(allocation)) =
            (&self.recorder, buffer.as_slice().memory.allocation)
        {
            lock(recorder).own(allocation.clone());
        }
        buffer
    }

    /// # Safety
    /// Each item is written before it is read.
    pub(crate) unsafe fn uninitialised<T: DeviceValue>(&self, len: usize) -> Result<Buffer<T>> {
        // SAFETY: passed on from the caller.
        Ok(unsafe { Buffer::new(self.allocate(bytes_of::<T>(len)?, Purpose::Plain)?, len) })
    }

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
        allocation.is_marked = purpose == Purpose::Marked;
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
    /// They can be written, and zeros are valid there.
    pub(crate) unsafe fn zero(&self, memory: Memory<'_>, bytes: usize) -> Result<()> {
        let mut binder = Binder::default();
        binder.add(memory, Region::dense(bytes), Mode::Write);
        if let Some(recorded) = self.recorded(&binder, || {
            (bytes > 0).then_some(Command::Zero { first: memory.first, bytes })
        }) {
            return recorded;
        }
        self.admit(&binder)?;
        // SAFETY: passed on from the caller.
        self.queue.enqueue(&binder, &mut |_| unsafe {
            match self.queue.cuda() {
                Some(cuda) => cuda.gpu.enter()?.zero(memory.first, bytes, cuda.stream)?,
                None => memory.first.write_bytes(0, bytes),
            }
            Ok(None)
        })
    }

    /// # Safety
    /// Both addresses are valid for `bytes` bytes until the copy ends, and `binder` lists them.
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
        // SAFETY: passed on from the caller.
        unsafe {
            match self.queue.cuda() {
                Some(cuda) if bytes > 0 => {
                    self.admit(binder)?;
                    self.queue.enqueue(binder, &mut |_| {
                        cuda.gpu.enter()?.copy(from, to, bytes, cuda.stream).map(|()| None)
                    })
                }
                _ => self.finish_now(binder, &|| copy_on_host(from, to, bytes)),
            }
        }
    }

    /// Waits for the stream, and copies to the host. It fails if a panic has spoiled the source.
    ///
    /// # Safety
    /// Both sides have `bytes` bytes, and nothing else uses `to`.
    pub(crate) unsafe fn download(
        &self,
        from: Memory<'_>,
        to: *mut u8,
        bytes: usize,
    ) -> Result<()> {
        self.refuse_wait()?;
        let mut binder = Binder::default();
        binder.add(from, Region::dense(bytes), Mode::Read);
        let is_staged = self.queue.cuda().is_some() && bytes >= LEAST_STAGED_BYTES;
        // SAFETY: passed on from the caller, and the copy has ended before `to` is given back.
        let copied = unsafe {
            if is_staged {
                self.admit(&binder)?;
                copy_bytes(self, [from, Memory::on_host(to)], bytes)
            } else {
                Ok(self.memcpy(&binder, from.first, to, bytes)?)
            }
        };
        self.wait_for(&binder).and(copied)
    }

    /// Waits, and gives the panic that spoiled what `binder` lists or else any other that is new.
    fn wait_for(&self, binder: &Binder) -> Result<()> {
        let waited = self.queue.wait();
        binder
            .accesses
            .iter()
            .try_for_each(|access| lock(&access.allocation.history).doubts.check(access.region))?;
        waited
    }

    /// Lets `job` write one value straight into host memory, and waits for it.
    ///
    /// # Safety
    /// If `job` succeeds, it has enqueued a write of the slot on this stream.
    pub(crate) unsafe fn fetch<T: DeviceValue>(
        &self,
        job: impl FnOnce(SliceMut<'_, T>) -> Result<()>,
    ) -> Result<T> {
        self.refuse_wait()?;
        let slot = self.take_slot(size_of::<T>())?;
        // SAFETY: the slot has room, and is read only after the job has written it.
        let mut buffer = unsafe { Buffer::<T>::new(slot.clone(), 1) };
        let mut binder = Binder::default();
        let address = buffer.as_slice().bind(&mut binder, Mode::Read);
        // SAFETY: the job has ended without a panic.
        let value = job(buffer.as_slice_mut())
            .and_then(|()| self.wait_for(&binder))
            .map(|()| unsafe { address.read() });
        if let Some(cuda) = self.queue.cuda() {
            *lock(&slot.history) = History::default();
            lock(&cuda.gpu.spare_slots).push(slot);
        }
        value
    }

    fn take_slot(&self, bytes: usize) -> Result<Arc<Allocation>> {
        let Some(Cuda { gpu, .. }) = self.queue.cuda() else {
            return self.allocate(bytes, Purpose::Plain);
        };
        if bytes > MOST_PARAMETER_BYTES {
            return Err(Error::ParametersTooLarge { bytes, limit: MOST_PARAMETER_BYTES });
        }
        let spare = lock(&gpu.spare_slots).pop();
        spare.map_or_else(
            || {
                Ok(Arc::new(Allocation::permanent(
                    gpu.enter()?.allocate_pinned(MOST_PARAMETER_BYTES)?,
                    &self.device,
                )))
            },
            Ok,
        )
    }
}

/// # Safety
/// Both addresses are valid for `bytes` bytes, and the ranges do not overlap.
pub(super) unsafe fn copy_on_host(from: *const u8, to: *mut u8, bytes: usize) -> Result<()> {
    // SAFETY: each block copies its own part of the ranges.
    unsafe {
        cpu::for_each_block_of(cpu::TASK_BYTES, bytes, &|part| {
            from.add(part.start).copy_to_nonoverlapping(to.add(part.start), part.len())
        })
    }
}

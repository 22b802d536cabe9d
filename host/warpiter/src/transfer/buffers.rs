//! Making buffers, and bringing their items back to the host.

use super::{LEAST_STAGED_BYTES, copy_bytes};
use crate::algorithm::{Job, copy_of, functions::fill};
use crate::cpu;
use crate::error::{Error, Result};
use crate::memory::{Buffer, PinnedBuffer, Slice, bytes_of};
use crate::runtime::{Allocation, Binder, Memory, Mode, Purpose, Stream};
use std::sync::Arc;
use warpiter_device::DeviceValue;

impl Stream {
    /// Makes a buffer with a copy of `items`. The call waits for the copy, but not for this stream's jobs.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let x = stream.upload(&[1, 2])?;
    /// assert_eq!(x.to_vec(&stream)?, [1, 2]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no space for the items.
    #[doc(alias = "device_vector")]
    pub fn upload<T: DeviceValue>(&self, items: &[T]) -> Result<Buffer<T>> {
        if self.is_recording() {
            // SAFETY: no job but this copy ever has it.
            let original = unsafe { self.twin().upload(items)?.into_constant() };
            let mut buffer = self.own(self.twin().upload(items)?);
            return buffer.copy_from(&original).run(self).map(|()| buffer);
        }
        let (from, bytes) = (items.as_ptr().cast(), bytes_of::<T>(items.len())?);
        let gpu = self.device().gpu().filter(|_| bytes > 0);
        let apart = gpu.map(|gpu| gpu.transfers);
        let allocation = Allocation::on_device(bytes, self.device(), &self.allocators, apart)?;
        let allocation = Arc::new(allocation);
        // SAFETY: both sides have that many bytes, and all of them are copied before this returns.
        unsafe {
            match gpu {
                Some(gpu) if bytes < LEAST_STAGED_BYTES => {
                    let current = gpu.enter()?;
                    current
                        .copy(from, allocation.first(), bytes, gpu.transfers)
                        .and(current.synchronize(gpu.transfers))?;
                }
                Some(gpu) => {
                    gpu.enter()?.synchronize(gpu.transfers)?;
                    let mut apart = self.device().stream()?;
                    apart.allocators = self.allocators.clone();
                    let sides = [Memory::on_host(from.cast_mut()), Memory::of(&allocation)];
                    copy_bytes(&apart, sides, bytes).and(apart.synchronize())?;
                }
                None => cpu::memcpy(from, allocation.first(), bytes)?,
            }
            Ok(Buffer::new(allocation, items.len()))
        }
    }

    /// Makes a buffer of `len` items whose bytes are all zero. The call does not wait.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// assert_eq!(stream.zeros::<f32>(2)?.to_vec(&stream)?, [0.0, 0.0]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no space for the items.
    /// [`NotZeroable`](crate::Error::NotZeroable) if zero bytes are not a valid item.
    pub fn zeros<T: DeviceValue>(&self, len: usize) -> Result<Buffer<T>> {
        if !T::ZEROABLE {
            return Err(Error::NotZeroable { item: std::any::type_name::<T>() });
        }
        // SAFETY: zeros are valid items.
        Ok(unsafe { Buffer::new(self.allocate(bytes_of::<T>(len)?, Purpose::Zeroed)?, len) })
    }

    /// Makes a buffer of `len` items for a job to overwrite. The call does not wait.
    ///
    /// If any bits are a valid item, as for numbers and for tuples, arrays and structs of them, the memory is not filled, and the
    /// items are unspecified. Otherwise this is [`zeros`](Self::zeros), and has its errors.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let mut x = stream.unfilled(3)?;
    /// CountingIterator::new(1).store(&mut x).run(&stream)?;
    /// assert_eq!(x.to_vec(&stream)?, [1, 2, 3]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    #[doc(alias("uninit", "empty", "no_init"))]
    pub fn unfilled<T: DeviceValue>(&self, len: usize) -> Result<Buffer<T>> {
        // SAFETY: `ANY_BITS` says that unwritten memory is a valid item too.
        if T::ANY_BITS { unsafe { Buffer::uninit(self, len) } } else { self.zeros(len) }
    }

    /// Makes a buffer of `len` copies of `value`. The call does not wait.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// assert_eq!(stream.full(2, 7u8)?.to_vec(&stream)?, [7, 7]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no space for the items.
    pub fn full<T: DeviceValue>(&self, len: usize, value: T) -> Result<Buffer<T>> {
        let mut buffer = if self.is_recording() && !T::ANY_BITS {
            self.own(self.twin().full(len, value)?)
        } else {
            // SAFETY: the fill writes every item, and if it fails the buffer is dropped.
            unsafe { Buffer::uninit(self, len)? }
        };
        fill(&mut buffer, value).run(self)?;
        Ok(buffer)
    }

    /// A pinned buffer of `len` items whose bytes are all zero.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// assert_eq!(stream.pinned_zeros::<u8>(2)?.read()?, [0, 0]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no space for the items.
    /// [`NotZeroable`](crate::Error::NotZeroable) if zero bytes are not a valid item.
    pub fn pinned_zeros<T: DeviceValue>(&self, len: usize) -> Result<PinnedBuffer<T>> {
        if !T::ZEROABLE {
            return Err(Error::NotZeroable { item: std::any::type_name::<T>() });
        }
        let allocation = Allocation::pinned(bytes_of::<T>(len)?, self.device(), &self.allocators)?;
        // SAFETY: the allocation has room for the items, and zeros are valid ones.
        unsafe {
            allocation.first().cast::<T>().write_bytes(0, len);
            Ok(PinnedBuffer(Buffer::new(allocation.into(), len)))
        }
    }

    /// A pinned buffer with a copy of `items`.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// assert_eq!(stream.pin(&[1, 2])?.read()?, [1, 2]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no space for the items.
    pub fn pin<T: DeviceValue>(&self, items: &[T]) -> Result<PinnedBuffer<T>> {
        let allocation = Allocation::pinned(size_of_val(items), self.device(), &self.allocators)?;
        // SAFETY: the allocation has room for the items, and all are written.
        unsafe {
            items.as_ptr().copy_to_nonoverlapping(allocation.first().cast(), items.len());
            Ok(PinnedBuffer(Buffer::new(allocation.into(), items.len())))
        }
    }

    /// Makes a buffer part of a recording. Its items are valid already, as another stream could read them at once.
    fn own<T: DeviceValue>(&self, buffer: Buffer<T>) -> Buffer<T> {
        buffer
            .as_slice()
            .memory
            .allocation
            .inspect(|allocation| self.adopt_in_recording(allocation));
        buffer
    }
}

impl<T: DeviceValue> Buffer<T> {
    /// Waits for the stream and for the jobs that write this buffer, and copies it to the host.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// assert_eq!(stream.full(3, true)?.to_vec(&stream)?, [true; 3]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Panic`](crate::Error::Panic), or a fault in the data, if a job that the items depend on has failed.
    /// [`WrongDevice`](crate::Error::WrongDevice) if the stream belongs to another device.
    pub fn to_vec(&self, stream: &Stream) -> Result<Vec<T>> {
        self.as_slice().to_vec(stream)
    }

    /// Copies one item to the host. It waits as [`to_vec`](Self::to_vec) does.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// assert_eq!(stream.upload(&[7, 8])?.get(1, &stream)?, 8);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`BadRange`](crate::Error::BadRange) if there is no such item, and the errors of `to_vec`.
    pub fn get(&self, index: usize, stream: &Stream) -> Result<T> {
        self.as_slice().get(index, stream)
    }

    /// Makes a buffer with a copy of the items. The call does not wait.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let mut x = stream.upload(&[2, 1])?;
    /// let before = x.try_clone(&stream)?;
    /// x.sort().run(&stream)?;
    /// assert_eq!(before.to_vec(&stream)?, [2, 1]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no space for the items, and
    /// [`WrongDevice`](crate::Error::WrongDevice) if the stream belongs to another device.
    #[doc(alias = "clone")]
    pub fn try_clone(&self, stream: &Stream) -> Result<Self> {
        copy_of(self.as_slice(), stream)
    }
}

impl<T: DeviceValue> Slice<'_, T> {
    /// See [`Buffer::get`].
    pub fn get(self, index: usize, stream: &Stream) -> Result<T> {
        Ok(self.slice(index..=index)?.to_vec(stream)?[0])
    }

    /// Waits for the stream and for the jobs that write these items, and copies the items to the host.
    pub fn to_vec(self, stream: &Stream) -> Result<Vec<T>> {
        stream.refuse_wait()?;
        let mut items = cpu::reserve::with_capacity::<T>(self.len())?;
        let (to, bytes, binder) =
            (items.as_mut_ptr().cast(), self.len() * size_of::<T>(), &mut Binder::default());
        self.bind(binder, Mode::Read);
        // SAFETY: both sides have `bytes` bytes. `wait_for` ends the copy, and succeeds only if all were copied.
        unsafe {
            let copied = if stream.device().is_cuda() && bytes >= LEAST_STAGED_BYTES {
                stream.admit(binder)?;
                copy_bytes(stream, [self.memory, Memory::on_host(to)], bytes)
            } else {
                Ok(stream.memcpy(binder, self.memory.first, to, bytes)?)
            };
            stream.wait_for(binder).and(copied)?;
            items.set_len(self.len());
        }
        Ok(items)
    }
}

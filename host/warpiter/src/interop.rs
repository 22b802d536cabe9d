//! Sharing memory and streams with cudarc, without a copy.
//!
//! cudarc makes its context current and leaves it so. Each call to it is therefore made while ours,
//! which is the same one, is current for a time.

use crate::cuda::{Gpu, RawStream};
use crate::error::{Error, Result};
use crate::memory::Buffer;
use crate::runtime::{Allocation, Binder, Device, Foreign, Mode, Stream};
use cudarc::driver::{CudaContext, CudaSlice, CudaStream, CudaViewMut, DevicePtrMut, DriverError};
use std::sync::Arc;
use warpiter_device::DeviceValue;

fn raw(stream: &CudaStream) -> RawStream {
    RawStream(stream.cu_stream().cast())
}

fn from_driver(error: DriverError) -> Error {
    Error::Driver { call: "cudarc", code: error.0 as u32, message: format!("{:?}", error.0) }
}

/// The GPU of one of cudarc's streams, if we can work with that.
fn gpu_of(stream: &CudaStream) -> Result<&'static Gpu> {
    let reason = match stream.context().is_primary() {
        false => "cudarc's context is not the GPU's primary one",
        true if raw(stream) == RawStream::PER_THREAD => "cudarc's stream is the per-thread one",
        true => return Gpu::get(stream.context().ordinal()),
    };
    Err(Error::UnsupportedDevice { reason: reason.into() })
}

impl Stream {
    /// Runs jobs on one of cudarc's streams, and keeps that alive for as long as they need it.
    ///
    /// Once this and every buffer that it has used are dropped, the last drop waits for the stream.
    pub fn from_cudarc(stream: Arc<CudaStream>) -> Result<Self> {
        let gpu = gpu_of(&stream)?;
        let _current = gpu.enter()?;
        Self::adopt(gpu, raw(&stream), Box::new(stream))
    }

    /// Returns a handle by which cudarc can put work on this stream. The handle stays valid after the stream is
    /// dropped.
    pub fn to_cudarc(&self) -> Result<Arc<CudaStream>> {
        let (gpu, stream) = self.on_gpu()?;
        if let Some(theirs) =
            self.adopted().and_then(|owner| owner.downcast_ref::<Arc<CudaStream>>())
        {
            return Ok(theirs.clone());
        }
        if gpu.context.is_some() {
            return Err(Error::UnsupportedDevice {
                reason: "cudarc needs the GPU's primary context".into(),
            });
        }
        let _current = gpu.enter()?;
        self.keep_for_ever();
        // SAFETY: the stream is of this context and is never destroyed, and one stream is in order.
        Ok(unsafe {
            CudaContext::new(gpu.ordinal)
                .map_err(from_driver)?
                .wrap_borrowed_stream(stream.0.cast())
        })
    }

    /// Checks that `theirs` is on this stream's GPU.
    fn beside(&self, theirs: &CudaStream) -> Result<(&'static Gpu, RawStream)> {
        let (ours, gpu) = (self.on_gpu()?, gpu_of(theirs)?);
        if ours.0 == gpu {
            Ok(ours)
        } else {
            Err(Error::WrongDevice {
                buffer: format!("{gpu:?}"),
                stream: self.device().to_string(),
            })
        }
    }

    /// Puts this stream behind cudarc's work on `slice`, and gives that one's address.
    fn follow_cudarc<T>(&self, slice: &mut CudaSlice<T>) -> Result<*mut u8> {
        let theirs = slice.stream().clone();
        let (gpu, ours) = self.beside(&theirs)?;
        let _current = gpu.enter()?;
        // Asking for the pointer puts cudarc's stream behind the work on other streams that cudarc tracks.
        let first = slice.device_ptr_mut(&theirs).0 as *mut u8;
        gpu.order_after(ours, raw(&theirs)).map(|()| first)
    }
}

fn updating<T: DeviceValue>(buffer: &Buffer<T>) -> Binder {
    let mut binder = Binder::default();
    buffer.as_slice().bind(&mut binder, Mode::Read);
    buffer.as_slice().bind(&mut binder, Mode::Write);
    binder
}

struct Owned<T>(CudaSlice<T>);

impl<T> std::fmt::Debug for Owned<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("CudaSlice")
    }
}

impl<T: DeviceValue> Foreign for Owned<T> {
    fn stream(&self) -> RawStream {
        raw(self.0.stream())
    }
}

/// A slice of cudarc's over a buffer of ours. However its use ends, it is taken back and not freed.
struct Loan<'a, T: DeviceValue> {
    slice: Option<CudaSlice<T>>,
    buffer: &'a Buffer<T>,
    stream: &'a Stream,
}

impl<T: DeviceValue> Loan<'_, T> {
    fn end(&mut self) -> Result<()> {
        let Some(mut slice) = self.slice.take() else { return Ok(()) };
        let taken = (self.stream.follow_cudarc(&mut slice))
            .and_then(|_| self.stream.follow(&updating(self.buffer)));
        let _current = self.stream.on_gpu().and_then(|(gpu, _)| gpu.enter());
        slice.leak();
        taken
    }
}

impl<T: DeviceValue> Drop for Loan<'_, T> {
    fn drop(&mut self) {
        let _ = self.end();
    }
}

impl<T: DeviceValue> Buffer<T> {
    /// Takes over a slice of cudarc's, which `stream` must share a GPU with. Jobs on the buffer come
    /// after cudarc's work on it, and cudarc frees it only after them.
    ///
    /// If the slice cannot be taken over, it comes back with the error.
    pub fn from_cudarc(
        mut slice: CudaSlice<T>,
        stream: &Stream,
    ) -> Result<Self, (Error, Box<CudaSlice<T>>)> {
        let ordered = stream.follow_cudarc(&mut slice).and_then(|first| {
            let is_aligned = first.cast::<T>().is_aligned();
            is_aligned
                .then_some(first)
                .ok_or(Error::BadPointer { address: first.addr(), alignment: align_of::<T>() })
        });
        let (first, len) = match ordered {
            Ok(first) => (first, slice.len()),
            Err(error) => return Err((error, Box::new(slice))),
        };
        let first = if first.is_null() { std::ptr::dangling_mut::<u128>().cast() } else { first };
        let allocation = Allocation::foreign(first, Box::new(Owned(slice)), stream.device());
        // SAFETY: the slice has that many items, and the allocation keeps it.
        let buffer = unsafe { Self::new(Arc::new(allocation), len) };
        // A new allocation conflicts with nothing, so this only notes the use and cannot fail.
        let _ = stream.follow(&updating(&buffer));
        Ok(buffer)
    }

    /// Lends the items to cudarc. `work` gets them with this stream as cudarc sees it; what it
    /// enqueues comes after earlier jobs on the buffer, and before later ones. It does not wait.
    pub fn lend_to_cudarc<R>(
        &mut self,
        stream: &Stream,
        work: impl FnOnce(&Arc<CudaStream>, &mut CudaViewMut<'_, T>) -> R,
    ) -> Result<R> {
        let _current = stream.on_gpu()?.0.enter()?;
        let theirs = stream.to_cudarc()?;
        let device: &Device = self.device();
        if device != stream.device() {
            return Err(Error::WrongDevice {
                buffer: device.to_string(),
                stream: stream.device().to_string(),
            });
        }
        stream.follow(&updating(self))?;
        // SAFETY: the buffer has these items, and the loan never frees them.
        let slice = unsafe { theirs.upgrade_device_ptr(self.as_device_ptr() as u64, self.len()) };
        let mut loan = Loan { slice: None, buffer: self, stream };
        let slice = loan.slice.insert(slice);
        // Work on cudarc's other streams must come after what this one has now.
        drop(slice.device_ptr_mut(&theirs));
        let result = work(&theirs, &mut slice.as_view_mut());
        loan.end().map(|()| result)
    }
}

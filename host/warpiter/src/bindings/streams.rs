//! Ordering with other libraries' streams, which are known only by their handles.

use crate::backend::cuda::{Driver, Marker, RawStream, Relaxed};
use crate::{Device, Error, Result, Stream};
use std::any::Any;
use std::ffi::c_void;

/// The end of the jobs that a stream had.
#[derive(Debug)]
pub struct Mark(Marker, Device, RawStream);

impl Mark {
    /// Whether they have ended. Asking does not upset another thread's capture.
    pub fn is_reached(&self) -> bool {
        let _relaxed = Relaxed::new();
        self.0.is_done().unwrap_or(true)
    }

    /// Moves it behind the stream's jobs if it is on that stream, which is not being captured, and says whether it has.
    pub fn advance(&self, stream: &Stream) -> Result<bool> {
        let (gpu, raw) = stream.on_gpu()?;
        if (stream.device(), raw.0) != (&self.1, self.2.0) {
            return Ok(false);
        }
        let _current = gpu.enter()?;
        self.0.record(raw).map(|()| true)
    }
}

/// Functions of streams and devices. A handle is a live `CUstream` of the device that it is used with.
#[derive(Debug)]
pub struct Streams;

impl Streams {
    /// As [`Stream::from_cuda_handle`]. The stream is alive for as long as `keeper` is.
    pub unsafe fn adopt(
        device: &Device,
        handle: *mut c_void,
        keeper: Box<dyn Any + Send + Sync>,
    ) -> Result<Stream> {
        let reason = || format!("a `CUstream` needs a GPU, and this is {device}");
        Stream::adopt(
            device.gpu().ok_or_else(|| Error::UnsupportedDevice { reason: reason() })?,
            RawStream(handle),
            keeper,
        )
    }

    /// Makes later work on the first stream wait for what is now on the second.
    pub unsafe fn order(device: &Device, [later, earlier]: [*mut c_void; 2]) -> Result<()> {
        device.gpu().map_or(Ok(()), |gpu| {
            let _current = gpu.enter()?;
            gpu.order_after(RawStream(later), RawStream(earlier))
        })
    }

    /// Waits for what is now on a stream.
    pub unsafe fn synchronize(device: &Device, handle: *mut c_void) -> Result<()> {
        device.gpu().map_or(Ok(()), |gpu| gpu.enter()?.synchronize(RawStream(handle)))
    }

    /// Whether it is a GPU's, and its jobs are run rather than recorded or captured.
    pub fn can_be_marked(stream: &Stream) -> Result<bool> {
        Ok(stream.device().is_cuda() && !stream.is_recording() && !stream.is_captured()?)
    }

    /// The end of its jobs so far.
    pub fn mark(stream: &Stream) -> Result<Mark> {
        let (gpu, raw) = stream.on_gpu()?;
        let _current = gpu.enter()?;
        Ok(Mark(Marker::new(gpu)?.recorded(raw)?, stream.device().clone(), raw))
    }

    /// A second handle to it.
    pub fn share(stream: &Stream) -> Stream {
        stream.share()
    }

    /// Whether it keeps its jobs for later.
    pub fn is_recording(stream: &Stream) -> bool {
        stream.is_recording()
    }

    /// The number of a GPU.
    pub fn ordinal(device: &Device) -> Option<usize> {
        device.gpu().map(|gpu| gpu.ordinal)
    }

    /// The GPU that has this address.
    pub fn device_of(address: usize) -> Result<Device> {
        Device::cuda(Driver::ordinal_of(address)?)
    }
}

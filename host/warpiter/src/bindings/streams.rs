//! Ordering with other libraries' streams, which are known only by their handles.

use crate::backend::cuda::{Driver, Marker, RawStream, Relaxed};
use crate::{Device, Error, Result, Stream};
use std::any::Any;
use std::ffi::c_void;

/// The end of the jobs that a stream had.
#[derive(Debug)]
pub struct Mark(Marker);

impl Mark {
    /// Whether they have ended. Asking does not upset another thread's capture.
    pub fn is_reached(&self) -> bool {
        let _relaxed = Relaxed::new();
        self.0.is_done().unwrap_or(true)
    }
}

/// Functions of streams and devices. A handle is a live `CUstream` of the device that it is used with.
#[derive(Debug)]
pub struct Streams;

#[expect(clippy::missing_safety_doc, reason = "stated once, above")]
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

    /// A mark, unless the stream's jobs have ended or are not being run now.
    pub fn mark(stream: &Stream) -> Result<Option<Mark>> {
        if !stream.device().is_cuda() || stream.is_recording() || stream.is_captured()? {
            return Ok(None);
        }
        let (gpu, raw) = stream.on_gpu()?;
        let _current = gpu.enter()?;
        Ok(Some(Mark(Marker::new(gpu)?.recorded(raw)?)))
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

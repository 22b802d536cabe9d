//! Ordering with other libraries' streams, which are known only by their handles.

use crate::cuda::{Driver, Gpu, NEIGHBOURS, Neighbours, RawStream};
use crate::error::{Error, Result};
use crate::runtime::{Device, Stream, borrow_stream, unreported_on_borrowed};
use std::any::Any;
use std::ffi::c_void;

/// Functions of streams and devices. A handle is a live `CUstream` of the device that it is used with.
#[derive(Debug)]
pub struct Streams;

impl Streams {
    /// The handle `CU_STREAM_PER_THREAD`, which is another stream on each thread.
    pub const PER_THREAD: *mut c_void = RawStream::PER_THREAD.0;

    /// As [`Stream::from_cuda_handle`], but cheap enough for each call. The result keeps `owner`. If the stream is the
    /// per-thread one, the result stays on this thread.
    pub unsafe fn borrow(
        device: &Device,
        handle: *mut c_void,
        owner: Box<dyn Any + Send + Sync>,
    ) -> Result<Stream> {
        borrow_stream(device.gpu_for_handles()?, RawStream(handle), owner)
    }

    /// Reports a failure of a job that has ended, for a caller who waits by other means.
    pub fn report_failure(stream: &Stream) -> Result<()> {
        stream.report_failure()
    }

    /// Takes the failures that are known and not yet reported, on all streams that have been borrowed.
    pub fn unreported() -> Vec<Error> {
        unreported_on_borrowed()
    }

    /// Makes later work on the first stream wait for what is now on the second.
    pub unsafe fn order(device: &Device, [later, earlier]: [*mut c_void; 2]) -> Result<()> {
        device.gpu().map_or(Ok(()), |gpu| gpu.order_after(RawStream(later), RawStream(earlier)))
    }

    /// Waits for what is now on a stream.
    pub unsafe fn synchronize(device: &Device, handle: *mut c_void) -> Result<()> {
        device.gpu().map_or(Ok(()), |gpu| gpu.synchronize(RawStream(handle)))
    }

    /// Whether a stream is being captured.
    pub unsafe fn is_captured(device: &Device, handle: *mut c_void) -> bool {
        let is_captured =
            |gpu: &Gpu| matches!(gpu.driver.capture_id(RawStream(handle)), Ok(Some(_)));
        device.gpu().is_some_and(is_captured)
    }

    /// Names the caches to ask when a GPU's memory runs out. Only the first call counts.
    pub fn set_neighbours(neighbours: &'static dyn Neighbours) {
        let _ = NEIGHBOURS.set(neighbours);
    }

    /// The CUDA version of a GPU's driver, as in 12050 for 12.5.
    pub fn driver_version(device: &Device) -> Result<usize> {
        device.gpu_for_handles()?.driver.version()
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

//! Streams that can be shared, and that a task can lend for a time.

use crate::Result;
use crate::error::refuse;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use warpiter::Device;
use warpiter::bindings::Streams;

/// A queue of jobs on one device. Clones share it.
#[derive(Clone, Debug)]
pub struct Stream {
    pub(crate) own: Arc<warpiter::Stream>,
    /// If it is a task's, whether that has ended.
    has_ended: Option<Arc<AtomicBool>>,
}

impl From<warpiter::Stream> for Stream {
    fn from(stream: warpiter::Stream) -> Self {
        Self { own: Arc::new(stream), has_ended: None }
    }
}

impl Stream {
    /// A new one.
    pub fn new(device: &Device) -> Result<Self> {
        Ok(device.stream()?.into())
    }

    /// Runs jobs on a caller's `CUstream`.
    ///
    /// # Safety
    /// As for [`warpiter::Stream::from_cuda_handle`].
    pub unsafe fn adopt(device: &Device, handle: *mut c_void) -> Result<Self> {
        Self::check_shareable(handle)?;
        // SAFETY: the caller vouches for the stream, which is not the per-thread one.
        Ok(unsafe { warpiter::Stream::from_cuda_handle(device, handle)? }.into())
    }

    /// Checks that a `CUstream` means one stream on every thread.
    pub fn check_shareable(handle: *mut c_void) -> Result<()> {
        if handle == Streams::PER_THREAD {
            refuse!(
                Unsupported,
                "the per-thread stream is another one on each thread, and cannot be adopted"
            );
        }
        Ok(())
    }

    pub(crate) fn lent(stream: warpiter::Stream) -> Self {
        Self { own: Arc::new(stream), has_ended: Some(Arc::default()) }
    }

    pub(crate) fn take_back(&self) {
        self.has_ended.iter().for_each(|has_ended| has_ended.store(true, Ordering::Release));
    }

    pub(crate) fn embed_bundle() -> Result<()> {
        static EMBEDDED: LazyLock<warpiter::Result<()>> =
            LazyLock::new(|| warpiter::embed_bundle(crate::BUNDLE));
        Ok(EMBEDDED.clone()?)
    }

    /// The library's stream, on which the bundle's kernels can be run.
    pub fn get(&self) -> Result<&warpiter::Stream> {
        Self::embed_bundle()?;
        if self.has_ended.as_ref().is_some_and(|has_ended| has_ended.load(Ordering::Acquire)) {
            refuse!(State, "the task that lent this stream or array has ended");
        }
        Ok(&self.own)
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        self.own.device()
    }

    pub(crate) fn is_cpu(&self) -> bool {
        *self.device() == Device::cpu()
    }

    /// Waits for its jobs.
    pub fn synchronize(&self) -> Result<()> {
        Ok(self.get()?.synchronize()?)
    }

    /// The place whose tasks run on exactly this stream.
    pub fn place(&self) -> Result<warpiter::place::Place> {
        self.get().map(|_| self.own.clone().into())
    }
}

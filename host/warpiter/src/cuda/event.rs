//! An event of the driver's that is destroyed when it is dropped.

use super::{Gpu, RawEvent, RawStream};
use crate::error::Result;
use std::time::Duration;

#[derive(Debug)]
pub(crate) struct OwnedEvent {
    gpu: &'static Gpu,
    event: RawEvent,
}

impl OwnedEvent {
    /// One for ordering alone. A thread that waits for it spins.
    pub(crate) fn new(gpu: &'static Gpu) -> Result<Self> {
        Ok(Self { gpu, event: gpu.enter()?.new_event()? })
    }

    /// Makes an event that has a time. A thread that waits for such an event sleeps.
    pub(crate) fn timed(gpu: &'static Gpu) -> Result<Self> {
        Ok(Self { gpu, event: gpu.enter()?.new_timed_event()? })
    }

    /// Moves the event to the end of what is now on a stream of its GPU.
    pub(crate) fn record(&self, stream: RawStream) -> Result<()> {
        self.gpu.driver.record(self.event, stream)
    }

    pub(crate) fn recorded(self, stream: RawStream) -> Result<Self> {
        self.record(stream).map(|()| self)
    }

    pub(crate) fn is_done(&self) -> Result<bool> {
        self.gpu.enter()?.has_happened(self.event)
    }

    pub(crate) fn wait(&self) -> Result<()> {
        self.gpu.enter()?.wait_for_event(self.event)
    }

    /// Makes later work on a stream of any GPU wait for it.
    pub(crate) fn make_stream_wait(&self, gpu: &Gpu, stream: RawStream) -> Result<()> {
        gpu.driver.make_stream_wait(stream, self.event)
    }

    /// The time since `start`. Both events are timed, and belong to one GPU.
    pub(crate) fn since(&self, start: &Self) -> Result<Duration> {
        start.wait().and_then(|()| self.wait())?;
        let milliseconds = self.gpu.enter()?.milliseconds(start.event, self.event)?;
        Ok(Duration::try_from_secs_f32(milliseconds / 1e3).unwrap_or_default())
    }
}

impl Drop for OwnedEvent {
    fn drop(&mut self) {
        // SAFETY: nothing else has the event, and the driver keeps it for work that still needs it.
        let _ = self.gpu.enter().and_then(|current| unsafe { current.destroy_event(self.event) });
    }
}

//! Points in a stream's work, to wait for, await, or time.

use super::Device;
use crate::cuda::OwnedEvent;
use crate::error::{Error, Result};
use crate::util::lock;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

/// The end of the jobs that a stream had when [`Stream::record`](crate::Stream::record) was called.
///
/// An event can be awaited on any async runtime. It says only when those jobs have ended: their panics come
/// from the stream, or from their outputs.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let start = stream.record()?;
/// let x = stream.full(1 << 20, 1u8)?;
/// println!("the fill took {:?}", stream.record()?.duration_since(&start)?);
/// # Ok::<(), warpiter::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Event {
    pub(super) device: Device,
    pub(super) point: Point,
}

#[derive(Clone, Debug)]
pub(super) enum Point {
    /// Work on the host is done by the time that it is recorded.
    Host(Instant),
    Gpu(Arc<OwnedEvent>),
}

impl Event {
    /// Whether the jobs have ended. It does not wait.
    pub fn is_done(&self) -> Result<bool> {
        if let Point::Gpu(event) = &self.point { event.is_done() } else { Ok(true) }
    }

    /// Waits until the jobs have ended.
    pub fn synchronize(&self) -> Result<()> {
        if let Point::Gpu(event) = &self.point { event.wait() } else { Ok(()) }
    }

    /// Waits for two events of one device, and gives the device's time from `earlier` to this one.
    /// That is zero if this one came first.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let start = stream.record()?;
    /// let mut x = stream.zeros(8)?;
    /// fill(&mut x, 1.0f32).run(&stream)?;
    /// println!("{:?}", stream.record()?.duration_since(&start)?);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`ForeignEvent`](crate::Error::ForeignEvent) if the events belong to two devices.
    pub fn duration_since(&self, earlier: &Self) -> Result<Duration> {
        match (&earlier.point, &self.point) {
            (Point::Gpu(start), Point::Gpu(end)) if earlier.device == self.device => {
                end.since(start)
            }
            (Point::Host(start), Point::Host(end)) if earlier.device == self.device => {
                Ok(end.saturating_duration_since(*start))
            }
            _ => Err(Error::ForeignEvent {
                first: earlier.device.to_string(),
                second: self.device.to_string(),
            }),
        }
    }

    /// A thread sleeps in the driver meanwhile. A callback of the driver's cannot wake a task, as
    /// it must make no CUDA call, and a waker can run any code.
    async fn ended(self) -> Result<()> {
        if self.is_done()? {
            return Ok(());
        }
        let shared = Arc::new(Mutex::new((None, Waker::noop().clone())));
        let (theirs, event) = (shared.clone(), self.clone());
        let waiter = std::thread::Builder::new().name("warpiter-wait".into()).spawn(move || {
            let outcome = event.synchronize();
            let waker =
                std::mem::replace(&mut *lock(&theirs), (Some(outcome), Waker::noop().clone())).1;
            waker.wake();
        });
        if waiter.is_err() {
            return self.synchronize();
        }
        poll_fn(|context| {
            let (outcome, waker) = &mut *lock(&shared);
            waker.clone_from(context.waker());
            outcome.take().map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

impl IntoFuture for Event {
    type Output = Result<()>;
    type IntoFuture = Pin<Box<dyn Future<Output = Result<()>> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.ended())
    }
}

//! Where a task runs.

use super::{Device, Stream};
use crate::cuda::GreenContext;
use crate::error::{Error, Result};
use std::fmt;
use std::sync::Arc;

/// Where a task runs: a device, a share of one, or a caller's stream.
///
/// Make one [`from`](From) a `&Device` or an `Arc<Stream>`, or by [`Device::split`]. For a caller's context, see
/// [`Device::from_context`]. A place keeps its share or its stream alive.
#[derive(Clone, Debug)]
pub struct Place {
    device: Device,
    portion: Portion,
}

#[derive(Clone, Debug)]
enum Portion {
    Whole,
    /// A share's number in its split, and on a GPU its multiprocessors.
    Share(Arc<(usize, Option<Arc<GreenContext>>)>),
    Stream(Arc<Stream>),
}

impl Place {
    /// The CPU.
    pub fn host() -> Self {
        Self::from(&Device::cpu())
    }

    /// The device whose memory its tasks use.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// How many multiprocessors the place's kernels run on, unless the place is on the CPU.
    pub fn multiprocessors(&self) -> Option<usize> {
        self.share()
            .map(|share| share.multiprocessors)
            .or(self.device.gpu().map(|gpu| gpu.multiprocessors))
    }

    pub(crate) fn share(&self) -> Option<&Arc<GreenContext>> {
        if let Portion::Share(share) = &self.portion { share.1.as_ref() } else { None }
    }

    pub(crate) fn stream(&self) -> Option<&Arc<Stream>> {
        if let Portion::Stream(stream) = &self.portion { Some(stream) } else { None }
    }

    fn key(&self) -> (&Device, usize) {
        let address = match &self.portion {
            Portion::Whole => 0,
            Portion::Share(share) => Arc::as_ptr(share).addr(),
            Portion::Stream(stream) => stream.identity(),
        };
        (&self.device, address)
    }
}

impl Device {
    /// Makes `count` new places, which have this device's memory.
    ///
    /// On a GPU the places are green contexts with equal and disjoint sets of multiprocessors, as large as the
    /// driver can make them. That needs a driver for CUDA 12.5. On the CPU they take turns with its threads.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// let halves = Device::best()?.split(2)?;
    /// assert_ne!(halves[0], halves[1]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn split(&self, count: usize) -> Result<Vec<Place>> {
        const MOST_ON_THE_CPU: usize = 1 << 16;
        let shares = match self.gpu() {
            Some(gpu) => GreenContext::split(gpu, count)?.into_iter().map(Some).collect(),
            None if (1..=MOST_ON_THE_CPU).contains(&count) => vec![None; count],
            None => return Err(Error::BadSplit { asked: count, most: MOST_ON_THE_CPU }),
        };
        let place =
            |share| Place { device: self.clone(), portion: Portion::Share(Arc::new(share)) };
        Ok(shares.into_iter().enumerate().map(place).collect())
    }
}

impl From<&Device> for Place {
    fn from(device: &Device) -> Self {
        Self { device: device.clone(), portion: Portion::Whole }
    }
}

/// Makes a place whose tasks run on exactly this stream.
impl From<Arc<Stream>> for Place {
    fn from(stream: Arc<Stream>) -> Self {
        Self { device: stream.device().clone(), portion: Portion::Stream(stream) }
    }
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Place {}

impl std::hash::Hash for Place {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.portion {
            Portion::Whole => write!(f, "{}", self.device),
            Portion::Share(share) => write!(f, "share {} of {}", share.0, self.device),
            Portion::Stream(_) => write!(f, "a stream on {}", self.device),
        }
    }
}

//! A share of one GPU's multiprocessors: a green context.

use super::driver::{Driver, Green, Sms};
use super::{Current, Gpu, RawStream};
use crate::error::{Error, Result};
use crate::util::lock;
use std::sync::{Arc, Mutex};

/// A share of a GPU's multiprocessors. A green context has its GPU's memory, modules and events.
pub(crate) struct GreenContext {
    gpu: &'static Gpu,
    green: Green,
    /// The context can be current on one thread at a time.
    driver: Mutex<Driver>,
    pub(crate) multiprocessors: usize,
}

impl GreenContext {
    /// Makes `count` equal and disjoint shares, as large as the driver can make them.
    pub(crate) fn split(gpu: &'static Gpu, count: usize) -> Result<Vec<Arc<Self>>> {
        let (current, mut most) = (gpu.enter()?, 0);
        // The driver rounds a size up, and can then find fewer groups.
        let capacity =
            if count == 0 { gpu.multiprocessors } else { count.min(gpu.multiprocessors) };
        for least in (1..=gpu.multiprocessors / capacity).rev() {
            let groups = current.split(capacity, least)?;
            if groups.len() == count && count > 0 {
                return groups.into_iter().map(|sms| Self::new(gpu, &current, sms)).collect();
            }
            most = groups.len();
        }
        Err(Error::BadSplit { asked: count, most })
    }

    fn new(gpu: &'static Gpu, current: &Current, sms: Sms) -> Result<Arc<Self>> {
        let (green, multiprocessors) = (current.new_green(sms)?, sms.count());
        let share = Self { gpu, green, driver: Mutex::new(gpu.driver), multiprocessors };
        // SAFETY: the share keeps both together.
        *lock(&share.driver) = unsafe { current.driver_of(green)? };
        Ok(Arc::new(share))
    }

    pub(super) fn new_stream(&self) -> Result<RawStream> {
        let _one_thread = lock(&self.driver);
        self.gpu.enter()?.new_green_stream(self.green)
    }
}

impl Gpu {
    /// Runs `work` with the context of a share current, or else the GPU's.
    pub(crate) fn within<R>(
        &self,
        share: Option<&GreenContext>,
        work: impl FnOnce(&Current) -> Result<R>,
    ) -> Result<R> {
        let green = share.map(|share| lock(&share.driver));
        work(&green.as_deref().unwrap_or(&self.driver).enter()?)
    }
}

impl Drop for GreenContext {
    fn drop(&mut self) {
        // SAFETY: the context's streams and graphs have kept it alive, and are gone.
        let _ = self.gpu.enter().and_then(|current| unsafe { current.destroy_green(self.green) });
    }
}

impl PartialEq for GreenContext {
    fn eq(&self, other: &Self) -> bool {
        self.green == other.green
    }
}

impl std::fmt::Debug for GreenContext {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} SMs of {:?}", self.multiprocessors, self.gpu)
    }
}

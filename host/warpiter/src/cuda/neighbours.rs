//! Other libraries' caches of GPU memory, which are asked for room before an allocation fails.

use super::Gpu;
use super::driver::OUT_OF_MEMORY;
use crate::error::{Error, Result};
use std::any::Any;
use std::sync::OnceLock;

/// The caching allocators that share the process. A GPU is named by its number.
pub trait Neighbours: Sync {
    /// Makes the other libraries give back to the driver what they can.
    fn empty_caches(&self, gpu: usize);

    /// Memory from a cache that no work uses any more, and what keeps it. Its address is a multiple of 16.
    fn borrow(&self, gpu: usize, bytes: usize) -> Option<(*mut u8, Box<dyn Any + Send + Sync>)>;
}

pub(crate) static NEIGHBOURS: OnceLock<&'static dyn Neighbours> = OnceLock::new();

impl Gpu {
    /// The caches hold memory of the primary context.
    pub(crate) fn neighbours(&self) -> Option<&'static dyn Neighbours> {
        NEIGHBOURS.get().copied().filter(|_| self.context.is_none())
    }

    /// If an attempt runs out of memory, it is made again after our own spare memory has gone, and then the neighbours'.
    pub(crate) fn retry_if_full<T>(&self, attempt: impl Fn() -> Result<T>) -> Result<T> {
        let is_full = |result: &Result<T>| {
            matches!(
                result,
                Err(Error::OutOfMemory { .. } | Error::Driver { code: OUT_OF_MEMORY, .. })
            )
        };
        let mut result = attempt();
        if is_full(&result) {
            result = self.trim().and_then(|()| attempt());
        }
        if let Some(neighbours) = self.neighbours().filter(|_| is_full(&result)) {
            let _relaxed = self.enter()?;
            neighbours.empty_caches(self.ordinal);
            result = attempt();
        }
        result
    }
}

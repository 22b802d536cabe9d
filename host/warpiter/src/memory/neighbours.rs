//! Other libraries' caches of GPU memory, which are asked for room before an allocation fails.

use std::any::Any;
use std::sync::OnceLock;

/// The caching allocators that share the process. A GPU is named by its number.
pub trait Neighbours: Sync {
    /// Has them give back to the driver what they can.
    fn empty_caches(&self, gpu: usize);

    /// Memory from a cache that no work uses any more, and what keeps it. Its address is a multiple of 16.
    fn borrow(&self, gpu: usize, bytes: usize) -> Option<(*mut u8, Box<dyn Any + Send + Sync>)>;
}

pub(crate) static NEIGHBOURS: OnceLock<&'static dyn Neighbours> = OnceLock::new();

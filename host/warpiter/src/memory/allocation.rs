//! One block of memory, which is freed only after the work that uses it.

use crate::place::Place;
use crate::stream::History;
use crate::{Device, Error, Result};
use std::alloc;
use std::sync::{Mutex, PoisonError};

/// Enough for any device value. Sizes are rounded up to it too, as kernels load whole vectors.
const ALIGNMENT: usize = 16;

#[derive(Debug)]
enum Owner {
    /// Empty, or kept for the life of the process.
    Nobody,
    Heap(alloc::Layout),
    Pool,
}

#[derive(Debug)]
pub(crate) struct Allocation {
    first: *mut u8,
    owner: Owner,
    pub(crate) device: Device,
    pub(crate) history: Mutex<History>,
}

// SAFETY: the memory is reached only through borrows of the buffer that owns it.
unsafe impl Send for Allocation {}
// SAFETY: as above.
unsafe impl Sync for Allocation {}

impl Allocation {
    fn new(first: *mut u8, owner: Owner, device: &Device) -> Self {
        Self { first, owner, device: device.clone(), history: Mutex::default() }
    }

    pub(crate) fn empty(device: &Device) -> Self {
        Self::permanent(std::ptr::without_provenance_mut(ALIGNMENT), device)
    }

    /// Memory that is never freed.
    pub(crate) fn permanent(first: *mut u8, device: &Device) -> Self {
        Self::new(first, Owner::Nobody, device)
    }

    /// Takes over memory from a GPU's pool.
    pub(crate) fn pooled(first: *mut u8, device: &Device) -> Self {
        Self::new(first, Owner::Pool, device)
    }

    /// Zeroed host memory.
    pub(crate) fn on_heap(bytes: usize, device: &Device) -> Result<Self> {
        let layout = alloc::Layout::from_size_align(bytes.max(1), ALIGNMENT)
            .map_err(|_| Error::OutOfMemory { bytes })?
            .pad_to_align();
        // SAFETY: the size is not zero.
        let first = unsafe { alloc::alloc_zeroed(layout) };
        if first.is_null() {
            Err(Error::OutOfMemory { bytes })
        } else {
            Ok(Self::new(first, Owner::Heap(layout), device))
        }
    }

    pub(crate) fn first(&self) -> *mut u8 {
        self.first
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        match (&self.owner, self.device.0) {
            // SAFETY: it came from this layout, and host jobs end before their `run` returns.
            (&Owner::Heap(layout), _) => unsafe { alloc::dealloc(self.first, layout) },
            (Owner::Pool, Place::Cuda(gpu)) => {
                let history = self.history.get_mut().unwrap_or_else(PoisonError::into_inner);
                // If the driver fails here the context is lost, and the memory with it.
                if let Ok(last) = history.join() {
                    // SAFETY: that stream is now behind all work that uses the memory.
                    let _ = unsafe { gpu.free(self.first, last) };
                }
            }
            _ => {}
        }
    }
}

//! Small pieces of pinned memory that kernels report failures in. They are reused, as freeing one would wait for the GPU.

use super::Gpu;
use crate::error::Result;
use crate::util::lock;
use warpiter_device::failure::Log;

#[derive(Debug)]
pub(crate) struct Page {
    gpu: &'static Gpu,
    address: usize,
}

impl Page {
    pub(crate) const BYTES: usize = size_of::<Log>();

    /// One whose first `zeroed` bytes are zero. Repeated work gets the same pages, and so needs no new parameters.
    pub(crate) fn take(gpu: &'static Gpu, zeroed: usize) -> Result<Self> {
        let spare = lock(&gpu.spare_pages).pop();
        let address = match spare {
            Some(address) => address,
            None => gpu.enter()?.allocate_pinned(Self::BYTES)?.expose_provenance(),
        };
        let page = Self { gpu, address };
        // SAFETY: a page is dropped only when no kernel can still write it.
        unsafe { page.first().write_bytes(0, zeroed.min(Self::BYTES)) };
        Ok(page)
    }

    pub(crate) fn first(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.address)
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        lock(&self.gpu.spare_pages).push(self.address);
    }
}

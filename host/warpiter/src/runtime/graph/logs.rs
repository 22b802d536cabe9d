//! Where a graph's kernels report failures. They can overlap, so each has a log of its own.

use crate::cuda::{Gpu, Page};
use crate::error::{Error, Result};
use crate::runtime::Task;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use warpiter_device::failure::{Log, Record};

/// Each launch starts with a kernel's word clear, so the kernel uses only the first record of its log.
const LOG_BYTES: usize = std::mem::offset_of!(Log, records) + size_of::<Record>();
const LOGS_IN_A_PAGE: usize = Page::BYTES / LOG_BYTES;

/// A record stays, so they serve a graph's launches only until one has failed.
#[derive(Debug)]
pub(crate) struct Logs {
    gpu: &'static Gpu,
    pages: Vec<Page>,
    guards: Arc<[(usize, Task)]>,
}

impl Logs {
    pub(super) fn new(gpu: &'static Gpu, guards: &Arc<[(usize, Task)]>) -> Result<Arc<Self>> {
        let pages =
            guards.chunks(LOGS_IN_A_PAGE).map(|logs| Page::take(gpu, logs.len() * LOG_BYTES));
        Ok(Arc::new(Self { gpu, pages: pages.collect::<Result<_>>()?, guards: guards.clone() }))
    }

    pub(super) fn log(&self, guard: usize) -> *mut Log {
        self.pages[guard / LOGS_IN_A_PAGE]
            .first()
            .wrapping_add(guard % LOGS_IN_A_PAGE * LOG_BYTES)
            .cast()
    }

    pub(super) fn addresses(&self) -> Vec<usize> {
        self.pages.iter().map(|page| page.first().addr()).collect()
    }

    /// Each failure so far, with the number of the task graph's node that it is in.
    pub(crate) fn failures(&self) -> impl Iterator<Item = (usize, Error)> {
        self.guards.iter().enumerate().filter_map(|(guard, (node, task))| {
            let record = self
                .log(guard)
                .wrapping_byte_add(std::mem::offset_of!(Log, records))
                .cast::<Record>();
            // SAFETY: the record is in our pages. The GPU writes its job last, and then leaves it.
            let record = unsafe {
                (AtomicU64::from_ptr(&raw mut (*record).job).load(Ordering::Acquire) != 0)
                    .then(|| record.read())?
            };
            Some((*node, task.blame(self.gpu.explain(&record))))
        })
    }
}

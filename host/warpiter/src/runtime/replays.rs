//! The failures of a caller's graph, which is replayed without our knowledge.

use super::Allocation;
use super::capture::Capture;
use super::queue::Control;
use crate::cuda::{Gpu, Page};
use crate::error::{Error, Result};
use crate::util::lock;
use std::mem::offset_of;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use warpiter_device::failure::{FailureFlag, Log, Reporter};

/// Each replay starts with the word clear, so its first failure goes to the first record of the log.
#[derive(Debug)]
pub(super) struct Replays {
    gpu: &'static Gpu,
    control: Arc<Allocation>,
    log: Page,
    graph: Weak<Capture>,
    /// The last failure that has been read, and whether a wait is still to report it.
    last: Mutex<Option<(Error, bool)>>,
}

impl Replays {
    pub(super) fn new(
        gpu: &'static Gpu,
        control: Arc<Allocation>,
        graph: Weak<Capture>,
    ) -> Result<Arc<Self>> {
        let log = Page::take(gpu, size_of::<Log>())?;
        Ok(Arc::new(Self { gpu, control, log, graph, last: Mutex::default() }))
    }

    pub(super) fn flag(&self) -> *mut FailureFlag {
        Control::flag(self.control.first().cast())
    }

    pub(super) fn reporter(&self, job: u64, kernel: u64) -> Reporter {
        Reporter { flag: self.flag(), log: self.log.first().cast(), job, kernel }
    }

    /// Takes in a new failure, and gives `work` the last one.
    fn with_last<R>(&self, work: impl FnOnce(&mut Option<(Error, bool)>) -> R) -> R {
        let mut last = lock(&self.last);
        // SAFETY: the log is in our page. The GPU writes a record's job last, and then leaves it until we clear that.
        unsafe {
            let record = &raw mut (*self.log.first().cast::<Log>()).records[0];
            let flag = AtomicU64::from_ptr(&raw mut (*record).job);
            if flag.load(Ordering::Acquire) != 0 {
                *last = Some((self.gpu.explain(&record.read()), true));
                flag.store(0, Ordering::Release);
            }
        }
        work(&mut last)
    }

    /// A failure that no wait has reported.
    pub(super) fn take_unreported(&self) -> Option<Error> {
        self.with_last(|last| {
            let (error, is_new) = last.as_mut()?;
            std::mem::take(is_new).then(|| error.clone())
        })
    }

    /// Whether there can be more replays.
    pub(super) fn can_run(&self) -> bool {
        self.graph.strong_count() > 0
    }

    pub(super) fn has_ever_failed(&self) -> bool {
        self.with_last(|last| last.is_some())
    }

    /// The failure of the last replay, which has ended.
    pub(super) fn check(&self) -> Result<()> {
        let Some((error, _)) = self.with_last(|last| last.clone()) else { return Ok(()) };
        let (from, mut job) = (self.flag().wrapping_byte_add(offset_of!(FailureFlag, job)), 1u64);
        // SAFETY: the word is in `control`, and the copy has ended before `job` is read.
        let read = self.gpu.enter().and_then(|current| unsafe {
            current.copy(
                from.cast(),
                (&raw mut job).cast(),
                size_of::<u64>(),
                self.gpu.transfers,
            )?;
            current.synchronize(self.gpu.transfers)
        });
        if read.is_ok() && job == 0 { Ok(()) } else { Err(error) }
    }
}

//! The thread that ends an exchange for which the other ranks do not come, and in the end the communicator itself.
//!
//! A stream sets a byte of pinned memory before each exchange, and clears it afterwards. So the time counts from when the GPU
//! gets there, also in a graph that the host does not know is running.

use super::library::{Handle, Nccl};
use crate::cuda::{Gpu, Page};
use crate::error::Result;
use crate::util::lock;
use crate::world::engine::Link;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// Exchanges take turns with so many bytes.
const MARKS: usize = 1024;
/// A stream's mark for an exchange that has begun, and the watchdog's for one that it has seen.
pub(super) const BEGUN: u8 = 1;
const SEEN: u8 = 2;
const PERIOD: Duration = Duration::from_millis(20);

/// The pinned memory.
#[repr(C)]
pub(super) struct Board {
    pub(super) is_lost: AtomicU32,
    marks: [AtomicU8; MARKS],
}

/// What the engine and its watchdog share.
pub(super) struct Watched {
    pub(super) nccl: &'static Nccl,
    pub(super) gpu: &'static Gpu,
    pub(super) link: Arc<Link>,
    /// The communicator, until it is ended.
    pub(super) handle: Mutex<Option<Handle>>,
    pub(super) is_dropped: AtomicBool,
    page: Page,
    exchanges: AtomicUsize,
}

impl Watched {
    pub(super) fn new(gpu: &'static Gpu, link: Arc<Link>) -> Result<Self> {
        const { assert!(size_of::<Board>() <= Page::BYTES) };
        let (handle, is_dropped, exchanges) = Default::default();
        let (nccl, page) = (Nccl::get()?, Page::take(gpu, size_of::<Board>())?);
        Ok(Self { nccl, gpu, link, handle, is_dropped, page, exchanges })
    }

    pub(super) fn board(&self) -> &Board {
        // SAFETY: the page is large enough, and started as zeros.
        unsafe { &*self.page.first().cast() }
    }

    /// The byte for the next exchange.
    pub(super) fn next_mark(&self) -> *mut u8 {
        self.board().marks[self.exchanges.fetch_add(1, Relaxed) % MARKS].as_ptr()
    }

    /// Waits for the communicator's last call.
    ///
    /// # Safety
    /// The communicator is alive, and no other thread is using it.
    pub(super) unsafe fn wait(&self, handle: Handle) -> Result<()> {
        // SAFETY: the caller's promise is that of `is_ready`.
        self.link.wait(|| unsafe { self.nccl.is_ready(handle) }.map_err(|why| self.link.lose(why)))
    }

    /// Fails once an exchange has taken too long, or NCCL has failed.
    fn look(&self, since: &mut [Instant; MARKS]) -> Result<()> {
        let mut is_busy = false;
        for (mark, since) in self.board().marks.iter().zip(since) {
            match mark.load(SeqCst) {
                BEGUN if mark.compare_exchange(BEGUN, SEEN, SeqCst, SeqCst).is_ok() => {
                    *since = Instant::now()
                }
                SEEN => is_busy = self.link.check_wait(*since).is_ok(),
                _ => {}
            }
        }
        // A rank that has ended its work can leave, so a closed connection matters only during an exchange.
        if is_busy && let Ok(Some(handle)) = self.handle.try_lock().as_deref() {
            // SAFETY: the lock is held, and the handle is alive while it is there.
            unsafe { self.nccl.is_ready(*handle) }.map_err(|why| self.link.lose(why))?;
        }
        self.link.check()
    }

    /// The watchdog's thread.
    pub(super) fn watch(&self) {
        let mut since = [Instant::now(); MARKS];
        while self.look(&mut since).is_ok() && !self.is_dropped.load(SeqCst) {
            std::thread::park_timeout(PERIOD);
        }
        self.board().is_lost.store(self.link.check().is_err().into(), SeqCst);
        let (Some(handle), _current) = (lock(&self.handle).take(), self.gpu.enter()) else {
            return;
        };
        // SAFETY: no other thread has the handle now.
        unsafe {
            let is_flushed = self.link.check().is_ok()
                && self.nccl.check((self.nccl.ncclCommFinalize)(handle)).is_ok()
                && self.wait(handle).is_ok();
            (if is_flushed { self.nccl.ncclCommDestroy } else { self.nccl.ncclCommAbort })(handle);
        }
    }
}

//! Frees what cannot be freed at once, and trims the pools, on a thread that sleeps while there is nothing to do.

use super::Gpu;
use crate::error::Result;
use crate::util::lock;
use std::any::Any;
use std::ffi::c_int;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, Thread};
use std::time::Duration;

/// Memory that has not been needed for a whole period is given back.
const PERIOD: Duration = Duration::from_secs(1);
/// Exported memory is freed once there is this much, as each round waits for the GPU.
const MOST_EXPORTED_BYTES: usize = 16 << 20;
/// What a smaller piece counts as, which bounds their number.
const LEAST_EXPORTED_BYTES: usize = 16 << 10;

/// Something that is only kept alive.
pub(crate) type Kept = Box<dyn Any + Send>;

/// What one GPU is still to drop.
#[derive(Default)]
pub(super) struct Released {
    /// What was dropped on a thread that must not call the driver.
    unused: Vec<Kept>,
    /// Another library may still have work on these, on streams that are not known.
    exported: Vec<Kept>,
    exported_bytes: usize,
}

impl Gpu {
    /// Has something dropped soon, on a thread that can call the driver.
    pub(crate) fn drop_later(&self, kept: Kept) {
        lock(&self.released).unused.push(kept);
        wake();
    }

    /// Drops what [`drop_later`](Self::drop_later) has been given.
    pub(crate) fn drop_unused(&self) {
        let unused = std::mem::take(&mut lock(&self.released).unused);
        drop(unused);
    }

    /// Has exported memory dropped once all the work that the GPU has now has ended.
    pub(crate) fn drop_exported(&self, memory: Kept, bytes: usize) -> Result<()> {
        let mut released = lock(&self.released);
        released.exported.push(memory);
        released.exported_bytes += bytes.max(LEAST_EXPORTED_BYTES);
        let is_full = released.exported_bytes >= MOST_EXPORTED_BYTES;
        drop(released);
        if is_full { self.drop_all_exported() } else { Ok(()) }
    }

    fn drop_all_exported(&self) -> Result<()> {
        let mut released = lock(&self.released);
        let exported = std::mem::take(&mut released.exported);
        released.exported_bytes = 0;
        drop(released);
        if exported.is_empty() { Ok(()) } else { self.enter()?.wait_for_all() }
    }

    /// Gives back all the memory that nothing needs.
    pub(crate) fn trim(&self) -> Result<()> {
        self.drop_unused();
        self.drop_all_exported()?;
        self.trim_pool(true).map(drop)
    }
}

static HAS_WORK: AtomicBool = AtomicBool::new(false);
static IS_WORKING: AtomicBool = AtomicBool::new(false);
static IS_EXITING: AtomicBool = AtomicBool::new(false);

fn serve() {
    loop {
        while !HAS_WORK.load(Ordering::SeqCst) {
            thread::park();
        }
        thread::sleep(PERIOD);
        HAS_WORK.store(false, Ordering::SeqCst);
        IS_WORKING.store(true, Ordering::SeqCst);
        for gpu in Gpu::primaries().into_iter().filter(|_| !IS_EXITING.load(Ordering::SeqCst)) {
            gpu.drop_unused();
            HAS_WORK.fetch_or(gpu.trim_pool(false).unwrap_or(false), Ordering::SeqCst);
        }
        IS_WORKING.store(false, Ordering::SeqCst);
    }
}

/// Keeps the thread out of the driver, whose own exit handler runs after this one. The wait is bounded, as a forked child
/// has the flag and not the thread.
extern "C" fn stop() {
    IS_EXITING.store(true, Ordering::SeqCst);
    for _ in (0..1000).take_while(|_| IS_WORKING.load(Ordering::SeqCst)) {
        thread::sleep(Duration::from_millis(1));
    }
}

// SAFETY: this is the signature in C's standard library.
unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
}

/// Has the thread make a round after the next period.
pub(super) fn wake() {
    static THREAD: LazyLock<Option<Thread>> = LazyLock::new(|| {
        atexit(stop);
        let spawned = thread::Builder::new().name("warpiter-reclaim".into()).spawn(serve);
        spawned.ok().map(|handle| handle.thread().clone())
    });
    if !HAS_WORK.swap(true, Ordering::SeqCst) {
        THREAD.iter().for_each(Thread::unpark);
    }
}

//! Lets a binding stop its jobs on the CPU, as Python does for Ctrl-C.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use warpiter_device::failure::Fault;

/// How often the binding is asked.
pub(super) const PERIOD: Duration = Duration::from_millis(50);

/// Whether a job is to stop. All of its threads share one.
pub(super) type Flag = Option<Arc<AtomicBool>>;
/// Says whether to stop.
type Question = fn() -> bool;

thread_local! {
    static FLAG: RefCell<Flag> = const { RefCell::new(None) };
    /// On the thread that runs the job, the question and when it was last asked.
    static ASKER: Cell<Option<(Question, Instant)>> = const { Cell::new(None) };
}

pub(super) fn flag() -> Flag {
    FLAG.with_borrow(Clone::clone)
}

pub(super) fn with_flag<R>(flag: Flag, work: impl FnOnce() -> R) -> R {
    let outer = FLAG.replace(flag);
    let result = work();
    FLAG.set(outer);
    result
}

/// Has the jobs that `work` runs on the CPU fail once `is_to_stop` holds. Only this thread calls that.
pub fn interruptible<R>(is_to_stop: Question, work: impl FnOnce() -> R) -> R {
    let outer = ASKER.replace(Some((is_to_stop, Instant::now())));
    let result = with_flag(Some(Arc::default()), work);
    ASKER.set(outer);
    result
}

/// Asks the binding, if this thread can and it is time to.
pub(super) fn ask() {
    if let Some((is_to_stop, _)) = ASKER.get().filter(|(_, last)| last.elapsed() >= PERIOD) {
        if let Some(flag) = flag().filter(|flag| !flag.load(Relaxed) && is_to_stop()) {
            flag.store(true, Relaxed);
        }
        ASKER.set(Some((is_to_stop, Instant::now())));
    }
}

/// Fails the job of the op that calls this, if it is to stop.
pub fn stop_if_interrupted() {
    ask();
    Fault::Interrupted
        .unless(FLAG.with_borrow(|flag| flag.as_ref().is_none_or(|flag| !flag.load(Relaxed))));
}

//! Closures that run on the host, in a stream's order.

use super::poison::Causes;
use super::record::Command;
use super::{Access, Queue, Stream, Task};
use crate::cpu::panics;
use crate::cuda::{Callback, as_callback};
use crate::error::Result;
use crate::util::lock;
use std::collections::VecDeque;
use std::ffi::c_void;
use std::sync::{Arc, Mutex};

pub(crate) type HostWork = Box<dyn FnMut() -> Result<()> + Send>;

/// The thread that runs a host task on a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runner {
    /// One of the driver's, while the stream waits for it.
    Driver,
    /// The one that submits or launches the task, which first waits for its inputs. This is for work that needs a lock, as
    /// Python's does: whoever holds that lock could be waiting for the GPU.
    Submitter,
}

/// One run that has been enqueued.
pub(super) struct Run {
    /// The work is skipped if one of these causes has failed.
    pub(super) causes: Causes,
    pub(super) queue: Arc<Queue>,
    pub(super) job: u64,
}

/// The driver's thread only borrows it: dropping any part could call the driver.
pub(crate) struct HostCall {
    task: Task,
    pub(super) runner: Runner,
    work: Mutex<HostWork>,
    /// The runs, which happen in this order, and how many of them have. A caller's graph repeats the last.
    runs: Mutex<(VecDeque<Run>, usize)>,
}

impl HostCall {
    /// What the driver calls, with the address of one of these.
    pub(super) const ENTRY: Callback = {
        unsafe extern "system" fn entry(call: *const c_void) {
            // SAFETY: whoever enqueued the call keeps it until it has ended.
            as_callback(|| unsafe { (*call.cast::<HostCall>()).take_turn() });
        }
        entry
    };

    pub(super) fn run(&self) -> Result<()> {
        let mut outcome = Ok(());
        panics::catch_in_task(&mut || outcome = lock(&self.work)())
            .and(outcome)
            .map_err(|error| self.task.blame(error))
    }

    pub(super) fn expect(&self, run: Run) {
        let (runs, done) = &mut *lock(&self.runs);
        runs.drain(..std::mem::take(done));
        runs.push_back(run);
    }

    /// Takes back the last run, which could not be enqueued.
    pub(super) fn cancel(&self) {
        lock(&self.runs).0.pop_back();
    }

    fn with_run<R>(&self, work: impl FnOnce(&Run) -> R) -> Option<R> {
        let (runs, done) = &*lock(&self.runs);
        runs.get(*done).or(runs.back()).map(work)
    }

    fn take_turn(&self) {
        let Some(inputs) = self.with_run(|run| run.causes.check()) else { return };
        if let Err(error) = inputs.and_then(|()| self.run()) {
            self.with_run(|run| lock(&run.queue.failures).add(run.job..=run.job, error));
        }
        let (runs, done) = &mut *lock(&self.runs);
        *done = runs.len().min(*done + 1);
    }
}

/// Has `work` run on the host in its turn, unless what `accesses` reads is poisoned. This is the body of a
/// task.
pub(crate) fn call_host(
    stream: &Stream,
    task: &Task,
    accesses: &[Access],
    runner: Runner,
    work: HostWork,
) -> Result<()> {
    let call = Arc::new(HostCall {
        task: task.clone(),
        runner,
        work: Mutex::new(work),
        runs: Mutex::default(),
    });
    if let Some(recorder) = &stream.recorder {
        return lock(recorder).push_host(Command::Host(call));
    }
    let (causes, turn) = (Causes::of(accesses), lock(&stream.queue.turn));
    let (job, _) = lock(&stream.queue.failures).start();
    call.expect(Run { causes, queue: stream.queue.clone(), job: job.last() });
    let Some(cuda) = stream.queue.cuda() else {
        drop(turn);
        call.take_turn();
        return Ok(());
    };
    if runner == Runner::Submitter {
        drop(turn);
        return stream.queue.drain().map(|()| as_callback(|| call.take_turn()));
    }
    // SAFETY: the queue keeps the call until the job has ended.
    unsafe {
        cuda.gpu.enter()?.call_back(cuda.stream, HostCall::ENTRY, Arc::as_ptr(&call).cast())?
    };
    stream.queue.note(&turn, &[], None);
    stream.queue.keep(Box::new(call));
    Ok(())
}

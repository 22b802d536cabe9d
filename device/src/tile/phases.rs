//! Phases within one kernel, each of which starts when the one before it has ended.
//!
//! A phase is a number of tasks, and a counter hands out the tasks of all phases in order. So every task
//! that a block waits for is with a block that is running, however many the device holds at once. A block
//! can start late, when several phases are over: what decides the phases must never be overwritten.

use crate::tuning::LANES;
use crate::{arch, shared, thread};

/// The wait between two looks at the count of finished tasks.
const PAUSE_NS: u32 = 40;

/// The device memory of a persistent work queue, which starts as zeros. Each counter has a cache line.
#[repr(C)]
pub(crate) struct WorkQueue {
    taken: [u32; 32],
    finished: [u32; 32],
}

/// One block's place among the phases. All of its threads call each method together, and every block
/// goes through the same phases.
pub(crate) struct Phases {
    queue: *mut WorkQueue,
    /// The task that this block does next.
    task: u32,
    /// The first task of the next phase.
    start: u32,
}

impl Phases {
    /// The phases use this many bytes at the start of shared memory.
    pub(crate) const SHARED_BYTES: u32 = 16;

    /// # Safety
    /// Only this launch uses the tickets.
    #[inline(always)]
    pub(crate) unsafe fn join(queue: *mut WorkQueue) -> Self {
        let mut phases = Self { queue, task: 0, start: 0 };
        phases.take();
        phases
    }

    #[inline(always)]
    fn take(&mut self) {
        // SAFETY: the tickets are alive, and a barrier lies between each use of the word and the next.
        unsafe {
            if thread::thread_here() == 0 {
                let task = arch::fetch_add_u32((&raw mut (*self.queue).taken).cast(), 1);
                shared::store(shared::address(0), task);
            }
            thread::sync_threads();
            self.task = shared::load(shared::address(0));
        }
    }

    /// A thread other than thread 0 reports the tasks, so that the fence overlaps the taking of the next task.
    #[inline(always)]
    fn report(&self, tasks: u32) {
        if thread::thread_here() == LANES as u32 && tasks > 0 {
            // SAFETY: the tickets are alive.
            unsafe { arch::add_releasing((&raw mut (*self.queue).finished).cast(), tasks) }
        }
    }

    /// Calls `work` for each task of the next phase that falls to this block, with a barrier after each. A wait
    /// must come before any later phase.
    #[inline(always)]
    pub(crate) fn phase(&mut self, tasks: u32, mut work: impl FnMut(u32)) {
        let (end, mut unreported) = (self.start + tasks, 0);
        while self.task < end {
            arch::keep_rolled();
            work(self.task - self.start);
            thread::sync_threads();
            unreported += 1;
            if self.task + thread::grid_dim_x() as u32 >= end {
                self.report(core::mem::take(&mut unreported));
            }
            self.take();
        }
        self.report(unreported);
        self.start = end;
    }

    /// Waits for all tasks so far. The block then sees what they wrote.
    #[inline(always)]
    pub(crate) fn wait(&self) {
        if thread::thread_here() == 0 {
            self.poll();
        }
        thread::sync_threads();
    }

    /// Waits for the end of the last phase, and then reads a word for the whole block.
    ///
    /// # Safety
    /// The word is alive.
    #[inline(always)]
    pub(crate) unsafe fn wait_for(&self, word: *mut u64) -> u64 {
        thread::sync_threads();
        // SAFETY: the caller guarantees that the word is alive, and barriers lie on both sides of its copy.
        unsafe {
            if thread::thread_here() == 0 {
                self.poll();
                shared::store(shared::address(8), arch::load_atomic(word));
            }
            thread::sync_threads();
            shared::load(shared::address(8))
        }
    }

    /// Only the last look acquires. Each such load empties L1, which the blocks that still work are using.
    #[inline(always)]
    fn poll(&self) {
        // SAFETY: the tickets are alive.
        unsafe {
            let finished = (&raw mut (*self.queue).finished).cast();
            while arch::load_atomic_u32(finished) < self.start {
                arch::pause(PAUSE_NS);
            }
            arch::load_acquiring(finished);
        }
    }
}

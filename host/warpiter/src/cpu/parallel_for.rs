//! Shares blocks of work between the calling thread and rayon's.
//!
//! Waking a thread takes as long as copying 1 MiB. So the caller starts at once, each helper wakes
//! two more, and nobody waits for a helper that arrives after the work has gone.

use super::{interrupt, panics};
use crate::error::Result;
use crate::util::lock;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::Thread;
use std::time::{Duration, Instant};

/// How long the caller spins for the last blocks before it sleeps.
const SPIN: Duration = Duration::from_micros(200);

struct ParallelFor {
    /// The work, which is alive until every block is `done`.
    work: *const dyn Fn(usize),
    blocks: usize,
    threads: usize,
    largest_item: usize,
    next: AtomicUsize,
    done: AtomicUsize,
    first_panic: Mutex<(usize, Result<()>)>,
    caller: Thread,
    flag: interrupt::Flag,
}

// SAFETY: whoever shares the work says that it can run on several threads.
unsafe impl Send for ParallelFor {}
// SAFETY: `for_each_block_of` requires work that can run on several threads at once.
unsafe impl Sync for ParallelFor {}

impl ParallelFor {
    fn take(&self) -> Option<Range<usize>> {
        // Long ranges suit the prefetcher, and short ones at the end even the threads out.
        let left = self.blocks.saturating_sub(self.next.load(Relaxed));
        let count = (left / (4 * self.threads)).max(1);
        let start = self.next.fetch_add(count, Relaxed);
        (start < self.blocks).then(|| start..self.blocks.min(start + count))
    }

    /// Works as thread number `rank`, of which the caller is 0.
    fn work(self: &Arc<Self>, rank: usize) {
        for helper in (2 * rank + 1..self.threads).take(2) {
            if self.next.load(Relaxed) < self.blocks {
                let shared = self.clone();
                rayon::spawn(move || {
                    let work =
                        || panics::with_items_of(shared.largest_item, || shared.work(helper));
                    interrupt::with_flag(shared.flag.clone(), work)
                });
            }
        }
        while let Some(blocks) = self.take() {
            let (mut ended, mut at) = (blocks.len(), blocks.start);
            let outcome = panics::catch(&mut || {
                for block in blocks.clone() {
                    at = block;
                    if self.flag.is_some() {
                        interrupt::stop_if_interrupted();
                    }
                    // SAFETY: these blocks are not done, so the caller is still waiting.
                    unsafe { (*self.work)(block) }
                }
            });
            if outcome.is_err() {
                // All earlier blocks have been taken, and later ones no longer matter.
                ended += self.blocks.saturating_sub(self.next.fetch_max(self.blocks, Relaxed));
                let mut first = lock(&self.first_panic);
                if at < first.0 {
                    *first = (at, outcome);
                }
            }
            if self.done.fetch_add(ended, AcqRel) + ended == self.blocks && rank > 0 {
                self.caller.unpark();
            }
        }
    }
}

/// Calls `work` on each block of `0..len`. The error is the panic of the first block that has one.
///
/// # Safety
/// `work` can be called on several threads at once, for ranges that do not overlap.
pub(crate) unsafe fn for_each_block_of(
    block: usize,
    len: usize,
    work: &dyn Fn(Range<usize>),
) -> Result<()> {
    let work: &dyn Fn(usize) = &|index| work(index * block..len.min((index + 1) * block));
    let blocks = len.div_ceil(block);
    if blocks <= 1 {
        return panics::catch(&mut || (0..blocks).for_each(work));
    }
    let shared = Arc::new(ParallelFor {
        // SAFETY: this returns only when every block is done.
        work: unsafe { std::mem::transmute::<&dyn Fn(usize), &'static dyn Fn(usize)>(work) },
        blocks,
        threads: rayon::current_num_threads().min(blocks),
        largest_item: panics::largest_item(),
        next: AtomicUsize::new(0),
        done: AtomicUsize::new(0),
        first_panic: Mutex::new((usize::MAX, Ok(()))),
        caller: std::thread::current(),
        flag: interrupt::flag(),
    });
    shared.work(0);
    let start = Instant::now();
    while shared.done.load(Acquire) < blocks {
        if start.elapsed() < SPIN {
            std::hint::spin_loop()
        } else {
            std::thread::park_timeout(interrupt::PERIOD);
            interrupt::ask();
        }
    }
    lock(&shared.first_panic).1.clone()
}

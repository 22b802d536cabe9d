//! The state behind a stream, which buffers keep alive after the stream is dropped.

use super::Keeper;
use super::doubts::spread_failures;
use super::failures::{Failures, Jobs};
use super::history::Conflict;
use super::milestones::Milestones;
use super::pace::Pace;
use crate::backend::cuda::{Gpu, Marker, Page, RawStream, Relaxed};
use crate::backend::lock;
use crate::bind::{Access, Binder, Mode};
use crate::memory::{Allocation, Allocators};
use crate::place::Kind;
use crate::{Device, Result};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use warpiter_device::failure::{Log, Word};
use warpiter_device::kernel::Scratch;

/// Room for the partial results of one kernel.
pub(super) const PARTIALS_BYTES: usize = 2 << 20;
/// Room for one kernel to look back: enough for 2^28 items of most kinds.
pub(super) const CHAIN_BYTES: usize = 2 << 20;

/// The device memory that a queue's kernels share. It starts as zeros.
#[repr(C, align(16))]
struct Workspace {
    partials: [u8; PARTIALS_BYTES],
    chain: [u8; CHAIN_BYTES],
    group_tickets: [[u32; Scratch::GROUP_TICKETS]; 2],
    word: Word,
    tickets: [u32; 2],
}

#[derive(Debug)]
pub(super) struct Cuda {
    pub(super) gpu: &'static Gpu,
    pub(super) stream: RawStream,
    pub(super) milestones: Mutex<Milestones>,
    _log: Page,
    /// Only a queue that has one is ever dropped.
    pub(super) keeper: Option<Keeper>,
}

/// What only the thread that is enqueuing may touch.
#[derive(Debug, Default)]
pub(super) struct Turn {
    /// For each kind of tickets, the bank that the next kernel takes. A panic can leave the other stale.
    pub(super) banks: [usize; 2],
    /// For other queues, how many of their jobs this one has been put behind.
    follows: Vec<(Weak<Queue>, u64)>,
}

impl Turn {
    pub(super) fn is_behind(&self, other: &Queue, job: u64) -> bool {
        other.has_ended(job)
            || self
                .follows
                .iter()
                .any(|(queue, upto)| std::ptr::eq(queue.as_ptr(), other) && job <= *upto)
    }
}

#[derive(Debug)]
pub(crate) struct Queue {
    pub(super) pace: Mutex<Pace>,
    cuda: Option<Cuda>,
    workspace: Allocation,
    pub(super) turn: Mutex<Turn>,
    pub(super) failures: Mutex<Failures>,
    /// How many jobs have been enqueued on the GPU, and how many are known to have ended.
    pub(super) enqueued: AtomicU64,
    ended: AtomicU64,
    /// How many of the jobs that can panic are known to have ended.
    settled: AtomicU64,
    /// How many launches have used the workspace's chain.
    pub(super) chained: AtomicU64,
}

impl Queue {
    pub(super) fn new(device: &Device) -> Result<Arc<Self>> {
        let workspace = match device.0 {
            Kind::Cpu => Allocation::empty(device),
            Kind::Emulated(_) => Allocation::on_heap(size_of::<Workspace>(), device)?,
            Kind::Cuda(gpu) => {
                return Self::take_spare(gpu)?.map_or_else(
                    || Self::on_gpu(device, gpu, gpu.enter()?.new_stream()?, None),
                    Ok,
                );
            }
        };
        Ok(Self::with(None, workspace, Failures::default()))
    }

    fn with(cuda: Option<Cuda>, workspace: Allocation, failures: Failures) -> Arc<Self> {
        let (pace, turn, enqueued, ended, settled, chained) = Default::default();
        Arc::new(Self {
            pace,
            cuda,
            workspace,
            turn,
            failures: Mutex::new(failures),
            enqueued,
            ended,
            settled,
            chained,
        })
    }

    pub(super) fn on_gpu(
        device: &Device,
        gpu: &'static Gpu,
        stream: RawStream,
        keeper: Option<Keeper>,
    ) -> Result<Arc<Self>> {
        // A caller's stream may be being captured, and the workspace must not become part of that.
        let _relaxed = keeper.is_some().then(Relaxed::new);
        let first = if keeper.is_some() { gpu.transfers } else { stream };
        let (current, ours) = (gpu.enter()?, Allocators::default());
        let workspace = Allocation::on_device(size_of::<Workspace>(), device, &ours, Some(first))?;
        let log = Page::take(gpu, size_of::<Log>())?;
        // SAFETY: both were just allocated with these sizes, and last as long as the queue.
        let failures = unsafe {
            current.zero(workspace.first(), size_of::<Workspace>(), first)?;
            Failures::with_log(gpu, log.first().cast())
        };
        if first != stream {
            current.synchronize(first)?;
        }
        let cuda =
            Cuda { gpu, stream, milestones: Mutex::new(Milestones::new(gpu)?), _log: log, keeper };
        Ok(Self::with(Some(cuda), workspace, failures))
    }

    /// The queue of a dropped stream whose work has ended.
    fn take_spare(gpu: &Gpu) -> Result<Option<Arc<Self>>> {
        let (current, mut spares) = (gpu.enter()?, lock(&gpu.spare_queues));
        let is_idle = |queue: &Arc<Self>| {
            queue.cuda().is_some_and(|cuda| current.is_idle(cuda.stream).unwrap_or(false))
        };
        let spare = spares.iter().position(is_idle).map(|index| spares.swap_remove(index));
        // The last owner's panics stay with their buffers, and are not the new owner's.
        Ok(spare.inspect(|queue| drop(queue.wait())))
    }

    pub(super) fn cuda(&self) -> Option<&Cuda> {
        self.cuda.as_ref()
    }

    /// Kind 0 has one ticket, and kind 1 has one for each group.
    pub(super) fn scratch(&self, kind: usize, bank: usize) -> Scratch {
        let (offset, count) = [
            (std::mem::offset_of!(Workspace, tickets), 1),
            (std::mem::offset_of!(Workspace, group_tickets), Scratch::GROUP_TICKETS),
        ][kind];
        let tickets = self.workspace.first().wrapping_add(offset).cast::<u32>();
        let [ticket, next_ticket] = [bank, 1 - bank].map(|bank| tickets.wrapping_add(bank * count));
        Scratch { partials: self.workspace.first(), bytes: PARTIALS_BYTES, ticket, next_ticket }
    }

    pub(super) fn chain(&self) -> *mut u8 {
        self.workspace.first().wrapping_add(std::mem::offset_of!(Workspace, chain))
    }

    pub(super) fn failure_word(&self) -> *mut Word {
        self.workspace.first().wrapping_add(std::mem::offset_of!(Workspace, word)).cast()
    }

    pub(super) fn has_ended(&self, job: u64) -> bool {
        job <= self.ended.load(Ordering::Acquire)
    }

    /// Whether the jobs that can panic are known to have ended, up to this one.
    pub(super) fn has_settled(&self, job: u64) -> bool {
        self.cuda.is_none() || job <= self.settled.load(Ordering::Acquire)
    }

    /// Makes this queue's later work wait for another job.
    ///
    /// Most jobs record no event, which keeps work on one stream cheap. This then waits for the other
    /// queue's next milestone, or for all that it has now.
    pub(super) fn follow(&self, turn: &mut Turn, conflict: Conflict<'_>) -> Result<()> {
        let (other, job) = (&**conflict.queue, conflict.job);
        let (Some(ours), Some(theirs)) = (&self.cuda, &other.cuda) else { return Ok(()) };
        if std::ptr::eq(self, other) || turn.is_behind(other, job) {
            return Ok(());
        }
        if let Some(marker) = conflict.marker {
            return marker.hold_back(ours.gpu, ours.stream);
        }
        let now = other.enqueued.load(Ordering::Acquire);
        let upto = lock(&theirs.milestones).hold_back(ours, job, (theirs, now))?;
        match turn.follows.iter_mut().find(|(queue, _)| std::ptr::eq(queue.as_ptr(), other)) {
            Some(known) => known.1 = upto,
            None => {
                turn.follows.retain(|(queue, _)| queue.strong_count() > 0);
                turn.follows.push((Arc::downgrade(conflict.queue), upto));
            }
        }
        Ok(())
    }

    /// Makes this queue's later work wait for the jobs that these accesses conflict with.
    #[inline]
    pub(super) fn follow_all(&self, turn: &mut Turn, accesses: &[Access]) -> Result<()> {
        for access in accesses {
            if access.allocation.only_queue.load(Ordering::Acquire)
                != std::ptr::from_ref(self).addr()
            {
                lock(&access.allocation.history)
                    .conflicts(access.mode)
                    .try_for_each(|conflict| self.follow(turn, conflict))?;
            }
        }
        Ok(())
    }

    /// Counts a job that has followed its conflicts and is on its way. Says whether any of its memory may have doubts.
    #[inline]
    pub(super) fn note(self: &Arc<Self>, turn: &Turn, accesses: &[Access]) -> bool {
        let Some(cuda) = &self.cuda else { return true };
        let (job, mut has_doubts) = (self.enqueued.fetch_add(1, Ordering::AcqRel) + 1, false);
        // The job must be noted. Without its event, others wait for more.
        let is_marked = accesses.iter().any(|access| access.allocation.is_marked);
        let marker = is_marked
            .then(|| Marker::new(cuda.gpu)?.recorded(cuda.stream).map(Arc::new))
            .and_then(Result::ok);
        for access in accesses {
            let marker = marker.clone().filter(|_| access.allocation.is_marked);
            let mut history = lock(&access.allocation.history);
            history.note(self, job, access.mode, marker);
            if !history.has_one_queue() && access.mode != Mode::Read {
                history.forget_followed(self, turn);
            }
            let only_queue = if history.has_one_queue() { Arc::as_ptr(self).addr() } else { 0 };
            access.allocation.only_queue.store(only_queue, Ordering::Release);
            has_doubts |= !history.doubts.is_empty();
        }
        has_doubts
    }

    /// Puts `work` on the GPU behind every job that conflicts with it. `work` returns the job's
    /// number among those that can panic, if it can.
    #[inline] // The driver leaves our code cold, so a launch's path is kept short and in one piece.
    pub(super) fn enqueue(
        self: &Arc<Self>,
        binder: &Binder,
        work: &mut impl FnMut(&mut Turn) -> Result<Option<Jobs>>,
    ) -> Result<()> {
        let mut turn = lock(&self.turn);
        self.follow_all(&mut turn, &binder.accesses)?;
        let fallible = work(&mut turn)?;
        if self.note(&turn, &binder.accesses) || fallible.is_some() {
            spread_failures(binder, fallible.map(|job| (self, job)));
        }
        Ok(())
    }

    /// The jobs so far: all of them, and those that can panic.
    pub(super) fn progress(&self) -> (u64, u64) {
        let _turn = lock(&self.turn);
        (self.enqueued.load(Ordering::Acquire), lock(&self.failures).started())
    }

    /// Takes note that those jobs have ended.
    pub(super) fn observe(&self, (enqueued, fallible): (u64, u64)) {
        self.ended.fetch_max(enqueued, Ordering::AcqRel);
        lock(&self.failures).settle(fallible);
        self.settled.fetch_max(fallible, Ordering::AcqRel);
        // Dropping these can run the user's code, so no lock is held.
        let released = lock(&self.pace).release(enqueued);
        drop(released);
    }

    /// The same, and reports the first panic that no wait has reported.
    pub(super) fn settle(&self, progress: (u64, u64)) -> Result<()> {
        self.observe(progress);
        lock(&self.failures).report()
    }

    /// Waits for the work so far.
    pub(super) fn drain(&self) -> Result<()> {
        self.cuda.as_ref().map_or(Ok(()), |cuda| cuda.gpu.enter()?.synchronize(cuda.stream))
    }

    /// The same, and reports the first panic that no wait has reported.
    pub(super) fn wait(&self) -> Result<()> {
        let progress = self.progress();
        self.drain().and_then(|()| self.settle(progress))
    }
}

impl Drop for Queue {
    /// Its kernels use its workspace and its log.
    fn drop(&mut self) {
        let _ = self.drain();
        if let Some(cuda) = &mut self.cuda {
            // Another library may make the context current to destroy its stream.
            let _current = cuda.gpu.enter();
            cuda.keeper = None;
        }
    }
}

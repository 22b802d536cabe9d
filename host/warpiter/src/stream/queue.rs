//! The state behind a stream, which buffers keep alive after the stream is dropped.

use super::Keeper;
use super::failures::Failures;
use super::history::{self, Conflict};
use crate::backend::cuda::{Gpu, Marker, RawStream};
use crate::backend::lock;
use crate::bind::Binder;
use crate::memory::{Allocation, Allocators};
use crate::place::Place;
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
    /// For waiting on other streams, under the lock of `turn`.
    event: Marker,
    _log: Allocation,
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

#[derive(Debug)]
pub(crate) struct Queue {
    cuda: Option<Cuda>,
    workspace: Allocation,
    pub(super) turn: Mutex<Turn>,
    pub(super) failures: Mutex<Failures>,
    /// How many jobs have been enqueued on the GPU, and how many are known to have ended.
    enqueued: AtomicU64,
    ended: AtomicU64,
    /// How many launches have used the workspace's chain.
    pub(super) chained: AtomicU64,
}

impl Queue {
    pub(super) fn new(device: &Device) -> Result<Arc<Self>> {
        let workspace = match device.0 {
            Place::Cpu => Allocation::empty(device),
            #[cfg(feature = "emulator")]
            Place::Emulated(_) => Allocation::on_heap(size_of::<Workspace>(), device)?,
            Place::Cuda(gpu) => {
                return Self::take_spare(gpu)?.map_or_else(
                    || Self::on_gpu(device, gpu, gpu.enter()?.new_stream()?, None),
                    Ok,
                );
            }
        };
        Ok(Self::with(None, workspace, Failures::default()))
    }

    fn with(cuda: Option<Cuda>, workspace: Allocation, failures: Failures) -> Arc<Self> {
        let (turn, enqueued, ended, chained) = Default::default();
        Arc::new(Self {
            cuda,
            workspace,
            turn,
            failures: Mutex::new(failures),
            enqueued,
            ended,
            chained,
        })
    }

    pub(super) fn on_gpu(
        device: &Device,
        gpu: &'static Gpu,
        stream: RawStream,
        keeper: Option<Keeper>,
    ) -> Result<Arc<Self>> {
        let (current, ours) = (gpu.enter()?, Allocators::default());
        let workspace = Allocation::on_device(size_of::<Workspace>(), device, &ours, Some(stream))?;
        let log = Allocation::pinned(size_of::<Log>(), device, &ours)?;
        // SAFETY: both were just allocated with these sizes, and last as long as the queue.
        let failures = unsafe {
            current.zero(workspace.first(), size_of::<Workspace>(), stream)?;
            log.first().write_bytes(0, size_of::<Log>());
            Failures::with_log(gpu, log.first().cast())
        };
        let cuda = Cuda { gpu, stream, event: Marker::new(gpu)?, _log: log, keeper };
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

    /// Makes this queue's later work wait for another job.
    ///
    /// Most jobs record no event, which keeps work on one stream cheap. This then waits for all
    /// that the other queue has now.
    pub(super) fn follow(&self, turn: &mut Turn, conflict: Conflict<'_>) -> Result<()> {
        let (other, job) = (&**conflict.queue, conflict.job);
        let (Some(ours), Some(theirs)) = (&self.cuda, &other.cuda) else { return Ok(()) };
        let is_other = |queue: &Weak<Self>| std::ptr::eq(queue.as_ptr(), other);
        if std::ptr::eq(self, other)
            || other.has_ended(job)
            || turn.follows.iter().any(|(queue, upto)| is_other(queue) && job <= *upto)
        {
            return Ok(());
        }
        if let Some(marker) = conflict.marker {
            return marker.hold_back(ours.gpu, ours.stream);
        }
        let upto = other.enqueued.load(Ordering::Acquire);
        ours.event.record(theirs.stream)?;
        ours.event.hold_back(ours.gpu, ours.stream)?;
        turn.follows.retain(|(queue, _)| !is_other(queue) && queue.strong_count() > 0);
        turn.follows.push((Arc::downgrade(conflict.queue), upto));
        Ok(())
    }

    /// Puts `work` on the GPU behind every job that conflicts with it. `work` returns the job's
    /// number among those that can panic, if it can.
    #[inline] // The driver leaves our code cold, so a launch's path is kept short and in one piece.
    pub(super) fn enqueue(
        self: &Arc<Self>,
        binder: &Binder,
        work: &mut impl FnMut(&mut Turn) -> Result<Option<u64>>,
    ) -> Result<()> {
        let (mut turn, address) = (lock(&self.turn), Arc::as_ptr(self).addr());
        for access in &binder.accesses {
            if access.allocation.only_queue.load(Ordering::Acquire) == address {
                continue;
            }
            lock(&access.allocation.history)
                .conflicts(access.mode)
                .try_for_each(|conflict| self.follow(&mut turn, conflict))?;
        }
        let fallible = work(&mut turn)?;
        let mut has_doubts = self.cuda.is_none() || fallible.is_some();
        if let Some(cuda) = &self.cuda {
            let job = self.enqueued.fetch_add(1, Ordering::AcqRel) + 1;
            // The work is on its way, so it must be noted. Without its event, others wait for more.
            let is_marked = binder.accesses.iter().any(|access| access.allocation.is_marked);
            let marker = is_marked
                .then(|| Marker::new(cuda.gpu)?.recorded(cuda.stream).map(Arc::new))
                .and_then(Result::ok);
            for access in &binder.accesses {
                let marker = marker.clone().filter(|_| access.allocation.is_marked);
                let mut history = lock(&access.allocation.history);
                history.note(self, job, access.mode, marker);
                let only_queue = if history.has_one_queue() { address } else { 0 };
                access.allocation.only_queue.store(only_queue, Ordering::Release);
                has_doubts |= history.has_doubts();
            }
        }
        if has_doubts {
            history::spread_failures(binder, fallible.map(|job| (self, job)));
        }
        Ok(())
    }

    /// The jobs so far: all of them, and those that can panic.
    pub(super) fn progress(&self) -> (u64, u64) {
        let _turn = lock(&self.turn);
        (self.enqueued.load(Ordering::Acquire), lock(&self.failures).started())
    }

    /// Takes note that those jobs have ended, and reports the first panic that no wait has reported.
    pub(super) fn settle(&self, (enqueued, fallible): (u64, u64)) -> Result<()> {
        self.ended.fetch_max(enqueued, Ordering::AcqRel);
        lock(&self.failures).settle(fallible)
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

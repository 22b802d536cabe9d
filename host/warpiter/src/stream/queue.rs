//! The state behind a stream, which buffers keep alive after the stream is dropped.

use super::failures::Failures;
use super::history;
use crate::backend::cuda::{Event, Gpu, RawStream};
use crate::backend::lock;
use crate::bind::Binder;
use crate::memory::Allocation;
use crate::place::Place;
use crate::{Device, Result};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use warpiter_device::failure::{Log, Word};
use warpiter_device::kernel::Scratch;

/// Room for the partial results of one kernel.
pub(super) const PARTIALS_BYTES: usize = 2 << 20;

/// The device memory that a queue's kernels share. It starts as zeros.
#[repr(C, align(16))]
struct Workspace {
    partials: [u8; PARTIALS_BYTES],
    group_tickets: [[u32; Scratch::GROUP_TICKETS]; 2],
    word: Word,
    tickets: [u32; 2],
}

#[derive(Debug)]
pub(super) struct Cuda {
    pub(super) gpu: &'static Gpu,
    pub(super) stream: RawStream,
    /// For waiting on other streams, under the lock of `turn`.
    event: Event,
}

/// What only the thread that is enqueuing may touch.
#[derive(Debug, Default)]
pub(super) struct Turn {
    /// For each kind of tickets, the bank that the next kernel takes. A panic can leave the other stale.
    pub(super) banks: [usize; 2],
    /// For other queues, by address, how many of their jobs this one has been put behind.
    follows: Vec<(usize, u64)>,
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
}

impl Queue {
    pub(super) fn new(device: &Device) -> Result<Arc<Self>> {
        let (cuda, workspace, failures) = match device.0 {
            Place::Cpu => (None, Allocation::empty(device), Failures::default()),
            #[cfg(feature = "emulator")]
            Place::Emulated => {
                (None, Allocation::on_heap(size_of::<Workspace>(), device)?, Failures::default())
            }
            Place::Cuda(gpu) => {
                if let Some(spare) = Self::take_spare(gpu)? {
                    return Ok(spare);
                }
                let current = gpu.enter()?;
                let (stream, event) = (current.new_stream()?, current.new_event()?);
                let (workspace, log) = (
                    gpu.allocate(size_of::<Workspace>(), stream)?,
                    current.allocate_pinned(size_of::<Log>())?,
                );
                // SAFETY: both were just allocated with these sizes, and are never freed.
                let failures = unsafe {
                    current.zero(workspace, size_of::<Workspace>(), stream)?;
                    log.write_bytes(0, size_of::<Log>());
                    Failures::with_log(gpu, log.cast())
                };
                (
                    Some(Cuda { gpu, stream, event }),
                    Allocation::permanent(workspace, device),
                    failures,
                )
            }
        };
        let (turn, enqueued, ended) = Default::default();
        Ok(Arc::new(Self {
            cuda,
            workspace,
            turn,
            failures: Mutex::new(failures),
            enqueued,
            ended,
        }))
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

    pub(super) fn failure_word(&self) -> *mut Word {
        self.workspace.first().wrapping_add(std::mem::offset_of!(Workspace, word)).cast()
    }

    pub(super) fn has_ended(&self, job: u64) -> bool {
        job <= self.ended.load(Ordering::Acquire)
    }

    /// Makes this queue's later work wait for `other`'s job number `job`.
    ///
    /// No event is recorded when a job is enqueued, which keeps work on one stream cheap. So this
    /// waits for all that `other` has now.
    pub(super) fn follow(&self, turn: &mut Turn, other: &Self, job: u64) -> Result<()> {
        let (Some(ours), Some(theirs)) = (&self.cuda, &other.cuda) else { return Ok(()) };
        let address = std::ptr::from_ref(other).addr();
        if std::ptr::eq(self, other)
            || other.has_ended(job)
            || turn.follows.iter().any(|&(queue, upto)| queue == address && job <= upto)
        {
            return Ok(());
        }
        let upto = other.enqueued.load(Ordering::Acquire);
        ours.gpu.enter()?.order_after(ours.stream, theirs.stream, ours.event)?;
        turn.follows.retain(|&(queue, _)| queue != address);
        turn.follows.push((address, upto));
        Ok(())
    }

    /// Puts `work` on the GPU behind every job that conflicts with it. `work` returns the job's
    /// number among those that can panic, if it can.
    pub(super) fn enqueue(
        self: &Arc<Self>,
        binder: &Binder,
        work: &mut dyn FnMut(&mut Turn) -> Result<Option<u64>>,
    ) -> Result<()> {
        let mut turn = lock(&self.turn);
        for access in &binder.accesses {
            lock(&access.allocation.history)
                .conflicts(access.mode)
                .try_for_each(|(other, job)| self.follow(&mut turn, other, job))?;
        }
        let fallible = work(&mut turn)?;
        if self.cuda.is_some() {
            let job = self.enqueued.fetch_add(1, Ordering::AcqRel) + 1;
            binder
                .accesses
                .iter()
                .for_each(|access| lock(&access.allocation.history).note(self, job, access.mode));
        }
        history::spread_failures(binder, fallible.map(|job| (self, job)));
        Ok(())
    }

    /// Waits for the work so far, and reports the first panic that no wait has reported.
    pub(super) fn wait(&self) -> Result<()> {
        let turn = lock(&self.turn);
        let (enqueued, fallible) =
            (self.enqueued.load(Ordering::Acquire), lock(&self.failures).started());
        drop(turn);
        if let Some(cuda) = &self.cuda {
            cuda.gpu.enter()?.synchronize(cuda.stream)?;
        }
        self.ended.fetch_max(enqueued, Ordering::AcqRel);
        lock(&self.failures).settle(fallible)
    }
}

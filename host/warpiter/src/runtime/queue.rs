//! The state behind a stream, which buffers keep alive after the stream is dropped.

use super::back_pressure::BackPressure;
use super::capture::Capture;
use super::event_ring::{End, EventRing};
use super::failures::{Failures, Jobs};
use super::history::Conflict;
use super::poison::spread_failures;
use super::stream::KeepAlive;
use super::{Access, Allocation, Allocators, Binder, Device, Kind, Mode};
use crate::cuda::{Gpu, OwnedEvent, OwnedStream, Page, PerGpu, RawStream};
use crate::error::Result;
use crate::util::lock;
use std::mem::offset_of;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use warpiter_device::failure::{FailureFlag, Log};
use warpiter_device::kernel::{Scratch, Tickets};

/// The queues of dropped streams, which are reused because destroying one would wait for the whole GPU.
pub(super) static SPARE_QUEUES: PerGpu<Vec<Arc<Queue>>> = PerGpu::new();

/// Room for one kernel to look back: enough for 2^28 items of most kinds.
pub(super) const TILE_STATE_BYTES: usize = 2 << 20;

/// The device memory that a queue's kernels share. It starts as zeros.
#[repr(C, align(16))]
struct Workspace {
    partials: [u8; Scratch::MOST_BYTES],
    tile_state: [u8; TILE_STATE_BYTES],
    control: Control,
}

/// The tickets and the failure word of kernels that run in turn.
#[repr(C, align(16))]
pub(super) struct Control {
    group_tickets: [[u32; Scratch::GROUP_TICKETS]; 2],
    flag: FailureFlag,
    tickets: [u32; 2],
}

impl Control {
    /// Scratch with one bank of these tickets, and no memory for partial results.
    pub(super) fn tickets(control: *mut Self, kind: Tickets, bank: usize) -> Scratch {
        let offsets = [offset_of!(Self, tickets), offset_of!(Self, group_tickets)];
        let (offset, count) = (offsets[kind as usize], kind.count());
        let tickets = control.wrapping_byte_add(offset).cast::<u32>();
        let [ticket, next_ticket] = [bank, 1 - bank].map(|bank| tickets.wrapping_add(bank * count));
        Scratch { ticket, next_ticket, ..Scratch::NONE }
    }

    pub(super) fn flag(control: *mut Self) -> *mut FailureFlag {
        control.wrapping_byte_add(offset_of!(Self, flag)).cast()
    }
}

#[derive(Debug)]
pub(super) struct Cuda {
    pub(super) gpu: &'static Gpu,
    /// Only a `Stream` on this queue can use it without asking the event ring.
    pub(super) stream: RawStream,
    pub(super) events: Mutex<EventRing>,
    /// The last capture that it has had jobs in, and the number of that.
    pub(super) capture: Mutex<(u64, Weak<Capture>)>,
    _log: Page,
    /// Only a queue that has one is ever dropped.
    pub(super) keep_alive: Option<KeepAlive>,
}

/// What only the thread that is enqueuing may touch.
#[derive(Debug, Default)]
pub(super) struct Turn {
    /// For each kind of tickets, the bank that the next kernel takes. A panic can leave the other stale.
    pub(super) banks: [usize; 2],
    /// For other queues, how many of their jobs this one has been put behind.
    follows: Vec<(Weak<Queue>, u64)>,
    /// Memory is freed on this while the queue's own stream cannot be used. With whether that one is still to follow it.
    stand_in: Option<(OwnedStream, bool)>,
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
    pub(super) back_pressure: Mutex<BackPressure>,
    cuda: Option<Cuda>,
    workspace: Allocation,
    pub(super) turn: Mutex<Turn>,
    pub(super) failures: Mutex<Failures>,
    /// How many jobs have been enqueued on the GPU, and how many are known to have ended.
    pub(super) enqueued: AtomicU64,
    ended: AtomicU64,
    /// The last job that was enqueued outside a capture.
    pub(super) launched: AtomicU64,
    /// How many of the jobs that can panic are known to have ended.
    settled: AtomicU64,
    /// How many launches have used the workspace's tile state.
    pub(super) look_backs: AtomicU64,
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
        let (back_pressure, turn, enqueued, ended, launched, settled, look_backs) =
            Default::default();
        Arc::new(Self {
            back_pressure,
            cuda,
            workspace,
            turn,
            failures: Mutex::new(failures),
            enqueued,
            ended,
            launched,
            settled,
            look_backs,
        })
    }

    pub(super) fn on_gpu(
        device: &Device,
        gpu: &'static Gpu,
        stream: RawStream,
        keep_alive: Option<KeepAlive>,
    ) -> Result<Arc<Self>> {
        // A caller's stream may be being captured, and the workspace must not become part of that.
        let first = if keep_alive.is_some() { gpu.transfers } else { stream };
        let (current, ours) = (gpu.enter()?, Allocators::default());
        let workspace = Allocation::on_device(size_of::<Workspace>(), device, &ours, Some(first))?;
        let log = Page::take(gpu, size_of::<Log>())?;
        // SAFETY: the log and the flags were just allocated with these sizes, and last as long as the queue.
        let failures = unsafe {
            current.zero(workspace.first(), size_of::<Workspace>(), first)?;
            Failures::with_log(gpu, log.first().cast())
        };
        if first != stream {
            current.synchronize(first)?;
        }
        let events = Mutex::new(EventRing::new(gpu)?);
        let cuda = Cuda { gpu, stream, events, capture: Mutex::default(), _log: log, keep_alive };
        Ok(Self::with(Some(cuda), workspace, failures))
    }

    /// The queue of a dropped stream whose work has ended.
    fn take_spare(gpu: &'static Gpu) -> Result<Option<Arc<Self>>> {
        let (current, mut spares) = (gpu.enter()?, SPARE_QUEUES.lock(gpu));
        let is_idle = |queue: &Arc<Self>| {
            let is_idle =
                |cuda: &Cuda| Ok(gpu.driver.is_live(cuda.stream)? && current.is_idle(cuda.stream)?);
            queue.cuda().map(is_idle).is_some_and(|is_idle: Result<_>| is_idle.unwrap_or(false))
        };
        let spare = spares.iter().position(is_idle).map(|index| spares.swap_remove(index));
        // The last owner's panics stay with their buffers, and are not the new owner's.
        drop(spares);
        Ok(spare.inspect(|queue| {
            let _ = queue.wait();
            lock(&queue.failures).disown();
        }))
    }

    pub(super) fn cuda(&self) -> Option<&Cuda> {
        self.cuda.as_ref()
    }

    fn control(&self) -> *mut Control {
        self.workspace.first().wrapping_add(offset_of!(Workspace, control)).cast()
    }

    pub(super) fn scratch(&self, kind: Tickets, bank: usize) -> Scratch {
        let tickets = Control::tickets(self.control(), kind, bank);
        Scratch { partials: self.workspace.first(), bytes: Scratch::MOST_BYTES, ..tickets }
    }

    pub(super) fn tile_state(&self) -> *mut u8 {
        self.workspace.first().wrapping_add(offset_of!(Workspace, tile_state))
    }

    pub(super) fn failure_flag(&self) -> *mut FailureFlag {
        Control::flag(self.control())
    }

    pub(super) fn has_ended(&self, job: u64) -> bool {
        job <= self.ended.load(Ordering::Acquire)
    }

    pub(super) fn note_ended(&self, job: u64) {
        self.ended.fetch_max(job, Ordering::AcqRel);
    }

    /// Whether the jobs that can panic are known to have ended, up to this one.
    pub(super) fn has_settled(&self, job: u64) -> bool {
        self.cuda.is_none() || job <= self.settled.load(Ordering::Acquire)
    }

    /// Makes this queue's later work, which may be in a capture, wait for another job.
    fn follow(
        &self,
        turn: &mut Turn,
        conflict: Conflict<'_>,
        capture: Option<&Capture>,
    ) -> Result<()> {
        let other = &**conflict.queue;
        let Some(ours) = self.cuda.as_ref().filter(|_| !std::ptr::eq(self, other)) else {
            return Ok(());
        };
        if capture.is_none() && turn.is_behind(other, conflict.job) {
            return Ok(());
        }
        let upto = match conflict.end(capture.map(|capture| capture.id))? {
            None => return Ok(()),
            Some(End::Captured(event)) => return event.make_stream_wait(ours.gpu, ours.stream),
            // A capture cannot wait for work outside it, so the host does.
            Some(End::Live(event, _)) if capture.is_some() => return event.wait(),
            Some(End::Live(event, upto)) => {
                event.make_stream_wait(ours.gpu, ours.stream).map(|()| upto)?
            }
        };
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
    pub(super) fn follow_all(
        &self,
        turn: &mut Turn,
        accesses: &[Access],
        capture: Option<&Capture>,
    ) -> Result<()> {
        for access in accesses {
            if access.allocation.only_queue.load(Ordering::Acquire)
                != std::ptr::from_ref(self).addr()
            {
                lock(&access.allocation.history)
                    .conflicts(access.mode)
                    .try_for_each(|conflict| self.follow(turn, conflict, capture))?;
            }
        }
        Ok(())
    }

    /// Gives `work` a stream that is behind these jobs, the last of which is this queue's. That is its own stream if it can
    /// be, where memory that is freed can be used again at once.
    pub(super) fn behind<'a>(
        &self,
        jobs: impl Iterator<Item = Conflict<'a>>,
        work: impl FnOnce(RawStream) -> Result<()>,
    ) -> Result<()> {
        let Some(cuda) = &self.cuda else { unreachable!("only a GPU's jobs can be unfinished") };
        let (turn, mut jobs) = (&mut *lock(&self.turn), jobs);
        if lock(&cuda.events).is_held() && cuda.gpu.driver.is_live(cuda.stream)? {
            jobs.try_for_each(|job| self.follow(turn, job, None))?;
            return work(cuda.stream);
        }
        let stand_in = turn
            .stand_in
            .take()
            .map_or_else(|| OwnedStream::new(cuda.gpu, None), |old| Ok(old.0))?;
        let stream = turn.stand_in.insert((stand_in, true)).0.raw;
        for job in jobs {
            if let Some(End::Live(event, _)) = job.end(None)? {
                event.make_stream_wait(cuda.gpu, stream)?;
            }
        }
        work(stream)
    }

    /// Lets the next allocation on the queue's stream take what has been freed on its stand-in.
    pub(super) fn follow_stand_in(&self) -> Result<()> {
        if let (Some(cuda), Some((stand_in, is_ahead))) =
            (&self.cuda, &mut lock(&self.turn).stand_in)
            && std::mem::take(is_ahead)
        {
            cuda.gpu.order_after(cuda.stream, stand_in.raw)?;
        }
        Ok(())
    }

    /// Counts a job that has followed its conflicts and is on its way. Says whether any of its memory may be
    /// poisoned.
    #[inline]
    pub(super) fn note(
        self: &Arc<Self>,
        turn: &Turn,
        accesses: &[Access],
        capture: Option<&Capture>,
    ) -> bool {
        let Some(cuda) = &self.cuda else { return true };
        let (job, mut has_poison) = (self.enqueued.fetch_add(1, Ordering::AcqRel) + 1, false);
        match capture {
            Some(capture) => capture.keep_memory(accesses),
            None => self.launched.store(job, Ordering::Release),
        }
        // The job must be noted. Without its event, others wait for more.
        let has_events =
            capture.is_none() && accesses.iter().any(|access| access.allocation.has_events);
        let event = has_events
            .then(|| OwnedEvent::new(cuda.gpu)?.recorded(cuda.stream).map(Arc::new))
            .and_then(Result::ok);
        for access in accesses {
            let event = event.clone().filter(|_| access.allocation.has_events);
            let mut history = lock(&access.allocation.history);
            history.note(self, job, access.mode, event);
            if !history.has_one_queue() && access.mode != Mode::Read {
                history.forget_followed(self, turn);
            }
            let only_queue = if history.has_one_queue() { Arc::as_ptr(self).addr() } else { 0 };
            access.allocation.only_queue.store(only_queue, Ordering::Release);
            has_poison |= !history.poison.is_empty();
        }
        has_poison
    }

    /// Puts `work` on the GPU behind every job that conflicts with it. `work` returns the job's
    /// number among those that can panic, if it can.
    #[inline]
    pub(super) fn enqueue(
        self: &Arc<Self>,
        binder: &Binder,
        work: &mut impl FnMut(&mut Turn) -> Result<Option<Jobs>>,
    ) -> Result<()> {
        self.enqueue_in(self.capture()?.as_deref(), binder, work)
    }

    /// Enqueues a job, for a caller that knows which capture the stream is in.
    #[inline] // The driver leaves our code cold, so a launch's path is kept short and in one piece.
    pub(super) fn enqueue_in(
        self: &Arc<Self>,
        capture: Option<&Capture>,
        binder: &Binder,
        work: &mut impl FnMut(&mut Turn) -> Result<Option<Jobs>>,
    ) -> Result<()> {
        let mut turn = lock(&self.turn);
        self.follow_all(&mut turn, &binder.accesses, capture)?;
        let fallible = work(&mut turn)?;
        if self.note(&turn, &binder.accesses, capture) || fallible.is_some() {
            spread_failures(binder, fallible.map(|job| (self, job)));
        }
        Ok(())
    }

    /// The jobs so far: all of them, and those that can panic.
    pub(super) fn progress(&self) -> (u64, u64) {
        let _turn = lock(&self.turn);
        (self.enqueued.load(Ordering::Acquire), lock(&self.failures).started())
    }

    /// Takes note that the jobs up to these counts have ended.
    pub(super) fn observe(&self, (enqueued, fallible): (u64, u64)) {
        self.note_ended(enqueued);
        lock(&self.failures).settle(fallible);
        self.settled.fetch_max(fallible, Ordering::AcqRel);
        // Dropping these can run the user's code, so no lock is held.
        let released = lock(&self.back_pressure).release(enqueued);
        drop(released);
    }

    /// Takes note that the jobs up to `progress` have ended, and reports the first panic that no wait has
    /// reported.
    pub(super) fn settle(&self, progress: (u64, u64)) -> Result<()> {
        self.observe(progress);
        lock(&self.failures).report()
    }

    /// Waits for the work so far on its stream, which the caller holds.
    pub(super) fn drain(&self) -> Result<()> {
        self.cuda.as_ref().map_or(Ok(()), |cuda| cuda.gpu.synchronize(cuda.stream))
    }

    /// Waits for the queue's jobs, and reports the first panic that no wait has reported.
    pub(crate) fn wait(&self) -> Result<()> {
        let progress = self.progress();
        self.drain().and_then(|()| self.settle(progress))
    }
}

impl Drop for Queue {
    /// The queue's kernels use its workspace and its log, so those must outlive them.
    fn drop(&mut self) {
        let is_held = self.cuda.as_ref().is_some_and(|cuda| lock(&cuda.events).is_held());
        if !is_held || self.drain().is_err() {
            let _ = self.wait_for(self.enqueued.load(Ordering::Acquire));
        }
        if let Some(cuda) = &mut self.cuda {
            // Another library may make the context current to destroy its stream.
            let _current = cuda.gpu.enter();
            cuda.keep_alive = None;
        }
    }
}

//! Exchanges with other ranks, as jobs of a stream.
//!
//! Other ranks wait for an exchange, so it takes place even if what it sends has failed, and says so.

use super::poison::{Causes, spread_failures};
use super::record::Command;
use super::{Access, Allocation, Binder, Device, Mode, Stream};
use crate::cuda::RawStream;
use crate::error::{Error, Result};
use crate::util::lock;
use std::sync::Arc;
use warpiter_device::kernel::ranks::{Alarm, Alarms, Seal};

/// What a communicator's exchanges have in common.
pub(crate) struct Token(Arc<Allocation>);

impl Token {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Allocation::empty(&Device::cpu())))
    }
}

type Agreement = dyn Fn(&Stream) -> Result<()> + Send + Sync;

/// The ranks that a recorded job exchanges with.
#[derive(Clone)]
pub(crate) struct Peers {
    /// Tells one communicator from another.
    pub(crate) id: usize,
    /// Records a job that fails on all of these ranks if anything before it in its graph has failed on any.
    pub(crate) agree: Arc<Agreement>,
}

impl Stream {
    /// Takes note of the ranks that a job is over, if it is being recorded.
    pub(crate) fn record_peers(&self, peers: impl FnOnce() -> Peers) {
        if let Some(recorder) = &self.recorder {
            lock(recorder).add_peers(peers());
        }
    }

    /// Raises the flag at the start of a graph's `state`, unless all that the graph reads is good. Its envelopes then stay unsigned.
    pub(super) fn relay_failures<'a>(
        &self,
        reads: impl Iterator<Item = &'a Access>,
        state: &Access,
    ) -> Result<()> {
        let (binder, (gpu, _)) = (&mut Binder::default(), self.on_gpu()?);
        binder.accesses.extend(reads.map(|read| Access { mode: Mode::Read, ..read.clone() }));
        let alarms = self.alarms(binder)?;
        if alarms.is_some_and(|alarms| alarms.flags[0].flag.is_null()) {
            return Ok(());
        }
        binder.accesses.push(state.clone());
        let flag = state.allocation.first();
        // SAFETY: the binder lists the flag. A seal puts its signature where a flag has its job, and so lowers it again.
        unsafe {
            self.exchange_on_gpu(binder, |raw| gpu.enter()?.set_byte(flag, 1, raw))?;
            alarms.map_or(Ok(()), |alarms| {
                self.launch(
                    binder,
                    &Seal { header: flag.cast(), signature: 0, len: 0, alarms },
                    None,
                )
            })
        }
    }

    /// Keeps the exchanges of a graph that have this token in the order of their calls, even if they share no data.
    pub(crate) fn order_by(&self, token: &Token) {
        self.adopt_in_recording(&token.0);
    }

    /// Has `work` put another library's kernels on a GPU's stream, behind the jobs that conflict with `binder`.
    pub(crate) fn exchange_on_gpu(
        &self,
        binder: &Binder,
        work: impl Fn(RawStream) -> Result<()>,
    ) -> Result<()> {
        self.admit(binder)?;
        let handle = || self.cuda_handle().map(RawStream).ok_or(super::capture::FAILED);
        match self.recorded(binder, || None) {
            Some(permitted) => permitted.and_then(|()| work(handle()?)),
            None => self.queue.enqueue(binder, &mut |_| work(handle()?).map(|()| None)),
        }
    }

    /// Does an exchange on the host now, or records it. `work` learns whether all that `binder` reads is good.
    pub(crate) fn exchange_on_host(
        &self,
        binder: &Binder,
        work: impl Fn(bool) -> Result<()> + 'static,
    ) -> Result<()> {
        if self.is_recording() {
            return self
                .recorded(binder, || Some(Command::Exchange(Box::new(work))))
                .unwrap_or(Ok(()));
        }
        self.admit(binder)?;
        work(Causes::of(&binder.accesses).check().is_ok())?;
        spread_failures(binder, None);
        Ok(())
    }

    /// Where this GPU's next kernel can see whether what `binder` reads has failed, or `None` if it is known to have.
    pub(crate) fn alarms(&self, binder: &Binder) -> Result<Option<Alarms>> {
        let mut alarms = Alarms { is_in_graph: self.is_recording(), ..Alarms::NONE };
        if let Some(capture) = self.queue.capture()?.filter(|_| !alarms.is_in_graph) {
            // Only what fails in a replay matters to that replay.
            if let Some(replays) = &lock(&capture.kernels).replays {
                alarms.flags[0] = Alarm { flag: replays.flag(), job: 1 };
            }
        } else if !alarms.is_in_graph {
            let causes = Causes::of(&binder.accesses);
            let Some(flags) = causes.alarms() else { return Ok(None) };
            if flags.len() > Alarms::MOST {
                return Ok(self.queue.drain().map(|()| causes.check().is_ok())?.then_some(alarms));
            }
            alarms.flags[..flags.len()].copy_from_slice(&flags);
            if flags.iter().any(|alarm| !std::ptr::eq(alarm.flag, self.queue.failure_flag())) {
                self.queue.hold(Box::new(causes))?;
            }
        }
        Ok(Some(alarms))
    }
}

/// Poisons what `binder` writes, for a job that has returned this error after it had begun to write.
pub(crate) fn poison(binder: &Binder, error: &Error) {
    Causes::of_error(error).add_to(&binder.accesses);
}

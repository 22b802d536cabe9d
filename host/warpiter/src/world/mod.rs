//! Communicators, and the rounds in which their ranks exchange bytes.

mod call;
pub(crate) mod engine;
mod envelope;
#[cfg(feature = "mpi")]
mod mpi;
mod nccl;
mod route;
mod start;

pub use call::Call;
pub(crate) use call::starts;
pub(crate) use envelope::{Envelope, Envelopes};
pub use nccl::NcclId;
pub(crate) use route::Route;

use crate::error::Result;
use crate::runtime::{Device, Peers, Stream, Token};
use engine::{Engine, Exchange, Link};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// One rank's handle to a group of ranks, each of which has a device and a part of the data. See [`Job::over`](crate::Job::over).
///
/// All ranks run the same jobs over it, in the same order. Dropping one on a GPU waits for the work on that GPU.
pub struct Communicator {
    rank: usize,
    size: usize,
    device: Device,
    wire: Arc<Wire>,
}

/// What a recorded exchange needs too.
struct Wire {
    link: Arc<Link>,
    /// A world of one needs none.
    engine: Option<Box<dyn Engine>>,
    size: usize,
    rounds: AtomicU64,
    bytes: AtomicU64,
    /// A job holds this while it runs, so that two threads' rounds do not mix.
    turn: Mutex<()>,
    token: Token,
}

/// What one rank has sent so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// The exchanges that it has taken part in. One in a GPU's graph counts once.
    pub rounds: u64,
    /// The bytes that have left it. All-gathers and all-reduces count as a ring would send them.
    pub bytes: u64,
}

impl Wire {
    /// See [`Engine::exchange`]. Any error loses the other ranks, as they are no longer in step.
    unsafe fn exchange(
        &self,
        exchange: &Exchange,
        stream: Option<crate::cuda::RawStream>,
    ) -> Result<()> {
        self.link.check()?;
        let bytes = match exchange {
            Exchange::Gather { bytes, .. } => bytes * (self.size - 1),
            Exchange::Sum { len, .. } => 2 * len * size_of::<usize>() * (self.size - 1) / self.size,
            Exchange::Pairs { sends, .. } => sends.iter().map(|message| message.bytes).sum(),
        };
        self.rounds.fetch_add(1, Ordering::Relaxed);
        self.bytes.fetch_add(bytes as u64, Ordering::Relaxed);
        let Some(engine) = &self.engine else { unreachable!("a world of one exchanges nothing") };
        // SAFETY: the caller's promise is the engine's.
        unsafe { engine.exchange(exchange, stream) }.map_err(|error| self.link.lose(error))
    }
}

impl Communicator {
    pub(crate) fn new(
        [rank, size]: [usize; 2],
        device: Device,
        link: Arc<Link>,
        engine: Option<Box<dyn Engine>>,
    ) -> Self {
        let (rounds, bytes, turn) = Default::default();
        let wire = Wire { link, engine, size, rounds, bytes, turn, token: Token::new() };
        Self { rank, size, device, wire: Arc::new(wire) }
    }

    /// These ranks, for a recording that can later have them do the job `agree`.
    pub(crate) fn peers(&self, agree: fn(&mut Call<'_>) -> Result<()>) -> Peers {
        let world = Self { device: self.device.clone(), wire: self.wire.clone(), ..*self };
        let agree = Arc::new(move |stream: &Stream| Call::run(&world, stream, agree));
        Peers { id: Arc::as_ptr(&self.wire).addr(), agree }
    }

    /// This rank's number, from 0.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The device that this rank's jobs run on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Sets how long this rank waits for the others in one exchange, before it gives them up with
    /// [`RanksLost`](crate::Error::RanksLost). The limit starts as `WARPITER_TIMEOUT` seconds, or else five minutes.
    pub fn set_timeout(&self, limit: Duration) {
        self.wire.link.set_timeout(limit);
    }

    /// What this rank has sent so far.
    pub fn traffic(&self) -> Traffic {
        let [rounds, bytes] =
            [&self.wire.rounds, &self.wire.bytes].map(|count| count.load(Ordering::Relaxed));
        Traffic { rounds, bytes }
    }

    /// Waits for the jobs on every rank's stream. It is a barrier, which fails on all ranks if the wait fails on any.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// let world = Communicator::from_env()?;
    /// world.synchronize(&world.device().stream()?)?;
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`Stream::synchronize`], and of any job [over ranks](crate::Job::over).
    pub fn synchronize(&self, stream: &Stream) -> Result<()> {
        if self.size == 1 {
            return stream.synchronize();
        }
        Call::run(self, stream, |call| call.identify("synchronize", &[]).share(&[]).map(drop))
    }
}

impl std::fmt::Debug for Communicator {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Communicator(rank {} of {} on {})", self.rank, self.size, self.device)
    }
}

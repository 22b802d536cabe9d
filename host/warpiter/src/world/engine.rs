//! What a communicator asks of the library that moves its bytes.

use crate::cuda::RawStream;
use crate::error::{Error, Result};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

/// How long a rank waits for the others, unless the user says otherwise.
const USUAL_TIMEOUT: Duration = Duration::from_secs(300);

/// Bytes for a rank, or from one. Those between two ranks are paired in their order, and have equal sizes.
#[derive(Clone, Copy, Debug)]
pub struct Message {
    /// The other rank.
    pub peer: usize,
    /// The first byte.
    pub first: *mut u8,
    /// The number of bytes.
    pub bytes: usize,
}

/// One round, in which every rank takes part. Its memory is the communicator's device's.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "each variant says what its fields are")]
pub enum Exchange {
    /// Every rank's `bytes` at `from` go to every rank's `to`, in rank order.
    Gather { from: *mut u8, to: *mut u8, bytes: usize },
    /// The sums over all ranks of the `len` numbers at `from` go to every rank's `to`.
    Sum { from: *mut usize, to: *mut usize, len: usize },
    /// Ranks send to each other. No message is empty, or is for the rank itself.
    Pairs { sends: Vec<Message>, receives: Vec<Message> },
}

/// A library that moves bytes between ranks.
pub(crate) trait Engine: Send + Sync {
    /// Enqueues an exchange on a GPU's stream, or else does it on the host. After an error, no further one is asked for.
    ///
    /// # Safety
    /// The exchange's memory is alive until it has ended, and for ever after an error.
    unsafe fn exchange(&self, exchange: &Exchange, stream: Option<RawStream>) -> Result<()>;

    /// A word that a GPU can read, and that is set before an exchange on a stream is cut short.
    fn lost_word(&self) -> *const u32 {
        std::ptr::null()
    }
}

/// What a communicator and its engine share.
#[derive(Debug)]
pub(crate) struct Link {
    timeout_ms: AtomicU64,
    /// Why the other ranks are lost, once they are.
    lost: OnceLock<String>,
}

impl Link {
    /// A link with the time limit of `WARPITER_TIMEOUT`.
    pub(crate) fn new() -> Result<Self> {
        let link = Self { timeout_ms: AtomicU64::new(0), lost: OnceLock::new() };
        let text = std::env::var_os("WARPITER_TIMEOUT").unwrap_or_default();
        let asked = text.to_string_lossy().trim().parse().ok().filter(|&seconds| seconds > 0.0);
        link.set_timeout(match asked {
            Some(seconds) => Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX),
            None if text.is_empty() => USUAL_TIMEOUT,
            None => {
                return Err(refusal(format!(
                    "WARPITER_TIMEOUT is {text:?}, but must be a positive number of seconds"
                )));
            }
        });
        Ok(link)
    }

    /// How long a rank waits for the others.
    pub(crate) fn timeout(&self) -> Duration {
        Duration::from_millis(self.timeout_ms.load(Ordering::Relaxed))
    }

    pub(super) fn set_timeout(&self, limit: Duration) {
        let milliseconds = limit.as_millis().try_into().unwrap_or(u64::MAX);
        self.timeout_ms.store(milliseconds, Ordering::Relaxed);
    }

    /// Fails if the other ranks are lost.
    pub(super) fn check(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |reason| Err(Error::RanksLost { reason: reason.clone() }))
    }

    /// Gives the other ranks up. The first reason stays.
    pub(crate) fn lose(&self, reason: impl std::fmt::Display) -> Error {
        Error::RanksLost { reason: self.lost.get_or_init(|| reason.to_string()).clone() }
    }

    /// Gives them up if a wait that began then has passed the limit.
    pub(super) fn check_wait(&self, since: Instant) -> Result<()> {
        let limit = self.timeout();
        if since.elapsed() > limit {
            self.lose(format!("not all of them have answered within {limit:?}"));
        }
        self.check()
    }

    /// Polls `is_done` until it holds, within the limit.
    pub(super) fn wait(&self, mut is_done: impl FnMut() -> Result<bool>) -> Result<()> {
        let since = Instant::now();
        while !is_done()? {
            self.check_wait(since)?;
            std::thread::yield_now();
        }
        Ok(())
    }
}

/// The error for a communicator that cannot be made.
pub(super) fn refusal(reason: impl Into<String>) -> Error {
    Error::BadCommunicator { reason: reason.into() }
}

//! `WARPITER_RECORD` for jobs with stand-ins.
//!
//! Their kernels are in no program's bytes, so the log is all that a bundle can be made from. It gets every kernel that a
//! job can launch, whatever its size, and needs no GPU.

use crate::algorithm::Job;
use crate::error::Result;
use crate::holes::{Fill, Fills};
use std::collections::BTreeSet;
use std::sync::{LazyLock, Mutex, PoisonError};

/// A job's stand-ins, if kernels are being logged.
#[derive(Debug)]
pub struct Parts(Option<Fills>);

impl Default for Parts {
    fn default() -> Self {
        Self(Self::are_logged().then(Fills::default))
    }
}

impl Parts {
    /// Whether there was a log when it was first asked.
    pub fn are_logged() -> bool {
        static ARE_LOGGED: LazyLock<bool> =
            LazyLock::new(|| warpiter_compile::record_path().is_some());
        *ARE_LOGGED
    }

    pub(super) fn add(&mut self, fill: impl FnOnce() -> Result<Fill>) -> Result<()> {
        if let Some(fills) = &mut self.0 {
            fills.0.push(fill()?);
        }
        Ok(())
    }

    /// Logs the kernels of a job that is made of these parts.
    pub fn log<J: Job>(&self, job: J) -> Result<J> {
        static LOGGED: Mutex<BTreeSet<u128>> = Mutex::new(BTreeSet::new());
        let Some(fills) = &self.0 else { return Ok(job) };
        let mut logged = LOGGED.lock().unwrap_or_else(PoisonError::into_inner);
        for desc in J::kernels() {
            if !logged.contains(&fills.identity(desc)) {
                warpiter_compile::record(&fills.describe(desc))?;
                logged.insert(fills.identity(desc));
            }
        }
        Ok(job)
    }
}

//! Making a context current, and the rules for the thread that does.

use super::{Context, Driver, Table};
use crate::error::{Error, Result};
use std::cell::Cell;
use std::ffi::c_int;

/// `CU_STREAM_CAPTURE_MODE_RELAXED`.
pub(super) const RELAXED: c_int = 2;

thread_local! {
    static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, which does not unwind, where the driver must not be called.
pub(crate) fn as_callback<R>(work: impl FnOnce() -> R) -> R {
    let outer = IN_CALLBACK.replace(true);
    let result = work();
    IN_CALLBACK.set(outer);
    result
}

pub(crate) fn refuse_in_callback() -> Result<()> {
    if IN_CALLBACK.get() { Err(Error::GpuInHostTask) } else { Ok(()) }
}

/// Keeps the context current on this thread, and then puts back the caller's.
///
/// Meanwhile the thread is in the relaxed capture mode. It can then allocate, free, and wait for other streams
/// without invalidating a capture of its own or of another thread's.
pub(crate) struct Current {
    pub(super) driver: Driver,
    was_pushed: bool,
    /// The thread's own capture mode.
    mode: c_int,
}

impl Driver {
    /// A caller's context, its GPU's number, and a number that no other context will have.
    ///
    /// # Safety
    /// The context is alive for as long as the result is used.
    pub(crate) unsafe fn borrow(context: Context) -> Result<(Self, usize, u64)> {
        let table = Table::get()?
            .map_err(|reason| Error::NoDevice { ordinal: 0, reason: reason.into() })?;
        let _current = Self { table, device: 0, context }.enter()?;
        // SAFETY: these calls only fill in their last argument.
        unsafe {
            let (device, mut id) = (get!(table, cuCtxGetDevice())?, 0);
            call!(table, cuCtxGetId(context, &mut id))?;
            Ok((Self { table, device, context }, device as usize, id))
        }
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        self.context == other.context
    }

    pub(crate) fn enter(self) -> Result<Current> {
        refuse_in_callback()?;
        // SAFETY: whoever has a driver keeps its context alive.
        unsafe {
            let was_pushed = get!(self.table, cuCtxGetCurrent())? != self.context;
            if was_pushed {
                call!(self.table, cuCtxPushCurrent_v2(self.context))?;
            }
            let mut current = Current { driver: self, was_pushed, mode: RELAXED };
            call!(self.table, cuThreadExchangeStreamCaptureMode(&mut current.mode))?;
            Ok(current)
        }
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        let table = self.driver.table;
        // SAFETY: this undoes what `enter` did, and a `Current` stays in the function that made it.
        unsafe {
            let _ = call!(table, cuThreadExchangeStreamCaptureMode(&mut self.mode));
            if self.was_pushed {
                let _ = get!(table, cuCtxPopCurrent_v2());
            }
        }
    }
}

//! Turns a panic in an op on the host into an error with its location.
//!
//! Only a panic hook is told the location. Ours is installed at the first job on the host, and
//! passes every panic outside an op to the hook that was there before.

use crate::{Error, Location, Result};
use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;
use warpiter_device::failure::Fault;

thread_local! {
    static IN_OP: Cell<bool> = const { Cell::new(false) };
    static FIRST_LOCATION: RefCell<Option<Location>> = const { RefCell::new(None) };
}

fn install_hook() {
    let previous = panic::take_hook();
    panic::set_hook(Box::new(move |info| match info.location() {
        // Where panics abort, the message is all that the user will get.
        Some(at) if IN_OP.get() && cfg!(panic = "unwind") => {
            FIRST_LOCATION.with_borrow_mut(|first| {
                _ = first.get_or_insert_with(|| Location::new(at.file(), at.line(), at.column()))
            });
        }
        _ => previous(info),
    }));
}

/// Runs ops on this thread.
pub(crate) fn catch(work: &mut dyn FnMut()) -> Result<()> {
    static HOOK: Once = Once::new();
    if !std::thread::panicking() {
        HOOK.call_once(install_hook);
    }
    let outer = IN_OP.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IN_OP.set(outer);
    outcome.map_err(|payload| {
        let text = payload.downcast_ref::<&str>().map(|text| text.to_string());
        let (location, message) =
            (FIRST_LOCATION.take(), text.or_else(|| payload.downcast_ref().cloned()));
        match Fault::MESSAGES.iter().find(|fault| Some(fault.1) == message.as_deref()) {
            Some(&(fault, _)) => Error::of_fault(fault),
            None => Error::Panic { location, message },
        }
    })
}

//! Turns a panic in an op on the host into an error with its location.
//!
//! Only a panic hook is told the location. Ours is installed at the first job on the host, and
//! passes every panic outside an op to the hook that was there before.

use crate::{Error, Location, Result};
use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;
use warpiter_device::failure::Fault;
use warpiter_device::on_own_stack;
use warpiter_device::recursion::{MOST_DEPTH, swap_calls_left};

/// What a thread's own stack is taken to have.
const PLAIN_STACK_BYTES: usize = 2 << 20;
/// How many copies of an item an unoptimised algorithm can have on its stack.
const COPIES: usize = 256;

thread_local! {
    static LARGEST_ITEM: Cell<usize> = const { Cell::new(0) };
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

/// The size of the largest item in the job that this thread is running.
pub(crate) fn largest_item() -> usize {
    LARGEST_ITEM.get()
}

/// Has every [`catch`] in `work` make room for items of this size.
pub(crate) fn with_items_of<R>(bytes: usize, work: impl FnOnce() -> R) -> R {
    let outer = LARGEST_ITEM.replace(bytes);
    let result = work();
    LARGEST_ITEM.set(outer);
    result
}

/// Runs the host's part of a job that passes a `T` around, on a stack of its own if that is large.
#[inline(always)]
pub(crate) fn with_room_for<T>(work: impl FnOnce() -> Result<()>) -> Result<()> {
    if const { size_of::<T>() * COPIES <= PLAIN_STACK_BYTES / 2 } {
        return work();
    }
    let (bytes, mut work) = (size_of::<T>() * COPIES + PLAIN_STACK_BYTES, Some(work));
    let mut outcome = Err(Error::OutOfMemory { bytes });
    on_own_stack(bytes, &mut || outcome = work.take().map_or(Ok(()), |work| work()));
    outcome
}

/// Runs ops on this thread. They get a stack of their own if their items are large, or if a fault could not unwind.
pub(crate) fn catch(work: &mut dyn FnMut()) -> Result<()> {
    let (for_items, mut outcome) = (largest_item().saturating_mul(COPIES), Ok(()));
    let outer = (IN_OP.replace(true), swap_calls_left(MOST_DEPTH));
    if for_items <= PLAIN_STACK_BYTES / 2 && cfg!(panic = "unwind") {
        outcome = catch_here(work);
    } else {
        let bytes = for_items.saturating_add(PLAIN_STACK_BYTES);
        match on_own_stack(bytes, &mut || outcome = catch_here(work)) {
            Some(Ok(())) => {}
            Some(Err(fault)) => outcome = Err(Error::of_fault(fault)),
            None => outcome = Err(Error::OutOfMemory { bytes }),
        }
    }
    IN_OP.set(outer.0);
    swap_calls_left(outer.1);
    outcome
}

/// The same, for ops that work out a value.
pub(crate) fn value_of<T>(work: impl Fn() -> T) -> Result<T> {
    let mut value = None;
    catch(&mut || value = Some(work()))?;
    Ok(value.expect("`catch` succeeds only if its work has ended"))
}

/// Runs the body of a task, which is ordinary code with no limit on its recursion.
pub(crate) fn catch_in_task(work: &mut dyn FnMut()) -> Result<()> {
    let outer = IN_OP.replace(true);
    let outcome = catch_here(work);
    IN_OP.set(outer);
    outcome
}

fn catch_here(work: &mut dyn FnMut()) -> Result<()> {
    static HOOK: Once = Once::new();
    if !std::thread::panicking() {
        HOOK.call_once(install_hook);
    }
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let text = payload.downcast_ref::<&str>().map(|text| text.to_string());
        let (location, message) =
            (FIRST_LOCATION.take(), text.or_else(|| payload.downcast_ref().cloned()));
        match Fault::MESSAGES.iter().find(|fault| Some(fault.1) == message.as_deref()) {
            Some(&(fault, _)) => Error::of_fault(fault),
            None => Error::Panic { location, message },
        }
    })
}

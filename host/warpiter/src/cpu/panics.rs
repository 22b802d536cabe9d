//! Turns a panic in an op on the host into an error with its location.
//!
//! Only a panic hook is told the location. Ours is installed at the first job on the host, and
//! passes every panic outside an op to the hook that was there before.

use crate::error::{Error, Result};
use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;
use warpiter_compile::Location;
use warpiter_device::failure::{Fault, Raised};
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

/// The stack that a job with items of this size needs, if a thread's own is too small.
const fn stack_for(item_bytes: usize) -> Option<usize> {
    match item_bytes.saturating_mul(COPIES) {
        bytes if bytes <= PLAIN_STACK_BYTES / 2 => None,
        bytes => Some(bytes.saturating_add(PLAIN_STACK_BYTES)),
    }
}

fn explain([number, first, second]: Raised) -> Error {
    let unknown = Error::Panic { location: None, message: None };
    let fault = Fault::ALL.into_iter().find(|&fault| fault as u64 == number);
    fault.map_or(unknown, |fault| Error::of_fault(fault, [first, second]))
}

/// On some hosts the stack is another thread's, which does not see this thread's variables.
fn with_stack(bytes: usize, work: &mut dyn FnMut() -> Result<()>) -> Result<()> {
    let (item_bytes, mut outcome) = (largest_item(), Err(Error::OutOfMemory { bytes }));
    match on_own_stack(bytes, &mut || outcome = with_items_of(item_bytes, &mut *work)) {
        Some(Err(raised)) => Err(explain(raised)),
        _ => outcome,
    }
}

/// Runs the host's part of a job that passes a `T` around, on a stack of its own if that is large.
#[inline(always)]
pub(crate) fn with_stack_for<T>(work: impl FnOnce() -> Result<()>) -> Result<()> {
    let Some(bytes) = (const { stack_for(size_of::<T>()) }) else { return work() };
    let mut work = Some(work);
    with_stack(bytes, &mut || work.take().map_or(Ok(()), |work| work()))
}

/// Runs ops on this thread. They get a stack of their own if their items are large, or if a fault could not unwind.
pub(crate) fn catch(work: &mut dyn FnMut()) -> Result<()> {
    let outer = (IN_OP.get(), swap_calls_left(MOST_DEPTH));
    let mut as_op = || {
        IN_OP.set(true);
        swap_calls_left(MOST_DEPTH);
        catch_here(work)
    };
    let outcome = match stack_for(largest_item()) {
        None if cfg!(panic = "unwind") => as_op(),
        bytes => with_stack(bytes.unwrap_or(PLAIN_STACK_BYTES), &mut as_op),
    };
    IN_OP.set(outer.0);
    swap_calls_left(outer.1);
    outcome
}

/// Runs ops that work out a value, and turns their panic into an error.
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
        payload.downcast_ref().copied().map_or(Error::Panic { location, message }, explain)
    })
}

//! How a fault in the data stops an algorithm on the CPU.
//!
//! A fault unwinds. Where panics abort, the algorithm runs on a stack of its own instead, which the fault
//! abandons.

use crate::arch::coroutine::{Coroutine, CoroutineResult, DefaultStack, Yielder};
use crate::failure::{Fault, Raised};
use core::cell::Cell;

std::thread_local! {
    /// The way out of the innermost `on_own_stack`.
    static EXIT: Cell<*const Yielder<(), Raised>> = const { Cell::new(core::ptr::null()) };
    /// The last stack that this thread has used, and its size.
    static SPARE: Cell<Option<(DefaultStack, usize)>> = const { Cell::new(None) };
}

/// The host has no failure flags.
pub(crate) fn own_flag() -> (*const crate::failure::FailureFlag, u64) {
    (core::ptr::null(), 0)
}

#[cold]
pub(crate) fn raise(fault: Fault, [first, second]: [u64; 2]) {
    let raised = [fault as u64, first, second];
    if super::super::emulator::note_failure(raised) {
        return;
    }
    // SAFETY: `on_own_stack` keeps the pointer set only while its coroutine runs.
    if let Some(exit) = unsafe { EXIT.get().as_ref() }.filter(|_| cfg!(panic = "abort")) {
        exit.suspend(raised);
    }
    std::panic::resume_unwind(std::boxed::Box::new(raised))
}

/// Runs `work` on a stack of at least so many bytes, unless there is no memory for one. Where panics abort, the error
/// is the fault that stopped it.
pub fn on_own_stack(bytes: usize, work: &mut dyn FnMut()) -> Option<Result<(), Raised>> {
    struct Restore(*const Yielder<(), Raised>);
    impl Drop for Restore {
        fn drop(&mut self) {
            EXIT.set(self.0);
        }
    }

    let spare = SPARE.take().filter(|&(_, size)| size >= bytes);
    let (stack, bytes) = spare.or_else(|| Some((DefaultStack::new(bytes).ok()?, bytes)))?;
    // SAFETY: the coroutine ends or is reset before this returns, so it does not outlive the borrow.
    let work = unsafe { core::mem::transmute::<&mut dyn FnMut(), &'static mut dyn FnMut()>(work) };
    let _restore = Restore(EXIT.get());
    let mut coroutine = Coroutine::with_stack(stack, |exit: &Yielder<(), Raised>, ()| {
        EXIT.set(exit);
        work();
    });
    if let CoroutineResult::Yield(fault) = coroutine.resume(()) {
        // SAFETY: only this library's loops raise faults, and nothing points into their frames.
        unsafe { coroutine.force_reset() };
        return Some(Err(fault));
    }
    SPARE.set(Some((coroutine.into_stack(), bytes)));
    Some(Ok(()))
}

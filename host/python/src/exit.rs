//! Keeps Rust's calls of Python clear of the interpreter's end.
//!
//! Before 3.14, Python ends a thread that asks for the GIL by then, and under Rust's frames that aborts the process.

use pyo3::prelude::*;
use std::sync::{Condvar, Mutex, PoisonError};
use std::thread::{self, ThreadId};
use warpiter_dynamic::lock;

struct Gate {
    /// The process and the thread of each call that is under way. A forked child has its parent's, and never their ends.
    inside: Vec<(u32, ThreadId)>,
    /// The thread that is ending the interpreter. No other gets in.
    closer: Option<ThreadId>,
}

static GATE: Mutex<Gate> = Mutex::new(Gate { inside: Vec::new(), closer: None });
static LEFT: Condvar = Condvar::new();

struct Inside((u32, ThreadId));

impl Drop for Inside {
    fn drop(&mut self) {
        let mut gate = lock(&GATE);
        if let Some(place) = gate.inside.iter().position(|call| *call == self.0) {
            gate.inside.swap_remove(place);
        }
        if gate.closer.is_some() {
            LEFT.notify_all();
        }
    }
}

/// Does `work` with the GIL, unless the interpreter is ending.
pub(crate) fn attach<R>(work: impl FnOnce(Python<'_>) -> R) -> Option<R> {
    let own = (std::process::id(), thread::current().id());
    let mut gate = lock(&GATE);
    if gate.closer.is_some_and(|closer| closer != own.1) {
        return None;
    }
    gate.inside.push(own);
    drop(gate);
    let _inside = Inside(own);
    Python::try_attach(work)
}

/// Waits for the calls of Python that other threads are making for us, and refuses more.
#[pyfunction]
pub(crate) fn close(py: Python<'_>) {
    py.detach(|| {
        let (process, own, mut gate) = (std::process::id(), thread::current().id(), lock(&GATE));
        gate.closer = Some(own);
        let is_busy =
            |gate: &mut Gate| gate.inside.iter().any(|call| call.0 == process && call.1 != own);
        drop(LEFT.wait_while(gate, is_busy).unwrap_or_else(PoisonError::into_inner));
    });
}

//! Dropping things at the right time, and with or without the GIL.

use pyo3::prelude::*;
use std::collections::VecDeque;
use std::sync::{Mutex, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;
use warpiter::bindings::Mark;
use warpiter_dynamic::{Owner, lock};

/// How long arrays can outlive their jobs, if no further call comes.
const PAUSE: Duration = Duration::from_millis(10);

/// It is dropped without the GIL.
#[derive(Debug)]
pub(crate) struct Detached<T: Send>(Option<T>);

impl<T: Send> From<T> for Detached<T> {
    fn from(value: T) -> Self {
        Self(Some(value))
    }
}

impl<T: Send> std::ops::Deref for Detached<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().unwrap_or_else(|| unreachable!("only dropping takes it"))
    }
}

impl<T: Send> Drop for Detached<T> {
    fn drop(&mut self) {
        // Once the interpreter is ending, no host task could run, and waiting for one would hang.
        let mut value = std::mem::ManuallyDrop::new(self.0.take());
        Python::try_attach(|py| py.detach(|| drop(value.take())));
    }
}

/// It is called with the GIL when this is dropped, unless the interpreter has ended.
pub(crate) struct Release<F: FnMut()>(pub(crate) F);

// SAFETY: it is used only with the GIL.
unsafe impl<F: FnMut()> Send for Release<F> {}
// SAFETY: as above.
unsafe impl<F: FnMut()> Sync for Release<F> {}

impl<F: FnMut()> Drop for Release<F> {
    fn drop(&mut self) {
        Python::try_attach(|_| (self.0)());
    }
}

/// Other libraries' arrays, each with the end of the jobs that use it.
static KEPT: Mutex<VecDeque<(Mark, Vec<Owner>)>> = Mutex::new(VecDeque::new());

/// Takes those whose jobs have ended, up to the first whose have not.
pub(crate) fn take_finished() -> Vec<Owner> {
    let (mut kept, mut finished) = (lock(&KEPT), Vec::new());
    while let Some((_, owners)) = kept.pop_front_if(|(mark, _)| mark.is_reached()) {
        finished.extend(owners);
    }
    finished
}

fn watch() {
    loop {
        if lock(&KEPT).is_empty() {
            thread::park();
        }
        thread::sleep(PAUSE);
        let finished = take_finished();
        if !finished.is_empty() {
            Python::try_attach(|_| drop(finished));
        }
    }
}

/// Keeps arrays until the mark is reached. It is called without the GIL.
pub(crate) fn keep(mark: Mark, owners: Vec<Owner>) {
    static WATCHER: OnceLock<Option<Thread>> = OnceLock::new();
    let start = || {
        Some(
            thread::Builder::new().name("warpiter-keep".into()).spawn(watch).ok()?.thread().clone(),
        )
    };
    lock(&KEPT).push_back((mark, owners));
    WATCHER.get_or_init(start).iter().for_each(Thread::unpark);
}

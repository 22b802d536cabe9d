//! Dropping things at the right time, and with or without the GIL.

use pyo3::prelude::*;
use std::collections::VecDeque;
use std::sync::{Mutex, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;
use warpiter::bindings::{Mark, Streams};
use warpiter_dynamic::{Array, Owner, lock};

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

/// Arrays on GPUs that belong to other libraries.
#[derive(Default)]
pub(crate) struct Borrowed {
    owners: Vec<Owner>,
    bytes: usize,
}

impl Borrowed {
    pub(crate) fn add(&mut self, array: &Array) {
        if let Some(owner) = array.owner() {
            self.owners.push(owner.clone());
            self.bytes =
                self.bytes.saturating_add(array.len().saturating_mul(array.dtype().bytes()));
        }
    }

    /// Small calls share a mark, as making and asking one takes as long as a launch.
    fn has_room(&self) -> bool {
        self.owners.len() < 64 && self.bytes < 1 << 20
    }
}

/// Each with the end of the jobs that use it.
static KEPT: Mutex<VecDeque<(Mark, Borrowed)>> = Mutex::new(VecDeque::new());

/// Takes those whose jobs have ended, up to the first whose have not.
pub(crate) fn take_finished() -> Vec<Owner> {
    let (mut kept, mut finished) = (lock(&KEPT), Vec::new());
    while let Some((_, borrowed)) = kept.pop_front_if(|(mark, _)| mark.is_reached()) {
        finished.extend(borrowed.owners);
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
            crate::exit::attach(|_| drop(finished));
        }
    }
}

/// Takes arrays until the stream's jobs have ended, and leaves some that are free to go. It is called without the GIL.
pub(crate) fn keep(stream: &warpiter::Stream, new: &mut Borrowed) -> warpiter::Result<()> {
    static WATCHER: OnceLock<Option<Thread>> = OnceLock::new();
    let start = || {
        Some(
            thread::Builder::new().name("warpiter-keep".into()).spawn(watch).ok()?.thread().clone(),
        )
    };
    if new.owners.is_empty() || !Streams::can_be_marked(stream)? {
        return Ok(());
    }
    if let Some((mark, last)) = lock(&KEPT).back_mut()
        && last.has_room()
        && new.has_room()
        && mark.advance(stream)?
    {
        last.owners.append(&mut new.owners);
        last.bytes += new.bytes;
        return Ok(());
    }
    let entry = (Streams::mark(stream)?, std::mem::take(new));
    new.owners = take_finished();
    lock(&KEPT).push_back(entry);
    WATCHER.get_or_init(start).iter().for_each(Thread::unpark);
    Ok(())
}

//! Dropping things with the GIL, or without it.

use pyo3::prelude::*;

/// A value that is dropped without the GIL.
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

/// A closure that is called with the GIL when it is dropped, unless the interpreter has ended.
pub(crate) struct Release<F: FnMut()>(pub(crate) F);

// SAFETY: the closure is used only with the GIL, which the module declares that it needs.
unsafe impl<F: FnMut()> Send for Release<F> {}
// SAFETY: the closure is reached only when it is dropped, with the GIL held.
unsafe impl<F: FnMut()> Sync for Release<F> {}

impl<F: FnMut()> Drop for Release<F> {
    fn drop(&mut self) {
        Python::try_attach(|_| (self.0)());
    }
}

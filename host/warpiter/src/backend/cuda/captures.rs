//! Keeps the unloading of modules apart from our own captures. It waits for the whole context, which would spoil those.

use super::{Gpu, Module, OwnedGraph, RawStream};
use crate::Result;
use crate::backend::lock;

#[derive(Default)]
pub(super) struct Captures {
    open: usize,
    /// They wait until none is open.
    unwanted: Vec<Module>,
}

impl Gpu {
    pub(crate) fn begin_capture(&self, stream: RawStream) -> Result<()> {
        let mut captures = lock(&self.captures);
        self.enter()?.begin_capture(stream).map(|()| captures.open += 1)
    }

    pub(crate) fn end_capture(&'static self, stream: RawStream) -> Result<OwnedGraph> {
        let mut captures = lock(&self.captures);
        let graph = self.enter().and_then(|current| current.end_capture(stream));
        captures.open -= 1;
        self.unload_unwanted(&mut captures);
        graph.map(|raw| OwnedGraph { gpu: self, raw })
    }

    /// # Safety
    /// None of its kernels is left to launch.
    pub(crate) unsafe fn unload(&self, module: Module) {
        // A host task must not wait for the lock, whose holder may be waiting for it.
        if super::refuse_in_callback().is_ok() {
            let mut captures = lock(&self.captures);
            captures.unwanted.push(module);
            self.unload_unwanted(&mut captures);
        }
    }

    fn unload_unwanted(&self, captures: &mut Captures) {
        while let Some(module) = captures.unwanted.pop_if(|_| captures.open == 0) {
            // SAFETY: `unload` was promised that.
            let _ = self.enter().and_then(|current| unsafe { current.unload(module) });
        }
    }
}

//! Streams and graphs of the driver's that are destroyed when they are dropped.

use super::{Exec, Gpu, Graph, GreenContext, Module, RawStream, refuse_in_callback};
use crate::error::Result;
use std::sync::Arc;

macro_rules! owned {
    ($($name:ident($raw:ty) { $($field:tt)* } $destroy:ident;)*) => {$(
        #[derive(Debug)]
        pub(crate) struct $name {
            pub(crate) gpu: &'static Gpu,
            pub(crate) raw: $raw,
            $($field)*
        }

        impl Drop for $name {
            fn drop(&mut self) {
                // SAFETY: nothing else has it, and the driver keeps it for work that still needs it.
                let _ = self.gpu.enter().and_then(|current| unsafe { current.$destroy(self.raw) });
            }
        }
    )*};
}
owned! {
    OwnedStream(RawStream) { _share: Option<Arc<GreenContext>> } destroy_stream;
    OwnedGraph(Graph) {} destroy_graph;
    OwnedExec(Exec) {} destroy_exec;
}

impl OwnedStream {
    /// Makes a stream that runs on a share of the GPU, or on all of it.
    pub(crate) fn new(gpu: &'static Gpu, share: Option<&Arc<GreenContext>>) -> Result<Self> {
        let raw = share.map_or_else(|| gpu.enter()?.new_stream(), |share| share.new_stream())?;
        Ok(Self { gpu, raw, _share: share.cloned() })
    }
}

/// A module that is unloaded, after a wait for its GPU, when it is dropped.
#[derive(Debug)]
pub(crate) struct OwnedModule {
    pub(crate) gpu: &'static Gpu,
    pub(crate) module: Module,
}

impl Drop for OwnedModule {
    fn drop(&mut self) {
        if refuse_in_callback().is_err() {
            return self.gpu.drop_later(Box::new(Self { ..*self }));
        }
        let _ = self.gpu.enter().and_then(|current| {
            // SAFETY: the wait ends its launches, and a graph that has one of its kernels keeps the module.
            current.wait_for_all().and_then(|()| unsafe { current.unload(self.module) })
        });
    }
}

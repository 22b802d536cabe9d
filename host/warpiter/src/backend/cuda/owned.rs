//! Streams and graphs of the driver's that are destroyed when they are dropped.

use super::{Exec, Gpu, Graph, RawStream, Share};
use crate::Result;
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
    OwnedStream(RawStream) { _share: Option<Arc<Share>> } destroy_stream;
    OwnedGraph(Graph) {} destroy_graph;
    OwnedExec(Exec) {} destroy_exec;
}

impl OwnedStream {
    /// One that runs on a share of the GPU, or on all of it.
    pub(crate) fn new(gpu: &'static Gpu, share: Option<&Arc<Share>>) -> Result<Self> {
        let raw = share.map_or_else(|| gpu.enter()?.new_stream(), |share| share.new_stream())?;
        Ok(Self { gpu, raw, _share: share.cloned() })
    }
}

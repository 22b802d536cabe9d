//! A flow's options.

use super::pool::StreamPool;
use super::store::Store;
use super::{Flow, Target, Trace};
use crate::cuda::Gpu;
use crate::error::{Error, Result};
use crate::place::Resources;
use crate::runtime::{Device, Place, Stream};
use std::marker::PhantomData;

/// How a flow runs the tasks that are in no scope.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// Each is enqueued at once on one of several streams, with events between them.
    #[default]
    Streams,
    /// Tasks are [recorded](super#recorded-tasks), and launched as one graph at the next submit, fence or wait.
    /// So that memory stays bounded, that also happens after 256 tasks, or once they hold 256 MiB of
    /// temporaries.
    Graph,
}

/// The options of [`Flow::builder`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Builder {
    backend: Backend,
    resources: Option<Resources>,
    is_traced: bool,
}

impl Builder {
    /// The default is [`Backend::Streams`].
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// Uses these streams and graphs, and leaves them for later flows.
    pub fn resources(self, resources: &Resources) -> Self {
        Self { resources: Some(resources.clone()), ..self }
    }

    /// Keeps every task's name and edges for [`Flow::trace`], which takes memory for each.
    pub fn traced(self) -> Self {
        Self { is_traced: true, ..self }
    }

    /// A flow whose tasks run on `device` unless they name a place.
    pub fn on<'a>(self, device: &Device) -> Flow<'a> {
        self.build(device, None, Target::Streams)
    }

    /// A flow that starts after what is now on `stream`, and that fences and ends on it.
    ///
    /// If the stream is being captured, or is a recorded task's, the flow's tasks become part of that graph on either back
    /// end. They must then all be on the stream's device. A capture takes over the memory that shared resources would
    /// reuse, so those are refused.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// let stream = Device::best()?.stream()?;
    /// let mut flow = Flow::builder().on_stream(&stream)?;
    /// let x = flow.full(&[2], 7)?;
    /// assert_eq!(flow.wait(&x)?, [7, 7]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`NotRecordable`](crate::Error::NotRecordable) if the stream is being captured and the builder has shared
    /// resources.
    pub fn on_stream(self, stream: &Stream) -> Result<Flow<'_>> {
        let target = match (stream.is_recording(), stream.is_captured()?) {
            (true, _) => Target::Recording,
            (_, false) => Target::Streams,
            _ if self.resources.is_none() => Target::Capture,
            _ => return Err(Error::NotRecordable { what: "shared resources", whole: "a capture" }),
        };
        Ok(self.build(stream.device(), Some(stream), target))
    }

    fn build<'a>(self, device: &Device, caller: Option<&'a Stream>, target: Target) -> Flow<'a> {
        device.gpu().into_iter().for_each(Gpu::drop_unused);
        Flow {
            home: Place::from(device),
            caller,
            target,
            is_recorded: self.backend == Backend::Graph || target != Target::Streams,
            pending: None,
            scopes: Vec::new(),
            store: Store::default(),
            streams: StreamPool::new(self.resources.unwrap_or_default(), caller),
            next: (0, None),
            trace: self.is_traced.then(Trace::default),
            errors: [None, None],
            refused: None,
            logs: Vec::new(),
            is_finished: false,
            imports: PhantomData,
        }
    }
}

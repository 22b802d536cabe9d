//! Sequential code that runs as concurrent streams, or as one CUDA graph.
//!
//! Each task names the [`Data`] that it reads and writes. The [`Flow`] allocates, transfers and orders, and the result is
//! that of running the tasks one after another.
//!
//! ```
//! use warpiter::prelude::*;
//!
//! let (x, mut y, mut z) = ([1.0f32, 2.0], [10.0f32, 20.0], [0.0f32; 2]);
//! let mut flow = Flow::new(&Device::best()?);
//! let (a, mut b, mut c) = (flow.import(&x)?, flow.import_mut(&mut y)?, flow.import_mut(&mut z)?);
//! // Both only read `a`, so they can overlap.
//! flow.task((&a, &mut b), |stream, (a, b)| update(b, a, Sum).run(stream))?;
//! flow.task((&a, c.write()), |stream, (a, c)| inclusive_scan(a, c, Sum).run(stream))?;
//! flow.finalize()?;
//! assert_eq!((y, z), ([11.0, 22.0], [1.0, 3.0]));
//! # Ok::<(), warpiter::Error>(())
//! ```
//!
//! # Recorded tasks
//!
//! A task's body always runs at once, and only enqueues jobs. On the [graph back end](Backend::Graph), and in any
//! [scope](Flow::scope), its stream records them to run later and perhaps many times. Such a body cannot wait, or use events
//! or pageable host memory. Its jobs can use only its dependencies, and buffers that it makes and drops. Anything else is
//! an error, on the CPU too.

mod across;
mod builder;
mod coherence;
mod data;
mod dependency;
mod finish;
mod input;
mod launch;
mod pool;
mod scope;
mod store;
mod submit;
mod task;
mod totals;
mod trace;
pub(crate) mod untyped;
mod views;

pub use across::Across;
pub use builder::{Backend, Builder};
pub use data::{Data, Token};
pub use dependency::{Dependencies, Read, Shaped, Write};
pub use finish::Pending;
pub use input::{Input, Mapped};
pub use scope::{Condition, Graph};
pub use trace::Trace;
pub use views::{Items, Views};

use crate::error::Error;
use crate::runtime::{Device, GraphBuilder, Logs, Name, Place, Stream};
use crate::util::opaque_debug;
use std::marker::PhantomData;
use std::sync::Arc;

/// Where a flow's work goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Target {
    Streams,
    /// Into the capture of the caller's stream.
    Capture,
    /// Into the recording of the task whose stream the caller's is.
    Recording,
}

/// Takes tasks in order, and runs each when its data is ready. See [the module](self).
///
/// A flow borrows what it imports, and the caller's stream, for `'a`. Dropping it does what
/// [`finalize`](Self::finalize) does. A failure that no call has reported by then goes to stderr and to
/// `tracing`.
pub struct Flow<'a> {
    /// Where tasks run unless they say otherwise.
    home: Place,
    caller: Option<&'a Stream>,
    target: Target,
    /// Whether tasks outside any scope are recorded, and those that have not been launched.
    is_recorded: bool,
    pending: Option<GraphBuilder>,
    scopes: Vec<scope::Scope>,
    store: store::Store,
    streams: pool::StreamPool,
    /// The next task's number, and its name if it has been given one.
    next: (u64, Option<Name>),
    trace: Option<Trace>,
    /// The first error of all, and the first that no wait has reported.
    errors: [Option<Error>; 2],
    /// The rank of the first failure since the last wait that a call has returned itself.
    refused: Option<u64>,
    /// The logs of the work that has gone into a capture.
    logs: Vec<Arc<Logs>>,
    is_finished: bool,
    imports: PhantomData<&'a mut ()>,
}

opaque_debug!(Flow ['a] ['a];);

impl Flow<'_> {
    /// A flow on the stream back end, with resources of its own.
    pub fn new(device: &Device) -> Self {
        Self::builder().on(device)
    }

    /// Chooses the back end, the resources or a stream.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// let mut flow = Flow::builder().backend(Backend::Graph).on(&Device::best()?);
    /// let x = flow.full(&[2], 7)?;
    /// assert_eq!(flow.wait(&x)?, [7, 7]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// The device that its tasks run on unless they name a place.
    pub fn device(&self) -> &Device {
        self.home.device()
    }

    /// Names the next task or scope, in errors and in the trace. Others are named by their line.
    pub fn named(&mut self, name: &str) -> &mut Self {
        self.next.1 = Some(Name::Given(name.into()));
        self
    }

    /// The tasks so far and their edges, if the flow was [asked](Builder::traced) to keep them.
    pub fn trace(&self) -> Option<&Trace> {
        self.trace.as_ref()
    }
}

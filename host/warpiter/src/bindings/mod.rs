//! What `warpiter-dynamic` needs to run jobs whose types it chooses at run time. None of it is part of the API.
//!
//! It is the typed algorithms that run. They get marked iterators and ops, whose code is pasted into the kernels' PTX.

mod marked;
mod ranks;
mod streams;

pub use crate::algorithm::{Pivots, Shares};
pub use crate::cpu::interrupt::{interruptible, stop_if_interrupted};
pub use crate::cuda::Neighbours;
pub use crate::flow::untyped::{Datum, Ending, OpenTask, Use};
pub use crate::pasting::Pasting;
pub use crate::runtime::{HostCompiler, HostKernel, JobEvent, Runner};
pub use crate::span::Span;
pub use crate::world::engine::{Exchange, Message};
pub use marked::{Hole, MarkedIterator, fold_groups, raw_op};
pub use ranks::{HostEngine, Rounds, span_of_counts, through_host_engine};
pub use streams::Streams;

//! What `warpiter-dynamic` needs to run jobs whose types it chooses at run time. None of it is part of the API.
//!
//! It is the typed algorithms that run. They get *stand-ins* for the iterators and ops: types of a fixed size, whose
//! descriptions are holes that each job fills in.

mod code;
mod late;
mod parts;

mod streams;

pub use crate::cuda::Neighbours;
pub use crate::flow::untyped::{Datum, Ending, OpenTask, Use};
pub use crate::runtime::{HostCompiler, HostKernel, JobEvent, Runner};

pub use crate::span::Span;
pub use code::Code;
pub use late::{Late, Leaf, interpreted, late_op, raw_op};
pub use parts::Parts;
pub use streams::Streams;

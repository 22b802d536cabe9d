//! What `warpiter-dynamic` needs to run jobs whose types it chooses at run time. None of it is part of the API.
//!
//! It is the typed algorithms that run. They get *stand-ins* for the iterators and ops: types of a fixed size, whose
//! descriptions are holes that each job fills in.

mod holes;
mod late;
mod parts;
mod span;
mod streams;

pub use crate::backend::cuda::Neighbours;
pub use crate::flow::untyped::{Datum, Ending, OpenTask, Use};
pub use crate::stream::{Mark, Runner};
pub(crate) use holes::Fills;
pub use holes::{Code, HostCompiler, HostKernel};
pub use late::{Late, Leaf, interpreted, late_op, raw_op};
pub use parts::Parts;
pub use span::Span;
pub use streams::Streams;

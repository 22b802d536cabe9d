//! Planning for jobs over views: pure functions from shapes, strides, item sizes and alignments to
//! the parameters of a kernel.

pub(crate) mod aggregate;
pub(crate) mod axes;
pub(crate) mod bins;
mod bound;
mod cache;
pub(crate) mod groups;
pub(crate) mod host;
mod operands;
mod parts;
mod report;
mod rows;
mod space;
mod tiles;
mod transform;
mod transpose;
pub(crate) mod windows;

pub(crate) use bound::BoundPlan;
pub(crate) use operands::Indices;
pub(crate) use operands::Operand;
pub use operands::Operands;
pub(crate) use parts::{LEAST_SPLIT, Part, warn_if_slow};
pub use report::CopyPlan;
pub(crate) use space::Values;
pub(crate) use transform::{Method, Plan, Target, Work};

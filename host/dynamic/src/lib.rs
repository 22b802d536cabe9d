//! warpiter with types that are chosen at run time: the layer that the C and Python bindings share.
//!
//! A job takes one of three ways, and each ends in the typed library's algorithms:
//!
//! - Copies, radix sorts, and most built-in folds and binary transforms of plain arrays are typed jobs, whose kernels are in
//!   this crate's bundle.
//! - Any other becomes a program. For a GPU that is written out as Rust, and fused into the algorithm's kernel.
//! - On the CPU the program is interpreted, ahead of the algorithm. So it is on a GPU if it has only built-in operators,
//!   and there is no compiler.

mod array;
mod dtype;
mod error;
mod flow;
mod jobs;
mod kernel;
mod op;
mod program;
mod sequence;
mod stream;

pub use array::{Array, Owner, Strides};
pub use dtype::{Constant, DType, Value};
pub use error::{Error, Kind, Result};
pub use flow::{Access, Data, Dependency, Flow, Scope, SharedFlow};
pub use jobs::{
    Order, copy, exclusive_scan, fill, inclusive_scan, merge_sort, radix_sort, reduce, transform,
};
pub use kernel::{Argument, Kernel, Module};
pub use op::{Builtin, Expression, Function, Op};
pub use sequence::Sequence;
pub use stream::Stream;
pub use warpiter_device::cache::Operator as CachePolicy;
pub use warpiter_device::dynamic::{Binary, Comparison, Unary};

/// The kernels that need only the driver.
pub static BUNDLE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/kernels.warpiter"));

/// Locks a mutex whose data is whole even if a holder has panicked.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

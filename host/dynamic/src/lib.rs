//! warpiter with types that are chosen at run time: the layer that the C and Python bindings share.
//!
//! A job's iterators and ops become programs, and the job ends in one of the typed library's algorithms. For a GPU, the programs
//! are pasted into that algorithm's template, which is in this crate's bundle. The CPU interprets them.

mod array;
mod dtype;
mod error;
mod flow;
mod jobs;
mod kernel;
mod op;
mod program;
mod ptx;
mod record;
mod sequence;
mod stream;
mod tree;

pub use array::{Array, Owner, Strides};
pub use dtype::{Constant, DType, Value};
pub use error::{Error, Kind, Result};
pub use flow::{Access, Data, Dependency, Flow, Scope, SharedFlow};
pub use jobs::*;
pub use kernel::{Argument, Kernel, Module};
pub use op::{Builtin, Composed, Expression, Function, Op};
pub use record::{Field, Record};
pub use sequence::{Counter, Place, Sequence};
pub use stream::Stream;
pub use warpiter_device::cache::Operator as CachePolicy;
pub use warpiter_device::dynamic::{Binary, Comparison, Unary};

/// The kernels that need only the driver.
pub static BUNDLE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/kernels.warpiter"));

/// Locks a mutex whose data is whole even if a holder has panicked.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

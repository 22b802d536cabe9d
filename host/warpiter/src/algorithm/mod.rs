//! The algorithms. Each is a thin typed shell: it checks lengths, lowers its iterators to raw ones,
//! and hands a kernel or a CPU loop to the stream.

mod axes;
mod collect;
pub(crate) mod copy;
mod fold;
mod reduce;
mod shaped;
mod transform;
mod within;

pub use axes::{ReduceAxes, reduce_axes};
pub use collect::{Collect, Count};
pub use fold::{Reduce, Total};
pub use reduce::{ReduceInto, reduce_into};
pub use transform::{Transform, Update, fill, transform, update};
pub use within::CopyWithin;

use crate::{Result, Stream};
use warpiter_compile::Source;
use warpiter_device::desc::Desc;

/// Work that is described but not yet started. Every algorithm returns one.
pub trait Job: Sized + Send + Sync {
    /// What comes back to the host: `()` for a job that writes to the device.
    type Output;

    /// Enqueues the work on `stream`.
    ///
    /// A job whose output is `()` returns at once on a GPU. A job that hands a value to the host
    /// waits for it. On the CPU, the work is done before this returns.
    fn run(self, stream: &Stream) -> Result<Self::Output>;

    /// The PTX of each kernel that a job of this type can launch. It needs no GPU.
    fn ptx(&self) -> Result<Vec<String>> {
        let ptx = |desc: &'static Desc| {
            Ok(warpiter_compile::find(&Source::new(&desc.into())?)?.text().to_owned())
        };
        Self::kernels().into_iter().map(ptx).collect()
    }

    #[doc(hidden)]
    fn kernels() -> Vec<&'static Desc>;
}

/// Implements `Debug` for jobs, whose ops cannot be printed.
macro_rules! opaque_debug {
    ($($name:ident [$($generics:tt)*] [$($arguments:tt)*];)*) => {$(
        impl<$($generics)*> std::fmt::Debug for $name<$($arguments)*> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}
use opaque_debug;

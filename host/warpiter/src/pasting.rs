//! What turns a job's templates into its kernels.

use crate::error::Result;
use crate::util::opaque_debug;
use warpiter_compile::Ptx;

/// The code for a job's holes, which is pasted only if its kernel is not loaded yet.
pub struct Pasting {
    /// A hash of all that the code depends on.
    pub identity: u128,
    /// The addresses and the numbers that the code reads. They follow the kernel's own parameter.
    pub values: Vec<u64>,
    /// Fills a template's holes.
    #[expect(clippy::type_complexity, reason = "it is one function")]
    pub paste: Box<dyn Fn(&Ptx) -> Result<Ptx> + Send + Sync>,
}

opaque_debug!(Pasting [] [];);

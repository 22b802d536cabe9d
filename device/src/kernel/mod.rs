//! Whole-device kernels, each with the pure function that plans its launch.

mod copy;
mod reduce;
mod transform;

pub use crate::block::THREADS;
pub use copy::Gather;
pub use reduce::{Reduce, Scratch};
pub use transform::Transform;

use crate::failure::Reporter;
use crate::iter::{Footprint, RawInput};
use crate::unroll::array;

/// A kernel and all of its arguments.
pub trait Kernel: Copy {
    /// Dynamic shared memory for each block.
    const SHARED_BYTES: usize = 0;

    /// Does one thread's work.
    ///
    /// # Safety
    /// It is run by the grid that its plan asked for, with [`THREADS`] threads in a block, and the
    /// memory behind its iterators is valid for the planned length.
    unsafe fn run(&self);
}

/// The one parameter of every entry point.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Parameter<K> {
    /// For the panic handler.
    pub reporter: Reporter,
    /// The work.
    pub kernel: K,
}

#[cfg(not(target_arch = "nvptx64"))]
impl<K: crate::desc::Describe> Parameter<K> {
    /// The description of the entry point that takes this parameter.
    pub const ENTRY: &'static crate::desc::Desc =
        list!(crate::desc::KERNEL, K::DESC, number!(size_of::<Self>()));
}

/// How many items a thread moves at a time: `runs` runs of `run` neighbours.
#[derive(Clone, Copy, Debug)]
struct Tiling {
    run: usize,
    runs: usize,
}

impl Tiling {
    /// Takes as many runs as keep `read` within `in_flight` bytes and the code within `most_items`.
    const fn new(run: usize, read: Footprint, in_flight: usize, most_items: usize) -> Self {
        // With nothing to load, a second run only halves the loop's overhead.
        let (mut runs, most_runs) = (1, if read.bytes == 0 { 2 } else { 8 });
        while runs < most_runs
            && 2 * runs * run * read.bytes <= in_flight
            && 2 * runs * run <= most_items
        {
            runs *= 2;
        }
        Self { run, runs }
    }
}

/// The first index from which runs are aligned in every array, if there is one.
fn first_aligned(run: usize, is_aligned: impl Fn(usize) -> bool) -> Option<usize> {
    (0..run).find(|&index| is_aligned(index))
}

/// Fetches `N` items from `index`: as one aligned run if `WIDE`, else singly.
///
/// # Safety
/// As for [`RawInput::fetch_run`], though alignment matters only if `WIDE`.
#[inline(always)]
unsafe fn fetch<I: RawInput, const N: usize, const WIDE: bool>(
    input: &I,
    index: usize,
) -> [I::Fetched; N] {
    // SAFETY: passed on from the caller.
    unsafe {
        if WIDE {
            input.fetch_run(index)
        } else {
            array(
                #[inline(always)]
                |k| input.fetch(index + k),
            )
        }
    }
}

//! Whole-device kernels, each with the pure function that plans its launch.

pub mod axes;
mod each;
pub mod find;
pub mod heads;
pub mod histogram;
mod merge;
mod reduce;
mod rows;
mod runs;
mod scan;
mod scratch;
pub mod segments;
mod select;
mod shifted;
pub mod sort;
pub mod tiles;
mod transform;

pub use crate::block::{THREADS, WARPS};
pub use crate::tile::{Chain, Chained, Flagged, Sink, Tally};
pub use crate::warp::LANES;
pub use axes::Axes;
pub use each::{ForEach, Place};
pub use find::Find;
pub use histogram::Histogram;
pub use merge::{Merge, candidates};
pub use reduce::Reduce;
pub use rows::{Rows, RowsPlan};
pub use runs::{Lengths, Runs};
pub use scan::Scan;
pub use scratch::Scratch;
pub use segments::Segments;
pub use select::Select;
pub use shifted::Shifted;
pub use tiles::Tiles;
pub use transform::Transform;

use crate::failure::Reporter;
use crate::iter::{Footprint, RawInput};
use crate::unroll::array;
use core::mem::MaybeUninit;

/// A kernel and all of its arguments.
pub trait Kernel: Copy {
    /// Whether it or its iterators have walks, so that its parameter needs their table.
    const USES_TABLE: bool;
    /// Whether it is a user's, which chooses its own blocks and is emulated on the CPU.
    const IS_OWN: bool = false;
    /// The dynamic shared memory that a block needs whatever its plan.
    const SHARED_BYTES: usize = 0;

    /// If its plan can use more than that, the blocks between which it shares out a multiprocessor's.
    const SHARERS: Option<usize> = None;

    /// What a block needs with this plan. Past 48 KiB, it is at most what the launch offers.
    fn shared_bytes(&self) -> usize {
        Self::SHARED_BYTES
    }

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
pub struct Parameter<K, const WORDS: usize> {
    /// For the panic handler.
    pub reporter: Reporter,
    /// The words of a [`Table`](crate::index::Table), which are read by their place in the parameter.
    pub table: [MaybeUninit<u64>; WORDS],
    /// The work.
    pub kernel: K,
}

#[cfg(not(target_arch = "nvptx64"))]
/// The entry point of the kernel `K`.
#[derive(Debug)]
pub struct Entry<K>(K);

#[cfg(not(target_arch = "nvptx64"))]
impl<K: Kernel> Entry<K> {
    const WORDS: usize = if K::USES_TABLE { crate::index::TABLE_WORDS } else { 0 };
    /// The size of its parameter.
    pub const BYTES: usize = size_of::<Parameter<K, 0>>() + 8 * Self::WORDS;
}

#[cfg(not(target_arch = "nvptx64"))]
impl<K: Kernel + crate::desc::Describe> Entry<K> {
    /// Its description.
    pub const DESC: &'static crate::desc::Desc =
        list!(crate::desc::KERNEL, K::DESC, number!(Self::BYTES), number!(Self::WORDS));
}

/// How many items a thread moves at a time: `runs` runs of `run` neighbours.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tiling {
    pub(crate) run: usize,
    pub(crate) runs: usize,
}

impl Tiling {
    /// Takes as many runs as keep `read` within `in_flight` bytes and the code within `most_items`.
    pub(crate) const fn new(
        run: usize,
        read: Footprint,
        in_flight: usize,
        most_items: usize,
    ) -> Self {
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

    pub(crate) const fn items(self) -> usize {
        self.run * self.runs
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
pub(crate) unsafe fn fetch<I: RawInput, const N: usize, const WIDE: bool>(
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

//! How many items a thread moves at a time, and how it fetches them.

use crate::iter::{Footprint, RawInput};
use crate::tuning::Loads;

/// How many items a thread moves at a time: `runs` vectors of `run` neighbours.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tiling {
    pub(crate) width: usize,
    pub(crate) vectors: usize,
}

impl Tiling {
    /// Takes as many vectors as keep `read` within `bytes` bytes and the code within `most_items`.
    pub(crate) const fn new(
        width: usize,
        read: Footprint,
        Loads { bytes, most_items }: Loads,
    ) -> Self {
        // With nothing to load, a second vector only halves the loop's overhead.
        let (mut vectors, most_runs) = (1, if read.bytes == 0 { 2 } else { 8 });
        while vectors < most_runs
            && 2 * vectors * width * read.bytes <= bytes
            && 2 * vectors * width <= most_items
        {
            vectors *= 2;
        }
        Self { width, vectors }
    }

    pub(crate) const fn items(self) -> usize {
        self.width * self.vectors
    }
}

/// The first index from which vectors are aligned in every array, if there is one.
pub(crate) fn first_aligned(width: usize, is_aligned: impl Fn(usize) -> bool) -> Option<usize> {
    (0..width).find(|&index| is_aligned(index))
}

/// Fetches `N` items from `index`: as one aligned vector if `WIDE`, else from any address.
///
/// # Safety
/// As for [`RawInput::fetch_vector`], though alignment matters only if `WIDE`.
#[inline(always)]
pub(crate) unsafe fn fetch<I: RawInput, const N: usize, const WIDE: bool>(
    input: &I,
    index: usize,
) -> [I::Fetched; N] {
    // SAFETY: the caller guarantees that the `N` indices are inside the input, and aligned if `WIDE`.
    unsafe { if WIDE { input.fetch_vector(index) } else { input.fetch_unaligned(index) } }
}

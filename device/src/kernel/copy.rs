//! Copies between two strided layouts. It is keyed by word size alone, whatever the item type.

use super::{Kernel, THREADS};
use crate::index::Indexer;
use crate::memory::{load, store};
use crate::unroll::{array, each};
use crate::{cache, thread};
use core::mem::MaybeUninit;

/// Words that each thread loads before it stores any.
const WORDS: usize = 4;

/// The copy kernel for words of `BYTES` bytes, a power of two up to 16.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Gather<const BYTES: usize> {
    /// Where the source's first word is. Every word's address is a multiple of `BYTES`.
    pub from: *const u8,
    /// Likewise for the destination.
    pub to: *mut u8,
    /// The number of words, at least 1.
    pub len: usize,
    /// The axes, with the source's and the destination's strides in bytes.
    pub indexer: Indexer<2>,
}
describe!(kernel::Gather<; const BYTES: usize> as "<$0>");

impl<const BYTES: usize> Gather<BYTES> {
    /// The size of the grid.
    pub fn blocks(&self) -> usize {
        self.len.div_ceil(THREADS * WORDS)
    }

    /// Copies word `index`.
    ///
    /// # Safety
    /// `index` is below `len`, and both layouts are valid.
    #[inline(always)]
    pub unsafe fn copy_word(&self, index: usize) {
        // SAFETY: passed on from the caller.
        unsafe { self.write(self.read(index)) }
    }

    #[inline(always)]
    unsafe fn read(&self, index: usize) -> (isize, MaybeUninit<[u8; BYTES]>) {
        let [from, to] = self.indexer.offsets(index);
        // SAFETY: the caller vouches for the index, and the plan for the alignment.
        (to, unsafe { load::<_, cache::NonCoherent, true>(self.from.offset(from).cast()) })
    }

    #[inline(always)]
    unsafe fn write(&self, (to, word): (isize, MaybeUninit<[u8; BYTES]>)) {
        // SAFETY: `read` took the offset from the destination's layout.
        unsafe { store::<_, true>(self.to.offset(to).cast(), word) }
    }
}

impl<const BYTES: usize> Kernel for Gather<BYTES> {
    #[inline(always)]
    unsafe fn run(&self) {
        let first = thread::block_idx_x() * THREADS * WORDS + thread::thread_idx_x();
        // SAFETY: threads past the end read the last word and store nothing.
        unsafe {
            let words: [_; WORDS] = array(
                #[inline(always)]
                |k| self.read((first + k * THREADS).min(self.len - 1)),
            );
            each::<WORDS>(
                #[inline(always)]
                |k| {
                    if first + k * THREADS < self.len {
                        self.write(words[k]);
                    }
                },
            );
        }
    }
}

//! Copies items between a sequence and shared memory, by vectors where the arrays allow.

use crate::iter::{RawInput, RawOutput};
use crate::memory::{VECTOR, word};
use crate::tile::{fetch, most};
use crate::tuning::THREADS;
use crate::unroll::{each, inlined};
use crate::{arch, shared, thread};
use core::mem::MaybeUninit;

/// What a thread loads before it stores any of it.
const BATCH_BYTES: usize = 128;
const MOST_LOADS: usize = 16;

/// Reads `N` neighbouring items from shared memory.
///
/// # Safety
/// Valid items are at the address, which is a multiple of their joint size past an aligned start.
#[inline(always)]
pub(crate) unsafe fn read<T, const N: usize>(address: u32) -> [T; N] {
    // SAFETY: the word divides the joint size, so the caller's address is aligned to it.
    unsafe { shared::load_words(const { word(size_of::<[T; N]>()) }, inlined!(|at| address + at)) }
}

/// Runs of neighbouring items of a sequence, and their places in an array in shared memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Region {
    /// The index of the first item.
    first: usize,
    /// The number of runs, and the items in each.
    runs: u32,
    len: u32,
    /// If there are several runs, the distances between their first indices and between their first places.
    strides: Option<(usize, u32)>,
    /// The place of the first item. It is chosen so that vectors are aligned in both memories.
    pub(crate) lead: u32,
    is_aligned: bool,
}

/// The items or vectors of a region that one thread moves. They are evenly spaced in both memories.
struct Moves {
    index: usize,
    index_step: usize,
    place: u32,
    place_step: u32,
    count: u32,
}

impl Region {
    /// One run of `len` items. Vectors of `width` items are aligned from the index `first_aligned`.
    #[inline(always)]
    pub(crate) fn contiguous(
        first: usize,
        len: u32,
        first_aligned: Option<u32>,
        width: usize,
    ) -> Self {
        let lead =
            first_aligned.map_or(0, |index| (first as u32).wrapping_sub(index) % width as u32);
        Self { first, runs: 1, len, strides: None, lead, is_aligned: first_aligned.is_some() }
    }

    /// So many runs of `len` items. If `is_aligned`, each is made of vectors that are aligned in both memories. A block
    /// must have a thread for each vector of a run, or else for each item.
    #[inline(always)]
    pub(crate) fn runs(
        first: usize,
        [runs, len]: [u32; 2],
        strides: (usize, u32),
        is_aligned: bool,
    ) -> Self {
        Self { first, runs, len, strides: Some(strides), lead: 0, is_aligned }
    }

    /// This thread's vectors of `N` items, and its single item from before or after the whole vectors.
    #[inline(always)]
    fn moves<const N: usize>(&self) -> (Moves, Option<(usize, u32)>) {
        let (thread, width, threads) = (thread::thread_here(), N as u32, THREADS as u32);
        if let Some((stride, pitch)) = self.strides {
            let vectors = (self.len / width).max(1);
            let (run, column, together) =
                (thread / vectors, thread % vectors * width, (threads / vectors).max(1));
            let moves = Moves {
                index: self.first + run as usize * stride + column as usize,
                index_step: together as usize * stride,
                place: run * pitch + column,
                place_step: together * pitch,
                count: if run < together { (self.runs + together - 1 - run) / together } else { 0 },
            };
            return (moves, None);
        }
        let start = (self.lead.wrapping_neg() % width).min(self.len);
        let (vectors, own) = ((self.len - start) / width, start + thread * width);
        let moves = Moves {
            index: self.first + own as usize,
            index_step: THREADS * N,
            place: self.lead + own,
            place_step: threads * width,
            count: (vectors + threads - 1 - thread) / threads,
        };
        let single = if thread < start { thread } else { thread + vectors * width };
        (
            moves,
            (N > 1 && single < self.len)
                .then_some((self.first + single as usize, self.lead + single)),
        )
    }

    #[inline(always)]
    unsafe fn fill_by<I: RawInput, const N: usize, const WIDE: bool>(&self, input: &I, at: u32) {
        let batch = (BATCH_BYTES / most(size_of::<[I::Fetched; N]>(), 1)).clamp(1, MOST_LOADS);
        let ((mut moves, single), size) = (self.moves::<N>(), size_of::<I::Fetched>() as u32);
        // SAFETY: `moves` gives only items that exist, and each has a place of its own.
        unsafe {
            let single = single.map(inlined!(|(index, place)| (input.fetch(index), place)));
            // Each step is hidden, or LLVM would keep every multiple of the steps in registers.
            while moves.count > 0 {
                arch::keep_rolled();
                let mut fetched = [MaybeUninit::<[I::Fetched; N]>::uninit(); MOST_LOADS];
                each!(MOST_LOADS, |k| {
                    if k < batch {
                        if (k as u32) < moves.count {
                            fetched[k].write(fetch::<I, N, WIDE>(input, moves.index));
                        }
                        moves.index = arch::opaque(moves.index.wrapping_add(moves.index_step));
                    }
                });
                // The last load is stored first, or ptxas would wait for the early loads before it starts the late ones.
                let (count, step) = (arch::anew(moves.count), moves.place_step * size);
                moves.place += batch as u32 * moves.place_step;
                let mut address = at + moves.place * size;
                each!(MOST_LOADS, |later| {
                    if later < batch {
                        address = arch::opaque(address - step);
                        if ((batch - 1 - later) as u32) < count {
                            shared::store(address, fetched[batch - 1 - later]);
                        }
                    }
                });
                moves.count = count.saturating_sub(batch as u32);
            }
            if let Some((fetched, place)) = single {
                shared::store(at + place * size, fetched);
            }
        }
    }

    /// Fills the array with copies that bypass the registers, so that all of a thread's are in flight at once.
    #[inline(always)]
    unsafe fn copy<I: RawInput, const N: usize>(&self, input: &I, at: u32) {
        let ((moves, single), size) = (self.moves::<N>(), size_of::<I::Fetched>() as u32);
        let (mut from, mut to) = (input.array_at(moves.index), at + moves.place * size);
        // SAFETY: `moves` gives only items that exist, and the caller passes vectors of 16 aligned bytes.
        unsafe {
            for _ in 0..moves.count {
                arch::keep_rolled();
                arch::start_copy(from, to);
                (from, to) = (
                    from.wrapping_add(moves.index_step * size as usize),
                    to + moves.place_step * size,
                );
            }
            if let Some((index, place)) = single {
                shared::store(at + place * size, input.fetch(index));
            }
        }
        arch::finish_copies();
    }

    /// Has L2 fetch as many items as the region has, from `ahead` items later, if the input's `len` items reach so far.
    /// Memory is then busy while blocks compute. The whole block calls this.
    #[inline(always)]
    pub(crate) fn prefetch(&self, input: &impl RawInput, [ahead, len]: [usize; 2]) {
        let (first, count) = (self.first + ahead, (self.runs * self.len) as usize);
        if ahead > 0 && first + count <= len {
            input.prefetch(first, count);
        }
    }

    /// Fetches the region's items to the array at `at`. A barrier must follow.
    ///
    /// # Safety
    /// The whole block calls this. The region is inside the input and was made for vectors of `V` of its items, and the
    /// array is aligned to 16 bytes and has all of the places.
    #[inline(always)]
    pub(crate) unsafe fn fill<I: RawInput, const V: usize>(&self, input: &I, at: u32) {
        // SAFETY: the caller guarantees the items and the places, and vectors are used only if they are aligned.
        unsafe {
            if V == 1 || !self.is_aligned {
                self.fill_by::<I, 1, false>(input, at)
            } else if const { I::IS_ARRAY && size_of::<[I::Fetched; V]>() == VECTOR } {
                self.copy::<I, V>(input, at)
            } else {
                self.fill_by::<I, V, true>(input, at)
            }
        }
    }

    #[inline(always)]
    unsafe fn drain_by<O: RawOutput, const N: usize>(&self, output: &O, at: u32) {
        let ((mut moves, single), size) = (self.moves::<N>(), size_of::<O::Item>() as u32);
        // SAFETY: `moves` gives only slots that exist, and the caller passes vectors only if they are aligned.
        unsafe {
            for _ in 0..moves.count {
                arch::keep_rolled();
                let items = read::<O::Item, N>(at + moves.place * size);
                if N == 1 {
                    output.put(moves.index, items[0])
                } else {
                    output.put_vector(moves.index, items)
                }
                (moves.index, moves.place) =
                    (moves.index.wrapping_add(moves.index_step), moves.place + moves.place_step);
            }
            if let Some((index, place)) = single {
                output.put(index, read::<O::Item, 1>(at + place * size)[0]);
            }
        }
    }

    /// Writes the items in the array at `at` to the region of `output`.
    ///
    /// # Safety
    /// As for [`fill`](Self::fill). Each place was written before the last barrier.
    #[inline(always)]
    pub(crate) unsafe fn drain<O: RawOutput, const V: usize>(&self, output: &O, at: u32) {
        // SAFETY: the caller guarantees the slots and the places, and vectors are used only if they are aligned.
        unsafe {
            if V > 1 && self.is_aligned {
                self.drain_by::<O, V>(output, at)
            } else {
                self.drain_by::<O, 1>(output, at)
            }
        }
    }
}

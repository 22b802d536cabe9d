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
/// The moves in each step of a loop that waits for no load from global memory.
const AT_ONCE: usize = 4;

/// Reads `N` neighbouring items from shared memory.
///
/// # Safety
/// Valid items are at the address, which is a multiple of their joint size past an aligned start.
#[inline(always)]
pub(crate) unsafe fn read<T, const N: usize>(address: u32) -> [T; N] {
    // SAFETY: the word divides the joint size, so the caller's address is aligned to it.
    unsafe { shared::load_words(const { word(size_of::<[T; N]>()) }, inlined!(|at| address + at)) }
}

/// Some items of a sequence, and their places in an array in shared memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Region {
    /// The index of the first item.
    first: usize,
    /// The places from the first item's to just after the last one's, without any padding.
    len: u32,
    /// The place of the first item. It is chosen so that vectors are aligned in both memories.
    pub(crate) lead: u32,
    is_aligned: bool,
    form: Form,
}

#[derive(Clone, Copy, Debug)]
enum Form {
    /// Neighbouring items.
    Run,
    /// Neighbouring rows of whole vectors. The high half of a place times `padding` counts the unused vectors before it.
    Rows { padding: u32 },
    /// Runs of `len` items that are `stride` apart, each in `1 << bits` places.
    Strip { len: u32, bits: u32, stride: usize },
}

/// The vectors of a region that one thread moves. Their places are a vector for each thread apart.
struct Moves {
    index: usize,
    index_step: usize,
    place: u32,
    /// The places from `place` to the end.
    left: i32,
}

impl Moves {
    #[inline(always)]
    fn advance(&mut self, moves: usize, width: usize) {
        let places = (moves * THREADS * width) as u32;
        self.index = self.index.wrapping_add(moves * self.index_step);
        (self.place, self.left) = (self.place + places, self.left - places as i32);
    }

    /// Whether the move after so many more exists.
    #[inline(always)]
    fn has(&self, moves: usize, width: usize) -> bool {
        self.left > (moves * THREADS * width) as i32
    }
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
        Self { first, len, lead, is_aligned: first_aligned.is_some(), form: Form::Run }
    }

    /// Rows of whole vectors, `len` items in all. `padding` is 0, or `2^32` over a row's length to leave a vector's space
    /// after each row.
    #[inline(always)]
    pub(crate) fn rows(first: usize, len: u32, padding: u32, is_aligned: bool) -> Self {
        Self { first, len, lead: 0, is_aligned, form: Form::Rows { padding } }
    }

    /// So many runs of `len` items, `stride` apart, each in `1 << bits` places. If `is_aligned`, each is made of aligned
    /// vectors. A block must have a thread for each vector of those places, or else for each place.
    #[inline(always)]
    pub(crate) fn strip(
        first: usize,
        [runs, len, bits]: [u32; 3],
        stride: usize,
        is_aligned: bool,
    ) -> Self {
        Self {
            first,
            len: runs << bits,
            lead: 0,
            is_aligned,
            form: Form::Strip { len, bits, stride },
        }
    }

    /// This thread's vectors of `N` items, and its single item from before or after the whole vectors.
    #[inline(always)]
    fn moves<const N: usize>(&self) -> (Moves, Option<(usize, u32)>) {
        let (thread, width) = (thread::thread_here(), N as u32);
        if let Form::Strip { len, bits, stride } = self.form {
            let (place, step) = (thread * width, (THREADS * N) as u32);
            let (run, column) = (place >> bits, place & ((1 << bits) - 1));
            let moves = Moves {
                index: self.first + run as usize * stride + column as usize,
                index_step: (step >> bits) as usize * stride,
                place,
                left: if column < len { self.len as i32 - place as i32 } else { 0 },
            };
            return (moves, None);
        }
        let start = (self.lead.wrapping_neg() % width).min(self.len);
        let (whole, own) = ((self.len - start) / width * width, thread * width);
        let moves = Moves {
            index: self.first + (start + own) as usize,
            index_step: THREADS * N,
            place: self.lead + start + own,
            left: whole as i32 - own as i32,
        };
        let single = if thread < start { thread } else { thread + whole };
        let has_single = N > 1 && matches!(self.form, Form::Run) && single < self.len;
        (moves, has_single.then_some((self.first + single as usize, self.lead + single)))
    }

    /// The address of a place in an array of `T` that was planned for vectors of `V`.
    #[inline(always)]
    fn address<T, const V: usize>(&self, at: u32, place: u32) -> u32 {
        let unused = match self.form {
            Form::Rows { padding } => arch::multiply_high(place, padding) * V as u32,
            _ => 0,
        };
        at + (place + unused) * size_of::<T>() as u32
    }

    #[inline(always)]
    unsafe fn fill_by<I: RawInput, const V: usize, const N: usize, const WIDE: bool>(
        &self,
        input: &I,
        at: u32,
    ) {
        let batch = (BATCH_BYTES / most(size_of::<[I::Fetched; N]>(), 1)).clamp(1, MOST_LOADS);
        let (mut moves, single) = self.moves::<N>();
        // SAFETY: `moves` gives only items that exist, and each has a place of its own.
        unsafe {
            let single = single.map(inlined!(|(index, place)| (input.fetch(index), place)));
            while moves.has(0, N) {
                arch::keep_rolled();
                let mut fetched = [MaybeUninit::<[I::Fetched; N]>::uninit(); MOST_LOADS];
                let mut index = moves.index;
                each!(MOST_LOADS, |k| {
                    if k < batch {
                        if moves.has(k, N) {
                            fetched[k].write(fetch::<I, N, WIDE>(input, index));
                        }
                        index = index.wrapping_add(moves.index_step);
                        if let Form::Strip { .. } = self.form {
                            // Each step is hidden, or LLVM would keep every multiple of the stride in registers.
                            index = arch::opaque(index);
                        }
                    }
                });
                // The last load is stored first, or ptxas would wait for the early loads before it starts the late ones.
                moves.left = arch::anew(moves.left as u32) as i32;
                each!(MOST_LOADS, |later| {
                    if later < batch && moves.has(batch - 1 - later, N) {
                        let place = moves.place + ((batch - 1 - later) * THREADS * N) as u32;
                        let address = self.address::<I::Fetched, V>(at, place);
                        shared::store(address, fetched[batch - 1 - later]);
                    }
                });
                moves.advance(batch, N);
            }
            if let Some((fetched, place)) = single {
                shared::store(self.address::<I::Fetched, V>(at, place), fetched);
            }
        }
    }

    /// Calls `body` with the index and the address of each of this thread's vectors of `N` items of type `T`.
    #[inline(always)]
    fn for_each<T, const V: usize, const N: usize>(
        &self,
        mut moves: Moves,
        at: u32,
        body: impl Fn(usize, u32),
    ) {
        let batch = if size_of::<T>() <= VECTOR { AT_ONCE } else { 1 };
        while moves.has(0, N) {
            arch::keep_rolled();
            each!(AT_ONCE, |k| {
                if k < batch && moves.has(k, N) {
                    let place = moves.place + (k * THREADS * N) as u32;
                    body(moves.index + k * moves.index_step, self.address::<T, V>(at, place))
                }
            });
            moves.advance(batch, N);
            // LLVM would unroll a loop whose steps it can count, and then most of the code would be for counting.
            moves.left = arch::opaque(moves.left);
        }
    }

    /// Fills the array with copies that bypass the registers, so that all of a thread's are in flight at once.
    #[inline(always)]
    unsafe fn copy<I: RawInput, const V: usize>(&self, input: &I, at: u32) {
        let (moves, single) = self.moves::<V>();
        // SAFETY: `moves` gives only items that exist, and the caller passes vectors of 16 aligned bytes.
        unsafe {
            let copy = inlined!(|index, to| arch::start_copy(input.array_at(index), to));
            self.for_each::<I::Fetched, V, V>(moves, at, copy);
            if let Some((index, place)) = single {
                shared::store(self.address::<I::Fetched, V>(at, place), input.fetch(index));
            }
        }
    }

    /// Has L2 fetch as many items as the region has from `ahead` items later, if its first item is below `limit`. Memory
    /// is then busy while blocks compute. The whole block calls this.
    #[inline(always)]
    pub(crate) fn prefetch(&self, input: &impl RawInput, [ahead, limit]: [usize; 2]) {
        if !matches!(self.form, Form::Strip { .. }) && self.first < limit {
            input.prefetch(self.first + ahead, self.len as usize);
        }
    }

    /// Fetches the region's items to the array at `at`. A barrier must follow.
    ///
    /// # Safety
    /// The whole block calls this. The region is inside the input and was made for vectors of `V` of its items, and the
    /// array is aligned to 16 bytes and has all of the places.
    #[inline(always)]
    pub(crate) unsafe fn fill<I: RawInput, const V: usize>(&self, input: &I, at: u32) {
        // SAFETY: the caller guarantees the items and the places.
        unsafe { self.start_fill::<I, V>(input, at) };
        arch::finish_copies();
    }

    /// As [`fill`](Self::fill), except that `finish_copies` must come before the barrier.
    #[inline(always)]
    pub(crate) unsafe fn start_fill<I: RawInput, const V: usize>(&self, input: &I, at: u32) {
        // SAFETY: the caller guarantees the items and the places, and vectors are used only if they are aligned.
        unsafe {
            if const { V > 1 && I::IS_ARRAY && I::FOOTPRINT.has_views }
                && !self.is_aligned
                && input.is_aligned(0, 1)
            {
                // A view that is dense need not be asked about that for each item.
                self.fill_by::<I, V, 1, true>(input, at)
            } else if V == 1 || !self.is_aligned {
                self.fill_by::<I, V, 1, false>(input, at)
            } else if const { I::IS_ARRAY && size_of::<[I::Fetched; V]>() == VECTOR }
                && input.is_array()
            {
                self.copy::<I, V>(input, at)
            } else {
                self.fill_by::<I, V, V, true>(input, at)
            }
        }
    }

    #[inline(always)]
    unsafe fn drain_by<O: RawOutput, const V: usize, const N: usize>(&self, output: &O, at: u32) {
        let (moves, single) = self.moves::<N>();
        // SAFETY: `moves` gives only slots that exist, and the caller passes vectors only if they are aligned.
        unsafe {
            let put = inlined!(|index, from| {
                let items = read::<O::Item, N>(from);
                if N == 1 { output.put(index, items[0]) } else { output.put_vector(index, items) }
            });
            self.for_each::<O::Item, V, N>(moves, at, put);
            if let Some((index, place)) = single {
                output.put(index, read::<O::Item, 1>(self.address::<O::Item, V>(at, place))[0]);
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
                self.drain_by::<O, V, V>(output, at)
            } else {
                self.drain_by::<O, V, 1>(output, at)
            }
        }
    }
}

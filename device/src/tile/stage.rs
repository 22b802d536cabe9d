//! Turns coalesced accesses to memory into a blocked arrangement in registers, and back.
//!
//! The vectors of each 128 bytes are stored in an order that depends on their place, so that neither a row of
//! vectors nor a column of threads' items meets a bank twice. One item for each thread needs no turning, and so
//! items can be of any size.

use super::{Tiling, fetch};
use crate::iter::{Footprint, RawInput, RawOutput};
use crate::memory::{VECTOR, word};
use crate::tuning::{LANES, Loads, Tuning};
use crate::unroll::{array, each, instance};
use crate::{arch, shared, warp};
use core::ops::Range;

/// The width of the vectors in which this many items per thread go to or from memory.
pub(crate) const fn width(footprint: Footprint, per_thread: usize) -> usize {
    let width = if footprint.has_arrays() { footprint.width() } else { 1 };
    if width < per_thread { width } else { 1 << per_thread.ilog2() }
}

/// The size of a stage for this many items of `T` per thread.
pub(crate) const fn stage_bytes<T>(per_thread: usize) -> usize {
    if per_thread == 1 { 0 } else { (LANES * per_thread * size_of::<T>()).next_multiple_of(128) }
}

/// From a place among a warp's items to the nearest index in a range, in 32 bits.
#[derive(Clone, Copy)]
pub(super) struct Clamp {
    start: usize,
    bounds: [u32; 2],
}

impl Clamp {
    /// The range is not empty, and starts before the warp's items end.
    #[inline(always)]
    pub(super) fn new(start: usize, within: Range<usize>) -> Self {
        let (last, most) = (within.end - 1, u32::MAX as usize);
        let start = start.min(last);
        Self {
            start,
            bounds: [within.start.saturating_sub(start) as u32, (last - start).min(most) as u32],
        }
    }

    #[inline(always)]
    pub(super) fn index(self, place: u32) -> usize {
        self.start + place.max(self.bounds[0]).min(self.bounds[1]) as usize
    }
}

/// One warp's shared memory. The whole warp calls each method that moves items. Unless `TURNED` the items are
/// in plain order, which suits an odd number of items per thread.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stage<const TURNED: bool = true>(pub(crate) u32);

impl<const TURNED: bool> Stage<TURNED> {
    /// Where this byte after the item at `position` is. If items are a power of two in size, the two
    /// have no bit in common, and so a constant `byte` costs at most one instruction.
    #[inline(always)]
    fn address<T>(self, position: u32, byte: u32) -> u32 {
        let (offset, turned) = (position * size_of::<T>() as u32, |at: u32| at ^ (at >> 3 & 0x70));
        if !TURNED {
            self.0 + offset + byte
        } else if size_of::<T>().is_power_of_two() {
            ((self.0 + turned(offset)) ^ (turned(byte) & 127)) + (byte & !127)
        } else {
            self.0 + turned(offset + byte)
        }
    }

    /// # Safety
    /// The `N` items from `position`, a multiple of `N`, are inside the stage and have been written.
    #[inline(always)]
    pub(crate) unsafe fn read<T, const N: usize>(self, position: u32) -> [T; N] {
        // SAFETY: the caller guarantees that these `N` items are inside the stage and have been written.
        unsafe {
            shared::load_words(
                const { word(N * size_of::<T>()) },
                #[inline(always)]
                |byte| self.address::<T>(position, byte),
            )
        }
    }

    /// # Safety
    /// The `N` items from `position`, a multiple of `N`, are inside the stage.
    #[inline(always)]
    pub(crate) unsafe fn write<T: Copy, const N: usize>(self, position: u32, items: [T; N]) {
        // SAFETY: the caller guarantees that these `N` items are inside the stage.
        unsafe {
            shared::store_to(
                #[inline(always)]
                |byte| self.address::<T>(position, byte),
                items,
            )
        }
    }

    /// Copies the warp's items here, `VECTORS` vectors of `N` to a thread at a time.
    #[inline(always)]
    unsafe fn fill_vectors<
        In: RawInput,
        const I: usize,
        const N: usize,
        const VECTORS: usize,
        const WIDE: bool,
    >(
        self,
        input: &In,
        start: usize,
        within: Range<usize>,
    ) {
        let (row, clamp) = ((LANES * N) as u32, Clamp::new(start, within));
        let mut first = warp::lane() * N as u32;
        let batches = (I / (N * VECTORS)) as u32;
        for _ in 0..if WIDE { batches } else { arch::opaque(batches) } {
            arch::keep_rolled();
            // SAFETY: the caller has checked every index against the input's length if `WIDE`, and otherwise
            // those in `within`.
            unsafe {
                let fetched: [_; VECTORS] = array!(|r| {
                    let index = if WIDE {
                        start + first as usize + r * LANES * N
                    } else {
                        clamp.index(first + r as u32 * row)
                    };
                    fetch::<In, N, WIDE>(input, index)
                });
                each!(VECTORS, |r| {
                    let offset = r as u32 * row * size_of::<In::Item>() as u32;
                    shared::store_to(
                        #[inline(always)]
                        |byte| self.address::<In::Item>(first, offset + byte),
                        input.finish_all(fetched[r]),
                    )
                });
            }
            first += VECTORS as u32 * row;
        }
    }

    /// Starts to copy the warp's items here with no use of registers, if it can. Then `finish_copies` and a sync must follow.
    ///
    /// # Safety
    /// The input has `len` items, and the stage holds a warp's items and is not in use.
    #[inline(always)]
    pub(crate) unsafe fn start_copy<In: RawInput, const I: usize>(
        self,
        input: &In,
        start: usize,
        len: usize,
    ) -> bool {
        let (size, width) = (size_of::<In::Item>(), const { width(In::FOOTPRINT, I) });
        let can_copy = In::IS_PLAIN
            && width * size == VECTOR
            && input.is_array()
            && start + LANES * I <= len
            && input.is_aligned(start, width);
        if can_copy {
            let first = warp::lane() * width as u32;
            let from = input.array_at(start + first as usize);
            for offset in (0..I * size / VECTOR).map(|row| row * LANES * VECTOR) {
                // SAFETY: the warp's items have been checked against the length, and their vectors are aligned.
                unsafe {
                    arch::start_copy(
                        from.add(offset),
                        self.address::<In::Item>(first, offset as u32),
                    )
                }
            }
        }
        can_copy
    }

    /// Whether an input's items come through the stage.
    const fn turns<In: RawInput>(per_thread: usize) -> bool {
        per_thread > 1 && In::FOOTPRINT.bytes > 0
    }

    /// The first half of [`load`](Self::load), which waits for memory.
    ///
    /// # Safety
    /// As for `load`.
    #[inline(always)]
    pub(crate) unsafe fn fill<In: RawInput, const I: usize>(
        self,
        input: &In,
        start: usize,
        within: Range<usize>,
    ) {
        if const { Self::turns::<In>(I) } {
            // SAFETY: the caller's guarantees are the same.
            unsafe { self.fill_any::<In, I>(input, start, within) }
        }
    }

    /// Puts the warp's items here, even if they take no memory to compute.
    ///
    /// # Safety
    /// As for [`load`](Self::load).
    #[inline(always)]
    pub(crate) unsafe fn fill_any<In: RawInput, const I: usize>(
        self,
        input: &In,
        start: usize,
        within: Range<usize>,
    ) {
        warp::sync();
        let is_whole = within.start <= start && start + LANES * I <= within.end;
        // SAFETY: only indices in `within` are used, and vectors only where they are aligned.
        unsafe {
            if const { In::FOOTPRINT.has_arrays() }
                && is_whole
                && input.is_aligned(start, width(In::FOOTPRINT, I))
            {
                let fill = instance! {
                    Self::fill_vectors::<In, I, N, VECTORS, true>;
                    N = width(In::FOOTPRINT, I), in [1, 2, 4, 8, 16];
                    VECTORS = Tiling::new(width(In::FOOTPRINT, I), In::FOOTPRINT, Loads { bytes: Tuning::COMPILED.scan_bytes, most_items: I }).vectors, in [1, 2, 4, 8];
                };
                fill(self, input, start, within);
            } else {
                let fill = instance! {
                    Self::fill_vectors::<In, I, 1, VECTORS, false>;
                    VECTORS = Tiling::new(1, In::FOOTPRINT, Loads { bytes: Tuning::COMPILED.scan_bytes, most_items: I }).vectors, in [1, 2, 4, 8];
                };
                fill(self, input, start, within);
            }
        }
        warp::sync();
    }

    /// The second half.
    ///
    /// # Safety
    /// The stage was last filled with the same arguments.
    #[inline(always)]
    pub(crate) unsafe fn blocked<In: RawInput, const I: usize>(
        self,
        input: &In,
        start: usize,
        within: Range<usize>,
    ) -> [In::Item; I] {
        let (own, clamp) = (warp::lane() * I as u32, Clamp::new(start, within));
        // SAFETY: the caller has filled the stage with these same arguments, and the input has the items in
        // `within`.
        unsafe {
            if const { Self::turns::<In>(I) } {
                self.read(own)
            } else {
                array!(|k| input.get(clamp.index(own + k as u32)))
            }
        }
    }

    /// Loads this lane's items from `start` on, in a blocked arrangement. The nearest stands in for any outside
    /// `within`.
    ///
    /// # Safety
    /// The input has the items in `within`, which is not empty. The stage holds a warp's items.
    #[inline(always)]
    pub(crate) unsafe fn load<In: RawInput, const I: usize>(
        self,
        input: &In,
        start: usize,
        within: Range<usize>,
    ) -> [In::Item; I] {
        // SAFETY: the caller guarantees that the input has the items in `within` and that the stage holds a
        // warp's items.
        unsafe {
            self.fill::<In, I>(input, start, within.clone());
            self.blocked(input, start, within)
        }
    }

    #[inline(always)]
    unsafe fn flush_vectors<O: RawOutput, const I: usize, const N: usize>(
        self,
        output: &O,
        start: usize,
        count: u32,
    ) {
        let (first, row) = (warp::lane() * N as u32, (LANES * N) as u32);
        // SAFETY: the caller keeps the slots below the output's length, and vectors are used only where they
        // are aligned.
        unsafe {
            if count == (LANES * I) as u32 && output.is_aligned(start, N) {
                for r in 0..I.div_ceil(N) {
                    if (r + 1) * N <= I || first + r as u32 * row < count {
                        let offset = r as u32 * row * size_of::<O::Item>() as u32;
                        let vector = shared::load_words(
                            const { word(N * size_of::<O::Item>()) },
                            #[inline(always)]
                            |byte| self.address::<O::Item>(first, offset + byte),
                        );
                        output.put_vector::<N>(start + first as usize + r * LANES * N, vector);
                    }
                }
                return;
            }
            let mut at = arch::opaque(warp::lane());
            while at < count {
                arch::keep_rolled();
                output.put(start + at as usize, self.read::<_, 1>(at)[0]);
                at += LANES as u32;
            }
        }
    }

    /// Writes the warp's `32 * I` items from here to the slots from `start`, as far as `len`.
    ///
    /// # Safety
    /// The output has `len` slots, and their items are here.
    #[inline(always)]
    pub(crate) unsafe fn flush<O: RawOutput, const I: usize>(
        self,
        output: &O,
        start: usize,
        len: usize,
    ) {
        let flush = instance!(Self::flush_vectors::<O, I, N>; N = width(O::FOOTPRINT, I), in [1, 2, 4, 8, 16];);
        warp::sync();
        // SAFETY: the count is clamped to the output's `len` slots, and the stage has those items.
        unsafe { flush(self, output, start, len.saturating_sub(start).min(LANES * I) as u32) }
    }

    /// Puts each lane's items here, for any lane to [`read`](Self::read) after a sync.
    ///
    /// # Safety
    /// The stage holds `I` items for each lane.
    #[inline(always)]
    pub(crate) unsafe fn hold<T: Copy, const I: usize>(self, items: [T; I]) {
        warp::sync();
        // SAFETY: the stage holds `I` items for each lane, and each lane writes its own.
        unsafe { self.write(warp::lane() * I as u32, items) }
    }

    /// Writes the lanes' items to the slots from `start`, a multiple of `I`, as far as `len`.
    ///
    /// # Safety
    /// The output has `len` slots, and the stage holds `I` items for each lane.
    #[inline(always)]
    pub(crate) unsafe fn store<O: RawOutput, const I: usize>(
        self,
        items: [O::Item; I],
        output: &O,
        start: usize,
        len: usize,
    ) {
        // SAFETY: the caller guarantees that the output has `len` slots and that the stage holds a warp's
        // items.
        unsafe {
            if I > 1 {
                self.hold(items);
                self.flush::<O, I>(output, start, len);
            } else if start + warp::lane_id() < len {
                output.put(start + warp::lane_id(), items[0]);
            }
        }
    }
}

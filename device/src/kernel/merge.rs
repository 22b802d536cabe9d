//! Merges two sorted inputs, by merge paths.
//!
//! A block takes a few neighbouring tiles of the output, and first finds where each starts in the two inputs.
//! For each tile it loads those items to shared memory, where each thread finds its own start and merges a few
//! items, to another part of that memory. Every index is kept in range whatever the comparison answers.
//!
//! The search for a start is that of Green, McColl and Bader, "GPU Merge Path: A GPU Merging Algorithm" (ICS
//! 2012).

use crate::iter::OutputOf;
use crate::iter::RawInput;
use crate::memory::VECTOR;
use crate::op::CompareOp;
use crate::tile::{self, Grid, Kernel, Stage, fetch};
use crate::tuning::{LANES, THREADS, Tuning};
use crate::unroll::{array, each, inlined, instance};
use crate::{arch, shared, thread, warp};
use core::hint::select_unpredictable as select;
use core::mem::MaybeUninit;
use core::ops::Range;

/// The most items in one.
const MOST_PER_THREAD: usize = 63;
/// Each end of each input's items in shared memory can have up to a vector of others beside it.
const MOST_RUN: u32 = 16;
/// The most tiles that a block takes.
const MOST_TILES: usize = 31;
/// The lanes that search for each tile's start, if there are too many tiles for a warp each.
const FEW_LANES: usize = 4;
/// The size of the tiles' starts, which are in shared memory before the items.
const STARTS_BYTES: usize = 8 * (MOST_TILES + 1);

/// The merge kernel. Of equal items, the first input's come first.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Merge<A, B, O, F> {
    /// The most items that each input can have.
    pub lens: [usize; 2],
    /// The tiles that each block takes.
    pub tiles: usize,
    /// The first input.
    pub a: A,
    /// The second.
    pub b: B,
    /// The output, which has a slot for each item of both inputs.
    pub output: O,
    /// The order.
    pub less: F,
}
describe!(kernel::Merge<A, B, O, F> as "<$0, $1, $2, $3>");

impl<T: Copy, A: RawInput<Item = T>, B: RawInput<Item = T>, O: OutputOf<T>, F: CompareOp<T>>
    Merge<A, B, O, F>
{
    /// The number is odd, so that neighbouring threads' items start in different banks.
    const ITEMS_PER_THREAD: usize =
        match Tuning::COMPILED.merge_bytes / tile::most(size_of::<T>(), 1) {
            0 => 1,
            MOST_PER_THREAD.. => MOST_PER_THREAD,
            items => (items - 1) | 1,
        };
    /// The shared memory of a tile's output. Its inputs come next.
    const MERGED_BYTES: usize = THREADS * Self::ITEMS_PER_THREAD * size_of::<T>();

    /// The inputs' lengths.
    ///
    /// # Safety
    /// The memory behind the iterators and the op is alive.
    #[inline(always)]
    pub unsafe fn items(&self) -> [usize; 2] {
        // SAFETY: `len_within` reads only a count on the device, which the job keeps alive.
        unsafe { [self.a.len_within(self.lens[0]), self.b.len_within(self.lens[1])] }
    }

    /// Whether the first `count` items of the output have item `index` of the first input.
    ///
    /// # Safety
    /// As for [`items`](Self::items). The index is one of the [`candidates`].
    #[inline(always)]
    pub unsafe fn is_among(&self, index: usize, count: usize) -> bool {
        // SAFETY: the caller gives one of the `candidates`, for which both indices are inside their inputs.
        unsafe { !self.less.apply((self.b.get(count - 1 - index), self.a.get(index))) }
    }

    /// Gives `put` each item of this thread's share of the merge of two ranges of places, in which items are
    /// `step` apart. `item` can be given the end of either. The warp calls this together.
    #[inline(always)]
    unsafe fn serial_merge<const I: usize>(
        &self,
        [a, b]: [Part; 2],
        step: u32,
        item: impl Fn(u32) -> MaybeUninit<T>,
        mut put: impl FnMut(u32, MaybeUninit<T>),
    ) {
        // SAFETY: the job keeps the buffers that the op has captured alive and unwritten.
        let less = inlined!(|p: MaybeUninit<T>, q: MaybeUninit<T>| unsafe {
            self.less.apply((p.assume_init(), q.assume_init()))
        });
        let count = (thread::thread_idx_x() as u32 * I as u32).min(a.len + b.len);
        let (mut low, mut high) = (count.saturating_sub(b.len), count.min(a.len));
        while low < high {
            let probe = (low + high) / 2;
            if less(item(b.at + (count - 1 - probe) * step), item(a.at + probe * step)) {
                high = probe
            } else {
                low = probe + 1
            }
        }
        let (mut i, mut j) = (a.at + low * step, b.at + (count - low) * step);
        let (mut p, mut q, a_end, b_end) =
            (item(i), item(j), a.at + a.len * step, b.at + b.len * step);
        let is_near_end = a_end - i < I as u32 * step || b_end - j < I as u32 * step;
        let mut take = inlined!(|k: u32, is_near_end: bool| {
            let (has_a, has_b) = (!is_near_end || i < a_end, !is_near_end || j < b_end);
            let takes_b = ((has_a & has_b) && less(q, p)) | (!has_a & has_b);
            put(k, select(takes_b, q, p));
            let next = select(takes_b, j + step, i + select(has_a, step, 0));
            let following = item(next);
            (i, j) = (select(takes_b, i, next), select(takes_b, next, j));
            (p, q) = (select(takes_b, p, following), select(takes_b, following, q));
        });
        if warp::ballot(is_near_end) == 0 {
            for k in 0..I as u32 {
                take(k, false);
            }
        } else {
            for k in 0..I as u32 {
                take(k, true);
            }
        }
    }

    /// Writes the tile from slot `start`, which has these ranges of the inputs, with no use of shared memory.
    #[inline(always)]
    unsafe fn merge_directly<const I: usize>(
        &self,
        start: usize,
        [a, b]: [Range<usize>; 2],
        total: usize,
    ) {
        const SECOND: usize = 1 << 16;
        let parts =
            [Part { at: 0, len: a.len() as u32 }, Part { at: SECOND as u32, len: b.len() as u32 }];
        // SAFETY: the ranges are inside the inputs, and the output has `total` slots.
        unsafe {
            let item = inlined!(|place: u32| match place as usize {
                k if k < a.len() => MaybeUninit::new(self.a.get(a.start + k)),
                k if k.wrapping_sub(SECOND) < b.len() => {
                    MaybeUninit::new(self.b.get(b.start + k - SECOND))
                }
                _ => MaybeUninit::uninit(),
            });
            let put = inlined!(|k: u32, item: MaybeUninit<T>| {
                let slot = start + thread::thread_idx_x() * I + k as usize;
                if slot < total {
                    self.output.put(slot, item.assume_init());
                }
            });
            self.serial_merge::<I>(parts, 1, item, put)
        }
    }

    /// Starts to load a tile's ranges of the inputs, which have these lengths.
    #[inline(always)]
    unsafe fn load(&self, [a, b]: [Range<usize>; 2], lens: [usize; 2]) -> [Part; 2] {
        let memory = shared::address((STARTS_BYTES + Self::MERGED_BYTES) as u32);
        // SAFETY: the ranges are inside the inputs, and their items fit in shared memory.
        unsafe {
            let first = Part::load(&self.a, a, lens[0], memory);
            let end = first.at + (first.len + MOST_RUN) * size_of::<T>() as u32;
            [first, Part::load(&self.b, b, lens[1], end.next_multiple_of(16))]
        }
    }

    /// Writes the block's tiles through shared memory. Each one's loads start before the tile before it is written.
    #[inline(always)]
    unsafe fn merge_staged<const I: usize>(
        &self,
        start_of: impl Fn(usize) -> usize,
        ranges: impl Fn(usize) -> [Range<usize>; 2],
        lens: [usize; 2],
    ) {
        let (before, size) = (thread::thread_idx_x() / LANES * LANES * I, size_of::<T>() as u32);
        let stage = Stage::<false>(shared::address(STARTS_BYTES as u32 + before as u32 * size));
        let own = Stage::<false>(stage.0 + warp::lane() * I as u32 * size);
        for tile in 0.. {
            arch::keep_rolled();
            // SAFETY: the ranges are inside the inputs, and barriers part each use of their items from the next load.
            unsafe {
                let parts = (tile < self.tiles).then(inlined!(|| self.load(ranges(tile), lens)));
                if tile > 0 {
                    stage.flush::<O, I>(
                        &self.output,
                        start_of(tile - 1) + before,
                        lens[0] + lens[1],
                    );
                }
                let Some(parts) = parts else { return };
                arch::finish_copies();
                thread::sync_threads();
                // On Hopper this gains a little here, and loses a fifth before the loads above.
                if tile + 1 < self.tiles {
                    let [a, b] = ranges(tile + 1);
                    self.a.prefetch(a.start, a.len());
                    self.b.prefetch(b.start, b.len());
                }
                let item = inlined!(|at| Stage::<false>(at).read::<_, 1>(0)[0]);
                self.serial_merge::<I>(parts, size, item, inlined!(|k, item| own.write(k, [item])));
                thread::sync_threads();
            }
        }
    }

    #[inline(always)]
    unsafe fn run_tiles<const I: usize>(&self) {
        let (thread, first_tile) = (thread::thread_idx_x(), thread::block_idx_x() * self.tiles);
        // SAFETY: each tile's counts are clamped to what is left of each input.
        unsafe {
            let lens = self.items();
            let lanes = if self.tiles < THREADS / LANES { LANES } else { FEW_LANES };
            let start_of = |tile: usize| ((first_tile + tile) * THREADS * I).min(lens[0] + lens[1]);
            let tile = thread >> lanes.trailing_zeros();
            let count = if tile <= self.tiles { start_of(tile) } else { 0 };
            let from_a = split(
                lens,
                count,
                THREADS * I,
                lanes,
                #[inline(always)]
                |index| self.is_among(index, count),
            );
            if tile <= self.tiles && thread & (lanes - 1) == 0 {
                shared::store(shared::address(8 * tile as u32), from_a);
            }
            let ranges = inlined!(|tile: usize| {
                let [a_start, a_end]: [usize; 2] = shared::load(shared::address(8 * tile as u32));
                let (b_start, len) =
                    (start_of(tile) - a_start, start_of(tile + 1) - start_of(tile));
                let allowed = candidates([lens[0] - a_start, lens[1] - b_start], len);
                let from_a = a_end.saturating_sub(a_start).max(allowed.start).min(allowed.end);
                [a_start..a_start + from_a, b_start..b_start + len - from_a]
            });
            thread::sync_threads();
            if I > 1 && size_of::<T>() > 0 {
                return self.merge_staged::<I>(start_of, ranges, lens);
            }
            for tile in 0..self.tiles {
                arch::keep_rolled();
                self.merge_directly::<I>(start_of(tile), ranges(tile), lens[0] + lens[1]);
            }
        }
    }
}

/// A tile's items from one input: the place of the first, and how many there are.
#[derive(Clone, Copy)]
struct Part {
    at: u32,
    len: u32,
}

impl Part {
    #[inline(always)]
    unsafe fn load_vectors<In: RawInput, const N: usize, const WIDE: bool>(
        input: &In,
        range: Range<usize>,
        memory: u32,
    ) -> Self {
        const AT_ONCE: usize = Tuning::COMPILED.merge_bytes.div_ceil(2 * VECTOR);
        let (head, len) = ((range.start % N) as u32, range.len() as u32);
        let (origin, end) = (range.start - head as usize, if len > 0 { head + len } else { 0 });
        let (mut first, row) = (thread::thread_idx_x() as u32 * N as u32, (THREADS * N) as u32);
        while first < end {
            arch::keep_rolled();
            // SAFETY: the caller has checked that the whole vectors around the range are inside the input, and
            // that the tile holds them.
            unsafe {
                if const { WIDE && In::IS_ARRAY && In::IS_PLAIN && size_of::<[In::Item; N]>() == VECTOR }
                    && input.is_array()
                {
                    let to = memory + first * size_of::<In::Item>() as u32;
                    arch::start_copy(input.array_at(origin + first as usize), to);
                    first += row;
                    continue;
                }
                // The last vector is loaded again in place of any after it: ptxas would keep the registers
                // of a conditional load for the whole kernel.
                let place =
                    |r: usize| (first + r as u32 * row).min((end - 1) / N as u32 * N as u32);
                let fetched: [_; AT_ONCE] =
                    array!(|r| fetch::<In, N, WIDE>(input, origin + place(r) as usize));
                each!(AT_ONCE, |r| {
                    if first + (r as u32 * row) < end {
                        Stage::<false>(memory).write(place(r), input.finish_all(fetched[r]));
                    }
                });
            }
            first += AT_ONCE as u32 * row;
        }
        Self { at: memory + head * size_of::<In::Item>() as u32, len }
    }

    /// Has the block start to copy a range of an input of `len` items to shared memory, by whole vectors if it can.
    #[inline(always)]
    unsafe fn load<In: RawInput>(input: &In, range: Range<usize>, len: usize, memory: u32) -> Self {
        let width =
            const { tile::width(In::FOOTPRINT, tile::items_per_thread(size_of::<In::Item>())) };
        // SAFETY: `range` is inside the input, and the condition below keeps vectors aligned and whole.
        unsafe {
            if width > 1 && input.is_aligned(0, width) && range.end.next_multiple_of(width) <= len {
                let load = instance! {
                    Self::load_vectors::<In, N, true>;
                    N = tile::width(In::FOOTPRINT, tile::items_per_thread(size_of::<In::Item>())), in [1, 2, 4, 8, 16];
                };
                load(input, range, memory)
            } else {
                Self::load_vectors::<In, 1, false>(input, range, memory)
            }
        }
    }
}

/// How many of the first `count` items of a merge, where a tile starts, are from the first input. Each group
/// of `lanes` has a count of its own. `is_among` is as [`Merge::is_among`].
///
/// The search first probes only multiples of a tile. In both inputs those are the same items for every tile,
/// and so stay in L2. Plain searches add 15% to the traffic to memory.
#[inline(always)]
pub(super) fn split(
    lens: [usize; 2],
    count: usize,
    tile: usize,
    lanes: usize,
    is_among: impl Fn(usize) -> bool,
) -> usize {
    let Range { start, end } = candidates(lens, count);
    let steps = start.div_ceil(tile)..end.div_ceil(tile);
    let above = tile
        * warp::partition_point(
            steps,
            lanes,
            #[inline(always)]
            |step| is_among(step * tile),
        );
    warp::partition_point(
        start.max((above + 1).saturating_sub(tile))..end.min(above),
        lanes / 2,
        &is_among,
    )
}

/// How many of the first `count` items of a merge of inputs of these lengths can be from the first.
/// The range's end is one of the answers.
#[inline(always)]
pub fn candidates([a, b]: [usize; 2], count: usize) -> Range<usize> {
    count.saturating_sub(b)..count.min(a)
}

impl<T: Copy, A: RawInput<Item = T>, B: RawInput<Item = T>, O: OutputOf<T>, F: CompareOp<T>> Kernel
    for Merge<A, B, O, F>
{
    crate::tile::uses_table!(A, B, O);
    const SHARED_BYTES: usize = match Self::ITEMS_PER_THREAD {
        1 => STARTS_BYTES,
        _ => STARTS_BYTES + 2 * Self::MERGED_BYTES + 32 + 4 * MOST_RUN as usize * size_of::<T>(),
    };

    fn plan(&mut self, grid: &mut Grid<'_>) -> usize {
        let resident = grid.occupancy.resident;
        let tiles = (self.lens[0] + self.lens[1]).div_ceil(THREADS * Self::ITEMS_PER_THREAD).max(1);
        let waves = tiles.div_ceil(resident * MOST_TILES);
        self.tiles = tiles.div_ceil(resident * waves);
        tiles.div_ceil(self.tiles)
    }

    #[inline(always)]
    unsafe fn run(&self) {
        // SAFETY: the launch follows the plan, and the host has checked the iterators for the planned length.
        unsafe {
            instance!(Self::run_tiles::<I>; I = Self::ITEMS_PER_THREAD, in [1, 3, 5, 7, 9, 11, 13, 17, 21, 29, 43, 63];)(
                self,
            )
        }
    }
}

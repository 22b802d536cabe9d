//! Folds an input to one value in one launch.
//!
//! Each block folds its share, stores the partial result and takes a ticket. The block with the
//! last ticket folds the partials in block order, so the result does not depend on timing. An
//! empty share is `None`, so the op needs no identity and sees only values from the input.

use crate::failure::Fault;
use crate::iter::OutputOf;
use crate::iter::{Contiguous, Footprint, RawInput};
use crate::memory::store;
use crate::op::FoldOp;
use crate::tile::{Grid, Kernel, Scratch, Tickets, Tiling, fetch, first_aligned};
use crate::tuning::{LANES, THREADS, Tuning, WARPS};
use crate::unroll::{array, each, instance};
use crate::{arch, block, cache, shared, thread, warp};

/// The reduction kernel. The `WIDE` variant reads aligned vectors; the other takes any addresses.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Reduce<I: RawInput, O, F, const WIDE: bool> {
    len: usize,
    head: usize,
    /// In an ordered fold each warp takes `share` groups of vectors, and the first `extra` one more.
    share: usize,
    extra: usize,
    scratch: Scratch,
    init: Option<I::Item>,
    input: I,
    output: O,
    op: F,
}
describe!(kernel::Reduce<I: RawInput, O, F; const WIDE: bool> as "<$0, $1, $2, { $3 != 0 }>");

impl<T: Copy, I: RawInput<Item = T>, O: OutputOf<T>, F: FoldOp<T>, const WIDE: bool>
    Reduce<I, O, F, WIDE>
{
    const TILING: Tiling = Self::tiling(I::FOOTPRINT);
    /// The items that a warp folds in one step of its main loop.
    const GROUP: usize = LANES * Self::TILING.items();

    const fn tiling(input: Footprint) -> Tiling {
        let loads =
            if F::COMMUTES { Tuning::COMPILED.reduce } else { Tuning::COMPILED.ordered_reduce };
        Tiling::new(if WIDE { input.width() } else { input.unaligned_width() }, input, loads)
    }

    /// The fold of `init` and `len` items into `output[0]`. `None` if `WIDE` and the arrays' alignments disagree.
    pub fn new(input: I, len: usize, output: O, op: F, init: Option<T>) -> Option<Self> {
        let width = Self::TILING.width;
        let head = if WIDE {
            first_aligned(width, |index| input.is_aligned(index, width))?.min(len)
        } else {
            0
        };
        Some(Self {
            len,
            head,
            share: 0,
            extra: 0,
            scratch: Scratch::NONE,
            init,
            input,
            output,
            op,
        })
    }

    /// The plan for this grid, now that the input's length is known.
    #[inline(always)]
    unsafe fn bounded(&self) -> Self {
        // SAFETY: `len_within` reads only a count on the device, which the job keeps alive.
        let len = unsafe { self.input.len_within(self.len) };
        let (head, warps) = (self.head.min(len), (thread::grid_dim_x() * WARPS).max(1));
        let groups = (len - head) / Self::GROUP;
        Self { len, head, share: groups / warps, extra: groups % warps, ..*self }
    }

    #[inline(always)]
    fn apply(&self, a: T, b: T) -> T {
        // SAFETY: only `run` leads here, and its caller keeps the op's buffers alive.
        unsafe { self.op.apply((a, b)) }
    }

    #[inline(always)]
    fn push(&self, total: Option<T>, item: T) -> Option<T> {
        Some(match total {
            Some(total) => self.apply(total, item),
            None => item,
        })
    }

    #[inline(always)]
    fn merge(&self, a: Option<T>, b: Option<T>) -> Option<T> {
        match b {
            Some(b) => self.push(a, b),
            None => a,
        }
    }

    /// Folds `N` values, in order.
    #[inline(always)]
    fn fold<const N: usize>(&self, value: impl Fn(usize) -> T) -> T {
        let mut total = value(0);
        each!(N, |k| {
            if k > 0 {
                total = self.apply(total, value(k));
            }
        });
        total
    }

    /// Fetches `VECTORS` vectors that start `stride` items apart.
    #[inline(always)]
    unsafe fn fetch_vectors<const N: usize, const VECTORS: usize>(
        &self,
        first: usize,
        stride: usize,
    ) -> [[I::Fetched; N]; VECTORS] {
        // SAFETY: the caller has checked that the vectors are inside the input and start where `is_aligned`
        // holds.
        array!(|r| unsafe { fetch::<I, N, WIDE>(&self.input, first + r * stride) })
    }

    /// The fold of each vector.
    #[inline(always)]
    fn fold_fetched<const N: usize, const VECTORS: usize>(
        &self,
        vectors: [[I::Fetched; N]; VECTORS],
    ) -> [T; VECTORS] {
        array!(|r| {
            self.fold::<N>(
                #[inline(always)]
                // SAFETY: the vectors came from this input's fetch, and the job keeps its memory alive.
                |k| unsafe { self.input.finish(vectors[r][k]) },
            )
        })
    }

    #[inline(always)]
    unsafe fn fold_vectors<const N: usize, const VECTORS: usize>(
        &self,
        first: usize,
        stride: usize,
    ) -> [T; VECTORS] {
        // SAFETY: the caller keeps `first` and each stride after it inside the input's aligned vectors.
        self.fold_fetched(unsafe { self.fetch_vectors::<N, VECTORS>(first, stride) })
    }

    #[inline(always)]
    fn fold_rows<const VECTORS: usize>(&self, rows: [T; VECTORS]) -> T {
        warp::reduce_rows(rows, &|a, b| self.apply(a, b))
    }

    /// This warp's part of the input for a commutative op. The grid sweeps it a tile to a block.
    #[inline(always)]
    unsafe fn fold_any_order<const N: usize, const VECTORS: usize>(&self) -> Option<T> {
        let (block, thread) = (thread::block_idx_x(), thread::thread_idx_x());
        let (blocks, tile) = (thread::grid_dim_x(), THREADS * N * VECTORS);
        let tiles_end = self.len - (self.len - self.head) % tile;
        let vectors_end = self.len - (self.len - self.head) % N;
        let mut total = None;
        // SAFETY: each loop stays below its end, which is at most `len`, and vectors start a multiple
        // of `N` after `head`.
        unsafe {
            let mut index = self.head + block * tile + thread * N;
            while index < tiles_end {
                let vectors = self.fold_vectors::<N, VECTORS>(index, THREADS * N);
                total = self.push(
                    total,
                    self.fold::<VECTORS>(
                        #[inline(always)]
                        |r| vectors[r],
                    ),
                );
                index += blocks * tile;
            }
            // The last block has no more tiles than any other, so the leftovers start there.
            let rank = (blocks - 1 - block) * THREADS + thread;
            let mut index = tiles_end + rank * N;
            while index < vectors_end {
                total = self.push(total, self.fold_vectors::<N, 1>(index, 0)[0]);
                index += blocks * THREADS * N;
            }
            let index = if rank < self.head { rank } else { vectors_end + (rank - self.head) };
            if N > 1 && index < self.len {
                total = self.push(total, self.input.get(index));
            }
        }
        warp::reduce::<_, false>(total, warp::rolled(LANES), &|a, b| self.merge(a, b))
    }

    /// Folds `value(0..count)` in order across `threads` threads, of which this is number `rank`.
    /// Each takes a few neighbours. The result covers this warp's threads.
    #[inline(always)]
    fn fold_span(
        &self,
        count: usize,
        rank: usize,
        threads: usize,
        value: impl Fn(usize) -> Option<T>,
    ) -> Option<T> {
        let each = count.div_ceil(threads);
        let mut total = None;
        for index in rank * each..count.min((rank + 1) * each) {
            total = self.merge(total, value(index));
        }
        warp::reduce::<_, true>(total, warp::rolled(LANES), &|a, b| self.merge(a, b))
    }

    /// Folds `count` items from `start` in order, across the warp.
    #[inline(always)]
    unsafe fn fold_items(&self, start: usize, count: usize) -> Option<T> {
        // SAFETY: the caller keeps the items below the input's length.
        self.fold_span(
            count,
            warp::lane_id(),
            LANES,
            #[inline(always)]
            |k| Some(unsafe { self.input.get(start + k) }),
        )
    }

    /// This warp's part of the input, in order. Each warp has one contiguous range; the first also
    /// has the items before the aligned vectors, and the last those after the whole groups.
    #[inline(always)]
    unsafe fn fold_in_order<const N: usize, const VECTORS: usize>(&self) -> Option<T> {
        let lane = warp::lane_id();
        let rank = thread::block_idx_x() * WARPS + thread::thread_idx_x() / LANES;
        let start_of =
            |rank: usize| self.head + (rank * self.share + rank.min(self.extra)) * Self::GROUP;
        let (mut start, end) = (start_of(rank), start_of(rank + 1));
        let mut total = None;
        // SAFETY: the plan shares out only whole groups between `head` and `len`.
        unsafe {
            if N > 1 && rank == 0 && self.head > 0 {
                total = self.fold_items(0, self.head);
            }
            if const { N * VECTORS > Tuning::COMPILED.pipelined_items } {
                while start < end {
                    total = self.push(
                        total,
                        self.fold_rows(
                            self.fold_vectors::<N, VECTORS>(start + lane * N, LANES * N),
                        ),
                    );
                    start += Self::GROUP;
                }
            } else if start < end {
                let mut rows = self.fold_vectors::<N, VECTORS>(start + lane * N, LANES * N);
                while start < end {
                    // The next group is on its way during the shuffles. The last is loaded twice.
                    start += Self::GROUP;
                    let next = self.fetch_vectors::<N, VECTORS>(
                        start.min(end - Self::GROUP) + lane * N,
                        LANES * N,
                    );
                    total = self.push(total, self.fold_rows(rows));
                    rows = self.fold_fetched(next);
                }
            }
            if rank + 1 == thread::grid_dim_x() * WARPS && end < self.len {
                // A lane waits for each of these loads, so it takes whole vectors as far as it can.
                let vectors = (self.len - end) / N;
                let of_vectors = self.fold_span(
                    vectors,
                    lane,
                    LANES,
                    #[inline(always)]
                    |k| Some(self.fold_vectors::<N, 1>(end + k * N, 0)[0]),
                );
                total = self.merge(total, of_vectors);
                if N > 1 {
                    let rest = end + vectors * N;
                    total = self.merge(total, self.fold_items(rest, self.len - rest));
                }
            }
        }
        total
    }

    /// Stores the block's total, which thread 0 has. Returns whether all other blocks have too.
    #[inline(always)]
    unsafe fn hand_in(&self, total: Option<T>) -> bool {
        let last = thread::grid_dim_x() as u32 - 1;
        // SAFETY: the plan leaves room for one partial a block, and `SHARED_BYTES` for the flag.
        unsafe {
            let is_last = shared::dynamic::<bool>().add(block::reduce_bytes::<Option<T>>());
            if thread::thread_idx_x() == 0 {
                let partials = self.scratch.partials.cast::<Option<T>>();
                store::<_, true>(partials.add(thread::block_idx_x()), total);
                is_last.write(arch::take_ticket(self.scratch.ticket, last) == last);
            }
            thread::sync_threads();
            is_last.read()
        }
    }
}

impl<T: Copy, I: RawInput<Item = T>, O: OutputOf<T>, F: FoldOp<T>, const WIDE: bool> Kernel
    for Reduce<I, O, F, WIDE>
{
    crate::tile::uses_table!(I, O);
    crate::tile::has_init!(T);
    const SHARED_BYTES: usize = block::reduce_bytes::<Option<T>>() + 1;

    fn plan(&mut self, grid: &mut Grid<'_>) -> usize {
        let (resident, partial_bytes) = (grid.occupancy.resident, size_of::<Option<T>>());
        self.scratch = (grid.scratch)(Tickets::One, resident * partial_bytes);
        let groups = (self.len - self.head) / Self::GROUP;
        let blocks =
            groups.div_ceil(WARPS).min(resident).min(self.scratch.bytes / partial_bytes).max(1);
        (self.share, self.extra) = (groups / (blocks * WARPS), groups % (blocks * WARPS));
        blocks
    }

    #[inline(always)]
    unsafe fn run(&self) {
        let (thread, blocks) = (thread::thread_idx_x(), thread::grid_dim_x());
        let merge = |a, b| self.merge(a, b);
        if const { !WIDE && Self::TILING.width > 1 } {
            // Otherwise `ptxas` saves registers by waiting for some of the words before it loads the others.
            arch::expect_blocks::<4>();
        }
        // SAFETY: the launch follows the plan, and all threads of a block take the same branches.
        unsafe {
            if thread == 0 && thread::block_idx_x() == 0 {
                store::<u32, false>(self.scratch.next_ticket, 0);
            }
            let fold_share = instance! {
                if F::COMMUTES { Self::fold_any_order::<N, VECTORS> } else { Self::fold_in_order::<N, VECTORS> };
                N = Self::TILING.width, in [1, 2, 4, 8, 16];
                VECTORS = Self::TILING.vectors, in [1, 2, 4, 8];
            };
            let of_warp = if const { I::FOOTPRINT.is_bounded } {
                fold_share(&self.bounded())
            } else {
                fold_share(self)
            };
            let mut total = block::reduce_warps(of_warp, &merge);
            if blocks > 1 {
                if !self.hand_in(total) {
                    return;
                }
                let partials =
                    Contiguous::<Option<T>, cache::Global>::new(self.scratch.partials.cast());
                let of_warp =
                    self.fold_span(blocks, thread, THREADS, |k| partials.fetch_vector::<1>(k)[0]);
                total = block::reduce_warps(of_warp, &merge);
            }
            if thread == 0 {
                match self.merge(self.init, total) {
                    Some(total) => self.output.put(0, total),
                    None => Fault::Empty.unless(!I::FOOTPRINT.is_bounded),
                }
            }
        }
    }
}

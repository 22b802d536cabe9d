//! Folds short segments with a thread or a team of warps for each, and so with no search and no look-back.

use super::Segments;
use crate::iter::{Chunks, Counting, Index, OutputOf, RawInput};
use crate::kernel::Shifted;
use crate::kernel::heads::{FEW_OFFSETS, Heads, Offsets};
use crate::op::FoldOp;
use crate::tile::{Grid, Kernel, Stage, TileState, fetch};
use crate::tuning::{LANES, THREADS, WARPS};
use crate::unroll::{array, each, inlined, instance};
use crate::{arch, shared, thread, warp};
use core::ops::Range;

/// The most times that a warp waits for a segment's items. Balancing takes as long.
const MOST_WAITS: usize = 8;
/// The most segments for each warp.
const MOST_TURNS: usize = 2;
/// The longest segment that one thread folds.
const TINY: usize = 32;
/// The most segments of one size.
const MOST_SEGMENTS: usize = 1 << 24;

impl<T: Copy, In: RawInput<Item = T>, S: RawInput<Item: Index>, O: OutputOf<T>, F: FoldOp<T>>
    Segments<In, S, O, F>
{
    /// Has the warp fold a range of items. Half of the lanes take those before the whole vectors, and half those after.
    #[inline(always)]
    unsafe fn fold_range<const N: usize, const VECTORS: usize>(
        &self,
        Range { start, end }: Range<usize>,
    ) -> Option<T> {
        const HALF: usize = LANES / 2;
        let (lane, low) = (warp::lane_id(), start.next_multiple_of(N).min(end));
        let vectors = ((end - low) / N) as u32;
        let (single, stop) = match lane.checked_sub(HALF) {
            None => (start + lane, low),
            Some(rank) => (low + vectors as usize * N + rank, end),
        };
        // SAFETY: every index is in the range, and the caller has checked that vectors are aligned at multiples of `N`.
        unsafe {
            let merge = &inlined!(|a, b| self.merge(a, b));
            let single = (N > 1 && single < stop).then(
                #[inline(always)]
                || self.input.fetch(single),
            );
            let (mut total, mut first) = (None, 0);
            while first < vectors {
                arch::keep_rolled();
                let vector = |r: usize| first + (r * LANES) as u32 + warp::lane();
                let fetched: [_; VECTORS] = array!(|r| {
                    fetch::<In, N, true>(&self.input, low + vector(r).min(vectors - 1) as usize * N)
                });
                let rows: [_; VECTORS] = array!(|r| {
                    let items = self.input.finish_all(fetched[r]);
                    let mut fold = items[0];
                    each!(N, |k| fold =
                        if k == 0 { fold } else { self.op.apply((fold, items[k])) });
                    (vector(r) < vectors).then_some(fold)
                });
                if F::COMMUTES {
                    each!(VECTORS, |r| total = merge(total, rows[r]));
                } else {
                    total = merge(total, warp::reduce_rows(rows, merge));
                }
                first += (VECTORS * LANES) as u32;
            }
            let single = single.map(
                #[inline(always)]
                |fetched| self.input.finish(fetched),
            );
            if F::COMMUTES {
                return warp::reduce::<_, false>(merge(total, single), warp::rolled(LANES), merge);
            }
            let edge = warp::reduce::<_, true>(single, warp::rolled(HALF), merge);
            merge(merge(warp::shuffle(edge, 0), total), warp::shuffle(edge, HALF as u32))
        }
    }

    /// The longest segment that a team of `1 << team_bits` warps should fold whole.
    #[inline(always)]
    const fn longest(team_bits: u32) -> usize {
        (MOST_WAITS * LANES * Self::STREAM.items()) << team_bits
    }

    /// Does the block's share of the work, if the segments are few and short. All blocks give the same answer.
    ///
    /// # Safety
    /// The block calls this together, and the input has `len` items.
    #[inline(always)]
    pub(super) unsafe fn fold_if_short(&self, len: usize) -> bool {
        // SAFETY: `all_fit` has checked every offset.
        unsafe {
            let (parts, warps) = (self.offsets.parts(), (thread::grid_dim_x() * WARPS) as u32);
            if !(2..=FEW_OFFSETS).contains(&parts) {
                return false;
            }
            let segments = parts as u32 - 1;
            if parts > MOST_TURNS * warps as usize {
                let are_tiny =
                    len <= segments as usize * TINY && self.offsets.all_fit(parts, TINY, len);
                if are_tiny {
                    self.fold_by_threads(segments);
                }
                return are_tiny;
            }
            let team_bits =
                (1..=WARPS.ilog2()).filter(|bits| segments << bits <= warps).count() as u32;
            let are_short = len <= segments as usize * Self::longest(team_bits)
                && self.input.is_aligned(0, Self::STREAM.width)
                && self.offsets.all_fit(parts, Self::longest(team_bits), len);
            if are_short {
                self.fold_whole(segments, team_bits);
            }
            are_short
        }
    }

    /// Has each thread fold whole segments.
    ///
    /// # Safety
    /// The offsets are good.
    #[inline(always)]
    unsafe fn fold_by_threads(&self, segments: u32) {
        let mut segment = (thread::block_idx_x() * THREADS + thread::thread_idx_x()) as u32;
        while segment < segments {
            arch::keep_rolled();
            // SAFETY: the caller has checked the offsets, and the segment exists.
            unsafe {
                let [start, end]: [_; 2] = array!(|k| self.offsets.get(segment as usize + k));
                let input = Shifted { whole: self.input, first: start };
                let items =
                    Chunks { size: (end - start) as u32, init: self.init, input, op: self.op };
                self.output.put(segment as usize, items.get(0));
            }
            segment += (thread::grid_dim_x() * THREADS) as u32;
        }
    }

    /// Has each team of `1 << team_bits` warps fold whole segments.
    ///
    /// # Safety
    /// The block calls this together, the offsets are good, and the input is aligned. If a team has several warps, the grid has
    /// a team for each segment, and shared memory starts with room for a summary from each warp.
    #[inline(always)]
    unsafe fn fold_whole(&self, segments: u32, team_bits: u32) {
        let fold_range = instance! {
            Self::fold_range::<N, VECTORS>;
            N = Self::STREAM.width, in [1, 2, 4, 8, 16];
            VECTORS = Self::STREAM.vectors, in [1, 2, 4, 8];
        };
        let (warp, team) = (warp::own_number(), 1 << team_bits);
        let (rank, folds) = (warp & (team - 1), Stage::<false>(shared::address(0)));
        let mut segment = (thread::block_idx_x() as u32 * WARPS as u32 + warp) >> team_bits;
        // SAFETY: the caller has checked the offsets, and no segment past the last is written.
        unsafe {
            loop {
                arch::keep_rolled();
                let [start, end]: [_; 2] =
                    array!(|k| self.offsets.get((segment + k as u32).min(segments) as usize));
                let cut = |rank: u32| start + (((end - start) * rank as usize) >> team_bits);
                let mut total = fold_range(self, cut(rank)..cut(rank + 1));
                if team > 1 {
                    if warp::lane() == 0 {
                        folds.write(warp, [total]);
                    }
                    thread::sync_threads();
                    for other in 1..if rank == 0 { team } else { 0 } {
                        arch::keep_rolled();
                        total = self.merge(total, folds.read::<_, 1>(warp + other)[0]);
                    }
                }
                if segment < segments && rank == 0 && warp::lane() == 0 {
                    self.put(segment as usize, total);
                }
                segment += (thread::grid_dim_x() * WARPS) as u32;
                if segment >= segments {
                    return;
                }
            }
        }
    }
}

/// The kernel for short segments of one size, whose offsets need no check.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct WholeSegments<J> {
    /// The job, which has no use for its tile state.
    job: J,
    team_bits: u32,
}
describe!(kernel::WholeSegments<J> as "<$0>");

type Even<In, O, F> = Segments<In, Counting<usize>, O, F>;

impl<T: Copy, In: RawInput<Item = T>, O: OutputOf<T>, F: FoldOp<T>> WholeSegments<Even<In, O, F>> {
    /// The kernel for so many segments of `size` items, if it suits those.
    pub fn new(input: In, [segments, size]: [usize; 2], output: O, op: F, init: T) -> Option<Self> {
        let (stream, len) = (Even::<In, O, F>::STREAM, segments * size);
        let offsets = Offsets::new(Counting { start: 0, step: size }, segments + 1);
        let job = Segments { tile_state: TileState::NONE, len, init, input, offsets, output, op };
        let team_bits = (size / (LANES * stream.items())).clamp(1, WARPS).ilog2();
        let suits = (1..=MOST_SEGMENTS).contains(&segments)
            && (LANES * stream.width..=Even::<In, O, F>::longest(team_bits)).contains(&size)
            && input.is_aligned(0, stream.width);
        suits.then_some(Self { job, team_bits })
    }
}

impl<T: Copy, In: RawInput<Item = T>, O: OutputOf<T>, F: FoldOp<T>> Kernel
    for WholeSegments<Even<In, O, F>>
{
    crate::tile::uses_table!(In, O);
    const SHARED_BYTES: usize = WARPS * size_of::<Option<T>>();

    fn plan(&mut self, _: &mut Grid<'_>) -> usize {
        ((self.job.offsets.most - 1) << self.team_bits).div_ceil(WARPS)
    }

    #[inline(always)]
    unsafe fn run(&self) {
        // SAFETY: `new` has checked the alignment, the plan has a team for each segment, and the host has checked the lengths.
        unsafe { self.job.fold_whole(self.job.offsets.most as u32 - 1, self.team_bits) }
    }
}

//! Folds short segments with a thread or a team of warps for each, and so with no search and no look-back.

use super::Segments;
use crate::failure::Fault;
use crate::iter::{Counting, Index, OutputOf, RawInput};
use crate::kernel::heads::{FEW_OFFSETS, Heads, Offsets};
use crate::op::FoldOp;
use crate::tile::{Grid, Kernel, Stage, TileState, fetch, mask_of, most};
use crate::tuning::{LANES, THREADS, WARPS};
use crate::unroll::{array, each, inlined, instance};
use crate::{arch, shared, thread, warp};
use core::ops::Range;

/// The most times that a warp waits for a segment's items. Balancing takes as long.
const MOST_WAITS: usize = 8;
/// The most times that it could wait for all the items between two sampled offsets, if one segment had them.
const MOST_SAMPLED_WAITS: usize = 128;
/// So many items can lie between two sampled offsets, beyond one and a half times their share.
const SLACK: usize = 4096;
/// The most segments for each warp, and the most if their items are spread evenly.
const MOST_TURNS: u32 = 2;
const MOST_EVEN_TURNS: u32 = 8;
/// The longest segment that one thread folds.
const MOST_FOR_THREAD: usize = 64;
/// The most segments that are folded without balancing.
const MOST_SEGMENTS: usize = 1 << 24;

impl<T: Copy, In: RawInput<Item = T>, S: RawInput<Item: Index>, O: OutputOf<T>, F: FoldOp<T>>
    Segments<In, S, O, F>
{
    /// The greatest mean length at which threads fold segments. They load single items, which is slow for many bytes.
    const TINY: usize = most(128 / most(size_of::<T>(), 8), 2);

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

    /// Does the block's share of the work, if the segments need no balancing. All blocks give the same answer.
    ///
    /// # Safety
    /// The block calls this together, and the input has `len` items.
    #[inline(always)]
    pub(super) unsafe fn fold_if_short(&self, len: usize) -> bool {
        // SAFETY: the input is aligned, and each way of folding checks the offsets that it reads.
        unsafe {
            let (parts, warps) = (self.offsets.parts(), (thread::grid_dim_x() * WARPS) as u32);
            if !(2..=MOST_SEGMENTS).contains(&parts)
                || !self.input.is_aligned(0, Self::STREAM.width)
            {
                return false;
            }
            let segments = parts as u32 - 1;
            let mut team_bits = 0;
            if segments <= MOST_TURNS * warps && parts <= FEW_OFFSETS {
                team_bits =
                    (1..=WARPS.ilog2()).filter(|bits| segments << bits <= warps).count() as u32;
                let longest = Self::longest(team_bits);
                if len > segments as usize * longest || !self.offsets.all_fit(parts, longest, len) {
                    return false;
                }
            } else {
                let Some(items) = self.items_if_even(segments, len) else { return false };
                if items <= segments as usize * Self::TINY {
                    self.fold_tiny(segments, len);
                    return true;
                }
                let fills_warps = items >= segments as usize * LANES * Self::STREAM.width;
                if segments > MOST_EVEN_TURNS * warps || !fills_warps {
                    return false;
                }
            }
            self.fold_whole(segments, team_bits, len);
            true
        }
    }

    /// The number of items, if a sample of the offsets shows that they are spread evenly. That also bounds the time that any one
    /// segment can take.
    ///
    /// # Safety
    /// The block calls this together, and there are so many segments.
    #[inline(always)]
    unsafe fn items_if_even(&self, segments: u32, len: usize) -> Option<usize> {
        let most = MOST_SAMPLED_WAITS * LANES * Self::STREAM.items();
        if len > 2 * THREADS * most {
            return None;
        }
        let sampled = |k: usize| (thread::thread_idx_x() + k) * segments as usize / THREADS;
        let parts = [0, sampled(0), sampled(1), segments as usize];
        // SAFETY: no part is past the last.
        let [first, start, end, last]: [_; 4] = array!(|k| unsafe { self.offsets.get(parts[k]) });
        let items = last.wrapping_sub(first);
        let is_even = end.wrapping_sub(start) <= (items / THREADS / 2 * 3 + SLACK).min(most);
        // This barrier ends the block if a thread has panicked, and so has not checked its offsets.
        thread::sync_threads();
        (!arch::any_in_block(!is_even)).then_some(items)
    }

    /// Has each thread fold a few tiny segments at a time, and its warp any that is longer.
    ///
    /// # Safety
    /// The warp calls this together, there are so many segments, and the input is aligned and has `len` items.
    #[inline(always)]
    unsafe fn fold_tiny(&self, segments: u32, len: usize) {
        let turn = instance! {
            Self::fold_by_threads::<SEGMENTS>;
            SEGMENTS = if size_of::<T>() <= 8 { 4 } else { 1 }, in [1, 4];
        };
        // SAFETY: the caller's promises are those of `fold_by_threads`.
        unsafe { turn(self, segments, len) }
    }

    #[inline(always)]
    unsafe fn fold_by_threads<const SEGMENTS: usize>(&self, segments: u32, len: usize) {
        const AT_ONCE: usize = 4;
        let (threads, lane) = ((thread::grid_dim_x() * THREADS) as u32, warp::lane());
        let mut own = (thread::block_idx_x() * THREADS + thread::thread_idx_x()) as u32;
        while own - lane < segments {
            arch::keep_rolled();
            let segment = |s: usize| own + s as u32 * threads;
            // SAFETY: no part is past the last, and the warp leaves before it uses a range that is not in the input.
            unsafe {
                let ranges: [[usize; 2]; SEGMENTS] = array!(|s| {
                    array!(|k| self.offsets.get((segment(s) + k as u32).min(segments) as usize))
                });
                let mut are_good = true;
                each!(SEGMENTS, |s| are_good &=
                    (ranges[s][0] <= ranges[s][1]) & (ranges[s][1] <= len));
                if warp::ballot(!are_good) != 0 {
                    return Fault::Offsets.unless(false);
                }
                let is_long = |s: usize| ranges[s][1] - ranges[s][0] > MOST_FOR_THREAD;
                let counts: [u32; SEGMENTS] =
                    array!(|s| if is_long(s) { 0 } else { (ranges[s][1] - ranges[s][0]) as u32 });
                let (mut totals, mut done, mut most) = ([self.init; SEGMENTS], 0, 0);
                each!(SEGMENTS, |s| most = counts[s].max(most));
                while done < most {
                    arch::keep_rolled();
                    let fetched: [[_; AT_ONCE]; SEGMENTS] = array!(|s| {
                        let first = ranges[s][0] + done as usize;
                        array!(|k| (done + (k as u32) < counts[s])
                            .then(inlined!(|| self.input.fetch(first + k))))
                    });
                    each!(SEGMENTS, |s| each!(AT_ONCE, |k| {
                        if let Some(fetched) = fetched[s][k] {
                            totals[s] = self.op.apply((totals[s], self.input.finish(fetched)));
                        }
                    }));
                    done += AT_ONCE as u32;
                }
                each!(SEGMENTS, |s| {
                    if segment(s) < segments && !is_long(s) {
                        self.output.put(segment(s) as usize, totals[s]);
                    }
                });
                let mut long = mask_of::<SEGMENTS>(is_long);
                while let lanes @ 1.. = warp::ballot(long != 0) {
                    arch::keep_rolled();
                    let leader = lanes.trailing_zeros();
                    let segment =
                        warp::shuffle(segment(long.trailing_zeros() as usize % SEGMENTS), leader);
                    let [start, end]: [_; 2] = array!(|k| self.offsets.get(segment as usize + k));
                    let total = self.fold_by_warp(start..end);
                    if lane == 0 {
                        self.put(segment as usize, total);
                    }
                    long &= long.wrapping_sub(u32::from(lane == leader));
                }
            }
            own += SEGMENTS as u32 * threads;
        }
    }

    /// See [`fold_range`](Self::fold_range).
    #[inline(always)]
    unsafe fn fold_by_warp(&self, range: Range<usize>) -> Option<T> {
        let fold_range = instance! {
            Self::fold_range::<N, VECTORS>;
            N = Self::STREAM.width, in [1, 2, 4, 8, 16];
            VECTORS = Self::STREAM.vectors, in [1, 2, 4, 8];
        };
        // SAFETY: the caller gives a range of the input, which is aligned.
        unsafe { fold_range(self, range) }
    }

    /// Has each team of `1 << team_bits` warps fold whole segments.
    ///
    /// # Safety
    /// The block calls this together, and the input is aligned and has `len` items. If a team has several warps, the offsets
    /// are good, the grid has a team for each segment, and shared memory starts with room for a summary from each warp.
    #[inline(always)]
    unsafe fn fold_whole(&self, segments: u32, team_bits: u32, len: usize) {
        let (warp, team) = (warp::own_number(), 1 << team_bits);
        let (rank, folds) = (warp & (team - 1), Stage::<false>(shared::address(0)));
        let mut segment = (thread::block_idx_x() as u32 * WARPS as u32 + warp) >> team_bits;
        // SAFETY: each range is checked before it is used, and no segment past the last is written.
        unsafe {
            loop {
                arch::keep_rolled();
                let [start, end]: [_; 2] =
                    array!(|k| self.offsets.get((segment + k as u32).min(segments) as usize));
                if start > end || end > len {
                    return Fault::Offsets.unless(false);
                }
                let cut = |rank: u32| start + (((end - start) * rank as usize) >> team_bits);
                let mut total = self.fold_by_warp(cut(rank)..cut(rank + 1));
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
pub struct EvenSegments<J> {
    /// The job, which has no use for its tile state.
    job: J,
    team_bits: u32,
}
describe!(kernel::EvenSegments<J> as "<$0>");

type Even<In, O, F> = Segments<In, Counting<usize>, O, F>;

impl<T: Copy, In: RawInput<Item = T>, O: OutputOf<T>, F: FoldOp<T>> EvenSegments<Even<In, O, F>> {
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
    for EvenSegments<Even<In, O, F>>
{
    crate::tile::uses_table!(In, O);
    const SHARED_BYTES: usize = WARPS * size_of::<Option<T>>();

    fn plan(&mut self, _: &mut Grid<'_>) -> usize {
        ((self.job.offsets.most - 1) << self.team_bits).div_ceil(WARPS)
    }

    #[inline(always)]
    unsafe fn run(&self) {
        // SAFETY: `new` has checked the alignment, the plan has a team for each segment, and the host has checked the lengths.
        unsafe {
            self.job.fold_whole(self.job.offsets.most as u32 - 1, self.team_bits, self.job.len)
        }
    }
}

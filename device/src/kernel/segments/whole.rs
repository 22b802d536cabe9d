//! Folds a few short segments with a team of warps for each, and so with no search and no look-back.

use super::Segments;
use crate::iter::{Index, OutputOf, RawInput};
use crate::kernel::heads::{FEW_OFFSETS, Heads};
use crate::op::FoldOp;
use crate::tile::{Stage, fetch};
use crate::tuning::{LANES, WARPS};
use crate::unroll::{array, each, inlined, instance};
use crate::{arch, shared, thread, warp};
use core::ops::Range;

/// The most times that a warp waits for a segment's items. Balancing takes as long.
const MOST_WAITS: usize = 8;
/// The most segments for each warp.
const MOST_TURNS: usize = 2;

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

    /// Does the block's share of the work, if the segments are few and short. All blocks give the same answer.
    ///
    /// # Safety
    /// The block calls this together, and the input has `len` items.
    #[inline(always)]
    pub(super) unsafe fn fold_if_short(&self, len: usize) -> bool {
        let fold_range = instance! {
            Self::fold_range::<N, VECTORS>;
            N = Self::STREAM.width, in [1, 2, 4, 8, 16];
            VECTORS = Self::STREAM.vectors, in [1, 2, 4, 8];
        };
        // SAFETY: `all_fit` has checked every offset, and shared memory starts with room for a summary from each warp.
        unsafe {
            let (parts, warps) = (self.offsets.parts(), (thread::grid_dim_x() * WARPS) as u32);
            if !(2..=FEW_OFFSETS.min(MOST_TURNS * warps as usize)).contains(&parts) {
                return false;
            }
            let segments = parts as u32 - 1;
            let team_bits = (1..=WARPS.ilog2()).filter(|bits| segments << bits <= warps).count();
            let longest = (MOST_WAITS * LANES * Self::STREAM.items()) << team_bits;
            if len > segments as usize * longest
                || !self.input.is_aligned(0, Self::STREAM.width)
                || !self.offsets.all_fit(parts, longest, len)
            {
                return false;
            }
            let (warp, team) = (thread::thread_idx_x() as u32 / LANES as u32, 1 << team_bits);
            let (rank, folds) = (warp & (team - 1), Stage::<false>(shared::address(0)));
            let mut segment = (thread::block_idx_x() as u32 * WARPS as u32 + warp) >> team_bits;
            loop {
                arch::keep_rolled();
                let [start, end]: [_; 2] =
                    array!(|k| self.offsets.get((segment + k as u32).min(segments) as usize));
                let cut = |rank: u32| start + (((end - start) * rank as usize) >> team_bits);
                let mut total = fold_range(self, cut(rank)..cut(rank + 1));
                // There are teams only if one turn is enough.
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
                segment += warps;
                if segment >= segments {
                    return true;
                }
            }
        }
    }
}

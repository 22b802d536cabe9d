//! Reads and folds one thread's items.

use super::{Axes, Totals};
use crate::iter::{RawInput, RawOutput, Run, Vectors};
use crate::kernel::THREADS;
use crate::op::RawOp;
use crate::unroll::{array, each};
use crate::{arch, thread};
use core::mem::MaybeUninit;

impl<T, I, O, F, const RUNS: u8> Axes<I, O, F, RUNS>
where
    T: Copy,
    I: RawInput<Item = T>,
    O: RawOutput<Item = T>,
    F: RawOp<(T, T), Out = T>,
{
    #[inline(always)]
    unsafe fn fetch<const M: usize, const N: usize>(&self, first: [isize; M]) -> [I::Fetched; N] {
        let run = Run { first, steps: &self.plan.steps };
        // SAFETY: the caller vouches for the run. A plan has runs only if all of them are vectors.
        unsafe {
            if const { N > 1 } {
                self.input.fetch_from(0, &Vectors(run))
            } else {
                self.input.fetch_from(0, &run)
            }
        }
    }

    /// The run itself if it is kept, or else its fold.
    #[inline(always)]
    fn fold_run<const N: usize, const K: usize>(&self, items: [T; N]) -> [T; K] {
        let mut totals: [T; K] = array(
            #[inline(always)]
            |k| items[k],
        );
        each::<N>(
            #[inline(always)]
            |k| {
                if k >= K {
                    totals[0] = self.apply(totals[0], items[k]);
                }
            },
        );
        totals
    }

    /// Folds the runs that `place` gives: this lane's first `count` runs of a batch. If the op
    /// commutes, each lane gets the fold of its own, and otherwise the warp's.
    #[inline(always)]
    unsafe fn fold_batch<const M: usize, const N: usize, const K: usize, const BATCH: usize>(
        &self,
        count: u32,
        mut place: impl FnMut(u32) -> [isize; M],
    ) -> Totals<T, K> {
        let (mut fetched, mut totals) = ([MaybeUninit::<[_; N]>::zeroed(); BATCH], None);
        // SAFETY: the caller vouches for the places, and just the runs that were fetched are used.
        unsafe {
            each::<BATCH>(
                #[inline(always)]
                |b| {
                    if (b as u32) < count {
                        fetched[b].write(self.fetch(place(b as u32)));
                    }
                },
            );
            each::<BATCH>(
                #[inline(always)]
                |b| {
                    let mut run = None;
                    if (b as u32) < count {
                        run = Some(self.fold_run(self.input.finish_all(fetched[b].assume_init())));
                    }
                    if const { !F::COMMUTES } {
                        run = self.across_lanes(run);
                    }
                    totals = self.merge(totals, run);
                },
            );
        }
        totals
    }

    /// Folds this warp's range, which starts at `start`, as [`Self::fold_batch`] does.
    #[inline(always)]
    pub(super) unsafe fn fold_range<
        const M: usize,
        const N: usize,
        const K: usize,
        const BATCH: usize,
    >(
        &self,
        origins: [isize; M],
        mut start: usize,
    ) -> Totals<T, K> {
        let (plan, walk) = (&self.plan, &self.plan.folded_walk);
        let (lane, lane_bits) = (plan.arrangement.place().1 as u32, plan.arrangement.lane_bits());
        let (end, batch) = (plan.folded.min(start + plan.share), (BATCH as u32) << lane_bits);
        // How many of the next `left` runs are this lane's.
        let mine = |left: u32| (left + (1 << lane_bits) - 1 - lane) >> lane_bits;
        let mut totals = None;
        // SAFETY: every run that is fetched is in the range.
        unsafe {
            while start < end && plan.is_straight {
                let mut left =
                    (end - start).min(walk.rest_of_first_axis(start)).min(1 << 30) as u32;
                let [mut next] = walk.offsets(M, origins, [start + lane.min(left - 1) as usize]);
                start += left as usize;
                macro_rules! fold {
                    ($count:expr) => {
                        let more = self.fold_batch::<M, N, K, BATCH>(
                            $count,
                            #[inline(always)]
                            |_| {
                                let place = next;
                                each::<M>(
                                    #[inline(always)]
                                    |m| next[m] += plan.lane_strides[m],
                                );
                                place
                            },
                        );
                        totals = self.merge(totals, more);
                    };
                }
                while left >= batch {
                    arch::keep_rolled();
                    fold!(BATCH as u32);
                    left -= batch;
                }
                if left > 0 {
                    fold!(mine(left));
                }
            }
            while start < end {
                let more = self.fold_batch::<M, N, K, BATCH>(
                    mine((end - start).min(batch as usize) as u32),
                    #[inline(always)]
                    |b| walk.offsets(M, origins, [start + (lane + (b << lane_bits)) as usize])[0],
                );
                totals = self.merge(totals, more);
                start += batch as usize;
            }
        }
        totals
    }

    /// Gives each thread `U` whole folds, and has a load in flight for each.
    #[inline(always)]
    pub(super) unsafe fn fold_whole<
        const M: usize,
        const N: usize,
        const K: usize,
        const U: usize,
    >(
        &self,
    ) {
        let plan = &self.plan;
        let first = thread::block_idx_x() * THREADS * U + thread::thread_idx_x();
        // SAFETY: threads past the last output fold that one too, and store nothing.
        unsafe {
            let origins: [[_; M]; U] = array(
                #[inline(always)]
                |u| self.origins_of((first + u * THREADS).min(plan.kept - 1)),
            );
            let (mut totals, mut number) = ([None; U], 0);
            while number < plan.folded as u32 {
                arch::keep_rolled();
                let [offsets] =
                    plan.folded_walk.offsets_in::<M, 1, false>(M, [0; M], [number as usize]);
                let fetched: [[_; N]; U] = array(
                    #[inline(always)]
                    |u| {
                        self.fetch::<M, N>(array(
                            #[inline(always)]
                            |m| origins[u][m] + offsets[m],
                        ))
                    },
                );
                each::<U>(
                    #[inline(always)]
                    |u| {
                        totals[u] = self.merge::<K>(
                            totals[u],
                            Some(self.fold_run(self.input.finish_all(fetched[u]))),
                        )
                    },
                );
                number += 1;
            }
            each::<U>(
                #[inline(always)]
                |u| {
                    if first + u * THREADS < plan.kept {
                        self.store(origins[u], totals[u]);
                    }
                },
            );
        }
    }
}

//! Reads and folds one thread's items.

use super::{Axes, Totals};
use crate::iter::OutputOf;
use crate::iter::{AlignedVector, RawInput, Vector};
use crate::op::FoldOp;
use crate::tuning::THREADS;
use crate::unroll::{array, each};
use crate::{arch, thread};
use core::mem::MaybeUninit;

impl<T: Copy, I: RawInput<Item = T>, O: OutputOf<T>, F: FoldOp<T>, const VARIANT: u8>
    Axes<I, O, F, VARIANT>
{
    #[inline(always)]
    unsafe fn fetch<const M: usize, const N: usize>(&self, first: [isize; M]) -> [I::Fetched; N] {
        let vector = Vector { first, steps: &self.plan.steps };
        // SAFETY: the caller takes the vector's position from the plan's calculators. A plan has vectors only
        // if all of them are vectors.
        unsafe {
            if const { N > 1 } {
                self.input.fetch_from(0, &AlignedVector(vector))
            } else {
                self.input.fetch_from(0, &vector)
            }
        }
    }

    /// The vector itself if it is kept, or else its fold.
    #[inline(always)]
    fn fold_vector<const N: usize, const K: usize>(&self, items: [T; N]) -> [T; K] {
        let mut totals: [T; K] = array!(|k| items[k]);
        each!(N, |k| {
            if k >= K {
                totals[0] = self.apply(totals[0], items[k]);
            }
        });
        totals
    }

    /// Folds the vectors that `place` gives: this lane's first `count` vectors of a batch. If the op
    /// commutes, each lane gets the fold of its own, and otherwise the warp's.
    #[inline(always)]
    unsafe fn fold_batch<const M: usize, const N: usize, const K: usize, const BATCH: usize>(
        &self,
        count: u32,
        mut place: impl FnMut(u32) -> [isize; M],
    ) -> Totals<T, K> {
        let (mut fetched, mut totals) = ([MaybeUninit::<[_; N]>::zeroed(); BATCH], None);
        // SAFETY: the places come from the plan's calculators, and only the vectors that were fetched are used.
        unsafe {
            each!(BATCH, |b| {
                if (b as u32) < count {
                    fetched[b].write(self.fetch(place(b as u32)));
                }
            });
            each!(BATCH, |b| {
                let mut vector = None;
                if (b as u32) < count {
                    vector =
                        Some(self.fold_vector(self.input.finish_all(fetched[b].assume_init())));
                }
                if const { !F::COMMUTES } {
                    vector = self.across_lanes(vector);
                }
                totals = self.merge(totals, vector);
            });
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
        let (plan, calculator) = (&self.plan, &self.plan.folded_calculator);
        let (lane, lane_bits) = (plan.arrangement.place().1 as u32, plan.arrangement.lane_bits());
        let (end, batch) = (plan.folded.min(start + plan.share), (BATCH as u32) << lane_bits);
        // How many of the next `left` vectors are this lane's.
        let mine = |left: u32| (left + (1 << lane_bits) - 1 - lane) >> lane_bits;
        let mut totals = None;
        // SAFETY: every vector that is fetched is in the range.
        unsafe {
            while start < end && plan.is_straight {
                let mut left =
                    (end - start).min(calculator.rest_of_first_axis(start)).min(1 << 30) as u32;
                let [mut next] =
                    calculator.offsets(M, origins, [start + lane.min(left - 1) as usize]);
                start += left as usize;
                macro_rules! fold {
                    ($count:expr) => {
                        let more = self.fold_batch::<M, N, K, BATCH>(
                            $count,
                            #[inline(always)]
                            |_| {
                                let place = next;
                                each!(M, |m| next[m] += plan.lane_strides[m]);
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
                    |b| {
                        calculator.offsets(M, origins, [start + (lane + (b << lane_bits)) as usize])
                            [0]
                    },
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
            let origins: [[_; M]; U] =
                array!(|u| self.origins_of((first + u * THREADS).min(plan.kept - 1)));
            let (mut totals, mut number) = ([None; U], 0);
            while number < plan.folded as u32 {
                arch::keep_rolled();
                let [offsets] =
                    plan.folded_calculator.offsets_in::<M, 1, false>(M, [0; M], [number as usize]);
                let fetched: [[_; N]; U] =
                    array!(|u| { self.fetch::<M, N>(array!(|m| origins[u][m] + offsets[m])) });
                each!(U, |u| {
                    totals[u] = self.merge::<K>(
                        totals[u],
                        Some(self.fold_vector(self.input.finish_all(fetched[u]))),
                    )
                });
                number += 1;
            }
            each!(U, |u| {
                if first + u * THREADS < plan.kept {
                    self.store(origins[u], totals[u]);
                }
            });
        }
    }
}

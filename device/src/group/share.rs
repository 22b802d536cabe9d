//! Teams within one block, whose groups are in shared memory.

use super::arrangement::LANE_BITS;
use super::region::read;
use super::{Arrangement, Chain, Fetched, Stage, Team, merge_options};
use crate::op::FoldOp;
use crate::tile::most;
use crate::tuning::LANES;
use crate::unroll::{array, each, inlined};
use crate::{arch, shared};

/// A thread reads this many items before it uses any, or one vector if that has more.
const BATCH: usize = 4;

/// The items that are compared without their positions, or one vector if that has more.
const RUN: usize = 8;

/// A team's items in shared memory, as one member sees them. Members take vectors of `W` items, which divides `len`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Share<const W: usize> {
    pub(crate) arrangement: Arrangement,
    /// The addresses of the array of fetched items, and of the array of results.
    pub(crate) arrays: [u32; 2],
    /// The place of the first item in those arrays.
    pub(crate) place: u32,
    /// From one item's place to the next one's, which is 1 unless `W` is.
    pub(crate) step: u32,
    pub(crate) len: u32,
    /// The position of the first item in its group.
    pub(crate) position: usize,
}

/// The items that a member has yet to take: vectors from the one that starts at item `next`, `step` items apart.
pub(super) struct Cursor {
    next: u32,
    step: u32,
    end: u32,
}

impl<const W: usize> Share<W> {
    /// This member's vectors. They are in a blocked arrangement if `in_order`, and so are single items, whose addresses
    /// then cost nothing. A striped one shares vectors out more evenly.
    #[inline(always)]
    pub(super) fn cursor(&self, in_order: bool) -> Cursor {
        let (rank, bits, width) = (self.arrangement.rank(), self.arrangement.rank_bits, W as u32);
        if !in_order && W > 1 {
            return Cursor { next: rank * width, step: width << bits, end: self.len };
        }
        // With an odd number of vectors each, neighbouring members start in different banks.
        let odd = u32::from(self.arrangement.column_bits == 0);
        let each = ((self.len / width + (1 << bits) - 1) >> bits | odd) * width;
        Cursor { next: rank * each, step: width, end: self.len.min((rank + 1) * each) }
    }

    #[inline(always)]
    fn address<T>(&self, array: usize, item: u32) -> u32 {
        let step = if W > 1 { 1 } else { self.step };
        self.arrays[array] + (self.place + item * step) * size_of::<T>() as u32
    }

    /// Calls `visit` with each of the cursor's vectors, and the number of its first item.
    #[inline(always)]
    unsafe fn visit<F: Copy, const N: usize>(
        &self,
        Cursor { mut next, step, end }: Cursor,
        mut visit: impl FnMut(u32, [F; N]),
    ) {
        let batch = if const { size_of::<F>() <= 16 } { BATCH.div_ceil(N) as u32 } else { 1 };
        // SAFETY: the block has filled the share's places, and each vector starts before `end`.
        unsafe {
            while batch > 1 && next + (batch - 1) * step < end {
                arch::keep_rolled();
                let vectors: [[F; N]; BATCH] =
                    array!(|k| read(self.address::<F>(0, next + (k as u32).min(batch - 1) * step)));
                each!(BATCH, |k| {
                    if (k as u32) < batch {
                        visit(next + k as u32 * step, vectors[k]);
                    }
                });
                next += batch * step;
            }
            while next < end {
                arch::keep_rolled();
                visit(next, read(self.address::<F>(0, next)));
                // LLVM would unroll a loop whose steps it can count, though this one has few if there are batches.
                next = if batch > 1 { arch::opaque(next + step) } else { next + step };
            }
        }
    }

    /// Folds the cursor's items.
    #[inline(always)]
    pub(super) unsafe fn fold_from<F: Copy, T: Copy>(
        &self,
        mut cursor: Cursor,
        mut item: impl FnMut(usize, F) -> T,
        merge: &impl Fn(T, T) -> T,
    ) -> Option<T> {
        if cursor.next >= cursor.end {
            return None;
        }
        let mut fold = inlined!(|first: u32, vector: [F; W]| {
            let mut total = item(self.position + first as usize, vector[0]);
            each!(W, |k| {
                if k > 0 {
                    total = merge(total, item(self.position + first as usize + k, vector[k]));
                }
            });
            total
        });
        // SAFETY: the block has filled the share's places, and the cursor has a first vector.
        unsafe {
            let mut total = fold(cursor.next, read(self.address::<F>(0, cursor.next)));
            cursor.next += cursor.step;
            self.visit(cursor, inlined!(|first, vector| total = merge(total, fold(first, vector))));
            Some(total)
        }
    }

    /// Folds this member's items by an op that picks one. The best run is found by its best value alone, and only that
    /// run and the items after the last are then folded with their positions.
    #[inline(always)]
    pub(super) unsafe fn pick<F: Copy, T: Copy>(
        &self,
        mut item: impl FnMut(usize, F) -> T,
        op: &impl FoldOp<T>,
    ) -> Option<T> {
        let (Cursor { mut next, step, end }, run) = (self.cursor(true), most(RUN, W) as u32);
        // SAFETY: each run is within this member's items, and the caller keeps the op's memory alive.
        unsafe {
            let mut best_in = inlined!(|first: u32| {
                let mut best = None;
                each!(RUN, |vector| {
                    if vector * W < run as usize {
                        let first = first + (vector * W) as u32;
                        let fetched: [F; W] = read(self.address::<F>(0, first));
                        each!(W, |k| {
                            let own = item(self.position + first as usize + k, fetched[k]);
                            best = Some(
                                best.map_or(own, inlined!(|best| op.apply_roughly((best, own)))),
                            );
                        });
                    }
                });
                best.unwrap_unchecked()
            });
            let mut span = [next, end];
            if next + 2 * run <= end {
                let mut best = best_in(next);
                next += run;
                while next + run <= end {
                    arch::keep_rolled();
                    let own = best_in(next);
                    (best, span[0]) =
                        if op.picks_second((best, own)) { (own, next) } else { (best, span[0]) };
                    next += run;
                }
                span[1] = span[0] + run;
            } else {
                next = end;
            }
            let (merge, mut total) = (&inlined!(|a, b| op.apply((a, b))), None);
            while span[0] < span[1] {
                arch::keep_rolled();
                let own =
                    self.fold_from(Cursor { next: span[0], step, end: span[1] }, &mut item, merge);
                (total, span, next) = (merge_options(total, own, merge), [next, end], end);
            }
            total
        }
    }

    /// Puts the results of `M` items in the array of results. They are vectors of `N`, `apart` items apart.
    ///
    /// An op often looks something up by position, as a norm does its gains. Unless order matters, the last item goes
    /// first. Its bounds check then stands for the others', whose loads can all be in flight at once.
    #[inline(always)]
    unsafe fn write_batch<C: Chain, const N: usize, const M: usize>(
        &self,
        chain: &C,
        state: &mut C::State,
        first: u32,
        apart: usize,
    ) {
        let (order, start) = (
            inlined!(|k: usize| if C::HAS_SCAN { k } else { M - 1 - k }),
            self.position + first as usize,
        );
        let item = inlined!(|k: usize| first + (k / N * apart) as u32);
        // SAFETY: the caller gives items of the share that no other member takes in this pass, so no position overflows.
        unsafe {
            let vectors: [[Fetched<C>; N]; M] =
                array!(|k| read(self.address::<Fetched<C>>(0, item(k))));
            let positions = array!(|k| start.unchecked_add(order(k) / N * apart + order(k) % N));
            let results: [_; M] = chain.next_all(
                state,
                positions,
                array!(|k| vectors[order(k) / N * N][order(k) % N]),
            );
            each!(M, |k| {
                if k % N == 0 {
                    shared::store::<[_; N]>(
                        self.address::<C::Item>(1, item(k)),
                        array!(|n| results[order(k + n)]),
                    );
                }
            });
        }
    }

    /// Writes in a blocked arrangement.
    #[inline(always)]
    unsafe fn write_blocked<C: Chain>(&self, chain: &C, state: &mut C::State) {
        let Cursor { mut next, end, .. } = self.cursor(true);
        // SAFETY: each batch is within this member's items.
        unsafe {
            while const { W == 1 && is_small::<C>() } && next + BATCH as u32 <= end {
                arch::keep_rolled();
                self.write_batch::<C, 1, BATCH>(chain, state, next, 1);
                next += BATCH as u32;
            }
            while next < end {
                arch::keep_rolled();
                self.write_batch::<C, W, W>(chain, state, next, W);
                next += W as u32;
            }
        }
    }

    /// Writes in a warp-striped arrangement, with vectors of `N` items in batches of `M` items. The team is whole warps.
    #[inline(always)]
    unsafe fn write_striped<C: Chain, const N: usize, const M: usize>(
        &self,
        chain: &C,
        state: &mut C::State,
    ) {
        let (rank, bits, span) =
            (self.arrangement.rank(), self.arrangement.rank_bits, (LANES * M) as u32);
        let whole = if const { is_small::<C>() } { self.len / span * span } else { 0 };
        let mut next = (rank >> LANE_BITS) * span + rank % LANES as u32 * N as u32;
        // SAFETY: the warps' spans cover the items before `whole` once, and the members' vectors cover the rest.
        unsafe {
            while const { is_small::<C>() } && next < whole {
                arch::keep_rolled();
                self.write_batch::<C, N, M>(chain, state, next, LANES * N);
                next += (M as u32) << bits;
            }
            // The last warps have had the fewest spans.
            next = whole + ((1 << bits) - 1 - rank) * N as u32;
            while next < self.len {
                arch::keep_rolled();
                self.write_batch::<C, N, N>(chain, state, next, N);
                next += (N as u32) << bits;
            }
        }
    }

    /// Puts the chain's result for each of this member's items in the array of results.
    ///
    /// An op's loads by position are coalesced if a warp's lanes have the same position in different groups, or else
    /// neighbouring items. So lanes that share a group take a word each, and not a vector.
    #[inline(always)]
    pub(crate) unsafe fn write<C: Chain>(&self, chain: &C, mut state: C::State) {
        // SAFETY: a vector of `W` items is aligned, and so is each part of it.
        unsafe {
            if C::HAS_SCAN
                || self.arrangement.column_bits > 0
                || self.arrangement.rank_bits < LANE_BITS
            {
                self.write_blocked(chain, &mut state)
            } else if const { W > 1 && size_of::<Fetched<C>>() <= 2 } {
                self.write_striped::<C, 2, { 2 * BATCH }>(chain, &mut state)
            } else {
                self.write_striped::<C, 1, { 2 * BATCH }>(chain, &mut state)
            }
        }
    }
}

/// Whether a thread has registers for a batch of the chain's items.
const fn is_small<C: Chain>() -> bool {
    size_of::<Fetched<C>>() <= 8 && size_of::<C::Item>() <= 8
}

/// Defines the parts of [`Team`] in which each member goes over its own items, for a team that has a `share`.
macro_rules! shares_items {
    () => {
        #[inline(always)]
        unsafe fn fold_own<T: Copy>(
            &self,
            in_order: bool,
            item: impl FnMut(usize, F) -> T,
            merge: &impl Fn(T, T) -> T,
        ) -> Option<T> {
            // SAFETY: the kernel makes a team only for items that it has put in shared memory.
            unsafe { self.share.fold_from(self.share.cursor(in_order), item, merge) }
        }

        #[inline(always)]
        unsafe fn pick_own<T: Copy>(
            &self,
            item: impl FnMut(usize, F) -> T,
            op: &impl $crate::op::FoldOp<T>,
        ) -> Option<T> {
            // SAFETY: the kernel makes a team only for items that it has put in shared memory.
            unsafe { self.share.pick(item, op) }
        }

        #[inline(always)]
        unsafe fn write<C: $crate::group::Chain<Source: $crate::iter::RawInput<Fetched = F>>>(
            &self,
            chain: &C,
            state: C::State,
            _: &impl $crate::iter::OutputOf<C::Item>,
        ) {
            // SAFETY: the plan has an array for the chain's results.
            unsafe { self.share.write(chain, state) }
        }
    };
}
pub(super) use shares_items;

/// A team that has all of its group. The whole block calls each method together.
pub(crate) struct InBlock<const W: usize> {
    pub(crate) share: Share<W>,
    /// The number of the group, unless the team has none in this round.
    pub(crate) group: Option<usize>,
}

impl<F: Copy, const W: usize> Team<F> for InBlock<W> {
    shares_items!();

    #[inline(always)]
    unsafe fn total<T: Copy>(
        &self,
        _: Stage,
        own: impl FnOnce() -> Option<T>,
        merge: &impl Fn(T, T) -> T,
    ) -> Option<Option<T>> {
        // SAFETY: the whole block calls this together, and the plan has space for the chain's largest total.
        Some(unsafe { self.share.arrangement.exchange::<T, false>(own(), merge)[1] })
    }

    #[inline(always)]
    unsafe fn prefix<T: Copy>(
        &self,
        _: Stage,
        own: impl FnOnce() -> Option<T>,
        merge: &impl Fn(T, T) -> T,
    ) -> Option<Option<T>> {
        // SAFETY: the whole block calls this together, and the plan has space for the chain's largest total.
        Some(unsafe { self.share.arrangement.exchange::<T, true>(own(), merge)[0] })
    }

    #[inline(always)]
    unsafe fn result<T: Copy>(
        &self,
        _: Stage,
        own: impl FnOnce() -> Option<T>,
        merge: &impl Fn(T, T) -> T,
    ) -> Option<(usize, Option<T>)> {
        // SAFETY: the whole block calls this together, and the plan has space for the ending's total.
        let [_, total] = unsafe { self.share.arrangement.exchange::<T, false>(own(), merge) };
        self.group.filter(|_| self.share.arrangement.rank() == 0).map(|group| (group, total))
    }
}

//! Teams that span several blocks, each of which has one chunk of the group.
//!
//! The blocks pass their totals through the tagged entries of the look-back, in a fixed tree. Each chunk publishes one
//! entry, the fold of the largest subtree that it ends, as in a Fenwick tree. The fold of the first `n` chunks is then
//! one entry for each unit of each digit of `n`. Every block folds those in the same order, and so gets the same bits.

use super::share::shares_items;
use super::{Arrangement, Share, Stage, Team, merge_options};
use crate::arch;
use crate::tile::TilePrefix;
use crate::tuning::LANES;

/// The entries of one group.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Partials {
    pub(crate) tags: TilePrefix,
    /// The entry of the first chunk in the first stage.
    pub(crate) first: *mut u64,
    /// The words from there to the next stage's entry, and to the next chunk's.
    pub(crate) strides: [u32; 2],
    /// The number of this block's chunk.
    pub(crate) chunk: u32,
    pub(crate) chunks: u32,
}

/// A team that is all of a block's threads in one column, together with those of other blocks.
pub(crate) struct InChunks<const W: usize> {
    /// The block's chunk, which is empty only in a column that has no group.
    pub(crate) share: Share<W>,
    pub(crate) partials: Partials,
    pub(crate) group: usize,
    /// The folds whose totals earlier tasks have published. If it is `None`, the blocks of all chunks run at once,
    /// and wait for each other at each fold.
    pub(crate) pass: Option<usize>,
}

impl<const W: usize> InChunks<W> {
    /// The bits in a digit. A team with fewer members has a narrower tree, as each member waits for its entries in turn.
    #[inline(always)]
    fn digit_bits(&self) -> u32 {
        self.share.arrangement.rank_bits.min(5)
    }

    #[inline(always)]
    fn entry(&self, stage: Stage, chunk: u32) -> *mut u64 {
        let [by_stage, by_chunk] = self.partials.strides;
        self.partials
            .first
            .wrapping_add(stage.number * by_stage as usize + chunk as usize * by_chunk as usize)
    }

    /// The fold of `count` chunks from `first`, which is a multiple of each subtree's size.
    #[inline(always)]
    unsafe fn gather<T: Copy>(
        &self,
        stage: Stage,
        first: u32,
        count: u32,
        merge: &impl Fn(T, T) -> T,
    ) -> Option<T> {
        let (arrangement, bits) = (self.share.arrangement, self.digit_bits());
        let (mask, mut rest, mut entries) =
            ((1 << bits) - 1, if self.share.len > 0 { count } else { 0 }, 0);
        while rest > 0 {
            arch::keep_rolled();
            (entries, rest) = (entries + (rest & mask), rest >> bits);
        }
        // If a warp can read all of a single column's entries, each warp does, and needs no barrier.
        let is_few = arrangement.column_bits == 0 && entries <= LANES as u32;
        let arrangement = if is_few {
            Arrangement { column_bits: 0, rank_bits: LANES.ilog2() }
        } else {
            arrangement
        };
        let each = (entries + (1 << arrangement.rank_bits) - 1) >> arrangement.rank_bits;
        let (mut own, mut next) = (None, arrangement.rank() * each);
        let end = entries.min(next + each);
        while next < end {
            arch::keep_rolled();
            let (mut later, mut rest, mut shift) = (entries - 1 - next, count, 0);
            while later >= rest & mask {
                arch::keep_rolled();
                (later, rest, shift) = (later - (rest & mask), rest >> bits, shift + bits);
            }
            let entry = self.entry(stage, first + ((rest - later) << shift) - 1);
            // SAFETY: the entry is that of a task that was handed out earlier, or of a block in this cluster.
            own = merge_options(
                own,
                Some(unsafe { self.partials.tags.read::<_, false>(entry) }),
                merge,
            );
            next += 1;
        }
        // SAFETY: the whole block calls `gather` together, and the plan has space for the largest total.
        unsafe { arrangement.exchange::<T, false>(own, merge)[1] }
    }

    /// Publishes this chunk's entry, given the chunk's own total.
    #[inline(always)]
    unsafe fn publish<T: Copy>(
        &self,
        stage: Stage,
        mut total: Option<T>,
        merge: &impl Fn(T, T) -> T,
    ) {
        let (chunk, bits) = (self.partials.chunk, self.digit_bits());
        let others = (1 << (chunk.trailing_ones() / bits.max(1) * bits)) - 1;
        // SAFETY: the whole block has the same chunk, and only one member writes the entry.
        unsafe {
            if others > 0 {
                total =
                    merge_options(self.gather(stage, chunk - others, others, merge), total, merge);
            }
            if let Some(total) = total.filter(|_| self.share.arrangement.rank() == 0) {
                self.partials.tags.publish(self.entry(stage, chunk), total);
            }
        }
    }

    /// Whether this task is the one that publishes the stage's entry for its chunk.
    #[inline(always)]
    fn publishes(&self, stage: Stage) -> bool {
        self.pass.is_none_or(|pass| pass == stage.folds)
    }
}

impl<F: Copy, const W: usize> Team<F> for InChunks<W> {
    shares_items!();

    #[inline(always)]
    unsafe fn total<T: Copy>(
        &self,
        stage: Stage,
        own: impl FnOnce() -> Option<T>,
        merge: &impl Fn(T, T) -> T,
    ) -> Option<Option<T>> {
        // SAFETY: the whole block has the same pass. It waits for later chunks only if they run at once or have published.
        unsafe {
            if self.publishes(stage) {
                self.publish(
                    stage,
                    self.share.arrangement.exchange::<T, false>(own(), merge)[1],
                    merge,
                );
                if self.pass.is_some() {
                    return None;
                }
            }
            Some(self.gather(stage, 0, self.partials.chunks, merge))
        }
    }

    #[inline(always)]
    unsafe fn prefix<T: Copy>(
        &self,
        stage: Stage,
        own: impl FnOnce() -> Option<T>,
        merge: &impl Fn(T, T) -> T,
    ) -> Option<Option<T>> {
        // SAFETY: the whole block has the same pass, and it waits only for earlier chunks.
        unsafe {
            let [before, total] = self.share.arrangement.exchange::<T, true>(own(), merge);
            if self.publishes(stage) {
                self.publish(stage, total, merge);
            }
            Some(merge_options(self.gather(stage, 0, self.partials.chunk, merge), before, merge))
        }
    }

    #[inline(always)]
    unsafe fn result<T: Copy>(
        &self,
        stage: Stage,
        own: impl FnOnce() -> Option<T>,
        merge: &impl Fn(T, T) -> T,
    ) -> Option<(usize, Option<T>)> {
        // SAFETY: the whole block has the same chunk, and only the last chunk waits for the others.
        unsafe {
            self.publish(
                stage,
                self.share.arrangement.exchange::<T, false>(own(), merge)[1],
                merge,
            );
            if self.partials.chunk + 1 < self.partials.chunks {
                return None;
            }
            let total = self.gather(stage, 0, self.partials.chunks, merge);
            (self.share.len > 0 && self.share.arrangement.rank() == 0)
                .then_some((self.group, total))
        }
    }
}

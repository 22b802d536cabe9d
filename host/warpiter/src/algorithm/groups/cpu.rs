//! Chains over groups on the CPU.
//!
//! One thread makes all the passes over a group, which so stays in its cache. Neighbouring columns share cache lines, and
//! go to one thread. A long group is cut into chunks instead, and all threads make each pass together.

use crate::cpu::{
    SMALLEST_BLOCK, block_len, for_each_block_of, map_blocks, panics, partition_point, reserve,
};
use crate::error::Result;
use std::mem::MaybeUninit;
use std::ops::Range;
use warpiter_device::failure::Fault;
use warpiter_device::group::{Chain, Ending, Stage, Team, Work, merge_options};
use warpiter_device::iter::{Index, OutputOf, Raw, RawInput};
use warpiter_device::kernel::groups::Shape;
use warpiter_device::kernel::heads::Offsets;
use warpiter_device::kernel::segments::Path;

/// The most items that one thread goes over several times, which should fit in its cache.
const CHUNK: usize = 1 << 16;
/// The most chunks in a group. Each chunk folds the totals of all.
const MOST_CHUNKS: usize = 1024;
/// The columns that one thread takes together.
const COLUMNS: usize = 16;
/// Independent totals in a commutative fold, which the compiler can keep in vector registers.
const LANES: usize = 16;

/// Some neighbouring groups of one length.
#[derive(Clone, Copy)]
struct Strip {
    /// The number of the first group, and the index of its first item.
    group: usize,
    first: usize,
    columns: usize,
    len: usize,
    /// From one item of a group to the next.
    step: usize,
}

/// Where the chunks of one group keep their totals.
#[derive(Clone, Copy)]
struct Chunks {
    /// A slot of `bytes` bytes for each stage and chunk.
    totals: *mut u8,
    bytes: usize,
    own: usize,
    count: usize,
    /// The stage that this pass makes totals for. Those of earlier stages are there.
    pass: usize,
}

impl Chunks {
    fn slot<T>(&self, stage: Stage, chunk: usize) -> *mut T {
        self.totals.wrapping_add((stage.number * self.count + chunk) * self.bytes).cast()
    }

    /// Stores this chunk's total if the pass is this stage's, and otherwise folds the totals of the first `count` chunks.
    ///
    /// # Safety
    /// Each earlier pass has ended without a panic, and a slot has space for an `Option<T>`.
    unsafe fn exchange<T: Copy>(
        &self,
        stage: Stage,
        count: usize,
        own: impl FnOnce() -> Option<T>,
        merge: &impl Fn(T, T) -> T,
    ) -> Option<Option<T>> {
        // SAFETY: a chunk writes only its own slot, and reads only those of a stage that an earlier pass has filled.
        unsafe {
            if stage.number == self.pass {
                self.slot::<Option<T>>(stage, self.own).write_unaligned(own());
                return None;
            }
            Some((0..count).fold(None, |total, chunk| {
                merge_options(total, self.slot::<Option<T>>(stage, chunk).read_unaligned(), merge)
            }))
        }
    }
}

/// One thread, with one group or one chunk of it. Unless `IS_DENSE`, the items are `step` apart.
struct Alone<I, const IS_DENSE: bool> {
    source: I,
    group: usize,
    /// The index of the group's first item.
    first: usize,
    step: usize,
    positions: Range<usize>,
    chunks: Option<Chunks>,
}

impl<I, const IS_DENSE: bool> Alone<I, IS_DENSE> {
    #[inline(always)]
    fn index(&self, position: usize) -> usize {
        self.first + if IS_DENSE { position } else { position * self.step }
    }
}

impl<I: RawInput, const IS_DENSE: bool> Team<I::Fetched> for Alone<I, IS_DENSE> {
    #[inline(always)]
    unsafe fn fold_own<T: Copy>(
        &self,
        in_order: bool,
        mut item: impl FnMut(usize, I::Fetched) -> T,
        merge: &impl Fn(T, T) -> T,
    ) -> Option<T> {
        // SAFETY: a team is made only for positions whose items are inside the source.
        let mut item =
            |position| item(position, unsafe { self.source.fetch(self.index(position)) });
        let Range { mut start, end } = self.positions;
        let mut total = None;
        if const { size_of::<T>() <= 16 } && !in_order && end - start >= 2 * LANES {
            let mut lanes: [T; LANES] = std::array::from_fn(|lane| item(start + lane));
            start += LANES;
            while end - start >= LANES {
                // LLVM would otherwise vectorise across the steps, with a shuffle for each item.
                std::hint::black_box(());
                lanes
                    .iter_mut()
                    .enumerate()
                    .for_each(|(lane, total)| *total = merge(*total, item(start + lane)));
                start += LANES;
            }
            total = std::hint::black_box(lanes).into_iter().reduce(merge);
        }
        total.into_iter().chain((start..end).map(item)).reduce(merge)
    }

    #[inline(always)]
    unsafe fn total<T: Copy>(
        &self,
        stage: Stage,
        own: impl FnOnce() -> Option<T>,
        merge: &impl Fn(T, T) -> T,
    ) -> Option<Option<T>> {
        let Some(chunks) = &self.chunks else { return Some(own()) };
        // SAFETY: `in_chunks` makes the passes in order, with slots for the work's largest total.
        unsafe { chunks.exchange(stage, chunks.count, own, merge) }
    }

    #[inline(always)]
    unsafe fn prefix<T: Copy>(
        &self,
        stage: Stage,
        own: impl FnOnce() -> Option<T>,
        merge: &impl Fn(T, T) -> T,
    ) -> Option<Option<T>> {
        // SAFETY: `in_chunks` makes the passes in order, with slots for the work's largest total.
        self.chunks
            .map_or(Some(None), |chunks| unsafe { chunks.exchange(stage, chunks.own, own, merge) })
    }

    #[inline(always)]
    unsafe fn result<T: Copy>(
        &self,
        stage: Stage,
        own: impl FnOnce() -> Option<T>,
        merge: &impl Fn(T, T) -> T,
    ) -> Option<(usize, Option<T>)> {
        // SAFETY: this is the one thread of its team, or of its chunk.
        let total = unsafe { self.total(stage, own, merge)? };
        (self.positions.start == 0).then_some((self.group, total))
    }

    #[inline(always)]
    unsafe fn write<C: Chain<Source: RawInput<Fetched = I::Fetched>>>(
        &self,
        chain: &C,
        mut state: C::State,
        output: &impl OutputOf<C::Item>,
    ) {
        for (position, index) in
            self.positions.clone().map(|position| (position, self.index(position)))
        {
            // SAFETY: the item is inside the source, and no other team has its slot.
            unsafe { output.put(index, chain.next(&mut state, position, self.source.fetch(index))) }
        }
    }
}

impl Strip {
    /// Runs the work on these positions of each group.
    ///
    /// # Safety
    /// The strip is inside the work's sequences, and no other thread has these positions.
    unsafe fn run<C: Chain, E: Ending<C::Item>>(
        self,
        work: &Work<C, E>,
        positions: Range<usize>,
        chunks: impl Fn(usize) -> Option<Chunks>,
    ) {
        // A local copy cannot be changed by stores, and so stays in registers.
        let (work, step) = (*work, self.step);
        for column in 0..self.columns {
            let (source, group, first) =
                (work.chain.source(), self.group + column, self.first + column);
            let (positions, chunks) = (positions.clone(), chunks(column));
            // SAFETY: the caller guarantees the items and their slots.
            unsafe {
                if step == 1 {
                    work.run(&Alone::<_, true> { source, group, first, step, positions, chunks });
                } else {
                    work.run(&Alone::<_, false> { source, group, first, step, positions, chunks });
                }
            }
        }
    }

    fn is_long(self) -> bool {
        self.len * self.columns > 4 * CHUNK
    }

    /// Runs the work on a long strip, with all threads.
    ///
    /// # Safety
    /// The strip is inside the work's sequences.
    unsafe fn in_chunks<C: Chain, E: Ending<C::Item>>(self, work: &Work<C, E>) -> Result<()> {
        let (sizes, chunk) =
            (Work::<C, E>::SIZES, (CHUNK / 4 / self.columns).max(self.len.div_ceil(MOST_CHUNKS)));
        let (count, bytes) = (self.len.div_ceil(chunk), sizes.total_bytes);
        let mut totals =
            reserve::with_capacity::<MaybeUninit<u8>>(self.columns * sizes.stages * count * bytes)?;
        let totals = totals.as_mut_ptr().cast::<u8>();
        // SAFETY: the blocks of a pass have different positions, and a pass starts only if the last one has succeeded.
        (0..=sizes.stages).try_for_each(|pass| unsafe {
            for_each_block_of(chunk, self.len, &|positions| {
                let own = positions.start / chunk;
                let chunks = |column| {
                    Some(Chunks {
                        totals: totals.add(column * sizes.stages * count * bytes),
                        bytes,
                        own,
                        count,
                        pass,
                    })
                };
                self.run(work, positions, chunks);
            })
        })
    }
}

/// Runs the work on every group of a shape that has some.
///
/// # Safety
/// The work's sequences are valid for the shape, and in the host's memory.
pub(super) unsafe fn over_shape<C: Chain, E: Ending<C::Item>>(
    work: &Work<C, E>,
    Shape { outer, len, inner }: Shape,
) -> Result<()> {
    let strips = inner.div_ceil(COLUMNS);
    let strip = |number: usize| {
        let (slab, column) =
            if strips > 1 { (number / strips, number % strips * COLUMNS) } else { (number, 0) };
        Strip {
            group: slab * inner + column,
            first: slab * len * inner + column,
            columns: (inner - column).min(COLUMNS),
            len,
            step: inner,
        }
    };
    // SAFETY: the strips are inside the shape, and do not overlap.
    unsafe {
        if strip(0).is_long() {
            return (0..outer * strips).try_for_each(|number| strip(number).in_chunks(work));
        }
        let block = SMALLEST_BLOCK.div_ceil(len.max(1) * strip(0).columns);
        for_each_block_of(block, outer * strips, &|numbers| {
            numbers.for_each(|number| strip(number).run(work, 0..len, |_| None))
        })
    }
}

/// Runs the work on every segment of at most `len` items.
///
/// # Safety
/// The work's sequences are valid for `len` items and for the segments, and in the host's memory.
pub(super) unsafe fn over_segments<S: RawInput<Item: Index>, C: Chain, E: Ending<C::Item>>(
    work: &Work<C, E>,
    offsets: Offsets<S>,
    len: usize,
) -> Result<()> {
    // SAFETY: each segment is checked to lie between its block's two edges, and those to ascend within the input.
    unsafe {
        let path = panics::value_of(|| Path::new(offsets, work.chain.source().len_within(len)))?;
        // Each edge is found once, as an op with state could put it elsewhere the next time.
        let (block, mut edges) = (block_len(path.steps()), vec![(0, path.low)]);
        panics::catch(&mut || {
            for steps in (block..path.steps()).step_by(block) {
                let segment =
                    partition_point(0..path.segments - 1, |segment| path.has_ended(segment, steps));
                edges.push((segment + 1, path.end(segment)));
            }
            edges.push((path.segments, path.high));
            Fault::Offsets.unless(edges.is_sorted_by(|a, b| a.0 <= b.0 && a.1 <= b.1));
        })?;
        let long = map_blocks(1, edges.len() - 1, &|block| {
            let (((first, mut item), (last, last_item)), mut long) =
                ((edges[block.start], edges[block.end]), Vec::new());
            for group in first..last {
                let end = path.end(group);
                Fault::Offsets.unless(item <= end && end <= last_item);
                let strip = Strip { group, first: item, columns: 1, len: end - item, step: 1 };
                if strip.is_long() {
                    long.push(strip)
                } else {
                    strip.run(work, 0..strip.len, |_| None)
                }
                item = end;
            }
            long
        })?;
        long.into_iter().flatten().try_for_each(|strip| strip.in_chunks(work))
    }
}

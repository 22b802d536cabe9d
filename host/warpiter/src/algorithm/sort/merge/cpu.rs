//! Merge sort. Each short segment, and each piece of a long one, is sorted in a thread's own memory. Rounds then
//! merge the pieces. The standard library's sorts are not used, as they can panic if a comparison contradicts itself.

use crate::algorithm::dispatch::OnCpu;
use crate::cpu::{
    SMALLEST_BLOCK, for_each_block, for_each_block_of, map_blocks, panics, partition_point, reserve,
};
use crate::error::Result;
use std::hint::select_unpredictable;
use std::ops::Range;
use warpiter_device::failure::Fault;
use warpiter_device::iter::{RawInput, RawOutput, RawUpdate};
use warpiter_device::kernel::candidates;
use warpiter_device::kernel::sort::{BufferId, DoubleBuffer, MergeSort, Segmentation};
use warpiter_device::op::CompareOp;
use warpiter_device::writing;

/// The most items in a piece.
const PIECE: usize = SMALLEST_BLOCK;
/// Runs of this length are sorted by insertion.
const RUN: usize = 8;

/// A thread's copy of some items, and a second to merge them to.
type Copies<T> = [Vec<T>; 2];

/// Merges the items at two ranges of indices, and gives `put` each with its place in the result.
fn merge<T: Copy>(
    [mut a, mut b]: [Range<usize>; 2],
    get: impl Fn(usize) -> T,
    mut put: impl FnMut(usize, T),
    less: impl Fn(T, T) -> bool,
) {
    let first = a.start + b.start;
    while !a.is_empty() && !b.is_empty() {
        let (p, q) = (get(a.start), get(b.start));
        let takes_b = less(q, p);
        put(a.start + b.start - first, select_unpredictable(takes_b, q, p));
        a.start += usize::from(!takes_b);
        b.start += usize::from(takes_b);
    }
    (a.start + b.start - first..).zip(a.chain(b)).for_each(|(place, index)| put(place, get(index)));
}

fn sort<T: Copy>([items, other]: &mut Copies<T>, less: impl Fn(T, T) -> bool) {
    for run in items.chunks_mut(RUN) {
        for next in 1..run.len() {
            let (item, mut place) = (run[next], next);
            while place > 0 && less(item, run[place - 1]) {
                run[place] = run[place - 1];
                place -= 1;
            }
            run[place] = item;
        }
    }
    other.clone_from(items);
    let mut run = RUN;
    while run < items.len() {
        for (from, to) in items.chunks(2 * run).zip(other.chunks_mut(2 * run)) {
            let middle = run.min(from.len());
            merge(
                [0..middle, middle..from.len()],
                |index| from[index],
                |place, item| to[place] = item,
                &less,
            );
        }
        std::mem::swap(items, other);
        run *= 2;
    }
}

/// One piece of a long segment.
#[derive(Clone)]
struct Piece {
    segment: Range<usize>,
    number: usize,
}

impl Piece {
    /// Where the piece with this number starts, in the same segment.
    fn at(&self, number: usize) -> usize {
        self.segment.end.min(self.segment.start + number * PIECE)
    }

    fn slots(&self) -> Range<usize> {
        self.at(self.number)..self.at(self.number + 1)
    }

    fn rounds(&self) -> u32 {
        self.segment.len().div_ceil(PIECE).next_power_of_two().ilog2()
    }

    /// The runs that a round merges to make it.
    fn runs(&self, round: u32) -> [Range<usize>; 2] {
        let [start, middle, end] = [0, 1, 2]
            .map(|run| self.at((self.number >> (round + 1) << (round + 1)) + (run << round)));
        [start..middle, middle..end]
    }
}

/// The ranges that make each of a round's pieces, given how many items before each are from its first run.
/// Each split is held to the one before it, so every item is taken once whatever the comparison said.
fn share_out(pieces: &[Piece], round: u32, splits: &[usize]) -> Result<Vec<[Range<usize>; 2]>> {
    let mut ranges = reserve::with_capacity::<[Range<usize>; 2]>(pieces.len())?;
    for (index, piece) in pieces.iter().enumerate() {
        let ([a, b], slots) = (piece.runs(round), piece.slots());
        let [i, j] = if slots.start == a.start {
            [a.start, b.start]
        } else {
            ranges[index - 1].clone().map(|range| range.end)
        };
        let allowed = candidates([a.end - i, b.end - j], slots.len());
        let wanted = splits.get(index + 1).map_or(0, |split| (a.start + split).saturating_sub(i));
        let from_a = wanted.clamp(allowed.start, allowed.end);
        ranges.push([i..i + from_a, j..j + slots.len() - from_a]);
    }
    Ok(ranges)
}

type SortRange<'a, T> = dyn Fn(Range<usize>, BufferId, &mut Copies<T>) -> Result<()> + 'a;

/// The segments that start in each block: it sorts the short ones, and returns the others' pieces.
unsafe fn sort_short<S: Segmentation, T>(
    segments: &S,
    len: usize,
    sort: &SortRange<'_, T>,
) -> Result<Vec<Piece>> {
    let mut parts = 2;
    // SAFETY: the caller keeps the memory alive, the offsets are checked first, and segments do not overlap.
    unsafe {
        if S::HAS_OFFSETS {
            panics::catch(&mut || parts = segments.parts())?;
            for_each_block(parts, &|range| range.for_each(|part| segments.check(part, len)))?;
        }
        let offset = |part: usize| if S::HAS_OFFSETS { segments.offset(part) } else { part * len };
        // Each offset is checked as it is used, as an op with state could give another each time.
        let mut starts = reserve::with_capacity(len.div_ceil(PIECE) + 1)?;
        panics::catch(&mut || {
            let first_from = |index| match partition_point(0..parts, |part| offset(part) < index) {
                part if part < parts => (part, offset(part)),
                part => (part, usize::MAX),
            };
            starts.extend((0..=len.div_ceil(PIECE)).map(|k| first_from(len.min(k * PIECE))));
            let is_whole = starts[0].1 == 0 && starts[starts.len() - 1].1 == len;
            Fault::Offsets.unless(
                len == 0
                    || is_whole && starts.is_sorted_by(|a, b| a == b || a.0 < b.0 && a.1 <= b.1),
            );
        })?;
        let pieces = map_blocks(PIECE, len, &|block| {
            let [(first, mut start), (end, limit)] =
                [0, 1].map(|k| starts[block.start / PIECE + k]);
            let (mut pieces, mut copies) = (Vec::new(), [Vec::new(), Vec::new()]);
            for next in first + 1..=end {
                let stop = if next == end { limit } else { offset(next) };
                Fault::Offsets.unless(start <= stop && stop <= limit);
                let segment = std::mem::replace(&mut start, stop)..stop;
                match segment.len().div_ceil(PIECE) {
                    0 | 1 => sort(segment, BufferId::Output, &mut copies)?,
                    count => {
                        reserve::reserve(&mut pieces, count)?;
                        let piece = |number| Piece { segment: segment.clone(), number };
                        pieces.extend((0..count).map(piece));
                    }
                }
            }
            Ok(pieces)
        })?;
        reserve::concat(pieces)
    }
}

unsafe fn merge_round<T: Copy, I: RawInput<Item = T>, O: RawUpdate<Item = T>>(
    buffers: &DoubleBuffer<I, O>,
    pieces: &[Piece],
    round: u32,
    less: impl Fn(T, T) -> bool + Copy,
) -> Result<()> {
    let buffer = |piece: &Piece, round: u32| BufferId::with_moves_left(piece.rounds() - round);
    // SAFETY: the caller's pieces are inside the sort's length, and each has slots of its own in the other
    // buffer.
    unsafe {
        let splits = map_blocks(1, pieces.len(), &|task| {
            let (piece, [a, b]) = (&pieces[task.start], pieces[task.start].runs(round));
            let count = piece.slots().start - a.start;
            partition_point(candidates([a.len(), b.len()], count), |index| {
                let [p, q] = buffers.get(buffer(piece, round), |k| {
                    [a.start + index, b.start + count - 1 - index][k]
                });
                !less(q, p)
            })
        })?;
        let ranges = share_out(pieces, round, &splits)?;
        for_each_block_of(1, pieces.len(), &|task| {
            let (piece, ranges) = (&pieces[task.start], ranges[task.start].clone());
            let (start, output) = (piece.slots().start, buffers.output.current());
            let (to_output, alternate) = (buffers.output, buffers.alternate);
            if buffer(piece, round) == BufferId::Alternate {
                merge(
                    ranges,
                    |index| alternate.get(index),
                    |place, item| to_output.put(start + place, item),
                    less,
                );
            } else {
                merge(
                    ranges,
                    |index| output.get(index),
                    |place, item| alternate.put(start + place, item),
                    less,
                );
            }
        })
    }
}

impl<T: Copy, I: RawInput<Item = T>, O: RawUpdate<Item = T>, S: Segmentation, F: CompareOp<T>> OnCpu
    for MergeSort<I, O, S, F>
{
    unsafe fn run_on_cpu(&self) -> Result<()> {
        // SAFETY: `dispatch::run` requires iterators that are valid for their lengths, and `covered` stays
        // within them.
        unsafe {
            if const { S::HAS_OFFSETS } {
                sort_all(&panics::value_of(|| self.covered())?)
            } else {
                sort_all(self)
            }
        }
    }
}

unsafe fn sort_all<T: Copy, I, O, S, F>(kernel: &MergeSort<I, O, S, F>) -> Result<()>
where
    I: RawInput<Item = T>,
    O: RawUpdate<Item = T>,
    S: Segmentation,
    F: CompareOp<T>,
{
    let MergeSort { buffers, segments, less, .. } = *kernel;
    // SAFETY: `dispatch::run` requires iterators that are valid for their lengths, and blocks write slots of
    // their own.
    unsafe {
        let less = move |a, b| less.apply((a, b));
        let sort_range = |range: Range<usize>, to: BufferId, copies: &mut Copies<T>| {
            for copy in &mut *copies {
                copy.clear();
                reserve::reserve(copy, range.len())?;
            }
            copies[0].extend(range.clone().map(|index| buffers.input.get(index)));
            sort(copies, less);
            writing!(buffers, to, |to| range
                .zip(&copies[0])
                .for_each(|(slot, &item)| to.put(slot, item)));
            Ok(())
        };
        let (mut pieces, mut round) = (sort_short(&segments, buffers.items(), &sort_range)?, 0);
        let sorted = map_blocks(1, pieces.len(), &|task| {
            let piece = &pieces[task.start];
            let buffer = BufferId::with_moves_left(piece.rounds());
            sort_range(piece.slots(), buffer, &mut [Vec::new(), Vec::new()])
        })?;
        sorted.into_iter().collect::<Result<()>>()?;
        while !pieces.is_empty() {
            merge_round(&buffers, &pieces, round, less)?;
            round += 1;
            pieces.retain(|piece| piece.rounds() > round);
        }
        Ok(())
    }
}

//! The first phase of a segmented sort, which sorts the segments and pieces in each tile.
//!
//! A tile starts at a segment's start if there is one just before its nominal start, so short segments are
//! never cut. Whatever the offsets are, no tile has more than its capacity, and each offset is checked by one.

use super::heads::Marks;
use super::{BlockMergeSort, BufferId, EDGES, MergeSort, Segmentation, Span};
use crate::failure::Fault;
use crate::iter::{RawInput, RawUpdate};
use crate::op::CompareOp;
use crate::tuning::{LANES, THREADS};
use crate::{arch, memory, shared, thread, warp};

/// A tile's nominal start.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Edge {
    /// The segment that crosses it, or else an empty one.
    segment: [usize; 2],
    /// Where the tile really starts.
    start: usize,
    /// The first offset after it.
    part: usize,
}

impl Edge {
    #[inline(always)]
    fn address(number: u32) -> u32 {
        shared::address(EDGES) + number * size_of::<Self>() as u32
    }
}

impl<T: Copy, I: RawInput<Item = T>, O: RawUpdate<Item = T>, S: Segmentation, F: CompareOp<T>>
    MergeSort<I, O, S, F>
{
    /// Has a warp find a tile's edge. Edges stay between the first offset and the last, so no tile has the items outside.
    #[inline(always)]
    unsafe fn find_edge(&self, tile: usize, len: usize, parts: usize) -> Edge {
        let at = tile * Self::TILE;
        // SAFETY: each part is below `parts`, of which there are some.
        unsafe {
            let (first, last) = (self.segments.offset(0), self.segments.offset(parts - 1).min(len));
            let mut edge = Edge { segment: [0; 2], start: len, part: parts };
            if at < len {
                edge.part = warp::partition_point(
                    0..parts,
                    LANES,
                    #[inline(always)]
                    |part| self.segments.offset(part) <= at,
                );
                let (start, end) = (
                    self.segments.offset(edge.part.max(1) - 1).min(at),
                    self.segments.offset(edge.part.min(parts - 1)).min(len),
                );
                edge.start = start;
                if at - start > Self::SLACK {
                    (edge.segment, edge.start) = ([start, end], at);
                }
            }
            let part = if tile == 0 { 0 } else { edge.part };
            Edge { start: edge.start.max(first).min(last), part, ..edge }
        }
    }

    /// Checks and marks the offsets between two edges.
    #[inline(always)]
    unsafe fn mark<const N: usize>(
        &self,
        marks: &Marks<N>,
        [head, tail]: [Edge; 2],
        len: usize,
        parts: usize,
    ) {
        let first = head.part.saturating_sub(1);
        let (mut part, mut longest, mut are_good) =
            (first + thread::thread_here() as usize, 0, true);
        // SAFETY: each part is below `parts`, and each place is in the tile.
        unsafe {
            while part < tail.part {
                arch::keep_rolled();
                let (offset, next) =
                    (self.segments.offset(part), self.segments.offset((part + 1).min(parts - 1)));
                are_good &= (offset <= next) & (next <= len);
                if offset < tail.start {
                    marks.mark(offset.saturating_sub(head.start) as u32);
                    longest = next.wrapping_sub(offset).max(longest);
                }
                part += THREADS;
            }
            marks.measure(longest);
            Fault::Offsets.unless(are_good);
            if !are_good {
                arch::raise_to(&raw mut (*self.control()).rounds, u64::MAX);
            }
        }
    }

    /// Sorts `count` tiles from `first`, fewer than there are warps.
    #[inline(always)]
    pub(super) unsafe fn sort_tiles<const N: usize>(
        &self,
        block_sort: &BlockMergeSort<'_, T, F, N>,
        [first, count]: [u32; 2],
        len: usize,
        parts: usize,
    ) {
        let own = thread::thread_here() / LANES as u32;
        // SAFETY: the edges are written before the barrier, and a tile's items are inside the input.
        unsafe {
            if own <= count {
                let edge = self.find_edge((first + own) as usize, len, parts);
                if warp::lane() == 0 {
                    shared::store(Edge::address(own), edge);
                }
                if warp::lane() == 0 && own < count {
                    memory::store::<_, true>(self.crossing((first + own) as usize), edge.segment);
                    if Self::rounds(edge.segment) > 0 {
                        arch::raise_to(
                            &raw mut (*self.control()).rounds,
                            Self::rounds(edge.segment).into(),
                        );
                    }
                }
            }
            let edge = |number: u32| shared::load::<Edge>(Edge::address(number.min(count)));
            for number in 0..count {
                arch::keep_rolled();
                let marks = Marks::<N>::clear();
                thread::sync_threads();
                let [head, tail, next] = [edge(number), edge(number + 1), edge(number + 2)];
                let ahead = if number == 0 { head } else { tail };
                self.buffers.input.prefetch(ahead.start, next.start.saturating_sub(ahead.start));
                self.segments.prefetch_offsets(
                    ahead.part,
                    next.part.saturating_sub(ahead.part).min(2 * Self::CAPACITY),
                );
                self.mark(&marks, [head, tail], len, parts);
                let items = tail.start.saturating_sub(head.start) as u32;
                if items == 0 {
                    thread::sync_threads();
                    continue;
                }
                let span = Span::first::<N>(head.start, items);
                self.load_input::<N>(span);
                block_sort.sort(marks.finish(), span.place, items);
                // Only the pieces at its two ends can have rounds to go. Those in between are done.
                let [head, tail] = [edge(number), edge(number + 1)];
                let within =
                    |index: usize| index.saturating_sub(head.start).min(items as usize) as u32;
                let is_alternate = |edge: Edge| {
                    BufferId::with_moves_left(Self::rounds(edge.segment)) == BufferId::Alternate
                };
                let low = if is_alternate(head) { within(head.segment[1]) } else { 0 };
                let high =
                    if is_alternate(tail) { within(tail.segment[0]).max(low) } else { items };
                for piece in 0..3 {
                    arch::keep_rolled();
                    let (buffer, places) = match piece {
                        0 => (BufferId::Alternate, 0..low),
                        1 => (BufferId::Output, low..high),
                        _ => (BufferId::Alternate, high..items),
                    };
                    if !places.is_empty() {
                        self.store::<N>(
                            buffer,
                            Span {
                                index: head.start + places.start as usize,
                                place: span.place + places.start,
                                len: places.len() as u32,
                            },
                        );
                    }
                }
            }
        }
    }
}

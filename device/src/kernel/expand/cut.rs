//! Cuts an expansion into parts of equal work. Each item is one unit of work, and each tile has a fixed weight.

use super::LIMIT;
use crate::cache::All;
use crate::failure::Fault;
use crate::iter::search;
use crate::memory::load;
use crate::tuning::LANES;
use crate::unroll::inlined;
use crate::warp;
use core::ops::Range;

/// The most parts. It does not depend on the device, so neither does a part's work.
pub const PARTS: usize = 1 << 14;
/// A part has at least so much work, which pays for the search for its start.
const LEAST_SHARE: usize = 1024;

/// Some of the work, in parts.
#[derive(Clone, Copy, Debug)]
pub struct Cut {
    /// The position of each tile's first item, and then the number of items.
    offsets: *const usize,
    tiles: usize,
    weight: usize,
    /// Whether a part starts inside a tile only if that has more items than a share.
    pub(super) keeps_tiles: bool,
    /// The start and the end of the work.
    pub(super) work: [usize; 2],
    /// The number of items in all tiles.
    pub total: usize,
    /// The work in a part.
    pub share: usize,
    /// The parts that have any work.
    pub parts: usize,
}

/// The work of one part.
#[derive(Clone, Debug)]
pub struct Span {
    offsets: *const usize,
    /// The tiles, which are at least one.
    pub(super) tiles: Range<usize>,
    pub(super) positions: Range<usize>,
}

#[inline(always)]
unsafe fn offset(offsets: *const usize, tile: usize) -> usize {
    // SAFETY: the caller gives a tile that exists, or the number of tiles.
    unsafe { load::<_, All, false>(offsets.add(tile)) }
}

impl Cut {
    /// Cuts all of the work of tiles that have these offsets. Too many items are a fault, and leave no work.
    #[inline(always)]
    pub(super) unsafe fn new(offsets: *const usize, tiles: usize, weight: usize) -> Self {
        // SAFETY: there is an offset for the end of the last tile.
        let total = unsafe { offset(offsets, tiles) };
        Fault::Count.unless(total < LIMIT);
        let (tiles, total) = if total < LIMIT { (tiles, total) } else { (0, 0) };
        let work = [0, tiles * weight + total];
        Self { offsets, tiles, weight, keeps_tiles: false, work, total, share: 0, parts: 0 }
            .in_parts(PARTS)
    }

    /// The same work in at most so many parts.
    #[inline(always)]
    pub fn in_parts(self, most: usize) -> Self {
        let work = self.work[1] - self.work[0];
        let share = work.div_ceil(most.max(1)).max(LEAST_SHARE).max(self.weight);
        Self { share, parts: work.div_ceil(share), ..self }
    }

    /// The tile and the position at this much work. If `IN_WARP`, each half of the warp finds one together.
    #[inline(always)]
    pub(super) unsafe fn edge<const IN_WARP: bool>(&self, work: usize) -> (usize, usize) {
        // SAFETY: the search tests only tiles that exist, and the last offset is that of the end.
        unsafe {
            let is_before = inlined!(|tile: usize| (tile + 1) * self.weight
                + offset(self.offsets, tile + 1)
                <= work);
            let tile = if IN_WARP {
                warp::partition_point(0..self.tiles, LANES / 2, is_before)
            } else {
                search(0, self.tiles, is_before)
            };
            let end = offset(self.offsets, self.tiles.min(tile + 1));
            if self.keeps_tiles && end - offset(self.offsets, tile) <= self.share {
                return (tile, offset(self.offsets, tile));
            }
            (tile, (work - tile * self.weight).min(end))
        }
    }

    /// The work of a part. If `IN_WARP`, the warp calls this together.
    ///
    /// # Safety
    /// The offsets are alive, and the part is one of this cut's.
    #[inline(always)]
    pub unsafe fn span<const IN_WARP: bool>(&self, part: usize) -> Span {
        // SAFETY: the caller keeps the offsets alive.
        let edge = inlined!(|part: usize| unsafe {
            self.edge::<IN_WARP>(self.work[1].min(self.work[0] + part * self.share))
        });
        let ((first, start), (last, end)) = if IN_WARP {
            let own = edge(part + warp::lane_id() / (LANES / 2));
            (warp::shuffle(own, 0), warp::shuffle(own, LANES as u32 - 1))
        } else {
            (edge(part), edge(part + 1))
        };
        Span {
            offsets: self.offsets,
            tiles: first..self.tiles.min(last + 1),
            positions: start..end,
        }
    }
}

impl Span {
    /// The position of a tile's first item, or the number of items for the tile after the last.
    #[inline(always)]
    pub(super) unsafe fn offset(&self, tile: usize) -> usize {
        // SAFETY: the caller gives such a tile.
        unsafe { offset(self.offsets, tile) }
    }

    /// Those of a tile's positions that are in the span, counted from its first.
    #[inline(always)]
    pub(super) fn among(&self, Range { start, end }: Range<usize>) -> Range<usize> {
        self.positions.start.saturating_sub(start)
            ..end.min(self.positions.end).saturating_sub(start)
    }

    /// The position of a tile's first item, and those of its items that are in the span, counted from that one.
    #[inline(always)]
    pub(super) unsafe fn overlap(&self, tile: usize) -> (usize, Range<usize>) {
        // SAFETY: the caller gives a tile that exists.
        let (first, end) = unsafe { (self.offset(tile), self.offset(tile + 1)) };
        (first, self.among(first..end))
    }
}

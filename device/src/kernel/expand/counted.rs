//! The rows of an input, and the kernel that measures them.

use super::tile::MOST_PACKED;
use super::{Cut, Maybe, Rows, Span, Tail, count_of, own_warp};
use crate::failure::Fault;
use crate::iter::{Index, RawInput};
use crate::op::RawOp;
use crate::tile::{Grid, Kernel};
use crate::tuning::{LANES, WARPS};
use crate::unroll::{array, inlined};
use crate::{arch, shared, thread, warp};

/// The neighbouring rows that a lane takes.
pub(super) const ROWS: usize = 4;
/// The rows that a warp takes at once.
pub const TILE: usize = ROWS * LANES;

/// The rows and their counts.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Counted<S, C> {
    /// The most rows that there can be.
    pub len: usize,
    /// The position of each tile's first item, and then the number of items. They start as zeros.
    pub offsets: *mut usize,
    /// The rows. One that is absent gives no items.
    pub source: S,
    /// The op that gives a row's count.
    pub count: C,
}
describe!(kernel::expand::Counted<S, C> as "<$0, $1>");

impl<V: Copy, S: RawInput<Item = Option<V>>, C: RawOp<(V,), Out: Index>> Counted<S, C> {
    /// Whether a warp has the registers to load a tile's rows while it works on the tile before.
    const LOADS_AHEAD: bool = size_of::<S::Fetched>() <= 16;

    /// For the CPU: the number of items that a row gives.
    ///
    /// # Safety
    /// The job's memory is alive, and the row exists.
    #[inline(always)]
    pub unsafe fn count_at(&self, row: usize) -> usize {
        // SAFETY: the caller gives such a row.
        unsafe { count_of(&self.count, self.source.get(row)) }
    }

    /// Has the warp walk a span that has at most [`MOST_PACKED`] items.
    #[inline(always)]
    unsafe fn walk_tiles<T: Copy>(
        &self,
        span: &Span,
        tail: &impl Tail<V, T>,
        visit: &mut impl FnMut(usize, Option<T>),
    ) {
        // SAFETY: a span has only tiles that exist, and at least one.
        unsafe {
            let (rows, mut tile) = (self.source.len_within(self.len), span.tiles.start);
            let mut ahead = Self::LOADS_AHEAD.then(inlined!(|| self.fetch(tile, rows)));
            let memory = shared::address(warp::own_number() * Self::PACKED_BYTES);
            let (mut first, mut end) = (span.offset(tile), span.offset(tile + 1));
            while tile < span.tiles.end {
                arch::keep_rolled();
                let (fetched, wanted) = (ahead, span.among(first..end));
                let later = span.offset(span.tiles.end.min(tile + 2));
                if Self::LOADS_AHEAD && tile + 1 < span.tiles.end {
                    ahead = Some(self.fetch(tile + 1, rows));
                }
                if wanted.start < wanted.end {
                    let own = self.finish(
                        tile,
                        rows,
                        fetched.unwrap_or_else(inlined!(|| self.fetch(tile, rows))),
                    );
                    self.walk_tile((memory, tile, own), (first, wanted), tail, visit);
                }
                (tile, first, end) = (tile + 1, end, later);
            }
        }
    }

    /// The last row of a tile that exists, counted from its first.
    #[inline(always)]
    fn last_in(tile: usize, rows: usize) -> u32 {
        (rows - tile * TILE).min(TILE) as u32 - 1
    }

    /// Loads this lane's rows of a tile. The last row stands in for any after it.
    #[inline(always)]
    unsafe fn fetch(&self, tile: usize, rows: usize) -> [S::Fetched; ROWS] {
        let (first, last) = (warp::lane() * ROWS as u32, Self::last_in(tile, rows));
        // SAFETY: the tile exists, no index passes its last row, and vectors are used only if they are aligned.
        unsafe {
            if Self::LOADS_AHEAD && last + 1 == TILE as u32 && self.source.is_aligned(0, ROWS) {
                return self.source.fetch_vector(tile * TILE + first as usize);
            }
            array!(|k| self.source.fetch(tile * TILE + (first + k as u32).min(last) as usize))
        }
    }

    /// Computes those rows.
    #[inline(always)]
    unsafe fn finish(
        &self,
        tile: usize,
        rows: usize,
        fetched: [S::Fetched; ROWS],
    ) -> [Maybe<V>; ROWS] {
        let (first, last) = (warp::lane() * ROWS as u32, Self::last_in(tile, rows));
        array!(|k| if first + k as u32 <= last {
            // SAFETY: the caller gives what the source has fetched.
            Maybe::new(unsafe { self.source.finish(fetched[k]) })
        } else {
            Maybe::new(None)
        })
    }
}

impl<V: Copy, S: RawInput<Item = Option<V>>, C: RawOp<(V,), Out: Index>> Rows for Counted<S, C> {
    type Value = V;
    crate::tile::uses_table!(S);
    const WARP_BYTES: usize = Self::PACKED_BYTES as usize;
    const IS_SMALL: bool = Self::LOADS_AHEAD && size_of::<V>() <= 16;

    #[inline(always)]
    unsafe fn cut(&self) -> Cut {
        // SAFETY: each tile has an offset, and so has the end.
        unsafe { Cut::new(self.offsets, self.source.len_within(self.len).div_ceil(TILE), TILE) }
    }

    #[inline(always)]
    unsafe fn walk<T: Copy>(
        &self,
        mut span: Span,
        tail: &impl Tail<V, T>,
        visit: &mut impl FnMut(usize, Option<T>),
    ) {
        let end = span.positions.end;
        while span.positions.start < end {
            arch::keep_rolled();
            span.positions.end = end.min(span.positions.start + MOST_PACKED);
            // SAFETY: the caller gives a span of this cut, and this is a part of that.
            unsafe { self.walk_tiles(&span, tail, visit) };
            span.positions.start = span.positions.end;
        }
    }

    unsafe fn walk_on_host<T: Copy>(
        &self,
        span: Span,
        tail: &impl Tail<V, T>,
        visit: &mut impl FnMut(usize, Option<T>),
    ) {
        // SAFETY: a span has only tiles that exist, and each row is below the length.
        unsafe {
            let (this, rows) = (*self, self.source.len_within(self.len));
            for tile in span.tiles.clone() {
                let ((offset, wanted), mut first) = (span.overlap(tile), 0);
                if wanted.is_empty() {
                    continue;
                }
                for row in tile * TILE..rows.min((tile + 1) * TILE) {
                    let Some(value) = this.source.get(row) else { continue };
                    let next = first + count_of(&this.count, Some(value));
                    for position in first.max(wanted.start)..next.min(wanted.end) {
                        visit(offset + position, tail.finish((value, position - first)));
                    }
                    first = next;
                }
                Fault::Count.unless(wanted.end <= first);
            }
        }
    }
}

/// The kernel that writes each tile's number of items to the offset after its own.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Measure<S, C>(pub Counted<S, C>);
describe!(kernel::expand::Measure<S, C> as "<$0, $1>");

impl<V: Copy, S: RawInput<Item = Option<V>>, C: RawOp<(V,), Out: Index>> Kernel for Measure<S, C> {
    crate::tile::uses_table!(S);

    fn plan(&mut self, grid: &mut Grid<'_>) -> usize {
        self.0.len.div_ceil(WARPS * TILE).clamp(1, grid.occupancy.resident)
    }

    #[inline(always)]
    unsafe fn run(&self) {
        let mut tile = own_warp();
        // SAFETY: the tile has been checked against the length, and only this warp writes its offset.
        unsafe {
            let rows = self.0.source.len_within(self.0.len);
            while tile * TILE < rows {
                arch::keep_rolled();
                let own = self.0.finish(tile, rows, self.0.fetch(tile, rows));
                let counts: [_; ROWS] = array!(|k| count_of(&self.0.count, own[k].get()));
                let own = counts[0] + counts[1] + counts[2] + counts[3];
                let sum = warp::reduce::<_, false>(own, LANES, &inlined!(|a: usize, b| a + b));
                if warp::lane() == 0 {
                    self.0.offsets.add(tile + 1).write(sum);
                }
                tile += thread::grid_dim_x() * WARPS;
            }
        }
    }
}

//! Rows that are the items of another expansion.
//!
//! Each part of that *outer* expansion is a tile of this one. Its items are made again whenever they are needed, and a warp
//! expands them as they come, one from each lane.

use super::{Cut, Rows, Span, Tail, count_of};
use crate::failure::Fault;
use crate::iter::{Index, RawInput};
use crate::op::RawOp;
use crate::tuning::LANES;
use crate::unroll::{each, inlined};
use crate::{arch, warp};

/// The rows and their counts.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Nested<R, I, C> {
    /// The position of each tile's first item, and then the number of items.
    pub offsets: *const usize,
    /// The rows of the outer expansion.
    pub outer: R,
    /// Its adaptors.
    pub tail: I,
    /// The op that gives the count of one of its items.
    pub count: C,
}
describe!(kernel::expand::Nested<R, I, C> as "<$0, $1, $2>");

impl<V: Copy, R: Rows, I, C> Rows for Nested<R, I, C>
where
    I: RawInput<Fetched = (R::Value, usize), Item = Option<V>>,
    C: RawOp<(V,), Out: Index>,
{
    type Value = V;
    const USES_TABLE: bool = R::USES_TABLE;
    const WARP_BYTES: usize = R::WARP_BYTES;
    const IS_SMALL: bool = false;

    #[inline(always)]
    unsafe fn cut(&self) -> Cut {
        // SAFETY: each part of the outer cut has an offset, and so has the end.
        unsafe {
            let outer = self.outer.cut();
            let mut cut = Cut::new(self.offsets, outer.parts, outer.share);
            cut.keeps_tiles = true;
            cut
        }
    }

    #[inline(always)]
    unsafe fn walk<T: Copy>(
        &self,
        span: Span,
        tail: &impl Tail<V, T>,
        visit: &mut impl FnMut(usize, Option<T>),
    ) {
        let mut tile = span.tiles.start;
        while tile < span.tiles.end {
            arch::keep_rolled();
            // SAFETY: a span has only tiles that exist. A position below the sum of the lanes' counts is that of a row with items.
            unsafe {
                let ((offset, wanted), mut next) = (span.overlap(tile), 0usize);
                if wanted.start < wanted.end {
                    let expand = &mut inlined!(|_, row: Option<V>| {
                        let count = count_of(&self.count, row);
                        let through = warp::scan(count, true, inlined!(|a: usize, b| a + b));
                        let base = next;
                        next = base.saturating_add(warp::shuffle(through, LANES as u32 - 1));
                        let (mut first, end) = (base.max(wanted.start), next.min(wanted.end));
                        while first < end {
                            arch::keep_rolled();
                            let (position, mut owner) = (first + warp::lane_id(), 0);
                            each!(5, |step| if warp::shuffle(through, owner + (16 >> step) - 1)
                                <= position - base
                            {
                                owner += 16 >> step;
                            });
                            let (row, start) =
                                (warp::shuffle(row, owner), warp::shuffle(through - count, owner));
                            let row = if position < end { row } else { None };
                            visit(
                                offset + position,
                                row.and_then(inlined!(
                                    |row| tail.finish((row, position - base - start))
                                )),
                            );
                            first += LANES;
                        }
                    });
                    self.outer.walk(self.outer.cut().span::<true>(tile), &self.tail, expand);
                    Fault::Count.unless(wanted.end <= next);
                }
            }
            tile += 1;
        }
    }

    unsafe fn walk_on_host<T: Copy>(
        &self,
        span: Span,
        tail: &impl Tail<V, T>,
        visit: &mut impl FnMut(usize, Option<T>),
    ) {
        for tile in span.tiles.clone() {
            // SAFETY: a span has only tiles that exist, and each of those is a part of the outer cut.
            unsafe {
                let ((offset, wanted), mut next) = (span.overlap(tile), 0usize);
                if wanted.is_empty() {
                    continue;
                }
                self.outer.walk_on_host(
                    self.outer.cut().span::<false>(tile),
                    &self.tail,
                    &mut |_, row| {
                        let Some(value) = row else { return };
                        let base = next;
                        next = base.saturating_add(count_of(&self.count, row));
                        for position in base.max(wanted.start)..next.min(wanted.end) {
                            visit(offset + position, tail.finish((value, position - base)));
                        }
                    },
                );
                Fault::Count.unless(wanted.end <= next);
            }
        }
    }
}

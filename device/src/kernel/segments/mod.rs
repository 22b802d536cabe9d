//! Folds each segment of an input.
//!
//! Each warp takes an equal share of the [`Path`], and goes along it on its own. Inside a long segment
//! it folds straight from memory. Elsewhere it scans a stage of items, restarting at each offset, and
//! picks out the last of each segment. Only its first segment needs what came before, from a look-back.
//!
//! Short segments that are few, or evenly spread, need no such balancing (`whole.rs`).

mod path;
mod whole;

pub(super) use path::SEGMENT_COST;
pub use path::{Path, steps};
pub use whole::EvenSegments;

use super::heads::{Marks, Offsets};
use crate::failure::Fault;
use crate::iter::OutputOf;
use crate::iter::{Index, Indices, RawInput};
use crate::op::FoldOp;
use crate::op::Lifted;
use crate::tile::{
    self, Grid, Kernel, LookBack, Segmented, Stage, Storage, Tile, TileState, Tiling, fetch, has,
    low_bits,
};
use crate::tuning::{LANES, THREADS, Tuning, WARPS};
use crate::unroll::{array, each, inlined, instance};
use crate::{arch, shared, thread, warp};

/// Rows of 32 offsets that a warp takes with each stage of items.
const ROWS: usize = 8;
/// Stages start at a multiple of this, so that runs are aligned.
const GRAIN: usize = 16;
/// More blocks than any GPU runs at once.
const MOST_BLOCKS: usize = 4096;

/// The kernel of `segmented_reduce`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Segments<In: RawInput, S, O, F> {
    /// For looking back.
    pub tile_state: TileState,
    /// The most items that there can be.
    pub len: usize,
    /// What each fold starts from.
    pub init: In::Item,
    /// The items.
    pub input: In,
    /// One more than there are segments.
    pub offsets: Offsets<S>,
    /// A slot for each segment.
    pub output: O,
    /// The op, which is associative.
    pub op: F,
}
describe!(kernel::Segments<In: RawInput, S, O, F> as "<$0, $1, $2, $3>");

/// Where a warp is in its share.
struct Progress<T> {
    /// The next segment to end, and the first that another warp ends.
    segment: usize,
    last_segment: usize,
    /// The position among the items.
    item: usize,
    last_item: usize,
    /// The fold of this warp's items of that segment so far.
    open: Option<T>,
    /// Once the share's first segment has ended, lane 0 has the fold of this warp's items of it.
    first: Option<Option<T>>,
}

impl<T: Copy, In: RawInput<Item = T>, S: RawInput<Item: Index>, O: OutputOf<T>, F: FoldOp<T>>
    Segments<In, S, O, F>
{
    const ITEMS_PER_THREAD: usize = tile::items_per_thread(size_of::<T>());
    const STREAM: Tiling =
        Tiling::new(In::FOOTPRINT.width(), In::FOOTPRINT, Tuning::COMPILED.long_segment);

    /// Folds `a` and `b`, either of which can be absent.
    ///
    /// # Safety
    /// The op's buffers are alive.
    #[inline(always)]
    pub unsafe fn merge(&self, a: Option<T>, b: Option<T>) -> Option<T> {
        // SAFETY: the job keeps the buffers that the op has captured alive and unwritten.
        unsafe { Lifted(self.op).fold(a, b) }
    }

    /// Writes a segment's result, given the fold of its items.
    ///
    /// # Safety
    /// The memory is alive, and the segment exists.
    #[inline(always)]
    pub unsafe fn put(&self, segment: usize, items: Option<T>) {
        // SAFETY: the caller gives a segment that exists, and the host has checked that the output has a slot
        // for each.
        unsafe {
            self.output.put(
                segment,
                items.map_or(
                    self.init,
                    #[inline(always)]
                    |items| self.op.apply((self.init, items)),
                ),
            )
        }
    }

    /// Folds whole groups of vectors, for as long as they are before `end`.
    #[inline(always)]
    unsafe fn stream<const N: usize, const VECTORS: usize>(
        &self,
        at: &mut Progress<T>,
        end: usize,
    ) {
        // SAFETY: the caller has checked that the items before `end` are inside the input, and that they are
        // aligned.
        unsafe {
            let op = &inlined!(|a, b| self.op.apply((a, b)));
            while at.item + LANES * N * VECTORS <= end {
                let first = at.item + warp::lane_id() * N;
                let fetched: [_; VECTORS] =
                    array!(|r| fetch::<In, N, true>(&self.input, first + r * LANES * N));
                let rows: [T; VECTORS] = array!(|r| {
                    let items = self.input.finish_all(fetched[r]);
                    let mut total = items[0];
                    each!(N, |k| total = if k == 0 { total } else { op(total, items[k]) });
                    total
                });
                at.open = self.merge(at.open, Some(warp::reduce_rows(rows, op)));
                at.item += LANES * N * VECTORS;
            }
        }
    }

    /// The folds of this thread's items since the last of `heads`, in this lane or an earlier one. Lane 0 has
    /// one.
    #[inline(always)]
    unsafe fn scan<const I: usize>(&self, mut items: [T; I], heads: u32) -> [T; I] {
        // SAFETY: the job keeps the buffers that the op has captured alive and unwritten.
        let op = &inlined!(|a, b| unsafe { self.op.apply((a, b)) });
        each!(I, |k| {
            if k > 0 && !has(heads, k) {
                items[k] = op(items[k - 1], items[k]);
            }
        });
        let own = Segmented { heads: heads != 0, open: items[I - 1] };
        let before = warp::previous(
            warp::scan(
                own,
                true,
                #[inline(always)]
                |a, b| a.then(b, op),
            )
            .open,
        );
        let continued = heads.wrapping_sub(1) & !heads;
        each!(I, |k| {
            if has(continued, k) {
                items[k] = op(before, items[k]);
            }
        });
        items
    }

    /// Goes on by one stage of items or [`ROWS`] rows of segments. Returns whether the offsets are good.
    #[inline(always)]
    unsafe fn step<const I: usize>(
        &self,
        path: &Path<S>,
        stage: Stage,
        at: &mut Progress<T>,
    ) -> bool {
        let (lane, start, rows) = (warp::lane(), at.item / GRAIN * GRAIN, (LANES * ROWS) as u32);
        // Places count from `start`. That of a segment that does not end in this step is `beyond`.
        let (from, beyond) = ((at.item - start) as u32, (LANES * I + 1) as u32);
        let most = (at.last_item - start).min(LANES * I) as u32;
        let left = (at.last_segment - at.segment).min(LANES * ROWS) as u32;
        let marks_at = stage.0 + tile::stage_bytes::<T>(I) as u32;
        // The place where each segment starts, and so where the one before ends.
        let edge_at = |segment: u32| marks_at + (4 * LANES) as u32 + 2 * segment;
        // SAFETY: segments are read only below `last_segment`, items only in the path's range, and the stage
        // only where it holds the warp's items.
        unsafe {
            let marks = Marks::<I>::clear(marks_at);
            let ends: [_; ROWS] = array!(|row| {
                let segment = (row * LANES) as u32 + lane;
                (segment < left).then(
                    #[inline(always)]
                    || path.fetch_end(at.segment + segment as usize),
                )
            });
            if from < most {
                stage.fill::<In, I>(&self.input, start, path.low..path.high);
            }
            let (mut are_good, mut ended) = (true, 0);
            if lane == 0 {
                shared::store(edge_at(0), from as u16);
            }
            each!(ROWS, |row| {
                let place = ends[row].map_or(
                    beyond,
                    #[inline(always)]
                    |end| {
                        let end = path.finish_end(end);
                        are_good &= at.item <= end && end <= at.last_item;
                        end.wrapping_sub(start).min(beyond as usize) as u32
                    },
                );
                marks.mark(place);
                shared::store(edge_at((row * LANES) as u32 + lane + 1), place as u16);
                ended += warp::ballot(place < beyond).count_ones();
            });
            let (heads, edge) =
                (marks.take(), |segment| u32::from(shared::load::<u16>(edge_at(segment))));
            let last_end = edge(ended);
            let upto = if ended == rows { last_end } else { most };
            if warp::ballot(!are_good || last_end > most) != 0 {
                return false;
            }

            // Items outside `from..upto` are heads, so that no op sees them.
            let below = |place: u32| low_bits(place.saturating_sub(lane * I as u32));
            let heads = (heads | below(from + 1) | !below(upto)) & low_bits(I as u32);
            let items = if from < most {
                stage.blocked(&self.input, start, path.low..path.high)
            } else {
                [self.init; I]
            };
            let folds: [T; I] = self.scan(items, heads);
            if I > 1 {
                stage.hold(folds);
                warp::sync();
            }
            let fold = inlined!(|start: u32, end: u32| {
                let last = end.clamp(1, beyond - 1) - 1;
                let fold =
                    if I > 1 { stage.read::<T, 1>(last)[0] } else { warp::shuffle(folds[0], last) };
                (start < end).then_some(fold)
            });
            let mut segment = lane;
            while segment - lane < ended {
                arch::keep_rolled();
                let (start, end) = (edge(segment), edge(segment + 1));
                let mut items = fold(start, end);
                if segment == 0 {
                    items = self.merge(at.open, items);
                }
                if segment == 0 && at.first.is_none() {
                    at.first = Some(items);
                } else if segment < ended {
                    self.put(at.segment + segment as usize, items);
                }
                are_good &= start <= end;
                segment += LANES as u32;
            }
            at.open = self.merge(at.open.filter(|_| ended == 0), fold(last_end, upto));
            (at.segment, at.item) = (at.segment + ended as usize, start + upto as usize);
            warp::ballot(!are_good) == 0
        }
    }

    #[inline(always)]
    unsafe fn run_tile<const I: usize>(&self) {
        const HALF: usize = LANES / 2;
        // SAFETY: the launch follows the plan, and the path keeps all indices in range.
        unsafe {
            let len = self.input.len_within(self.len);
            if self.fold_if_short(len) {
                return;
            }
            let (path, tile) = (
                Path::new(self.offsets, len),
                Tile::take::<Self, _>(self.tile_state, &Indices, len),
            );
            let (lane, warps) = (warp::lane_id(), (thread::grid_dim_x() * WARPS).max(1));
            let rank = tile.look_back.number as usize * WARPS + thread::thread_idx_x() / LANES;
            let steps = (rank + lane / HALF) * path.steps().div_ceil(warps);
            let segment = warp::partition_point(
                0..path.segments,
                HALF,
                #[inline(always)]
                |segment| path.has_ended(segment, steps),
            );
            let own = (segment, path.item(segment, steps, LANES * I));
            let ((segment, item), (last_segment, last_item)) =
                (warp::shuffle(own, 0), warp::shuffle(own, HALF as u32));
            let mut at =
                Progress { segment, last_segment, item, last_item, open: None, first: None };
            let mut are_good = segment <= last_segment && item <= last_item;
            let stream = instance! {
                Self::stream::<N, VECTORS>;
                N = Self::STREAM.width, in [1, 2, 4, 8, 16];
                VECTORS = Self::STREAM.vectors, in [1, 2, 4, 8];
            };
            while are_good {
                arch::keep_rolled();
                let end = if at.segment < last_segment {
                    path.end(at.segment).min(last_item)
                } else {
                    last_item
                };
                if self.input.is_aligned(at.item, Self::STREAM.width) {
                    stream(self, &mut at, end);
                }
                if at.segment == last_segment && at.item == last_item {
                    break;
                }
                are_good = self.step::<I>(&path, tile.stage(), &mut at);
            }
            Fault::Offsets.unless(are_good);

            let own = Segmented { heads: segment < last_segment, open: at.open };
            let before = tile.look_back.warp_prefix(
                own,
                WARPS as u32,
                #[inline(always)]
                |a, b| {
                    a.then(
                        b,
                        #[inline(always)]
                        |a, b| self.merge(a, b),
                    )
                },
            );
            if let Some(first) = at.first {
                self.put(segment, self.merge(before.and_then(|before| before.open), first));
            }
        }
    }
}

impl<T: Copy, In: RawInput<Item = T>, S: RawInput<Item: Index>, O: OutputOf<T>, F: FoldOp<T>>
    LookBack for Segments<In, S, O, F>
{
    type Summary = Segmented<bool, Option<T>>;
    const TILE: usize = THREADS * Self::ITEMS_PER_THREAD;
    /// After the items come the marks, and the places of the offsets.
    const WARP_BYTES: usize = tile::stage_bytes::<T>(Self::ITEMS_PER_THREAD)
        + (4 * LANES + 2 * (LANES * ROWS + 1)).next_multiple_of(128);

    fn tiles(steps: usize) -> usize {
        steps.div_ceil(Self::TILE / 2).clamp(1, MOST_BLOCKS)
    }
}

impl<T: Copy, In: RawInput<Item = T>, S: RawInput<Item: Index>, O: OutputOf<T>, F: FoldOp<T>> Kernel
    for Segments<In, S, O, F>
{
    crate::tile::uses_table!(In, S, O);
    crate::tile::has_init!(T);
    const SHARED_BYTES: usize = tile::shared_bytes::<Self>();

    fn storage(&mut self) -> Storage<'_> {
        Storage::TileState(
            &mut self.tile_state,
            Self::workspace(steps(self.len, self.offsets.most)),
        )
    }

    fn plan(&mut self, grid: &mut Grid<'_>) -> usize {
        Self::tiles(steps(self.len, self.offsets.most)).min(grid.occupancy.resident)
    }

    #[inline(always)]
    unsafe fn run(&self) {
        if const { size_of::<T>() == 1 } {
            // `ptxas` would give each byte that is loaded a register, and leave room for only two blocks.
            arch::expect_blocks::<4>();
        }
        // SAFETY: the launch follows the plan, and the host has checked the iterators for the planned length.
        unsafe {
            instance!(Self::run_tile::<I>; I = Self::ITEMS_PER_THREAD, in [1, 2, 4, 8, 16, 32];)(
                self,
            )
        }
    }
}

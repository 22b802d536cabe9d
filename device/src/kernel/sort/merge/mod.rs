//! Merge sort, of a whole sequence or of each of its segments.
//!
//! Blocks first sort tiles. A segment that spans several is then in sorted *pieces*, and each round merges
//! its runs of pieces two by two, so the work depends on the segments' lengths and not on where they lie.
//! The first phase puts each piece on the side from which its last round ends in the output. A whole sequence
//! of a few pieces takes one round for all of them (`multiway.rs`).

mod block_sort;
mod heads;
mod moves;
mod multiway;
mod rounds;
mod segments;

use block_sort::BlockMergeSort;

use super::{BufferId, DoubleBuffer};
use crate::iter::{Index, RawInput, RawUpdate};
use crate::kernel::Shifted;
use crate::kernel::heads::{Heads, Offsets, Unbroken};
use crate::op::CompareOp;
use crate::tile::{Grid, Kernel, Phases, WorkQueue, Workspace};
use crate::tuning::{THREADS, Tuning, WARPS};
use crate::unroll::instance;
use crate::{arch, thread, writing};

use moves::Span;

/// The most shared memory for a tile's items, if a thread has only one.
const TILE_BYTES: usize = 40 << 10;
/// A tile starts at a segment that starts up to this fraction of a tile before its nominal place.
const SLACK_SHARE: usize = 16;

/// Longer than a GPU takes to start all of its blocks.
const HEAD_START_NS: u32 = 3000;

/// Shared memory has a word at which each two warps meet,
const MEETINGS: u32 = 32;
/// one word, one for each warp and two for each thread about the tile's heads,
const LENGTHS: u32 = OCCUPIED + 4 * WARPS as u32;
const OCCUPIED: u32 = MEETINGS + 4 * WARPS as u32;
const MARKS: u32 = 128;
const EXTENTS: u32 = MARKS + 4 * THREADS as u32;
/// what the block has found out about its tiles' edges,
const EDGES: u32 = EXTENTS + 4 * THREADS as u32;
/// and the items.
const ITEMS: u32 = EDGES + rounds::EDGES_BYTES;

/// The start of the workspace. With offsets, the segment that crosses each tile's start follows, and otherwise the bits of
/// a multiway merge.
#[repr(C, align(128))]
struct Control {
    queue: WorkQueue,
    /// The most rounds that any segment needs, or `u64::MAX` if the offsets are bad.
    rounds: u64,
    /// A bit for each round in which the comparison contradicted itself.
    tangled: u64,
}

/// What cuts a sort's items into segments. The methods are safe to call as those of [`Heads`] are.
#[expect(clippy::missing_safety_doc, reason = "stated once, above")]
pub trait Segmentation: Heads {
    /// One of the [`parts`](Heads::parts).
    unsafe fn offset(&self, _part: usize) -> usize {
        0
    }

    /// Has L2 fetch some of them. A whole block calls it.
    fn prefetch_offsets(&self, _part: usize, _count: usize) {}
}

impl Segmentation for Unbroken {}

impl<S: RawInput<Item: Index>> Segmentation for Offsets<S> {
    #[inline(always)]
    unsafe fn offset(&self, part: usize) -> usize {
        // SAFETY: the caller gives a part that exists, and the host has checked that each part has an offset.
        unsafe { self.get(part) }
    }

    #[inline(always)]
    fn prefetch_offsets(&self, part: usize, count: usize) {
        self.offsets.prefetch(part, count);
    }
}

/// The merge sort kernel.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct MergeSort<I, O: RawUpdate, S, F> {
    /// See [`Self::workspace`].
    pub workspace: *mut u8,
    /// The items.
    pub buffers: DoubleBuffer<I, O>,
    /// The segments, each of which is sorted by itself.
    pub segments: S,
    /// The order.
    pub less: F,
}
describe!(kernel::sort::MergeSort<I, O: RawUpdate, S, F> as "<$0, $1, $2, $3>");

impl<T: Copy, I: RawInput<Item = T>, O: RawUpdate<Item = T>, S: Segmentation, F: CompareOp<T>>
    MergeSort<I, O, S, F>
{
    const ITEM_BYTES: usize = DoubleBuffer::<I, O>::ITEM_BYTES;
    /// The number is odd, so that neighbouring threads' items start in different banks.
    const ITEMS_PER_THREAD: usize = {
        let (rows, mut row) = (Tuning::COMPILED.merge_sort_items, 0);
        while rows[row].0 < Self::ITEM_BYTES {
            row += 1;
        }
        rows[row].1
    };
    /// The most items in a tile.
    const CAPACITY: usize = {
        let fit = TILE_BYTES / Self::ITEM_BYTES;
        if fit < THREADS { fit } else { THREADS * Self::ITEMS_PER_THREAD }
    };
    const SLACK: usize = if S::HAS_OFFSETS { Self::CAPACITY / SLACK_SHARE } else { 0 };
    /// The distance between tiles' nominal starts.
    const TILE: usize = Self::CAPACITY - Self::SLACK;

    /// The workspace that a sort of at most `len` items needs.
    #[inline(always)]
    pub fn workspace(len: usize) -> Workspace {
        let more = if S::HAS_OFFSETS {
            (len / Self::TILE + 1) * size_of::<[usize; 2]>()
        } else {
            len.min(Self::MOST_MULTIWAY).next_multiple_of(Self::TILE) / 8
        };
        Workspace { zeroed: size_of::<Control>(), bytes: size_of::<Control>() + more }
    }

    /// The sort of just the items that are in a segment, for the CPU. The kernel has no registers to spare for it.
    ///
    /// # Safety
    /// The memory behind the iterators is alive.
    #[inline(always)]
    pub unsafe fn covered(&self) -> MergeSort<Shifted<I>, Shifted<O>, S, F> {
        // SAFETY: the caller keeps the memory alive.
        let (range, segments) = unsafe { self.segments.covered(self.buffers.items()) };
        let buffers = DoubleBuffer {
            len: range.len(),
            input: Shifted { whole: self.buffers.input, first: range.start },
            output: Shifted { whole: self.buffers.output, first: range.start },
            alternate: self.buffers.alternate,
        };
        MergeSort { workspace: self.workspace, buffers, segments, less: self.less }
    }

    #[inline(always)]
    fn control(&self) -> *mut Control {
        self.workspace.cast()
    }

    /// Where the segment that crosses a tile's start is noted.
    #[inline(always)]
    fn crossing(&self, tile: usize) -> *mut [usize; 2] {
        self.control().wrapping_add(1).cast::<[usize; 2]>().wrapping_add(tile)
    }

    /// The tile that has a segment's first piece.
    #[inline(always)]
    fn first_tile(start: usize) -> usize {
        (start + Self::SLACK) / Self::TILE
    }

    /// The rounds that a segment needs.
    #[inline(always)]
    fn rounds([start, end]: [usize; 2]) -> u32 {
        usize::BITS
            - (end.saturating_sub(1) / Self::TILE)
                .saturating_sub(Self::first_tile(start))
                .leading_zeros()
    }

    /// See [`moves::load`]. It ends with a barrier.
    #[inline(always)]
    unsafe fn load_input<const N: usize>(&self, span: Span) {
        // SAFETY: the whole block calls this with a span inside the sort's length.
        unsafe { moves::load::<_, N>(&self.buffers.input, [span, Span { len: 0, ..span }]) };
        thread::sync_threads();
    }

    #[inline(always)]
    unsafe fn store<const N: usize>(&self, to: BufferId, span: Span) {
        // SAFETY: the whole block calls this with spans inside the sort's length, and both buffers are that
        // long.
        writing!(self.buffers, to, |to| unsafe { moves::store::<_, N>(&to, span) })
    }

    #[inline(always)]
    unsafe fn sort_phases<const N: usize>(&self, phases: &mut Phases, len: usize, is_last: bool) {
        // SAFETY: the workspace is the plan's, and each phase reads only what earlier ones wrote.
        unsafe {
            let (block_sort, parts) =
                (&BlockMergeSort::<T, F, N>::new(&self.less), self.segments.parts());
            let (tiles, mut rounds) =
                (len.div_ceil(Self::TILE).max(usize::from(S::HAS_OFFSETS)), Self::rounds([0, len]));
            if S::HAS_OFFSETS && parts == 0 {
                return;
            }
            let piece = || Self::multiway_piece(len);
            let tiles = piece().map_or(tiles, |piece| (len as u32).div_ceil(piece.max(1)) as usize);
            // A task's search of the offsets serves several tiles, if that leaves each block a few tasks.
            let (tiles, blocks) = (tiles as u32, (thread::grid_dim_x() as u32).max(1));
            let each =
                if S::HAS_OFFSETS { (tiles / blocks / 8).clamp(1, WARPS as u32 - 1) } else { 1 };
            // LLVM does not always see through `clamp`, and a division that could panic would slow every barrier.
            phases.phase(
                tiles.div_ceil(each.max(1)),
                #[inline(always)]
                |task| {
                    if const { S::HAS_OFFSETS } {
                        return self.sort_tiles(
                            block_sort,
                            [task * each, each.min(tiles - task * each)],
                            len,
                            parts,
                        );
                    }
                    let tile = piece().map_or(Self::TILE, |piece| piece as usize);
                    let start = task as usize * tile;
                    let span = Span::first::<N>(start, (len - start).min(tile) as u32);
                    self.load_input::<N>(span);
                    block_sort.sort(Unbroken, span.place, span.len);
                    let moves = piece().map_or(
                        rounds,
                        #[inline(always)]
                        |piece| {
                            self.clear_slots(task, piece);
                            1
                        },
                    );
                    self.store::<N>(BufferId::with_moves_left(moves), span);
                },
            );
            if is_last && rounds == 0 {
                return;
            }
            if S::HAS_OFFSETS {
                rounds =
                    u32::try_from(phases.wait_for(&raw mut (*self.control()).rounds)).unwrap_or(0);
            } else {
                phases.wait();
            }
            if const { Self::MOST_MULTIWAY > 0 }
                && let Some(piece) = piece()
            {
                return self.merge_all(phases, [len as u32, piece]);
            }
            self.merge_pieces(phases, block_sort, len, rounds);
        }
    }

    /// Joins the phases whose work queue is in a workspace.
    #[inline(always)]
    pub(super) unsafe fn join(workspace: *mut u8) -> Phases {
        // SAFETY: the launch gave the sort a workspace that starts with zeroed control words.
        unsafe { Phases::join(&raw mut (*workspace.cast::<Control>()).queue) }
    }

    /// Sorts `len` items, as the next phases of the grid. Unless they are the last, it waits for their end.
    #[inline(always)]
    pub(super) unsafe fn sort(&self, phases: &mut Phases, len: usize, is_last: bool) {
        // SAFETY: every block of the launch calls `sort`, and the plan has sized the buffers for `len` items.
        unsafe {
            instance!(Self::sort_phases::<N>; N = Self::ITEMS_PER_THREAD, in [1, 3, 5, 7, 11, 19];)(
                self, phases, len, is_last,
            )
        }
    }
}

impl<T: Copy, I: RawInput<Item = T>, O: RawUpdate<Item = T>, S: Segmentation, F: CompareOp<T>>
    Kernel for MergeSort<I, O, S, F>
{
    const USES_TABLE: bool = DoubleBuffer::<I, O>::USES_TABLE || S::FOOTPRINT.has_views;
    const SHARED_BYTES: usize = ITEMS as usize
        + (Self::CAPACITY + moves::overhead(Self::ITEMS_PER_THREAD)) * Self::ITEM_BYTES;

    fn plan(&mut self, grid: &mut Grid<'_>) -> usize {
        let (len, resident) = (self.buffers.len, grid.occupancy.resident);
        let tasks = |piece| Self::multiway_tasks([len as u32, piece], resident as u32).1 as usize;
        Self::multiway_piece(len).map_or(len.div_ceil(Self::TILE), tasks).clamp(1, resident)
    }

    #[inline(always)]
    unsafe fn run(&self) {
        // These sorts would take a few registers too many for the last of their blocks.
        if const { Self::ITEM_BYTES == 4 && !S::HAS_OFFSETS } {
            arch::expect_blocks::<4>();
        } else if const { matches!(Self::ITEM_BYTES, 13..=16) } {
            arch::expect_blocks::<3>();
        }
        // The first blocks are on different multiprocessors, so the others give them a start on the pieces.
        let len = self.buffers.len;
        if Self::multiway_piece(len)
            .is_some_and(|piece| thread::block_idx_x() * piece as usize >= len)
        {
            arch::pause(HEAD_START_NS);
        }
        // SAFETY: the launch follows the plan, and the host has checked the iterators for the planned length.
        unsafe { self.sort(&mut Self::join(self.workspace), self.buffers.items(), true) }
    }
}

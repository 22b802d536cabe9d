//! The rounds that merge a segment's pieces.
//!
//! A task is a few neighbouring tiles. The block first finds how the merge splits at each one's start, and
//! then makes each piece. A comparison that contradicts itself can give splits that cross, which would
//! lose items. The round is then done again, with splits that leave each piece where it is.

use super::{BlockMergeSort, BufferId, EDGES, MergeSort, Segmentation, Span, moves};
use crate::iter::{RawInput, RawUpdate};
use crate::kernel::merge::split;
use crate::kernel::sort::rereading;
use crate::op::CompareOp;
use crate::tile::Phases;
use crate::tuning::{LANES, WARPS};
use crate::unroll::each;
use crate::{arch, cache, memory, shared, thread, warp};

/// The most tiles in a task.
const MOST_TILES: usize = 31;
/// The lanes that search for each tile's start, if there are too many tiles for a warp each.
const FEW_LANES: usize = 4;
/// Shared memory has a task's cuts, and then its pieces, which end with an empty one.
const PIECES: u32 = EDGES + ((MOST_TILES + 1) * size_of::<Cut>()) as u32;
pub(super) const EDGES_BYTES: u32 =
    PIECES - EDGES + (2 * (MOST_TILES + 1) * size_of::<Piece>()) as u32;

/// The merge that a tile's start is in.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Cut {
    /// Where the merge's first run starts, where its second run starts, and where the second ends.
    runs: [usize; 3],
    /// How many of the merge's items before the tile's start are from the first run.
    from_first: usize,
    /// The rounds that its segment has left, with this one. If that is 0, there is no merge.
    rounds: u32,
    /// Whether the piece before it is its segment's first, which starts at no tile's start.
    follows_first: bool,
}

impl Cut {
    #[inline(always)]
    fn address(number: u32) -> u32 {
        shared::address(EDGES) + number * size_of::<Self>() as u32
    }
}

/// The items that make one piece.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Piece {
    starts: [usize; 2],
    lens: [u16; 2],
    /// The `rounds` of the piece's [`Cut`].
    rounds: u32,
    /// Where this piece starts.
    start: usize,
}

impl Piece {
    const NONE: Self = Self { starts: [0; 2], lens: [0; 2], rounds: 0, start: 0 };

    #[inline(always)]
    fn address(number: u32) -> u32 {
        shared::address(PIECES) + number * size_of::<Self>() as u32
    }

    #[inline(always)]
    fn spans<const N: usize>(&self) -> [Span; 2] {
        let a = Span::first::<N>(self.starts[0], self.lens[0].into());
        [a, a.followed_by::<N>(self.starts[1], self.lens[1].into())]
    }
}

impl<T: Copy, I: RawInput<Item = T>, O: RawUpdate<Item = T>, S: Segmentation, F: CompareOp<T>>
    MergeSort<I, O, S, F>
{
    /// Notes the cut at each of `count` tiles from `first`, and at the next. A group of `lanes` finds each.
    #[inline(always)]
    unsafe fn cut(
        &self,
        [first, count]: [u32; 2],
        len: usize,
        (round, is_again): (u32, bool),
        lanes: usize,
    ) {
        let own = || thread::thread_here() >> lanes.trailing_zeros();
        let place = || {
            (own() <= count && thread::thread_here() as usize & (lanes - 1) == 0)
                .then_some(Cut::address(own()))
        };
        let tile = Some((first + own()) as usize)
            .filter(|&tile| own() <= count && tile * Self::TILE < len);
        // SAFETY: the first phase noted each tile's segment, which is inside the items.
        unsafe {
            let segment @ [start, end] = match tile {
                Some(tile) if S::HAS_OFFSETS => {
                    memory::load::<_, cache::All, true>(self.crossing(tile))
                }
                Some(1..) => [0, len],
                _ => [0, 0],
            };
            let (rounds, first) =
                (Self::rounds(segment).saturating_sub(round), Self::first_tile(start));
            let piece = tile.filter(|_| rounds > 0).map_or(0, |tile| tile - first);
            let at = |piece: usize| {
                if piece == 0 { start } else { end.min((first + piece) * Self::TILE) }
            };
            let group = piece >> (round + 1) << (round + 1);
            let runs @ [a, b, b_end] =
                [at(group), at(group + (1 << round)), at(group + (2 << round))];
            let (count, buffer) = (at(piece) - a, BufferId::with_moves_left(rounds));
            if let Some(place) = place() {
                shared::store(
                    place,
                    Cut { runs, from_first: 0, rounds, follows_first: piece == 1 },
                );
            }
            let from_first = if is_again {
                count.min(b - a)
            } else {
                split(
                    [b - a, b_end - b],
                    count,
                    Self::TILE,
                    lanes,
                    #[inline(always)]
                    |index| {
                        rereading!(self.buffers, buffer, |items| {
                            let [q, p] = items.finish_all([
                                items.fetch(b + count - 1 - index),
                                items.fetch(a + index),
                            ]);
                            !self.less.apply((q, p))
                        })
                    },
                )
            };
            if let Some(place) = place() {
                shared::store(place + core::mem::offset_of!(Cut, from_first) as u32, from_first);
            }
        }
    }

    /// In a task from tile `first`, the piece that ends at (if `slot` is even) or starts at tile `slot / 2`.
    #[inline(always)]
    unsafe fn piece(&self, first: usize, slot: u32, round: u32) -> Option<Piece> {
        // SAFETY: the task has noted the cuts at each of its tiles and at the next.
        let read = |tile: u32| unsafe { shared::load::<Cut>(Cut::address(tile)) };
        let (cut, at) = (read(slot / 2), (first + slot as usize / 2) * Self::TILE);
        let [a, b, end] = cut.runs;
        let ((start, low), (stop, high)) = match slot % 2 {
            _ if cut.rounds == 0 => return None,
            0 if cut.follows_first => ((a, 0), (at, cut.from_first)),
            0 => return None,
            _ if at + Self::TILE < end => {
                ((at, cut.from_first), (at + Self::TILE, read(slot / 2 + 1).from_first))
            }
            _ => ((at, cut.from_first), (end, b - a)),
        };
        let (count, from_a) = (stop - start, high.wrapping_sub(low));
        if from_a > count {
            // SAFETY: the workspace is alive.
            unsafe { arch::set_bits(&raw mut (*self.control()).tangled, 1 << round) };
            return None;
        }
        let (starts, lens) =
            ([a + low, b + (start - a - low)], [from_a as u16, (count - from_a) as u16]);
        Some(Piece { starts, lens, rounds: cut.rounds, start })
    }

    /// Has the first warp list the pieces of a task of `count` tiles, a lane to a tile.
    #[inline(always)]
    unsafe fn list_pieces(&self, first: usize, count: u32, round: u32) {
        let (lane, mut listed) = (thread::thread_here(), 0);
        // SAFETY: the ranges are inside the buffers, and the list in shared memory has two pieces for each
        // lane.
        unsafe {
            for buffer in 0..2 {
                arch::keep_rolled();
                let piece =
                    if lane < count { self.piece(first, 2 * lane + buffer, round) } else { None };
                let lanes = warp::ballot(piece.is_some());
                if let Some(piece) = piece {
                    shared::store(
                        Piece::address(listed + (lanes & ((1 << lane) - 1)).count_ones()),
                        piece,
                    );
                }
                listed += lanes.count_ones();
            }
            if lane == 0 {
                shared::store(Piece::address(listed), Piece::NONE);
            }
        }
    }

    /// Does one round for `count` tiles from `first`.
    #[inline(always)]
    unsafe fn merge_tiles<const N: usize>(
        &self,
        block_sort: &BlockMergeSort<'_, T, F, N>,
        [first, count]: [u32; 2],
        len: usize,
        (round, lanes): ((u32, bool), usize),
    ) {
        // SAFETY: each split is inside its runs, and a piece has no more items than a tile.
        unsafe {
            self.cut([first, count], len, round, lanes);
            thread::sync_threads();
            if thread::thread_here() < LANES as u32 {
                self.list_pieces(first as usize, count, round.0);
            }
            thread::sync_threads();
            for number in 0.. {
                arch::keep_rolled();
                let piece: Piece = shared::load(Piece::address(number));
                if piece.rounds == 0 {
                    return;
                }
                let [a, b] = piece.spans::<N>();
                let from = BufferId::with_moves_left(piece.rounds);
                rereading!(self.buffers, from, |from| moves::load::<_, N>(&from, [a, b]));
                thread::sync_threads();
                let next: Piece = shared::load(Piece::address(number + 1));
                each!(2, |run| {
                    self.buffers.prefetch(
                        BufferId::with_moves_left(next.rounds),
                        next.starts[run],
                        next.lens[run].into(),
                    )
                });
                let both = Span::first::<N>(piece.start, a.len + b.len);
                let is_merged = block_sort.merge(
                    [a.place..a.place + a.len, b.place..b.place + b.len],
                    both.place,
                    0,
                );
                thread::sync_threads();
                for run in 0..if is_merged { 1 } else { 2 } {
                    arch::keep_rolled();
                    // Reading it again frees its registers meanwhile.
                    let piece: Piece = shared::load(Piece::address(number));
                    let [a, b] = piece.spans::<N>();
                    let span = match run {
                        _ if is_merged => Span::first::<N>(piece.start, a.len + b.len),
                        0 => Span { index: piece.start, ..a },
                        _ => Span { index: piece.start + a.len as usize, ..b },
                    };
                    self.store::<N>(BufferId::with_moves_left(piece.rounds - 1), span);
                }
            }
        }
    }

    /// Does so many rounds, as the grid's next phases.
    #[inline(always)]
    pub(super) unsafe fn merge_pieces<const N: usize>(
        &self,
        phases: &mut Phases,
        block_sort: &BlockMergeSort<'_, T, F, N>,
        len: usize,
        rounds: u32,
    ) {
        let (tiles, blocks) =
            (len.div_ceil(Self::TILE) as u32, (thread::grid_dim_x() as u32).max(1));
        let waves = tiles.div_ceil(MOST_TILES as u32).div_ceil(blocks).max(1);
        let share = tiles.div_ceil(blocks).div_ceil(waves).max(1);
        let (mut round, mut is_again) = (0, false);
        while round < rounds {
            arch::keep_rolled();
            // SAFETY: every block of the launch runs this phase, and each task merges its own tiles of the
            // buffers.
            let tangled = unsafe {
                phases.phase(
                    tiles.div_ceil(share),
                    #[inline(always)]
                    |task| {
                        let tiles = [task * share, share.min(tiles - task * share)];
                        let lanes = if (share as usize) < WARPS { LANES } else { FEW_LANES };
                        self.merge_tiles(
                            block_sort,
                            tiles,
                            len,
                            ((arch::anew(round), is_again), lanes),
                        )
                    },
                );
                phases.wait_for(&raw mut (*self.control()).tangled)
            };
            is_again = !is_again && tangled >> round & 1 != 0;
            round += u32::from(!is_again);
        }
    }
}

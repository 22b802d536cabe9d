//! Scans in one pass, over the whole input or over each of its segments.

use super::Shifted;
use super::heads::Heads;
use crate::iter::OutputOf;
use crate::iter::{RawInput, Zip2};
use crate::op::FoldOp;
use crate::tile::{
    self, Drawn, HeadCount, Kernel, LookBack, Segmented, Stage, Tile, TileState, has, most,
};
use crate::tuning::{LANES, THREADS, Tuning};
use crate::unroll::{each, inlined, instance};
use crate::{arch, thread, warp};
use core::ops::Range;

/// The kind of scan in which each slot has the fold up to its item.
pub const INCLUSIVE: u8 = 0;
/// The same kind, from an initial value. A scan with no segments can be without one.
pub const SEEDED: u8 = 1;
/// The kind in which each slot has the fold of an initial value and the items before it.
pub const EXCLUSIVE: u8 = 2;

/// The scan kernel. Each block reads its tile before it writes it, so the output can be the input.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Scan<In: RawInput, O, F, H, const KIND: u8 = INCLUSIVE> {
    /// For looking back.
    pub tile_state: TileState,
    /// The most items that there can be.
    pub len: usize,
    /// What each segment starts from. See the kinds for when there is one.
    pub init: Option<In::Item>,
    /// Whether the slot after the last item gets the fold of all. Only an exclusive scan with no segments has that.
    pub has_total: bool,
    /// The items.
    pub input: In,
    /// The output, which gets a fold for each item.
    pub output: O,
    /// The op, which is associative.
    pub op: F,
    /// Where segments start.
    pub heads: H,
}
describe!(kernel::Scan<In: RawInput, O, F, H; const KIND: u8> as "<$0, $1, $2, $3, $4>");

impl<T: Copy, In: RawInput<Item = T>, O: OutputOf<T>, F: FoldOp<T>, H: Heads, const KIND: u8>
    Scan<In, O, F, H, KIND>
{
    /// Heads have a bit each in a word. Without them, a thread can take more than 32 small items.
    const ITEMS_PER_THREAD: usize = match size_of::<T>() {
        size @ (1 | 2) if size_of::<H::HeadCount>() == 0 => Tuning::COMPILED.scan_bytes / size,
        size => tile::items_per_thread(most(size, H::KEY_BYTES)),
    };
    /// The items that a thread has in registers at a time. A few leave registers for as many blocks as shared memory does.
    const CHUNK: usize = match Self::ITEMS_PER_THREAD / 4 {
        0 => 1,
        items @ ..16 => items,
        _ => 16,
    };

    /// Each warp marks the heads that offsets give in so much shared memory, before its stage.
    const MARKS_BYTES: usize = if H::HAS_OFFSETS { 4 * LANES } else { 0 };

    /// The number of items.
    ///
    /// # Safety
    /// The memory behind the iterators and the op is alive, as for each method below.
    #[inline(always)]
    pub unsafe fn count(&self) -> usize {
        // SAFETY: `len_within` reads only a count on the device, which the job keeps alive.
        unsafe { self.heads.len_within(self.input.len_within(self.len)) }
    }

    /// The scan of just the items that are in a segment.
    ///
    /// # Safety
    /// See [`count`](Self::count).
    #[inline(always)]
    pub unsafe fn covered(&self) -> Scan<Shifted<In>, Shifted<O>, F, H, KIND> {
        // SAFETY: the caller keeps the memory alive.
        self.over(unsafe { self.heads.covered(self.count()) })
    }

    #[inline(always)]
    fn over(&self, (range, heads): (Range<usize>, H)) -> Scan<Shifted<In>, Shifted<O>, F, H, KIND> {
        Scan {
            tile_state: self.tile_state,
            len: range.len(),
            init: self.init,
            has_total: false,
            input: Shifted { whole: self.input, first: range.start },
            output: Shifted { whole: self.output, first: range.start },
            op: self.op,
            heads,
        }
    }

    /// Takes in one more item. `before` is its segment's fold so far, unless it is a head. Returns the
    /// item's output, and the fold with it.
    ///
    /// # Safety
    /// See [`count`](Self::count).
    #[inline(always)]
    pub unsafe fn step(&self, before: T, is_head: bool, item: T) -> (T, T) {
        // SAFETY: the job keeps the op's buffers alive, and a scan is made with an `init` if its kind needs one.
        unsafe {
            if KIND == INCLUSIVE {
                let through = if is_head { item } else { self.op.apply((before, item)) };
                (through, through)
            } else if KIND == SEEDED && size_of::<H::HeadCount>() == 0 && is_head {
                let through = self.init.map_or(item, inlined!(|init| self.op.apply((init, item))));
                (through, through)
            } else {
                let before = if is_head { self.init.unwrap_unchecked() } else { before };
                let through = self.op.apply((before, item));
                (if KIND == EXCLUSIVE { before } else { through }, through)
            }
        }
    }

    /// Whether the slot after the last item gets the fold of all.
    #[inline(always)]
    pub fn writes_total(&self) -> bool {
        KIND == EXCLUSIVE && size_of::<H::HeadCount>() == 0 && self.has_total
    }

    /// The fold of a thread's `I` items since the last of `heads`. `chunk` gives those from a place.
    #[inline(always)]
    unsafe fn fold_share<const I: usize, const C: usize>(
        &self,
        heads: u32,
        chunk: impl Fn(u32) -> [T; C],
    ) -> T {
        // SAFETY: the job keeps the op's buffers alive.
        unsafe {
            let (mut items, mut first) = (chunk(0), 0);
            let mut open = items[0];
            if has(heads, 0) {
                open = self.step(open, true, open).1;
            }
            loop {
                arch::keep_rolled();
                let heads = Self::heads_from(heads, first);
                each!(C, |k| {
                    if k > 0 {
                        open = self.step(open, has(heads, k), items[k]).1;
                    }
                });
                first += C as u32;
                if I == C || first == arch::opaque(I as u32) {
                    return open;
                }
                items = chunk(first);
                open = self.step(open, size_of::<H::HeadCount>() > 0 && has(heads, C), items[0]).1;
            }
        }
    }

    /// The bits of the heads from this place among a thread's items.
    #[inline(always)]
    fn heads_from(heads: u32, first: u32) -> u32 {
        if size_of::<H::HeadCount>() > 0 { heads >> first } else { u32::from(first == 0) & heads }
    }

    /// Replaces this thread's items in the stage by their outputs, `C` at a time. Returns the fold with the last.
    #[inline(always)]
    unsafe fn scan_share<const C: usize>(
        &self,
        (stage, own): (Stage, u32),
        count: u32,
        heads: u32,
        mut open: T,
    ) -> T {
        let mut first = 0;
        while first < count {
            arch::keep_rolled();
            // SAFETY: the stage has `count` of this thread's items from `own`, and both are multiples of `C`.
            unsafe {
                let (mut items, heads) =
                    (stage.read::<T, C>(own + first), Self::heads_from(heads, first));
                each!(C, |k| (items[k], open) = self.step(open, has(heads, k), items[k]));
                stage.write(own + first, items);
            }
            first += C as u32;
        }
        open
    }

    #[inline(always)]
    unsafe fn run_block(&self, drawn: Drawn) {
        let run_tile = instance! {
            Self::run_tile::<I, C>;
            I = Self::ITEMS_PER_THREAD, in [1, 2, 4, 8, 16, 32, 64, 128];
            C = Self::CHUNK, in [1, 2, 4, 8, 16];
        };
        // SAFETY: the caller is `run`, on the grid of the plan.
        unsafe { run_tile(self, drawn) }
    }

    #[inline(always)]
    unsafe fn run_tile<const I: usize, const C: usize>(&self, drawn: Drawn) {
        // SAFETY: the launch follows the plan, and all threads of a block take the same branches.
        unsafe {
            let len = self.count();
            Tile::prefetch::<Self, _>(&Zip2(self.heads, self.input), len);
            let mut tile = Tile::of::<Self>(drawn, len);
            if size_of::<H::HeadCount>() == 0 {
                // A plain scan's tiles are quick, and so have less time to wait for a group's entry.
                tile.look_back.recent *= 2;
            }
            if tile.start() > len {
                return;
            }
            // The items can be on their way during a search of the offsets.
            let stage = Stage(tile.warp_memory + Self::MARKS_BYTES as u32);
            let is_copied = I > 1
                && H::HAS_OFFSETS
                && stage.start_copy::<In, I>(&self.input, tile.warp_start(), len);
            let heads = self.heads.mask::<I>(&tile) | u32::from(tile.index() == 0);
            if tile.start() == len {
                if self.writes_total() && len == 0 && thread::thread_idx_x() == 0 {
                    self.output.put(0, self.init.unwrap_unchecked());
                }
                return;
            }
            // One item for each thread needs no stage.
            let (own, count) = (warp::lane() * I as u32, tile.own_items());
            let only = (I == 1).then(
                #[inline(always)]
                || tile.load::<In, C>(&self.input),
            );
            if is_copied {
                arch::finish_copies();
                warp::sync();
            } else if I > 1 {
                stage.fill_any::<In, I>(&self.input, tile.warp_start(), 0..len);
            }
            let chunk = inlined!(|first: u32| match only {
                Some(only) => only,
                None => stage.read(own + first),
            });
            // Only threads that have all of their items give a fold.
            let is_whole = count == I as u32;
            let open = if is_whole { self.fold_share::<I, C>(heads, chunk) } else { chunk(0)[0] };
            let before = tile.look_back.prefix(
                Segmented { heads: H::HeadCount::of(heads.count_ones()), open },
                tile.whole_shares(),
                #[inline(always)]
                |a, b| {
                    a.then(
                        b,
                        #[inline(always)]
                        |a, b| self.op.apply((a, b)),
                    )
                },
            );
            let open = before.map_or(open, |before| before.open);
            let through = match only {
                Some(_) if !is_whole => open,
                Some(only) => {
                    let (output, through) = self.step(open, has(heads, 0), only[0]);
                    self.output.put(tile.index(), output);
                    through
                }
                None if is_whole => {
                    self.scan_share::<C>((stage, own), arch::opaque(count), heads, open)
                }
                None => self.scan_share::<1>((stage, own), count, heads, open),
            };
            if self.writes_total() && (len - 1).wrapping_sub(tile.index()) < I {
                self.output.put(len, through);
            }
            if I > 1 {
                stage.flush::<O, I>(&self.output, tile.warp_start(), len);
            }
        }
    }
}

impl<T: Copy, In: RawInput<Item = T>, O: OutputOf<T>, F: FoldOp<T>, H: Heads, const KIND: u8>
    LookBack for Scan<In, O, F, H, KIND>
{
    type Summary = Segmented<H::HeadCount, T>;
    const TILE: usize = THREADS * Self::ITEMS_PER_THREAD;
    const WARP_BYTES: usize = if Self::ITEMS_PER_THREAD == 1 {
        4 * LANES
    } else {
        let keys = (LANES * Self::ITEMS_PER_THREAD * H::KEY_BYTES).next_multiple_of(128);
        Self::MARKS_BYTES + most(tile::stage_bytes::<T>(Self::ITEMS_PER_THREAD), keys)
    };
}

impl<T: Copy, In: RawInput<Item = T>, O: OutputOf<T>, F: FoldOp<T>, H: Heads, const KIND: u8> Kernel
    for Scan<In, O, F, H, KIND>
{
    crate::tile::uses_table!(In, O, H);
    crate::tile::has_init!(T);
    tile::block_per_tile!();

    #[inline(always)]
    unsafe fn run(&self) {
        // SAFETY: the caller follows the plan, whose grid has a tile for every item that can be covered.
        unsafe {
            let drawn = self.tile_state.draw();
            if const { H::HAS_OFFSETS } {
                self.over(self.heads.covered_for_block(self.count())).run_block(drawn)
            } else {
                self.run_block(drawn)
            }
        }
    }
}

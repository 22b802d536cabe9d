//! Scans in one pass, over the whole input or over each of its segments.

use super::Shifted;
use super::heads::Heads;
use crate::iter::OutputOf;
use crate::iter::{RawInput, Zip2};
use crate::op::FoldOp;
use crate::tile::{self, HeadCount, Kernel, LookBack, Segmented, Tile, TileState, has, most};
use crate::tuning::{LANES, THREADS};
use crate::unroll::{each, instance};
use crate::{arch, thread};
use core::ops::Range;

/// The kind of scan in which each slot has the fold up to its item.
pub const INCLUSIVE: u8 = 0;
/// The same kind, from an initial value.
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
    /// What each segment starts from. There is one unless the scan is [`INCLUSIVE`].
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
    const ITEMS_PER_THREAD: usize = tile::items_per_thread(most(size_of::<T>(), H::KEY_BYTES));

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
        let (range, heads) = unsafe { self.heads.covered(self.count()) };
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
        // SAFETY: the job keeps the op's buffers alive, and any but an inclusive scan is made with an `init`.
        unsafe {
            if KIND == INCLUSIVE {
                let through = if is_head { item } else { self.op.apply((before, item)) };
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

    /// Writes the total, given the fold before the last items. It reads those again, so that the tile's own loop keeps nothing for it.
    #[inline(always)]
    unsafe fn put_total(&self, before: Option<T>, last: Range<usize>) {
        // SAFETY: an exclusive scan has an `init`, the range ends at the input's length, and the host has found a slot there.
        unsafe {
            let mut total = before.or(self.init).unwrap_unchecked();
            for index in last.clone() {
                arch::keep_rolled();
                total = self.op.apply((total, self.input.get(index)));
            }
            self.output.put(last.end, total);
        }
    }

    #[inline(always)]
    unsafe fn run_block(&self) {
        // SAFETY: the caller is `run`, on the grid of the plan.
        unsafe {
            instance!(Self::run_tile::<I>; I = Self::ITEMS_PER_THREAD, in [1, 2, 4, 8, 16, 32];)(
                self,
            )
        }
    }

    #[inline(always)]
    unsafe fn run_tile<const I: usize>(&self) {
        // SAFETY: the launch follows the plan, and all threads of a block take the same branches.
        unsafe {
            let len = self.count();
            let tile = Tile::take::<Self, _>(self.tile_state, &Zip2(self.heads, self.input), len);
            if tile.start() > len {
                return;
            }
            let heads = self.heads.mask::<I>(&tile) | u32::from(tile.index() == 0);
            if tile.start() == len {
                if self.writes_total() && len == 0 && thread::thread_idx_x() == 0 {
                    self.put_total(None, 0..0);
                }
                return;
            }
            // Only threads that have all of their items give a fold.
            let (items, live) = (tile.load::<In, I>(&self.input), tile.live());
            let mut open = items[0];
            if has(live, I - 1) {
                if has(heads, 0) {
                    open = self.step(open, true, open).1;
                }
                each!(I, |k| {
                    if k > 0 {
                        open = self.step(open, has(heads, k), items[k]).1;
                    }
                });
            }
            let own = Segmented { heads: H::HeadCount::of(heads.count_ones()), open };
            let before = tile.look_back.prefix(
                own,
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
            let first = tile.start() + I * thread::thread_idx_x();
            if self.writes_total() && (len - 1).wrapping_sub(first) < I {
                self.put_total(before.map(|before| before.open), first..len);
            }
            let mut items = tile.stage().reload::<In, I>(items);
            // Hidden, or LLVM would keep each of the first pass's tests in a register.
            let heads = if size_of::<H::HeadCount>() > 0 { arch::opaque(heads) } else { heads };
            let mut open = before.map_or(open, |before| before.open);
            each!(I, |k| {
                if has(live, k) {
                    (items[k], open) = self.step(open, has(heads, k), items[k]);
                }
            });
            tile.stage().store(items, &self.output, tile.warp_start(), len);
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
        most(
            tile::stage_bytes::<T>(Self::ITEMS_PER_THREAD),
            (LANES * Self::ITEMS_PER_THREAD * H::KEY_BYTES).next_multiple_of(128),
        )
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
            if const { H::HAS_OFFSETS } { self.covered().run_block() } else { self.run_block() }
        }
    }
}

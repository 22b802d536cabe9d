//! Tiles: the pieces of a sequence that blocks work on, and how blocks pass results along.
//!
//! Each warp has an eighth of its block's tile, and holds it in one of two ways. Either each lane has
//! neighbouring items (a *blocked* arrangement), by way of a [`Stage`], or the warp takes [`Batches`] of *rows*
//! just as they are loaded (a *warp-striped* arrangement), and keeps some of their items in a [`Pack`]. A
//! [`TileState`] gives each thread or warp the fold of everything before it. [`sweep`] is for kernels to which
//! order does not matter, and [`Phases`] for those that go over their data several times.

mod batches;
mod head_count;
mod launch;
mod look_back;
mod pack;
mod peers;
mod phases;
mod scratch;
mod stage;
mod sweep;
mod tiling;

pub(crate) use batches::{Batches, ranks};
pub use head_count::{HeadCount, Segmented};
pub use launch::{Grid, Kernel, Occupancy, Storage, Together, Workspace};
pub(crate) use launch::{has_init, uses_table};
pub(crate) use look_back::{Drawn, TilePrefix, block_per_tile};
pub use look_back::{LookBack, TileState};
pub(crate) use pack::Pack;
pub use pack::Sink;
pub(crate) use peers::{fold_peers, is_last};
pub(crate) use phases::{Phases, WorkQueue};
pub use scratch::{Scratch, Tickets};
pub(crate) use stage::{Stage, stage_bytes, width};
pub(crate) use sweep::{Visitor, sweep, sweep_len, sweep_part};
pub(crate) use tiling::{Tiling, fetch, first_aligned};

use crate::iter::{Raw, RawInput};
use crate::tuning::{LANES, THREADS, Tuning, WARPS};
use crate::unroll::each;
use crate::{shared, thread, warp};

/// How many items of this size a thread takes: a power of two, with a bit for each in a `u32`.
pub(crate) const fn items_per_thread(item_bytes: usize) -> usize {
    let mut items = 32;
    while items > 1 && items * item_bytes > Tuning::COMPILED.scan_bytes {
        items /= 2;
    }
    items
}

pub(crate) const fn most(a: usize, b: usize) -> usize {
    if a > b { a } else { b }
}

/// The lowest `count` bits, or all.
#[inline(always)]
pub(crate) fn low_bits(count: u32) -> u32 {
    !u32::MAX.unbounded_shl(count)
}

/// A bit for each `k` below `I` for which `holds` does.
#[inline(always)]
pub(crate) fn mask_of<const I: usize>(holds: impl Fn(usize) -> bool) -> u32 {
    let mut mask = 0;
    each!(I, |k| {
        if holds(k) {
            mask |= 1 << k;
        }
    });
    mask
}

#[inline(always)]
pub(crate) fn has(mask: u32, k: usize) -> bool {
    mask & 1 << k != 0
}

/// One thread's view of its block's tile, in a kernel whose tiles are chained. Unless a method says
/// otherwise, it is only for a tile that starts at or before the end.
#[derive(Clone, Copy, Debug)]
pub struct Tile {
    pub(crate) look_back: TilePrefix,
    /// The address of this warp's shared memory.
    pub(crate) warp_memory: u32,
    /// The length of the whole sequence.
    pub(crate) len: usize,
    /// A thread's share of the tile's items, which is a constant.
    share: usize,
}

impl Tile {
    /// Takes the next tile of `len` items. It also starts fetching a tile of `input` that a later block
    /// will take, so that memory is busy while this one waits.
    ///
    /// # Safety
    /// All threads of a block of `K` call this together, once, before any op has run.
    #[inline(always)]
    pub(crate) unsafe fn take<K: LookBack, In: Raw>(
        tile_state: TileState,
        input: &In,
        len: usize,
    ) -> Self {
        Self::prefetch::<K, In>(input, len);
        // SAFETY: all threads of the block take the tile together and once, so it draws one ticket.
        Self::of::<K>(unsafe { tile_state.draw() }, len)
    }

    /// The first half of [`take`](Self::take).
    #[inline(always)]
    pub(crate) fn prefetch<K: LookBack, In: Raw>(input: &In, len: usize) {
        let ahead =
            const { Tuning::COMPILED.prefetch_bytes / most(K::TILE * In::FOOTPRINT.bytes, 1) };
        let later = (thread::block_idx_x() + ahead) * K::TILE;
        if later + K::TILE <= len {
            input.prefetch(later, K::TILE);
        }
    }

    /// The second half.
    #[inline(always)]
    pub(crate) fn of<K: LookBack>(drawn: Drawn, len: usize) -> Self {
        let warp = thread::thread_idx_x() as u32 / LANES as u32;
        let warp_memory = shared::address(
            TileState::shared_bytes::<K::Summary>() as u32 + warp * K::WARP_BYTES as u32,
        );
        Self { look_back: drawn.enter(), warp_memory, len, share: K::TILE / THREADS }
    }

    #[inline(always)]
    pub(crate) fn stage(&self) -> Stage {
        Stage(self.warp_memory)
    }

    /// The index of the tile's first item, even if that is past the end.
    #[inline(always)]
    pub(crate) fn start(&self) -> usize {
        self.look_back.number as usize * THREADS * self.share
    }

    /// The index of this warp's first item.
    #[inline(always)]
    pub(crate) fn warp_start(&self) -> usize {
        self.start() + thread::thread_idx_x() / LANES * LANES * self.share
    }

    /// The index of this thread's first item.
    #[inline(always)]
    pub(crate) fn index(&self) -> usize {
        self.start() + thread::thread_idx_x() * self.share
    }

    #[inline(always)]
    fn items(&self) -> u32 {
        (self.len - self.start()).min(THREADS * self.share) as u32
    }

    /// How many of this warp's items exist.
    #[inline(always)]
    pub(crate) fn warp_items(&self) -> u32 {
        let (warp, share) =
            (thread::thread_idx_x() as u32 / LANES as u32, (LANES * self.share) as u32);
        self.items().saturating_sub(warp * share).min(share)
    }

    /// How many of this thread's items exist.
    #[inline(always)]
    pub(crate) fn own_items(&self) -> u32 {
        let share = self.share as u32;
        self.items().saturating_sub(thread::thread_idx_x() as u32 * share).min(share)
    }

    /// How many of the block's threads have whole shares.
    #[inline(always)]
    pub(crate) fn whole_shares(&self) -> u32 {
        self.items() / self.share as u32
    }

    /// Whether this warp has the place just after the last item, in any tile.
    #[inline(always)]
    pub(crate) fn has_end(&self) -> bool {
        self.len.wrapping_sub(self.warp_start()) < LANES * self.share
    }

    /// Loads this thread's items, in a blocked arrangement. The last item stands in for those that do not
    /// exist.
    ///
    /// # Safety
    /// The warp calls this together, and the input has `len` items, at least one.
    #[inline(always)]
    pub(crate) unsafe fn load<In: RawInput, const I: usize>(&self, input: &In) -> [In::Item; I] {
        // SAFETY: the whole warp calls `load`, the input has `len` items, and the plan has reserved the warp's
        // stage.
        unsafe { self.stage().load(input, self.warp_start(), 0..self.len) }
    }

    /// A bit for each of this thread's items that is the first or is not `same` as the one before.
    ///
    /// # Safety
    /// As for [`load`](Self::load).
    #[inline(always)]
    pub(crate) unsafe fn heads<In: RawInput, const I: usize>(
        &self,
        input: &In,
        same: impl Fn(In::Item, In::Item) -> bool,
    ) -> u32 {
        // SAFETY: the input has `len` items, at least one, and the index is clamped to that.
        let (before_warp, items) = unsafe {
            let fetched = input.fetch(self.warp_start().min(self.len).saturating_sub(1));
            let items: [_; I] = self.load(input);
            (input.finish(fetched), items)
        };
        let before = warp::previous(items[I - 1]);
        let before = if warp::lane() == 0 { before_warp } else { before };
        let (live, is_first) = (low_bits(self.own_items()), self.index() == 0);
        mask_of::<I>(
            #[inline(always)]
            |k| {
                has(live, k)
                    && (k == 0 && is_first
                        || !same(if k == 0 { before } else { items[k - 1] }, items[k]))
            },
        )
    }
}

/// The shared memory of a chained kernel.
pub(crate) const fn shared_bytes<K: LookBack>() -> usize {
    TileState::shared_bytes::<K::Summary>() + WARPS * K::WARP_BYTES
}

//! Decoupled look-back over a fixed tree.
//!
//! Each tile publishes its own fold. The last tile of each group of 32 also publishes the group's,
//! the last of each 32 groups theirs, and so on. Everything before a tile is then a few windows of
//! up to 32 entries, which the block's warps read at once. No tile waits for another's prefix,
//! so there is no chain of waits to limit the speed, and the order of the folds never depends on timing.
//!
//! Tiles are handed out by a counter, so those that a block waits for are already running. Each
//! word of an entry travels with a tag that changes at every launch, so entries need no clearing
//! and no fences, however wide they are.
//!
//! The method adapts Merrill and Garland, "Single-pass Parallel Prefix Scan with Decoupled Look-back" (NVIDIA,
//! 2016), whose tiles wait for a predecessor's prefix.

use super::{Kernel, Workspace, low_bits};
use crate::memory::word;
use crate::tuning::{LANES, WARPS};
use crate::unroll::{each, inlined};
use crate::{arch, shared, thread, warp};
use core::mem::MaybeUninit;

/// The entries in a group, one for each lane.
const GROUP: u32 = LANES as u32;
/// Enough for any grid.
const LEVELS: usize = 7;
/// The groups before its own whose tiles a block reads one by one. A group's own entry comes a round trip later than its
/// tiles', but each entry that is read adds to the traffic in L2.
const RECENT: u32 = 2;
/// The wait between two looks at an entry.
const PAUSE_NS: u32 = 100;
const LAST_WARP: u32 = WARPS as u32 - 1;
/// The counter has a cache line of its own, before the entries.
const COUNTER_WORDS: usize = 16;
/// The counter's value, in shared memory before the slots.
const TICKET_BYTES: usize = 16;

/// A kernel whose blocks look back.
pub trait LookBack: Kernel {
    /// What the kernel's threads pass on to later tiles.
    type Summary: Copy;
    /// The items in a tile.
    const TILE: usize;
    /// The size of each warp's shared memory, a multiple of 128 bytes.
    const WARP_BYTES: usize;

    /// The size of its grid. The last tile has the place just after the last item.
    fn tiles(len: usize) -> usize {
        len / Self::TILE + 1
    }

    /// The memory that the look-back over `len` items needs.
    fn workspace(len: usize) -> Workspace {
        TileState::for_tiles::<Self::Summary>(Self::tiles(len))
    }

    /// The temporary storage that a user must supply for `len` items.
    fn storage_bytes(len: usize) -> usize {
        Self::workspace(len).storage_bytes()
    }
}

/// The device memory through which a launch's blocks look back. It starts as zeros, and can then
/// serve [`TileState::LAUNCHES`] launches in turn, whether or not they fail.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct TileState {
    /// Aligned to 16 bytes. The first word counts launches in its upper half, and tiles in its lower.
    pub memory: *mut u64,
}

/// A block's place in the look-back.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TilePrefix {
    pub(crate) entries: *mut u64,
    pub(crate) number: u32,
    tag: u32,
    /// [`RECENT`], or another number up to six.
    pub(crate) recent: u32,
}

/// Neighbouring entries of one group.
#[derive(Clone, Copy)]
struct Window {
    level: u32,
    first: u32,
    count: u32,
}

impl Window {
    /// The entries before this one in its group.
    #[inline(always)]
    fn before(level: u32, entry: u32) -> Self {
        Self { level, first: entry - entry % GROUP, count: entry % GROUP }
    }
}

/// The tagged words of an entry.
const fn words<S>() -> usize {
    size_of::<S>().div_ceil(4)
}

impl TileState {
    /// For the CPU.
    pub const NONE: Self = Self { memory: core::ptr::null_mut() };
    /// Tags do not repeat for this many launches.
    pub const LAUNCHES: u64 = 1 << 31;

    pub(crate) const fn shared_bytes<S>() -> usize {
        (TICKET_BYTES + 2 * WARPS * size_of::<S>()).next_multiple_of(128)
    }

    /// Has the block's first thread take the next tile. The other warps go on meanwhile.
    #[inline(always)]
    pub(crate) unsafe fn draw(self) -> Drawn {
        if thread::thread_idx_x() == 0 {
            // SAFETY: the memory has the counter, and shared memory starts with room for its value.
            unsafe {
                let (ticket, tiles) =
                    (arch::fetch_add(self.memory, 1), thread::grid_dim_x() as u32);
                if ticket as u32 == tiles - 1 {
                    arch::add_u64(self.memory, (1 << 32) - u64::from(tiles));
                }
                shared::store(shared::address(0), ticket);
            }
        }
        Drawn(self)
    }

    /// The place of a block in a launch that has zeroed memory of its own, and so needs no new tag.
    #[inline(always)]
    pub(crate) fn unused(self) -> TilePrefix {
        TilePrefix {
            entries: self.memory.wrapping_add(COUNTER_WORDS),
            number: 0,
            tag: 1,
            recent: RECENT,
        }
    }

    /// The memory for a look-back over so many tiles, whose summaries have the type `S`.
    pub(crate) fn for_tiles<S>(tiles: usize) -> Workspace {
        Self::workspace((tiles + (LEVELS - 1) * (tiles / LANES)).saturating_mul(words::<S>()))
    }

    /// The size of memory for entries of so many words in all.
    pub(crate) fn workspace(words: usize) -> Workspace {
        let bytes = words.saturating_add(COUNTER_WORDS).saturating_mul(8);
        Workspace { bytes, zeroed: bytes }
    }
}

/// A tile that the block has drawn.
pub(crate) struct Drawn(TileState);

impl Drawn {
    /// Waits for the tile's number. The block calls this together.
    #[inline(always)]
    pub(crate) fn enter(self) -> TilePrefix {
        thread::sync_threads();
        // SAFETY: `draw` has written the ticket before the barrier.
        let ticket: u64 = unsafe { shared::load(shared::address(0)) };
        let entries = self.0.memory.wrapping_add(COUNTER_WORDS);
        TilePrefix {
            entries,
            number: ticket as u32,
            tag: (ticket >> 32) as u32 + 1,
            recent: RECENT,
        }
    }
}

/// Slots in shared memory hold, in order, the folds that warps have found before the tile, and then from slot
/// `WARPS` the fold of each warp's own values.
#[inline(always)]
fn slot<S>(index: u32) -> u32 {
    shared::address(TICKET_BYTES as u32 + index * size_of::<S>() as u32)
}

/// Has the warp fold so many slots from `first`, of which there are some.
#[inline(always)]
unsafe fn fold_slots<S: Copy>(first: u32, count: u32, op: &impl Fn(S, S) -> S) -> S {
    let own = slot::<S>(first + warp::lane().min(count - 1));
    // SAFETY: the caller folds only slots that a warp has written before the last barrier.
    let value =
        unsafe { shared::load_words(const { word(size_of::<S>()) }, inlined!(|at| own + at)) };
    warp::fold_first(value, count, op)
}

impl TilePrefix {
    /// Each level above the first has as much room as the second needs.
    #[inline(always)]
    fn entry<S>(self, level: u32, node: u32) -> *mut u64 {
        let tiles = thread::grid_dim_x() as u32;
        let below = if level == 0 { 0 } else { tiles + (level - 1) * (tiles / GROUP) };
        self.entries.wrapping_add((below + node) as usize * words::<S>())
    }

    /// Writes an entry for other blocks to read.
    ///
    /// # Safety
    /// The entry is inside the launch's memory, and is written once.
    #[inline(always)]
    pub(crate) unsafe fn publish<S: Copy>(self, entry: *mut u64, value: S) {
        let from = (&raw const value).cast::<u8>();
        for k in 0..words::<S>() {
            let mut word = MaybeUninit::<u32>::zeroed();
            // SAFETY: the bytes are inside the value, and the caller gives an entry of the launch.
            unsafe {
                from.add(4 * k).copy_to_nonoverlapping(
                    word.as_mut_ptr().cast(),
                    (size_of::<S>() - 4 * k).min(4),
                );
                arch::store_pair(entry.add(k), (word, self.tag));
            }
        }
    }

    /// Waits for an entry, and reads it. If `IN_WARP`, the warp calls this together and waits for all of its lanes' entries.
    /// Lanes that left the loop apart would stay apart, and each later shuffle would take several times as long.
    ///
    /// # Safety
    /// A block that is running publishes an `S` there. An entry of an even number of words is aligned to 16 bytes.
    #[inline(always)]
    pub(crate) unsafe fn read<S, const IN_WARP: bool>(self, entry: *const u64) -> S {
        // SAFETY: the caller guarantees the entry, and the alignment that two words at a time need.
        unsafe {
            if const { words::<S>().is_multiple_of(2) } {
                self.wait_for::<S, 2, IN_WARP>(entry)
            } else {
                self.wait_for::<S, 1, IN_WARP>(entry)
            }
        }
    }

    /// Reads an entry `N` words at a time, and says whether all of those have this launch's tag.
    #[inline(always)]
    unsafe fn look<S, const N: usize>(self, entry: *const u64) -> (MaybeUninit<S>, bool) {
        let (mut value, mut is_whole) = (MaybeUninit::<S>::uninit(), true);
        for step in 0..words::<S>() / N {
            // SAFETY: the words are inside the entry, and the bytes inside the value.
            unsafe {
                let pairs = arch::load_pairs::<N>(entry.add(step * N));
                each!(N, |k| {
                    let at = 4 * (step * N + k);
                    let to = value.as_mut_ptr().cast::<u8>().add(at);
                    to.copy_from_nonoverlapping(
                        pairs[k].0.as_ptr().cast(),
                        (size_of::<S>() - at).min(4),
                    );
                    is_whole &= pairs[k].1 == self.tag;
                });
            }
        }
        (value, is_whole)
    }

    /// Looks at an entry until it is whole. A lane that has its entry looks no more, which spares L2.
    #[inline(always)]
    unsafe fn wait_for<S, const N: usize, const IN_WARP: bool>(self, entry: *const u64) -> S {
        let (mut value, mut is_whole) = (MaybeUninit::zeroed(), false);
        loop {
            arch::keep_rolled();
            if !is_whole {
                // SAFETY: the caller guarantees the entry.
                (value, is_whole) = unsafe { self.look::<S, N>(entry) };
            }
            if if IN_WARP { arch::can_stop_waiting(is_whole) } else { is_whole } {
                // SAFETY: each word is of the one value that this launch writes there.
                return unsafe { value.assume_init() };
            }
            arch::pause(PAUSE_NS);
        }
    }

    /// What a warp reads: part of our group, a recent group, or what is left of a level above.
    #[inline(always)]
    fn window(self, warp: u32) -> Window {
        let group = self.number / GROUP;
        if warp == 0 {
            Window::before(0, self.number)
        } else if warp <= self.recent {
            let count = if warp <= group { GROUP } else { 0 };
            Window { level: 0, first: group.saturating_sub(warp) * GROUP, count }
        } else {
            let (level, groups) = (warp - self.recent, group.saturating_sub(self.recent));
            Window::before(level, groups.unbounded_shr(GROUP.ilog2() * (level - 1)))
        }
    }

    /// The fold of a window's entries, of which there are some.
    #[inline(always)]
    unsafe fn look_back<S: Copy>(self, window: Window, op: &impl Fn(S, S) -> S) -> S {
        let entry =
            self.entry::<S>(window.level, window.first + warp::lane().min(window.count - 1));
        // SAFETY: the entry is of tiles that are earlier than ours.
        warp::fold_first(unsafe { self.read::<S, true>(entry) }, window.count, op)
    }

    /// Puts the fold of this warp's window in a slot. The first warp also publishes `total`, if
    /// there is one, and those of the groups that this tile ends. The last reads all levels above too.
    #[inline(always)]
    unsafe fn climb<S: Copy>(
        self,
        [warp, own_slot]: [u32; 2],
        mut total: Option<S>,
        op: &impl Fn(S, S) -> S,
    ) {
        let (mut window, is_leader) = (self.window(warp), warp::lane() == 0);
        // SAFETY: only whole groups are published, and only earlier entries are read.
        unsafe {
            loop {
                arch::keep_rolled();
                let (ends_group, is_wanted) =
                    (total.is_some() && window.count == GROUP - 1, warp > 0 || window.level == 0);
                if let Some(total) = total.filter(|_| warp == 0 && is_leader) {
                    self.publish(self.entry::<S>(window.level, window.first + window.count), total);
                }
                let goes_on =
                    if warp == 0 { ends_group } else { warp == LAST_WARP && window.first > 0 };
                if window.count > 0 && (is_wanted || goes_on) {
                    let earlier = self.look_back(window, op);
                    let both = match total {
                        Some(total) if goes_on || warp > 0 => op(earlier, total),
                        _ => earlier,
                    };
                    if is_wanted && is_leader {
                        shared::store(slot::<S>(own_slot), if warp == 0 { earlier } else { both });
                    }
                    total = Some(both);
                }
                if !goes_on {
                    return;
                }
                window = Window::before(window.level + 1, window.first / GROUP);
            }
        }
    }

    /// The fold of the values of all earlier warps, in this tile and those before. The last lane gives
    /// its warp's.
    ///
    /// Only the first `givers` warps give a value, and only they and the next get a fold. That is all
    /// of them, in every tile that a later one with items follows.
    ///
    /// # Safety
    /// All threads of the block call this together, once. `S` is their kernel's summary.
    #[inline(always)]
    pub(crate) unsafe fn warp_prefix<S: Copy>(
        self,
        value: S,
        givers: u32,
        op: impl Fn(S, S) -> S,
    ) -> Option<S> {
        const OWN: u32 = WARPS as u32;
        let (warp, lane, op) = (warp::own_number(), warp::lane(), &op);
        // The warps that find anything fill the slots before `OWN`, from the last down.
        let window = self.window(lane.min(LAST_WARP));
        let finders = warp::ballot(
            lane <= LAST_WARP && (window.count > 0 || lane == LAST_WARP && window.first > 0),
        );
        let own_slot = LAST_WARP - (finders & low_bits(warp)).count_ones();
        // SAFETY: a slot is read only after the barrier that follows its write.
        unsafe {
            if lane == GROUP - 1 {
                shared::store(slot::<S>(OWN + warp), value);
            }
            thread::sync_threads();
            let total = (warp == 0 && givers == OWN).then(inlined!(|| fold_slots(OWN, OWN, op)));
            self.climb([warp, own_slot], total, op);
            thread::sync_threads();
            let found = finders.count_ones();
            (warp <= givers && found + warp > 0).then(inlined!(|| fold_slots(
                OWN - found,
                found + warp,
                op
            )))
        }
    }

    /// The fold of everything before each thread. Of the block's threads, `givers` give a value.
    ///
    /// # Safety
    /// As for [`warp_prefix`](Self::warp_prefix).
    #[inline(always)]
    pub(crate) unsafe fn prefix<S: Copy>(
        self,
        value: S,
        givers: u32,
        op: impl Fn(S, S) -> S,
    ) -> Option<S> {
        let thread = thread::thread_idx_x() as u32;
        let through = warp::scan(value, thread < givers, &op);
        let in_warp = warp::previous(through);
        // SAFETY: all threads of the block call `prefix` together and once, as `warp_prefix` requires.
        match unsafe { self.warp_prefix(through, givers / GROUP, &op) } {
            before if warp::lane() == 0 || thread > givers => before,
            Some(before) => Some(op(before, in_warp)),
            None => Some(in_warp),
        }
    }
}

/// Implements [`Kernel`]'s planning for a look-back kernel with a block for each tile. `$inner` leads to its fields.
macro_rules! block_per_tile {
    ($($inner:tt)?) => {
        const SHARED_BYTES: usize = $crate::tile::shared_bytes::<Self>();

        fn storage(&mut self) -> $crate::tile::Storage<'_> {
            $crate::tile::Storage::TileState(&mut self$(.$inner)?.tile_state, Self::workspace(self$(.$inner)?.len))
        }

        fn plan(&mut self, _: &mut $crate::tile::Grid<'_>) -> usize {
            Self::tiles(self$(.$inner)?.len)
        }
    };
}
pub(crate) use block_per_tile;

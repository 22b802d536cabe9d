//! Plans a fold into the bins of a table.

use warpiter_device::kernel::bins::MOST_SLOTS;
use warpiter_device::kernel::{LANES, WARPS, Workspace};
use warpiter_device::tuning::Tuning;

/// The most blocks that any GPU is given.
const MOST_BLOCKS: usize = 1024;
/// A window aims to take at most so much of a warp's shared memory, as the flush of each reads all of it.
const WINDOW_BYTES: usize = 9 << 10;
/// A private table on the CPU is at most this large, so that it stays in a core's cache.
const CACHE_BYTES: usize = 512 << 10;
const MOST_THREADS: usize = 64;
/// The most private tables of an expansion on a GPU, and the most that they take in shared memory, all told.
const MOST_PARTS: usize = 8192;
const WALK_BYTES: usize = 16 << 20;
/// A private table is for at least this many entries, and this many for each of its slots.
const FEW_ENTRIES: usize = 4096;
const ENTRIES_PER_SLOT: usize = 8;

/// How entries reach their bins.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BinsPlan {
    /// The bins in a private table. If those are not all, the entries must be sorted by window first.
    pub(crate) window: usize,
    /// Whether there is space for a copy of the table for each lane.
    pub(crate) fits_copies: bool,
    /// The most private tables that are left to be gathered.
    pub(crate) tables: usize,
}

impl BinsPlan {
    /// Plans for a GPU that has this tuning, or else for the CPU. A slot takes a byte more than a total.
    pub(crate) fn new(
        len: usize,
        bins: usize,
        total_bytes: usize,
        tuning: Option<&Tuning>,
    ) -> Self {
        let slots_in = |bytes: usize| (bytes / (total_bytes + 1)).max(1);
        let most =
            slots_in(tuning.map_or(CACHE_BYTES, |tuning| tuning.groups.most_bytes / WARPS - 32));
        let fits_copies = bins * LANES <= most;
        let most = tuning.map_or(most, |_| most.min(MOST_SLOTS));
        let is_whole = bins <= most;
        let window = if is_whole {
            bins
        } else {
            1 << tuning.map_or(most, |_| most.min(slots_in(WINDOW_BYTES))).ilog2()
        };
        let wanted = (len / FEW_ENTRIES.max(ENTRIES_PER_SLOT * window)).max(1);
        let tables = match tuning {
            None => wanted.min(MOST_THREADS),
            Some(_) if is_whole => wanted.min(MOST_BLOCKS),
            Some(_) => wanted.div_ceil(WARPS).min(MOST_BLOCKS) * WARPS,
        };
        Self { window, fits_copies, tables }
    }

    /// Plans for an expansion whose walk takes so much of each warp's shared memory, if a private table can have all bins.
    pub(crate) fn beside_walk(
        bins: usize,
        total_bytes: usize,
        walk_bytes: usize,
        tuning: Option<&Tuning>,
    ) -> Option<Self> {
        let room = tuning.map_or(CACHE_BYTES, |tuning| {
            (tuning.groups.most_bytes / WARPS).saturating_sub(walk_bytes + 32)
        });
        let bytes = bins * (total_bytes + 1);
        let tables = tuning.map_or(MOST_THREADS, |_| (WALK_BYTES / bytes).min(MOST_PARTS));
        (bytes <= room && (tuning.is_none() || bins <= MOST_SLOTS)).then_some(Self {
            window: bins,
            fits_copies: bytes * LANES <= room,
            tables,
        })
    }

    /// The memory for the private tables, whose slots have this size, and the offset of the first. Their owners come first.
    pub(crate) fn workspace(self, slot_bytes: usize) -> (Workspace, usize) {
        let zeroed = (self.tables * size_of::<u32>()).next_multiple_of(Workspace::ALIGNMENT);
        (Workspace { bytes: zeroed + self.tables * self.window * slot_bytes, zeroed }, zeroed)
    }
}

//! Plans the hash tables of `group_reduce` and `distinct`.

use warpiter_device::kernel::aggregate::{LEAST_SHARE, Limits, Size};
use warpiter_device::kernel::{LANES, WARPS};
use warpiter_device::tuning::Tuning;

/// The most ranges that any GPU is given, and that the CPU is.
const MOST_RANGES: usize = 8192;
const MOST_THREADS: usize = 64;
/// A table on a GPU has at most so many entries, and an index of at least 1,024 slots.
const MOST_ENTRIES: usize = 640;
const INDEX_BYTES: usize = 2048;
/// A table on the CPU has so many entries, which stay in a core's cache.
const CACHED_ENTRIES: usize = 1 << 15;

/// The tables, and what the host knows of the route.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AggregatePlan {
    pub(crate) size: Size,
    pub(crate) limits: Limits,
    /// The passes that would do if every key were distinct.
    pub(crate) most_passes: u32,
    pub(crate) ranges: usize,
}

impl AggregatePlan {
    /// Plans for at most `len` entries, on a GPU that has this tuning or else on the CPU.
    pub(crate) fn new(len: usize, entry_bytes: usize, tuning: Option<&Tuning>) -> Self {
        let room = |tuning: &Tuning, index_bytes| {
            (tuning.groups.most_bytes / WARPS - index_bytes) / entry_bytes / LANES * LANES
        };
        // A larger index shortens the probes, so a table has one if that costs it no entries.
        let is_roomy = tuning.is_some_and(|tuning| room(tuning, 2 * INDEX_BYTES) >= MOST_ENTRIES);
        let index_bytes = if is_roomy { 2 * INDEX_BYTES } else { INDEX_BYTES };
        let entries =
            tuning.map_or(CACHED_ENTRIES, |tuning| room(tuning, index_bytes).min(MOST_ENTRIES));
        // The rest of a table is for the error of the estimate, and for windows that have more keys than the mean.
        let keys = (entries - LANES) / 8 * 7;
        let most_passes = len.div_ceil(keys).next_power_of_two().ilog2().div_ceil(8).min(3);
        let ranges =
            tuning.map_or(MOST_THREADS.min(len / (8 * entries) + 1), |_| Self::most_ranges(len));
        Self {
            size: Size { index_bytes: index_bytes as u32, entries: entries as u32 },
            limits: Limits::new(keys),
            most_passes,
            ranges,
        }
    }

    /// The most ranges on any device.
    pub(crate) fn most_ranges(len: usize) -> usize {
        len.div_ceil(LEAST_SHARE).clamp(1, MOST_RANGES).next_multiple_of(WARPS)
    }
}

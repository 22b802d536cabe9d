//! Each warp folds its own range of the entries in a hash table.

use super::table::{Size, Table};
use super::{Pieces, Progress, Route, hash_of};
use crate::iter::{RawInput, search};
use crate::key::SortKey;
use crate::op::FoldOp;
use crate::tile::{Grid, Kernel};
use crate::tuning::{LANES, WARPS};
use crate::unroll::{array, each, inlined, instance};
use crate::{arch, shared, thread, warp};
use core::mem::MaybeUninit;

/// A range is for at least so many entries, and starts up to so many late if a window then starts with it.
pub const LEAST_SHARE: usize = 2048;

/// The kernel. If `SORTED` the entries are all present and in order of window, and else they make one window.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct FoldInTables<K, V, I, F, const SORTED: bool> {
    /// The most entries that there can be.
    pub len: usize,
    /// The route, which has the bits of a window's number.
    pub route: *const Route,
    /// Where the groups go.
    pub pieces: Pieces<K, V>,
    /// That of each table.
    pub size: Size,
    /// Whether operands need not keep their order.
    pub commutes: bool,
    /// Whether any group can be final.
    pub has_finals: bool,
    /// The entries.
    pub input: I,
    /// The op, which is associative.
    pub op: F,
}
describe!(kernel::aggregate::FoldInTables<K, V, I, F; const SORTED: bool> as "<$0, $1, $2, $3, { $4 != 0 }>");

/// How the entries are cut into ranges and windows.
#[derive(Clone, Copy, Debug)]
pub struct Cuts {
    len: usize,
    share: usize,
    shift: u32,
}

impl Cuts {
    /// The number of ranges that can have entries.
    pub fn ranges(&self) -> usize {
        self.len.div_ceil(self.share)
    }

    /// The window of a key with this hash.
    #[inline(always)]
    pub fn window(&self, hash: u32) -> u32 {
        hash.unbounded_shr(self.shift)
    }
}

#[expect(clippy::missing_safety_doc, reason = "each needs the job's memory to be alive")]
impl<K: SortKey, V: Copy, I: RawInput<Item = Option<(K, V)>>, F: FoldOp<V>, const SORTED: bool>
    FoldInTables<K, V, I, F, SORTED>
{
    /// The rows of an entry for each lane that a warp loads at once, while it works on as many.
    const ROWS: usize = match size_of::<I::Fetched>() {
        ..=16 => 4,
        17..=48 => 2,
        _ => 1,
    };

    /// Cuts the entries into at most so many ranges.
    #[inline(always)]
    pub unsafe fn cuts(&self, ranges: usize) -> Cuts {
        // SAFETY: the job keeps the route and the input's count alive.
        let (len, bits) = unsafe {
            (self.input.len_within(self.len), if SORTED { (*self.route).bits } else { 0 })
        };
        let share =
            len.div_ceil(ranges.max(1)).next_multiple_of(Self::ROWS * LANES).max(LEAST_SHARE);
        Cuts { len, share, shift: 32 - bits as u32 }
    }

    /// Where a range starts, and whether a window does too. If `IN_WARP`, each half of the warp finds one together.
    #[inline(always)]
    pub unsafe fn edge<const IN_WARP: bool>(&self, cuts: &Cuts, range: usize) -> (usize, bool) {
        let first = cuts.len.min(range * cuts.share);
        let is_outer = first == 0 || first == cuts.len;
        if !SORTED {
            return (first, is_outer);
        }
        // SAFETY: the entries are not none, and the search tests only those that exist.
        let window = inlined!(|index| unsafe {
            self.input.get(index).map_or(0, inlined!(|(key, _)| cuts.window(hash_of(key))))
        });
        let end = if is_outer { first } else { cuts.len.min(first + LEAST_SHARE) };
        let before = window(first.saturating_sub(1));
        let goes_on = inlined!(|index| window(index) == before);
        let found = if IN_WARP {
            warp::partition_point(first..end, LANES / 2, goes_on)
        } else {
            first + search(0, end - first, inlined!(|k| goes_on(first + k)))
        };
        if found < end { (found, true) } else { (first, is_outer) }
    }

    #[inline(always)]
    unsafe fn run_with<const ROWS: usize>(&self) {
        let (batch, warp) = (ROWS * LANES, warp::own_number());
        let range = thread::block_idx_x() * WARPS + warp as usize;
        // SAFETY: the last entry of a warp's range stands in for any after it, and the whole warp takes the same branches. A
        // range has no more groups than entries.
        unsafe {
            let cuts = self.cuts(thread::grid_dim_x() * WARPS);
            if range * cuts.share >= cuts.len {
                return;
            }
            let edge = self.edge::<true>(&cuts, range + warp::lane_id() / (LANES / 2));
            let ((mut first, starts_window), (end, ends_window)) =
                (warp::shuffle(edge, 0), warp::shuffle(edge, LANES as u32 - 1));
            let fetch = inlined!(|first: usize| -> [I::Fetched; ROWS] {
                let own = first + warp::lane_id();
                if first + batch <= end {
                    array!(|row| self.input.fetch(own + row * LANES))
                } else {
                    array!(|row| self.input.fetch((own + row * LANES).min(end - 1)))
                }
            });
            let merge = &inlined!(|a, b| self.op.apply((a, b)));
            let address = shared::address(warp * Table::<K, V>::bytes(self.size));
            let mut table = Table::<K, V>::new(address, self.size, self.commutes);
            let mut progress = Progress::new(first, starts_window, self.has_finals);
            let mut fetched = fetch(first);
            let opening = if SORTED { self.input.finish(fetched[0]) } else { None };
            let mut window =
                warp::shuffle(opening.map_or(0, inlined!(|(key, _)| cuts.window(hash_of(key)))), 0);
            while first < end {
                arch::keep_rolled();
                let (rows, left) = (fetched, (end - first).min(batch) as u32);
                first += batch;
                if first < end {
                    fetched = fetch(first);
                }
                each!(ROWS, |row| {
                    let entry = self.input.finish(rows[row]);
                    let mut is_live =
                        entry.is_some() & (warp::lane() + ((row * LANES) as u32) < left);
                    // An `Option` would leave registers unset on some paths, and those are held from the kernel's start.
                    let (key, hash, value) = match entry {
                        Some((key, value)) => {
                            (MaybeUninit::new(key), hash_of(key), MaybeUninit::new(value))
                        }
                        None => (MaybeUninit::zeroed(), 0, MaybeUninit::zeroed()),
                    };
                    loop {
                        arch::keep_rolled();
                        let is_now = is_live & (!SORTED || cuts.window(hash) == window);
                        table.add_row(is_now, (key, hash), value, merge);
                        is_live &= !is_now;
                        let waiting = if SORTED { warp::ballot(is_live) } else { 0 };
                        if waiting != 0 || table.is_full() {
                            progress.add(
                                table.flush(&self.pieces.groups, progress.end(), merge),
                                waiting != 0,
                            );
                        }
                        if waiting == 0 {
                            break;
                        }
                        window = warp::shuffle(cuts.window(hash), waiting.trailing_zeros());
                    }
                });
            }
            progress.add(table.flush(&self.pieces.groups, progress.end(), merge), ends_window);
            if warp::lane() == 0 {
                self.pieces.finish(range, progress);
            }
        }
    }
}

impl<K: SortKey, V: Copy, I: RawInput<Item = Option<(K, V)>>, F: FoldOp<V>, const SORTED: bool>
    Kernel for FoldInTables<K, V, I, F, SORTED>
{
    crate::tile::uses_table!(I);
    const SHARERS: Option<usize> = Some(1);

    fn shared_bytes(&self) -> usize {
        WARPS * Table::<K, V>::bytes(self.size) as usize
    }

    fn plan(&mut self, grid: &mut Grid<'_>) -> usize {
        // One wave of blocks leaves the fewest leftovers.
        let each =
            ((grid.occupancy.shared_bytes + 1024) / (self.shared_bytes() + 1024)).clamp(1, 4);
        (each * grid.occupancy.resident).min(self.pieces.ranges / WARPS)
    }

    #[inline(always)]
    unsafe fn run(&self) {
        if const { size_of::<I::Fetched>() <= 8 && size_of::<(K, V)>() <= 4 } {
            arch::expect_blocks::<4>();
        } else if const { size_of::<I::Fetched>() <= 16 && size_of::<V>() <= 8 } {
            arch::expect_blocks::<3>();
        }
        // SAFETY: the launch follows the plan, and the host has checked the iterators for the planned length.
        unsafe { instance!(Self::run_with::<ROWS>; ROWS = Self::ROWS, in [1, 2, 4];)(self) }
    }
}

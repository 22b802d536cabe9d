//! Each warp folds its own range of the entries into a table in shared memory.

use super::table::Private;
use super::{Entry, Tables};

use crate::group::{Folding, merge_options};
use crate::iter::{RawInput, RawUpdate};
use crate::memory::store;
use crate::tile::{Grid, Kernel, Occupancy, most};
use crate::tuning::{LANES, THREADS, WARPS};
use crate::unroll::{array, each, inlined, instance};
use crate::{arch, thread, warp};
use core::mem::MaybeUninit;

const NO_WINDOW: u32 = u32::MAX;

/// The ways in which private tables are kept.
pub mod mode {
    /// Each lane has a table of all bins, so operands do not keep their order. Each block leaves one table.
    pub const LANES: usize = 0;
    /// Each warp has a table of all bins. Each block leaves one.
    pub const WARPS: usize = 1;
    /// The entries are in order of window. Each warp leaves the table of its first window, and folds the others into the
    /// bins itself, as no earlier warp has those.
    pub const SORTED: usize = 2;
}

/// The kernel, in one [`mode`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct FoldPrivately<I, O, F, const MODE: usize> {
    /// The most entries that there can be.
    pub len: usize,
    /// Where the totals go.
    pub tables: Tables<O, F>,
    /// The entries.
    pub input: I,
}
describe!(kernel::bins::FoldPrivately<I, O, F; const MODE: usize> as "<$0, $1, $2, $3>");

impl<
    T: Copy,
    I: RawInput<Item = Entry<T>>,
    O: RawUpdate<Item = T>,
    F: Folding<T>,
    const MODE: usize,
> FoldPrivately<I, O, F, MODE>
{
    /// The rows of an entry for each lane that a warp loads at once, while it works on as many.
    const ROWS: usize = match most(size_of::<I::Fetched>(), size_of::<F::Total>()) {
        ..=8 if MODE != mode::SORTED => 8,
        0..=24 => 4,
        25..=64 => 2,
        _ => 1,
    };

    /// Whether the registers of a multiprocessor are enough for four blocks.
    const IS_SMALL: bool = size_of::<I::Fetched>() <= 16 && size_of::<F::Total>() <= 4;
    const COPIES: u32 = if MODE == mode::LANES { LANES as u32 } else { 1 };

    #[inline(always)]
    fn slots(&self) -> u32 {
        self.tables.window * Self::COPIES
    }

    #[inline(always)]
    fn table(&self, warp: u32) -> Private {
        Private::of::<F::Total>(0, warp, self.slots())
    }

    /// Has the block fold its warps' tables, and leave the result.
    #[inline(always)]
    unsafe fn merge_warps(&self) {
        let (tables, block) = (&self.tables, thread::block_idx_x() as u32);
        let (copies, mut bin) = (Self::COPIES, thread::thread_here());
        // SAFETY: a barrier lies after the warps' writes, and the grid has no more blocks than there are private tables.
        unsafe {
            thread::sync_threads();
            while bin < tables.window {
                arch::keep_rolled();
                let mut total = None;
                for warp in 0..WARPS as u32 {
                    arch::keep_rolled();
                    for copy in 0..arch::opaque(copies) {
                        arch::keep_rolled();
                        let (has_total, theirs) = self.table(warp).read(bin * copies + copy);
                        let theirs = has_total.then(inlined!(|| theirs.assume_init()));
                        total =
                            merge_options(total, theirs, &inlined!(|a, b| tables.op.merge(a, b)));
                    }
                }
                store::<_, false>(tables.slot(block, bin), total);
                bin += THREADS as u32;
            }
            // This barrier ends the block if the op has panicked, so that only a whole table gets an owner.
            thread::sync_threads();
            if thread::thread_here() == 0 {
                store::<_, false>(tables.owners.add(block as usize), 1);
            }
        }
    }

    #[inline(always)]
    unsafe fn run_with<const ROWS: usize>(&self) {
        let (tables, batch, warp) = (&self.tables, ROWS * LANES, warp::own_number());
        let (table, number) =
            (self.table(warp), thread::block_idx_x() as u32 * WARPS as u32 + warp);
        // SAFETY: the last entry of a warp's range stands in for any after it, and the whole warp takes the same branches.
        unsafe {
            let len = self.input.len_within(self.len);
            let share = len.div_ceil((thread::grid_dim_x() * WARPS).max(1)).next_multiple_of(batch);
            let (mut first, end) =
                (number as usize * share, len.min((number as usize + 1) * share));
            let fetch = inlined!(|first: usize| -> [I::Fetched; ROWS] {
                // Added to a plain number, the rows become offsets in the loads of a pasted input.
                let own = arch::opaque(first + warp::lane_id());
                if first + batch <= end {
                    array!(|row| self.input.fetch(own + row * LANES))
                } else {
                    array!(|row| self.input.fetch((own + row * LANES).min(end - 1)))
                }
            });
            let (mut window, mut is_first, own_table) = (NO_WINDOW, true, number);
            let mut greatest = 0;
            table.clear(self.slots());
            if first < end {
                let mut fetched = fetch(first);
                while first < end {
                    arch::keep_rolled();
                    let (rows, left) = (fetched, (end - first).min(batch) as u32);
                    first += batch;
                    if first < end {
                        fetched = fetch(first);
                    }
                    each!(ROWS, |row| {
                        let exists = warp::lane() + ((row * LANES) as u32) < left;
                        let Entry { number, value } = self.input.finish(rows[row]);
                        let bin = number.wrapping_sub(1);
                        greatest = greatest.max(number);
                        let mut is_live = exists & (bin < tables.bins);
                        // An `Option` would leave registers unset on some paths, and those are held from the kernel's start.
                        let total = if is_live {
                            MaybeUninit::new(F::widen(value.assume_init()))
                        } else {
                            MaybeUninit::zeroed()
                        };
                        if MODE == mode::SORTED {
                            let own = arch::shift_right(bin, tables.window.trailing_zeros());
                            loop {
                                arch::keep_rolled();
                                tables.add_row(
                                    table,
                                    warp::ballot(is_live & (own == window)),
                                    bin & (tables.window - 1),
                                    total,
                                );
                                is_live &= own != window;
                                let waiting = warp::ballot(is_live);
                                if waiting == 0 {
                                    break;
                                }
                                if window != NO_WINDOW {
                                    tables.flush(table, window, is_first.then_some(own_table));
                                    is_first = false;
                                }
                                window = warp::shuffle(own, waiting.trailing_zeros());
                            }
                        } else if MODE == mode::WARPS {
                            tables.add_row(table, warp::ballot(is_live), bin, total)
                        } else if is_live {
                            table.add(
                                bin * LANES as u32 + warp::lane(),
                                total.assume_init(),
                                &inlined!(|a, b| tables.op.merge(a, b)),
                            )
                        }
                    });
                }
            }
            super::check(greatest, tables.bins);
            if MODE != mode::SORTED {
                self.merge_warps()
            } else if window != NO_WINDOW {
                tables.flush(table, window, is_first.then_some(own_table))
            }
        }
    }
}

impl<
    T: Copy,
    I: RawInput<Item = Entry<T>>,
    O: RawUpdate<Item = T>,
    F: Folding<T>,
    const MODE: usize,
> Kernel for FoldPrivately<I, O, F, MODE>
{
    crate::tile::uses_table!(I, O);
    const SHARERS: Option<usize> = Some(1);

    fn shared_bytes(&self) -> usize {
        WARPS * Private::lay_out::<F::Total>(self.slots() as usize)[1]
    }

    fn plan(&mut self, grid: &mut Grid<'_>) -> usize {
        // All blocks have the same work, so they should make whole waves. Six on each multiprocessor do if it holds up to three.
        let Occupancy { resident, shared_bytes, .. } = grid.occupancy;
        let each =
            if Self::IS_SMALL && 4 * (self.shared_bytes() + 1024) <= shared_bytes { 4 } else { 6 };
        (each * resident)
            .min(self.tables.count as usize / if MODE == mode::SORTED { WARPS } else { 1 })
    }

    #[inline(always)]
    unsafe fn run(&self) {
        if const { Self::IS_SMALL } {
            arch::expect_blocks::<4>();
        }
        // SAFETY: the launch follows the plan, and the host has checked the iterators for the planned length.
        unsafe { instance!(Self::run_with::<ROWS>; ROWS = Self::ROWS, in [1, 2, 4, 8];)(self) }
    }
}

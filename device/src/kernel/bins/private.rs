//! Each warp folds its own range of the entries into a table in shared memory.

use super::{Entry, OUTSIDE, Tables};
use crate::failure::Fault;
use crate::group::{Folding, merge_options, read};
use crate::iter::{RawInput, RawUpdate};
use crate::memory::{VECTOR, store};
use crate::tile::{Grid, Kernel, Occupancy, most};
use crate::tuning::{LANES, THREADS, WARPS};
use crate::unroll::{array, each, inlined, instance};
use crate::{arch, shared, thread, warp};
use core::mem::MaybeUninit;

/// A slot's number has at most this many bits above its low byte.
const HIGH_BITS: usize = 3;
/// The most bins in a window.
pub const MOST_SLOTS: usize = 256 << HIGH_BITS;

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

/// One warp's table: a total for each slot, and then a byte for each that says whether it has one.
#[derive(Clone, Copy)]
struct Private {
    totals: u32,
    flags: u32,
}

impl Private {
    #[inline(always)]
    unsafe fn read<T: Copy>(self, slot: u32) -> (bool, MaybeUninit<T>) {
        // SAFETY: the caller gives a slot of the table.
        unsafe {
            (
                shared::load::<u8>(self.flags + slot) != 0,
                read::<_, 1>(self.totals + slot * size_of::<T>() as u32)[0],
            )
        }
    }

    #[inline(always)]
    unsafe fn add<T: Copy>(self, slot: u32, total: T, merge: &impl Fn(T, T) -> T) {
        // SAFETY: the caller gives a slot of the table that no other lane has.
        unsafe {
            let (address, (has_total, earlier)) =
                (self.totals + slot * size_of::<T>() as u32, self.read::<T>(slot));
            if has_total {
                shared::store(address, merge(earlier.assume_init(), total));
            } else {
                shared::store(address, total);
                shared::store(self.flags + slot, 1u8);
            }
        }
    }

    /// Has the warp empty the table, which has so many slots.
    #[inline(always)]
    unsafe fn clear(self, slots: u32) {
        warp::sync();
        let mut first = warp::lane() * VECTOR as u32;
        while first < slots {
            arch::keep_rolled();
            // SAFETY: the flags have space for whole vectors.
            unsafe { shared::store(self.flags + first, [0u32; 4]) };
            first += (LANES * VECTOR) as u32;
        }
        warp::sync();
    }
}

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

    /// The offset of the flags in a warp's table of so many slots, and the table's size.
    #[inline(always)]
    pub fn lay_out(slots: usize) -> [usize; 2] {
        let flags = (slots * size_of::<F::Total>()).next_multiple_of(VECTOR);
        [flags, flags + slots.next_multiple_of(VECTOR)]
    }

    #[inline(always)]
    fn slots(&self) -> u32 {
        self.tables.window * Self::COPIES
    }

    #[inline(always)]
    fn table(&self, warp: u32) -> Private {
        let [flags, bytes] = Self::lay_out(self.slots() as usize);
        let totals = shared::address(warp * bytes as u32);
        Private { totals, flags: totals + flags as u32 }
    }

    /// Has the warp fold a row into its table. Only the lanes in `live` have a total. Those that have the same slot are
    /// *peers*, and first fold their totals in order.
    #[inline(always)]
    unsafe fn add_row(
        &self,
        table: Private,
        live: u32,
        slot: u32,
        mut total: MaybeUninit<F::Total>,
    ) {
        let lane = warp::lane();
        // SAFETY: the job keeps the op's buffers alive. Peers have totals, and only the first of them writes their slot.
        unsafe {
            let merge = &inlined!(|a, b| self.tables.op.merge(a, b));
            let join = inlined!(|a: MaybeUninit<_>, b: MaybeUninit<_>| MaybeUninit::new(merge(
                a.assume_init(),
                b.assume_init()
            )));
            let is_first = if warp::ballot(slot == warp::shuffle(slot, 0)) & live == u32::MAX {
                // Sorted indices give such rows, which would take the most steps below.
                total = warp::scan(total, true, join);
                lane + 1 == LANES as u32
            } else {
                let mut peers = arch::match_byte(slot, live);
                if self.tables.window > 256 {
                    each!(HIGH_BITS, |bit| {
                        let is_set = slot & 256 << bit != 0;
                        peers &= warp::ballot(is_set) ^ if is_set { 0 } else { u32::MAX };
                    });
                }
                // Each lane's total covers the peers from it to the first in `later`, and that span doubles at each step.
                let mut later =
                    if live >> lane & 1 != 0 { peers & u32::MAX << 1 << lane } else { 0 };
                while warp::ballot(later != 0) != 0 {
                    arch::keep_rolled();
                    let next = later.trailing_zeros();
                    let (theirs, after) = (warp::shuffle(total, next), warp::shuffle(later, next));
                    if later != 0 {
                        (total, later) = (join(total, theirs), after);
                    }
                }
                peers & !(u32::MAX << 1 << lane) == 1 << lane
            };
            if is_first {
                table.add(slot, total.assume_init(), merge);
            }
        }
        warp::sync();
    }

    /// Has the warp empty its table of a window: to the private table with this number if there is one, and else to the bins.
    #[inline(always)]
    unsafe fn flush(&self, table: Private, window: u32, number: Option<u32>) {
        const AT_ONCE: usize = 4;
        let (tables, mut first) = (&self.tables, warp::lane());
        // SAFETY: each lane takes slots of its own. No other warp folds this window into the bins.
        unsafe {
            while first < tables.window {
                arch::keep_rolled();
                let slot = inlined!(|k: usize| first + (k * LANES) as u32);
                let totals: [(bool, MaybeUninit<F::Total>); AT_ONCE] =
                    array!(|k| table.read(slot(k).min(tables.window - 1)));
                if let Some(number) = number {
                    each!(AT_ONCE, |k| if slot(k) < tables.window {
                        let place = tables.slot(number, slot(k));
                        if totals[k].0 {
                            store::<_, false>(place, Some(totals[k].1.assume_init()))
                        } else {
                            place.write(None)
                        }
                    });
                } else {
                    // The bins are read together, and the window's first stands in for those that get nothing.
                    let (start, current) =
                        (window as usize * tables.window as usize, tables.output.current());
                    let has_total = inlined!(|k: usize| totals[k].0 & (slot(k) < tables.window));
                    let earlier: [_; AT_ONCE] =
                        array!(|k| current
                            .fetch(start + if has_total(k) { slot(k) as usize } else { 0 }));
                    each!(AT_ONCE, |k| if has_total(k) {
                        tables.put(
                            start + slot(k) as usize,
                            current.finish(earlier[k]),
                            totals[k].1.assume_init(),
                        )
                    });
                }
                first += (AT_ONCE * LANES) as u32;
            }
            if let Some(number) = number.filter(|_| warp::lane() == 0) {
                store::<_, false>(tables.owners.add(number as usize), window + 1);
            }
            table.clear(tables.window);
        }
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
        let (tables, batch, warp) =
            (&self.tables, ROWS * LANES, thread::thread_here() / LANES as u32);
        let (table, number) =
            (self.table(warp), thread::block_idx_x() as u32 * WARPS as u32 + warp);
        // SAFETY: the last entry of a warp's range stands in for any after it, and the whole warp takes the same branches.
        unsafe {
            let len = self.input.len_within(self.len);
            let share = len.div_ceil((thread::grid_dim_x() * WARPS).max(1)).next_multiple_of(batch);
            let (mut first, end) =
                (number as usize * share, len.min((number as usize + 1) * share));
            let fetch = inlined!(|first: usize| -> [I::Fetched; ROWS] {
                let own = first + warp::lane_id();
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
                                self.add_row(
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
                                    self.flush(table, window, is_first.then_some(own_table));
                                    is_first = false;
                                }
                                window = warp::shuffle(own, waiting.trailing_zeros());
                            }
                        } else if MODE == mode::WARPS {
                            self.add_row(table, warp::ballot(is_live), bin, total)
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
            Fault::Index.unless(greatest != OUTSIDE);
            if MODE != mode::SORTED {
                self.merge_warps()
            } else if window != NO_WINDOW {
                self.flush(table, window, is_first.then_some(own_table))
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
        WARPS * Self::lay_out(self.slots() as usize)[1]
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

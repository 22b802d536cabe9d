//! Folds the private tables into the bins.
//!
//! The tables of one window are neighbours, and make a *run*. A block takes 32 slots of the runs that start among a few
//! tables. A warp folds a short run. Only the last of those runs can be long, and the warps share that one.

use super::Tables;
use crate::cache::All;
use crate::group::{Folding, merge_options, read};
use crate::iter::{RawUpdate, search};
use crate::memory::load;
use crate::tile::{Grid, Kernel};
use crate::tuning::{LANES, WARPS};
use crate::unroll::{array, each, inlined};
use crate::{arch, shared, thread, warp};
use core::mem::MaybeUninit;
use core::ops::Range;

/// The kernel.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Gather<O, F>(pub Tables<O, F>);
describe!(kernel::bins::Gather<O, F> as "<$0, $1>");

impl<T: Copy, O: RawUpdate<Item = T>, F: Folding<T>> Gather<O, F> {
    #[inline(always)]
    unsafe fn owner(&self, table: u32) -> u32 {
        if table < self.0.count {
            // SAFETY: the number has just been checked, and the owners started as zeros.
            unsafe { load::<_, All, false>(self.0.owners.add(table as usize)) }
        } else {
            0
        }
    }

    /// The fold of one slot of some tables. One whose warp has failed has no owner, and is left out.
    #[inline(always)]
    unsafe fn fold(&self, tables: Range<u32>, slot: u32) -> Option<F::Total> {
        const AT_ONCE: usize = 8;
        let at_once = (256 / size_of::<Option<F::Total>>()).clamp(1, AT_ONCE);
        let (mut total, mut first) =
            (None, if slot < self.0.window { tables.start } else { tables.end });
        while first < tables.end {
            arch::keep_rolled();
            // SAFETY: a table that has an owner was written, and the job keeps the op's buffers alive.
            unsafe {
                let totals: [_; AT_ONCE] = array!(|k| {
                    let table = (first + k as u32).min(tables.end - 1);
                    if k >= at_once {
                        return None;
                    }
                    let (owner, total) = (
                        self.owner(table),
                        load::<_, All, false>(self.0.slot(table, slot).cast::<MaybeUninit<_>>()),
                    );
                    if owner != 0 { total.assume_init() } else { None }
                });
                each!(AT_ONCE, |k| if k < at_once && first + (k as u32) < tables.end {
                    total = merge_options(total, totals[k], &inlined!(|a, b| self.0.op.merge(a, b)))
                });
            }
            first += at_once as u32;
        }
        total
    }
}

impl<T: Copy, O: RawUpdate<Item = T>, F: Folding<T>> Kernel for Gather<O, F> {
    crate::tile::uses_table!(O);
    const SHARED_BYTES: usize = WARPS
        * size_of::<Option<F::Total>>()
        * if size_of::<F::Total>() <= 128 { LANES } else { 0 };

    fn plan(&mut self, _: &mut Grid<'_>) -> usize {
        // If there is one window, its run starts at the first table.
        let starts = if self.0.window < self.0.bins { self.0.count as usize } else { 1 };
        starts.div_ceil(WARPS) * (self.0.window as usize).div_ceil(LANES)
    }

    #[inline(always)]
    unsafe fn run(&self) {
        let (block, slices, warps) = (
            thread::block_idx_x() as u32,
            self.0.window.div_ceil(LANES as u32).max(1),
            WARPS as u32,
        );
        let (first, warp) = (block / slices * warps, thread::thread_here() / LANES as u32);
        let (slot, lane) = (block % slices * LANES as u32 + warp::lane(), warp::lane());
        // SAFETY: a table that has an owner was written, and only one block has each run's slots.
        unsafe {
            // Each lane looks at one table, from the one before the block's.
            let owner = self.owner((first + lane).wrapping_sub(1));
            let changes = warp::ballot(owner != warp::previous(owner)) >> 1;
            let starts = changes & warp::ballot(owner != 0) >> 1 & ((1 << warps) - 1);
            let len = inlined!(|start: u32| (changes >> 1 >> start).trailing_zeros() + 1);
            let last = (starts | 1).ilog2();
            let is_shared = Self::SHARED_BYTES > 0 && starts != 0 && len(last) > warps;
            let (own, last_owner) =
                (warp::shuffle(owner, warp + 1), warp::shuffle(owner, last + 1));
            let run = inlined!(|start: u32, owner: u32| {
                let first = first + start;
                let len = if len(start) > warps {
                    search(0, self.0.count - first, inlined!(|k| self.owner(first + k) == owner))
                } else {
                    len(start)
                };
                first..first + len
            });
            if starts >> warp & 1 != 0 && !(is_shared && warp == last) {
                self.0.add(own - 1, slot, self.fold(run(warp, own), slot));
            }
            if is_shared {
                let Range { start, end } = run(last, last_owner);
                let share = inlined!(|warp: u32| start + (end - start) * warp / warps);
                let address = inlined!(|warp: u32| shared::address(
                    (warp * LANES as u32 + lane) * size_of::<Option<F::Total>>() as u32
                ));
                shared::store(address(warp), self.fold(share(warp)..share(warp + 1), slot));
                thread::sync_threads();
                if warp == 0 {
                    let merge = &inlined!(|a, b| self.0.op.merge(a, b));
                    let total = (0..warps).fold(
                        None,
                        inlined!(|total, warp| merge_options(
                            total,
                            read::<_, 1>(address(warp))[0],
                            merge
                        )),
                    );
                    self.0.add(last_owner - 1, slot, total);
                }
            }
        }
    }
}

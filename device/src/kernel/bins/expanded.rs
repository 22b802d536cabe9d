//! Folds each part of an expansion into a private table of all bins.

use super::table::Private;
use super::{Tables, ToEntry};
use crate::group::{Folding, merge_options};
use crate::iter::{Index, RawUpdate};
use crate::kernel::expand::{Cut, Ending};
use crate::op::RawOp;
use crate::tuning::{LANES, WARPS};
use crate::unroll::inlined;
use crate::{arch, thread, warp};
use core::mem::MaybeUninit;

/// The ending. [`Gather`](super::Gather) follows it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct IntoTables<O, F> {
    /// Where the warps' tables start in shared memory.
    pub offset: u32,
    /// Whether each lane has a table of its own, so that operands do not keep their order.
    pub has_copies: bool,
    /// Where the totals go.
    pub tables: Tables<O, F>,
}
describe!(kernel::bins::IntoTables<O, F> as "<$0, $1>");

impl<J: Index, T: Copy, O: RawUpdate<Item = T>, F: Folding<T>> Ending<(J, T)> for IntoTables<O, F> {
    /// The part's number.
    type State = u32;
    crate::tile::uses_table!(O);
    const HAS_SHARED_MEMORY: bool = true;

    fn shared_bytes(&self) -> usize {
        WARPS * Private::lay_out::<F::Total>(self.slots() as usize)[1]
    }

    #[inline(always)]
    unsafe fn begin(&self, cut: Cut, _: bool) -> Option<Cut> {
        Some(cut.in_parts(self.tables.count as usize))
    }

    #[inline(always)]
    unsafe fn start<const IN_WARP: bool>(&self, part: usize) -> u32 {
        // SAFETY: each warp has a table in shared memory, and each part a private one.
        unsafe {
            if IN_WARP {
                self.table().clear(self.slots());
            } else {
                (0..self.tables.window)
                    .for_each(|slot| self.tables.slot(part as u32, slot).write(None));
            }
        }
        part as u32
    }

    #[inline(always)]
    unsafe fn visit<const IN_WARP: bool>(
        &self,
        &mut part: &mut u32,
        _: usize,
        item: Option<(J, T)>,
    ) {
        // SAFETY: `within` gives only bins of the table, and the job keeps the op's buffers alive.
        unsafe {
            let entry = ToEntry.apply((item,)).within(self.tables.bins);
            let merge = &inlined!(|a, b| self.tables.op.merge(a, b));
            if IN_WARP && self.has_copies {
                if let Some((bin, value)) = entry {
                    self.table().add(bin * LANES as u32 + warp::lane(), F::widen(value), merge);
                }
            } else if IN_WARP {
                let (bin, total) = match entry {
                    Some((bin, value)) => (bin, MaybeUninit::new(F::widen(value))),
                    None => (0, MaybeUninit::zeroed()),
                };
                self.tables.add_row(self.table(), warp::ballot(entry.is_some()), bin, total);
            } else if let Some((bin, value)) = entry {
                let total = &mut *self.tables.slot(part, bin);
                *total = merge_options(*total, Some(F::widen(value)), merge);
            }
        }
    }

    #[inline(always)]
    unsafe fn end<const IN_WARP: bool>(&self, _: usize, part: u32) {
        // SAFETY: each part has a private table and an owner of its own.
        unsafe {
            if IN_WARP && !self.has_copies {
                return self.tables.flush(self.table(), 0, Some(part));
            }
            if IN_WARP {
                self.merge_copies(part);
            }
            if !IN_WARP || warp::lane() == 0 {
                self.tables.owners.add(part as usize).write(1);
            }
        }
    }
}

impl<T: Copy, O: RawUpdate<Item = T>, F: Folding<T>> IntoTables<O, F> {
    #[inline(always)]
    fn slots(&self) -> u32 {
        self.tables.window * if self.has_copies { LANES as u32 } else { 1 }
    }

    #[inline(always)]
    fn table(&self) -> Private {
        Private::of::<F::Total>(
            self.offset,
            thread::thread_idx_x() as u32 / LANES as u32,
            self.slots(),
        )
    }

    /// Has the warp fold its lanes' tables into a part's private table. A lane takes a bin.
    #[inline(always)]
    unsafe fn merge_copies(&self, part: u32) {
        warp::sync();
        for bin in (warp::lane()..self.tables.window).step_by(LANES) {
            arch::keep_rolled();
            // SAFETY: each slot is one of the warp's, and one that says so has a total.
            unsafe {
                let mut total = None;
                for copy in 0..arch::opaque(LANES as u32) {
                    arch::keep_rolled();
                    // Each lane starts at a copy of its own, and so in a bank of its own.
                    let (has_total, theirs) =
                        self.table().read(bin * LANES as u32 + (bin + copy) % LANES as u32);
                    let theirs = has_total.then(inlined!(|| theirs.assume_init()));
                    total =
                        merge_options(total, theirs, &inlined!(|a, b| self.tables.op.merge(a, b)));
                }
                self.tables.slot(part, bin).write(total);
            }
        }
        warp::sync();
    }
}

//! Folds each part of an expansion into a private table of all bins.

use super::table::Private;
use super::{Tables, ToEntry};
use crate::group::{Folding, merge_options};
use crate::iter::{Index, RawUpdate};
use crate::kernel::expand::{Cut, Ending};
use crate::op::RawOp;
use crate::tuning::{LANES, WARPS};
use crate::unroll::inlined;
use crate::{thread, warp};
use core::mem::MaybeUninit;

/// The ending. [`Gather`](super::Gather) follows it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct IntoTables<O, F> {
    /// Where the warps' tables start in shared memory.
    pub offset: u32,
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
        WARPS * Private::lay_out::<F::Total>(self.tables.window as usize)[1]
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
                self.table().clear(self.tables.window);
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
            let entry = ToEntry(self.tables.bins).apply((item,)).within(self.tables.bins);
            if IN_WARP {
                let (bin, total) = match entry {
                    Some((bin, value)) => (bin, MaybeUninit::new(F::widen(value))),
                    None => (0, MaybeUninit::zeroed()),
                };
                self.tables.add_row(self.table(), warp::ballot(entry.is_some()), bin, total);
            } else if let Some((bin, value)) = entry {
                let total = &mut *self.tables.slot(part, bin);
                *total = merge_options(
                    *total,
                    Some(F::widen(value)),
                    &inlined!(|a, b| self.tables.op.merge(a, b)),
                );
            }
        }
    }

    #[inline(always)]
    unsafe fn end<const IN_WARP: bool>(&self, _: usize, part: u32) {
        // SAFETY: each part has a private table and an owner of its own.
        unsafe {
            if IN_WARP {
                self.tables.flush(self.table(), 0, Some(part));
            } else {
                self.tables.owners.add(part as usize).write(1);
            }
        }
    }
}

impl<T: Copy, O: RawUpdate<Item = T>, F: Folding<T>> IntoTables<O, F> {
    #[inline(always)]
    fn table(&self) -> Private {
        Private::of::<F::Total>(
            self.offset,
            thread::thread_here() / LANES as u32,
            self.tables.window,
        )
    }
}

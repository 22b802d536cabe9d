//! The list of memory that a job reads and writes.
//!
//! A borrow ends when `run` returns, so it cannot protect work in flight. This list does: streams
//! are ordered by it, and failures spread along it.

use super::{Access, Loan, Memory, Mode, Region};
use crate::layout::Layout;
use crate::pasting::Pasting;
use crate::util::lock;
use smallvec::SmallVec;
use std::cell::OnceCell;
use std::sync::Arc;
use warpiter_device::index::{OffsetCalculator, Table};

/// How many items a job takes from the start of the arrays that are being bound.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Prefix {
    Known(usize),
    /// The count at this address, in the allocation of the access with this index.
    OnDevice(usize, *mut u8),
}

/// Collects a job's accesses while its iterators are lowered to raw ones.
#[derive(Debug, Default)]
pub struct Binder {
    pub(crate) accesses: SmallVec<[Access; 16]>,
    /// The indices of reads that have a failure, but only in items that the job does not take.
    unpoisoned: Vec<usize>,
    pub(crate) prefix: Option<Prefix>,
    /// If this list is present, iterators get copies of their counts on the host, and the list keeps those
    /// alive.
    pub(crate) counts_on_host: Option<Vec<Arc<usize>>>,
    pub(crate) loans: SmallVec<[Loan; 1]>,
    /// The size of the largest item that is in an array or passes through an op.
    pub(crate) largest_item: usize,
    /// An op answered with a reply whose buffers are not on this list, or has an output on loan.
    pub(crate) has_stale_op: bool,
    /// The job has memory that is borrowed from the host.
    pub(crate) has_host_memory: bool,
    /// The code for the holes, if the job's kernels are templates.
    pub(crate) pasting: Option<Arc<Pasting>>,
    /// The offset calculators that the job's kernel needs.
    table: OnceCell<Arc<Table>>,
    /// The kernel goes by operands, so views need no offset calculators of their own.
    is_planned: bool,
}

impl Binder {
    /// For a kernel that follows a plan, whose offset calculators are or will be in `table`.
    pub(crate) fn planned(table: Arc<Table>) -> Self {
        Self { table: table.into(), is_planned: true, ..Self::default() }
    }

    pub(crate) fn table(&self) -> &Table {
        self.table.get_or_init(Arc::default)
    }

    /// What the job's offset calculators point into on the host, if it has any.
    pub(crate) fn shared_table(&self) -> Option<Arc<Table>> {
        self.table.get().cloned()
    }

    /// The words of table that the job needs, if there are too many.
    #[inline]
    pub(crate) fn excess_words(&self) -> Option<usize> {
        self.table.get()?.words().err()
    }

    /// The calculator over a view in C order, which is valid for as long as this binder is.
    pub(crate) fn calculator(&self, layout: &Layout) -> OffsetCalculator {
        if self.is_planned || layout.is_empty() {
            return OffsetCalculator::default();
        }
        self.table().calculator(
            1,
            layout.merged_axes().iter().rev().map(|&(extent, stride)| (extent, [stride])),
        )
    }

    /// Lists `region`, whose bytes count from the start of `memory`.
    pub(crate) fn add(&mut self, memory: Memory<'_>, region: Region, mode: Mode) {
        self.has_host_memory |= memory.is_host;
        if let Some(access) = Access::to(memory, region, mode) {
            self.has_stale_op |= access.allocation.wait_for_loans(mode).is_err();
            self.accesses.push(access);
        }
    }

    /// Lists an array of `len` items as read, by an iterator that takes them in order.
    #[inline]
    pub(crate) fn add_array(&mut self, memory: Memory<'_>, len: usize, item_bytes: usize) {
        self.largest_item = self.largest_item.max(item_bytes);
        let first = |count: usize| Region::dense(count.min(len) * item_bytes);
        match self.prefix {
            None => self.add(memory, first(len), Mode::Read),
            Some(Prefix::Known(count)) => self.add(memory, first(count), Mode::Read),
            Some(Prefix::OnDevice(access, address)) => {
                let index = self.accesses.len();
                self.add(memory, first(len), Mode::Read);
                // Only an array that has failed is worth a wait for the count.
                let count =
                    Memory { first: address, ..Memory::of(&self.accesses[access].allocation) };
                if self.accesses.get(index).is_some_and(Access::is_poisoned)
                    && let Ok(count) = count.read_count()
                    && let Some(taken) = Access::to(memory, first(count), Mode::Read)
                    && lock(&taken.allocation.history).poison.is_good(taken.region)
                {
                    self.unpoisoned.push(index);
                }
            }
        }
    }

    /// Makes the list suit a later kernel of the same job, which must not clear a failure that an earlier one has left.
    pub(crate) fn keep_failures(&mut self) {
        for access in self.accesses.iter_mut().filter(|access| access.mode == Mode::Write) {
            access.mode = Mode::Update;
        }
    }

    /// The accesses through which a failure can reach the job's outputs.
    pub(crate) fn suspect_accesses(&self) -> impl Iterator<Item = &Access> {
        let numbered = self.accesses.iter().enumerate();
        numbered.filter(|(index, _)| !self.unpoisoned.contains(index)).map(|(_, access)| access)
    }

    /// Whether the job may leave a failure in an output that it writes only in part.
    pub(crate) fn may_leave_failures(&self) -> bool {
        self.accesses.iter().any(|access| access.mode == Mode::WriteSome && access.is_poisoned())
    }
}

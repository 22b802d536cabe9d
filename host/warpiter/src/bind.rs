//! The list of memory that a job reads and writes.
//!
//! A borrow ends when `run` returns, so it cannot protect work in flight. This list does: streams
//! are ordered by it, and failures spread along it.

use crate::Layout;
use crate::bindings::Fills;
use crate::memory::{Allocation, Memory, Region};
use smallvec::SmallVec;
use std::cell::OnceCell;
use std::sync::Arc;
use warpiter_device::index::{Table, Walk};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Read,
    Write,
    /// It can do either, to any of the bytes.
    Update,
}

#[derive(Clone, Debug)]
pub(crate) struct Access {
    pub(crate) allocation: Arc<Allocation>,
    pub(crate) region: Region,
    pub(crate) mode: Mode,
}

/// What a task lists, which is most often a few.
pub(crate) type Accesses = SmallVec<[Access; 4]>;

impl Access {
    /// `region` counts from the start of `memory`. Raw pointers are not tracked.
    pub(crate) fn to(memory: Memory<'_>, region: Region, mode: Mode) -> Option<Self> {
        let allocation = memory.allocation?;
        let region = region.shifted(memory.first.addr() - allocation.first().addr());
        Some(Self { allocation: allocation.clone(), region, mode })
    }

    /// Whether whoever may do this may do the other.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.allocation, &other.allocation)
            && self.region.spans(other.region)
            && (self.mode != Mode::Read || other.mode == Mode::Read)
    }
}

/// Collects a job's accesses while its iterators are lowered to raw ones.
#[derive(Debug, Default)]
pub struct Binder {
    pub(crate) accesses: SmallVec<[Access; 16]>,
    /// An op answered with a reply whose buffers are not on this list.
    pub(crate) has_stale_op: bool,
    /// An op can write memory. Most algorithms rely on an op giving the same result each time.
    pub(crate) has_atomics: bool,
    /// The job has memory that is borrowed from the host.
    pub(crate) has_host_memory: bool,
    /// What the holes in the kernel's description stand for.
    pub(crate) fills: Fills,
    /// The walks that the job's kernel needs.
    table: OnceCell<Arc<Table>>,
    /// The kernel goes by operands, so views need no walks of their own.
    is_planned: bool,
}

impl Binder {
    /// For a kernel that follows a plan, whose walks are or will be in `table`.
    pub(crate) fn planned(table: Arc<Table>) -> Self {
        Self { table: table.into(), is_planned: true, ..Self::default() }
    }

    pub(crate) fn table(&self) -> &Table {
        self.table.get_or_init(Arc::default)
    }

    /// What the job's walks point into on the host, if it has any.
    pub(crate) fn shared_table(&self) -> Option<Arc<Table>> {
        self.table.get().cloned()
    }

    /// The words of table that the job needs, if there are too many.
    #[inline]
    pub(crate) fn excess_words(&self) -> Option<usize> {
        self.table.get()?.words().err()
    }

    /// The walk over a view in C order, which is valid for as long as this binder is.
    pub(crate) fn walk(&self, layout: &Layout) -> Walk {
        if self.is_planned || layout.is_empty() {
            return Walk::default();
        }
        self.table()
            .walk(1, layout.merged_axes().iter().rev().map(|&(extent, stride)| (extent, [stride])))
    }

    /// Lists `region`, whose bytes count from the start of `memory`.
    pub(crate) fn add(&mut self, memory: Memory<'_>, region: Region, mode: Mode) {
        self.has_host_memory |= memory.is_host;
        if let Some(access) = Access::to(memory, region, mode) {
            self.accesses.push(access);
        }
    }
}

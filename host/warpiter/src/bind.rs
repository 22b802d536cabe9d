//! The list of memory that a job reads and writes.
//!
//! A borrow ends when `run` returns, so it cannot protect work in flight. This list does: streams
//! are ordered by it, and failures spread along it.

use crate::memory::{Allocation, Memory, Region};
use smallvec::SmallVec;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Read,
    Write,
}

#[derive(Debug)]
pub(crate) struct Access {
    pub(crate) allocation: Arc<Allocation>,
    pub(crate) region: Region,
    pub(crate) mode: Mode,
}

/// Collects a job's accesses while its iterators are lowered to raw ones.
#[derive(Debug, Default)]
pub struct Binder {
    pub(crate) accesses: SmallVec<[Access; 4]>,
    /// An op answered with a reply whose buffers are not on this list.
    pub(crate) has_stale_op: bool,
}

impl Binder {
    /// Lists `region`, whose bytes count from the start of `memory`. Raw pointers are not tracked.
    pub(crate) fn add(&mut self, memory: Memory<'_>, region: Region, mode: Mode) {
        if let Some(allocation) = memory.allocation {
            let region = region.shifted(memory.first.addr() - allocation.first().addr());
            self.accesses.push(Access { allocation: allocation.clone(), region, mode });
        }
    }
}

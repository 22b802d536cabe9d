//! The jobs that end an expansion or a join.

mod batches;
mod cpu;
mod fold;
mod rows;
mod store;

pub(super) use batches::{Batch, Batches};
pub use fold::FoldExpansion;
pub(super) use fold::{Stored, ToHost};
use rows::Arrays;
pub(super) use rows::{Listed, Rows};
pub use store::{CollectExpansion, CountExpansion, StoreExpansion};

use super::Job;
use super::feed::{Itself, Unbroken};
use super::scan::{Scan, inclusive_scan_in_place};
use super::storage::TempStorage;
use crate::error::Result;
use crate::iter::DeviceIterator;
use crate::memory::SliceMut;
use crate::op::{Builtin, builtin};
use crate::runtime::{Binder, Stream};
use warpiter_device::desc::Desc;
use warpiter_device::kernel::expand::{PARTS, TILE, Walk};
use warpiter_device::kernel::scan::INCLUSIVE;
use warpiter_device::op::AddSaturating;

type Add = Builtin<(usize, usize), AddSaturating>;
pub(super) type RunningSum<'a> = Scan<Itself, SliceMut<'a, usize>, Add, Unbroken, INCLUSIVE>;

/// The job that makes counts into offsets.
pub(super) fn running_sum(counts: SliceMut<'_, usize>) -> RunningSum<'_> {
    inclusive_scan_in_place(counts, builtin())
}

/// The kernel that gives the items of some rows, through some adaptors, to an ending.
pub(super) type WalkOf<S, I, E> = Walk<<S as Rows>::Raw, <I as DeviceIterator>::Raw, E>;

/// Rows whose tiles have their offsets.
pub(super) struct Measured<'a, 'b, S> {
    rows: &'a S,
    arrays: Arrays<'b>,
}

impl<'a, 'b, S: Rows> Measured<'a, 'b, S> {
    /// The storage for a job whose ending takes so many bytes.
    pub(super) fn scratch_bytes(rows: &S, ending: usize) -> Result<usize> {
        let scan = RunningSum::scratch_bytes_for(PARTS.max(rows.most()?.div_ceil(TILE)) + 1);
        Ok(rows.array_bytes()?.saturating_add(ending.max(scan)))
    }

    pub(super) fn kernels() -> Vec<&'static Desc> {
        [S::kernels(), RunningSum::kernels()].concat()
    }

    /// Measures the rows, and leaves the storage that the ending can have.
    pub(super) fn new(rows: &'a S, stream: &Stream, storage: &mut TempStorage<'b>) -> Result<Self> {
        Ok(Self { rows, arrays: rows.measure(stream, storage)? })
    }

    /// The raw rows, which are valid for as long as this and `binder` are.
    fn bind(&self, binder: &mut Binder) -> S::Raw {
        self.rows.bind(&self.arrays, binder)
    }

    /// The kernel for an ending, which is valid for as long as those are.
    pub(super) fn walk<I: DeviceIterator, E>(
        &self,
        tail: &I,
        ending: E,
        binder: &mut Binder,
    ) -> WalkOf<S, I, E> {
        Walk { rows: self.bind(binder), tail: tail.bind(binder), ending }
    }
}

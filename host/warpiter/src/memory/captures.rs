//! Views that an op can capture, and memory that one can write.

use super::{Buffer, Slice, SliceMut, View, ViewMut};
use crate::error::{Error, Result};
use crate::runtime::{Binder, Memory, Mode, Region};
use warpiter_device::DeviceValue;
use warpiter_device::user::{Atomic, AtomicValue, NdTable};

/// Items that the op of a [`for_each`](crate::for_each) sees as a `&[Atomic<T>]`.
#[derive(Clone, Copy, Debug)]
pub struct AtomicSlice<'a, T>(pub(crate) Slice<'a, T>);

/// A view with `RANK` axes, which an op sees as a [`&NdSlice<T, RANK>`](crate::kernel::NdSlice).
#[derive(Debug)]
pub struct Ranked<'a, T, const RANK: usize> {
    memory: Memory<'a>,
    region: Region,
    pub(crate) mode: Mode,
    table: NdTable<T, RANK>,
}

impl<T, const RANK: usize> Copy for Ranked<'_, T, RANK> {}

impl<T, const RANK: usize> Clone for Ranked<'_, T, RANK> {
    fn clone(&self) -> Self {
        *self
    }
}

// SAFETY: it is a borrow of device values, which only jobs can reach through it.
unsafe impl<T, const RANK: usize> Send for Ranked<'_, T, RANK> {}
// SAFETY: as above.
unsafe impl<T, const RANK: usize> Sync for Ranked<'_, T, RANK> {}

impl<'a, U, const RANK: usize> Ranked<'a, U, RANK> {
    /// `U` is `T` or a cell of it.
    pub(crate) fn new<T: DeviceValue>(view: &View<'a, T>, mode: Mode) -> Result<Self> {
        let layout = view.layout();
        let (Ok(shape), Ok(strides)) = (layout.shape().try_into(), layout.strides().try_into())
        else {
            return Err(Error::WrongRank { asked: RANK, rank: layout.rank() });
        };
        let table = NdTable {
            origin: view.base.first().wrapping_offset(layout.offset()).cast(),
            shape,
            strides,
        };
        Ok(Self {
            memory: view.base.memory,
            region: Region::of(layout, size_of::<T>()),
            mode,
            table,
        })
    }

    /// The extent of each axis.
    pub fn shape(&self) -> [usize; RANK] {
        self.table.shape
    }

    pub(crate) fn bind(&self, binder: &mut Binder) -> NdTable<U, RANK> {
        binder.add(self.memory, self.region, self.mode);
        self.table
    }
}

impl<'a, T: DeviceValue> View<'a, T> {
    /// Lets an op capture it, and index it by coordinates. It is an error if it does not have `RANK` axes.
    pub fn ranked<const RANK: usize>(&self) -> Result<Ranked<'a, T, RANK>> {
        Ranked::new(self, Mode::Read)
    }
}

impl<'a, T: AtomicValue> ViewMut<'a, T> {
    /// As [`View::ranked`], for the op of a [`for_each`](crate::for_each) to write.
    pub fn atomic<const RANK: usize>(self) -> Result<Ranked<'a, Atomic<T>, RANK>> {
        Ranked::new(&self.0, Mode::Update)
    }
}

impl<'a, T: AtomicValue> SliceMut<'a, T> {
    /// Lets the op of a [`for_each`](crate::for_each) write the items.
    pub fn atomic(self) -> AtomicSlice<'a, T> {
        AtomicSlice(self.0)
    }
}

impl<T: AtomicValue> Buffer<T> {
    /// Lets the op of a [`for_each`](crate::for_each) write the items.
    pub fn atomic(&mut self) -> AtomicSlice<'_, T> {
        self.as_slice_mut().atomic()
    }
}

//! Views that an op can capture, and memory that one can write.

use super::{Buffer, Slice, SliceMut, View, ViewMut};
use crate::error::{Error, Result};
use crate::runtime::{Binder, Memory, Mode, Region};
use warpiter_device::DeviceValue;
use warpiter_device::user::{Atomic, AtomicValue, NdTable, Slot};

/// Items that the op of a [`for_each`](crate::for_each) sees as a `&[Atomic<T>]`.
#[derive(Clone, Copy, Debug)]
pub struct AtomicSlice<'a, T>(pub(crate) Slice<'a, T>);

/// Items that the op of a [`for_each`](crate::for_each) sees as a `&[Slot<T>]`.
#[derive(Clone, Copy, Debug)]
pub struct SlotSlice<'a, T>(pub(crate) Slice<'a, T>);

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

// SAFETY: a `Ranked` borrows device values, which only jobs can reach through it.
unsafe impl<T, const RANK: usize> Send for Ranked<'_, T, RANK> {}
// SAFETY: a `Ranked` borrows device values, which only jobs can reach through it.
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
    /// Lets an op capture the view, and index it by coordinates.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let x = stream.upload(&[1, 2, 3, 4])?;
    /// let cells = x.shaped(&[2, 2])?.ranked::<2>()?;
    /// let diagonal = CountingIterator::new(0usize).take(2).map(op!(|i| cells[[i, i]]));
    /// assert_eq!(diagonal.sum().run(&stream)?, 5);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`WrongRank`](crate::Error::WrongRank) if the view does not have `RANK` axes.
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
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let mut x = stream.zeros::<u32>(2)?;
    /// let counts = x.atomic();
    /// for_each(5, op!(|i: usize| counts[i % 2].fetch_add(1))).run(&stream)?;
    /// assert_eq!(x.to_vec(&stream)?, [3, 2]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn atomic(&mut self) -> AtomicSlice<'_, T> {
        self.as_slice_mut().atomic()
    }
}

impl<'a, T: DeviceValue> ViewMut<'a, T> {
    /// As [`View::ranked`], for the op of a [`for_each`](crate::for_each) to read and write whole items.
    pub fn slots<const RANK: usize>(self) -> Result<Ranked<'a, Slot<T>, RANK>> {
        Ranked::new(&self.0, Mode::Update)
    }
}

impl<'a, T: DeviceValue> SliceMut<'a, T> {
    /// See [`Buffer::slots`].
    pub fn slots(self) -> SlotSlice<'a, T> {
        SlotSlice(self.0)
    }
}

impl<T: DeviceValue> Buffer<T> {
    /// Lets the op of a [`for_each`](crate::for_each) read and write whole items, as [`Slot`]s.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let mut points = stream.zeros::<[f32; 2]>(2)?;
    /// let slots = points.slots();
    /// for_each(2, op!(|i: usize| slots[i].set([i as f32, 0.5]))).run(&stream)?;
    /// assert_eq!(points.to_vec(&stream)?, [[0.0, 0.5], [1.0, 0.5]]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn slots(&mut self) -> SlotSlice<'_, T> {
        self.as_slice_mut().slots()
    }
}

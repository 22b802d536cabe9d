//! Handles to logical data, and the ways to make them.

use super::store::{Blank, Key, Origin, Piece, Replica, Site, Slot};
use super::submit::Where;
use super::{Flow, Target};
use crate::algorithm::Job;
use crate::algorithm::functions::fill;
use crate::error::{Error, Result};
use crate::layout::{Axes, Layout};
use crate::memory::bytes_in;
use crate::runtime::{Allocation, Memory, Mode, Region};
use crate::transfer::Source;
use smallvec::smallvec;
use std::marker::PhantomData;
use std::sync::Arc;
use warpiter_device::DeviceValue;

/// An array that a [`Flow`] keeps wherever its tasks need it. Tasks see it dense and in C order.
///
/// As a task's dependency, `&data` is read, `&mut data` is read and written, and [`data.write()`](Self::write) is
/// overwritten. Dropping it does not wait, and its memory is freed after its last task.
#[derive(Debug)]
pub struct Data<T> {
    pub(super) key: Arc<Key>,
    pub(super) shape: Axes<usize>,
    pub(super) item: PhantomData<T>,
}

impl<T> Data<T> {
    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }
}

/// Data with no bytes, which orders tasks and carries their failures. It can be read at once.
///
/// As a task's dependency, `&token` is read and `&mut token` is written. The body gets `()` for it.
#[derive(Debug)]
pub struct Token(pub(super) Arc<Key>);

impl<'a> Flow<'a> {
    /// Data that tasks can only read, with the items and the shape of the caller's array, in any layout and any place.
    ///
    /// A device's dense array in C order is used where it is, after the jobs that write it.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// let items = [1, 2];
    /// let mut flow = Flow::new(&Device::best()?);
    /// let x = flow.import(&items)?;
    /// assert_eq!(flow.wait(&x)?, items);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Panic`](crate::Error::Panic), or a fault in the data, comes out of a later wait if the array holds the
    /// output of a failed job.
    pub fn import<T: DeviceValue>(&mut self, items: impl Into<Source<'a, T>>) -> Result<Data<T>> {
        self.import_as(items.into().into_view()?, Origin::ReadOnly)
    }

    /// As [`import`](Self::import), for tasks to write too. The array is up to date once the flow has ended.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// let mut items = [1u32, 2];
    /// let mut flow = Flow::new(&Device::best()?);
    /// let mut x = flow.import_mut(&mut items)?;
    /// flow.task(&mut x, |stream, x| update(x, ConstantIterator::new(2), Product).run(stream))?;
    /// flow.finalize()?;
    /// assert_eq!(items, [2, 4]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn import_mut<T: DeviceValue>(
        &mut self,
        items: impl Into<crate::transfer::Target<'a, T>>,
    ) -> Result<Data<T>> {
        self.import_as(items.into().into_view()?, Origin::Mutable { writes_back: true })
    }

    /// Data of this shape, which a task must [`write`](Data::write) before any reads it. Nothing is allocated until then.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// let mut flow = Flow::new(&Device::best()?);
    /// let mut x = flow.empty(&[2])?;
    /// flow.task(x.write(), |stream, x| fill(x, 7).run(stream))?;
    /// assert_eq!(flow.wait(&x)?, [7, 7]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`NotZeroable`](crate::Error::NotZeroable) if zero bytes are not a valid item, and the errors of
    /// [`Layout::row_major`](crate::Layout::row_major).
    pub fn empty<T: DeviceValue>(&mut self, shape: &[usize]) -> Result<Data<T>> {
        let blank =
            Blank::of::<T>(|| Err(Error::NotZeroable { item: std::any::type_name::<T>() }))?;
        self.add(shape, (size_of::<T>(), blank), Origin::Own, None)
    }

    /// Data of this shape, and a task that sets all of its items to `value`.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// let mut flow = Flow::new(&Device::best()?);
    /// let x = flow.full(&[2, 2], 0.5f32)?;
    /// assert_eq!(flow.wait(&x)?, [0.5; 4]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::Error::OutOfMemory) inside a [`Task`](crate::Error::Task) if there is no space for
    /// the items.
    #[track_caller]
    pub fn full<T: DeviceValue>(&mut self, shape: &[usize], value: T) -> Result<Data<T>> {
        let mut data = self.unwritten(shape, value)?;
        self.task_in(Where::Anywhere, data.write(), |stream, items| {
            fill(items, value).run(stream)
        })?;
        Ok(data)
    }

    /// As [`empty`](Self::empty), for any type that has a value.
    pub(super) fn unwritten<T: DeviceValue>(
        &mut self,
        shape: &[usize],
        value: T,
    ) -> Result<Data<T>> {
        let blank = Blank::of::<T>(|| {
            let side = self.streams.side(self.home.device())?;
            let sample = self.streams[side].upload(&[value])?;
            Ok(Piece::new(sample.as_slice().memory, Layout::scalar(), size_of::<T>()))
        })?;
        self.add(shape, (size_of::<T>(), blank), Origin::Own, None)
    }

    /// A new token.
    pub fn token(&mut self) -> Token {
        let (allocation, layout) =
            (Arc::new(Allocation::empty(self.device())), Arc::new(Layout::scalar()));
        // A failure needs a byte to poison.
        let piece = Piece {
            region: Region::dense(1),
            ..Piece::new(Memory::of(&allocation), layout.clone(), 0)
        };
        let replica = Replica { site: Site::Caller, pieces: smallvec![piece] };
        Token(self.insert(Slot::new(layout, 0, Blank::AnyBits, Origin::Token, Some(replica))))
    }

    /// Says whether the caller's array is to be brought up to date when the flow ends. If not, tasks may still have
    /// written an array that is used where it is.
    pub fn set_write_back<T>(&mut self, data: &Data<T>, writes_back: bool) -> Result<()> {
        let slot = self.store.slot_of(&data.key)?;
        match &mut self.store[slot].origin {
            Origin::Mutable { writes_back: own } => *own = writes_back,
            _ if writes_back => return Err(Error::NothingToWriteBack),
            _ => {}
        }
        Ok(())
    }

    fn insert(&mut self, slot: Slot) -> Arc<Key> {
        self.collect();
        self.store.insert(slot)
    }

    pub(super) fn add<T>(
        &mut self,
        shape: &[usize],
        (item_bytes, blank): (usize, Blank),
        origin: Origin,
        first: Option<Replica>,
    ) -> Result<Data<T>> {
        let layout = Layout::row_major(shape)?;
        bytes_in(layout.len(), item_bytes)?;
        let key = self.insert(Slot::new(layout.into(), item_bytes, blank, origin, first));
        Ok(Data { key, shape: shape.into(), item: PhantomData })
    }

    fn import_as<T: DeviceValue>(
        &mut self,
        view: (Memory<'_>, Layout),
        origin: Origin,
    ) -> Result<Data<T>> {
        let replica = self.replica_of_caller(view, size_of::<T>(), origin)?;
        let piece = replica.pieces[0].clone();
        let blank = Blank::of::<T>(|| Ok(piece.clone()))?;
        self.add(piece.layout.shape(), (size_of::<T>(), blank), origin, Some(replica))
    }

    pub(super) fn replica_of_caller(
        &self,
        (memory, layout): (Memory<'_>, Layout),
        item_bytes: usize,
        origin: Origin,
    ) -> Result<Replica> {
        let mode = if origin == Origin::ReadOnly { Mode::Read } else { Mode::Update };
        memory.allocation.map_or(Ok(()), |allocation| allocation.wait_for_loans(mode))?;
        let mut piece = Piece::new(memory, layout, item_bytes);
        if let Some(caller) = self.caller.filter(|_| self.target == Target::Recording) {
            match piece.access(mode) {
                Some(access) => caller.permit(&access)?,
                None if memory.is_host => {
                    return Err(crate::runtime::not_in_a_recording("pageable host memory"));
                }
                None => {}
            }
        }
        if piece.allocation.is_none() && !memory.is_host {
            piece.allocation = Some(Arc::new(Allocation::permanent(memory.first, self.device())));
        }
        let dense = Layout::row_major(piece.layout.shape())?;
        let is_dense = piece
            .layout
            .axes()
            .zip(dense.axes())
            .all(|(own, wanted)| own.0 == 1 || own.1 == wanted.1);
        let site = match &piece.allocation {
            Some(allocation) if is_dense && !dense.is_empty() && !allocation.is_pinned() => {
                Site::Device(allocation.device.clone())
            }
            _ => return Ok(Replica { site: Site::Caller, pieces: smallvec![piece] }),
        };
        let first = piece.first.wrapping_offset(piece.layout.offset() * item_bytes as isize);
        Ok(Replica {
            site,
            pieces: smallvec![Piece::new(Memory { first, ..piece.memory() }, dense, item_bytes)],
        })
    }
}

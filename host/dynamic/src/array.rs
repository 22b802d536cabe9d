//! Arrays: ours, another library's, or a task's.

use crate::error::refuse;
use crate::{DType, Result, Stream};
use smallvec::SmallVec;
use std::any::Any;
use std::sync::Arc;
use warpiter::bindings::Span;
use warpiter::{Device, Layout};
use warpiter_device::memory::word;

/// What keeps another library's memory alive.
pub type Owner = Arc<dyn Any + Send + Sync>;

/// How a caller gives an array's strides.
#[derive(Clone, Copy, Debug)]
pub enum Strides<'a> {
    /// It is dense, in C order.
    Dense,
    /// They count items.
    Items(&'a [isize]),
    /// They count bytes.
    Bytes(&'a [isize]),
}

/// Items of one type under a layout. Clones share the memory.
#[derive(Clone, Debug)]
pub struct Array {
    /// If the strides are not whole items, or those are not words, this has smaller ones and one more axis.
    pub(crate) span: Span,
    pub(crate) dtype: DType,
    pub(crate) is_writable: bool,
    pub(crate) owner: Option<Owner>,
    /// The stream of the task that has lent it.
    pub(crate) home: Option<Stream>,
}

impl Array {
    pub(crate) fn of(span: Span, dtype: DType) -> Self {
        Self { span, dtype, is_writable: true, owner: None, home: None }
    }

    /// A new one in C order, on the stream's device. Unless it is zeroed, its items can have any value.
    pub fn new(stream: &Stream, shape: &[usize], dtype: DType, is_zeroed: bool) -> Result<Self> {
        let grain = word(dtype.bytes());
        let pieces = (grain < dtype.bytes()).then_some(dtype.bytes() / grain);
        let shape: SmallVec<[_; 8]> = shape.iter().copied().chain(pieces).collect();
        Ok(Self::of(Span::new(stream.get()?, &shape, grain, is_zeroed)?, dtype))
    }

    /// Memory of another library's. On the CPU it is the host's pageable memory.
    ///
    /// # Safety
    /// Its items are valid on that device for as long as `owner` lives, and until the jobs on them have ended. Nothing else
    /// conflicts with those jobs.
    pub unsafe fn foreign(
        (device, origin): (&Device, *mut u8),
        dtype: DType,
        (shape, strides): (&[usize], Strides<'_>),
        is_writable: bool,
        owner: Option<Owner>,
    ) -> Result<Self> {
        let (device, bytes) =
            (Some(device).filter(|&device| *device != Device::cpu()), dtype.bytes());
        let in_bytes = |strides: &[isize]| {
            strides.iter().map(|stride| stride.saturating_mul(bytes as isize)).collect()
        };
        let mut strides: SmallVec<[_; 8]> = match strides {
            Strides::Dense => in_bytes(Layout::row_major(shape)?.strides()),
            Strides::Items(strides) => in_bytes(strides),
            Strides::Bytes(strides) => strides.into(),
        };
        let moving = shape.iter().zip(&strides).filter(|(extent, _)| **extent > 1);
        let grain = word(moving.fold(bytes, |bits, (_, &stride)| bits | stride as usize));
        let mut shape = SmallVec::<[_; 8]>::from_slice(shape);
        strides.iter_mut().for_each(|stride| *stride /= grain as isize);
        if grain < bytes {
            shape.push(bytes / grain);
            strides.push(1);
        }
        let span = Span::foreign(device, origin, &shape, &strides, grain)?;
        Ok(Self { span, dtype, is_writable, owner, home: None })
    }

    /// The type of its items.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub(crate) fn is_split(&self) -> bool {
        self.span.item_bytes() < self.dtype.bytes()
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        let shape = self.span.layout().shape();
        &shape[..shape.len() - usize::from(self.is_split())]
    }

    /// The distance in bytes between neighbours along each axis.
    pub fn byte_strides(&self) -> impl ExactSizeIterator<Item = isize> {
        let strides = &self.span.layout().strides()[..self.shape().len()];
        strides.iter().map(|stride| stride.wrapping_mul(self.span.item_bytes() as isize))
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.shape().iter().product()
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.span.layout().is_empty()
    }

    /// Whether its items are side by side in C order.
    pub fn is_flat(&self) -> bool {
        self.span.is_flat()
    }

    /// The address of the item whose coordinates are all zero.
    pub fn origin(&self) -> *mut u8 {
        self.span.origin()
    }

    /// Where it is. The CPU has the host's memory.
    pub fn device(&self) -> Device {
        self.span.device().cloned().unwrap_or_else(Device::cpu)
    }

    /// Whether it can be an output.
    pub fn is_writable(&self) -> bool {
        self.is_writable
    }

    /// The same array, which cannot be an output.
    #[must_use]
    pub fn read_only(self) -> Self {
        Self { is_writable: false, ..self }
    }

    /// Takes note that another library has it, and may use it on any stream. A task's array is used on the task's.
    pub fn export(&self) {
        if self.home.is_none() {
            self.span.export();
        }
    }

    /// What keeps it alive, if it is another library's.
    pub fn owner(&self) -> Option<&Owner> {
        self.owner.as_ref()
    }

    /// The stream of the task that has lent it, if one has.
    pub fn home(&self) -> Option<&Stream> {
        self.home.as_ref()
    }

    /// Counts all that `stream` now has as a job that reads it, or updates it, and puts the stream behind our other jobs on it.
    pub fn order_with(&self, stream: &Stream, updates: bool) -> Result<()> {
        Ok(self.span.touch(stream.get()?, updates)?)
    }

    /// The same memory with its axes in this order.
    pub fn permuted(&self, axes: &[usize]) -> Result<Self> {
        let pieces = self.is_split().then_some(self.shape().len());
        Ok(self.with(
            self.span
                .layout()
                .permute(&axes.iter().copied().chain(pieces).collect::<SmallVec<[_; 8]>>())?,
        ))
    }

    /// The same items in this shape, if strides can give that.
    pub fn reshaped(&self, shape: &[usize]) -> Result<Self> {
        let pieces = self.is_split().then(|| self.dtype.bytes() / self.span.item_bytes());
        Ok(self.with(
            self.span
                .layout()
                .reshape(&shape.iter().copied().chain(pieces).collect::<SmallVec<[_; 8]>>())?,
        ))
    }

    fn with(&self, layout: Layout) -> Self {
        Self { span: self.span.with(layout), ..self.clone() }
    }

    /// A range of its items, if it can have one axis.
    pub(crate) fn part(&self, range: std::ops::Range<usize>) -> Result<Self> {
        Ok(self.with(self.reshaped(&[self.len()])?.span.layout().slice(0, range, 1)?))
    }

    /// The same items in C order from number `start`, forwards or backwards, if strides can give that.
    pub(crate) fn placed(&self, start: usize, is_backwards: bool) -> Result<Self> {
        if is_backwards && start + 1 == self.len() {
            let flipped = (0..self.shape().len())
                .try_fold(self.span.layout().clone(), |layout, axis| layout.flip(axis));
            return Ok(self.with(flipped?));
        }
        let part = self.part(if is_backwards { 0..start + 1 } else { start..self.len() })?;
        if is_backwards { part.placed(start, true) } else { Ok(part) }
    }

    /// The same items, repeated as NumPy does to fill this shape.
    pub(crate) fn broadcast(&self, shape: &[usize]) -> Result<Self> {
        let pieces = self.is_split().then(|| self.dtype.bytes() / self.span.item_bytes());
        Ok(self.with(
            self.span
                .layout()
                .broadcast(&shape.iter().copied().chain(pieces).collect::<SmallVec<[_; 8]>>())?,
        ))
    }

    /// The numbers of this type that are so many bytes into each item.
    pub(crate) fn field(&self, dtype: DType, offset: usize) -> Result<Self> {
        if dtype == self.dtype {
            return Ok(self.clone());
        }
        let (grain, axis) =
            (word(self.span.item_bytes() | dtype.bytes() | offset), self.shape().len());
        let fine = self.span.split(grain)?;
        let layout =
            fine.layout().reshape(&[self.shape(), &[self.dtype.bytes() / grain]].concat())?;
        let layout = match dtype.bytes() / grain {
            1 => layout.index_axis(axis, offset / grain)?,
            pieces => layout.slice(axis, offset / grain..offset / grain + pieces, 1)?,
        };
        Ok(Self { span: fine.with(layout), dtype, ..self.clone() })
    }

    /// The same order of visits with the fewest axes, fastest first. Each is an extent and a stride in bytes.
    pub(crate) fn axes(&self) -> SmallVec<[(usize, isize); 4]> {
        let mut axes = SmallVec::<[(usize, isize); 4]>::new();
        let strides: SmallVec<[_; 8]> = self.byte_strides().collect();
        for (&extent, stride) in
            self.shape().iter().zip(strides).rev().filter(|(extent, _)| **extent > 1)
        {
            match axes.last_mut() {
                Some(inner) if inner.1.checked_mul(inner.0 as isize) == Some(stride) => {
                    inner.0 *= extent
                }
                _ => axes.push((extent, stride)),
            }
        }
        axes
    }

    /// Whether a program can load each item as words, with every number aligned.
    pub(crate) fn is_loadable(&self) -> bool {
        let alignment = word(self.origin().addr() | self.span.item_bytes());
        let is_aligned =
            |(dtype, offset): &(DType, usize)| (alignment | offset).is_multiple_of(dtype.bytes());
        alignment >= self.dtype.bytes().min(4)
            && self.dtype.numbers_at(0).leaves().iter().all(is_aligned)
    }

    /// Whether reading it in C order would waste most of each sector of memory, and another order would not.
    pub(crate) fn is_transposed(&self) -> bool {
        const SECTOR: usize = 32;
        !self.is_flat() && {
            let axes = self.axes();
            let mut moving =
                axes.iter().map(|(_, stride)| stride.unsigned_abs()).filter(|&bytes| bytes > 0);
            moving.next().is_some_and(|fastest| fastest >= SECTOR)
                && moving.any(|bytes| bytes < SECTOR)
        }
    }

    /// Whether the typed jobs can load its items whole.
    pub(crate) fn is_aligned(&self) -> bool {
        !self.is_split() && self.origin().addr().is_multiple_of(self.dtype.bytes().min(8))
    }

    /// Whether it can be taken for a slice.
    pub(crate) fn is_plain(&self) -> bool {
        self.is_flat() && self.is_aligned()
    }

    pub(crate) fn may_overlap(&self, other: &Self) -> bool {
        let (a, b) = (self.span.addresses(), other.span.addresses());
        a.start.max(b.start) < a.end.min(b.end)
    }

    /// Whether each item is where the other's of the same index is.
    pub(crate) fn is_in_step(&self, other: &Self) -> bool {
        (self.origin(), self.dtype.bytes()) == (other.origin(), other.dtype.bytes())
            && (self.is_flat() && other.is_flat() || self.axes() == other.axes())
    }

    pub(crate) fn check_output(&self) -> Result<()> {
        if !self.is_writable {
            refuse!(Value, "an output is read-only");
        }
        Ok(self.span.check_distinct()?)
    }

    pub(crate) fn check_device(&self, stream: &Stream) -> Result<()> {
        if self.device() != *stream.device() {
            return Err(warpiter::Error::WrongDevice {
                buffer: self.device().to_string(),
                stream: stream.device().to_string(),
            }
            .into());
        }
        Ok(())
    }
}

/// The order of axes in which `lead` goes forwards through memory most slowly first.
pub(crate) fn memory_order(lead: &Array) -> SmallVec<[usize; 8]> {
    let (strides, mut axes) =
        (lead.span.layout().strides(), (0..lead.shape().len()).collect::<SmallVec<[usize; 8]>>());
    axes.sort_by_key(|&axis| std::cmp::Reverse(strides[axis].unsigned_abs()));
    axes
}

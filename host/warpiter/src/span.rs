//! Views without a type or a borrow.

use crate::error::{Error, Result};
use crate::layout::{Axes, Layout};
use crate::memory::{Slice, SliceMut, View, ViewMut};
use crate::runtime::{Allocation, Binder, Device, Memory, Mode, Purpose, Region, Stream};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use warpiter_device::DeviceValue;

const TOO_LARGE: Error = Error::Overflow { what: "the size of an array" };

/// Items of some size under a layout. It keeps memory of ours alive.
#[derive(Clone, Debug)]
pub struct Span {
    /// Pageable host memory has none.
    allocation: Option<Arc<Allocation>>,
    /// What the layout's positions count from.
    base: *mut u8,
    layout: Layout,
    item_bytes: usize,
    is_flat: bool,
}

// SAFETY: a `Span` is only an address, and the unsafe methods that follow it state their own conditions.
unsafe impl Send for Span {}
// SAFETY: a `Span` is only an address, and the unsafe methods that follow it state their own conditions.
unsafe impl Sync for Span {}

impl Span {
    pub(crate) fn of(
        allocation: Option<Arc<Allocation>>,
        base: *mut u8,
        layout: Layout,
        item_bytes: usize,
    ) -> Self {
        let is_flat = layout.is_empty() || matches!(layout.merged_axes()[..], [] | [(_, 1)]);
        Self { allocation, base, layout, item_bytes, is_flat }
    }

    /// Memory of another library's, on a device or else the host's pageable memory. Strides count items.
    pub fn foreign(
        device: Option<&Device>,
        origin: *mut u8,
        shape: &[usize],
        strides: &[isize],
        item_bytes: usize,
    ) -> Result<Self> {
        let layout = Layout::from_origin(shape, strides)?;
        layout.bytes_spanned(item_bytes).ok_or(TOO_LARGE)?;
        let below = layout.offset() as usize * item_bytes;
        if !layout.is_empty() && (origin.addr() <= below || origin.addr() > isize::MAX as usize) {
            return Err(Error::BadPointer { address: origin.addr(), alignment: 1 });
        }
        let base = origin.wrapping_sub(below);
        Ok(Self::of(
            device.map(|device| Arc::new(Allocation::permanent(base, device))),
            base,
            layout,
            item_bytes,
        ))
    }

    /// A new array in C order. On a GPU it can hold anything, unless it is zeroed.
    pub fn new(
        stream: &Stream,
        shape: &[usize],
        item_bytes: usize,
        is_zeroed: bool,
    ) -> Result<Self> {
        let layout = Layout::row_major(shape)?;
        layout.bytes_spanned(item_bytes).ok_or(TOO_LARGE)?;
        let purpose = if is_zeroed { Purpose::Zeroed } else { Purpose::Plain };
        let allocation = stream.allocate(layout.len() * item_bytes, purpose)?;
        Ok(Self::of(Some(allocation.clone()), allocation.first(), layout, item_bytes))
    }

    /// The span's layout.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The size of each.
    pub fn item_bytes(&self) -> usize {
        self.item_bytes
    }

    /// Whether the items are side by side in C order.
    pub fn is_flat(&self) -> bool {
        self.is_flat
    }

    /// The address of the item whose coordinates are all zero.
    pub fn origin(&self) -> *mut u8 {
        self.base.wrapping_offset(self.layout.offset().wrapping_mul(self.item_bytes as isize))
    }

    /// The addresses from its lowest item to past its highest.
    pub fn addresses(&self) -> Range<usize> {
        let Range { start, end } = self.layout.span();
        self.base.addr() + start * self.item_bytes..self.base.addr() + end * self.item_bytes
    }

    /// The device whose jobs can use it, unless it is pageable host memory.
    pub fn device(&self) -> Option<&Device> {
        self.allocation.as_ref().map(|allocation| &allocation.device)
    }

    /// The same order of visits with the fewest axes, each an extent and a stride.
    pub fn merged_axes(
        &self,
    ) -> impl DoubleEndedIterator<Item = (usize, isize)> + ExactSizeIterator {
        self.layout.merged_axes().into_iter()
    }

    /// Checks that no two items share an address.
    pub fn check_distinct(&self) -> Result<()> {
        if self.is_flat { Ok(()) } else { self.layout.check_distinct() }
    }

    /// Some of the same items, which one of [`Layout`]'s methods has picked.
    pub fn with(&self, layout: Layout) -> Self {
        Self::of(self.allocation.clone(), self.base, layout, self.item_bytes)
    }

    /// A view of the same bytes, with one more axis for the pieces of each item.
    pub fn split(&self, piece_bytes: usize) -> Result<Self> {
        let pieces = self.item_bytes / piece_bytes;
        let shape: Axes<_> = self.layout.shape().iter().copied().chain([pieces]).collect();
        let strides: Axes<_> = self
            .layout
            .strides()
            .iter()
            .map(|stride| stride.wrapping_mul(pieces as isize))
            .chain([1])
            .collect();
        let layout = Layout::new(&shape, &strides, self.layout.offset() as usize * pieces)?;
        Ok(Self::of(self.allocation.clone(), self.base, layout, piece_bytes))
    }

    /// A view of the same bytes as pageable host memory, for an array that is in that or is pinned.
    pub fn on_host(&self) -> Self {
        Self { allocation: None, ..self.clone() }
    }

    pub(crate) fn memory(&self) -> Memory<'_> {
        Memory {
            allocation: self.allocation.as_ref(),
            first: self.base,
            is_host: self.allocation.is_none(),
        }
    }

    /// Lists an access to its first `len` items.
    pub(crate) fn bind(&self, binder: &mut Binder, len: usize, mode: Mode) {
        match Region::of(&self.layout, self.item_bytes) {
            _ if self.is_flat => binder.add(
                Memory { first: self.origin(), ..self.memory() },
                Region::dense(len * self.item_bytes),
                mode,
            ),
            all if len < self.layout.len() && mode == Mode::Write => {
                binder.add(self.memory(), all, Mode::Update)
            }
            all => binder.add(self.memory(), all, mode),
        }
    }

    /// # Safety
    /// The span is flat, and has valid and aligned items of this type, which nothing writes while the result is
    /// in use.
    pub unsafe fn slice<T: DeviceValue>(&self) -> Slice<'_, T> {
        Slice::new(Memory { first: self.origin(), ..self.memory() }, self.layout.len())
    }

    /// # Safety
    /// As for [`slice`](Self::slice), and nothing else reads them.
    pub unsafe fn slice_mut<T: DeviceValue>(&self) -> SliceMut<'_, T> {
        // SAFETY: the caller guarantees flat, aligned items of `T` that nothing else reads or writes meanwhile.
        SliceMut(unsafe { self.slice() })
    }

    /// # Safety
    /// The span has valid and aligned items of this type, which nothing writes while the result is in use.
    pub unsafe fn view<T: DeviceValue>(&self) -> View<'_, T> {
        // SAFETY: the span's layout is inside its memory.
        unsafe {
            View::unchecked(Slice::new(self.memory(), self.layout.span().end), self.layout.clone())
        }
    }

    /// The items as a view to write.
    ///
    /// # Safety
    /// As for [`view`](Self::view). The items are distinct, and nothing else uses them meanwhile.
    pub unsafe fn view_mut<T: DeviceValue>(&self) -> ViewMut<'_, T> {
        // SAFETY: the caller's promises include those of `view`.
        ViewMut(unsafe { self.view() })
    }

    /// As [`Buffer::copy_from`](crate::Buffer::copy_from).
    ///
    /// # Safety
    /// Both spans are valid, have one shape and one size of item, and do not overlap. This one's items are
    /// distinct.
    pub unsafe fn copy_from(&self, source: &Self, stream: &Stream) -> Result<()> {
        let views = [source, self].map(|span| (span.memory(), span.layout.clone()));
        // SAFETY: the caller guarantees valid sides of one shape that do not overlap, and that nothing else
        // uses the target.
        unsafe { crate::transfer::copy_items(stream, views, self.item_bytes) }
    }

    /// Takes note that another library has it. If it is ours, it is freed only after all the work that its GPU then has.
    pub fn export(&self) {
        self.allocation.iter().for_each(|own| own.is_exported.store(true, Ordering::Relaxed));
    }

    /// Counts as a job on `stream` that reads it, or updates it. It is memory of that stream's device.
    pub fn touch(&self, stream: &Stream, writes: bool) -> Result<()> {
        let mut binder = Binder::default();
        self.bind(&mut binder, self.layout.len(), if writes { Mode::Update } else { Mode::Read });
        if stream.is_recording() {
            return stream.run_empty(&binder);
        }
        stream.admit(&binder).and_then(|()| stream.follow(&binder))
    }
}

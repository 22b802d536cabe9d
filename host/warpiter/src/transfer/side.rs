//! One side of a copy, without its type, and the copies that do not cross PCIe.

use crate::algorithm::copy;
use crate::error::Result;
use crate::layout::{Extent, Layout};
use crate::plan::{Operands, Work};
use crate::runtime::{Allocation, Binder, Device, Memory, Mode, Region, Stream};
use std::sync::Arc;

/// Where memory is, as a stream sees it.
#[derive(Clone, Copy)]
pub(super) enum Site<'a> {
    /// The memory is on the stream's device, or behind a raw pointer. All of the host's memory is the CPU's
    /// own.
    Own,
    /// The memory is pinned for the stream's device.
    Pinned,
    Host,
    Other(&'a Device),
}

#[derive(Clone)]
pub(super) struct Side<'a> {
    memory: Memory<'a>,
    pub(super) layout: Layout,
    pub(super) item_bytes: usize,
    /// The region of the whole view, also in a chunk of it, so that a copy counts as one overwrite.
    region: Region,
}

impl<'a> Side<'a> {
    pub(super) fn new(memory: Memory<'a>, layout: Layout, item_bytes: usize) -> Self {
        Self { region: Region::of(&layout, item_bytes), memory, layout, item_bytes }
    }

    pub(super) fn with(&self, layout: Layout) -> Self {
        Self { layout, ..*self }
    }

    /// A side for the same items, packed at the start of an allocation. The axes are in the order of memory.
    pub(super) fn packed_in<'b>(&self, allocation: &'b Arc<Allocation>) -> Result<Side<'b>> {
        Ok(Side::new(Memory::of(allocation), self.layout.packed()?, self.item_bytes))
    }

    /// A view of the same bytes as pageable host memory, which nothing tracks.
    pub(super) fn untracked(&self) -> Self {
        Self { memory: Memory::on_host(self.memory.first), ..self.clone() }
    }

    /// A view of the same bytes behind a raw pointer, which nothing tracks.
    pub(super) fn raw(&self) -> Self {
        Self { memory: Memory { allocation: None, ..self.memory }, ..self.clone() }
    }

    /// Whether kernels on `device` can use it where it is, on another device.
    pub(super) fn is_reached_by(&self, device: &Device) -> bool {
        self.memory.allocation.is_some_and(|allocation| allocation.is_reached_by(device))
    }

    /// Whether the side is the caller's pageable memory, which cannot remember that it is poisoned.
    pub(super) fn is_borrowed(&self) -> bool {
        self.memory.is_host
    }

    pub(super) fn site(&self, stream: &Stream) -> Site<'a> {
        let Some(allocation) = self.memory.allocation else {
            return if self.memory.is_host && !stream.is_cpu() { Site::Host } else { Site::Own };
        };
        match (allocation.device == *stream.device(), allocation.is_pinned()) {
            (true, false) => Site::Own,
            (true, true) => Site::Pinned,
            (false, _) if allocation.is_pinned() || allocation.device == Device::cpu() => {
                Site::Host
            }
            (false, _) => Site::Other(&allocation.device),
        }
    }

    /// The bytes of its distinct items, if it repeats only along whole axes.
    pub(super) fn bytes(&self) -> usize {
        self.layout.packed_len().saturating_mul(self.item_bytes)
    }

    /// Whether the side's items fill one block, in any order.
    pub(super) fn is_dense(&self) -> bool {
        self.layout.is_dense()
    }

    pub(super) fn bind(&self, binder: &mut Binder, mode: Mode) {
        binder.add(self.memory, self.region, mode);
    }

    /// Waits for the jobs that an access from the host must come after. A read fails if one has panicked.
    pub(super) fn settle(&self, mode: Mode) -> Result<()> {
        self.memory.wait(mode)?;
        if mode == Mode::Read { self.memory.check(self.region) } else { Ok(()) }
    }

    fn address(&self) -> *mut u8 {
        self.memory.first.wrapping_offset(self.layout.offset() * self.item_bytes as isize)
    }

    /// Whether two dense sides hold their items alike.
    pub(super) fn matches(&self, other: &Side<'_>) -> bool {
        self.layout.axes().zip(other.layout.axes()).all(|(a, b)| a.0 == 1 || a.1 == b.1)
    }
}

/// One copy by the driver.
///
/// # Safety
/// The sides [match](Side::matches), are dense and go forwards, and do not overlap. The stream's
/// device can reach both until the copy ends.
pub(super) unsafe fn memcpy(stream: &Stream, from: &Side<'_>, to: &Side<'_>) -> Result<()> {
    let mut binder = Binder::default();
    bind_copy(&mut binder, from, to);
    // SAFETY: the caller guarantees matching dense sides that do not overlap, and `binder` lists both.
    unsafe { stream.memcpy(&binder, from.address(), to.address(), from.bytes()) }
}

/// A copy by the stream's own device.
///
/// # Safety
/// The sides have one shape and do not overlap, and the stream's device can reach both.
pub(super) unsafe fn copy(stream: &Stream, from: &Side<'_>, to: &Side<'_>) -> Result<()> {
    // SAFETY: the caller guarantees valid sides of one shape that do not overlap, and that nothing else uses
    // the target.
    unsafe { copy_as(Work::Copy, stream, from, to) }
}

/// As [`copy`], planned as this kind of work.
pub(super) unsafe fn copy_as(
    work: Work,
    stream: &Stream,
    from: &Side<'_>,
    to: &Side<'_>,
) -> Result<()> {
    let mut operands = Operands::default();
    for side in [from, to] {
        operands.bytes(side.address(), side.item_bytes, &side.layout);
    }
    operands.inputs = 1;
    let bind = |binder: &mut Binder| bind_copy(binder, from, to);
    // SAFETY: the caller guarantees valid sides of one shape that do not overlap, and that nothing else uses
    // the target.
    unsafe { copy::run(stream, work, Extent::shaped(&to.layout), to.item_bytes, &operands, &bind) }
}

/// A copy by the CPU, after any jobs that still use either side.
///
/// # Safety
/// The sides have one shape and do not overlap, and are in ordinary or pinned host memory.
pub(super) unsafe fn copy_on_host(from: &Side<'_>, to: &Side<'_>) -> Result<()> {
    static CPU: std::sync::LazyLock<Result<Stream>> =
        std::sync::LazyLock::new(|| Device::cpu().stream());
    from.settle(Mode::Read)?;
    to.settle(Mode::Write)?;
    // SAFETY: the caller guarantees sides of one shape in host memory, and no job is using either.
    unsafe { copy(CPU.as_ref().map_err(Clone::clone)?, &from.untracked(), &to.untracked())? };
    let mut binder = Binder::default();
    to.bind(&mut binder, Mode::Write);
    crate::runtime::spread_failures(&binder, None);
    Ok(())
}

/// Lists what a copy reads and writes.
pub(super) fn bind_copy(binder: &mut Binder, from: &Side<'_>, to: &Side<'_>) {
    from.bind(binder, Mode::Read);
    to.bind(binder, Mode::Write);
}

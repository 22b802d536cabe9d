//! Memory on a device, and borrowed pieces of it.

mod allocation;
mod allocator;
mod buffer;
mod captures;
mod host;
mod loan;
mod pinned;
mod region;
mod slice;
mod view;

pub(crate) use allocation::{Allocation, Foreign};
pub(crate) use allocator::Allocators;
pub use allocator::{DeviceAllocator, HostAllocator};
pub use buffer::Buffer;
pub use captures::{AtomicSlice, Ranked};
pub(crate) use loan::Loan;
pub use pinned::PinnedBuffer;
pub(crate) use region::Region;
pub use slice::{Slice, SliceMut};
pub use view::{View, ViewMut};

use crate::backend::lock;
use crate::bind::Mode;
use crate::{Error, Result};
use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;

/// An address on a device, and the allocation that it is in unless it came from a raw pointer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Memory<'a> {
    pub(crate) allocation: Option<&'a Arc<Allocation>>,
    pub(crate) first: *mut u8,
    /// It is borrowed from the host's ordinary memory, which only the CPU can use in place.
    pub(crate) is_host: bool,
}

impl<'a> Memory<'a> {
    pub(crate) fn of(allocation: &'a Arc<Allocation>) -> Self {
        Self { allocation: Some(allocation), first: allocation.first(), is_host: false }
    }

    pub(crate) fn on_host(first: *mut u8) -> Self {
        Self { allocation: None, first, is_host: true }
    }

    /// Waits for the jobs that an access from the host must come after.
    pub(crate) fn wait(self, mode: Mode) -> Result<()> {
        self.allocation.map_or(Ok(()), |allocation| {
            allocation.wait_for_loans(mode)?;
            crate::stream::wait_for_uses(&allocation.history, mode)
        })
    }

    /// Waits for the jobs that write the count at this address, and reads it. It reports no other job's failure.
    pub(crate) fn read_count(self) -> Result<usize> {
        let untracked =
            Error::BadPointer { address: self.first.addr(), alignment: align_of::<usize>() };
        let (device, mut count) = (&self.allocation.ok_or(untracked)?.device, 0usize);
        self.wait(Mode::Read)?;
        self.check(Region::dense(size_of::<usize>()))?;
        // SAFETY: callers name a slot of `usize` that they have borrowed, and its writers have ended.
        unsafe {
            let Some(gpu) = device.gpu() else { return Ok(self.first.cast::<usize>().read()) };
            let current = gpu.enter()?;
            current.copy(self.first, (&raw mut count).cast(), size_of::<usize>(), gpu.transfers)?;
            current.synchronize(gpu.transfers).map(|()| count)
        }
    }

    /// The panic that spoiled `region`, whose bytes count from `first`. Its writers have ended.
    pub(crate) fn check(self, region: Region) -> Result<()> {
        self.allocation.map_or(Ok(()), |allocation| {
            lock(&allocation.history)
                .doubts
                .check(region.shifted(self.first.addr() - allocation.first().addr()))
        })
    }
}

// SAFETY: this is only an address. The types that hold one follow Rust's borrowing rules.
unsafe impl Send for Memory<'_> {}
// SAFETY: as above.
unsafe impl Sync for Memory<'_> {}

/// Checks a range against `0..len`.
pub(crate) fn resolve_range(range: impl RangeBounds<usize>, len: usize) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&start) => start.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&end) => end.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => len,
    };
    if start <= end && end <= len {
        Ok(start..end)
    } else {
        Err(Error::BadRange { start, end, len })
    }
}

/// The size of `len` items. Both it and `len` fit in an `isize`.
pub(crate) fn bytes_of<T>(len: usize) -> Result<usize> {
    bytes_in(len, size_of::<T>())
}

/// The same, for items of this size.
pub(crate) fn bytes_in(len: usize, item_bytes: usize) -> Result<usize> {
    let bytes =
        len.checked_mul(item_bytes).filter(|&bytes| isize::try_from(bytes.max(len)).is_ok());
    bytes.ok_or(Error::Overflow { what: "the size of a buffer" })
}

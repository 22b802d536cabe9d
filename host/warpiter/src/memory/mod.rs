//! Memory on a device, and borrowed pieces of it.

mod allocation;
mod buffer;
mod region;
mod slice;
mod view;

pub(crate) use allocation::Allocation;
pub use buffer::Buffer;
pub(crate) use region::Region;
pub use slice::{Slice, SliceMut};
pub use view::{View, ViewMut};

use crate::{Error, Result};
use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;

/// An address on a device, and the allocation that it is in unless it came from a raw pointer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Memory<'a> {
    pub(crate) allocation: Option<&'a Arc<Allocation>>,
    pub(crate) first: *mut u8,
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
    let bytes =
        len.checked_mul(size_of::<T>()).filter(|&bytes| isize::try_from(bytes.max(len)).is_ok());
    bytes.ok_or(Error::Overflow { what: "the size of a buffer" })
}

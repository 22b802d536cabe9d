//! Memory on a device, and borrowed pieces of it.

mod buffer;
mod captures;
mod fetch;
mod host;
mod pinned;
mod slice;
mod view;

pub use buffer::Buffer;
pub use captures::{AtomicSlice, Ranked, SlotSlice};
pub(crate) use fetch::fetch;
pub use pinned::PinnedBuffer;
pub use slice::{Slice, SliceMut};
pub use view::{View, ViewMut};

use crate::error::{Error, Result};

/// The size of `len` items. Both it and `len` fit in an `isize`.
pub(crate) fn bytes_of<T>(len: usize) -> Result<usize> {
    bytes_in(len, size_of::<T>())
}

/// The size in bytes of `len` items of this size, unless that is too large.
pub(crate) fn bytes_in(len: usize, item_bytes: usize) -> Result<usize> {
    let bytes =
        len.checked_mul(item_bytes).filter(|&bytes| isize::try_from(bytes.max(len)).is_ok());
    bytes.ok_or(Error::Overflow { what: "the size of a buffer" })
}

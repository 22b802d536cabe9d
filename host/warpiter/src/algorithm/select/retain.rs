//! `retain`.

use super::selector::Where;
use super::{Single, select};
use crate::algorithm::Job;
use crate::algorithm::storage::TempStorage;
use crate::algorithm::transform::transform;
use crate::error::Result;
use crate::iter::BufferIterator;
use crate::memory::{Buffer, SliceMut, fetch};
use crate::op::Op;
use crate::runtime::Stream;
use crate::util::opaque_debug;
use warpiter_device::DeviceValue;
use warpiter_device::desc::Desc;

/// The job of [`Buffer::retain`]. It waits for the number of items that are kept.
#[must_use = "a job does nothing until it is run"]
pub struct Retain<'a, T, F> {
    items: &'a mut Buffer<T>,
    predicate: F,
}

opaque_debug!(Retain [T, F] ['_, T, F];);

impl<T: DeviceValue> Buffer<T> {
    /// Keeps the items for which `predicate` holds, in their order, and shortens the buffer to them.
    ///
    /// The items go through a temporary buffer, so a job that fails leaves them as they were. The buffer keeps its address
    /// and its memory.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let mut x = stream.upload(&[1, 2, 3])?;
    /// x.retain(op!(|v| v != 2)).run(&stream)?;
    /// assert_eq!(x.to_vec(&stream)?, [1, 3]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    #[doc(alias("remove_if", "erase_if"))]
    pub fn retain<F: Op<(T,), Out = bool>>(&mut self, predicate: F) -> Retain<'_, T, F> {
        Retain { items: self, predicate }
    }
}

type Selection<'a, T, F> =
    Single<Where<BufferIterator<'a, T>, F>, SliceMut<'a, T>, SliceMut<'a, usize>>;

impl<T: DeviceValue, F: Op<(T,), Out = bool>> Job for Retain<'_, T, F> {
    type Output = ();

    fn run_with(self, stream: &Stream, storage: TempStorage<'_>) -> Result<()> {
        stream.refuse_wait()?;
        // SAFETY: a selection that succeeds writes its count and that many items, and only those are read.
        let (kept, count) = unsafe {
            let mut kept = Buffer::uninit(stream, self.items.len())?;
            let count = fetch(stream, |count| {
                select(self.items.iter(), kept.as_slice_mut(), count, self.predicate)
                    .run_with(stream, storage)
            })?;
            (kept, count)
        };
        transform(kept.slice(..count)?, self.items.slice_mut(..count)?).run(stream)?;
        self.items.truncate(count);
        Ok(())
    }

    fn scratch_bytes(&self) -> Result<usize> {
        Ok(Selection::<T, F>::storage_bytes(self.items.len()))
    }

    fn kernels() -> Vec<&'static Desc> {
        Selection::<T, F>::kernels()
    }
}

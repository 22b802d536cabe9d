//! `to_buffer`, for items whose number only the device knows.

use crate::algorithm::Job;
use crate::algorithm::storage::TempStorage;
use crate::algorithm::transform::transform;
use crate::error::Result;
use crate::memory::{Buffer, Slice};
use crate::runtime::Stream;
use crate::util::opaque_debug;
use warpiter_device::DeviceValue;
use warpiter_device::desc::Desc;

/// A job that stores some items and waits for their number, before it copies them to the host.
pub trait CollectCounted: Job {
    type Item: DeviceValue;

    /// A buffer, and how many of its first items are written. No others may be read.
    fn stored(
        self,
        stream: &Stream,
        storage: TempStorage<'_>,
    ) -> Result<(Buffer<Self::Item>, usize)>;
}

/// The job of `to_buffer` after a filter, an expansion, a join or a grouping by key. It waits for the number of items.
#[must_use = "a job does nothing until it is run"]
pub struct IntoBuffer<J>(pub(in crate::algorithm) J);

opaque_debug!(IntoBuffer [J] [J];);

impl<J: CollectCounted> Job for IntoBuffer<J> {
    type Output = Buffer<J::Item>;

    fn run_with(self, stream: &Stream, storage: TempStorage<'_>) -> Result<Self::Output> {
        let (items, count) = self.0.stored(stream, storage)?;
        if count == items.len() { Ok(items) } else { copy_of(items.slice(..count)?, stream) }
    }

    fn scratch_bytes(&self) -> Result<usize> {
        self.0.scratch_bytes()
    }

    fn kernels() -> Vec<&'static Desc> {
        J::kernels()
    }
}

/// A new buffer with a copy of some items.
pub(crate) fn copy_of<T: DeviceValue>(items: Slice<'_, T>, stream: &Stream) -> Result<Buffer<T>> {
    // A recorded copy runs later, and the buffer can be read before that.
    let mut copy = if stream.is_recording() {
        stream.unfilled(items.len())?
    } else {
        // SAFETY: the copy writes every item, and if it is refused the buffer is dropped.
        unsafe { Buffer::uninit(stream, items.len())? }
    };
    transform(items, &mut copy).run(stream).map(|()| copy)
}

//! A job's one result, on its way to the host.

use super::{Slice, SliceMut};
use crate::error::Result;
use crate::runtime::{Binder, Memory, Mode, Stream};
use warpiter_device::DeviceValue;

/// Lets `job` write one value straight into host memory, and waits for that value.
///
/// # Safety
/// If `job` succeeds, it has enqueued a write of the slot on `stream`.
pub(crate) unsafe fn fetch<T: DeviceValue>(
    stream: &Stream,
    job: impl FnOnce(SliceMut<'_, T>) -> Result<()>,
) -> Result<T> {
    stream.refuse_wait()?;
    stream.with_result_slot(size_of::<T>(), |allocation| {
        let (slot, binder) = (Slice::<T>::new(Memory::of(allocation), 1), &mut Binder::default());
        let address = slot.bind(binder, Mode::Read);
        job(SliceMut(slot)).and_then(|()| stream.wait_for(binder))?;
        // SAFETY: `wait_for` found that the job which writes the slot has ended without a failure.
        Ok(unsafe { address.read() })
    })
}

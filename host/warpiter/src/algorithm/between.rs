//! Items that one step of a job stores for the next.
//!
//! A later step runs even if an earlier one has failed, and so can meet slots that were never written. Those must still
//! hold valid items, or else the job must learn of the failure first.

use crate::algorithm::storage::TempStorage;
use crate::error::Result;
use crate::memory::{Buffer, Slice, SliceMut, bytes_of};
use crate::runtime::{Binder, Mode, Stream};
use warpiter_device::DeviceValue;
use warpiter_device::memory::VECTOR;

/// An array in the user's temporary storage, or else in new memory.
pub(super) enum Between<'a, T> {
    Supplied(SliceMut<'a, T>),
    New(Buffer<T>),
}

impl<'a, T: DeviceValue> Between<'a, T> {
    /// The storage that `len` items take.
    pub(super) fn scratch_bytes(len: usize) -> Result<usize> {
        Ok(bytes_of::<T>(len)? + VECTOR)
    }

    /// Takes space for `len` items, and leaves the rest of the storage.
    pub(super) fn new(stream: &Stream, storage: &mut TempStorage<'a>, len: usize) -> Result<Self> {
        // The host's new memory is zeros already.
        let is_valid = if stream.device().is_cuda() { T::ANY_BITS } else { storage.is_none() };
        Self::take(stream, storage, len, T::ZEROABLE && !is_valid)
    }

    /// As [`new`](Self::new), for an array that starts as zeros on every device.
    pub(super) fn zeroed(
        stream: &Stream,
        storage: &mut TempStorage<'a>,
        len: usize,
    ) -> Result<Self> {
        const { assert!(T::ZEROABLE) };
        Self::take(stream, storage, len, true)
    }

    fn take(
        stream: &Stream,
        storage: &mut TempStorage<'a>,
        len: usize,
        is_zeroed: bool,
    ) -> Result<Self> {
        // SAFETY: a slot is read only after a step has written it, unless it holds a valid item anyway. It does if it is
        // zeros or if it is a GPU's and any bits will do, and for other types `written` waits for the step.
        unsafe {
            let mut array = match storage.take() {
                Some(all) => all.split_off(len).map(|(items, rest)| {
                    *storage = Some(rest);
                    Self::Supplied(items)
                })?,
                None => Self::New(Buffer::uninit(stream, len)?),
            };
            if is_zeroed && len > 0 {
                stream.zero(array.slots().0.memory, bytes_of::<T>(len)?)?;
            }
            Ok(array)
        }
    }

    /// The array, for the step that writes it.
    pub(super) fn slots(&mut self) -> SliceMut<'_, T> {
        match self {
            Self::Supplied(slots) => slots.reborrow(),
            Self::New(buffer) => buffer.as_slice_mut(),
        }
    }

    /// The array, for steps that say themselves how they use it.
    pub(super) fn slice(&self) -> Slice<'_, T> {
        match self {
            Self::Supplied(slots) => slots.0,
            Self::New(buffer) => buffer.as_slice(),
        }
    }

    /// The array, for the steps after that one.
    pub(super) fn written(&mut self, stream: &Stream) -> Result<SliceMut<'_, T>> {
        if !T::ZEROABLE {
            let binder = &mut Binder::default();
            self.slots().0.bind(binder, Mode::Read);
            stream.refuse_wait().and_then(|()| stream.wait_for(binder))?;
        }
        Ok(self.slots())
    }
}

/// The storage for one step, which a later step can use again.
pub(super) fn lend<'a>(storage: &'a mut TempStorage<'_>) -> TempStorage<'a> {
    storage.as_mut().map(SliceMut::reborrow)
}

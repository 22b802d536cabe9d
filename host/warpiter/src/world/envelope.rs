//! The one round of a fold, in which each rank's partial result reaches all the others.

use super::Call;
use crate::error::Result;
use crate::memory::{Slice, SliceMut};
use crate::runtime::{Allocation, Binder, Memory, Mode, Purpose, Region, Stream};
use std::sync::Arc;
use warpiter_device::DeviceValue;
use warpiter_device::kernel::ranks::{ENVELOPE_BYTES, Gathered, Header, Seal};

/// Memory of zeros, with a header and room for a partial result.
pub(crate) struct Envelope<T> {
    allocation: Arc<Allocation>,
    partial: std::marker::PhantomData<T>,
}

impl<T: DeviceValue> Envelope<T> {
    const START: usize = Header::bytes_before::<Option<T>>();
    const BYTES: usize = {
        let needed = (Self::START + size_of::<Option<T>>()).next_multiple_of(Self::START);
        if needed > ENVELOPE_BYTES { needed } else { ENVELOPE_BYTES }
    };

    pub(crate) fn new(stream: &Stream) -> Result<Self> {
        Ok(Self {
            allocation: stream.allocate(Self::BYTES, Purpose::Zeroed)?,
            partial: std::marker::PhantomData,
        })
    }

    fn slot<U: DeviceValue>(&mut self, offset: usize) -> SliceMut<'_, U> {
        let memory = Memory::of(&self.allocation);
        SliceMut(Slice::new(Memory { first: memory.first.wrapping_add(offset), ..memory }, 1))
    }

    /// The slot of the partial result, which must be written and never read.
    pub(crate) fn partial(&mut self) -> SliceMut<'_, Option<T>> {
        self.slot(Self::START)
    }

    /// The slot for a number of items that is on the device.
    pub(crate) fn len(&mut self) -> SliceMut<'_, usize> {
        self.slot(std::mem::offset_of!(Header, len))
    }
}

/// Every rank's envelope.
pub(crate) struct Envelopes<T> {
    all: Arc<Allocation>,
    raw: Gathered<T>,
}

// SAFETY: the addresses are those of the allocation and of the engine's word, which any thread can have.
unsafe impl<T: Send> Send for Envelopes<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Sync> Sync for Envelopes<T> {}

impl<T: Copy> Envelopes<T> {
    /// The partial results of the ranks before `end`.
    pub(crate) fn bind(&self, binder: &mut Binder, end: usize) -> Gathered<T> {
        binder.add(Memory::of(&self.all), Region::dense(self.all.bytes), Mode::Read);
        Gathered { end, ..self.raw }
    }
}

impl Call<'_> {
    /// Exchanges the envelopes of a job that needs no other round, for a rank with `len` items and those in the header. Only a
    /// partial result that is too large for a usual envelope makes it wait.
    pub(crate) fn post<T: DeviceValue>(
        &mut self,
        envelope: Envelope<T>,
        len: usize,
    ) -> Result<Envelopes<T>> {
        let (own, signature) = (&envelope.allocation, self.signature());
        if self.stream.device().is_cuda() {
            let binder = &mut Binder::default();
            binder.add(Memory::of(own), Region::dense(own.bytes), Mode::Update);
            if let Some(alarms) = self.stream.alarms(binder)? {
                let seal = Seal { header: own.first().cast(), signature, len, alarms };
                // SAFETY: the envelope starts with a header, and the stream keeps the flags.
                unsafe { self.stream.launch(binder, &seal, None)? };
            }
        }
        if Envelope::<T>::BYTES > ENVELOPE_BYTES {
            self.share(&[])?;
        }
        let all = self.gather(self.stream, own, Some(Header { signature, len }));
        self.leave();
        let all = all.map_err(|error| self.world.wire.link.lose(error))?;
        let is_lost =
            self.world.wire.engine.as_ref().map_or(std::ptr::null(), |engine| engine.lost_word());
        let (first, partial) = (all.first().cast(), envelope.partial);
        Ok(Envelopes {
            raw: Gathered { first, partial, stride: own.bytes, signature, end: 0, is_lost },
            all,
        })
    }
}

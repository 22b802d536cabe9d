//! Rounds in which ranks send to each other in pairs.

use super::engine::{Exchange, Message};
use super::{Call, starts};
use crate::error::Result;
use crate::memory::{Buffer, Slice};
use crate::runtime::{Binder, Mode, Stream};
use warpiter_device::DeviceValue;

/// The messages of one round between pairs of ranks, and their memory.
#[derive(Default)]
pub(crate) struct Route {
    sends: Vec<Message>,
    receives: Vec<Message>,
    binder: Binder,
}

impl Route {
    /// Sends items to a rank, which can be this one.
    pub(crate) fn send<T: DeviceValue>(&mut self, peer: usize, items: Slice<'_, T>) {
        let (first, bytes) =
            (items.bind(&mut self.binder, Mode::Read).cast(), items.len() * size_of::<T>());
        self.sends.extend((bytes > 0).then_some(Message { peer, first, bytes }));
    }

    /// Takes the next items that a rank sends to this one.
    pub(crate) fn receive<T: DeviceValue>(&mut self, peer: usize, slots: Slice<'_, T>) {
        let (first, bytes) =
            (slots.bind(&mut self.binder, Mode::Write).cast(), slots.len() * size_of::<T>());
        self.receives.extend((bytes > 0).then_some(Message { peer, first, bytes }));
    }
}

impl Call<'_> {
    /// Copies the messages that this rank sends to itself, and returns the round of the others.
    fn take_own(&self, stream: &Stream, route: &mut Route) -> Result<Exchange> {
        let is_own = |message: &mut Message| message.peer == self.world.rank;
        let (mut sends, mut receives) =
            (std::mem::take(&mut route.sends), std::mem::take(&mut route.receives));
        for (from, to) in sends.extract_if(.., is_own).zip(receives.extract_if(.., is_own)) {
            // SAFETY: the binder lists both, and the copy is no longer than either.
            unsafe {
                stream.memcpy(&route.binder, from.first, to.first, from.bytes.min(to.bytes))?
            };
            route.binder.keep_failures();
        }
        Ok(Exchange::Pairs { sends, receives })
    }

    /// Holds a meeting, and then moves a route's messages and waits for those.
    ///
    /// # Safety
    /// The memory is the library's own. Each rank receives just what the others send it, and as the same type.
    pub(crate) unsafe fn swap(&mut self, mut route: Route) -> Result<()> {
        let exchange = self.take_own(self.stream, &mut route)?;
        // SAFETY: the binder lists the messages' memory.
        unsafe { self.guarded(&route.binder, exchange) }
    }

    /// Enqueues a route's round on `stream`, with no meeting. Every rank must get here, whatever has failed since the last one.
    ///
    /// # Safety
    /// As for [`swap`](Self::swap). No message is for this rank itself, and any bytes are valid items.
    pub(crate) unsafe fn stream_out(&self, stream: &Stream, route: Route) -> Result<()> {
        let Route { sends, receives, binder } = route;
        // SAFETY: the binder lists the messages' memory.
        unsafe { self.round(stream, &binder, Exchange::Pairs { sends, receives }, |_| ()) }
    }

    /// Tells each rank one number, and returns what each has told this one.
    pub(crate) fn tell(&mut self, numbers: &[usize]) -> Result<Vec<usize>> {
        let (told, heard) = (self.stream.upload(numbers)?, self.stream.zeros(numbers.len())?);
        let mut route = Route::default();
        for peer in 0..self.world.size {
            route.send(peer, told.slice(peer..=peer)?);
            route.receive(peer, heard.slice(peer..=peer)?);
        }
        // SAFETY: every rank sends every rank one number.
        unsafe { self.swap(route)? };
        heard.to_vec(self.stream)
    }

    /// Sends each rank a range of `items`. Returns what all have sent to this one, in rank order, and where each one's starts.
    pub(crate) fn deal<T: DeviceValue>(
        &mut self,
        items: Slice<'_, T>,
        ranges: &[std::ops::Range<usize>],
    ) -> Result<(Buffer<T>, Vec<usize>)> {
        let starts =
            starts(self.tell(&ranges.iter().map(|range| range.len()).collect::<Vec<_>>())?)?;
        // SAFETY: each rank sends what it has told, and the buffer is dropped unless all of that has come.
        unsafe {
            let (received, mut route) =
                (Buffer::uninit(self.stream, starts[ranges.len()])?, Route::default());
            for (peer, range) in ranges.iter().enumerate() {
                route.send(peer, items.slice(range.clone())?);
                route.receive(peer, received.slice(starts[peer]..starts[peer + 1])?);
            }
            self.swap(route).map(|()| (received, starts))
        }
    }
}

//! Tickets and room for partial results, for recorded kernels. Each has its own, so that any two can overlap.

use super::{Allocation, Purpose, Stream};
use crate::error::Result;
use crate::util::lock;
use std::sync::{Arc, Mutex};
use warpiter_device::kernel::Scratch;

const TICKETS_BYTES: usize = 256 << 10;
const PARTIALS_BYTES: usize = Scratch::MOST_BYTES;
/// No two kernels share a cache line.
const ALIGNMENT: usize = 256;
/// The chunks that are kept for one device.
const MOST_CHUNKS: usize = 8;

/// One device's chunks. One that nothing else has is free, as its history orders its uses.
pub(crate) type Chunks = Arc<Mutex<Vec<Arc<Allocation>>>>;

#[derive(Default)]
pub(crate) struct Arena {
    spares: Chunks,
    /// Each with how much of it is taken. Tickets are zero between launches.
    pub(super) chunks: Vec<(Arc<Allocation>, usize)>,
    /// Whether a panic could leave a ticket that is not zero.
    pub(super) can_fail: bool,
}

impl Arena {
    pub(crate) fn new(spares: Chunks) -> Self {
        Self { spares, chunks: Vec::new(), can_fail: false }
    }

    /// What a graph must clear after it has run.
    pub(super) fn stale_tickets(&self) -> impl Iterator<Item = (*mut u8, usize)> {
        let tickets =
            self.chunks.iter().filter(|(chunk, _)| self.can_fail && chunk.bytes == TICKETS_BYTES);
        tickets.map(|(chunk, taken)| (chunk.first(), *taken))
    }

    fn take(&mut self, stream: &Stream, chunk_bytes: usize, bytes: usize) -> Result<*mut u8> {
        let bytes = bytes.next_multiple_of(ALIGNMENT);
        let last = self.chunks.iter_mut().rfind(|(chunk, _)| chunk.bytes == chunk_bytes);
        if let Some((chunk, taken)) = last.filter(|(_, taken)| taken + bytes <= chunk_bytes) {
            return Ok(chunk.first().wrapping_add(std::mem::replace(taken, *taken + bytes)));
        }
        let mut spares = lock(&self.spares);
        let free =
            spares.iter().find(|chunk| chunk.bytes == chunk_bytes && Arc::strong_count(chunk) == 1);
        let chunk = match free {
            Some(chunk) => chunk.clone(),
            None => {
                let chunk = stream.allocate(chunk_bytes, Purpose::Zeroed)?;
                if spares.len() < MOST_CHUNKS {
                    spares.push(chunk.clone());
                }
                chunk
            }
        };
        self.chunks.push((chunk.clone(), bytes));
        Ok(chunk.first())
    }

    /// `stream` is not a recording one.
    pub(super) fn scratch(
        &mut self,
        stream: &Stream,
        tickets: usize,
        bytes: usize,
    ) -> Result<Scratch> {
        let ticket =
            self.take(stream, TICKETS_BYTES, 2 * tickets * size_of::<u32>())?.cast::<u32>();
        let partials = if bytes > 0 {
            self.take(stream, PARTIALS_BYTES, bytes)?
        } else {
            std::ptr::null_mut()
        };
        Ok(Scratch { partials, bytes, ticket, next_ticket: ticket.wrapping_add(tickets) })
    }
}

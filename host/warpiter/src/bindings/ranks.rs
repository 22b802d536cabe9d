//! Jobs over ranks whose items have no type, and engines that a binding has.

use crate::algorithm::{Collective, Over, Pivots, Shares};
use crate::cuda::RawStream;
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::memory::{Buffer, Slice};
use crate::runtime::{Device, Memory, Stream};
use crate::span::Span;
use crate::world::engine::{Engine, Exchange, Link};
use crate::world::{Call, Communicator};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;
use warpiter_device::DeviceValue;

/// Another library's way to exchange bytes between CPUs.
pub trait HostEngine: Send + Sync + 'static {
    /// Does an exchange within the time limit, or says why it has failed. After a failure, the memory is never freed.
    fn exchange(&self, exchange: &Exchange, limit: Duration) -> Result<(), String>;
}

struct Hosted<E>(E, Arc<Link>);

impl<E: HostEngine> Engine for Hosted<E> {
    unsafe fn exchange(&self, exchange: &Exchange, _: Option<RawStream>) -> Result<()> {
        self.0.exchange(exchange, self.1.timeout()).map_err(|why| self.1.lose(why))
    }
}

/// One rank of so many on the CPU.
///
/// # Safety
/// The engine does just what each exchange says, among ranks that have been given the numbers below `size`.
pub unsafe fn through_host_engine(
    engine: impl HostEngine,
    rank: usize,
    size: usize,
) -> Result<Communicator> {
    if rank >= size {
        return Err(Error::BadCommunicator {
            reason: format!("there is no rank {rank} of {size}"),
        });
    }
    let link = Arc::new(Link::new()?);
    Ok(Communicator::new(
        [rank, size],
        Device::cpu(),
        link.clone(),
        Some(Box::new(Hosted(engine, link))),
    ))
}

/// One rank's part in a job, in a world of several. Each method is one or more rounds, which all ranks go through alike.
/// Its spans are flat, and of memory that [`Span::new`] has made.
#[derive(Debug)]
pub struct Rounds<'a, 'b>(&'a mut Call<'b>);

/// The items of a buffer, as some of this size.
fn span_of<T: DeviceValue>(buffer: &Buffer<T>, item_bytes: usize) -> Result<Span> {
    let (allocation, len) = (buffer.allocation(), buffer.len() * size_of::<T>() / item_bytes);
    Ok(Span::of(
        Some(allocation.clone()),
        allocation.first(),
        Layout::row_major(&[len])?,
        item_bytes,
    ))
}

fn bytes_of(span: &Span) -> Slice<'_, u8> {
    assert!(span.is_flat() && span.device().is_some());
    Slice::new(
        Memory { first: span.origin(), ..span.memory() },
        span.layout().len() * span.item_bytes(),
    )
}

impl Rounds<'_, '_> {
    /// Does a job. If it fails on this rank, the others are told.
    pub fn run<R>(
        world: &Communicator,
        stream: &Stream,
        job: impl FnOnce(&mut Rounds<'_, '_>) -> Result<R>,
    ) -> Result<R> {
        Call::run(world, stream, |call| job(&mut Rounds(call)))
    }

    /// Adds to what all ranks must have in common.
    pub fn identify(&mut self, text: &str) {
        self.0.identify(text, &[]);
    }

    /// Where each rank's items start, and then their total.
    pub fn offsets(&mut self, len: usize) -> Result<Vec<usize>> {
        self.0.offsets(len)
    }

    /// An error that every rank has found in the same numbers.
    pub fn agreed<R>(&mut self, error: Error) -> Result<R> {
        self.0.agreed(Err(error))
    }

    /// Every rank's items, of which all have as many.
    pub fn gather(&mut self, own: &Span) -> Result<Span> {
        span_of(&self.0.gather_items(bytes_of(own))?, own.item_bytes())
    }

    /// Sends each rank a range of the items, and returns what all have sent to this one.
    pub fn deal(&mut self, items: &Span, ranges: &[Range<usize>]) -> Result<Span> {
        let size = items.item_bytes();
        let ranges: Vec<_> =
            ranges.iter().map(|range| range.start * size..range.end * size).collect();
        span_of(&self.0.deal(bytes_of(items), &ranges)?.0, size)
    }

    /// The sums of each rank's counts.
    pub fn add_up(&mut self, counts: &Buffer<usize>) -> Result<Span> {
        span_of(&self.0.add_up(counts)?, size_of::<usize>())
    }

    /// Starts a sort, in which this rank has so many items and so many slots.
    pub fn shares(&mut self, lens: [usize; 2]) -> Result<Shares> {
        Shares::of(self.0, lens)
    }

    /// Finds where this rank's sorted items for each rank start. `count_before` exchanges the pivots, and gives for each of the
    /// others' the number of this rank's items that come first.
    pub fn cuts(
        &mut self,
        shares: &Shares,
        item_bytes: usize,
        mut count_before: impl FnMut(&mut Rounds<'_, '_>, Pivots<'_>) -> Result<Vec<usize>>,
    ) -> Result<Vec<usize>> {
        shares.cuts(self.0, item_bytes, |call, pivots| count_before(&mut Rounds(call), pivots))
    }

    /// Has a typed job go on from here.
    pub fn finish<J: Collective>(&mut self, over: Over<'_, J>) -> Result<J::Outcome> {
        over.job.together(self.0, None)
    }
}

/// The numbers of a buffer.
pub fn span_of_counts(counts: &Buffer<usize>) -> Result<Span> {
    span_of(counts, size_of::<usize>())
}

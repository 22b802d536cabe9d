//! Streams and graphs that outlast a flow.

use crate::error::Result;
use crate::runtime::{Arena, Chunks, Device, Executable, Place, Stream};
use crate::util::{lock, opaque_debug};
use rustc_hash::FxHashMap;
use std::sync::{Arc, Mutex};

/// How many streams a flow computes on at each place, and how many it transfers on.
pub(crate) const STREAMS: usize = 4;
const MOST_GRAPHS: usize = 32;

#[derive(Default)]
struct Pools {
    /// The one that was launched last is at the end.
    graphs: Vec<Executable>,
    chunks: FxHashMap<Device, Chunks>,
    /// A flow has its streams to itself, so that their failures are its own.
    idle: Vec<(Place, Stream)>,
    /// The streams that callers get, with the next at the front.
    rotations: FxHashMap<Place, Vec<Arc<Stream>>>,
}

/// Pools of streams for each place, and the instantiated graphs of the graph back end.
///
/// A flow makes its own unless it is [given one](crate::flow::Builder::resources), which makes short flows much cheaper.
/// Clones share the pools. Dropping the last waits for the streams that flows have used. Each stream is destroyed once
/// the buffers that it has used no longer need it.
#[derive(Clone, Default)]
pub struct Resources(Arc<Mutex<Pools>>);

opaque_debug!(Resources [] [];);

impl Resources {
    /// Streams are made on first use.
    pub fn new() -> Self {
        Self::default()
    }

    /// One of four streams at a place in rotation, for jobs outside any flow. A caller's stream is its place's only one.
    pub fn stream(&self, place: &Place) -> Result<Arc<Stream>> {
        if let Some(own) = place.stream() {
            return Ok(own.clone());
        }
        let mut pools = lock(&self.0);
        let streams = pools.rotations.entry(place.clone()).or_default();
        let next =
            if streams.len() < STREAMS { Arc::new(Stream::at(place)?) } else { streams.remove(0) };
        streams.push(next.clone());
        Ok(next)
    }

    pub(crate) fn lease(&self, place: &Place) -> Result<Stream> {
        let mut pools = lock(&self.0);
        let idle = pools
            .idle
            .iter()
            .rposition(|(own, _)| own == place)
            .map(|index| pools.idle.remove(index).1);
        drop(pools);
        idle.map_or_else(|| Stream::at(place), Ok)
    }

    pub(crate) fn give_back(&self, place: Place, stream: Stream) {
        stream.queue.disown_failures();
        lock(&self.0).idle.push((place, stream));
    }

    pub(crate) fn arena(&self, device: &Device) -> Arena {
        Arena::new(lock(&self.0).chunks.entry(device.clone()).or_default().clone())
    }

    /// Lends the graphs, and then keeps those that were used last. No lock is held meanwhile.
    pub(crate) fn with_graphs<R>(&self, work: impl FnOnce(&mut Vec<Executable>) -> R) -> R {
        let mut graphs = std::mem::take(&mut lock(&self.0).graphs);
        let result = work(&mut graphs);
        let mut pools = lock(&self.0);
        graphs.splice(..0, pools.graphs.drain(..));
        graphs.drain(..graphs.len().saturating_sub(MOST_GRAPHS));
        pools.graphs = graphs;
        result
    }
}

impl Drop for Pools {
    /// A stream and its host tasks keep each other alive until it is waited for.
    fn drop(&mut self) {
        self.idle.iter().for_each(|(_, stream)| drop(stream.synchronize()));
    }
}

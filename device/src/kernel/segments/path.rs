//! Shares out segments and their items evenly, however long each segment is.
//!
//! Think of a path that passes each item, and at the end of each segment takes a few steps more.
//! Each worker takes an equal length of it.
//!
//! The balancing is that of Merrill and Garland, "Merge-based Parallel Sparse Matrix-Vector Multiplication" (SC
//! 2016).

use crate::failure::Fault;
use crate::iter::{Index, RawInput};
use crate::kernel::heads::{Heads, Offsets};

/// What a segment costs, in items.
pub(crate) const SEGMENT_COST: usize = 4;

/// The most steps that a path over `len` items and so many offsets can have.
pub fn steps(len: usize, offsets: usize) -> usize {
    offsets.saturating_mul(SEGMENT_COST).saturating_add(len)
}

/// The path through some offsets. Its methods are safe to call while those are alive, and stay in
/// range whatever they hold.
#[derive(Clone, Copy, Debug)]
pub struct Path<S> {
    offsets: Offsets<S>,
    /// The number of segments.
    pub segments: usize,
    /// The first item of any segment.
    pub low: usize,
    /// The end of the last.
    pub high: usize,
}

#[expect(clippy::missing_safety_doc, reason = "stated once, above")]
impl<S: RawInput<Item: Index>> Path<S> {
    /// The path for an input of `len` items. It is empty if the first or last offset is bad.
    #[inline(always)]
    pub unsafe fn new(offsets: Offsets<S>, len: usize) -> Self {
        // SAFETY: the host has checked that there can be an offset, so the first can be read.
        let (segments, low, high) = unsafe {
            let segments = offsets.parts().saturating_sub(1);
            (segments, offsets.get(0), offsets.get(segments))
        };
        let is_good = low <= high && high <= len;
        Fault::Offsets.unless(is_good);
        if is_good {
            Self { offsets, segments, low, high }
        } else {
            Self { offsets, segments: 0, low: 0, high: 0 }
        }
    }

    /// The length of the whole path.
    #[inline(always)]
    pub fn steps(&self) -> usize {
        self.high - self.low + SEGMENT_COST * self.segments
    }

    /// The end of a segment, as the offsets give it.
    #[inline(always)]
    pub unsafe fn end(&self, segment: usize) -> usize {
        // SAFETY: the caller gives a segment that exists.
        unsafe { self.offsets.get(segment + 1) }
    }

    /// The half of [`end`](Self::end) that touches memory.
    #[inline(always)]
    pub(super) unsafe fn fetch_end(&self, segment: usize) -> S::Fetched {
        // SAFETY: the caller gives a segment that exists.
        unsafe { self.offsets.offsets.fetch(segment + 1) }
    }

    /// The other half.
    #[inline(always)]
    pub(super) unsafe fn finish_end(&self, fetched: S::Fetched) -> usize {
        // SAFETY: `fetched` came from the offsets, which the job keeps alive.
        unsafe { self.offsets.offsets.finish(fetched).to_index() }
    }

    /// Whether a segment has ended after this many steps.
    #[inline(always)]
    pub unsafe fn has_ended(&self, segment: usize, steps: usize) -> bool {
        // SAFETY: the caller gives a segment that exists.
        unsafe {
            self.end(segment).min(self.high) + SEGMENT_COST * (segment + 1) <= self.low + steps
        }
    }

    /// The item that is next after this many steps, if that many segments have ended. Inside a
    /// segment it is rounded down to a multiple of `grain`.
    #[inline(always)]
    pub unsafe fn item(&self, ended: usize, steps: usize, grain: usize) -> usize {
        if ended == self.segments {
            return self.high;
        }
        let item = (self.low + steps).saturating_sub(SEGMENT_COST * ended) / grain * grain;
        // SAFETY: the segment exists.
        unsafe {
            item.min(self.end(ended)).max(self.offsets.get(ended)).max(self.low).min(self.high)
        }
    }
}

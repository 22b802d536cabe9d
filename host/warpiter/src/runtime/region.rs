//! The bytes of an allocation that a job touches.

use crate::layout::Layout;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

/// A range of bytes, all of them or only some.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Region {
    start: usize,
    end: usize,
    /// Identifies which bytes, if there are gaps.
    pattern: Option<u64>,
}

impl Region {
    pub(crate) fn dense(bytes: usize) -> Self {
        Self { start: 0, end: bytes, pattern: None }
    }

    /// The bytes of a checked view. It counts as dense only if its items are distinct.
    pub(crate) fn of(layout: &Layout, item_bytes: usize) -> Self {
        let span = layout.span();
        let pattern = (span.len() != layout.len())
            .then(|| BuildHasherDefault::<DefaultHasher>::new().hash_one(layout.sorted_axes()));
        Self { start: span.start * item_bytes, end: span.end * item_bytes, pattern }
    }

    pub(crate) fn shifted(self, bytes: usize) -> Self {
        Self { start: self.start + bytes, end: self.end + bytes, ..self }
    }

    pub(crate) fn may_overlap(self, other: Self) -> bool {
        self.start.max(other.start) < self.end.min(other.end)
    }

    /// Whether the other lies between its ends.
    pub(crate) fn spans(self, other: Self) -> bool {
        other.start == other.end || self.start <= other.start && other.end <= self.end
    }

    /// A region that has both.
    pub(crate) fn hull(self, other: Self) -> Self {
        if self == other {
            self
        } else {
            Self { start: self.start.min(other.start), end: self.end.max(other.end), pattern: None }
        }
    }

    /// Regions that have every byte of this one that is not in `written`, another region.
    pub(crate) fn without(self, written: Self) -> impl Iterator<Item = Self> {
        let pieces = if written.pattern.is_some() || !self.may_overlap(written) {
            [Some(self), None]
        } else {
            [(self.start, written.start), (written.end, self.end)]
                .map(|(start, end)| (start < end).then_some(Self { start, end, pattern: None }))
        };
        pieces.into_iter().flatten()
    }
}

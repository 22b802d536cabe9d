//! An axis that several arrays share, and the one rule by which axes are merged.

use super::Axes;

/// An extent, with a stride for each of `N` arrays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Axis<const N: usize> {
    pub(crate) extent: usize,
    pub(crate) strides: [isize; N],
}

impl<const N: usize> Axis<N> {
    /// An axis of one item.
    pub(crate) const SINGLE: Self = Self { extent: 1, strides: [0; N] };

    /// How far apart neighbours are in an operand. Where it is broadcast, they count as farthest.
    pub(crate) fn distance(&self, operand: usize) -> usize {
        match self.strides[operand] {
            0 => usize::MAX,
            stride => stride.unsigned_abs(),
        }
    }

    /// The axis that steps over runs of `run` items.
    pub(crate) fn in_vectors_of(self, run: usize) -> Self {
        Self {
            extent: self.extent / run,
            strides: self.strides.map(|s| s.wrapping_mul(run as isize)),
        }
    }
}

/// Joins each axis to the one before it wherever all arrays run straight on. The fastest axis is first.
pub(crate) fn merge_axes<const N: usize>(axes: &mut Axes<Axis<N>>) {
    axes.dedup_by(|outer, inner| {
        let mut pairs = inner.strides.iter().zip(outer.strides);
        let joins = pairs.all(|(a, b)| a.checked_mul(inner.extent as isize) == Some(b));
        if joins {
            inner.extent *= outer.extent;
        }
        joins
    });
}

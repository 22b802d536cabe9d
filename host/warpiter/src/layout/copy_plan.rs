//! Simplifies a copy between two layouts of one shape.

use super::{Axes, Layout, merge};

/// The widest word that a thread can move.
const WIDEST: usize = 16;

/// A copy in its simplest form. Offsets and strides are in bytes, as `[source, destination]`.
#[derive(Debug, PartialEq)]
pub(crate) struct CopyPlan {
    /// From the start of each buffer to the first word.
    pub(crate) offsets: [isize; 2],
    pub(crate) method: Method,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Method {
    Memcpy {
        bytes: usize,
    },
    /// Words of `word` bytes along these axes, slowest first.
    Gather {
        word: usize,
        axes: Axes<(usize, [isize; 2])>,
    },
}

impl CopyPlan {
    /// Plans a copy of at least one byte between checked views, whose buffers start at `addresses`.
    pub(crate) fn new(layouts: [&Layout; 2], item_bytes: usize, addresses: [usize; 2]) -> Self {
        let item = item_bytes as isize;
        let mut offsets = layouts.map(|layout| layout.offset * item);
        let mut axes = Axes::new();
        for (axis, &extent) in
            layouts[0].shape.iter().enumerate().filter(|(_, extent)| **extent > 1)
        {
            let mut strides = layouts.map(|layout| layout.strides[axis] * item);
            // The order of a copy does not matter, so the destination can always go forwards.
            if strides[1] < 0 {
                offsets = [0, 1].map(|side| offsets[side] + strides[side] * (extent - 1) as isize);
                strides = strides.map(|stride| -stride);
            }
            axes.push((extent, strides));
        }
        axes.sort_unstable_by_key(|&(_, strides)| std::cmp::Reverse(strides[1]));
        let mut axes = merge(axes.into_iter().chain([(item_bytes, [1, 1])]));

        let run = if axes.last().is_some_and(|axis| axis.1 == [1, 1]) {
            axes.pop().map_or(1, |axis| axis.0)
        } else {
            1
        };
        if axes.is_empty() {
            return Self { offsets, method: Method::Memcpy { bytes: run } };
        }
        let starts = [0, 1].map(|side| addresses[side].wrapping_add_signed(offsets[side]));
        let strides = axes.iter().flat_map(|axis| axis.1).map(isize::unsigned_abs);
        let word = 1
            << strides
                .chain(starts)
                .fold(WIDEST | run, |bits, bytes| bits | bytes)
                .trailing_zeros();
        axes.extend((run > word).then(|| (run / word, [word as isize; 2])));
        Self { offsets, method: Method::Gather { word, axes } }
    }
}

//! Plans the kernel that moves runs straight from inputs to outputs.

use super::space::{Axis, Space};
use warpiter_device::index::Table;
use warpiter_device::kernel::RowsPlan;

/// Rows this long keep memory busy in whatever order they are read.
const LONG_ROW_BYTES: usize = 128;

fn fastest(space: &Space) -> (Axis, &[Axis]) {
    space.axes.split_first().map_or((Axis::SINGLE, &[]), |(first, rest)| (*first, rest))
}

/// Whether all rows are whole vectors, and taking them in the output's order suits every input.
pub(super) fn suits(space: &Space, width: usize) -> bool {
    let (row, others) = fastest(space);
    let vectors = space.steps(&row, width, others.iter()).vectors;
    row.extent.is_multiple_of(width)
        && space.arrays().all(|(number, item)| {
            let distances = space.axes.iter().map(|axis| axis.strides[number].unsigned_abs());
            let is_repeated = row.strides[number] == 0 && number < space.inputs;
            let is_dense = vectors & 1 << number != 0 && row.distance(number) == item.bytes;
            (is_repeated || is_dense)
                && (row.extent * item.bytes >= LONG_ROW_BYTES
                    || distances.filter(|&distance| distance != 0).is_sorted())
        })
}

/// The outputs' rows must be whole vectors of `width` items.
pub(super) fn plan(space: &Space, width: usize, table: &Table) -> RowsPlan {
    let (row, others) = fastest(space);
    let axes = std::iter::once(row.in_vectors_of(width)).chain(others.iter().copied());
    RowsPlan {
        vectors: space.len() / width,
        calculator: table
            .calculator(space.items.len(), axes.map(|axis| (axis.extent, axis.strides))),
        origins: space.origins,
        steps: space.steps(&row, width, others.iter()),
    }
}

//! Chooses how a transform over a shape is done.

use super::host::HostPlan;
use super::operands::{Item, Operands};
use super::space::{Axis, Space, Values};
use super::tiles::Tiled;
use super::{rows, tiles, transpose};
use crate::layout::merge_axes;
use std::sync::Arc;
use warpiter_device::index::Table;
use warpiter_device::iter::vector_width;
use warpiter_device::kernel::RowsPlan;
use warpiter_device::kernel::transpose::Transpose;
use warpiter_device::memory::{VECTOR, word};
use warpiter_device::tuning::Tuning;

/// The driver's memcpy takes half as long again if its sides are misaligned with each other. Up to
/// this size, that is less than a microsecond.
const MOST_SHIFTED_BYTES: usize = 1 << 20;

/// The kind of device that a plan is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Cpu,
    Gpu(&'static Tuning),
}

/// What is to be planned, besides the shape and the operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Work {
    /// A transform with ops.
    Fused,
    /// A copy of bytes, whose items may be joined or split.
    Copy,
    /// A copy of bytes that is never done by a memcpy.
    CopyByKernel,
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "a plan is made once and then shared")]
pub(crate) enum Method {
    /// From the first origin to the second.
    Memcpy {
        bytes: usize,
        origins: [isize; 2],
    },
    Rows(RowsPlan),
    Tiles(Tiled),
    Transpose(Transpose),
    Host(HostPlan),
    /// By each item's index, as for arrays that are not views.
    InOrder,
}

#[derive(Debug)]
pub(crate) struct Plan {
    pub(crate) method: Method,
    pub(crate) table: Arc<Table>,
    /// For a copy, the size of what it treats as an item: a power of two.
    pub(crate) word: usize,
    pub(super) space: Space,
}

/// Turns a copy's items into the widest words that are aligned on both sides.
fn in_words(mut space: Space) -> (Space, usize) {
    let mut strides = Values::default();
    strides[..2].fill(1);
    let bytes = space.items[0].map_or(1, |item| item.bytes);
    space.axes.insert(0, Axis { extent: bytes, strides });
    merge_axes(&mut space.axes);
    let starts = space.axes[1..].iter().map(|axis| &axis.strides).chain([&space.origins]);
    let word = word(starts.fold(space.axes[0].extent, |bits, at| bits | (at[0] | at[1]) as usize));
    space.axes[0] = space.axes[0].in_vectors_of(word);
    space.axes.retain(|axis| axis.extent > 1);
    space.items.fill(Some(Item { bytes: word, align: word }));
    (space, word)
}

impl Plan {
    /// The number of items.
    pub(crate) fn len(&self) -> usize {
        self.space.len()
    }

    /// The shape has items, and the operands are made for it.
    pub(crate) fn new(
        work: Work,
        target: Target,
        shape: &[usize],
        operands: &Operands<'_>,
    ) -> Self {
        let space = Space::new(shape, 0, operands).simplified();
        let (space, word) = if work == Work::Fused { (space, 0) } else { in_words(space) };
        let (sizes, table) =
            (|| space.arrays().map(|array| array.1.bytes), Arc::<Table>::default());
        let width = vector_width(sizes().max().unwrap_or(0));
        let is_one_block = space.axes.len() <= 1
            && space.axes.iter().all(|axis| axis.strides[..2] == [word as isize; 2]);
        let is_shifted = (space.origins[0] - space.origins[1]) % VECTOR as isize != 0
            && space.len() * word > MOST_SHIFTED_BYTES;
        let method = match target {
            _ if work == Work::Copy && is_one_block && (!is_shifted || target == Target::Cpu) => {
                let origins = [space.origins[0], space.origins[1]];
                Method::Memcpy { bytes: space.len() * word, origins }
            }
            _ if sizes().any(|bytes| bytes == 0) => Method::InOrder,
            Target::Cpu => Method::Host(HostPlan::new(&space, work != Work::Fused)),
            // If a copy's rows are whole vectors, those vectors are its words.
            _ if (work == Work::Fused || word == VECTOR) && rows::suits(&space, width) => {
                Method::Rows(rows::plan(&space, width, &table))
            }
            Target::Gpu(tuning)
                if work != Work::Fused
                    && let Some(plan) =
                        transpose::plan(&space, word, &tuning.transposes, &table) =>
            {
                Method::Transpose(plan)
            }
            Target::Gpu(tuning) => tiles::plan(&space, width, &tuning.tiles, &table)
                .map_or(Method::InOrder, Method::Tiles),
        };
        let method = if table.words().is_ok() { method } else { Method::InOrder };
        Self { method, table, word, space }
    }
}

//! Sees a tile as rows and columns, in the order of the first output.

use super::{SECTOR, Tile};
use crate::layout::Axes;
use crate::plan::space::Axis;
use warpiter_device::kernel::tiles::Head;
use warpiter_device::memory::word;

/// The most vectors in a row: one for each lane of a warp.
const MOST_VECTORS: usize = 32;
/// The most columns in a row of single items.
const MOST_SINGLES: usize = 64;

/// A tile gets a halo only if it is this many times as long.
const LEAST_HALOS: usize = 3;

/// The leading axes of a tile, which make its columns.
pub(super) struct Columns {
    /// The tile's extent along each, except that the last may be cut.
    pub(super) extents: Axes<usize>,
    /// How many rows the last axis is cut into.
    pub(super) laps: usize,
    /// Where vectors start, if the rows are written by vectors.
    pub(super) head: Option<Head>,
}

/// How to find the aligned columns, if all outputs are dense along the first axis and agree on them.
fn head(tile: &Tile<'_>) -> Option<Head> {
    let mut heads = tile.space.outputs().map(|(number, item)| {
        let (unit, first) = (word(item.bytes), tile.space.axes.first()?);
        let odd = (item.bytes / unit) as u32;
        // Modulo 64, the 15th power of an odd number is its inverse.
        let head = Head {
            shift: unit.ilog2(),
            factor: odd.wrapping_pow(15).wrapping_neg(),
            mask: (word(tile.width * item.bytes) / unit - 1) as u32,
        };
        let is_aligned = (tile.space.origins[number] as usize).is_multiple_of(unit);
        (is_aligned && first.strides[number] == item.bytes as isize).then_some((number, head))
    });
    let (lead, lead_head) = heads.next()??;
    let agrees = |(number, head): (usize, Head)| {
        let mut values =
            tile.space.axes.iter().map(|axis| &axis.strides).chain([&tile.space.origins]);
        head.mask <= lead_head.mask
            && values.all(|value| head.of(value[number]) == lead_head.of(value[lead]) & head.mask)
    };
    heads
        .all(|output| output.is_some_and(agrees))
        .then_some(Head { mask: tile.width as u32 - 1, ..lead_head })
}

impl Columns {
    /// Takes axes while the outputs stay dense, if that gives vectors, and otherwise any axes.
    pub(super) fn new(tile: &Tile<'_>) -> Self {
        let dense = head(tile).map(|head| Self::take(tile, Some(head)));
        let is_worthwhile = |columns: &Self| {
            columns.len() >= 2 * tile.width || columns.is_aligned(tile, tile.width)
        };
        dense.filter(is_worthwhile).unwrap_or_else(|| Self::take(tile, None))
    }

    fn take(tile: &Tile<'_>, head: Option<Head>) -> Self {
        let most = if head.is_some() { MOST_VECTORS * tile.width } else { MOST_SINGLES };
        let mut columns = Self { extents: Axes::new(), laps: 1, head };
        for (axis, &extent) in tile.space.axes.iter().zip(&tile.extents) {
            let inner = columns.len();
            let is_dense = tile
                .space
                .outputs()
                .all(|(number, item)| axis.strides[number] == (inner * item.bytes) as isize);
            if (head.is_some() && !is_dense) || !offsets_stay_small(tile, axis, extent) {
                break;
            }
            if inner * extent <= most {
                columns.extents.push(extent);
            } else {
                let piece = piece(tile, inner, extent, most);
                columns.extents.push(piece);
                columns.laps = extent.div_ceil(piece);
                break;
            }
            if extent < axis.extent {
                break;
            }
        }
        columns
    }

    pub(super) fn len(&self) -> usize {
        self.extents.iter().product()
    }

    /// The last axis, and the number of columns for each step along it.
    pub(super) fn last(&self) -> Option<(usize, usize)> {
        self.extents.split_last().map(|(_, inner)| (inner.len(), inner.iter().product()))
    }

    /// Whether all rows of all tiles start and end where aligned vectors of `unit` items do.
    pub(super) fn is_aligned(&self, tile: &Tile<'_>, unit: usize) -> bool {
        let (Some(head), Some((last, inner))) = (self.head, self.last()) else { return false };
        let (head, lead) = (Head { mask: unit as u32 - 1, ..head }, tile.space.inputs);
        let rows = tile.space.axes[last + 1..].iter().map(|axis| axis.strides[lead]);
        rows.chain([tile.space.origins[lead]]).all(|offset| head.of(offset) == 0)
            && [tile.steps[last], tile.space.axes[last].extent]
                .iter()
                .all(|steps| (steps * inner).is_multiple_of(unit))
    }

    /// If tiles would meet inside sectors, gives them a halo, unless that is too many columns.
    /// Returns the number of columns between the places at which they can then meet.
    pub(super) fn add_halo(&mut self, tile: &mut Tile<'_>) -> Option<usize> {
        let ((last, inner), head) = (self.last()?, self.head?);
        let grain = (SECTOR >> head.shift).max(tile.width);
        let halo = (grain - 1).div_ceil(inner);
        if LEAST_HALOS * halo > tile.steps[last]
            || tile.count(last) == 1
            || self.is_aligned(tile, grain)
        {
            return None;
        }
        if self.laps > 1 {
            // One more lap would be nearly empty.
            tile.steps[last] -= halo;
        } else {
            tile.extents[last] = (tile.steps[last] + halo).min(tile.space.axes[last].extent);
            self.extents[last] = tile.extents[last];
        }
        self.head = Some(Head { mask: grain as u32 - 1, ..head });
        Some(grain)
    }
}

/// Columns' offsets are `i32`s. Those of input arrays are in shared memory, and so always small.
fn offsets_stay_small(tile: &Tile<'_>, axis: &Axis, extent: usize) -> bool {
    // A tile has fewer than 16 axes that move.
    const MOST: usize = i32::MAX as usize / 16;
    let items = tile.space.items.iter().enumerate();
    let mut others = items.filter(|(number, item)| item.is_none() || *number >= tile.space.inputs);
    others.all(|(number, _)| axis.strides[number].unsigned_abs() <= MOST / extent)
}

/// How many steps of `inner` columns to put in each row, when `extent` of them are too many.
/// If it can, it ends rows where sectors end, or else where vectors do.
fn piece(tile: &Tile<'_>, inner: usize, extent: usize, most: usize) -> usize {
    let item_bytes = tile.space.outputs().next().map_or(1, |output| output.1.bytes);
    let units = [(SECTOR / word(item_bytes)).max(tile.width), tile.width];
    let mut steps = units.into_iter().map(|unit| unit >> (unit | inner).trailing_zeros());
    let unit = steps.find(|steps| steps * inner <= most).unwrap_or(1);
    let longest = most / inner / unit * unit;
    extent.div_ceil(extent.div_ceil(longest)).next_multiple_of(unit)
}

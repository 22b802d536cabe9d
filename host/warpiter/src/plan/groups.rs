//! Plans how blocks share out groups, and how each keeps its tile in shared memory.

use crate::error::{Error, Result};
use warpiter_device::group::{Arrangement, Sizes};
use warpiter_device::index::SmallDivisor;
use warpiter_device::kernel::groups::{Chunking, Directory, Even, Shape, TilePlan, form};
use warpiter_device::kernel::segments::steps;
use warpiter_device::kernel::{LANES, THREADS, Workspace};
use warpiter_device::tuning::Groups;

/// The totals that a warp keeps for its columns take at most this much shared memory.
const TOTALS_BYTES: usize = 1024;

const LINE: usize = TilePlan::ALIGNMENT;
/// The most teams that are side by side. Each needs two members, for the tree of its chunks' totals.
const MOST_COLUMNS: usize = THREADS / 2;

/// From this many rows in a tile, a warp's lanes take different rows. With fewer, each row has a whole warp.
const FEW_ROWS: usize = LANES / 2;
/// A tile is not made smaller than this just to have more tiles.
const SMALL_TILE: usize = 2048;
/// A chunk is not either. Each further chunk of a group costs its blocks a round trip to L2.
const SMALL_CHUNK: usize = 8192;

fn narrow(count: usize) -> Result<u32> {
    i32::try_from(count)
        .map(|count| count as u32)
        .map_err(|_| Error::Overflow { what: "the number of blocks in a grid" })
}

/// The largest power of two that is at most `count`, or 1.
fn power_within(count: usize) -> usize {
    1 << count.max(1).ilog2()
}

/// The most items, in whole vectors, that fit in so much shared memory beside the totals of so many columns.
fn capacity(sizes: Sizes, bytes: usize, columns: usize) -> usize {
    let totals =
        Arrangement { column_bits: columns.ilog2(), rank_bits: 0 }.shared_bytes(sizes.total_bytes);
    let items = bytes.saturating_sub(totals + 3 * TilePlan::ALIGNMENT)
        / (sizes.input_bytes + sizes.output_bytes).max(1);
    (items / sizes.width).saturating_sub(1).max(1) * sizes.width
}

/// See [`TilePlan::prefetch`]. That pays only if blocks compute for long, as they do between a chain's folds.
fn prefetch(sizes: Sizes, tuning: &Groups, places: usize, len: usize) -> [usize; 2] {
    let ahead = tuning.prefetch_bytes / sizes.input_bytes.max(1);
    [ahead, if sizes.passes > 1 { len.saturating_sub(ahead + places) } else { 0 }]
}

/// Lays out a tile of so many places. One more vector leaves space to align the first item.
fn tile(
    sizes: Sizes,
    arrangement: Arrangement,
    places: usize,
    first_aligned: Option<usize>,
    prefetch: [usize; 2],
) -> TilePlan {
    let after = |start: usize, bytes: usize| {
        (start + (places + sizes.width) * bytes).next_multiple_of(TilePlan::ALIGNMENT)
    };
    let input = after(arrangement.shared_bytes(sizes.total_bytes), 0);
    let output = after(input, sizes.input_bytes);
    TilePlan {
        arrangement,
        arrays: [input as u32, if sizes.output_bytes > 0 { output } else { input } as u32],
        end: after(output, sizes.output_bytes) as u32,
        first_aligned: first_aligned.map(|index| index as u32),
        prefetch,
    }
}

/// The plan for groups of one length.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EvenPlan {
    pub(crate) tile: TilePlan,
    pub(crate) groups: Even,
    /// The [`form`] of the tiles.
    pub(crate) form: usize,
}

impl EvenPlan {
    /// Plans a shape that has at least one group.
    pub(crate) fn new(
        shape: Shape,
        sizes: Sizes,
        first_aligned: Option<usize>,
        tuning: &Groups,
    ) -> Result<Self> {
        let (Shape { outer, inner, .. }, len, width) = (shape, shape.len.max(1), sizes.width);
        // A few columns all go in one tile, which is then one run of memory.
        let most_columns = match inner {
            1 => LANES,
            _ if inner <= MOST_COLUMNS / 2 => inner.next_power_of_two().max(LANES),
            // A strip is a cache line wide, or twice that if it does not start at one.
            _ if inner.is_multiple_of(width) => {
                (LINE / sizes.input_bytes.max(1)).clamp(LANES, MOST_COLUMNS)
            }
            _ => (2 * LINE / sizes.input_bytes.max(1)).clamp(LANES, MOST_COLUMNS),
        };
        let side_by_side = power_within(
            (TOTALS_BYTES / sizes.total_bytes.max(1))
                .min(capacity(sizes, tuning.tile_bytes, 1) / width / 2)
                .min(most_columns),
        );
        // Padding can take a little more space, or a tile would have half as many rows.
        let across = capacity(sizes, tuning.tile_bytes + tuning.tile_bytes / 8, side_by_side);
        let totals = if inner > 1 { side_by_side } else { 1 };
        let usual = capacity(sizes, tuning.tile_bytes, totals);
        let is_wide = inner == 1 && width > 1 && shape.len.is_multiple_of(width);

        let is_aligned = first_aligned == Some(0) && (is_wide || inner.is_multiple_of(width));
        let longest_run = THREADS * if is_aligned { width } else { 1 };
        // A strip is as many columns as fit whole, but at least as many as there can be teams side by side.
        let columns = if len * inner <= usual {
            inner
        } else {
            power_within(usual / len).clamp(side_by_side, longest_run).min(inner)
        };
        let strips = inner.div_ceil(columns);

        // Lanes that have neighbouring rows meet no bank conflict if a row's places are an odd number of vectors.
        // Rows of two vectors meet few, and padding them would add half.
        let padded =
            if is_wide && len > 2 * width { ((len / width) | 1) * width } else { len * inner };
        let has_many_rows = inner == 1 && side_by_side == LANES && padded * FEW_ROWS <= across;
        let mut slabs = match if has_many_rows { across / padded } else { usual / (len * inner) } {
            slabs if slabs * inner >= THREADS => (slabs * inner / THREADS * THREADS / inner).max(1),
            slabs => (power_within(slabs * inner) / inner).max(1),
        };
        while slabs > 1
            && (slabs >= 2 * outer
                || outer < slabs * tuning.few_tiles && slabs * len * inner > SMALL_TILE)
        {
            slabs = power_within(slabs - 1);
        }
        let groups = (slabs * columns).next_power_of_two().min(THREADS);
        let is_across = inner > 1 || has_many_rows && slabs >= FEW_ROWS;
        let arrangement = Arrangement {
            column_bits: if is_across { groups.min(side_by_side).ilog2() } else { 0 },
            rank_bits: (THREADS / groups).ilog2(),
        };

        let can_split = slabs == 1 && columns <= side_by_side;
        let chunks = if can_split {
            Self::chunks(len, columns, outer.saturating_mul(strips), sizes, tuning, totals)
        } else {
            1
        };
        let rows = if chunks > 1 {
            len.div_ceil(chunks).next_multiple_of(if is_wide { width } else { 1 })
        } else {
            shape.len
        };
        let pitch = if is_wide && is_across { padded } else { rows * columns };
        let has_runs = is_wide || strips > 1;
        let groups = Even {
            shape,
            slabs: slabs as u32,
            strips: narrow(strips)?,
            columns: SmallDivisor::new(columns as u32),
            rows: rows as u32,
            chunks: narrow(len.div_ceil(rows.max(1)))?,
            pitch: pitch as u32,
            padding: if pitch > rows * columns {
                (1u64 << 32).div_ceil(len as u64) as u32
            } else {
                0
            },
        };
        narrow(groups.most()[0].saturating_mul(if groups.chunks > 1 { sizes.passes } else { 1 }))?;
        let first_aligned = first_aligned
            .filter(|_| !has_runs || is_aligned && (is_wide || columns.is_multiple_of(width)));
        let form = match inner {
            _ if is_wide => form::WIDE_ROWS,
            1 => form::ROWS,
            _ if strips == 1 => form::SLABS,
            _ => form::STRIPS,
        };
        Ok(Self {
            tile: tile(
                sizes,
                arrangement,
                slabs * pitch,
                first_aligned,
                prefetch(sizes, tuning, (slabs * pitch).max(usual), outer * shape.len * inner),
            ),
            groups,
            form,
        })
    }

    /// The chunks to cut each of `tiles` strips into.
    fn chunks(
        len: usize,
        columns: usize,
        tiles: usize,
        sizes: Sizes,
        tuning: &Groups,
        totals: usize,
    ) -> usize {
        let needed = |bytes| len.div_ceil((capacity(sizes, bytes, totals) / columns).max(1));
        let (usual, least) = (needed(tuning.tile_bytes), needed(tuning.most_bytes));
        let to_fill_the_gpu = (tuning.few_tiles / tiles).min(len * columns / SMALL_CHUNK);
        if sizes.passes == 1 || least > tuning.cluster {
            usual.max(to_fill_the_gpu)
        } else {
            // The group can stay on the chip, and one block is better than two.
            if least == 1 { 1 } else { usual }.max(to_fill_the_gpu).min(tuning.cluster)
        }
    }

    /// The memory for the chunks' totals, if there are chunks.
    pub(crate) fn workspace(&self, sizes: Sizes) -> Option<Workspace> {
        (self.groups.chunks > 1).then(|| self.tile.workspace(sizes, self.groups.most()[0]))
    }
}

/// The plan for segments.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SegmentsPlan {
    pub(crate) tile: TilePlan,
    /// It has no memory yet.
    pub(crate) directory: Directory,
    pub(crate) workspace: Workspace,
}

impl SegmentsPlan {
    /// Plans for at most so many items and offsets.
    pub(crate) fn new(
        len: usize,
        offsets: usize,
        sizes: Sizes,
        first_aligned: Option<usize>,
        tuning: &Groups,
    ) -> Result<Self> {
        // A third of a tile's space is for the segment that starts in it and ends after it.
        let (capacity, all) =
            (capacity(sizes, tuning.tile_bytes, 1).min(u16::MAX.into()), steps(len, offsets));
        let steps = (2 * capacity).div_ceil(3).min(SMALL_TILE.max(all / tuning.few_tiles));
        let mut directory = Directory {
            memory: std::ptr::null_mut(),
            edges: 0,
            len,
            tiles: narrow(all / steps + 1)?,
            steps: steps as u32,
            capacity: capacity as u32,
            chunk: capacity as u32,
        };
        let [chunks, _] = directory.most();
        narrow(chunks.saturating_mul(sizes.passes))?;
        let tile = tile(
            sizes,
            Arrangement::BLOCK,
            capacity,
            first_aligned,
            prefetch(sizes, tuning, capacity, len),
        );
        let workspace = directory.lay_out(tile.workspace(sizes, chunks));
        Ok(Self { tile, directory, workspace })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use warpiter_device::tuning::Tuning;

    #[test]
    fn every_tile_fits_and_rows_stay_on_the_chip_as_far_as_a_cluster_reaches() {
        let extents =
            [1, 2, 3, 8, 31, 32, 33, 100, 256, 1000, 4096, 8200, 18_000, 50_257, 262_144, 1 << 22];
        let floats = Sizes {
            width: 4,
            input_bytes: 4,
            output_bytes: 0,
            total_bytes: 8,
            stages: 2,
            passes: 3,
        };
        let bytes =
            Sizes { width: 16, input_bytes: 1, total_bytes: 0, stages: 0, passes: 1, ..floats };
        let large =
            Sizes { width: 1, input_bytes: 1000, output_bytes: 24, total_bytes: 1008, ..floats };
        for (tuning, sizes) in
            Tuning::all().flat_map(|all| [floats, bytes, large].map(|sizes| (&all.groups, sizes)))
        {
            for (outer, len, inner) in [1, 9, 5000]
                .into_iter()
                .flat_map(|o| extents.into_iter().flat_map(move |l| extents.map(|i| (o, l, i))))
            {
                let Ok(plan) = EvenPlan::new(Shape { outer, len, inner }, sizes, Some(0), tuning)
                else {
                    assert!(outer * len * inner > 1 << 32);
                    continue;
                };
                assert!(plan.tile.end as usize <= tuning.most_bytes, "{plan:?}");
                if sizes.width == 4 && inner == 1 && len <= 262_144 && tuning.cluster == 16 {
                    assert!(plan.groups.chunks <= 16, "{plan:?}");
                }
            }
        }
    }
}

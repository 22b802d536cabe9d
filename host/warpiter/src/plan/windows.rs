//! Plans the tiles of a fold of windows.

use warpiter_device::kernel::THREADS;
use warpiter_device::kernel::groups::WindowsPlan;
use warpiter_device::memory::VECTOR;
use warpiter_device::tuning::Groups;

/// The plan for `count` windows of `width` items, unless a tile could not have as many windows as each has items.
///
/// `input` and `total` are the sizes of a fetched item and of a total, `vector` is the number of items in a load, and the
/// kernel has runs of `short` and of `long` items.
pub(crate) fn plan(
    count: usize,
    width: usize,
    [input, total]: [usize; 2],
    vector: usize,
    [short, long]: [usize; 2],
    tuning: &Groups,
) -> Option<WindowsPlan> {
    let run = if width > long { long } else { short };
    let whole = (width / run).saturating_sub(1);
    let lay_out = |tile: usize| {
        let runs = if whole > 0 { tile.div_ceil(run) + whole } else { 0 };
        let mut end = 0;
        [(tile + width + vector) * input, runs * total, runs * total, THREADS * run * total].map(
            |bytes| {
                end = (end + bytes).next_multiple_of(VECTOR);
                end
            },
        )
    };
    if width > tuning.most_bytes {
        return None;
    }
    // A tile is a whole number of rounds. It grows past the usual size only to outweigh the items that it reads twice.
    let fits = |tile: usize| {
        lay_out(tile)[3]
            <= if tile <= 4 * width { tuning.most_bytes } else { tuning.tile_bytes }
                .min(tuning.most_bytes)
    };
    let round = THREADS * run;
    let wanted =
        (count / tuning.few_tiles).max(width).min(tuning.most_bytes).next_multiple_of(round);
    let tiles = (round..=wanted).step_by(round).take_while(|&tile| tile == round || fits(tile));
    let tile =
        tiles.last().filter(|&tile| tile >= width && lay_out(tile)[3] <= tuning.most_bytes)?;
    Some(WindowsPlan {
        tile: tile as u32,
        run: run as u32,
        between: [whole as u32, (width % run) as u32],
        arrays: lay_out(tile).map(|offset| offset as u32),
        first_aligned: None,
    })
}

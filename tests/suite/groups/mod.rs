//! Rows, segments, lanes and windows, against loops over each group's indices.

mod chains;
mod errors;
mod sorts;
mod windows;

use crate::{noise, sized};
use warpiter::prelude::*;

/// A sequence's length, and the indices of each group's items.
struct Case {
    len: usize,
    groups: Vec<Vec<usize>>,
}

impl Case {
    /// The lanes along the middle axis of a shape.
    fn lanes([outer, len, inner]: [usize; 3]) -> Self {
        let lane = |number: usize| {
            (0..len).map(|k| (number / inner * len + k) * inner + number % inner).collect()
        };
        Self { len: outer * len * inner, groups: (0..outer * inner).map(lane).collect() }
    }

    /// Segments, with a few items after the last.
    fn segments(offsets: &[u32]) -> Self {
        let groups =
            offsets.windows(2).map(|ends| (ends[0] as usize..ends[1] as usize).collect()).collect();
        Self { len: offsets[offsets.len() - 1] as usize + 3, groups }
    }

    fn items<'a, T: Copy>(&'a self, x: &'a [T]) -> impl Iterator<Item = Vec<T>> {
        self.groups.iter().map(|group| group.iter().map(|&index| x[index]).collect())
    }

    /// The output of a job that writes what `results` gives for each group, over slots that held `before`.
    fn per_item<T: Copy, U: Copy>(
        &self,
        x: &[T],
        before: U,
        results: impl Fn(Vec<T>) -> Vec<U>,
    ) -> Vec<U> {
        let mut all = vec![before; self.len];
        for (group, items) in self.groups.iter().zip(self.items(x)) {
            group.iter().zip(results(items)).for_each(|(&index, result)| all[index] = result);
        }
        all
    }
}

/// Counts and widths of rows that take a thread, part of a warp, a warp, a block, a cluster, and several passes.
fn row_shapes(s: &Stream) -> Vec<[usize; 2]> {
    let mut shapes = vec![
        [0, 5],
        [700, 1],
        [1100, 3],
        [600, 8],
        [70, 100],
        [40, 257],
        [9, 1024],
        [3, 5001],
        [2, 20_000],
        [1, 24_577],
        [2, 70_000],
        [1, 310_001],
    ];
    if s.device().is_cuda() {
        let items = sized(s, 1 << 23, 1 << 21);
        let random = noise(5).take(12).map(|bits| 1 + (bits >> 8) as usize % (2 << (bits % 18)));
        let widths = [
            8, 12, 32, 64, 255, 256, 512, 4096, 18_000, 50_257, 100_000, 131_072, 262_144,
            1_000_003,
        ];
        shapes.extend(widths.into_iter().chain(random).map(|width| [items / width, width]));
        shapes.extend((2..=16).map(|blocks| [3, blocks * 8192]).chain([[1, 5 * items]]));
    }
    shapes
}

/// Shapes whose middle axis is short or long, beside few columns or many.
fn lane_shapes(s: &Stream) -> Vec<[usize; 3]> {
    let mut shapes = vec![
        [0, 4, 3],
        [3, 0, 5],
        [5, 7, 1],
        [300, 5, 3],
        [2, 3, 5000],
        [2, 100, 104],
        [1, 700, 33],
        [2, 9000, 2],
        [1, 5000, 64],
    ];
    if s.device().is_cuda() {
        shapes.extend([
            [1, 2048, 1024],
            [1, 20_001, 100],
            [3, 250_000, 3],
            [1, 8, 1 << 18],
            [64, 129, 257],
            [1, 4096, 512],
        ]);
    }
    shapes
}

/// Offsets of segments that are tiny, mixed, empty, or far longer than a tile. The first is not at 0.
fn offset_lists(s: &Stream) -> Vec<Vec<u32>> {
    let items = if s.device().is_cuda() { sized(s, 1 << 23, 1 << 21) } else { 30_000 };
    let lengths: [fn(u64) -> u64; 5] = [
        |bits| bits % 8,
        |bits| bits % 300,
        |bits| if bits % 97 == 0 { (bits >> 8) % 3000 } else { bits % 3 },
        |bits| (bits >> 8) % (2 << (bits % 15)),
        |bits| u64::from(bits % 1000 == 0) * 12_000,
    ];
    let offsets = |length: fn(u64) -> u64| {
        let ends =
            noise(7).scan(2, |end, bits| Some(std::mem::replace(end, *end + length(bits) as u32)));
        ends.take_while(|&end| end as usize <= items).take(items / 3).collect()
    };
    lengths
        .map(offsets)
        .into_iter()
        .chain([vec![4], vec![1, 1, 1], vec![1, 9, 300_010, 300_010, 340_000, 340_001]])
        .collect()
}

/// Runs `$body` for rows, segments and lanes of many sizes. `$groups` is over `$x`, a buffer of what `$data` gives for
/// a length, and `$items` has those on the host.
macro_rules! for_each_grouping {
    ($s:ident, $data:expr, |$groups:ident, $case:ident, $items:ident| $body:block) => {
        for (number, [count, width]) in super::row_shapes($s).into_iter().enumerate() {
            // Every third input is out of line with its output.
            let ($case, skip) =
                (super::Case::lanes([count, width, 1]), usize::from(number % 3 == 2));
            let all = $data($case.len + skip);
            let (x, $items) = ($s.upload(&all)?, &all[skip..]);
            let $groups = || Ok::<_, warpiter::Error>(x.slice(skip..)?.iter().rows(width));
            println!("{count} rows of {width}");
            $body
        }
        for offsets in super::offset_lists($s) {
            let $case = super::Case::segments(&offsets);
            let $items = &$data($case.len)[..];
            let (x, on_device) = ($s.upload($items)?, $s.upload(&offsets)?);
            let $groups = || Ok::<_, warpiter::Error>(x.iter().segments(&on_device));
            println!("{} offsets, from {:?}", offsets.len(), &offsets[..offsets.len().min(6)]);
            $body
        }
        for shape in super::lane_shapes($s) {
            let $case = super::Case::lanes(shape);
            let $items = &$data($case.len)[..];
            let x = $s.upload($items)?;
            let $groups = || x.shaped(&shape)?.lanes(1);
            println!("lanes of {shape:?}");
            $body
        }
    };
}
use for_each_grouping;

/// Compares long results, and shows only the first difference.
#[track_caller]
fn assert_same<T: PartialEq + std::fmt::Debug>(found: &[T], expected: &[T]) {
    assert_eq!(found.len(), expected.len());
    if let Some(index) = (0..found.len()).find(|&index| found[index] != expected[index]) {
        panic!("item {index} is {:?}, and should be {:?}", found[index], expected[index]);
    }
}

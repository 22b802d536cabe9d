//! The numbers that kernels are tuned by, as plain data for each compute capability.
//!
//! A launch plan reads the row of the GPU that it runs on. Numbers that shape a kernel's code, such as its items per
//! thread, are read from [`Tuning::COMPILED`], the row of the capability that the PTX is built for.

/// The threads in a warp.
pub const LANES: usize = 32;
/// The threads in a block of any of this crate's kernels. The radix sort has a thread for each value of a byte.
pub const THREADS: usize = 256;
/// The warps in such a block.
pub const WARPS: usize = THREADS / LANES;

/// How much a thread loads before it uses any of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Loads {
    pub(crate) bytes: usize,
    /// Each item is one more copy of the op in the kernel's code, so more items take longer to compile.
    pub(crate) most_items: usize,
}

/// The tuning of the transform that goes through shared memory.
#[derive(Debug, PartialEq, Eq)]
pub struct Tiles {
    /// What a tile aims to hold of its largest input.
    pub tile_bytes: usize,
    /// A job with fewer tiles than this gets smaller tiles, to keep a large GPU busy.
    pub few_tiles: usize,
    /// The vectors that a thread loads before it stores any.
    pub(crate) stages: usize,
}

/// The tuning of the copy that transposes matrices.
#[derive(Debug, PartialEq, Eq)]
pub struct Transposes {
    /// The shared memory of a block, which has a tile twice and some tables.
    pub most_bytes: usize,
    /// A job with fewer tiles than this gets smaller tiles.
    pub few_tiles: usize,
    /// The shared memory of a block with the smallest tiles.
    pub least_bytes: usize,
}

/// The tuning of the kernels that keep groups in shared memory.
#[derive(Debug, PartialEq, Eq)]
pub struct Groups {
    /// What a tile of several groups aims to stay within.
    pub tile_bytes: usize,
    /// The most shared memory for a block, which it takes only to keep a whole group on the chip.
    pub most_bytes: usize,
    /// The most blocks that keep one group between them.
    pub cluster: usize,
    /// A job with fewer tiles than this gets smaller tiles.
    pub few_tiles: usize,
    /// How far ahead of its own tile a block prefetches.
    pub prefetch_bytes: usize,
}

/// The tuning of all kernels for one range of compute capabilities.
#[derive(Debug, PartialEq, Eq)]
pub struct Tuning {
    pub(crate) transform: Loads,
    /// The vectors that a thread of the row-wise transform loads before it stores any.
    pub(crate) row_stages: usize,
    /// See [`Tiles`].
    pub tiles: Tiles,
    /// See [`Transposes`].
    pub transposes: Transposes,
    /// See [`Groups`].
    pub groups: Groups,
    /// The most indices that a thread of a `for_each` takes. They share the work on their coordinates.
    pub(crate) for_each_items: usize,
    pub(crate) reduce: Loads,
    /// An ordered fold needs more items in flight, to cover its shuffles.
    pub(crate) ordered_reduce: Loads,
    /// The most items that an ordered fold loads ahead. Each takes a register, however small it is.
    pub(crate) pipelined_items: usize,
    /// With this many waves of blocks, a fold over axes loses little to a last wave that is nearly empty.
    pub(crate) enough_waves: usize,
    /// The loads of a segmented fold inside a long segment.
    pub(crate) long_segment: Loads,
    /// The loads of kernels to which order does not matter: searches, histograms and the sorts' counts.
    pub(crate) sweep: Loads,
    /// The most bytes in a thread's items in a scan. Fewer leave too little in flight while a block looks back.
    pub(crate) scan_bytes: usize,
    /// What a thread of a selection keeps. The bytes let four blocks fill Hopper's shared memory, and more items would
    /// leave too few blocks for short inputs.
    pub(crate) select: Loads,
    /// How far ahead of its own tile a block prefetches. On Hopper, twice this costs a selection 2%, and four times this 8%.
    pub(crate) prefetch_bytes: usize,
    /// The most bytes in a thread's items in a merge.
    pub(crate) merge_bytes: usize,
    /// A merge sort's items per thread, each for items of up to so many bytes. Odd counts avoid bank conflicts.
    pub(crate) merge_sort_items: [(usize, usize); 6],
    /// The radix sort's blocks on a multiprocessor, with one array and with several. Several arrays are written in
    /// shorter pieces, and then a larger tile gains more than a third block does.
    pub(crate) radix_blocks: [usize; 2],
}

const VOLTA: Tuning = Tuning {
    transform: Loads { bytes: 16, most_items: 16 },
    row_stages: 2,
    tiles: Tiles { tile_bytes: 16 << 10, few_tiles: 512, stages: 5 },
    transposes: Transposes { most_bytes: 48 << 10, few_tiles: 128, least_bytes: 16 << 10 },
    groups: Groups {
        tile_bytes: 36 << 10,
        most_bytes: 44 << 10,
        cluster: 1,
        few_tiles: 256,
        prefetch_bytes: 4 << 20,
    },
    for_each_items: 16,
    reduce: Loads { bytes: 64, most_items: 32 },
    ordered_reduce: Loads { bytes: 64, most_items: 64 },
    pipelined_items: 16,
    enough_waves: 4,
    long_segment: Loads { bytes: 128, most_items: 64 },
    sweep: Loads { bytes: 64, most_items: 64 },
    scan_bytes: 128,
    select: Loads { bytes: 192, most_items: 64 },
    prefetch_bytes: 3 << 18,
    merge_bytes: 88,
    merge_sort_items: [(4, 19), (8, 11), (16, 7), (24, 5), (40, 3), (usize::MAX, 1)],
    radix_blocks: [3, 2],
};
const HOPPER: Tuning = Tuning {
    transposes: Transposes { most_bytes: 55 << 10, ..VOLTA.transposes },
    groups: Groups { most_bytes: 74 << 10, cluster: 16, ..VOLTA.groups },
    ..VOLTA
};

/// Each row serves its compute capability and all later ones, up to the next row. Only Hopper has been measured, and
/// the first row has its numbers as far as every GPU allows them.
const ROWS: &[(usize, Tuning)] = &[(70, VOLTA), (90, HOPPER)];

impl Tuning {
    /// The row of sm_70, which all PTX is built for.
    pub const COMPILED: &Self = Self::of(70);

    /// Every row.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        ROWS.iter().map(|row| &row.1)
    }

    /// The row for a compute capability, such as 90 for 9.0.
    pub const fn of(capability: usize) -> &'static Self {
        let mut row = ROWS.len() - 1;
        while row > 0 && ROWS[row].0 > capability {
            row -= 1;
        }
        &ROWS[row].1
    }
}

//! Checks a job's offsets, and lists which segments each tile has and which are too long for any.
//!
//! Tiles are equal lengths of the [`Path`] through the segments, and a segment belongs to the tile in which it starts.
//! Only a tile's last segment can reach far beyond it. If that one does not fit in shared memory, it is *long*.

use super::TilePlan;
use super::split::{Chunk, Chunking};
use crate::cache::All;
use crate::failure::Fault;
use crate::group::Region;
use crate::iter::{Footprint, Index, Raw, RawInput};
use crate::kernel::heads::Offsets;
use crate::kernel::segments::{Path, SEGMENT_COST};
use crate::memory::{load, store};
use crate::tile::{Grid, Kernel, Workspace};
use crate::tuning::{LANES, THREADS};
use crate::unroll::inlined;
use crate::{arch, thread, warp};

/// The start of the workspace, in place of the counter of a look-back.
#[repr(C)]
struct Header {
    /// The survey's blocks that have found nothing wrong.
    good_blocks: u64,
    /// The counter of `Split`.
    _tasks: u64,
    /// The number of long segments in the upper half, and that of their chunks in the lower.
    long: u64,
    /// The chunks in the longest segment.
    longest: u64,
    /// The last offset.
    end: u64,
}

/// A segment, and its first item.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub(super) struct Edge {
    pub(super) segment: usize,
    pub(super) item: usize,
}

#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Long {
    start: Edge,
    len: usize,
    first_chunk: usize,
}

/// What a survey writes, and the sizes that it goes by.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Directory {
    /// The workspace, whose start is zeroed. The long segments' totals follow the header.
    pub memory: *mut u8,
    /// The offset of the tiles' edges in the workspace. The list of long segments follows those.
    pub edges: usize,
    /// The most items that there can be.
    pub len: usize,
    /// The number of tiles.
    pub tiles: u32,
    /// The steps of the path in each tile.
    pub steps: u32,
    /// The most items in a tile, which is at least `steps`.
    pub capacity: u32,
    /// The items in a chunk of a long segment.
    pub chunk: u32,
}
describe!(kernel::groups::Directory);

impl Directory {
    /// The whole workspace, if it starts with `totals`. This also places the edges.
    pub fn lay_out(&mut self, totals: Workspace) -> Workspace {
        self.edges = totals.bytes.next_multiple_of(align_of::<Edge>());
        Workspace {
            bytes: self.edges + self.tiles as usize * (size_of::<[Edge; 2]>() + size_of::<Long>()),
            ..totals
        }
    }

    /// The most segments in a tile.
    #[inline(always)]
    pub fn most_segments(&self) -> u32 {
        self.steps.div_ceil(SEGMENT_COST as u32)
    }

    #[inline(always)]
    fn header(&self) -> *mut Header {
        self.memory.cast()
    }

    /// The start and the end of a tile's segments.
    #[inline(always)]
    pub(super) fn edges(&self, tile: usize) -> *mut [Edge; 2] {
        self.memory.wrapping_add(self.edges).cast::<[Edge; 2]>().wrapping_add(tile)
    }

    #[inline(always)]
    fn long(&self, number: usize) -> *mut Long {
        self.edges(self.tiles as usize).cast::<Long>().wrapping_add(number)
    }

    /// The survey's grid.
    #[inline(always)]
    fn blocks(&self) -> usize {
        (self.tiles as usize).min(1024)
    }

    /// Whether the survey has found good offsets that `source` is long enough for. Nothing else may be read unless so.
    ///
    /// # Safety
    /// The survey has ended, and the memory behind `source` is alive.
    #[inline(always)]
    pub(super) unsafe fn is_good<I: Raw>(&self, source: &I) -> bool {
        // SAFETY: the workspace starts with a header that was zeroed, and the caller keeps the source's count alive.
        unsafe {
            let fits = !I::FOOTPRINT.is_bounded
                || load::<_, All, false>(&raw const (*self.header()).end) as usize
                    <= source.limit();
            Fault::Offsets.unless(fits);
            fits && load::<_, All, false>(&raw const (*self.header()).good_blocks) as usize
                == self.blocks()
        }
    }
}

impl Raw for Directory {
    const FOOTPRINT: Footprint = Footprint::NONE;
}

impl Chunking for Directory {
    const IS_LISTED: bool = true;

    fn most(&self) -> [usize; 2] {
        [self.len / self.chunk as usize + self.tiles as usize; 2]
    }

    #[inline(always)]
    unsafe fn count(&self, source: &impl Raw) -> [u32; 2] {
        // SAFETY: the survey has ended, and the workspace starts with its header.
        unsafe {
            let [chunks, longest] =
                load::<[u64; 2], All, false>((&raw const (*self.header()).long).cast());
            [if self.is_good(source) { chunks as u32 } else { 0 }, longest as u32]
        }
    }

    #[inline(always)]
    unsafe fn chunk<const FORM: usize>(
        &self,
        plan: &TilePlan,
        width: usize,
        number: u32,
        _: bool,
    ) -> Chunk {
        // SAFETY: a good survey has listed each long segment in the order of its chunks, and the first has chunk 0.
        let Long { start, len, first_chunk } = unsafe {
            let listed = (load::<u64, All, false>(&raw const (*self.header()).long) >> 32) as usize;
            let has_started = inlined!(|entry| load::<usize, All, false>(
                &raw const (*self.long(entry)).first_chunk
            ) <= number as usize);
            load::<_, All, true>(
                self.long(warp::partition_point(1..listed, LANES, has_started) - 1),
            )
        };
        let (first, size) = (first_chunk as u32, (self.chunk as usize).max(1));
        let position = (number - first) as usize * size;
        let own = (len - position).min(size) as u32;
        Chunk {
            region: Region::contiguous(start.item + position, own, plan.first_aligned, width),
            group: start.segment,
            columns: 1,
            step: 1,
            position,
            len: own,
            first,
            chunk: number - first,
            chunks: len.div_ceil(size) as u32,
        }
    }
}

/// The kernel. It does not depend on what is done with the segments.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Survey<S> {
    /// What it writes.
    pub directory: Directory,
    /// What it reads.
    pub offsets: Offsets<S>,
}
describe!(kernel::groups::Survey<S> as "<$0>");

impl<S: RawInput<Item: Index>> Survey<S> {
    /// Writes the start of this tile, and the end of the one before it. The offsets may be bad.
    #[inline(always)]
    unsafe fn find_edge(&self, path: &Path<S>, tile: usize) {
        let (directory, steps) = (&self.directory, self.directory.steps as usize);
        // SAFETY: each segment that is read exists, and each tile that is written does. The list is checked for space.
        unsafe {
            let edge = inlined!(|segment: usize| Edge {
                segment,
                item: if segment == 0 { path.low } else { path.end(segment - 1) }
            });
            let (mut low, mut high) =
                (path.segments.min(1), if tile == 0 { 0 } else { path.segments });
            while low < high {
                arch::keep_rolled();
                let probe = low.midpoint(high);
                if path.has_ended(probe - 1, tile * steps - 1) {
                    low = probe + 1
                } else {
                    high = probe
                }
            }
            let mut end = edge(high);
            if tile < directory.tiles as usize {
                store::<_, true>(directory.edges(tile).cast::<Edge>(), end);
            }
            if tile == 0 {
                return;
            }
            if high > 0 {
                let last = edge(high - 1);
                let len = end.item.saturating_sub(last.item);
                let step =
                    last.item.wrapping_sub(path.low).wrapping_add(SEGMENT_COST * last.segment);
                let in_tile = step.wrapping_sub((tile - 1) * steps);
                if in_tile < steps && len > directory.capacity as usize - in_tile {
                    let chunks = u64::from(len.div_ceil((directory.chunk as usize).max(1)) as u32);
                    let before =
                        arch::fetch_add(&raw mut (*directory.header()).long, 1 << 32 | chunks);
                    arch::raise_to(&raw mut (*directory.header()).longest, chunks);
                    if before >> 32 < directory.tiles.into() {
                        let long = Long { start: last, len, first_chunk: before as u32 as usize };
                        store::<_, true>(directory.long((before >> 32) as usize), long);
                    }
                    end = last;
                }
            }
            store::<_, true>(directory.edges(tile - 1).cast::<Edge>().add(1), end);
        }
    }
}

impl<S: RawInput<Item: Index>> Kernel for Survey<S> {
    crate::tile::uses_table!(S);

    fn plan(&mut self, _: &mut Grid<'_>) -> usize {
        self.directory.blocks()
    }

    #[inline(always)]
    unsafe fn run(&self) {
        let (directory, threads) = (&self.directory, thread::grid_dim_x() * THREADS);
        let first = thread::block_idx_x() * THREADS + thread::thread_idx_x();
        // SAFETY: the path stays within its offsets whatever they hold, and the workspace was laid out for these tiles.
        unsafe {
            let (path, mut ascend) = (Path::new(self.offsets, directory.len), true);
            let (mut tile, mut segment) = (first, first);
            while tile <= directory.tiles as usize {
                arch::keep_rolled();
                self.find_edge(&path, tile);
                tile += threads;
            }
            while segment < path.segments {
                ascend &= self.offsets.get(segment) <= path.end(segment);
                segment += threads;
            }
            Fault::Offsets.unless(ascend);
            if first == 0 {
                arch::store_atomic(&raw mut (*directory.header()).end, path.high as u64);
            }
            // The first barrier ends the block if one of its threads has panicked.
            thread::sync_threads();
            if !arch::any_in_block(!ascend) && thread::thread_idx_x() == 0 {
                arch::add_u64(&raw mut (*directory.header()).good_blocks, 1);
            }
        }
    }
}

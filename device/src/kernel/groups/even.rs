//! Groups of one length: the rows of a sequence, or the lanes along one axis of a shape.

use super::split::{Chunk, Chunking};
use super::{TilePlan, runs_a_chain};
use crate::group::{Chain, Ending, InBlock, Region, Work};
use crate::index::SmallDivisor;
use crate::iter::Raw;
use crate::tile::{Grid, Kernel};
use crate::unroll::inlined;
use crate::{arch, thread};
use form::{ROWS, SLABS, STRIPS, WIDE_ROWS};

/// A sequence as an array of three axes in C order, whose groups lie along the middle one. Rows have an `inner` of 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Shape {
    /// The number of *slabs*, each of which is `len * inner` neighbouring items.
    pub outer: usize,
    /// The items in a group.
    pub len: usize,
    /// The groups in a slab, which are its columns.
    pub inner: usize,
}

/// A shape that is cut into tiles. A tile is some whole slabs, or a *strip* of one slab's columns, or a chunk of either.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Even {
    /// No extent is 0.
    pub shape: Shape,
    /// The slabs in a tile.
    pub slabs: u32,
    /// The strips in a slab.
    pub strips: u32,
    /// The columns in a strip, which are all of a slab's if it is one strip.
    pub columns: SmallDivisor,
    /// The length of a chunk, or of a group that is one chunk.
    pub rows: u32,
    /// The chunks in a group.
    pub chunks: u32,
    /// From one slab's place in a tile to the next one's. Only wide rows can be padded.
    pub pitch: u32,
    /// `2^32` over the length of a padded row, and else 0.
    pub padding: u32,
}

/// The forms of tile, each of which has kernels of its own. A kernel for all would spend as many instructions on finding
/// its items as on the items.
pub mod form {
    /// Rows that are made of whole vectors.
    pub const WIDE_ROWS: usize = 0;
    /// Any rows.
    pub const ROWS: usize = 1;
    /// Slabs of several columns.
    pub const SLABS: usize = 2;
    /// Some of a slab's columns, a power of two of them.
    pub const STRIPS: usize = 3;
}

/// Where a tile is.
struct Tile {
    region: Region,
    /// The number of the first group.
    group: usize,
    /// The columns that exist, and the slabs.
    columns: u32,
    slabs: u32,
}

impl Even {
    /// The tiles that cover one chunk of every group.
    #[inline(always)]
    pub fn tiles(&self) -> usize {
        self.shape.outer.div_ceil(self.slabs as usize).saturating_mul(self.strips as usize)
    }

    /// The columns in a strip.
    #[inline(always)]
    fn columns<const FORM: usize>(&self) -> u32 {
        if FORM <= ROWS { 1 } else { self.columns.value }
    }

    #[inline(always)]
    fn tile<const FORM: usize>(
        &self,
        plan: &TilePlan,
        width: usize,
        number: u32,
        (position, rows): (usize, u32),
    ) -> Tile {
        let (Shape { outer, len, inner }, is_aligned) = (self.shape, plan.first_aligned.is_some());
        if FORM == STRIPS {
            let (slab, strip) = (number / self.strips.max(1), number % self.strips.max(1));
            let (slab, column) = (slab as usize, strip as usize * self.columns.value as usize);
            let columns = (inner - column).min(self.columns.value as usize) as u32;
            let (first, bits) =
                ((slab * len + position) * inner + column, self.columns.value.trailing_zeros());
            let region = Region::strip(first, [rows, columns, bits], inner, is_aligned);
            return Tile { region, group: slab * inner + column, columns, slabs: 1 };
        }
        let (slab, columns) = (number as usize * self.slabs as usize, self.columns::<FORM>());
        let slabs = (outer - slab).min(self.slabs as usize) as u32;
        let (first, items) = ((slab * len + position) * columns as usize, slabs * rows * columns);
        let region = if FORM == WIDE_ROWS {
            Region::rows(first, items, self.padding, is_aligned)
        } else {
            Region::contiguous(first, items, plan.first_aligned, width)
        };
        Tile { region, group: slab * columns as usize, columns, slabs }
    }
}

impl Raw for Even {
    const FOOTPRINT: crate::iter::Footprint = crate::iter::Footprint::NONE;
}
describe!(kernel::groups::Even);

impl Chunking for Even {
    const IS_LISTED: bool = false;

    #[inline(always)]
    fn most(&self) -> [usize; 2] {
        [self.tiles().saturating_mul(self.chunks as usize), self.chunks as usize]
    }

    #[inline(always)]
    unsafe fn count(&self, _: &impl Raw) -> [u32; 2] {
        [self.shape.outer as u32 * self.strips * self.chunks, self.chunks]
    }

    #[inline(always)]
    unsafe fn chunk<const FORM: usize>(
        &self,
        plan: &TilePlan,
        width: usize,
        number: u32,
        is_one_pass: bool,
    ) -> Chunk {
        // If nothing is read again, the first chunks of all groups go first. A block then seldom waits for another.
        let (tiles, chunks) = ((self.shape.outer as u32 * self.strips).max(1), self.chunks.max(1));
        let (tile, chunk) = if is_one_pass {
            (number % tiles, number / tiles)
        } else {
            (number / chunks, number % chunks)
        };
        let position = chunk as usize * self.rows as usize;
        let len = (self.shape.len - position).min(self.rows as usize) as u32;
        let Tile { region, group, columns, .. } =
            Self { slabs: 1, padding: 0, ..*self }.tile::<FORM>(plan, width, tile, (position, len));
        Chunk {
            region,
            group,
            columns,
            step: self.columns::<FORM>(),
            position,
            len,
            first: tile * chunks,
            chunk,
            chunks,
        }
    }
}

/// The kernel for groups of one length that fit in a block. `FORM` is the [`form`] of their tiles.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct WholeRows<C, E, const FORM: usize> {
    /// How a block keeps its tile.
    pub plan: TilePlan,
    /// The groups, each of which is one chunk.
    pub groups: Even,
    /// What is done with each group.
    pub work: Work<C, E>,
}
describe!(kernel::groups::WholeRows<C, E; const FORM: usize> as "<$0, $1, $2>");

impl<C: Chain, E: Ending<C::Item>, const FORM: usize> WholeRows<C, E, FORM> {
    #[inline(always)]
    unsafe fn run_with<const V: usize, const W: usize>(&self) {
        let Self { plan, groups, work } = self;
        let tile = groups.tile::<FORM>(plan, V, thread::block_idx_x() as u32, (0, groups.rows));
        let run_teams = inlined!(|| {
            let (count, mut first) = (tile.slabs * tile.columns, 0);
            while first < count {
                arch::keep_rolled();
                let group = first + plan.arrangement.team();
                let (slab, column) = match FORM {
                    SLABS => groups.columns.div_rem(group),
                    STRIPS => (0, group),
                    _ => (group, 0),
                };
                let place = tile.region.lead + slab * groups.pitch + column;
                let share = plan.share::<W>(
                    place,
                    groups.columns::<FORM>(),
                    if group < count { groups.rows } else { 0 },
                );
                // SAFETY: every thread makes every round, and a team that is past the last group has no items.
                unsafe {
                    work.run(&InBlock {
                        share,
                        group: (group < count).then_some(tile.group + group as usize),
                    })
                };
                first += plan.arrangement.teams();
            }
            true
        });
        // SAFETY: the grid has a block for each tile, and the rounds cover every group of this one.
        unsafe { plan.in_tile::<C, E, V>(work, tile.region, run_teams) }
    }
}

impl<C: Chain, E: Ending<C::Item>, const FORM: usize> Kernel for WholeRows<C, E, FORM> {
    runs_a_chain!(FORM == WIDE_ROWS, blocks: 5);
    const SHARERS: Option<usize> = Some(1);

    fn shared_bytes(&self) -> usize {
        self.plan.end as usize
    }

    fn plan(&mut self, _: &mut Grid<'_>) -> usize {
        self.groups.tiles()
    }
}

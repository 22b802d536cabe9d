//! Groups that are too long for one block, in chunks.
//!
//! If a block for each chunk of a group is sure to be running, the blocks keep their chunks and wait for each other's
//! totals. A cluster makes sure of that for groups of one length, and a cooperative launch for segments.
//! Otherwise a *task* is one pass over one chunk, which it reads anew. A counter hands the tasks out, so a block waits
//! only for blocks that are running. Each pass follows the one before it as closely as a group's length allows, and so
//! finds its chunk in L2 unless the group is very long.

use super::{TilePlan, form, runs_a_chain};
use crate::group::{Arrangement, Chain, Ending, InChunks, Partials, Region, Share, Sizes, Work};
use crate::iter::Raw;
use crate::tile::{Grid, Kernel, Occupancy, Storage, TileState, Together, Workspace};
use crate::tuning::Tuning;
use crate::unroll::inlined;
use crate::{arch, shared, thread};

/// The blocks that each multiprocessor is taken to hold.
const BLOCKS: usize = 4;

/// One chunk of a group, or of each group in a strip.
#[derive(Clone, Copy, Debug)]
pub struct Chunk {
    pub(super) region: Region,
    /// The number of the first group, and how many groups there are.
    pub(super) group: usize,
    pub(super) columns: u32,
    /// From one item's place in the region to that of the next in its group.
    pub(super) step: u32,
    /// The position of the chunk in its group, and its length.
    pub(super) position: usize,
    pub(super) len: u32,
    /// The number of the group's first chunk among all chunks.
    pub(super) first: u32,
    /// The number of this chunk in its group, and how many that has.
    pub(super) chunk: u32,
    pub(super) chunks: u32,
}

/// The chunks of long groups. Every thread of a block calls each unsafe method, while the memory behind it is alive.
#[expect(clippy::missing_safety_doc, reason = "stated once, above")]
pub trait Chunking: Raw {
    /// Whether only the device knows the chunks. The host then provides zeroed storage, and each block takes many tasks.
    const IS_LISTED: bool;

    /// The most chunks that there can be, in all and in one group.
    fn most(&self) -> [usize; 2];

    /// The chunks in all, and in the longest group.
    unsafe fn count(&self, source: &impl Raw) -> [u32; 2];

    /// One of the chunks. A group's chunks are numbered in order, and unless `is_one_pass`, with no others between.
    unsafe fn chunk<const FORM: usize>(
        &self,
        plan: &TilePlan,
        width: usize,
        number: u32,
        is_one_pass: bool,
    ) -> Chunk;
}

/// The pass and the chunk of a task. Pass `p` takes chunk `c` at step `c + p * lag`, and `lag` is from 1 to `chunks`.
#[inline(always)]
fn schedule(mut task: u32, [passes, chunks, lag]: [u32; 3]) -> (u32, u32) {
    // The passes from `low` to before `high` are under way.
    let (mut step, mut low, mut high) = (0, 0, 1);
    loop {
        arch::keep_rolled();
        let (end, start) = (low * lag + chunks, if high < passes { high * lag } else { u32::MAX });
        let (next, active) = (end.min(start), (high - low).max(1));
        if task < (next - step) * active {
            let pass = low + task % active;
            return (pass, step + task / active - pass * lag);
        }
        (task, step) = (task - (next - step) * active, next);
        (low, high) = (low + u32::from(end == next), high + u32::from(start == next));
    }
}

/// The kernel. `FORM` is the [`form`] of its tiles.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Split<G, C, E, const FORM: usize> {
    /// For the chunks' totals. A listed chunking's second word counts its tasks.
    pub tile_state: TileState,
    /// How a block keeps its chunk.
    pub plan: TilePlan,
    /// The blocks that run together: a cluster, or for a listed chunking the grid. The launch sets it.
    pub together: u32,
    /// How many chunks each pass stays behind the least that it must. The launch sets it.
    pub slack: u32,
    /// The chunks.
    pub groups: G,
    /// What is done with each group.
    pub work: Work<C, E>,
}
describe!(kernel::groups::Split<G, C, E; const FORM: usize> as "<$0, $1, $2, $3>");

impl TilePlan {
    /// The memory for the totals of so many chunks.
    pub fn workspace(&self, sizes: Sizes, chunks: usize) -> Workspace {
        TileState::workspace(
            chunks.saturating_mul(
                (sizes.stages * sizes.total_bytes / 4) << self.arrangement.column_bits,
            ),
        )
    }
}

impl<G: Chunking, C: Chain, E: Ending<C::Item>, const FORM: usize> Split<G, C, E, FORM> {
    const SIZES: Sizes = Work::<C, E>::SIZES;

    /// The kernel before its launch is planned.
    pub fn new(tile_state: TileState, plan: TilePlan, groups: G, work: Work<C, E>) -> Self {
        Self { tile_state, plan, together: 1, slack: 0, groups, work }
    }

    /// The next task of a listed chunking.
    #[inline(always)]
    unsafe fn take_task(&self) -> u32 {
        // SAFETY: the storage has the counter, and barriers lie on both sides of the write to shared memory.
        unsafe {
            thread::sync_threads();
            if thread::thread_here() == 0 {
                shared::store(
                    shared::address(0),
                    arch::fetch_add_u32(self.tile_state.memory.add(1).cast(), 1),
                );
            }
            thread::sync_threads();
            shared::load(shared::address(0))
        }
    }

    #[inline(always)]
    unsafe fn run_with<const V: usize, const W: usize>(&self) {
        let Self { plan, groups, work, .. } = self;
        let arrangement = if FORM <= form::ROWS { Arrangement::BLOCK } else { plan.arrangement };
        let plan = &TilePlan { arrangement, ..*plan };
        // SAFETY: the whole block takes the same branches. Each task is below the count, and so has a chunk.
        unsafe {
            let tags = if G::IS_LISTED {
                self.tile_state.unused()
            } else {
                self.tile_state.draw().enter()
            };
            let [count, longest] = groups.count(&work.chain.source());
            let passes = if longest <= self.together { 1 } else { Self::SIZES.passes as u32 };
            loop {
                arch::keep_rolled();
                let task = if G::IS_LISTED { self.take_task() } else { tags.number };
                let (pass, number) = match task {
                    _ if !G::IS_LISTED && self.together > 1 => (0, thread::block_idx_x() as u32),
                    _ if task >= count * passes => return,
                    _ if passes == 1 => (0, task),
                    _ => schedule(task, [passes, count, count.min(longest + self.slack)]),
                };
                let chunk = groups.chunk::<FORM>(plan, V, number, Self::SIZES.passes == 1);
                let stays = chunk.chunks <= self.together;
                if pass == 0 || !stays {
                    let (column, words) =
                        (plan.arrangement.column(), Self::SIZES.total_bytes as u32 / 4);
                    let by_stage = words << plan.arrangement.column_bits;
                    let by_chunk = by_stage * Self::SIZES.stages as u32;
                    let first = tags
                        .entries
                        .add(chunk.first as usize * by_chunk as usize + (column * words) as usize);
                    let len = if column < chunk.columns { chunk.len } else { 0 };
                    let team = InChunks::<W> {
                        share: Share {
                            position: chunk.position,
                            ..plan.share(chunk.region.lead + column, chunk.step, len)
                        },
                        partials: Partials {
                            tags,
                            first,
                            strides: [by_stage, by_chunk],
                            chunk: chunk.chunk,
                            chunks: chunk.chunks,
                        },
                        group: chunk.group + column as usize,
                        pass: (!stays).then_some(pass as usize),
                    };
                    plan.in_tile::<C, E, V>(work, chunk.region, inlined!(|| work.run(&team)));
                }
                if !G::IS_LISTED {
                    return;
                }
            }
        }
    }
}

impl<G: Chunking, C: Chain, E: Ending<C::Item>, const FORM: usize> Kernel for Split<G, C, E, FORM> {
    runs_a_chain!(FORM == form::WIDE_ROWS, blocks: if G::IS_LISTED { 5 } else { 6 });
    const RUNS_TOGETHER: bool = Self::SIZES.passes > 1;
    // A cooperative grid must fit exactly, so its blocks have one size, which any plan for segments is within.
    const SHARED_BYTES: usize = if G::IS_LISTED {
        TilePlan::most_bytes(Self::SIZES, Tuning::COMPILED.groups.tile_bytes)
    } else {
        0
    };
    const SHARERS: Option<usize> = if G::IS_LISTED { None } else { Some(1) };

    fn together(&self) -> Together {
        if G::IS_LISTED && self.together > 1 {
            Together::Grid
        } else {
            Together::Cluster(self.together as usize)
        }
    }

    fn shared_bytes(&self) -> usize {
        self.plan.end as usize
    }

    fn storage(&mut self) -> Storage<'_> {
        if G::IS_LISTED {
            return Storage::None;
        }
        Storage::TileState(
            &mut self.tile_state,
            self.plan.workspace(Self::SIZES, self.groups.most()[0]),
        )
    }

    fn plan(&mut self, grid: &mut Grid<'_>) -> usize {
        let ([count, longest], Occupancy { resident, cluster, can_cooperate, .. }) =
            (self.groups.most(), grid.occupancy);
        let tasks = count.saturating_mul(Self::SIZES.passes);
        self.slack =
            (if G::IS_LISTED { resident } else { BLOCKS * resident } / Self::SIZES.passes) as u32;
        let (blocks, together) = match G::IS_LISTED {
            true => (tasks.min(resident), if can_cooperate { tasks.min(resident) } else { 1 }),
            false if longest <= cluster => (count, longest),
            false => (tasks, 1),
        };
        self.together = if Self::RUNS_TOGETHER { together as u32 } else { 1 };
        blocks
    }
}

#[test]
fn each_task_comes_once_and_after_those_that_it_waits_for() {
    for (passes, chunks) in (1..5).flat_map(|passes| (1..12).map(move |chunks| (passes, chunks))) {
        for lag in 1..=chunks {
            let mut done = std::vec![0; passes as usize];
            for task in 0..passes * chunks {
                let (pass, chunk) = schedule(task, [passes, chunks, lag]);
                assert_eq!(done[pass as usize], chunk);
                assert!(pass == 0 || done[pass as usize - 1] >= chunks.min(chunk + lag));
                done[pass as usize] += 1;
            }
        }
    }
}

//! The union, the intersection and the differences of two sorted inputs.
//!
//! A thread notes only which inputs each of its steps takes from. Once the look-back has placed the tile, the warp goes through
//! its threads in turn, and each lane writes the item of one step.

use super::{Sorted, Ties, Tile, Walk};
use crate::failure::Fault;
use crate::group::read;
use crate::iter::{OutputOf, RawInput};
use crate::op::CompareOp;
use crate::tile::{Grid, Kernel, Sink, TileState, Workspace};
use crate::tuning::{LANES, THREADS, WARPS};
use crate::unroll::{array, each, inlined};
use crate::{arch, shared, thread, warp};

/// The kind of item that only the first input has.
pub const FIRST: usize = 1;
/// The kind that only the second has.
pub const SECOND: usize = 2;
/// The kind that both have.
pub const BOTH: usize = 4;

/// If a warp keeps no more than so many items for each thread, each writes its own.
const FEW: u32 = 6;

/// A bit for each step that gives one of the `KINDS`, from those of the steps that take an item from each input.
#[inline(always)]
pub fn keeps<const KINDS: usize>([a, b]: [u32; 2]) -> u32 {
    let of = |kind: usize, steps: u32| if KINDS & kind != 0 { steps } else { 0 };
    of(FIRST, a & !b) | of(SECOND, !a & b) | of(BOTH, a & b)
}

/// The kernel. It keeps the items of these `KINDS`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Combine<A, B, F, O, C, const KINDS: usize> {
    /// For looking back.
    pub tile_state: TileState,
    /// The inputs, whose edges pair equal items.
    pub sorted: Sorted<A, B, F>,
    /// Gets the items that are kept.
    pub output: Sink<O>,
    /// Gets their number.
    pub count: C,
}
describe!(kernel::sets::Combine<A, B, F, O, C; const KINDS: usize> as "<$0, $1, $2, $3, $4, $5>");

impl<T: Copy, A, B, F: CompareOp<T>, O: OutputOf<T>, C: OutputOf<usize>, const KINDS: usize>
    Combine<A, B, F, O, C, KINDS>
where
    A: RawInput<Item = T>,
    B: RawInput<Item = T>,
{
    /// A thread's steps. Each has a bit in a word.
    pub const STEPS: usize = Sorted::<A, B, F>::steps_among([31, 21, 11, 5]);
    /// After the look-back's part, shared memory has where each warp starts, and then the tile.
    const STARTS: usize = TileState::shared_bytes::<usize>();
    const OFFSET: usize = Self::STARTS + WARPS * size_of::<[u32; 2]>();

    /// The memory for the look-back.
    pub fn workspace(lens: [usize; 2]) -> Workspace {
        TileState::for_tiles::<usize>(Sorted::<A, B, F>::tiles(lens, Self::STEPS))
    }

    /// This thread's places in the tile: where it starts in each input, and where the next thread does.
    #[inline(always)]
    unsafe fn share(
        walk: &Walk<u32, impl Fn(usize, u32) -> T, impl Fn(T, T) -> bool>,
    ) -> [[u32; 2]; 2] {
        let (thread, steps, lane) = (thread::thread_here(), Self::STEPS as u32, warp::lane());
        // A tile that starts with a pair's first item has one item more. Its first thread then takes both.
        let extra = (walk.lens[0] + walk.lens[1]).saturating_sub(THREADS as u32 * steps);
        let at = walk.start(thread * steps + if thread > 0 { extra } else { 0 }, Ties::Paired);
        let start_of = inlined!(
            |thread: u32| shared::address(Self::STARTS as u32) + thread / LANES as u32 * 8
        );
        let mut end = warp::shuffle_down(at, 1);
        // SAFETY: each warp has a slot, which is written before the barrier.
        unsafe {
            if lane == 0 {
                shared::store(start_of(thread), at);
            }
            thread::sync_threads();
            if lane + 1 == LANES as u32 {
                end = if thread + 1 < THREADS as u32 {
                    shared::load(start_of(thread + 1))
                } else {
                    walk.lens
                };
            }
        }
        [at, end]
    }

    /// Walks from one place in a staged tile to another. Gives a bit for each step that takes from each input.
    #[inline(always)]
    unsafe fn steps(&self, tile: Tile, at: [u32; 2], end: [u32; 2]) -> [u32; 2] {
        let (Sorted { a, b, less, .. }, sizes) =
            (&self.sorted, [size_of::<A::Fetched>(), size_of::<B::Fetched>()]);
        // An item that takes no memory still takes a step.
        let strides = sizes.map(|size| size.max(1) as u32);
        let address = inlined!(|input: usize, place: u32| tile.addresses[input]
            + place.min(tile.lens[input]) * strides[input]);
        let (ends, mut step) = ([address(0, end[0]), address(1, end[1])], 1);
        // Each input has the address of its next item, and its bits.
        let (mut first, mut second) = ([address(0, at[0]), 0], [address(1, at[1]), 0]);
        let mut takes = [first[0] < ends[0], second[0] < ends[1]];
        while takes[0] | takes[1] {
            // Unrolled, ptxas would keep each step's conditions in registers until the end.
            arch::keep_rolled();
            if takes[0] & takes[1] {
                // SAFETY: both addresses are of the tile's items, and the job keeps the ops' buffers alive.
                unsafe {
                    let (x, y) =
                        (a.finish(read::<_, 1>(first[0])[0]), b.finish(read::<_, 1>(second[0])[0]));
                    let takes_first = !less.apply((y, x));
                    takes = [takes_first, !less.apply((x, y)) | !takes_first];
                }
            }
            (first, second) = (
                arch::add_if(takes[0], first, [strides[0], step]),
                arch::add_if(takes[1], second, [strides[1], step]),
            );
            (takes, step) = ([first[0] < ends[0], second[0] < ends[1]], step << 1);
        }
        [first[1], second[1]]
    }

    /// Has the warp write the items that its threads keep, of which it has `count`, from the slot `first`.
    #[inline(always)]
    unsafe fn write(
        &self,
        item: impl Fn(usize, u32) -> T,
        (at, takes, before): ([u32; 2], [u32; 2], u32),
        (first, count): (usize, u32),
    ) {
        const AT_ONCE: usize = 4;
        let fit = self.output.capacity.saturating_sub(first).min(count as usize) as u32;
        Fault::Capacity.unless(fit == count || O::IS_VOID);
        // Writes the item of one step of a thread that has these bits and starts.
        let put = inlined!(|takes: [u32; 2], at: [u32; 2], step: u32, rank: u32| {
            let is_first = KINDS & SECOND == 0 || takes[0] & step != 0;
            let (start, steps) = if is_first { (at[0], takes[0]) } else { (at[1], takes[1]) };
            let place = start + (steps & (step - 1)).count_ones();
            let item = if is_first { item(0, place) } else { item(1, place) };
            // SAFETY: the callers check the rank against the capacity, and no other thread has it.
            unsafe { self.output.output.put(first + rank as usize, item) };
        });
        if O::IS_VOID {
        } else if count <= FEW * LANES as u32 {
            let (mut kept, mut rank) = (keeps::<KINDS>(takes), before);
            while (kept != 0) & (rank < fit) {
                arch::keep_rolled();
                put(takes, at, kept & kept.wrapping_neg(), rank);
                (kept, rank) = (kept & (kept - 1), rank + 1);
            }
        } else {
            let (own, starts) = (1 << warp::lane(), [at[0] | before << 16, at[1]]);
            for owners in (0..LANES as u32).step_by(AT_ONCE) {
                arch::keep_rolled();
                let theirs: [_; AT_ONCE] =
                    array!(|k| warp::shuffle([takes, starts], owners + k as u32));
                each!(AT_ONCE, |k| {
                    let ([takes, starts], kept) = (theirs[k], keeps::<KINDS>(theirs[k][0]));
                    let rank = (starts[0] >> 16) + (kept & (own - 1)).count_ones();
                    if (kept & own != 0) & (rank < fit) {
                        put(takes, [starts[0] & 0xffff, starts[1]], own, rank);
                    }
                });
            }
        }
    }
}

impl<T: Copy, A, B, F: CompareOp<T>, O: OutputOf<T>, C: OutputOf<usize>, const KINDS: usize> Kernel
    for Combine<A, B, F, O, C, KINDS>
where
    A: RawInput<Item = T>,
    B: RawInput<Item = T>,
{
    crate::tile::uses_table!(A, B, O, C);
    const SHARED_BYTES: usize = Self::OFFSET + Sorted::<A, B, F>::tile_bytes(Self::STEPS);

    fn plan(&mut self, _: &mut Grid<'_>) -> usize {
        self.sorted.tile_count()
    }

    #[inline(always)]
    unsafe fn run(&self) {
        // SAFETY: an earlier kernel has found the edges, and the whole block takes the same branches. A step is noted only if
        // it has taken an item of the tile.
        unsafe {
            self.sorted.prefetch();
            let look_back = self.tile_state.draw().enter();
            let tile = self.sorted.load(look_back.number as usize, Self::OFFSET as u32);
            let walk = self.sorted.walk_in(tile);
            let [at, end] = Self::share(&walk);
            let takes = if Self::STEPS > 1 {
                self.steps(tile, at, end)
            } else {
                walk.step(&mut walk.cursor(at, end), Ties::Paired).0.map(u32::from)
            };
            let (own, add) = (keeps::<KINDS>(takes).count_ones(), inlined!(|a: usize, b| a + b));
            let through = warp::scan(own, true, inlined!(|a, b| a + b));
            let first = look_back.warp_prefix(through as usize, WARPS as u32, add).unwrap_or(0);
            if look_back.number as usize + 1 == thread::grid_dim_x()
                && thread::thread_idx_x() + 1 == THREADS
            {
                self.count.put(0, first + through as usize);
            }
            if Self::STEPS > 1 {
                self.write(
                    walk.item,
                    (at, takes, through - own),
                    (first, warp::shuffle(through, LANES as u32 - 1)),
                );
            } else if own > 0 {
                let item =
                    if takes[0] != 0 { (walk.item)(0, at[0]) } else { (walk.item)(1, at[1]) };
                self.output.put(first + through as usize - 1, item);
            }
        }
    }
}

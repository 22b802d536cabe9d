//! The union, the intersection and the differences of two sorted inputs.

use super::{Sorted, Ties};
use crate::group::read;
use crate::iter::{OutputOf, RawInput};
use crate::op::CompareOp;
use crate::tile::{Grid, Kernel, Sink, TileState, Workspace, has};
use crate::tuning::{LANES, THREADS, WARPS};
use crate::unroll::{array, each, inlined, instance};
use crate::{arch, shared, thread, warp};
use core::mem::MaybeUninit;

/// The kind of item that only the first input has.
pub const FIRST: usize = 1;
/// The kind that only the second has.
pub const SECOND: usize = 2;
/// The kind that both have.
pub const BOTH: usize = 4;

/// Whether a step that takes an item from these inputs gives one of the `KINDS`.
#[inline(always)]
pub fn keeps<const KINDS: usize>([a, b]: [bool; 2]) -> bool {
    (a & !b & (KINDS & FIRST != 0))
        | (!a & b & (KINDS & SECOND != 0))
        | (a & b & (KINDS & BOTH != 0))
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
    /// After the look-back's part, shared memory has where each warp starts, and then the tile.
    const STARTS: usize = TileState::shared_bytes::<usize>();
    const OFFSET: usize = Self::STARTS + WARPS * size_of::<[u32; 2]>();

    /// The memory for the look-back.
    pub fn workspace(lens: [usize; 2]) -> Workspace {
        TileState::for_tiles::<usize>(Sorted::<A, B, F>::tiles(lens))
    }

    #[inline(always)]
    unsafe fn run_with<const STEPS: usize>(&self) {
        // SAFETY: the whole block takes the same branches. A thread keeps at most `STEPS` items, and the look-back's
        // barriers lie between the last read of the tile and the first write over it.
        unsafe {
            let look_back = self.tile_state.enter();
            let walk = self
                .sorted
                .walk_in(self.sorted.load(look_back.number as usize, Self::OFFSET as u32));
            // A tile that starts with a pair's first item has one item more. Its first thread then takes both.
            let extra = (walk.lens[0] + walk.lens[1]).saturating_sub((THREADS * STEPS) as u32);
            let (thread, steps) = (thread::thread_here(), STEPS as u32);
            let at = walk.start(thread * steps + if thread > 0 { extra } else { 0 }, Ties::Paired);
            let (lane, mut end) = (warp::lane(), warp::shuffle_down(at, 1));
            let start_of = inlined!(
                |thread: u32| shared::address(Self::STARTS as u32) + thread / LANES as u32 * 8
            );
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
            let (mut cursor, mut mask) = (walk.cursor(at, end), 0);
            let kept: [MaybeUninit<T>; STEPS] = array!(|step| {
                let (takes, item) = walk.step(&mut cursor, Ties::Paired);
                // Hidden, or LLVM would keep each step's conditions in registers until the end.
                mask = arch::opaque(if keeps::<KINDS>(takes) { mask | 1u32 << step } else { mask });
                item
            });
            let own = mask.count_ones();
            let through = warp::scan(own, true, inlined!(|a, b| a + b));
            let first = look_back
                .warp_prefix(through as usize, WARPS as u32, inlined!(|a, b| a + b))
                .unwrap_or(0);
            if look_back.number as usize + 1 == thread::grid_dim_x()
                && thread as usize + 1 == THREADS
            {
                self.count.put(0, first + through as usize);
            }
            if STEPS == 1 {
                if own > 0 {
                    self.output.put(first + through as usize - 1, kept[0].assume_init());
                }
                return;
            }
            let size = size_of::<T>() as u32;
            let start =
                shared::address(Self::OFFSET as u32) + (thread - warp::lane()) * steps * size;
            let mut next = start + (through - own) * size;
            each!(STEPS, |step| {
                if has(mask, step) {
                    shared::store(next, kept[step]);
                    next += size;
                }
            });
            let count = warp::shuffle(through, LANES as u32 - 1);
            warp::sync();
            self.output.put_all(
                first,
                count,
                inlined!(|place| read::<T, 1>(start + place * size)[0]),
            );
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
    const SHARED_BYTES: usize = Self::OFFSET + Sorted::<A, B, F>::TILE_BYTES;

    fn plan(&mut self, _: &mut Grid<'_>) -> usize {
        Sorted::<A, B, F>::tiles(self.sorted.lens)
    }

    #[inline(always)]
    unsafe fn run(&self) {
        if const { size_of::<T>() <= 8 } {
            arch::expect_blocks::<4>();
        }
        let run = instance!(Self::run_with::<STEPS>; STEPS = Sorted::<A, B, F>::STEPS, in [1, 3, 7, 13, 19];);
        // SAFETY: the launch follows the plan, and an earlier kernel has found the edges.
        unsafe { run(self) }
    }
}

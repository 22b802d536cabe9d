//! Where sorted values belong in another sorted input, in one read of both.

use super::{Sorted, Ties};
use crate::iter::{OutputOf, RawInput};
use crate::op::CompareOp;
use crate::tile::{Grid, Kernel};
use crate::tuning::THREADS;
use crate::unroll::{each, instance};
use crate::{arch, shared, thread};

/// The kernel. Each item of the first input gets the number of the second's that the walk takes before it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct SortedBounds<A, B, F, O, const UPPER: bool> {
    /// The values, and what they are looked for in. The edges are for [`Self::TIES`].
    pub sorted: Sorted<A, B, F>,
    /// The output, which has a slot for each value.
    pub output: O,
}
describe!(kernel::sets::SortedBounds<A, B, F, O; const UPPER: bool> as "<$0, $1, $2, $3, { $4 != 0 }>");

impl<T: Copy, A, B, F: CompareOp<T>, O: OutputOf<usize>, const UPPER: bool>
    SortedBounds<A, B, F, O, UPPER>
where
    A: RawInput<Item = T>,
    B: RawInput<Item = T>,
{
    /// A value goes before the items that equal it, or for an upper bound after them.
    pub const TIES: Ties = if UPPER { Ties::Second } else { Ties::First };

    /// A thread's steps.
    pub const STEPS: usize = Sorted::<A, B, F>::steps_among([19, 13, 7, 3]);

    /// After the tile, shared memory has each value's bound within it.
    #[inline(always)]
    fn bound(value: u32) -> u32 {
        shared::address(const { Sorted::<A, B, F>::tile_bytes(Self::STEPS) } as u32) + 2 * value
    }

    #[inline(always)]
    unsafe fn run_with<const STEPS: usize>(&self) {
        // SAFETY: each of the tile's values has a slot in shared memory and in the output, and any bits there are a number.
        unsafe {
            let tile = self.sorted.load(thread::block_idx_x(), 0);
            let walk = self.sorted.walk_in(tile);
            let mut cursor = walk
                .cursor(walk.start(thread::thread_here() * STEPS as u32, Self::TIES), tile.lens);
            each!(STEPS, |_| {
                let [value, bound] = cursor.at;
                if walk.step(&mut cursor, Self::TIES).0[0] {
                    shared::store(Self::bound(value), bound as u16);
                }
            });
            thread::sync_threads();
            let mut value = thread::thread_here();
            while value < tile.lens[0] {
                arch::keep_rolled();
                // Values that are not sorted can leave a slot unwritten.
                let bound = u32::from(shared::load::<u16>(Self::bound(value))).min(tile.lens[1]);
                self.output.put(tile.first[0] + value as usize, tile.first[1] + bound as usize);
                value += THREADS as u32;
            }
        }
    }
}

impl<T: Copy, A, B, F: CompareOp<T>, O: OutputOf<usize>, const UPPER: bool> Kernel
    for SortedBounds<A, B, F, O, UPPER>
where
    A: RawInput<Item = T>,
    B: RawInput<Item = T>,
{
    crate::tile::uses_table!(A, B, O);
    const SHARED_BYTES: usize =
        Sorted::<A, B, F>::tile_bytes(Self::STEPS) + 2 * (THREADS * Self::STEPS + 1);

    fn plan(&mut self, _: &mut Grid<'_>) -> usize {
        self.sorted.tile_count()
    }

    #[inline(always)]
    unsafe fn run(&self) {
        let run = instance!(Self::run_with::<STEPS>; STEPS = Self::STEPS, in [1, 3, 7, 13, 19];);
        // SAFETY: the launch follows the plan, and an earlier kernel has found the edges.
        unsafe { run(self) }
    }
}

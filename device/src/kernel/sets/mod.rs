//! Jobs that walk two sorted inputs together: the set operations, and the bounds of sorted values.
//!
//! One kernel finds where each tile of the walk starts in the two inputs. A block of the next loads a tile's items to shared
//! memory, where each thread finds its own start and takes a few steps. Every index is kept in range whatever the
//! comparison answers.

mod bounds;
mod combine;
mod path;

pub use bounds::SortedBounds;
pub use combine::{BOTH, Combine, FIRST, SECOND, keeps};
pub use path::{Cursor, Ties, Walk};

use crate::cache::All;
use crate::group::{Region, read};
use crate::iter::RawInput;
use crate::memory::{VECTOR, load, store};
use crate::op::CompareOp;
use crate::tile::{Grid, Kernel, first_aligned, most};
use crate::tuning::{THREADS, Tuning};
use crate::unroll::{inlined, instance};
use crate::{arch, shared, thread};

/// Two sorted inputs, and where each tile of the walk over them starts.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Sorted<A, B, F> {
    /// The items of each input before each tile, and after the last.
    pub edges: *mut [usize; 2],
    /// The most items that each input can have.
    pub lens: [usize; 2],
    /// The first index of each from which its vectors are aligned.
    first_aligned: [Option<u32>; 2],
    /// A thread's steps. An odd number keeps neighbouring threads in different banks.
    steps: u32,
    a: A,
    b: B,
    less: F,
}
describe!(kernel::sets::Sorted<A, B, F> as "<$0, $1, $2>");

/// The items that a thread loads from an input at once.
const fn width<I: RawInput>() -> usize {
    if size_of::<I::Fetched>() <= VECTOR { I::FOOTPRINT.width() } else { 1 }
}

/// A tile's items: the index of the first in each input, and how many each has.
#[derive(Clone, Copy)]
struct Tile {
    first: [usize; 2],
    lens: [u32; 2],
    /// The addresses of the first items in shared memory.
    addresses: [u32; 2],
}

impl<T: Copy, A: RawInput<Item = T>, B: RawInput<Item = T>, F: CompareOp<T>> Sorted<A, B, F> {
    const ITEM_BYTES: usize =
        most(size_of::<T>(), most(size_of::<A::Fetched>(), size_of::<B::Fetched>()));
    /// Whether a tile is loaded to shared memory. Larger items are read where they are, and a thread takes one step.
    const IS_STAGED: bool = Self::ITEM_BYTES <= 32;

    /// A thread's steps, from those for items of up to 4, 8, 16 and 32 bytes.
    const fn steps_among(steps: [usize; 4]) -> usize {
        if Self::IS_STAGED {
            steps[Self::ITEM_BYTES.div_ceil(4).next_power_of_two().ilog2() as usize]
        } else {
            1
        }
    }

    /// The shared memory for a tile. It has one more item if it takes both of two equal ones, and space to align each input's.
    const fn tile_bytes(steps: usize) -> usize {
        if Self::IS_STAGED {
            ((THREADS * steps + 1 + width::<A>() + width::<B>()) * Self::ITEM_BYTES + VECTOR)
                .next_multiple_of(VECTOR)
        } else {
            0
        }
    }

    /// The inputs, which have at most so many items. The launch needs memory for the edges too.
    pub fn new((a, b): (A, B), lens: [usize; 2], less: F, steps: usize) -> Self {
        let first_aligned = [
            first_aligned(width::<A>(), |index| a.is_aligned(index, width::<A>())),
            first_aligned(width::<B>(), |index| b.is_aligned(index, width::<B>())),
        ];
        let first_aligned = first_aligned.map(|index| index.map(|index| index as u32));
        Self { edges: core::ptr::null_mut(), lens, first_aligned, steps: steps as u32, a, b, less }
    }

    /// The tiles over inputs of these lengths. The last has the step just after the last item.
    #[inline(always)]
    pub fn tiles([a, b]: [usize; 2], steps: usize) -> usize {
        (a + b) / (THREADS * steps).max(1) + 1
    }

    #[inline(always)]
    fn tile_count(&self) -> usize {
        Self::tiles(self.lens, self.steps as usize)
    }

    /// The size of the edges.
    pub fn edges_bytes(lens: [usize; 2], steps: usize) -> usize {
        (Self::tiles(lens, steps) + 1) * size_of::<[usize; 2]>()
    }

    /// The walk over all of both inputs.
    ///
    /// # Safety
    /// The memory behind the iterators and the op is alive for as long as the walk is used.
    #[inline(always)]
    pub unsafe fn walk(&self) -> Walk<usize, impl Fn(usize, usize) -> T, impl Fn(T, T) -> bool> {
        // SAFETY: a walk asks only for items below its lengths, and the caller keeps the memory alive.
        unsafe {
            Walk {
                lens: [self.a.len_within(self.lens[0]), self.b.len_within(self.lens[1])],
                item: inlined!(|input, index| if input == 0 {
                    self.a.get(index)
                } else {
                    self.b.get(index)
                }),
                less: inlined!(|a, b| self.less.apply((a, b))),
            }
        }
    }

    /// Has the block load one input's items of a tile to shared memory from the address `at`. Returns that of the first.
    #[inline(always)]
    unsafe fn stage<I: RawInput>(
        input: &I,
        (first, len): (usize, u32),
        first_aligned: Option<u32>,
        at: u32,
    ) -> u32 {
        let region = Region::contiguous(first, len, first_aligned, const { width::<I>() });
        let start = instance!(Region::start_fill::<I, V>; V = width::<I>(), in [1, 2, 4, 8, 16];);
        // SAFETY: the caller gives items of the input, and space for them and a vector more.
        unsafe { start(&region, input, at) };
        at + region.lead * size_of::<I::Fetched>() as u32
    }

    /// Has the block load a tile, whose edges have been found, to shared memory from this offset. It ends with a barrier.
    #[inline(always)]
    unsafe fn load(&self, number: usize, offset: u32) -> Tile {
        // SAFETY: each edge is inside the inputs, and the lengths are cut to what shared memory has space for.
        unsafe {
            let [first, end] = load::<[[usize; 2]; 2], All, false>(self.edges.add(number).cast());
            let most = THREADS * self.steps as usize + 1;
            let a = end[0].saturating_sub(first[0]).min(most) as u32;
            let b = end[1].saturating_sub(first[1]).min(most - a as usize) as u32;
            let mut addresses = [0; 2];
            if const { Self::IS_STAGED } {
                addresses[0] = Self::stage(
                    &self.a,
                    (first[0], a),
                    self.first_aligned[0],
                    shared::address(offset),
                );
                let next = (addresses[0] + a * size_of::<A::Fetched>() as u32)
                    .next_multiple_of(VECTOR as u32);
                addresses[1] = Self::stage(&self.b, (first[1], b), self.first_aligned[1], next);
            }
            arch::finish_copies();
            thread::sync_threads();
            Tile { first, lens: [a, b], addresses }
        }
    }

    /// Has L2 fetch a tile that a later block will take, so that memory is busy while this one waits.
    #[inline(always)]
    unsafe fn prefetch(&self) {
        let bytes = THREADS * self.steps as usize * Self::ITEM_BYTES;
        let later = thread::block_idx_x()
            + (Tuning::COMPILED.prefetch_bytes as u32 / (bytes as u32).max(1)) as usize;
        if later < thread::grid_dim_x() {
            // SAFETY: each tile has an edge, and so has the end. Each edge is inside the inputs.
            let [first, end] =
                unsafe { load::<[[usize; 2]; 2], All, false>(self.edges.add(later).cast()) };
            self.a.prefetch(first[0], end[0].saturating_sub(first[0]).min(bytes));
            self.b.prefetch(first[1], end[1].saturating_sub(first[1]).min(bytes));
        }
    }

    /// The walk over a tile that the block has loaded.
    #[inline(always)]
    unsafe fn walk_in(
        &self,
        tile: Tile,
    ) -> Walk<u32, impl Fn(usize, u32) -> T, impl Fn(T, T) -> bool> {
        #[inline(always)]
        unsafe fn item<I: RawInput>(
            input: &I,
            is_staged: bool,
            (first, address): (usize, u32),
            place: u32,
        ) -> I::Item {
            // SAFETY: the caller gives one of the tile's items.
            unsafe {
                if is_staged {
                    input.finish(read::<_, 1>(address + place * size_of::<I::Fetched>() as u32)[0])
                } else {
                    input.get(first + place as usize)
                }
            }
        }
        // SAFETY: a walk asks only for items below its lengths, and the caller keeps the memory alive.
        unsafe {
            Walk {
                lens: tile.lens,
                item: inlined!(move |input: usize, place| {
                    let start = (tile.first[input], tile.addresses[input]);
                    if input == 0 {
                        item(&self.a, Self::IS_STAGED, start, place)
                    } else {
                        item(&self.b, Self::IS_STAGED, start, place)
                    }
                }),
                less: inlined!(|a, b| self.less.apply((a, b))),
            }
        }
    }
}

/// The kernel that finds the tiles' edges, a thread for each.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct FindEdges<A, B, F> {
    /// How the walk takes equal items.
    pub ties: Ties,
    /// The inputs.
    pub sorted: Sorted<A, B, F>,
}
describe!(kernel::sets::FindEdges<A, B, F> as "<$0, $1, $2>");

impl<T: Copy, A: RawInput<Item = T>, B: RawInput<Item = T>, F: CompareOp<T>> Kernel
    for FindEdges<A, B, F>
{
    crate::tile::uses_table!(A, B);

    fn plan(&mut self, _: &mut Grid<'_>) -> usize {
        (self.sorted.tile_count() + 1).div_ceil(THREADS)
    }

    #[inline(always)]
    unsafe fn run(&self) {
        let number = thread::block_idx_x() * THREADS + thread::thread_idx_x();
        if number <= self.sorted.tile_count() {
            // SAFETY: the host has checked the iterators, and has given space for each tile's edge and one more.
            unsafe {
                let edge = self
                    .sorted
                    .walk()
                    .start(number * THREADS * self.sorted.steps as usize, self.ties);
                store::<_, true>(self.sorted.edges.add(number), edge);
            }
        }
    }
}

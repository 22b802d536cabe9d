//! Rows of narrow items that stay in registers.
//!
//! With items of 2 bytes, a GPU has time for only about 30 instructions for each. A tile in shared memory takes a third of
//! those, and each pass over it applies the chain's earlier maps again. Here all passes are one run of code with no branch,
//! in which the compiler keeps what a map has given.

use crate::group::{Arrangement, Chain, Ending, Fetched, Region, Stage, Team, Work};
use crate::iter::{OutputOf, RawInput};
use crate::thread;
use crate::tile::{Grid, Kernel};
use crate::tuning::THREADS;
use crate::unroll::{array, each};

/// The items in a vector, and the vectors that a member has.
const WIDTH: usize = 8;
const VECTORS: usize = 4;

/// The kernel.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct HeldRows<C, E> {
    rows: usize,
    /// The vectors in a row.
    vectors: u32,
    rank_bits: u32,
    is_aligned: bool,
    prefetch: [usize; 2],
    work: Work<C, E>,
}
describe!(kernel::groups::HeldRows<C, E> as "<$0, $1>");

/// A member's vectors, which are a team's width apart. Those past the end of the row repeat its last.
struct InRegisters<F> {
    arrangement: Arrangement,
    fetched: [[F; WIDTH]; VECTORS],
    /// The index of each vector, and how many of them are this member's own.
    indices: [usize; VECTORS],
    own: u32,
    has_row: bool,
    is_aligned: bool,
}

impl<F: Copy> Team<F> for InRegisters<F> {
    #[inline(always)]
    unsafe fn fold_own<T: Copy>(
        &self,
        _: bool,
        mut item: impl FnMut(usize, F) -> T,
        merge: &impl Fn(T, T) -> T,
    ) -> Option<T> {
        let totals: [T; VECTORS] = array!(|vector| {
            let mut total = item(0, self.fetched[vector][0]);
            each!(WIDTH, |k| total =
                if k > 0 { merge(total, item(0, self.fetched[vector][k])) } else { total });
            total
        });
        let mut total = totals[0];
        each!(VECTORS, |k| total =
            if k > 0 && (k as u32) < self.own { merge(total, totals[k]) } else { total });
        Some(total)
    }

    #[inline(always)]
    unsafe fn total<T: Copy>(
        &self,
        _: Stage,
        own: impl FnOnce() -> Option<T>,
        merge: &impl Fn(T, T) -> T,
    ) -> Option<Option<T>> {
        // SAFETY: the whole block calls this together, and has space for the chain's largest total.
        Some(unsafe { self.arrangement.exchange::<T, false>(own(), merge)[1] })
    }

    unsafe fn prefix<T: Copy>(
        &self,
        _: Stage,
        _: impl FnOnce() -> Option<T>,
        _: &impl Fn(T, T) -> T,
    ) -> Option<Option<T>> {
        unreachable!("the chain has no scan")
    }

    unsafe fn result<T: Copy>(
        &self,
        _: Stage,
        _: impl FnOnce() -> Option<T>,
        _: &impl Fn(T, T) -> T,
    ) -> Option<(usize, Option<T>)> {
        unreachable!("the chain ends in a slot for each item")
    }

    #[inline(always)]
    unsafe fn write<C: Chain<Source: RawInput<Fetched = F>>>(
        &self,
        chain: &C,
        mut state: C::State,
        output: &impl OutputOf<C::Item>,
    ) {
        // SAFETY: only this member writes its own vectors, which exist, and they move whole only if they are aligned.
        each!(VECTORS, |vector| unsafe {
            let (results, index) = (
                chain.next_all(&mut state, [0; WIDTH], self.fetched[vector]),
                self.indices[vector],
            );
            if !self.has_row || vector as u32 >= self.own {
            } else if self.is_aligned {
                output.put_vector(index, results)
            } else {
                each!(WIDTH, |k| output.put(index + k, results[k]))
            }
        });
    }
}

impl<C: Chain, E: Ending<C::Item>> HeldRows<C, E> {
    /// Whether the kernel can do this work, and gains by it. Vectors would scatter an op's loads by position.
    pub const SUITS: bool = C::IS_SYMMETRIC
        && C::NEXT.folds > 0
        && E::WRITES_ITEMS
        && Work::<C, E>::IS_SMALL
        && Work::<C, E>::SIZES.width == WIDTH
        && size_of::<Fetched<C>>() == 2;

    /// The kernel for so many rows of `len` items, if they fill most of their teams' registers.
    pub fn new(work: Work<C, E>, [rows, len]: [usize; 2], prefetch: [usize; 2]) -> Option<Self> {
        let (vectors, is_aligned) = (len / WIDTH, work.first_aligned() == Some(0));
        let members = vectors.div_ceil(VECTORS).next_power_of_two();
        // One member would write only half of each sector.
        let fits = len.is_multiple_of(WIDTH) && (2..=THREADS).contains(&members);
        (Self::SUITS && fits && 8 * vectors >= 5 * VECTORS * members).then(|| Self {
            rows,
            vectors: vectors as u32,
            rank_bits: members.ilog2(),
            is_aligned,
            prefetch,
            work,
        })
    }

    #[inline(always)]
    fn arrangement(&self) -> Arrangement {
        Arrangement { column_bits: 0, rank_bits: self.rank_bits }
    }
}

impl<C: Chain, E: Ending<C::Item>> Kernel for HeldRows<C, E> {
    const USES_TABLE: bool = Work::<C, E>::FOOTPRINT.has_views;
    const SHARED_BYTES: usize = Arrangement::BLOCK.shared_bytes(Work::<C, E>::SIZES.total_bytes);

    fn plan(&mut self, _: &mut Grid<'_>) -> usize {
        self.rows.div_ceil(self.arrangement().teams() as usize)
    }

    #[inline(always)]
    unsafe fn run(&self) {
        let (arrangement, source, len) =
            (self.arrangement(), self.work.chain.source(), self.vectors * WIDTH as u32);
        let first_row = thread::block_idx_x() * arrangement.teams() as usize;
        let (first, rows) = (
            first_row * len as usize,
            (self.rows - first_row).min(arrangement.teams() as usize) as u32,
        );
        let (row, rank) = (arrangement.team(), arrangement.rank());
        let indices = array!(|k| {
            let vector = (rank + ((k as u32) << self.rank_bits)).min(self.vectors - 1);
            first + (row.min(rows - 1) * len + vector * WIDTH as u32) as usize
        });
        // SAFETY: each index is that of a whole vector in a row that exists, and a team has fewer members than vectors.
        unsafe {
            let fetched = if self.is_aligned {
                array!(|vector| source.fetch_vector(indices[vector]))
            } else {
                array!(|vector| array!(|k| source.fetch(indices[vector] + k)))
            };
            Region::rows(first, rows * len, 0, true).prefetch(&source, self.prefetch);
            let own = ((self.vectors - 1 - rank) >> self.rank_bits) + 1;
            self.work.run(&InRegisters {
                arrangement,
                fetched,
                indices,
                own,
                has_row: row < rows,
                is_aligned: self.is_aligned,
            });
        }
    }
}

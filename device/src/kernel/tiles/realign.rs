//! Writes rows of bytes whose vectors start at different columns.
//!
//! Such rows would have a thread read new offsets from the table of columns for each vector, and the lanes' reads would meet in
//! the banks. So each thread keeps the same columns for every row, and takes the rest of its aligned vector from the next lane.
//! Wider items have too few such reads to gain by that.

use super::rows::Row;
use super::write::{ANY, DenseRow, Gather};
use super::{Tiles, TilesPlan};
use crate::iter::{OutputOf, RawInput};
use crate::memory::VECTOR;
use crate::tuning::{LANES, WARPS};
use crate::unroll::array;
use crate::{arch, thread, warp};
use core::hint::select_unpredictable as select;
use core::mem::{MaybeUninit, transmute_copy};

impl TilesPlan {
    /// The threads that can write realigned vectors. A warp's last lane only repeats the work of the next warp's first.
    pub const REALIGNERS: usize = WARPS * (LANES - 1);
}

/// The vector that starts so many bytes into the first of these two.
#[inline(always)]
fn vector_from(words: [MaybeUninit<u32>; 8], bytes: u32) -> [MaybeUninit<u32>; 4] {
    let words: [_; 6] = array!(|k| select(bytes & 8 == 0, words[k], words[k + 2]));
    let words: [_; 5] = array!(|k| select(bytes & 4 == 0, words[k], words[k + 1]));
    array!(|k| arch::bytes_from([words[k], words[k + 1]], bytes))
}

impl<I: RawInput, O: OutputOf<I::Item>> Tiles<I, O> {
    /// Whether the kernel has the code for vectors of this many items.
    pub(super) const fn can_realign(width: usize) -> bool {
        I::FOOTPRINT.and(O::FOOTPRINT).operands == 2 && width == VECTOR && size_of::<I::Item>() == 1
    }

    /// # Safety
    /// The block calls this together, for a plan whose rows are not cut into laps, and [`Self::can_realign`] holds.
    #[inline(always)]
    pub(super) unsafe fn write_realigned<const M: usize, const N: usize>(&self) {
        let (plan, team, thread) = (&self.plan, self.plan.realigned, thread::thread_here());
        let (own, rank) = team.size.div_rem(thread - thread / LANES as u32);
        let (column, last) = (rank * N as u32, plan.columns.value - 1);
        let writes = own < team.rows && warp::lane() < LANES as u32 - 1;
        // SAFETY: rows and columns are clamped to the tile's. A vector is written only if it ends inside its row, and then the
        // next lane has the rest of its items. The plan says that it is aligned.
        unsafe {
            let mut columns = plan.load_columns::<M, N, N>(column, 1);
            columns[0] =
                array!(|k| select(column + k as u32 <= last, columns[0][k], columns[0][0]));
            let mut first = 0;
            while first < plan.rows {
                arch::keep_rolled();
                let row = &Row::<M>::load(plan, (first + own).min(plan.rows - 1));
                let items = self.compute(&Gather::<M, N, ANY> { plan, row, columns: &columns });
                let shift = row.vectors[0] as u32 % N as u32;
                let both = transmute_copy(&[items, warp::shuffle_down(items, 1)]);
                let items: [_; N] = transmute_copy(&vector_from(both, shift));
                let start = (column + shift) as i32;
                if writes
                    && first + own < plan.rows
                    && (row.vectors[0]..row.vectors[1]).contains(&start)
                {
                    self.output.put_to(1, &DenseRow::<M, true>(row, start as u32), items);
                }
                first += team.rows;
            }
        }
    }
}

//! Expansions on the CPU. A block has some tiles, or some parts.

use crate::algorithm::dispatch::OnCpu;
use crate::cpu::{SMALLEST_BLOCK, block_len, for_each_block_of, panics};
use crate::error::Result;
use warpiter_device::iter::{Index, RawInput};
use warpiter_device::kernel::expand::{Ending, Measure, Rows, TILE, Walk};
use warpiter_device::op::RawOp;

impl<V: Copy, S: RawInput<Item = Option<V>>, C: RawOp<(V,), Out: Index>> OnCpu for Measure<S, C> {
    unsafe fn run_on_cpu(&self) -> Result<()> {
        // SAFETY: each row is below the length, and each tile has an offset of its own.
        unsafe {
            let len = self.0.source.len_within(self.0.len);
            for_each_block_of(block_len(len) / TILE, len.div_ceil(TILE), &|tiles| {
                let counted = self.0;
                for tile in tiles {
                    let rows = tile * TILE..len.min((tile + 1) * TILE);
                    let sum = rows.map(|row| counted.count_at(row)).sum();
                    counted.offsets.add(tile + 1).write(sum);
                }
            })
        }
    }
}

impl<T: Copy, R: Rows, I: RawInput<Fetched = (R::Value, usize), Item = Option<T>>, E: Ending<T>>
    OnCpu for Walk<R, I, E>
{
    unsafe fn run_on_cpu(&self) -> Result<()> {
        let mut wanted = None;
        // SAFETY: `dispatch::run` requires rows that have been measured, and each part goes to one thread.
        unsafe {
            panics::catch(&mut || wanted = self.ending.begin(self.rows.cut(), true))?;
            let Some(cut) = wanted else { return Ok(()) };
            for_each_block_of(SMALLEST_BLOCK.div_ceil(cut.share), cut.parts, &|parts| {
                parts.for_each(|part| self.run_on_host(&cut, part));
            })
        }
    }
}

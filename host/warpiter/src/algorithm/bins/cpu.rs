//! Folds into bins on the CPU. Each block of entries has a private table, as each warp does on a GPU.

use super::InTables;
use crate::algorithm::dispatch::{OnCpu, Then};
use crate::cpu::{SMALLEST_BLOCK, for_each_block_of};
use crate::error::Result;
use warpiter_device::group::{Folding, merge_options};
use warpiter_device::iter::{RawInput, RawUpdate};
use warpiter_device::kernel::bins::{AddAtomically, Entry, Gather, Tables};

/// Folds the slots that have been used into the bins, and empties them.
unsafe fn flush<T: Copy, O: RawUpdate<Item = T>, F: Folding<T>>(
    tables: &Tables<O, F>,
    window: u32,
    slots: &mut [Option<F::Total>],
    used: &mut Vec<u32>,
) {
    for slot in used.drain(..) {
        // SAFETY: the caller's block is the only one that folds this window into the bins.
        unsafe { tables.add(window, slot, slots[slot as usize].take()) }
    }
}

impl<
    T: Copy,
    I: RawInput<Item = Entry<T>>,
    O: RawUpdate<Item = T>,
    F: Folding<T>,
    const SORTED: bool,
> OnCpu for InTables<I, O, F, SORTED>
{
    unsafe fn run_on_cpu(&self) -> Result<()> {
        let (Self(kernel, _), size) = (self, self.0.tables.window);
        // SAFETY: `dispatch::run` requires iterators that are valid for their lengths. Each block has a private table, and
        // folds into the bins only windows that start in it.
        unsafe {
            let (len, tables) = (kernel.input.len_within(kernel.len), &kernel.tables);
            let merge = &|a, b| tables.op.merge(a, b);
            let block = len.div_ceil(tables.count as usize).max(1);
            for_each_block_of(block, len, &|range| {
                let (input, number) = (kernel.input, (range.start / block) as u32);
                (0..size).for_each(|slot| tables.slot(number, slot).write(None));
                let mut slots =
                    std::slice::from_raw_parts_mut(tables.slot(number, 0), size as usize);
                let (mut window, mut later, mut used) = (None, Vec::new(), Vec::new());
                for (bin, value) in range.filter_map(|index| input.get(index).within(tables.bins)) {
                    let (own, slot) = if SORTED {
                        (bin >> size.trailing_zeros(), bin & (size - 1))
                    } else {
                        (0, bin)
                    };
                    match window.replace(own) {
                        None => tables.owners.add(number as usize).write(own + 1),
                        Some(last) if last == own => {}
                        Some(_) if later.is_empty() => {
                            later.resize(size as usize, None);
                            slots =
                                std::slice::from_raw_parts_mut(later.as_mut_ptr(), size as usize);
                        }
                        Some(last) => flush(tables, last, slots, &mut used),
                    }
                    let total = &mut slots[slot as usize];
                    if SORTED && total.is_none() && !later.is_empty() {
                        used.push(slot);
                    }
                    *total = merge_options(*total, Some(F::widen(value)), merge);
                }
                flush(tables, window.unwrap_or(0), slots, &mut used);
            })?;
            gather(tables)
        }
    }
}

/// Folds the private tables into the bins.
unsafe fn gather<T: Copy, O: RawUpdate<Item = T>, F: Folding<T>>(
    tables: &Tables<O, F>,
) -> Result<()> {
    // SAFETY: a table that has an owner was written, and each slot of a window goes to one thread.
    unsafe {
        let (size, merge) = (tables.window, &|a, b| tables.op.merge(a, b));
        let owners = std::slice::from_raw_parts(tables.owners, tables.count as usize);
        let written: Vec<_> =
            (0..).zip(owners.iter().copied()).filter(|table| table.1 > 0).collect();
        for_each_block_of(SMALLEST_BLOCK / written.len().max(1), size as usize, &|slots| {
            for run in written.chunk_by(|a, b| a.1 == b.1) {
                for slot in slots.start as u32..slots.end as u32 {
                    let totals = run.iter().filter_map(|table| tables.slot(table.0, slot).read());
                    tables.add(run[0].1 - 1, slot, totals.reduce(merge));
                }
            }
        })
    }
}

impl<T: Copy, W: OnCpu, O: RawUpdate<Item = T>, F: Folding<T>> OnCpu for Then<W, Gather<O, F>> {
    unsafe fn run_on_cpu(&self) -> Result<()> {
        // SAFETY: the caller keeps the memory alive, and every part has ended before the gather.
        unsafe { self.0.run_on_cpu().and_then(|()| gather(&self.1.0)) }
    }
}

impl<T: Copy, I: RawInput<Item = Entry<T>>, F: Folding<T>> OnCpu for AddAtomically<I, T, F> {
    unsafe fn run_on_cpu(&self) -> Result<()> {
        // SAFETY: `dispatch::run` requires an input that is valid for its length, and `within` gives only bins of the table.
        unsafe {
            let len = self.input.len_within(self.len);
            for_each_block_of(len.max(1), len, &|range| {
                for (bin, value) in
                    range.filter_map(|index| self.input.get(index).within(self.bins))
                {
                    let place = self.table.add(bin as usize);
                    *place = self.op.apply((*place, value));
                }
            })
        }
    }
}

//! The steps of an aggregation on the CPU. A thread does what a warp or a block does on a GPU.

use crate::algorithm::dispatch::OnCpu;
use crate::cpu::{SMALLEST_BLOCK, for_each_block_of, map_blocks};
use crate::error::Result;
use hashbrown::hash_table::{Entry, HashTable};
use std::hash::{BuildHasher, RandomState};
use warpiter_device::iter::{OutputOf, RawInput, RawOutput};
use warpiter_device::kernel::aggregate::{
    Append, Choose, Collect, FoldInTables, Limits, Progress, REGISTERS, Survey, hash_of,
};
use warpiter_device::kernel::hash::seeded_hash;
use warpiter_device::key::{Ordinal, SortKey};
use warpiter_device::op::FoldOp;

fn weight(registers: &[usize; REGISTERS]) -> u64 {
    registers.iter().map(|&rank| Limits::weight(rank)).sum()
}

impl<K: SortKey, V: Copy, I: RawInput<Item = Option<(K, V)>>> OnCpu for Survey<I> {
    unsafe fn run_on_cpu(&self) -> Result<()> {
        // SAFETY: `dispatch::run` requires an input that is valid for its length, and only this thread uses the route.
        unsafe {
            let len = self.input.len_within(self.len);
            let sketches = map_blocks(self.limits.blocks(len).1, len, &|range| {
                let (input, mut registers) = (self.input, [0; REGISTERS]);
                let sample = range.end.min(range.start + self.limits.sample);
                for indices in [range.start..sample, sample..range.end] {
                    for (register, rank) in
                        indices.filter_map(|index| Some(Limits::rank(input.get(index)?.0)))
                    {
                        registers[register as usize] =
                            registers[register as usize].max(rank as usize);
                    }
                    if weight(&registers) >= self.limits.one_table {
                        return None;
                    }
                }
                Some(registers)
            })?;
            let route = &mut *self.route;
            (route.len, route.votes) =
                (len, sketches.iter().filter(|sketch| sketch.is_none()).count());
            for sketch in sketches.iter().flatten() {
                route.registers.iter_mut().zip(sketch).for_each(|(all, &own)| *all = own.max(*all));
            }
        }
        Ok(())
    }
}

impl OnCpu for Choose {
    unsafe fn run_on_cpu(&self) -> Result<()> {
        // SAFETY: only this thread uses the route.
        unsafe { self.decide(weight(&(*self.route).registers)) };
        Ok(())
    }
}

impl<K: SortKey, V: Copy, I: RawInput<Item = Option<(K, V)>>, F: FoldOp<V>, const SORTED: bool>
    OnCpu for FoldInTables<K, V, I, F, SORTED>
{
    unsafe fn run_on_cpu(&self) -> Result<()> {
        // A table's groups are in the order in which their keys came, so no result depends on the seed.
        let seed = RandomState::new().hash_one(());
        let hash = |key: K| seeded_hash(seed, key.ordinal(false));
        // SAFETY: `dispatch::run` requires an input that is valid for its length. A range has no more groups than entries.
        unsafe {
            let cuts = self.cuts(self.pieces.ranges);
            for_each_block_of(1, cuts.ranges(), &|ranges| {
                let (kernel, range) = (*self, ranges.start);
                let [(first, starts_window), (end, ends_window)] =
                    [range, range + 1].map(|range| kernel.edge::<false>(&cuts, range));
                let mut progress = Progress::new(first, starts_window, kernel.has_finals);
                let (mut index, mut groups, mut window) =
                    (HashTable::<u32>::new(), Vec::<(K, V)>::new(), None);
                let mut flush = |index: &mut HashTable<u32>, groups: &mut Vec<_>, ends_window| {
                    (progress.end()..)
                        .zip(&*groups)
                        .for_each(|(place, &group)| kernel.pieces.groups.put(place, group));
                    progress.add(groups.drain(..).len(), ends_window);
                    index.clear();
                };
                for (key, value) in (first..end).filter_map(|place| kernel.input.get(place)) {
                    let own = cuts.window(hash_of(key));
                    let is_next = SORTED && window.replace(own).is_some_and(|last| last != own);
                    if is_next || groups.len() == kernel.size.entries as usize {
                        flush(&mut index, &mut groups, is_next);
                    }
                    let is_same = |&group: &u32| {
                        groups[group as usize].0.ordinal(false).is_level(key.ordinal(false))
                    };
                    match index.entry(hash(key), is_same, |&group| hash(groups[group as usize].0)) {
                        Entry::Occupied(group) => {
                            let total = &mut groups[*group.get() as usize].1;
                            *total = kernel.op.apply((*total, value));
                        }
                        Entry::Vacant(slot) => {
                            slot.insert(groups.len() as u32);
                            groups.push((key, value));
                        }
                    }
                }
                flush(&mut index, &mut groups, ends_window);
                kernel.pieces.finish(range, progress);
            })
        }
    }
}

impl<K: Copy, V: Copy, O: OutputOf<(K, V)>> OnCpu for Collect<K, V, O> {
    unsafe fn run_on_cpu(&self) -> Result<()> {
        // SAFETY: each range goes to one thread.
        unsafe {
            for_each_block_of(1, self.pieces.ranges, &|range| self.collect::<false>(range.start))
        }
    }
}

impl<K: Copy, V: Copy, O: OutputOf<(K, V)>, C: OutputOf<usize>> OnCpu for Append<K, V, O, C> {
    unsafe fn run_on_cpu(&self) -> Result<()> {
        // SAFETY: each part goes to one thread.
        unsafe {
            let parts = (*self.route).folded / SMALLEST_BLOCK + 1;
            for_each_block_of(1, parts, &|part| self.append::<false>(part.start, parts))
        }
    }
}

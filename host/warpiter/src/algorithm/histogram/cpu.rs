//! Histograms. Each thread counts its share of the samples apart, and the counts are added up.

use crate::algorithm::dispatch::OnCpu;
use crate::cpu::{SMALLEST_BLOCK, for_each_block, map_blocks, reserve};
use crate::error::Result;
use warpiter_device::iter::RawInput;
use warpiter_device::kernel::Histogram;
use warpiter_device::kernel::histogram::{Binning, Counter, Sample};

/// Samples that are binned side by side, so that searches overlap.
const BATCH: usize = 8;

impl<T: Sample, I: RawInput<Item = T>, B: Binning<T>, C: Counter> OnCpu for Histogram<I, B, C> {
    unsafe fn run_on_cpu(&self) -> Result<()> {
        let kernel = self;
        let bins = kernel.bins as usize;
        // SAFETY: `dispatch::run` requires iterators that are valid for their lengths, and blocks write slots
        // of their own.
        unsafe {
            for_each_block(bins, &|bins| bins.for_each(|bin| kernel.binning.check(bin)))?;
            let len = kernel.input.len_within(kernel.len);
            let share = len.div_ceil(rayon::current_num_threads()).max(SMALLEST_BLOCK).max(bins);
            let tables = map_blocks(share, len, &|samples| {
                let (kernel, mut table) =
                    (*kernel, reserve::collect(std::iter::repeat_n(0usize, bins))?);
                let mut count = |bin: u32| {
                    table.get_mut(bin as usize).into_iter().for_each(|count| *count += 1)
                };
                let batched = samples.end - samples.len() % BATCH;
                for start in (samples.start..batched).step_by(BATCH) {
                    let batch: [T; BATCH] = std::array::from_fn(|k| kernel.input.get(start + k));
                    kernel.binning.bins(batch).into_iter().for_each(&mut count);
                }
                (batched..samples.end)
                    .for_each(|index| count(kernel.binning.bins([kernel.input.get(index)])[0]));
                Ok(table)
            })?;
            let tables = tables.into_iter().collect::<Result<Vec<_>>>()?;
            for_each_block(bins, &|bins| {
                bins.for_each(|bin| {
                    kernel.counts.add(bin).write(C::of(tables.iter().map(|table| table[bin]).sum()))
                })
            })
        }
    }
}

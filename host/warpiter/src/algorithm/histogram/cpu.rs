//! Histograms. Each thread counts its share of the samples apart, and the counts are added up.

use crate::algorithm::dispatch::OnCpu;
use crate::cpu::{SMALLEST_BLOCK, for_each_block, map_blocks, reserve};
use crate::error::Result;
use warpiter_device::iter::RawInput;
use warpiter_device::kernel::Histogram;
use warpiter_device::kernel::histogram::{Binning, Counter, Sample, or_zeros};

/// Samples that are binned side by side, so that searches overlap.
const BATCH: usize = 8;

impl<T: Sample, I: RawInput<Item = Option<T>>, B: Binning<T>, C: Counter> OnCpu
    for Histogram<I, B, C>
{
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
                for start in samples.clone().step_by(BATCH) {
                    let batch: [_; BATCH] = if start + BATCH <= samples.end {
                        std::array::from_fn(|k| kernel.input.get(start + k))
                    } else {
                        std::array::from_fn(|k| {
                            (start + k < samples.end).then(|| kernel.input.get(start + k))?
                        })
                    };
                    for (sample, bin) in batch.iter().zip(kernel.binning.bins(or_zeros(batch))) {
                        if let (Some(_), Some(count)) = (sample, table.get_mut(bin as usize)) {
                            *count += 1;
                        }
                    }
                }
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

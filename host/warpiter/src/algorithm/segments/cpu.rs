//! Folds of segments. Each block takes an equal length of the path, and their ends are joined in turn.

use super::Short;
use crate::algorithm::dispatch::OnCpu;
use crate::algorithm::reduce::cpu::fold_block;
use crate::algorithm::transform::cpu::in_order;
use crate::cpu::{block_len, map_blocks, panics, partition_point};
use crate::error::Result;
use std::ops::Range;
use warpiter_device::failure::Fault;
use warpiter_device::iter::{Index, OutputOf, RawInput};
use warpiter_device::kernel::Segments;
use warpiter_device::kernel::segments::Path;
use warpiter_device::op::FoldOp;

impl<T: Copy, I: RawInput<Item = T>, S: RawInput<Item: Index>, O: OutputOf<T>, F: FoldOp<T>> OnCpu
    for Segments<I, S, O, F>
{
    unsafe fn run_on_cpu(&self) -> Result<()> {
        let kernel = self;
        // SAFETY: `dispatch::run` requires iterators that are valid for their lengths, and blocks write slots
        // of their own.
        unsafe {
            let path = panics::value_of(|| {
                Path::new(kernel.offsets, kernel.input.len_within(kernel.len))
            })?;
            let place = |steps| {
                let segment =
                    partition_point(0..path.segments, |segment| path.has_ended(segment, steps));
                (segment, path.item(segment, steps, 1))
            };
            // Each is found once, as an op with state could put it elsewhere the next time.
            let (block, mut places) = (block_len(path.steps()), Vec::new());
            panics::catch(&mut || {
                places = (0..=path.steps().div_ceil(block))
                    .map(|k| place(path.steps().min(k * block)))
                    .collect();
                Fault::Offsets.unless(places.is_sorted_by_key(|&(segment, _)| segment));
            })?;
            let shares = map_blocks(block, path.steps(), &|steps| {
                let (kernel, (first, mut item), (last, last_item)) =
                    (*kernel, places[steps.start / block], places[steps.start / block + 1]);
                let mut fold_to = |end: usize| {
                    Fault::Offsets.unless(item <= end && end <= last_item);
                    let items: Range<usize> = std::mem::replace(&mut item, end)..end;
                    (!items.is_empty()).then(|| fold_block(kernel.input, kernel.op, items))
                };
                let ended = (first < last).then(|| (first, fold_to(path.end(first))));
                (first + 1..last)
                    .for_each(|segment| kernel.put(segment, fold_to(path.end(segment))));
                (ended, fold_to(last_item))
            })?;
            panics::catch(&mut || {
                shares.iter().fold(None, |mut before, &(ended, open)| {
                    if let Some((segment, items)) = ended {
                        kernel.put(segment, kernel.merge(before.take(), items));
                    }
                    kernel.merge(before, open)
                });
            })
        }
    }
}

impl<T: Copy, I: RawInput<Item = T>, O: OutputOf<T>, F: FoldOp<T>> OnCpu for Short<I, O, F> {
    unsafe fn run_on_cpu(&self) -> Result<()> {
        // SAFETY: the job's `shape` found a whole segment of items and a slot for each of `segments`.
        unsafe { in_order(self.folds, self.output, self.segments) }
    }
}

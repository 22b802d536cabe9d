//! Radix sort: for each digit, each block counts its bins, and then writes its items to their places.

use crate::algorithm::dispatch::OnCpu;
use crate::algorithm::transform::cpu::in_order;
use crate::cpu::{SMALLEST_BLOCK, for_each_block_of, map_blocks, reserve};
use crate::error::Result;
use std::ops::Range;
use warpiter_device::failure::Fault;
use warpiter_device::iter::{RawInput, RawOutput, RawUpdate};
use warpiter_device::kernel::sort::{BINS, Digit, RadixSort, Schedule};
use warpiter_device::key::SortKey;
use warpiter_device::op::RawOp;
use warpiter_device::{reading, writing};

/// Longer blocks write longer runs, and their counts are quicker to add up.
const MOST_BLOCKS: usize = 256;

fn block_len(len: usize) -> usize {
    len.div_ceil(MOST_BLOCKS).max(SMALLEST_BLOCK)
}

unsafe fn bin<T, F: RawOp<(T,), Out: SortKey>>(key: F, digit: Digit, item: T) -> usize {
    // SAFETY: the caller keeps the op's memory alive.
    digit.of(unsafe { key.apply((item,)) }.ordinal(false)) as usize % BINS
}

/// Each block's slots for each bin.
unsafe fn allot<I: RawInput, F: RawOp<(I::Item,), Out: SortKey>>(
    from: I,
    len: usize,
    key: F,
    digit: Digit,
) -> Result<Vec<[Range<usize>; BINS]>> {
    // SAFETY: the caller guarantees that the buffer has `len` items.
    let counts = unsafe {
        map_blocks(block_len(len), len, &|range| {
            let (from, key, digit, mut counts) = (from, key, digit, [0; BINS]);
            range.for_each(|index| counts[bin(key, digit, from.get(index))] += 1);
            counts
        })?
    };
    slots_for(&counts)
}

fn slots_for(counts: &[[usize; BINS]]) -> Result<Vec<[Range<usize>; BINS]>> {
    let (mut slots, mut end) =
        (reserve::collect(counts.iter().map(|_| [const { 0..0 }; BINS]))?, 0);
    for bin in 0..BINS {
        for (slots, counts) in slots.iter_mut().zip(counts) {
            slots[bin] = end..end + counts[bin];
            end = slots[bin].end;
        }
    }
    Ok(slots)
}

unsafe fn pass<I: RawInput, F: RawOp<(I::Item,), Out: SortKey>>(
    (from, to): (I, impl RawOutput<Item = I::Item>),
    len: usize,
    key: F,
    digit: Option<Digit>,
) -> Result<()> {
    // SAFETY: the caller guarantees that both buffers have `len` items, and each block keeps to slots of its
    // own.
    unsafe {
        let Some(digit) = digit else { return in_order(from, to, len) };
        let (slots, block) = (allot(from, len, key, digit)?, block_len(len));
        for_each_block_of(block, len, &|range| {
            let (from, to, key, digit, mut slots) =
                (from, to, key, digit, slots[range.start / block].clone());
            for item in range.map(|index| from.get(index)) {
                // An op with state need not give the key that was counted.
                match slots[bin(key, digit, item)].next() {
                    Some(slot) => to.put(slot, item),
                    None => Fault::Inconsistent.unless(false),
                }
            }
        })
    }
}

impl<T: Copy, I: RawInput<Item = T>, O: RawUpdate<Item = T>, F: RawOp<(T,), Out: SortKey>> OnCpu
    for RadixSort<I, O, F>
{
    unsafe fn run_on_cpu(&self) -> Result<()> {
        let RadixSort { buffers, digits, key, is_in_place, .. } = *self;
        // SAFETY: `dispatch::run` requires iterators that are valid for their lengths, and blocks write slots
        // of their own.
        unsafe {
            let len = buffers.items();
            let uniform = map_blocks(block_len(len), len, &|range| {
                let is_uniform = |&number: &u32| {
                    let bin_at = |index| bin(key, digits.get(number), buffers.input.get(index));
                    let first = bin_at(0);
                    range.clone().all(|index| bin_at(index) == first)
                };
                (0..digits.count())
                    .filter(is_uniform)
                    .fold(0, |uniform, number| uniform | 1 << number)
            })?;
            Schedule::new(digits, uniform.into_iter().fold(u64::MAX, |a, b| a & b), is_in_place)
                .try_for_each(|(from, to, number)| {
                    let digit = number.map(|number| digits.get(number));
                    reading!(buffers, from, |from| writing!(buffers, to, |to| pass(
                        (from, to),
                        len,
                        key,
                        digit
                    )))
                })
        }
    }
}

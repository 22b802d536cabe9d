//! Collects what a filter keeps, in memory that grows with that and not with the input.

use crate::cpu::{block_len, map_blocks, reserve};
use crate::error::Result;
use std::mem::MaybeUninit;
use warpiter_device::iter::RawInput;

/// Room is made for so many items at a time, so that no branch depends on one of them.
const BATCH: usize = 64;

/// The items that are present.
///
/// # Safety
/// The input is valid for `len` items.
pub(crate) unsafe fn collect_present<T: Copy, I: RawInput<Item = Option<T>>>(
    input: I,
    len: usize,
) -> Result<Vec<T>> {
    // SAFETY: each index is below `len`, and `reserve` has made room for each item of a batch.
    unsafe {
        let len = input.len_within(len);
        reserve::concat(map_blocks(block_len(len), len, &|range| {
            let (input, mut kept) = (input, Vec::<T>::new());
            for start in range.clone().step_by(BATCH) {
                reserve::reserve(&mut kept, BATCH)?;
                let (slots, mut count) = (kept.as_mut_ptr().cast::<MaybeUninit<T>>(), kept.len());
                for item in (start..range.end.min(start + BATCH)).map(|index| input.get(index)) {
                    slots.add(count).write(item.map_or(MaybeUninit::uninit(), MaybeUninit::new));
                    count += usize::from(item.is_some());
                }
                kept.set_len(count);
            }
            // Blocks that keep nothing hold no memory.
            Ok(if kept.is_empty() { Vec::new() } else { kept })
        })?)
    }
}

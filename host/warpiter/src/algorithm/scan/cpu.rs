//! Scans on the CPU, in two passes: one sums up each block, and one writes the block.

use crate::algorithm::dispatch::OnCpu;
use crate::cpu::{for_each_block, in_two_passes, panics};
use crate::error::Result;
use std::ops::Range;
use warpiter_device::iter::OutputOf;
use warpiter_device::iter::RawInput;
use warpiter_device::kernel::heads::Heads;
use warpiter_device::kernel::{Scan, Segmented};
use warpiter_device::op::FoldOp;

impl<T: Copy, I: RawInput<Item = T>, O: OutputOf<T>, F: FoldOp<T>, H: Heads, const KIND: u8> OnCpu
    for Scan<I, O, F, H, KIND>
{
    unsafe fn run_on_cpu(&self) -> Result<()> {
        // SAFETY: `dispatch::run` requires iterators that are valid for their lengths, and `covered` stays
        // within them.
        unsafe {
            if const { H::HAS_OFFSETS } {
                scan_all(&panics::value_of(|| self.covered())?)
            } else {
                scan_all(self)
            }
        }
    }
}

unsafe fn scan_all<T: Copy, I, O, F, H, const KIND: u8>(
    kernel: &Scan<I, O, F, H, KIND>,
) -> Result<()>
where
    I: RawInput<Item = T>,
    O: OutputOf<T>,
    F: FoldOp<T>,
    H: Heads,
{
    // SAFETY: `dispatch::run` requires iterators that are valid for their lengths, and blocks write slots of
    // their own.
    unsafe {
        let (len, parts) = (kernel.count(), panics::value_of(|| kernel.heads.parts())?);
        for_each_block(parts, &|parts| parts.for_each(|part| kernel.heads.check(part, len)))?;
        let summarise = |range: Range<usize>| {
            // A local copy cannot be changed by stores, and so stays in registers.
            let (kernel, start) = (*kernel, range.start);
            let (mut is_head, mut open) = (kernel.heads.head_flags(start), kernel.input.get(start));
            let mut has_head = is_head(start) || start == 0;
            if has_head {
                open = kernel.step(open, true, open).1;
            }
            for index in start + 1..range.end {
                let is_head = is_head(index);
                (has_head, open) =
                    (has_head | is_head, kernel.step(open, is_head, kernel.input.get(index)).1);
            }
            Segmented { heads: has_head, open }
        };
        let write = |range: Range<usize>, [before, _]: [Option<Segmented<bool, T>>; 2]| {
            let (kernel, start) = (*kernel, range.start);
            let (mut is_head, item) = (kernel.heads.head_flags(start), kernel.input.get(start));
            let (mut result, mut open) = kernel.step(
                before.map_or(item, |before| before.open),
                is_head(start) || start == 0,
                item,
            );
            kernel.output.put(start, result);
            for index in start + 1..range.end {
                (result, open) = kernel.step(open, is_head(index), kernel.input.get(index));
                kernel.output.put(index, result);
            }
            if kernel.writes_total() && range.end == len {
                kernel.output.put(len, open);
            }
        };
        if let Some(init) = kernel.init.filter(|_| kernel.writes_total() && len == 0) {
            return panics::catch(&mut || kernel.output.put(0, init));
        }
        in_two_passes(len, &summarise, |a, b| a.then(b, |a, b| kernel.op.apply((a, b))), &write)
    }
}

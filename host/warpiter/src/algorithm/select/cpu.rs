//! Selections on the CPU, in two passes: one counts what each block keeps, and one writes the block.

use crate::algorithm::dispatch::OnCpu;
use crate::cpu::{in_two_passes, panics};
use crate::error::Result;
use std::ops::Range;
use warpiter_device::failure::Fault;
use warpiter_device::iter::OutputOf;
use warpiter_device::iter::RawInput;
use warpiter_device::kernel::{HeadCount, Select};
use warpiter_device::op::Flagged;

impl<T: Copy, I, S, A, B, R, C> OnCpu for Select<I, S, A, B, R, C>
where
    I: RawInput<Item = Flagged<T>>,
    S: HeadCount,
    A: OutputOf<T>,
    B: OutputOf<T>,
    R: OutputOf<T>,
    C: OutputOf<usize>,
{
    unsafe fn run_on_cpu(&self) -> Result<()> {
        let kernel = self;
        /// Items are tested this many at a time, so that no branch depends on one of them.
        const BATCH: usize = u64::BITS as usize;

        fn each_bit(mut mask: u64, mut visit: impl FnMut(usize)) {
            while mask != 0 {
                visit(mask.trailing_zeros() as usize);
                mask &= mask - 1;
            }
        }

        // SAFETY: `dispatch::run` requires iterators that are valid for their lengths, and blocks write slots
        // of their own.
        unsafe {
            let len = kernel.input.len_within(kernel.len);
            if len == 0 {
                return panics::catch(&mut || kernel.put_counts([0, 0]));
            }
            let summarise = |range: Range<usize>| {
                let kernel = *kernel;
                range.fold([0, 0], |[firsts, seconds], index| {
                    let [first, second] = kernel.input.get(index).1;
                    [firsts + usize::from(first), seconds + usize::from(second)]
                })
            };
            let write = |range: Range<usize>, [before, after]: [Option<[usize; 2]>; 2]| {
                let (kernel, [mut firsts, mut seconds]) = (*kernel, before.unwrap_or_default());
                let mut others = range.start - firsts - seconds;
                let ends = after.map_or([usize::MAX; 3], |[a, b]| [a, b, range.end - a - b]);
                for start in range.clone().step_by(BATCH) {
                    let count = BATCH.min(range.end - start);
                    // An output can rely on an item's being what it was picked as.
                    let item = |k, picked: [bool; 2]| {
                        let (item, picks) = kernel.input.get(start + k);
                        Fault::Inconsistent.unless(picks == picked);
                        item
                    };
                    let [first, second] = (0..count).fold([0, 0], |[first, second], k| {
                        let picks = kernel.input.get(start + k).1;
                        [first | u64::from(picks[0]) << k, second | u64::from(picks[1]) << k]
                    });
                    let [a, b] = [first, second].map(|picks| picks.count_ones() as usize);
                    Fault::Inconsistent.unless(
                        firsts + a <= ends[0]
                            && seconds + b <= ends[1]
                            && others + (count - a - b) <= ends[2],
                    );
                    let next = |slot: &mut usize| std::mem::replace(slot, *slot + 1);
                    each_bit(first, |k| {
                        kernel.first.put(next(&mut firsts), item(k, [true, false]))
                    });
                    each_bit(second, |k| {
                        kernel.second.put(next(&mut seconds), item(k, [false, true]))
                    });
                    if !R::IS_VOID {
                        let rest = !(first | second) & u64::MAX >> (BATCH - count);
                        each_bit(rest, |k| kernel.rest.put(next(&mut others), item(k, [false; 2])));
                    } else {
                        others += count - a - b;
                    }
                }
                if range.end == len {
                    kernel.put_counts([firsts, seconds]);
                }
            };
            in_two_passes(len, &summarise, |a, b| [a[0] + b[0], a[1] + b[1]], &write)
        }
    }
}

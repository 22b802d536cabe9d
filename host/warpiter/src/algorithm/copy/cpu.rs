//! Copies between two layouts on the host, a tile at a time.

use super::Bytes;
use crate::algorithm::dispatch::OnCpu;
use crate::cpu::loops::{for_each_place, lengthen_innermost};
use crate::cpu::{TASK_BYTES, for_each_block_of};
use crate::error::Result;
use crate::layout::{Axes, Axis, merge_axes};
use crate::plan::Method;
use crate::plan::host::STAGED_BYTES;
use std::mem::MaybeUninit;
use std::ptr::with_exposed_provenance_mut;

/// An extent, with strides in bytes as `[source, destination]`.
type Loop = Axis<2>;

/// The two innermost loops, for items of `BYTES` bytes, or of `bytes` if that is 0.
unsafe fn plane<const BYTES: usize>(
    from: *const u8,
    to: *mut u8,
    bytes: usize,
    [inner, outer]: [Loop; 2],
) {
    for j in 0..outer.extent as isize {
        for i in 0..inner.extent as isize {
            let [source, target] =
                [0, 1].map(|side| i * inner.strides[side] + j * outer.strides[side]);
            // SAFETY: the caller guarantees that every item of the loops is inside both arrays.
            unsafe {
                from.offset(source).copy_to_nonoverlapping(
                    to.offset(target),
                    if BYTES == 0 { bytes } else { BYTES },
                )
            }
        }
    }
}

/// Copies a box of words, whose loops are innermost first.
unsafe fn copy_box(from: *const u8, to: *mut u8, word: usize, loops: impl Iterator<Item = Loop>) {
    let mut merged: Axes<Loop> = smallvec::smallvec![Axis { extent: word, strides: [1; 2] }];
    merged.extend(loops.filter(|axis| axis.extent > 1));
    merge_axes(&mut merged);
    let bytes = merged.remove(0).extent;
    merged.resize(merged.len().max(2), Axis::SINGLE);
    lengthen_innermost(&mut merged);
    let plane = match bytes {
        1 => plane::<1>,
        2 => plane::<2>,
        3 => plane::<3>,
        4 => plane::<4>,
        6 => plane::<6>,
        8 => plane::<8>,
        12 => plane::<12>,
        16 => plane::<16>,
        _ => plane::<0>,
    };
    // SAFETY: the caller guarantees that every word of the box is inside both arrays.
    for_each_place(&merged[2..], [0; 2], |&[source, target]| unsafe {
        plane(from.offset(source), to.offset(target), bytes, [merged[0], merged[1]])
    });
}

impl OnCpu for Bytes {
    unsafe fn run_on_cpu(&self) -> Result<()> {
        let Method::Host(plan) = &self.0.plan.method else {
            unreachable!("it was planned for the CPU")
        };
        let (word, origins) = (self.0.plan.word, self.0.rebased(plan.origins));
        let copy_tile = |number: usize, buffer: *mut u8| {
            let (starts, loops) = plan.tile(number, origins);
            let [from, to] =
                [0, 1].map(|side| with_exposed_provenance_mut::<u8>(starts[side] as usize));
            let along = |axis: usize, strides| Axis { extent: loops[axis].extent, strides };
            let (axes, stride) =
                (0..loops.len(), |axis: usize, side: usize| loops[axis].strides[side]);
            let Some(order) = &plan.staged else {
                // SAFETY: the plan keeps the tile inside both sides, and no other thread has the tile.
                return unsafe {
                    copy_box(from, to, word, axes.map(|k| along(k, [stride(k, 0), stride(k, 1)])))
                };
            };
            let (mut inside, mut bytes): (Axes<isize>, _) =
                (smallvec::smallvec![0; loops.len()], word);
            for &axis in order {
                inside[axis] = bytes as isize;
                bytes *= loops[axis].extent;
            }
            // SAFETY: the plan keeps the tile inside both sides, and `HostPlan::new` made it fit the buffer.
            unsafe {
                copy_box(
                    from,
                    buffer,
                    word,
                    order.iter().map(|&k| along(k, [stride(k, 0), inside[k]])),
                );
                copy_box(buffer, to, word, axes.map(|k| along(k, [inside[k], stride(k, 1)])));
            }
        };
        // SAFETY: each tile is copied by one thread.
        unsafe {
            for_each_block_of(TASK_BYTES.div_ceil(plan.tile_len() * word), plan.tiles(), &|tiles| {
                let mut buffer = MaybeUninit::<[u128; 2 * STAGED_BYTES / 16]>::uninit();
                tiles.for_each(|number| copy_tile(number, buffer.as_mut_ptr().cast()));
            })
        }
    }
}

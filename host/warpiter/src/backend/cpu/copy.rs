//! Copies between two layouts on the host, a tile at a time.

use super::for_each_block_of;
use super::loops::{for_each_place, lengthen_innermost};
use crate::Result;
use crate::layout::Axes;
use crate::plan::Values;
use crate::plan::host::{HostPlan, STAGED_BYTES};
use std::mem::MaybeUninit;
use std::ptr::with_exposed_provenance_mut;

/// Less than this is not worth handing to another thread.
pub(crate) const TASK_BYTES: usize = 64 << 10;

/// An extent, with strides in bytes as `[source, destination]`.
type Loop = (usize, [isize; 2]);

/// The two innermost loops, for items of `BYTES` bytes, or of `bytes` if that is 0.
unsafe fn plane<const BYTES: usize>(
    from: *const u8,
    to: *mut u8,
    bytes: usize,
    [inner, outer]: [Loop; 2],
) {
    for j in 0..outer.0 as isize {
        for i in 0..inner.0 as isize {
            let [source, target] = [0, 1].map(|side| i * inner.1[side] + j * outer.1[side]);
            // SAFETY: the caller vouches for every item of the loops.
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
    let (mut bytes, mut merged) = (word, Axes::<Loop>::new());
    for (extent, strides) in loops.filter(|&(extent, _)| extent > 1) {
        match merged.last_mut() {
            None if strides == [bytes as isize; 2] => bytes *= extent,
            Some(inner)
                if inner.1.map(|stride| stride.wrapping_mul(inner.0 as isize)) == strides =>
            {
                inner.0 *= extent
            }
            _ => merged.push((extent, strides)),
        }
    }
    merged.resize(merged.len().max(2), (1, [0; 2]));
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
    // SAFETY: the caller vouches for every word of the box.
    for_each_place(&merged[2..], [0; 2], |&[source, target]| unsafe {
        plane(from.offset(source), to.offset(target), bytes, [merged[0], merged[1]])
    });
}

/// # Safety
/// The plan is for words of this size in the host's memory, its sides start at `origins`, and they
/// do not overlap.
pub(crate) unsafe fn copy(plan: &HostPlan, word: usize, origins: Values) -> Result<()> {
    let tile_bytes = plan.tile_len() * word;
    let copy_tile = |number: usize, buffer: *mut u8| {
        let (starts, loops) = plan.tile(number, origins);
        let loops: Axes<Loop> =
            loops.iter().map(|&(extent, strides)| (extent, [strides[0], strides[1]])).collect();
        let [from, to] =
            [0, 1].map(|side| with_exposed_provenance_mut::<u8>(starts[side] as usize));
        let Some(order) = &plan.staged else {
            // SAFETY: the tile is inside both sides, and no other thread has it.
            return unsafe { copy_box(from, to, word, loops.into_iter()) };
        };
        let (mut inside, mut bytes): (Axes<isize>, _) = (smallvec::smallvec![0; loops.len()], word);
        for &axis in order {
            inside[axis] = bytes as isize;
            bytes *= loops[axis].0;
        }
        // SAFETY: as above, and the plan makes the tile fit the buffer.
        unsafe {
            copy_box(
                from,
                buffer,
                word,
                order.iter().map(|&axis| (loops[axis].0, [loops[axis].1[0], inside[axis]])),
            );
            copy_box(
                buffer,
                to,
                word,
                loops
                    .iter()
                    .zip(inside)
                    .map(|(&(extent, strides), inside)| (extent, [inside, strides[1]])),
            );
        }
    };
    // SAFETY: each tile is copied by one thread.
    unsafe {
        for_each_block_of(TASK_BYTES.div_ceil(tile_bytes), plan.tiles(), &|tiles| {
            let mut buffer = MaybeUninit::<[u128; 2 * STAGED_BYTES / 16]>::uninit();
            tiles.for_each(|number| copy_tile(number, buffer.as_mut_ptr().cast()));
        })
    }
}

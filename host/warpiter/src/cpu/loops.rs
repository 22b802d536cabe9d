//! Nested loops over a box whose rank is known only at run time.

use crate::layout::{Axes, Axis};

/// A loop over fewer items than this goes outside the next one.
const SHORT: usize = 8;

/// Swaps the two innermost loops if that makes a short inner one longer.
pub(crate) fn lengthen_innermost<const N: usize>(loops: &mut [Axis<N>]) {
    if loops.len() > 1 && loops[0].extent < SHORT.min(loops[1].extent) {
        loops.swap(0, 1);
    }
}

/// Calls `visit` at each place of these loops, innermost first, with `N` offsets that start as `at`.
pub(crate) fn for_each_place<const N: usize>(
    loops: &[Axis<N>],
    mut at: [isize; N],
    mut visit: impl FnMut(&[isize; N]),
) {
    let mut counts: Axes<usize> = smallvec::smallvec![0; loops.len()];
    'places: loop {
        visit(&at);
        for (count, Axis { extent, strides }) in counts.iter_mut().zip(loops) {
            let steps = if *count + 1 < *extent { 1 } else { -(*count as isize) };
            *count = count.wrapping_add_signed(steps);
            at.iter_mut().zip(strides).for_each(|(at, stride)| *at += steps * stride);
            if steps > 0 {
                continue 'places;
            }
        }
        return;
    }
}

//! Nested loops over a box whose rank is known only at run time.

use crate::layout::Axes;

/// A loop over fewer items than this goes outside the next one.
const SHORT: usize = 8;

/// Swaps the two innermost loops if that makes a short inner one longer. Each is an extent and strides.
pub(super) fn lengthen_innermost<S>(loops: &mut [(usize, S)]) {
    if loops.len() > 1 && loops[0].0 < SHORT.min(loops[1].0) {
        loops.swap(0, 1);
    }
}

/// Calls `visit` at each place of these loops, innermost first, with `N` offsets that start as `at`.
pub(super) fn for_each_place<const N: usize>(
    loops: &[(usize, impl AsRef<[isize]>)],
    mut at: [isize; N],
    mut visit: impl FnMut(&[isize; N]),
) {
    let mut counts: Axes<usize> = smallvec::smallvec![0; loops.len()];
    'places: loop {
        visit(&at);
        for (count, (extent, strides)) in counts.iter_mut().zip(loops) {
            let steps = if *count + 1 < *extent { 1 } else { -(*count as isize) };
            *count = count.wrapping_add_signed(steps);
            at.iter_mut().zip(strides.as_ref()).for_each(|(at, stride)| *at += steps * stride);
            if steps > 0 {
                continue 'places;
            }
        }
        return;
    }
}

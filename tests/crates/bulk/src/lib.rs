//! The longest loops of the tests. This crate is always optimised, which would take minutes for the whole suite.

use warpiter::Result;
use warpiter::prelude::*;

/// Where each of a layout's items is, in row-major order.
pub fn positions(layout: &Layout) -> Vec<usize> {
    let along = |outer: Vec<isize>, (&extent, &stride): (&usize, &isize)| {
        outer
            .into_iter()
            .flat_map(|at| (0..extent as isize).map(move |i| at + i * stride))
            .collect()
    };
    let all = layout.shape().iter().zip(layout.strides()).fold(vec![layout.offset()], along);
    all.into_iter().map(|at| at as usize).collect()
}

/// The items that an array needs for all of a layout's positions, with `spare` more if it has any.
pub fn reach(layout: &Layout, spare: usize) -> usize {
    positions(layout).into_iter().max().map_or(0, |last| last + 1 + spare)
}

/// The sum of the numbers below `len`, by a reduction.
pub fn sum_below(s: &Stream, len: usize) -> Result<u64> {
    CountingIterator::new(0u64).take(len).sum().run(s)
}

/// The length of a segment, by a segmented reduction.
pub fn count_between(s: &Stream, start: usize, end: usize) -> Result<usize> {
    let (ones, mut count) = (ConstantIterator::new(1u8).take(end).cast::<usize>(), s.zeros(1)?);
    segmented_reduce(ones, &s.upload(&[start, end])?, &mut count, Sum, 0).run(s)?;
    Ok(count.to_vec(s)?[0])
}

//! Folds over some or all axes of views, against nested loops.

use crate::layouts::Random;
use crate::{assert_error, everywhere, noise, on_best, sized};
use std::fmt::Debug;
use test_bulk::positions;
use warpiter::prelude::*;
use warpiter::{Result, View, ViewMut};

/// Folds random axes of random views into random views.
fn check<T: DeviceValue + PartialEq + Debug>(
    item: fn(u64) -> T,
    job: impl Fn(&Stream, View<'_, T>, &[usize], ViewMut<'_, T>, T) -> Result<()>,
    op: fn(T, T) -> T,
) {
    everywhere(|s| {
        let mut random = Random::new(size_of::<T>() as u64);
        for case in 0..sized(s, 1500, 100) as u64 {
            let shape = random.shape(if case % 20 == 0 { 300_000 } else { 6000 });
            let (folded, kept): (Vec<_>, Vec<_>) =
                (0..shape.len()).partition(|_| random.below(2) == 0);
            let from = random.source(&shape)?;
            let to = random.layout(&kept.iter().map(|&axis| shape[axis]).collect::<Vec<_>>())?;
            let (sources, targets) =
                (positions(&from.permute(&[&kept[..], &folded].concat())?), positions(&to));
            let [host, mut expected] = [&sources, &targets].map(|positions| {
                noise(case).take(positions.iter().max().unwrap() + 5).map(item).collect::<Vec<_>>()
            });
            let (x, mut y, init) =
                (s.upload(&host)?, s.upload(&expected)?, item(case * 0x0123_4567_89ab + 3));
            job(s, x.view(from.clone())?, &folded, y.view_mut(to.clone())?, init)?;
            for (&target, sources) in
                targets.iter().zip(sources.chunks(sources.len() / targets.len()))
            {
                expected[target] = sources.iter().map(|&at| host[at]).fold(init, op);
            }
            assert!(y.to_vec(s)? == expected, "axes {folded:?} of {from:?} to {to:?}");
        }
        Ok(())
    });
}

#[test]
fn sums_of_words_and_of_bytes() {
    check(
        |bits| bits as u32,
        |s, x, axes, y, init| reduce_axes(x, axes, y, Sum, init).run(s),
        u32::wrapping_add,
    );
    check(
        |bits| bits as u8,
        |s, x, axes, y, init| reduce_axes(x, axes, y, Sum, init).run(s),
        u8::wrapping_add,
    );
}

/// Composes two maps `v -> a * v + b`, each with `a` in its upper half.
#[device]
fn then(f: u32, g: u32) -> u32 {
    ((f >> 16) * (g >> 16)) << 16 | ((f & 0xffff) * (g >> 16)).wrapping_add(g) & 0xffff
}

#[test]
fn operands_keep_their_order() {
    let odd_factor = |bits: u64| bits as u32 | 1 << 16;
    check(
        odd_factor,
        |s, x, axes, y, init| reduce_axes(x, axes, y, op!(|f, g| then(f, g)), init).run(s),
        then,
    );
}

#[test]
fn whole_views_and_zips_of_them() {
    everywhere(|s| {
        let mut random = Random::new(3);
        for case in 0..60 {
            let shape = random.shape(if case % 10 == 0 { 200_000 } else { 6000 });
            let layouts = [random.source(&shape)?, random.source(&shape)?];
            let [a, b] = layouts.each_ref().map(positions);
            let host: Vec<_> = noise(case)
                .take(a.iter().chain(&b).max().unwrap() + 1)
                .map(|bits| bits as u32)
                .collect();
            let x = s.upload(&host)?;
            let [first, second] = layouts.map(|layout| strided_iter(x.view(layout).unwrap()));
            let products = first.zip(second).map(op!(|(a, b)| a.wrapping_mul(b)));
            let expected = |len| {
                a.iter()
                    .zip(&b)
                    .take(len)
                    .map(|(&a, &b)| host[a].wrapping_mul(host[b]))
                    .fold(0, u32::wrapping_add)
            };
            assert_eq!(products.clone().sum().run(s)?, expected(a.len()));
            assert_eq!(products.take(a.len() / 2).sum().run(s)?, expected(a.len() / 2));
        }
        Ok(())
    });
}

#[test]
fn outputs_can_be_flat_or_keep_their_axes_and_folds_can_be_empty() {
    everywhere(|s| {
        let (x, mut y) = (s.upload(&[1u32, 2, 3, 4, 5, 6])?, s.zeros::<u32>(3)?);
        let view = |shape: &[usize]| x.view(Layout::row_major(shape)?);
        reduce_axes(view(&[3, 2])?, &[1], y.view_mut(Layout::row_major(&[3, 1])?)?, Sum, 10)
            .run(s)?;
        assert_eq!(y.to_vec(s)?, [13, 17, 21]);
        reduce_axes(view(&[0, 3])?, &[0], y.view_mut(Layout::row_major(&[3])?)?, Sum, 7).run(s)?;
        reduce_axes(view(&[0, 3])?, &[1], y.view_mut(Layout::row_major(&[0])?)?, Sum, 8).run(s)?;
        assert_eq!(y.to_vec(s)?, [7; 3]);

        let mut fold = |view, axes: &[usize]| reduce_axes(view, axes, &mut y, Sum, 0).run(s);
        assert_error!(fold(view(&[3, 2])?, &[2]), BadAxis { axis: 2, rank: 2 });
        assert_error!(fold(view(&[3, 2])?, &[1, 1]), RepeatedAxis { axis: 1 });
        assert_error!(fold(view(&[3, 2])?, &[0]), LengthMismatch { expected: 3, found: 2 });
        fold(view(&[2, 3])?, &[0])?;
        assert_eq!(y.to_vec(s)?, [5, 7, 9]);
        let mut z = s.zeros::<u32>(6)?;
        assert_error!(
            reduce_axes(view(&[2, 3])?, &[], z.view_mut(Layout::row_major(&[3, 2])?)?, Sum, 0)
                .run(s),
            ShapeMismatch { .. }
        );
        assert_error!(
            reduce_axes(strided_iter(view(&[2, 3])?).take(3), &[], &mut y, Sum, 0).run(s),
            PartialView
        );
        Ok(())
    });
}

#[test]
fn many_short_folds_and_repeatable_floats() {
    everywhere(|s| {
        let host: Vec<_> = noise(9).take(240_000).map(|bits| (bits % 1000) as f32 / 7.0).collect();
        let x = s.upload(&host)?;
        for (shape, axis) in [
            ([80_000, 3], 1),
            ([30_000, 8], 1),
            ([3, 80_000], 0),
            ([3, 79_999], 0),
            ([6, 40_000], 1),
        ] {
            let (layout, mut y) = (Layout::row_major(&shape)?, s.zeros::<f32>(shape[1 - axis])?);
            let mut sums = || {
                reduce_axes(x.view(layout.clone())?, &[axis], &mut y, Sum, 0.0)
                    .run(s)
                    .and_then(|()| y.to_vec(s))
            };
            let (first, second) = (sums()?, sums()?);
            let sources = positions(&layout.permute(&[1 - axis, axis])?);
            let exact = sources
                .chunks(shape[axis])
                .map(|fold| fold.iter().map(|&at| f64::from(host[at])).sum::<f64>());
            assert!(
                first == second
                    && exact
                        .zip(first)
                        .all(|(exact, got)| (exact - f64::from(got)).abs() <= exact * 1e-4)
            );
        }
        Ok(())
    });
}

#[test]
fn the_fold_after_a_panic_is_right() {
    everywhere(|s| {
        let (x, mut y) = (s.upload(&(0..120_000).collect::<Vec<u32>>())?, s.zeros::<u32>(2)?);
        for bad in [0, 60_001, 119_999, u32::MAX, 70_000, u32::MAX] {
            let ones = strided_iter(x.view(Layout::row_major(&[2, 60_000])?)?).map(op!(|v| {
                assert_ne!(v, bad);
                1u32
            }));
            reduce_axes(ones, &[1], &mut y, Sum, 0).run(s)?;
            assert_eq!(y.to_vec(s).ok(), (bad == u32::MAX).then(|| vec![60_000; 2]));
        }
        Ok(())
    });
}

#[test]
fn more_than_2_to_the_32_items() {
    on_best(|s| {
        // The CPU would take minutes, and has no 32-bit arithmetic of its own.
        let rows = sized(s, (1 << 22) + 1, 9);
        let (x, mut y) = (s.upload(&(0..3 * 1025).collect::<Vec<u32>>())?, s.zeros::<u32>(3)?);
        let repeated = x.view(Layout::row_major(&[3, 1025])?)?.broadcast(&[rows, 3, 1025])?;
        reduce_axes(repeated, &[0, 2], &mut y, Sum, 0).run(s)?;
        let sums = [0, 1, 2]
            .map(|row: u32| (row * 1025..(row + 1) * 1025).sum::<u32>().wrapping_mul(rows as u32));
        assert_eq!(y.to_vec(s)?, sums);
        Ok(())
    });
}

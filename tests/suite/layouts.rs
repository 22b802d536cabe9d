//! Views, and copies between them.

use crate::{assert_error, everywhere, noise, on_best};
use std::fmt::Debug;
use warpiter::Result;
use warpiter::prelude::*;

fn positions(layout: &Layout) -> Vec<usize> {
    let along = |outer: Vec<isize>, (&extent, &stride): (&usize, &isize)| {
        outer
            .into_iter()
            .flat_map(|at| (0..extent as isize).map(move |i| at + i * stride))
            .collect()
    };
    let all = layout.shape().iter().zip(layout.strides()).fold(vec![layout.offset()], along);
    all.into_iter().map(|at| at as usize).collect()
}

/// Copies from one layout to another, plainly and through an op, and checks all of the destination.
fn check_copy<T: DeviceValue + PartialEq + Debug>(
    s: &Stream,
    from: &Layout,
    to: &Layout,
    item: fn(usize) -> T,
) -> Result<()> {
    let (sources, targets) = (positions(from), positions(to));
    let len = |positions: &[usize]| positions.iter().max().map_or(0, |last| last + 3);
    let (host, guard): (Vec<T>, _) =
        ((0..len(&sources)).map(|i| item(i % 251)).collect(), vec![item(255); len(&targets)]);
    let mut expected = guard.clone();
    sources.iter().zip(&targets).for_each(|(&source, &target)| expected[target] = host[source]);
    let (x, mut y, mut z) = (s.upload(&host)?, s.upload(&guard)?, s.upload(&guard)?);
    transform(strided_iter(x.view(from.clone())?), strided_out(y.view_mut(to.clone())?)).run(s)?;
    transform(strided_iter(x.view(from.clone())?).map(op!(|v| v)), z.view_mut(to.clone())?)
        .run(s)?;
    assert!(y.to_vec(s)? == expected && z.to_vec(s)? == expected, "{from:?} to {to:?}");
    Ok(())
}

/// A padded, stepped and flipped layout of this shape, often with its axes in another order.
fn random_layout(shape: &[usize], pick: &mut impl FnMut(usize) -> usize) -> Result<Layout> {
    let mut order: Vec<usize> = (0..shape.len()).collect();
    (1..order.len())
        .for_each(|axis| order.swap(axis, if pick(2) == 0 { axis } else { pick(axis + 1) }));
    let cuts: Vec<_> =
        order.iter().map(|_| ([0, 0, 1, 4][pick(4)], [1, 1, 1, -1, 2, -3isize][pick(6)])).collect();
    let padded: Vec<_> = order
        .iter()
        .zip(&cuts)
        .map(|(&axis, (pad, step))| pad + shape[axis] * step.unsigned_abs())
        .collect();
    let mut layout = Layout::row_major(&padded)?;
    for (axis, &(pad, step)) in cuts.iter().enumerate() {
        layout = layout.slice(axis, pad.., step)?;
    }
    layout.permute(
        &(0..shape.len())
            .filter_map(|axis| order.iter().position(|&at| at == axis))
            .collect::<Vec<_>>(),
    )
}

#[test]
fn random_copies_match_a_nested_loop() {
    everywhere(|s| {
        let mut bits = noise(8);
        let mut pick = |below: usize| bits.next().unwrap() as usize % below;
        for case in 0..400 {
            let shape: Vec<_> = (0..pick(5)).map(|_| [1, 2, 3, 4, 7, 8, 16][pick(7)]).collect();
            let stretched: Vec<_> =
                shape.iter().map(|&extent| if pick(6) == 0 { 1 } else { extent }).collect();
            let (from, to) = (
                random_layout(&stretched, &mut pick)?.broadcast(&shape)?,
                random_layout(&shape, &mut pick)?,
            );
            match case % 4 {
                0 => check_copy(s, &from, &to, |i| i as u8)?,
                1 => check_copy(s, &from, &to, |i| [i as u16, 1, 2])?,
                2 => check_copy(s, &from, &to, |i| i as f32)?,
                _ => check_copy(s, &from, &to, |i| [i as u64, 1, 2])?,
            }
        }
        Ok(())
    });
}

#[test]
fn high_ranks_and_interleaved_destinations() {
    everywhere(|s| {
        let shape: Vec<usize> = (0..32).map(|axis| 1 + usize::from(axis % 3 == 0)).collect();
        let (dense, reversed): (_, Vec<_>) = (Layout::row_major(&shape)?, (0..32).rev().collect());
        let from = dense.permute(&reversed)?;
        check_copy(s, &from, &Layout::row_major(from.shape())?, |i| i as u8)?;
        check_copy(s, &Layout::row_major(&[3, 2])?, &Layout::new(&[3, 2], &[2, 3], 0)?, |i| i as u8)
    });
}

#[test]
fn thirty_two_axes_that_do_not_merge() {
    on_best(|s| {
        let strides: Vec<isize> = (0..32).map(|axis| 1 + axis % 2 * 2).collect();
        let x = s.upload(&(0..=64).collect::<Vec<u32>>())?;
        let first = strided_iter(x.view(Layout::new(&[2; 32], &strides, 0)?)?).take(5);
        assert_eq!(first.to_vec().run(s)?, [0, 3, 1, 4, 3]);
        Ok(())
    });
}

#[test]
fn long_thin_transposes_fit_a_grid() {
    on_best(|s| {
        for (shape, axes) in [
            (&[8_400_000, 2][..], &[1, 0][..]),
            (&[2, 8_400_000], &[1, 0]),
            (&[70_000, 2, 3], &[0, 2, 1]),
        ] {
            let from = Layout::row_major(shape)?.permute(axes)?;
            check_copy(s, &from, &Layout::row_major(from.shape())?, |i| i as u8)?;
        }
        Ok(())
    });
}

#[test]
fn views_can_be_rearranged() {
    everywhere(|s| {
        let x = s.upload(&[0, 1, 2, 3, 4, 5])?;
        let (line, read) =
            (x.view(Layout::row_major(&[6])?)?, |view| strided_iter(view).to_vec().run(s));
        assert_eq!(read(line.clone().flip(0)?)?, [5, 4, 3, 2, 1, 0]);
        assert_eq!(read(line.clone().slice(0, .., -2)?)?, [5, 3, 1]);
        assert_eq!(read(line.clone().slice(0, 6.., 1)?.flip(0)?)?, []);
        assert_eq!(
            read(line.clone().flip(0)?.reshape(&[2, 3])?.permute(&[1, 0])?)?,
            [5, 2, 4, 1, 3, 0]
        );
        assert_eq!(read(line.clone().slice(0, 1..3, 1)?.broadcast(&[2, 2])?)?, [1, 2, 1, 2]);

        let mut y = s.full(7, -1)?;
        transform(line.slice(0, 2..5, 1)?, y.view_mut(Layout::new(&[3], &[1], 1)?)?).run(s)?;
        fill(y.view_mut(Layout::row_major(&[7])?)?.slice(0, .., 6)?, 8).run(s)?;
        assert_eq!(y.to_vec(s)?, [8, 2, 3, 4, -1, -1, 8]);
        Ok(())
    });
}

#[test]
fn each_fault_has_its_own_error() {
    everywhere(|s| {
        let (x, mut y, grid) = (s.zeros::<u8>(6)?, s.zeros::<u8>(6)?, Layout::row_major(&[2, 3])?);
        assert_error!(
            x.view(Layout::new(&[2, 3], &[3, 1], 1)?),
            OutOfBounds { lowest: 1, highest: 6, len: 6 }
        );
        assert_error!(x.view(Layout::new(&[3], &[-1], 1)?), OutOfBounds { lowest: -1, .. });
        assert_error!(Layout::new(&[3], &[isize::MAX], 0), Overflow { .. });
        assert_error!(Layout::new(&[2], &[isize::MIN], 0), Overflow { .. });
        assert_error!(Layout::new(&[1], &[1], usize::MAX), Overflow { .. });
        assert_error!(Layout::row_major(&[1 << 32, 0, 1 << 32]), Overflow { .. });
        assert_error!(Layout::row_major(&[1; 33]), RankTooLarge { rank: 33 });
        assert_error!(Layout::new(&[2, 3], &[1], 0), RankMismatch { axes: 2, strides: 1 });
        assert_error!(y.view_mut(Layout::new(&[2, 3], &[2, 1], 0)?), Overlap { .. });
        assert_error!(y.view_mut(Layout::new(&[2], &[0], 0)?), Overlap { .. });
        assert_error!(
            transform(x.view(grid.clone())?, y.view_mut(grid.reshape(&[3, 2])?)?).run(s),
            ShapeMismatch { .. }
        );
        assert_error!(grid.broadcast(&[4, 3]), ShapeMismatch { .. });
        assert_error!(grid.reshape(&[5]), ShapeMismatch { .. });
        assert_error!(grid.permute(&[1, 0])?.reshape(&[6]), ReshapeNeedsCopy { .. });
        assert_error!(grid.permute(&[1, 1]), BadPermutation { .. });
        assert_error!(grid.flip(2), BadAxis { axis: 2, rank: 2 });
        assert_error!(grid.slice(0, ..3, 1), BadRange { .. });
        assert_error!(grid.slice(0, .., 0), ZeroStep);
        Ok(())
    });
}

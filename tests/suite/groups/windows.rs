//! Folds of overlapping windows, and of overlapping views.

use super::assert_same;
use crate::{compose, everywhere, sized, then, words};
use warpiter::prelude::*;

/// The fold of each window. Each is joined from two windows of half its width.
fn folds(items: &[u32], width: usize) -> Vec<u32> {
    if width == 1 {
        return items.to_vec();
    }
    let (half, count) = (folds(items, width / 2), (items.len() + 1).saturating_sub(width));
    let even = |start: usize| then(half[start], half[start + width / 2]);
    (0..count)
        .map(
            |start| {
                if width % 2 == 1 {
                    then(even(start), items[start + width - 1])
                } else {
                    even(start)
                }
            },
        )
        .collect()
}

#[test]
fn windows_of_any_width_keep_their_operands_in_order() {
    everywhere(|s| {
        let all = words(1, sized(s, 3_000_000, 25_000));
        let (x, len) = (s.upload(&all)?, all.len());
        for (number, width) in [
            1,
            2,
            5,
            6,
            10,
            14,
            15,
            16,
            29,
            30,
            31,
            45,
            100,
            494,
            495,
            1000,
            4096,
            9000,
            20_000,
            len - 1,
            len,
            len + 1,
        ]
        .into_iter()
        .enumerate()
        {
            let skip = number % 3;
            let expected: Vec<_> =
                folds(&all[skip..], width).into_iter().map(|total| then(9, total)).collect();
            let mut y = s.zeros(expected.len())?;
            println!("windows of {width}");
            let job = x.slice(skip..)?.iter().windows(width).reduce(compose(), 9).store(&mut y);
            let mut memory = s.zeros(job.scratch_bytes()?)?;
            job.scratch(&mut memory).run(s)?;
            assert_same(&y.to_vec(s)?, &expected);
        }
        Ok(())
    });
}

#[test]
fn positions_count_from_each_windows_start() {
    everywhere(|s| {
        let items: Vec<u8> = words(2, 6000).iter().map(|&v| v as u8).collect();
        let x = s.upload(&items)?;
        for width in [1, 5, 70, 5000] {
            let first_least =
                |window: &[u8]| window.iter().copied().enumerate().min_by_key(|pair| pair.1);
            let expected: Vec<_> = items.windows(width).filter_map(first_least).collect();
            let mut y = s.zeros(expected.len())?;
            x.iter().windows(width).argmin().store(&mut y).run(s)?;
            assert_same(&y.to_vec(s)?, &expected);
        }
        Ok(())
    });
}

#[test]
fn a_sum_of_halves_is_rounded_once_for_each_window() {
    everywhere(|s| {
        let (x, mut y) = (s.full(3000, bf16::ONE)?, s.zeros(3000 - 1023)?);
        x.iter().windows(1024).sum().store(&mut y).run(s)?;
        assert_same(&y.to_vec(s)?, &[bf16::from_f32(1024.0); 3000 - 1023]);
        Ok(())
    });
}

#[test]
fn filters_over_overlapping_views_keep_c_order() {
    everywhere(|s| {
        for [images, height, width, down, across] in [
            [1, 60, 70, 3, 3],
            [3, 21, 40, 2, 5],
            [1, 45, 90, 9, 2],
            [1, 3000, 1, 13, 1],
            [2, 5, 400, 4, 1],
        ] {
            let items = words(3, images * height * width);
            let (rows, columns) = (height - down + 1, width - across + 1);
            let strides = [height * width, width, 1, width, 1].map(|stride| stride as isize);
            let (x, mut y) = (s.upload(&items)?, s.zeros(images * rows * columns)?);
            let patches =
                x.view(Layout::new(&[images, rows, columns, down, across], &strides, 0)?)?;
            reduce_axes(patches, &[3, 4], &mut y, compose(), 9).run(s)?;
            let patch = |output: usize| {
                let corner = (output / columns / rows * height + output / columns % rows) * width
                    + output % columns;
                (0..down * across)
                    .map(|k| items[corner + k / across * width + k % across])
                    .fold(9, then)
            };
            assert_same(&y.to_vec(s)?, &(0..y.len()).map(patch).collect::<Vec<_>>());
        }
        Ok(())
    });
}

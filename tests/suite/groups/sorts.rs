//! Sorts and top-k within groups.

use super::{Case, assert_same, for_each_grouping};
use crate::{assert_error, everywhere, on_best, words};
use std::cmp::Reverse;
use warpiter::prelude::*;

/// Each item after its position, greatest first and stable.
fn ranked<T: Copy + Ord>(items: Vec<T>) -> Vec<(usize, T)> {
    let mut pairs: Vec<_> = items.into_iter().enumerate().collect();
    pairs.sort_by_key(|pair| Reverse(pair.1));
    pairs
}

fn keys(len: usize) -> Vec<i32> {
    words(1, len).iter().map(|&v| (v % 5000) as i32 - 2500).collect()
}

#[test]
fn groups_are_sorted_stably() {
    on_best(|s| {
        for_each_grouping!(s, keys, |groups, case, x| {
            if case.len <= 1 << 21 {
                let (mut y, mut at) = (s.full(case.len, 9)?, s.full(case.len, 9u32)?);
                groups()?.sort().descending().store(&mut y).run(s)?;
                groups()?.argsort().by_key(op!(|v: i32| -v)).store(&mut at).run(s)?;
                let expected = case.per_item(x, (9, 9), ranked);
                assert_same(
                    &at.to_vec(s)?
                        .into_iter()
                        .map(|at| at as usize)
                        .zip(y.to_vec(s)?)
                        .collect::<Vec<_>>(),
                    &expected,
                );
            }
        });
        Ok(())
    });
}

#[test]
fn top_k_of_rows_is_the_start_of_a_stable_sort() {
    let orders: [fn(usize) -> Vec<i32>; 4] = [
        keys,
        |len| (0..len as i32).collect(),
        |len| vec![3; len],
        // A sample of neighbours at even distances can see only the great items, or none of them.
        |len| {
            (0..len)
                .map(|i| if i % 256 < 32 { 1_000_000 + (i * 7919 % 1000) as i32 } else { i as i32 })
                .collect()
        },
    ];
    everywhere(|s| {
        let mut shapes = vec![
            [30, 10, 10],
            [9, 100, 7],
            [3, 513, 1],
            [2, 4096, 1024],
            [2, 9001, 50],
            [1, 8192, 1400],
            [1, 4000, 2000],
            [700, 1, 1],
            [300, 8, 3],
            [5, 1000, 50],
            [3, 2048, 17],
            [2, 3000, 300],
            [1, 20_000, 2048],
            [1, 9000, 3000],
            [1, 70_001, 300],
        ];
        if s.device().is_cuda() {
            shapes.extend([
                [40, 32_768, 1024],
                [5, 131_072, 50],
                [1, 3_000_001, 1000],
                [2000, 1000, 8],
            ]);
        }
        for ([count, width, k], order) in
            shapes.into_iter().flat_map(|shape| orders.map(|order| (shape, order)))
        {
            let (items, case) = (order(count * width), Case::lanes([count, width, 1]));
            let (x, mut at, mut best) =
                (s.upload(&items)?, s.zeros(count * k)?, s.zeros(count * k)?);
            println!("top {k} of {count} rows of {width}");
            x.iter().rows(width).top_k(k).store((&mut at, &mut best)).run(s)?;
            let expected: Vec<_> =
                case.items(&items).flat_map(|row| ranked(row).into_iter().take(k)).collect();
            assert_same(
                &at.to_vec(s)?.into_iter().zip(best.to_vec(s)?).collect::<Vec<_>>(),
                &expected,
            );
        }
        Ok(())
    });
}

/// Checks top-k and both sorts of rows, by the key that `$key` makes from a word.
macro_rules! check_keys {
    ($s:ident, $shapes:expr, $key:expr) => {
        for [count, width, k] in $shapes {
            let items: Vec<_> = words(3, count * width).into_iter().map($key).collect();
            let rows: Vec<_> = items.chunks(width).map(|row| ranked(row.to_vec())).collect();
            let (x, mut best) = ($s.upload(&items)?, $s.zeros(count * k)?);
            println!("top {k} of {count} rows of {width}");
            x.iter().rows(width).top_k(k).store(&mut best).run($s)?;
            assert_same(
                &best.to_vec($s)?,
                &rows.iter().flat_map(|row| row[..k].to_vec()).collect::<Vec<_>>(),
            );
            if k == width {
                let (mut at, mut sorted) = ($s.zeros::<u16>(x.len())?, $s.zeros(x.len())?);
                x.iter().rows(width).argsort().descending().store(&mut at).run($s)?;
                x.iter().rows(width).sort().descending().store(&mut sorted).run($s)?;
                let found = at.to_vec($s)?.into_iter().map(usize::from).zip(sorted.to_vec($s)?);
                assert_same(&found.collect::<Vec<_>>(), &rows.concat());
            }
        }
    };
}

#[test]
fn rows_are_ranked_by_keys_of_any_size() {
    everywhere(|s| {
        let mut shapes = vec![
            [50, 5, 5],
            [9, 200, 9],
            [2, 1024, 1024],
            [2, 2500, 2500],
            [1, 30_000, 100],
            [1, 65_536, 7],
        ];
        if s.device().is_cuda() {
            shapes.extend([[130, 4097, 4097], [200, 20_001, 20_001], [3, 65_537, 1500]]);
        }
        check_keys!(s, shapes.clone(), |word| word as u8);
        check_keys!(s, shapes.clone(), |word| word as i16);
        check_keys!(s, shapes, |word| (u64::from(word % 7), (word >> 8) as i8));
        Ok(())
    });
}

#[test]
fn many_long_rows_are_sorted_stably() {
    everywhere(|s| {
        let (items, width) = (words(4, 128 * 4500), 4500);
        let (x, mut y) = (s.upload(&items)?, s.zeros(items.len())?);
        x.iter().rows(width).sort().by_key(op!(|v: u32| v as i16 / 8)).store(&mut y).run(s)?;
        let mut expected = items;
        expected.chunks_mut(width).for_each(|row| row.sort_by_key(|&v| v as i16 / 8));
        assert_same(&y.to_vec(s)?, &expected);
        Ok(())
    });
}

#[test]
fn top_k_follows_a_chain_over_segments() {
    everywhere(|s| {
        for offsets in [vec![1u32, 4, 9, 40], vec![0, 3, 70_000, 70_900]] {
            let case = Case::segments(&offsets);
            let items = keys(case.len);
            let (x, offsets, mut y) = (s.upload(&items)?, s.upload(&offsets)?, s.zeros(9)?);
            let below_top =
                || x.iter().segments(&offsets).with_fold(Max).map(op!(|(v, top)| top - v));
            let job = below_top().top_k(3).ascending().store(&mut y);
            let mut memory = s.full(job.scratch_bytes()?, 0xa5)?;
            job.scratch(&mut memory).run(s)?;
            let expected = case
                .items(&items)
                .map(ranked)
                .flat_map(|all| [0, 1, 2].map(|rank| (all[rank].0, all[0].1 - all[rank].1)));
            assert_same(&y.to_vec(s)?, &expected.collect::<Vec<_>>());
            below_top().top_k(4).ascending().store(&mut s.zeros(12)?).run(s)?;
            assert_error!(s.synchronize(), ShortGroup);
        }
        Ok(())
    });
}

#[test]
fn top_k_of_lanes_replaces_the_axis_and_orders_floats_as_sorts_do() {
    everywhere(|s| {
        for len in [6, 600] {
            let mut items = vec![-1.0; len * 2];
            items[..10].copy_from_slice(&[
                0.0,
                5.0,
                f32::NAN,
                7.0,
                -0.0,
                5.0,
                -3.0,
                f32::INFINITY,
                0.0,
                1.0,
            ]);
            let (x, mut at) = (s.upload(&items)?, s.zeros(6)?);
            x.shaped(&[len, 2])?
                .lanes(0)?
                .top_k(3)
                .store((&mut at, DiscardIterator::new()))
                .run(s)?;
            assert_eq!(at.to_vec(s)?, [1, 3, 0, 1, 2, 0]);
        }
        Ok(())
    });
}

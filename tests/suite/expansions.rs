//! `expand`, and `for_each` after it or after a filter.

use crate::{assert_error, compose, everywhere, on_best, on_gpu, prefix, sized, then, words};
use warpiter::prelude::*;

/// Lists of counts: none, all zeros, short, sparse, skewed, and with one row that gives most of the items.
fn all_counts(s: &Stream) -> Vec<Vec<u32>> {
    let len = sized(s, 1_000_003, 3001);
    let random = |count: fn(u32) -> u32| words(3, len).into_iter().map(count).collect::<Vec<_>>();
    let mut one_large = random(|word| word % 3);
    one_large[len / 3] = 5 * len as u32;
    vec![
        vec![],
        vec![0; 300],
        vec![1],
        vec![1024, 0, 1023, 1, 1025, 2048],
        vec![1; 128 * 9],
        random(|word| word % 7),
        random(|word| u32::from(word % 500 == 0) * 40),
        random(|word| (word % 64) >> (word / 64 % 8)),
        one_large,
    ]
}

/// Each item's row and number.
fn pairs(counts: &[u32]) -> Vec<(usize, usize)> {
    counts
        .iter()
        .enumerate()
        .flat_map(|(row, &count)| (0..count as usize).map(move |k| (row, k)))
        .collect()
}

#[device]
fn mixed(row: usize, k: usize) -> u32 {
    (row as u32).wrapping_mul(0x9e37_79b1) ^ (k as u32).wrapping_mul(0x85eb_ca6b) >> 3
}

#[test]
fn items_are_stored_counted_and_folded_in_order() {
    everywhere(|s| {
        for counts in all_counts(s) {
            let (x, all) = (s.upload(&counts)?, pairs(&counts));
            let all: Vec<_> = all.into_iter().map(|(row, k)| mixed(row, k)).collect();
            let items = x
                .iter()
                .enumerate()
                .expand(op!(|(_, count)| count))
                .map(op!(|((row, _), k)| mixed(row, k)));
            let (mut y, mut count) = (s.full(all.len() + 2, 7)?, s.zeros(1)?);
            items.store(&mut y, &mut count).run(s)?;
            assert!(prefix(s, &y, &count)? == all);
            assert_eq!(y.slice(all.len()..)?.to_vec(s)?, [7, 7]);
            assert_eq!(items.count().run(s)?, all.len());
            assert_eq!(items.sum().run(s)?, all.iter().fold(0u32, |a, &b| a.wrapping_add(b)));
            assert_eq!(items.reduce(compose()).run(s)?, all.iter().copied().reduce(then));
            let (some, kept) =
                (items.filter(op!(|v| v % 3 == 0)), all.into_iter().filter(|v| v % 3 == 0));
            assert!(some.to_vec().run(s)? == kept.clone().collect::<Vec<_>>());
            assert_eq!(some.max().run(s)?, kept.max());
        }
        Ok(())
    });
}

#[test]
fn rows_can_be_filtered_strided_large_and_counted_on_the_device() {
    everywhere(|s| {
        let counts: Vec<_> = words(4, 600).iter().map(|word| word % 9).collect();
        let (x, most) = (s.upload(&counts)?, s.upload(&[555usize])?);
        let turned = strided_iter(x.shaped(&[20, 30])?.permute(&[1, 0])?);
        let rows = turned.take(&most).map(op!(|count| [count; 20])).filter(op!(|row| row[0] != 4));
        let items = rows.expand(op!(|row| row[3])).map(op!(|(row, k)| [row[19] + k as u32; 6]));
        let rows = (0..555).map(|k| counts[k % 20 * 30 + k / 20]).filter(|&count| count != 4);
        let expected: Vec<_> =
            rows.flat_map(|count| (0..count).map(move |k| [count + k; 6])).collect();
        let (mut y, mut count) = (s.zeros(expected.len())?, s.zeros(1)?);
        let job = items.store(&mut y, &mut count);
        let mut memory = s.full(job.scratch_bytes()?, 0xff)?;
        job.scratch(&mut memory).run(s)?;
        assert!(prefix(s, &y, &count)? == expected);
        Ok(())
    });
}

#[test]
fn floats_repeat_and_halves_are_summed_in_f32() {
    everywhere(|s| {
        let rows = CountingIterator::new(0usize).take(sized(s, 100_000, 200));
        let items =
            rows.expand(op!(|row| row % 50)).map(op!(|(row, k)| mixed(row, k) as f32 / 3e9));
        let (mut total, sum) = (s.zeros(1)?, items.sum());
        let mut memory = s.full(sum.scratch_bytes()?, 0xff)?;
        sum.store(&mut total).scratch(&mut memory).run(s)?;
        assert_eq!(total.to_vec(s)?, [items.sum().run(s)?]);
        let ones = rows.take(2).expand(op!(|_| 4096)).map(op!(|_| bf16::ONE));
        assert_eq!(ones.sum().run(s)?, bf16::from_f32(8192.0));
        Ok(())
    });
}

#[test]
fn for_each_gets_each_item_once() {
    everywhere(|s| {
        for counts in all_counts(s) {
            let (x, mut sums) = (s.upload(&counts)?, s.zeros::<u64>(counts.len())?);
            let (rows, cells) =
                (x.iter().enumerate().filter(op!(|(_, count)| count != 2)), sums.atomic());
            rows.expand(op!(|(_, count)| count))
                .for_each(op!(|((row, _), k)| {
                    cells[row].fetch_add(2 * k as u64 + 1);
                }))
                .run(s)?;
            rows.for_each(op!(|(row, _)| {
                cells[row].fetch_add(1);
            }))
            .run(s)?;
            let expected = counts
                .iter()
                .map(|&count| if count == 2 { 0 } else { u64::from(count).pow(2) + 1 });
            assert!(sums.to_vec(s)? == expected.collect::<Vec<_>>());
        }
        Ok(())
    });
}

#[test]
fn bad_counts_too_little_room_and_panics_are_errors() {
    everywhere(|s| {
        for counts in [vec![3, -1, 3], vec![i64::MAX], vec![1 << 52; 5000]] {
            assert_error!(
                s.upload(&counts)?.iter().expand(op!(|count| count)).count().run(s),
                BadCount
            );
            while s.synchronize().is_err() {}
        }
        let (x, bad) = (s.upload(&[5000i64, 1 << 50])?, s.full(900, 4i64)?);
        let (mut y, mut count) = (s.zeros(4100)?, s.zeros(1)?);
        let numbers =
            |rows| x.iter().take(rows).expand(op!(|count| count)).map(op!(|(_, k)| k + 1));
        assert_eq!(numbers(2).count().run(s)?, (1 << 50) + 5000);
        numbers(2).store(y.slice_mut(..2000)?, &mut count).run(s)?;
        assert_error!(s.synchronize(), OutputTooShort);
        numbers(1).filter(op!(|k| k % 2 == 0)).store(y.slice_mut(..2000)?, &mut count).run(s)?;
        assert_error!(s.synchronize(), OutputTooShort);
        assert_eq!(y.slice(2000..)?.to_vec(s)?, [0; 2100]);
        assert_error!(numbers(1).store(&mut y, &mut s.zeros(0)?).run(s), TooShort { .. });
        for [row, number] in [[700, 9], [900, 3]] {
            let items = bad.iter().enumerate().expand(op!(|(own, count)| {
                assert!(own != row);
                count
            }));
            assert_error!(items.map(op!(|(_, k)| 10 / (k ^ number))).sum().run(s), Panic { .. });
            while s.synchronize().is_err() {}
        }
        assert_eq!(numbers(1).sum().run(s)?, 2500 * 5001);
        Ok(())
    });
}

#[test]
fn an_expansion_runs_again_in_a_graph() {
    on_best(|s| {
        let mut flow = Flow::new(s.device());
        let (mut counts, mut total) = (flow.empty::<usize>(&[300])?, flow.empty::<usize>(&[2])?);
        let graph = flow.record(|flow| {
            flow.task((&counts, total.write()), |s, (counts, total)| {
                let (items, (sum, odd)) = (
                    counts.iter().expand(op!(|count| count)).map(op!(|(_, k)| k)),
                    total.split_at(1)?,
                );
                items.sum().store(sum).run(s)?;
                items.filter(op!(|k| k % 2 == 1)).count().store(odd).run(s)
            })
        })?;
        for count in [900, 5, 0] {
            flow.task(counts.write(), |s, counts| fill(counts, count).run(s))?;
            flow.launch(&graph)?;
            assert_eq!(flow.wait(&total)?, [300 * (0..count).sum::<usize>(), 300 * (count / 2)]);
        }
        Ok(())
    });
}

#[test]
#[cfg_attr(not(gpu), ignore = "needs a GPU")]
fn rows_and_items_count_past_two_to_the_32() {
    on_gpu(|s| {
        let rows = CountingIterator::new(0usize).take(5 << 30);
        let items = rows.expand(op!(|row| if row == 9 << 29 { 3usize << 31 } else { row >> 32 }));
        assert_eq!(items.count().run(s)?, (7 << 30) - 1);
        assert_eq!(items.max().run(s)?, Some(((5 << 30) - 1, (3 << 31) - 1)));
        Ok(())
    });
}

#[test]
fn a_long_row_among_short_ones_numbers_its_items() {
    everywhere(|s| {
        let counts = [3u32, 0, 140_001, 0, 2];
        let expected =
            counts.iter().flat_map(|&count| (0..count as usize).map(move |k| (count, k)));
        assert!(
            s.upload(&counts)?.iter().expand(op!(|count| count)).to_vec().run(s)?
                == expected.collect::<Vec<_>>()
        );
        Ok(())
    });
}

#[test]
#[cfg_attr(not(gpu), ignore = "needs a GPU")]
fn a_warp_walks_more_items_than_it_can_pack_at_once() {
    on_gpu(|s| {
        let counts = [5, (5usize << 36) + 1, 7];
        let expected =
            counts.iter().map(|&n| n as u128 * (n as u128 - 1) / 2).sum::<u128>() as usize;
        assert_eq!(
            s.upload(&counts)?
                .iter()
                .expand(op!(|count| count))
                .map(op!(|(_, k)| k))
                .sum()
                .run(s)?,
            expected
        );
        Ok(())
    });
}

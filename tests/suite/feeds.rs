//! Filters, joins and expansions that feed each other, histograms and the keyed jobs.

use crate::aggregations::{by_key, grouped};
use crate::captures::Captured;
use crate::{assert_error, compose, everywhere, on_best, on_gpu, prefix, sized, then, words};
use warpiter::prelude::*;

/// Seeded counts below `most`, of which one is as large as all the others.
fn counts(rows: usize, most: u32) -> Vec<u32> {
    let mut counts: Vec<_> = words(1, rows).iter().map(|word| word % most).collect();
    counts.insert(rows / 3, counts.iter().sum());
    counts
}

/// Each row's number, with each of its items' numbers.
fn steps(counts: &[u32]) -> impl Iterator<Item = (u32, u32)> + Clone {
    (0..).zip(counts).flat_map(|(row, &count)| (0..count).map(move |k| (row, k)))
}

/// The same on a device, without the items whose two numbers are equal.
macro_rules! steps {
    ($counts:expr) => {
        $counts
            .iter()
            .enumerate()
            .expand(op!(|(_, count)| count))
            .map(op!(|((row, _), k)| (row as u32, k as u32)))
            .filter(op!(|(row, k)| row != k))
    };
}

/// Numbers of rows. On a real device, the last makes several batches.
fn sizes(s: &Stream) -> [usize; 3] {
    [0, 50, if *s.device() == Device::emulated() { 1500 } else { sized(s, 900_000, 75_000) }]
}

#[test]
fn expansions_and_joins_feed_each_other_in_order_whatever_the_skew() {
    let right: Vec<_> = words(2, 300).iter().map(|word| word % 400).collect();
    let matches = |key: u32| (0..right.len()).filter(|&row| right[row] == key).collect::<Vec<_>>();
    let matches: Vec<_> = (0..500).map(matches).collect();
    everywhere(|s| {
        let index = HashIndex::build(&s.upload(&right)?).run(s)?;
        for rows in sizes(s) {
            let (counts, heavy) = (counts(rows / 4, 8), rows as u32);
            let x = s.upload(&counts)?;
            let twice =
                || steps!(x).expand(op!(|(row, k)| if (row, k) == (7, 0) { heavy } else { k % 3 }));
            let pairs = steps(&counts).filter(|(row, k)| row != k);
            let expected = pairs.flat_map(|step| {
                (0..if step == (7, 0) { heavy } else { step.1 % 3 })
                    .map(move |k| (step, k as usize))
            });
            assert!(
                twice().to_vec().run(s)? == expected.clone().collect::<Vec<_>>(),
                "{rows} rows"
            );
            let keys = twice().map(op!(|((row, j), k)| (row + j + k as u32) % 500));
            let found = keys
                .join(&index, op!(|key| key))
                .map(op!(|(key, row)| key << 16 | row as u32))
                .reduce(compose());
            let keys = expected.map(|((row, j), k)| (row + j + k as u32) % 500);
            let expected = keys.flat_map(|key| {
                matches[key as usize].iter().map(move |&row| key << 16 | row as u32)
            });
            assert_eq!(found.run(s)?, expected.reduce(then), "{rows} rows");
        }
        let odd = CountingIterator::new(0u32).take(500).filter(op!(|key| key % 2 == 1));
        let expected = (1..500).step_by(2).flat_map(|key| {
            let rows = &matches[key as usize];
            (0..rows.len().max(1)).map(move |k| (key, rows.get(k).copied()))
        });
        assert_eq!(
            odd.left_join(&index, op!(|key| key)).to_vec().run(s)?,
            expected.collect::<Vec<_>>()
        );
        Ok(())
    });
}

#[test]
fn an_expansion_is_folded_by_index_in_order_and_a_bad_index_is_an_error() {
    everywhere(|s| {
        for (rows, bins) in sizes(s).into_iter().flat_map(|rows| [(rows, 9), (rows, 200_000)]) {
            let (counts, mut expected) = (counts(rows, 12), words(4, bins as usize));
            let (x, mut table) = (s.upload(&counts)?, s.upload(&expected)?);
            let pairs =
                |bins: u32| steps!(x).map(op!(|(row, k)| ((row + k) % bins, row ^ k << 16)));
            let job = pairs(bins).reduce_by_index(&mut table, compose());
            let mut memory = s.full(job.scratch_bytes()?, 0xa5)?;
            job.scratch(&mut memory).run(s)?;
            for (row, k) in steps(&counts).filter(|(row, k)| row != k) {
                let bin = &mut expected[((row + k) % bins) as usize];
                *bin = then(*bin, row ^ k << 16);
            }
            assert!(table.to_vec(s)? == expected, "{rows} rows, {bins} bins");
            if rows > 0 && (bins == 9 || rows > 10_000) {
                pairs(bins + 1).reduce_by_index(&mut table, compose()).run(s)?;
                assert_error!(table.to_vec(s), BadIndex { .. });
                let _ = s.synchronize();
            }
        }
        Ok(())
    });
}

#[test]
fn an_expansion_is_grouped_in_order_with_scratch_that_follows_the_room() {
    everywhere(|s| {
        for (rows, keys) in sizes(s).into_iter().flat_map(|rows| [(rows, 9), (rows, 1 << 20)]) {
            let counts = counts(rows, 12);
            let (x, pairs) = (s.upload(&counts)?, steps(&counts).filter(|(row, k)| row != k));
            let expected = grouped(pairs.map(|(row, k)| ((row + k) % keys, row ^ k << 16)), then);
            let groups = || {
                steps!(x)
                    .map(op!(|(row, k)| ((row + k) % keys, row ^ k << 16)))
                    .group_reduce(compose())
            };
            assert_eq!(groups().count().run(s)?, expected.len());
            let (mut found, mut count) = (s.zeros(expected.len())?, s.zeros(1)?);
            let job = groups().store(&mut found, &mut count);
            let mut memory = s.full(job.scratch_bytes()?, 0xa5)?;
            assert!(memory.len() < 60 * expected.len() + (40 << 20));
            job.scratch(&mut memory).run(s)?;
            assert!(by_key(prefix(s, &found, &count)?) == expected, "{rows} rows, {keys} keys");
            if let Some(short) = expected.len().checked_sub(1) {
                groups().store(found.slice_mut(..short)?, &mut count).run(s)?;
                assert_error!(count.to_vec(s), OutputTooShort);
                let _ = s.synchronize();
            }
        }
        Ok(())
    });
}

#[test]
fn batches_loop_inside_a_graph_and_a_panic_there_names_the_task() {
    on_best(|s| {
        let counts = counts(sizes(s)[2], 12);
        let pairs = steps(&counts)
            .filter(|(row, k)| row != k)
            .map(|(row, k)| ((row + k) % 1000, row ^ k << 16));
        let (expected, mut flow) =
            (grouped(pairs, then), Flow::builder().backend(Backend::Graph).on(s.device()));
        let (x, mut found, mut count) =
            (flow.import(&counts[..])?, flow.empty(&[1000])?, flow.empty(&[1])?);
        for keys in [1000, 0] {
            flow.task((&x, found.write(), count.write()), |s, (x, found, count)| {
                let pairs = steps!(x).map(op!(|(row, k)| ((row + k) % keys, row ^ k << 16)));
                pairs.group_reduce(compose()).sorted().store(found, count).run(s)
            })?;
            match flow.wait(&found) {
                Err(warpiter::Error::Task { name, .. }) => {
                    assert!(keys == 0 && name.contains("feeds.rs"))
                }
                found => assert!(keys > 0 && found? == expected),
            }
        }
        Ok(())
    });
}

#[test]
#[cfg_attr(not(gpu), ignore = "needs a GPU")]
fn batches_loop_inside_a_callers_graph_as_often_as_each_replay_needs() {
    on_gpu(|s| {
        let (mut x, mut table) = (s.zeros::<u32>(100)?, s.zeros::<u32>(200_000)?);
        let (graph, ()) = Captured::of(s, || {
            let pairs = x.iter().expand(op!(|count| count)).map(op!(|(_, k)| (k, 1)));
            pairs.reduce_by_index(&mut table, Sum).run(s)
        })?;
        for count in [50_000, 7, 200_000] {
            fill(&mut x, count).run(s)?;
            graph.launch(s, 1);
        }
        let expected = (0..200_000).map(|k| 100 * (1 + u32::from(k < 7) + u32::from(k < 50_000)));
        assert!(table.to_vec(s)? == expected.collect::<Vec<_>>());
        Ok(())
    });
}

#[test]
fn filters_and_expansions_feed_histograms() {
    everywhere(|s| {
        for (rows, bins) in sizes(s).into_iter().flat_map(|rows| [(rows, 5), (rows, 70_000)]) {
            let counts = counts(rows, 12);
            let (x, mut found) = (s.upload(&counts)?, s.full(bins, 9u32)?);
            let histogram = |samples: &mut dyn Iterator<Item = u32>| {
                let mut counts = vec![0; bins];
                samples.filter(|&v| v < 2 * bins as u32).for_each(|v| counts[v as usize / 2] += 1);
                counts
            };
            x.iter()
                .filter(op!(|v| v % 3 > 0))
                .histogram_even(&mut found, 0..2 * bins as u32)
                .run(s)?;
            assert!(
                found.to_vec(s)? == histogram(&mut counts.iter().copied().filter(|v| v % 3 > 0))
            );
            let edges = CountingIterator::new(0u32).step_by(2).take(bins + 1);
            steps!(x).map(op!(|(_, k)| k)).histogram_range(edges, &mut found).run(s)?;
            assert!(
                found.to_vec(s)?
                    == histogram(
                        &mut steps(&counts).filter(|(row, k)| row != k).map(|step| step.1)
                    )
            );
        }
        Ok(())
    });
}

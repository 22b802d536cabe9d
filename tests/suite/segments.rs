//! Folds by offsets, by size and by key.

use crate::{LENGTHS, assert_error, compose, everywhere, noise, prefix, runs, sized, then, words};
use warpiter::Result;
use warpiter::prelude::*;

/// Offsets from `start` to `end`, of segments with up to `longest` items.
pub fn offsets(start: usize, end: usize, longest: u64) -> Vec<u32> {
    let mut offsets = vec![start as u32];
    for bits in noise(longest) {
        let next = (offsets[offsets.len() - 1] + (bits % (longest + 1)) as u32).min(end as u32);
        offsets.push(next);
        if next as usize == end {
            break;
        }
    }
    offsets
}

fn folds<T: Copy>(items: &[T], offsets: &[u32], init: T, op: impl Fn(T, T) -> T) -> Vec<T> {
    let fold =
        |pair: &[u32]| items[pair[0] as usize..pair[1] as usize].iter().copied().fold(init, &op);
    offsets.windows(2).map(fold).collect()
}

fn check(s: &Stream, len: usize, offsets: &[u32]) -> Result<()> {
    let (items, mut y) = (words(1, len), s.zeros(offsets.len() - 1)?);
    segmented_reduce(&s.upload(&items)?, &s.upload(offsets)?, &mut y, compose(), 3).run(s)?;
    assert!(
        y.to_vec(s)? == folds(&items, offsets, 3, then),
        "{len} items, {} offsets",
        offsets.len()
    );
    Ok(())
}

#[test]
fn segments_of_every_length() {
    everywhere(|s| {
        let large = sized(s, 20_000_003, 200_003);
        for longest in [1, 10, 300, 5000, 150_000] {
            for len in [0, 1, 33, 4097, if longest < 300 { large / 8 } else { large }] {
                check(s, len, &offsets(0, len, longest))?;
            }
        }
        check(s, 9, &[4])?;
        check(s, 50_000, &offsets(1001, 40_007, 9000))?;
        // One segment with half of the items, and a long row of empty ones.
        let half = large / 4;
        check(
            s,
            2 * half,
            &[
                offsets(0, half / 2, 10),
                vec![half as u32; 9000],
                offsets(half + half / 2, 2 * half, 10),
            ]
            .concat(),
        )
    });
}

#[test]
fn evenly_spread_segments_with_a_few_longer_ones() {
    everywhere(|s| {
        for (len, longest) in [(3000, 6), (sized(s, 3_000_000, 70_000), 12)] {
            let mut cuts = offsets(3, len, longest);
            // Joining neighbours makes segments that are too long for a thread, some of them in one warp.
            for (at, count) in [(700, 40), (650, 30), (90, 200), (0, 25)] {
                cuts.drain(at..at + count);
            }
            check(s, len + 2, &cuts)?;
            for (at, offset) in [(5, 0), (333, len as u32 + 3)] {
                let mut bad = cuts.clone();
                bad[at] = offset;
                let (x, mut y) = (s.zeros::<u32>(len + 2)?, s.zeros(cuts.len() - 1)?);
                segmented_reduce(&x, &s.upload(&bad)?, &mut y, compose(), 3).run(s)?;
                assert_error!(s.synchronize(), BadOffsets);
            }
        }
        let len = sized(s, 6_000_000, 60_000);
        check(s, len, &offsets(0, len, 1000))
    });
}

#[test]
fn bytes_wide_items_and_items_outside_every_segment() {
    everywhere(|s| {
        let cuts = [offsets(5, 3000, 12), offsets(3000, 90_000, 20_000)].concat();
        let (bytes, o) = (runs(90_007, 2), s.upload(&cuts)?);
        let mut y = s.zeros(cuts.len() - 1)?;
        segmented_reduce(&s.upload(&bytes)?, &o, &mut y, Sum, 1).run(s)?;
        assert!(y.to_vec(s)? == folds(&bytes, &cuts, 1, u8::wrapping_add));

        let cuts = &cuts[..cuts.partition_point(|&cut| cut <= 3000)];
        let ranges = CountingIterator::new(0u32).map(op!(|i| {
            assert!((5..3000).contains(&i));
            (i, i + 1, [0u64; 8])
        }));
        let join = op!(|a: (u32, u32, [u64; 8]), b: (u32, u32, [u64; 8])| {
            assert!(a.1 == b.0 || a.1 == 0);
            (if a.1 == 0 { b.0 } else { a.0 }, b.1, b.2)
        });
        let mut y = s.zeros(cuts.len() - 1)?;
        segmented_reduce(ranges, o.slice(..cuts.len())?, &mut y, join, (0, 0, [0; 8])).run(s)?;
        let expected =
            cuts.windows(2).map(|pair| if pair[0] < pair[1] { (pair[0], pair[1]) } else { (0, 0) });
        assert!(y.to_vec(s)?.into_iter().map(|range| (range.0, range.1)).eq(expected));
        Ok(())
    });
}

#[test]
fn bad_offsets_are_errors_and_write_nothing_stray() {
    everywhere(|s| {
        let (x, good) = (s.zeros::<u32>(60_000)?, offsets(0, 60_000, 40));
        let mut y = s.full(good.len() + 1, 9)?;
        for (at, offset) in [
            (0, 500),
            (1, 60_001),
            (31, 0),
            (700, 59_000),
            (good.len() / 2, 1),
            (good.len() - 1, u32::MAX),
            (good.len() - 1, 0),
        ] {
            let mut bad = good.clone();
            bad[at] = offset;
            segmented_reduce(&x, &s.upload(&bad)?, y.slice_mut(1..good.len())?, compose(), 3)
                .run(s)?;
            assert_error!(s.synchronize(), BadOffsets);
        }
        assert_eq!([y.slice(..1)?.to_vec(s)?, y.slice(good.len()..)?.to_vec(s)?], [[9], [9]]);
        assert_error!(
            segmented_reduce(&x, &s.upload(&good)?, &mut y, compose(), 3).run(s),
            LengthMismatch { .. }
        );
        check(s, 60_000, &good)
    });
}

#[test]
fn segments_of_one_size() {
    everywhere(|s| {
        for (segments, size) in [
            (0, 5),
            (3, 0),
            (1000, 3),
            (9, 127),
            (11, 131),
            (5, 2051),
            (7, 4099),
            (3, 9001),
            (1, 70_001),
        ] {
            let (items, cuts): (_, Vec<_>) =
                (words(2, segments * size), (0..=segments).map(|k| (k * size) as u32).collect());
            let (x, mut y) = (s.upload(&items)?, s.zeros(segments)?);
            segmented_reduce_fixed(&x, size, &mut y, compose(), 3).run(s)?;
            assert!(y.to_vec(s)? == folds(&items, &cuts, 3, then));
            segmented_reduce_fixed(x.iter().rev(), size, &mut y, compose(), 3).run(s)?;
            assert!(
                y.to_vec(s)?
                    == folds(&items.iter().rev().copied().collect::<Vec<_>>(), &cuts, 3, then)
            );
        }
        let job =
            segmented_reduce_fixed(&s.zeros::<u32>(7)?, 3, &mut s.zeros(2)?, compose(), 3).run(s);
        assert_error!(job, LengthMismatch { expected: 6, found: 7 });
        Ok(())
    });
}

#[test]
fn runs_of_keys() {
    everywhere(|s| {
        let lengths = LENGTHS.into_iter().chain([1024, 8192, 300_001]);
        for (len, mean) in lengths.zip([1, 3, 40, 20_000].into_iter().cycle()) {
            let (keys, values) = (runs(len, mean), words(3, len));
            let pairs: Vec<_> = keys.iter().copied().zip(values.iter().copied()).collect();
            let groups: Vec<_> = pairs.chunk_by(|a, b| a.0 / 2 == b.0 / 2).collect();
            let (k, v, mut count) = (s.upload(&keys)?, s.upload(&values)?, s.full(1, 9)?);
            let (mut names, mut folds) = (s.zeros(groups.len())?, s.zeros(groups.len())?);
            reduce_by_key(&k, &v, &mut names, &mut folds, &mut count, compose())
                .by(op!(|a, b| a / 2 == b / 2))
                .run(s)?;
            let expected = groups
                .iter()
                .map(|group| (group[0].0, group.iter().map(|pair| pair.1).reduce(then).unwrap()));
            assert!(
                prefix(s, &names, &count)?.into_iter().zip(folds.to_vec(s)?).eq(expected),
                "{len}"
            );

            let (mut names, mut lengths) = (s.zeros(len)?, s.zeros(len)?);
            run_length_encode(&k, &mut names, &mut lengths, &mut count).run(s)?;
            let expected = keys.chunk_by(u8::eq).map(|run| (run[0], run.len()));
            assert!(
                prefix(s, &names, &count)?.into_iter().zip(lengths.to_vec(s)?).eq(expected),
                "{len}"
            );
        }
        let (k, mut count) = (s.upload(&[1u8, 2, 3])?, s.zeros(1)?);
        for room in [[2, 3], [3, 2]] {
            let (mut names, mut lengths) = (s.full(4, 9)?, s.full(4, 9)?);
            run_length_encode(
                &k,
                names.slice_mut(..room[0])?,
                lengths.slice_mut(..room[1])?,
                &mut count,
            )
            .run(s)?;
            assert_error!(s.synchronize(), OutputTooShort);
            assert_eq!(
                (names.slice(room[0]..)?.to_vec(s)?[0], lengths.slice(room[1]..)?.to_vec(s)?[0]),
                (9, 9)
            );
        }
        Ok(())
    });
}

#[test]
fn a_few_short_segments_go_whole_to_teams_of_any_size() {
    everywhere(|s| {
        let host = words(2, sized(s, 3_000_000, 20_000));
        let bytes: Vec<_> = host.iter().map(|&v| v as u8).collect();
        let (x, b) = (s.upload(&host)?, s.upload(&bytes)?);
        for segments in [3, 7, 15, 30, 70].map(|count| count * sized(s, 100, 1)) {
            let cuts = offsets(3, host.len() - 2, (2 * host.len() / segments) as u64);
            let (o, mut y, mut sums) =
                (s.upload(&cuts)?, s.zeros(cuts.len() - 1)?, s.zeros(cuts.len() - 1)?);
            segmented_reduce(&x, &o, &mut y, compose(), 3).run(s)?;
            assert!(y.to_vec(s)? == folds(&host, &cuts, 3, then), "{segments} segments");
            segmented_reduce(&b, &o, &mut sums, Sum, 1).run(s)?;
            assert!(sums.to_vec(s)? == folds(&bytes, &cuts, 1, u8::wrapping_add));
        }
        for bad in [[0, 900, 800, 2000], [0, 900, 1000, 2001]] {
            let mut y = s.zeros(3)?;
            segmented_reduce(x.slice(..2000)?, &s.upload(&bad)?, &mut y, compose(), 3).run(s)?;
            assert_error!(s.synchronize(), BadOffsets);
        }
        Ok(())
    });
}

#[test]
fn a_few_tiny_segments_go_whole_to_threads() {
    everywhere(|s| {
        for longest in [3, 32, 33] {
            check(s, 9000, &offsets(5, 8990, longest))?;
        }
        let (x, good) = (s.zeros::<u32>(3000)?, offsets(0, 3000, 9));
        for (at, offset) in [(70, 0), (good.len() - 1, 3001)] {
            let (mut bad, mut y) = (good.clone(), s.zeros(good.len() - 1)?);
            bad[at] = offset;
            segmented_reduce(&x, &s.upload(&bad)?, &mut y, compose(), 3).run(s)?;
            assert_error!(s.synchronize(), BadOffsets);
        }
        Ok(())
    });
}

//! Selections, partitions, `unique` and filters.

use crate::{LENGTHS, assert_error, everywhere, prefix, runs, words};
use warpiter::prelude::*;

fn below(bound: u32) -> impl Op<(u32,), Out = bool> + Copy {
    op!(|v| v < bound)
}

fn kept<T: Copy>(items: &[T], keeps: impl Fn(T) -> bool) -> Vec<T> {
    items.iter().copied().filter(|&item| keeps(item)).collect()
}

#[test]
fn order_is_kept_at_every_length_share_and_alignment() {
    everywhere(|s| {
        let bounds = [1 << 31, u32::MAX, 1 << 22, 0, 3 << 30].into_iter().cycle();
        for (case, (len, bound)) in
            LENGTHS.into_iter().chain([8192, 300_001]).zip(bounds).enumerate()
        {
            let (host, skip) = (words(1, len), (case % 4 / 3).min(len));
            let (x, items) = (s.upload(&host)?, &host[skip..]);
            let (x, expected) = (x.slice(skip..)?, kept(items, |v| v < bound));
            let (mut a, mut b, mut c, mut counts) =
                (s.full(len + 2, 9)?, s.zeros(len)?, s.zeros(len)?, s.full(2, 9)?);

            let to = case % 3 / 2;
            select(x, a.slice_mut(to..to + expected.len())?, &mut counts, below(bound)).run(s)?;
            assert!(
                a.to_vec(s)?
                    == [vec![9; to], expected.clone(), vec![9; len + 2 - to - expected.len()]]
                        .concat(),
                "{len}"
            );
            assert_eq!(counts.to_vec(s)?, [expected.len(), 9]);

            partition(x, &mut b, &mut c, &mut counts, below(bound)).run(s)?;
            assert!(prefix(s, &b, &counts)? == expected);
            assert!(c.to_vec(s)?.starts_with(&kept(items, |v| v >= bound)));

            let (low, middle) = (below(bound / 2), below(bound));
            three_way_partition(x, &mut a, &mut b, &mut c, &mut counts, low, middle).run(s)?;
            let parts = [
                kept(items, |v| v < bound / 2),
                kept(&expected, |v| v >= bound / 2),
                kept(items, |v| v >= bound),
            ];
            assert_eq!(counts.to_vec(s)?, [parts[0].len(), parts[1].len()]);
            for (output, part) in [a, b, c].iter().zip(parts) {
                assert!(output.to_vec(s)?.starts_with(&part), "{len}");
            }
        }
        Ok(())
    });
}

#[test]
fn by_flags_and_unique() {
    everywhere(|s| {
        for (len, mean) in LENGTHS.into_iter().zip([1, 3, 2, 5000].into_iter().cycle()) {
            let (keys, values) = (runs(len, mean), words(2, len));
            let (k, v, mut count) = (s.upload(&keys)?, s.upload(&values)?, s.zeros(1)?);
            let (mut names, mut firsts) = (s.zeros(len)?, s.zeros(len)?);

            let flags: Vec<_> = keys.iter().map(|key| key % 3 == 0).collect();
            select_flagged(&v, &s.upload(&flags)?, &mut firsts, &mut count).run(s)?;
            assert!(
                prefix(s, &firsts, &count)?.iter().eq(values
                    .iter()
                    .zip(flags)
                    .filter(|pair| pair.1)
                    .map(|pair| pair.0))
            );

            unique(&k, &mut names, &mut count).run(s)?;
            assert!(
                prefix(s, &names, &count)?.into_iter().eq(keys.chunk_by(u8::eq).map(|run| run[0]))
            );

            unique_by_key(&k, &v, &mut names, &mut firsts, &mut count)
                .by(op!(|a, b| a / 2 == b / 2))
                .run(s)?;
            let mut expected: Vec<_> = keys.into_iter().zip(values).collect();
            expected.dedup_by_key(|pair| pair.0 / 2);
            assert!(prefix(s, &names, &count)?.into_iter().zip(firsts.to_vec(s)?).eq(expected));
        }
        let (v, mut count) = (s.zeros::<u32>(3)?, s.zeros(1)?);
        assert_error!(
            select_flagged(&v, &s.zeros::<bool>(2)?, &mut s.zeros(3)?, &mut count).run(s),
            LengthMismatch { .. }
        );
        Ok(())
    });
}

#[test]
fn wide_items_stay_whole() {
    everywhere(|s| {
        let host: Vec<[u32; 64]> = (0..1000).map(|i| [i; 64]).collect();
        let (mut y, mut count) = (s.zeros(334)?, s.zeros(1)?);
        select(&s.upload(&host)?, &mut y, &mut count, op!(|item| item[0] % 3 == 0)).run(s)?;
        assert!(prefix(s, &y, &count)?.into_iter().eq((0..334).map(|i| [3 * i; 64])));
        Ok(())
    });
}

#[test]
fn a_short_output_is_reported_and_not_overrun() {
    everywhere(|s| {
        let (x, mut count) = (s.upload(&words(3, 20_000))?, s.zeros(1)?);
        for room in [0, 1, 1030, 19_999] {
            let mut y = s.full(20_000, 9)?;
            select(&x, y.slice_mut(..room)?, &mut count, below(u32::MAX)).run(s)?;
            assert_error!(count.to_vec(s), OutputTooShort);
            assert!(y.slice(room..)?.to_vec(s)?.iter().all(|&v| v == 9));
        }
        assert_error!(
            select(&x, &mut s.zeros(1)?, &mut s.zeros(0)?, below(0)).run(s),
            TooShort { asked: 1, len: 0 }
        );
        Ok(())
    });
}

#[test]
fn filters_fuse_with_adaptors_and_folds() {
    everywhere(|s| {
        let host = words(4, 20_481);
        let x = s.upload(&host)?;
        for bound in [0, 1 << 31] {
            // The division is never given an item that was dropped.
            let items =
                x.iter().filter(below(bound)).filter(op!(|v| v % 4 != 0)).map(op!(|v| v / (v % 4)));
            let expected: Vec<_> =
                kept(&host, |v| v < bound && v % 4 != 0).into_iter().map(|v| v / (v % 4)).collect();
            assert!(items.to_vec().run(s)? == expected);
            assert_eq!(items.count().run(s)?, expected.len());
            assert_eq!(
                items.cast::<u64>().sum().run(s)?,
                expected.iter().map(|&v| u64::from(v)).sum()
            );
            assert_eq!(items.min().run(s)?, expected.iter().copied().min());
            assert_eq!(items.reduce(op!(|_, b| b)).run(s)?, expected.last().copied());
        }
        Ok(())
    });
}

#[test]
fn adjacent_differences() {
    everywhere(|s| {
        for len in LENGTHS {
            let (host, mut y) = (words(5, len), s.zeros(len)?);
            adjacent_difference(
                &s.upload(&host)?,
                &mut y,
                op!(|v: u32, before| v.wrapping_sub(before)),
            )
            .run(s)?;
            let rest = host.windows(2).map(|pair| pair[1].wrapping_sub(pair[0]));
            assert!(y.to_vec(s)?.into_iter().eq(host.first().copied().into_iter().chain(rest)));
        }
        Ok(())
    });
}

#[test]
fn positions_in_a_text_are_found_however_many_there_are() {
    everywhere(|s| {
        for (len, skip, bound) in [
            (0, 0, 9),
            (33, 0, 255),
            (32_768, 0, 5),
            (70_001, 0, 255),
            (70_001, 3, 128),
            (99_999, 0, 0),
        ] {
            let host: Vec<u8> = words(7, len).into_iter().map(|v| (v % 255) as u8).collect();
            let (x, mut y, mut count) = (s.upload(&host)?, s.zeros(len)?, s.zeros(1)?);
            let found = x.slice(skip..)?.iter().enumerate().filter(op!(|(_, byte)| byte < bound));
            found.store(&mut y, &mut count).run(s)?;
            let items: Vec<_> = host[skip..].iter().copied().enumerate().collect();
            let expected = kept(&items, |(_, byte)| byte < bound);
            assert!(prefix(s, &y, &count)? == expected, "{len} from {skip}, below {bound}");
            if !expected.is_empty() {
                found.store(y.slice_mut(..expected.len() - 1)?, &mut count).run(s)?;
                assert!(s.synchronize().is_err());
            }
        }
        Ok(())
    });
}

//! Extremes, first matches, bounds and merges.

use crate::{LENGTHS, assert_error, everywhere, on_best, sized, words};
use warpiter::prelude::*;

#[test]
fn the_first_of_equal_extremes_wins() {
    everywhere(|s| {
        for len in LENGTHS {
            let host: Vec<_> = words(1, len).into_iter().map(|v| (v % 1000) as f32).collect();
            let (x, indexed) = (s.upload(&host)?, host.iter().copied().enumerate());
            assert_eq!(
                x.iter().argmin().run(s)?,
                indexed.clone().min_by(|a, b| a.1.total_cmp(&b.1))
            );
            assert_eq!(x.iter().argmax().run(s)?, indexed.rev().max_by(|a, b| a.1.total_cmp(&b.1)));
        }
        let (inf, nan) = (f32::INFINITY, f32::NAN);
        assert_eq!(s.upload(&[-inf; 3])?.iter().argmax().run(s)?, Some((0, -inf)));
        assert_eq!(s.upload(&[inf])?.iter().argmin().run(s)?, Some((0, inf)));
        assert_eq!(s.upload(&[0u32; 3])?.iter().argmax().run(s)?, Some((0, 0)));
        assert_eq!(s.upload(&[nan, 2.0, nan, 3.0, nan])?.iter().argmax().run(s)?, Some((3, 3.0)));
        assert_eq!(s.upload(&[nan; 99])?.iter().argmin().run(s)?.map(|least| least.0), Some(0));
        Ok(())
    });
}

#[test]
fn the_first_match_is_found() {
    everywhere(|s| {
        for (case, len) in LENGTHS.into_iter().enumerate() {
            let (host, skip) = (words(2, len), (case % 4).min(len));
            let (x, host) = (s.upload(&host)?, &host[skip..]);
            for bound in [0, 1 << 17, 1 << 21, u32::MAX] {
                let (x, is_small) = (x.slice(skip..)?.iter(), op!(|v| v < bound));
                let position = host.iter().position(|&v| v < bound);
                assert_eq!(x.position(is_small).run(s)?, position);
                assert_eq!(x.find(is_small).run(s)?, position.map(|index| host[index]));
                assert_eq!(x.any(is_small).run(s)?, position.is_some());
                assert_eq!(x.all(is_small).run(s)?, host.iter().all(|&v| v < bound));
            }
        }
        Ok(())
    });
}

#[test]
fn a_search_stops_early() {
    on_best(|s| {
        let endless = CountingIterator::new(0u64).take(1 << 50);
        assert_eq!(endless.position(op!(|i| i == 3_000_017)).run(s)?, Some(3_000_017));
        Ok(())
    });
}

fn sorted(seed: u64, len: usize, modulus: u32) -> Vec<u32> {
    let mut items: Vec<_> = words(seed, len).into_iter().map(|v| v % modulus).collect();
    items.sort();
    items
}

#[test]
fn lower_and_upper_bounds() {
    everywhere(|s| {
        let values: Vec<_> = words(3, 2077).into_iter().map(|v| v % 1010).collect();
        let (v, mut y) = (s.upload(&values)?, s.zeros(values.len())?);
        for len in [0, 1, 2, 33, 1024, 5001] {
            let host = sorted(4, len, 1000);
            let x = s.upload(&host)?;
            lower_bound(&x, &v, &mut y).run(s)?;
            assert!(
                y.to_vec(s)?
                    .into_iter()
                    .eq(values.iter().map(|v| host.partition_point(|item| item < v)))
            );
            upper_bound(x.iter().rev(), &v, &mut y).by(Greater).run(s)?;
            assert!(
                y.to_vec(s)?
                    .into_iter()
                    .eq(values.iter().map(|v| len - host.partition_point(|item| item < v)))
            );
        }
        Ok(())
    });
}

#[test]
fn merges_are_stable() {
    everywhere(|s| {
        let large = sized(s, 30_000_001, 120_001);
        for (lens, moduli) in [
            ([0, 0], [9, 9]),
            ([0, 5], [9, 9]),
            ([4097, 0], [9, 9]),
            ([1, 9000], [99, 99]),
            ([5000, 7000], [1, 1 << 30]),
            ([large, large / 2], [5000, 9000]),
        ] {
            let [a, b] = [0, 1].map(|side| sorted(side as u64, lens[side], moduli[side]));
            let (x, y, mut z) = (s.upload(&a)?, s.upload(&b)?, s.zeros(lens[0] + lens[1])?);
            let tagged = |keys, first| ZipIterator::new(keys, CountingIterator::new(first));
            merge(tagged(&x, 0u32), tagged(&y, lens[0] as u32), &mut z)
                .by(op!(|p, q| p.0 < q.0))
                .run(s)?;
            let mut expected: Vec<_> = a.into_iter().chain(b).zip(0..).collect();
            expected.sort();
            assert!(z.to_vec(s)? == expected, "{lens:?}");
        }
        Ok(())
    });
}

#[test]
fn merges_of_bytes_wide_items_and_unsorted_items() {
    everywhere(|s| {
        let [a, b] = [5, 6]
            .map(|seed| sorted(seed, 6001, 256).into_iter().map(|v| v as u8).collect::<Vec<_>>());
        let (mut expected, mut z) = ([&a[..], &b].concat(), s.zeros(12_002)?);
        expected.sort();
        let (x, y) = (s.upload(&a)?, s.upload(&b)?);
        merge(&x, &y, &mut z).run(s)?;
        assert!(z.to_vec(s)? == expected);
        assert_error!(
            merge(&x, &y, z.slice_mut(1..)?).run(s),
            LengthMismatch { expected: 12_001, found: 12_002 }
        );

        let (widen, mut wide) = (op!(|v: u8| [u32::from(v); 17]), s.zeros(12_002)?);
        merge(x.iter().map(widen), y.iter().map(widen), &mut wide)
            .by(op!(|p, q| p[0] < q[0]))
            .run(s)?;
        assert!(wide.to_vec(s)?.into_iter().eq(expected.iter().map(|&v| [u32::from(v); 17])));

        let noise: Vec<_> = words(7, 40_000).into_iter().map(|v| v as u8 | 1).collect();
        let (x, mut z) = (s.upload(&[&[0][..], &noise, &[0]].concat())?, s.zeros(40_000)?);
        merge(x.slice(1..15_000)?, x.slice(15_000..40_001)?, &mut z).run(s)?;
        assert!(!z.to_vec(s)?.contains(&0));
        Ok(())
    });
}

//! What a reduction promises.

use crate::{LENGTHS, assert_error, everywhere, noise, on_best};
use warpiter::prelude::*;

/// Composes the maps `x -> p.0 * x + p.1`. It is associative, and any change of order shows.
#[device]
fn compose(p: (u32, u32), q: (u32, u32)) -> (u32, u32) {
    (p.0.wrapping_mul(q.0), p.1.wrapping_mul(q.0).wrapping_add(q.1))
}

#[test]
fn operands_keep_their_order() {
    let host: Vec<u32> = noise(4).map(|bits| bits as u32).take(3_000_011).collect();
    let bytes: Vec<u8> = host.iter().map(|&v| v as u8).collect();
    everywhere(|s| {
        let (x, b, mut out) = (s.upload(&host)?, s.upload(&bytes)?, s.zeros(1)?);
        let longest = if *s.device() == Device::emulated() { 200_001 } else { host.len() - 3 };
        for (len, start) in
            LENGTHS.into_iter().chain([longest]).flat_map(|len| [(len, 0), (len, 3)])
        {
            let expected = |item: &dyn Fn(usize) -> u32| {
                (start..start + len).map(|i| (item(i) | 1, item(i))).fold((3, 5), compose)
            };
            let maps = x.slice(start..)?.iter().map(op!(|v| (v | 1, v)));
            reduce_into(maps, &mut out, op!(|p, q| compose(p, q)), len, (3, 5)).run(s)?;
            assert_eq!(out.to_vec(s)?, [expected(&|i| host[i])], "{len} from {start}");
            let maps = b.slice(start..)?.iter().map(op!(|v| (v as u32 | 1, v as u32)));
            reduce_into(maps, &mut out, op!(|p, q| compose(p, q)), len, (3, 5)).run(s)?;
            assert_eq!(
                out.to_vec(s)?,
                [expected(&|i| bytes[i].into())],
                "{len} bytes from {start}"
            );
        }
        Ok(())
    });
}

#[test]
fn init_counts_once_and_each_item_counts_once() {
    let host: Vec<i64> = noise(5).map(|bits| bits as i64 % 1000).take(100_004).collect();
    everywhere(|s| {
        let (x, mut out) = (s.upload(&host)?, s.upload(&[0, -1])?);
        for (len, start) in LENGTHS.into_iter().flat_map(|len| [(len, 0), (len, 1)]) {
            let expected = [10 + host[start..][..len].iter().sum::<i64>(), -1];
            reduce_into(x.slice(start..)?, &mut out, Sum, len, 10).run(s)?;
            assert_eq!(out.to_vec(s)?, expected, "{len} from {start}");
            reduce_into(x.slice(start..)?, &mut out, op!(|a, b| a + b), len, 10)
                .commutative()
                .run(s)?;
            assert_eq!(out.to_vec(s)?, expected, "{len} from {start}");
        }
        Ok(())
    });
}

#[test]
fn the_op_sees_only_values_from_the_input() {
    let fussy = op!(|a: u8, b: u8| {
        assert!(a == 5 && b == 5);
        a.min(b)
    });
    everywhere(|s| {
        let x = s.upload(&[&[9][..], &[5; 100_003], &[9; 40]].concat())?;
        for len in LENGTHS {
            let (fives, expected) = (x.slice(1..=len)?.iter(), (len > 0).then_some(5));
            assert_eq!(fives.reduce(fussy).run(s)?, expected);
            assert_eq!(fives.reduce(fussy).commutative().run(s)?, expected);
        }
        // A value folded twice would overflow here in a debug build.
        let just_fits = CountingIterator::new(0u32)
            .map(op!(|i| if i == 4000 { u32::MAX } else { 0 }))
            .take(9000);
        assert_eq!(just_fits.reduce(op!(|a, b| a + b)).run(s)?, Some(u32::MAX));
        Ok(())
    });
}

#[test]
fn built_in_operators() {
    let host: Vec<u32> = noise(6).map(|bits| bits as u32 & 0x7fff_fff0 | 5).take(5000).collect();
    everywhere(|s| {
        let (x, items) = (s.upload(&host)?, || host.iter().copied());
        assert_eq!(x.iter().product().run(s)?, items().fold(1, u32::wrapping_mul));
        assert_eq!(x.iter().max().run(s)?, items().max());
        assert_eq!(x.iter().reduce(BitAnd).run(s)?, Some(5));
        assert_eq!(x.iter().reduce(BitOr).run(s)?, Some(0x7fff_fff5));
        assert_eq!(x.iter().reduce(BitXor).run(s)?, items().reduce(|a, b| a ^ b));
        assert_eq!(x.iter().map(op!(|v| v > 1 << 30)).reduce(BitAnd).run(s)?, Some(false));
        Ok(())
    });
}

#[test]
fn min_and_max_skip_nan_and_order_zeros() {
    everywhere(|s| {
        let extremes = |items: &[f32]| -> warpiter::Result<_> {
            let x = s.upload(items)?;
            Ok([x.iter().min().run(s)?, x.iter().max().run(s)?].map(Option::unwrap))
        };
        assert_eq!(extremes(&[f32::NAN, 2.0, -1.0, f32::NAN])?, [-1.0, 2.0]);
        assert_eq!(extremes(&[f32::NEG_INFINITY; 3])?, [f32::NEG_INFINITY; 2]);
        assert!(extremes(&[f32::NAN; 40])?.iter().all(|v| v.is_nan()));
        for zeros in [[0.0, -0.0], [-0.0, 0.0]] {
            assert_eq!(extremes(&zeros)?.map(f32::is_sign_negative), [true, false]);
        }
        Ok(())
    });
}

#[test]
fn store_keeps_results_on_the_device() {
    everywhere(|s| {
        let (x, mut out, mut count) = (s.upload(&[4u32, 2, 9])?, s.upload(&[77; 5])?, s.zeros(1)?);
        let empty = x.slice(..0)?.iter();
        x.iter().sum().store(&mut out).run(s)?;
        x.iter().min().store(out.slice_mut(1..)?).run(s)?;
        empty.product().store(out.view_mut(Layout::new(&[], &[], 3)?)?).run(s)?;
        x.iter().count().store(&mut count).run(s)?;
        assert_error!(empty.min().store(&mut out).run(s), EmptyInput);
        assert_error!(
            x.iter().sum().store(out.slice_mut(..0)?).run(s),
            TooShort { asked: 1, len: 0 }
        );
        assert_error!(reduce_into(&x, &mut out, Sum, 4, 0).run(s), TooShort { asked: 4, len: 3 });
        assert_eq!((out.to_vec(s)?, count.to_vec(s)?), (vec![15, 2, 77, 1, 77], vec![3]));
        assert_eq!((empty.sum().run(s)?, empty.min().run(s)?), (0, None));
        assert_eq!(x.iter().cast::<f32>().sum().run(s)?, 15.0);
        Ok(())
    });
}

#[test]
fn float_sums_repeat_bit_for_bit() {
    on_best(|s| {
        let host: Vec<f32> = (0..1 << 22).map(|i| 1.0 / (1 + i % 1000) as f32).collect();
        let (x, exact) = (s.upload(&host)?, host.iter().map(|&v| f64::from(v)).sum::<f64>());
        let sums = |s: &Stream| {
            Ok([x.iter().sum().run(s)?, x.iter().reduce(op!(|a, b| a + b)).run(s)?.unwrap()])
        };
        let first = sums(s)?;
        assert!(
            first.iter().all(|&sum| (f64::from(sum) / exact - 1.0).abs() < 1e-4),
            "{first:?} for {exact}"
        );
        (0..20).try_for_each(|_| sums(&s.device().stream()?).map(|again| assert_eq!(again, first)))
    });
}

#[test]
fn lengths_above_two_to_the_32() {
    const LEN: u64 = (1 << 32) + 5;
    on_best(|s| {
        let counter = CountingIterator::new(0u64).take(LEN as usize);
        assert_eq!(test_bulk::sum_below(s, LEN as usize)?, (LEN - 1) / 2 * LEN);
        // The CPU has one loop for all of these, and would need 4 GiB and a minute for them.
        if s.device().is_cuda() {
            assert_eq!(counter.reduce(op!(|_, b| b)).run(s)?, Some(LEN - 1));
            let (mut x, mut y) = (s.zeros::<u8>(LEN as usize)?, s.zeros::<u8>(LEN as usize)?);
            transform(counter.map(op!(|i| (i == 2) as u8 + 2 * (i == LEN - 1) as u8)), &mut x)
                .run(s)?;
            assert_eq!(x.iter().sum().run(s)?, 3);
            assert_eq!(x.iter().reduce(op!(|a, b| if b != 0 { b } else { a })).run(s)?, Some(2));
            transform(
                x.view(Layout::row_major(&[3, LEN as usize / 3])?)?.flip(0)?.flip(1)?,
                &mut y,
            )
            .run(s)?;
            assert_eq!(
                (y.slice(..2)?.to_vec(s)?, y.slice(1 << 32..)?.to_vec(s)?),
                (vec![2, 0], vec![0, 0, 1, 0, 0])
            );
        }
        Ok(())
    });
}

#[test]
fn short_items_are_folded_at_any_two_alignments() {
    let host: Vec<u16> = noise(5).map(|bits| bits as u16).take(20_011).collect();
    let bytes: Vec<u8> = host.iter().map(|&v| v as u8).collect();
    everywhere(|s| {
        let (halves, x) = (s.upload(&host)?, s.upload(&bytes)?);
        for (a, b) in [(0, 1), (1, 3), (2, 0), (3, 2), (5, 9)] {
            let pairs = x.iter().skip(a).zip(x.iter().skip(b));
            let maps = pairs.map(op!(|(p, q)| (u32::from(p) | 1, u32::from(q))));
            let expected =
                bytes[a..].iter().zip(&bytes[b..]).map(|(&p, &q)| (u32::from(p) | 1, q.into()));
            assert_eq!(maps.reduce(op!(|p, q| compose(p, q))).run(s)?, expected.reduce(compose));

            let pairs = halves.iter().skip(a).zip(x.iter().skip(b));
            let expected = host[a..].iter().zip(&bytes[b..]).filter(|&(&p, &q)| p >> 8 < q.into());
            assert_eq!(
                pairs.filter(op!(|(p, q)| p >> 8 < q as u16)).count().run(s)?,
                expected.count()
            );
        }
        Ok(())
    });
}

//! Output iterators, indices from data, and counts that are on the device.

use crate::{assert_error, compose, everywhere, prefix, then, words};
use warpiter::prelude::*;

#[test]
fn shuffles_are_bijections_that_the_seed_fixes() {
    everywhere(|s| {
        for len in [0, 1, 2, 255, 257, 5000] {
            let mut order = ShuffleIterator::new(len, 1).to_vec().run(s)?;
            assert_eq!(order, ShuffleIterator::new(len, 1).to_vec().run(&Device::cpu().stream()?)?);
            assert!(len < 9 || order != ShuffleIterator::new(len, 1 | 1 << 32).to_vec().run(s)?);
            let rises = order.windows(2).filter(|pair| pair[0] < pair[1]).count();
            assert!(len < 9 || rises.abs_diff(len / 2) < len / 10);
            order.sort();
            assert!(order.into_iter().eq(0..len));
        }
        Ok(())
    });
}

#[test]
fn indices_from_data_are_checked() {
    everywhere(|s| {
        let (x, mut y) = (s.upload(&[1u32, 2, 3])?, s.full(5, 9u32)?);
        for bad in [3, -1, i32::MAX] {
            let indices = s.upload(&[&[0; 3000][..], &[bad], &[1; 3000]].concat())?;
            assert_error!(x.iter().gather(&indices).to_vec().run(s), BadIndex { .. });
            fill(PermutationOutputIterator::new(y.slice_mut(1..4)?, &indices), 7).run(s)?;
            assert_error!(s.synchronize(), BadIndex { .. });
        }
        assert_eq!([y.slice(..1)?.to_vec(s)?, y.slice(4..)?.to_vec(s)?], [[9], [9]]);
        assert_error!(
            x.slice(..0)?.iter().gather(&s.upload(&[0i32])?).to_vec().run(s),
            BadIndex { .. }
        );
        assert_eq!(x.slice(..0)?.iter().gather(&s.zeros::<i32>(0)?).to_vec().run(s)?, []);
        assert_error!(x.iter().step_by(0).count().run(s), ZeroStep);
        assert_error!(ConstantIterator::new(1).rev().count().run(s), Unbounded);
        Ok(())
    });
}

#[test]
fn one_writer_to_a_repeated_index_wins() {
    everywhere(|s| {
        let (indices, mut y): (Vec<_>, _) = ((0..50_000u32).map(|i| i % 7).collect(), s.zeros(8)?);
        let twice = CountingIterator::new(0u64).map(op!(|i| i << 32 | i));
        transform(twice, PermutationOutputIterator::new(&mut y, &s.upload(&indices)?)).run(s)?;
        let y = y.to_vec(s)?;
        assert!((0..7).all(
            |slot| y[slot] >> 32 == y[slot] & 0xffff_ffff && (y[slot] >> 32) % 7 == slot as u64
        ));
        assert_eq!(y[7], 0);
        Ok(())
    });
}

#[test]
fn outputs_compose_under_a_scan() {
    everywhere(|s| {
        let host = words(1, 9001);
        let sums: Vec<_> = host
            .iter()
            .scan(None, |sum, &v| Some(*sum.insert(sum.map_or(v, |sum| then(sum, v)))))
            .collect();
        let (x, mut a, mut b, mut c) =
            (s.upload(&host)?, s.zeros(9001)?, s.zeros(9001)?, s.zeros::<[u32; 3]>(2 * 9001)?);
        let (order, gaps) =
            (ShuffleIterator::new(9001, 3), c.view_mut(Layout::new(&[9001], &[2], 0)?)?);
        // SAFETY: a shuffle has each index once.
        let scatter = unsafe { PermutationOutputIterator::distinct(gaps, order) };
        let parts = (
            ReverseOutputIterator::new(&mut a),
            CacheModifiedOutputIterator::new(&mut b, cache::Streaming),
            DiscardIterator::new(),
            scatter,
        );
        inclusive_scan(
            &x,
            TransformOutputIterator::new(op!(|v: u32| (v, !v, v, [v; 3])), parts),
            compose(),
        )
        .run(s)?;
        assert!(
            a.to_vec(s)?.iter().rev().eq(&sums)
                && b.to_vec(s)?.into_iter().eq(sums.iter().map(|v| !v))
        );
        let c = c.to_vec(s)?;
        assert!(
            order
                .to_vec()
                .run(s)?
                .into_iter()
                .zip(sums)
                .all(|(slot, sum)| c[2 * slot..][..2] == [[sum; 3], [0; 3]])
        );
        Ok(())
    });
}

#[test]
fn an_output_op_keeps_its_state_and_can_follow_a_plan() {
    everywhere(|s| {
        let (x, mut y, factor) =
            (s.upload(&[2.0f64, 4.0, 6.0, 8.0])?, s.zeros::<f64>(4)?, std::hint::black_box(0.25));
        let scale = op!(|v: f64| v * factor);
        reduce_into(&x, TransformOutputIterator::new(scale, &mut y), Sum, 4, 0.0).run(s)?;
        assert_eq!(y.to_vec(s)?[0], 5.0);
        let turned = y.view_mut(Layout::new(&[2, 2], &[1, 2], 0)?)?;
        transform(&x, TransformOutputIterator::new(scale, turned)).run(s)?;
        assert_eq!(y.to_vec(s)?, [0.5, 1.5, 1.0, 2.0]);
        Ok(())
    });
}

#[test]
fn a_count_on_the_device_feeds_the_next_job() {
    everywhere(|s| {
        let host = words(2, 20_481);
        let x = s.upload(&host)?;
        for asked in [0, 1, 1500, 8192, 20_481, usize::MAX] {
            let count = &s.upload(&[asked])?;
            let (items, host) = (x.iter().take(count), &host[..asked.min(host.len())]);
            let (mut y, mut found) = (s.full(20_490, 9)?, s.zeros(1)?);
            assert_eq!(items.count().run(s)?, host.len());
            assert_eq!(items.reduce(compose()).run(s)?, host.iter().copied().reduce(then));
            assert!(
                items.rev().skip(1).step_by(2).to_vec().run(s)?.iter().eq(host
                    .iter()
                    .rev()
                    .skip(1)
                    .step_by(2))
            );
            assert_eq!(items.any(op!(|v| v < 1 << 20)).run(s)?, host.iter().any(|&v| v < 1 << 20));
            transform(items, &mut y).run(s)?;
            assert!(y.to_vec(s)? == [host, &vec![9; 20_490 - host.len()]].concat());
            inclusive_scan(items, &mut y, Max).run(s)?;
            assert_eq!(
                y.to_vec(s)?[host.len().max(1) - 1..][..2],
                [host.iter().copied().max().unwrap_or(9), 9]
            );
            select(items, &mut y, &mut found, op!(|v| v % 2 == 0)).run(s)?;
            assert!(prefix(s, &y, &found)?.iter().eq(host.iter().filter(|&v| v % 2 == 0)));
            let len = found.to_vec(s)?[0] as u64;
            assert_eq!(CountingIterator::new(1u64).take(&found).sum().run(s)?, len * (len + 1) / 2);
        }
        let (zero, mut y) = (&s.zeros(1)?, s.zeros(1)?);
        x.iter().take(zero).reduce(compose()).store(&mut y).run(s)?;
        assert_error!(y.to_vec(s), EmptyInput);
        assert_error!(
            transform(x.iter().take(zero), &mut y).run(s),
            LengthMismatch { expected: 1, found: 20_481 }
        );
        assert_error!(x.iter().take(&s.zeros(0)?).count().run(s), TooShort { asked: 1, len: 0 });
        Ok(())
    });
}

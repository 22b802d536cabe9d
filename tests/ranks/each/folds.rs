//! Folds, searches, scans, selections and histograms.

use crate::common::{assert_error, compose, words};
use crate::{cost, everywhere, on_device, parts};
use warpiter::prelude::*;

/// Checks that a job gives the same over the ranks' parts, which `$x` names, as it does on the whole.
macro_rules! same {
    ($world:ident, $s:ident, [$part:expr, $all:expr], |$x:ident| $($job:expr),*) => {$(
        let job = |$x: &Buffer<u32>, world: &Communicator| $job.over(world).run($s);
        assert_eq!(job($part, $world)?, job($all, &Communicator::alone($s.device().clone())?)?, stringify!($job));
    )*};
}

#[test]
fn folds_and_searches_give_every_rank_the_result_for_all() {
    everywhere(|world, s| {
        for len in [0, 1, 3001] {
            let items: Vec<_> =
                words(1, len).into_iter().map(|word| word % 500 * 0x10_0003).collect();
            for range in parts(world, len) {
                let (part, all) = (&s.upload(&items[range])?, &s.upload(&items)?);
                let wanted = items.get(len * 3 / 4).copied().unwrap_or(0);
                assert_eq!(
                    part.iter().sum().over(world).run(s)?,
                    items.iter().fold(0u32, |a, &b| a.wrapping_add(b))
                );
                assert_eq!(part.iter().argmin().over(world).run(s)?, all.iter().argmin().run(s)?);
                same!(
                    world,
                    s,
                    [part, all],
                    |x| x.iter().reduce(compose()),
                    x.iter().argmax(),
                    x.iter().count(),
                    x.iter().filter(op!(|v| v % 3 == 0)).reduce(compose()),
                    x.iter().position(op!(|v| v == wanted)),
                    x.iter().find(op!(|v| v > wanted)),
                    x.iter().all(op!(|v| v != wanted)),
                    x.iter()
                        .expand(op!(|v| v % 3))
                        .map(op!(|(v, k)| v + k as u32))
                        .reduce(compose()),
                    x.iter().expand(op!(|v| v % 3)).count()
                );
            }
        }
        Ok(())
    });
}

#[test]
fn stored_folds_use_the_first_ranks_initial_value_once() {
    everywhere(|world, s| {
        let (items, own) = (words(2, 700), 5 + world.rank() as u32);
        let expected = items.iter().copied().fold(5, crate::common::then);
        for range in parts(world, items.len()) {
            // Items after the count do not take part.
            let (x, count) =
                (s.upload(&[&items[range.clone()], &[9; 40]].concat())?, s.upload(&[range.len()])?);
            let (mut y, mut best) = (s.zeros(1)?, s.zeros(1)?);
            reduce_into(&x, &mut y, compose(), range.len(), own).over(world).run(s)?;
            assert_eq!(y.to_vec(s)?, [expected]);
            let seed = s.upload(&[own])?;
            x.iter()
                .take(&count)
                .reduce(compose())
                .store(&mut y)
                .init_from(&seed)
                .over(world)
                .run(s)?;
            assert_eq!(y.to_vec(s)?, [expected]);
            x.iter().take(&count).argmax().store(&mut best).over(world).run(s)?;
            assert_eq!(best.to_vec(s)?.pop(), s.upload(&items)?.iter().argmax().run(s)?);
        }
        let (none, mut y) = (s.zeros::<u32>(0)?, s.zeros(1)?);
        assert_error!(
            none.iter().max().store(&mut y).over(world).run(s).and_then(|()| s.synchronize()),
            EmptyInput
        );
        Ok(())
    });
}

#[test]
fn totals_keep_their_precision_and_can_be_large() {
    on_device(|world, s| {
        // Each rank's sum is odd and above 2048, which an `f16` cannot hold.
        let ones = s.full(2049, f16::ONE)?;
        assert_eq!(
            ones.iter().sum().over(world).run(s)?,
            f16::from_f32(2049.0 * world.size() as f32)
        );
        let wide = s.full(2, [world.rank() as u64; 130])?;
        let last = wide.iter().reduce(op!(|_, last| last)).over(world).run(s)?;
        assert_eq!(last, Some([world.size() as u64 - 1; 130]));
        let grid = s.upload(&words(3, 60 * 50))?;
        let columns = grid.shaped(&[60, 50])?.permute(&[1, 0])?;
        assert_eq!(columns.iter().max().over(world).run(s)?, grid.iter().max().run(s)?);
        Ok(())
    });
}

#[test]
fn reproducible_sums_have_the_same_bits_on_any_number_of_ranks() {
    everywhere(|world, s| {
        let items: Vec<_> = words(4, 9000)
            .into_iter()
            .map(|bits| bits as i32 as f32 * 0.5f32.powi(bits as i32 & 63))
            .collect();
        let cpu = &Device::cpu().stream()?;
        let expected = cpu.upload(&items)?.iter().rev().sum().reproducible().run(cpu)?;
        for range in parts(world, items.len()) {
            let sum = s.upload(&items[range])?.iter().sum().reproducible().over(world).run(s)?;
            assert_eq!(sum.to_bits(), expected.to_bits());
        }
        Ok(())
    });
}

#[test]
fn scans_go_on_from_the_ranks_before() {
    everywhere(|world, s| {
        for len in [0, 2, 9001] {
            let (items, own) = (words(5, len), 7 + world.rank() as u32);
            let (all, mut inclusive, mut exclusive) =
                (s.upload(&items)?, s.zeros(len)?, s.zeros(len + 1)?);
            inclusive_scan(&all, &mut inclusive, compose()).run(s)?;
            exclusive_scan(&all, &mut exclusive, compose(), 7).run(s)?;
            let (inclusive, exclusive) = (inclusive.to_vec(s)?, exclusive.to_vec(s)?);
            for range in parts(world, len) {
                let (mut x, mut y, seed) = (
                    s.upload(&items[range.clone()])?,
                    s.zeros(range.len() + 1)?,
                    s.upload(&[own])?,
                );
                exclusive_scan(&x, &mut y, compose(), own).over(world).run(s)?;
                assert!(y.to_vec(s)? == exclusive[range.start..=range.end]);
                inclusive_scan(&x, y.slice_mut(1..)?, compose())
                    .init_from(&seed)
                    .over(world)
                    .run(s)?;
                assert!(y.to_vec(s)? == exclusive[range.start..=range.end]);
                inclusive_scan_in_place(&mut x, compose()).over(world).run(s)?;
                assert!(x.to_vec(s)? == inclusive[range]);
            }
        }
        Ok(())
    });
}

#[test]
fn folds_and_scans_take_one_exchange_of_one_size() {
    on_device(|world, s| {
        let others = world.size() as u64 - 1;
        for len in [0, 100_000] {
            let (x, mut y, mut total) = (s.full(len, 1u32)?, s.zeros(len)?, s.zeros(1)?);
            let fold = cost(world, || x.iter().sum().store(&mut total).over(world).run(s))?;
            let scan = cost(world, || inclusive_scan(&x, &mut y, compose()).over(world).run(s))?;
            assert_eq!([fold, scan], [(others.min(1), 1024 * others); 2]);
        }
        Ok(())
    });
}

#[test]
fn selections_count_their_own_items_those_before_and_all() {
    everywhere(|world, s| {
        let items = words(6, 5000);
        let count = |range: std::ops::Range<usize>, rest: u32| {
            items[range].iter().filter(|&&v| v % 3 == rest).count()
        };
        for range in parts(world, items.len()) {
            let (x, mut counts) = (s.upload(&items[range.clone()])?, s.full(7, 9)?);
            let kinds = [range.clone(), 0..range.start, 0..items.len()];
            let [mut a, mut b, mut c] = [s.zeros(x.len())?, s.zeros(x.len())?, s.zeros(x.len())?];
            x.iter().filter(op!(|v| v % 3 == 0)).store(&mut a, &mut counts).over(world).run(s)?;
            assert_eq!(
                counts.to_vec(s)?[..4],
                [&kinds.clone().map(|range| count(range, 0))[..], &[9]].concat()
            );
            let kept = a.iter().take(&counts).to_vec().run(s)?;
            assert!(kept.iter().eq(items[range].iter().filter(|&&v| v % 3 == 0)));
            three_way_partition(
                &x,
                &mut a,
                &mut b,
                &mut c,
                &mut counts,
                op!(|v| v % 3 == 0),
                op!(|v| v % 3 == 1),
            )
            .over(world)
            .run(s)?;
            assert_eq!(
                counts.to_vec(s)?[..6],
                *kinds.map(|range| [count(range.clone(), 0), count(range, 1)]).as_flattened()
            );
            assert_error!(
                x.iter()
                    .filter(op!(|v| v == 0))
                    .store(&mut a, counts.slice_mut(..1)?)
                    .over(world)
                    .run(s),
                TooShort { .. }
            );
        }
        Ok(())
    });
}

#[test]
fn histograms_count_the_samples_of_all() {
    everywhere(|world, s| {
        let items: Vec<_> = words(7, 4000).into_iter().map(|word| word % 1000).collect();
        let (all, edges) = (s.upload(&items)?, s.upload(&[0, 10, 500, 900])?);
        let (mut bins, mut expected) = (s.zeros::<u32>(3)?, s.zeros::<u32>(3)?);
        for range in parts(world, items.len()) {
            let x = s.upload(&items[range])?;
            histogram_even(&x, &mut bins, 100..700).over(world).run(s)?;
            histogram_even(&all, &mut expected, 100..700).run(s)?;
            assert_eq!(bins.to_vec(s)?, expected.to_vec(s)?);
            histogram_range(&x, &edges, &mut bins).over(world).run(s)?;
            histogram_range(&all, &edges, &mut expected).run(s)?;
            assert_eq!(bins.to_vec(s)?, expected.to_vec(s)?);
        }
        if world.size() > 1 {
            let own =
                histogram_even(&all, &mut bins, 0..900 + world.rank() as u32).over(world).run(s);
            assert_error!(own, DifferentJobs { .. });
        }
        Ok(())
    });
}

//! `redistribute` and `exchange_halos`.

use crate::common::assert_error;
use crate::{cost, everywhere, on_device, parts};
use warpiter::prelude::*;

#[test]
fn any_split_moves_to_any_other_through_strides_and_a_map() {
    everywhere(|world, s| {
        let shape = [7, 3, 11];
        let all = CountingIterator::new(0u32).take(7 * 3 * 11).to_buffer().run(s)?;
        for (way, (from, to)) in [(0, 2), (2, 1), (1, 1), (1, 0)].into_iter().enumerate() {
            let (own, wanted) =
                (&parts(world, shape[from])[way % 3], &parts(world, shape[to])[(way + 1) % 3]);
            let source = all.shaped(&shape)?.flip(1)?.slice(from, own.clone(), 1)?;
            let expected =
                all.shaped(&shape)?.flip(1)?.slice(to, wanted.clone(), 1)?.permute(&[2, 0, 1])?;
            let mut y = s.zeros::<u64>(expected.layout().len())?;
            let target = y.shaped_mut(expected.layout().shape())?.permute(&[1, 2, 0])?;
            let tripled = op!(|v: u32| 3 * u64::from(v));
            redistribute(source.iter().map(tripled), from, target, to, world).run(s)?;
            assert_eq!(y.to_vec(s)?, expected.iter().map(tripled).to_vec().run(s)?);
        }
        let mut y = s.zeros::<u32>(7 * 3 * 11)?;
        assert_error!(
            redistribute(all.shaped(&shape)?, 0, y.shaped_mut(&[3, 7, 11])?, 2, world).run(s),
            ShapeMismatch { .. }
        );
        assert_error!(
            redistribute(all.shaped(&shape)?, 3, y.shaped_mut(&shape)?, 2, world).run(s),
            BadAxis { .. }
        );
        Ok(())
    });
}

#[test]
fn a_large_array_goes_in_chunks_and_each_item_is_sent_once() {
    on_device(|world, s| {
        // Items that are not valid with any bits go chunk by chunk too.
        fn check<T: DeviceValue + PartialEq>(
            world: &Communicator,
            s: &Stream,
            item: impl Op<(u32,), Out = [T; 8]>,
        ) -> warpiter::Result<()> {
            let (n, rank) = (world.size(), world.rank());
            let (rows, columns) = (37, (7 << 20) / 37 / size_of::<[T; 8]>());
            let all =
                CountingIterator::new(0u32).take(n * rows * n * columns).to_buffer().run(s)?;
            let part = |axis, len| {
                all.shaped(&[n * rows, n * columns])?.slice(axis, rank * len..(rank + 1) * len, 1)
            };
            let mut y = s.full(n * rows * columns, item.apply((0,))?)?;
            let (source, target) = (part(0, rows)?, y.shaped_mut(&[n * rows, columns])?);
            let (rounds, bytes) =
                cost(world, || redistribute(source.iter().map(&item), 0, target, 1, world).run(s))?;
            let least = ((n - 1) * rows * columns * size_of::<[T; 8]>()) as u64;
            assert!((least..=least / 100 * 101).contains(&bytes) && (n == 1 || rounds >= 5));
            assert!(y.to_vec(s)? == part(1, columns)?.iter().map(&item).to_vec().run(s)?);
            Ok(())
        }
        if world.size() > 3 {
            return Ok(());
        }
        check(world, s, op!(|i: u32| [u128::from(i); 8]))?;
        check(world, s, op!(|i: u32| [Some(u64::from(i)); 8]))
    });
}

#[test]
fn halos_come_from_as_many_ranks_as_it_takes() {
    everywhere(|world, s| {
        for (len, width, is_periodic) in
            [(20, 1, false), (20, 2, true), (6, 3, false), (2, 5, true), (0, 1, true), (9, 0, true)]
        {
            for own in parts(world, len) {
                let cell = |row: i64, layer: usize, is_done: bool| {
                    let at = (own.start + layer) as i64 - width as i64;
                    let is_own = (width..width + own.len()).contains(&layer);
                    let is_filled =
                        is_done && (is_periodic && len > 0 || (0..len as i64).contains(&at));
                    if is_own || is_filled { 100 * row + at.rem_euclid(len as i64) } else { -1 }
                };
                let layers = own.len() + 2 * width;
                let cells = |is_done| {
                    (0..3)
                        .flat_map(|row| (0..layers).map(move |layer| cell(row, layer, is_done)))
                        .collect::<Vec<_>>()
                };
                let mut x = s.upload(&cells(false))?;
                let job = exchange_halos(x.shaped_mut(&[3, layers])?, 1, width, world);
                if is_periodic { job.periodic() } else { job }.run(s)?;
                assert_eq!(x.to_vec(s)?, cells(true));
            }
        }
        assert_error!(
            exchange_halos(s.zeros::<i64>(3)?.shaped_mut(&[3])?, 0, 2, world).run(s),
            TooShort { .. }
        );
        Ok(())
    });
}

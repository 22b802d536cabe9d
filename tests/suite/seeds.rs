//! Initial values that are read from the device.

use crate::{assert_error, compose, everywhere, then, words};
use warpiter::prelude::*;

fn folded(init: u32, items: &[u32]) -> u32 {
    items.iter().fold(init, |total, &item| then(total, item))
}

#[test]
fn folds_start_from_a_value_on_the_device() {
    everywhere(|s| {
        let (seed, mut one) = (s.upload(&[0x1234_5678u32, 9])?, s.zeros(1)?);
        for rows in [0, 1, 7, 3001] {
            let items = words(3, 6 * rows);
            let (x, mut each) = (s.upload(&items)?, s.zeros(rows)?);
            reduce_into(&x, &mut one, compose(), items.len(), 0).init_from(&seed).run(s)?;
            assert_eq!(one.get(0, s)?, folded(0x1234_5678, &items));
            x.iter().reduce(compose()).store(&mut one).init_from(seed.slice(1..)?).run(s)?;
            assert_eq!(one.get(0, s)?, folded(9, &items));

            let expected: Vec<_> = items.chunks(6).map(|row| folded(0x1234_5678, row)).collect();
            reduce_axes(x.shaped(&[rows, 6])?, &[1], &mut each, compose(), 0)
                .init_from(&seed)
                .run(s)?;
            assert_eq!(each.to_vec(s)?, expected);
            each = s.zeros(rows)?;
            segmented_reduce_fixed(&x, 6, &mut each, compose(), 0).init_from(&seed).run(s)?;
            assert_eq!(each.to_vec(s)?, expected);
            each = s.zeros(rows)?;
            let offsets = CountingIterator::with_step(0usize, 6).take(rows + 1);
            segmented_reduce(&x, offsets, &mut each, compose(), 0).init_from(&seed).run(s)?;
            assert_eq!(each.to_vec(s)?, expected);
        }
        assert_error!(
            seed.iter().reduce(compose()).store(&mut one).init_from(seed.slice(..0)?).run(s),
            TooShort { .. }
        );
        Ok(())
    });
}

#[test]
fn a_scan_in_chunks_carries_its_total_on_the_device() {
    everywhere(|s| {
        let items = words(4, 20_000);
        let (x, mut y, mut z) = (s.upload(&items)?, s.zeros(10_001)?, s.zeros(10_000)?);
        let first = s.upload(&[5u32])?;
        exclusive_scan(x.slice(..10_000)?, &mut y, compose(), 0).init_from(&first).run(s)?;
        inclusive_scan(x.slice(10_000..)?, &mut z, compose())
            .init_from(y.slice(10_000..)?)
            .run(s)?;
        let expected = items.iter().scan(5, |total, &item| {
            *total = then(*total, item);
            Some(*total)
        });
        assert!(
            [y.to_vec(s)?, z.to_vec(s)?].concat().into_iter().eq([5].into_iter().chain(expected))
        );
        Ok(())
    });
}

#[test]
fn a_narrow_float_is_widened_and_a_failed_value_fails_the_job() {
    everywhere(|s| {
        let (x, mut seed, mut total) =
            (s.full(4000, f16::ONE)?, s.full(1, f16::from_f32(96.0))?, s.zeros(1)?);
        x.iter().sum().store(&mut total).init_from(&seed).run(s)?;
        assert_eq!(total.get(0, s)?.to_f32(), 4096.0);
        transform(x.iter().gather(&s.upload(&[4000u32])?), &mut seed).run(s)?;
        x.iter().sum().store(&mut total).init_from(&seed).run(s)?;
        assert_error!(s.synchronize(), BadIndex { .. });
        assert_error!(total.get(0, s), BadIndex { .. });
        Ok(())
    });
}

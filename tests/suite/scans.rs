//! Scans of every kind, and scratch.

use crate::segments::offsets;
use crate::{LENGTHS, assert_error, compose, everywhere, on_best, runs, then, words};
use warpiter::prelude::*;

/// The scan that starts afresh, from `init` if there is one, wherever `is_head` says.
fn expected<T: Copy>(
    items: &[T],
    init: Option<T>,
    is_head: impl Fn(usize) -> bool,
    op: impl Fn(T, T) -> T,
) -> Vec<T> {
    let mut open = None;
    let step = |(index, &item)| {
        let before = if is_head(index) { init } else { open.or(init) };
        open = Some(before.map_or(item, |before| op(before, item)));
        if init.is_some() { before } else { open }.unwrap()
    };
    items.iter().enumerate().map(step).collect()
}

#[test]
fn operands_keep_their_order_at_every_length_and_alignment() {
    everywhere(|s| {
        for (case, len) in LENGTHS.into_iter().chain([8191, 8192, 300_001]).enumerate() {
            let (from, to, host) = (case % 3 / 2, case % 4 / 3, words(1, len + 1));
            let (x, mut y) = (s.upload(&host)?, s.full(len + 2, 9)?);
            let (input, items) = (x.slice(from..from + len)?, &host[from..from + len]);
            inclusive_scan(input, y.slice_mut(to..to + len)?, compose()).run(s)?;
            let padded = |scan| [vec![9; to], scan, vec![9; 2 - to]].concat();
            assert!(y.to_vec(s)? == padded(expected(items, None, |_| false, then)), "{len}");
            exclusive_scan(input, y.slice_mut(to..to + len)?, compose(), 77).run(s)?;
            assert!(y.to_vec(s)? == padded(expected(items, Some(77), |_| false, then)), "{len}");
        }
        Ok(())
    });
}

#[test]
fn in_place_and_with_the_initial_value_once() {
    everywhere(|s| {
        let mut y = s.full(100_000, 1i64)?;
        exclusive_scan_in_place(&mut y, Sum, 10).run(s)?;
        assert!(y.to_vec(s)?.into_iter().eq(10..100_010));

        let host = runs(70_001, 2);
        let mut bytes = s.upload(&host)?;
        inclusive_scan_in_place(&mut bytes, Sum).run(s)?;
        assert!(bytes.to_vec(s)? == expected(&host, None, |_| false, u8::wrapping_add));
        Ok(())
    });
}

#[test]
fn the_op_sees_only_folds_of_neighbouring_ranges() {
    everywhere(|s| {
        let join = op!(|a: (u32, u32), b: (u32, u32)| {
            assert_eq!(a.1, b.0);
            (a.0, b.1)
        });
        for len in [1, 33, 4097, 4096 * 33 + 500] {
            let (ranges, mut y) =
                (CountingIterator::new(0u32).zip(CountingIterator::new(1u32)), s.zeros(len)?);
            inclusive_scan(ranges, &mut y, join).run(s)?;
            assert!(y.to_vec(s)?.into_iter().eq((1..=len as u32).map(|end| (0, end))));
        }
        Ok(())
    });
}

#[test]
fn the_last_nonzero_item_is_carried() {
    everywhere(|s| {
        let host: Vec<u32> = (0..50_000).map(|i| if i % 1000 == 7 { i } else { 0 }).collect();
        let mut y = s.upload(&host)?;
        inclusive_scan_in_place(&mut y, op!(|a, b| if b != 0 { b } else { a })).run(s)?;
        let y = y.to_vec(s)?;
        assert_eq!([y[6], y[1006], y[1007], y[49_999]], [0, 7, 1007, 49_007]);
        assert!(y == expected(&host, None, |_| false, |a, b| if b != 0 { b } else { a }));
        Ok(())
    });
}

#[test]
fn float_sums_have_the_same_bits_every_time() {
    on_best(|s| {
        let host: Vec<f32> = (0..1 << 22).map(|i| 1.0 / (1 + i % 1000) as f32).collect();
        let (x, mut y, mut first) = (s.upload(&host)?, s.zeros(host.len())?, None);
        for _ in 0..crate::sized(s, 20, 4) {
            inclusive_scan(&x, &mut y, Sum).run(s)?;
            let sums = y.to_vec(s)?;
            assert!(*first.get_or_insert_with(|| sums.clone()) == sums);
        }
        let total: f64 = host.iter().map(|&v| f64::from(v)).sum();
        assert!((f64::from(first.unwrap()[host.len() - 1]) / total - 1.0).abs() < 1e-3);
        Ok(())
    });
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceValue)]
struct Padded(u32, u8, [u16; 3]);

#[test]
fn struct_items_narrow_and_wide() {
    everywhere(|s| {
        let host: Vec<_> =
            words(2, 9001).into_iter().map(|w| Padded(w, w as u8, [w as u16; 3])).collect();
        let mut y = s.upload(&host)?;
        inclusive_scan_in_place(
            &mut y,
            op!(|a: Padded, b: Padded| Padded(then(a.0, b.0), a.1, b.2)),
        )
        .run(s)?;
        assert!(
            y.to_vec(s)?
                == expected(&host, None, |_| false, |a, b| Padded(then(a.0, b.0), a.1, b.2))
        );

        let host: Vec<[u32; 17]> = words(3, 700).into_iter().map(|w| [w; 17]).collect();
        let mut y = s.upload(&host)?;
        let op = op!(|a: [u32; 17], mut b: [u32; 17]| {
            b[16] = then(a[16], b[16]);
            b
        });
        inclusive_scan_in_place(&mut y, op).run(s)?;
        let sums = expected(&words(3, 700), None, |_| false, then);
        assert!(
            y.to_vec(s)?
                .iter()
                .zip(host)
                .zip(sums)
                .all(|((y, x), sum)| y[..16] == x[..16] && y[16] == sum)
        );
        Ok(())
    });
}

#[test]
fn by_key() {
    everywhere(|s| {
        for (len, mean) in LENGTHS.into_iter().zip([1, 3, 40, 20_000].into_iter().cycle()) {
            let (keys, values) = (runs(len, mean), words(4, len));
            let (k, v, mut y) = (s.upload(&keys)?, s.upload(&values)?, s.zeros(len)?);
            inclusive_scan_by_key(&k, &v, &mut y, compose()).run(s)?;
            assert!(
                y.to_vec(s)? == expected(&values, None, |i| i == 0 || keys[i] != keys[i - 1], then)
            );
            exclusive_scan_by_key(&k, &v, &mut y, compose(), 5)
                .by(op!(|a, b| a / 2 == b / 2))
                .run(s)?;
            assert!(
                y.to_vec(s)?
                    == expected(
                        &values,
                        Some(5),
                        |i| i == 0 || keys[i] / 2 != keys[i - 1] / 2,
                        then
                    )
            );
        }
        let (k, v) = (s.zeros::<u8>(2)?, s.zeros::<u32>(3)?);
        assert_error!(
            inclusive_scan_by_key(&k, &v, &mut s.zeros(3)?, compose()).run(s),
            LengthMismatch { expected: 2, found: 3 }
        );
        Ok(())
    });
}

/// Keys this wide make tiles short, so that three levels of look-back are reached.
#[test]
fn more_than_a_thousand_tiles() {
    everywhere(|s| {
        let values = words(5, 256 * 1060 + 3);
        let (keys, mut y) = (ConstantIterator::new([0u64; 9]), s.zeros(values.len())?);
        inclusive_scan_by_key(keys, &s.upload(&values)?, &mut y, compose())
            .by(op!(|_, _| true))
            .run(s)?;
        assert!(y.to_vec(s)? == expected(&values, None, |_| false, then));
        Ok(())
    });
}

#[test]
fn by_offsets() {
    everywhere(|s| {
        for (len, longest) in LENGTHS.into_iter().zip([1, 10, 700, 60_000].into_iter().cycle()) {
            let (offsets, values) = (offsets(0, len, longest), words(6, len));
            let (o, v, mut y) = (s.upload(&offsets)?, s.upload(&values)?, s.zeros(len)?);
            let is_head = |i| offsets.binary_search(&(i as u32)).is_ok();
            inclusive_segmented_scan(&v, &o, &mut y, compose()).run(s)?;
            assert!(y.to_vec(s)? == expected(&values, None, is_head, then), "{len}");
            exclusive_segmented_scan(&v, &o, &mut y, compose(), 5).run(s)?;
            assert!(y.to_vec(s)? == expected(&values, Some(5), is_head, then), "{len}");
        }
        let (v, mut y) = (s.zeros::<u32>(9000)?, s.zeros(9000)?);
        for bad in [
            &[][..],
            &[9001u32],
            &[9000, 1],
            &[5, 8999, 8998],
            &[0, 9001],
            &[0, 8500, 20, 9000],
            &[0, 1 << 30, 9000],
        ] {
            let job = inclusive_segmented_scan(&v, &s.upload(bad)?, &mut y, compose()).run(s);
            assert_error!(job.and(s.synchronize()), BadOffsets);
        }
        Ok(())
    });
}

#[test]
fn users_can_supply_scratch() {
    everywhere(|s| {
        let host = words(7, 50_000);
        let (x, mut y) = (s.upload(&host)?, s.zeros(host.len())?);
        let needed = inclusive_scan(&x, &mut y, compose()).scratch_bytes()?;
        let mut memory = s.full(needed + 9, 1u8)?;
        let short = inclusive_scan(&x, &mut y, compose()).scratch(memory.slice_mut(10..)?).run(s);
        assert!(
            matches!(short, Err(warpiter::Error::ScratchTooSmall { found, .. }) if found == needed - 1)
        );
        inclusive_scan(&x, &mut y, compose()).scratch(memory.slice_mut(3..needed + 3)?).run(s)?;
        assert!(y.to_vec(s)? == expected(&host, None, |_| false, then));
        let memory = memory.to_vec(s)?;
        assert_eq!([&memory[..3], &memory[needed + 3..]].concat(), [1; 9]);
        assert!(memory.contains(&0));
        Ok(())
    });
}

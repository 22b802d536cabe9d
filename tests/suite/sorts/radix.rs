//! Radix sort and argsort.

use super::{LENGTHS, LONG, order_of, sorted_by_key, tied};
use crate::{assert_error, everywhere, noise, on_best, words};
use std::cmp::Reverse;
use std::fmt::Debug;
use warpiter::Result;
use warpiter::bounds::SortKey;
use warpiter::prelude::*;

fn check_pairs(s: &Stream, host: &[u32], is_descending: bool) -> Result<()> {
    let (x, mut y, mut order) = (s.upload(host)?, s.zeros(host.len())?, s.zeros(host.len())?);
    let job = radix_sort(&x, &mut y).values(CountingIterator::new(0u32), &mut order);
    if is_descending { job.descending() } else { job }.run(s)?;
    let expected =
        order_of(host.len(), |index| if is_descending { !host[index] } else { host[index] });
    assert!(order.to_vec(s)? == expected, "{} items", host.len());
    assert!(y.to_vec(s)?.into_iter().eq(expected.iter().map(|&index| host[index as usize])));
    Ok(())
}

#[test]
fn pairs_are_sorted_stably_both_ways() {
    everywhere(|s| {
        LENGTHS
            .iter()
            .enumerate()
            .try_for_each(|(case, &len)| check_pairs(s, &tied(1, len, 1000), case % 2 == 0))
    });
    on_best(|s| check_pairs(s, &tied(2, crate::sized(s, LONG, 900_000), 100_000), false));
}

#[test]
fn any_set_of_bytes_can_be_the_same_in_all_keys() {
    everywhere(|s| {
        for varied in 0..16 {
            let mask = u32::from_le_bytes(
                [0, 1, 2, 3].map(|byte| if varied >> byte & 1 == 1 { 255 } else { 0 }),
            );
            let mut host: Vec<_> =
                words(3, 2500).into_iter().map(|v| v & mask | 0x1234_5678 & !mask).collect();
            // One key alone can make a byte vary.
            host[2499] ^= u32::from(varied == 4);
            let (mut x, mut y) = (s.upload(&host)?, s.zeros(host.len())?);
            radix_sort(&x, &mut y).run(s)?;
            x.sort().run(s)?;
            host.sort();
            assert_eq!([x.to_vec(s)?, y.to_vec(s)?], [host.clone(), host]);
        }
        Ok(())
    });
}

#[test]
fn a_range_of_bits_ignores_the_others() {
    everywhere(|s| {
        let host = words(4, 3000);
        let (x, mut y) = (s.upload(&host)?, s.zeros(host.len())?);
        for (begin, end) in [(0, 1), (3, 11), (5, 22), (31, 32), (9, 9), (32, 32)] {
            radix_sort(&x, &mut y).bits(begin..end).descending().run(s)?;
            assert_eq!(
                y.to_vec(s)?,
                sorted_by_key(&host, |&v| Reverse((u64::from(v) % (1 << end)) >> begin))
            );
        }
        assert_error!(
            radix_sort(&x, &mut y).bits(8..=32).run(s),
            BadRange { start: 8, end: 33, len: 32 }
        );
        Ok(())
    });
}

fn check_type<T: SortKey + PartialOrd + Debug>(item: fn(u128) -> T) {
    let wide = noise(5)
        .zip(noise(6))
        .map(|(a, b)| ((u128::from(a) << 64) | u128::from(b)).wrapping_mul(u128::MAX / 11));
    let edges = (0..128)
        .step_by(8)
        .flat_map(|bit| [1 << (bit + 7), (1 << (bit + 7)) - 1])
        .chain([0, u128::MAX]);
    let mut host: Vec<_> =
        edges.chain(wide).map(item).filter(|v| v.partial_cmp(v).is_some()).take(1500).collect();
    let input = host.clone();
    host.sort_by(|a, b| a.partial_cmp(b).unwrap());
    everywhere(|s| {
        let mut x = s.upload(&input)?;
        x.sort().run(s)?;
        assert_eq!(x.to_vec(s)?, host);
        Ok(())
    });
}

#[test]
fn every_kind_of_key_is_in_its_natural_order() {
    check_type(|bits| bits >> 9 & 1 == 1);
    check_type(|bits| bits as i8);
    check_type(|bits| bits as i16);
    check_type(|bits| bits as u64);
    check_type(|bits| bits as i128);
    check_type(|bits| f16::from_bits(bits as u16));
    check_type(|bits| bf16::from_bits(bits as u16));
    check_type(|bits| f64::from_bits(bits as u64));
    check_type(|bits| {
        (
            bits >> 9 & 1 == 1,
            (bits >> 20) as i16 % 3,
            f32::from_bits((bits >> 40) as u32),
            bits as isize,
        )
    });
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceValue)]
struct Record {
    group: u8,
    score: i32,
    payload: [u32; 70],
}

#[test]
fn large_items_are_sorted_by_a_key_from_an_op() {
    everywhere(|s| {
        let record =
            |v: u32| Record { group: v as u8 % 5, score: v as i32 >> 26, payload: [v; 70] };
        let host: Vec<_> = words(7, 700).into_iter().map(record).collect();
        let mut x = s.upload(&host)?;
        x.sort_by_key(op!(|r| (r.group, -r.score))).bits(4..).run(s)?;
        assert!(x.to_vec(s)? == sorted_by_key(&host, |r| (r.group, -r.score >> 4)));
        Ok(())
    });
}

#[test]
fn a_mapped_view_is_sorted_into_a_view() {
    everywhere(|s| {
        let host = words(8, 60 * 50);
        let (x, mut y) = (s.upload(&host)?, s.zeros::<u16>(2 * host.len())?);
        let columns =
            strided_iter(x.view(Layout::new(&[50, 60], &[1, 50], 0)?)?).map(op!(|v| v as u16));
        radix_sort(columns, y.view_mut(Layout::new(&[50, 60], &[120, 2], 0)?)?).run(s)?;
        let expected = sorted_by_key(&host, |&v| v as u16).into_iter().flat_map(|v| [v as u16, 0]);
        assert!(y.to_vec(s)?.into_iter().eq(expected));
        Ok(())
    });
}

#[test]
fn a_count_on_the_device_bounds_a_sort() {
    everywhere(|s| {
        let (host, len) = (words(9, 9000), 9000);
        for count in [0, 4000] {
            let (x, bound, expected) =
                (s.upload(&host)?, s.upload(&[count])?, sorted_by_key(&host[..count], |&v| v));
            let (mut y, mut z, mut top) = (s.zeros(len)?, s.zeros(len)?, s.zeros(5000)?);
            radix_sort(x.iter().take(&bound), &mut y).run(s)?;
            merge_sort(x.iter().take(&bound), &mut z, Less).run(s)?;
            top_k(x.iter().take(&bound), &mut top).ascending().run(s)?;
            for output in [y.to_vec(s)?, z.to_vec(s)?, top.to_vec(s)?] {
                assert!(output[..count] == expected && output[count..].iter().all(|&v| v == 0));
            }
        }
        Ok(())
    });
}

#[test]
fn argsort_gives_the_stable_order() {
    everywhere(|s| {
        let host = tied(10, 7000, 300);
        let (x, mut order) = (s.upload(&host)?, s.zeros::<usize>(host.len())?);
        argsort(&x, &mut order).by_key(op!(|v| v as i32)).descending().run(s)?;
        let expected = order_of(host.len(), |index| Reverse(host[index] as i32));
        assert!(order.to_vec(s)?.into_iter().eq(expected.into_iter().map(|index| index as usize)));
        Ok(())
    });
}

#[test]
fn lengths_must_agree() {
    on_best(|s| {
        let (x, mut y, mut short) =
            (s.zeros::<u32>(300)?, s.zeros::<u32>(300)?, s.zeros::<u32>(299)?);
        assert_error!(radix_sort(&x, &mut short).run(s), LengthMismatch { .. });
        assert_error!(merge_sort(&short, &mut y, Less).run(s), LengthMismatch { .. });
        let job = radix_sort(x.slice(1..)?, y.slice_mut(1..)?)
            .values(CountingIterator::new(0).take(300), &mut short);
        assert_error!(job.run(s), LengthMismatch { .. });
        let mut narrow = s.zeros::<u8>(300)?;
        assert_error!(argsort(&x, &mut narrow).scratch_bytes(), CounterOverflow { limit: 256, .. });
        Ok(())
    });
}

//! Jobs that write only some of their output leave the rest as it is, with any failure that it has.

use crate::{assert_error, everywhere, noise};
use std::ops::Range;
use warpiter::Result;
use warpiter::prelude::*;

const LEN: usize = 16;

/// A buffer of which every slot has failed.
fn spoiled(s: &Stream) -> Result<Buffer<u32>> {
    let mut y = s.zeros(LEN)?;
    transform(ConstantIterator::new(0u32).map(op!(|v| 1 / v)), &mut y).run(s)?;
    assert_error!(s.synchronize(), Panic { .. });
    Ok(y)
}

#[track_caller]
fn assert_good_only(s: &Stream, y: &Buffer<u32>, good: Range<usize>) {
    let is_good = |slot: &usize| y.slice(*slot..slot + 1).unwrap().to_vec(s).is_ok();
    assert_eq!(Vec::from_iter((0..LEN).filter(is_good)), Vec::from_iter(good));
}

#[test]
fn a_count_on_the_device_bounds_what_is_cleared() {
    everywhere(|s| {
        let (x, two) = (s.full(LEN, 1u32)?, s.upload(&[2usize])?);
        let few = x.iter().take(&two);
        macro_rules! check {
            ($good:expr, |$y:ident| $job:expr) => {
                let mut buffer = spoiled(s)?;
                let $y = &mut buffer;
                $job.run(s)?;
                assert_good_only(s, &buffer, $good);
            };
        }
        check!(0..2, |y| transform(few, y));
        check!(LEN - 2..LEN, |y| transform(few, ReverseOutputIterator::new(y)));
        check!(0..2, |y| inclusive_scan(few, y, Sum));
        check!(0..2, |y| adjacent_difference(few, y, Sum));
        check!(0..2, |y| radix_sort(few, y));
        check!(0..2, |y| merge_sort(few, y, Less));
        check!(0..2, |y| argsort(few, y));
        check!(0..0, |y| transform(x.iter().take(&s.zeros(1)?), y));
        check!(0..LEN, |y| transform(x.iter().take(&s.upload(&[LEN])?), y));
        Ok(())
    });
}

#[test]
fn a_selection_clears_what_it_has_kept() {
    everywhere(|s| {
        let (x, mut count) = (s.upload(&[1u32, 1, 2, 3, 3, 3, 5, 8])?, s.zeros(1)?);
        let (mut y, mut rest) = (spoiled(s)?, spoiled(s)?);
        partition(&x, &mut y, &mut rest, &mut count, op!(|v| v % 2 == 0)).run(s)?;
        assert_good_only(s, &y, 0..2);
        assert_good_only(s, &rest, 0..6);
        unique(&x, &mut y, &mut count).run(s)?;
        assert_good_only(s, &y, 0..5);
        x.iter().filter(op!(|v| v < 8)).store(&mut y, &mut count).run(s)?;
        assert_good_only(s, &y, 0..7);

        let (mut keys, mut sums) = (spoiled(s)?, spoiled(s)?);
        reduce_by_key(&x, &x, &mut keys, &mut sums, &mut count, Sum).run(s)?;
        assert_good_only(s, &keys, 0..5);
        assert_good_only(s, &sums, 0..5);
        // The next job reads only what the count covers.
        assert_eq!(sums.iter().take(&count).sum().run(s)?, 26);
        Ok(())
    });
}

#[test]
fn a_failure_that_is_still_in_flight_is_not_cleared_beyond_the_count() {
    everywhere(|s| {
        let (x, two, mut y) = (s.full(LEN, 1u32)?, s.upload(&[2usize])?, s.zeros(LEN)?);
        crate::streams::stall(s)?;
        transform(ConstantIterator::new(0u32).map(op!(|v| 1 / v)), &mut y).run(s)?;
        transform(x.iter().take(&two), &mut y).run(s)?;
        assert_error!(s.synchronize(), Panic { .. });
        assert_error!(y.slice(2..)?.to_vec(s), Panic { .. });
        Ok(())
    });
}

#[test]
fn strides_and_scatters_clear_no_slot_that_they_skip() {
    everywhere(|s| {
        for layout in [Layout::new(&[6], &[3], 0)?, Layout::new(&[2], &[15], 0)?] {
            let mut y = spoiled(s)?;
            fill(strided_out(y.view_mut(layout)?), 1).run(s)?;
            assert_error!(y.slice(1..2)?.to_vec(s), Panic { .. });
        }
        let mut y = spoiled(s)?;
        fill(PermutationOutputIterator::new(&mut y, &s.upload(&[3u32])?), 1).run(s)?;
        assert_error!(y.slice(4..)?.to_vec(s), Panic { .. });
        Ok(())
    });
}

#[test]
fn offsets_can_cover_a_part() {
    everywhere(|s| {
        let mut x = s.upload(&[50u32, 40, 30, 20, 10, 5, 1])?;
        segmented_sort_in_place(&mut x, &s.upload(&[1usize, 3, 6])?).run(s)?;
        assert_eq!(x.to_vec(s)?, [50, 30, 40, 5, 10, 20, 1]);

        let host: Vec<_> = noise(2).take(30_000).map(|bits| bits as u32 % 1000).collect();
        let x = s.upload(&host)?;
        let cases: [&[usize]; 9] = [
            &[4560, 9121, 9130, 18_240],
            &[4559, 4561, 22_799],
            &[0, 7],
            &[13, 13],
            &[29_999, 30_000],
            &[30_000, 30_000],
            &[5, 5, 9, 4100, 4100, 25_001],
            &[9001, 9002, 20_000, 30_000],
            &[77],
        ];
        for ends in cases {
            let offsets = s.upload(ends)?;
            let expected = |outside: &[u32], edit: fn(&mut [u32])| {
                let mut items = outside.to_vec();
                for pair in ends.windows(2) {
                    items[pair[0]..pair[1]].copy_from_slice(&host[pair[0]..pair[1]]);
                    edit(&mut items[pair[0]..pair[1]]);
                }
                items
            };
            let (blank, mut y) = (vec![7777; host.len()], s.full(host.len(), 7777)?);
            segmented_sort(&x, &offsets, &mut y).run(s)?;
            assert!(y.to_vec(s)? == expected(&blank, <[u32]>::sort), "{ends:?}");
            inclusive_segmented_scan(&x, &offsets, &mut y, Sum).run(s)?;
            let scan = |items: &mut [u32]| (1..items.len()).for_each(|k| items[k] += items[k - 1]);
            assert!(y.to_vec(s)? == expected(&blank, scan), "{ends:?}");
            exclusive_segmented_scan(&x, &offsets, &mut y, Product, 0).run(s)?;
            assert!(y.to_vec(s)? == expected(&blank, |items| items.fill(0)), "{ends:?}");
            y.copy_from(&x).run(s)?;
            segmented_sort_in_place(&mut y, &offsets).run(s)?;
            assert!(y.to_vec(s)? == expected(&host, <[u32]>::sort), "{ends:?}");
        }
        Ok(())
    });
}

#[test]
fn offsets_bound_what_is_cleared() {
    everywhere(|s| {
        let (x, offsets) = (s.full(LEN, 1u32)?, s.upload(&[3usize, 5, 9])?);
        let (mut sorted, mut sums) = (spoiled(s)?, spoiled(s)?);
        segmented_sort(&x, &offsets, &mut sorted).run(s)?;
        assert_good_only(s, &sorted, 3..9);
        inclusive_segmented_scan(&x, &offsets, &mut sums, Sum).run(s)?;
        assert_good_only(s, &sums, 3..9);
        Ok(())
    });
}

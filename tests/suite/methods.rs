//! Algorithms as methods, and the small ones that have no other form.

use crate::{LENGTHS, assert_error, compose, everywhere, prefix, then, words};
use warpiter::prelude::*;

fn odd_halves(input: impl Items<u32>) -> impl Items<u32> {
    input.iter().map(op!(|v| (v / 2) | 1))
}

#[test]
fn methods_pass_their_arguments_in_order() {
    everywhere(|s| {
        let (x, other) = (s.upload(&[1u32, 1, 4, 6])?, s.upload(&[1u32, 5])?);
        let (mut a, mut b, mut count) = (s.zeros(4)?, s.zeros(4)?, s.zeros(1)?);
        odd_halves(odd_halves(&x)).iter().chain(&other).skip(2).store(&mut a).run(s)?;
        assert_eq!(a.to_vec(s)?, [1, 1, 1, 5]);
        x.partition(&mut a, &mut b, &mut count, op!(|v| v > 1)).run(s)?;
        assert_eq!((prefix(s, &a, &count)?, prefix(s, &b, &count)?), (vec![4, 6], vec![1, 1]));
        x.set_difference(&other, &mut a, &mut count).run(s)?;
        assert_eq!(prefix(s, &a, &count)?, [1, 4, 6]);
        x.exclusive_scan_by_key(CountingIterator::new(7), &mut a, Sum, 1).run(s)?;
        assert_eq!(a.to_vec(s)?, [1, 8, 1, 1]);
        x.upper_bound(&other, narrowed(a.slice_mut(..2)?)).run(s)?;
        assert_eq!(a.slice(..2)?.to_vec(s)?, [2, 3]);
        Ok(())
    });
}

#[test]
fn a_chain_gives_one_input_after_another() {
    everywhere(|s| {
        for (first, second) in [(0, 0), (0, 5), (5, 0), (1023, 4099)] {
            let (a, b) = (words(1, first), words(2, second));
            let (x, y) = (s.upload(&a)?, s.upload(&b)?);
            let expected: Vec<_> = a.iter().copied().chain(b.iter().map(|v| !v)).collect();
            let both = x.iter().chain(y.iter().map(op!(|v| !v)));
            assert_eq!(both.to_vec().run(s)?, expected);
            assert_eq!(both.reduce(compose()).run(s)?, expected.into_iter().reduce(then));
        }
        let (x, two, one) = (s.upload(&[1u8, 2, 3])?, s.upload(&[2usize])?, s.upload(&[1usize])?);
        let (start, nines) = (x.iter().take(&two), ConstantIterator::new(9));
        assert_eq!(
            start.chain(x.iter().take(&one)).chain(&x).rev().to_vec().run(s)?,
            [3, 2, 1, 1, 2, 1]
        );
        assert_eq!(start.chain(CountingIterator::new(254)).to_vec().run(s)?, [1, 2, 254, 255]);
        assert_eq!(start.chain(nines).take(5).to_vec().run(s)?, [1, 2, 9, 9, 9]);
        assert_error!(start.chain(nines).count().run(s), Unbounded);
        assert_error!(nines.chain(&x).take(1).count().run(s), Unbounded);
        Ok(())
    });
}

#[test]
fn filters_map_and_search() {
    everywhere(|s| {
        for len in [0, 33, 20_481] {
            let host = words(3, len);
            let (x, thirds) = (s.upload(&host)?, |v: u32| v.is_multiple_of(3).then_some(v / 3));
            let third = op!(|v: u32| v.is_multiple_of(3).then_some(v / 3));
            let expected: Vec<_> =
                host.iter().copied().filter_map(thirds).filter_map(thirds).collect();
            let kept = x.iter().filter_map(third).filter_map(third);
            assert_eq!(kept.to_buffer().run(s)?.to_vec(s)?, expected);
            assert_eq!(
                kept.minmax().run(s)?,
                expected.iter().copied().min().zip(expected.iter().copied().max())
            );
            for limit in [0, 1 << 20, u32::MAX / 9 + 1] {
                let is_low = op!(|v: u32| v < limit);
                assert_eq!(
                    kept.find(is_low).run(s)?,
                    expected.iter().copied().find(|&v| v < limit)
                );
                assert_eq!(kept.any(is_low).run(s)?, expected.iter().any(|&v| v < limit));
                assert_eq!(kept.all(is_low).run(s)?, expected.iter().all(|&v| v < limit));
            }
        }
        let x = s.upload(&[3u32, 0, 4])?;
        let odd_steps =
            x.iter().expand(op!(|v| v)).filter_map(op!(|(v, k)| (k % 2 == 1).then_some(v)));
        assert_eq!(odd_steps.to_buffer().run(s)?.to_vec(s)?, [3, 4, 4]);
        assert_eq!(
            x.iter().chain(&x).distinct().sorted().to_buffer().run(s)?.to_vec(s)?,
            [0, 3, 4]
        );
        Ok(())
    });
}

#[test]
fn order_and_differences_are_found_at_any_place() {
    everywhere(|s| {
        let len = 20_481;
        let sorted =
            CountingIterator::new(0u32).take(len).map(op!(|v| v / 3 + 1)).to_buffer().run(s)?;
        assert!(sorted.is_sorted().run(s)? && sorted.slice(..0)?.is_sorted().run(s)?);
        assert_eq!(sorted.mismatch(&sorted).run(s)?, None);
        for place in [1, 4, 1024, 4096, len - 1] {
            let mut broken = sorted.try_clone(s)?;
            fill(broken.slice_mut(place..=place)?, 0).run(s)?;
            assert!(!broken.is_sorted().run(s)?);
            assert_eq!(broken.mismatch(&sorted).run(s)?, Some(place));
        }
        assert_error!(sorted.mismatch(sorted.slice(1..)?).run(s), LengthMismatch { .. });
        let floats = s.upload(&[-1.0, 0.0, -0.0, 2.0, f32::NAN, 1.0])?;
        assert!(floats.slice(..5)?.is_sorted().run(s)? && !floats.is_sorted().run(s)?);
        assert_eq!(floats.iter().minmax().run(s)?, Some((-1.0, 2.0)));
        Ok(())
    });
}

#[test]
fn a_buffer_is_changed_where_it_is() {
    everywhere(|s| {
        for len in [0, 1, 20_481] {
            let mut host = words(5, len);
            let mut x = s.upload(&host)?;
            let address = x.as_device_ptr();
            x.map_in_place(op!(|v| v >> 3)).run(s)?;
            x.retain(op!(|v| v % 5 != 0)).run(s)?;
            host.iter_mut().for_each(|v| *v >>= 3);
            host.retain(|v| v % 5 != 0);
            assert_eq!((x.to_vec(s)?, x.as_device_ptr()), (host.clone(), address));
            assert_error!(x.get(host.len(), s), BadRange { .. });
            assert_error!(x.get(usize::MAX, s), BadRange { .. });
            if let Some(&last) = host.last() {
                assert_error!(
                    x.retain(op!(|v| {
                        assert!(v != last);
                        v % 2 == 0
                    }))
                    .run(s),
                    Panic { .. }
                );
                assert_eq!(x.get(host.len() - 1, s)?, last);
                assert_eq!(x.to_vec(s)?, host);
            }
        }
        let options = s.upload(&[Some('a'), None])?;
        assert_eq!(options.try_clone(s)?.to_vec(s)?, [Some('a'), None]);
        assert_eq!(s.unfilled::<bool>(2)?.to_vec(s)?, [false; 2]);
        assert_error!(s.unfilled::<Option<char>>(1), NotZeroable { .. });
        Ok(())
    });
}

#[test]
fn scans_start_from_a_value_and_end_in_a_total() {
    everywhere(|s| {
        for len in LENGTHS.into_iter().chain([8192]) {
            let (host, init) = (words(6, len), 0x0123_4567);
            let folds = host.iter().scan(init, |total, &v| {
                *total = then(*total, v);
                Some(*total)
            });
            let expected: Vec<_> = [init].into_iter().chain(folds).collect();
            let (x, mut y) = (s.upload(&host)?, s.zeros(len + 2)?);
            x.exclusive_scan(y.slice_mut(..=len)?, compose(), init).run(s)?;
            assert_eq!(y.to_vec(s)?, [&expected[..], &[0]].concat());
            x.inclusive_scan(y.slice_mut(..len)?, compose()).init(init).run(s)?;
            assert_eq!(y.slice(..len)?.to_vec(s)?, expected[1..]);
            assert_error!(
                x.exclusive_scan(y.slice_mut(..)?, compose(), init).run(s),
                LengthMismatch { .. }
            );
            assert_error!(
                x.inclusive_scan(y.slice_mut(1..)?, compose()).init(init).run(s),
                LengthMismatch { .. }
            );
        }
        let (x, keys, mut y) = (s.upload(&[1, 2, 3])?, s.upload(&[7, 7, 8])?, s.zeros(4)?);
        x.iter().take(&s.upload(&[2usize])?).exclusive_scan(&mut y, Sum, 5).run(s)?;
        assert_eq!(y.to_vec(s)?, [5, 6, 8, 0]);
        assert_error!(keys.exclusive_scan_by_key(&x, &mut y, Sum, 0).run(s), LengthMismatch { .. });
        keys.inclusive_scan_by_key(&x, y.slice_mut(..3)?, Sum).init(10).run(s)?;
        assert_eq!(y.to_vec(s)?, [11, 13, 13, 0]);
        Ok(())
    });
}

#[test]
fn a_number_that_does_not_fit_its_output_is_an_error() {
    everywhere(|s| {
        let (mut lengths, mut count) = (s.zeros::<i8>(1)?, s.zeros::<u8>(1)?);
        for (len, fits) in [(127, true), (128, false)] {
            let run = ConstantIterator::new(0u8).take(len);
            run.run_length_encode(
                DiscardIterator::new(),
                narrowed(&mut lengths),
                narrowed(&mut count),
            )
            .run(s)?;
            if fits {
                assert_eq!((lengths.get(0, s)?, count.get(0, s)?), (127, 1));
            } else {
                assert_error!(lengths.get(0, s), TooNarrow);
            }
        }
        Ok(())
    });
}

#[test]
fn sorts_in_place_move_values() {
    everywhere(|s| {
        let host: Vec<u32> = words(7, 3001).iter().map(|v| v % 100).collect();
        let pairs = || {
            Ok::<_, warpiter::Error>((
                s.upload(&host)?,
                CountingIterator::new(0u32).take(3001).to_buffer().run(s)?,
            ))
        };
        let mut expected: Vec<_> = host.iter().copied().zip(0u32..).collect();
        expected.sort_by_key(|pair| pair.0);
        let (mut keys, mut values) = pairs()?;
        keys.sort().values(&mut values).run(s)?;
        assert_eq!((&keys, &values).to_vec().run(s)?, expected);
        (keys, values) = pairs()?;
        merge_sort_in_place(&mut keys, Less).values(&mut values).run(s)?;
        assert_eq!((&keys, &values).to_vec().run(s)?, expected);
        (keys, values) = pairs()?;
        segmented_sort_in_place(&mut keys, &s.upload(&[0u32, 3001])?).values(&mut values).run(s)?;
        assert_eq!((&keys, &values).to_vec().run(s)?, expected);
        assert_error!(
            radix_sort_in_place(keys.slice_mut(1..)?).values(&mut values).run(s),
            LengthMismatch { .. }
        );
        assert_error!(keys.sort().values(values.slice_mut(1..)?).run(s), LengthMismatch { .. });
        Ok(())
    });
}

#[test]
fn for_each_writes_whole_items_up_to_a_count_on_the_device() {
    everywhere(|s| {
        let (len, count) = (50_001, s.upload(&[40_000usize])?);
        let (mut pairs, mut halves) = (s.zeros::<(u8, u64)>(len)?, s.zeros::<u16>(len)?);
        let (slots, grid) = (pairs.slots(), halves.shaped_mut(&[1, len])?.slots::<2>()?);
        let write = op!(|i: usize| {
            slots[i].set((i as u8, slots[i].get().1 + i as u64));
            grid[[0, i]].set(grid[[0, i]].get() + i as u16);
        });
        CountingIterator::new(0usize).take(&count).for_each(write).run(s)?;

        let expected = (0..len)
            .map(|i| if i < 40_000 { ((i as u8, i as u64), i as u16) } else { ((0, 0), 0) });
        assert!((&pairs, &halves).to_vec().run(s)?.into_iter().eq(expected));
        Ok(())
    });
}

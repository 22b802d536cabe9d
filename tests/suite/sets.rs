//! Set operations, and the bounds of sorted values.

use crate::{assert_error, everywhere, prefix, sized, words};
use std::cmp::Ordering;
use warpiter::prelude::*;

/// Sorted keys below `modulus`, each with a number of its own.
fn numbered(seed: u64, len: usize, modulus: u32) -> Vec<(u32, u32)> {
    let mut keys: Vec<_> = words(seed, len).iter().map(|word| word % modulus).collect();
    keys.sort_unstable();
    keys.into_iter().zip((seed as u32) << 28..).collect()
}

/// The items that only `a` has, that only `b` has, and that both have, as far as `keeps` wants each kind.
fn combined<T: Copy>(mut a: &[T], mut b: &[T], keeps: [bool; 3], key: fn(&T) -> u32) -> Vec<T> {
    let mut all = Vec::new();
    loop {
        let (kind, item) = match (a.first(), b.first()) {
            (None, None) => return all,
            (Some(x), None) => (0, x),
            (None, Some(y)) => (1, y),
            (Some(x), Some(y)) => match key(x).cmp(&key(y)) {
                Ordering::Less => (0, x),
                Ordering::Greater => (1, y),
                Ordering::Equal => (2, x),
            },
        };
        all.extend(Some(*item).filter(|_| keeps[kind]));
        (a, b) = (&a[usize::from(kind != 1)..], &b[usize::from(kind != 0)..]);
    }
}

/// Lengths of two inputs, and how many keys they draw from.
fn shapes(s: &Stream) -> [(usize, usize, u32); 10] {
    let large = sized(s, 3_000_001, 30_001);
    [
        (0, 0, 1),
        (0, 5, 3),
        (7, 0, 3),
        (40, 33, 20),
        (1664, 1664, 1),
        (9000, 4001, 1),
        (3, large, 9),
        (large, 20_000, 7),
        (large, large, 40_000),
        (large, large / 2, u32::MAX),
    ]
}

#[test]
fn repeats_are_paired_in_order() {
    everywhere(|s| {
        for (a_len, b_len, modulus) in shapes(s) {
            let (a, b) = (numbered(1, a_len, modulus), numbered(2, b_len, modulus));
            let (x, y) = (s.upload(&a)?, s.upload(&b)?);
            let (mut z, mut count) = (s.zeros(a_len + b_len)?, s.zeros(1)?);
            let by_key = op!(|p: (u32, u32), q: (u32, u32)| p.0 < q.0);
            macro_rules! check {
                ($($operation:ident: $keeps:expr),*) => {$(
                    $operation(&x, &y, &mut z, &mut count).by(&by_key).run(s)?;
                    let is_right = prefix(s, &z, &count)? == combined(&a, &b, $keeps, |item| item.0);
                    assert!(is_right, "{} of {a_len} and {b_len} below {modulus}", stringify!($operation));
                )*};
            }
            check!(
                set_union: [true, true, true],
                set_intersection: [false, false, true],
                set_difference: [true, false, false],
                set_symmetric_difference: [true, true, false]
            );
        }
        Ok(())
    });
}

#[test]
fn items_can_be_small_or_large_and_lengths_can_be_on_the_device() {
    everywhere(|s| {
        let keys = |seed, len| {
            numbered(seed, len, 200).iter().map(|pair| pair.0 as u8).collect::<Vec<_>>()
        };
        let (a, b) = (keys(1, 12_000), keys(2, 9000));
        let expected = combined(&a[3..11_000], &b[1..], [true, true, false], |&key| key.into());
        let (x, y, len) = (s.upload(&a)?, s.upload(&b)?, s.upload(&[10_997usize])?);
        let (x, y, mut count) = (x.slice(3..)?.iter().take(&len), y.slice(1..)?, s.zeros(1)?);
        let (mut bytes, mut arrays) = (s.zeros(expected.len())?, s.zeros(expected.len())?);
        let job = set_symmetric_difference(x, y, &mut bytes, &mut count);
        let mut memory = s.full(job.scratch_bytes()?, 0xa5)?;
        job.scratch(&mut memory).run(s)?;
        assert_eq!(prefix(s, &bytes, &count)?, expected);
        let widen = op!(|key: u8| [u64::from(key); 9]);
        set_symmetric_difference(x.map(&widen), y.iter().map(&widen), &mut arrays, &mut count)
            .run(s)?;
        assert!(
            prefix(s, &arrays, &count)?
                .into_iter()
                .eq(expected.iter().map(|&key| [u64::from(key); 9]))
        );
        Ok(())
    });
}

#[test]
fn floats_are_equal_as_sorts_have_them() {
    everywhere(|s| {
        let (a, b) = (s.upload(&[-0.0, 1.0, f32::NAN])?, s.upload(&[0.0, 2.0, -f32::NAN])?);
        let (mut both, mut count) = (s.zeros(3)?, s.zeros(1)?);
        set_intersection(&a, &b, &mut both, &mut count).run(s)?;
        let bits: Vec<_> = prefix(s, &both, &count)?.into_iter().map(f32::to_bits).collect();
        assert_eq!(bits, [-0.0, f32::NAN].map(f32::to_bits));
        Ok(())
    });
}

#[test]
fn too_little_room_is_an_error_and_a_discard_tells_how_much_is_needed() {
    everywhere(|s| {
        let (evens, thirds) = (
            CountingIterator::with_step(0, 2).take(9000),
            CountingIterator::with_step(0, 3).take(6000),
        );
        let (mut z, mut count) = (s.full(3010, -1)?, s.zeros(1)?);
        set_intersection(evens, thirds, z.slice_mut(..2999)?, &mut count).run(s)?;
        assert_error!(s.synchronize(), OutputTooShort);
        assert_eq!(z.slice(2999..)?.to_vec(s)?, [-1; 11]);
        set_intersection(evens, thirds, DiscardIterator::new(), &mut count).run(s)?;
        assert_eq!(count.to_vec(s)?, [3000]);
        set_intersection(evens, thirds, z.slice_mut(..3000)?, &mut count).run(s)?;
        assert!(prefix(s, &z, &count)?.into_iter().eq((0..18_000).step_by(6)));
        assert_error!(set_union(evens, thirds, &mut z, &mut s.zeros(0)?).run(s), TooShort { .. });
        Ok(())
    });
}

#[test]
fn a_panic_in_the_comparison_is_an_error() {
    everywhere(|s| {
        let (x, mut z, mut count) =
            (CountingIterator::new(0u32).take(20_000), s.zeros(20_000)?, s.zeros(1)?);
        for bad in [0, 4864, 12_345] {
            let less = op!(|p: u32, q: u32| {
                assert!(p != bad);
                p < q
            });
            set_union(x, x, &mut z, &mut count).by(less).run(s)?;
            assert_error!(s.synchronize(), Panic { .. });
        }
        Ok(())
    });
}

#[test]
fn inputs_that_are_not_sorted_give_only_their_own_items() {
    everywhere(|s| {
        let odd = |seed| words(seed, 20_000).iter().map(|word| (word % 50) | 1).collect::<Vec<_>>();
        let (x, y, mut count) = (s.upload(&odd(1))?, s.upload(&odd(2))?, s.zeros(1)?);
        let (mut z, mut places) = (s.zeros(50_000)?, s.zeros(20_000)?);
        set_union(&x, &y, &mut z, &mut count).run(s)?;
        assert!(prefix(s, &z, &count)?.iter().all(|&item| item % 2 == 1 && item < 50));
        upper_bound(&x, &y, &mut places).sorted_values().run(s)?;
        assert!(places.to_vec(s)?.iter().all(|&place| place <= 20_000));
        Ok(())
    });
}

#[test]
fn sorted_values_and_ranges_have_the_bounds_of_binary_searches() {
    everywhere(|s| {
        for (a_len, b_len, modulus) in shapes(s) {
            let keys = |seed, len| {
                numbered(seed, len, modulus).iter().map(|pair| pair.0).collect::<Vec<_>>()
            };
            let (values, sorted) = (keys(1, a_len), keys(2, b_len));
            let range = |&value: &u32| {
                (sorted.partition_point(|&v| v < value), sorted.partition_point(|&v| v <= value))
            };
            let expected: Vec<_> = values.iter().map(range).collect();
            let (x, table) = (s.upload(&values)?, s.upload(&sorted)?);
            let (mut lower, mut upper, mut both) =
                (s.full(a_len, 77)?, s.full(a_len, 77)?, s.zeros(a_len)?);
            lower_bound(&table, &x, &mut lower).sorted_values().run(s)?;
            upper_bound(&table, &x, &mut upper).sorted_values().run(s)?;
            equal_range(&table, &x, &mut both).run(s)?;
            assert!(
                lower.iter().zip(&upper).to_vec().run(s)? == expected,
                "{a_len} in {b_len} below {modulus}"
            );
            assert!(both.to_vec(s)? == expected, "{a_len} in {b_len} below {modulus}");
        }
        Ok(())
    });
}

#[test]
fn a_set_operation_is_recorded_in_a_graph() {
    crate::on_best(|s| {
        let (evens, mut flow) = (
            (0..40_000).step_by(2).collect::<Vec<u32>>(),
            Flow::builder().backend(Backend::Graph).on(s.device()),
        );
        let (x, mut y, mut count) =
            (flow.import(&evens[..])?, flow.empty::<u32>(&[20_000])?, flow.empty::<usize>(&[1])?);
        flow.task((&x, y.write(), count.write()), |s, (x, y, count)| {
            set_difference(CountingIterator::new(0u32).take(40_000), x, y, count).run(s)
        })?;
        assert!(
            flow.wait(&y)?.into_iter().eq((1..40_000).step_by(2)) && flow.wait(&count)? == [20_000]
        );
        Ok(())
    });
}

#[test]
#[cfg_attr(not(gpu), ignore = "needs a GPU")]
fn sets_reach_past_two_to_the_32() {
    crate::on_gpu(|s| {
        let (evens, thirds) = (
            CountingIterator::with_step(0u64, 2).take(9 << 29),
            CountingIterator::with_step(0u64, 3).take(6 << 29),
        );
        let mut count = s.zeros(1)?;
        set_union(evens, thirds, DiscardIterator::new(), &mut count).run(s)?;
        assert_eq!(count.to_vec(s)?, [12 << 29]);
        Ok(())
    });
}

//! `group_reduce`, `distinct` and `count_distinct`.

use crate::{
    assert_error, compose, everywhere, noise, on_best, on_gpu, prefix, sized, then, words,
};
use std::collections::BTreeMap;
use warpiter::prelude::*;

/// The fold of each key's values, by key.
pub fn grouped<K: Ord, T: Copy>(
    items: impl IntoIterator<Item = (K, T)>,
    op: impl Fn(T, T) -> T,
) -> Vec<(K, T)> {
    let mut groups = BTreeMap::new();
    for (key, value) in items {
        groups.entry(key).and_modify(|total| *total = op(*total, value)).or_insert(value);
    }
    groups.into_iter().collect()
}

pub fn by_key<K: Ord + Copy, T>(mut groups: Vec<(K, T)>) -> Vec<(K, T)> {
    groups.sort_unstable_by_key(|group| group.0);
    groups
}

/// Columns of keys that take every route. They are few or many, and uniform, skewed, sorted or half one key. The last
/// column has few keys where the survey looks, and many elsewhere.
fn columns(s: &Stream) -> Vec<Vec<u64>> {
    let is_emulated = *s.device() == Device::emulated();
    let len = if is_emulated { 20_001 } else { sized(s, 6_000_001, 300_001) };
    let draws = |keys: usize| noise(1).take(len).map(move |bits| bits % keys as u64);
    let mut sorted: Vec<_> = draws(len / 20).collect();
    sorted.sort_unstable();
    let mut all = vec![vec![], vec![7], draws(40).take(33).collect(), sorted];
    all.extend([3, 25, 500, 3000, len].map(|keys| draws(keys).collect()));
    all.push(draws(len).zip(noise(2)).map(|(key, shift)| key >> (shift % 24)).collect());
    all.push(draws(len).zip(noise(2)).map(|(key, coin)| key * (coin % 2)).collect());
    all.push(
        draws(len)
            .enumerate()
            .map(|(row, key)| if row % (1 << 16) < 4096 { 0 } else { key })
            .collect(),
    );
    all.iter_mut().flatten().for_each(|key| *key = key.wrapping_mul(0x1_0000_0101));
    all
}

#[test]
fn each_group_takes_its_values_in_order_and_the_groups_come_in_an_order_that_repeats() {
    everywhere(|s| {
        for (case, keys) in columns(s).into_iter().enumerate() {
            let values = words(3, keys.len());
            let (x, y) = (s.upload(&keys)?, s.upload(&values)?);
            let expected = grouped(keys.into_iter().zip(values), then);
            let groups = || x.iter().zip(&y).group_reduce(compose());
            let (mut found, mut count) = (s.full(expected.len() + 2, (1, 1))?, s.zeros(1)?);
            let job = groups().store(&mut found, &mut count);
            let mut memory = s.full(job.scratch_bytes()?, 0xa5)?;
            assert!(memory.len() <= 26 * x.len() + (1 << 20), "case {case}");
            job.scratch(&mut memory).run(s)?;
            let first = prefix(s, &found, &count)?;
            assert_eq!(found.slice(expected.len()..)?.to_vec(s)?, [(1, 1); 2]);
            groups().store(&mut found, &mut count).run(s)?;
            assert!(
                prefix(s, &found, &count)? == first && by_key(first) == expected,
                "case {case}"
            );
            groups().sorted().store(&mut found, &mut count).run(s)?;
            assert!(prefix(s, &found, &count)? == expected, "case {case}");
        }
        Ok(())
    });
}

#[test]
fn a_filter_with_a_length_on_the_device_sums_floats_by_tuples_to_the_same_bits() {
    everywhere(|s| {
        for (case, keys) in columns(s).into_iter().enumerate() {
            let (x, len) = (s.upload(&keys)?, s.upload(&[keys.len() * 3 / 4])?);
            let sums = || {
                let kept = x.iter().enumerate().take(&len).filter(op!(|(row, _)| row % 3 > 0));
                let pairs = kept.map(op!(|(row, key)| (
                    (key as u8, (key >> 8) as u32),
                    (row as f32 * 0.1, 1u32)
                )));
                pairs.group_reduce(Sum).to_vec().run(s)
            };
            let rows = (0..keys.len() * 3 / 4).filter(|row| row % 3 > 0);
            let pairs =
                rows.map(|row| ((keys[row] as u8, (keys[row] >> 8) as u32), (row as f64 * 0.1, 1)));
            let (found, expected) = (sums()?, grouped(pairs, |a, b| (a.0 + b.0, a.1 + b.1)));
            assert!(found.len() == expected.len() && found == sums()?, "case {case}");
            for ((key, (sum, count)), exact) in by_key(found).into_iter().zip(expected) {
                assert!(
                    (key, count) == (exact.0, exact.1.1)
                        && (f64::from(sum) - exact.1.0).abs() <= 1e-4 * exact.1.0
                );
            }
        }
        Ok(())
    });
}

#[test]
fn distinct_keys_are_equal_as_the_sorts_have_them_and_the_first_stands_for_all() {
    let specials = [-0.0, f32::from_bits(0xffc0_0001), 0.0, f32::NAN];
    everywhere(|s| {
        for (case, keys) in columns(s).into_iter().enumerate() {
            let mut keys: Vec<_> = keys.into_iter().map(|key| key as f32 + 1.0).collect();
            let mut expected = keys.clone();
            expected.sort_unstable_by(f32::total_cmp);
            expected.dedup();
            keys.splice(keys.len() / 2..keys.len() / 2, specials);
            keys.extend(&specials[2..]);
            let expected = [&specials[..1], &expected, &specials[1..2]].concat();
            let (x, bits) = (s.upload(&keys)?, |keys: &[f32]| {
                keys.iter().map(|key| key.to_bits()).collect::<Vec<_>>()
            });
            assert!(
                bits(&x.iter().distinct().sorted().to_vec().run(s)?) == bits(&expected),
                "case {case}"
            );
            assert_eq!(x.iter().count_distinct().run(s)?, expected.len(), "case {case}");
        }
        Ok(())
    });
}

#[test]
fn halves_are_summed_in_f32_and_values_can_be_large() {
    everywhere(|s| {
        let rows = CountingIterator::new(0u32).take(8192);
        let halves =
            rows.map(op!(|row| (row % 2 == 1, bf16::ONE))).group_reduce(Sum).any_order().sorted();
        assert_eq!(halves.to_vec().run(s)?, [false, true].map(|key| (key, bf16::from_f32(4096.0))));
        let arrays = rows.map(op!(|row| (row % 2, [row; 20]))).group_reduce(Max);
        assert_eq!(by_key(arrays.to_vec().run(s)?), [(0, [8190; 20]), (1, [8191; 20])]);
        Ok(())
    });
}

#[test]
fn too_little_room_or_a_panic_is_an_error_and_nothing_outside_the_outputs_is_written() {
    everywhere(|s| {
        let (mut found, mut count, mut memory) = (s.zeros(9008)?, s.zeros(1)?, s.zeros(2 << 20)?);
        for keys in [5, 9000] {
            let groups = |bad_row: u32, bad_value: u32| {
                let pairs = CountingIterator::new(0u32).take(18_000).map(op!(|row| {
                    assert!(row != bad_row);
                    (row % keys, row + 1)
                }));
                pairs.group_reduce(op!(|a: u32, b: u32| {
                    assert!(b != bad_value);
                    a.max(b)
                }))
            };
            let room = keys as usize;
            fill(&mut found, (0, 0)).run(s)?;
            groups(u32::MAX, 0).store(found.slice_mut(..room - 1)?, &mut count).run(s)?;
            assert_error!(count.to_vec(s), OutputTooShort);
            assert!(found.slice(room - 1..)?.to_vec(s)?.iter().all(|&group| group == (0, 0)));
            for (row, value) in [(17_000, 0), (u32::MAX, 18_000)] {
                groups(row, value)
                    .store(found.slice_mut(..room)?, &mut count)
                    .scratch(&mut memory)
                    .run(s)?;
                assert_error!(count.to_vec(s), Panic { .. });
            }
            groups(u32::MAX, 0)
                .store(found.slice_mut(..room)?, &mut count)
                .scratch(&mut memory)
                .run(s)?;
            assert_eq!(prefix(s, &found, &count)?.len(), room);
        }
        Ok(())
    });
}

#[test]
fn groups_are_made_in_a_graph() {
    on_best(|s| {
        for keys in columns(s).into_iter().skip(4).step_by(4) {
            let (values, mut flow) =
                (words(3, keys.len()), Flow::builder().backend(Backend::Graph).on(s.device()));
            let expected = grouped(keys.iter().copied().zip(values.iter().copied()), then);
            let (x, y) = (flow.import(&keys[..])?, flow.import(&values[..])?);
            let (mut found, mut count) = (flow.empty(&[expected.len()])?, flow.empty(&[1])?);
            flow.task((&x, &y, found.write(), count.write()), |s, (x, y, found, count)| {
                x.iter().zip(y).group_reduce(compose()).store(found, count).run(s)
            })?;
            assert!(by_key(flow.wait(&found)?) == expected);
        }
        Ok(())
    });
}

#[test]
#[cfg_attr(not(gpu), ignore = "needs a GPU")]
fn keys_are_counted_past_two_to_the_32() {
    on_gpu(|s| {
        let rows = CountingIterator::new(0usize).take((1 << 32) + 5);
        for keys in [3, 100_000, 200_000_000] {
            assert_eq!(
                rows.map(op!(|row| if row < 1 << 32 { (row % keys) as u32 } else { !0 }))
                    .count_distinct()
                    .run(s)?,
                keys + 1
            );
        }
        Ok(())
    });
}

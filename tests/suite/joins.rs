//! `HashIndex`.

use crate::{assert_error, everywhere, on_best, sized, words};
use std::collections::HashMap;
use std::hash::Hash;
use warpiter::Result;
use warpiter::bounds::SortKey;
use warpiter::prelude::*;

/// Checks every answer of an index. Keys are equal if their names are.
fn check<K: SortKey, N: Hash + Eq>(
    s: &Stream,
    right: &[K],
    left: &[K],
    name: fn(K) -> N,
) -> Result<()> {
    let mut rows = HashMap::<_, Vec<_>>::new();
    right.iter().enumerate().for_each(|(row, &key)| rows.entry(name(key)).or_default().push(row));
    let matches: Vec<_> =
        left.iter().map(|&key| rows.get(&name(key)).map_or(&[][..], Vec::as_slice)).collect();
    let (index, keys) = (HashIndex::build(&s.upload(right)?).run(s)?, s.upload(left)?);
    assert!(
        index.find(&keys).to_vec().run(s)?
            == Vec::from_iter(matches.iter().map(|rows| rows.first().copied()))
    );
    let inner = matches
        .iter()
        .enumerate()
        .flat_map(|(left, rows)| rows.iter().map(move |&right| (left, right)));
    assert!(index.join(&keys).to_vec().run(s)? == inner.collect::<Vec<_>>());
    Ok(())
}

#[test]
fn joins_agree_with_a_hash_map() {
    everywhere(|s| {
        let len = sized(s, 1_000_003, 5003);
        let keys = |seed, len, below: usize| {
            Vec::from_iter(words(seed, len).iter().map(|&word| u64::from(word) % below as u64))
        };
        let spaced = |step: u64| Vec::from_iter((0..len as u64).map(|k| k.wrapping_mul(step)));
        for (right, left) in [
            (vec![], vec![]),
            (vec![], vec![0, 1]),
            (vec![0], vec![]),
            (vec![0, u64::MAX], vec![u64::MAX, 1, 0]),
            (keys(1, len, len), keys(2, 2 * len, 2 * len)),
            (keys(1, len, 3), keys(2, 9, 4)),
            (spaced(1 << 40), spaced(1 << 41)),
        ] {
            check(s, &right, &left, |key| key)?;
        }
        Ok(())
    });
}

#[test]
fn keys_are_equal_as_the_sorts_have_them() {
    everywhere(|s| {
        let floats = [0.0, -0.0, f32::NAN, -f32::NAN, 1.5, -1.5, f32::INFINITY];
        let keys = |seed| {
            Vec::from_iter(words(seed, 300).iter().map(|&word| {
                (floats[word as usize % 7], i64::from(word / 7 % 9) << 58, word % 2 == 0)
            }))
        };
        check(s, &keys(1), &keys(2), |(float, number, flag)| {
            ((!float.is_nan()).then(|| (float + 0.0).to_bits()), number, flag)
        })
    });
}

#[test]
fn either_side_can_be_a_view_or_have_its_length_on_the_device() {
    everywhere(|s| {
        let (x, len) = (s.upload(&[5u8, 6, 7, 5, 8, 9])?, s.upload(&[4usize])?);
        let turned = strided_iter(x.shaped(&[2, 3])?.permute(&[1, 0])?);
        let build = HashIndex::build(turned.clone().take(&len));
        let mut memory = s.full(build.scratch_bytes()?, 0xff)?;
        let index = build.scratch(&mut memory).run(s)?;
        assert_eq!(
            index.contains(turned.clone()).to_vec().run(s)?,
            [true, true, true, true, false, false]
        );
        let pairs = index.left_join(x.iter().take(&len)).to_vec();
        let mut memory = s.full(pairs.scratch_bytes()?, 0xff)?;
        let expected =
            [(0, Some(0)), (0, Some(1)), (1, Some(2)), (2, None), (3, Some(0)), (3, Some(1))];
        assert_eq!(pairs.scratch(&mut memory).run(s)?, expected);
        assert_eq!(
            index.join(turned).filter(op!(|(left, right)| left != right)).count().run(s)?,
            2
        );
        Ok(())
    });
}

#[test]
fn a_panic_in_either_side_is_an_error() {
    everywhere(|s| {
        let keys =
            |bad: u32| CountingIterator::new(0u32).take(3000).map(op!(|row| 9000 / (row ^ bad)));
        for (right, left) in [(2000, 5000), (5000, 2000)] {
            assert_error!(
                HashIndex::build(keys(right)).run(s)?.join(keys(left)).count().run(s),
                Panic { .. }
            );
            while s.synchronize().is_err() {}
        }
        assert_error!(
            HashIndex::build(ConstantIterator::new(0u32).take(1 << 32)).run(s),
            Overflow { .. }
        );
        Ok(())
    });
}

#[test]
fn an_index_is_built_again_in_a_graph() {
    on_best(|s| {
        let mut flow = Flow::new(s.device());
        let (mut keys, mut pairs) = (flow.empty::<u64>(&[600])?, flow.empty::<usize>(&[1])?);
        let graph = flow.record(|flow| {
            flow.task((&keys, pairs.write()), |s, (keys, pairs)| {
                HashIndex::build(keys).run(s)?.join(keys).count().store(pairs).run(s)
            })
        })?;
        for distinct in [600, 3, 50] {
            flow.task(keys.write(), |s, keys| {
                transform(CountingIterator::new(0u64).map(op!(|row| row % distinct)), keys).run(s)
            })?;
            flow.launch(&graph)?;
            assert_eq!(flow.wait(&pairs)?, [600 * 600 / distinct as usize]);
        }
        Ok(())
    });
}

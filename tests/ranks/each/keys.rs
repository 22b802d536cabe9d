//! Groups, joins and gathers.

use crate::common::{assert_error, compose, words};
use crate::{cost, on_device, parts};
use warpiter::prelude::*;

/// The place of this rank's results among those of all, and their total.
fn place(
    world: &Communicator,
    s: &Stream,
    own: usize,
) -> warpiter::Result<(std::ops::Range<usize>, usize)> {
    let (own, mut ends) = (s.upload(&[own])?, s.zeros(2)?);
    exclusive_scan(&own, &mut ends, Sum, 0).over(world).run(s)?;
    Ok((ends.get(0, s)?..ends.get(1, s)?, own.iter().sum().over(world).run(s)?))
}

#[test]
fn each_group_is_on_one_rank_with_its_values_in_order() {
    on_device(|world, s| {
        for (len, distinct) in [(0, 1), (3000, 1), (3000, 700)] {
            let rows: Vec<_> =
                words(13, len).into_iter().map(|word| (word % distinct, word)).collect();
            let expected =
                s.upload(&rows)?.iter().group_reduce(compose()).sorted().to_vec().run(s)?;
            for range in parts(world, len) {
                let x = s.upload(&rows[range])?;
                let sorted =
                    x.iter().group_reduce(compose()).sorted().to_vec().over(world).run(s)?;
                let (own, total) = place(world, s, sorted.len())?;
                assert!(total == expected.len() && sorted == expected[own.clone()]);

                let (mut y, mut counts) = (s.zeros(total)?, s.zeros(3)?);
                x.iter().group_reduce(compose()).store(&mut y, &mut counts).over(world).run(s)?;
                assert_eq!(counts.to_vec(s)?, [own.len(), own.start, total]);
                y.slice_mut(..own.len())?.sort().over(world).run(s)?;
                assert!(y.slice(..own.len())?.to_vec(s)? == sorted);
                assert_eq!(
                    x.iter().map(op!(|(key, _)| key)).count_distinct().over(world).run(s)?,
                    total
                );
            }
        }
        Ok(())
    });
}

#[test]
fn groups_are_folded_before_they_are_sent() {
    on_device(|world, s| {
        let rows = CountingIterator::new(0u32).take(200_000).map(op!(|i| (i % 10, i % 2)));
        let (_, bytes) =
            cost(world, || rows.group_reduce(compose()).to_vec().over(world).run(s).map(drop))?;
        assert!(bytes < 2000 * world.size() as u64);
        Ok(())
    });
}

#[test]
fn joins_give_each_rank_the_pairs_of_its_left_rows() {
    on_device(|world, s| {
        for (rights, distinct) in [(0, 5), (2, 5), (60, 1), (2000, 1500)] {
            let column = |seed, len| {
                words(seed, len).into_iter().map(|word| word % distinct).collect::<Vec<_>>()
            };
            let (left, right) = (column(14, 900), column(15, rights));
            let (all, whole) = (s.upload(&left)?, HashIndex::build(&s.upload(&right)?).run(s)?);
            let (inner, outer) =
                (whole.join(&all).to_vec().run(s)?, whole.left_join(&all).to_vec().run(s)?);
            for (own, theirs) in
                parts(world, left.len()).into_iter().zip(parts(world, rights).into_iter().rev())
            {
                let index = HashIndex::build(&s.upload(&right[theirs])?).over(world).run(s)?;
                let keys = s.upload(&left[own.clone()])?;
                let pairs = index.join(&keys).over(world).run(s)?.to_vec(s)?;
                assert!(pairs.iter().eq(inner.iter().filter(|pair| own.contains(&pair.0))));
                let pairs = index.left_join(&keys).over(world).run(s)?.to_vec(s)?;
                assert!(pairs.iter().eq(outer.iter().filter(|pair| own.contains(&pair.0))));
            }
        }
        Ok(())
    });
}

#[test]
fn a_gather_takes_items_from_any_rank() {
    on_device(|world, s| {
        let items = words(16, 1000);
        let indices: Vec<_> = words(world.rank() as u64, 300 * world.rank() + 5)
            .into_iter()
            .map(|word| (word % 1000) as i32)
            .collect();
        for range in parts(world, items.len()) {
            let x = s.upload(&items[range])?;
            let gather = |indices: &[i32]| {
                x.iter().gather(&s.upload(indices)?).to_buffer().over(world).run(s)?.to_vec(s)
            };
            assert!(
                gather(&indices)?
                    .into_iter()
                    .eq(indices.iter().map(|&index| items[index as usize]))
            );
            assert_error!(gather(&[3, -2]), BadIndex { index: Some(-2), len: 1000, .. });
        }
        Ok(())
    });
}

#[test]
fn folds_by_index_start_from_the_first_ranks_table_and_keep_their_order() {
    on_device(|world, s| {
        for bins in [1, 3, 5000] {
            let rows: Vec<_> =
                words(17, 3000).into_iter().map(|word| (word % bins, word)).collect();
            let table = |rank: usize| s.upload(&words(rank as u64, bins as usize));
            let mut expected = table(0)?;
            s.upload(&rows)?.iter().reduce_by_index(&mut expected, compose()).run(s)?;
            for range in parts(world, rows.len()) {
                let (x, mut own) = (s.upload(&rows[range])?, table(world.rank())?);
                x.iter().reduce_by_index(&mut own, compose()).over(world).run(s)?;
                assert!(own.to_vec(s)? == expected.to_vec(s)?);
            }
        }
        let (sizes, mut table) = (s.upload(&[2usize, 0, 1])?, s.full(3, 0.5f32)?);
        let steps = sizes.iter().expand(op!(|size| size)).map(op!(|(_, step)| (step, 1.0f32)));
        steps.reduce_by_index(&mut table, Sum).over(world).run(s)?;
        assert_eq!(table.to_vec(s)?, [2, 1, 0].map(|each| 0.5 + (each * world.size()) as f32));
        Ok(())
    });
}

//! The arithmetic of grids and partitions.

use crate::{assert_error, noise};
use warpiter::Result;
use warpiter::prelude::*;

fn grid(shape: &[usize]) -> Result<Grid> {
    Grid::new(Device::cpu().split(shape.iter().product())?)?.reshape(shape)
}

fn indices(partition: &Partition, axis: usize) -> Vec<Vec<usize>> {
    partition.parts().map(|part| part.indices(axis).unwrap().collect()).collect()
}

#[test]
fn reshaping_keeps_the_places_in_c_order() -> Result<()> {
    let source = grid(&[2, 3, 4])?;
    let entry = source.places()[14].clone();
    let cases: [(Grid, &[usize], &[usize]); 6] = [
        (source.reshape(&[24])?, &[24], &[14]),
        (source.collapse_axes(0, 2)?, &[24], &[14]),
        (source.reshape(&[4, 6])?, &[4, 6], &[2, 2]),
        (source.collapse_axes(0, 1)?, &[6, 4], &[3, 2]),
        (source.collapse_axes(1, 2)?, &[2, 12], &[1, 2]),
        (source.collapse_axes(1, 1)?, &[2, 3, 4], &[1, 0, 2]),
    ];
    assert_eq!(source.get(&[1, 0, 2]), Some(&entry));
    for outside in [&[2, 0, 0][..], &[0, 3, 0], &[1, 0], &[1, 0, 2, 0], &[usize::MAX; 3]] {
        assert_eq!(source.get(outside), None);
    }
    // 16: a grid keeps its members.
    drop(source);
    for (grid, shape, at) in cases {
        assert_eq!((grid.shape(), grid.get(at)), (shape, Some(&entry)));
    }
    Ok(())
}

/// 11 and 12.
#[test]
fn bad_shapes_are_refused_and_extents_of_one_count() -> Result<()> {
    let source = grid(&[2, 3, 4])?;
    for shape in [&[5, 5][..], &[], &[24, 0], &[1, 1, 2, 3, 4]] {
        assert_error!(source.reshape(shape), BadGrid { places: 24, .. });
    }
    assert_error!(source.collapse_axes(2, 1), BadRange { .. });
    assert_error!(source.collapse_axes(0, 3), BadAxis { axis: 3, rank: 3 });
    assert_error!(source.collapse_axes(usize::MAX, usize::MAX), BadAxis { .. });
    assert_error!(
        grid(&[2])?.reshape(&[usize::MAX, usize::MAX, 2]),
        BadGrid { reason: "its product overflows", .. }
    );
    assert_error!(Grid::new([]), BadGrid { places: 0, .. });

    let line = grid(&[4])?;
    let (column, row) = (line.reshape(&[4, 1])?, line.reshape(&[1, 4])?);
    assert!(line != column && column != row && column.shape() == [4, 1]);
    assert_eq!(Grid::from(Place::host()).shape(), [1]);
    Ok(())
}

/// 12.
#[test]
fn each_policy_gives_the_documented_parts() -> Result<()> {
    let parts = |len, places, split| {
        Ok::<_, warpiter::Error>(indices(&Partition::new(&grid(&[places])?, &[len], &[split])?, 0))
    };
    assert_eq!(parts(10, 3, Split::blocked(0))?, [vec![0, 1, 2, 3], vec![4, 5, 6, 7], vec![8, 9]]);
    assert_eq!(
        parts(9, 4, Split::blocked(0))?,
        [vec![0, 1, 2], vec![3, 4, 5], vec![6, 7, 8], vec![]]
    );
    assert_eq!(parts(10, 3, Split::cyclic(0))?, [vec![0, 3, 6, 9], vec![1, 4, 7], vec![2, 5, 8]]);
    assert_eq!(
        parts(11, 3, Split::block_cyclic(0, 2))?,
        [vec![0, 1, 6, 7], vec![2, 3, 8, 9], vec![4, 5, 10]]
    );
    assert_eq!(parts(3, 2, Split::block_cyclic(0, usize::MAX))?, [vec![0, 1, 2], vec![]]);

    let places = grid(&[2, 3])?;
    let straight = Partition::new(&places, &[5, 6], &[Split::blocked(0), Split::cyclic(1)])?;
    let swapped = Partition::new(&places, &[5, 6], &[Split::blocked(1), Split::cyclic(0)])?;
    assert_eq!((straight.owner(&[3, 4]), swapped.owner(&[3, 4])), (Some(4), Some(1)));
    assert_eq!((&indices(&straight, 0)[4], &indices(&straight, 1)[4]), (&vec![3, 4], &vec![1, 4]));
    assert_eq!(
        (straight.owner(&[5, 0]), straight.owner(&[0]), straight.owner(&[0, usize::MAX])),
        (None, None, None)
    );

    let huge =
        Partition::new(&grid(&[3])?, &[isize::MAX as usize], &[Split::block_cyclic(0, 1 << 61)])?;
    assert_eq!(huge.owner(&[isize::MAX as usize - 1]), Some(0));
    Ok(())
}

#[test]
fn bad_partitions_are_refused() -> Result<()> {
    let (places, [a, b]) = (grid(&[2, 3])?, [0, 1].map(Split::blocked));
    let make = |splits: &[Split<'_>]| Partition::new(&places, &[5, 6], splits);
    assert_error!(make(&[a, Split::block_cyclic(1, 0)]), BadPartition { .. });
    assert_error!(make(&[a]), BadPartition { .. });
    assert_error!(make(&[a, b, Split::WHOLE]), BadPartition { .. });
    assert_error!(make(&[a, Split::cyclic(2)]), BadAxis { axis: 2, rank: 2 });
    assert_error!(make(&[b, b]), RepeatedAxis { axis: 1 });
    assert_error!(make(&[a, Split::WHOLE]), BadPartition { .. });
    assert_error!(make(&[a, Split::mapped(1, &|index| index)]), BadPartition { .. });
    assert_error!(Partition::blocked(&places, &[5, 6]), BadPartition { .. });
    assert_error!(Partition::new(&places, &[usize::MAX, 6], &[a, b]), Overflow { .. });
    assert_eq!(Partition::blocked(&places.collapse_axes(0, 1)?, &[5, 6])?.owner(&[4, 0]), Some(4));
    Ok(())
}

#[test]
fn parts_are_disjoint_cover_everything_and_agree_with_the_rules() -> Result<()> {
    let mut bits = noise(8).map(|bits| bits as usize);
    let mut below = |limit: usize| bits.next().unwrap() % limit;
    for _ in 0..400 {
        let (shape, places) = ([below(14), below(14)], [1 + below(4), 1 + below(4)]);
        let (swap, kinds, block, salt) = (below(2), [below(4), below(4)], 1 + below(5), below(99));
        let over = [swap, 1 - swap];
        let rule = |axis: usize, index: usize| match (kinds[axis], places[over[axis]]) {
            (0, p) => index / shape[axis].div_ceil(p),
            (1, p) => index % p,
            (2, p) => index / block % p,
            (_, p) => (index * index / block + salt) % p,
        };
        let mappers = [0, 1].map(|axis| move |index| rule(axis, index));
        let splits = [0, 1].map(|axis| {
            let g = over[axis];
            [
                Split::blocked(g),
                Split::cyclic(g),
                Split::block_cyclic(g, block),
                Split::mapped(g, &mappers[axis]),
            ][kinds[axis]]
        });
        let (partition, mut seen) = (Partition::new(&grid(&places)?, &shape, &splits)?, 0);
        for part in partition.parts() {
            let [rows, columns] =
                [0, 1].map(|axis| part.indices(axis).unwrap().collect::<Vec<_>>());
            assert!(rows.is_sorted_by(|a, b| a < b) && columns.is_sorted_by(|a, b| a < b));
            assert_eq!(
                (part.shape(), part.is_empty()),
                (vec![rows.len(), columns.len()], rows.is_empty() || columns.is_empty())
            );
            for (&i, &j) in rows.iter().flat_map(|i| columns.iter().map(move |j| (i, j))) {
                let own = [rule(0, i), rule(1, j)];
                assert_eq!(
                    (own[swap] * places[1] + own[1 - swap], partition.owner(&[i, j])),
                    (part.index(), Some(part.index()))
                );
                seen += 1;
            }
        }
        assert_eq!(seen, shape[0] * shape[1]);
    }
    Ok(())
}

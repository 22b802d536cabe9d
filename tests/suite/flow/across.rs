//! Tasks across a grid.

use super::{blamed, each_backend, step};
use crate::{assert_error, compose, then, words};
use warpiter::prelude::*;
use warpiter::{Error, Result};

const SHAPE: [usize; 2] = [13, 22];

fn partitions(device: &Device) -> Result<Vec<Partition>> {
    let line = Grid::new(device.split(6)?)?;
    let (plane, scattered) = (line.reshape(&[2, 3])?, |index: usize| index * index / 3 % 3);
    [
        Partition::blocked(&line, &SHAPE),
        Partition::new(&line, &SHAPE, &[Split::WHOLE, Split::blocked(0)]),
        Partition::new(&plane, &SHAPE, &[Split::blocked(0), Split::cyclic(1)]),
        Partition::new(&plane, &SHAPE, &[Split::block_cyclic(1, 2), Split::block_cyclic(0, 4)]),
        Partition::new(&plane, &SHAPE, &[Split::cyclic(0), Split::mapped(1, &scattered)]),
        Partition::new(&line, &SHAPE, &[Split::mapped(0, &|row| 5 - row / 3), Split::WHOLE]),
    ]
    .into_iter()
    .collect()
}

#[test]
fn transforms_and_folds_give_the_same_on_any_partition() {
    each_backend(|device, builder| {
        let (items, mut flow) = (words(1, SHAPE[0] * SHAPE[1]), builder.on(device));
        // The source lies in Fortran order.
        let x = flow.import(
            Slice::from_host(&items)
                .view(Layout::row_major(&[SHAPE[1], SHAPE[0]])?)?
                .permute(&[1, 0])?,
        )?;
        let (mut y, mut total, mut expected) =
            (flow.full(&SHAPE, 1u32)?, flow.empty(&[1])?, vec![1; items.len()]);
        for partition in partitions(device)? {
            let mut next = flow.empty(&SHAPE)?;
            flow.across(&partition).transform((&x, &y).map(op!(|(x, y)| x ^ y >> 1)), &mut next)?;
            y = next;
            (0..)
                .zip(&mut expected)
                .for_each(|(k, y)| *y = items[k % SHAPE[1] * SHAPE[0] + k / SHAPE[1]] ^ *y >> 1);
            flow.across(&partition).reduce_into(&y, &mut total, Sum, 5)?;
            assert_eq!(flow.wait(&total)?, [expected.iter().fold(5u32, |a, &b| a.wrapping_add(b))]);
            flow.across(&partition).reduce_into(&y, &mut total, compose(), 5)?;
            assert_eq!(flow.wait(&total)?, [expected.iter().copied().fold(5, then)]);
            assert_eq!(flow.wait(&y)?, expected);
        }
        Ok(())
    });
}

#[test]
fn each_place_gets_its_own_coordinates_also_in_a_box() {
    each_backend(|device, builder| {
        let mut flow = builder.on(device);
        for partition in partitions(device)? {
            let (mut x, mut y) = (flow.empty::<[usize; 3]>(&SHAPE)?, flow.full(&SHAPE, 0u32)?);
            flow.across(&partition).task(
                (x.write(), y.read_write().shaped()),
                |stream, part, (x, y)| {
                    assert!(!part.is_empty() && y.layout().shape() == part.shape());
                    let (own, cells) = (part.index(), y.atomic::<2>()?);
                    transform(part.coordinates()?.map(op!(|[i, j]| [i, j, own])), x).run(stream)?;
                    let mark = op!(|[i, j]: [usize; 2], local| {
                        cells[local].fetch_add((own * 10_000 + i * 100 + j) as u32);
                    });
                    part.for_each([1..12, 3..20], mark)?.run(stream)
                },
            )?;
            for (k, (x, y)) in flow.wait(&x)?.into_iter().zip(flow.wait(&y)?).enumerate() {
                let (i, j) = (k / SHAPE[1], k % SHAPE[1]);
                let (own, is_inside) = (
                    partition.owner(&[i, j]).unwrap(),
                    (1..12).contains(&i) && (3..20).contains(&j),
                );
                assert_eq!(
                    (x, y as usize),
                    ([i, j, own], if is_inside { own * 10_000 + i * 100 + j } else { 0 })
                );
            }
            let part = partition.parts().next().unwrap();
            assert_error!(part.coordinates::<1>(), WrongRank { asked: 1, rank: 2 });
            assert_error!(part.for_each([14, 1], op!(|_, _| 0u8)), BadRange { .. });
        }
        Ok(())
    });
}

#[test]
fn a_member_can_read_all_of_an_array_and_write_only_its_part() {
    each_backend(|device, builder| {
        let (mut flow, grid) = (builder.on(device), Grid::new(device.split(4)?)?);
        let (partition, mut total) =
            (Partition::new(&grid, &[9], &[Split::cyclic(0)])?, flow.empty(&[1])?);
        let (mut x, mut y) = (flow.full(&[9], 0u32)?, flow.empty(&[9])?);
        flow.across(&partition).task(&mut x, |s, part, x| step(s, x, part.index() as u32))?;
        flow.across(&partition).task((x.read().whole(), y.write()), |s, part, (x, y)| {
            transform(part.coordinates()?.map(op!(|[i]| x[(i + 1) % 9])), y).run(s)
        })?;
        assert_eq!(flow.wait(&y)?, [1, 2, 3, 0, 1, 2, 3, 0, 0]);

        assert_error!(
            flow.across(&partition).task(y.write().at(DataPlace::Host), |_, _, _| Ok(())),
            Unreachable { .. }
        );
        let (other, none) = (flow.full(&[3, 3], 0u32)?, flow.full(&[0], 0u32)?);
        assert_error!(flow.across(&partition).transform(&other, &mut y), ShapeMismatch { .. });
        assert_error!(
            flow.across(&partition).reduce_into(&x, &mut y, Sum, 0),
            LengthMismatch { .. }
        );
        // 19: empty parts launch nothing.
        let (mut members, uneven) = (Vec::new(), Partition::blocked(&grid, &[9])?);
        flow.across(&uneven).task(&x, |_, part, x| {
            members.push((part.index(), x.len()));
            Ok(())
        })?;
        assert_eq!(members, [(0, 3), (1, 3), (2, 3)]);
        flow.across(&Partition::blocked(&grid, &[0])?).reduce_into(&none, &mut total, Sum, 7)?;
        assert_eq!(flow.wait(&total)?, [7]);

        for partition in [partition, uneven] {
            let fail = |_: &Stream, part: warpiter::place::Part<'_>, _: SliceMut<'_, u32>| {
                if part.index() == 1 { Err(Error::BadEdges) } else { Ok(()) }
            };
            assert!(matches!(
                blamed(flow.across(&partition).task(y.write(), fail)).1,
                Error::BadEdges
            ));
            (0..2).for_each(|_| assert!(matches!(blamed(flow.wait(&y)).1, Error::BadEdges)));
        }
        Ok(())
    });
}

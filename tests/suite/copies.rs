//! Copies and fused maps between views, against nested loops. Every test also checks that all
//! bytes between and around the destination's items stay as they were.

use crate::layouts::Random;
use crate::{assert_error, everywhere, on_best, sized};
use std::fmt::Debug;
use test_bulk::{positions, reach};
use warpiter::prelude::*;
use warpiter::{CopyPlan, Result};

/// Items for all positions of a layout, and a few more. None is the guard.
fn items<T>(layout: &Layout, seed: usize, item: fn(u64) -> T) -> Vec<T> {
    crate::noise(seed as u64).take(reach(layout, 18)).map(|bits| item(bits | 1)).collect()
}

fn guards<T: Clone>(layout: &Layout, item: fn(u64) -> T) -> Vec<T> {
    vec![item(0); reach(layout, 18)]
}

/// `guards`, with `values` under the layout.
fn placed<T>(mut guards: Vec<T>, layout: &Layout, values: impl Iterator<Item = T>) -> Vec<T> {
    positions(layout).into_iter().zip(values).for_each(|(at, value)| guards[at] = value);
    guards
}

fn read<'a, T: Copy>(items: &'a [T], layout: &Layout) -> impl Iterator<Item = T> + use<'a, T> {
    positions(layout).into_iter().map(|at| items[at])
}

/// Returns the plan's text.
fn check_copy<T: DeviceValue + PartialEq>(
    s: &Stream,
    from: &Layout,
    to: &Layout,
    item: fn(u64) -> T,
) -> Result<String> {
    let (host, guards) = (items(from, 1, item), guards(to, item));
    let (x, mut y) = (s.upload(&host)?, s.upload(&guards)?);
    let addresses = [x.as_device_ptr().addr(), y.as_device_ptr().addr()];
    let job = transform(strided_iter(x.view(from.clone())?), strided_out(y.view_mut(to.clone())?));
    let plan = job.plan()?;
    assert_eq!(plan, CopyPlan::new(from, to, size_of::<T>(), addresses)?);
    job.run(s)?;
    assert!(y.to_vec(s)? == placed(guards, to, read(&host, from)), "{from:?} to {to:?}: {plan}");
    Ok(plan.to_string())
}

fn check_copy_of(s: &Stream, bytes: usize, from: &Layout, to: &Layout) -> Result<String> {
    match bytes {
        1 => check_copy(s, from, to, |bits| bits as u8),
        2 => check_copy(s, from, to, |bits| bits as u16),
        3 => check_copy(s, from, to, |bits| [0, 8, 16].map(|shift| (bits >> shift) as u8)),
        4 => check_copy(s, from, to, |bits| bits as u32),
        8 => check_copy(s, from, to, |bits| bits),
        12 => check_copy(s, from, to, |bits| [0, 9, 20].map(|shift| (bits >> shift) as u32)),
        16 => check_copy(s, from, to, |bits| u128::from(bits) * u128::from(bits)),
        _ => check_copy(s, from, to, |bits| [bits, !bits, bits / 3]),
    }
}

#[test]
fn random_copies_match_a_nested_loop() {
    everywhere(|s| {
        let (mut random, mut plans) = (Random::new(8), String::new());
        for case in 0..sized(s, 10_000, 400) {
            let shape = random.shape(if case % 50 == 0 { 400_000 } else { 12_000 });
            let (from, to) = (random.source(&shape)?, random.layout(&shape)?);
            plans += &check_copy_of(s, [1, 2, 3, 4, 8, 12, 16, 24, 1][case % 9], &from, &to)?;
        }
        for method in ["memcpy", "rows, ", "by vectors", "by items"] {
            assert!(plans.contains(method), "no case took `{method}`");
        }
        Ok(())
    });
}

#[test]
fn blocks_with_several_full_size_tiles() {
    everywhere(|s| {
        let from = Layout::row_major(&[4099, 2, 1031])?.permute(&[2, 1, 0])?;
        let plan = check_copy_of(s, 16, &from, &Layout::row_major(from.shape())?)?;
        let numbers =
            plan.split("], ").nth(1).unwrap().split(' ').filter_map(|word| word.parse().ok());
        let [tiles, blocks]: [usize; 2] = numbers.take(2).collect::<Vec<_>>().try_into().unwrap();
        assert!(tiles > blocks, "{plan}");
        Ok(())
    });
}

#[test]
fn large_ragged_transposes_have_halos() {
    everywhere(|s| {
        for (bytes, rows, columns, method) in [
            (1, 1553, 1601, "halo of 31"),
            (3, 901, 911, "halo of 11"),
            (1, 47, 90_001, "by vectors"),
            (4, 1031, 2053, "by vectors"),
        ] {
            let from = Layout::row_major(&[columns, rows])?.permute(&[1, 0])?;
            let plan = check_copy_of(s, bytes, &from, &Layout::row_major(from.shape())?)?;
            assert!(plan.contains(method), "{plan}");
        }
        Ok(())
    });
}

/// A layout that is contiguous along the axes of `dense`, fastest first. Its other axes are in any order, and can be padded or flipped.
fn dense_along(random: &mut Random, shape: &[usize], dense: &[usize]) -> Result<Layout> {
    let mut others: Vec<_> = (0..shape.len()).filter(|axis| !dense.contains(axis)).collect();
    (1..others.len()).for_each(|axis| others.swap(axis, random.below(axis + 1)));
    let (mut strides, mut size, is_aligned) = (vec![0; shape.len()], 1usize, random.below(4) == 0);
    for axis in dense.iter().chain(&others) {
        if others.contains(axis) {
            size = if is_aligned {
                size.next_multiple_of(32)
            } else {
                size + random.below(2) * random.below(9)
            };
        }
        strides[*axis] = size as isize;
        size *= shape[*axis];
    }
    let layout = Layout::new(shape, &strides, if is_aligned { 0 } else { random.below(33) })?;
    others
        .into_iter()
        .filter(|_| random.below(4) == 0)
        .try_fold(layout, |layout, axis| layout.flip(axis))
}

#[test]
fn transposes_of_short_items_match_a_nested_loop() {
    everywhere(|s| {
        let (mut random, mut plans) = (Random::new(3), Vec::new());
        for case in 0..sized(s, 3000, 240) {
            let (unit, units) = [
                (1, 1),
                (2, 1),
                (1, 3),
                (2, 3),
                (1, 2),
                (1, 4),
                (1, 5),
                (1, 6),
                (1, 7),
                (1, 22),
                (1, 64),
                (1, 191),
            ][case % 12];
            let most = if case % 50 == 0 { sized(s, 5000, 400) } else { 400 };
            // Axis 0 is within an item, the next two make the rows, and the two after those the columns.
            let mut shape = vec![units];
            for least in [48usize, 192] {
                let (len, inner) = (
                    (least + random.below(most)).div_ceil(units).max(2),
                    1 + random.below(2) * random.below(12),
                );
                shape.extend([inner, len.div_ceil(inner)]);
            }
            shape.push(1 + random.below(2));
            let (from, to) = (
                dense_along(&mut random, &shape, &[0, 1, 2])?,
                dense_along(&mut random, &shape, &[0, 3, 4])?,
            );
            plans.push(check_copy_of(s, unit, &from, &to)?);
        }
        let count = |text: &str| plans.iter().filter(|plan| plan.contains(text)).count();
        assert!(count("transposes") > plans.len() / 2, "{plans:#?}");
        assert!(count("halo of 0") > 0 && count("halo of 31") > 0);
        Ok(())
    });
}

#[test]
fn short_axes_of_whole_words_are_joined() {
    everywhere(|s| {
        for (bytes, first, second) in
            [(4, 37, 15), (8, 45, 15), (12, 19, 15), (16, 7, 15), (4, 6, 48)]
        {
            let from = Layout::row_major(&[first, second, 3, 7, 21])?.permute(&[4, 2, 3, 1, 0])?;
            let to = Layout::row_major(from.shape())?;
            check_copy_of(s, bytes, &from, &to)?;
            // The CPU's buffers need not start at a sector.
            let plan = CopyPlan::new(&from, &to, bytes, [0, 0])?.to_string();
            assert!(plan.starts_with("transposes"), "{plan}");
        }
        Ok(())
    });
}

#[test]
fn a_block_transposes_two_tiles() {
    everywhere(|s| {
        let from = Layout::row_major(&[4097, 9, 3, 23])?.permute(&[0, 2, 1, 3])?;
        let plan = check_copy_of(s, 1, &from, &Layout::row_major(from.shape())?)?;
        assert!(plan.starts_with("transposes") && plan.contains("4097 in 2049 blocks"), "{plan}");
        Ok(())
    });
}

#[test]
fn common_transposes_are_free_of_bank_conflicts() -> Result<()> {
    let shapes: [(&[usize], &[usize]); 5] = [
        (&[4096, 8192], &[1, 0]),
        (&[1 << 22, 3], &[1, 0]),
        (&[1 << 22, 4], &[1, 0]),
        (&[1 << 20, 16], &[1, 0]),
        (&[256, 256, 256], &[2, 1, 0]),
    ];
    for ((shape, order), bytes) in
        shapes.iter().flat_map(|case| [1, 2, 4, 8, 16].map(|bytes| (case, bytes)))
    {
        let from = Layout::row_major(shape)?.permute(order)?;
        let plan =
            CopyPlan::new(&from, &Layout::row_major(from.shape())?, bytes, [0, 0])?.to_string();
        let is_smooth = plan.contains("by vectors") && plan.contains("no bank conflicts");
        assert!(is_smooth || (bytes == 1 && plan.starts_with("transposes")), "{plan}");
    }
    Ok(())
}

#[test]
fn plans_are_simplified_and_checked() -> Result<()> {
    let plan = |from: &Layout, to: &Layout| {
        CopyPlan::new(from, to, 4, [256, 512]).map(|plan| plan.to_string())
    };
    let dense = Layout::row_major(&[5, 1, 6, 8])?;
    let scrambled = dense.permute(&[2, 0, 3, 1])?.flip(0)?;
    assert_eq!(plan(&scrambled, &scrambled)?, "memcpy of 960 bytes");
    assert_eq!(
        plan(&Layout::new(&[5, 1, 6, 8], &[72, 3, 12, 1], 0)?, &dense)?,
        "rows, by 60 vectors\n  shape [30, 2]\n  from strides [3, 1], in 16-byte items\n  to strides [2, 1], in 16-byte items"
    );
    let (huge, empty) =
        (Layout::row_major(&[1 << 62])?, Layout::new(&[0, 2], &[1, isize::MAX], 0)?);
    assert_eq!(plan(&empty, &empty)?, "nothing to do");
    assert_error!(plan(&huge, &huge), Overflow { .. });
    assert_error!(plan(&dense, &scrambled), ShapeMismatch { .. });
    assert_error!(
        plan(&dense, &Layout::row_major(&[8])?.broadcast(dense.shape())?),
        Overlap { .. }
    );
    Ok(())
}

#[test]
fn every_pair_of_misalignments() {
    everywhere(|s| {
        for (a, b) in (0..8).flat_map(|a| (0..8).map(move |b| (a, b))) {
            check_copy_of(s, 2, &Layout::new(&[1000], &[1], a)?, &Layout::new(&[1000], &[1], b)?)?;
            check_copy_of(
                s,
                2,
                &Layout::new(&[3, 64], &[72, 1], a)?,
                &Layout::new(&[3, 64], &[80, 1], b)?,
            )?;
        }
        Ok(())
    });
}

#[test]
fn a_long_block_that_is_shifted() {
    everywhere(|s| {
        let [from, to] = [3, 0].map(|offset| Layout::new(&[1_100_003], &[1], offset).unwrap());
        assert!(check_copy_of(s, 1, &from, &to)?.starts_with("tiles"));
        assert!(check_copy_of(s, 1, &from, &from)?.starts_with("memcpy"));
        Ok(())
    });
}

#[test]
fn high_ranks_and_interleaved_destinations() {
    everywhere(|s| {
        let shape: Vec<usize> = (0..32).map(|axis| 1 + usize::from(axis % 2 == 0)).collect();
        let from = Layout::row_major(&shape)?.permute(&(0..32).rev().collect::<Vec<_>>())?;
        check_copy_of(s, 1, &from, &Layout::row_major(from.shape())?)?;
        check_copy_of(s, 1, &Layout::row_major(&[3, 2])?, &Layout::new(&[3, 2], &[2, 3], 0)?)
            .map(drop)
    });
}

#[test]
fn long_thin_transposes_fit_a_grid() {
    on_best(|s| {
        let long = sized(s, 8_400_000, 840_000);
        for (shape, axes) in
            [(&[long, 2][..], &[1, 0][..]), (&[2, long], &[1, 0]), (&[70_000, 2, 3], &[0, 2, 1])]
        {
            let from = Layout::row_major(shape)?.permute(axes)?;
            check_copy_of(s, 1, &from, &Layout::row_major(from.shape())?)?;
        }
        Ok(())
    });
}

#[test]
fn more_than_2_to_the_32_items() {
    on_best(|s| {
        if !s.device().is_cuda() {
            // It takes 9 GB. Planning is all that differs from smaller copies without a GPU.
            let dense = Layout::row_major(&[2; 32])?;
            let turned = dense.permute(&(0..32).rev().collect::<Vec<_>>())?;
            for (bytes, method) in [(3, "transposes"), (4, "tiles"), (8, "tiles")] {
                let plan = CopyPlan::new(&turned, &dense, bytes, [0, 0])?;
                assert!(plan.to_string().starts_with(method), "{plan}");
            }
            return Ok(());
        }
        for (rows, columns) in
            [(65_539usize, 65_541usize), (2, (1 << 31) + 48), ((1 << 31) + 48, 2)]
        {
            let (index, len) = (CountingIterator::new(0usize), rows * columns);
            let (mut x, mut y) = (s.zeros::<u8>(len)?, s.zeros::<u8>(len)?);
            transform(index.map(op!(|i| (i % 251) as u8)), &mut x).run(s)?;
            transform(x.view(Layout::row_major(&[columns, rows])?)?.permute(&[1, 0])?, &mut y)
                .run(s)?;
            let is_wrong = op!(|(v, i): (u8, usize)| (v as usize
                != (i % columns * rows + i / columns) % 251)
                as u64);
            assert_eq!(y.iter().zip(index).map(is_wrong).sum().run(s)?, 0);
        }
        Ok(())
    });
}

/// Runs `job` from a random source to a random destination, and compares it with `expected`, which
/// gets each item's index.
fn check_fused<T: DeviceValue, U: DeviceValue + PartialEq + Debug>(
    item: fn(u64) -> T,
    guard: fn(u64) -> U,
    job: impl Fn(&Stream, warpiter::View<'_, T>, warpiter::ViewMut<'_, U>) -> Result<()>,
    expected: impl Fn(usize, T, U) -> U,
) {
    everywhere(|s| {
        let mut random = Random::new(size_of::<T>() as u64);
        for _ in 0..sized(s, 500, 80) {
            let shape = random.shape(12_000);
            let (from, to) = (random.source(&shape)?, random.layout(&shape)?);
            let (host, old) = (items(&from, 2, item), items(&to, 3, guard));
            let (x, mut y) = (s.upload(&host)?, s.upload(&old)?);
            job(s, x.view(from.clone())?, y.view_mut(to.clone())?)?;
            let new = read(&host, &from)
                .zip(read(&old, &to))
                .enumerate()
                .map(|(i, (v, old))| expected(i, v, old));
            assert!(y.to_vec(s)? == placed(old.clone(), &to, new), "{from:?} to {to:?}");
        }
        Ok(())
    });
}

#[test]
fn maps_widen_and_narrow() {
    let job = |s: &_, from: warpiter::View<u8>, to: warpiter::ViewMut<_>| {
        transform(
            strided_iter(from)
                .zip(CountingIterator::new(0u32))
                .map(op!(|(v, i)| v as u32 + 256 * i)),
            to,
        )
        .run(s)
    };
    check_fused(|bits| bits as u8, |bits| bits as u32, job, |i, v, _| v as u32 + 256 * i as u32);
    let job = |s: &_, from: warpiter::View<[u16; 3]>, to: warpiter::ViewMut<_>| {
        transform(strided_iter(from).map(op!(|[a, b, c]| [a as u8, b as u8, (c >> 8) as u8])), to)
            .run(s)
    };
    let item = |bits: u64| [0, 16, 32].map(|shift| (bits >> shift) as u16);
    check_fused(
        item,
        |bits| [bits as u8; 3],
        job,
        |_, [a, b, c], _| [a as u8, b as u8, (c >> 8) as u8],
    );
}

#[test]
fn an_update_changes_each_item_once() {
    let job = |s: &_, from: warpiter::View<u16>, to: warpiter::ViewMut<u16>| {
        update(to, from, op!(|y, x| y.wrapping_add(x))).run(s)
    };
    check_fused(|bits| bits as u16, |bits| bits as u16, job, |_, x, y| y.wrapping_add(x));
}

#[test]
fn a_fill_leaves_the_gaps() {
    check_fused(|_| (), |bits| bits as u8, |s, _, to| fill(to, 0).run(s), |_, (), _| 0);
}

#[test]
fn zips_of_different_layouts_with_coordinates() {
    everywhere(|s| {
        let mut random = Random::new(5);
        for case in 0..sized(s, 1000, 60) {
            let shape = [random.extent(90), random.extent(12), random.extent(90)];
            let (first, second, to) =
                (random.source(&shape)?, random.source(&shape)?, random.layout(&shape)?);
            let also_to = if case % 2 == 0 { to.clone() } else { random.layout(&shape)? };
            let (a, b) =
                (items(&first, 4, |bits| bits as u32), items(&second, 5, |bits| bits as u8));
            let (wide, narrow) = (guards(&to, |_| 0u32), guards(&also_to, |_| 0u16));
            let (x, y, mut u, mut v) =
                (s.upload(&a)?, s.upload(&b)?, s.upload(&wide)?, s.upload(&narrow)?);
            let pairs = strided_iter(x.view(first.clone())?).zip(y.view(second.clone())?).indexed();
            let mixed =
                pairs.map(op!(|([i, j, k], (a, b))| (a ^ (i << 16 | j << 8 | k) as u32, b as u16)));
            transform(mixed, (u.view_mut(to.clone())?, v.view_mut(also_to.clone())?)).run(s)?;

            let place = |n: usize| {
                ((n / shape[2] / shape[1]) << 16 | (n / shape[2] % shape[1]) << 8 | (n % shape[2]))
                    as u32
            };
            let expected =
                placed(wide, &to, read(&a, &first).enumerate().map(|(n, a)| a ^ place(n)));
            assert!(u.to_vec(s)? == expected, "{first:?} to {to:?}");
            assert!(
                v.to_vec(s)? == placed(narrow, &also_to, read(&b, &second).map(u16::from)),
                "{second:?} to {also_to:?}"
            );
        }
        Ok(())
    });
}

#[test]
fn views_that_are_cut_short_go_in_order() {
    everywhere(|s| {
        let (x, mut y) = (s.upload(&[0u8, 1, 2, 3, 4, 5, 6, 7])?, s.zeros::<u8>(6)?);
        let turned = || x.view(Layout::new(&[4, 2], &[1, 4], 0)?).map(strided_iter);
        let job = transform(turned()?.take(6), y.view_mut(Layout::new(&[2, 3], &[1, 2], 0)?)?);
        assert_eq!(job.plan()?.to_string(), "item by item, in C order");
        job.run(s)?;
        assert_eq!(y.to_vec(s)?, [0, 5, 4, 2, 1, 6]);
        assert_eq!(
            turned()?.indexed().take(3).to_vec().run(s)?,
            [([0, 0], 0), ([0, 1], 4), ([1, 0], 1)]
        );
        assert_error!(turned()?.indexed::<1>().count().run(s), WrongRank { asked: 1, rank: 2 });
        assert_error!(
            turned()?.take(3).indexed::<2>().count().run(s),
            WrongRank { asked: 2, rank: 1 }
        );
        Ok(())
    });
}

#[test]
fn jobs_that_no_tile_suits() {
    everywhere(|s| {
        let x = s.upload(&[1u8, 2, 3, 4, 5, 6])?;
        let shape: [usize; 20] =
            std::array::from_fn(|axis| [2, 3].get(axis / 18 + axis % 18 * 2).copied().unwrap_or(1));
        let many = strided_iter(x.view(Layout::row_major(&shape)?)?).indexed::<20>();
        let places = many.map(op!(|(at, v)| (at[0] * 100 + at[18] * 10) as u8 + v));
        assert_eq!(places.clone().to_vec().run(s)?, [1, 12, 23, 104, 115, 126]);
        assert_error!(
            reduce_axes(places, &[0], &mut s.zeros(3)?, Sum, 0).run(s),
            TooManyOperands { found: 22, limit: 12 }
        );

        let turned = Layout::row_major(&[2, 3])?.permute(&[1, 0])?;
        let nothing = s.upload(&[(); 6])?;
        assert_eq!(
            strided_iter(nothing.view(turned.clone())?).map(op!(|()| 7u8)).to_vec().run(s)?,
            [7; 6]
        );
        assert_eq!(strided_iter(nothing.view(turned.clone())?).to_vec().run(s)?, [(); 6]);
        check_copy(s, &turned, &Layout::row_major(&[3, 2])?, |bits| [bits as u8; 20_001]).map(drop)
    });
}

#[test]
fn a_panic_in_a_tile_is_an_error_and_writes_no_gap() {
    everywhere(|s| {
        let (from, to) =
            (Layout::new(&[301, 203], &[1, 301], 0)?, Layout::new(&[301, 203], &[204, 1], 0)?);
        let (x, mut y) =
            (s.upload(&(0..301 * 203).collect::<Vec<u32>>())?, s.zeros::<u32>(301 * 204)?);
        for (first, last) in [(0, 0), (30_000, 30_000), (61_102, 61_102), (0, u32::MAX), (1, 0)] {
            let checked = strided_iter(x.view(from.clone())?).map(op!(|v| {
                assert!(v < first || v > last);
                v + 1
            }));
            transform(checked, y.view_mut(to.clone())?).run(s)?;
            assert_eq!(s.synchronize().is_err(), first <= last);
        }
        assert_eq!(
            y.to_vec(s)?,
            placed(vec![0; y.len()], &to, positions(&from).into_iter().map(|at| at as u32 + 1))
        );
        Ok(())
    });
}

#[test]
fn copy_within_reads_all_before_it_writes() {
    everywhere(|s| {
        let mut random = Random::new(6);
        for case in 0..sized(s, 1000, 100) {
            let shape = random.shape(8000);
            let (from, to) = (random.source(&shape)?, random.layout(&shape)?);
            let shift = [0, 1, items(&from, 0, |_| ()).len()][case % 3];
            let to = Layout::new(&shape, to.strides(), to.offset() as usize + shift)?;
            let host =
                [items(&from, 7, |bits| bits as u16), items(&to, 8, |bits| bits as u16)].concat();
            let mut x = s.upload(&host)?;
            x.copy_within(from.clone(), to.clone()).run(s)?;
            assert!(
                x.to_vec(s)? == placed(host.clone(), &to, read(&host, &from)),
                "{from:?} to {to:?}"
            );
        }
        let (mut x, line) = (s.zeros::<u8>(4)?, Layout::row_major(&[4])?);
        assert_error!(
            x.copy_within(line.clone(), line.reshape(&[2, 2])?).run(s),
            ShapeMismatch { .. }
        );
        assert_error!(
            x.slice_mut(1..)?.copy_within(line.clone(), line.clone()).run(s),
            OutOfBounds { .. }
        );
        assert_error!(x.copy_within(line, Layout::new(&[4], &[0], 0)?).run(s), Overlap { .. });
        Ok(())
    });
}

//! `for_each`, and atomics.

use crate::{assert_error, everywhere, on_best, words};
use std::fmt::Debug;
use warpiter::Result;
use warpiter::bounds::{Arithmetic, AtomicValue, CastTo};
use warpiter::prelude::*;

#[test]
fn each_place_is_visited_once() {
    everywhere(|s| {
        for len in [0, 1, 255, 257, 50_001] {
            let mut visits = s.zeros::<u32>(len)?;
            let cells = visits.atomic();
            for_each(len, op!(|i| cells[i].fetch_add(1))).run(s)?;
            for_each(len / 3..len / 2, op!(|i| cells[i].fetch_add(2))).run(s)?;
            assert!(
                visits
                    .to_vec(s)?
                    .into_iter()
                    .eq((0..len).map(|i| if (len / 3..len / 2).contains(&i) { 3 } else { 1 }))
            );
        }
        for shape @ [_, height, width] in [[3, 1, 1], [1, 700, 1], [5, 7, 1031], [4, 0, 4]] {
            let layout = Layout::row_major(&shape)?;
            let mut visits = s.zeros::<usize>(layout.len())?;
            let cells = visits.view_mut(layout)?.atomic::<3>()?;
            for_each(
                shape,
                op!(|[z, y, x]| cells[[z, y, x]].fetch_add((z * height + y) * width + x + 1)),
            )
            .run(s)?;
            assert!(visits.to_vec(s)?.into_iter().eq(1..=visits.len()));
        }
        Ok(())
    });
}

#[test]
fn a_stencil_reads_one_view_and_writes_the_inside_of_another() {
    everywhere(|s| {
        let (height, width, host) = (37, 53, words(1, 37 * 53));
        let (x, mut y) = (s.upload(&host)?, s.zeros::<u32>(host.len())?);
        let from = x.view(Layout::row_major(&[height, width])?)?.flip(0)?.ranked::<2>()?;
        let to =
            y.view_mut(Layout::row_major(&[width, height])?)?.permute(&[1, 0])?.atomic::<2>()?;
        for_each(
            [1..height - 1, 2..width],
            op!(|[r, c]| to[[r, c]].store(from[[r - 1, c]] ^ from[[r + 1, c - 2]])),
        )
        .run(s)?;
        let at = |r: usize, c: usize| host[(height - 1 - r) * width + c];
        for (index, found) in y.to_vec(s)?.into_iter().enumerate() {
            let (r, c) = (index % height, index / height);
            assert_eq!(
                found,
                if (1..height - 1).contains(&r) && c >= 2 {
                    at(r - 1, c) ^ at(r + 1, c - 2)
                } else {
                    0
                }
            );
        }
        Ok(())
    });
}

/// Neighbouring items are changed at once, which for bytes share a word.
fn check_numbers<T: AtomicValue + Arithmetic + PartialEq + Debug>(
    s: &Stream,
    len: usize,
) -> Result<()>
where
    i32: CastTo<T>,
{
    let number = |v: i32| v.cast_to();
    let values: Vec<T> =
        (0..len).map(|i| number(if i < 50 { i as i32 % 7 - 2 } else { 0 })).collect();
    let (x, mut y) = (&s.upload(&values)?, s.upload(&[number(1); 6])?);
    let cells = y.atomic();
    let change = op!(<T: AtomicValue + Arithmetic> |i: usize| -> () {
        cells[0].fetch_add(x[i]);
        cells[1].fetch_sub(x[i]);
        cells[2].fetch_min(x[i]);
        cells[3].fetch_max(x[i]);
        cells[4].fetch_add(cells[5].swap(x[i]));
    });
    for_each(len, change).run(s)?;
    let (found, fold) =
        (y.to_vec(s)?, |op: fn(T, T) -> T| values.iter().copied().fold(number(1), op));
    assert_eq!([found[0], found[2], found[3]], [fold(T::plus), fold(T::lesser), fold(T::greater)]);
    assert_eq!(T::plus(found[0], found[1]), number(2));
    assert_eq!(T::plus(found[4], found[5]), T::plus(found[0], number(1)));
    Ok(())
}

#[test]
fn atomics_lose_no_change() {
    on_best(|s| {
        let len = if s.device().is_cuda() { 3000 } else { 100_000 };
        check_numbers::<u8>(s, len)?;
        check_numbers::<i16>(s, len)?;
        check_numbers::<u32>(s, len)?;
        check_numbers::<i64>(s, len)?;
        check_numbers::<f16>(s, len)?;
        check_numbers::<f32>(s, len)?;
        check_numbers::<f64>(s, len)?;

        let mut y = s.upload(&[u64::MAX, 0, 0, 0, 0])?;
        let cells = y.atomic();
        let change = op!(|i: usize| {
            cells[0].fetch_and(!(1 << (i % 60)));
            cells[1].fetch_or(1 << (i % 60));
            cells[2].fetch_xor(i as u64);
            if cells[3].compare_exchange(0, 9).is_ok() {
                cells[4].update(|winners| winners + 1);
            }
        });
        for_each(len + 1, change).run(s)?;
        assert_eq!(y.to_vec(s)?, [15 << 60, u64::MAX >> 4, len as u64, 9, 1]);
        Ok(())
    });
}

#[test]
fn misuse_is_an_error() {
    everywhere(|s| {
        let mut y = s.zeros::<u32>(6)?;
        assert_error!(
            y.view(Layout::row_major(&[2, 3])?)?.ranked::<3>(),
            WrongRank { asked: 3, rank: 2 }
        );
        let cells = y.view_mut(Layout::row_major(&[2, 3])?)?.atomic::<2>()?;
        let count = op!(|place| cells[place].fetch_add(1));
        assert_error!(for_each([usize::MAX, 2], count).run(s), Overflow { .. });

        for_each([1, 4], count).run(s)?;
        assert_error!(y.to_vec(s), Panic { location: Some(_), .. });
        Ok(())
    });
}

#[test]
fn runs_along_an_axis_cover_any_box_once() {
    everywhere(|s| {
        let outer = crate::sized(s, 200, 1);
        for [depth, height, width] in [[1, 30_011, 3], [3, 37, 1031], [2000, 3, 17], [7, 130, 129]]
        {
            let shape = [outer * depth + 1, height + 2, width];
            let mut visits = s.zeros::<u8>(shape.iter().product())?;
            let cells = visits.view_mut(Layout::row_major(&shape)?)?.atomic::<3>()?;
            let inside = [1..shape[0], 1..height + 1, 0..width];
            for_each(inside, op!(|place: [usize; 3]| cells[place].fetch_add(1))).run(s)?;
            let is_right = op!(|(index, count): (usize, u8)| {
                let row = index / width;
                count == u8::from(row >= height + 2 && (1..=height).contains(&(row % (height + 2))))
            });
            assert!(visits.iter().enumerate().all(is_right).run(s)?, "{shape:?}");
        }
        Ok(())
    });
}

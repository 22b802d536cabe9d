//! An op that panics never hangs a look-back, writes outside its outputs, or harms the next job.

use crate::{assert_error, everywhere};
use warpiter::Result;
use warpiter::prelude::*;

/// Indices, whose op panics in `bad`.
fn items(len: usize, bad: [u32; 2]) -> impl DeviceIterator<Item = u32> + Copy {
    CountingIterator::new(0).take(len).map(op!(|i: u32| if bad[0] <= i && i < bad[1] {
        panic!()
    } else {
        i
    }))
}

/// Runs `job` on an output with guards around it, with panics here and there, and then with none.
fn check(
    job: impl Fn(&Stream, usize, [u32; 2], SliceMut<'_, u32>) -> Result<()>,
    last: impl Fn(usize) -> u32,
) {
    everywhere(|s| {
        let len = if s.device().is_cuda() { 5_000_003 } else { 30_003 };
        let (mut y, n) = (s.full(len + 2, 9)?, len as u32);
        for bad in [[0, 1], [n / 2, n / 2 + 1], [n - 1, n], [0, n]] {
            job(s, len, bad, y.slice_mut(1..=len)?)?;
            assert_error!(s.synchronize(), Panic { location: Some(_), .. });
        }
        job(s, len, [0, 0], y.slice_mut(1..=len)?)?;
        let y = y.to_vec(s)?;
        assert_eq!([y[0], y[len], y[len + 1]], [9, last(len), 9]);
        Ok(())
    });
}

#[test]
fn in_a_scan() {
    check(|s, len, bad, y| inclusive_scan(items(len, bad), y, Max).run(s), |len| len as u32 - 1);
}

#[test]
fn in_a_selection() {
    check(
        |s, len, bad, y| unique(items(len, bad), y, &mut s.zeros(1)?).run(s),
        |len| len as u32 - 1,
    );
}

#[test]
fn in_keyed_and_segmented_folds() {
    let by_key = |s: &Stream, len, bad, y: SliceMut<'_, u32>| {
        reduce_by_key(
            CountingIterator::new(0u32),
            items(len, bad),
            DiscardIterator::new(),
            y,
            &mut s.zeros(1)?,
            Sum,
        )
        .run(s)
    };
    check(by_key, |len| len as u32 - 1);
    check(
        |s, len, bad, y| {
            segmented_reduce(items(len, bad), CountingIterator::new(0u32), y, Sum, 1).run(s)
        },
        |len| len as u32,
    );
}

#[test]
fn in_a_merge_a_histogram_and_a_search() {
    check(|s, len, bad, y| merge(items(len, bad), items(0, bad), y).run(s), |len| len as u32 - 1);
    check(|s, len, bad, y| histogram_even(items(len, bad), y, 0..len as u32).run(s), |_| 1);
    let search = |s: &Stream, len, bad, y: SliceMut<'_, u32>| {
        let answer =
            TransformOutputIterator::new(op!(|any: bool| u32::from(any)), y.slice(len - 1..)?);
        items(len, bad).any(op!(|i| i == u32::MAX)).store(answer).run(s)
    };
    check(search, |_| 0);
}

#[test]
fn at_each_level_of_a_look_back() {
    everywhere(|s| {
        let len = 8192 * 34;
        let mut y = s.zeros(len)?;
        // These limits are passed in a thread, and between lanes, warps, tiles and groups of tiles.
        for limit in [1, 100, 3000, 20_000, 8192 * 32 - 1, len as u32 - 1, len as u32] {
            let capped = op!(|a: u32, b: u32| if a + b > limit { panic!() } else { a + b });
            inclusive_scan(ConstantIterator::new(1), &mut y, capped).run(s)?;
            assert_eq!(
                y.to_vec(s).ok().map(|y| y[len - 1]),
                (limit == len as u32).then_some(limit)
            );
        }
        Ok(())
    });
}

//! Bad widths, offsets and outputs, and ops that panic.

use crate::{assert_error, everywhere, on_best};
use warpiter::prelude::*;

#[test]
fn bad_shapes_are_refused_before_anything_runs() {
    on_best(|s| {
        let (x, mut y, count) = (s.full(6, 1u32)?, s.full(6, 7u32)?, s.upload(&[6])?);
        let sums = |width, y: SliceMut<'_, u32>| x.iter().rows(width).sum().store(y).run(s);
        assert_error!(sums(0, y.slice_mut(..)?), ZeroWidth);
        assert_error!(sums(4, y.slice_mut(..1)?), UnevenRows { len: 6, width: 4 });
        assert_error!(sums(2, y.slice_mut(..2)?), LengthMismatch { expected: 2, found: 3 });
        assert_error!(x.iter().windows(0).sum().store(&mut y).run(s), ZeroWidth);
        assert_error!(
            x.iter().windows(2).sum().store(&mut y).run(s),
            LengthMismatch { expected: 6, found: 5 }
        );
        assert_error!(x.shaped(&[2, 3])?.lanes(2), BadAxis { axis: 2, rank: 2 });
        let columns = x.shaped(&[1, 3, 2])?.lanes(0)?.sum();
        assert_error!(columns.store(y.shaped_mut(&[2, 3])?).run(s), ShapeMismatch { .. });
        let short = x.iter().rows(3).zip(x.slice(..3)?).map(op!(|(a, b)| a + b));
        assert_error!(
            short.sum().store(y.slice_mut(..1)?).run(s),
            LengthMismatch { expected: 6, found: 3 }
        );
        assert_error!(
            x.iter().take(&count).rows(3).sum().store(y.slice_mut(..2)?).run(s),
            LengthOnDevice
        );
        assert_eq!(y.to_vec(s)?, [7; 6]);

        let (keys, mut best) = (s.zeros::<i32>(600)?, (s.zeros(8)?, s.zeros(8)?));
        assert_error!(
            keys.slice(..6)?.iter().rows(3).top_k(4).store((&mut best.0, &mut best.1)).run(s),
            ShortGroup
        );
        assert_error!(
            keys.iter().rows(300).argsort().store(&mut s.zeros::<u8>(600)?).run(s),
            CounterOverflow { .. }
        );
        Ok(())
    });
}

#[test]
fn bad_offsets_fail_the_job_and_its_output() {
    everywhere(|s| {
        let (x, mut y) = (s.full(50_000, 1u32)?, s.zeros(50_000)?);
        let mut sums = |offsets: &[u32]| {
            x.iter()
                .segments(&s.upload(offsets)?)
                .with_fold(Sum)
                .map(op!(|(_, sum)| sum))
                .store(&mut y)
                .run(s)?;
            y.slice(..1)?.to_vec(s)
        };
        for offsets in [
            &[][..],
            &[0, 50_001],
            &[9, 3],
            &[0, 40_000, 20_000, 50_000],
            &[0, u32::MAX, 7],
            &[0, 5, 4, 6],
        ] {
            assert_error!(sums(offsets), BadOffsets);
            assert_eq!(sums(&[0, 50_000])?, [50_000]);
        }
        Ok(())
    });
}

#[test]
fn a_panic_in_any_pass_is_an_error_and_the_stream_goes_on() {
    everywhere(|s| {
        for width in [5, 3000, 20_000, 400_000] {
            let (x, offsets) = (
                CountingIterator::new(0u32).take(2 * width).to_buffer().run(s)?,
                s.upload(&[0, width, 2 * width])?,
            );
            let (mut y, last) = (s.zeros(2 * width)?, 2 * width as u32 - 1);
            for [early, late] in [[1, 0], [0, last], [0, 0]] {
                let check = op!(|v: u32| {
                    assert!(v == 0 || v != early);
                    v
                });
                let finish = op!(|(v, top): (u32, u32)| {
                    assert!(v == 0 || v != late);
                    top
                });
                x.iter().rows(width).map(check).with_fold(Max).map(finish).store(&mut y).run(s)?;
                let by_rows = y.slice(width..=width)?.to_vec(s);
                x.iter()
                    .segments(&offsets)
                    .map(check)
                    .with_fold(Max)
                    .map(finish)
                    .store(&mut y)
                    .run(s)?;
                for found in [by_rows, y.slice(width..=width)?.to_vec(s)] {
                    if early + late == 0 {
                        assert_eq!(found?, [last])
                    } else {
                        assert_error!(found, Panic { .. })
                    }
                }
            }
        }
        Ok(())
    });
}

//! Views that are reversed, skipped or cut short keep their plans.

use crate::{everywhere, words};
use warpiter::prelude::*;

const SHAPE: [usize; 3] = [61, 70, 67];
const LEN: usize = SHAPE[0] * SHAPE[1] * SHAPE[2];
const PLANE: usize = SHAPE[1] * SHAPE[2];

/// The items of a buffer of `SHAPE` backwards, with its axes turned round.
fn turned(items: &[u32]) -> Vec<u32> {
    let [a, b, c] = SHAPE;
    (0..LEN).map(|i| items[i % c * b * a + i / c % b * a + i / PLANE]).collect()
}

macro_rules! check {
    ($s:expr, $job:expr, $output:expr, $expected:expr) => {{
        let job = $job;
        assert!(job.plan()?.to_string().starts_with("tiles"), "{}", job.plan()?);
        job.run($s)?;
        let expected: Vec<_> = $expected.collect();
        assert!($output.slice(..expected.len())?.to_vec($s)? == expected);
    }};
}

#[test]
fn transforms_of_reindexed_views_go_by_tiles() {
    everywhere(|s| {
        let items = words(6, LEN);
        let (x, all, mut y) = (s.upload(&items)?, turned(&items), s.zeros::<u32>(LEN)?);
        let view =
            || x.shaped(&[67, 70, 61]).and_then(|view| view.permute(&[2, 1, 0])).map(strided_iter);
        for (skipped, len) in [(0, LEN), (PLANE, 3 * PLANE), (71, LEN - 5000)] {
            let part = view()?.rev().skip(skipped).take(len);
            check!(
                s,
                transform(part, y.slice_mut(..len)?),
                y,
                all.iter().copied().rev().skip(skipped).take(len)
            );
        }
        let mixed =
            (view()?.indexed().skip(3), x.iter().rev(), CountingIterator::new(0u32).step_by(2))
                .map(op!(|(([a, b, c], v), w, k)| v ^ w ^ k ^ (a << 20 | b << 10 | c) as u32));
        let mix = |i: usize| {
            let at = i + 3;
            all[at]
                ^ items[LEN - 1 - i]
                ^ (2 * i) as u32
                ^ ((at / PLANE) << 20 | (at / 67 % 70) << 10 | (at % 67)) as u32
        };
        check!(s, transform(mixed, y.slice_mut(..LEN - 3)?), y, (0..LEN - 3).map(mix));
        check!(
            s,
            transform(view()?, ReverseOutputIterator::new(&mut y)),
            y,
            all.iter().copied().rev()
        );

        // Two runs of one view that start at different places share no boxes.
        let pairs = view()?.zip(view()?.skip(1)).map(op!(|(a, b)| a ^ b));
        assert!(
            pairs.to_vec().run(s)?.into_iter().eq(all.windows(2).map(|pair| pair[0] ^ pair[1]))
        );
        for skipped in [0, 2 * PLANE, 5] {
            let expected =
                all[..LEN - skipped].iter().fold(0u32, |total, &item| total.wrapping_add(item));
            assert_eq!(view()?.rev().skip(skipped).sum().run(s)?, expected);
        }
        Ok(())
    });
}

#[test]
fn a_later_part_does_not_hide_a_panic_in_an_earlier_one() {
    everywhere(|s| {
        let (x, mut y) =
            (CountingIterator::new(0u32).take(LEN).to_buffer().run(s)?, s.zeros(LEN - 1)?);
        let part = strided_iter(x.shaped(&[67, 70, 61])?.permute(&[2, 1, 0])?).skip(1);
        transform(part.map(op!(|v| 1 / (v ^ (70 * 61)))), &mut y).run(s)?;
        assert!(s.synchronize().is_err() && y.to_vec(s).is_err());
        Ok(())
    });
}

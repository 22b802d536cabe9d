//! Random iterators.

use crate::{everywhere, on_best};
use std::f64::consts::FRAC_PI_2;
use warpiter::prelude::*;

#[test]
fn the_words_are_those_of_philox() {
    everywhere(|s| {
        // Random123 publishes this block, for a counter and a key of zeros.
        let words = RandomIterator::<u32>::uniform(0).take(4).to_vec().run(s)?;
        assert_eq!(words, [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]);
        let wide = RandomIterator::<u64>::uniform(0).take(2).to_vec().run(s)?;
        assert_eq!(wide, [0xe169_c58d_6627_e8d5, 0x9b00_dbd8_bc57_ac4c]);
        Ok(())
    });
}

#[test]
fn a_draw_depends_only_on_its_seed_and_index() {
    let cpu = &Device::cpu().stream().unwrap();
    let seed = 0x1234_5678_9abc_def0;
    let draws = (
        RandomIterator::<f32>::uniform(seed),
        RandomIterator::<f32>::normal(seed),
        RandomIterator::<f64>::uniform(seed),
        RandomIterator::<f64>::normal(seed),
    )
        .iter();
    everywhere(|s| {
        for first in [0, 3, (1 << 35) - 6] {
            let expected = draws.skip(first).take(5001).to_vec().run(cpu)?;
            assert_eq!(draws.skip(first).take(5001).to_vec().run(s)?, expected);
            let alone =
                RandomIterator::<f32>::normal(seed).skip(first).take(5001).to_vec().run(s)?;
            assert!(alone.into_iter().eq(expected.iter().map(|draw| draw.1)));
        }
        let mut turned = s.zeros(64 * 50)?;
        let normal = RandomIterator::<f32>::normal(seed);
        normal.store(turned.shaped_mut(&[64, 50])?.permute(&[1, 0])?).run(s)?;
        let found = turned.shaped(&[64, 50])?.permute(&[1, 0])?.iter().to_vec().run(s)?;
        assert_eq!(found, normal.take(64 * 50).to_vec().run(cpu)?);
        Ok(())
    });
}

#[test]
fn normal_draws_are_the_box_muller_transform_of_the_words() {
    on_best(|s| {
        let len = 20_000;
        let exact = |radius: f64, turns: f64, quarter: u64, k: usize| {
            let angle = (turns + quarter as f64) * FRAC_PI_2;
            (-2.0 * radius.ln()).sqrt()
                * if k.is_multiple_of(2) { angle.cos() } else { angle.sin() }
        };
        let words = RandomIterator::<u32>::uniform(5).take(len).to_vec().run(s)?;
        for (k, found) in
            RandomIterator::<f32>::normal(5).take(len).to_vec().run(s)?.into_iter().enumerate()
        {
            let (a, b, unit) = (words[k & !1], words[k | 1], 0.5f64.powi(32));
            let expected = exact(
                f64::from(a as f32 + 1.0) * unit,
                f64::from((b & !3) as i32) * unit,
                u64::from(b % 4),
                k,
            );
            assert!((f64::from(found) - expected).abs() < 2e-6, "{found} {expected}");
        }
        let words = RandomIterator::<u64>::uniform(5).take(len).to_vec().run(s)?;
        for (k, found) in
            RandomIterator::<f64>::normal(5).take(len).to_vec().run(s)?.into_iter().enumerate()
        {
            let (a, b, unit) = (words[k & !1], words[k | 1], 0.5f64.powi(64));
            let expected = exact((a as f64 + 1.0) * unit, (b & !3) as i64 as f64 * unit, b % 4, k);
            assert!((found - expected).abs() < 1e-14, "{found} {expected}");
        }
        Ok(())
    });
}

#[test]
fn draws_have_their_distributions() {
    on_best(|s| {
        let len = 200_000;
        let powers = op!(|v: f32| [v, v * v, v * v * v, v * v * v * v].map(f64::from));
        let uniform = RandomIterator::<f32>::uniform(1).take(len);
        let normal = RandomIterator::<f32>::normal(1).take(len);
        let cases = [
            (
                uniform.map(powers).sum().run(s)?,
                [1.0 / 2.0, 1.0 / 3.0, 1.0 / 4.0, 1.0 / 5.0],
                [0.003; 4],
            ),
            (normal.map(powers).sum().run(s)?, [0.0, 1.0, 0.0, 3.0], [0.01, 0.015, 0.04, 0.1]),
        ];
        for (sums, moments, errors) in cases {
            assert!(
                (0..4).all(|k| (sums[k] / len as f64 - moments[k]).abs() < errors[k]),
                "{sums:?}"
            );
        }
        let (least, greatest) = uniform.minmax().run(s)?.unwrap();
        assert!((0.0..1e-4).contains(&least) && (0.9999..1.0).contains(&greatest));
        let by_seed = uniform.zip(RandomIterator::<f32>::uniform(1 << 32 | 1));
        let correlation =
            by_seed.map(op!(|(a, b)| f64::from((a - 0.5) * (b - 0.5)))).sum().run(s)?;
        assert!((12.0 * correlation / len as f64).abs() < 0.01);
        Ok(())
    });
}

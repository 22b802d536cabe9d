//! Histograms.

use crate::{LENGTHS, assert_error, everywhere, noise, words};
use std::ops::RangeBounds;
use warpiter::Result;
use warpiter::bounds::Sample;
use warpiter::prelude::*;

fn even<T: Sample>(
    s: &Stream,
    samples: &[T],
    bins: usize,
    range: impl RangeBounds<T>,
) -> Result<Vec<u32>> {
    let mut counts = s.full(bins, 9)?;
    histogram_even(&s.upload(samples)?, &mut counts, range).run(s)?;
    counts.to_vec(s)
}

fn tally(bins: usize, samples: impl Iterator<Item = usize>) -> Vec<u32> {
    let mut counts = vec![0; bins];
    samples.filter(|&bin| bin < bins).for_each(|bin| counts[bin] += 1);
    counts
}

#[test]
fn from_one_bin_to_a_million() {
    everywhere(|s| {
        for (len, bins) in LENGTHS
            .into_iter()
            .rev()
            .zip([1_000_000, 8193, 8192, 2, 1, 257, 3000].into_iter().cycle())
        {
            let (samples, width) = (words(1, len), 3_000_000_001);
            let expected = samples.iter().map(|&v| v.wrapping_sub(7) as usize * bins / width);
            assert!(
                even(s, &samples, bins, 7..7 + width as u32)? == tally(bins, expected),
                "{bins}"
            );
            assert!(
                even(s, &vec![1u32; len], bins, 0..bins as u32)?
                    == tally(bins, vec![1; len].into_iter())
            );
        }
        Ok(())
    });
}

#[test]
fn integers_are_exact_at_every_edge() {
    macro_rules! check {
        ($s:ident: $($int:ty)*) => {$(
            for (bits, bins) in noise(2).zip([1u128, 2, 3, 7, 255, 1000]) {
                let (lower, last) = (<$int>::MIN + (bits % 3) as $int, <$int>::MAX - (bits / 3 % 2) as $int);
                // The width can be 2^128, so it is taken as `whole * bins + rest`.
                let less_one = last.abs_diff(lower) as u128;
                let (whole, rest) = (less_one / bins, less_one % bins + 1);
                let edges: Vec<_> = (0..bins).map(|bin| whole * bin + (rest * bin).div_ceil(bins)).collect();
                let near = edges.iter().flat_map(|&edge| [edge.wrapping_sub(1), edge]).chain([less_one]);
                let distances: Vec<_> = near.filter(|&distance| distance <= less_one).collect();
                let mut samples: Vec<_> = distances.iter().map(|&distance| lower.wrapping_add(distance as $int)).collect();
                samples.extend([<$int>::MIN, <$int>::MAX].into_iter().filter(|v| !(lower..=last).contains(v)));
                let expected = distances.iter().map(|distance| edges.partition_point(|edge| edge <= distance) - 1);
                assert_eq!(even($s, &samples, bins as usize, lower..=last)?, tally(bins as usize, expected), "{}", stringify!($int));
            }
        )*};
    }
    everywhere(|s| {
        check!(s: u8 i8 i16 u32 i32 u64 i64 i128 u128);
        assert_eq!(even(s, &[-32768i16, -1, 0, 32766], 4, -32768..32767)?, [1; 4]);
        let far = 2_000_000_000i32;
        assert_eq!(even(s, &[-far, -1, 0, far - 1, far], 4, -far..far)?, [1; 4]);
        Ok(())
    });
}

#[test]
fn a_float_on_an_edge_is_in_the_bin_that_starts_there() {
    macro_rules! check {
        ($s:ident: $($float:ident)*) => {$(
            let random = noise(6).take(40).map(|bits| ((bits % 400) as i32 - 300, (bits >> 9) as i32 & 511 | 1, (bits >> 20) as usize % 300 + 1));
            for (lower, width, bins) in [(0, 164, 4), (0, 1, 10), (-7, 21, 7), (0, 256, 256)].into_iter().chain(random) {
                let (low, high) = (lower as $float, (lower + width) as $float);
                let edges = (0..=bins).map(|k| (f64::from(lower) + f64::from(width) * k as f64 / bins as f64) as $float);
                let samples: Vec<_> = edges.flat_map(|edge| [edge.next_down(), edge, edge.next_up()]).collect();
                // Scaled by 2^90, each sample is whole, unless it is next to zero, where only its sign matters.
                let bin = |&v: &$float| {
                    let distance = (f64::from(v) * 2f64.powi(90)).floor() as i128 - (i128::from(lower) << 90);
                    (distance * bins as i128).div_euclid(i128::from(width) << 90) as usize
                };
                assert_eq!(even($s, &samples, bins, low..high)?, tally(bins, samples.iter().map(bin)), "{low}..{high}");
            }
        )*};
    }
    everywhere(|s| {
        assert_eq!(even(s, &[0.0f32, 41.0, 82.0, 123.0], 4, 0.0..164.0)?, [1; 4]);
        let halves = [0.0, 41.0, 82.0, 123.0, 164.0].map(f16::from_f32);
        assert_eq!(even(s, &halves, 4, halves[0]..halves[4])?, [1; 4]);
        check!(s: f32 f64);
        Ok(())
    });
}

#[test]
fn floats_drop_nan_and_what_is_outside() {
    everywhere(|s| {
        let samples = [-0.1, -0.0, 0.24, 0.25, 1f32.next_down(), 1.0, f32::NAN, f32::INFINITY];
        assert_eq!(even(s, &samples, 4, 0.0..1.0)?, [2, 1, 0, 1]);
        assert_eq!(even(s, &samples, 4, 0.0..=1.0)?, [2, 1, 0, 2]);
        assert_eq!(even(s, &[f32::MIN, -1e37, 3e38], 3, f32::MIN..f32::MAX)?, [1, 1, 1]);
        assert_eq!(even(s, &[0.0f32, 3e-42], 2, 0.0..4e-42)?, [1, 1]);
        for range in [1.0..1.0, 2.0..1.0, 0.0..f32::INFINITY, f32::NAN..1.0] {
            assert_error!(even(s, &samples, 4, range), BadBins { .. });
        }
        assert_error!(even(s, &samples, 0, 0.0..1.0), BadBins { .. });
        assert_error!(even(s, &samples, 4, 0.0..), BadBins { .. });
        Ok(())
    });
}

#[test]
fn explicit_edges() {
    everywhere(|s| {
        let samples = words(3, 30_001);
        let x = s.upload(&samples)?;
        for bins in [1, 2, 300, 20_000] {
            let mut edges = [&samples[..bins], &samples[bins / 2..][..1]].concat();
            edges.sort();
            let mut counts = s.zeros::<u64>(bins)?;
            histogram_range(&x, &s.upload(&edges)?, ReverseOutputIterator::new(&mut counts))
                .run(s)?;
            let expected = tally(
                bins,
                samples.iter().map(|v| edges.partition_point(|edge| edge <= v).wrapping_sub(1)),
            );
            assert!(
                counts.to_vec(s)?.into_iter().rev().eq(expected.into_iter().map(u64::from)),
                "{bins}"
            );
        }
        let mut counts = s.zeros::<u64>(2)?;
        assert_error!(
            histogram_range(&x, &s.upload(&[1, 2])?, &mut counts).run(s),
            LengthMismatch { expected: 3, found: 2 }
        );
        histogram_range(&x, &s.upload(&[1, 3, 2])?, &mut counts).run(s)?;
        assert_error!(counts.to_vec(s), BadEdges);
        Ok(())
    });
}

//! Sums whose bits do not depend on the order of the items, or on the device.

use crate::{LENGTHS, everywhere, noise, on_best, sized};
use warpiter::Result;
use warpiter::prelude::*;

fn sum(s: &Stream, items: &[f64]) -> Result<f64> {
    s.upload(items)?.iter().sum().reproducible().run(s)
}

#[test]
fn the_sum_is_exact_and_rounded_once() {
    everywhere(|s| {
        for len in LENGTHS.into_iter().chain([sized(s, 30_000_001, 3)]) {
            // These have 24 bits, in any of 50 places.
            let whole = |bits: u64| i128::from((bits as i32) >> 8) << ((bits >> 32) % 50);
            let exact: Vec<_> = noise(1).take(len).map(whole).collect();
            let x = s.upload(&exact.iter().map(|&v| v as f32 / 1024.0).collect::<Vec<_>>())?;
            for first in [0, 1, 3].map(|first| len.min(first)) {
                let (x, exact) = (x.slice(first..)?.iter(), exact[first..].iter().sum::<i128>());
                assert_eq!(x.sum().reproducible().run(s)?, exact as f32 / 1024.0, "{len}");
                let wide = x.cast::<f64>().sum().reproducible().run(s)?;
                assert_eq!(wide, exact as f64 / 1024.0, "{len}");
            }
        }
        Ok(())
    });
}

#[test]
fn no_order_and_no_device_changes_a_bit() {
    let cpu = Device::cpu().stream().unwrap();
    everywhere(|s| {
        for (least, exponents) in [(0, 2047), (0, 90), (900, 200), (1950, 85)] {
            let float = |bits: u64| {
                f64::from_bits(bits << 63 | (least + bits % exponents) << 52 | bits >> 5)
            };
            // The largest cancel, so that the result has the bits that are lost below them.
            let mut host: Vec<_> =
                noise(least).take(sized(s, 1_000_003, 5003)).map(float).collect();
            let cut = f64::from_bits((least + exponents - 70) << 52);
            host.extend(host.clone().into_iter().filter(|v| v.abs() > cut).map(|v| -v));
            let (x, expected) = (s.upload(&host)?, sum(&cpu, &host)?.to_bits());
            assert!(f64::from_bits(expected).is_finite() && expected != 0);
            let shuffled = x.iter().gather(ShuffleIterator::new(host.len(), 7));
            assert_eq!(shuffled.sum().reproducible().run(s)?.to_bits(), expected);
            host.sort_by(|a, b| a.abs().total_cmp(&b.abs()));
            assert_eq!(sum(s, &host)?.to_bits(), expected);
            host.reverse();
            assert_eq!(sum(s, &host)?.to_bits(), expected);
        }
        Ok(())
    });
}

#[test]
fn the_ends_of_the_range_are_as_in_exact_arithmetic() {
    let (most, least, infinity) = (f64::MAX, f64::from_bits(1), f64::INFINITY);
    let half_ulp = f64::EPSILON / 2.0;
    everywhere(|s| {
        for (items, expected) in [
            (&[][..], 0.0),
            (&[-0.0], 0.0),
            (&[least, least, least], 3.0 * least),
            (&[most, most, -most], most),
            (&[-most, -most], -infinity),
            (&[1.0, half_ulp], 1.0),
            (&[1.0, half_ulp, half_ulp / 1e6], 1.0 + f64::EPSILON),
            (&[-1.0, -half_ulp, -half_ulp / 1e6], -1.0 - f64::EPSILON),
            (&[most, infinity, -most], infinity),
            (&[1.0, -infinity], -infinity),
            (&[infinity, 1.0, -infinity], f64::NAN),
            (&[-f64::NAN, 1.0], f64::NAN),
        ] {
            assert_eq!(sum(s, items)?.to_bits(), expected.to_bits(), "{items:?}");
            let padded = [&[0.0; 700], items, &[0.0; 700]].concat();
            assert_eq!(sum(s, &padded)?.to_bits(), expected.to_bits(), "{items:?} in vectors");
        }
        Ok(())
    });
}

#[test]
fn any_iterator_can_be_summed() {
    on_best(|s| {
        let x = s.upload(&(0..9000).map(|v| v as f32).collect::<Vec<_>>())?;
        let (count, mut total) = (s.upload(&[5001usize])?, s.zeros(1)?);
        x.iter().take(&count).sum().reproducible().store(&mut total).run(s)?;
        assert_eq!(total.to_vec(s)?, [12_502_500.0]);
        let small = x.iter().filter(op!(|v| v < 100.0));
        assert_eq!(small.sum().reproducible().run(s)?, 4950.0);
        let steps = x.iter().zip(x.iter().skip(1)).map(op!(|(a, b)| b - a));
        assert_eq!(steps.sum().reproducible().run(s)?, 8999.0);
        let column = x.view(Layout::new(&[90], &[100], 1)?)?;
        assert_eq!(column.iter().sum().reproducible().run(s)?, 400_590.0);
        let ones = s.full(4096, bf16::ONE)?;
        assert_eq!(ones.iter().sum().reproducible().run(s)?, bf16::from_f32(4096.0));
        Ok(())
    });
}

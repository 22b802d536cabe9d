//! Float methods in ops, against the host's.

use crate::{check_map, noise, on_best, on_gpu};
use warpiter::prelude::*;

macro_rules! within_ulps {
    ($test:ident: $float:ident, $ulps:literal, |$x:ident, $y:ident| $($group:expr),*) => {
        #[test]
        fn $test() {
            let special = [0.0, -0.0, 0.5, -2.5, 1.0, 1e-40, 1e10, -3e38, $float::INFINITY, $float::NAN];
            let random = |seed| noise(seed).map(|bits| (bits % 2_000_001) as $float / 1e6 - 1.0).zip([1.0, 10.0, 80.0, 1e6].iter().cycle());
            let mut inputs: Vec<_> = random(1).zip(random(2)).map(|((x, scale), (y, _))| (x * scale, 9.0 * y)).take(20_000).collect();
            inputs.extend(special.iter().flat_map(|&x| special.map(|y| (x, y))));
            on_best(|s| {
                let pairs = s.upload(&inputs)?;
                $(for (got, &($x, $y)) in pairs.iter().map(op!(|($x, $y)| $group)).to_vec().run(s)?.into_iter().zip(&inputs) {
                    for (index, (got, expected)) in got.into_iter().zip($group).enumerate() {
                        let is_close = got.to_bits().abs_diff(expected.to_bits()) < $ulps + 1 || (got.is_nan() && expected.is_nan());
                        assert!(is_close, "{}[{index}] of {:?}: {got:e}, not {expected:e}", stringify!($group), ($x, $y));
                    }
                })*
                Ok(())
            });
        }
    };
}

macro_rules! methods {
    ($float:ident: $exact:ident, $close:ident) => {
        within_ulps!($exact: $float, 0, |x, y|
            [x.sqrt(), x.abs(), x.mul_add(y, x), x * y + x, x / y, x.recip(), x.copysign(y)],
            [x.floor(), x.ceil(), x.round(), x.trunc(), x.fract(), y.round_ties_even()],
            [x % y, x.rem_euclid(y), x.div_euclid(y), { let mut r = x; r %= 0.7; r }]
        );
        within_ulps!($close: $float, 4, |x, y|
            [x.exp(), x.exp2(), x.exp_m1(), x.ln(), x.log2(), x.log10(), y.ln_1p()],
            [x.sin(), x.cos(), y.tan(), x.tanh()],
            [x.powf(y), x.powi(3), x.hypot(y), x.cbrt()],
            [x.asin(), x.acos(), x.atan(), x.atan2(y)],
            [x.sinh(), x.cosh(), (y / 2.0).clamp(-9.0, 9.0).asinh()],
            // The host's formulas overflow for huge arguments, and lose digits in `atanh` near -1.
            [x.clamp(-1e10, 1e10).asinh(), (x.abs().clamp(0.0, 1e10) + 1.5).acosh(), (y / 10.0).abs().atanh(), x.log(3.0), (y / 8.0).powi(-37)]
        );
    };
}
methods!(f32: f32_exact, f32_close);
methods!(f64: f64_exact, f64_close);

#[test]
fn remainders_are_exact_in_generic_code_too() {
    #[device]
    fn wrap<T: Float>(value: T, period: T) -> T {
        value % period
    }
    check_map(&[1e10f32, -7.5], op!(|v| (wrap(v, 3.0), v as i64 % 7)), |v| (v % 3.0, v as i64 % 7));
}

#[test]
#[cfg_attr(not(gpu), ignore = "needs a GPU")]
fn exp_is_within_two_ulps_for_every_float() {
    on_gpu(|s| {
        let errors = CountingIterator::new(0u32).map(op!(|bits| {
            let (found, exact) =
                (f32::from_bits(bits).exp(), f64::from(f32::from_bits(bits)).exp());
            let size = (exact as f32).min(f32::MAX.next_down());
            if found == exact as f32 || found.is_nan() && exact.is_nan() {
                0.0
            } else if found.is_finite() {
                (f64::from(found) - exact).abs() / f64::from(size.next_up() - size)
            } else {
                f64::INFINITY
            }
        }));
        let worst = errors.argmax().run(s)?;
        assert!(worst.is_some_and(|(_, ulps)| ulps <= 2.0), "{worst:?}");
        Ok(())
    });
}

#[test]
fn quotients_that_share_a_divisor_are_rounded_correctly() {
    /// Floats of any exponent, of ordinary ones, and with mantissas that are nearly all zeros or all ones.
    #[device]
    fn float(index: usize, stream: usize) -> f32 {
        let bits = ((8 * index + stream) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let bits = (bits ^ bits >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let word = if index.is_multiple_of(2) {
            (bits >> 32) as u32
        } else {
            (bits >> 32) as u32 & 0x87ff_ffff | 0x3800_0000
        };
        f32::from_bits(match bits >> 28 & 7 {
            0 => word & 0xff80_0003,
            1 => word | 0x007f_fffc,
            _ => word,
        })
    }
    on_best(|s| {
        // A quotient in `f64` has so many bits that rounding it again gives the right `f32`. The factor keeps LLVM from
        // knowing that.
        let one = 1.0f64;
        let is_right = op!(|index: usize| {
            let (dividends, divisor) = ([float(index, 0), float(index, 1)], float(index, 2));
            let quotients = [dividends[0] / divisor, dividends[1] / divisor];
            (0..2).all(|k| {
                let exact = (f64::from(dividends[k]) / (f64::from(divisor) * one)) as f32;
                quotients[k].to_bits() == exact.to_bits() || quotients[k].is_nan() && exact.is_nan()
            })
        });
        let cases = CountingIterator::new(0usize).take(if s.device().is_cuda() {
            1 << 35
        } else {
            1 << 18
        });
        assert!(cases.all(is_right).run(s)?);
        Ok(())
    });
}

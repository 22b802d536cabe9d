//! Logarithms and powers: `x = 2^e m` with `m` near 1, and `ln m = 2 atanh((m - 1) / (m + 1))`.

use super::exp::exp_sum;
use super::{LN_2, horner, split};
use core::f32::consts::{FRAC_1_SQRT_2, LOG2_E};

/// `(e, m - 1)` for a positive, finite `x`, with `m` between `sqrt(1/2)` and `sqrt(2)`.
#[inline]
fn decompose(x: f32) -> (f32, f32) {
    let (x, bias) = if x < f32::MIN_POSITIVE { (x * 16_777_216.0, -24) } else { (x, 0) };
    let e = x.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i32 >> 23;
    ((e + bias) as f32, f32::from_bits(x.to_bits().wrapping_sub((e << 23) as u32)) - 1.0)
}

/// `ln(1 + f)` for an `f` from `decompose`.
#[inline]
fn ln_near_one(f: f32) -> f32 {
    let s = f / (2.0 + f);
    let tail = s * s * horner(s * s, 2.0 / 9.0, [2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0]);
    s.mul_add(tail - f, f)
}

/// `ordinary` where `x` is positive and finite, else what every logarithm gives there.
#[inline]
fn with_special_cases(x: f32, ordinary: f32) -> f32 {
    if x > 0.0 && x < f32::INFINITY {
        ordinary
    } else if x == 0.0 {
        f32::NEG_INFINITY
    } else if x < 0.0 {
        f32::NAN
    } else {
        x
    }
}

#[inline]
pub(crate) fn ln(x: f32) -> f32 {
    let (e, f) = decompose(x);
    with_special_cases(x, e.mul_add(LN_2.0, e.mul_add(LN_2.1, ln_near_one(f))))
}

#[inline]
pub(crate) fn log2(x: f32) -> f32 {
    let (e, f) = decompose(x);
    with_special_cases(x, ln_near_one(f).mul_add(LOG2_E, e))
}

/// `a + b` and its rounding error, where `a` is zero or the larger.
#[inline]
fn exact_sum(a: f32, b: f32) -> (f32, f32) {
    let sum = a + b;
    (sum, b - (sum - a))
}

/// `a * b` and its rounding error, for two floats that each come with an error of their own.
#[inline]
fn product(a: (f32, f32), b: (f32, f32)) -> (f32, f32) {
    let high = a.0 * b.0;
    (high, a.1.mul_add(b.0, a.0.mul_add(b.1, a.0.mul_add(b.0, -high))))
}

/// `ln x` as the sum of two floats. A power multiplies its error by up to 100.
#[inline]
fn ln_extended(x: f32) -> (f32, f32) {
    let (e, f) = decompose(x);
    let reciprocal = 1.0 / (2.0 + f);
    let high = f * reciprocal;
    let s = (high, (-high).mul_add(f, high.mul_add(-2.0, f)) * reciprocal);
    let square = product(s, s);
    let cube = product(square, s);
    let third = product(cube, const { split(2.0 / 3.0) });
    let rest = cube.0
        * square.0
        * horner(square.0, 2.0 / 13.0, [2.0 / 11.0, 2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0]);
    let whole = product((e, 0.0), LN_2);
    let (sum, first_error) = exact_sum(whole.0, 2.0 * s.0);
    let (sum, second_error) = exact_sum(sum, third.0);
    exact_sum(sum, first_error + second_error + whole.1 + 2.0 * s.1 + third.1 + rest)
}

#[inline]
pub(crate) fn powf(x: f32, y: f32) -> f32 {
    let base = x.abs();
    if y == 0.0 || x == 1.0 || (base == 1.0 && y.is_infinite()) {
        return 1.0;
    }
    let is_whole = y.trunc() == y;
    if x < 0.0 && x.is_finite() && !is_whole {
        return f32::NAN;
    }
    let log = ln_extended(base);
    let exponent = product((with_special_cases(base, log.0), log.1), (y, 0.0));
    let power = exp_sum(exponent.0, exponent.1);
    let is_odd = is_whole && (0.5 * y).trunc() != 0.5 * y;
    if is_odd { power.copysign(x) } else { power }
}

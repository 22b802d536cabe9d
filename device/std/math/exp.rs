//! Exponentials: `e^x = 2^n e^r` with `|r| <= ln(2) / 2`.

use super::{LN_2, horner};
use core::f32::consts::LOG2_E;

/// Limits `x` and keeps NaN. (`clamp` could panic.)
#[inline]
fn limit(x: f32, bound: f32) -> f32 {
    if x.abs() > bound { bound.copysign(x) } else { x }
}

#[inline]
fn power_of_two(n: i32) -> f32 {
    f32::from_bits(((n + 127) as u32) << 23)
}

/// `value * 2^n` in two steps, so that results overflow and become subnormal properly.
#[inline]
fn scale(value: f32, n: f32) -> f32 {
    let n = n as i32;
    value * power_of_two(n >> 1) * power_of_two(n - (n >> 1))
}

/// `e^r - 1` for a reduced `r`.
#[inline]
fn series(r: f32) -> f32 {
    let tail = horner(
        r,
        1.0 / 40320.0,
        [1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5],
    );
    (r * r).mul_add(tail, r)
}

#[inline]
fn reduce(x: f32) -> (f32, f32) {
    let n = (x * LOG2_E).round_ties_even();
    (n, n.mul_add(-LN_2.1, n.mul_add(-LN_2.0, x)))
}

/// `e^(high + low)`, where `low` is a rounding error of `high`.
#[inline]
pub(super) fn exp_sum(high: f32, low: f32) -> f32 {
    let (n, r) = reduce(limit(high, 110.0));
    let r = if high.abs() < 110.0 { r + low } else { r };
    scale(1.0 + series(r), n)
}

#[inline]
pub(crate) fn exp2(x: f32) -> f32 {
    let x = limit(x, 160.0);
    let n = x.round_ties_even();
    scale(1.0 + series((x - n) * LN_2.0), n)
}

#[inline]
pub(crate) fn exp_m1(x: f32) -> f32 {
    if x == 0.0 {
        return x;
    }
    if x.abs() > 20.0 {
        return exp_sum(x, -0.0) - 1.0;
    }
    let (n, r) = reduce(x);
    let power = power_of_two(n as i32);
    series(r).mul_add(power, power - 1.0)
}

#[inline]
pub(crate) fn tanh(x: f32) -> f32 {
    let t = exp_m1(2.0 * limit(x, 10.0).abs());
    (t / (t + 2.0)).copysign(x)
}

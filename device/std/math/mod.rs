//! The common `f32` functions in single precision and without a stack, which libm's versions need.
//!
//! The polynomials are Taylor series, cut where the next term is far under an ulp. The tests state
//! each function's error bound.

mod exp;
mod log;
#[cfg(test)]
mod tests;
mod trig;

pub(crate) use exp::{exp_m1, exp2, tanh};
pub(crate) use log::{ln, log2, powf};
pub(crate) use trig::{sin_cos, tan};

/// `ln 2` as the sum of two floats.
const LN_2: (f32, f32) = split(core::f64::consts::LN_2);

const fn split(value: f64) -> (f32, f32) {
    (value as f32, (value - value as f32 as f64) as f32)
}

/// The polynomial in `x` with these coefficients, highest power first.
#[inline]
fn horner<const N: usize>(x: f32, highest: f32, rest: [f32; N]) -> f32 {
    rest.iter().fold(highest, |sum, &c| sum.mul_add(x, c))
}

#[inline]
pub(crate) fn hypot(x: f32, y: f32) -> f32 {
    if x.is_infinite() || y.is_infinite() {
        return f32::INFINITY;
    }
    let (x, y) = (f64::from(x), f64::from(y));
    x.mul_add(x, y * y).sqrt() as f32
}

//! Error bounds, against the host's `f64` functions.

use super::*;

const SPECIAL: [f32; 9] = [0.0, 1e-45, 0.5, 1.0, 2.0, 3.0, f32::MAX, f32::INFINITY, f32::NAN];

/// Every `step`th bit pattern, and the special values with both signs.
fn floats(step: usize) -> impl Iterator<Item = f32> {
    (0..=u32::MAX).step_by(step).map(f32::from_bits).chain(SPECIAL).chain(SPECIAL.map(|x| -x))
}

fn ulps(got: f32, exact: f64) -> f64 {
    let rounded = exact as f32;
    if got.to_bits() == rounded.to_bits() || (got.is_nan() && exact.is_nan()) {
        return 0.0;
    }
    if exact == 0.0 || !exact.is_finite() || got.is_nan() {
        return f64::INFINITY;
    }
    let size = rounded.abs().min(f32::MAX.next_down());
    let beyond = 2f64.powi(128);
    (f64::from(got).clamp(-beyond, beyond) - exact.clamp(-beyond, beyond)).abs()
        / f64::from(size.next_up() - size)
}

#[test]
fn functions_of_one_argument() {
    let check = |name: &str, ours: fn(f32) -> f32, exact: fn(f64) -> f64, bound: f64| {
        for x in floats(4099) {
            let error = ulps(ours(x), exact(x.into()));
            assert!(error <= bound, "{name}({x:e}) is off by {error} ulps");
        }
    };

    check("exp2", exp2, f64::exp2, 2.0);
    check("exp_m1", exp_m1, f64::exp_m1, 2.0);
    check("ln", ln, f64::ln, 2.0);
    check("log2", log2, f64::log2, 2.0);
    check("sin", |x| sin_cos(x).0, f64::sin, 2.0);
    check("cos", |x| sin_cos(x).1, f64::cos, 2.0);
    check("tan", tan, f64::tan, 4.0);
    check("tanh", tanh, f64::tanh, 3.0);
}

#[test]
fn functions_of_two_arguments() {
    let check = |x: f32, y: f32| {
        let error = ulps(powf(x, y), f64::from(x).powf(y.into()));
        assert!(error <= 3.0, "powf({x:e}, {y:e}) is off by {error} ulps");
        assert!(ulps(hypot(x, y), f64::from(x).hypot(y.into())) <= 1.0, "hypot({x:e}, {y:e})");
    };
    floats(8_000_009).for_each(|x| floats(8_000_011).for_each(|y| check(x, y)));
    // The hardest powers are those that nearly overflow or underflow.
    for x in floats(20_011).map(f32::abs).chain((1..50_000).map(|i| 0.5 + i as f32 / 32768.0)) {
        check(x, 88.0 / x.ln());
        check(x, -80.0 / x.ln());
    }
}

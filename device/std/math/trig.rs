//! Sine, cosine and tangent: `x = q pi/2 + r` with `|r| <= pi/4`.

use super::horner;
use core::f32::consts::FRAC_2_PI;

/// `floor(2^198 * 2/pi)`: the high and the low 128 bits.
const TWO_OVER_PI: (u128, u128) =
    (0x00000000_00000028_be60db93_91054a7f, 0x09d5f47d_4d377036_d8a5664f_10e4107f);
/// `pi/2` as the sum of three floats.
const HALF_PI: [f32; 3] =
    [f32::from_bits(0x3fc9_0fdb), f32::from_bits(0xb33b_bd2e), f32::from_bits(0xa6f7_2ced)];
/// Up to here, subtracting `q` times those three is accurate enough.
const MODERATE: f32 = 65536.0;

/// Reduces a large argument in fixed point, with the 96 bits of `2/pi` that matter at its exponent.
fn reduce_large(x: f32) -> (u32, f32) {
    if !x.is_finite() {
        return (0, f32::NAN);
    }
    let mantissa = u128::from(x.to_bits() & 0x7f_ffff | 0x80_0000);
    let shift = 254 - (x.abs().to_bits() >> 23);
    let window = TWO_OVER_PI.0 << 1 << (127 - shift) | TWO_OVER_PI.1 >> shift;
    // Quarter turns, with 2 bits before the point and 62 after it.
    let turns = (mantissa.wrapping_mul(window) >> 32) as u64;
    let turns = if x < 0.0 { turns.wrapping_neg() } else { turns };
    let quadrant = (turns.wrapping_add(1 << 61) >> 62) as u32;
    let unit = core::f64::consts::FRAC_PI_2 / (1u128 << 64) as f64;
    (quadrant, ((turns << 2) as i64 as f64 * unit) as f32)
}

#[inline]
pub(crate) fn sin_cos(x: f32) -> (f32, f32) {
    let (quadrant, r) = if x.abs() < MODERATE {
        let q = (x * FRAC_2_PI).round_ties_even();
        (q as i32 as u32, HALF_PI.iter().fold(x, |r, &part| q.mul_add(-part, r)))
    } else {
        reduce_large(x)
    };
    let s = r * r;
    let sin =
        (r * s).mul_add(horner(s, 1.0 / 362_880.0, [-1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0]), r);
    let sin = if x == 0.0 { x } else { sin };
    let cos = horner(s, -1.0 / 3_628_800.0, [1.0 / 40320.0, -1.0 / 720.0, 1.0 / 24.0, -0.5, 1.0]);
    let (sin, cos) = if quadrant & 1 == 1 { (cos, -sin) } else { (sin, cos) };
    if quadrant & 2 == 2 { (-sin, -cos) } else { (sin, cos) }
}

#[inline]
pub(crate) fn tan(x: f32) -> f32 {
    let (sin, cos) = sin_cos(x);
    sin / cos
}

//! Even bins of floats. A sample is in bin `floor((sample - lower) * bins / (upper - lower))`, with no rounding.
//!
//! Float arithmetic gives an upper and a lower bound on that quotient, and nearly always both have one whole part.
//! If they do not, the sample is compared with the edge between them.

use super::OUTSIDE;
use super::even::{Even, Sample};
use crate::op::CastTo;
use half::{bf16, f16};

/// What a histogram of floats works out beforehand.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(super) struct Scale {
    /// A power of two that brings the range's width near enough to 1 for the bounds to be finite.
    shrink: f64,
    /// A little less and a little more than the bins in each unit of a shrunk sample.
    bounds: [f64; 2],
    /// The width of a bin, if float arithmetic gives every edge exactly, and else 0.
    step: f64,
}

/// A finite float as a whole number, and the power of two that it is multiplied by.
#[inline(always)]
fn parts(value: f64) -> (i64, i32) {
    let (bits, fraction_bits) = (value.to_bits() as i64, f64::MANTISSA_DIGITS - 1);
    let (exponent, fraction) = (bits >> fraction_bits & 0x7ff, bits & ((1 << fraction_bits) - 1));
    let size = fraction | i64::from(exponent > 0) << fraction_bits;
    (if bits < 0 { size.wrapping_neg() } else { size }, (exponent.max(1) as i32).wrapping_sub(1075))
}

/// The exact bin of a sample in `low..=high`. Few samples need it.
#[cold]
#[inline(never)]
fn exact_bin(sample: f64, low: f64, high: f64, shrink: f64, bins: u32) -> u32 {
    let share = (sample * shrink - low * shrink) / (high * shrink - low * shrink);
    let edge = ((share * f64::from(bins) + 0.5) as u32).min(bins);
    // The sample has reached that edge if `sample * bins - low * (bins - edge) - high * edge` is not negative.
    let term = |value: f64, factor: u32| {
        let (whole, power) = parts(value);
        (i128::from(whole).wrapping_mul(factor.into()), power)
    };
    let ordered = |a: (i128, i32), b: (i128, i32)| if a.1 <= b.1 { (a, b) } else { (b, a) };
    let (first, second) = ordered(term(sample, bins), term(-low, bins.wrapping_sub(edge)));
    let (second, third) = ordered(second, term(-high, edge));
    let (first, second) = ordered(first, second);
    // The bits that a shift drops are worth less than one unit of the next term, and so cannot change the sign.
    let add = |(sum, power): (i128, i32), next: (i128, i32)| {
        (sum.unbounded_shr(next.1.abs_diff(power)).wrapping_add(next.0), next.1)
    };
    edge.wrapping_sub(u32::from(add(add(first, second), third).0 < 0))
}

/// The width of a bin, if a float of so many digits has each edge and each multiple of that width up to the range's.
fn exact_step(low: f64, high: f64, bins: u32, digits: u32) -> Option<f64> {
    let (step, lowest_bit) = ((high - low) / f64::from(bins), |value: f64| match parts(value) {
        (0, _) => i32::MAX,
        (whole, power) => power + whole.trailing_zeros() as i32,
    });
    let highest_bit = |value: f64| {
        let (whole, power) = parts(value);
        power + (whole.unsigned_abs() | 1).ilog2() as i32
    };
    let needed = highest_bit(low.abs().max(high.abs()))
        .saturating_sub(lowest_bit(low).min(lowest_bit(step)));
    // With so few bins, the two bounds are less than a bin apart.
    let is_exact = needed + 2 < digits as i32 && bins >> (digits - 6).min(31) == 0;
    (is_exact && low + step * f64::from(bins) == high).then_some(step)
}

macro_rules! floats {
    ($($float:ty: $wide:ty;)*) => {$(
        impl Sample for $float {
            fn even(lower: Self, upper: Self, is_closed: bool, bins: u32) -> Option<Even<Self>> {
                let [low, high]: [f64; 2] = [lower.cast_to(), upper.cast_to()];
                if !(low < high && low.is_finite() && high.is_finite()) {
                    return None;
                }
                let root = 2f64.powi(<$wide>::MAX_EXP / 2);
                let shrink = match high - low {
                    width if width > root => 1.0 / root,
                    width if width < 1.0 / root => root,
                    _ => 1.0,
                };
                let scale = f64::from(bins) / (high * shrink - low * shrink);
                // A quotient has at most five roundings, of half an epsilon each.
                let bounds = [-4.0, 4.0].map(|errors| scale * (1.0 + errors * <$wide>::EPSILON as f64));
                let step = exact_step(low, high, bins, <$wide>::MANTISSA_DIGITS).filter(|_| shrink == 1.0);
                let mut even = Even::unscaled(lower, upper, bins);
                (even.is_closed, even.scale) = (is_closed, Scale { shrink, bounds, step: step.unwrap_or(0.0) });
                Some(even)
            }

            #[inline(always)]
            fn bin(self, even: &Even<Self>) -> u32 {
                let [sample, low, high]: [$wide; 3] = [self.cast_to(), even.lower.cast_to(), even.last.cast_to()];
                let Scale { shrink, bounds: [least, most], step } = even.scale;
                let is_inside = (low <= sample) & ((sample < high) | (sample == high) & even.is_closed);
                let distance = sample * shrink as $wide - low * shrink as $wide;
                let mut bin = (distance * most as $wide) as u32;
                if step != 0.0 {
                    bin = bin.wrapping_sub(u32::from(sample < low + bin as $wide * step as $wide));
                } else if is_inside & (distance * (least as $wide) < bin as $wide) {
                    bin = exact_bin(sample as f64, low as f64, high as f64, shrink, even.bins);
                }
                if is_inside { bin.min(even.bins.wrapping_sub(1)) } else { OUTSIDE }
            }
        }
    )*};
}
floats! {
    f16: f32;
    bf16: f32;
    f32: f32;
    f64: f64;
}

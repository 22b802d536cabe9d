//! Bins of equal width. Integers are binned exactly, by a fixed-point scale.

use super::{Binning, OUTSIDE};
use crate::DeviceValue;
use crate::iter::{Footprint, Raw};
use crate::op::CastTo;
use crate::unroll::array;
use half::{bf16, f16};

/// A number type that a histogram can count: any integer or float.
pub trait Sample: crate::value::Sealed + DeviceValue + PartialOrd {
    /// The bins, unless the range is empty or not finite.
    #[doc(hidden)]
    fn even(lower: Self, upper: Self, is_closed: bool, bins: u32) -> Option<Even<Self>>;

    #[doc(hidden)]
    fn bin(self, even: &Even<Self>) -> u32;
}

/// Equal bins over a range.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Even<T> {
    lower: T,
    last: T,
    /// Whether `last` is counted. For integers it always is.
    is_closed: bool,
    bins: u32,
    /// For integers, bins for each value: the whole part, and the fraction rounded up, upper word first.
    whole: u32,
    fraction: [u64; 2],
    /// For floats, a factor that keeps the range's width finite, and then bins for each unit.
    shrink: f64,
    scale: f64,
}
describe!(kernel::histogram::Even<T> as "<$0>");

impl<T> Even<T> {
    fn unscaled(lower: T, last: T, bins: u32) -> Self {
        Self {
            lower,
            last,
            is_closed: true,
            bins,
            whole: 0,
            fraction: [0; 2],
            shrink: 1.0,
            scale: 0.0,
        }
    }

    /// The scale errs by less than the least fraction of a bin that a value can be short of an edge.
    fn scaled(self, width: u128, words: usize) -> Self {
        let (bins, shifted) = (u128::from(self.bins), (u128::from(self.bins) % width) << 64);
        let fraction = match words {
            1 => [shifted.div_ceil(width), 0],
            _ => [shifted / width, ((shifted % width) << 64).div_ceil(width)],
        };
        Self { whole: (bins / width) as u32, fraction: fraction.map(|word| word as u64), ..self }
    }

    #[inline(always)]
    fn narrow_bin(&self, distance: u32) -> u32 {
        let low = crate::arch::multiply_high(distance, self.fraction[0] as u32);
        let high = u64::from(distance) * (self.fraction[0] >> 32) + u64::from(low);
        distance.wrapping_mul(self.whole).wrapping_add((high >> 32) as u32)
    }

    #[inline(always)]
    fn wide_bin(&self, distance: u64) -> u32 {
        let times = |word: u64| u128::from(distance) * u128::from(word);
        let high = times(self.fraction[0]) + (times(self.fraction[1]) >> 64);
        (distance as u32).wrapping_mul(self.whole).wrapping_add((high >> 64) as u32)
    }

    /// Long multiplication by `bins`, modulo a width that is `last + 1`.
    #[inline(always)]
    fn widest_bin(&self, distance: u128, last: u128) -> u32 {
        let add =
            |a: u128, b: u128| if a > last - b { (a - (last - b) - 1, 1) } else { (a + b, 0) };
        let (mut bin, mut rest) = (0, 0);
        for bit in (0..u32::BITS - self.bins.leading_zeros()).rev() {
            let (doubled, first) = add(rest, rest);
            let (sum, second) = add(doubled, if self.bins >> bit & 1 != 0 { distance } else { 0 });
            (bin, rest) = (2 * bin + first + second, sum);
        }
        bin
    }
}

macro_rules! integers {
    ($($($int:ty as $unsigned:ty),*: $words:expr, |$even:ident, $distance:ident, $last:ident| $bin:expr;)*) => {$($(
        impl Sample for $int {
            fn even(lower: Self, upper: Self, is_closed: bool, bins: u32) -> Option<Even<Self>> {
                let last = upper.checked_sub(Self::from(!is_closed)).filter(|&last| lower <= last)?;
                let even = Even::unscaled(lower, last, bins);
                Some($words.map_or(even, |words| even.scaled(last.abs_diff(lower) as u128 + 1, words)))
            }

            #[inline(always)]
            fn bin(self, $even: &Even<Self>) -> u32 {
                let $last = $even.last.abs_diff($even.lower);
                let $distance = self.wrapping_sub($even.lower) as $unsigned;
                if $distance <= $last { $bin } else { OUTSIDE }
            }
        }
    )*)*};
}
integers! {
    u8 as u8, i8 as u8, u16 as u16, i16 as u16: Some(1), |even, distance, last| even.narrow_bin(distance.into());
    u32 as u32, i32 as u32: Some(1), |even, distance, last| even.narrow_bin(distance);
    u64 as u64, i64 as u64: Some(2), |even, distance, last| even.wide_bin(distance);
    usize as usize, isize as usize: Some(2), |even, distance, last| even.wide_bin(distance as u64);
    u128 as u128, i128 as u128: None, |even, distance, last| even.widest_bin(distance, last);
}

macro_rules! floats {
    ($($float:ty: $wide:ty;)*) => {$(
        impl Sample for $float {
            fn even(lower: Self, upper: Self, is_closed: bool, bins: u32) -> Option<Even<Self>> {
                let [low, high]: [$wide; 2] = [lower.cast_to(), upper.cast_to()];
                // A power of two that brings the width near enough to 1 for the scale to be finite.
                let shrink = match high - low {
                    width if width > 1e30 => 1.0 / (1u128 << 64) as $wide,
                    width if width < 1e-20 => (1u128 << 100) as $wide,
                    _ => 1.0,
                };
                let scale = bins as $wide / (high * shrink - low * shrink);
                let is_good = low < high && low.is_finite() && high.is_finite() && scale.is_finite();
                let even = Even { is_closed, shrink: shrink.into(), scale: scale.into(), ..Even::unscaled(lower, upper, bins) };
                is_good.then_some(even)
            }

            #[inline(always)]
            fn bin(self, even: &Even<Self>) -> u32 {
                let [sample, low, high]: [$wide; 3] = [self.cast_to(), even.lower.cast_to(), even.last.cast_to()];
                let (shrink, scale) = (even.shrink as $wide, even.scale as $wide);
                let bin = (((sample * shrink - low * shrink) * scale) as u32).min(even.bins - 1);
                if low <= sample && (sample < high || sample == high && even.is_closed) { bin } else { OUTSIDE }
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

impl<T: Copy> Raw for Even<T> {
    const FOOTPRINT: Footprint = Footprint::NONE;
}

impl<T: Sample> Binning<T> for Even<T> {
    #[inline(always)]
    unsafe fn bins<const N: usize>(&self, samples: [T; N]) -> [u32; N] {
        array(
            #[inline(always)]
            |k| samples[k].bin(self),
        )
    }
}

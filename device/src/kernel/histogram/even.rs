//! Bins of equal width, into which every sample goes exactly. Integers go by a fixed-point scale.

use super::{Binning, OUTSIDE};
use crate::iter::{Footprint, Raw};
use crate::plumbing::value::DeviceValue;
use crate::unroll::array;

/// A number type that a histogram can count: any integer or float.
pub trait Sample: crate::plumbing::value::Sealed + DeviceValue + PartialOrd {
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
    pub(super) lower: T,
    pub(super) last: T,
    /// Whether `last` is counted. For integers it always is.
    pub(super) is_closed: bool,
    pub(super) bins: u32,
    /// For integers, bins for each value: the whole part, and the fraction rounded up, upper word first.
    whole: u32,
    fraction: [u64; 2],
    /// For floats.
    pub(super) scale: super::floats::Scale,
}
describe!(kernel::histogram::Even<T> as "<$0>");

impl<T> Even<T> {
    pub(super) fn unscaled(lower: T, last: T, bins: u32) -> Self {
        Self {
            lower,
            last,
            is_closed: true,
            bins,
            whole: 0,
            fraction: [0; 2],
            scale: Default::default(),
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

impl<T: Copy> Raw for Even<T> {
    const FOOTPRINT: Footprint = Footprint::NONE;
}

impl<T: Sample> Binning<T> for Even<T> {
    #[inline(always)]
    unsafe fn bins<const N: usize>(&self, samples: [T; N]) -> [u32; N] {
        array!(|k| samples[k].bin(self))
    }
}

//! Random numbers that are computed from their index.
//!
//! The generator is Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), with the seed as its key. Block `b` of 128 bits has
//! the counter `b`, and gives four draws of 32 bits or two of 64. Normal draws come in pairs by the Box-Muller transform.
//! Its logarithm and sines are series of plain arithmetic, which rounds in the same way on every device.

use super::{Footprint, Indices, Raw, RawInput};
use crate::plumbing::value::{DeviceValue, Sealed};
use crate::unroll::{array, each};
use core::marker::PhantomData;

#[inline(always)]
fn philox(counter: usize, seed: u64) -> [u32; 4] {
    let (mut x, mut key) =
        ([counter as u32, (counter >> 32) as u32, 0, 0], [seed as u32, (seed >> 32) as u32]);
    each!(10, |_| {
        let (a, b) = (u64::from(x[0]) * 0xd251_1f53, u64::from(x[2]) * 0xcd9e_8d57);
        x = [
            (b >> 32) as u32 ^ x[1] ^ key[0],
            b as u32,
            (a >> 32) as u32 ^ x[3] ^ key[1],
            a as u32,
        ];
        key = [key[0].wrapping_add(0x9e37_79b9), key[1].wrapping_add(0xbb67_ae85)];
    });
    x
}

/// A type that can be drawn: uniformly an integer or a float of 32 or 64 bits, and if `NORMAL` such a float.
pub trait Draw<const NORMAL: bool = false>: DeviceValue + Sealed {
    /// Draw number `k` of a block.
    #[doc(hidden)]
    fn draw(block: [u32; 4], k: usize) -> Self;
}

/// The words of draws `k & !1` and `k | 1`.
#[inline(always)]
fn narrow_pair([a, b, c, d]: [u32; 4], k: usize) -> [u32; 2] {
    if k < 2 { [a, b] } else { [c, d] }
}

#[inline(always)]
fn wide_pair([a, b, c, d]: [u32; 4], _: usize) -> [u64; 2] {
    [u64::from(b) << 32 | u64::from(a), u64::from(d) << 32 | u64::from(c)]
}

/// The terms of each series are as many as the float's precision needs.
macro_rules! draws {
    ($($word:ident, $signed:ident, $float:ident, $pair:ident, $log_terms:literal, $sine_terms:literal;)*) => {$(
        impl Draw for $word {
            #[inline(always)]
            fn draw(block: [u32; 4], k: usize) -> Self {
                let [even, odd] = $pair(block, k);
                if k % 2 == 0 { even } else { odd }
            }
        }

        impl Draw for $signed {
            #[inline(always)]
            fn draw(block: [u32; 4], k: usize) -> Self {
                $word::draw(block, k) as Self
            }
        }

        impl Draw for $float {
            #[inline(always)]
            fn draw(block: [u32; 4], k: usize) -> Self {
                ($word::draw(block, k) >> ($word::BITS - Self::MANTISSA_DIGITS)) as Self * (Self::EPSILON / 2.0)
            }
        }

        impl Draw<true> for $float {
            #[inline(always)]
            fn draw(block: [u32; 4], k: usize) -> Self {
                use core::$float::consts::{FRAC_1_SQRT_2, FRAC_PI_2, LN_2};
                const FRACTION: u32 = $float::MANTISSA_DIGITS - 1;
                const UNIT: $float = 1.0 / $word::MAX as $float;
                let [for_radius, for_angle] = $pair(block, k);

                // A number in (0, 1] is a power of two times some `m` within a factor of √2 of 1, and ln m = 2 atanh s.
                let bits = ((for_radius as Self + 1.0) * UNIT).to_bits() as $signed;
                let exponent = (bits - FRAC_1_SQRT_2.to_bits() as $signed) >> FRACTION;
                let m = Self::from_bits((bits - (exponent << FRACTION)) as $word);
                let (s, mut series) = ((m - 1.0) / (m + 1.0), 0.0);
                each!($log_terms, |n| series = series * (s * s) + 1.0 / (2 * ($log_terms - n) - 1) as Self);
                let radius = (-2.0 * (exponent as Self * LN_2 + 2.0 * s * series)).sqrt();

                // The two lowest bits choose a quarter of the circle, and the others an angle within it.
                let x = (for_angle & !3) as $signed as Self * (UNIT * FRAC_PI_2);
                let (mut sine, mut cosine) = (1.0, 1.0);
                each!($sine_terms, |n| {
                    let power = (2 * ($sine_terms - n)) as Self;
                    sine = 1.0 - sine * (x * x * (1.0 / (power * (power + 1.0))));
                    cosine = 1.0 - cosine * (x * x * (1.0 / (power * (power - 1.0))));
                });
                let quarter = for_angle as u32 % 4 + 3 * (k as u32 % 2);
                let along = if quarter % 2 == 0 { cosine } else { -x * sine };
                if quarter % 4 < 2 { radius * along } else { -radius * along }
            }
        }
    )*};
}
draws! {
    u32, i32, f32, narrow_pair, 5, 4;
    u64, i64, f64, wide_pair, 10, 8;
}

/// The draws of one seed.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Random<T, const NORMAL: bool>(pub u64, pub PhantomData<T>);
describe!(iter::Random<T; const NORMAL: bool> as "<$0, { $1 != 0 }>");

impl<T: Draw<NORMAL>, const NORMAL: bool> Random<T, NORMAL> {
    const PER_BLOCK: usize = 16 / size_of::<T>();
}

impl<T: Copy, const NORMAL: bool> Raw for Random<T, NORMAL> {
    const FOOTPRINT: Footprint = Indices::FOOTPRINT;
}

impl<T: Draw<NORMAL>, const NORMAL: bool> RawInput for Random<T, NORMAL> {
    type Item = T;
    type Fetched = T;

    #[inline(always)]
    unsafe fn fetch(&self, index: usize) -> T {
        T::draw(philox(index / Self::PER_BLOCK, self.0), index % Self::PER_BLOCK)
    }

    #[inline(always)]
    unsafe fn fetch_vector<const N: usize>(&self, index: usize) -> [T; N] {
        if const { N.is_multiple_of(Self::PER_BLOCK) } && index.is_multiple_of(Self::PER_BLOCK) {
            let mut block = [0; 4];
            return array!(|k| {
                if k % Self::PER_BLOCK == 0 {
                    block = philox((index + k) / Self::PER_BLOCK, self.0);
                }
                T::draw(block, k % Self::PER_BLOCK)
            });
        }
        // SAFETY: a draw reads no memory.
        array!(|k| unsafe { self.fetch(index + k) })
    }

    #[inline(always)]
    unsafe fn finish(&self, item: T) -> T {
        item
    }
}

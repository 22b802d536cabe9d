//! A seeded bijection of `0..len`.
//!
//! A Feistel network permutes the numbers of some even count of bits. An index goes through it
//! again until it lands below `len`, which takes under four passes on average unless `len` is tiny.

use super::{Footprint, Indices, Raw, RawInput};
use crate::unroll::each;

const ROUNDS: usize = 8;
/// Narrower halves would give too few of the possible orders.
const LEAST_HALF_BITS: u32 = 4;

/// Item `i` is where the bijection takes `i`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Shuffle {
    /// The number of items.
    pub len: usize,
    half_bits: u32,
    keys: [u32; ROUNDS],
}
describe!(iter::Shuffle);

#[inline(always)]
fn mix(bits: u32) -> u32 {
    let bits = (bits ^ bits >> 16).wrapping_mul(0x7feb_352d);
    let bits = (bits ^ bits >> 15).wrapping_mul(0x846c_a68b);
    bits ^ bits >> 16
}

impl Shuffle {
    /// The bijection that `seed` picks.
    pub fn new(len: usize, seed: u64) -> Self {
        let bits = usize::BITS - len.saturating_sub(1).leading_zeros();
        let keys = core::array::from_fn(|round| {
            mix(mix(mix(round as u32 + 1) ^ seed as u32) ^ (seed >> 32) as u32)
        });
        Self { len, half_bits: bits.div_ceil(2).max(LEAST_HALF_BITS), keys }
    }

    #[inline(always)]
    fn at(&self, mut index: usize) -> usize {
        let mask = u32::MAX >> (32 - self.half_bits);
        loop {
            let (mut high, mut low) = ((index >> self.half_bits) as u32, index as u32 & mask);
            each!(ROUNDS, |round| (high, low) = (low, (high ^ mix(low ^ self.keys[round])) & mask));
            index = (high as usize) << self.half_bits | low as usize;
            if index < self.len {
                return index;
            }
        }
    }
}

impl Raw for Shuffle {
    const FOOTPRINT: Footprint = Indices::FOOTPRINT;
}

impl RawInput for Shuffle {
    type Item = usize;
    type Fetched = usize;

    #[inline(always)]
    unsafe fn fetch(&self, index: usize) -> Self::Fetched {
        index
    }

    #[inline(always)]
    unsafe fn finish(&self, index: Self::Fetched) -> Self::Item {
        self.at(index)
    }
}

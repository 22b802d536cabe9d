//! How a sample gives a bound that a few more than `k` items come before.
//!
//! The sample is [`GROUPS`] groups of random items, and the bound is one of the groups' first items. If the
//! sample has one in every `gap` of the items, about `k / gap` groups have one of the first `k`. A bound
//! that is a few standard deviations further on nearly always keeps them all.

use crate::tuning::THREADS;

pub(super) const GROUPS: usize = THREADS;
/// The gap grows with the input, so that the sample has about this many items..
const SAMPLE: usize = 1 << 16;
/// ..until so many would be kept that a larger sample is quicker.
const WIDEST_GAP: usize = 512;
/// An input this short is kept whole.
const SHORT: usize = 1024;

#[derive(Clone, Copy, Debug)]
pub(super) struct Sampling {
    /// The items in each group.
    pub(super) group: usize,
    /// How many of the groups' first items come before the bound.
    pub(super) rank: u32,
}

#[inline(always)]
fn natural_gap(len: usize) -> usize {
    (len / SAMPLE).clamp(4, WIDEST_GAP)
}

/// A capacity for as many items as are nearly ever kept, for any input of at most `len`.
pub(super) fn capacity(len: usize, k: usize) -> usize {
    len.min(k.saturating_mul(4).saturating_add(SHORT + 32 * natural_gap(len)))
}

impl Sampling {
    /// `None` if every item is kept.
    #[inline(always)]
    pub(super) fn new(len: usize, k: usize) -> Option<Self> {
        if len <= SHORT || len / 3 <= k {
            return None;
        }
        // Few groups may have two of the first `k`, since only one of those would count.
        let group = len.div_ceil(GROUPS).div_ceil(natural_gap(len).max(k / (GROUPS / 4)));
        let expected = (k as f32 / len as f32) * (GROUPS * group) as f32;
        let mut deviation = 0.0;
        while deviation * deviation < expected {
            deviation += 0.25;
        }
        Some(Self { group, rank: (expected + 3.5 * deviation) as u32 + 3 })
    }
}

/// The index of a sample's item with this number. Each attempt has a sample of its own.
#[inline(always)]
pub(super) fn random_index(attempt: u32, number: usize, len: usize) -> usize {
    let bits = (number as u64 + 1)
        .wrapping_add(u64::from(attempt) << 44)
        .wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ bits >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
    ((u128::from(bits) * len as u128) >> 64) as usize
}

#[cfg(test)]
mod tests {
    use super::{GROUPS, Sampling, capacity, random_index};
    use std::vec::Vec;

    /// In sorted items, an item's index is how many come before it.
    #[test]
    fn nearly_every_sample_keeps_enough_items_and_not_too_many() {
        let (mut attempts, mut misses) = (0, 0);
        for len in [1025, 5000, 70_000, 1 << 20, 30_000_000] {
            for k in [1, 7, 300, len / 100, len / 9, len / 5, len / 3 - 1] {
                let Some(Sampling { group, rank }) = Sampling::new(len, k) else { continue };
                let before = misses;
                for attempt in 0..30 {
                    let first = |g: usize| {
                        (0..group).map(|i| random_index(attempt, g * group + i, len)).min()
                    };
                    let mut firsts: Vec<_> = (0..GROUPS).filter_map(first).collect();
                    firsts.sort();
                    attempts += 1;
                    misses +=
                        u32::from(!(k..=capacity(len, k)).contains(&(firsts[rank as usize] + 1)));
                }
                assert!(misses - before <= 1, "{len} items, k = {k}");
            }
        }
        assert!(attempts > 1000 && misses < 5, "{misses} of {attempts}");
    }
}

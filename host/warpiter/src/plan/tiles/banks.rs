//! Chooses the swizzle that spreads a warp's reads of a shared tile over the banks of shared memory.

use smallvec::SmallVec;
use warpiter_device::kernel::tiles::Swizzle;

/// The bytes that all banks together serve at once. A swizzle moves words only within such a range.
pub(super) const BANKS_BYTES: usize = 128;
const BANK_BYTES: usize = 4;
const LANES: usize = warpiter_device::kernel::LANES;

/// The lanes that are served together when each reads `word` bytes.
pub(super) fn lanes(word: usize) -> usize {
    (BANKS_BYTES / word).min(LANES)
}

/// How many turns the banks need for the reads at these offsets, which are in different words.
fn turns(offsets: &[u32], swizzle: Swizzle) -> usize {
    let mut loads = [0u8; BANKS_BYTES / BANK_BYTES];
    for &offset in offsets {
        loads[swizzle.apply(offset) as usize % BANKS_BYTES / BANK_BYTES] += 1;
    }
    loads.into_iter().max().unwrap_or(0).into()
}

/// If each bit of a lane's number flips one bit of its offset, this moves the high ones to the
/// bank bits that no lane flips.
fn for_regular(offsets: &[u32], bank_bits: u32) -> Swizzle {
    let steps = (0..offsets.len().ilog2()).map(|bit| offsets[1 << bit].wrapping_sub(offsets[0]));
    let flipped = steps.fold(0, |bits, step| bits | step & step.wrapping_neg());
    let (high, free) = (flipped & !(BANKS_BYTES as u32 - 1), bank_bits & !flipped);
    let all = (1..16).map(|shift| Swizzle { shift, mask: high >> shift & free });
    all.max_by_key(|swizzle| swizzle.mask.count_ones()).unwrap_or_default()
}

/// The best swizzle for some reads of `word` bytes, each given as its lanes' offsets, and the most
/// turns that one of them then takes.
pub(super) fn choose<const READS: usize>(reads: [&[u32]; READS], word: usize) -> (Swizzle, usize) {
    let word = word.max(BANK_BYTES) as u32;
    let bank_bits = BANKS_BYTES as u32 - word;
    let words = reads.map(|offsets| {
        let mut words: SmallVec<[u32; LANES]> =
            offsets.iter().map(|offset| offset & !(word - 1)).collect();
        words.sort_unstable();
        words.dedup();
        words
    });
    // Lanes that are only about evenly spaced do best if each such range shifts the banks a little.
    let shifting = [0, 0x0c, 0x1c, 0x7c].map(|mask| Swizzle { shift: 5, mask: mask & bank_bits });
    let candidates = std::iter::once(for_regular(reads[0], bank_bits)).chain(shifting);
    let scored =
        candidates.map(|swizzle| (swizzle, words.each_ref().map(|words| turns(words, swizzle))));
    let best = scored.min_by_key(|(_, turns)| turns.iter().sum::<usize>());
    best.map_or_else(Default::default, |(swizzle, turns)| {
        (swizzle, turns.into_iter().max().unwrap_or(1))
    })
}

//! The digits of a key, and the passes that sort by them.

use crate::kernel::sort::BufferId;
use crate::key::Ordinal;

const DIGIT_BITS: u32 = 8;
/// The values that a digit can have.
pub const BINS: usize = 1 << DIGIT_BITS;

/// The bits that a sort goes by, which are cut into digits from the lowest.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Digits {
    /// The lowest.
    pub begin: u32,
    /// The one after the highest. It is at most the keys' width.
    pub end: u32,
    /// Whether the greatest key comes first.
    pub is_descending: bool,
}

/// One digit of a key.
#[derive(Clone, Copy, Debug)]
pub struct Digit {
    shift: u32,
    mask: u32,
    flip: u32,
}

impl Digits {
    /// How many there are.
    #[inline(always)]
    pub fn count(self) -> u32 {
        (self.end - self.begin).div_ceil(DIGIT_BITS)
    }

    /// The one with this number, which is below the count.
    #[inline(always)]
    pub fn get(self, number: u32) -> Digit {
        let shift = self.begin + number * DIGIT_BITS;
        let mask = (1 << (self.end - shift).min(DIGIT_BITS)) - 1;
        Digit { shift, mask, flip: u32::from(self.is_descending).wrapping_neg() }
    }
}

impl Digit {
    /// The bin of a key, below [`BINS`].
    #[inline(always)]
    pub fn of(self, ordinal: impl Ordinal) -> u32 {
        (ordinal.bits_from(self.shift) ^ self.flip) & self.mask
    }
}

/// The moves of a sort: one for each digit that is not the same in all keys, and then a plain copy if that
/// is the only way to end in the output.
#[derive(Debug)]
pub struct Schedule {
    /// A bit for each digit that is still to come.
    varied: u64,
    /// The number of moves that are.
    pub left: u32,
    buffer: BufferId,
}

impl Schedule {
    /// `uniform` has a bit for each digit that all keys share.
    #[inline(always)]
    pub fn new(digits: Digits, uniform: u64, is_in_place: bool) -> Self {
        let varied = !uniform & ((1 << digits.count()) - 1);
        let passes = varied.count_ones();
        let left = if is_in_place { passes.next_multiple_of(2) } else { passes.max(1) };
        Self { varied, left, buffer: BufferId::Input }
    }
}

impl Iterator for Schedule {
    /// From where, to where, and by which digit if any.
    type Item = (BufferId, BufferId, Option<u32>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        self.left = self.left.checked_sub(1)?;
        let from = core::mem::replace(&mut self.buffer, BufferId::with_moves_left(self.left));
        let digit = (self.varied != 0).then_some(self.varied.trailing_zeros());
        self.varied &= self.varied.wrapping_sub(1);
        Some((from, self.buffer, digit))
    }
}

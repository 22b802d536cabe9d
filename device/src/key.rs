//! The types that have a natural order, as bits.

use crate::plumbing::value::DeviceValue;
use half::{bf16, f16};

/// A type that can be sorted without a comparison: an integer, `bool`, `char`, a float, or a tuple of
/// up to four of these, in which the first field matters most.
///
/// Floats go by value: -0 equals +0, and every NaN is equal and greater than any number.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no natural order to sort by",
    note = "take a number or a tuple of numbers from it with `.by_key(op)`, or use `merge_sort`"
)]
pub trait SortKey: crate::plumbing::value::Sealed + DeviceValue {
    #[doc(hidden)]
    type Ordinal: Ordinal;

    /// Bits whose unsigned order is the keys' order, or its reverse.
    #[doc(hidden)]
    fn ordinal(self, is_reversed: bool) -> Self::Ordinal;

    /// Whether this key's ordinal is below the other's.
    #[doc(hidden)]
    #[inline(always)]
    fn precedes(self, other: Self) -> bool {
        self.ordinal(false).is_below(other.ordinal(false))
    }

    /// As `precedes`, except that it can be false if either key is NaN, and so takes one instruction.
    #[doc(hidden)]
    #[inline(always)]
    fn surely_precedes(self, other: Self) -> bool {
        self.precedes(other)
    }
}

/// An unsigned number, perhaps in several parts.
pub trait Ordinal: DeviceValue + Ord + core::fmt::Debug {
    /// The width of the key in bits.
    const BITS: u32;
    /// The greatest number.
    const LAST: Self;
    /// This number before a position of 16 bits, and before one of 32.
    type Short: Placed<Self>;
    #[expect(missing_docs, reason = "see `Short`")]
    type Long: Placed<Self>;

    /// The lowest 32 of its bits from `shift` up, which is below its width.
    fn bits_from(self, shift: u32) -> u32;

    /// `self < other`, without the branches that a tuple's comparison has.
    fn is_below(self, other: Self) -> bool;

    /// `self == other`, likewise.
    fn is_level(self, other: Self) -> bool;
}

macro_rules! ordinals {
    ($($type:ident as $wide:ty, in $short:ty, $long:ty;)*) => {$(
        impl Ordinal for $type {
            const BITS: u32 = $type::BITS;
            const LAST: Self = Self::MAX;
            type Short = $short;
            type Long = $long;

            #[inline(always)]
            fn bits_from(self, shift: u32) -> u32 {
                (self as $wide).wrapping_shr(shift) as u32
            }

            #[inline(always)]
            fn is_below(self, other: Self) -> bool {
                self < other
            }

            #[inline(always)]
            fn is_level(self, other: Self) -> bool {
                self == other
            }
        }
    )*};
}
ordinals! {
    u8 as u32, in u32, u64;
    u16 as u32, in u32, u64;
    u32 as u32, in u64, u64;
    u64 as u64, in (u64, u32), (u64, u32);
    u128 as u128, in (u128, u32), (u128, u32);
}

impl<High: Ordinal, Low: Ordinal> Ordinal for (High, Low) {
    const BITS: u32 = High::BITS + Low::BITS;
    const LAST: Self = (High::LAST, Low::LAST);
    type Short = (Self, u32);
    type Long = (Self, u32);

    #[inline(always)]
    fn bits_from(self, shift: u32) -> u32 {
        let high = self.0.bits_from(shift.saturating_sub(Low::BITS));
        let low = if shift < Low::BITS { self.1.bits_from(shift) } else { 0 };
        high.unbounded_shl(Low::BITS.saturating_sub(shift)) | low
    }

    #[inline(always)]
    fn is_below(self, other: Self) -> bool {
        self.0.is_below(other.0) | (self.0.is_level(other.0) & self.1.is_below(other.1))
    }

    #[inline(always)]
    fn is_level(self, other: Self) -> bool {
        self.0.is_level(other.0) & self.1.is_level(other.1)
    }
}

/// An ordinal before a position, in one word if they fit. No two of a group's are equal, so any sort of them is stable.
pub trait Placed<O>: Ordinal {
    /// The greatest position.
    const MOST: u32;

    /// Joins an ordinal and a position that is at most the greatest.
    fn new(ordinal: O, position: u32) -> Self;

    /// The position.
    fn position(self) -> u32;
}

macro_rules! placed {
    ($($ordinal:ty => $word:ty, $position:ident;)*) => {$(
        impl Placed<$ordinal> for $word {
            const MOST: u32 = $position::MAX as u32;

            #[inline(always)]
            fn new(ordinal: $ordinal, position: u32) -> Self {
                Self::from(ordinal) << $position::BITS | Self::from(position)
            }

            #[inline(always)]
            fn position(self) -> u32 {
                self as $position as u32
            }
        }
    )*};
}
placed! {
    u8 => u32, u16;
    u16 => u32, u16;
    u8 => u64, u32;
    u16 => u64, u32;
    u32 => u64, u32;
}

impl<O: Ordinal> Placed<O> for (O, u32) {
    const MOST: u32 = u32::MAX;

    #[inline(always)]
    fn new(ordinal: O, position: u32) -> Self {
        (ordinal, position)
    }

    #[inline(always)]
    fn position(self) -> u32 {
        self.1
    }
}

macro_rules! keys {
    ($(|$key:ident| $bits:expr, for $($type:ty => $ordinal:ty),*;)*) => {$($(
        impl SortKey for $type {
            type Ordinal = $ordinal;

            #[inline(always)]
            fn ordinal(self, is_reversed: bool) -> $ordinal {
                type Bits = $ordinal;
                #[allow(dead_code)]
                const SIGN: Bits = !(Bits::MAX >> 1);
                let $key = self;
                $bits ^ Bits::from(is_reversed).wrapping_neg()
            }
        }
    )*)*};
}
keys! {
    |key| key as Bits,
        for bool => u8, char => u32, u8 => u8, u16 => u16, u32 => u32, u64 => u64, usize => u64, u128 => u128;
    |key| key as Bits ^ SIGN,
        for i8 => u8, i16 => u16, i32 => u32, i64 => u64, isize => u64, i128 => u128;
}

macro_rules! floats {
    ($(|$key:ident| $is_negative:expr, for $($type:ty => $bits:ty),*;)*) => {$($(
        impl SortKey for $type {
            type Ordinal = $bits;

            #[inline(always)]
            fn ordinal(self, is_reversed: bool) -> $bits {
                const SIGN: $bits = !(<$bits>::MAX >> 1);
                let $key = self;
                let flips = if $is_negative { !SIGN } else { SIGN };
                let bits = if self.is_nan() { <$bits>::MAX } else { (self.to_bits() & !SIGN) ^ flips };
                bits ^ <$bits>::from(is_reversed).wrapping_neg()
            }

            #[inline(always)]
            fn precedes(self, other: Self) -> bool {
                Self::ascends(self, other)
            }

            #[inline(always)]
            fn surely_precedes(self, other: Self) -> bool {
                self < other
            }
        }
    )*)*};
}
floats! {
    |key| key.to_bits() > SIGN, for f16 => u16, bf16 => u16;
    |key| key < 0.0, for f32 => u32, f64 => u64;
}

macro_rules! tuples {
    (@type $last:ident) => { $last::Ordinal };
    (@type $first:ident $($rest:ident)+) => { ($first::Ordinal, tuples!(@type $($rest)+)) };
    (@nest $last:expr) => { $last };
    (@nest $first:expr, $($rest:expr),+) => { ($first, tuples!(@nest $($rest),+)) };
    ($(($($part:ident $field:tt),*))*) => {$(
        impl<$($part: SortKey),*> SortKey for ($($part,)*) {
            type Ordinal = tuples!(@type $($part)*);

            #[inline(always)]
            fn ordinal(self, is_reversed: bool) -> Self::Ordinal {
                tuples!(@nest $(self.$field.ordinal(is_reversed)),*)
            }
        }
    )*};
}
tuples!((A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));

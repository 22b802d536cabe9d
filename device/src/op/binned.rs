//! Sums of floats whose bits do not depend on the order of the items.
//!
//! The bits of every float fall into fixed bins of 40. A sum keeps the bin of its largest item's top and the two below, and
//! adds each item's part in each as an integer. An item's parts depend on nothing else, so neither does the sum. The bins are
//! those of Ahrens, Demmel and Nguyen, "Algorithms for Efficient Reproducible Floating Point Summation" (TOMS 2020).

use super::{CastTo, RawOp, Unchanged, ops};
use crate::arch;
use crate::plumbing::value::DeviceValue;
use crate::unroll::{array, each};
use core::marker::PhantomData;
use half::{bf16, f16};

const BIN_BITS: u32 = 40;
const KEPT: usize = 3;
/// Bin 0 counts the least subnormal `f64`.
const LEAST_EXPONENT: i32 = -1074;
/// The exponent field of infinities and NaN.
const NOT_FINITE: u32 = 2047;
/// The bin whose rounding constant would overflow.
const LAST_BIN: u32 = 52;
/// The bits of [`Binned::infinities`]. A NaN sets both, since it is also their sum.
const POSITIVE: u32 = 1;
const NEGATIVE: u32 = 2;

/// A float that has a reproducible sum: `f16`, `bf16`, `f32` or `f64`.
pub trait Summand: DeviceValue + CastTo<f64> {
    /// The first 32 bits of an `f64`, or those of any other as an `f32`.
    #[doc(hidden)]
    fn top_bits(self) -> u32;

    /// A value of `significand * scale`, rounded once. The scale is a product of two powers of two.
    #[doc(hidden)]
    fn rounded(significand: i64, scale: [f64; 2]) -> Self;
}

macro_rules! summands {
    ($($float:ty: $rounded:ty),*) => {$(
        impl Summand for $float {
            #[inline(always)]
            fn top_bits(self) -> u32 {
                let wide: $rounded = self.cast_to();
                (wide.to_bits() >> (8 * size_of::<$rounded>() - 32)) as u32
            }

            #[inline(always)]
            fn rounded(significand: i64, scale: [f64; 2]) -> Self {
                ((significand as $rounded as f64 * scale[0] * scale[1]) as $rounded).cast_to()
            }
        }
    )*};
}
summands!(f64: f64, f32: f32, f16: f32, bf16: f32);

/// The sum of any number of floats. Zeros are the sum of none.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Binned {
    /// From bin `top` down.
    bins: [i128; KEPT],
    top: u32,
    infinities: u32,
}
describe!(op::Binned);

// SAFETY: the struct has only numbers.
unsafe impl DeviceValue for Binned {
    const ZEROABLE: bool = true;
    const ANY_BITS: bool = true;
    crate::precision_unchanged!();
}

/// The same bins, counted from one that is so many higher.
#[inline(always)]
fn lowered<T: Copy + Default>(bins: [T; KEPT], by: u32) -> [T; KEPT] {
    let none = T::default();
    match by {
        0 => bins,
        1 => [none, bins[0], bins[1]],
        2 => [none, none, bins[0]],
        _ => [none; KEPT],
    }
}

#[inline(always)]
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

impl Binned {
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        let top = self.top.max(other.top);
        let (a, b) = (lowered(self.bins, top - self.top), lowered(other.bins, top - other.top));
        let infinities = self.infinities | other.infinities;
        Self { bins: array!(|k| a[k].wrapping_add(b[k])), top, infinities }
    }

    /// The nearest float.
    #[inline(always)]
    fn rounded<T: Summand>(self) -> T {
        let not_finite = match self.infinities {
            0 => None,
            POSITIVE => Some(f64::INFINITY),
            NEGATIVE => Some(f64::NEG_INFINITY),
            _ => Some(f64::NAN),
        };
        // Bits that are shifted out leave a 1 in the lowest place, which rounds as they would.
        let shifted = |sum: i128, bits: u32| sum >> bits | i128::from(sum & ((1 << bits) - 1) != 0);
        let low = self.bins[2] & ((1 << BIN_BITS) - 1);
        let mut sum =
            (self.bins[0] << BIN_BITS).wrapping_add(self.bins[1] + (self.bins[2] >> BIN_BITS));
        let lowest = self.top.max(KEPT as u32 - 1) + 1 - KEPT as u32;
        let mut exponent = LEAST_EXPONENT + (lowest * BIN_BITS) as i32;
        if sum.unsigned_abs() >> (126 - BIN_BITS) == 0 {
            sum = sum << BIN_BITS | low;
        } else {
            (sum, exponent) = (sum | i128::from(low != 0), exponent + BIN_BITS as i32);
        }
        let excess = (i128::BITS - sum.unsigned_abs().leading_zeros()).saturating_sub(62);
        let exponent = exponent + excess as i32;
        let scale = [power_of_two(exponent / 2), power_of_two(exponent - exponent / 2)];
        match not_finite {
            None => T::rounded(shifted(sum, excess) as i64, scale),
            Some(value) => T::rounded(1, [value, 1.0]),
        }
    }
}

/// One thread's sum of up to [`MOST_ITEMS`](Self::MOST_ITEMS) floats.
#[derive(Clone, Copy)]
pub(crate) struct Deposit {
    bins: [i64; KEPT],
    top: u32,
    infinities: u32,
}

impl Deposit {
    pub(crate) const MOST_ITEMS: usize = 1 << (62 - BIN_BITS);
    pub(crate) const EMPTY: Self = Self { bins: [0; KEPT], top: KEPT as u32 - 1, infinities: 0 };

    /// The exponent field that the largest item has as an `f64`. A narrower type's subnormals count as the greatest of those.
    #[inline(always)]
    fn greatest_exponent<T: Summand, const N: usize, const ROWS: usize>(
        rows: &[[T; N]; ROWS],
    ) -> u32 {
        let mut greatest = 0;
        each!(ROWS, |row| each!(N, |k| greatest = greatest.max(rows[row][k].top_bits() << 1)));
        match size_of::<T>() {
            8 => greatest >> 21,
            _ if greatest >> 24 == 255 => NOT_FINITE,
            _ => (greatest >> 24) + (1023 - 127),
        }
    }

    /// The greatest exponent field of an item that has no part in any bin above `top`.
    #[inline(always)]
    fn limit(top: u32) -> u32 {
        BIN_BITS * top - 13
    }

    /// Adds any item.
    #[inline(always)]
    pub(crate) fn add<T: Summand>(&mut self, item: T) {
        if !self.add_if_finite([[item]]) {
            let item: f64 = item.cast_to();
            self.infinities |= if item != f64::NEG_INFINITY { POSITIVE } else { 0 };
            self.infinities |= if item != f64::INFINITY { NEGATIVE } else { 0 };
        }
    }

    /// Adds some items if all are finite, and says whether they are.
    #[inline(always)]
    pub(crate) fn add_if_finite<T: Summand, const N: usize, const ROWS: usize>(
        &mut self,
        rows: [[T; N]; ROWS],
    ) -> bool {
        let greatest = Self::greatest_exponent(&rows);
        if greatest == NOT_FINITE {
            return false;
        }
        if greatest > Self::limit(self.top) {
            let top = (greatest + 13).div_ceil(BIN_BITS);
            (self.bins, self.top) = (lowered(self.bins, top - self.top), top);
        }
        // The last bin's items go one bin lower.
        let is_last = size_of::<T>() == 8 && self.top == LAST_BIN;
        let scale = if is_last { power_of_two(-(BIN_BITS as i32)) } else { 1.0 };
        // A sum with one of these is rounded to its bin's unit, and has the item's part in its low bits.
        let constants: [u64; KEPT] = array!(|k| {
            let bin = self.top - u32::from(is_last) - k as u32;
            u64::from(arch::opaque((BIN_BITS * bin + 1) << 20 | 1 << 19)) << 32
        });
        each!(ROWS, |row| each!(N, |column| {
            let item: f64 = rows[row][column].cast_to();
            let mut rest = if size_of::<T>() == 8 { item * scale } else { item };
            each!(KEPT, |k| {
                let (constant, bin) = (f64::from_bits(constants[k]), &mut self.bins[k]);
                let sum = rest + constant;
                // LLVM would regroup these additions, and hold every part in a register until the last.
                *bin = arch::opaque(bin.wrapping_add(sum.to_bits() as i64));
                rest -= sum - constant;
            });
        }));
        each!(KEPT, |k| {
            let excess = constants[k].wrapping_mul((ROWS * N) as u64);
            self.bins[k] = self.bins[k].wrapping_sub(excess as i64);
        });
        true
    }

    #[inline(always)]
    pub(crate) fn sum(self) -> Binned {
        let Self { bins, top, infinities } = self;
        Binned { bins: array!(|k| bins[k].into()), top, infinities }
    }
}

ops! {
    /// Adds two sums.
    AddBinned [] commutes true, |_op, (a, b)| (Binned, Binned) => Binned { a.plus(b) }
}

/// The op that rounds a sum to a `T`.
#[derive(Clone, Copy, Debug)]
pub struct RoundBinned<T>(PhantomData<T>);
describe!(op::RoundBinned<T> as "<$0>");

impl<T> Default for RoundBinned<T> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<T: Summand> RawOp<(Binned,)> for RoundBinned<T> {
    type Out = T;
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, (sum,): (Binned,)) -> T {
        sum.rounded()
    }
}

//! From a position in a shape to offsets in memory, without a division instruction.
//!
//! A shape's axes go into a [`Table`], which travels in the kernel's parameter and is read from
//! there by offset. An array that Rust code indexed would be copied to local memory instead.

use crate::arch;
use crate::unroll::each;
use core::cell::Cell;

/// The most axes that a layout can have.
pub const MAX_RANK: usize = 32;
/// The size of a [`Table`], in words of 8 bytes. A plain copy of any rank fits.
pub const TABLE_WORDS: usize = 288;
/// Positions below this are divided in 32 bits.
const NARROW: usize = 1 << 31;
const WORD: u32 = 8;
/// Each axis starts with its divisor.
const HEADER: u32 = 2 * WORD;

/// An extent of at least 2, and what it takes to divide by it with a multiplication.
///
/// With `l = ceil(log2(value))`, `ceil(2^(n + l) / value)` is exact for dividends below `2^n`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(crate) struct Divisor {
    value: u64,
    multiplier: u64,
}

impl Divisor {
    /// One less than the logarithm, rounded up.
    #[inline(always)]
    fn shift(value: u64) -> u32 {
        63 - (value - 1).leading_zeros()
    }

    /// For dividends below 2^63.
    pub(crate) fn new(value: u64) -> Self {
        let multiplier = (1u128 << (64 + Self::shift(value))).div_ceil(value.into());
        Self { value, multiplier: multiplier as u64 }
    }

    /// For dividends below 2^31. The shift rides in the multiplier's upper half.
    fn narrow(value: u64) -> Self {
        let shift = u64::from(Self::shift(value));
        Self { value, multiplier: (1u64 << (32 + shift)).div_ceil(value) | shift << 32 }
    }

    #[inline(always)]
    pub(crate) fn div_rem(self, n: u64) -> (u64, u64) {
        let high = ((u128::from(n) * u128::from(self.multiplier)) >> 64) as u64;
        let quotient = high >> Self::shift(self.value);
        (quotient, n - quotient * self.value)
    }

    #[inline(always)]
    fn narrow_div_rem(self, n: u32) -> (u32, u32) {
        let high = arch::multiply_high(n, self.multiplier as u32);
        let quotient = arch::shift_right(high, (self.multiplier >> 32) as u32);
        (quotient, n - quotient * self.value as u32)
    }
}

/// A count of at least 1 that divides numbers whose product with it is below 2^31.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct SmallDivisor {
    pub(crate) value: u32,
    multiplier: u32,
}

impl SmallDivisor {
    /// Zero is allowed, but must not be divided by.
    pub fn new(value: u32) -> Self {
        Self { value, multiplier: (1u32 << 31).div_ceil(value.max(1)) }
    }

    /// The number that it divides by.
    pub fn get(self) -> u32 {
        self.value
    }

    #[inline(always)]
    pub(crate) fn div_rem(self, n: u32) -> (u32, u32) {
        let quotient = arch::multiply_high(2 * n, self.multiplier);
        (quotient, n - quotient * self.value)
    }
}

/// The axes of all of a kernel's offset calculators.
#[derive(Debug)]
pub struct Table {
    words: [Cell<u64>; TABLE_WORDS],
    len: Cell<usize>,
}

impl Default for Table {
    fn default() -> Self {
        Self { words: [const { Cell::new(0) }; TABLE_WORDS], len: Cell::new(0) }
    }
}

impl Table {
    fn push(&self, word: u64) {
        if let Some(slot) = self.words.get(self.len.replace(self.len.get() + 1)) {
            slot.set(word);
        }
    }

    /// Adds an offset calculator over `axes`, fastest first. Each is an extent and `width` words, which are
    /// usually strides. Extents under 2 are passed over.
    ///
    /// On the host the calculator points into this table, which must not move while it is in use.
    pub fn calculator<S: IntoIterator<Item = isize>>(
        &self,
        width: usize,
        axes: impl Iterator<Item = (usize, S)> + Clone,
    ) -> OffsetCalculator {
        let here = || self.len.get() as u32 * WORD;
        let (host, first) = (self.words.as_ptr().cast(), here());
        let mut calculator = OffsetCalculator { host, first, wide_end: first, last: first };
        let axes = axes.filter(|axis| axis.0 > 1);
        let mut rest = axes.clone().fold(1usize, |count, axis| count.saturating_mul(axis.0));
        for (extent, words) in axes {
            let divisor = if rest > NARROW { Divisor::new } else { Divisor::narrow }(extent as u64);
            calculator.last = here();
            self.push(divisor.value);
            self.push(divisor.multiplier);
            words.into_iter().take(width).for_each(|word| self.push(word as u64));
            if rest > NARROW {
                calculator.wide_end = here();
            }
            rest /= extent;
        }
        if here() == first {
            (0..2 + width).for_each(|_| self.push(0));
        }
        calculator
    }

    /// Forgets all calculators.
    pub fn clear(&self) {
        self.len.set(0);
    }

    /// The words in use, or how many would be needed if they do not fit.
    pub fn words(&self) -> Result<&[Cell<u64>], usize> {
        self.words.get(..self.len.get()).ok_or(self.len.get())
    }
}

/// One shape's place in a [`Table`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct OffsetCalculator {
    host: *const u64,
    /// In bytes: the fastest axis, the end of those that need 64 bits, and the slowest axis.
    first: u32,
    wide_end: u32,
    last: u32,
}

impl Default for OffsetCalculator {
    fn default() -> Self {
        Self { host: core::ptr::null(), first: 0, wide_end: 0, last: 0 }
    }
}

/// The axis that a calculator is visiting.
#[derive(Clone, Copy)]
pub(crate) struct Step(*const u64, u32);

impl Step {
    #[inline(always)]
    fn read(self, offset: u32) -> u64 {
        // SAFETY: only an offset calculator makes steps, and its caller guarantees that the table is alive.
        unsafe { arch::table_word(self.0, self.1 + offset) }
    }

    #[inline(always)]
    fn divisor(self) -> Divisor {
        Divisor { value: self.read(0), multiplier: self.read(WORD) }
    }

    /// One of the words that the axis was given.
    #[inline(always)]
    pub(crate) fn word(self, index: usize) -> isize {
        self.read(HEADER + WORD * index as u32) as isize
    }
}

impl OffsetCalculator {
    /// Calls `visit` for each axis, with each position's coordinate along it. Unless `LONG`, the
    /// shape has at most 2^31 positions, and the code for more is left out.
    ///
    /// # Safety
    /// The calculator's table is whole, and is this kernel's or still in its place on the host. The calculator
    /// was made with this `width`, and `visit` reads no word beyond it.
    #[inline(always)]
    pub(crate) unsafe fn visit<const U: usize, const LONG: bool>(
        &self,
        width: usize,
        mut rest: [usize; U],
        mut visit: impl FnMut(Step, [usize; U]),
    ) {
        let mut at = self.first;
        while at < self.last {
            let step = Step(self.host, at);
            let divisor = step.divisor();
            let mut coordinates = [0; U];
            macro_rules! divide {
                ($div_rem:ident) => {{
                    each!(U, |u| {
                        let (quotient, remainder) = divisor.$div_rem(rest[u] as _);
                        (rest[u], coordinates[u]) = (quotient as usize, remainder as usize);
                    });
                    visit(step, coordinates)
                }};
            }
            if LONG && at < self.wide_end {
                divide!(div_rem)
            } else {
                divide!(narrow_div_rem)
            }
            at += HEADER + WORD * width as u32;
        }
        visit(
            Step(self.host, self.last),
            if LONG { rest } else { rest.map(|rest| rest as u32 as usize) },
        );
    }

    /// The positions from this one to the end of its row along the fastest axis.
    ///
    /// # Safety
    /// As for [`Self::visit`]. The calculator has an axis, and the position is inside it.
    #[inline(always)]
    pub(crate) unsafe fn rest_of_first_axis(&self, position: usize) -> usize {
        let divisor = Step(self.host, self.first).divisor();
        let coordinate = match self.first {
            at if at == self.last => position as u64,
            at if at < self.wide_end => divisor.div_rem(position as u64).1,
            _ => divisor.narrow_div_rem(position as u32).1.into(),
        };
        (divisor.value - coordinate) as usize
    }

    /// For each position, `start` plus its coordinates times each of `M` sets of strides.
    ///
    /// # Safety
    /// The calculator's table is whole, and is this kernel's or still in its place on the host. The calculator
    /// was made with `width`, which is at least `M`.
    #[inline(always)]
    pub unsafe fn offsets<const M: usize, const U: usize>(
        &self,
        width: usize,
        start: [isize; M],
        positions: [usize; U],
    ) -> [[isize; M]; U] {
        // SAFETY: the caller guarantees that the table is alive and that the calculator was made with `width`,
        // at least `M`.
        unsafe { self.offsets_in::<M, U, true>(width, start, positions) }
    }

    /// Does what [`Self::offsets`] does, with `LONG` as for [`Self::visit`].
    #[inline(always)]
    pub(crate) unsafe fn offsets_in<const M: usize, const U: usize, const LONG: bool>(
        &self,
        width: usize,
        start: [isize; M],
        positions: [usize; U],
    ) -> [[isize; M]; U] {
        let mut offsets = [start; U];
        // SAFETY: the caller guarantees that the table is alive and that the calculator was made with `width`,
        // at least `M`.
        unsafe {
            self.visit::<U, LONG>(
                width,
                positions,
                #[inline(always)]
                |step, coordinates| {
                    each!(M, |m| {
                        let stride = step.word(m);
                        each!(U, |u| offsets[u][m] += coordinates[u] as isize * stride)
                    })
                },
            );
        }
        offsets
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn division_is_exact_around_every_power_of_two() {
        let near_powers = || (1..63).flat_map(|bit| [(1u64 << bit) - 1, 1 << bit, (1 << bit) + 1]);
        for d in near_powers().chain([7, 1000, 6_700_417]).filter(|&d| d > 1) {
            let edges = |top: u64| [top, top / d * d, (top / d * d).saturating_sub(1)];
            let edges = [i64::MAX as u64, i32::MAX as u64, (1 << 31) / d].map(edges);
            for n in near_powers().chain([0, d - 1, d]).chain(edges.into_iter().flatten()) {
                assert_eq!(Divisor::new(d).div_rem(n), (n / d, n % d), "{n} / {d}");
                let narrow = ((n / d) as u32, (n % d) as u32);
                if n < 1 << 31 && d <= 1 << 31 {
                    assert_eq!(Divisor::narrow(d).narrow_div_rem(n as u32), narrow, "{n} / {d}");
                }
                if n.max(1).saturating_mul(d) < 1 << 31 {
                    assert_eq!(SmallDivisor::new(d as u32).div_rem(n as u32), narrow, "{n} / {d}");
                }
            }
        }
    }

    #[test]
    fn a_walk_changes_to_32_bits_on_its_way() {
        let (table, shape) = (Table::default(), [7, 1, 100_003, 5, 65_537, 3]);
        let calculator =
            table.calculator(1, shape.iter().zip(1..).map(|(&e, axis)| (e, [-axis * 1_000_003])));
        assert!(calculator.first < calculator.wide_end && calculator.wide_end < calculator.last);
        let len: usize = shape.iter().product();
        for position in (0..len).step_by(len / 1001).chain([len - 1]) {
            let (mut rest, mut expected) = (position, 9);
            for (extent, axis) in shape.into_iter().zip(1..) {
                expected -= (rest % extent) as isize * axis * 1_000_003;
                rest /= extent;
            }
            // SAFETY: the table is in place, and has one stride for each axis.
            assert_eq!(unsafe { calculator.offsets(1, [9], [position]) }, [[expected]]);
        }
    }
}

//! From a position in C order to offsets in memory, without a division instruction.

/// The most axes that a layout can have.
pub const MAX_RANK: usize = 32;

/// An extent, and what it takes to divide by it with a multiplication.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
struct Divisor {
    value: u64,
    multiplier: u64,
}

impl Divisor {
    /// The shift for a divisor of at least 2: one less than its logarithm, rounded up.
    #[inline(always)]
    fn shift(value: u64) -> u32 {
        63 - (value - 1).leading_zeros()
    }

    /// With `l = ceil(log2(value))`, `ceil(2^(63 + l) / value)` is exact for dividends below 2^63.
    fn new(value: u64) -> Self {
        let multiplier = (1u128 << (64 + Self::shift(value))).div_ceil(value.into());
        Self { value, multiplier: multiplier as u64 }
    }

    #[inline(always)]
    fn div_rem(self, n: u64) -> (u64, u64) {
        let high = ((u128::from(n) * u128::from(self.multiplier)) >> 64) as u64;
        let quotient = high >> Self::shift(self.value);
        (quotient, n - quotient * self.value)
    }
}

/// One shape with the strides of `SIDES` arrays.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Indexer<const SIDES: usize> {
    /// The slowest axis needs no division, so its extent is not kept.
    outer: [isize; SIDES],
    inner_rank: usize,
    /// The other axes, fastest first.
    inner: [Axis<SIDES>; MAX_RANK],
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
struct Axis<const SIDES: usize> {
    extent: Divisor,
    strides: [isize; SIDES],
}

impl<const SIDES: usize> Indexer<SIDES> {
    /// Takes each axis's extent and strides, slowest first. Extents under 2 are passed over.
    ///
    /// # Panics
    /// If there are more than `MAX_RANK + 1` other axes.
    pub fn new(axes: impl DoubleEndedIterator<Item = (usize, [isize; SIDES])>) -> Self {
        let unused = Axis { extent: Divisor::default(), strides: [0; SIDES] };
        let mut axes = axes.filter(|axis| axis.0 > 1);
        let outer = axes.next().map_or([0; SIDES], |axis| axis.1);
        let mut indexer = Self { outer, inner_rank: 0, inner: [unused; MAX_RANK] };
        for (extent, strides) in axes.rev() {
            indexer.inner[indexer.inner_rank] =
                Axis { extent: Divisor::new(extent as u64), strides };
            indexer.inner_rank += 1;
        }
        indexer
    }

    /// The offset on each side of the item at `position`, which is inside the shape.
    #[inline(always)]
    pub(crate) fn offsets(&self, position: usize) -> [isize; SIDES] {
        let mut offsets = [0; SIDES];
        let mut advance = |steps: u64, strides: &[isize; SIDES]| {
            for side in 0..SIDES {
                offsets[side] += steps as isize * strides[side];
            }
        };
        let mut rest = position as u64;
        // SAFETY: `new` filled that many axes.
        for axis in unsafe { self.inner.get_unchecked(..self.inner_rank) } {
            let coordinate;
            (rest, coordinate) = axis.extent.div_rem(rest);
            advance(coordinate, &axis.strides);
        }
        advance(rest, &self.outer);
        offsets
    }
}

#[cfg(test)]
mod tests {
    use super::Divisor;

    #[test]
    fn division_is_exact_around_every_power_of_two() {
        let near_powers = || (1..63).flat_map(|bit| [(1u64 << bit) - 1, 1 << bit, (1 << bit) + 1]);
        for d in near_powers().chain([7, 1000, 6_700_417]).filter(|&d| d > 1) {
            let top = i64::MAX as u64;
            for n in near_powers().chain([0, d - 1, d, top, top / d * d, top / d * d - 1]) {
                assert_eq!(Divisor::new(d).div_rem(n), (n / d, n % d), "{n} / {d}");
            }
        }
    }
}

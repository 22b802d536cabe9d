//! Evenly spaced numbers.

use super::{Footprint, Raw, RawInput};
use crate::plumbing::value::DeviceValue;
use crate::unroll::array;

/// A number type that a counter can run over: any integer, `f32` or `f64`.
pub trait Countable: crate::plumbing::value::Sealed + DeviceValue {
    #[doc(hidden)]
    const ONE: Self;

    /// Item `index`.
    #[doc(hidden)]
    fn nth(start: Self, step: Self, index: usize) -> Self;

    /// The item after this one, if adding the step gives it exactly.
    #[doc(hidden)]
    fn next(self, step: Self) -> Option<Self>;

    /// How many items there are before the type's range ends, if a `usize` can count them.
    #[doc(hidden)]
    fn limit(start: Self, step: Self) -> Option<usize>;
}

macro_rules! integers {
    ($($int:ty)*) => {$(
        impl Countable for $int {
            const ONE: Self = 1;

            #[inline(always)]
            fn nth(start: Self, step: Self, index: usize) -> Self {
                start.wrapping_add(step.wrapping_mul(index as Self))
            }

            #[inline(always)]
            fn next(self, step: Self) -> Option<Self> {
                // LLVM would turn a chain of additions back into a multiplication for each item.
                Some(crate::arch::opaque(self).wrapping_add(step))
            }

            fn limit(start: Self, step: Self) -> Option<usize> {
                let distance = start.abs_diff(if step > 0 { Self::MAX } else { Self::MIN });
                usize::try_from(distance.checked_div(step.abs_diff(0))?).ok()?.checked_add(1)
            }
        }
    )*};
}
integers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

macro_rules! floats {
    ($($float:ty)*) => {$(
        impl Countable for $float {
            const ONE: Self = 1.0;

            #[inline(always)]
            fn nth(start: Self, step: Self, index: usize) -> Self {
                start + step * index as Self
            }

            #[inline(always)]
            fn next(self, _: Self) -> Option<Self> {
                None
            }

            fn limit(_: Self, _: Self) -> Option<usize> {
                None
            }
        }
    )*};
}
floats!(f32 f64);

/// Item `i` is `start + i * step`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Counting<T> {
    /// Item 0.
    pub start: T,
    /// The distance from each item to the next.
    pub step: T,
}
describe!(iter::Counting<T> as "<$0>");

impl<T: Countable> Raw for Counting<T> {
    const FOOTPRINT: Footprint = Footprint { operands: 1, ..Footprint::NONE };
}

impl<T: Countable> RawInput for Counting<T> {
    type Item = T;
    type Fetched = T;

    #[inline(always)]
    unsafe fn fetch(&self, index: usize) -> T {
        T::nth(self.start, self.step, index)
    }

    #[inline(always)]
    unsafe fn fetch_vector<const N: usize>(&self, index: usize) -> [T; N] {
        let mut next = None;
        array!(|k| {
            let item = next.unwrap_or_else(|| T::nth(self.start, self.step, index + k));
            next = item.next(self.step);
            item
        })
    }

    #[inline(always)]
    unsafe fn finish(&self, item: T) -> T {
        item
    }
}

/// Item `i` is `i`.
#[derive(Clone, Copy, Debug)]
pub struct Indices;
describe!(iter::Indices);

impl Raw for Indices {
    const FOOTPRINT: Footprint = Counting::<usize>::FOOTPRINT;
}

impl RawInput for Indices {
    type Item = usize;
    type Fetched = usize;

    #[inline(always)]
    unsafe fn fetch(&self, index: usize) -> usize {
        index
    }

    #[inline(always)]
    unsafe fn finish(&self, index: usize) -> usize {
        index
    }
}

//! One sequence after another.

use super::{Footprint, Raw, RawInput};

/// The items of the first input, and then those of the second.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Chained<A, B> {
    /// The first input.
    pub first: A,
    /// The second input.
    pub second: B,
    /// The most items that each can have.
    pub lens: [usize; 2],
}
describe!(iter::Chained<A, B> as "<$0, $1>");

impl<A: Raw, B: Raw> Raw for Chained<A, B> {
    const FOOTPRINT: Footprint = A::FOOTPRINT.and(B::FOOTPRINT).singly();

    #[inline(always)]
    unsafe fn limit(&self) -> usize {
        if const { !Self::FOOTPRINT.is_bounded } {
            return usize::MAX;
        }
        // SAFETY: a limit reads only counts on the device, which the job keeps alive with the iterator's memory.
        unsafe {
            self.first.len_within(self.lens[0]).saturating_add(self.second.len_within(self.lens[1]))
        }
    }
}

/// What one of the two inputs has fetched.
#[derive(Clone, Copy, Debug)]
pub enum Side<A, B> {
    First(A),
    Second(B),
}

impl<A: RawInput, B: RawInput<Item = A::Item>> RawInput for Chained<A, B> {
    type Item = A::Item;
    type Fetched = Side<A::Fetched, B::Fetched>;

    #[inline(always)]
    unsafe fn fetch(&self, index: usize) -> Self::Fetched {
        // SAFETY: the caller keeps `index` below the sum of the lengths, so it is in one of the inputs.
        unsafe {
            match index.checked_sub(self.first.len_within(self.lens[0])) {
                None => Side::First(self.first.fetch(index)),
                Some(index) => Side::Second(self.second.fetch(index)),
            }
        }
    }

    #[inline(always)]
    unsafe fn finish(&self, fetched: Self::Fetched) -> A::Item {
        // SAFETY: each input gets what its own fetch gave.
        unsafe {
            match fetched {
                Side::First(fetched) => self.first.finish(fetched),
                Side::Second(fetched) => self.second.finish(fetched),
            }
        }
    }
}

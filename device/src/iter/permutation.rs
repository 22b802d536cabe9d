//! Reading and writing at indices that come from data, and are checked.

use super::{Countable, Footprint, Raw, RawInput, RawOutput, alongside};
use crate::arch;
use crate::failure::Fault;
use crate::unroll::{array, each};

/// An integer that can be an index or an offset. A negative one is always out of range.
pub trait Index: Countable + Default {
    #[doc(hidden)]
    const GREATEST: usize;
    #[doc(hidden)]
    const IS_SIGNED: bool;

    #[doc(hidden)]
    fn to_index(self) -> usize;

    #[doc(hidden)]
    fn from_index(index: usize) -> Self;
}

macro_rules! indices {
    ($($int:ty)*) => {$(
        impl Index for $int {
            const GREATEST: usize = Self::MAX as usize;
            const IS_SIGNED: bool = Self::MIN != 0;

            #[inline(always)]
            fn to_index(self) -> usize {
                self as usize
            }

            #[inline(always)]
            fn from_index(index: usize) -> Self {
                index as Self
            }
        }
    )*};
}
indices!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);

/// Fails the job, and names the greatest of the indices, unless all are below `len`.
#[inline(always)]
fn check<J: Index, const N: usize>(indices: [usize; N], len: usize) {
    let mut are_good = true;
    each!(N, |k| are_good &= indices[k] < len);
    if !are_good {
        let mut greatest = 0;
        each!(N, |k| greatest = greatest.max(indices[k]));
        let is_negative = J::IS_SIGNED && (greatest as isize) < 0;
        arch::raise(
            if is_negative { Fault::NegativeIndex } else { Fault::Index },
            [greatest as u64, len as u64],
        );
    }
}

/// Item `i` is `values[indices[i]]`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Gather<V, I> {
    /// Item 0 exists, and stands in where an index is bad.
    pub values: V,
    /// The most values that there can be.
    pub len: usize,
    /// Which to take.
    pub indices: I,
}
describe!(iter::Gather<V, I> as "<$0, $1>");

impl<V: RawInput, I: RawInput<Item: Index>> Gather<V, I> {
    #[inline(always)]
    unsafe fn look_up<const N: usize>(&self, fetched: [I::Fetched; N]) -> [V::Fetched; N] {
        // SAFETY: the caller keeps the memory alive, and only indices in range are used.
        unsafe {
            let len = self.values.len_within(self.len);
            let indices: [usize; N] = array!(|k| self.indices.finish(fetched[k]).to_index());
            check::<I::Item, N>(indices, len);
            array!(|k| self.values.fetch(if indices[k] < len { indices[k] } else { 0 }))
        }
    }
}

impl<V: Raw, I: Raw> Raw for Gather<V, I> {
    const FOOTPRINT: Footprint = I::FOOTPRINT.and(V::FOOTPRINT.looked_up()).by_index();

    alongside!(indices);
}

impl<V: RawInput, I: RawInput<Item: Index>> RawInput for Gather<V, I> {
    type Item = V::Item;
    type Fetched = V::Fetched;

    #[inline(always)]
    unsafe fn fetch(&self, index: usize) -> Self::Fetched {
        // SAFETY: this iterator is as long as its indices, and `look_up` checks each index against the values'
        // length.
        unsafe { self.look_up([self.indices.fetch(index)])[0] }
    }

    #[inline(always)]
    unsafe fn fetch_vector<const N: usize>(&self, index: usize) -> [Self::Fetched; N] {
        // SAFETY: this iterator is as long as its indices, and `look_up` checks each index against the values'
        // length.
        unsafe { self.look_up(self.indices.fetch_vector(index)) }
    }

    #[inline(always)]
    unsafe fn finish(&self, fetched: Self::Fetched) -> Self::Item {
        // SAFETY: `fetched` came from this iterator's own fetch, and the job keeps the memory behind it alive.
        unsafe { self.values.finish(fetched) }
    }
}

/// Writing item `i` writes `slots[indices[i]]`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Scatter<O, I> {
    /// Where the items go.
    pub slots: O,
    /// The number of slots.
    pub len: usize,
    /// Which to write.
    pub indices: I,
}
describe!(iter::Scatter<O, I> as "<$0, $1>");

impl<O: RawOutput, I: RawInput<Item: Index>> Scatter<O, I> {
    #[inline(always)]
    unsafe fn send<const N: usize>(&self, fetched: [I::Fetched; N], items: [O::Item; N]) {
        // SAFETY: the caller keeps the memory alive, and only indices in range are used.
        unsafe {
            let indices: [usize; N] = array!(|k| self.indices.finish(fetched[k]).to_index());
            each!(N, |k| {
                if indices[k] < self.len {
                    self.slots.put(indices[k], items[k]);
                }
            });
            check::<I::Item, N>(indices, self.len);
        }
    }
}

impl<O: Raw, I: Raw> Raw for Scatter<O, I> {
    const FOOTPRINT: Footprint =
        if I::FOOTPRINT.is_bounded { I::FOOTPRINT.looked_up() } else { I::FOOTPRINT }
            .and(O::FOOTPRINT.looked_up())
            .by_index();

    #[inline(always)]
    fn is_aligned(&self, index: usize, width: usize) -> bool {
        I::FOOTPRINT.is_bounded || self.indices.is_aligned(index, width)
    }
}

impl<O: RawOutput, I: RawInput<Item: Index>> RawOutput for Scatter<O, I> {
    type Item = O::Item;

    #[inline(always)]
    unsafe fn put(&self, index: usize, item: O::Item) {
        // SAFETY: the host has checked `index` against the indices' length, and a bound on the device is tested
        // here.
        unsafe {
            if I::FOOTPRINT.is_bounded && index >= self.indices.limit() {
                return Fault::Capacity.unless(false);
            }
            self.send([self.indices.fetch(index)], [item])
        }
    }

    #[inline(always)]
    unsafe fn put_vector<const N: usize>(&self, index: usize, items: [O::Item; N]) {
        // SAFETY: this output is as long as its indices, and each index is checked before its slot is written.
        unsafe {
            if const { I::FOOTPRINT.is_bounded } {
                each!(N, |k| self.put(index + k, items[k]));
            } else {
                self.send(self.indices.fetch_vector(index), items);
            }
        }
    }
}

//! Items of a strided view, in C order.

use super::{ContiguousOut, Footprint, Raw, RawInput, RawOutput, RawUpdate, Reader, Writer};
use crate::cache::{self, CacheModifier};
use crate::index::OffsetCalculator;
use crate::memory::{load, store};
use core::marker::PhantomData;

/// A view to write, or to read with the cache policy `M`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Strided<T, M = cache::NonCoherent> {
    origin: *mut T,
    calculator: OffsetCalculator,
    policy: PhantomData<M>,
}
describe!(iter::Strided<T, M> as "<$0, $1>");

impl<T, M> Strided<T, M> {
    /// `origin` is the item whose coordinates are all zero, and `calculator` has strides in items.
    #[inline(always)]
    pub fn new(origin: *mut T, calculator: OffsetCalculator) -> Self {
        Self { origin, calculator, policy: PhantomData }
    }

    #[inline(always)]
    unsafe fn address(&self, index: usize) -> *mut T {
        // SAFETY: `index` is below the view's length, and `View::new` has checked every offset in the view's
        // shape.
        unsafe { self.origin.offset(self.calculator.offsets(1, [0], [index])[0][0]) }
    }
}

impl<T: Copy, M: CacheModifier> Raw for Strided<T, M> {
    const FOOTPRINT: Footprint =
        Footprint { widest: 0, has_views: true, ..Footprint::array::<T>() };
}

impl<T: Copy, M: CacheModifier> RawInput for Strided<T, M> {
    type Item = T;
    type Fetched = T;

    #[inline(always)]
    unsafe fn fetch(&self, index: usize) -> T {
        // SAFETY: the host has checked `index` against the view's length, and the job keeps the view's memory
        // alive.
        unsafe { load::<T, M, false>(self.address(index)) }
    }

    #[inline(always)]
    unsafe fn fetch_from<const N: usize>(&self, first: usize, reader: &impl Reader<N>) -> [T; N] {
        // SAFETY: the operand is this array's.
        unsafe { reader.items::<T, M>(first) }
    }

    #[inline(always)]
    unsafe fn finish(&self, item: T) -> T {
        item
    }
}

impl<T: Copy> RawUpdate for Strided<T> {
    // The read-only path is not for memory that the kernel writes.
    type Current = Strided<T, cache::All>;
    type Columns = ContiguousOut<T>;

    fn columns(array: &mut dyn FnMut(usize) -> *mut u8) -> Self::Columns {
        ContiguousOut::<T>::columns(array)
    }

    fn current(&self) -> Self::Current {
        Strided::new(self.origin, self.calculator)
    }
}

impl<T: Copy> RawOutput for Strided<T> {
    type Item = T;

    #[inline(always)]
    unsafe fn put(&self, index: usize, item: T) {
        // SAFETY: the host has checked `index` against the view's length, and the job keeps the view's memory
        // alive.
        unsafe { store::<T, false>(self.address(index), item) }
    }

    #[inline(always)]
    unsafe fn put_to<const N: usize>(&self, first: usize, writer: &impl Writer<N>, items: [T; N]) {
        // SAFETY: the operand is this array's.
        unsafe { writer.put(first, items) }
    }
}

//! Items of a strided view, in C order.

use super::{
    Contiguous, ContiguousOut, Footprint, Raw, RawInput, RawOutput, RawUpdate, Reader, Writer,
};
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

/// A view to read, which has vectors if its items happen to be neighbours in C order.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct DenseOrStrided<T> {
    /// The view.
    pub view: Strided<T>,
    /// Whether item `i` is `i` items after the first.
    pub is_dense: bool,
}
describe!(iter::DenseOrStrided<T> as "<$0>");

impl<T: Copy> Raw for DenseOrStrided<T> {
    const FOOTPRINT: Footprint =
        Footprint { has_views: true, ..Footprint::array::<T>().by_index() };

    #[inline(always)]
    fn is_aligned(&self, index: usize, width: usize) -> bool {
        self.is_dense && Contiguous::<T>::new(self.view.origin).is_aligned(index, width)
    }

    #[inline(always)]
    fn prefetch(&self, index: usize, count: usize) {
        Contiguous::<T>::new(self.view.origin)
            .prefetch(index, if self.is_dense { count } else { 0 });
    }
}

impl<T: Copy> RawInput for DenseOrStrided<T> {
    type Item = T;
    type Fetched = T;
    const IS_ARRAY: bool = true;

    #[inline(always)]
    fn array_at(&self, index: usize) -> *const u8 {
        self.view.origin.wrapping_add(index).cast()
    }

    #[inline(always)]
    unsafe fn fetch(&self, index: usize) -> T {
        // SAFETY: the host has checked `index` against the view's length, and has found whether the view is dense.
        unsafe {
            let address =
                if self.is_dense { self.view.origin.add(index) } else { self.view.address(index) };
            load::<T, cache::NonCoherent, false>(address)
        }
    }

    #[inline(always)]
    unsafe fn fetch_vector<const N: usize>(&self, index: usize) -> [T; N] {
        // SAFETY: the kernel has checked `is_aligned`, which holds only in a dense view.
        unsafe { Contiguous::<T>::new(self.view.origin).fetch_vector(index) }
    }

    #[inline(always)]
    unsafe fn finish(&self, item: T) -> T {
        item
    }
}

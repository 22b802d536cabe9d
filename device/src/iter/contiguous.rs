//! Items that lie side by side in memory.

use super::{Footprint, Raw, RawInput, RawOutput, Reader, Writer};
use crate::cache::{self, CacheModifier};
use crate::memory::{load, store, word};
use core::marker::PhantomData;

/// An array, read with the cache policy `M`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Contiguous<T, M = cache::NonCoherent>(*const T, PhantomData<M>);
describe!(iter::Contiguous<T, M> as "<$0, $1>");

/// An array to write.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ContiguousOut<T>(pub *mut T);
describe!(iter::ContiguousOut<T> as "<$0>");

impl<T, M> Contiguous<T, M> {
    /// The array that starts at `first`.
    #[inline(always)]
    pub fn new(first: *const T) -> Self {
        Self(first, PhantomData)
    }
}

impl<T: Copy, M: CacheModifier> Raw for Contiguous<T, M> {
    const FOOTPRINT: Footprint = Footprint::array::<T>();

    fn is_aligned(&self, index: usize, run: usize) -> bool {
        size_of::<T>() == 0
            || self.0.wrapping_add(index).addr().is_multiple_of(word(run * size_of::<T>()))
    }
}

impl<T: Copy, M: CacheModifier> RawInput for Contiguous<T, M> {
    type Item = T;
    type Fetched = T;

    #[inline(always)]
    unsafe fn fetch(&self, index: usize) -> T {
        // SAFETY: the caller vouches for the index.
        unsafe { load::<T, M, false>(self.0.add(index)) }
    }

    #[inline(always)]
    unsafe fn fetch_run<const N: usize>(&self, index: usize) -> [T; N] {
        // SAFETY: the caller vouches for the indices and has checked `is_aligned`.
        unsafe { load::<[T; N], M, true>(self.0.add(index).cast()) }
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

impl<T: Copy> Raw for ContiguousOut<T> {
    const FOOTPRINT: Footprint = Contiguous::<T>::FOOTPRINT;

    fn is_aligned(&self, index: usize, run: usize) -> bool {
        self.current().is_aligned(index, run)
    }
}

impl<T: Copy> RawOutput for ContiguousOut<T> {
    type Item = T;
    // The read-only path is not for memory that the kernel writes.
    type Current = Contiguous<T, cache::All>;

    fn current(&self) -> Self::Current {
        Contiguous::new(self.0)
    }

    #[inline(always)]
    unsafe fn put(&self, index: usize, item: T) {
        // SAFETY: the caller vouches for the index.
        unsafe { store::<T, false>(self.0.add(index), item) }
    }

    #[inline(always)]
    unsafe fn put_to<const N: usize>(&self, first: usize, writer: &impl Writer<N>, items: [T; N]) {
        // SAFETY: the operand is this array's.
        unsafe { writer.put(first, items) }
    }

    #[inline(always)]
    unsafe fn put_run<const N: usize>(&self, index: usize, items: [T; N]) {
        // SAFETY: the caller vouches for the indices and has checked `is_aligned`.
        unsafe { store::<[T; N], true>(self.0.add(index).cast(), items) }
    }
}

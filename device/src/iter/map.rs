//! An op applied to each item.

use super::{Footprint, Raw, RawInput, Reader};
use crate::op::RawOp;

/// Item `i` is the op applied to the input's item `i`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Map<I, F>(pub I, pub F);
describe!(iter::Map<I, F> as "<$0, $1>");

impl<I: Raw, F: Copy> Raw for Map<I, F> {
    const FOOTPRINT: Footprint = I::FOOTPRINT;

    fn is_aligned(&self, index: usize, run: usize) -> bool {
        self.0.is_aligned(index, run)
    }
}

impl<I: RawInput, F: RawOp<(I::Item,)>> RawInput for Map<I, F> {
    type Item = F::Out;
    type Fetched = I::Fetched;

    #[inline(always)]
    unsafe fn fetch(&self, index: usize) -> I::Fetched {
        // SAFETY: the caller's promise is the input's.
        unsafe { self.0.fetch(index) }
    }

    #[inline(always)]
    unsafe fn fetch_run<const N: usize>(&self, index: usize) -> [I::Fetched; N] {
        // SAFETY: the caller's promise is the input's.
        unsafe { self.0.fetch_run(index) }
    }

    #[inline(always)]
    unsafe fn fetch_from<const N: usize>(
        &self,
        first: usize,
        reader: &impl Reader<N>,
    ) -> [I::Fetched; N] {
        // SAFETY: the caller's promise is the input's.
        unsafe { self.0.fetch_from(first, reader) }
    }

    #[inline(always)]
    unsafe fn finish(&self, fetched: I::Fetched) -> F::Out {
        // SAFETY: the memory behind this iterator, which the caller keeps alive, includes the op's.
        unsafe { self.1.apply((self.0.finish(fetched),)) }
    }
}

/// Applies an op of two arguments to pairs.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Combine<F>(pub F);
describe!(iter::Combine<F> as "<$0>");

impl<A, B, F: RawOp<(A, B)>> RawOp<((A, B),)> for Combine<F> {
    type Out = F::Out;

    #[inline(always)]
    unsafe fn apply(&self, (pair,): ((A, B),)) -> F::Out {
        // SAFETY: the caller's promise is the op's.
        unsafe { self.0.apply(pair) }
    }
}

//! An op applied to each item.

use super::op::RawOp;
use super::operand::{Reader, Writer};
use super::sequence::{Footprint, Raw, RawInput, RawOutput, alongside};
use crate::unroll::array;
use core::marker::PhantomData;

/// Item `i` is the op applied to the input's item `i`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Map<I, F> {
    /// The input.
    pub base: I,
    /// The op.
    pub op: F,
}
describe!(iter::Map<I, F> as "<$0, $1>");

impl<I: Raw, F: Copy> Raw for Map<I, F> {
    const FOOTPRINT: Footprint = I::FOOTPRINT;

    alongside!(base);
}

impl<I: RawInput, F: RawOp<(I::Item,)>> RawInput for Map<I, F> {
    type Item = F::Out;
    type Fetched = I::Fetched;
    const IS_ARRAY: bool = I::IS_ARRAY;

    #[inline(always)]
    fn is_array(&self) -> bool {
        self.base.is_array()
    }

    #[inline(always)]
    fn array_at(&self, index: usize) -> *const u8 {
        self.base.array_at(index)
    }

    #[inline(always)]
    unsafe fn fetch(&self, index: usize) -> I::Fetched {
        // SAFETY: this adaptor has the indices and alignment of `base`, so the host's checks of those cover the
        // call.
        unsafe { self.base.fetch(index) }
    }

    #[inline(always)]
    unsafe fn fetch_vector<const N: usize>(&self, index: usize) -> [I::Fetched; N] {
        // SAFETY: this adaptor has the indices and alignment of `base`, so the host's checks of those cover the
        // call.
        unsafe { self.base.fetch_vector(index) }
    }

    #[inline(always)]
    unsafe fn fetch_unaligned<const N: usize>(&self, index: usize) -> [Self::Fetched; N] {
        // SAFETY: this adaptor has the indices of `base`, which the host has checked.
        unsafe { self.base.fetch_unaligned(index) }
    }

    #[inline(always)]
    unsafe fn fetch_from<const N: usize>(
        &self,
        first: usize,
        reader: &impl Reader<N>,
    ) -> [I::Fetched; N] {
        // SAFETY: this adaptor lists the operands of `base` and no others, so `first` is that of `base` too.
        unsafe { self.base.fetch_from(first, reader) }
    }

    #[inline(always)]
    unsafe fn finish(&self, fetched: I::Fetched) -> F::Out {
        // SAFETY: the memory behind this iterator, which the caller keeps alive, includes the op's.
        unsafe { self.op.apply((self.base.finish(fetched),)) }
    }

    #[inline(always)]
    unsafe fn finish_all<const N: usize>(&self, fetched: [I::Fetched; N]) -> [F::Out; N] {
        // SAFETY: the job keeps the buffers that the op has captured alive and unwritten.
        unsafe {
            self.op.apply_all(
                #[inline(always)]
                |k| (self.base.finish(fetched[k]),),
            )
        }
    }
}

/// Writing a `T` writes the op's result to the output.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct MapOut<O, F, T> {
    base: O,
    op: F,
    item: PhantomData<T>,
}
describe!(iter::MapOut<O, F, T> as "<$0, $1, $2>");

impl<O, F: RawOp<(T,)>, T: Copy> MapOut<O, F, T> {
    /// Writes to `output` through `op`.
    #[inline(always)]
    pub fn new(output: O, op: F) -> Self {
        Self { base: output, op, item: PhantomData }
    }

    #[inline(always)]
    unsafe fn apply<const N: usize>(&self, items: [T; N]) -> [F::Out; N] {
        // SAFETY: the memory behind this output, which the caller keeps alive, includes the op's.
        array!(|k| unsafe { self.op.apply((items[k],)) })
    }
}

impl<O: Raw, F: Copy, T: Copy> Raw for MapOut<O, F, T> {
    const FOOTPRINT: Footprint = O::FOOTPRINT;

    alongside!(base);
}

impl<O: RawOutput, F: RawOp<(T,), Out = O::Item>, T: Copy> RawOutput for MapOut<O, F, T> {
    type Item = T;

    #[inline(always)]
    unsafe fn put(&self, index: usize, item: T) {
        // SAFETY: this adaptor has the slots and alignment of `base`, and the job keeps the op's buffers alive.
        unsafe { self.base.put(index, self.op.apply((item,))) }
    }

    #[inline(always)]
    unsafe fn put_to<const N: usize>(&self, first: usize, writer: &impl Writer<N>, items: [T; N]) {
        // SAFETY: this adaptor lists the operands of `base` and no others, so `first` is that of `base` too.
        unsafe { self.base.put_to(first, writer, self.apply(items)) }
    }

    #[inline(always)]
    unsafe fn put_vector<const N: usize>(&self, index: usize, items: [T; N]) {
        // SAFETY: this adaptor has the slots and alignment of `base`, and the job keeps the op's buffers alive.
        unsafe { self.base.put_vector(index, self.apply(items)) }
    }
}

/// Applies an op of two arguments to pairs.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Combine<F>(pub F);
describe!(iter::Combine<F> as "<$0>");

impl<A, B, F: RawOp<(A, B)>> RawOp<((A, B),)> for Combine<F> {
    type Out = F::Out;
    type Precision = super::precision::Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, (pair,): ((A, B),)) -> F::Out {
        // SAFETY: the job keeps the buffers that the op has captured alive and unwritten.
        unsafe { self.0.apply(pair) }
    }
}

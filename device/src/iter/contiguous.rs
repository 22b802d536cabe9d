//! Items that lie side by side in memory.

use super::{Footprint, Raw, RawInput, RawOutput, RawUpdate, Reader, Writer};
use crate::cache::{self, CacheModifier, StoreModifier, StoreOperator};
use crate::memory::{load, store_as, word};
use crate::unroll::array;
use crate::{arch, thread};
use core::marker::PhantomData;
use core::mem::MaybeUninit;

/// What one prefetch brings.
const LINE_BYTES: usize = 128;

/// An array, read with the cache policy `M`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Contiguous<T, M = cache::NonCoherent>(*const T, PhantomData<M>);
describe!(iter::Contiguous<T, M> as "<$0, $1>");

/// An array to write, with the cache policy `M`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ContiguousOut<T, M = cache::WriteBack>(*mut T, PhantomData<M>);
describe!(iter::ContiguousOut<T, M> as "<$0, $1>");

impl<T, M> ContiguousOut<T, M> {
    /// The array that starts at `first`.
    pub fn new(first: *mut T) -> Self {
        Self(first, PhantomData)
    }
}

impl<T, M> Contiguous<T, M> {
    /// The array that starts at `first`.
    #[inline(always)]
    pub fn new(first: *const T) -> Self {
        Self(first, PhantomData)
    }
}

impl<T: Copy, M: CacheModifier> Raw for Contiguous<T, M> {
    const FOOTPRINT: Footprint = Footprint::array::<T>();

    #[inline(always)]
    fn prefetch(&self, index: usize, count: usize) {
        let mut at = (thread::thread_idx_x() * LINE_BYTES) as u32;
        while at < (count * size_of::<T>()) as u32 {
            arch::keep_rolled();
            arch::prefetch(self.0.wrapping_add(index).cast::<u8>().wrapping_add(at as usize));
            at += (crate::tuning::THREADS * LINE_BYTES) as u32;
        }
    }

    #[inline(always)]
    fn is_aligned(&self, index: usize, width: usize) -> bool {
        size_of::<T>() == 0
            || self.0.wrapping_add(index).addr().is_multiple_of(word(width * size_of::<T>()))
    }
}

impl<T: Copy, M: CacheModifier> RawInput for Contiguous<T, M> {
    type Item = T;
    type Fetched = T;
    const IS_ARRAY: bool = matches!(M::OPERATOR, cache::Operator::Nc);
    const IS_PLAIN: bool = true;

    #[inline(always)]
    fn array_at(&self, index: usize) -> *const u8 {
        self.0.wrapping_add(index).cast()
    }

    #[inline(always)]
    unsafe fn fetch(&self, index: usize) -> T {
        // SAFETY: the host has checked `index` against the array's length, and the job keeps the array alive.
        unsafe { load::<T, M, false>(self.0.add(index)) }
    }

    #[inline(always)]
    unsafe fn fetch_vector<const N: usize>(&self, index: usize) -> [T; N] {
        // SAFETY: the host has checked the indices against the array's length, and the kernel has checked
        // `is_aligned`.
        unsafe { load::<[T; N], M, true>(self.0.add(index).cast()) }
    }

    #[inline(always)]
    unsafe fn fetch_unaligned<const N: usize>(&self, index: usize) -> [T; N] {
        // SAFETY: the host has checked the indices against the array's length. Each word is aligned and has a byte of these
        // items, so it cannot fault, and its other bytes are dropped.
        unsafe {
            if const { N == 1 || size_of::<[T; N]>() != 4 } {
                return array!(|k| self.fetch(index + k));
            }
            // In this form, the compiler sees that runs with the same `index % N` are aligned alike.
            let skew = (self.0.addr() as u32).wrapping_add((index % N * size_of::<T>()) as u32) % 4;
            let low = self.0.add(index).cast::<MaybeUninit<u32>>().wrapping_byte_sub(skew as usize);
            let words = array!(|k| load::<_, M, true>(low.wrapping_add(k.min(skew as usize))));
            core::mem::transmute_copy(&arch::bytes_from(words, skew))
        }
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

impl<T: Copy, M: StoreModifier> Raw for ContiguousOut<T, M> {
    const FOOTPRINT: Footprint = match M::OPERATOR {
        StoreOperator::Wb => Footprint::array::<T>(),
        _ => Footprint::array::<T>().by_index(),
    };

    #[inline(always)]
    fn is_aligned(&self, index: usize, width: usize) -> bool {
        self.current().is_aligned(index, width)
    }
}

impl<T: Copy, M: StoreModifier> RawUpdate for ContiguousOut<T, M> {
    // The read-only path is not for memory that the kernel writes.
    type Current = Contiguous<T, cache::All>;
    type Columns = ContiguousOut<T>;

    fn columns(array: &mut dyn FnMut(usize) -> *mut u8) -> Self::Columns {
        ContiguousOut::new(array(size_of::<T>()).cast())
    }

    #[inline(always)]
    fn current(&self) -> Self::Current {
        Contiguous::new(self.0)
    }
}

impl<T: Copy, M: StoreModifier> RawOutput for ContiguousOut<T, M> {
    type Item = T;

    #[inline(always)]
    unsafe fn put(&self, index: usize, item: T) {
        // SAFETY: the host has checked `index` against the array's length, and the job keeps the array alive.
        unsafe { store_as::<T, M, false>(self.0.add(index), item) }
    }

    #[inline(always)]
    unsafe fn put_streaming(&self, index: usize, item: T) {
        // SAFETY: the host has checked `index` against the array's length, and the job keeps the array alive.
        unsafe {
            if const { matches!(M::OPERATOR, StoreOperator::Wb) } {
                store_as::<T, cache::Streaming, false>(self.0.add(index), item)
            } else {
                self.put(index, item)
            }
        }
    }

    #[inline(always)]
    unsafe fn put_to<const N: usize>(&self, first: usize, writer: &impl Writer<N>, items: [T; N]) {
        // SAFETY: the operand is this array's.
        unsafe { writer.put(first, items) }
    }

    #[inline(always)]
    unsafe fn put_vector<const N: usize>(&self, index: usize, items: [T; N]) {
        // SAFETY: the host has checked the indices against the array's length, and the kernel has checked
        // `is_aligned`.
        unsafe { store_as::<[T; N], M, true>(self.0.add(index).cast(), items) }
    }
}

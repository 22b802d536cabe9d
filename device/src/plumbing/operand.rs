//! Reading and writing a sequence by its operands instead of by its index.
//!
//! An operand is a number that changes by a fixed step along each axis of a job's shape: an address
//! in an array, the index in C order, or one coordinate. A kernel that tracks its iterators'
//! operands can visit the items in any order. They are numbered from left to right, inputs first.

use crate::cache::CacheModifier;
use crate::memory::{load, store};
use crate::unroll::{array, each};

/// The most operands that such a kernel tracks.
pub const MAX_OPERANDS: usize = 12;

/// Gives an input's operands for `N` items.
pub trait Reader<const N: usize> {
    /// The items at an operand that is an address.
    ///
    /// # Safety
    /// The operand is that of an array of `T`, which is alive.
    unsafe fn items<T: Copy, M: CacheModifier>(&self, operand: usize) -> [T; N];

    /// The values of an operand that is an index or a coordinate.
    fn indices(&self, operand: usize) -> [usize; N];

    /// The values of a coordinate along any axis but the last. If a reader gives one value `N` times, what an
    /// op does with it, such as a look-up, is done once.
    #[inline(always)]
    fn slow_coordinates(&self, operand: usize) -> [usize; N] {
        self.indices(operand)
    }
}

/// Where `N` items are, for each of `M` operands. It reads and writes global memory.
#[derive(Clone, Copy, Debug)]
pub struct Vector<'a, const M: usize> {
    /// Each operand's value for the first item.
    pub first: [isize; M],
    /// How the operands go on from there.
    pub steps: &'a Steps,
}

/// How each operand changes from one item of a vector to the next.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Steps {
    /// In bytes, for arrays.
    pub strides: [isize; MAX_OPERANDS],
    /// A bit for each array whose vectors are dense, and aligned to the widest word that divides them.
    pub vectors: u32,
}

impl<const M: usize> Vector<'_, M> {
    #[inline(always)]
    fn at(&self, operand: usize, k: usize) -> usize {
        (self.first[operand] + k as isize * self.steps.strides[operand]) as usize
    }

    #[inline(always)]
    fn is_vector(&self, operand: usize) -> bool {
        self.steps.vectors & 1 << operand != 0
    }
}

/// Takes an output's items, `N` at a time.
pub trait Writer<const N: usize> {
    /// Writes the items at an operand that is an address.
    ///
    /// # Safety
    /// The operand is that of an array of `T`, which is alive and which only this thread uses there.
    unsafe fn put<T: Copy>(&self, operand: usize, items: [T; N]);
}

impl<const N: usize, const OPERANDS: usize> Reader<N> for Vector<'_, OPERANDS> {
    #[inline(always)]
    unsafe fn items<T: Copy, M: CacheModifier>(&self, operand: usize) -> [T; N] {
        // SAFETY: the caller names an operand that is an array of `T`, and `vectors` says whether its items are
        // aligned.
        unsafe {
            if const { size_of::<[T; N]>() > align_of::<T>() } && self.is_vector(operand) {
                return load::<_, M, true>(self.first[operand] as *const _);
            }
            array!(|k| load::<T, M, false>(self.at(operand, k) as *const T))
        }
    }

    #[inline(always)]
    fn indices(&self, operand: usize) -> [usize; N] {
        array!(|k| self.at(operand, k))
    }
}

impl<const N: usize, const M: usize> Writer<N> for Vector<'_, M> {
    #[inline(always)]
    unsafe fn put<T: Copy>(&self, operand: usize, items: [T; N]) {
        // SAFETY: the caller names an operand that is an array of `T`, and `vectors` says whether its items are
        // aligned.
        unsafe {
            if const { size_of::<[T; N]>() > align_of::<T>() } && self.is_vector(operand) {
                return store::<_, true>(self.first[operand] as *mut _, items);
            }
            each!(N, |k| store::<T, false>(self.at(operand, k) as *mut T, items[k]));
        }
    }
}

/// Reads a vector in which every array is known to be a vector.
pub(crate) struct AlignedVector<'a, const M: usize>(pub(crate) Vector<'a, M>);

impl<const N: usize, const OPERANDS: usize> Reader<N> for AlignedVector<'_, OPERANDS> {
    #[inline(always)]
    unsafe fn items<T: Copy, M: CacheModifier>(&self, operand: usize) -> [T; N] {
        // SAFETY: the caller names an operand that is an array of `T`, and `self` is made only for aligned
        // vectors.
        unsafe { load::<_, M, true>(self.0.first[operand] as *const _) }
    }

    #[inline(always)]
    fn indices(&self, operand: usize) -> [usize; N] {
        self.0.indices(operand)
    }
}

/// Writes vectors at these addresses. If `WIDE` they are vectors, as in [`Steps::vectors`].
pub(crate) struct Dense<const M: usize, const WIDE: bool>(pub(crate) [isize; M]);

impl<const N: usize, const M: usize, const WIDE: bool> Writer<N> for Dense<M, WIDE> {
    #[inline(always)]
    unsafe fn put<T: Copy>(&self, operand: usize, items: [T; N]) {
        // SAFETY: the caller names an operand that is an array of `T`, and `self` is made only for aligned
        // vectors.
        unsafe { store::<_, WIDE>(self.0[operand] as *mut _, items) }
    }
}

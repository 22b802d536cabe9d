//! The ops by which entries are made, sorted and folded.

use super::hash_of;
use crate::group::Folding;
use crate::key::SortKey;
use crate::op::{RawOp, Unchanged};
use core::marker::PhantomData;

/// The op that gives the hash of an entry's key.
#[derive(Clone, Copy, Debug, Default)]
pub struct HashOfKey;
describe!(kernel::aggregate::HashOfKey);

impl<K: SortKey, V> RawOp<((K, V),)> for HashOfKey {
    type Out = u32;
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, ((key, _),): ((K, V),)) -> u32 {
        hash_of(key)
    }
}

/// The op that makes a pair's value a total of the fold `F`.
#[derive(Clone, Copy, Debug)]
pub struct WidenValue<F>(pub PhantomData<F>);
describe!(kernel::aggregate::WidenValue<F> as "<$0>");

impl<F> Default for WidenValue<F> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<K: Copy, T, F: Folding<T>> RawOp<((K, T),)> for WidenValue<F> {
    type Out = (K, F::Total);
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, ((key, value),): ((K, T),)) -> Self::Out {
        (key, F::widen(value))
    }
}

/// The op that makes such a total a `T` again.
#[derive(Clone, Copy, Debug)]
pub struct RoundValue<T, F>(pub PhantomData<(T, F)>);
describe!(kernel::aggregate::RoundValue<T, F> as "<$0, $1>");

impl<T, F> Default for RoundValue<T, F> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<K: Copy, T: Copy, F: Folding<T>> RawOp<((K, F::Total),)> for RoundValue<T, F> {
    type Out = (K, T);
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, ((key, total),): ((K, F::Total),)) -> (K, T) {
        (key, F::round(total))
    }
}

/// The op that folds two totals of a fold of `T`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Merge<T, F>(pub F, pub PhantomData<T>);
describe!(kernel::aggregate::Merge<T, F> as "<$0, $1>");

impl<T: Copy, F: Folding<T>> RawOp<(F::Total, F::Total)> for Merge<T, F> {
    type Out = F::Total;
    type Precision = Unchanged;
    const COMMUTES: bool = F::COMMUTES;

    #[inline(always)]
    unsafe fn apply(&self, (a, b): (F::Total, F::Total)) -> F::Total {
        // SAFETY: the job keeps the buffers that the op has captured alive and unwritten.
        unsafe { self.0.merge(a, b) }
    }
}

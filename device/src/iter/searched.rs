//! Where values belong in a sorted sequence.

use super::{Footprint, Raw, RawInput, alongside};
use crate::arch;
use crate::op::CompareOp;
use crate::unroll::{array, each, inlined};
use core::hint::select_unpredictable;
use num_traits::{AsPrimitive, PrimInt};

/// The first number from `low` for which `holds` fails, or else `high`.
#[inline(always)]
pub(crate) fn search<P: PrimInt>(mut low: P, mut high: P, holds: impl Fn(P) -> bool) -> P {
    while low < high {
        arch::keep_rolled();
        let probe = low + ((high - low) >> 1);
        let is_after = holds(probe);
        (low, high) = (
            select_unpredictable(is_after, probe + P::one(), low),
            select_unpredictable(is_after, high, probe),
        );
    }
    low
}

/// As [`search`] from 0, in few steps if the answer is small.
#[inline(always)]
pub(crate) fn gallop<P: PrimInt>(most: P, holds: impl Fn(P) -> bool) -> P {
    let (mut low, mut probe) = (P::zero(), P::zero());
    while probe < most && holds(probe) {
        arch::keep_rolled();
        (low, probe) = (probe + P::one(), probe + probe + P::one());
    }
    search(low, probe.min(most), holds)
}

/// `N` binary searches side by side: for each `k`, the first index below `len` for which
/// `is_before(k, item)` fails, or else `len`.
///
/// # Safety
/// `sorted` has `len` items.
#[inline(always)]
pub(crate) unsafe fn partition_points<
    S: RawInput,
    P: PrimInt + AsPrimitive<usize>,
    const N: usize,
>(
    sorted: &S,
    len: P,
    is_before: impl Fn(usize, S::Item) -> bool,
) -> [P; N] {
    // Each answer is one of the `places` from its start.
    let (mut starts, mut places) = ([P::zero(); N], len + P::one());
    while places > P::one() {
        let half = places >> 1;
        // SAFETY: a start plus `places` is at most `len + 1`.
        let probes: [_; N] =
            array!(|k| unsafe { sorted.fetch((starts[k] + (half - P::one())).as_()) });
        each!(N, |k| {
            // SAFETY: `probes[k]` was fetched from `sorted` at an index below `len`.
            let is_before = is_before(k, unsafe { sorted.finish(probes[k]) });
            starts[k] = core::hint::select_unpredictable(is_before, starts[k] + half, starts[k]);
        });
        places = places - half;
    }
    starts
}

/// Item `i` is the index of the first sorted item that is not before `values[i]`, or if `UPPER`,
/// that is after it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Searched<S, V, F, const UPPER: bool> {
    /// What is searched.
    pub sorted: S,
    /// The most items that it can have.
    pub len: usize,
    /// What is searched for.
    pub values: V,
    /// The order.
    pub less: F,
}
describe!(iter::Searched<S, V, F; const UPPER: bool> as "<$0, $1, $2, { $3 != 0 }>");

impl<T: Copy, S: RawInput<Item = T>, V: RawInput<Item = T>, F: CompareOp<T>, const UPPER: bool>
    Searched<S, V, F, UPPER>
{
    #[inline(always)]
    unsafe fn search<const N: usize>(&self, values: [T; N]) -> [usize; N] {
        // SAFETY: the caller keeps the memory alive.
        unsafe {
            partition_points(
                &self.sorted,
                self.sorted.len_within(self.len),
                #[inline(always)]
                |k, item| {
                    if UPPER {
                        !self.less.apply((values[k], item))
                    } else {
                        self.less.apply((item, values[k]))
                    }
                },
            )
        }
    }
}

impl<S: Raw, V: Raw, F: Copy, const UPPER: bool> Raw for Searched<S, V, F, UPPER> {
    const FOOTPRINT: Footprint = V::FOOTPRINT.and(S::FOOTPRINT.looked_up()).by_index();

    alongside!(values);
}

impl<T: Copy, S: RawInput<Item = T>, V: RawInput<Item = T>, F: CompareOp<T>, const UPPER: bool>
    RawInput for Searched<S, V, F, UPPER>
{
    type Item = usize;
    type Fetched = usize;

    #[inline(always)]
    unsafe fn fetch(&self, index: usize) -> Self::Fetched {
        // SAFETY: this iterator is as long as `values`, and `search` stays within the sorted input's length.
        unsafe { self.search([self.values.get(index)])[0] }
    }

    #[inline(always)]
    unsafe fn fetch_vector<const N: usize>(&self, index: usize) -> [Self::Fetched; N] {
        // SAFETY: this iterator is as long as `values`, and `search` stays within the sorted input's length.
        unsafe { self.search(self.values.finish_all(self.values.fetch_vector(index))) }
    }

    #[inline(always)]
    unsafe fn finish(&self, fetched: Self::Fetched) -> Self::Item {
        fetched
    }
}

/// Each lower bound with the upper bound, which is looked for from there.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Ranges<S, V, F>(pub Searched<S, V, F, false>);
describe!(iter::Ranges<S, V, F> as "<$0, $1, $2>");

impl<T: Copy, S: RawInput<Item = T>, V: RawInput<Item = T>, F: CompareOp<T>> Ranges<S, V, F> {
    #[inline(always)]
    unsafe fn search<const N: usize>(&self, values: [T; N]) -> [(usize, usize); N] {
        let Searched { sorted, len, less, .. } = &self.0;
        // SAFETY: the caller keeps the memory alive, and each probe is below the sorted input's length.
        unsafe {
            let (starts, len) = (self.0.search(values), sorted.len_within(*len));
            array!(|k| {
                let is_equal = inlined!(
                    |later: usize| !less.apply((values[k], sorted.get(starts[k] + later)))
                );
                (starts[k], starts[k] + gallop(len - starts[k], is_equal))
            })
        }
    }
}

impl<S: Raw, V: Raw, F: Copy> Raw for Ranges<S, V, F> {
    const FOOTPRINT: Footprint = Searched::<S, V, F, false>::FOOTPRINT;

    alongside!(0);
}

impl<T: Copy, S: RawInput<Item = T>, V: RawInput<Item = T>, F: CompareOp<T>> RawInput
    for Ranges<S, V, F>
{
    type Item = (usize, usize);
    type Fetched = (usize, usize);

    #[inline(always)]
    unsafe fn fetch(&self, index: usize) -> Self::Fetched {
        // SAFETY: this iterator is as long as the values.
        unsafe { self.search([self.0.values.get(index)])[0] }
    }

    #[inline(always)]
    unsafe fn fetch_vector<const N: usize>(&self, index: usize) -> [Self::Fetched; N] {
        // SAFETY: this iterator is as long as the values, and has their alignment.
        unsafe { self.search(self.0.values.finish_all(self.0.values.fetch_vector(index))) }
    }

    #[inline(always)]
    unsafe fn finish(&self, fetched: Self::Fetched) -> Self::Item {
        fetched
    }
}

//! Items that each give as many as they ask for.
//!
//! An expansion is a [`FilterIterator`] whose adaptors start from [`Steps`], and not from an input. Its rows are kept beside
//! those, and the jobs that end it run the two together.

use super::DeviceIterator;
use super::filter::{FilterIterator, OnPresent};
use crate::error::Result;
use crate::layout::Extent;
use crate::op::Op;
use crate::runtime::Binder;
use crate::util::opaque_debug;
use std::marker::PhantomData;
use warpiter_device::DeviceValue;
use warpiter_device::iter::{Index, RawInput};
use warpiter_device::kernel::expand as raw;

/// The rows of an expansion or a join.
#[derive(Clone, Copy)]
pub struct Expanded<S>(pub(crate) S);

/// Rows that may be absent, and the op that gives each one's count.
#[derive(Clone, Copy)]
pub struct ByCount<I, F, S = ()> {
    pub(crate) rows: FilterIterator<I, S>,
    pub(crate) count: F,
}

/// Stands for the pairs of a row's value and an item's number.
#[derive(Clone, Copy)]
pub struct Steps<V>(PhantomData<V>);

opaque_debug!(Expanded [S] [S]; ByCount [I, F, S] [I, F, S]; Steps [V] [V];);

// SAFETY: the iterator has no indices, and reads no memory.
unsafe impl<V: DeviceValue> DeviceIterator for Steps<V> {
    type Item = Option<(V, usize)>;
    type Raw = raw::Steps<V>;

    fn extent(&self) -> Result<Extent<'_>> {
        Ok(Extent::flat(0))
    }

    fn bind(&self, _: &mut Binder) -> Self::Raw {
        raw::Steps(PhantomData)
    }
}

/// The adaptors that follow an expansion of rows with values of type `V`.
pub trait Tail<V>: DeviceIterator<Raw: RawInput<Fetched = (V, usize)>> {
    /// Whether any of them is a filter, so that an item's slot is not its position.
    const FILTERS: bool;
}

impl<V: DeviceValue> Tail<V> for Steps<V> {
    const FILTERS: bool = false;
}

impl<V, T: DeviceValue, I: Tail<V, Item = Option<T>>, F: Op<(T,), Out = bool>> Tail<V>
    for OnPresent<I, F, true>
{
    const FILTERS: bool = true;
}

impl<V, T: DeviceValue, I: Tail<V, Item = Option<T>>, F: Op<(T,)>> Tail<V>
    for OnPresent<I, F, false>
{
    const FILTERS: bool = I::FILTERS;
}

/// The expansion of some rows, before any adaptor.
pub(crate) type Expansion<V, S> = FilterIterator<Steps<V>, Expanded<S>>;

pub(crate) fn expansion<V, S>(rows: S) -> Expansion<V, S> {
    FilterIterator(Steps(PhantomData), Expanded(rows))
}

impl<T: DeviceValue, I: DeviceIterator<Item = Option<T>>, S> FilterIterator<I, S> {
    /// See [`DeviceIterator::expand`].
    pub fn expand<F: Op<(T,), Out: Index>>(self, count: F) -> Expansion<T, ByCount<I, F, S>> {
        expansion(ByCount { rows: self, count })
    }
}

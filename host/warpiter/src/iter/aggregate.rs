//! The groups that `group_reduce` and `distinct` make. These types only describe work, and `algorithm` gives them their endings.

use super::{DeviceIterator, FilterIterator, OnPresent};
use crate::op::{Builtin, Op, builtin};
use crate::util::opaque_debug;
use std::marker::PhantomData;
use warpiter_device::DeviceValue;
use warpiter_device::kernel::aggregate::{RoundValue, WidenValue};
use warpiter_device::key::SortKey;
use warpiter_device::op::{Identity, KeyAlone, NoValue, OfKey, Precision, RawOp};

/// One item for each distinct key, from [`group_reduce`](DeviceIterator::group_reduce) or
/// [`distinct`](DeviceIterator::distinct). It ends in `store`, `to_vec` or `count`.
#[must_use = "groups are lazy"]
pub struct Aggregation<I, S, T, F, E> {
    /// Pairs of a key and a total.
    pub(crate) entries: FilterIterator<I, S>,
    /// The fold of values of type `T`.
    pub(crate) op: F,
    pub(crate) value: PhantomData<T>,
    /// The op that makes an item of a group's key and total.
    pub(crate) finish: E,
    pub(crate) is_sorted: bool,
    pub(crate) is_any_order: bool,
}

opaque_debug!(Aggregation [I, S, T, F, E] [I, S, T, F, E];);

/// Says of a filter that it keeps every item.
#[derive(Clone, Copy, Debug)]
pub struct Unfiltered;

impl<I, S, T, F, E> Aggregation<I, S, T, F, E> {
    pub(crate) fn new(entries: FilterIterator<I, S>, op: F, finish: E) -> Self {
        Self { entries, op, value: PhantomData, finish, is_sorted: false, is_any_order: false }
    }

    /// Puts the groups in ascending order of key, as [`radix_sort`](crate::radix_sort) has it.
    pub fn sorted(self) -> Self {
        Self { is_sorted: true, ..self }
    }

    /// Lets a group take its values in any order, as it can anyway if the op is known to commute.
    pub fn any_order(self) -> Self {
        Self { is_any_order: true, ..self }
    }
}

type RawOf<F, T> = <F as Op<(T, T)>>::Raw;
/// The type in which a fold of `T` by `F` keeps its totals.
type Total<F, T> = <<RawOf<F, T> as RawOp<(T, T)>>::Precision as Precision<T>>::Total;
pub(super) type Reduced<I, S, K, T, F> = Aggregation<
    OnPresent<I, Builtin<((K, T),), WidenValue<RawOf<F, T>>>, false>,
    S,
    T,
    F,
    Builtin<((K, Total<F, T>),), RoundValue<T, RawOf<F, T>>>,
>;
pub(super) type Distinct<I, S, K> = Aggregation<
    OnPresent<I, Builtin<(K,), KeyAlone>, false>,
    S,
    (),
    Builtin<((), ()), NoValue>,
    Builtin<((K, ()),), OfKey<Identity>>,
>;

impl<K: SortKey, T: DeviceValue, I: DeviceIterator<Item = Option<(K, T)>>, S> FilterIterator<I, S> {
    /// See [`DeviceIterator::group_reduce`].
    pub fn group_reduce<F: Op<(T, T), Out = T>>(self, op: F) -> Reduced<I, S, K, T, F> {
        Aggregation::new(self.map(builtin()), op, builtin())
    }
}

impl<K: SortKey, I: DeviceIterator<Item = Option<K>>, S> FilterIterator<I, S> {
    /// See [`DeviceIterator::distinct`].
    pub fn distinct(self) -> Distinct<I, S, K> {
        Aggregation::new(self.map(builtin()), builtin(), builtin())
    }

    /// See [`DeviceIterator::count_distinct`].
    pub fn count_distinct(self) -> CountAggregation<Distinct<I, S, K>> {
        self.distinct().count()
    }
}

/// The job that counts the groups of an [`Aggregation`]. It waits for its result.
#[must_use = "a job does nothing until it is run"]
pub struct CountAggregation<A>(pub(crate) A);

opaque_debug!(CountAggregation [A] [A];);

impl<I, S, T, F, E> Aggregation<I, S, T, F, E> {
    /// The number of groups, which is the room that `store` needs.
    pub fn count(self) -> CountAggregation<Self> {
        CountAggregation(self)
    }
}

//! The jobs that end a chain of adaptors. These types only describe work, and `algorithm` makes each of them a `Job`.

use super::{DeviceIterator, FilterIterator};
use crate::util::opaque_debug;

/// The job of [`to_vec`](DeviceIterator::to_vec). It waits for its result.
#[must_use = "a job does nothing until it is run"]
pub struct Collect<I>(pub(crate) I);

/// The job of [`to_buffer`](DeviceIterator::to_buffer). It waits only if the length is on the device.
#[must_use = "a job does nothing until it is run"]
pub struct ToBuffer<I>(pub(crate) I);

/// The job of [`count`](DeviceIterator::count). It waits only if the length is on the device.
#[must_use = "a job does nothing until it is run"]
pub struct Length<I>(pub(crate) I);

/// The job of [`position`](DeviceIterator::position), [`find`](DeviceIterator::find),
/// [`any`](DeviceIterator::any) and [`all`](DeviceIterator::all). It waits for its result.
#[must_use = "a job does nothing until it is run"]
pub struct Find<I, F, Q> {
    pub(crate) input: I,
    pub(crate) predicate: F,
    pub(crate) question: Q,
}

/// The job of [`reduce`](DeviceIterator::reduce), [`min`](DeviceIterator::min) and
/// [`max`](DeviceIterator::max). It waits for its result.
#[must_use = "a job does nothing until it is run"]
pub struct Reduce<I, F, const COMMUTATIVE: bool = false> {
    pub(crate) input: I,
    pub(crate) op: F,
}

/// The job of [`sum`](DeviceIterator::sum) and [`product`](DeviceIterator::product). It waits for
/// its result.
#[must_use = "a job does nothing until it is run"]
pub struct Total<I: DeviceIterator, F> {
    pub(crate) fold: Reduce<I, F>,
    pub(crate) if_empty: I::Item,
}

/// The job of [`reduce_by_index`](DeviceIterator::reduce_by_index).
#[must_use = "a job does nothing until it is run"]
pub struct ReduceByIndex<I, O, F, S = ()> {
    pub(crate) items: FilterIterator<I, S>,
    pub(crate) table: O,
    pub(crate) op: F,
    pub(crate) is_any_order: bool,
}

opaque_debug! {
    ReduceByIndex [I, O, F, S] [I, O, F, S];
    Collect [I] [I];
    ToBuffer [I] [I];
    Length [I] [I];
    Find [I, F, Q] [I, F, Q];
    Reduce [I, F, const C: bool] [I, F, C];
    Total [I: DeviceIterator, F] [I, F];
}

impl<I: DeviceIterator, F> Total<I, F> {
    pub(super) fn new(input: I, op: F, if_empty: I::Item) -> Self {
        Self { fold: Reduce { input, op }, if_empty }
    }
}

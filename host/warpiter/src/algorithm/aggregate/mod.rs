//! The jobs that end `group_reduce` and `distinct`.

mod cpu;
mod expanded;
mod scratch;
mod steps;

use super::Job;
use super::collect::{CollectCounted, IntoBuffer};
use super::storage::TempStorage;
use crate::cpu::panics::with_stack_for;
use crate::error::Result;
use crate::iter::aggregate::Unfiltered;
use crate::iter::{Aggregation, CountAggregation, DeviceIterator};
use crate::memory::{Buffer, SliceMut, fetch};
use crate::op::{Builtin, Op};
use crate::output::{DiscardIterator, Output, TransformOutputIterator};
use crate::runtime::Stream;
use crate::util::opaque_debug;
use std::marker::PhantomData;
use steps::Steps;
use warpiter_device::DeviceValue;
use warpiter_device::desc::Desc;
use warpiter_device::group::Folding;
use warpiter_device::key::SortKey;

/// What the endings of an aggregation need of it, wherever its entries come from.
pub trait Aggregate: Send + Sync {
    /// What stands for a group.
    type Item: DeviceValue;

    fn store<O: Output<Item = Self::Item>, C: Output<Item = usize>>(
        &self,
        stream: &Stream,
        storage: TempStorage<'_>,
        outputs: (O, C),
    ) -> Result<()>;

    /// The storage for a store to an output with so many slots.
    fn store_bytes(&self, room: impl FnOnce() -> Result<usize>) -> Result<usize>;

    /// The kernels of a store, and of [`room`](Self::room).
    fn store_kernels<O: Output<Item = Self::Item>, C: Output<Item = usize>>() -> Vec<&'static Desc>;

    /// Waits for the number of groups.
    fn count(&self, stream: &Stream, storage: TempStorage<'_>) -> Result<usize>;

    /// The storage for that. A job that cannot know its size takes none.
    fn count_bytes(&self) -> Result<usize>;

    fn count_kernels() -> Vec<&'static Desc>;

    /// Enough slots for the groups. It can wait for their number.
    fn room(&self, stream: &Stream) -> Result<usize>;
}

impl<I, S, T, F, E> Aggregation<I, S, T, F, E> {
    fn steps<K, V, const FILTERS: bool>(&self) -> Steps<'_, K, V, T, F, FILTERS> {
        Steps {
            op: &self.op,
            is_sorted: self.is_sorted,
            is_any_order: self.is_any_order,
            entry: PhantomData,
        }
    }
}

/// Implements the trait for entries that have indices, and that a filter has or has not thinned.
macro_rules! listed {
    ($($kind:ty, $filters:literal;)*) => {$(
        impl<K: SortKey, V: DeviceValue, I, T: DeviceValue, F, E> Aggregate for Aggregation<I, $kind, T, F, E>
        where
            I: DeviceIterator<Item = Option<(K, V)>>,
            F: Op<(T, T), Out = T, Raw: Folding<T, Total = V>>,
            E: Op<((K, V),)>,
        {
            type Item = E::Out;

            fn store<O: Output<Item = E::Out>, C: Output<Item = usize>>(
                &self,
                stream: &Stream,
                storage: TempStorage<'_>,
                (output, count): (O, C),
            ) -> Result<()> {
                let (steps, output) = (self.steps::<K, V, $filters>(), TransformOutputIterator::new(&self.finish, output));
                with_stack_for::<(K, V)>(|| steps.run((stream, storage), &self.entries.0, (&output, &count)))
            }

            fn store_bytes(&self, _: impl FnOnce() -> Result<usize>) -> Result<usize> {
                self.count_bytes()
            }

            fn store_kernels<O: Output<Item = E::Out>, C: Output<Item = usize>>() -> Vec<&'static Desc> {
                Steps::<K, V, T, F, $filters>::kernels::<I, TransformOutputIterator<Builtin<((K, V),), E::Raw>, O, (K, V)>, C>()
            }

            fn count(&self, stream: &Stream, storage: TempStorage<'_>) -> Result<usize> {
                let (steps, output) = (self.steps::<K, V, $filters>(), DiscardIterator::new());
                let run = |count: SliceMut<'_, usize>| {
                    with_stack_for::<(K, V)>(|| steps.run((stream, storage), &self.entries.0, (&output, &count)))
                };
                // SAFETY: steps that succeed have written their count.
                unsafe { fetch(stream, run) }
            }

            fn count_bytes(&self) -> Result<usize> {
                Steps::<K, V, T, F, $filters>::scratch_bytes::<I>(self.entries.0.extent()?.len()?)
            }

            fn count_kernels() -> Vec<&'static Desc> {
                Steps::<K, V, T, F, $filters>::kernels::<I, DiscardIterator<(K, V)>, SliceMut<'_, usize>>()
            }

            fn room(&self, _: &Stream) -> Result<usize> {
                self.entries.0.extent()?.len()
            }
        }
    )*};
}
listed! {
    Unfiltered, false;
    (), true;
}

/// The job that stores the groups of an [`Aggregation`].
#[must_use = "a job does nothing until it is run"]
pub struct StoreAggregation<A, O, C> {
    pub(super) groups: A,
    pub(super) output: O,
    pub(super) count: C,
}

/// The job that copies the groups of an [`Aggregation`] to the host. It waits for its result.
#[must_use = "a job does nothing until it is run"]
pub struct CollectAggregation<A>(pub(super) A);

opaque_debug!(StoreAggregation [A, O, C] [A, O, C]; CollectAggregation [A] [A];);

impl<I, S, T, F, E> Aggregation<I, S, T, F, E>
where
    Self: Aggregate,
{
    /// Writes the groups to the start of `output`, and their number to `count`. Slots after the count stay as they are.
    ///
    /// # Errors
    /// [`OutputTooShort`](crate::Error::OutputTooShort) at the next wait if the output has too few slots, and
    /// [`TooShort`](crate::Error::TooShort) if `count` has no slot.
    pub fn store<O: Output<Item = <Self as Aggregate>::Item>, C: Output<Item = usize>>(
        self,
        output: O,
        count: C,
    ) -> StoreAggregation<Self, O, C> {
        StoreAggregation { groups: self, output, count }
    }

    /// Copies the groups to the host.
    pub fn to_vec(self) -> CollectAggregation<Self> {
        CollectAggregation(self)
    }

    /// Stores the groups in a new buffer of just their number, for which it waits.
    pub fn to_buffer(self) -> IntoBuffer<CollectAggregation<Self>> {
        IntoBuffer(self.to_vec())
    }
}

impl<A: Aggregate> CountAggregation<A> {
    /// Leaves the count in the first slot of `output` instead. It does not wait, except after an expansion or a join.
    pub fn store<C: Output<Item = usize>>(
        self,
        output: C,
    ) -> StoreAggregation<A, DiscardIterator<A::Item>, C> {
        StoreAggregation { groups: self.0, output: DiscardIterator::new(), count: output }
    }
}

impl<A: Aggregate, O: Output<Item = A::Item>, C: Output<Item = usize>> Job
    for StoreAggregation<A, O, C>
{
    type Output = ();

    fn run_with(self, stream: &Stream, storage: TempStorage<'_>) -> Result<()> {
        self.groups.store(stream, storage, (self.output, self.count))
    }

    fn scratch_bytes(&self) -> Result<usize> {
        self.groups.store_bytes(|| self.output.extent()?.len())
    }

    fn kernels() -> Vec<&'static Desc> {
        A::store_kernels::<O, C>()
    }
}

impl<A: Aggregate> Job for CountAggregation<A> {
    type Output = usize;

    fn run_with(self, stream: &Stream, storage: TempStorage<'_>) -> Result<usize> {
        self.0.count(stream, storage)
    }

    fn scratch_bytes(&self) -> Result<usize> {
        self.0.count_bytes()
    }

    fn kernels() -> Vec<&'static Desc> {
        A::count_kernels()
    }
}

impl<A: Aggregate> Job for CollectAggregation<A> {
    type Output = Vec<A::Item>;

    fn run_with(self, stream: &Stream, storage: TempStorage<'_>) -> Result<Self::Output> {
        let (items, count) = self.stored(stream, storage)?;
        items.slice(..count)?.to_vec(stream)
    }

    fn scratch_bytes(&self) -> Result<usize> {
        self.0.count_bytes()
    }

    fn kernels() -> Vec<&'static Desc> {
        A::store_kernels::<SliceMut<'_, A::Item>, SliceMut<'_, usize>>()
    }
}

impl<A: Aggregate> CollectCounted for CollectAggregation<A> {
    type Item = A::Item;

    fn stored(self, stream: &Stream, storage: TempStorage<'_>) -> Result<(Buffer<A::Item>, usize)> {
        let storage = if self.0.count_bytes()? > 0 { storage } else { None };
        // SAFETY: a store that succeeds has written its count and so many items, and only those are read.
        unsafe {
            let mut items = Buffer::uninit(stream, self.0.room(stream)?)?;
            let count = fetch(stream, |count| {
                self.0.store(stream, storage, (items.as_slice_mut(), count))
            })?;
            Ok((items, count))
        }
    }
}

//! `store`, `count` and `to_vec`, after an expansion.

use super::{Measured, Rows, RunningSum, WalkOf, running_sum};
use crate::algorithm::between::{Between, lend};
use crate::algorithm::collect::{CollectCounted, IntoBuffer};
use crate::algorithm::select::sink;
use crate::algorithm::storage::TempStorage;
use crate::algorithm::{Job, dispatch, partial};
use crate::cpu::panics::with_stack_for;
use crate::error::Result;
use crate::iter::FilterIterator;
use crate::iter::expand::{Expanded, Tail};
use crate::memory::{Buffer, SliceMut, fetch};
use crate::output::{DiscardIterator, Output, Usage};
use crate::runtime::{Binder, Mode, Stream};
use crate::util::opaque_debug;
use warpiter_device::DeviceValue;
use warpiter_device::desc::Desc;
use warpiter_device::kernel::expand::{Compact, One, PARTS, Store, Tally};

/// The job that stores the items of an expansion or a join.
#[must_use = "a job does nothing until it is run"]
pub struct StoreExpansion<I, S, O, C> {
    pub(in crate::algorithm) items: FilterIterator<I, Expanded<S>>,
    pub(in crate::algorithm) output: O,
    pub(in crate::algorithm) count: C,
}

/// The job that counts the items of an expansion or a join. It waits for its result.
#[must_use = "a job does nothing until it is run"]
pub struct CountExpansion<I, S>(pub(in crate::algorithm) FilterIterator<I, Expanded<S>>);

/// The job that copies the items of an expansion or a join to the host. It waits for its result.
#[must_use = "a job does nothing until it is run"]
pub struct CollectExpansion<I, S>(FilterIterator<I, Expanded<S>>);

opaque_debug! {
    StoreExpansion [I, S, O, C] [I, S, O, C];
    CountExpansion [I, S] [I, S];
    CollectExpansion [I, S] [I, S];
}

impl<T: DeviceValue, S: Rows, I: Tail<S::Value, Item = Option<T>>> FilterIterator<I, Expanded<S>> {
    /// Writes the items to the start of `output`, and their number to `count`. Slots after the count stay as they are.
    ///
    /// # Errors
    /// [`OutputTooShort`](crate::Error::OutputTooShort) at the next wait if the output has too few slots, and
    /// [`TooShort`](crate::Error::TooShort) if `count` has no slot.
    pub fn store<O: Output<Item = T>, C: Output<Item = usize>>(
        self,
        output: O,
        count: C,
    ) -> StoreExpansion<I, S, O, C> {
        StoreExpansion { items: self, output, count }
    }

    /// The number of items. Unless a filter follows the expansion, none of them is computed.
    pub fn count(self) -> CountExpansion<I, S> {
        CountExpansion(self)
    }

    /// Counts the items, and then copies them to the host.
    pub fn to_vec(self) -> CollectExpansion<I, S> {
        CollectExpansion(self)
    }

    /// Stores the items in a new buffer of just their number, for which it waits.
    pub fn to_buffer(self) -> IntoBuffer<CollectExpansion<I, S>> {
        IntoBuffer(self.to_vec())
    }

    fn store_now<O: Output<Item = T>, C: Output<Item = usize>>(
        &self,
        (stream, mut storage): (&Stream, TempStorage<'_>),
        output: &O,
        count: &C,
    ) -> Result<()> {
        count.extent()?.require(1)?;
        let (Self(tail, Expanded(rows)), binder) = (self, &mut Binder::default());
        let store = Store { items: sink(output, binder)?, count: count.bind(binder, Usage::First) };
        stream.admit(binder)?;
        let (has_failures, rows) =
            (binder.may_leave_failures(), Measured::new(rows, stream, &mut storage)?);
        // SAFETY: the sink has its capacity, the count has a slot, each part has a tally, and the binders list all of the memory.
        unsafe {
            if const { I::FILTERS } {
                let (mut slots, first) =
                    (Between::zeroed(stream, &mut storage, PARTS + 1)?, &mut Binder::default());
                let tally =
                    rows.walk(tail, Tally(slots.slots().0.bind(first, Mode::Update), One), first);
                dispatch::run(stream, first, None, tally)?;
                running_sum(slots.slots()).run_with(stream, lend(&mut storage))?;
                let compact = Compact { slots: slots.slots().0.bind(binder, Mode::Read), store };
                let kernel = rows.walk(tail, compact, binder);
                dispatch::run(stream, binder, None, kernel)?;
            } else {
                let kernel = rows.walk(tail, store, binder);
                dispatch::run(stream, binder, None, kernel)?;
            }
        }
        partial::clear_counted(stream, has_failures, output, count);
        Ok(())
    }

    /// Stores the items, and waits for their number.
    fn store_and_count<O: Output<Item = T>>(
        &self,
        stream: &Stream,
        storage: TempStorage<'_>,
        output: O,
    ) -> Result<usize> {
        // SAFETY: a store that succeeds has written its count.
        unsafe {
            fetch(stream, |count| {
                with_stack_for::<(T, S::Value)>(|| {
                    self.store_now((stream, storage), &output, &count)
                })
            })
        }
    }

    fn store_bytes(&self) -> Result<usize> {
        let tallies =
            Between::<usize>::scratch_bytes(PARTS + 1)? + RunningSum::scratch_bytes_for(PARTS + 1);
        Measured::scratch_bytes(&self.1.0, if I::FILTERS { tallies } else { 0 })
    }
}

impl<T: DeviceValue, S: Rows, I: Tail<S::Value, Item = Option<T>>, O, C> Job
    for StoreExpansion<I, S, O, C>
where
    O: Output<Item = T>,
    C: Output<Item = usize>,
{
    type Output = ();

    fn run_with(self, stream: &Stream, storage: TempStorage<'_>) -> Result<()> {
        with_stack_for::<(T, S::Value)>(|| {
            self.items.store_now((stream, storage), &self.output, &self.count)
        })
    }

    fn scratch_bytes(&self) -> Result<usize> {
        self.items.store_bytes()
    }

    fn kernels() -> Vec<&'static Desc> {
        let mut all = Measured::<S>::kernels();
        if const { I::FILTERS } {
            all.extend(dispatch::kernels::<WalkOf<S, I, Tally<One>>>());
            all.extend(dispatch::kernels::<WalkOf<S, I, Compact<O::Raw, C::Raw>>>());
        } else {
            all.extend(dispatch::kernels::<WalkOf<S, I, Store<O::Raw, C::Raw>>>());
        }
        all
    }
}

impl<T: DeviceValue, S: Rows, I: Tail<S::Value, Item = Option<T>>> CountExpansion<I, S> {
    /// Leaves the count in the first slot of `output` instead, and does not wait.
    pub fn store<C: Output<Item = usize>>(
        self,
        output: C,
    ) -> StoreExpansion<I, S, DiscardIterator<T>, C> {
        self.0.store(DiscardIterator::new(), output)
    }
}

impl<T: DeviceValue, S: Rows, I: Tail<S::Value, Item = Option<T>>> Job for CountExpansion<I, S> {
    type Output = usize;

    fn run_with(self, stream: &Stream, storage: TempStorage<'_>) -> Result<usize> {
        self.0.store_and_count(stream, storage, DiscardIterator::new())
    }

    fn scratch_bytes(&self) -> Result<usize> {
        self.0.store_bytes()
    }

    fn kernels() -> Vec<&'static Desc> {
        StoreExpansion::<I, S, DiscardIterator<T>, SliceMut<'_, usize>>::kernels()
    }
}

impl<T: DeviceValue, S: Rows, I: Tail<S::Value, Item = Option<T>>> Job for CollectExpansion<I, S> {
    type Output = Vec<T>;

    fn run_with(self, stream: &Stream, storage: TempStorage<'_>) -> Result<Vec<T>> {
        let (items, count) = self.stored(stream, storage)?;
        items.slice(..count)?.to_vec(stream)
    }

    fn scratch_bytes(&self) -> Result<usize> {
        self.0.store_bytes()
    }

    fn kernels() -> Vec<&'static Desc> {
        [
            CountExpansion::<I, S>::kernels(),
            StoreExpansion::<I, S, SliceMut<'_, T>, SliceMut<'_, usize>>::kernels(),
        ]
        .concat()
    }
}

impl<T: DeviceValue, S: Rows, I: Tail<S::Value, Item = Option<T>>> CollectCounted
    for CollectExpansion<I, S>
{
    type Item = T;

    fn stored(self, stream: &Stream, mut storage: TempStorage<'_>) -> Result<(Buffer<T>, usize)> {
        let room = self.0.store_and_count(stream, lend(&mut storage), DiscardIterator::new())?;
        // SAFETY: a store that succeeds has written as many items as it counts, and only those are read.
        let mut items = unsafe { Buffer::uninit(stream, room)? };
        let count = self.0.store_and_count(stream, storage, items.as_slice_mut())?;
        Ok((items, count))
    }
}

//! `argsort`.

use super::radix::Order;
use super::{Ends, Pairs, RadixSort};
use crate::algorithm::Job;
use crate::algorithm::storage::TempStorage;
use crate::error::Result;
use crate::iter::{CountingIterator, DeviceIterator, IntoDeviceIterator, TransformIterator};
use crate::memory::{Buffer, SliceMut, bytes_of};
use crate::op::{Builtin, Op};
use crate::output::{InPlace, Output};
use crate::runtime::Stream;
use crate::util::opaque_debug;
use std::ops::RangeBounds;
use warpiter_device::desc::Desc;
use warpiter_device::iter::Index;
use warpiter_device::key::SortKey;
use warpiter_device::memory::VECTOR;
use warpiter_device::op::{Identity, OfKey};

/// Sets `output[i]` to the index of the item that [`radix_sort`](crate::radix_sort) would put at `i`.
///
/// The indices are of any integer type that can count the items, and narrow ones are quicker.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (x, mut order) = (stream.upload(&[0.5, -1.0, 0.25])?, stream.zeros::<u32>(3)?);
/// argsort(&x, &mut order).run(&stream)?;
/// assert_eq!(order.to_vec(&stream)?, [1, 2, 0]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`LengthMismatch`](crate::Error::LengthMismatch) if the output is not as long as the input.
/// [`CounterOverflow`](crate::Error::CounterOverflow) if the type of the indices cannot count the items.
pub fn argsort<I: IntoDeviceIterator, O: InPlace<Item: Index>>(
    input: I,
    output: O,
) -> Argsort<I::Iterator, O> {
    Argsort { keys: input.into_device_iter(), output, order: Order::PLAIN }
}

/// The job of [`argsort`].
#[must_use = "a job does nothing until it is run"]
pub struct Argsort<I, O> {
    pub(in crate::algorithm) keys: I,
    pub(in crate::algorithm) output: O,
    pub(in crate::algorithm) order: Order,
}

opaque_debug!(Argsort [I, O] [I, O];);

impl<I: DeviceIterator, O> Argsort<I, O> {
    /// Sorts by the key that `op` takes from each item. Only the keys are moved.
    pub fn by_key<F: Op<(I::Item,), Out: SortKey>>(
        self,
        op: F,
    ) -> Argsort<TransformIterator<F, I>, O> {
        Argsort { keys: self.keys.map(op), output: self.output, order: self.order }
    }

    /// See [`RadixSort::descending`].
    pub fn descending(mut self) -> Self {
        self.order.is_descending = true;
        self
    }

    /// See [`RadixSort::bits`].
    pub fn bits(self, bits: impl RangeBounds<u32>) -> Self {
        Self { order: self.order.with_bits(bits), ..self }
    }
}

/// The sort of the keys with their indices. The sorted keys go to scratch.
type Sort<'a, I, O> = RadixSort<
    Pairs<I, CountingIterator<<O as Output>::Item>>,
    (SliceMut<'a, <I as DeviceIterator>::Item>, O),
    Builtin<((<I as DeviceIterator>::Item, <O as Output>::Item),), OfKey<Identity>>,
>;

impl<I: DeviceIterator, O: Output<Item: Index>> Argsort<I, O> {
    fn len(&self) -> Result<usize> {
        let indices = CountingIterator::new(O::Item::default());
        self.keys.extent()?.filling(self.output.extent()?)?.zip(indices.extent()?)?.len()
    }
}

impl<I: DeviceIterator<Item: SortKey>, O: InPlace<Item: Index>> Job for Argsort<I, O> {
    type Output = ();

    fn run_with(self, stream: &Stream, storage: TempStorage<'_>) -> Result<()> {
        let (len, mut new) = (self.len()?, None);
        // SAFETY: a sort writes each slot of its output before it reads it.
        let (keys, storage) = unsafe {
            match storage {
                Some(storage) => storage.split_off(len).map(|(keys, rest)| (keys, Some(rest)))?,
                None => (new.insert(Buffer::uninit(stream, len)?).as_slice_mut(), None),
            }
        };
        let ends = Ends { input: self.keys, output: keys }
            .with_values(CountingIterator::new(O::Item::default()), self.output);
        Sort::<I, O> { ends, order: self.order, key: |request| request.answer(OfKey(Identity)) }
            .run_with(stream, storage)
    }

    fn scratch_bytes(&self) -> Result<usize> {
        let len = self.len()?;
        Ok(Sort::<I, O>::scratch_bytes_for(len).saturating_add(bytes_of::<I::Item>(len)? + VECTOR))
    }

    fn kernels() -> Vec<&'static Desc> {
        Sort::<I, O>::kernels()
    }
}

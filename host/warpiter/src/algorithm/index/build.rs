//! Builds an index: a sort of the rows by key, and then a slot for each run of equal keys.

use super::HashIndex;
use crate::algorithm::between::Between;
use crate::algorithm::reduce::ReduceInto;
use crate::algorithm::sort::{RadixSort, radix_sort};
use crate::algorithm::storage::TempStorage;
use crate::algorithm::{Job, dispatch};
use crate::error::{Error, Result};
use crate::iter::{
    CountingIterator, DeviceIterator, IntoDeviceIterator, Lent, TakeIterator, TransformIterator,
    ZipIterator,
};
use crate::memory::{Buffer, Slice, SliceMut};
use crate::op::{Builtin, Request};
use crate::runtime::{Binder, Mode, Stream};
use crate::util::opaque_debug;
use std::hash::{BuildHasher, RandomState};
use warpiter_device::desc::Desc;
use warpiter_device::iter::{AsLongAs, Contiguous};
use warpiter_device::kernel::ForEach;
use warpiter_device::kernel::hash::{Insert, Slot, Starts};
use warpiter_device::key::SortKey;
use warpiter_device::op::{Identity, OfKey, Sum};

/// The job of [`HashIndex::build`]. It does not wait.
#[must_use = "a job does nothing until it is run"]
pub struct BuildIndex<I>(pub(in crate::algorithm) I);

opaque_debug!(BuildIndex [I] [I];);

impl<K: SortKey> HashIndex<K> {
    /// Makes the index of a column of keys. A row's number is its place in `keys`.
    ///
    /// # Errors
    /// [`Overflow`](crate::Error::Overflow) if there can be 2^32 keys or more.
    pub fn build<I: IntoDeviceIterator<Item = K>>(keys: I) -> BuildIndex<I::Iterator> {
        BuildIndex(keys.into_device_iter())
    }
}

type Key<K> = Builtin<((K, u32),), OfKey<Identity>>;
type Sort<'a, I, K> = RadixSort<
    ZipIterator<(Lent<'a, I>, CountingIterator<u32>)>,
    (SliceMut<'a, K>, SliceMut<'a, u32>),
    Key<K>,
>;
type SortedKeys<I, K> = AsLongAs<Contiguous<K>, <I as DeviceIterator>::Raw>;
type Runs<I, K> = TransformIterator<
    Builtin<(usize,), Starts<SortedKeys<I, K>>>,
    TakeIterator<CountingIterator<usize>>,
>;
type Count<'a, I, K> = ReduceInto<Runs<I, K>, SliceMut<'a, usize>, Builtin<(usize, usize), Sum>>;
type Fill<I, K> = ForEach<usize, Insert<K, SortedKeys<I, K>>, 1>;

impl<K: SortKey, I: DeviceIterator<Item = K>> BuildIndex<I> {
    /// Whether the slots are large enough to be the sort's scratch, as they are unless the rows are few.
    fn sorts_in_slots(len: usize) -> bool {
        Sort::<I, K>::scratch_bytes_for(len) <= 2 * len * size_of::<Slot<K::Ordinal>>()
    }

    fn len(&self) -> Result<usize> {
        let len = Some(self.0.extent()?.len()?).filter(|&len| u32::try_from(len).is_ok());
        len.ok_or(Error::Overflow { what: "the 32-bit number of an index's rows" })
    }
}

impl<K: SortKey, I: DeviceIterator<Item = K>> Job for BuildIndex<I> {
    type Output = HashIndex<K>;

    fn run_with(self, stream: &Stream, mut storage: TempStorage<'_>) -> Result<HashIndex<K>> {
        let (len, seed, binder) =
            (self.len()?, RandomState::new().hash_one(()), &mut Binder::default());
        let mut index = HashIndex {
            // SAFETY: the slots are zeroed before they are read.
            slots: unsafe { Buffer::uninit(stream, 2 * len + 1)? },
            rows: stream.zeros(len)?,
            keys: stream.zeros(1)?,
            seed,
        };
        let (mut sorted, key): (_, Key<K>) =
            (Between::new(stream, &mut storage, len)?, |request| request.answer(OfKey(Identity)));
        let memory = index.slots.as_slice().memory;
        let bytes = index.slots.len() * size_of::<Slot<K::Ordinal>>();
        let storage = if Self::sorts_in_slots(len) {
            Some(SliceMut(Slice::new(memory, bytes)))
        } else {
            storage
        };
        radix_sort(
            Lent(&self.0).zip(CountingIterator::new(0)),
            (sorted.slots(), index.rows.as_slice_mut()),
        )
        .by_key(key)
        .run_with(stream, storage)?;
        // SAFETY: the bytes are the slots', and zeros are a free slot.
        unsafe { stream.zero(memory, bytes)? };
        let starts = |binder: &mut Binder| Starts {
            len,
            keys: AsLongAs {
                items: sorted.slice().iter().bind(binder),
                source: self.0.bind(binder),
            },
        };
        let runs = CountingIterator::new(0)
            .take(len)
            .map(|request: Request<'_, (usize,)>| request.answer_with(starts));
        runs.sum().store(&mut index.keys).run(stream)?;
        let insert = Insert { table: index.bind(binder, Mode::Update), starts: starts(binder) };
        // The op checks its index, and a kernel needs one to run at all.
        let kernel = Fill::<I, K>::new([0], [len.max(1)], len.max(1), insert);
        // SAFETY: there are more slots than rows, and `binder` lists all of the memory.
        unsafe { dispatch::run(stream, binder, None, kernel)? };
        Ok(index)
    }

    fn scratch_bytes(&self) -> Result<usize> {
        let len = self.len()?;
        let sort = if Self::sorts_in_slots(len) { 0 } else { Sort::<I, K>::scratch_bytes_for(len) };
        Ok(Between::<K>::scratch_bytes(len)? + sort)
    }

    fn kernels() -> Vec<&'static Desc> {
        [Sort::<I, K>::kernels(), Count::<I, K>::kernels(), dispatch::kernels::<Fill<I, K>>()]
            .concat()
    }
}

//! `to_vec`, `to_buffer` and `count`.

mod counted;
mod cpu;

pub(crate) use counted::copy_of;
pub use counted::{CollectCounted, IntoBuffer};

use super::select::Stored;
use super::storage::TempStorage;
use super::transform::{Moves, Transform, transform};
use super::{Job, dispatch};
use crate::error::Result;
use crate::iter::{Collect, DeviceIterator, FilterIterator, Length, ToBuffer};
use crate::layout::Extent;
use crate::memory::{Buffer, SliceMut, fetch};
use crate::output::{Output, Usage};
use crate::runtime::{Binder, Stream};
use crate::util::opaque_debug;
use std::cell::Cell;
use warpiter_device::DeviceValue;
use warpiter_device::desc::Desc;
use warpiter_device::iter::{self as raw, ContiguousOut, Raw};

/// The job of [`FilterIterator::to_vec`]. It waits for its result.
#[must_use = "a job does nothing until it is run"]
pub struct CollectFiltered<I>(I);

/// The one item of this is an input's length.
pub struct LengthOf<I>(pub(super) I);

opaque_debug!(CollectFiltered [I] [I]; LengthOf [I] [I];);

impl<I: DeviceIterator> Collect<I> {
    /// Leaves the items in `output` instead, and does not wait. This is [`transform`].
    pub fn store<O: Output<Item = I::Item>>(self, output: O) -> Transform<I, O> {
        transform(self.0, output)
    }
}

impl<I: DeviceIterator> Job for Collect<I> {
    type Output = Vec<I::Item>;

    fn run_with(self, stream: &Stream, _: TempStorage<'_>) -> Result<Self::Output> {
        // SAFETY: the transform writes every item, and if it fails none is read.
        collect(self.0, stream, |len| unsafe { Buffer::uninit(stream, len) })?.to_vec(stream)
    }

    fn kernels() -> Vec<&'static Desc> {
        ToBuffer::<I>::kernels()
    }
}

fn collect<I: DeviceIterator>(
    input: I,
    stream: &Stream,
    new: impl FnOnce(usize) -> Result<Buffer<I::Item>>,
) -> Result<Buffer<I::Item>> {
    let len = length(&input, stream)?;
    let mut items = new(len)?;
    if const { I::Raw::FOOTPRINT.is_bounded } {
        transform(input.take(len), items.as_slice_mut()).run(stream)?;
    } else {
        transform(input, items.as_slice_mut()).run(stream)?;
    }
    Ok(items)
}

impl<I: DeviceIterator> Job for ToBuffer<I> {
    type Output = Buffer<I::Item>;

    fn run_with(self, stream: &Stream, _: TempStorage<'_>) -> Result<Self::Output> {
        // Later jobs read the buffer even if an op has panicked, so its items must be valid from the start.
        collect(self.0, stream, |len| stream.unfilled(len))
    }

    fn kernels() -> Vec<&'static Desc> {
        [Transform::<I, SliceMut<'_, I::Item>>::kernels(), length_kernels::<I>()].concat()
    }
}

impl<T: DeviceValue, I: DeviceIterator<Item = Option<T>>> FilterIterator<I> {
    /// Copies the items that are kept to the host.
    pub fn to_vec(self) -> CollectFiltered<I> {
        CollectFiltered(self.0)
    }

    /// Stores the items that are kept in a new buffer of just their number, for which it waits.
    pub fn to_buffer(self) -> IntoBuffer<CollectFiltered<I>> {
        IntoBuffer(self.to_vec())
    }
}

impl<T: DeviceValue, I: DeviceIterator<Item = Option<T>>> CollectFiltered<I> {
    /// Collects in memory that grows with what is kept, where a GPU needs a slot for each item of the input.
    fn on_host(self, stream: &Stream) -> Result<Vec<T>> {
        let (most, binder, kept) =
            (self.0.extent()?.len()?, &mut Binder::default(), Cell::new(Vec::new()));
        let input = self.0.bind(binder);
        // SAFETY: the slot only carries a failure, and on the CPU it starts as zero.
        // `binder` lists all of the memory, and `fetch` refuses a stream that records, so the work runs at once.
        unsafe {
            fetch(stream, |slot: SliceMut<'_, u8>| {
                slot.bind(binder, Usage::All);
                stream.run_on_host(binder, || {
                    cpu::collect_present(input, most).map(|items| kept.set(items))
                })
            })?;
        }
        Ok(kept.into_inner())
    }
}

impl<T: DeviceValue, I: DeviceIterator<Item = Option<T>>> Job for CollectFiltered<I> {
    type Output = Vec<T>;

    fn run_with(self, stream: &Stream, storage: TempStorage<'_>) -> Result<Vec<T>> {
        if stream.is_cpu() {
            return self.on_host(stream);
        }
        let (items, count) = self.stored(stream, storage)?;
        items.slice(..count)?.to_vec(stream)
    }

    fn scratch_bytes(&self) -> Result<usize> {
        self.0
            .extent()?
            .len()
            .map(Stored::<I, T, SliceMut<'_, T>, SliceMut<'_, usize>>::storage_bytes)
    }

    fn kernels() -> Vec<&'static Desc> {
        Stored::<I, T, SliceMut<'_, T>, SliceMut<'_, usize>>::kernels()
    }
}

impl<T: DeviceValue, I: DeviceIterator<Item = Option<T>>> CollectCounted for CollectFiltered<I> {
    type Item = T;

    fn stored(self, stream: &Stream, storage: TempStorage<'_>) -> Result<(Buffer<T>, usize)> {
        stream.refuse_wait()?;
        // SAFETY: a selection that succeeds writes its count, and that many items.
        unsafe {
            let mut items = Buffer::uninit(stream, self.0.extent()?.len()?)?;
            let count = fetch(stream, |count| {
                FilterIterator(self.0, ())
                    .store(items.as_slice_mut(), count)
                    .run_with(stream, storage)
            })?;
            Ok((items, count))
        }
    }
}

// SAFETY: the iterator reads only what the input's limit does.
unsafe impl<I: DeviceIterator> DeviceIterator for LengthOf<I> {
    type Item = usize;
    type Raw = raw::Length<I::Raw>;

    fn extent(&self) -> Result<Extent<'_>> {
        self.0.extent()?.most().map(|_| Extent::flat(1))
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        raw::Length {
            base: self.0.bind(binder),
            most: self.0.extent().and_then(Extent::most).unwrap_or(0),
        }
    }
}

impl<I: DeviceIterator> Length<I> {
    /// Leaves the count in `output`, which has one slot, and does not wait.
    pub fn store<O: Output<Item = usize>>(self, output: O) -> Transform<LengthOf<I>, O> {
        transform(LengthOf(self.0), output)
    }
}

impl<I: DeviceIterator> Job for Length<I> {
    type Output = usize;

    fn run_with(self, stream: &Stream, _: TempStorage<'_>) -> Result<usize> {
        length(&self.0, stream)
    }

    fn kernels() -> Vec<&'static Desc> {
        length_kernels::<I>()
    }
}

/// The number of items. It waits if that is on the device.
pub(super) fn length<I: DeviceIterator>(input: &I, stream: &Stream) -> Result<usize> {
    let most = input.extent()?.most()?;
    if const { I::Raw::FOOTPRINT.is_bounded } {
        // SAFETY: the transform writes the slot, and `binder` lists all of the memory.
        unsafe {
            fetch(stream, |slot| {
                let binder = &mut Binder::default();
                let (length, slot) =
                    (raw::Length { base: input.bind(binder), most }, slot.bind(binder, Usage::All));
                dispatch::run(stream, binder, None, Moves::in_order(length, slot, 1))
            })
        }
    } else {
        Ok(most)
    }
}

pub(super) fn length_kernels<I: DeviceIterator>() -> Vec<&'static Desc> {
    if const { I::Raw::FOOTPRINT.is_bounded } {
        dispatch::kernels::<Moves<raw::Length<I::Raw>, ContiguousOut<usize>>>()
    } else {
        Vec::new()
    }
}

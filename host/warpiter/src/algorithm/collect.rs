//! `to_vec` and `count`.

use super::{Job, Transform, opaque_debug, transform};
use crate::backend::cpu;
use crate::bind::Binder;
use crate::iter::Extent;
use crate::iter::filter::Stored;
use crate::output::Usage;
use crate::stream::Lent;
use crate::{
    Buffer, DeviceIterator, DeviceValue, FilterIterator, Output, Result, SliceMut, Stream,
};
use std::cell::Cell;
use warpiter_device::desc::Desc;
use warpiter_device::iter::{self as raw, ContiguousOut, Raw};

/// The job of [`to_vec`](DeviceIterator::to_vec). It waits for its result.
#[must_use = "a job does nothing until it is run"]
pub struct Collect<I>(pub(crate) I);

/// The job of [`to_buffer`](DeviceIterator::to_buffer). It waits only if the length is on the device.
#[must_use = "a job does nothing until it is run"]
pub struct ToBuffer<I>(pub(crate) I);

/// The job of [`FilterIterator::to_vec`]. It waits for its result.
#[must_use = "a job does nothing until it is run"]
pub struct CollectFiltered<I>(pub(crate) FilterIterator<I>);

/// The job of [`count`](DeviceIterator::count). It waits only if the length is on the device.
#[must_use = "a job does nothing until it is run"]
pub struct Length<I>(pub(crate) I);

/// The one item of this is an input's length.
pub struct LengthOf<I>(I);

opaque_debug!(Collect [I] [I]; ToBuffer [I] [I]; CollectFiltered [I] [I]; Length [I] [I]; LengthOf [I] [I];);

impl<I: DeviceIterator> Collect<I> {
    /// Leaves the items in `output` instead, and does not wait. This is [`transform`].
    pub fn store<O: Output<Item = I::Item>>(self, output: O) -> Transform<I, O> {
        transform(self.0, output)
    }
}

impl<I: DeviceIterator> Job for Collect<I> {
    type Output = Vec<I::Item>;

    fn run(self, stream: &Stream) -> Result<Self::Output> {
        // SAFETY: the transform writes every item, and if it fails none is read.
        collect(self.0, stream, |len| unsafe { stream.uninitialised(len) })?.to_vec(stream)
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

    fn run(self, stream: &Stream) -> Result<Self::Output> {
        // Later jobs read the buffer even if an op has panicked, so its items must be valid from the start.
        collect(self.0, stream, |len| {
            // SAFETY: any bits are an item.
            if I::Item::ANY_BITS { unsafe { stream.uninitialised(len) } } else { stream.zeros(len) }
        })
    }

    fn kernels() -> Vec<&'static Desc> {
        [Transform::<I, SliceMut<'_, I::Item>>::kernels(), length_kernels::<I>()].concat()
    }
}

impl<T: DeviceValue, I: DeviceIterator<Item = Option<T>>> CollectFiltered<I> {
    fn on_host(self, stream: &Stream) -> Result<Vec<T>> {
        let (most, binder, kept) = (self.0.most()?, &mut Binder::default(), Cell::new(Vec::new()));
        let input = self.0.bind(binder);
        // SAFETY: the slot only carries a failure, and on the CPU it starts as zero.
        // `binder` lists all of the memory, and `fetch` refuses a stream that records, so the work runs at once.
        unsafe {
            stream.fetch(|slot: SliceMut<'_, u8>| {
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

    fn run(self, stream: &Stream) -> Result<Vec<T>> {
        self.run_with(stream, None)
    }

    fn run_with(self, stream: &Stream, lent: Lent<'_>) -> Result<Vec<T>> {
        if stream.is_cpu() {
            return self.on_host(stream);
        }
        // SAFETY: a selection that succeeds writes its count, and that many items.
        unsafe {
            let mut items = stream.uninitialised(self.0.most()?)?;
            let count = stream
                .fetch(|count| self.0.store(items.as_slice_mut(), count).run_with(stream, lent))?;
            items.slice(..count)?.to_vec(stream)
        }
    }

    fn scratch_bytes(&self) -> Result<usize> {
        Ok(Stored::<I, T, SliceMut<'_, T>, SliceMut<'_, usize>>::scratch_for(self.0.most()?))
    }

    fn kernels() -> Vec<&'static Desc> {
        Stored::<I, T, SliceMut<'_, T>, SliceMut<'_, usize>>::kernels()
    }
}

// SAFETY: it reads only what the input's limit does.
unsafe impl<I: DeviceIterator> DeviceIterator for LengthOf<I> {
    type Item = usize;
    type Raw = raw::Length<I::Raw>;

    fn extent(&self) -> Result<Extent<'_>> {
        self.0.extent()?.most().map(|_| Extent::flat(1))
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        raw::Length(self.0.bind(binder), self.0.extent().and_then(Extent::most).unwrap_or(0))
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

    fn run(self, stream: &Stream) -> Result<usize> {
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
            stream.fetch(|slot| {
                let binder = &mut Binder::default();
                let (length, slot) =
                    (raw::Length(input.bind(binder), most), slot.bind(binder, Usage::All));
                super::transform::run_in_order(stream, binder, length, slot, 1)
            })
        }
    } else {
        Ok(most)
    }
}

pub(super) fn length_kernels<I: DeviceIterator>() -> Vec<&'static Desc> {
    if const { I::Raw::FOOTPRINT.is_bounded } {
        super::transform::kernels::<raw::Length<I::Raw>, ContiguousOut<usize>>()
    } else {
        Vec::new()
    }
}

//! Folds that hand their result to the host.

use super::Job;
use super::collect::{length, length_kernels};
use super::reduce::{ReduceInto, Start};
use super::storage::TempStorage;
use crate::error::Result;
use crate::iter::{DeviceIterator, Reduce, Total};
use crate::memory::{SliceMut, fetch};
use crate::op::Op;
use crate::output::Output;
use crate::runtime::Stream;
use warpiter_device::desc::Desc;

impl<I, F> Reduce<I, F> {
    /// See [`ReduceInto::commutative`].
    pub fn commutative(self) -> Reduce<I, F, true> {
        Reduce { input: self.input, op: self.op }
    }
}

impl<I: DeviceIterator, F, const COMMUTATIVE: bool> Reduce<I, F, COMMUTATIVE> {
    /// Leaves the result in the first slot of `output` instead, and does not wait. An empty input
    /// is then an error.
    pub fn store<O: Output<Item = I::Item>>(self, output: O) -> ReduceInto<I, O, F, COMMUTATIVE> {
        ReduceInto { input: self.input, output, op: self.op, start: Start::FirstItem(None) }
    }
}

impl<I: DeviceIterator, F> Total<I, F> {
    /// Leaves the result in the first slot of `output` instead, and does not wait.
    pub fn store<O: Output<Item = I::Item>>(self, output: O) -> ReduceInto<I, O, F> {
        ReduceInto { start: Start::FirstItem(Some(self.if_empty)), ..self.fold.store(output) }
    }
}

impl<I: DeviceIterator, F: Op<(I::Item, I::Item), Out = I::Item>, const COMMUTATIVE: bool> Job
    for Reduce<I, F, COMMUTATIVE>
{
    type Output = Option<I::Item>;

    fn run_with(self, stream: &Stream, _: TempStorage<'_>) -> Result<Self::Output> {
        if length(&self.input, stream)? == 0 {
            return stream.synchronize().map(|()| None);
        }
        // SAFETY: a fold that succeeds has written its slot.
        unsafe { fetch(stream, |slot| self.store(slot).run(stream)).map(Some) }
    }

    fn kernels() -> Vec<&'static Desc> {
        [ReduceInto::<I, SliceMut<'_, I::Item>, F, COMMUTATIVE>::kernels(), length_kernels::<I>()]
            .concat()
    }
}

impl<I: DeviceIterator, F: Op<(I::Item, I::Item), Out = I::Item>> Job for Total<I, F> {
    type Output = I::Item;

    fn run_with(self, stream: &Stream, _: TempStorage<'_>) -> Result<I::Item> {
        Ok(self.fold.run(stream)?.unwrap_or(self.if_empty))
    }

    fn kernels() -> Vec<&'static Desc> {
        Reduce::<I, F>::kernels()
    }
}

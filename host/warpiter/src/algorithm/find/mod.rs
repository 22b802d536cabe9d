//! `position`, `find`, `any` and `all`.

mod cpu;

use super::storage::TempStorage;
use super::{Job, dispatch};
use crate::error::Result;
use crate::iter::{DeviceIterator, Find};
use crate::memory::{SliceMut, fetch};
use crate::op::Op;
use crate::output::{Output, Usage};
use crate::runtime::{Binder, Stream};
use crate::util::opaque_debug;
use warpiter_device::DeviceValue;
use warpiter_device::desc::{Desc, Describe};
use warpiter_device::kernel::find::Question;
use warpiter_device::kernel::{self, Scratch};

/// The job of [`Find::store`].
#[must_use = "a job does nothing until it is run"]
pub struct FindInto<I, F, Q, O> {
    pub(super) search: Find<I, F, Q>,
    pub(super) output: O,
}

opaque_debug!(FindInto [I, F, Q, O] [I, F, Q, O];);

impl<I: DeviceIterator, F, Q: Question<I::Item>> Find<I, F, Q> {
    /// Leaves the result in the first slot of `output` instead, and does not wait.
    pub fn store<O: Output<Item = Q::Answer>>(self, output: O) -> FindInto<I, F, Q, O> {
        FindInto { search: self, output }
    }
}

impl<I, F, Q> Job for Find<I, F, Q>
where
    I: DeviceIterator,
    F: Op<(I::Item,), Out = bool>,
    Q: Question<I::Item, Answer: DeviceValue> + Describe + Send + Sync,
{
    type Output = Q::Answer;

    fn run_with(self, stream: &Stream, _: TempStorage<'_>) -> Result<Q::Answer> {
        // SAFETY: a search that succeeds has written its slot.
        unsafe { fetch(stream, |slot| self.store(slot).run(stream)) }
    }

    fn kernels() -> Vec<&'static Desc> {
        FindInto::<I, F, Q, SliceMut<'_, Q::Answer>>::kernels()
    }
}

impl<I, F, Q, O> Job for FindInto<I, F, Q, O>
where
    I: DeviceIterator,
    F: Op<(I::Item,), Out = bool>,
    Q: Question<I::Item, Answer: DeviceValue> + Describe + Send + Sync,
    O: Output<Item = Q::Answer>,
{
    type Output = ();

    fn run_with(self, stream: &Stream, _: TempStorage<'_>) -> Result<()> {
        let (Self { search: Find { input, predicate, question }, output }, binder) =
            (self, &mut Binder::default());
        output.extent()?.require(1)?;
        let kernel = kernel::Find {
            scratch: Scratch::NONE,
            len: input.extent()?.most()?,
            input: input.bind(binder),
            output: output.bind(binder, Usage::First),
            op: binder.bind_op(&predicate),
            question,
        };
        // SAFETY: `len` is from the input's extent, `require` found a slot, and `binder` lists all of the memory.
        unsafe { dispatch::run(stream, binder, None, kernel) }
    }

    fn kernels() -> Vec<&'static Desc> {
        dispatch::kernels::<kernel::Find<I::Raw, O::Raw, F::Raw, Q>>()
    }
}

//! `for_each`, after a filter, an expansion or a join.

use super::dispatch::OnCpu;
use super::expand::{Measured, Rows, WalkOf};
use super::storage::TempStorage;
use super::{Job, dispatch};
use crate::cpu::for_each_block;
use crate::cpu::panics::with_stack_for;
use crate::error::Result;
use crate::iter::expand::{Expanded, Tail};
use crate::iter::{DeviceIterator, FilterIterator};
use crate::op::Op;
use crate::runtime::{Binder, Stream};
use crate::util::opaque_debug;
use warpiter_device::DeviceValue;
use warpiter_device::desc::Desc;
use warpiter_device::iter::RawInput;
use warpiter_device::kernel::Visit;
use warpiter_device::kernel::expand::Each;
use warpiter_device::op::RawOp;

/// The job of [`FilterIterator::for_each`].
#[must_use = "a job does nothing until it is run"]
pub struct ForEachItem<I, S, F> {
    items: FilterIterator<I, S>,
    op: F,
}

opaque_debug!(ForEachItem [I, S, F] [I, S, F];);

impl<T: DeviceValue, I: DeviceIterator<Item = Option<T>>, S> FilterIterator<I, S> {
    /// Calls `op` once with each item, in any order and at the same time. It writes through atomics, as the op of
    /// [`for_each`](crate::for_each) does.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut seen) = (stream.upload(&[2usize, 9, 2])?, stream.zeros::<u32>(3)?);
    /// let cells = seen.atomic();
    /// x.iter().filter(op!(|v| v < 3)).for_each(op!(|v| { cells[v].fetch_add(1); })).run(&stream)?;
    /// assert_eq!(seen.to_vec(&stream)?, [0, 0, 2]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn for_each<F: Op<(T,)>>(self, op: F) -> ForEachItem<I, S, F> {
        ForEachItem { items: self, op }
    }
}

impl<T: DeviceValue, I: DeviceIterator<Item = Option<T>>, F: Op<(T,)>> Job
    for ForEachItem<I, (), F>
{
    type Output = ();

    fn run_with(self, stream: &Stream, _: TempStorage<'_>) -> Result<()> {
        let (len, binder) = (self.items.0.extent()?.most()?, &mut Binder::default());
        let kernel =
            Visit { len, op: binder.bind_writer(&self.op), input: self.items.0.bind(binder) };
        // SAFETY: the length is the input's own, the op writes only through atomics, and `binder` lists all of the memory.
        unsafe { dispatch::run(stream, binder, None, kernel) }
    }

    fn kernels() -> Vec<&'static Desc> {
        dispatch::kernels::<Visit<I::Raw, F::Raw>>()
    }
}

impl<T: Copy, I: RawInput<Item = Option<T>>, F: RawOp<(T,)>> OnCpu for Visit<I, F> {
    unsafe fn run_on_cpu(&self) -> Result<()> {
        // SAFETY: each index is below the length, and the op writes only through atomics.
        unsafe {
            for_each_block(self.input.len_within(self.len), &|indices| {
                indices.for_each(|index| self.visit(index))
            })
        }
    }
}

impl<T: DeviceValue, S: Rows, I: Tail<S::Value, Item = Option<T>>, F: Op<(T,)>> Job
    for ForEachItem<I, Expanded<S>, F>
{
    type Output = ();

    fn run_with(self, stream: &Stream, mut storage: TempStorage<'_>) -> Result<()> {
        with_stack_for::<(T, S::Value)>(|| {
            let (FilterIterator(tail, Expanded(rows)), binder) =
                (&self.items, &mut Binder::default());
            let rows = Measured::new(rows, stream, &mut storage)?;
            let kernel = rows.walk(tail, Each(binder.bind_writer(&self.op)), binder);
            // SAFETY: the op writes only through atomics, and `binder` lists all of the memory.
            unsafe { dispatch::run(stream, binder, None, kernel) }
        })
    }

    fn scratch_bytes(&self) -> Result<usize> {
        Measured::scratch_bytes(&self.items.1.0, 0)
    }

    fn kernels() -> Vec<&'static Desc> {
        [Measured::<S>::kernels(), dispatch::kernels::<WalkOf<S, I, Each<F::Raw>>>()].concat()
    }
}

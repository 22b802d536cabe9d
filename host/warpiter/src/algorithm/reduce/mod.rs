//! `reduce_into`, which every fold ends in.

pub(super) mod cpu;
mod kernels;

pub(super) use kernels::{By, FoldOf, In, Out, bind_fold};

use super::storage::TempStorage;
use super::{Job, dispatch};
use crate::cpu::panics::with_stack_for;
use crate::error::{Error, Result};
use crate::iter::{DeviceIterator, IntoDeviceIterator};
use crate::op::Op;
use crate::output::Output;
use crate::plan::Operands;
use crate::runtime::{Binder, Stream};
use crate::util::opaque_debug;
use kernels::Fold;
use std::sync::Arc;
use warpiter_device::desc::Desc;

/// Folds `init` and the first `len` items of `input` with `op`, into the first slot of `output`.
///
/// `op` must be associative, and need not commute: operands keep their order. `init` is used
/// exactly once, on the left, so it need not be an identity; with no items it is the result. On
/// one device, the same input gives the same float bits on every run.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let mut total = stream.zeros::<u64>(1)?;
/// reduce_into(CountingIterator::new(1u64), &mut total, Sum, 100, 1000).run(&stream)?;
/// assert_eq!(total.to_vec(&stream)?, [6050]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`TooShort`](crate::Error::TooShort) if the input has fewer than `len` items or the output has no slot, and
/// [`CounterOverflow`](crate::Error::CounterOverflow) if a counter would pass the end of its type.
#[doc(alias("DeviceReduce", "transform_reduce"))]
pub fn reduce_into<I, O, F>(
    input: I,
    output: O,
    op: F,
    len: usize,
    init: I::Item,
) -> ReduceInto<I::Iterator, O, F>
where
    I: IntoDeviceIterator,
    O: Output<Item = I::Item>,
    F: Op<(I::Item, I::Item), Out = I::Item>,
{
    ReduceInto { input: input.into_device_iter(), output, op, start: Start::Init { len, init } }
}

/// How many items a fold takes, and what it starts from.
pub(super) enum Start<T> {
    Init {
        len: usize,
        init: T,
    },
    /// The fold starts from its first item. If there are no items, the result is this value.
    FirstItem(Option<T>),
}

/// The job of [`reduce_into`], and of `store` on a fold.
#[must_use = "a job does nothing until it is run"]
pub struct ReduceInto<I: DeviceIterator, O, F, const COMMUTATIVE: bool = false> {
    pub(super) input: I,
    pub(super) output: O,
    pub(super) op: F,
    pub(super) start: Start<I::Item>,
}

opaque_debug!(ReduceInto [I: DeviceIterator, O, F, const C: bool] [I, O, F, C];);

impl<I: DeviceIterator, O, F> ReduceInto<I, O, F> {
    /// Declares that the op's operands can be swapped, which saves work on a GPU. The built-in
    /// operators are known to commute.
    pub fn commutative(self) -> ReduceInto<I, O, F, true> {
        ReduceInto { input: self.input, output: self.output, op: self.op, start: self.start }
    }
}

impl<I, O, F, const COMMUTATIVE: bool> Job for ReduceInto<I, O, F, COMMUTATIVE>
where
    I: DeviceIterator,
    O: Output<Item = I::Item>,
    F: Op<(I::Item, I::Item), Out = I::Item>,
{
    type Output = ();

    fn run_with(self, stream: &Stream, _: TempStorage<'_>) -> Result<()> {
        with_stack_for::<I::Item>(|| {
            let extent = self.input.extent()?;
            let (len, init) = match self.start {
                Start::Init { len, init } => extent.require(len).map(|()| (len, Some(init)))?,
                Start::FirstItem(if_empty) if extent.most()? == 0 => {
                    (0, Some(if_empty.ok_or(Error::EmptyInput)?))
                }
                Start::FirstItem(if_empty) => {
                    (extent.most()?, if_empty.filter(|_| extent.is_bounded()))
                }
            };
            self.output.extent()?.require(1)?;
            let mut whole = None;
            if const { FoldOf::<I, O, F, COMMUTATIVE, false>::IS_PLANNED } {
                let operands =
                    Operands::of(|to| self.input.operands(to), |to| self.output.operands(to));
                let is_whole = |shape: &&[usize]| {
                    shape.iter().product::<usize>() == len
                        && operands.have_shape(operands.inputs, shape)
                };
                whole = extent.view_shape().filter(is_whole).map(|shape| (shape, operands));
            }
            let binder = &mut if whole.is_some() {
                Binder::planned(Arc::default())
            } else {
                Binder::default()
            };
            let mut fold: FoldOf<I, O, F, COMMUTATIVE, false> =
                bind_fold(binder, (&self.input, len), &self.output, &self.op, init);
            if const { FoldOf::<I, O, F, COMMUTATIVE, false>::IS_PLANNED }
                && let Some((shape, operands)) = &whole
            {
                fold.plan((shape, u64::MAX), operands, stream.target(), binder.table())?;
            }
            // SAFETY: `require` checked both lengths, and `binder` lists all of the memory.
            unsafe { dispatch::run(stream, binder, None, fold) }
        })
    }

    fn kernels() -> Vec<&'static Desc> {
        dispatch::kernels::<FoldOf<I, O, F, COMMUTATIVE, false>>()
    }
}

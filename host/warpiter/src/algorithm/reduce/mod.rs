//! `reduce_into`, which every fold ends in.

pub(super) mod cpu;
mod kernels;

pub(super) use kernels::{By, FoldOf, In, Out, bind_fold};

use super::Job;
use super::seed::{InitFrom, Seed, Starts};
use super::storage::TempStorage;
use crate::cpu::panics::with_stack_for;
use crate::error::{Error, Result};
use crate::iter::{DeviceIterator, IntoDeviceIterator};
use crate::memory::Slice;
use crate::op::Op;
use crate::output::Output;
use crate::plan::{Operands, Part, warn_if_slow};
use crate::runtime::{Binder, Stream};
use crate::util::opaque_debug;
use kernels::Fold;
use std::cell::OnceCell;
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

impl<I: DeviceIterator, O, F, const COMMUTATIVE: bool> ReduceInto<I, O, F, COMMUTATIVE> {
    /// Starts from the first item of a buffer or a slice, in place of any initial value that the job was given. The item is
    /// read on the device when the job runs, so an earlier job can have written it.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, y) = (stream.upload(&[1, 2])?, stream.upload(&[3, 4])?);
    /// let (mut so_far, mut total) = (stream.zeros(1)?, stream.zeros(1)?);
    /// x.iter().sum().store(&mut so_far).run(&stream)?;
    /// y.iter().sum().store(&mut total).init_from(&so_far).run(&stream)?;
    /// assert_eq!(total.to_vec(&stream)?, [10]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`TooShort`](crate::Error::TooShort) if `value` is empty.
    #[doc(alias = "FutureValue")]
    pub fn init_from<'a>(
        self,
        value: impl Into<Slice<'a, I::Item>>,
    ) -> InitFrom<'a, Self, I::Item> {
        InitFrom::new(self, value)
    }
}

impl<I, O, F, const COMMUTATIVE: bool> Job for ReduceInto<I, O, F, COMMUTATIVE>
where
    I: DeviceIterator,
    O: Output<Item = I::Item>,
    F: Op<(I::Item, I::Item), Out = I::Item>,
{
    type Output = ();

    fn run_with(self, stream: &Stream, storage: TempStorage<'_>) -> Result<()> {
        self.run_from(stream, storage, ())
    }

    fn kernels() -> Vec<&'static Desc> {
        Self::kernels_from::<()>()
    }
}

impl<I, O, F, const COMMUTATIVE: bool> Starts<I::Item> for ReduceInto<I, O, F, COMMUTATIVE>
where
    I: DeviceIterator,
    O: Output<Item = I::Item>,
    F: Op<(I::Item, I::Item), Out = I::Item>,
{
    fn run_from<Z: Seed<I::Item>>(
        self,
        stream: &Stream,
        storage: TempStorage<'_>,
        seed: Z,
    ) -> Result<()> {
        with_stack_for::<I::Item>(|| {
            let extent = self.input.extent()?;
            let (len, init) = match self.start {
                Start::Init { len, init } => extent.require(len).map(|()| (len, Some(init)))?,
                Start::FirstItem(_) if Z::IS_ON_DEVICE => (extent.most()?, None),
                Start::FirstItem(if_empty) if extent.most()? == 0 => {
                    (0, Some(if_empty.ok_or(Error::EmptyInput)?))
                }
                Start::FirstItem(if_empty) => {
                    (extent.most()?, if_empty.filter(|_| extent.is_bounded()))
                }
            };
            self.output.extent()?.require(1)?;
            let parts = OnceCell::new();
            let mut whole = None;
            if const { FoldOf::<I, O, F, COMMUTATIVE, false>::IS_PLANNED } && len > 0 {
                let operands =
                    Operands::of(|to| self.input.operands(to), |to| self.output.operands(to));
                let is_whole = |shape: &&[usize]| {
                    shape.iter().product::<usize>() == len
                        && operands.have_shape(operands.inputs, shape)
                };
                if let Some(shape) = extent.view_shape().filter(is_whole) {
                    whole = Some((shape, operands));
                } else if !operands.are_flat() {
                    match parts
                        .get_or_init(|| Part::all(&operands, operands.inputs, len))
                        .as_deref()
                    {
                        Some([part]) => whole = Some((&part.shape, part.operands(&operands))),
                        _ => warn_if_slow(len),
                    }
                }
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
            unsafe { seed.run::<F, _>(stream, binder, storage, fold) }
        })
    }

    fn kernels_from<Z: Seed<I::Item>>() -> Vec<&'static Desc> {
        Z::kernels::<F, FoldOf<I, O, F, COMMUTATIVE, false>>()
    }
}

//! `reduce_into`, which every fold ends in.

use super::axes::{self, Shaped};
use super::{Job, opaque_debug};
use crate::backend::cpu;
use crate::backend::panics::with_room_for;
use crate::bind::Binder;
use crate::op::precision::{Of, TotalsIn, TotalsOp, TotalsOut};
use crate::output::Usage;
use crate::plan::Operands;
use crate::stream::can_launch;
use crate::{DeviceIterator, DeviceValue, Error, IntoDeviceIterator, Op, Output, Result, Stream};
use std::sync::Arc;
use warpiter_device::desc::{Desc, Describe};
use warpiter_device::iter::{RawInput, RawOutput};
use warpiter_device::kernel::axes::SINGLES;
use warpiter_device::kernel::{Axes, Entry, Reduce};
use warpiter_device::op::{Commuting, Precision, RawOp};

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
    /// All of them, from the first. If there are none, the result is this.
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

/// The raw input, output and op of a fold of the input `I` by `F`.
pub(super) type In<I, F> = TotalsIn<F, <I as DeviceIterator>::Item, <I as DeviceIterator>::Raw>;
pub(super) type Out<I, O, F> = TotalsOut<F, <I as DeviceIterator>::Item, <O as Output>::Raw>;
pub(super) type Fold<I, F> = TotalsOp<F, <I as DeviceIterator>::Item>;

impl<I, O, F, const COMMUTATIVE: bool> Job for ReduceInto<I, O, F, COMMUTATIVE>
where
    I: DeviceIterator,
    O: Output<Item = I::Item>,
    F: Op<(I::Item, I::Item), Out = I::Item>,
{
    type Output = ();

    fn run(self, stream: &Stream) -> Result<()> {
        with_room_for::<I::Item>(|| {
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
            if const { is_planned::<_, In<I, F>, Out<I, O, F>, Fold<I, F>>(COMMUTATIVE) } {
                let operands =
                    Operands::of(|to| self.input.operands(to), |to| self.output.operands(to));
                let is_whole = |shape: &&[usize]| {
                    shape.iter().product::<usize>() == len
                        && operands.have_shape(operands.inputs, shape)
                };
                whole = extent.view_shape().filter(is_whole).map(|shape| (shape, operands));
            }
            let mut binder =
                if whole.is_some() { Binder::planned(Arc::default()) } else { Binder::default() };
            let input = Of::<F, I::Item>::input(self.input.bind(&mut binder));
            let op = Of::<F, I::Item>::op(binder.bind_op(&self.op));
            let output = Of::<F, I::Item>::output(self.output.bind(&mut binder, Usage::First));
            let init = init.map(Of::<F, I::Item>::total);
            let binder = &binder;
            let whole = whole.as_ref().map(|(shape, operands)| Shaped {
                stream,
                binder,
                shape,
                folded: u64::MAX,
                operands,
            });
            // SAFETY: the lengths were checked above, and `binder` lists all of the memory.
            unsafe {
                if COMMUTATIVE {
                    run(stream, binder, whole, (input, len), (output, Commuting(op), init))
                } else {
                    run(stream, binder, whole, (input, len), (output, op, init))
                }
            }
        })
    }

    fn kernels() -> Vec<&'static Desc> {
        if COMMUTATIVE {
            kernels::<_, In<I, F>, Out<I, O, F>, Commuting<Fold<I, F>>>()
        } else {
            kernels::<_, In<I, F>, Out<I, O, F>, Fold<I, F>>()
        }
    }
}

/// Whether whole views are read in the order in which they lie in memory.
const fn is_planned<T, I, O, F>(commutative: bool) -> bool
where
    T: Copy,
    I: RawInput<Item = T>,
    O: RawOutput<Item = T>,
    F: RawOp<(T, T), Out = T>,
{
    (commutative || F::COMMUTES)
        && I::FOOTPRINT.has_views
        && axes::can_fold::<I, O>()
        && can_launch::<Axes<I, O, F, SINGLES>>()
}

fn kernels<T, I, O, F>() -> Vec<&'static Desc>
where
    T: Copy,
    I: RawInput<Item = T> + Describe,
    O: RawOutput<Item = T> + Describe,
    F: RawOp<(T, T), Out = T> + Describe,
{
    let mut all = vec![Entry::<Reduce<I, O, F, true>>::DESC];
    if const { I::FOOTPRINT.has_arrays() } {
        all.push(Entry::<Reduce<I, O, F, false>>::DESC);
    }
    if const { is_planned::<T, I, O, F>(false) } {
        all.extend(axes::kernels::<T, I, O, F, false>());
    }
    all
}

/// # Safety
/// The input has `len` items and the output one, and `binder` lists their memory and the op's.
/// If the binder is a planned one, `whole` is this fold.
unsafe fn run<T, I, O, F>(
    stream: &Stream,
    binder: &Binder,
    whole: Option<Shaped<'_, '_>>,
    (input, len): (I, usize),
    fold: (O, F, Option<T>),
) -> Result<()>
where
    T: DeviceValue,
    I: RawInput<Item = T> + Describe,
    O: RawOutput<Item = T> + Describe,
    F: RawOp<(T, T), Out = T> + Describe,
{
    // SAFETY: passed on from the caller, and each kernel gets the grid of its plan.
    unsafe {
        if const { is_planned::<T, I, O, F>(false) }
            && let Some(whole) = whole
        {
            return whole.run::<T, I, O, F, false>(input, fold);
        }
        if stream.is_cpu() {
            stream.run_on_host(binder, move || cpu::reduce(input, len, fold))
        } else if let Some(head) = Reduce::<I, O, F, true>::head(&input) {
            stream.launch(binder, |grid| {
                Reduce::<I, O, F, true>::plan(
                    (input, head, len),
                    fold,
                    grid.scratch(grid.resident * size_of::<Option<T>>()),
                    grid.resident,
                )
            })
        } else if const { I::FOOTPRINT.has_arrays() } {
            stream.launch(binder, |grid| {
                Reduce::<I, O, F, false>::plan(
                    (input, 0, len),
                    fold,
                    grid.scratch(grid.resident * size_of::<Option<T>>()),
                    grid.resident,
                )
            })
        } else {
            unreachable!("without arrays, every index is aligned")
        }
    }
}

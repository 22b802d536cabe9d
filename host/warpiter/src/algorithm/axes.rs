//! `reduce_axes`, which also does the commutative folds of whole views.

use super::reduce::{self, In, Out};
use super::{Job, opaque_debug};
use crate::backend::cpu;
use crate::backend::panics::with_room_for;
use crate::bind::Binder;
use crate::op::precision::Of;
use crate::output::Usage;
use crate::plan::Operands;
use crate::plan::axes::{self, Fold, Sizes};
use crate::{DeviceIterator, DeviceValue, Error, IntoDeviceIterator, Op, Output, Result, Stream};
use std::sync::Arc;
use warpiter_device::desc::{Desc, Describe};
use warpiter_device::iter::{MAX_OPERANDS, Raw, RawInput, RawOutput};
use warpiter_device::kernel::axes::{AxesPlan, FOLDED_RUNS, KEPT_RUNS, SINGLES};
use warpiter_device::kernel::{Axes, Entry, Scratch};
use warpiter_device::op::{Commuting, Precision, RawOp};

/// Folds the chosen axes of `input` with `op`, and keeps the others.
///
/// The input is a view, or any iterator over views of one shape. The output has a slot for each
/// place along the axes that are kept, in C order. If it is a view it has their shape, with or
/// without axes of one item.
///
/// As in [`reduce_into`](crate::reduce_into), `op` must be associative, and each fold starts with
/// `init` and takes its items in C order. Floats have the same bits on every run on one device.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let x = stream.upload(&[1, 2, 3, 4, 5, 6])?;
/// let mut sums = stream.zeros(3)?;
/// reduce_axes(x.view(Layout::row_major(&[2, 3])?)?, &[0], &mut sums, Sum, 0).run(&stream)?;
/// assert_eq!(sums.to_vec(&stream)?, [5, 7, 9]);
/// # Ok::<(), warpiter::Error>(())
/// ```
pub fn reduce_axes<I, O, F>(
    input: I,
    axes: &[usize],
    output: O,
    op: F,
    init: I::Item,
) -> ReduceAxes<I::Iterator, O, F>
where
    I: IntoDeviceIterator,
    O: Output<Item = I::Item>,
    F: Op<(I::Item, I::Item), Out = I::Item>,
{
    ReduceAxes { input: input.into_device_iter(), axes: axes.into(), output, op, init }
}

/// The job of [`reduce_axes`].
#[must_use = "a job does nothing until it is run"]
pub struct ReduceAxes<I: DeviceIterator, O, F, const COMMUTATIVE: bool = false> {
    input: I,
    axes: crate::layout::Axes<usize>,
    output: O,
    op: F,
    init: I::Item,
}

opaque_debug!(ReduceAxes [I: DeviceIterator, O, F, const C: bool] [I, O, F, C];);

impl<I: DeviceIterator, O, F> ReduceAxes<I, O, F> {
    /// Declares that the op's operands can be swapped, so that items can be taken in the order in
    /// which they lie in memory. The built-in operators are known to commute.
    pub fn commutative(self) -> ReduceAxes<I, O, F, true> {
        let Self { input, axes, output, op, init } = self;
        ReduceAxes { input, axes, output, op, init }
    }
}

/// A bit for each of `axes`.
fn mask(axes: &[usize], rank: usize) -> Result<u64> {
    axes.iter().try_fold(0, |mask, &axis| match axis {
        _ if axis >= rank => Err(Error::BadAxis { axis, rank }),
        _ if mask >> axis & 1 != 0 => Err(Error::RepeatedAxis { axis }),
        _ => Ok(mask | 1 << axis),
    })
}

impl<I, O, F, const COMMUTATIVE: bool> Job for ReduceAxes<I, O, F, COMMUTATIVE>
where
    I: DeviceIterator,
    O: Output<Item = I::Item>,
    F: Op<(I::Item, I::Item), Out = I::Item>,
{
    type Output = ();

    fn run(self, stream: &Stream) -> Result<()> {
        with_room_for::<I::Item>(|| {
            let shape = self.input.extent()?.shape()?;
            let folded = mask(&self.axes, shape.len())?;
            let kept =
                (0..shape.len()).filter(|axis| folded >> axis & 1 == 0).map(|axis| shape[axis]);
            let outputs =
                self.output.extent()?.holding(&kept.collect::<crate::layout::Axes<_>>())?;
            let operands =
                Operands::of(|to| self.input.operands(to), |to| self.output.operands(to));
            if I::Raw::FOOTPRINT.and(O::Raw::FOOTPRINT).is_by_index
                || !operands.have_shape(operands.inputs, &shape)
            {
                return Err(Error::PartialView);
            }
            let mut binder = Binder::planned(Arc::default());
            let input = Of::<F, I::Item>::input(self.input.bind(&mut binder));
            let op = Of::<F, I::Item>::op(binder.bind_op(&self.op));
            let output = Of::<F, I::Item>::output(self.output.bind(&mut binder, Usage::All));
            let init = Some(Of::<F, I::Item>::total(self.init));
            let shaped =
                Shaped { stream, binder: &binder, shape: &shape, folded, operands: &operands };
            // SAFETY: the shapes were checked above, and `binder` lists all of the memory.
            unsafe {
                if outputs == 0 {
                    stream.run_empty(&binder)
                } else if const { !can_fold::<I::Raw, O::Raw>() } {
                    Err(Error::TooManyOperands { found: operands.list.len(), limit: MAX_OPERANDS })
                } else if COMMUTATIVE {
                    shaped.run::<_, _, _, _, true>(input, (output, Commuting(op), init))
                } else {
                    shaped.run::<_, _, _, _, true>(input, (output, op, init))
                }
            }
        })
    }

    fn kernels() -> Vec<&'static Desc> {
        if const { !can_fold::<I::Raw, O::Raw>() } {
            Vec::new()
        } else if COMMUTATIVE {
            kernels::<_, In<I, F>, Out<I, O, F>, Commuting<reduce::Fold<I, F>>, true>()
        } else {
            kernels::<_, In<I, F>, Out<I, O, F>, reduce::Fold<I, F>, true>()
        }
    }
}

pub(super) const fn can_fold<I: RawInput, O: RawOutput>() -> bool {
    I::FOOTPRINT.and(O::FOOTPRINT).has_operands()
}

/// `KEEPS` is whether any axis can be kept.
pub(super) fn kernels<T, I, O, F, const KEEPS: bool>() -> Vec<&'static Desc>
where
    T: Copy,
    I: RawInput<Item = T> + Describe,
    O: RawOutput<Item = T> + Describe,
    F: RawOp<(T, T), Out = T> + Describe,
{
    let mut all = vec![Entry::<Axes<I, O, F, SINGLES>>::DESC];
    if const { Axes::<I, O, F, FOLDED_RUNS>::RUN > 1 } {
        all.push(Entry::<Axes<I, O, F, FOLDED_RUNS>>::DESC);
    }
    if const { KEEPS && Axes::<I, O, F, KEPT_RUNS>::RUN > 1 } {
        all.push(Entry::<Axes<I, O, F, KEPT_RUNS>>::DESC);
    }
    all
}

/// A fold over a shape, without its types.
pub(super) struct Shaped<'a, 'b> {
    pub(super) stream: &'a Stream,
    /// It has an empty table for the plan.
    pub(super) binder: &'a Binder,
    pub(super) shape: &'a [usize],
    /// A bit for each axis to fold.
    pub(super) folded: u64,
    pub(super) operands: &'a Operands<'b>,
}

impl Shaped<'_, '_> {
    /// # Safety
    /// The operands are those of `input` and the output. The input has this shape, and the output
    /// a slot for each of its folds, of which there are some. There is an `init` if a fold is empty.
    /// `binder` lists their memory and the op's.
    pub(super) unsafe fn run<T, I, O, F, const KEEPS: bool>(
        &self,
        input: I,
        fold: (O, F, Option<T>),
    ) -> Result<()>
    where
        T: DeviceValue,
        I: RawInput<Item = T> + Describe,
        O: RawOutput<Item = T> + Describe,
        F: RawOp<(T, T), Out = T> + Describe,
    {
        let axes = Fold::new(self.shape, self.folded, self.operands, F::COMMUTES);
        let runs = (Axes::<I, O, F, KEPT_RUNS>::RUN, Axes::<I, O, F, FOLDED_RUNS>::RUN);
        let variant = if self.stream.is_cpu() { SINGLES } else { axes.variant(runs.0, runs.1) };
        // SAFETY: passed on from the caller. The planner picks runs only if they are longer than 1.
        unsafe {
            if const { Axes::<I, O, F, FOLDED_RUNS>::RUN > 1 } && variant == FOLDED_RUNS {
                self.launch::<T, I, O, F, FOLDED_RUNS>(&axes, input, fold)
            } else if const { KEEPS && Axes::<I, O, F, KEPT_RUNS>::RUN > 1 } && variant == KEPT_RUNS
            {
                self.launch::<T, I, O, F, KEPT_RUNS>(&axes, input, fold)
            } else {
                self.launch::<T, I, O, F, SINGLES>(&axes, input, fold)
            }
        }
    }

    unsafe fn launch<T, I, O, F, const RUNS: u8>(
        &self,
        axes: &Fold,
        input: I,
        (output, op, init): (O, F, Option<T>),
    ) -> Result<()>
    where
        T: DeviceValue,
        I: RawInput<Item = T> + Describe,
        O: RawOutput<Item = T> + Describe,
        F: RawOp<(T, T), Out = T> + Describe,
    {
        let (run, totals) = (Axes::<I, O, F, RUNS>::RUN, Axes::<I, O, F, RUNS>::TOTALS_BYTES);
        let sizes = Sizes { run, batch: AxesPlan::batch(run, I::FOOTPRINT.bytes), totals };
        let (mut plan, most_splits) = axes.plan(sizes, self.binder.table())?;
        self.operands.rebase(&mut plan.origins);
        let kernel =
            Axes::<I, O, F, RUNS> { plan, scratch: Scratch::NONE, init, input, output, op };
        // SAFETY: passed on from the caller, and the kernel gets the grid of its plan.
        unsafe {
            if const { RUNS == SINGLES } && self.stream.is_cpu() {
                let is_kept_fastest = axes.is_kept_fastest();
                return self
                    .stream
                    .run_on_host(self.binder, move || cpu::reduce_axes(&kernel, is_kept_fastest));
            }
            self.stream.launch(self.binder, |grid| {
                let mut kernel = kernel;
                axes::split(&mut kernel.plan, most_splits, sizes, grid.resident, grid.room);
                if kernel.plan.splits > 1 {
                    kernel.scratch =
                        grid.scratch_for_groups(axes::partials_bytes(&kernel.plan, sizes));
                }
                (kernel, kernel.plan.groups.get() as usize * kernel.plan.splits as usize)
            })
        }
    }
}

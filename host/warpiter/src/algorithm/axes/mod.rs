//! `reduce_axes`, which also does the commutative folds of whole views.

pub(super) mod cpu;

use super::Job;
use super::reduce::{FoldOf, bind_fold};
use super::seed::{InitFrom, Seed, Starts};
use super::storage::TempStorage;
use crate::cpu::panics::with_stack_for;
use crate::error::{Error, Result};
use crate::iter::{DeviceIterator, IntoDeviceIterator};
use crate::memory::Slice;
use crate::op::Op;
use crate::output::Output;
use crate::plan::Operands;
use crate::runtime::{Binder, Stream};
use crate::util::opaque_debug;
use std::sync::Arc;
use warpiter_device::desc::Desc;
use warpiter_device::iter::{MAX_OPERANDS, Raw};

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
///
/// # Errors
/// [`BadAxis`](crate::Error::BadAxis) or [`RepeatedAxis`](crate::Error::RepeatedAxis) for a wrong list of axes, and
/// [`ShapeMismatch`](crate::Error::ShapeMismatch) or [`LengthMismatch`](crate::Error::LengthMismatch) if the output
/// does not fit the axes that are kept. [`PartialView`](crate::Error::PartialView) if an adaptor has cut or
/// reindexed a view, and [`TooManyOperands`](crate::Error::TooManyOperands) for more than 12 arrays, counters and
/// coordinates.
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

    fn run_with(self, stream: &Stream, storage: TempStorage<'_>) -> Result<()> {
        self.run_from(stream, storage, ())
    }

    fn kernels() -> Vec<&'static Desc> {
        Self::kernels_from::<()>()
    }
}

impl<I, O, F, const COMMUTATIVE: bool> Starts<I::Item> for ReduceAxes<I, O, F, COMMUTATIVE>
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
            let binder = &mut Binder::planned(Arc::default());
            let mut fold: FoldOf<I, O, F, COMMUTATIVE, true> =
                bind_fold(binder, (&self.input, 0), &self.output, &self.op, Some(self.init));
            if outputs == 0 {
                stream.run_empty(binder)
            } else if const { FoldOf::<I, O, F, COMMUTATIVE, true>::IS_PLANNED } {
                fold.plan((&shape, folded), &operands, stream.target(), binder.table())?;
                // SAFETY: `holding` and `have_shape` checked both sides against the plan's shape, and `binder` lists all of the memory.
                unsafe { seed.run::<F, _>(stream, binder, storage, fold) }
            } else {
                Err(Error::TooManyOperands { found: operands.list.len(), limit: MAX_OPERANDS })
            }
        })
    }

    fn kernels_from<Z: Seed<I::Item>>() -> Vec<&'static Desc> {
        Z::kernels::<F, FoldOf<I, O, F, COMMUTATIVE, true>>()
    }
}

impl<I: DeviceIterator, O, F, const COMMUTATIVE: bool> ReduceAxes<I, O, F, COMMUTATIVE> {
    /// See [`ReduceInto::init_from`](crate::job::ReduceInto::init_from).
    pub fn init_from<'a>(
        self,
        value: impl Into<Slice<'a, I::Item>>,
    ) -> InitFrom<'a, Self, I::Item> {
        InitFrom::new(self, value)
    }
}

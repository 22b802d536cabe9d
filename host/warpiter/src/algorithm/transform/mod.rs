//! `transform`, `update`, `map_in_place` and `fill`.

pub(super) mod cpu;
mod kernels;

pub(super) use kernels::Moves;

use super::storage::TempStorage;
use super::{Job, copy, dispatch, partial};
use crate::error::Result;
use crate::iter::{ConstantIterator, DeviceIterator, IntoDeviceIterator};
use crate::layout::Extent;
use crate::memory::Buffer;
use crate::op::{Op, wrapped};
use crate::output::{InPlace, Output, Usage};
use crate::plan::{
    BoundPlan, CopyPlan, LEAST_SPLIT, Method, Operands, Part, Plan, Target, Work, warn_if_slow,
};
use crate::runtime::{Binder, Stream};
use crate::util::opaque_debug;
use smallvec::SmallVec;
use warpiter_device::DeviceValue;
use warpiter_device::desc::{Desc, Describe};
use warpiter_device::iter::{Combine, Map, OutputOf, RawInput, RawUpdate, Zip2};
use warpiter_device::op::OfFirst;
use warpiter_device::tuning::Tuning;

/// Moves item `i` of `input` to slot `i` of `output`.
///
/// The two must be equally long, though a counter or a constant takes the output's length. Two
/// views must have one shape. Computing is the iterators' job, so this is a map, a copy, a
/// transpose or a conversion, as its input is.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let x = stream.upload(&[1u8, 2, 3])?;
/// let mut y = stream.zeros::<f32>(3)?;
/// transform(x.iter().map(op!(|v| v as f32 / 2.0)), &mut y).run(&stream)?;
/// assert_eq!(y.to_vec(&stream)?, [0.5, 1.0, 1.5]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`LengthMismatch`](crate::Error::LengthMismatch) if the input and the output differ in length, and
/// [`ShapeMismatch`](crate::Error::ShapeMismatch) if both are views and differ in shape.
#[doc(alias("DeviceTransform", "copy", "unary_transform", "binary_transform", "sequence"))]
pub fn transform<I: IntoDeviceIterator, O: Output<Item = I::Item>>(
    input: I,
    output: O,
) -> Transform<I::Iterator, O> {
    Transform { input: input.into_device_iter(), output }
}

/// Sets every item of `output` to `value`.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let mut x = stream.upload(&[1, 2])?;
/// fill(&mut x, 7).run(&stream)?;
/// assert_eq!(x.to_vec(&stream)?, [7, 7]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`Unbounded`](crate::Error::Unbounded) if the output has no end, as a
/// [`DiscardIterator`](crate::DiscardIterator) has none.
pub fn fill<O: Output>(output: O, value: O::Item) -> Transform<ConstantIterator<O::Item>, O> {
    transform(ConstantIterator::new(value), output)
}

/// Replaces each item of `output` by `op` of that item and the same item of `input`.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (x, mut y, a) = (stream.upload(&[1.0f32, 2.0])?, stream.upload(&[10.0f32, 20.0])?, 3.0);
/// update(&mut y, &x, op!(|y, x| a * x + y)).run(&stream)?;
/// assert_eq!(y.to_vec(&stream)?, [13.0, 26.0]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`LengthMismatch`](crate::Error::LengthMismatch) if the input and the output differ in length, and
/// [`ShapeMismatch`](crate::Error::ShapeMismatch) if both are views and differ in shape.
pub fn update<O, I, F>(output: O, input: I, op: F) -> Update<O, I::Iterator, F>
where
    O: InPlace,
    I: IntoDeviceIterator,
    F: Op<(O::Item, I::Item), Out = O::Item>,
{
    Update { output, input: input.into_device_iter(), op }
}

/// Replaces each of `items` by what `op` gives for it. [`Buffer::map_in_place`] is short for this.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (mut x, mut v) = (stream.upload(&[0, 10])?, stream.upload(&[1, 2])?);
/// map_in_place((&mut x, &mut v), op!(|(x, v)| (x + v, -v))).run(&stream)?;
/// assert_eq!(x.to_vec(&stream)?, [1, 12]);
/// # Ok::<(), warpiter::Error>(())
/// ```
pub fn map_in_place<O: InPlace, F: Op<(O::Item,), Out = O::Item>>(
    items: O,
    op: F,
) -> Update<O, ConstantIterator<()>, impl Op<(O::Item, ()), Out = O::Item>> {
    update(items, ConstantIterator::new(()), wrapped::<_, (O::Item, ()), _, _>(op, OfFirst))
}

impl<T: DeviceValue> Buffer<T> {
    /// See [`map_in_place`].
    pub fn map_in_place<F: Op<(T,), Out = T>>(
        &mut self,
        op: F,
    ) -> Update<&mut Self, ConstantIterator<()>, impl Op<(T, ()), Out = T>> {
        map_in_place(self, op)
    }
}

/// The job of [`transform`] and [`fill`].
#[must_use = "a job does nothing until it is run"]
pub struct Transform<I, O> {
    pub(super) input: I,
    pub(super) output: O,
}

/// The job of [`update`].
#[must_use = "a job does nothing until it is run"]
pub struct Update<O, I, F> {
    output: O,
    input: I,
    op: F,
}

opaque_debug! {
    Transform [I, O] [I, O];
    Update [O, I, F] [O, I, F];
}

impl<I: DeviceIterator, O: Output<Item = I::Item>> Transform<I, O> {
    const IS_COPY: bool = I::IS_PLAIN && O::IS_PLAIN;

    /// How a GPU would do this job, or the largest part of it if a view is skipped or cut short within a row.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut y) = (stream.zeros::<f32>(6)?, stream.zeros(6)?);
    /// let job = transform(x.view(Layout::row_major(&[2, 3])?)?, &mut y);
    /// assert_eq!(job.plan()?.to_string(), "memcpy of 24 bytes");
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn plan(&self) -> Result<CopyPlan> {
        let input = &self.input;
        let shape = input.extent()?.filling(self.output.extent()?)?.shape()?;
        let operands = Operands::of(|to| input.operands(to), |to| self.output.operands(to));
        let target = Target::Gpu(Tuning::COMPILED);
        Ok(if shape.contains(&0) || (Self::IS_COPY && size_of::<I::Item>() == 0) {
            CopyPlan::nothing()
        } else if Self::IS_COPY {
            CopyPlan::of(&Plan::new(Work::Copy, target, &shape, &operands))
        } else if Moves::<I::Raw, O::Raw>::IS_PLANNED
            && let Some(largest) =
                plans(target, &shape, &operands).iter().max_by_key(|bound| bound.plan.len())
        {
            CopyPlan::of(&largest.plan)
        } else {
            CopyPlan::in_order()
        })
    }
}

impl<I: DeviceIterator, O: Output<Item = I::Item>> Job for Transform<I, O> {
    type Output = ();

    fn run_with(self, stream: &Stream, _: TempStorage<'_>) -> Result<()> {
        let input = self.input;
        let extent = input.extent()?.filling(self.output.extent()?)?;
        let operands = || Operands::of(|to| input.operands(to), |to| self.output.operands(to));
        let usage =
            partial::usage(stream, &self.output, extent.len()?, |binder| input.bind(binder));
        let bind = |binder: &mut Binder| (input.bind(binder), self.output.bind(binder, usage));
        if const { Self::IS_COPY } {
            let list = |binder: &mut Binder| _ = bind(binder);
            // SAFETY: the input and the output have this extent, and the borrows keep them apart.
            unsafe {
                copy::run(stream, Work::Copy, extent, size_of::<I::Item>(), &operands(), &list)
            }
        } else {
            // SAFETY: the input and the output have this extent, and their borrows keep them apart.
            unsafe { run(stream, extent, operands, bind) }
        }
    }

    fn kernels() -> Vec<&'static Desc> {
        if const { Self::IS_COPY } {
            copy::kernels()
        } else {
            dispatch::kernels::<Moves<I::Raw, O::Raw>>()
        }
    }
}

impl<O: InPlace, I: DeviceIterator, F: Op<(O::Item, I::Item), Out = O::Item>> Job
    for Update<O, I, F>
{
    type Output = ();

    fn run_with(self, stream: &Stream, _: TempStorage<'_>) -> Result<()> {
        let extent = self.input.extent()?.filling(self.output.extent()?)?;
        let operands = || {
            let inputs = |to: &mut _| {
                self.output.operands(to);
                self.input.operands(to);
            };
            Operands::of(inputs, |to| self.output.operands(to))
        };
        let bind = |binder: &mut Binder| {
            let output = self.output.bind(binder, Usage::Update);
            let pairs = Zip2(output.current(), self.input.bind(binder));
            (Map { base: pairs, op: Combine(binder.bind_op(&self.op)) }, output)
        };
        // SAFETY: the input and the output have this extent, and the block that writes an item reads it first.
        unsafe { run(stream, extent, operands, bind) }
    }

    fn kernels() -> Vec<&'static Desc> {
        type Updated<O, I, F> = Map<Zip2<<O as RawUpdate>::Current, I>, Combine<F>>;
        dispatch::kernels::<Moves<Updated<O::Raw, I::Raw, F::Raw>, O::Raw>>()
    }
}

/// The plan of each part of a job that has items. There are none if it must go item by item.
fn plans(target: Target, shape: &[usize], operands: &Operands<'_>) -> SmallVec<[BoundPlan; 1]> {
    let (count, len) = (operands.list.len(), shape.iter().product());
    let plans: SmallVec<_> = if operands.have_shape(count, shape) {
        [BoundPlan::new(Work::Fused, target, shape, operands)].into()
    } else if operands.are_flat() {
        return SmallVec::new();
    } else {
        let parts =
            Part::all(operands, count, len).filter(|parts| parts.len() == 1 || len >= LEAST_SPLIT);
        let plan = |part: &Part| {
            BoundPlan::new(Work::Fused, target, &part.shape, &part.operands(operands))
        };
        parts.iter().flatten().map(plan).collect()
    };
    if plans.is_empty() || plans.iter().any(|bound| matches!(bound.plan.method, Method::InOrder)) {
        warn_if_slow(len);
        SmallVec::new()
    } else {
        plans
    }
}

/// # Safety
/// The raw iterators that `bind` gives are valid for this extent, and have these operands.
unsafe fn run<'a, I: RawInput + Describe, O: OutputOf<I::Item> + Describe>(
    stream: &Stream,
    extent: Extent<'_>,
    operands: impl FnOnce() -> Operands<'a>,
    bind: impl Fn(&mut Binder) -> (I, O),
) -> Result<()> {
    let len = extent.len()?;
    let run_part = |binder: &mut Binder, plan, is_first: bool| {
        let (input, output) = bind(binder);
        if len == 0 {
            return stream.run_empty(binder);
        } else if !is_first {
            binder.keep_failures();
        }
        // SAFETY: `len` and the plan are from the caller's extent and operands, and `bind` has listed the memory.
        unsafe { dispatch::run(stream, binder, None, Moves { input, output, len, plan }) }
    };
    if const { Moves::<I, O>::IS_PLANNED } && len > 0 {
        let plans = plans(stream.target(), &extent.shape()?, &operands());
        if !plans.is_empty() {
            return plans.into_iter().enumerate().try_for_each(|(number, bound)| {
                run_part(&mut Binder::planned(bound.plan.table.clone()), Some(bound), number == 0)
            });
        }
    } else if const { I::FOOTPRINT.and(O::FOOTPRINT).has_views } {
        warn_if_slow(len);
    }
    run_part(&mut Binder::default(), None, true)
}

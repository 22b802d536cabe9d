//! `transform`, `update` and `fill`.

use super::{Job, copy, opaque_debug, partial, shaped};
use crate::backend::cpu;
use crate::bind::Binder;
use crate::iter::Extent;
use crate::output::Usage;
use crate::plan::{CopyPlan, Method, Operands, Plan, Work};
use crate::stream::can_launch;
use crate::{
    ConstantIterator, DeviceIterator, InPlace, IntoDeviceIterator, Op, Output, Result, Stream,
};
use warpiter_device::desc::{Desc, Describe};
use warpiter_device::iter::{Combine, Map, RawInput, RawOutput, RawUpdate, Zip2};
use warpiter_device::kernel::{self, Entry, Rows, Tiles};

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
pub fn transform<I: IntoDeviceIterator, O: Output<Item = I::Item>>(
    input: I,
    output: O,
) -> Transform<I::Iterator, O> {
    Transform { input: input.into_device_iter(), output }
}

/// Sets every item of `output` to `value`.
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
pub fn update<O, I, F>(output: O, input: I, op: F) -> Update<O, I::Iterator, F>
where
    O: InPlace,
    I: IntoDeviceIterator,
    F: Op<(O::Item, I::Item), Out = O::Item>,
{
    Update { output, input: input.into_device_iter(), op }
}

/// The job of [`transform`] and [`fill`].
#[must_use = "a job does nothing until it is run"]
pub struct Transform<I, O> {
    input: I,
    output: O,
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

    /// How a GPU would do this job.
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
        let work = if Self::IS_COPY { Work::Copy } else { Work::Fused };
        Ok(if shape.contains(&0) || (Self::IS_COPY && size_of::<I::Item>() == 0) {
            CopyPlan::nothing()
        } else if Self::IS_COPY
            || is_planned::<I::Raw, O::Raw>() && operands.have_shape(operands.list.len(), &shape)
        {
            CopyPlan::of(&Plan::new(work, &shape, &operands))
        } else {
            CopyPlan::in_order()
        })
    }
}

impl<I: DeviceIterator, O: Output<Item = I::Item>> Job for Transform<I, O> {
    type Output = ();

    fn run(self, stream: &Stream) -> Result<()> {
        let input = self.input;
        let extent = input.extent()?.filling(self.output.extent()?)?;
        let operands = || Operands::of(|to| input.operands(to), |to| self.output.operands(to));
        let usage =
            partial::usage(stream, &self.output, extent.len()?, |binder| input.bind(binder));
        let bind = |binder: &mut Binder| (input.bind(binder), self.output.bind(binder, usage));
        if const { Self::IS_COPY } {
            let list = |binder: &mut Binder| _ = bind(binder);
            // SAFETY: both sides have this extent, and the borrows keep them apart.
            unsafe {
                copy::run(stream, Work::Copy, extent, size_of::<I::Item>(), &operands(), &list)
            }
        } else {
            // SAFETY: as above.
            unsafe { run(stream, extent, operands, bind) }
        }
    }

    fn kernels() -> Vec<&'static Desc> {
        if const { Self::IS_COPY } { copy::kernels() } else { kernels::<I::Raw, O::Raw>() }
    }
}

impl<O: InPlace, I: DeviceIterator, F: Op<(O::Item, I::Item), Out = O::Item>> Job
    for Update<O, I, F>
{
    type Output = ();

    fn run(self, stream: &Stream) -> Result<()> {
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
            (Map(pairs, Combine(binder.bind_op(&self.op))), output)
        };
        // SAFETY: both have this extent, and the block that writes an item reads it first.
        unsafe { run(stream, extent, operands, bind) }
    }

    fn kernels() -> Vec<&'static Desc> {
        kernels::<Map<Zip2<<O::Raw as RawUpdate>::Current, I::Raw>, Combine<F::Raw>>, O::Raw>()
    }
}

/// Whether the kernels that follow a plan are of use, and can be built.
const fn is_planned<I: RawInput, O: RawOutput<Item = I::Item>>() -> bool {
    let footprint = I::FOOTPRINT.and(O::FOOTPRINT);
    footprint.has_views && footprint.has_operands() && can_launch::<Tiles<I, O>>()
}

/// Views have no runs, and where there is a plan, going by index is only the last resort.
const fn has_wide_variant<I: RawInput, O: RawOutput<Item = I::Item>>() -> bool {
    !is_planned::<I, O>()
}

/// Only arrays can be misaligned with each other.
const fn has_narrow_variant<I: RawInput, O: RawOutput<Item = I::Item>>() -> bool {
    is_planned::<I, O>() || I::FOOTPRINT.and(O::FOOTPRINT).has_arrays()
}

pub(super) fn kernels<I: RawInput + Describe, O: RawOutput<Item = I::Item> + Describe>()
-> Vec<&'static Desc> {
    let mut all = Vec::new();
    if const { is_planned::<I, O>() } {
        all.extend([Entry::<Rows<I, O>>::DESC, Entry::<Tiles<I, O>>::DESC]);
    }
    if const { has_wide_variant::<I, O>() } {
        all.push(Entry::<kernel::Transform<I, O, true>>::DESC);
    }
    if const { has_narrow_variant::<I, O>() } {
        all.push(Entry::<kernel::Transform<I, O, false>>::DESC);
    }
    all
}

/// # Safety
/// The raw iterators that `bind` gives are valid for this extent, and have these operands.
unsafe fn run<'a, I, O>(
    stream: &Stream,
    extent: Extent<'_>,
    operands: impl FnOnce() -> Operands<'a>,
    bind: impl Fn(&mut Binder) -> (I, O),
) -> Result<()>
where
    I: RawInput + Describe,
    O: RawOutput<Item = I::Item> + Describe,
{
    let len = extent.len()?;
    if const { is_planned::<I, O>() } {
        let (shape, operands) = (extent.shape()?, operands());
        if len > 0 && operands.have_shape(operands.list.len(), &shape) {
            let work = if stream.is_cpu() { Work::FusedOnHost } else { Work::Fused };
            let plan = Plan::cached(work, &shape, &operands);
            let binder = &mut Binder::planned(plan.table.clone());
            // SAFETY: the plan is for these operands, and `bind` lists their memory.
            unsafe {
                match &plan.method {
                    Method::Rows(rows) => {
                        let sides = bind(binder);
                        return shaped::rows(stream, binder, rows, &operands, sides);
                    }
                    Method::Tiles(tiled) => {
                        let sides = bind(binder);
                        return shaped::tiles(stream, binder, &tiled.plan, &operands, sides);
                    }
                    Method::Host(host) => {
                        let (sides, host, mut origins) = (bind(binder), host.clone(), host.origins);
                        operands.rebase(&mut origins);
                        return stream.run_on_host(binder, move || {
                            cpu::transform_tiles(&host, origins, sides)
                        });
                    }
                    _ => {}
                }
            }
        }
    }
    let binder = &mut Binder::default();
    let (input, output) = bind(binder);
    // SAFETY: passed on from the caller.
    unsafe { run_in_order(stream, binder, input, output, len) }
}

/// # Safety
/// Both sides are valid for `len` items, and `binder` lists their memory.
pub(super) unsafe fn run_in_order<I, O>(
    stream: &Stream,
    binder: &Binder,
    input: I,
    output: O,
    len: usize,
) -> Result<()>
where
    I: RawInput + Describe,
    O: RawOutput<Item = I::Item> + Describe,
{
    // SAFETY: passed on from the caller, and each kernel gets the grid of its plan.
    unsafe {
        if len == 0 {
            return stream.run_empty(binder);
        }
        if stream.is_cpu() {
            return stream.run_on_host(binder, move || cpu::transform(input, output, len));
        }
        if const { has_wide_variant::<I, O>() }
            && let Some(head) = kernel::Transform::<I, O, true>::head(&input, &output)
        {
            let wide = kernel::Transform::<I, O, true>::plan(input, output, head, len);
            return stream.launch(binder, |_| wide);
        }
        if const { has_narrow_variant::<I, O>() } {
            let narrow = kernel::Transform::<I, O, false>::plan(input, output, 0, len);
            stream.launch(binder, |_| narrow)
        } else {
            unreachable!("without arrays, every index is aligned")
        }
    }
}

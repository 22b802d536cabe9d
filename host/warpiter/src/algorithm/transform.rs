//! `transform`, `update` and `fill`.

use super::{Job, copy, opaque_debug};
use crate::backend::cpu;
use crate::bind::Binder;
use crate::output::Usage;
use crate::{ConstantIterator, DeviceIterator, IntoDeviceIterator, Op, Output, Result, Stream};
use warpiter_device::desc::{Desc, Describe};
use warpiter_device::iter::{Combine, Map, RawInput, RawOutput, Zip2};
use warpiter_device::kernel::{self, Parameter};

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
    Transform { input: Ok(input.into_device_iter()), output }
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
    O: Output,
    I: IntoDeviceIterator,
    F: Op<(O::Item, I::Item), Out = O::Item>,
{
    Update { output, input: input.into_device_iter(), op }
}

/// The job of [`transform`] and [`fill`].
#[must_use = "a job does nothing until it is run"]
pub struct Transform<I, O> {
    /// An error that was found before there was a stream to run on waits here.
    pub(super) input: Result<I>,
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

impl<I: DeviceIterator, O: Output<Item = I::Item>> Job for Transform<I, O> {
    type Output = ();

    fn run(self, stream: &Stream) -> Result<()> {
        let input = self.input?;
        let len = input.extent()?.filling(self.output.extent()?)?.len()?;
        let mut binder = Binder::default();
        if const { I::IS_PLAIN && O::IS_PLAIN } {
            let (Some(from), Some(to)) = (input.plain(&mut binder), self.output.plain(&mut binder))
            else {
                unreachable!("both sides are plain")
            };
            // SAFETY: both sides have `len` items, and the borrows keep them apart.
            unsafe { copy::run(stream, &binder, [from, to], len, size_of::<I::Item>()) }
        } else {
            let (input, output) =
                (input.bind(&mut binder), self.output.bind(&mut binder, Usage::All));
            // SAFETY: as above, and `binder` lists their memory.
            unsafe { run(stream, &binder, input, output, len) }
        }
    }

    fn kernels() -> Vec<&'static Desc> {
        if const { I::IS_PLAIN && O::IS_PLAIN } {
            copy::kernels()
        } else {
            kernels::<I::Raw, O::Raw>()
        }
    }
}

impl<O: Output, I: DeviceIterator, F: Op<(O::Item, I::Item), Out = O::Item>> Job
    for Update<O, I, F>
{
    type Output = ();

    fn run(self, stream: &Stream) -> Result<()> {
        let len = self.input.extent()?.filling(self.output.extent()?)?.len()?;
        let mut binder = Binder::default();
        let output = self.output.bind(&mut binder, Usage::Update);
        let input = Map(
            Zip2(output.current(), self.input.bind(&mut binder)),
            Combine(binder.bind_op(&self.op)),
        );
        // SAFETY: both have `len` items, and the thread that writes an item is the one that reads it.
        unsafe { run(stream, &binder, input, output, len) }
    }

    fn kernels() -> Vec<&'static Desc> {
        kernels::<Map<Zip2<<O::Raw as RawOutput>::Current, I::Raw>, Combine<F::Raw>>, O::Raw>()
    }
}

/// Only arrays can be misaligned with each other.
const fn has_narrow_variant<I: RawInput, O: RawOutput>() -> bool {
    I::FOOTPRINT.has_arrays() || O::FOOTPRINT.has_arrays()
}

fn kernels<I: RawInput + Describe, O: RawOutput + Describe>() -> Vec<&'static Desc> {
    let mut all = vec![Parameter::<kernel::Transform<I, O, true>>::ENTRY];
    if const { has_narrow_variant::<I, O>() } {
        all.push(Parameter::<kernel::Transform<I, O, false>>::ENTRY);
    }
    all
}

/// # Safety
/// Both sides are valid for `len` items, and `binder` lists their memory.
unsafe fn run<I, O>(stream: &Stream, binder: &Binder, input: I, output: O, len: usize) -> Result<()>
where
    I: RawInput + Describe,
    O: RawOutput<Item = I::Item> + Describe,
{
    // SAFETY: passed on from the caller, and each kernel gets the grid of its plan.
    unsafe {
        if len == 0 || stream.is_cpu() {
            stream.run_on_host(binder, &mut || cpu::transform(input, output, len))
        } else if let Some(head) = kernel::Transform::<I, O, true>::head(&input, &output) {
            let wide = kernel::Transform::<I, O, true>::plan(input, output, head, len);
            stream.launch(binder, |_| (wide, wide.blocks()))
        } else if const { has_narrow_variant::<I, O>() } {
            let narrow = kernel::Transform::<I, O, false>::plan(input, output, 0, len);
            stream.launch(binder, |_| (narrow, narrow.blocks()))
        } else {
            unreachable!("without arrays, every index is aligned")
        }
    }
}

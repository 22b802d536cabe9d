//! Folds of segments, which are given by offsets or by one size.

mod cpu;

use super::axes::{ReduceAxes, reduce_axes};
use super::dispatch::{Choice, OnGpu};
use super::precision::Of;
use super::reduce::{By, In, Out};
use super::seed::{InitFrom, Seed, Starts};
use super::storage::TempStorage;
use super::{Job, dispatch, partial};
use crate::cpu::panics::with_stack_for;
use crate::error::{Error, Result};
use crate::iter::{CountingIterator, DeviceIterator, IntoDeviceIterator, TakeIterator};
use crate::layout::{Extent, Layout};
use crate::memory::Slice;
use crate::op::Op;
use crate::output::{Output, Usage};
use crate::plan::Operands;
use crate::runtime::{Binder, Stream};
use crate::util::opaque_debug;
use warpiter_device::desc::{Desc, Describe};
use warpiter_device::iter::{Chunks, Index, OutputOf, Raw, RawInput};
use warpiter_device::kernel::heads::Offsets;
use warpiter_device::kernel::segments::steps;
use warpiter_device::kernel::{self, LookBack, TileState};
use warpiter_device::op::{FoldOp, Precision};

/// One thread folds a segment of a fixed size that is within both of these.
const SHORT_ITEMS: usize = 32;
const SHORT_BYTES: usize = 64;
/// In an input of up to so many items, a quicker launch is worth segments of `SHORT_BYTES_IF_FEW`.
const FEW_ITEMS: usize = 1 << 19;
const SHORT_BYTES_IF_FEW: usize = 256;

/// Whether the host knows both the input's length and the initial value, as `Short` and `Whole` need.
const fn is_known_on_host<I: DeviceIterator, Z: Seed<I::Item>>() -> bool {
    !I::Raw::FOOTPRINT.is_bounded && !Z::IS_ON_DEVICE
}

/// Sets `output[s]` to the fold of `init` and `input[offsets[s]..offsets[s + 1]]`.
///
/// There is one more offset than there are segments. If they decrease or pass the input's end, the job
/// fails with [`Error::BadOffsets`]. `op` is as for [`reduce_into`](crate::reduce_into). The work is shared
/// evenly, however long each segment is.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (x, offsets) = (stream.upload(&[1, 2, 3])?, stream.upload(&[0usize, 2, 2, 3])?);
/// let mut sums = stream.zeros(3)?;
/// segmented_reduce(&x, &offsets, &mut sums, Sum, 0).run(&stream)?;
/// assert_eq!(sums.to_vec(&stream)?, [3, 0, 3]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`LengthMismatch`](crate::Error::LengthMismatch) unless the output has a slot for each segment.
/// [`BadOffsets`](crate::Error::BadOffsets) at the next wait if the offsets decrease or pass the end of the input.
#[doc(alias = "DeviceSegmentedReduce")]
pub fn segmented_reduce<I, S, O, F>(
    input: I,
    offsets: S,
    output: O,
    op: F,
    init: I::Item,
) -> SegmentedReduce<I::Iterator, S::Iterator, O, F>
where
    I: IntoDeviceIterator,
    S: IntoDeviceIterator<Item: Index>,
    O: Output<Item = I::Item>,
    F: Op<(I::Item, I::Item), Out = I::Item>,
{
    SegmentedReduce {
        input: input.into_device_iter(),
        offsets: offsets.into_device_iter(),
        output,
        op,
        init,
    }
}

/// Folds each `size` consecutive items of `input` into a slot of `output`, as [`segmented_reduce`] would.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (x, mut y) = (stream.upload(&[1, 2, 3, 4])?, stream.zeros(2)?);
/// segmented_reduce_fixed(&x, 2, &mut y, Sum, 0).run(&stream)?;
/// assert_eq!(y.to_vec(&stream)?, [3, 7]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`LengthMismatch`](crate::Error::LengthMismatch) unless the input has `size` items for each slot of the output.
pub fn segmented_reduce_fixed<I, O, F>(
    input: I,
    size: usize,
    output: O,
    op: F,
    init: I::Item,
) -> SegmentedReduceFixed<I::Iterator, O, F>
where
    I: IntoDeviceIterator,
    O: Output<Item = I::Item>,
    F: Op<(I::Item, I::Item), Out = I::Item>,
{
    SegmentedReduceFixed { input: input.into_device_iter(), size, output, op, init }
}

/// The job of [`segmented_reduce`].
#[must_use = "a job does nothing until it is run"]
pub struct SegmentedReduce<I: DeviceIterator, S, O, F> {
    input: I,
    offsets: S,
    output: O,
    op: F,
    init: I::Item,
}

/// The job of [`segmented_reduce_fixed`].
#[must_use = "a job does nothing until it is run"]
pub struct SegmentedReduceFixed<I: DeviceIterator, O, F> {
    input: I,
    size: usize,
    output: O,
    op: F,
    init: I::Item,
}

opaque_debug! {
    SegmentedReduce [I: DeviceIterator, S, O, F] [I, S, O, F];
    SegmentedReduceFixed [I: DeviceIterator, O, F] [I, O, F];
}

type Kernel<I, S, O, F> =
    kernel::Segments<In<I, F>, <S as DeviceIterator>::Raw, Out<I, O, F>, By<I, F>>;

type Whole<I, O, F> = kernel::EvenSegments<Kernel<I, CountingIterator<usize>, O, F>>;

impl<I, S, O, F> SegmentedReduce<I, S, O, F>
where
    I: DeviceIterator,
    S: DeviceIterator<Item: Index>,
    O: Output<Item = I::Item>,
    F: Op<(I::Item, I::Item), Out = I::Item>,
{
    /// The most items and offsets that there can be.
    fn lens(&self) -> Result<(usize, usize)> {
        let wanted = self.output.extent()?.resized(|segments| segments.saturating_add(1));
        let offsets = self.offsets.extent()?.resized(|len| len).filling(wanted)?.len()?;
        if offsets == 0 {
            Err(Error::BadOffsets)
        } else {
            Ok((self.input.extent()?.addressable()?, offsets))
        }
    }
}

impl<I, S, O, F> Job for SegmentedReduce<I, S, O, F>
where
    I: DeviceIterator,
    S: DeviceIterator<Item: Index>,
    O: Output<Item = I::Item>,
    F: Op<(I::Item, I::Item), Out = I::Item>,
{
    type Output = ();

    fn run_with(self, stream: &Stream, storage: TempStorage<'_>) -> Result<()> {
        self.run_from(stream, storage, ())
    }

    fn scratch_bytes(&self) -> Result<usize> {
        let (len, offsets) = self.lens()?;
        Ok(Kernel::<I, S, O, F>::storage_bytes(steps(len, offsets)))
    }

    fn kernels() -> Vec<&'static Desc> {
        Self::kernels_from::<()>()
    }
}

impl<I, S, O, F> Starts<I::Item> for SegmentedReduce<I, S, O, F>
where
    I: DeviceIterator,
    S: DeviceIterator<Item: Index>,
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
            let ((len, offsets), binder) = (self.lens()?, &mut Binder::default());
            let usage = if const { S::Raw::FOOTPRINT.is_bounded } {
                partial::usage_of_range(stream, &self.output, || {
                    Ok(0..partial::len_of(offsets, |binder| self.offsets.bind(binder))
                        .saturating_sub(1))
                })
            } else {
                Usage::All
            };
            let kernel: Kernel<I, S, O, F> = kernel::Segments {
                tile_state: TileState::NONE,
                len,
                init: Of::<F, I::Item>::total(self.init),
                input: Of::<F, I::Item>::input(self.input.bind(binder)),
                offsets: Offsets::new(self.offsets.bind(binder), offsets),
                output: Of::<F, I::Item>::output(self.output.bind(binder, usage)),
                op: Of::<F, I::Item>::op(binder.bind_op(&self.op)),
            };
            // SAFETY: `lens` found a slot for each segment, the offsets are checked as they are read, and `binder` lists all of the memory.
            unsafe { seed.run::<F, _>(stream, binder, storage, kernel) }
        })
    }

    fn kernels_from<Z: Seed<I::Item>>() -> Vec<&'static Desc> {
        Z::kernels::<F, Kernel<I, S, O, F>>()
    }
}

/// Segments that are so short that one thread folds each.
struct Short<I: RawInput, O, F> {
    folds: Chunks<I, F>,
    output: O,
    segments: usize,
}

impl<T: Copy, I: RawInput<Item = T> + Describe, O: OutputOf<T> + Describe, F: FoldOp<T> + Describe>
    OnGpu for Short<I, O, F>
{
    fn offer_kernels(choice: &mut impl Choice<Self>) {
        choice.offer(|job| {
            kernel::Transform::<_, _, false>::new(job.folds, job.output, job.segments)
        });
    }
}

/// A flat input, seen as rows.
struct Rows<I> {
    base: I,
    layout: Layout,
}

// SAFETY: `Rows` is made only for an input with as many items, and no views.
unsafe impl<I: DeviceIterator> DeviceIterator for Rows<I> {
    type Item = I::Item;
    type Raw = I::Raw;

    fn extent(&self) -> Result<Extent<'_>> {
        Ok(Extent::shaped(&self.layout))
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        self.base.bind(binder)
    }

    fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
        self.base.operands(operands);
    }
}

impl<I: DeviceIterator, O: Output<Item = I::Item>, F: Op<(I::Item, I::Item), Out = I::Item>>
    SegmentedReduceFixed<I, O, F>
{
    /// Whether the job is a fold over an axis, which needs no offsets.
    const HAS_ROWS: bool = {
        let footprint = I::Raw::FOOTPRINT.and(O::Raw::FOOTPRINT);
        footprint.has_operands() && !footprint.has_views
    };

    /// The segments, and the items in each.
    fn shape(&self) -> Result<Layout> {
        let input = self.input.extent()?.resized(|len| len);
        let segments = match self.output.extent()?.len() {
            Err(Error::Unbounded) => input.len()? / self.size.max(1),
            len => len?,
        };
        let rows = Layout::row_major(&[segments, self.size])?;
        input.filling(Extent::flat(rows.len()))?.require(rows.len()).map(|()| rows)
    }
}

impl<I: DeviceIterator, O: Output<Item = I::Item>, F: Op<(I::Item, I::Item), Out = I::Item>> Job
    for SegmentedReduceFixed<I, O, F>
{
    type Output = ();

    fn run_with(self, stream: &Stream, storage: TempStorage<'_>) -> Result<()> {
        self.run_from(stream, storage, ())
    }

    fn scratch_bytes(&self) -> Result<usize> {
        type Steps = CountingIterator<usize>;
        let rows = self.shape()?;
        let steps = steps(rows.len(), rows.shape()[0] + 1);
        Ok(if Self::HAS_ROWS { 0 } else { Kernel::<I, Steps, O, F>::storage_bytes(steps) })
    }

    fn kernels() -> Vec<&'static Desc> {
        Self::kernels_from::<()>()
    }
}

impl<I: DeviceIterator, O: Output<Item = I::Item>, F: Op<(I::Item, I::Item), Out = I::Item>>
    Starts<I::Item> for SegmentedReduceFixed<I, O, F>
{
    fn run_from<Z: Seed<I::Item>>(
        self,
        stream: &Stream,
        storage: TempStorage<'_>,
        seed: Z,
    ) -> Result<()> {
        with_stack_for::<I::Item>(|| {
            let (rows, Self { input, size, output, op, init }) = (self.shape()?, self);
            let short_bytes =
                if rows.len() <= FEW_ITEMS { SHORT_BYTES_IF_FEW } else { SHORT_BYTES };
            if const { is_known_on_host::<I, Z>() }
                && size <= SHORT_ITEMS
                && size * size_of::<I::Item>() <= short_bytes
                && !rows.is_empty()
            {
                let binder = &mut Binder::default();
                let folds = Chunks {
                    size: size as u32,
                    init: Of::<F, I::Item>::total(init),
                    input: Of::<F, I::Item>::input(input.bind(binder)),
                    op: Of::<F, I::Item>::op(binder.bind_op(&op)),
                };
                let output = Of::<F, I::Item>::output(output.bind(binder, Usage::All));
                let short = Short { folds, output, segments: rows.shape()[0] };
                // SAFETY: `shape` checked both lengths, and `binder` lists all of the memory.
                unsafe { dispatch::run(stream, binder, None, short) }
            } else if const { Self::HAS_ROWS } {
                if const { is_known_on_host::<I, Z>() } && !stream.is_cpu() {
                    let binder = &mut Binder::default();
                    let whole = Whole::<I, O, F>::new(
                        Of::<F, I::Item>::input(input.bind(binder)),
                        [rows.shape()[0], size],
                        Of::<F, I::Item>::output(output.bind(binder, Usage::All)),
                        Of::<F, I::Item>::op(binder.bind_op(&op)),
                        Of::<F, I::Item>::total(init),
                    );
                    if let Some(kernel) = whole {
                        // SAFETY: `shape` checked both lengths, and `binder` lists all of the memory.
                        return unsafe { stream.launch(binder, &kernel, None) };
                    }
                }
                reduce_axes(Rows { base: input, layout: rows }, &[1], output, op, init)
                    .run_from(stream, None, seed)
            } else {
                let offsets = CountingIterator::with_step(0, size).take(rows.shape()[0] + 1);
                segmented_reduce(input.take(rows.len()), offsets, output, op, init)
                    .run_from(stream, storage, seed)
            }
        })
    }

    fn kernels_from<Z: Seed<I::Item>>() -> Vec<&'static Desc> {
        let mut all = if const { Self::HAS_ROWS } {
            ReduceAxes::<Rows<I>, O, F>::kernels_from::<Z>()
        } else {
            SegmentedReduce::<I, TakeIterator<CountingIterator<usize>>, O, F>::kernels_from::<Z>()
        };
        if const { is_known_on_host::<I, Z>() } {
            all.extend(dispatch::kernels::<Short<In<I, F>, Out<I, O, F>, By<I, F>>>());
            if const { Self::HAS_ROWS } {
                all.extend(dispatch::kernels::<Whole<I, O, F>>());
            }
        }
        all
    }
}

impl<I: DeviceIterator, S, O, F> SegmentedReduce<I, S, O, F> {
    /// See [`ReduceInto::init_from`](crate::job::ReduceInto::init_from).
    pub fn init_from<'a>(
        self,
        value: impl Into<Slice<'a, I::Item>>,
    ) -> InitFrom<'a, Self, I::Item> {
        InitFrom::new(self, value)
    }
}

impl<I: DeviceIterator, O, F> SegmentedReduceFixed<I, O, F> {
    /// See [`ReduceInto::init_from`](crate::job::ReduceInto::init_from).
    pub fn init_from<'a>(
        self,
        value: impl Into<Slice<'a, I::Item>>,
    ) -> InitFrom<'a, Self, I::Item> {
        InitFrom::new(self, value)
    }
}

//! Folds of segments, which are given by offsets or by one size.

use super::reduce::{Fold, In, Out};
use super::{Job, opaque_debug, partial};
use super::{ReduceAxes, reduce_axes};
use crate::backend::cpu;
use crate::backend::panics::with_room_for;
use crate::bind::Binder;
use crate::iter::Extent;
use crate::op::precision::Of;
use crate::output::Usage;
use crate::plan::Operands;
use crate::stream::{Lent, chain_bytes};
use crate::{
    CountingIterator, DeviceIterator, Error, IntoDeviceIterator, Layout, Op, Output, Result,
    Stream, TakeIterator,
};
use warpiter_device::desc::Desc;
use warpiter_device::iter::{Chunks, Index, Raw};
use warpiter_device::kernel::heads::Offsets;
use warpiter_device::kernel::segments::SEGMENT_COST;
use warpiter_device::kernel::{self, Chain, Chained, Entry};
use warpiter_device::op::Precision;

/// More blocks than any GPU runs at once.
const MOST_BLOCKS: usize = 4096;
/// One thread folds a segment of a fixed size that is within both of these.
const SHORT_ITEMS: usize = 32;
const SHORT_BYTES: usize = 64;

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

/// As [`segmented_reduce`], for an input that is a segment of `size` items for each slot of `output`.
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
    kernel::Segments<In<I, F>, <S as DeviceIterator>::Raw, Out<I, O, F>, Fold<I, F>>;

/// The blocks that have a tile's worth of work each.
fn most_blocks<K: Chained>(len: usize, segments: usize) -> usize {
    segments
        .saturating_mul(SEGMENT_COST)
        .saturating_add(len)
        .div_ceil(K::TILE)
        .clamp(1, MOST_BLOCKS)
}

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

    fn run(self, stream: &Stream) -> Result<()> {
        self.run_with(stream, None)
    }

    fn run_with(self, stream: &Stream, lent: Lent<'_>) -> Result<()> {
        with_room_for::<I::Item>(|| {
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
                chain: Chain::NONE,
                len,
                init: Of::<F, I::Item>::total(self.init),
                input: Of::<F, I::Item>::input(self.input.bind(binder)),
                offsets: Offsets::new(self.offsets.bind(binder), offsets),
                output: Of::<F, I::Item>::output(self.output.bind(binder, usage)),
                op: Of::<F, I::Item>::op(binder.bind_op(&self.op)),
            };
            // SAFETY: the lengths were checked, `binder` lists all of the memory, and any grid will do.
            unsafe {
                if stream.is_cpu() {
                    return stream.run_on_host(binder, move || cpu::reduce_segments(&kernel));
                }
                let most = most_blocks::<Kernel<I, S, O, F>>(len, offsets);
                stream.launch_chained(binder, lent, kernel, most)
            }
        })
    }

    fn scratch_bytes(&self) -> Result<usize> {
        let (len, offsets) = self.lens()?;
        Ok(chain_bytes::<Kernel<I, S, O, F>>(most_blocks::<Kernel<I, S, O, F>>(len, offsets)))
    }

    fn kernels() -> Vec<&'static Desc> {
        vec![Entry::<Kernel<I, S, O, F>>::DESC]
    }
}

type Short<I, O, F> = kernel::Transform<Chunks<In<I, F>, Fold<I, F>>, Out<I, O, F>, false>;

/// A flat input, seen as rows.
struct Rows<I>(I, Layout);

// SAFETY: it is made only for an input with as many items, and no views.
unsafe impl<I: DeviceIterator> DeviceIterator for Rows<I> {
    type Item = I::Item;
    type Raw = I::Raw;

    fn extent(&self) -> Result<Extent<'_>> {
        Ok(Extent::shaped(&self.1))
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        self.0.bind(binder)
    }

    fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
        self.0.operands(operands);
    }
}

impl<I, O, F> SegmentedReduceFixed<I, O, F>
where
    I: DeviceIterator,
    O: Output<Item = I::Item>,
    F: Op<(I::Item, I::Item), Out = I::Item>,
{
    /// Whether it is a fold over an axis, which needs no offsets.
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

impl<I, O, F> Job for SegmentedReduceFixed<I, O, F>
where
    I: DeviceIterator,
    O: Output<Item = I::Item>,
    F: Op<(I::Item, I::Item), Out = I::Item>,
{
    type Output = ();

    fn run(self, stream: &Stream) -> Result<()> {
        self.run_with(stream, None)
    }

    fn run_with(self, stream: &Stream, lent: Lent<'_>) -> Result<()> {
        with_room_for::<I::Item>(|| {
            let (rows, Self { input, size, output, op, init }) = (self.shape()?, self);
            if const { !I::Raw::FOOTPRINT.is_bounded }
                && size <= SHORT_ITEMS
                && size * size_of::<I::Item>() <= SHORT_BYTES
                && !rows.is_empty()
                && !stream.is_cpu()
            {
                let binder = &mut Binder::default();
                let folds = Chunks {
                    size: size as u32,
                    init: Of::<F, I::Item>::total(init),
                    input: Of::<F, I::Item>::input(input.bind(binder)),
                    op: Of::<F, I::Item>::op(binder.bind_op(&op)),
                };
                let output = Of::<F, I::Item>::output(output.bind(binder, Usage::All));
                let kernel = Short::<I, O, F>::plan(folds, output, 0, rows.shape()[0]);
                // SAFETY: the lengths were checked, `binder` lists all of the memory, and the grid is the plan's.
                unsafe { stream.launch(binder, |_| kernel) }
            } else if const { Self::HAS_ROWS } {
                reduce_axes(Rows(input, rows), &[1], output, op, init).run(stream)
            } else {
                let offsets = CountingIterator::with_step(0, size).take(rows.shape()[0] + 1);
                segmented_reduce(input.take(rows.len()), offsets, output, op, init)
                    .run_with(stream, lent)
            }
        })
    }

    fn scratch_bytes(&self) -> Result<usize> {
        type Steps = CountingIterator<usize>;
        let rows = self.shape()?;
        let blocks = most_blocks::<Kernel<I, Steps, O, F>>(rows.len(), rows.shape()[0] + 1);
        Ok(if Self::HAS_ROWS { 0 } else { chain_bytes::<Kernel<I, Steps, O, F>>(blocks) })
    }

    fn kernels() -> Vec<&'static Desc> {
        let mut all = if const { Self::HAS_ROWS } {
            ReduceAxes::<Rows<I>, O, F>::kernels()
        } else {
            SegmentedReduce::<I, TakeIterator<CountingIterator<usize>>, O, F>::kernels()
        };
        if const { !I::Raw::FOOTPRINT.is_bounded } {
            all.push(Entry::<Short<I, O, F>>::DESC);
        }
        all
    }
}

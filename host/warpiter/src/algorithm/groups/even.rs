//! Rows and lanes, whose groups all have one length.

use super::cpu;
use super::grouping::{Counts, Grouping};
use crate::algorithm::axes::{ReduceAxes, reduce_axes};
use crate::algorithm::dispatch::{self, Choice, OnCpu, OnGpu};
use crate::algorithm::segments::{SegmentedReduceFixed, segmented_reduce_fixed};
use crate::algorithm::storage::TempStorage;
use crate::error::{Error, Result};
use crate::iter::groups::{Lanes, Rows};
use crate::iter::{CountingIterator, DeviceIterator, TakeIterator};
use crate::layout::Extent;
use crate::op::Op;
use crate::output::{InPlace, Output, Usage};
use crate::plan::groups::EvenPlan;
use crate::runtime::{Binder, Stream};
use warpiter_device::desc::{Desc, Describe};
use warpiter_device::group::{self as raw, Chain, Ending, Sizes, Work};
use warpiter_device::kernel::groups::{Even, HeldRows, Shape, Split, WholeRows, form};
use warpiter_device::kernel::{TileState, Workspace};
use warpiter_device::tuning::Tuning;

/// Rows up to this long, and those that may not start at a vector, are folded in tiles, whose loads are whole vectors at any width.
const SHORT_ROW: usize = 2048;

/// A chain over groups of one length, with its plan. Unless `HAS_COLUMNS`, the groups are rows.
struct OverEven<C, E, const HAS_COLUMNS: bool> {
    plan: EvenPlan,
    work: Work<C, E>,
}

impl<C: Chain + Describe, E: Ending<C::Item> + Describe, const HAS_COLUMNS: bool>
    OverEven<C, E, HAS_COLUMNS>
{
    fn offer<const FORM: usize>(choice: &mut impl Choice<Self>) {
        choice.offer(|&Self { plan: EvenPlan { tile: plan, groups, form }, work }| {
            (form == FORM && groups.chunks == 1).then_some(WholeRows::<_, _, FORM> {
                plan,
                groups,
                work,
            })
        });
        choice.offer(|&Self { plan: EvenPlan { tile, groups, form }, work }| {
            (form == FORM).then_some(Split::<_, _, _, FORM>::new(
                TileState::NONE,
                tile,
                groups,
                work,
            ))
        });
    }
}

impl<C: Chain + Describe, E: Ending<C::Item> + Describe, const HAS_COLUMNS: bool> OnGpu
    for OverEven<C, E, HAS_COLUMNS>
{
    fn offer_kernels(choice: &mut impl Choice<Self>) {
        if const { HeldRows::<C, E>::SUITS } {
            choice.offer(
                |&Self { plan: EvenPlan { tile, groups: Even { shape, .. }, .. }, work }| {
                    HeldRows::new(work, [shape.outer, shape.len], tile.prefetch)
                        .filter(|_| shape.inner == 1)
                },
            );
        }
        if const { Work::<C, E>::SIZES.width > 1 } {
            Self::offer::<{ form::WIDE_ROWS }>(choice);
        }
        Self::offer::<{ form::ROWS }>(choice);
        if const { HAS_COLUMNS } {
            Self::offer::<{ form::SLABS }>(choice);
            Self::offer::<{ form::STRIPS }>(choice);
        }
    }
}

impl<C: Chain, E: Ending<C::Item>, const HAS_COLUMNS: bool> OnCpu for OverEven<C, E, HAS_COLUMNS> {
    unsafe fn run_on_cpu(&self) -> Result<()> {
        // SAFETY: `dispatch::run` requires sequences that are valid for the shape.
        unsafe { cpu::over_shape(&self.work, self.plan.groups.shape) }
    }
}

/// The counts of a shape, for a sequence whose length the host must know.
fn counts_of(shape: Shape, items: Extent<'_>) -> Result<Counts> {
    if items.is_bounded() {
        return Err(Error::LengthOnDevice);
    }
    let groups = shape
        .outer
        .checked_mul(shape.inner)
        .ok_or(Error::Overflow { what: "the number of groups" })?;
    Ok(Counts { items: items.len()?, groups, shape: Some(shape) })
}

fn shape_of(counts: Counts) -> Shape {
    counts.shape.expect("rows and lanes make their counts with a shape")
}

/// Defines the parts of [`Grouping`] that follow from a shape.
macro_rules! by_shape {
    (has_columns: $has_columns:literal) => {
        type Offsets<'a> = TakeIterator<CountingIterator<usize>>;
        type Spans = Shape;
        const IS_EVEN: bool = true;

        unsafe fn run<C: Chain + Describe, E: Ending<C::Item> + Describe>(
            &self,
            stream: &Stream,
            binder: &mut Binder,
            storage: TempStorage<'_>,
            counts: Counts,
            work: Work<C, E>,
        ) -> Result<()> {
            if counts.groups == 0 || E::WRITES_ITEMS && counts.items == 0 {
                return stream.run_empty(binder);
            }
            let (sizes, tuning) = (Work::<C, E>::SIZES, &stream.tuning().groups);
            let plan = EvenPlan::new(shape_of(counts), sizes, work.first_aligned(), tuning)?;
            // SAFETY: the caller has checked the work for this shape, and the plan was made for both.
            unsafe {
                dispatch::run(
                    stream,
                    binder,
                    storage,
                    OverEven::<C, E, $has_columns> { plan, work },
                )
            }
        }

        fn scratch_bytes(counts: Counts, sizes: Sizes) -> Result<usize> {
            Tuning::all().filter(|_| counts.items > 0).try_fold(0, |most, tuning| {
                let plan = EvenPlan::new(shape_of(counts), sizes, None, &tuning.groups)?;
                Ok(plan.workspace(sizes).map_or(0, Workspace::storage_bytes).max(most))
            })
        }

        fn kernels<C: Chain + Describe, E: Ending<C::Item> + Describe>() -> Vec<&'static Desc> {
            dispatch::kernels::<OverEven<C, E, $has_columns>>()
        }

        fn offsets(&self, counts: Counts) -> Self::Offsets<'_> {
            let groups = if counts.items > 0 { counts.groups } else { 0 };
            CountingIterator::with_step(0, shape_of(counts).len).take(groups + 1)
        }

        fn spans(&self, counts: Counts, _: &mut Binder) -> Shape {
            shape_of(counts)
        }
    };
}

impl Grouping for Rows {
    type Fold<
        I: DeviceIterator,
        O: Output<Item = I::Item>,
        F: Op<(I::Item, I::Item), Out = I::Item>,
    > = SegmentedReduceFixed<I, O, F>;
    const ALWAYS_PLAIN: bool = false;
    type InOrder<O: InPlace> = O;
    by_shape!(has_columns: false);

    fn prefers_plain(counts: Counts) -> bool {
        shape_of(counts).len > SHORT_ROW && shape_of(counts).len.is_multiple_of(8)
    }

    fn counts(&self, items: Extent<'_>) -> Result<Counts> {
        match (items.len()?, self.width) {
            (_, 0) => Err(Error::ZeroWidth),
            (len, width) if !len.is_multiple_of(width) && !items.is_bounded() => {
                Err(Error::UnevenRows { len, width })
            }
            (len, width) => counts_of(Shape { outer: len / width, len: width, inner: 1 }, items),
        }
    }

    fn fold<I, O, F>(self, input: I, output: O, op: F, init: I::Item) -> Self::Fold<I, O, F>
    where
        I: DeviceIterator,
        O: Output<Item = I::Item>,
        F: Op<(I::Item, I::Item), Out = I::Item>,
    {
        segmented_reduce_fixed(input, self.width, output, op, init)
    }

    fn in_order<O: InPlace>(_: Counts, output: O) -> O {
        output
    }
}

impl Grouping for Lanes {
    type Fold<
        I: DeviceIterator,
        O: Output<Item = I::Item>,
        F: Op<(I::Item, I::Item), Out = I::Item>,
    > = ReduceAxes<I, O, F>;
    const FOLDS_BY_OPERANDS: bool = true;
    type InOrder<O: InPlace> = ByLanes<O>;
    by_shape!(has_columns: true);

    fn counts(&self, items: Extent<'_>) -> Result<Counts> {
        let shape = items.view_shape().ok_or(Error::LengthOnDevice)?;
        let product = |axes: &[usize]| axes.iter().copied().fold(1, usize::saturating_mul);
        counts_of(
            Shape {
                outer: product(&shape[..self.axis]),
                len: shape[self.axis],
                inner: product(&shape[self.axis + 1..]),
            },
            items,
        )
    }

    fn check_shape(&self, items: Extent<'_>, slots: usize, output: Extent<'_>) -> Result<()> {
        if output.view_shape().is_some() {
            let mut shape = items.shape()?;
            shape[self.axis] = slots;
            output.holding(&shape)?;
        }
        Ok(())
    }

    fn fold<I, O, F>(self, input: I, output: O, op: F, init: I::Item) -> Self::Fold<I, O, F>
    where
        I: DeviceIterator,
        O: Output<Item = I::Item>,
        F: Op<(I::Item, I::Item), Out = I::Item>,
    {
        reduce_axes(input, &[self.axis], output, op, init)
    }

    fn in_order<O: InPlace>(counts: Counts, output: O) -> ByLanes<O> {
        ByLanes { output, shape: shape_of(counts) }
    }
}

/// An output of a shape, lane by lane.
#[derive(Debug)]
pub struct ByLanes<O> {
    output: O,
    shape: Shape,
}

// SAFETY: the adaptor is made only for an output that has the shape's items, and it rearranges those slots.
unsafe impl<O: Output> Output for ByLanes<O> {
    type Item = O::Item;
    type Raw = raw::ByLanes<O::Raw>;

    fn extent(&self) -> Result<Extent<'_>> {
        Ok(Extent::flat(self.output.extent()?.len()?))
    }

    fn bind(&self, binder: &mut Binder, usage: Usage) -> Self::Raw {
        raw::ByLanes {
            base: self.output.bind(binder, usage),
            lane: [self.shape.len, self.shape.inner],
        }
    }
}

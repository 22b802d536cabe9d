//! A fold's raw form, and the choice among its kernels. `reduce_into` and `reduce_axes` share both.

use crate::algorithm::dispatch::{Choice, OnGpu};
use crate::algorithm::precision::{Of, TotalsIn, TotalsOp, TotalsOut};
use crate::algorithm::seed::HasInit;
use crate::error::Result;
use crate::iter::DeviceIterator;
use crate::op::Op;
use crate::output::{Output, Usage};
use crate::plan::axes::{FoldAxes, Sizes};
use crate::plan::{Operands, Target};
use crate::runtime::{Binder, can_launch};
use warpiter_device::DeviceValue;
use warpiter_device::desc::Describe;
use warpiter_device::index::Table;
use warpiter_device::iter::{OutputOf, RawInput};
use warpiter_device::kernel::axes::{
    AxesPlan, FOLDED_VECTORS, KEPT_VECTORS, SINGLES, Slide, SlidePlan,
};
use warpiter_device::kernel::{Axes, Reduce, Scratch};
use warpiter_device::op::{Commuting, FoldOp, Precision};

/// The raw input, output and op of a fold of the input `I` by `F`.
pub(crate) type In<I, F> = TotalsIn<F, <I as DeviceIterator>::Item, <I as DeviceIterator>::Raw>;
pub(crate) type Out<I, O, F> = TotalsOut<F, <I as DeviceIterator>::Item, <O as Output>::Raw>;
pub(crate) type By<I, F> = TotalsOp<F, <I as DeviceIterator>::Item>;
pub(crate) type FoldOf<I, O, F, const COMMUTATIVE: bool, const KEEPS: bool> =
    Fold<In<I, F>, Out<I, O, F>, Commuting<By<I, F>, COMMUTATIVE>, KEEPS>;

/// Folds raw items into one slot, or if `KEEPS`, into a slot for each place along the axes that are kept.
#[derive(Clone, Copy)]
pub(crate) struct Fold<I: RawInput, O, F, const KEEPS: bool> {
    pub(super) input: I,
    pub(super) output: O,
    pub(super) op: F,
    /// A fold that can be empty has an initial value.
    pub(super) init: Option<I::Item>,
    /// The number of items, for a fold that has no plan.
    pub(super) len: usize,
    pub(super) plan: Option<FoldPlan>,
    /// A GPU's plan for outputs that overlap, in place of `plan`.
    slide: Option<SlidePlan>,
}

/// How a fold goes over its operands' axes.
#[derive(Clone, Copy)]
pub(super) struct FoldPlan {
    axes: AxesPlan,
    /// The variant of the kernel that `axes` is for.
    variant: u8,
    pub(super) is_kept_fastest: bool,
}

/// Binds the parts of a fold that has no plan yet.
pub(crate) fn bind_fold<I, O, F, const COMMUTATIVE: bool, const KEEPS: bool>(
    binder: &mut Binder,
    (input, len): (&I, usize),
    output: &O,
    op: &F,
    init: Option<I::Item>,
) -> FoldOf<I, O, F, COMMUTATIVE, KEEPS>
where
    I: DeviceIterator,
    O: Output<Item = I::Item>,
    F: Op<(I::Item, I::Item), Out = I::Item>,
{
    let usage = if KEEPS { Usage::All } else { Usage::First };
    Fold {
        input: Of::<F, I::Item>::input(input.bind(binder)),
        op: Commuting(Of::<F, I::Item>::op(binder.bind_op(op))),
        output: Of::<F, I::Item>::output(output.bind(binder, usage)),
        init: init.map(Of::<F, I::Item>::total),
        len,
        plan: None,
        slide: None,
    }
}

impl<T: Copy, I: RawInput<Item = T>, O: OutputOf<T>, F: FoldOp<T>, const KEEPS: bool>
    Fold<I, O, F, KEEPS>
{
    /// Whether the fold can follow a plan. A fold of all items does so to read views in the order of memory.
    pub(crate) const IS_PLANNED: bool = if KEEPS {
        I::FOOTPRINT.and(O::FOOTPRINT).has_operands()
    } else {
        I::FOOTPRINT.and(O::FOOTPRINT).can_be_planned()
            && O::FOOTPRINT.has_operands()
            && F::COMMUTES
            && I::FOOTPRINT.has_views
            && can_launch::<Axes<I, O, F, SINGLES>>()
    };

    /// Whether the fold can have outputs that overlap, and keep a few of them in registers.
    const CAN_SLIDE: bool = KEEPS
        && I::FOOTPRINT.has_views
        && size_of::<T>() <= SlidePlan::MOST_ITEM_BYTES
        && I::FOOTPRINT.bytes <= SlidePlan::MOST_ITEM_BYTES;

    const fn sizes<const VARIANT: u8>() -> Sizes {
        let (width, totals) =
            (Axes::<I, O, F, VARIANT>::WIDTH, Axes::<I, O, F, VARIANT>::TOTALS_BYTES);
        Sizes { width, batch: AxesPlan::batch(width, I::FOOTPRINT.bytes), totals }
    }

    /// Plans the fold of the axes of `shape` that have a bit in `folded`. The operands are those of the two sides.
    pub(crate) fn plan(
        &mut self,
        (shape, folded): (&[usize], u64),
        operands: &Operands<'_>,
        target: Target,
        table: &Table,
    ) -> Result<()> {
        let fold = FoldAxes::new(shape, folded, operands, F::COMMUTES);
        if Self::CAN_SLIDE
            && target != Target::Cpu
            && let Some(mut slide) = fold.slide(table)
        {
            operands.rebase(&mut slide.origins);
            self.slide = Some(slide);
            return Ok(());
        }
        let (kept, folded) = (Self::sizes::<KEPT_VECTORS>(), Self::sizes::<FOLDED_VECTORS>());
        let (variant, sizes) = match fold.variant(target, kept.width, folded.width) {
            FOLDED_VECTORS => (FOLDED_VECTORS, folded),
            KEPT_VECTORS => (KEPT_VECTORS, kept),
            _ => (SINGLES, Self::sizes::<SINGLES>()),
        };
        let mut axes = fold.plan(sizes, table)?;
        operands.rebase(&mut axes.origins);
        self.plan = Some(FoldPlan { axes, variant, is_kept_fastest: fold.is_kept_fastest() });
        Ok(())
    }

    pub(super) fn kernel_for<const VARIANT: u8>(&self, plan: &FoldPlan) -> Axes<I, O, F, VARIANT> {
        let Self { input, output, op, init, .. } = *self;
        Axes { plan: plan.axes, scratch: Scratch::NONE, init, input, output, op }
    }

    fn over_axes<const VARIANT: u8>(&self) -> Option<Axes<I, O, F, VARIANT>> {
        self.plan.as_ref().filter(|plan| plan.variant == VARIANT).map(|plan| self.kernel_for(plan))
    }

    fn in_order<const WIDE: bool>(&self) -> Option<Reduce<I, O, F, WIDE>> {
        Reduce::new(self.input, self.len, self.output, self.op, self.init)
    }
}

impl<T: Copy, I, O, F, const KEEPS: bool> OnGpu for Fold<I, O, F, KEEPS>
where
    I: RawInput<Item = T> + Describe,
    O: OutputOf<T> + Describe,
    F: FoldOp<T> + Describe,
{
    fn offer_kernels(choice: &mut impl Choice<Self>) {
        if const { Self::IS_PLANNED } {
            if const { Self::CAN_SLIDE } {
                choice.offer(|&Self { slide, init, input, output, op, .. }| {
                    Some(Slide { plan: slide?, init, input, output, op })
                });
            }
            choice.offer(Self::over_axes::<SINGLES>);
            if const { Self::sizes::<FOLDED_VECTORS>().width > 1 } {
                choice.offer(Self::over_axes::<FOLDED_VECTORS>);
            }
            if const { KEEPS && Self::sizes::<KEPT_VECTORS>().width > 1 } {
                choice.offer(Self::over_axes::<KEPT_VECTORS>);
            }
        }
        if !KEEPS {
            choice.offer(Self::in_order::<true>);
            // Only arrays can be misaligned with each other.
            if const { I::FOOTPRINT.has_arrays() } {
                choice.offer(Self::in_order::<false>);
            }
        }
    }
}

impl<T: DeviceValue, I, O, F, const KEEPS: bool> HasInit for Fold<I, O, F, KEEPS>
where
    I: RawInput<Item = T> + Describe,
    O: OutputOf<T> + Describe,
    F: FoldOp<T> + Describe,
{
    unsafe fn set_init(&mut self, total: *const u8) {
        // SAFETY: the caller gives a value of this type.
        self.init = Some(unsafe { total.cast::<T>().read() });
    }
}

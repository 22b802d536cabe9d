//! `merge_sort`.

use super::super::parts::{Feed, Itself, Segmenting, Unbroken};
use super::super::{Job, opaque_debug};
use super::{Ends, Pairs};
use crate::backend::cpu;
use crate::bind::Binder;
use crate::op::wrapped;
use crate::stream::Lent;
use crate::{DeviceIterator, InPlace, IntoDeviceIterator, Op, Output, Result, Stream};
use warpiter_device::desc::{Desc, Describe};
use warpiter_device::kernel::sort::{self, Segmentation};
use warpiter_device::kernel::{Entry, heads};
use warpiter_device::op::{OfKeys, RawOp};

/// Writes the items of `input` to `output`, in the order in which `less` says that one comes before another.
/// Items of which neither does keep their order.
///
/// If `less` is not a strict weak order, as `<` is not on floats with NaN, the output has each item once, in
/// some order.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (fractions, mut sorted) = (stream.upload(&[(2, 3), (1, 2), (3, 5)])?, stream.zeros(3)?);
/// merge_sort(&fractions, &mut sorted, op!(|(a, b), (c, d)| a * d < c * b)).run(&stream)?;
/// assert_eq!(sorted.to_vec(&stream)?, [(1, 2), (3, 5), (2, 3)]);
/// # Ok::<(), warpiter::Error>(())
/// ```
pub fn merge_sort<I, O, F>(input: I, output: O, less: F) -> MergeSort<I::Iterator, O, F>
where
    I: IntoDeviceIterator,
    O: InPlace<Item = I::Item>,
    F: Op<(I::Item, I::Item), Out = bool>,
{
    MergeSort { ends: Ends { input: input.into_device_iter(), output }, less }
}

/// As [`merge_sort`], from `items` to themselves.
pub fn merge_sort_in_place<O: InPlace, F: Op<(O::Item, O::Item), Out = bool>>(
    items: O,
    less: F,
) -> MergeSort<Itself, O, F> {
    MergeSort { ends: Ends { input: Itself, output: items }, less }
}

/// The job of [`merge_sort`].
#[must_use = "a job does nothing until it is run"]
pub struct MergeSort<I, O, F> {
    ends: Ends<I, O>,
    less: F,
}

opaque_debug!(MergeSort [I, O, F] [I, O, F];);

impl<I: DeviceIterator, O, F: Op<(I::Item, I::Item), Out = bool>> MergeSort<I, O, F> {
    /// Has each of `values` go to the slot of `output` that its key goes to.
    #[expect(clippy::type_complexity, reason = "it is this job, for pairs")]
    pub fn values<V: IntoDeviceIterator, P: InPlace<Item = V::Item>>(
        self,
        values: V,
        output: P,
    ) -> MergeSort<
        Pairs<I, V::Iterator>,
        (O, P),
        impl Op<((I::Item, V::Item), (I::Item, V::Item)), Out = bool>,
    > {
        MergeSort { ends: self.ends.with_values(values, output), less: wrapped(self.less, OfKeys) }
    }
}

/// The kernel for these raw segments and this raw comparison.
pub(super) type Kernel<I, O, S, F> = sort::MergeSort<<I as Feed<O>>::Raw, <O as Output>::Raw, S, F>;

impl<I: Feed<O>, O: InPlace> Ends<I, O> {
    /// Sorts each segment. `binder` lists the comparison's memory.
    pub(super) fn merge_sort<S, F>(
        &self,
        (stream, lent): (&Stream, Lent<'_>),
        binder: &mut Binder,
        segments: &S,
        less: F,
    ) -> Result<()>
    where
        S: Segmenting<Raw: Segmentation>,
        F: RawOp<(O::Item, O::Item), Out = bool> + Describe,
    {
        segments.fit(self.output.extent()?)?;
        let (sides, workspace) =
            self.bind((stream, lent), binder, segments, Kernel::<I, O, S::Raw, F>::workspace)?;
        let kernel = sort::MergeSort { workspace, sides, segments: segments.bind(binder), less };
        // SAFETY: the lengths were checked, `binder` lists all of the memory, and any grid will do.
        unsafe {
            if stream.is_cpu() {
                return stream.run_on_host(binder, move || cpu::merge_sort(&kernel));
            }
            stream.launch(binder, |grid| (kernel, kernel.blocks(grid.resident)))
        }
    }
}

impl<I: Feed<O>, O: InPlace, F: Op<(O::Item, O::Item), Out = bool>> Job for MergeSort<I, O, F> {
    type Output = ();

    fn run(self, stream: &Stream) -> Result<()> {
        self.run_with(stream, None)
    }

    fn run_with(self, stream: &Stream, lent: Lent<'_>) -> Result<()> {
        let binder = &mut Binder::default();
        let less = binder.bind_op(&self.less);
        self.ends.merge_sort((stream, lent), binder, &Unbroken, less)
    }

    fn scratch_bytes(&self) -> Result<usize> {
        Ok(Ends::<I, O>::scratch_bytes(
            self.ends.len()?,
            Kernel::<I, O, heads::Unbroken, F::Raw>::workspace,
        ))
    }

    fn kernels() -> Vec<&'static Desc> {
        vec![Entry::<Kernel<I, O, heads::Unbroken, F::Raw>>::DESC]
    }
}

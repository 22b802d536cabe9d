//! `merge_sort`.

mod cpu;

use super::{Ends, Pairs};
use crate::algorithm::feed::{Feed, Itself, Segmenting, Unbroken};
use crate::algorithm::storage::TempStorage;
use crate::algorithm::{Job, dispatch};
use crate::error::Result;
use crate::iter::{DeviceIterator, IntoDeviceIterator};
use crate::op::{Op, wrapped};
use crate::output::{InPlace, Output};
use crate::runtime::{Binder, Stream};
use crate::util::opaque_debug;
use warpiter_device::desc::{Desc, Describe};
use warpiter_device::kernel::heads;
use warpiter_device::kernel::sort::{self, Segmentation};
use warpiter_device::op::CompareOp;
use warpiter_device::op::OfKeys;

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
///
/// # Errors
/// [`LengthMismatch`](crate::Error::LengthMismatch) if the output is not as long as the input.
/// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no space for a copy of the items.
#[doc(alias("DeviceMergeSort", "StableSortKeys"))]
pub fn merge_sort<I, O, F>(input: I, output: O, less: F) -> MergeSort<I::Iterator, O, F>
where
    I: IntoDeviceIterator,
    O: InPlace<Item = I::Item>,
    F: Op<(I::Item, I::Item), Out = bool>,
{
    MergeSort { ends: Ends { input: input.into_device_iter(), output }, less }
}

/// Sorts `items` where they are, as [`merge_sort`] would.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let mut x = stream.upload(&[1, 3, 2])?;
/// merge_sort_in_place(&mut x, Greater).run(&stream)?;
/// assert_eq!(x.to_vec(&stream)?, [3, 2, 1]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no space for a copy of the items.
pub fn merge_sort_in_place<O: InPlace, F: Op<(O::Item, O::Item), Out = bool>>(
    items: O,
    less: F,
) -> MergeSort<Itself, O, F> {
    MergeSort { ends: Ends { input: Itself, output: items }, less }
}

/// The job of [`merge_sort`].
#[must_use = "a job does nothing until it is run"]
pub struct MergeSort<I, O, F> {
    pub(in crate::algorithm) ends: Ends<I, O>,
    pub(in crate::algorithm) less: F,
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

impl<O: Output, F: Op<(O::Item, O::Item), Out = bool>> MergeSort<Itself, O, F> {
    /// Moves each of `values` to the slot that its key goes to. There are as many values as keys.
    #[expect(clippy::type_complexity, reason = "it is this job, for pairs")]
    pub fn values<P: InPlace>(
        self,
        values: P,
    ) -> MergeSort<Itself, (O, P), impl Op<((O::Item, P::Item), (O::Item, P::Item)), Out = bool>>
    {
        MergeSort { ends: self.ends.with_own_values(values), less: wrapped(self.less, OfKeys) }
    }
}

/// The kernel for these raw segments and this raw comparison.
pub(super) type Kernel<I, O, S, F> = sort::MergeSort<<I as Feed<O>>::Raw, <O as Output>::Raw, S, F>;

impl<I: Feed<O>, O: InPlace> Ends<I, O> {
    /// The kernel that sorts each segment, with a slot and storage for each item. `binder` lists the comparison's memory.
    pub(super) fn merge_kernel<S: Segmenting<Raw: Segmentation>, F: CompareOp<O::Item>>(
        &self,
        place: (&Stream, TempStorage<'_>),
        binder: &mut Binder,
        segments: &S,
        less: F,
    ) -> Result<Kernel<I, O, S::Raw, F>> {
        segments.fit(self.output.extent()?)?;
        let (buffers, workspace) =
            self.bind(place, binder, segments, Kernel::<I, O, S::Raw, F>::workspace)?;
        Ok(sort::MergeSort { workspace, buffers, segments: segments.bind(binder), less })
    }

    /// Runs that kernel.
    pub(super) fn merge_sort<S: Segmenting<Raw: Segmentation>, F: CompareOp<O::Item> + Describe>(
        &self,
        (stream, storage): (&Stream, TempStorage<'_>),
        binder: &mut Binder,
        segments: &S,
        less: F,
    ) -> Result<()> {
        let kernel = self.merge_kernel((stream, storage), binder, segments, less)?;
        // SAFETY: `merge_kernel` found a slot and storage for each item, and `binder` lists all of the memory.
        unsafe { dispatch::run(stream, binder, None, kernel) }
    }
}

impl<I: Feed<O>, O: InPlace, F: Op<(O::Item, O::Item), Out = bool>> Job for MergeSort<I, O, F> {
    type Output = ();

    fn run_with(self, stream: &Stream, storage: TempStorage<'_>) -> Result<()> {
        let binder = &mut Binder::default();
        let less = binder.bind_op(&self.less);
        self.ends.merge_sort((stream, storage), binder, &Unbroken, less)
    }

    fn scratch_bytes(&self) -> Result<usize> {
        Ok(Ends::<I, O>::scratch_bytes(
            self.ends.len()?,
            Kernel::<I, O, heads::Unbroken, F::Raw>::workspace,
        ))
    }

    fn kernels() -> Vec<&'static Desc> {
        dispatch::kernels::<Kernel<I, O, heads::Unbroken, F::Raw>>()
    }
}

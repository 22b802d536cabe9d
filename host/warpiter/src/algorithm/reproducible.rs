//! Sums of floats whose bits do not depend on the order of the items, or on the machine.

use super::Job;
use super::reduce::ReduceInto;
use super::storage::TempStorage;
use crate::error::{Error, Result};
use crate::iter::{DeviceIterator, Total};
use crate::layout::Extent;
use crate::memory::{SliceMut, fetch};
use crate::op::{Builtin, Op, builtin};
use crate::output::{Output, TransformOutputIterator};
use crate::runtime::{Binder, Stream};
use crate::util::opaque_debug;
use warpiter_device::desc::Desc;
use warpiter_device::iter as raw;
use warpiter_device::op::{AddBinned, Binned, RoundBinned, Sum, Summand};

/// The bins' integers hold the parts of so many items.
const MOST_ITEMS: usize = 1 << 46;

/// The sums of pieces of an input.
#[derive(Debug)]
pub struct Deposits<I>(I);

// SAFETY: any piece can be read, since each checks the input's length, and `bind` lists the input's memory.
unsafe impl<I: DeviceIterator<Item: Summand>> DeviceIterator for Deposits<I> {
    type Item = Binned;
    type Raw = raw::Deposits<I::Raw>;

    fn extent(&self) -> Result<Extent<'_>> {
        match self.0.extent()?.most()? {
            MOST_ITEMS.. => Err(Error::Overflow { what: "the number of items" }),
            len => Ok(Extent::flat(Self::Raw::pieces(len))),
        }
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        let len = self.0.extent().and_then(|extent| extent.most());
        raw::Deposits::new(self.0.bind(binder), len.unwrap_or(0))
    }
}

impl<T: Summand, I: DeviceIterator<Item = T>, F: Op<(T, T), Raw = Sum>> Total<I, F> {
    /// Makes the sum's bits the same for any order of the items, on the CPU and on any GPU.
    ///
    /// Each item is first rounded to at least 79 bits below the top of the largest. The sum of those is exact, and is
    /// rounded once, or for `f16` and `bf16` by way of `f32`. A sum of zero is `+0.0`.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let x = stream.upload(&[1e9f32, 1.0, -1e9])?;
    /// assert_eq!(x.iter().sum().reproducible().run(&stream)?, 1.0);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    #[doc(alias("deterministic", "gpu_to_gpu"))]
    pub fn reproducible(self) -> Reproducible<I> {
        Reproducible(self.fold.input)
    }
}

/// The job of [`reproducible`](Total::reproducible). It waits for its result.
#[must_use = "a job does nothing until it is run"]
pub struct Reproducible<I>(I);

opaque_debug!(Reproducible [I] [I];);

type Rounded<O> =
    TransformOutputIterator<Builtin<(Binned,), RoundBinned<<O as Output>::Item>>, O, Binned>;
pub(crate) type StoredSum<I, O> =
    ReduceInto<Deposits<I>, Rounded<O>, Builtin<(Binned, Binned), AddBinned>>;

impl<T: Summand, I: DeviceIterator<Item = T>> Reproducible<I> {
    /// Writes the sum to the first slot of `output`, and does not wait.
    pub fn store<O: Output<Item = T>>(self, output: O) -> StoredSum<I, O> {
        let output = TransformOutputIterator::new(builtin(), output);
        Deposits(self.0).reduce(builtin()).store(output)
    }
}

impl<T: Summand, I: DeviceIterator<Item = T>> Job for Reproducible<I> {
    type Output = T;

    fn run_with(self, stream: &Stream, _: TempStorage<'_>) -> Result<T> {
        // SAFETY: a fold that succeeds has written its slot.
        unsafe { fetch(stream, |slot| self.store(slot).run(stream)) }
    }

    fn kernels() -> Vec<&'static Desc> {
        StoredSum::<I, SliceMut<'_, T>>::kernels()
    }
}

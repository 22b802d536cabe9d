//! Initial values that are read from the device.

use super::Job;
use super::dispatch::{self, Choice, OnCpu, OnGpu};
use super::precision::{Of, Total, TotalsIn};
use super::storage::TempStorage;
use crate::error::Result;
use crate::iter::DeviceIterator;
use crate::memory::Slice;
use crate::op::Op;
use crate::runtime::{Binder, Stream};
use crate::util::opaque_debug;
use std::any::TypeId;
use warpiter_device::DeviceValue;
use warpiter_device::desc::{Desc, Describe};
use warpiter_device::iter::{Contiguous, Map, RawInput};
use warpiter_device::kernel::{Kernel, Seeded};
use warpiter_device::op::{Precision, Present};

/// An algorithm that has an initial value.
pub(super) trait HasInit: OnCpu + OnGpu + Copy {
    /// # Safety
    /// `total` points to a value of the type that the algorithm folds.
    unsafe fn set_init(&mut self, total: *const u8);
}

impl<K: Kernel + Describe + OnCpu> HasInit for K {
    unsafe fn set_init(&mut self, total: *const u8) {
        // SAFETY: the caller gives a value of the kernel's type.
        unsafe { Kernel::set_init(self, total) }
    }
}

/// An algorithm, and the input whose first item is its initial value, unless that is `None`.
struct FromDevice<A, S>(A, S);

/// Wraps each kernel that an algorithm offers.
struct Wrapper<'a, C, S>(&'a mut C, std::marker::PhantomData<S>);

impl<A, T, S: RawInput<Item = Option<T>> + Describe, C: Choice<FromDevice<A, S>>> Choice<A>
    for Wrapper<'_, C, S>
{
    fn offer<K: Kernel + Describe>(&mut self, make: impl FnOnce(&A) -> Option<K>) {
        self.0.offer(|job| Some(Seeded { kernel: make(&job.0)?, seed: job.1 }));
    }
}

impl<A: OnGpu, T, S: RawInput<Item = Option<T>> + Describe> OnGpu for FromDevice<A, S> {
    fn offer_kernels(choice: &mut impl Choice<Self>) {
        A::offer_kernels(&mut Wrapper(choice, std::marker::PhantomData));
    }
}

impl<A: HasInit, T, S: RawInput<Item = Option<T>>> OnCpu for FromDevice<A, S> {
    unsafe fn run_on_cpu(&self) -> Result<()> {
        // SAFETY: `Seed::run` has checked that the seed has an item, and has given it the algorithm's type.
        unsafe {
            let mut algorithm = self.0;
            if let Some(init) = self.1.get(0) {
                algorithm.set_init((&raw const init).cast());
            }
            algorithm.run_on_cpu()
        }
    }
}

/// Where the initial value of a fold of `T` comes from: `()` if the job has it, or a slice.
pub(super) trait Seed<T: DeviceValue>: Copy {
    const IS_ON_DEVICE: bool;

    /// Runs the algorithm as [`dispatch::run`] does.
    ///
    /// # Safety
    /// As for that, and the algorithm folds what `F` keeps its totals in.
    unsafe fn run<F: Op<(T, T), Out = T>, A: HasInit>(
        self,
        stream: &Stream,
        binder: &mut Binder,
        storage: TempStorage<'_>,
        algorithm: A,
    ) -> Result<()>;

    fn kernels<F: Op<(T, T), Out = T>, A: OnGpu>() -> Vec<&'static Desc>;
}

impl<T: DeviceValue> Seed<T> for () {
    const IS_ON_DEVICE: bool = false;

    #[inline]
    unsafe fn run<F: Op<(T, T), Out = T>, A: HasInit>(
        self,
        stream: &Stream,
        binder: &mut Binder,
        storage: TempStorage<'_>,
        algorithm: A,
    ) -> Result<()> {
        // SAFETY: the caller has checked the algorithm.
        unsafe { dispatch::run(stream, binder, storage, algorithm) }
    }

    fn kernels<F: Op<(T, T), Out = T>, A: OnGpu>() -> Vec<&'static Desc> {
        dispatch::kernels::<A>()
    }
}

impl<T: DeviceValue> Seed<T> for Slice<'_, T> {
    const IS_ON_DEVICE: bool = true;

    unsafe fn run<F: Op<(T, T), Out = T>, A: HasInit>(
        self,
        stream: &Stream,
        binder: &mut Binder,
        storage: TempStorage<'_>,
        algorithm: A,
    ) -> Result<()> {
        self.iter().extent()?.require(1)?;
        let seed = Map { base: Of::<F, T>::input(self.iter().take(1).bind(binder)), op: Present };
        // SAFETY: the caller has checked the algorithm, and `binder` lists the seed's one item too.
        unsafe { dispatch::run(stream, binder, storage, FromDevice(algorithm, seed)) }
    }

    fn kernels<F: Op<(T, T), Out = T>, A: OnGpu>() -> Vec<&'static Desc> {
        dispatch::kernels::<FromDevice<A, Map<TotalsIn<F, T, Contiguous<T>>, Present>>>()
    }
}

/// The total of the items that came before, if there were any. It is kept as the fold keeps its totals.
#[derive(Clone, Copy)]
pub(super) struct Carried<'a, U>(pub(super) Slice<'a, Option<U>>);

impl<T: DeviceValue, U: DeviceValue> Seed<T> for Carried<'_, U> {
    const IS_ON_DEVICE: bool = true;

    unsafe fn run<F: Op<(T, T), Out = T>, A: HasInit>(
        self,
        stream: &Stream,
        binder: &mut Binder,
        storage: TempStorage<'_>,
        algorithm: A,
    ) -> Result<()> {
        assert!(TypeId::of::<U>() == TypeId::of::<Total<F, T>>() && !self.0.is_empty());
        let seed = self.0.iter().bind(binder);
        // SAFETY: the caller has checked the algorithm, and `binder` lists the seed, whose type is the algorithm's.
        unsafe { dispatch::run(stream, binder, storage, FromDevice(algorithm, seed)) }
    }

    fn kernels<F: Op<(T, T), Out = T>, A: OnGpu>() -> Vec<&'static Desc> {
        dispatch::kernels::<FromDevice<A, Contiguous<Option<U>>>>()
    }
}

/// A job that starts from an initial value of type `T`.
pub(super) trait Starts<T: DeviceValue>: Job<Output = ()> {
    fn run_from<S: Seed<T>>(self, stream: &Stream, storage: TempStorage<'_>, seed: S)
    -> Result<()>;

    fn kernels_from<S: Seed<T>>() -> Vec<&'static Desc>;
}

/// The job of [`init_from`](super::reduce::ReduceInto::init_from).
#[must_use = "a job does nothing until it is run"]
pub struct InitFrom<'a, J, T> {
    pub(super) job: J,
    pub(super) seed: Slice<'a, T>,
}

opaque_debug!(InitFrom ['a, J, T] ['a, J, T];);

impl<'a, J, T> InitFrom<'a, J, T> {
    pub(super) fn new(job: J, seed: impl Into<Slice<'a, T>>) -> Self {
        Self { job, seed: seed.into() }
    }
}

impl<'a, T: DeviceValue, J: Starts<T>> Job for InitFrom<'a, J, T> {
    type Output = ();

    fn run_with(self, stream: &Stream, storage: TempStorage<'_>) -> Result<()> {
        self.job.run_from(stream, storage, self.seed)
    }

    fn scratch_bytes(&self) -> Result<usize> {
        self.job.scratch_bytes()
    }

    fn kernels() -> Vec<&'static Desc> {
        J::kernels_from::<Slice<'a, T>>()
    }
}

//! Folds, after an expansion.

use super::{Measured, Rows, WalkOf};
use crate::algorithm::Job;
use crate::algorithm::dispatch::{self, OnCpu, Then};
use crate::algorithm::storage::{self, TempStorage};
use crate::cpu::panics::{self, with_stack_for};
use crate::error::Result;
use crate::iter::expand::{Expanded, Tail};
use crate::iter::{FilterIterator, OnPresent};
use crate::memory::{SliceMut, fetch};
use crate::op::{Builtin, Max, Min, Op, Product, Sum, builtin};
use crate::output::{Output, Usage};
use crate::runtime::{Binder, Stream};
use crate::util::opaque_debug;
use std::marker::PhantomData;
use warpiter_device::DeviceValue;
use warpiter_device::desc::{Desc, Describe};
use warpiter_device::group::Folding;
use warpiter_device::iter::RawOutput;
use warpiter_device::kernel::Workspace;
use warpiter_device::kernel::expand::{Finish, Fold, Maybe, PARTS};
use warpiter_device::op::{self as raw, Arithmetic, Identity, OrOne, OrZero, Ordered, RawOp};

/// The job that folds the items of an expansion or a join. It waits for its result, unless that is [stored](Self::store).
#[must_use = "a job does nothing until it is run"]
pub struct FoldExpansion<I, S, F, R, O = ToHost> {
    pub(in crate::algorithm) items: FilterIterator<I, Expanded<S>>,
    pub(in crate::algorithm) op: F,
    /// The raw op that makes the result of a total, which is optional.
    pub(in crate::algorithm) result: R,
    pub(in crate::algorithm) output: O,
}

/// Where the result goes if it is not stored.
#[derive(Debug)]
pub struct ToHost;

/// Where it goes if it is.
pub struct Stored<O>(pub(in crate::algorithm) O);

opaque_debug!(FoldExpansion [I, S, F, R, O] [I, S, F, R, O]; Stored [O] [O];);

type Mapped<I, F> = OnPresent<I, F, false>;
type By<I, S, T, F, R> = FoldExpansion<I, S, Builtin<(T, T), F>, R>;

impl<T: DeviceValue, S: Rows, I: Tail<S::Value, Item = Option<T>>> FilterIterator<I, Expanded<S>> {
    fn fold<F, R>(self, op: F, result: R) -> FoldExpansion<I, S, F, R> {
        FoldExpansion { items: self, op, result, output: ToHost }
    }

    /// See [`DeviceIterator::sum`](crate::DeviceIterator::sum).
    pub fn sum(self) -> By<I, S, T, raw::Sum, OrZero>
    where
        T: Arithmetic,
    {
        self.fold(Sum, OrZero)
    }

    /// See [`DeviceIterator::product`](crate::DeviceIterator::product).
    pub fn product(self) -> By<I, S, T, raw::Product, OrOne>
    where
        T: Arithmetic,
    {
        self.fold(Product, OrOne)
    }

    /// See [`DeviceIterator::reduce`](crate::DeviceIterator::reduce). Its `store` writes an `Option`.
    pub fn reduce<F: Op<(T, T), Out = T>>(self, op: F) -> FoldExpansion<I, S, F, Identity> {
        self.fold(op, Identity)
    }

    /// See [`DeviceIterator::min`](crate::DeviceIterator::min).
    pub fn min(self) -> By<I, S, T, raw::Min, Identity>
    where
        T: Ordered,
    {
        self.fold(Min, Identity)
    }

    /// See [`DeviceIterator::max`](crate::DeviceIterator::max).
    pub fn max(self) -> By<I, S, T, raw::Max, Identity>
    where
        T: Ordered,
    {
        self.fold(Max, Identity)
    }

    /// See [`DeviceIterator::minmax`](crate::DeviceIterator::minmax).
    #[expect(clippy::type_complexity, reason = "it is a fold of pairs")]
    pub fn minmax(
        self,
    ) -> By<Mapped<I, Builtin<(T,), raw::Twice>>, S, (T, T), raw::MinMax, Identity>
    where
        T: Ordered,
    {
        self.map(builtin::<_, raw::Twice>()).fold(builtin(), Identity)
    }

    /// The first item for which `predicate` holds. Every item is tested.
    pub fn find<F: Op<(T,), Out = bool>>(
        self,
        predicate: F,
    ) -> By<OnPresent<I, F, true>, S, T, raw::Earlier, Identity> {
        self.filter(predicate).fold(builtin(), Identity)
    }

    /// Whether `predicate` holds for any item. Every item is tested.
    pub fn any<F: Op<(T,), Out = bool>>(
        self,
        predicate: F,
    ) -> By<Mapped<I, F>, S, bool, raw::BitOr, raw::OrFalse> {
        self.map(predicate).fold(builtin(), raw::OrFalse)
    }

    /// Whether `predicate` holds for every item. Every item is tested.
    pub fn all<F: Op<(T,), Out = bool>>(
        self,
        predicate: F,
    ) -> By<Mapped<I, F>, S, bool, raw::BitAnd, raw::OrTrue> {
        self.map(predicate).fold(builtin(), raw::OrTrue)
    }
}

impl<W: OnCpu, T: Copy, F: Folding<T>, R: RawOp<(Option<T>,), Out = O::Item>, O: RawOutput> OnCpu
    for Then<W, Finish<T, F, R, O>>
{
    unsafe fn run_on_cpu(&self) -> Result<()> {
        // SAFETY: the caller keeps the memory alive, and every part has ended before the finish.
        unsafe {
            self.0.run_on_cpu()?;
            panics::catch(&mut || self.1.run_on_host())
        }
    }
}

impl<I, S, F, R> FoldExpansion<I, S, F, R> {
    /// Leaves the result in the first slot of `output` instead, and does not wait.
    pub fn store<T, O: Output<Item = R::Out>>(
        self,
        output: O,
    ) -> FoldExpansion<I, S, F, R, Stored<O>>
    where
        I: crate::iter::DeviceIterator<Item = Option<T>>,
        R: RawOp<(Option<T>,)>,
    {
        FoldExpansion {
            items: self.items,
            op: self.op,
            result: self.result,
            output: Stored(output),
        }
    }
}

fn workspace<T, F: Folding<T>>() -> Workspace {
    let bytes = PARTS * size_of::<Maybe<F::Total>>();
    Workspace { bytes, zeroed: bytes }
}

fn scratch_bytes<T, F: Folding<T>>(rows: &impl Rows) -> Result<usize> {
    Measured::scratch_bytes(rows, workspace::<T, F>().storage_bytes())
}

impl<T: DeviceValue, S: Rows, I: Tail<S::Value, Item = Option<T>>, F, R, O> Job
    for FoldExpansion<I, S, F, R, Stored<O>>
where
    F: Op<(T, T), Out = T>,
    R: RawOp<(Option<T>,), Out = O::Item> + Describe + Send + Sync,
    O: Output,
{
    type Output = ();

    fn run_with(self, stream: &Stream, mut storage: TempStorage<'_>) -> Result<()> {
        with_stack_for::<(T, S::Value)>(|| {
            let (FilterIterator(tail, Expanded(rows)), binder) =
                (&self.items, &mut Binder::default());
            self.output.0.extent()?.require(1)?;
            let (output, op) = (self.output.0.bind(binder, Usage::First), binder.bind_op(&self.op));
            stream.admit(binder)?;
            let rows = Measured::new(rows, stream, &mut storage)?;
            let partials = storage::workspace(stream, binder, storage, workspace::<T, F::Raw>())?;
            let fold = Fold { partials, op, item: PhantomData };
            let kernels =
                Then(rows.walk(tail, fold, binder), Finish { fold, result: self.result, output });
            // SAFETY: the output has a slot, each part has a partial, and `binder` lists all of the memory.
            unsafe { dispatch::run(stream, binder, None, kernels) }
        })
    }

    fn scratch_bytes(&self) -> Result<usize> {
        scratch_bytes::<T, F::Raw>(&self.items.1.0)
    }

    fn kernels() -> Vec<&'static Desc> {
        let last = dispatch::kernels::<
            Then<WalkOf<S, I, Fold<T, F::Raw>>, Finish<T, F::Raw, R, O::Raw>>,
        >();
        [Measured::<S>::kernels(), last].concat()
    }
}

impl<T: DeviceValue, S: Rows, I: Tail<S::Value, Item = Option<T>>, F, R> Job
    for FoldExpansion<I, S, F, R>
where
    F: Op<(T, T), Out = T>,
    R: RawOp<(Option<T>,), Out: DeviceValue> + Describe + Send + Sync,
{
    type Output = R::Out;

    fn run_with(self, stream: &Stream, storage: TempStorage<'_>) -> Result<R::Out> {
        // SAFETY: a fold that succeeds has written its slot.
        unsafe { fetch(stream, |slot| self.store(slot).run_with(stream, storage)) }
    }

    fn scratch_bytes(&self) -> Result<usize> {
        scratch_bytes::<T, F::Raw>(&self.items.1.0)
    }

    fn kernels() -> Vec<&'static Desc> {
        FoldExpansion::<I, S, F, R, Stored<SliceMut<'_, R::Out>>>::kernels()
    }
}

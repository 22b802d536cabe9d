//! Folds and searches over ranks.

use super::totals::{First, Required, conclude, on_totals, post, post_totals, present, to_total};
use super::{Collective, as_alone, id};
use crate::algorithm::Job;
use crate::algorithm::collect::LengthOf;
use crate::algorithm::expand::{FoldExpansion, Rows, Stored, ToHost};
use crate::algorithm::find::FindInto;
use crate::algorithm::reduce::{ReduceInto, Start};
use crate::algorithm::reproducible::Reproducible;
use crate::algorithm::seed::InitFrom;
use crate::algorithm::storage::TempStorage;
use crate::algorithm::transform::Transform;
use crate::error::Result;
use crate::iter::expand::Tail;
use crate::iter::{self, DeviceIterator, Find, Length, Lent, Reduce};
use crate::memory::{SliceMut, fetch};
use crate::op::{Op, Request, Sum, builtin};
use crate::output::{Output, TransformOutputIterator};
use crate::world::{Call, Envelope};
use warpiter_device::DeviceValue;
use warpiter_device::desc::Describe;
use warpiter_device::kernel::find::Question;
use warpiter_device::kernel::ranks::Answers;
use warpiter_device::op::{Identity, OnTotals, Precision, RawOp, Summand};

/// Runs the form of a job that stores its result, and waits for that.
fn to_host<T: DeviceValue>(
    call: &mut Call<'_>,
    store: impl FnOnce(&mut Call<'_>, SliceMut<'_, T>) -> Result<()>,
) -> Result<T> {
    let stream = call.stream;
    // SAFETY: a job that succeeds has written its slot.
    unsafe { fetch(stream, |slot| store(call, slot)) }
}

impl<I, O, F, const COMMUTATIVE: bool> ReduceInto<I, O, F, COMMUTATIVE>
where
    I: DeviceIterator,
    O: Output<Item = I::Item>,
    F: Op<(I::Item, I::Item), Out = I::Item>,
{
    fn together_from(self, call: &mut Call<'_>, first: impl First<I::Item>) -> Result<()> {
        let (len, if_empty) = match self.start {
            Start::Init { len, .. } => (len, None),
            Start::FirstItem(if_empty) => (self.input.extent()?.most()?, if_empty),
        };
        self.output.extent()?.require(1)?;
        let totals = post_totals::<_, _, _, COMMUTATIVE>(
            call.identify("fold", &[]),
            (&self.input, len),
            &self.op,
            first,
        )?;
        conclude(call, &totals, (&self.op, if_empty), Required(self.output))
    }
}

impl<I, O, F, const COMMUTATIVE: bool> Collective for ReduceInto<I, O, F, COMMUTATIVE>
where
    I: DeviceIterator,
    O: Output<Item = I::Item>,
    F: Op<(I::Item, I::Item), Out = I::Item>,
{
    as_alone!();

    fn together(self, call: &mut Call<'_>, _: TempStorage<'_>) -> Result<()> {
        let init = if let Start::Init { init, .. } = self.start { Some(init) } else { None };
        self.together_from(call, init)
    }
}

impl<I, O, F, const COMMUTATIVE: bool> Collective
    for InitFrom<'_, ReduceInto<I, O, F, COMMUTATIVE>, I::Item>
where
    I: DeviceIterator,
    O: Output<Item = I::Item>,
    F: Op<(I::Item, I::Item), Out = I::Item>,
{
    as_alone!();

    fn together(self, call: &mut Call<'_>, _: TempStorage<'_>) -> Result<()> {
        self.job.together_from(call, self.seed)
    }
}

impl<I: DeviceIterator, F: Op<(I::Item, I::Item), Out = I::Item>, const COMMUTATIVE: bool>
    Collective for Reduce<I, F, COMMUTATIVE>
{
    as_alone!();

    fn together(self, call: &mut Call<'_>, _: TempStorage<'_>) -> Result<Option<I::Item>> {
        to_host(call, |call, slot| {
            let input = (&self.input, self.input.extent()?.most()?);
            let totals = post_totals::<_, _, _, COMMUTATIVE>(
                call.identify("fold", &[]),
                input,
                &self.op,
                None,
            )?;
            conclude(call, &totals, (&self.op, None), slot)
        })
    }
}

impl<I: DeviceIterator, F: Op<(I::Item, I::Item), Out = I::Item>> Collective for iter::Total<I, F> {
    as_alone!();

    fn together(self, call: &mut Call<'_>, _: TempStorage<'_>) -> Result<I::Item> {
        Ok(self.fold.together(call, None)?.unwrap_or(self.if_empty))
    }
}

impl<T: Summand, I: DeviceIterator<Item = T>> Collective for Reproducible<I> {
    as_alone!();

    fn together(self, call: &mut Call<'_>, _: TempStorage<'_>) -> Result<T> {
        to_host(call.identify("reproducible", &[id::<T>()]), |call, slot| {
            self.store(slot).together(call, None)
        })
    }
}

impl<I: DeviceIterator, O: Output<Item = usize>> Collective for Transform<LengthOf<I>, O> {
    as_alone!();

    fn together(self, call: &mut Call<'_>, _: TempStorage<'_>) -> Result<()> {
        self.input.reduce(Sum).store(self.output).together(call.identify("count", &[]), None)
    }
}

impl<I: DeviceIterator> Collective for Length<I> {
    as_alone!();

    fn together(self, call: &mut Call<'_>, _: TempStorage<'_>) -> Result<usize> {
        to_host(call, |call, slot| self.store(slot).together(call, None))
    }
}

impl<I, F, Q, O> Collective for FindInto<I, F, Q, O>
where
    I: DeviceIterator,
    F: Op<(I::Item,), Out = bool>,
    Q: Question<I::Item, Answer: DeviceValue> + Describe + Send + Sync,
    O: Output<Item = Q::Answer>,
{
    as_alone!();

    fn together(self, call: &mut Call<'_>, _: TempStorage<'_>) -> Result<()> {
        let Find { input, predicate, question } = self.search;
        call.identify("find", &[id::<Q>(), id::<I::Item>(), id::<F::Raw>()]);
        let (len, mut envelope) = (input.extent()?.most()?, Envelope::new(call.stream)?);
        self.output.extent()?.require(1)?;
        Find { input: Lent(&input), predicate, question }
            .store(present(envelope.partial()))
            .run(call.stream)?;
        let answers = post(call, envelope, (&input, len))?;
        let op = builtin::<(Q::Answer, Q::Answer), Answers<Q, I::Item>>();
        conclude(call, &answers, (&op, None), Required(self.output))
    }
}

impl<I, F, Q> Collective for Find<I, F, Q>
where
    I: DeviceIterator,
    F: Op<(I::Item,), Out = bool>,
    Q: Question<I::Item, Answer: DeviceValue> + Describe + Send + Sync,
{
    as_alone!();

    fn together(self, call: &mut Call<'_>, _: TempStorage<'_>) -> Result<Q::Answer> {
        to_host(call, |call, slot| self.store(slot).together(call, None))
    }
}

impl<T: DeviceValue, S: Rows, I: Tail<S::Value, Item = Option<T>>, F, R, O> Collective
    for FoldExpansion<I, S, F, R, Stored<O>>
where
    F: Op<(T, T), Out = T>,
    R: RawOp<(Option<T>,), Out = O::Item, Precision: Precision<O::Item>> + Describe + Send + Sync,
    O: Output,
{
    as_alone!();

    fn together(self, call: &mut Call<'_>, _: TempStorage<'_>) -> Result<()> {
        let Self { items, op, result, output: Stored(output) } = self;
        call.identify("expansion", &[id::<T>(), id::<F::Raw>()]);
        output.extent()?.require(1)?;
        let mut envelope = Envelope::new(call.stream)?;
        let (items, output_of_rank) = (items.map(to_total::<T, F>()), Stored(envelope.partial()));
        FoldExpansion {
            items,
            op: on_totals(&op, OnTotals),
            result: Identity,
            output: output_of_rank,
        }
        .run(call.stream)?;
        let (totals, finish) =
            (call.post(envelope, 0)?, move |request: Request<'_, (Option<T>,)>| {
                request.answer(result)
            });
        conclude(call, &totals, (&op, None), TransformOutputIterator::new(finish, output))
    }
}

impl<T: DeviceValue, S: Rows, I: Tail<S::Value, Item = Option<T>>, F, R> Collective
    for FoldExpansion<I, S, F, R, ToHost>
where
    F: Op<(T, T), Out = T>,
    R: RawOp<(Option<T>,), Out: DeviceValue, Precision: Precision<R::Out>> + Describe + Send + Sync,
{
    as_alone!();

    fn together(self, call: &mut Call<'_>, _: TempStorage<'_>) -> Result<R::Out> {
        to_host(call, |call, slot| self.store(slot).together(call, None))
    }
}

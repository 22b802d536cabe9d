//! Folds and searches over ranks. Each rank posts its partial result, and folds those of all in rank order.

use super::{Collective, as_alone, id};
use crate::algorithm::Job;
use crate::algorithm::collect::LengthOf;
use crate::algorithm::expand::{FoldExpansion, Rows, Stored, ToHost};
use crate::algorithm::find::FindInto;
use crate::algorithm::precision::{Of, Total, TotalsOp};
use crate::algorithm::reduce::{ReduceInto, Start, reduce_into};
use crate::algorithm::reproducible::Reproducible;
use crate::algorithm::seed::InitFrom;
use crate::algorithm::storage::TempStorage;
use crate::algorithm::transform::{Transform, transform};
use crate::error::Result;
use crate::iter::expand::Tail;
use crate::iter::{self, DeviceIterator, Find, Length, Lent, Reduce};
use crate::layout::Extent;
use crate::memory::{Slice, SliceMut, fetch};
use crate::op::{Op, Request, Sum, builtin};
use crate::output::{Output, TransformOutputIterator, Usage};
use crate::runtime::Binder;
use crate::world::{Call, Envelope, Envelopes};
use std::marker::PhantomData;
use warpiter_device::DeviceValue;
use warpiter_device::desc::Describe;
use warpiter_device::iter::Raw;
use warpiter_device::kernel::find::Question;
use warpiter_device::kernel::ranks::{self, Answers, Conclude, Gathered, InTurn, ToTotal};
use warpiter_device::op::{Identity, Lifted, OnTotals, Precision, Present, RawOp, Summand};

/// The total of some items by `F`, unless there are none.
pub(super) type Partial<F, T> = Option<Total<F, T>>;

/// For each rank, its number of items and its partial result. The ranks from `end` on count as empty.
pub(super) struct Partials<'a, T> {
    pub(super) envelopes: &'a Envelopes<T>,
    pub(super) ranks: usize,
    pub(super) end: usize,
}

// SAFETY: there is an envelope for each rank, and `bind` lists them.
unsafe impl<T: DeviceValue> DeviceIterator for Partials<'_, T> {
    type Item = (usize, Option<T>);
    type Raw = Gathered<T>;

    fn extent(&self) -> Result<Extent<'_>> {
        Ok(Extent::flat(self.ranks))
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        self.envelopes.bind(binder, self.end)
    }
}

/// An output for a result that must be there.
pub(super) struct Required<O>(pub(super) O);

// SAFETY: the output has the slots of the one that it wraps.
unsafe impl<O: Output> Output for Required<O> {
    type Item = Option<O::Item>;
    type Raw = ranks::Required<O::Raw>;

    fn extent(&self) -> Result<Extent<'_>> {
        self.0.extent()
    }

    fn bind(&self, binder: &mut Binder, usage: Usage) -> Self::Raw {
        ranks::Required(self.0.bind(binder, usage))
    }
}

/// An output for items, which stores them as present.
pub(super) fn present<T: DeviceValue>(slot: SliceMut<'_, Option<T>>) -> impl Output<Item = T> {
    TransformOutputIterator::new(builtin::<_, Present>(), slot)
}

/// The op on `U`s whose raw form is that by which `op` folds its totals, wrapped.
pub(super) fn on_totals<T: DeviceValue, F: Op<(T, T), Out = T>, U, R>(
    op: &F,
    wrap: fn(TotalsOp<F, T>) -> R,
) -> impl Op<(U, U), Out = U>
where
    U: DeviceValue,
    R: RawOp<(U, U), Out = U, Precision: Precision<U>> + Describe,
{
    move |request: Request<'_, (U, U)>| {
        request.answer_with(|binder| wrap(Of::<F, T>::op(binder.bind_op(op))))
    }
}

/// The op that makes an item a total of a fold by `F`.
pub(super) fn to_total<T: DeviceValue, F: Op<(T, T), Out = T>>() -> impl Op<(T,), Out = Total<F, T>>
{
    builtin::<(T,), ToTotal<F::Raw>>()
}

/// The op that makes a numbered total an item again, and gives `if_empty` if there is no total.
pub(super) fn from_total<T: DeviceValue, F: Op<(T, T), Out = T>>(
    if_empty: Option<T>,
) -> impl Op<((usize, Partial<F, T>),), Out = Option<T>> {
    move |request: Request<'_, ((usize, Partial<F, T>),)>| {
        request.answer(Conclude::<F::Raw, T> { if_empty, op: PhantomData })
    }
}

/// Exchanges an envelope that has the partial result for the first `len` items of an input, or as many as it has.
fn post<I: DeviceIterator, T: DeviceValue>(
    call: &mut Call<'_>,
    mut envelope: Envelope<T>,
    (input, len): (&I, usize),
) -> Result<Envelopes<T>> {
    if const { I::Raw::FOOTPRINT.is_bounded } {
        Lent(input).take(len).count().store(envelope.len()).run(call.stream)?;
        return call.post(envelope, 0);
    }
    call.post(envelope, len)
}

/// What the first rank's fold starts from: an `Option` of a value, or a slice. The other ranks' values are not used.
pub(super) trait First<T: DeviceValue>: Copy {
    const IS_ON_DEVICE: bool = false;

    fn on_host(self) -> Option<T> {
        None
    }

    fn on_device(&self) -> Option<Slice<'_, T>> {
        None
    }
}

impl<T: DeviceValue> First<T> for Option<T> {
    fn on_host(self) -> Self {
        self
    }
}

impl<T: DeviceValue> First<T> for Slice<'_, T> {
    const IS_ON_DEVICE: bool = true;

    fn on_device(&self) -> Option<Slice<'_, T>> {
        Some(*self)
    }
}

/// Folds up to `len` items on each rank, and exchanges the totals.
pub(super) fn post_totals<I, F, Z: First<I::Item>, const COMMUTATIVE: bool>(
    call: &mut Call<'_>,
    (input, len): (&I, usize),
    op: &F,
    first: Z,
) -> Result<Envelopes<Total<F, I::Item>>>
where
    I: DeviceIterator,
    F: Op<(I::Item, I::Item), Out = I::Item>,
{
    call.identify("totals", &[id::<I::Item>(), id::<F::Raw>()]);
    let (stream, is_first) = (call.stream, call.world.rank() == 0);
    let mut envelope = Envelope::new(stream)?;
    let fold = ReduceInto::<_, _, _, COMMUTATIVE> {
        input: Lent(input).map(to_total::<I::Item, F>()).map(builtin::<_, Present>()),
        output: envelope.partial(),
        op: on_totals(op, |op| Lifted(OnTotals(op))),
        start: Start::Init {
            len,
            init: first.on_host().filter(|_| is_first).map(Of::<F, I::Item>::total),
        },
    };
    if const { Z::IS_ON_DEVICE }
        && let Some(value) = first.on_device()
    {
        let mut seed = stream.full(1, None)?;
        value.iter().extent()?.require(1)?;
        if is_first {
            transform(
                value.iter().take(1).map(to_total::<I::Item, F>()),
                present(seed.as_slice_mut()),
            )
            .run(stream)?;
        }
        fold.init_from(&seed).run(stream)?;
    } else {
        fold.run(stream)?;
    }
    post(call, envelope, (input, len))
}

/// Folds the totals of the ranks before `end`, with their numbers of items.
pub(super) fn fold_ranks<T: DeviceValue, F: Op<(T, T), Out = T>>(
    call: &Call<'_>,
    (envelopes, end): (&Envelopes<Total<F, T>>, usize),
    op: &F,
    output: impl Output<Item = (usize, Partial<F, T>)>,
) -> Result<()> {
    let ranks = call.world.size();
    reduce_into(Partials { envelopes, ranks, end }, output, on_totals(op, InTurn), ranks, (0, None))
        .run(call.stream)
}

/// Folds the totals of all ranks to an item, which is `if_empty` if there are none.
fn conclude<T: DeviceValue, F: Op<(T, T), Out = T>>(
    call: &Call<'_>,
    envelopes: &Envelopes<Total<F, T>>,
    (op, if_empty): (&F, Option<T>),
    output: impl Output<Item = Option<T>>,
) -> Result<()> {
    let finish = from_total::<T, F>(if_empty);
    fold_ranks(call, (envelopes, usize::MAX), op, TransformOutputIterator::new(finish, output))
}

/// Folds nothing, and so just tells every rank whether another has failed.
pub(super) fn agree(call: &mut Call<'_>) -> Result<()> {
    let (envelope, mut slot) = (Envelope::new(call.stream)?, call.stream.full(1, None)?);
    let envelopes = call.identify("agree", &[]).post(envelope, 0)?;
    conclude::<usize, _>(call, &envelopes, (&Sum, None), slot.as_slice_mut())
}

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

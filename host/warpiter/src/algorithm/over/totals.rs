//! How the ranks fold their own items to totals, exchange those, and fold them in rank order.

use super::id;
use crate::algorithm::Job;
use crate::algorithm::precision::{Of, Total, TotalsOp};
use crate::algorithm::reduce::{ReduceInto, Start, reduce_into};
use crate::algorithm::transform::transform;
use crate::error::Result;
use crate::iter::{DeviceIterator, Lent};
use crate::layout::Extent;
use crate::memory::{Slice, SliceMut};
use crate::op::{Op, Request, Sum, builtin};
use crate::output::{Output, TransformOutputIterator, Usage};
use crate::runtime::Binder;
use crate::world::{Call, Envelope, Envelopes};
use std::marker::PhantomData;
use warpiter_device::DeviceValue;
use warpiter_device::desc::Describe;
use warpiter_device::iter::Raw;
use warpiter_device::kernel::ranks::{self, Conclude, Gathered, InTurn, ToTotal};
use warpiter_device::op::{Lifted, OnTotals, Precision, Present, RawOp};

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
pub(super) fn post<I: DeviceIterator, T: DeviceValue>(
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
pub(super) fn conclude<T: DeviceValue, F: Op<(T, T), Out = T>>(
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

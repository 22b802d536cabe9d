//! The type in which a fold keeps its totals.
//!
//! A sum of `f16` or `bf16` stops growing after a few hundred items, so the built-in sum and product widen each item to
//! `f32` and round each result once, also in the fields of tuples and arrays. Every other fold works in the type of its items.

use super::cast::CastTo;
use super::map::{Map, MapOut};
use super::op::{RawOp, ops};
use super::sequence::{RawInput, RawOutput};
use super::value::DeviceValue;
use crate::desc::Describe;
use core::marker::PhantomData;
use half::{bf16, f16};

/// Turns the parts of a fold of `T` into those of the fold that a kernel runs.
#[expect(missing_docs, reason = "each function makes the type of its name")]
pub trait Precision<T: DeviceValue> {
    /// What the kernel folds.
    type Total: DeviceValue;
    /// Gives each item as a total.
    type Input<I: RawInput<Item = T> + Describe>: RawInput<Item = Self::Total> + Describe;
    /// Stores each total as an item.
    type Output<O: RawOutput<Item = T> + Describe>: RawOutput<Item = Self::Total> + Describe;
    /// Does to totals what `F` does to items.
    type Op<F: RawOp<(T, T), Out = T> + Describe>: RawOp<(Self::Total, Self::Total), Out = Self::Total>
        + Describe;
    /// The precision of the same fold over items that may be absent.
    type Lifted: Precision<Option<T>>;

    fn total(item: T) -> Self::Total;
    fn item(total: Self::Total) -> T;
    /// Folds two totals, given what the op makes of them as items.
    fn fold(totals: [Self::Total; 2], as_items: T) -> Self::Total;
    fn input<I: RawInput<Item = T> + Describe>(input: I) -> Self::Input<I>;
    fn output<O: RawOutput<Item = T> + Describe>(output: O) -> Self::Output<O>;
    fn op<F: RawOp<(T, T), Out = T> + Describe>(op: F) -> Self::Op<F>;
}

/// Totals have the type of the items.
#[derive(Debug)]
pub struct Unchanged;

impl<T: DeviceValue> Precision<T> for Unchanged {
    type Total = T;
    type Input<I: RawInput<Item = T> + Describe> = I;
    type Output<O: RawOutput<Item = T> + Describe> = O;
    type Op<F: RawOp<(T, T), Out = T> + Describe> = F;
    type Lifted = Self;

    #[inline(always)]
    fn total(item: T) -> T {
        item
    }

    #[inline(always)]
    fn item(total: T) -> T {
        total
    }

    #[inline(always)]
    fn fold(_: [T; 2], as_items: T) -> T {
        as_items
    }

    fn input<I: RawInput<Item = T> + Describe>(input: I) -> I {
        input
    }

    fn output<O: RawOutput<Item = T> + Describe>(output: O) -> O {
        output
    }

    fn op<F: RawOp<(T, T), Out = T> + Describe>(op: F) -> F {
        op
    }
}

/// A built-in operator on `T`.
pub trait Operator<T>: RawOp<(T, T), Out = T> + Describe + Default {}

impl<T, F: RawOp<(T, T), Out = T> + Describe + Default> Operator<T> for F {}

/// Totals are wider than the items, and the operator `S` folds them.
#[derive(Debug)]
pub struct Widened<S>(PhantomData<S>);

impl<T: Narrow, S: Operator<T::Wide>> Precision<T> for Widened<S> {
    type Total = T::Wide;
    type Input<I: RawInput<Item = T> + Describe> = Map<I, Widen>;
    type Output<O: RawOutput<Item = T> + Describe> = MapOut<O, Round<T>, T::Wide>;
    type Op<F: RawOp<(T, T), Out = T> + Describe> = S;
    type Lifted = Widened<Lifted<OnTotals<S>>>;

    #[inline(always)]
    fn total(item: T) -> T::Wide {
        item.widened()
    }

    #[inline(always)]
    fn item(total: T::Wide) -> T {
        T::rounded(total)
    }

    #[inline(always)]
    fn fold([a, b]: [T::Wide; 2], _: T) -> T::Wide {
        // SAFETY: a built-in operator captures nothing.
        unsafe { S::default().apply((a, b)) }
    }

    fn input<I: RawInput<Item = T> + Describe>(input: I) -> Self::Input<I> {
        Map { base: input, op: Widen }
    }

    fn output<O: RawOutput<Item = T> + Describe>(output: O) -> Self::Output<O> {
        MapOut::new(output, Round(PhantomData))
    }

    fn op<F: RawOp<(T, T), Out = T> + Describe>(_: F) -> S {
        S::default()
    }
}

/// A type with too few bits to keep a total in.
pub trait Narrow: DeviceValue {
    /// The type that has enough.
    type Wide: DeviceValue;

    /// Converts the value to [`Self::Wide`].
    fn widened(self) -> Self::Wide;
    /// The nearest value to `total`.
    fn rounded(total: Self::Wide) -> Self;
}

macro_rules! halves {
    ($($half:ty)*) => {$(
        impl Narrow for $half {
            type Wide = f32;

            #[inline(always)]
            fn widened(self) -> f32 {
                self.cast_to()
            }

            #[inline(always)]
            fn rounded(total: f32) -> Self {
                total.cast_to()
            }
        }
    )*};
}
halves!(f16 bf16);

impl<T: Narrow> Narrow for Option<T> {
    type Wide = Option<T::Wide>;

    #[inline(always)]
    fn widened(self) -> Self::Wide {
        self.map(T::widened)
    }

    #[inline(always)]
    fn rounded(total: Self::Wide) -> Self {
        total.map(T::rounded)
    }
}

ops! {
    /// The item as a total.
    Widen [T: Narrow] |_op, (item,)| (T,) => T::Wide { item.widened() }
    /// The op `F`, for a fold whose items are totals already.
    OnTotals<F> [T: Copy, F: RawOp<(T, T), Out = T>] commutes F::COMMUTES, |op, totals| (T, T) => T { op.0.apply(totals) }
}

/// The op that rounds a total to a `T`.
#[derive(Clone, Copy, Debug)]
pub struct Round<T>(PhantomData<T>);
describe!(op::Round<T> as "<$0>");

impl<T: Narrow> RawOp<(T::Wide,)> for Round<T> {
    type Out = T;
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, (total,): (T::Wide,)) -> T {
        T::rounded(total)
    }
}

/// An op that folds two optional items, and skips one that is absent.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Lifted<F>(pub F);
describe!(op::Lifted<F> as "<$0>");

impl<T: DeviceValue, F> RawOp<(Option<T>, Option<T>)> for Lifted<F>
where
    F: RawOp<(T, T), Out = T, Precision: Precision<T>>,
{
    type Out = Option<T>;
    type Precision = <F::Precision as Precision<T>>::Lifted;
    const COMMUTES: bool = F::COMMUTES;

    #[inline(always)]
    unsafe fn apply(&self, (a, b): (Option<T>, Option<T>)) -> Option<T> {
        // SAFETY: the caller keeps this op's buffers alive.
        unsafe { self.fold(a, b) }
    }
}

impl<F> Lifted<F> {
    /// # Safety
    /// The buffers that `F` captured are alive and not being written.
    #[inline(always)]
    pub(crate) unsafe fn fold<T: Copy>(&self, a: Option<T>, b: Option<T>) -> Option<T>
    where
        F: RawOp<(T, T), Out = T>,
    {
        match (a, b) {
            // SAFETY: the caller keeps the buffers of `F` alive.
            (Some(a), Some(b)) => Some(unsafe { self.0.apply((a, b)) }),
            _ => a.or(b),
        }
    }
}

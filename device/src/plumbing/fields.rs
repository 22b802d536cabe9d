//! The precision of a sum or a product of tuples or arrays, in which each field has the precision of its own type.

use super::map::{Map, MapOut};
use super::op::RawOp;
use super::precision::{Operator, Precision, Unchanged};
use super::sequence::{RawInput, RawOutput};
use super::value::DeviceValue;
use crate::desc::Describe;
use crate::unroll::array;
use core::marker::PhantomData;

/// A type that is made of fields. The methods are those of [`Precision`], for the operator `S`.
#[expect(missing_docs, reason = "stated once, above")]
pub trait Fields<S>: DeviceValue {
    type Total: DeviceValue;

    fn total(self) -> Self::Total;
    fn item(total: Self::Total) -> Self;
    fn fold(totals: [Self::Total; 2], as_items: Self) -> Self::Total;
}

type Of<T, S> = <T as DeviceValue>::Precision<S>;
type TotalOf<T, S> = <Of<T, S> as Precision<T>>::Total;

impl<S: Operator<f32>, T: DeviceValue, const N: usize> Fields<S> for [T; N] {
    type Total = [TotalOf<T, S>; N];

    #[inline(always)]
    fn total(self) -> Self::Total {
        array!(|k| Of::<T, S>::total(self[k]))
    }

    #[inline(always)]
    fn item(total: Self::Total) -> Self {
        array!(|k| Of::<T, S>::item(total[k]))
    }

    #[inline(always)]
    fn fold([a, b]: [Self::Total; 2], as_items: Self) -> Self::Total {
        array!(|k| Of::<T, S>::fold([a[k], b[k]], as_items[k]))
    }
}

impl<S, T: Fields<S>> Fields<S> for Option<T> {
    type Total = Option<T::Total>;

    #[inline(always)]
    fn total(self) -> Self::Total {
        self.map(T::total)
    }

    #[inline(always)]
    fn item(total: Self::Total) -> Self {
        total.map(T::item)
    }

    #[inline(always)]
    fn fold([a, b]: [Self::Total; 2], as_items: Self) -> Self::Total {
        match (a, b, as_items) {
            (Some(a), Some(b), Some(as_items)) => Some(T::fold([a, b], as_items)),
            _ => a.or(b),
        }
    }
}

/// Calls a macro with the names and the numbers of the fields of each tuple that has any.
macro_rules! for_tuples {
    ($macro:ident) => {
        $macro! {
            (A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) (A 0, B 1, C 2, D 3, E 4, F 5)
            (A 0, B 1, C 2, D 3, E 4, F 5, G 6) (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
        }
    };
}
pub(crate) use for_tuples;

macro_rules! tuples {
    ($(($($name:ident $field:tt),*))*) => {$(
        #[allow(unused_variables, clippy::unused_unit, reason = "the empty tuple has no fields")]
        impl<S: Operator<f32>, $($name: DeviceValue),*> Fields<S> for ($($name,)*) {
            type Total = ($(TotalOf<$name, S>,)*);

            #[inline(always)]
            fn total(self) -> Self::Total {
                ($(Of::<$name, S>::total(self.$field),)*)
            }

            #[inline(always)]
            fn item(total: Self::Total) -> Self {
                ($(Of::<$name, S>::item(total.$field),)*)
            }

            #[inline(always)]
            fn fold([a, b]: [Self::Total; 2], as_items: Self) -> Self::Total {
                ($(Of::<$name, S>::fold([a.$field, b.$field], as_items.$field),)*)
            }
        }
    )*};
}
tuples!(());
for_tuples!(tuples);

/// The precision of such a type.
#[derive(Debug)]
pub struct ByField<S>(PhantomData<S>);

impl<S: Operator<f32>, T: Fields<S>> Precision<T> for ByField<S> {
    type Total = T::Total;
    type Input<I: RawInput<Item = T> + Describe> = Map<I, Convert<S, T, true>>;
    type Output<O: RawOutput<Item = T> + Describe> = MapOut<O, Convert<S, T, false>, T::Total>;
    type Op<F: RawOp<(T, T), Out = T> + Describe> = OnFields<S, T, F>;
    type Lifted = Self;

    #[inline(always)]
    fn total(item: T) -> T::Total {
        item.total()
    }

    #[inline(always)]
    fn item(total: T::Total) -> T {
        T::item(total)
    }

    #[inline(always)]
    fn fold(totals: [T::Total; 2], as_items: T) -> T::Total {
        T::fold(totals, as_items)
    }

    fn input<I: RawInput<Item = T> + Describe>(input: I) -> Self::Input<I> {
        Map { base: input, op: Convert(PhantomData) }
    }

    fn output<O: RawOutput<Item = T> + Describe>(output: O) -> Self::Output<O> {
        MapOut::new(output, Convert(PhantomData))
    }

    #[inline(always)]
    fn op<F: RawOp<(T, T), Out = T> + Describe>(op: F) -> Self::Op<F> {
        OnFields(op, PhantomData)
    }
}

/// The op that makes a total of a `T` if `WIDENS`, and else a `T` of a total.
#[derive(Clone, Copy, Debug)]
pub struct Convert<S, T, const WIDENS: bool>(PhantomData<(S, T)>);
describe!(op::Convert<S, T; const WIDENS: bool> as "<$0, $1, { $2 != 0 }>");

impl<S: Copy, T: Fields<S>> RawOp<(T,)> for Convert<S, T, true> {
    type Out = T::Total;
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, (item,): (T,)) -> T::Total {
        item.total()
    }
}

impl<S: Copy, T: Fields<S>> RawOp<(T::Total,)> for Convert<S, T, false> {
    type Out = T;
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, (total,): (T::Total,)) -> T {
        T::item(total)
    }
}

/// Does to totals what the op `F` does to a `T`. The compiler drops what `F` works out for the fields that are widened.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct OnFields<S, T, F>(F, PhantomData<(S, T)>);
describe!(op::OnFields<S, T, F> as "<$0, $1, $2>");

impl<S: Copy, T: Fields<S>, F: RawOp<(T, T), Out = T>> RawOp<(T::Total, T::Total)>
    for OnFields<S, T, F>
{
    type Out = T::Total;
    type Precision = Unchanged;
    const COMMUTES: bool = F::COMMUTES;

    #[inline(always)]
    unsafe fn apply(&self, (a, b): (T::Total, T::Total)) -> T::Total {
        // SAFETY: the caller keeps the op's buffers alive.
        T::fold([a, b], unsafe { self.0.apply((T::item(a), T::item(b))) })
    }
}

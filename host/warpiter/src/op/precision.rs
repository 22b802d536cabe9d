//! The parts of a fold, in the type that its op keeps totals in.

use super::{Op, wrapped};
use crate::bind::Binder;
use crate::iter::Extent;
use crate::output::Usage;
use crate::plan::Operands;
use crate::{DeviceIterator, DeviceValue, Output, Result};
use std::marker::PhantomData;
use warpiter_device::op::{OnTotals, Precision, RawOp};

/// The [`Precision`] of a fold of `T` by `F`.
pub(crate) type Of<F, T> = <<F as Op<(T, T)>>::Raw as RawOp<(T, T)>>::Precision;
/// That fold's totals.
pub(crate) type Total<F, T> = <Of<F, T> as Precision<T>>::Total;
/// Its raw input, made of the raw input `I`.
pub(crate) type TotalsIn<F, T, I> = <Of<F, T> as Precision<T>>::Input<I>;
/// Its raw output, made of the raw output `O`.
pub(crate) type TotalsOut<F, T, O> = <Of<F, T> as Precision<T>>::Output<O>;
/// Its raw op.
pub(crate) type TotalsOp<F, T> = <Of<F, T> as Precision<T>>::Op<<F as Op<(T, T)>>::Raw>;

/// The op that folds totals as `op` folds items, for a fold that takes several jobs.
pub(crate) fn on_totals<T: DeviceValue, F: Op<(T, T), Out = T>>(
    op: &F,
) -> impl Op<(Total<F, T>, Total<F, T>), Out = Total<F, T>> {
    wrapped::<(T, T), _, _, _>(op, |raw| OnTotals(Of::<F, T>::op::<F::Raw>(raw)))
}

/// An input or an output of items, as one of the totals of a fold by `F`.
pub(crate) struct Totals<S, F>(S, PhantomData<F>);

impl<S, F> Totals<S, F> {
    pub(crate) fn new(items: S) -> Self {
        Self(items, PhantomData)
    }
}

// SAFETY: it has the extent and the memory of the input inside.
unsafe impl<I: DeviceIterator, F: Op<(I::Item, I::Item), Out = I::Item>> DeviceIterator
    for Totals<I, F>
{
    type Item = Total<F, I::Item>;
    type Raw = TotalsIn<F, I::Item, I::Raw>;

    fn extent(&self) -> Result<Extent<'_>> {
        self.0.extent()
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        Of::<F, I::Item>::input(self.0.bind(binder))
    }

    fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
        self.0.operands(operands);
    }
}

// SAFETY: it has the slots of the output inside.
unsafe impl<O: Output, F: Op<(O::Item, O::Item), Out = O::Item>> Output for Totals<O, F> {
    type Item = Total<F, O::Item>;
    type Raw = TotalsOut<F, O::Item, O::Raw>;

    fn extent(&self) -> Result<Extent<'_>> {
        self.0.extent()
    }

    fn bind(&self, binder: &mut Binder, usage: Usage) -> Self::Raw {
        Of::<F, O::Item>::output(self.0.bind(binder, usage))
    }

    fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
        self.0.operands(operands);
    }
}

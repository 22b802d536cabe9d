//! A fold that takes several jobs, which pass totals to each other in the op's own precision.

use crate::algorithm::precision::{Of, Total, TotalsIn, TotalsOut};
use crate::error::Result;
use crate::iter::DeviceIterator;
use crate::layout::Extent;
use crate::op::{Op, wrapped};
use crate::output::{Output, Usage};
use crate::plan::Operands;
use crate::runtime::Binder;
use std::marker::PhantomData;
use warpiter_device::DeviceValue;
use warpiter_device::op::{OnTotals, Precision};

/// The op that folds totals as `op` folds items, for a fold that takes several jobs.
pub(super) fn on_totals<T: DeviceValue, F: Op<(T, T), Out = T>>(
    op: &F,
) -> impl Op<(Total<F, T>, Total<F, T>), Out = Total<F, T>> {
    wrapped::<(T, T), _, _, _>(op, |raw| OnTotals(Of::<F, T>::op::<F::Raw>(raw)))
}

/// An input or an output of items, as one of the totals of a fold by `F`.
pub(super) struct Totals<S, F>(S, PhantomData<F>);

impl<S, F> Totals<S, F> {
    pub(super) fn new(items: S) -> Self {
        Self(items, PhantomData)
    }
}

// SAFETY: the adaptor has the extent and the memory of the input inside.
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

// SAFETY: the adaptor has the slots of the output inside.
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

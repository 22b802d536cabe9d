//! The parts of a fold, in the type that its op keeps totals in.

use crate::op::Op;
use warpiter_device::op::{Precision, RawOp};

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

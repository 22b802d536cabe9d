//! The parts of a fold, in the type that its op keeps totals in.

use crate::op::Op;
use warpiter_device::op::{Precision, RawOp};

/// The [`Precision`] of a fold of `T` by `F`.
pub(crate) type Of<F, T> = <<F as Op<(T, T)>>::Raw as RawOp<(T, T)>>::Precision;
/// The type of a fold's running totals.
pub(crate) type Total<F, T> = <Of<F, T> as Precision<T>>::Total;
/// A fold's raw input, made of the raw input `I`.
pub(crate) type TotalsIn<F, T, I> = <Of<F, T> as Precision<T>>::Input<I>;
/// A fold's raw output, made of the raw output `O`.
pub(crate) type TotalsOut<F, T, O> = <Of<F, T> as Precision<T>>::Output<O>;
/// A fold's raw op.
pub(crate) type TotalsOp<F, T> = <Of<F, T> as Precision<T>>::Op<<F as Op<(T, T)>>::Raw>;
